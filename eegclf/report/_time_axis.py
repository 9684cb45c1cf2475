"""One patient's recordings laid end to end, with their long gaps closed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from eegclf.recordings import Interval
from eegclf.report._geometry import Floats, Scale, Tick
from eegclf.report._rows import Row, grouped
from eegclf.windows import merge_intervals

LEFT, RIGHT = 76, 996

_LETTER_WIDTH = 6.2
_MOST_BORDERS = 120
_LEAST_RECORDED_SHARE = 0.98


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
