"""Sensitivity against its cost: false alarms a day for events, and the ROC curve for windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter

from eegclf._core.arrays import Floats
from eegclf._core.metrics import LEAST_WINDOWS, RATES
from eegclf.viz._protocols import ResultsLike
from eegclf.viz._selection import Names, Selection, model_names, select
from eegclf.viz._style import DOT, GREY, LIGHT, add_legend, axes, finish, literal, model_styles

_MOST_POINTS = 200
# Seizures are rare, so what matters of a ROC curve lies near 0.
_FALSE_SHARES = np.concatenate([[0], np.geomspace(1e-5, 0.04, 60), np.linspace(0.045, 1, 192)])


@dataclass(frozen=True, eq=False)
class Curve:
    """One model's sensitivity `y` against its cost `x`: a patient's own, or the mean of `patients`.

    `used` is the (x, y) that the model's own threshold gave; `chance` has guessing's xs and ys.
    """

    x: Floats
    y: Floats
    used: tuple[float, float]
    chance: tuple[list[float], list[float]]
    patients: int


def plot_tradeoff(
    results: ResultsLike,
    *,
    cv: str | None = None,
    models: Names = None,
    patient: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Event sensitivity against false alarms a day, with a curve for each model.

    A curve is the mean over patients of the sensitivity at the lowest threshold that keeps to each
    rate. Those thresholds are chosen in hindsight; the marker is what the model's own gave.
    Its rate is a mean of rates that differ between patients, so it can lie above the curve.

    Parameters
    ----------
    results : Results
        Of continuous recordings with seizures. Excerpts have no false-alarm rate, and are refused.
    cv : str, default=None
        The scheme. None takes the hardest that was run: across patients before within.
    models : str or sequence of str, default=None
        None draws all. A model keeps its colour either way.
    patient : str, default=None
        Draw this patient alone.
    ax : matplotlib.axes.Axes, default=None
        None makes a new pyplot figure.

    Examples
    --------
    >>> import eegclf
    >>> from matplotlib.figure import Figure
    >>> results = eegclf.run(eegclf.Experiment(data="eeg", models=["svm-rbf"], out="out"), jobs=1)
    >>> ax = plot_tradeoff(results, ax=Figure(layout="constrained").add_subplot())
    >>> ax.get_title()
    'Across patients, 3 patients (simulated)'
    """
    selection = select(results, lacks_tradeoff, cv, models, patient)
    curves = {}
    for model in selection.models:
        if len(points := selection.rows(results.tradeoff, model)):
            own = [rows for _, rows in points.groupby("patient", observed=True)]
            curves[model] = mean_tradeoff(own, selection.metrics(model).to_dict())
    most = 1.15 * max(max(RATES), *(max(c.x[-1], c.used[0]) for c in curves.values()))
    ax = axes(ax, 2.7)
    ax.set_xscale("symlog", linthresh=1, linscale=0.4)
    ticks = [rate for rate in (0, *RATES, 100, 1000, 10_000) if rate <= most]
    ax.set_xticks(ticks, [f"{rate:,}" for rate in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(-0.1, most)
    _draw(ax, selection, curves, {model: model for model in curves}, "steps-post")
    title = selection.title(max(curve.patients for curve in curves.values()))
    return finish(ax, title, {"xlabel": "False alarms a day", "ylabel": "Event sensitivity"})


def plot_roc(
    results: ResultsLike,
    *,
    cv: str | None = None,
    models: Names = None,
    patient: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve of each model's window scores, with its AUC in the legend.

    A curve is the mean of the patients' own curves, so its area is their mean AUC. The marker is
    the classifier's own threshold. With many classes, it is also the mean over the classes, each
    against the rest.

    Parameters
    ----------
    results : Results
        From a run, or from `read_results`.
    cv, models, patient, ax
        As for `plot_tradeoff`.
    """
    selection = select(results, lacks_roc, cv, models, patient)
    curves, classes = {}, results.provenance.classes
    for model in selection.models:
        if len(rated := selection.rows(results.patients, model).dropna(subset="auc")):
            windows = selection.rows(results.predictions, model)
            rows_of = windows.groupby("patient", observed=True).indices
            own = [(windows.iloc[rows_of[row["patient"]]], row) for row in rated.to_dict("records")]
            curves[model] = mean_roc(own, selection.metrics(model).to_dict(), classes)
    ax = axes(ax, 2.9)
    ax.set_xlim(-0.02, 1.02)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    labels = {model: f"{model} ({selection.metrics(model)['auc']:.3f})" for model in curves}
    _draw(ax, selection, curves, labels, "default")
    title = selection.title(max(curve.patients for curve in curves.values()))
    across = "False-positive rate (AUC in brackets)"
    return finish(ax, title, {"xlabel": across, "ylabel": "Window sensitivity"})


def _draw(
    ax: Axes, selection: Selection, curves: dict[str, Curve], labels: dict[str, str], steps: str
) -> None:
    styles = model_styles(model_names(selection.results))
    entries: list[tuple[Artist, str]] = []
    for model, curve in curves.items():
        style: dict[str, Any] = {**DOT, **styles[model], "linewidth": 1.2, "markersize": 6}
        ax.plot(curve.x, curve.y, drawstyle=steps, label=literal(model), markevery=[], **style)
        ax.plot(*curve.used, zorder=3, **style)
        entries.append((Line2D([], [], **style), labels[model]))
    [chance] = ax.plot(*next(iter(curves.values())).chance, color=GREY, linewidth=0.6, zorder=1.8)
    ax.set_ylim(-0.03, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(color=LIGHT, linewidth=0.5)
    add_legend(ax, [*entries, (chance, "chance")])


def lacks_tradeoff(selection: Selection) -> str:
    """Why there is no trade-off curve, if there is none."""
    if len(selection.rows(selection.results.tradeoff)):
        return ""
    if selection.results.provenance.classes:
        return "A run with many classes raises no alarms, so it has no false-alarm rate."
    if selection.rows(selection.results.patients)["false_alarms_per_day"].isna().all():
        return "Clips and excerpts have no false-alarm rate: that needs continuous scored EEG."
    return "Sensitivity against false alarms needs a scored seizure in continuous EEG."


def lacks_roc(selection: Selection) -> str:
    """Why there is no ROC curve, if there is none."""
    if selection.rows(selection.results.patients)["auc"].notna().any():
        return ""
    return f"A ROC curve needs a patient with {LEAST_WINDOWS} scored windows of each class."


def mean_tradeoff(patients: Sequence[pd.DataFrame], metrics: Mapping[Any, Any]) -> Curve:
    """From each patient's rows of `Results.tradeoff`, and the `metrics` of them together."""
    # Alarms merge at low thresholds, so their count falls again; that is no gain.
    own = [
        (np.maximum.accumulate(p["false_alarms_per_day"].to_numpy()), p["event_sensitivity"])
        for p in patients
    ]
    x = np.unique(np.concatenate([RATES, *(rates for rates, _ in own)]))
    if len(x) > _MOST_POINTS:
        x = np.union1d(np.expm1(np.linspace(0, np.log1p(x[-1]), _MOST_POINTS)), RATES)
    caught = [
        np.append(0, shares)[np.searchsorted(rates, x * (1 + 1e-9), side="right")]
        for rates, shares in own
    ]
    used = metrics["false_alarms_per_day"], metrics["event_sensitivity"]
    chance = [0.0, *RATES], [0.0, *(metrics[f"chance_at_{rate}"] for rate in RATES)]
    return Curve(x, np.mean(caught, axis=0), used, chance, len(own))


def mean_roc(
    patients: Sequence[tuple[pd.DataFrame, Mapping[Any, Any]]],
    metrics: Mapping[Any, Any],
    classes: tuple[str, ...] = (),
) -> Curve:
    """From each patient's predictions and own metrics, and the `metrics` of them together."""
    own = [_patient_rocs(*patient, classes) for patient in patients]
    if len(own) == len(own[0]) == 1:
        x, y = own[0][0]
    else:
        means = [np.mean([np.interp(_FALSE_SHARES, *c) for c in rocs], axis=0) for rocs in own]
        x, y = np.append(0, _FALSE_SHARES), np.append(0, np.mean(means, axis=0))
    used = (np.nan, np.nan) if classes else (1 - metrics["specificity"], metrics["sensitivity"])
    return Curve(x, y, used, ([0, 1], [0, 1]), len(own))


def _patient_rocs(
    windows: pd.DataFrame, metrics: Mapping[Any, Any], classes: tuple[str, ...]
) -> list[tuple[Floats, Floats]]:
    """One curve, or one for each class that has an AUC against the rest."""
    from sklearn.metrics import roc_curve

    label = windows["label"].to_numpy()
    tests = [
        (label == name, windows[f"score_{name}"].to_numpy())
        for name in classes
        if pd.notna(metrics[f"auc_{name}"])
    ] or [(label > 0, windows["score"].to_numpy())]
    return [
        roc_curve(truth[scored], score[scored])[:2]
        for truth, score in tests
        for scored in [~np.isnan(score)]
    ]
