"""One metric of a study against one of its settings: an ablation, or a learning curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from eegclf._core.checks import check_choice
from eegclf._core.messages import count
from eegclf.errors import InputError
from eegclf.viz._patients import metric_axis, metric_names
from eegclf.viz._protocols import StudyLike
from eegclf.viz._selection import (
    Names,
    cautions,
    chosen_models,
    hardest_first,
    model_names,
    scheme_title,
)
from eegclf.viz._style import DOT, add_legend, axes, finish, literal, model_styles, spread, stripe

SETTING_LABELS = {
    "part": "Arm",
    "cohort": "Cohort",
    "pairs": "Pairs",
    "window": "Window (s)",
    "step": "Step (s)",
    "train_size": "Training size",
    "train_windows": "Training windows (median fold)",
}

_WITH_RATES = ("event_sensitivity", "false_alarms_per_day", "auc")
_WITHOUT_RATES = ("auc", "balanced_accuracy")
_MOST_TICKS = 7
_LETTERS = 18


def plot_ablation(
    study: StudyLike,
    metric: str = "auc",
    *,
    axis: str | None = None,
    at: Mapping[str, Any] | None = None,
    cv: str | None = None,
    models: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Each model's mean and its 95% interval, against a setting that the study varies.

    The means are over the patients whom all arms of a cohort share. A learning curve is drawn at
    the training windows that the median fold had, which may be fewer than `train_size`. All plots
    of one study and metric share its scale.

    Parameters
    ----------
    study : Study
        From `run_study`, or from `read_study`.
    metric : str, default="auc"
        "auc", "balanced_accuracy", "event_sensitivity", "event_f1" or "false_alarms_per_day".
    axis : str, default=None
        One of `study.axes`. None takes the last.
    at : dict, default=None
        Where to hold the study's other axes, such as `{"pairs": "temporal"}`. By default, at the
        largest `train_size` and the first value of the rest. The title names them.
    cv, models, ax
        As for `plot_tradeoff`.
    """
    if not (isinstance(study, Mapping) and len(study) and hasattr(study, "arms")):
        raise InputError(
            f"This plot needs a Study with arms, not {type(study).__name__}. "
            "`eegclf.results.read_study` reads one from a study's folder."
        )
    axis = study_axes(study)[-1] if axis is None else axis
    check_choice("axis", axis, study_axes(study))
    check_choice("metric", metric, metric_names(study.summary))
    held = _held(study, axis, at or {})
    styles = model_styles(dict.fromkeys(m for arm in study.values() for m in model_names(arm)))
    wanted = chosen_models(models, list(styles))
    rows = _rows_at(study, held)
    rows = rows[rows["model"].isin(wanted)].dropna(subset=metric)
    if cv is not None:
        check_choice("scheme", cv, dict.fromkeys(study.summary["cv"]))
    cv = cv or next(iter(hardest_first(rows["cv"])), "")
    if (rows := rows[rows["cv"] == cv]).empty:
        raise InputError(
            f"No patient has a value for {metric} in every arm. Choose another metric."
        )

    drawn = {model: styles[model] for model in wanted if (rows["model"] == model).any()}
    numeric = pd.api.types.is_numeric_dtype(rows[axis])
    # The summary of folds that recorded no size has only the size that was asked for.
    reached = "train_windows" in rows and rows["train_windows"].notna().all()
    along = "train_windows" if reached and axis == "train_size" else axis
    ax = (_as_curves if numeric else _as_rows)(ax, rows, along, metric, drawn)
    values = study.summary[[metric, f"{metric}_low", f"{metric}_high"]]
    span = values.min().min(), values.max().max()
    label = f"{metric_axis(ax, ax.yaxis if numeric else ax.xaxis, metric, span)} (95% CI)"
    across, up = (SETTING_LABELS[along], label) if numeric else (label, SETTING_LABELS[along])
    least, most = rows[f"{metric}_patients"].agg(["min", "max"])
    arms = [study[name] for name in rows["part"].unique()]
    noun = "patient" if all(arm.provenance.grouped for arm in arms) else "group"
    who = (f"{least} to " if least < most else "") + count(most, noun)
    fixed = {
        name: f"{SETTING_LABELS[name].lower()}: {setting_text(value)}"
        for name, value in held.items()
    }
    if reached and "train_size" in fixed:
        sizes = dict.fromkeys(map(count, rows["train_windows"].agg(["min", "max"])))
        fixed["train_size"] = f"{' to '.join(sizes)} training windows"
    title = "; ".join([f"{scheme_title(cv)}, {who}{cautions(arms)}", *fixed.values()])
    return finish(ax, title, {"xlabel": across, "ylabel": up})


