"""A study's page: each metric against each setting, and the paired tests between its arms."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from eegclf.errors import InputError
from eegclf.report._formatting import Row, grouped, rows
from eegclf.report._metrics import defined
from eegclf.report._summary import Difference
from eegclf.results import Study
from eegclf.viz import (
    METRIC_LABELS,
    SETTING_LABELS,
    hardest_first,
    plot_ablation,
    setting_text,
    study_axes,
    to_svg,
)

_PLOTTED = ("event_sensitivity", "false_alarms_per_day", "auc")
_PLOTTED_WITHOUT_RATES = ("auc", "balanced_accuracy")


@dataclass(frozen=True)
class StudyScheme:
    """One scheme: its means by arm and model, SVG `plots` by axis, and tests by axis and metric."""

    cv: str
    summaries: list[Row]
    plots: dict[str, list[str]]
    comparisons: dict[str, dict[str, list[Difference]]]


def list_study_schemes(study: Study) -> list[StudyScheme]:
    """The schemes, those that test on new patients first."""
    summaries, tests = (grouped(rows(table), "cv") for table in (study.summary, study.comparisons))
    return [
        StudyScheme(
            cv,
            [row for own in grouped(summaries[cv], "model").values() for row in own],
            {
                axis: _plots(study, cv, axis, summaries[cv], f"plot-{number}-{axis}")
                for axis in study_axes(study)
            },
            {
                axis: grouped((_difference(test, study.axes) for test in own), "test.figure")
                for axis, own in grouped(tests[cv], "axis").items()
            },
        )
        for number, cv in enumerate(hardest_first(summaries))
    ]


def _plots(study: Study, cv: str, axis: str, summaries: list[Row], name: str) -> list[str]:
    rated = defined(["false_alarms_per_day"], summaries)
    plots = []
    for metric in defined(_PLOTTED if rated else _PLOTTED_WITHOUT_RATES, summaries):
        label = f"{METRIC_LABELS[metric]} against {SETTING_LABELS[axis].lower()}"
        # The arms at which the other axes are held may lack a metric that others have.
        with suppress(InputError):
            draw = partial(plot_ablation, study, metric, axis=axis, cv=cv)
            plots.append(to_svg(draw, f"{name}-{metric}", label=label))
    return plots


def _difference(test: Row, axes: list[str]) -> Difference:
    held = [f"{name} {setting_text(getattr(test, name))}" for name in axes if name != test.axis]
    first, second = setting_text(test.a), setting_text(test.b)
    within = "; ".join([test.model, *held])
    return Difference(first, second, test.difference, test.low, test.high, test, within)
