"""Scores, alarms and seizures over time: of a detection, or of one patient in a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from eegclf._core.arrays import Floats
from eegclf.errors import InputError
from eegclf.viz._confusion import lacks_windows
from eegclf.viz._protocols import DetectionLike, ResultsLike
from eegclf.viz._selection import Selection, select
from eegclf.viz._style import (
    BLACK,
    BLUE,
    COLUMN,
    GREEN,
    GREY,
    LIGHT,
    VERMILION,
    add_legend,
    axes,
    finish,
)
from eegclf.windows._intervals import merge_intervals

_COLUMNS = 500
_MOST_BORDERS = 120
_LEAST_RECORDED_SHARE = 0.98
_KEY = ["dataset", "file"]

# Each kind of event: its marker, its colour, whether that is filled, and its lane above the scores.
_EVENTS = {
    "caught seizure": ("o", GREEN, True, 0.96),
    "missed seizure": ("X", BLACK, True, 0.96),
    "unscored seizure": ("o", GREY, False, 0.96),
    "false alarm": ("v", VERMILION, True, 0.89),
    "alarm": ("v", VERMILION, True, 0.95),
}


@dataclass(frozen=True, eq=False)
class ScoreTimeline:
    """What a timeline shows. `left`, `right`, `borders` and `length` are seconds along its axis.

    `windows` has left, right, score (as judged; NaN if unusable) and threshold, in order. `events`
    has left, right and kind. `borders` lie where one stretch of recording ends and the next begins.
    """

    windows: pd.DataFrame
    events: pd.DataFrame
    borders: Floats
    length: float
    title: str
    axis: str

    def unit(self) -> tuple[int, str]:
        """The unit of time that suits the axis: its seconds and its name."""
        return (
            (3600, "h") if self.length >= 7200 else (60, "min") if self.length >= 180 else (1, "s")
        )

    def score_range(self) -> tuple[float, float]:
        """All scores and thresholds, unless a few wild scores would flatten the rest."""
        columns = (self.windows[name].to_numpy() for name in ("score", "threshold"))
        scores, levels = (column[np.isfinite(column)] for column in columns)
        if not len(scores):
            return -1.0, 1.0
        usual = [*np.quantile(scores, [0.01, 0.99], method="nearest"), *np.unique(levels)]
        reach = 3 * np.ptp(usual) or np.inf
        low = max(min(scores.min(), *usual), min(usual) - reach)
        high = min(max(scores.max(), *usual), max(usual) + reach)
        margin = 0.04 * (high - low) or 1.0
        return low - margin, high + margin

    def envelope(self, name: str) -> tuple[Floats, Floats, Floats]:
        """A column of the windows as steps, with NaN over gaps: x, lowest and highest."""
        left, right, values = (self.windows[key].to_numpy() for key in ("left", "right", name))
        known, width = ~np.isnan(values), self.length / _COLUMNS
        firsts = np.unique(left[known] // width, return_index=True)[1]
        left, low = (np.minimum.reduceat(each[known], firsts) for each in (left, values))
        right, high = (np.maximum.reduceat(each[known], firsts) for each in (right, values))
        breaks = 2 + 2 * np.flatnonzero(left[1:] - right[:-1] > width / 4)
        x, low, high = (
            np.insert(np.column_stack(pair).ravel(), breaks, np.nan)
            for pair in ((left, right), (low, low), (high, high))
        )
        return x, low, high


def plot_timeline(
    source: DetectionLike | ResultsLike,
    patient: str | None = None,
    *,
    model: str | None = None,
    cv: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Scores over time, as the alarm rule judged them, with its threshold and the alarms.

    Where windows are too many to tell apart, the band spans their lowest and highest score, so no
    peak is lost. A score far outside the rest is drawn at the edge.

    Parameters
    ----------
    source : Detection or Results
        From Results, one patient's recordings are laid end to end, with the true seizures.
    patient : str, default=None
        For Results: the patient. None takes the first who was tested.
    model : str, default=None
        For Results: the model. None takes the run's first.
    cv : str, default=None
        For Results: the scheme. None takes the hardest that was run.
    ax : matplotlib.axes.Axes, default=None
        None makes a new pyplot figure.
    """
    if isinstance(source, ResultsLike):
        return _draw(_patient_timeline(source, patient, model, cv), ax)
    if not isinstance(source, DetectionLike):
        raise InputError(f"A timeline needs one Detection or Results, not {type(source).__name__}.")
    if (patient, model, cv) != (None, None, None):
        raise InputError("A Detection is of one recording and model. Give only `ax=` with it.")
    return _draw(_detection_timeline(source), ax)


