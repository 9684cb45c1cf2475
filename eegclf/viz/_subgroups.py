"""A forest plot: one metric in each subgroup."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from eegclf._core.checks import check_choice
from eegclf.errors import InputError
from eegclf.viz._patients import metric_axis, metric_names
from eegclf.viz._protocols import ResultsLike
from eegclf.viz._selection import Names, Selection, model_names, select
from eegclf.viz._style import (
    DOT,
    GREY,
    add_legend,
    axes,
    finish,
    model_styles,
    short,
    spread,
    stripe,
)


def plot_subgroups(
    results: ResultsLike,
    metric: str = "event_sensitivity",
    *,
    by: str | None = None,
    cv: str | None = None,
    models: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Each group's mean with its 95% interval, above that of all patients.

    A hollow marker stands for a group that is too small for an interval, and n counts patients.

    Parameters
    ----------
    results : Results
        From a run with `by`.
    metric : str, default="event_sensitivity"
        A metric of `results.subgroups`, such as "auc" or "false_alarms_per_day".
    by : str, default=None
        One of the run's `by`. None takes the first.
    cv, models, ax
        As for `plot_tradeoff`.
    """
    selection = select(results, partial(_lacks_subgroups, metric=metric, by=by), cv, models)
    table = selection.rows(results.subgroups)
    by = by or table["by"].iloc[0]
    table = table[table["by"] == by]
    groups, styles = list(dict.fromkeys(table["group"])), model_styles(model_names(results))
    n_models, rows = len(selection.models), np.arange(len(groups) + 1)
    ax = axes(ax, 0.85 + max(0.24, 0.09 * n_models) * len(rows))
    columns = [metric + end for end in ("", "_low", "_high", "_patients")]
    entries, sizes = [], np.zeros(len(rows))
    for model, offset in zip(selection.models, spread(n_models), strict=True):
        own = selection.rows(table, model).set_index("group").reindex(groups)[columns]
        overall = selection.metrics(model)[columns].to_numpy(float)
        value, low, high, size = np.vstack([own.to_numpy(float), overall]).T
        at, lone, style = rows + 0.8 * offset, np.isnan(low), styles[model] | DOT
        ax.hlines(at, low, high, color=style["color"], linewidth=0.9)
        entries.append((ax.plot(value[~lone], at[~lone], **style)[0], model))
        ax.plot(value[lone], at[lone], **style | _hollow(style["color"]))
        sizes = np.fmax(sizes, size)
    if (sizes[:-1] == 1).any():
        [mark] = ax.plot([], [], marker="o", **DOT | _hollow(GREY))
        entries.append((mark, "too small for an interval"))
    stripe(ax, len(groups))
    ax.axhline(len(groups) - 0.5, color=GREY, linewidth=0.5)
    names = zip([*groups, "All"], sizes, strict=True)
    ax.set_yticks(rows, [f"{short(name, 18)} (n = {size:.0f})" for name, size in names])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    add_legend(ax, entries)
    ends = np.append(table[columns[:3]].to_numpy(float), ax.xaxis.get_data_interval())
    label = metric_axis(ax, ax.xaxis, metric, (np.nanmin(ends), np.nanmax(ends)))
    return finish(ax, f"By {by}. {selection.title()}", {"xlabel": label})


def _hollow(colour: str) -> dict[str, Any]:
    return {"markerfacecolor": "white", "markeredgecolor": colour, "markeredgewidth": 0.9}


def subgroup_metrics(results: ResultsLike, by: str, cv: str) -> list[str]:
    """The main metrics that some group of `by` has under a scheme."""
    table = results.subgroups
    own = table[(table["by"] == by) & (table["cv"] == cv)].dropna(axis="columns", how="all")
    events = ("event_sensitivity", "false_alarms_per_day")
    wanted = ("auc", "balanced_accuracy") if results.provenance.classes else (*events, "auc")
    return [name for name in wanted if name in own]


def _lacks_subgroups(selection: Selection, metric: str, by: str | None) -> str:
    if (table := selection.results.subgroups).empty:
        raise InputError("These results have no subgroups. Repeat the run with `by=`.")
    check_choice("metric", metric, metric_names(table))
    check_choice("`by=`", by := by or table["by"].iloc[0], dict.fromkeys(table["by"]))
    own = selection.rows(table[table["by"] == by])
    return "" if own[metric].notna().any() else f"No group of {by} has a value for {metric}."
