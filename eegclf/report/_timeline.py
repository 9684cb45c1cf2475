"""A patient's scores, seizures and alarms over their recordings, laid end to end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf.recordings import Interval
from eegclf.report._formatting import Row, grouped
from eegclf.report._svg import Floats, Scale, Tick, bars, envelope
from eegclf.windows import merge_intervals

LEFT, RIGHT = 76, 996

_LETTER_WIDTH = 6.2
_MOST_BORDERS = 120
_LEAST_RECORDED_SHARE = 0.98

TOP, BOTTOM = 30, 116
_LANE_HEIGHT, _LANE_PITCH = 9, 13
_NUMBER_WIDTH = 14


class TimeAxis:
    """Places a time in a recording on the page. All of a patient's timelines share one."""

    def __init__(
        self, recordings: Sequence[Row], windows: pd.DataFrame, seizures: Sequence[Row]
    ) -> None:
        if all(pd.notna(recording.origin) for recording in recordings):
            recordings = sorted(recordings, key=lambda recording: recording.origin)
        windows_of = _by_recording(windows)
        seizures_of = grouped(list(seizures), "dataset", "file")
        # For each recording: the edges of its stretches in its own time, and along the axis.
        self._knots: dict[tuple[str, str], tuple[Floats, Floats]] = {}
        total = 0.0
        for recording in recordings:
            key = recording.dataset, recording.file
            own = windows[["start", "end"]].iloc[windows_of.get(key, [])]
            edges = np.array(_stretches(recording, own, seizures_of[key]))
            along = total + np.append(0, np.cumsum(edges[:, 1] - edges[:, 0]))
            self._knots[key] = edges.ravel(), np.repeat(along, 2)[1:-1]
            total = float(along[-1])
        self._scale = Scale(0, total, LEFT, RIGHT)

    def place(self, table: pd.DataFrame, times: Floats) -> Floats:
        """The position of each of `times`, in the recording that its row of `table` names."""
        along = np.empty(len(table))
        for key, members in _by_recording(table).items():
            along[members] = np.interp(times[members], *self._knots[key])
        return self._scale(along)

    def extent(self, events: Sequence[Row], first: str) -> tuple[Floats, Floats]:
        """Where events begin (at their attribute `first`) and end."""
        along = [
            np.interp([getattr(event, first), event.end], *self._knots[event.dataset, event.file])
            for event in events
        ]
        left, right = self._scale(np.reshape(along, (-1, 2))).T
        return left, right

    @cached_property
    def ticks(self) -> list[Tick]:
        """Round amounts of recorded time."""
        total = self._scale.high
        unit, name = (3600, "h") if total >= 7200 else (60, "min") if total >= 180 else (1, "s")
        scale = Scale(0, total / unit, LEFT, RIGHT)
        return [Tick(scale.at(value), f"{value:g} {name}") for value in scale.round_values(10)]

    @cached_property
    def borders(self) -> list[int]:
        """Where one stretch ends and the next begins; none if they would hide the plot."""
        inner = np.unique(np.concatenate([along for _, along in self._knots.values()]))[1:-1]
        return [round(at) for at in self._scale(inner)] if len(inner) <= _MOST_BORDERS else []

    @cached_property
    def names(self) -> list[Tick]:
        """The names of the recordings that have room for theirs, if most have."""
        starts = [self._scale.at(along[0]) for _, along in self._knots.values()]
        names = [file.rpartition("/")[2] for _, file in self._knots]
        fitting = [
            Tick(start, name)
            for name, (start, end) in zip(names, pairwise([*starts, RIGHT]), strict=True)
            if len(name) * _LETTER_WIDTH + 6 < end - start
        ]
        return fitting if 2 * len(fitting) > len(names) else []


def _by_recording(table: pd.DataFrame) -> dict[Any, Any]:
    return dict(table.groupby(["dataset", "file"], observed=True, sort=False).indices)


def _stretches(recording: Row, windows: pd.DataFrame, seizures: list[Row]) -> tuple[Interval, ...]:
    if windows.empty or recording.recorded_s >= _LEAST_RECORDED_SHARE * recording.duration:
        return ((0.0, recording.duration),)
    known = [
        *windows.drop_duplicates().itertuples(index=False, name=None),
        *((seizure.onset, seizure.end) for seizure in seizures),
    ]
    return merge_intervals(known, gap=1.0)


