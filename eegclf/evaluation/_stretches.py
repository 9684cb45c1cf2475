"""Scored windows cut at the gaps, so that no alarm is merged or credited across one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eegclf.evaluation._alarms import (
    AlarmRule,
    added_seconds,
    join_windows,
    segment_numbers,
)
from eegclf.evaluation._scoring import Counts, score_events, score_samples
from eegclf.evaluation._timeline import Flags, Rows, Seconds, split_where_changed
from eegclf.recordings import Interval


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive windows of one recording, and the seizures that their usable ones touch.

    A seizure that runs through a gap keeps both sides in one stretch, so that it counts once;
    `piece` tells the sides apart. Times are seconds from the recording's start.
    """

    rows: Rows
    starts: Seconds
    ends: Seconds
    piece: Rows
    smoothed: Seconds
    seizures: tuple[Interval, ...]
    merge_gap: float

    @property
    def scored_s(self) -> float:
        """The time that usable windows cover."""
        return self.seconds(~np.isnan(self.smoothed))

    def seconds(self, chosen: Flags) -> float:
        """The time that the chosen windows cover."""
        return float(added_seconds(self.starts[chosen], self.ends[chosen]).sum())

    def events(self, alarm: Flags) -> tuple[Interval, ...]:
        """The alarm events that these alarming windows make."""
        return join_windows(self.starts[alarm], self.ends[alarm], self.piece[alarm], self.merge_gap)

    def seconds_in_alarm(self, alarm: Flags) -> float:
        """The scored time within alarm events, the quiet windows that they bridge included."""
        events = np.reshape(self.events(alarm), (-1, 2))
        if len(events) == 0:
            return 0.0
        latest = np.searchsorted(events[:, 0], self.starts, side="right") - 1
        within = (latest >= 0) & (self.ends <= events[latest, 1])
        return self.seconds(within & ~np.isnan(self.smoothed))

    def event_counts(self, alarm: Flags) -> Counts:
        return score_events(*self._from_zero(alarm))

    def sample_counts(self, alarm: Flags) -> Counts:
        return score_samples(*self._from_zero(alarm))

    def _from_zero(self, alarm: Flags) -> tuple[list[Interval], list[Interval], float]:
        zero = float(self.starts[0])
        reference, hypothesis = (
            [(start - zero, end - zero) for start, end in events]
            for events in (self.seizures, self.events(alarm))
        )
        return reference, hypothesis, float(self.ends[-1]) - zero


def cut_stretches(
    windows: pd.DataFrame, seizures: Sequence[Interval], rule: AlarmRule
) -> list[Stretch]:
    """The stretches of one recording's `windows` (start, end, score), in order of time."""
    starts, ends, scores = (
        windows[name].to_numpy(np.float64) for name in ("start", "end", "score")
    )
    piece = segment_numbers(windows)
    smoothed = rule.smoothed(starts, ends, scores, piece)
    opens = np.append(False, np.diff(piece) > 0)
    touched = []
    for onset, end in seizures:
        rows = np.flatnonzero((starts < end) & (ends > onset) & ~np.isnan(scores))
        if len(rows):
            opens[rows[0] + 1 : rows[-1] + 1] = False
            touched.append((rows[0], (onset, end)))
    return [
        Stretch(
            rows=rows,
            starts=starts[rows],
            ends=ends[rows],
            piece=piece[rows],
            smoothed=smoothed[rows],
            seizures=tuple(seizure for row, seizure in touched if rows[0] <= row <= rows[-1]),
            merge_gap=rule.merge_gap,
        )
        for rows in split_where_changed(np.arange(len(starts)), np.cumsum(opens))
    ]
