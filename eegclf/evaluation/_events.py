"""Alarms scored against seizures by SzCORE's rules, with the counts from timescoring."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring, SampleScoring

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals
from eegclf.windows._table import Link, StayRows, added_seconds, join_windows, split_where_changed

SZCORE = EventScoring.Parameters()
"""Tolerances of 30 s before and 60 s after; events merge under 90 s and split past 300 s."""

DAY_S = 86_400.0

SEIZURE_COLUMNS = {"onset": float, "end": float, "status": str}
SEIZURE_COLUMNS |= {"latency_s": float, "peak_score": float, "note": str}
ALARM_COLUMNS = {"start": float, "end": float, "true_alarm": bool}
ALARM_COLUMNS |= {"peak_score": float, "peak_start": float}

NO_WINDOW = "No whole window fits where it lies."

# Events this far apart neither merge nor lie within each other's tolerance.
_UNRELATED_S = 100.0
_EVENT_HZ = 10
_SAMPLE_HZ = 1


@dataclass(frozen=True)
class Counts:
    """The outcome of scoring, in events or, from `score_samples`, in seconds.

    Counts add up over recordings with `+`. A ratio without a denominator is NaN.

    Attributes
    ----------
    events : int
        Reference events.
    detected : int
        Reference events with an alarm.
    false_alarms : int
        Alarms at no reference event.
    """

    events: int = 0
    detected: int = 0
    false_alarms: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.events + other.events,
            self.detected + other.detected,
            self.false_alarms + other.false_alarms,
        )

    @property
    def sensitivity(self) -> float:
        """The share of reference events that were detected."""
        return ratio(self.detected, self.events)

    @property
    def precision(self) -> float:
        """Detections as a share of detections and false alarms."""
        return ratio(self.detected, self.detected + self.false_alarms)

    @property
    def f1(self) -> float:
        """The harmonic mean of sensitivity and precision."""
        return ratio(2 * self.detected, self.detected + self.false_alarms + self.events)


def score_events(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float
) -> Counts:
    """SzCORE's event counts for one recording.

    Events under 90 s apart merge, and those over 300 s split. An alarm from 30 s before a seizure
    to 60 s after it detects that seizure.

    Parameters
    ----------
    reference, hypothesis : iterable of (float, float)
        The start and end of the true seizures and of the alarms, in seconds. They may be in any
        order and may overlap, and are cut to the recording.
    duration : float
        The recording's length, in seconds.

    Returns
    -------
    Counts

    Examples
    --------
    >>> score_events([(1000, 1060)], [(1020, 1050), (2500, 2510)], duration=3600)
    Counts(events=1, detected=1, false_alarms=1)
    """
    _check_duration(duration)
    sides, counts = [united(events, duration) for events in (reference, hypothesis)], Counts()
    # timescoring's cost grows with the duration, so it gets each cluster of events by itself.
    for first, last in merge_intervals([*sides[0], *sides[1]], gap=_UNRELATED_S):
        zero = max(math.floor(first - SZCORE.toleranceStart), 0)
        true, found = (
            tuple(
                (a - zero, b - zero)
                for a, b in side[bisect_left(side, (first,)) : bisect_right(side, (last, math.inf))]
            )
            for side in sides
        )
        counts += _score_cluster(true, found, min(last + _UNRELATED_S, duration) - zero)
    return counts


@lru_cache(maxsize=2**12)
def _score_cluster(
    reference: tuple[Interval, ...], hypothesis: tuple[Interval, ...], duration: float
) -> Counts:
    scoring = EventScoring(*_annotations(reference, hypothesis, duration, _EVENT_HZ), SZCORE)
    return Counts(int(scoring.refTrue), int(scoring.tp), int(scoring.fp))


def score_samples(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float
) -> Counts:
    """SzCORE's sample counts for one recording: whole seconds, without tolerance or merging.

    Parameters
    ----------
    reference, hypothesis, duration
        As for `score_events`.

    Returns
    -------
    Counts

    Examples
    --------
    >>> score_samples([(1000, 1060)], [(1020, 1050), (2500, 2510)], duration=3600)
    Counts(events=60, detected=30, false_alarms=10)
    """
    scoring = SampleScoring(*_annotations(reference, hypothesis, duration, _SAMPLE_HZ), _SAMPLE_HZ)
    return Counts(int(scoring.refTrue), int(scoring.tp), int(scoring.fp))


def ratio(part: float, whole: float) -> float:
    """`part / whole`, and NaN for 0 / 0."""
    return part / whole if whole else math.nan


def united(events: Iterable[Interval], duration: float) -> list[Interval]:
    """Sorted events that do not overlap, cut to the recording; timescoring needs them so."""
    inside = []
    for start, end in events:
        if not -math.inf < start <= end < math.inf:
            raise InputError(f"The event ({start:g}, {end:g}) is not a start and a later end.")
        if start < duration and end >= 0:
            inside.append((max(start, 0.0), min(end, duration)))
    return list(merge_intervals(inside))


def _check_duration(duration: float) -> None:
    if not 0 < duration < math.inf:
        raise InputError(f"A recording's duration must be positive, not {duration!r} s.")


def _annotations(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float, rate: int
) -> list[Any]:
    _check_duration(duration)
    n_samples = max(1, round(duration * rate))
    return [
        Annotation(united(events, duration), rate, n_samples) for events in (reference, hypothesis)
    ]


@dataclass(frozen=True, eq=False)
class Span:
    """Windows of a stay that are scored as one recording.

    A span ends at a break, or at a gap too long for alarms to merge, unless a seizure runs through
    that, since it must count once. Arrays have shape (n_windows,), and times are the stay's.
    """

    starts: Floats
    ends: Floats
    stretch: Indices  # Changes at each break.
    scores: Floats  # NaN where unusable
    smoothed: Floats
    alarm: Flags
    seizures: tuple[Interval, ...]  # those in its time, usable or not
    merge_gap: float

    def at(self, threshold: float) -> Self:
        """The same windows, with the alarms that `threshold` would raise."""
        return replace(self, alarm=self.smoothed > threshold)

    def seconds(self, chosen: Flags | bool = True) -> float:
        """The time that the usable windows cover, or the `chosen` among them."""
        rows = chosen & ~np.isnan(self.scores)
        return float(added_seconds(self.starts[rows], self.ends[rows]).sum())

    @cached_property
    def strengths(self) -> Floats:
        """The judged scores, and a window's own score where the rule bars it from alarming."""
        return np.where(np.isinf(self.smoothed), self.scores, self.smoothed)

    def overlapping(self, interval: Interval) -> Flags:
        return (self.starts < interval[1]) & (self.ends > interval[0])

    @cached_property
    def alarm_events(self) -> tuple[Interval, ...]:
        rows = self.alarm
        return join_windows(self.starts[rows], self.ends[rows], self.stretch[rows], self.merge_gap)

    def seconds_in_alarm(self) -> float:
        """The usable time within alarm events, the quiet windows that they bridge included."""
        if not self.alarm_events:
            return 0.0
        starts, ends = np.transpose(self.alarm_events)
        latest = np.searchsorted(starts, self.starts, side="right") - 1
        return self.seconds((latest >= 0) & (self.ends <= ends[latest]))

    def as_recording(self) -> tuple[list[Interval], list[Interval], float]:
        """The arguments of `score_events` and `score_samples`, timed from the span's start."""
        zero = float(self.starts[0])
        reference, hypothesis = (
            [(start - zero, end - zero) for start, end in events]
            for events in (self.seizures, self.alarm_events)
        )
        last = float(self.ends[-1]) - zero
        return reference, hypothesis, max([last, *(b for a, b in reference if a >= last - 1)])


