"""The rule that turns one recording's window scores into alarms."""

import math
from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.checks import check_count, check_number, check_real
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.windows._table import (
    ROUNDING_S,
    Flags,
    Floats,
    Rows,
    infer_segments,
    recording_segments,
)

# Unusable for this long, the electrodes are off. A seizure can saturate the amplifier for less.
_DISCONNECTED_S = 60.0
# The background is the median of this many scores, taken at even intervals of time.
_BACKGROUND_SAMPLES = 121
# Calm EEG that scores high is still under 0 for this share of this time. A seizure dips less.
_CALM_SHARE, _RECENT_S = 0.4, 120.0
# The alpha of closed eyes can score far under other calm EEG, which must not alarm when they open.
_LARGEST_FALL = 0.5


@dataclass(frozen=True)
class AlarmRule:
    """Turns window scores into alarms: smooth, compare with a threshold, and merge into events.

    Neither smoothing nor merging reaches across a gap in the recording. A window that touches a
    minute or more of unusable ones never alarms: it holds the electrodes coming off or going on.

    With a `background`, a score is first judged against the running median of the recording's
    earlier scores. One that is then above 0 looks like a seizure, and leaves that level as it is,
    so a long seizure does not become the background. Only in the first `background` minutes, when
    the patient's level is not yet known, does it count, if 40% of the last two minutes' scores were
    under 0. The level never rises above 0, and falls at most 0.5 under `background_level`.

    Parameters
    ----------
    threshold : float, default=0.0
        A window alarms when its smoothed score exceeds this.
    smoothing : int, default=1
        The smoothed score is the mean over this many windows, up to and including the current
        one. With 1, a single window can raise an alarm.
    merge_gap : float, default=90.0
        Alarms under this many seconds apart are one event.
    background : float, default=0.0
        The minutes of scored EEG that the running level is the median of. It follows a lasting
        change in about half that time, and stands still over gaps and unusable windows. 0 is off.
    background_level : float, default=0.0
        The median score of the training data's calm EEG, at which the running level starts.
    background_share : float, default=0.5
        How much of the running level's departure from `background_level` is subtracted from a
        score, from 0 to 1.

    Examples
    --------
    >>> starts, ends, scores = [0, 10, 20, 30], [10, 20, 30, 40], [0.8, -1.0, 0.5, -1.0]
    >>> AlarmRule().events(starts, ends, scores)
    ((0.0, 30.0),)
    >>> AlarmRule().events(starts, ends, scores, segments=[0, 0, 1, 1])
    ((0.0, 10.0), (20.0, 30.0))
    """

    threshold: float = 0.0
    smoothing: int = 1
    merge_gap: float = 90.0
    background: float = 0.0
    background_level: float = 0.0
    background_share: float = 0.5

    def __post_init__(self) -> None:
        if self.threshold not in (-math.inf, math.inf):
            check_real("threshold", self.threshold)
        check_count("smoothing", self.smoothing)
        check_number("merge_gap", self.merge_gap, zero=True)
        check_number("background", self.background, zero=True)
        check_real("background_level", self.background_level)
        check_number("background_share", self.background_share, zero=True)
        if self.background_share > 1:
            raise InputError(f"background_share must be from 0 to 1, not {self.background_share}.")

    def smoothed(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        scores: ArrayLike,
        segments: ArrayLike | None = None,
    ) -> Floats:
        """The judged scores, which are compared with the threshold: less the background, smoothed.

        Parameters
        ----------
        starts, ends : array-like of shape (n_windows,)
            One recording's windows in order of time, in seconds.
        scores : array-like of shape (n_windows,)
            NaN for an unusable window.
        segments : array-like of int of shape (n_windows,), default=None
            The gapless segment of each window. None guesses the gaps from the spacing.

        Returns
        -------
        ndarray of shape (n_windows,)
            NaN where unusable, and minus infinity at the edge of a disconnection.
        """
        first, last, values, segment = _checked(starts, ends, scores, segments)
        edge = _beside_disconnection(first, last, segment, np.isnan(values))
        values = np.where(edge, -np.inf, values)
        usable = values > -np.inf
        if self.background:
            follows = np.diff(segment, prepend=-1) == 0
            seconds = np.where(follows, np.diff(last, prepend=0.0), last - first)
            values[usable] = self._less_background(values[usable], seconds[usable])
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
        """Whether each window alarms.

        Parameters
        ----------
        starts, ends : array-like of shape (n_windows,)
            One recording's windows in order of time, in seconds.
        scores : array-like of shape (n_windows,)
            NaN for an unusable window.
        segments : array-like of int of shape (n_windows,), default=None
            The gapless segment of each window. None guesses the gaps from the spacing.

        Returns
        -------
        ndarray of bool of shape (n_windows,)
        """
        return self.smoothed(starts, ends, scores, segments) > self.threshold

    def events(
        self,
        starts: ArrayLike,
        ends: ArrayLike,
        scores: ArrayLike,
        segments: ArrayLike | None = None,
    ) -> tuple[Interval, ...]:
        """The alarm events that the alarming windows merge into.

        Parameters
        ----------
        starts, ends : array-like of shape (n_windows,)
            One recording's windows in order of time, in seconds.
        scores : array-like of shape (n_windows,)
            NaN for an unusable window.
        segments : array-like of int of shape (n_windows,), default=None
            The gapless segment of each window. None guesses the gaps from the spacing.

        Returns
        -------
        tuple of (float, float)
            The start and end of each event, in seconds.
        """
        first, last, values, segment = _checked(starts, ends, scores, segments)
        alarm = self.alarms(first, last, values, segment)
        return join_windows(first[alarm], last[alarm], segment[alarm], self.merge_gap)

    def _less_background(self, scores: Floats, seconds: Floats) -> Floats:
        """Usable scores in order, each of which stands for `seconds`, less their background."""
        start, size = self.background_level, _BACKGROUND_SAMPLES
        floor, ceiling = start - _LARGEST_FALL, max(start, 0.0)
        clock, span_s = np.cumsum(seconds), 60 * self.background
        due = np.floor(clock * size / span_s)
        n_samples = np.diff(due, prepend=0.0).clip(0, size).astype(np.intp)
        recent, ranked = deque([start] * size), [start] * size
        n_low, upto = np.append(0, np.cumsum(scores <= ceiling)), np.arange(1, len(scores) + 1)
        since = np.searchsorted(clock, clock - _RECENT_S, side="right")
        settling = (clock <= span_s) & (n_low[upto] - n_low[since] >= _CALM_SHARE * (upto - since))
        judged = []
        for score, settles, count in zip(scores.tolist(), settling, n_samples, strict=True):
            level = ranked[size // 2]
            judged.append(score - self.background_share * (level - start))
            calm = settles or judged[-1] <= ceiling
            sample = min(max(score, floor), ceiling) if calm else level
            for _ in range(count):
                del ranked[bisect_left(ranked, recent.popleft())]
                recent.append(sample)
                insort(ranked, sample)
        return np.array(judged)


def judge_scores(rule: AlarmRule, table: pd.DataFrame, scores: Floats) -> Floats:
    """`rule.smoothed` for each recording of a window table, in the order of its rows."""
    judged = np.full(len(table), np.nan)
    starts, ends = table["start"].to_numpy(float), table["end"].to_numpy(float)
    for rows, segments in recording_segments(table):
        judged[rows] = rule.smoothed(starts[rows], ends[rows], scores[rows], segments)
    return judged


def join_windows(starts: Floats, ends: Floats, segment: Rows, gap: float) -> tuple[Interval, ...]:
    """Windows in order of time, united where they touch or lie under `gap` seconds apart."""
    if len(starts) == 0:
        return ()
    apart = starts[1:] - ends[:-1]
    breaks = ((apart >= gap) & (apart > ROUNDING_S)) | (segment[1:] != segment[:-1])
    first, last = np.append(True, breaks), np.append(breaks, True)
    return tuple(zip(starts[first].tolist(), ends[last].tolist(), strict=True))


def _beside_disconnection(starts: Floats, ends: Floats, segment: Rows, unusable: Flags) -> Flags:
    """The usable windows that touch or overlap a long run of unusable ones: (n,)."""
    beside = np.zeros(len(starts), dtype=bool)
    for off, on in join_windows(starts[unusable], ends[unusable], segment[unusable], 0):
        if on - off >= _DISCONNECTED_S - ROUNDING_S:
            beside |= (ends >= off - ROUNDING_S) & (starts <= on + ROUNDING_S)
    return beside & ~unusable


def _checked(
    starts: ArrayLike, ends: ArrayLike, scores: ArrayLike, segments: ArrayLike | None
) -> tuple[Floats, Floats, Floats, Rows]:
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