@dataclass(frozen=True)
class SeizureMark:
    """A seizure's symbol, with its number in the patient's table where there is room for it."""

    at: float
    status: str
    number: int | None


@dataclass(frozen=True)
class Lane:
    """A strip under the scores. `kind` is its style, and `path` its bars."""

    label: str
    kind: str
    top: int
    path: str


@dataclass(frozen=True)
class Timeline:
    """The SVG path data and labels of one timeline."""

    scores: str
    threshold: str
    seizures: str
    marks: list[SeizureMark]
    lanes: list[Lane]
    score_ticks: list[Tick]


def draw_timeline(
    axis: TimeAxis,
    windows: pd.DataFrame,
    seizures: Sequence[Row],
    alarms: Sequence[Row],
    thresholds: Mapping[str, float],
    step: float,
) -> Timeline:
    """One patient under one model and scheme. `seizures` are in the order of their numbers."""
    start, end = (windows[name].to_numpy(np.float64) for name in ("start", "end"))
    # Overlapping windows each take the middle of their span.
    spare = np.maximum(end - start - step, 0) / 2
    left, right = axis.place(windows, start + spare), axis.place(windows, end - spare)
    # A version 1 folder has no judged scores.
    score = windows["judged" if "judged" in windows else "score"].to_numpy(np.float64)
    threshold = np.asarray(windows["fold"].map(thresholds), np.float64)
    scale = _score_scale(score, windows["label"].to_numpy() > 0, threshold)

    def steps(values: Floats, *, closed: bool) -> str:
        known = np.flatnonzero(~np.isnan(values))
        known = known[np.argsort(left[known], kind="stable")]
        return envelope(left[known], right[known], scale(values[known]), closed=closed)

    onsets, ends = axis.extent(seizures, "onset")
    return Timeline(
        scores=steps(score, closed=True),
        threshold=steps(threshold, closed=False),
        seizures=bars(onsets, ends, TOP, BOTTOM - TOP, least=5),
        marks=_marks((onsets + ends) / 2, seizures),
        lanes=_lanes(axis, alarms, (left[np.isnan(score)], right[np.isnan(score)])),
        score_ticks=[
            Tick(scale.at(value), f"{value:g}".replace("-", "−")) for value in scale.round_values(4)
        ],
    )


def _score_scale(score: Floats, seizure: NDArray[np.bool_], threshold: Floats) -> Scale:
    """A range with the thresholds and most seizure scores, which one wild score cannot flatten."""
    known = np.isfinite(score)
    shown = [*np.unique(threshold[np.isfinite(threshold)])]
    for members, tail in ((known, 0.001), (known & seizure, 0.02)):
        if members.any():
            shown += [*np.quantile(score[members], [tail, 1 - tail], method="nearest")]
    low, high = min(shown, default=0.0), max(shown, default=0.0)
    margin = 0.06 * (high - low) or 1.0
    return Scale(low - margin, high + margin, BOTTOM, TOP)


def _marks(middles: Floats, seizures: Sequence[Row]) -> list[SeizureMark]:
    marks, free_from = [], 0.0
    for number, (at, seizure) in enumerate(zip(middles.tolist(), seizures, strict=True), 1):
        numbered = at >= free_from
        marks.append(SeizureMark(round(at), seizure.status, number if numbered else None))
        free_from = at + _NUMBER_WIDTH if numbered else free_from
    return marks


def _lanes(axis: TimeAxis, alarms: Sequence[Row], unusable: tuple[Floats, Floats]) -> list[Lane]:
    extents = {
        "true alarm": axis.extent([alarm for alarm in alarms if alarm.true_alarm], "start"),
        "false alarm": axis.extent([alarm for alarm in alarms if not alarm.true_alarm], "start"),
        **({"unusable": unusable} if len(unusable[0]) else {}),
    }
    tops = range(BOTTOM + 4, BOTTOM + 4 + _LANE_PITCH * len(extents), _LANE_PITCH)
    return [
        Lane(label, label.replace(" ", "-"), top, bars(*extent, top, _LANE_HEIGHT))
        for top, (label, extent) in zip(tops, extents.items(), strict=True)
    ]
