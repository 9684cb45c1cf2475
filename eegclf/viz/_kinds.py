"""The plots of a run by name, and which of them it has data for."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from matplotlib.axes import Axes

from eegclf._core.checks import check_choice
from eegclf.errors import InputError
from eegclf.viz._confusion import lacks_windows, plot_confusion
from eegclf.viz._curves import lacks_roc, lacks_tradeoff, plot_roc, plot_tradeoff
from eegclf.viz._patients import lacks_metric, plot_patients
from eegclf.viz._protocols import ResultsLike
from eegclf.viz._selection import Lack, select
from eegclf.viz._timeline import lacks_timeline, plot_timeline

# The most telling comes first.
_KINDS: dict[str, tuple[Callable[..., Axes], Lack]] = {
    "tradeoff": (plot_tradeoff, lacks_tradeoff),
    "roc": (plot_roc, lacks_roc),
    "patients": (plot_patients, lacks_metric),
    "confusion": (plot_confusion, lacks_windows),
    "timeline": (plot_timeline, lacks_timeline),
}


def available_plots(
    results: ResultsLike, cv: str | None = None, patient: str | None = None
) -> list[str]:
    """The kinds of plot that have data, the most telling first."""
    kinds = []
    for kind, (_, lack) in _KINDS.items():
        with suppress(InputError):
            select(results, lack, cv, None, patient)
            kinds.append(kind)
    # With many classes, which are mistaken for which says most.
    return (
        sorted(kinds, key=lambda kind: kind != "confusion") if results.provenance.classes else kinds
    )


def plot_results(
    results: ResultsLike, kind: str | None = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """The plot of that `kind`, with its `options`. None takes the most telling one with data."""
    if kind is None and "metric" in options:
        kind = "patients"
    elif kind is None:
        kinds = available_plots(results, options.get("cv"), options.get("patient"))
        # Without any, the plot itself gives the reason.
        kind = next(iter(kinds), "confusion")
    check_choice("kind of plot", kind, _KINDS)
    overlaid = kind in ("tradeoff", "roc", "patients")
    if overlaid and "model" in options:
        options["models"] = options.pop("model")
    return _KINDS[kind][0](results, ax=ax, **options)
