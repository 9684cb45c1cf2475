"""One metric for every patient and model, as dots."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import NullLocator, StrMethodFormatter

from eegclf._core.checks import check_choice
from eegclf.viz._protocols import ResultsLike
from eegclf.viz._selection import METRIC_LABELS, Names, Selection, model_names, select
from eegclf.viz._style import (
    DOT,
    GREY,
    LIGHT,
    add_legend,
    axes,
    finish,
    literal,
    model_styles,
    short,
    spread,
    stripe,
)

_MOST_ROWS = 40


def plot_patients(
    results: ResultsLike,
    metric: str = "auc",
    *,
    cv: str | None = None,
    models: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each patient and model, and each model's mean with its 95% interval.

    Up to 40 patients get a row each. With more, each model gets a row that holds all its dots.

    Parameters
    ----------
    results : Results
        From a run, or from `read_results`.
    metric : str, default="auc"
        A metric of `results.patients`, such as "event_sensitivity" or "false_alarms_per_day".
    cv, models, ax
        As for `plot_tradeoff`.
    """
    selection = select(results, partial(lacks_metric, metric=metric), cv, models)
    table = selection.rows(results.patients)
    patients = list(dict.fromkeys(table["patient"]))
    draw = _by_patient if len(patients) <= _MOST_ROWS else _by_model
    ax = draw(ax, selection, metric, patients)
    label = metric_axis(ax, ax.xaxis, metric)
    ax.tick_params(axis="y", length=0)
    rated = table.dropna(subset=metric)["patient"].nunique()
    return finish(ax, selection.title(rated), {"xlabel": label})


def lacks_metric(selection: Selection, metric: str = "auc") -> str:
    """Why no patient has the metric, if none has."""
    check_choice("metric", metric, metric_names(selection.results.summary))
    table = selection.rows(selection.results.patients)
    if table[metric].notna().any():
        return ""
    note = next((note for note in table["note"].dropna() if note), "")
    return f"No patient has a value for {metric}. {note}".strip()


def metric_names(summary: pd.DataFrame) -> list[str]:
    """The columns of a summary that have an interval."""
    return [name for name in summary.columns if f"{name}_low" in summary]


def metric_axis(ax: Axes, axis: Axis, metric: str, span: tuple[float, float] | None = None) -> str:
    """Scale the axis for a `span` of the metric, or else for what is drawn, and give its label."""
    letter = "x" if axis is ax.xaxis else "y"
    low, high = span or axis.get_data_interval()
    if metric == "false_alarms_per_day":
        getattr(ax, f"set_{letter}scale")("symlog", linthresh=1, linscale=0.4)
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_locator(NullLocator())
        ax.set(**{f"{letter}lim": (-0.15, max(1.3 * high, 10))})
    elif metric not in ("latency_s", "time_in_alarm"):
        # A share's axis always reaches chance, so that small differences look small.
        ax.set(**{f"{letter}lim": (0.48, 1.02) if low >= 0.5 else (-0.03, 1.03)})
    ax.grid(axis="x" if letter == "x" else "y", color=LIGHT, linewidth=0.5)
    return literal(METRIC_LABELS.get(metric, metric))


def _by_patient(ax: Axes | None, selection: Selection, metric: str, patients: list[str]) -> Axes:
    models, styles = selection.models, model_styles(model_names(selection.results))
    row_height = min(0.13 + 0.02 * len(models), 5.6 / max(len(patients), 20))
    band = max(1.0, 0.085 * len(models) / row_height) if len(patients) > 1 else 0
    ax = axes(ax, 0.75 + row_height * max(len(patients) + band, 3))
    middle, entries = len(patients) - 0.5 + band / 2, []
    for model, offset in zip(models, spread(len(models)), strict=True):
        own = selection.rows(selection.results.patients, model).set_index("patient")
        values, rows = own[metric].reindex(patients), np.arange(len(patients)) + 0.7 * offset
        [dots] = ax.plot(values.to_numpy(float), rows, label=literal(model), **styles[model] | DOT)
        entries.append((dots, model))
        if band:
            _mean(ax, selection.metrics(model), metric, middle + 0.9 * band * offset, styles[model])
    stripe(ax, len(patients))
    ticks = list(enumerate(map(short, patients)))
    if band:
        ax.axhline(len(patients) - 0.5, color=GREY, linewidth=0.5)
    places, names = zip(*ticks, *([(middle, "Mean, 95% CI")] if band else []), strict=True)
    ax.set_yticks(places, names)
    ax.set_ylim(len(patients) - 0.5 + band, -0.5)
    add_legend(ax, entries)
    return ax


def _by_model(ax: Axes | None, selection: Selection, metric: str, patients: list[str]) -> Axes:
    models, styles = selection.models, model_styles(model_names(selection.results))
    ax = axes(ax, 0.9 + 0.42 * max(len(models), 2))
    places = np.linspace(-0.38, 0.12, len(patients))
    for row, model in enumerate(models):
        own = selection.rows(selection.results.patients, model).set_index("patient")
        style = {**styles[model], **DOT, "markersize": 2.2, "markeredgewidth": 0, "alpha": 0.6}
        ax.plot(
            own[metric].reindex(patients).to_numpy(float),
            row + places,
            label=literal(model),
            **style,
        )
        mean = _mean(ax, selection.metrics(model), metric, row + 0.3, {"color": "k", "marker": "d"})
    ax.set_yticks(range(len(models)), [short(model) for model in models])
    ax.set_ylim(len(models) - 0.5, -0.5)
    add_legend(ax, [(mean, "mean, 95% CI")])
    return ax


def _mean(ax: Axes, means: "pd.Series[Any]", metric: str, at: float, style: dict[str, Any]) -> Any:
    interval = [means[f"{metric}_low"], means[f"{metric}_high"]]
    ax.plot(interval, [at, at], color=style["color"], linewidth=0.9)
    return ax.plot(means[metric], at, **style | DOT)[0]