def study_axes(study: StudyLike) -> list[str]:
    """The settings that tell the study's arms apart or, if they do not, the arms' names."""
    return ["part"] if not study.axes or study.arms.duplicated(study.axes).any() else study.axes


def ablation_metrics(study: StudyLike, axis: str, cv: str, at: Mapping[str, Any] = {}) -> list[str]:
    """The metrics worth a plot along `axis`, of those that `plot_ablation` can draw."""
    rows = _rows_at(study, _held(study, axis, at))
    known = rows[rows["cv"] == cv].dropna(axis=1, how="all")
    rated = "false_alarms_per_day" in known
    worth = _WITH_RATES if rated else _WITHOUT_RATES
    return [name for name in worth if name in known]


def compared_text(axis: str, value: str) -> str:
    """The `a` or `b` of a study's comparison, which is text, written as its setting is."""
    return setting_text(value if axis == "pairs" else float(value))


def setting_text(value: object) -> str:
    """A value of a setting, in which a list of pairs can be broken into lines."""
    return value.replace(",", ", ") if isinstance(value, str) else f"{value:,.10g}"


def _held(study: StudyLike, axis: str, at: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each other axis."""
    values = {
        name: study.arms[name].unique().tolist() for name in study_axes(study) if name != axis
    }
    for name, value in at.items():
        if value not in values.get(name, ()):
            raise InputError(
                f"`at=` has {name}: {value!r}, and no arm does. The other axes are {values}."
            )
    usual = {name: max(own) if name == "train_size" else own[0] for name, own in values.items()}
    return usual | dict(at)


def _rows_at(study: StudyLike, held: Mapping[str, Any]) -> pd.DataFrame:
    return study.summary[(study.summary[list(held)] == pd.Series(held, dtype=object)).all(axis=1)]


def _as_curves(
    ax: Axes | None, rows: pd.DataFrame, axis: str, metric: str, styles: dict[str, Any]
) -> Axes:
    ax, entries, values = axes(ax, 2.6), [], np.unique(rows[axis])
    ax.set_xscale("log")
    # Intervals stand a little apart, so that they do not hide each other.
    apart = (values[-1] / values[0]) ** (0.04 * spread(len(styles)))
    for (model, style), factor in zip(styles.items(), apart, strict=True):
        own = rows[rows["model"] == model].sort_values(axis, kind="stable")
        places, low, high = (
            own[axis].to_numpy() * factor,
            own[f"{metric}_low"],
            own[f"{metric}_high"],
        )
        ax.vlines(places, low, high, color=style["color"], linewidth=0.7, alpha=0.6)
        line = DOT | style | {"linewidth": 1.1, "label": literal(model)}
        entries.append((ax.plot(places, own[metric].to_numpy(), **line)[0], model))
    ticks = values[:: 1 + (len(values) - 1) // _MOST_TICKS]
    ax.set_xticks(ticks, [*map(count if axis == "train_windows" else setting_text, ticks)])
    ax.xaxis.set_minor_locator(NullLocator())
    add_legend(ax, entries)
    return ax


def _as_rows(
    ax: Axes | None, rows: pd.DataFrame, axis: str, metric: str, styles: dict[str, Any]
) -> Axes:
    values, entries = rows[axis].unique(), []
    names = [literal(setting_text(value), _LETTERS) for value in values]
    lines = max(name.count("\n") + 1 for name in names)
    ax = axes(ax, 0.9 + max(0.1 + 0.08 * len(styles), 0.14 * lines) * max(len(values), 3))
    for (model, style), offset in zip(styles.items(), spread(len(styles)), strict=True):
        own = rows[rows["model"] == model].set_index(axis).reindex(values)
        places = np.arange(len(values)) + 0.8 * offset
        low, high = own[f"{metric}_low"], own[f"{metric}_high"]
        ax.hlines(places, low, high, color=style["color"], linewidth=0.9)
        [dots] = ax.plot(own[metric].to_numpy(), places, label=literal(model), **style | DOT)
        entries.append((dots, model))
    stripe(ax, len(values))
    ax.set_yticks(range(len(values)), names)
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    add_legend(ax, entries)
    return ax
