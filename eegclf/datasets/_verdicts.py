"""A reader's verdicts, and the one rule by which they become labels.

Verdicts never overlap, and time has the label of the verdict on it; without one it is a seizure
where a known seizure is unanswered, normal where it is finished and no alarm awaits an answer, and
otherwise unlabelled.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from eegclf._core.settings import Finite, Settings
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals

Label = Literal["seizure", "normal", "unsure"]

MOST_NOTE_CHARACTERS = 2000
MOST_VERDICTS = 10_000  # On one recording.
SAME_TIME_S = 0.01

# Another detection may lengthen an alarm by a window at each end. It is still the same alarm.
_GROWTH_S = 10 + SAME_TIME_S


def _in_order(stretch: Interval) -> Interval:
    if stretch[0] >= stretch[1]:
        raise ValueError(f"the end, {stretch[1]:g} s, must lie after the start, {stretch[0]:g} s")
    return stretch


def _not_too_many(verdicts: tuple["Verdict", ...]) -> tuple["Verdict", ...]:
    if len(verdicts) > MOST_VERDICTS:
        raise ValueError(
            f"a recording holds at most {MOST_VERDICTS:,} verdicts. Remove some, or finish the "
            "time in place of rejecting it piece by piece"
        )
    return verdicts


Time = Annotated[Finite, Field(ge=0)]
Stretch = Annotated[tuple[Finite, Finite], AfterValidator(_in_order)]


class Verdict(Settings):
    """What a reader says about one stretch of EEG.

    Attributes
    ----------
    id : str
        The parts of a verdict that runs through several recordings share it.
    onset, end : float
        In seconds.
    verdict : {"seizure", "normal", "unsure"} or None
        None for a note alone, which labels nothing and may lie anywhere.
    note : str
    type : str
        A seizure's type, in the reader's words.
    former_type : str
        The type that it had as a seizure, and gets back if it becomes one again.
    alarm : (float, float) or None
        The alarm or known seizure that it was given on, which stays put when its edges move.
    made : datetime or None
        When `verdict` was chosen, with the offset from UTC. Version 1 did not keep it.
    group : bool
        Whether it was given to a group of alarms at once.
    """

    id: Annotated[str, Field(min_length=1, max_length=200)]
    onset: Time
    end: Time
    verdict: Label | None = None
    note: Annotated[str, Field(max_length=MOST_NOTE_CHARACTERS)] = ""
    type: Annotated[str, Field(max_length=100)] = ""
    former_type: Annotated[str, Field(max_length=100)] = ""
    alarm: Stretch | None = None
    made: datetime | None = None
    group: bool = False

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.verdict is not None or self.onset != self.end:  # A note may mark a moment.
            _in_order(self.stretch)
        return self

    @property
    def stretch(self) -> Interval:
        return self.onset, self.end

    def but(self, **fields: Any) -> "Verdict":
        """A checked copy with other values."""
        return Verdict(**dict(self) | fields)

    def is_given_on(self, stretch: Interval) -> bool:
        """Whether the alarm that it was given on shares time with this one."""
        return self.alarm is not None and overlaps(self.alarm, stretch)


class Listed(NamedTuple):
    """An alarm or a known seizure, and the label of the verdict that answers it."""

    start: Finite
    end: Finite
    answer: Label | None = None


class Judged(Settings):
    """What the rule needs of one recording. Times are seconds from its start.

    Attributes
    ----------
    duration : float
    alarms, known : tuple of Listed
        The detector's alarms, and the seizures of the original labels. An alarm across a join is
        listed whole in each recording that it reaches into.
    verdicts : tuple of Verdict
        By onset.
    finished : tuple of (float, float)
        The time in which the reader declares that there is no seizure but those marked.
    """

    duration: Annotated[Finite, Field(gt=0)]
    alarms: tuple[Listed, ...] = ()
    known: tuple[Listed, ...] = ()
    verdicts: Annotated[tuple[Verdict, ...], AfterValidator(_not_too_many)] = ()
    finished: tuple[Stretch, ...] = ()

    @property
    def touched(self) -> bool:
        """Whether it holds any of the reader's work."""
        return bool(self.finished or self.verdicts)

    def judged(self, *labels: Label) -> list[Interval]:
        """The stretches that have one of these verdicts."""
        return [one.stretch for one in self.verdicts if one.verdict in labels]

    def seizures(self) -> tuple[Interval, ...]:
        """The reader's seizures, and the known ones that no verdict answers."""
        standing = [known[:2] for known in self.known if known.answer is None]
        return self._inside([*standing, *self.judged("seizure")], self.judged("normal", "unsure"))

    def normal(self) -> tuple[Interval, ...]:
        """The stretches that are labelled, and no seizure."""
        doubted = [one[:2] for one in self.known if one.answer == "unsure"]
        doubted += [one[:2] for one in self.alarms if one.answer in (None, "unsure")]
        taken = [*doubted, *self.seizures(), *self.judged("unsure")]
        return self._inside([*subtract_intervals(self.finished, taken), *self.judged("normal")], ())

    def unlabelled(self) -> tuple[Interval, ...]:
        """The stretches that are neither seizure nor normal."""
        return self._inside([(0.0, self.duration)], [*self.seizures(), *self.normal()])

    def _inside(
        self, kept: Iterable[Interval], removed: Iterable[Interval]
    ) -> tuple[Interval, ...]:
        return subtract_intervals(kept, [*removed, (self.duration, np.inf)])


