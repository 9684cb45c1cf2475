"""SzCORE's event and sample counts, from timescoring."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring, SampleScoring

from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.windows import merge_intervals

SZCORE = EventScoring.Parameters()
"""Tolerances of 30 s before and 60 s after; events merge under 90 s and split past 300 s."""

_EVENT_HZ = 10
_SAMPLE_HZ = 1


@dataclass(frozen=True)
class Counts:
    """Reference events, those detected, and false alarms; or the same in seconds.

    Counts add up over recordings. A ratio without a denominator is NaN.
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
        return ratio(self.detected, self.events)

    @property
    def precision(self) -> float:
        return ratio(self.detected, self.detected + self.false_alarms)

    @property
    def f1(self) -> float:
        return ratio(2 * self.detected, self.detected + self.false_alarms + self.events)


def score_events(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float
) -> Counts:
    """SzCORE's event counts for one recording of `duration` seconds.

    Events are (start, end) in seconds, in any order, and may overlap.
    """
    return _counts(EventScoring(*_annotations(reference, hypothesis, duration, _EVENT_HZ), SZCORE))


def score_samples(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float
) -> Counts:
    """SzCORE's sample counts, in whole seconds, for the arguments of `score_events`."""
    annotations = _annotations(reference, hypothesis, duration, _SAMPLE_HZ)
    return _counts(SampleScoring(*annotations, _SAMPLE_HZ))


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


def _annotations(
    reference: Iterable[Interval], hypothesis: Iterable[Interval], duration: float, rate: int
) -> list[Any]:
    if not 0 < duration < math.inf:
        raise InputError(f"A recording's duration must be positive, not {duration!r} s.")
    n_samples = max(1, round(duration * rate))
    return [
        Annotation(united(events, duration), rate, n_samples) for events in (reference, hypothesis)
    ]


def _counts(scoring: Any) -> Counts:
    return Counts(int(scoring.refTrue), int(scoring.tp), int(scoring.fp))
