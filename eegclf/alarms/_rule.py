"""The rule that turns a stay's window scores into alarms, and its state from window to window."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf._core.checks import check_count, check_number, check_real
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.windows._table import ROUNDING_S, Link, merges, segment_links, stay_rows

# Unusable for this long, and not by a seizure's saturation, the electrodes are off.
_DISCONNECTED_S = 60.0
# Saturation alarms if it grows out of this much usable EEG, or out of an alarm.
_LIVE_S = 15.0
# The background is the median of this many scores, taken at even intervals of time.
_BACKGROUND_SAMPLES = 121
# A long seizure waxes and wanes, so EEG is calm only this long after it last looked like one.
_CALM_AFTER_S = 90.0
# The alpha of closed eyes can score far under other calm EEG, which must not alarm when they open.
_LARGEST_FALL = 0.5


class Alarm(NamedTuple):
    """One row of `Detection.alarms`, which describes its fields."""

    start: float
    end: float
    peak: float
    strength: float
    clock: str = ""
    channels: tuple[str, ...] = ()
    patient: str = ""
    disconnected: bool = False
    kind: Literal["seizure", "saturation"] = "seizure"
    onset: float = math.nan
    onset_channels: tuple[str, ...] = ()

    @property
    def leading(self) -> tuple[str, ...]:
        """The channels to show first: those of the onset or, failing that, of the peak."""
        return self.onset_channels or self.channels

    @property
    def rank(self) -> float:
        """Sorts saturation without a score first, then by strength, and other unscored last."""
        if math.isnan(self.strength):
            return -math.inf if self.kind == "saturation" else math.inf
        return -self.strength

    def moved(self, seconds: float) -> "Alarm":
        """The same alarm on a clock that shows `seconds` more."""
        start, end, peak = (round(time + seconds, 9) for time in self[:3])
        # One and the same NaN keeps equal alarms equal.
        onset = math.nan if math.isnan(self.onset) else round(self.onset + seconds, 9)
        return self._replace(start=start, end=end, peak=peak, onset=onset)

    def to_json(self) -> dict[str, Any]:
        """Its fields, with None for a number that is unknown."""
        return {name: None if value != value else value for name, value in self._asdict().items()}


@dataclass(frozen=True)
class AlarmRule:
    """Turns window scores into alarms: smooth, compare with a threshold, and merge into events.

    It never looks ahead. A window that follows a minute or more of unusable ones never alarms: it
    holds the electrodes going on. Smoothing starts afresh after any gap. A detector merges alarms
    across gaps by the clock; the methods here take each of their `segments` for a separate piece.

    With a `background`, a score is first judged against the stay's level: the median score of its
    latest calm EEG. EEG is calm once nothing has alarmed or been judged above 0 for 90 s, so a
    seizure never becomes the background, however long it lasts. The level stays between 0.5 under
    `background_level` and 0.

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
        The minutes of calm EEG that the running level is the median of. It follows a lasting
        change in about half that time, stands still over unusable windows and shorter gaps, and
        starts afresh after a gap this long. 0 is off.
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
            NaN where unusable, and minus infinity at the end of a disconnection.
        """
        return self._run(starts, ends, scores, segments)[0]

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
        starts, ends, scores, segments
            As for `smoothed`.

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
        starts, ends, scores, segments
            As for `smoothed`.

        Returns
        -------
        tuple of (float, float)
            The start and end of each event, in seconds.
        """
        return tuple(alarm[:2] for alarm in self._run(starts, ends, scores, segments)[1])

    def _run(
        self, starts: ArrayLike, ends: ArrayLike, scores: ArrayLike, segments: ArrayLike | None
    ) -> tuple[Floats, list[Alarm]]:
        first, last, values = (np.asarray(each, np.float64) for each in (starts, ends, scores))
        if first.ndim != 1 or not first.shape == last.shape == values.shape:
            shapes = f"{first.shape}, {last.shape} and {values.shape}"
            raise InputError(
                f"Starts, ends and scores need one value a window, not shapes {shapes}."
            )
        if (np.diff(first) < 0).any():
            raise InputError("The windows are out of order. Pass one recording's, sorted by start.")
        segment = None if segments is None else np.asarray(segments)
        if segment is not None and segment.shape != first.shape:
            raise InputError(f"Segments need one number a window, not shape {segment.shape}.")
        return AlarmState(self).push(first, last, segment_links(first, last, segment), values)


