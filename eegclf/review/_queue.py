"""What the reader is asked to look at: alarms, missed seizures and near misses, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import islice
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from eegclf.recordings import Interval

Kind = Literal["alarm", "false-alarm", "caught", "missed", "near-miss"]

_MOST_NEAR_MISSES = 200
# A near miss lies at least this far from any other item, and reaches this far from its peak.
_REACH_S = 30.0


@dataclass(frozen=True)
class Item:
    """A stretch to look at. `peak` is the start of its strongest window; NaN if it has none.

    `predicted` is the class given to that window, in a run with more than two.
    """

    kind: Kind
    start: float
    end: float
    peak: float
    strength: float
    channels: Sequence[str] = ()
    predicted: str = ""

    @property
    def is_open_alarm(self) -> bool:
        """Whether it is an alarm that no label has confirmed."""
        return self.kind in ("alarm", "false-alarm")


@dataclass(frozen=True, eq=False)
class Scores:
    """One model's windows of one recording, each `window` seconds long, and what it raised.

    The arrays are (n_windows,). `judged` is NaN for an unusable window, and `thresholds` is NaN
    where it is unknown.
    """

    starts: NDArray[np.float64]
    window: float
    judged: NDArray[np.float64]
    thresholds: NDArray[np.float64]
    items: Sequence[Item] = ()

    def describe(self, kind: Kind, start: float, end: float) -> Item:
        """A stretch as an item, with its strongest window."""
        rows = np.flatnonzero(self._overlapping(start, end) & np.isfinite(self.judged))
        if not len(rows):
            return Item(kind, start, end, np.nan, np.nan)
        peak = rows[self.judged[rows].argmax()]
        return Item(kind, start, end, float(self.starts[peak]), float(self.judged[peak]))

    def misses(self, known: Sequence[Interval]) -> list[Item]:
        """The known seizures that none of `items` reaches into."""
        return [
            self.describe("missed", onset, end)
            for onset, end in known
            if not any(item.start < end and onset < item.end for item in self.items)
        ]

    def near_misses(self) -> Iterator[Item]:
        """The peaks that raised no alarm, highest first, each as wide as its upper half."""
        free = np.isfinite(self.judged)
        if not free.any():
            return
        typical = np.median(self.judged[free])
        for item in self.items:
            free &= ~self._overlapping(item.start - _REACH_S, item.end + _REACH_S)
        for peak in np.argsort(-np.where(free, self.judged, -np.inf), kind="stable"):
            if not free[peak]:
                continue
            near = np.abs(self.starts - self.starts[peak]) <= _REACH_S
            high = free & near & (self.judged > (self.judged[peak] + typical) / 2)
            first, last = (self._last_in_a_row(high, int(peak), step) for step in (-1, 1))
            start, end = float(self.starts[first]), float(self.starts[last] + self.window)
            yield Item("near-miss", start, end, float(self.starts[peak]), float(self.judged[peak]))
            free &= ~self._overlapping(start - _REACH_S, end + _REACH_S)

    def _overlapping(self, start: float, end: float) -> NDArray[np.bool_]:
        return (self.starts < end) & (self.starts + self.window > start)

    def _last_in_a_row(self, wanted: NDArray[np.bool_], row: int, step: int) -> int:
        """The furthest row from `row`, going by `step`, that touching `wanted` windows lead to."""
        while (
            0 <= row + step < len(wanted)
            and wanted[row + step]
            and abs(self.starts[row + step] - self.starts[row]) <= self.window + 1e-6
        ):
            row += step
        return row


def build_queue(recordings: Sequence[Scores], *, misses_first: bool) -> list[tuple[int, Item]]:
    """Each item with its recording's index: alarms and misses, strongest first; then near misses.

    A run's caught seizures come between them and the near misses.
    """
    misses = -1 if misses_first else 1
    ranks = {"alarm": 0, "false-alarm": 0, "missed": misses, "caught": 2}
    items = sorted(
        ((index, item) for index, own in enumerate(recordings) for item in own.items),
        key=lambda entry: (ranks[entry[1].kind], np.nan_to_num(-entry[1].strength, nan=np.inf)),
    )

    def near_misses(index: int) -> Iterator[tuple[int, Item]]:
        return ((index, item) for item in recordings[index].near_misses())

    below = merge(*map(near_misses, range(len(recordings))), key=lambda entry: -entry[1].strength)
    return [*items, *islice(below, _MOST_NEAR_MISSES)]