def _detection_timeline(detection: DetectionLike) -> ScoreTimeline:
    name = detection.path.name if detection.path else "Detection"
    if detection.windows.empty:
        raise InputError(f"{name} holds no whole window, so it has no scores to draw.")
    starts = detection.windows["start"].to_numpy(float)
    judged = detection.judged if len(detection.judged) else detection.windows["score"].to_numpy()
    step = np.diff(starts).min(initial=detection.window)
    left, right = _own_time(starts, starts + detection.window, step)
    windows = pd.DataFrame({"left": left, "right": right, "score": judged}).assign(
        threshold=detection.rule.threshold if detection.rule else np.nan
    )
    events = pd.DataFrame(detection.in_alarm, columns=["left", "right"]).assign(kind="alarm")
    title = name + (" (simulated)" if detection.simulated else "")
    return ScoreTimeline(
        windows, events, np.empty(0), detection.duration, title, "Time from the start"
    )


def _own_time(starts: Floats, ends: Floats, step: float) -> tuple[Floats, Floats]:
    """Overlapping windows each take the middle of their span."""
    spare = np.maximum(ends - starts - step, 0) / 2
    return starts + spare, ends - spare


def lacks_timeline(selection: Selection) -> str:
    """Why there is no timeline, if there is none."""
    if selection.results.provenance.classes:
        return "A run with many classes has no single score to draw over time."
    return lacks_windows(selection)


def _patient_timeline(
    results: ResultsLike, patient: str | None, model: str | None, cv: str | None
) -> ScoreTimeline:
    """All of a patient's timelines share one axis, whatever the model and the scheme."""
    selection = select(results, lacks_timeline, cv, model, patient)
    model, everyone = selection.models[0], results.predictions
    if patient is None:
        patient = selection.rows(everyone, model).dropna(subset="score")["patient"].iloc[0]
    selection = Selection(results, selection.cv, [model], patient)
    tested = everyone[everyone["patient"] == patient]
    seizures, alarms = selection.rows(results.seizures), selection.rows(results.alarms)
    axis = TimeAxis(results.recordings[results.recordings["patient"] == patient], tested, seizures)
    folds = selection.rows(results.folds).reindex(columns=["fold", "threshold"])
    thresholds = dict(folds.itertuples(index=False, name=None))
    step, title = results.provenance.step, selection.title(model=model)
    return axis.timeline(selection.rows(tested), seizures, alarms, thresholds, step, title)