@dataclass
class _Background:
    """The running median of a stay's calm scores."""

    samples: list[float]  # The oldest first.
    ranked: list[float]
    calm_s: float = 0.0  # How much EEG has been counted.
    wait_s: float = 0.0  # How much more must be scored before it is calm again.

    @property
    def level(self) -> float:
        return self.ranked[_BACKGROUND_SAMPLES // 2]

    def update(self, rule: AlarmRule, score: float, judged: float, seconds: float) -> None:
        """Count a window's score, which stands for `seconds`, if the EEG is calm."""
        suspect = judged > min(rule.threshold, 0.0)
        self.wait_s = _CALM_AFTER_S if suspect else max(round(self.wait_s - seconds, 6), 0.0)
        if self.wait_s:
            return
        start, size, span_s = rule.background_level, _BACKGROUND_SAMPLES, 60 * rule.background
        taken = math.floor(self.calm_s * size / span_s)
        self.calm_s = round(self.calm_s + seconds, 6)
        sample = min(max(score, start - _LARGEST_FALL), max(start, 0.0))
        for _ in range(min(math.floor(self.calm_s * size / span_s) - taken, size)):
            del self.ranked[bisect_left(self.ranked, self.samples.pop(0))]
            self.samples.append(sample)
            insort(self.ranked, sample)


@dataclass
class AlarmState:
    """All that the rule remembers of a stay: plain values, whose size does not grow with time.

    It takes one window at a time and never looks ahead. So it makes no difference how the windows
    are divided among calls, and an alarm once raised stays.
    """

    rule: AlarmRule
    last_end: float = -math.inf
    background: _Background | None = None
    to_smooth: list[float] = field(default_factory=list)  # The latest first.
    # The latest run of unusable windows: its start, its end, and the seconds that they cover.
    unusable: tuple[float, float, float] = (-math.inf, -math.inf, 0.0)
    latest: Alarm | None = None  # The alarm that the next alarming window may still join.
    # The latest run of usable windows, and of the saturation that grew out of it: start and end.
    live: tuple[float, float] = (-math.inf, -math.inf)

    def push(
        self,
        starts: Floats,
        ends: Floats,
        links: Indices,
        scores: Floats,
        saturated: Flags | None = None,
    ) -> tuple[Floats, list[Alarm]]:
        """The next windows' judged scores, and the alarms that they open or change, in order.

        `saturated` is as `saturated_windows` gives it.
        """
        saturated = np.zeros(len(starts), bool) if saturated is None else saturated
        judged, touched = [], {}
        columns = (array.tolist() for array in (starts, ends, links, scores, saturated))
        for start, end, link, score, railed in zip(*columns, strict=True):
            if link != Link.FOLLOWS:
                self._interrupt(start, link)
            first, last = self.live
            # The window between EEG and saturation may be neither.
            goes_on = start - last < end - start or (link == Link.FOLLOWS and last == self.last_end)
            grew = railed and (
                (goes_on and last - first >= _LIVE_S - ROUNDING_S) or self._joins(start)
            )
            if grew or not (railed or math.isnan(score)):
                self.live = first if goes_on else start, end
            if not math.isnan(score):
                score = self._judge(start, end, link, score)
            elif grew:
                self.to_smooth = []
            else:
                self._unusable(start, end)
            if score > self.rule.threshold:
                self._raise(start, end, score)
            elif grew:
                self._raise(start, end, math.nan)
            if self.latest:
                touched[self.latest.start] = self.latest
            judged.append(score)
            self.last_end = end
        return np.array(judged, np.float64), list(touched.values())

    def _interrupt(self, start: float, link: int) -> None:
        self.to_smooth = []
        if link == Link.BREAK:
            self.latest, self.live = None, (-math.inf, -math.inf)
        elif start - self.last_end >= 60 * self.rule.background - ROUNDING_S:
            self.background = None

    def _unusable(self, start: float, end: float) -> None:
        first, last, seconds = self.unusable
        if start > last + ROUNDING_S and last != self.last_end:
            first, seconds = start, 0.0
        self.unusable, self.to_smooth = (first, end, seconds + end - max(start, last)), []
        # The window in which the electrodes come off may be usable, and score low.
        if self.latest and self._disconnected and first - self.latest.end <= end - start:
            self.latest = self.latest._replace(disconnected=True)

    @property
    def _disconnected(self) -> bool:
        return self.unusable[2] >= _DISCONNECTED_S - ROUNDING_S

    def _judge(self, start: float, end: float, link: int, score: float) -> float:
        rule = self.rule
        if score == -math.inf or (start <= self.unusable[1] + ROUNDING_S and self._disconnected):
            self.to_smooth = []
            return -math.inf
        if not rule.background:
            return self._smoothed(score)
        if self.background is None:
            level = [rule.background_level] * _BACKGROUND_SAMPLES
            self.background = _Background(level, list(level))
        departure = self.background.level - rule.background_level
        judged = self._smoothed(score - rule.background_share * departure)
        seconds = end - (self.last_end if link == Link.FOLLOWS else start)
        self.background.update(rule, score, judged, seconds)
        return judged

    def _smoothed(self, score: float) -> float:
        self.to_smooth = [score, *self.to_smooth[: self.rule.smoothing - 1]]
        return sum(self.to_smooth) / len(self.to_smooth)

    def _joins(self, start: float) -> bool:
        return bool(self.latest and merges(start - self.latest.end, self.rule.merge_gap))

    def _raise(self, start: float, end: float, judged: float) -> None:
        """`judged` is NaN for a window that alarms only since it is saturated."""
        if self.background:
            self.background.wait_s = _CALM_AFTER_S
        alarm = self.latest
        if alarm is None or not self._joins(start):
            alarm = Alarm(start, end, start, judged)
        if math.isnan(judged):
            alarm = alarm._replace(kind="saturation")
        elif not judged <= alarm.strength:
            alarm = alarm._replace(peak=start, strength=judged)
        self.latest = alarm._replace(end=end)


def judge_scores(rule: AlarmRule, table: pd.DataFrame, scores: Floats) -> Floats:
    """The judged score of each row of a window table, which may hold several stays.

    The rule starts afresh in a file that comes after rows which the table lacks.
    """
    judged = np.full(len(table), np.nan)
    for stay in stay_rows(table):
        for own in stay.split(stay.new_file & (stay.links == Link.BREAK)):
            judged[own.rows], _ = AlarmState(rule).push(
                own.starts, own.ends, own.links, scores[own.rows]
            )
    return judged