def overlaps(first: Interval, second: Interval) -> bool:
    """Whether two stretches share more time than rounding could give them."""
    return _shared(first, second) > SAME_TIME_S


def hull(stretches: Iterable[Interval]) -> Interval:
    """From the first start to the last end."""
    merged = merge_intervals(stretches)
    return merged[0][0], merged[-1][1]


def answers(verdicts: Sequence[Verdict], stretches: Iterable[Interval]) -> list[Verdict | None]:
    """For each alarm or known seizure, the verdict that answers it or, failing that, a note on it.

    A seizure answers whatever it reaches into, and another verdict what it covers. One that was
    given on the alarm itself goes first.
    """
    reach = np.reshape([hull([one.stretch, one.alarm or one.stretch]) for one in verdicts], (-1, 2))
    found = []
    for stretch in stretches:
        near = np.flatnonzero((reach[:, 0] < stretch[1]) & (stretch[0] < reach[:, 1]))
        ranked = [(_rank(verdicts[n], stretch), n) for n in near.tolist()]
        rank, best = max(ranked, key=lambda pair: pair[0], default=(0, 0))
        found.append(verdicts[best] if rank else None)
    return found


def answered(verdicts: Sequence[Verdict], stretches: Sequence[Interval]) -> list[Listed]:
    """The stretches, each with the label of its answer."""
    pairs = zip(stretches, answers(verdicts, stretches), strict=True)
    return [Listed(*stretch, verdict.verdict if verdict else None) for stretch, verdict in pairs]


def _rank(verdict: Verdict, stretch: Interval) -> int:
    """How well a verdict answers an alarm; 0 if it does not."""
    given = verdict.is_given_on(stretch)
    if verdict.verdict is None:
        return int(given)
    if verdict.verdict == "seizure":
        reaches = overlaps(verdict.stretch, stretch)
        return 5 + reaches if given else 3 * reaches
    if given and verdict.alarm:
        start, end = hull([verdict.stretch, verdict.alarm])
        shorter = min(end - start, stretch[1] - stretch[0])
        same = max(start - stretch[0], stretch[1] - end) <= _GROWTH_S
        if same and 2 * _shared((start, end), stretch) >= shorter - SAME_TIME_S:
            return 4
    return 2 * (max(verdict.onset - stretch[0], stretch[1] - verdict.end) <= SAME_TIME_S)


def _shared(first: Interval, second: Interval) -> float:
    return min(first[1], second[1]) - max(first[0], second[0])
