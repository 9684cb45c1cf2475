"""A page for each patient and model: confusion matrices, curves, seizures and examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from eegclf.evaluation import RATES
from eegclf.report._formatting import Row, grouped, rows
from eegclf.report._svg import Scale, Tick, line
from eegclf.report._timeline import TimeAxis, Timeline, draw_timeline
from eegclf.report._traces import DrawnExplanation, Trace, draw_explanation, draw_trace
from eegclf.results import Example, Results

_LEFT, _RIGHT, _BOTTOM, _TOP = 46, 226, 158, 8
_ACROSS, _UP = Scale(0, 1, _LEFT, _RIGHT), Scale(0, 1, _BOTTOM, _TOP)
_RATE_TICKS = (0, *RATES, 100, 1000, 10_000)

_KINDS = ("missed", "false-alarm", "caught")


@dataclass(frozen=True)
class Confusion:
    """Scored windows, by their label and a decision."""

    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int


@dataclass(frozen=True)
class Curve:
    """Sensitivity against its cost, as SVG path data, with the point that was really used."""

    path: str
    chance: str
    point: tuple[float, float]
    ticks: list[Tick]


def count_confusion(windows: pd.DataFrame, decision: str) -> Confusion:
    """Against the column `decision`. Unusable windows have none, and are left out."""
    scored = windows["score"].notna().to_numpy()
    label, flagged = (windows[name].to_numpy()[scored] > 0 for name in ("label", decision))
    return Confusion(*np.bincount(2 * ~label + ~flagged, minlength=4).tolist())


def draw_roc(windows: pd.DataFrame, figures: Row) -> Curve | None:
    """None where the patient has no AUC."""
    if pd.isna(figures.auc):
        return None
    scored = windows["score"].notna().to_numpy()
    label, score = (windows[name].to_numpy()[scored] for name in ("label", "score"))
    false_share, true_share, _ = roc_curve(label, score)
    return Curve(
        path=line(_ACROSS(false_share), _UP(true_share)),
        chance=line([_LEFT, _RIGHT], [_BOTTOM, _TOP]),
        point=(_ACROSS.at(1 - figures.specificity), _UP.at(figures.sensitivity)),
        ticks=[Tick(_ACROSS.at(share), f"{share:.0%}") for share in (0, 0.5, 1)],
    )


def draw_tradeoff(points: Sequence[Row], figures: Row) -> Curve | None:
    """`points` are in falling order of threshold. None without any."""
    if not points:
        return None
    # Alarms merge at low thresholds, so their count falls again; that is no gain, and is not drawn.
    rate = np.maximum.accumulate([point.false_alarms_per_day for point in points])
    caught = np.array([point.event_sensitivity for point in points])
    most = max(rate[-1], figures.false_alarms_per_day, 1.25 * max(RATES))
    across = Scale(0, np.log1p(most), _LEFT, _RIGHT)
    chance = [getattr(figures, f"chance_at_{each}") for each in RATES]
    return Curve(
        path=line(np.repeat(across(np.log1p(rate)), 2)[1:], np.repeat(_UP(caught), 2)[:-1]),
        chance=line(across(np.log1p([0, *RATES])), _UP([0, *chance])),
        point=(
            across.at(np.log1p(figures.false_alarms_per_day)),
            _UP.at(figures.event_sensitivity),
        ),
        ticks=[Tick(across.at(np.log1p(each)), f"{each}") for each in _RATE_TICKS if each <= most],
    )


@dataclass(frozen=True)
class Plots:
    """What is drawn for one patient under one model and scheme."""

    timeline: Timeline
    confusion: Confusion
    alarm_confusion: Confusion
    roc: Curve | None
    tradeoff: Curve | None


@dataclass(frozen=True)
class Panel:
    """A row of the patients table, with its seizures in order, and plots if it was tested."""

    figures: Row
    seizures: list[Row]
    plots: Plots | None


@dataclass(frozen=True)
class Card:
    """An example, drawn, with the number of the `seizure` that its window touches, if any.

    `threshold` is the alarm threshold of the fold that tested it, and `judged` the score that was
    compared with it.
    """

    example: Example
    seizure: int | None
    threshold: float | None
    judged: float | None
    trace: Trace | None
    reasons: DrawnExplanation | None


@dataclass(frozen=True)
class Page:
    """One patient under one model."""

    model: str
    panels: list[Panel]
    cards: list[Card]


@dataclass(frozen=True)
class PatientSection:
    """A patient's pages, and the time axis that they share."""

    name: str
    axis: TimeAxis
    pages: list[Page]