class TimeAxis:
    """One patient's recordings end to end, without long gaps. Tables are rows of `Results`."""

    def __init__(
        self, recordings: pd.DataFrame, windows: pd.DataFrame, seizures: pd.DataFrame
    ) -> None:
        if recordings["origin"].notna().all():
            recordings = recordings.sort_values("origin", kind="stable")
        tables = windows, seizures.rename(columns={"onset": "start"})
        known = pd.concat([table[[*_KEY, "start", "end"]] for table in tables])
        rows_of, total = _by_recording(known), 0.0
        # For each recording, the edges of its stretches: in its own time, and along the axis.
        self._knots: dict[tuple[str, str], tuple[Floats, Floats]] = {}
        for row in recordings.to_dict("records"):
            key, edges = (row["dataset"], row["file"]), np.array([[0.0, row["duration"]]])
            if key in rows_of and row["recorded_s"] < _LEAST_RECORDED_SHARE * row["duration"]:
                spans = known[["start", "end"]].iloc[rows_of[key]].drop_duplicates()
                edges = np.array(merge_intervals(list(spans.itertuples(False, None)), gap=1.0))
            along = total + np.append(0, np.cumsum(edges[:, 1] - edges[:, 0]))
            self._knots[key], total = (edges.ravel(), np.repeat(along, 2)[1:-1]), float(along[-1])

    def place(self, dataset: str, file: str, times: ArrayLike) -> Floats:
        """Where `times` in a recording lie on the axis."""
        return np.asarray(np.interp(np.asarray(times, float), *self._knots[dataset, file]))

    def timeline(
        self,
        windows: pd.DataFrame,
        seizures: pd.DataFrame,
        alarms: pd.DataFrame,
        thresholds: Mapping[str, float],
        step: float,
        title: str = "",
    ) -> ScoreTimeline:
        """Of one model under one scheme. `thresholds` are by fold."""
        starts, ends = (windows[name].to_numpy(float) for name in ("start", "end"))
        spans = np.column_stack(_own_time(starts, ends, step))
        for (dataset, file), rows in _by_recording(windows).items():
            spans[rows] = self.place(dataset, file, spans[rows])
        # Result format 1 has no judged scores.
        scores = windows["judged" if "judged" in windows else "score"].to_numpy(float)
        codes, folds = pd.factorize(windows["fold"])
        levels = np.array([thresholds.get(fold, np.nan) for fold in folds])[codes]
        drawn = np.column_stack([spans, scores, levels])[np.argsort(spans[:, 0], kind="stable")]

        true, false = seizures.to_dict("records"), alarms.to_dict("records")
        events = [(f"{row['status']} seizure", row["onset"], row) for row in true]
        events += [("false alarm", row["start"], row) for row in false if not row["true_alarm"]]
        placed = [
            (kind, *self.place(row["dataset"], row["file"], [start, row["end"]]))
            for kind, start, row in events
        ]
        placed.sort(key=lambda event: event[1])
        edges = np.unique(np.concatenate([along for _, along in self._knots.values()]))
        return ScoreTimeline(
            pd.DataFrame(drawn, columns=["left", "right", "score", "threshold"]),
            pd.DataFrame(placed, columns=["kind", "left", "right"]),
            edges[1:-1],
            float(edges[-1]),
            title,
            "Recorded time",
        )


def _by_recording(table: pd.DataFrame) -> dict[Any, Any]:
    return dict(table.groupby(_KEY, observed=True, sort=False).indices)


def _draw(timeline: ScoreTimeline, ax: Axes | None) -> Axes:
    length, windows = timeline.length, timeline.windows
    unit, name = timeline.unit()
    ax = axes(ax, 2.0, 2 * COLUMN)
    low, high = timeline.score_range()
    entries: list[tuple[Artist, str]] = []
    x, least, most = timeline.envelope("score")
    least, most = np.clip([least, most], low, high)
    if len(x):
        ax.fill_between(x / unit, least, most, color=BLUE, linewidth=0.6, label="score")
    x, _, level = timeline.envelope("threshold")
    if len(x):
        entries.append((ax.plot(x / unit, level, "k--", linewidth=0.7)[0], "threshold"))

    gap, upright = length / _COLUMNS / 4, ax.get_xaxis_transform()

    def shade(rows: pd.DataFrame, **style: Any) -> Artist:
        spans = merge_intervals(list(rows[["left", "right"]].itertuples(False, None)), gap=gap)
        bars = [(start / unit, (end - start) / unit) for start, end in spans]
        return ax.broken_barh(bars, (0, 1), transform=upright, zorder=0.5, **style)

    if len(unusable := windows[windows["score"].isna()]):
        entries.append((shade(unusable, color=LIGHT, linewidth=0.3), "unusable"))
    for kind, (marker, colour, filled, lane) in _EVENTS.items():
        if (events := timeline.events[timeline.events["kind"] == kind]).empty:
            continue
        style: dict[str, Any] = {"marker": marker, "color": colour, "linestyle": "", "ms": 4.5}
        style |= {"markerfacecolor": colour if filled else "white", "markeredgewidth": 0.5}
        entries.append((Line2D([], [], **style), kind))
        shade(events, color=GREEN if "seizure" in kind else colour, alpha=0.2, linewidth=0.8)
        middles = (events["left"] + events["right"]).to_numpy() / 2 / unit
        lanes = np.full(len(middles), lane)
        ax.plot(middles, lanes, label=kind, clip_on=False, transform=upright, **style)
    if 0 < len(timeline.borders) <= _MOST_BORDERS:
        ax.vlines(timeline.borders / unit, 0, 1, "#BBBBBB", lw=0.4, transform=upright, zorder=0.4)
    ax.set(xlim=(0, length / unit), ylim=(low, high + 0.2 * (high - low)))
    if entries:
        add_legend(ax, entries)
    return finish(ax, timeline.title, {"xlabel": f"{timeline.axis} ({name})", "ylabel": "Score"})