def cut_spans(
    stay: StayRows, windows: pd.DataFrame, seizures: Sequence[Interval], merge_gap: float
) -> list[Span]:
    """The spans of one stay, whose rows in `windows` have a `score`, `judged` and `alarm`."""
    starts, ends, stretch = stay.starts, stay.ends, np.cumsum(stay.links == Link.BREAK)
    scores, judged = (windows[name].to_numpy(float)[stay.rows] for name in ("score", "judged"))
    alarm = windows["alarm"].to_numpy(bool)[stay.rows] & ~np.isnan(scores)
    smoothed = np.where(np.isnan(scores), np.nan, judged)
    far = starts - np.roll(ends, 1) >= max(merge_gap, SZCORE.minDurationBetweenEvents)
    begins_span = (stay.links == Link.BREAK) | ((stay.links == Link.GAP) & far)
    # EEG too short for one more window, or between two, is tested too: no alarm comes of it.
    steps = np.diff(starts)[stay.links[1:] == Link.FOLLOWS]
    reach = ends + (steps.min() if len(steps) else ends - starts)
    touched = []
    for onset, end in seizures:
        rows: Indices = np.flatnonzero((starts < end) & (ends > onset))
        rows = rows if len(rows) else np.flatnonzero((starts < end) & (reach > onset))[-1:]
        if len(rows):
            begins_span[rows[0] + 1 : rows[-1] + 1] = False
            touched.append((rows[0], (onset, end)))
    spans = []
    for rows in split_where_changed(np.arange(len(starts)), np.cumsum(begins_span)):
        arrays = starts[rows], ends[rows], stretch[rows], scores[rows], smoothed[rows], alarm[rows]
        own = tuple(seizure for row, seizure in touched if rows[0] <= row <= rows[-1])
        spans.append(Span(*arrays, own, merge_gap))
    return spans


