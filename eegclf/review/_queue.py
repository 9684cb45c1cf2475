"""What the reader is asked to look at: alarms, missed seizures and near misses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from eegclf._core.arrays import Flags, Floats
from eegclf.alarms._rule import Alarm
from eegclf.recordings import Interval

Kind = Literal["alarm", "false-alarm", "caught", "missed", "near-miss", "dropped", "known"]

# A near miss lies at least this far from any other item, and reaches this far from its peak.
_REACH_S = 30.0


@dataclass(frozen=True, eq=False)
class ScoreTrack:
    """One model's windows of a recording or a stay, each `window` seconds long, and what it raised.

    The arrays are (n_windows,). `judged` is NaN for an unusable window, and `thresholds` is NaN
    where it is unknown. Each item is a row like an alarm's, with a `peak` of NaN if it has no
    scored window. With more than two classes, `predicted` has each window's, by its start.
    """

    starts: Floats
    window: float
    judged: Floats
    thresholds: Floats
    items: Mapping[Kind, Sequence[Alarm]] = field(default_factory=dict)
    predicted: Mapping[float, str] = field(default_factory=dict)

    @classmethod
    def joined(cls, placed: Sequence[tuple[float, Self]]) -> Self:
        """Recordings' scores on one axis, given where each starts."""
        items: dict[Kind, list[Alarm]] = defaultdict(list)
        for at, own in placed:
            for kind, listed in own.items.items():
                items[kind] += [item.moved(at) for item in listed]
        return cls(
            np.concatenate([own.starts + at for at, own in placed]),
            placed[0][1].window,
            np.concatenate([own.judged for _, own in placed]),
            np.concatenate([own.thresholds for _, own in placed]),
            dict(items),
            {round(at + t, 6): name for at, own in placed for t, name in own.predicted.items()},
        )

    def first_scored(self, time: float) -> float:
        """The start of the first window from `time` on; NaN if there is none, or it is unusable."""
        row = np.searchsorted(self.starts, time - 1e-6)
        return float(self.starts[row]) if np.isfinite(self.judged[row : row + 1]).any() else np.nan

    def stretches(self, *kinds: Kind) -> list[Interval]:
        """The start and end of the items of these kinds, or of all, in order of time."""
        return sorted(item[:2] for kind in kinds or self.items for item in self.items.get(kind, ()))

    def describe(self, start: float, end: float) -> Alarm:
        """A stretch as an item, with its strongest window."""
        rows = np.flatnonzero(self._overlapping(start, end) & np.isfinite(self.judged))
        if not len(rows):
            return Alarm(start, end, np.nan, np.nan)
        peak = rows[self.judged[rows].argmax()]
        return Alarm(start, end, float(self.starts[peak]), float(self.judged[peak]))

    def misses(self, known: Sequence[Interval]) -> list[Alarm]:
        """The known seizures that none of `items` reaches into."""
        raised = self.stretches()
        return [
            self.describe(onset, end)
            for onset, end in known
            if not any(first < end and onset < last for first, last in raised)
        ]

    def near_misses(self) -> Iterator[Alarm]:
        """The peaks that raised no alarm, highest first, each as wide as its upper half."""
        free = np.isfinite(self.judged)
        if not free.any():
            return
        typical = np.median(self.judged[free])
        for start, end in self.stretches():
            free &= ~self._overlapping(start - _REACH_S, end + _REACH_S)
        for peak in np.argsort(-np.where(free, self.judged, -np.inf), kind="stable"):
            if not free[peak]:
                continue
            near = np.abs(self.starts - self.starts[peak]) <= _REACH_S
            high = free & near & (self.judged > (self.judged[peak] + typical) / 2)
            first, last = (self._last_in_a_row(high, int(peak), step) for step in (-1, 1))
            start, end = float(self.starts[first]), float(self.starts[last] + self.window)
            yield Alarm(start, end, float(self.starts[peak]), float(self.judged[peak]))
            free &= ~self._overlapping(start - _REACH_S, end + _REACH_S)

    def _overlapping(self, start: float, end: float) -> Flags:
        return (self.starts < end) & (self.starts + self.window > start)

    def _last_in_a_row(self, wanted: Flags, row: int, step: int) -> int:
        """The furthest row from `row`, going by `step`, that touching `wanted` windows lead to."""
        while (
            0 <= row + step < len(wanted)
            and wanted[row + step]
            and abs(self.starts[row + step] - self.starts[row]) <= self.window + 1e-6
        ):
            row += step
        return row