class PatientPages:
    """Draws the patients one at a time, so that memory holds the plots of only one."""

    def __init__(self, results: Results) -> None:
        cell = ("patient", "model", "cv")
        self._results = results
        self._recordings = grouped(rows(results.recordings), "patient")
        self._figures = grouped(rows(results.patients), "patient")
        self._seizures = grouped(rows(results.seizures), *cell)
        self._alarms = grouped(rows(results.alarms), *cell)
        self._tradeoff = grouped(rows(results.tradeoff), *cell)
        self._thresholds = {
            key: {fold.fold: fold.threshold for fold in own}
            for key, own in grouped(rows(results.folds), "model", "cv").items()
        }
        self._examples = grouped(list(results.examples), "patient", "model")
        self._windows = _positions(results.predictions, "patient")

    def __iter__(self) -> Iterator[PatientSection]:
        for name in self._figures:
            yield self._patient(name)

    def _patient(self, name: str) -> PatientSection:
        windows = self._results.predictions.iloc[self._windows.get(name, [])]
        figures = self._figures[name]
        # Each cell lists all of a patient's seizures, tested or not.
        seizures = self._seizures[name, figures[0].model, figures[0].cv]
        axis = TimeAxis(self._recordings[name], windows, seizures)
        seizures = _in_order(seizures, axis)
        cells = _positions(windows, "model", "cv")
        pages = []
        for model, own in grouped(figures, "model").items():
            panels = [
                self._panel(row, windows.iloc[cells.get((model, row.cv), [])], axis) for row in own
            ]
            examples = sorted(self._examples[name, model], key=lambda each: _KINDS.index(each.kind))
            cards = [
                _card(each, seizures, *self._judgement(each, windows.iloc[tested]))
                for each in examples
                for tested in [cells.get((model, each.cv), [])]
            ]
            pages.append(Page(model, panels, cards))
        return PatientSection(name, axis, pages)

    def _judgement(
        self, example: Example, windows: pd.DataFrame
    ) -> tuple[float | None, float | None]:
        """The threshold for an example's window, and its judged score if that is another."""
        near = windows[np.isclose(windows["start"], example.start, rtol=0, atol=1e-3)]
        own = near[(near["dataset"] == example.dataset) & (near["file"] == example.file)]
        if own.empty:
            return None, None
        window = own.iloc[0]
        judged = window.get("judged", window["score"])
        threshold = self._thresholds.get((example.model, example.cv), {}).get(window["fold"])
        return threshold, judged if np.isfinite(judged) and judged != window["score"] else None

    def _panel(self, figures: Row, windows: pd.DataFrame, axis: TimeAxis) -> Panel:
        cell = figures.patient, figures.model, figures.cv
        seizures = _in_order(self._seizures[cell], axis)
        if windows.empty:
            return Panel(figures, seizures, None)
        thresholds = self._thresholds.get(cell[1:], {})
        step = self._results.provenance.step
        plots = Plots(
            draw_timeline(axis, windows, seizures, self._alarms[cell], thresholds, step),
            count_confusion(windows, "predicted"),
            count_confusion(windows, "alarm"),
            draw_roc(windows, figures),
            draw_tradeoff(self._tradeoff[cell], figures),
        )
        return Panel(figures, seizures, plots)


def _positions(table: pd.DataFrame, *keys: str) -> dict[Any, Any]:
    if table.empty:
        return {}
    return dict(table.groupby(list(keys) if keys[1:] else keys[0], observed=True).indices)


def _in_order(seizures: list[Row], axis: TimeAxis) -> list[Row]:
    return [seizures[each] for each in np.argsort(axis.extent(seizures, "onset")[0], kind="stable")]


def _card(
    example: Example, seizures: list[Row], threshold: float | None, judged: float | None
) -> Card:
    own = {
        number: (seizure.onset, seizure.end)
        for number, seizure in enumerate(seizures, 1)
        if (seizure.dataset, seizure.file) == (example.dataset, example.file)
    }
    touched = (n for n, (onset, end) in own.items() if onset < example.end and end > example.start)
    return Card(
        example,
        next(touched, None),
        threshold,
        judged,
        draw_trace(example, list(own.values())),
        draw_explanation(example.explanation) if example.explanation else None,
    )