def seizure_row(seizure: Interval, spans: Sequence[Span], *, excerpt: bool) -> tuple[Any, ...]:
    """The status, latency, peak score and note of a seizure in the stay of these `spans`."""
    span = next((span for span in spans if seizure in span.seizures), None)
    if span is None:
        return "unscored", math.nan, math.nan, "No tested window covers it."
    own = span.strengths[span.overlapping(seizure)]
    peak = np.fmax.reduce(own, initial=math.nan)
    if not any(_detects(event, seizure) for event in span.alarm_events):
        why = "All its windows are unusable." if len(own) else NO_WINDOW
        return "missed", math.nan, peak, why if math.isnan(peak) else ""
    if excerpt:
        return "caught", math.nan, peak, "No latency on a clip or excerpt."
    if not len(raised := _own_alarms(seizure, span)):
        return "caught", math.nan, peak, "No latency: it has no alarm of its own."
    return "caught", raised[0] - seizure[0], peak, ""


def _own_alarms(seizure: Interval, span: Span) -> Floats:
    """The ends of the alarming windows within a seizure's tolerance that are not a neighbour's."""
    onset, end = seizure
    after, middles = onset - SZCORE.toleranceStart, (span.starts + span.ends) / 2
    own = span.alarm & (span.starts < end + SZCORE.toleranceEnd)
    if previous := max((other for other in span.seizures if other < seizure), default=None):
        # An event that detects the previous seizure is no early warning of this one.
        taken = [event[1] for event in span.alarm_events if _detects(event, previous)]
        after = max(after, min(max(taken, default=after), onset))
        own &= middles >= previous[1]
    if following := min((other for other in span.seizures if other > seizure), default=None):
        own &= middles < following[0]
    raised: Floats = span.ends[own & (span.ends > after)]
    return raised


def alarm_row(event: Interval, span: Span) -> tuple[Any, ...]:
    """The `ALARM_COLUMNS` of one of the span's alarm events."""
    within = np.flatnonzero((span.starts >= event[0]) & (span.ends <= event[1]))
    peak = within[np.nanargmax(span.smoothed[within])]
    true = any(_detects(event, seizure) for seizure in span.seizures)
    return *event, true, span.strengths[peak], span.starts[peak]


def _detects(event: Interval, seizure: Interval) -> bool:
    early, late = seizure[0] - SZCORE.toleranceStart, seizure[1] + SZCORE.toleranceEnd
    return bool(event[0] < late and event[1] > early)
