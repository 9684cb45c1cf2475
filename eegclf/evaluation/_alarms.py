"""The rule that turns one recording's window scores into alarms."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.checks import check_count, check_number, check_real
from eegclf.errors import InputError
from eegclf.evaluation._timeline import Flags, Rows, Seconds
from eegclf.recordings import Interval

_ROUNDING_S = 1e-3
# Unusable for this long, the electrodes are off. A seizure can saturate the amplifier for less.
_DISCONNECTED_S = 60.0


@dataclass(frozen=True)
class AlarmRule:
    """A window alarms when its smoothed score exceeds `threshold`.

    The smoothed score is the mean over the last `smoothing` windows, so it never looks ahead; with
    the default of 1, one window can raise an alarm. Alarms under `merge_gap` seconds apart are one
    event. Neither step reaches across a gap in the recording. A window that touches a minute or
    more of unusable ones never alarms: it holds the electrodes coming off or going on.

    Every method takes one recording's windows in order of time, as three arrays of shape (n,):
    starts and ends in seconds, and scores, with NaN for a window that is unusable.
    """

    threshold: float = 0.0
    smoothing: int = 1
    merge_gap: float = 90.0

    def __post_init__(self) -> None:
        if self.threshold not in (-math.inf, math.inf):
            check_real("threshold", self.threshold)
        check_count("smoothing", self.smoothing)
        check_number("merge_gap", self.merge_gap, zero=True)

    def smoothed(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        scores: ArrayLike,
        segments: ArrayLike | None = None,
    ) -> Seconds:
        """The scores that are compared with the threshold: (n,).

        They are NaN where unusable, and minus infinity at the edge of a disconnection.
        """
        first, last, values, segment = _checked(starts, ends, scores, segments)
        values = np.where(
            _beside_disconnection(first, last, segment, np.isnan(values)), -np.inf, values
        )
        usable = values > -np.inf
        # An unusable window restarts the mean as a gap does.
        run = segment + np.cumsum(~usable)
        total, count = values.copy(), np.ones(len(values))
        for lag in range(1, min(self.smoothing, len(values))):
            counts = (run[lag:] == run[:-lag]) & usable[:-lag]
            total[lag:] += np.where(counts, values[:-lag], 0.0)
            count[lag:] += counts
        return total / count

    def alarms(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        scores: ArrayLike,
        segments: ArrayLike | None = None,
    ) -> Flags:
        """Whether each window alarms: (n,)."""
        return self.smoothed(starts, ends, scores, segments) > self.threshold

    def events(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        scores: ArrayLike,
        segments: ArrayLike | None = None,
    ) -> tuple[Interval, ...]:
        """The start and end of each alarm event, in seconds."""
        first, last, values, segment = _checked(starts, ends, scores, segments)
        alarm = self.alarms(first, last, values, segment)
        return join_windows(first[alarm], last[alarm], segment[alarm], self.merge_gap)


def segment_numbers(rows: pd.DataFrame) -> Rows:
    """The gapless run, from 0, of each of one recording's rows in order of time: (n,)."""
    if not {"segment", "position"} <= set(rows):
        return infer_segments(rows["start"].to_numpy(float), rows["end"].to_numpy(float))
    numbers = np.zeros(len(rows), dtype=np.intp)
    numbers[1:] = np.cumsum((np.diff(rows["segment"]) != 0) | (np.diff(rows["position"]) != 1))
    return numbers


def infer_segments(starts: Seconds, ends: Seconds) -> Rows:
    """Each window's stretch, from 0: a new one begins after every gap in the recording.

    Windows that are further apart than they are long leave regular holes, which are not gaps.
    """
    steps = np.diff(starts)
    numbers = np.zeros(len(starts), dtype=np.intp)
    if len(steps):
        holes = starts[1:] - ends[:-1] > _ROUNDING_S
        if holes.all() and np.count_nonzero(steps <= steps.min() + _ROUNDING_S) > 1:
            holes = steps > steps.min() + _ROUNDING_S
        numbers[1:] = np.cumsum(holes)
    return numbers


def join_windows(starts: Seconds, ends: Seconds, stretch: Rows, gap: float) -> tuple[Interval, ...]:
    """Windows in order of time, united where they touch or lie under `gap` seconds apart."""
    if len(starts) == 0:
        return ()
    apart = starts[1:] - ends[:-1]
    breaks = ((apart >= gap) & (apart > _ROUNDING_S)) | (stretch[1:] != stretch[:-1])
    first, last = np.append(True, breaks), np.append(breaks, True)
    return tuple(zip(starts[first].tolist(), ends[last].tolist(), strict=True))


def _beside_disconnection(starts: Seconds, ends: Seconds, stretch: Rows, unusable: Flags) -> Flags:
    """The usable windows that touch or overlap a long run of unusable ones: (n,)."""
    beside = np.zeros(len(starts), dtype=bool)
    for off, on in join_windows(starts[unusable], ends[unusable], stretch[unusable], 0):
        if on - off >= _DISCONNECTED_S - _ROUNDING_S:
            beside |= (ends >= off - _ROUNDING_S) & (starts <= on + _ROUNDING_S)
    return beside & ~unusable


def added_seconds(starts: Seconds, ends: Seconds) -> Seconds:
    """The time that each window covers beyond the one before it: (n,)."""
    added: Seconds = ends - np.maximum(starts, np.append(-np.inf, ends[:-1]))
    return added


def _checked(
    starts: ArrayLike, ends: ArrayLike, scores: ArrayLike, segments: ArrayLike | None
) -> tuple[Seconds, Seconds, Seconds, Rows]:
    first, last, values = (np.asarray(each, dtype=np.float64) for each in (starts, ends, scores))
    if first.ndim != 1 or not first.shape == last.shape == values.shape:
        shapes = f"{first.shape}, {last.shape} and {values.shape}"
        raise InputError(f"Starts, ends and scores need one value a window, not shapes {shapes}.")
    if (np.diff(first) < 0).any():
        raise InputError("The windows are out of order. Pass one recording's, sorted by start.")
    segment = infer_segments(first, last) if segments is None else np.asarray(segments)
    if segment.shape != first.shape:
        raise InputError(f"Segments need one number a window, not shape {segment.shape}.")
    return first, last, values, np.cumsum(np.diff(segment, prepend=segment[:1]) != 0)
