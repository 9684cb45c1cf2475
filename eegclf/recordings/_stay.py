"""A patient's stay: which recordings belong to one, and where each lies on its clock."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf.recordings._header import TOLERANCE_S, Interval, Person
from eegclf.recordings._recording import Recording
from eegclf.recordings._samples import Continuation

UNGROUPED = "ungrouped"
"""The patient of every recording whose patient is unknown."""

FILE_CHANGE_S = 60.0
"""The longest that a recorder is taken to need from the end of one file to the next."""

UNKNOWN = "unknown"
# How far a start may be off: that of a header in whole seconds, and that of a finer one.
_WHOLE_SECOND_S, _JITTER_S = 1.0 - TOLERANCE_S, 0.02
# A recorder's clock drifts from its sampling rate, so a file may seem to start this much too early.
_SLIP_S = 2.0
# A resampling filter reaches no further than this beyond a window's end.
MARGIN_S = 1.0
_OVERLAPS = (
    "It shares time with another of this patient's files, so it is read by itself. If a start is "
    "wrong, a label table's `start` column can correct it."
)


class Filed(Protocol):
    """A recording with what its labels say. A clip is a cut, and no part of a stay."""

    @property
    def recording(self) -> Recording: ...
    @property
    def file(self) -> str: ...
    @property
    def patient(self) -> str: ...
    @property
    def patient_folder(self) -> Path | None: ...
    @property
    def start(self) -> datetime | None: ...
    @property
    def clip(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Stay:
    """One patient's recordings in order of time. Its own times count from the first one's start.

    Attributes
    ----------
    recordings : tuple of Recording
    offsets : tuple of float
        Where each starts. With no sample missing, that is exactly where the one before it ends.
    starts : tuple of datetime or None
        The date and time of each.
    members : tuple of int
        The place of each among the files that `find_stays` was given.
    patient : str
        The labels' name for the patient. Where that is not enough, the first file's is added.
    notes : tuple of str
        Why a file stands by itself, if that is unexpected.
    """

    recordings: tuple[Recording, ...]
    offsets: tuple[float, ...]
    starts: tuple[datetime | None, ...]
    members: tuple[int, ...]
    patient: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """A recording by itself."""
        return cls((recording,), (0.0,), (recording.start,), (0,), "")

    @cached_property
    def gaps(self) -> tuple[float, ...]:
        """The seconds between each recording and the next; 0 where no sample is missing."""
        placed = zip(self.offsets, self.recordings, strict=True)
        return tuple(
            round(then + later.segments[0][0] - first - earlier.duration, 6)
            for (first, earlier), (then, later) in pairwise(placed)
        )

    @cached_property
    def segments(self) -> tuple[Interval, ...]:
        """The start and end of each gapless piece of signal, which may span several files."""
        segments: list[Interval] = []
        for index, recording in enumerate(self.recordings):
            own = self.on_clock(index, recording.segments)
            if self.touches(index):
                own[0] = (segments.pop()[0], own[0][1])
            segments += own
        return tuple(segments)

    def touches(self, index: int) -> bool:
        """Whether a recording goes on from the one before it, with no sample missing."""
        return 0 < index < len(self.recordings) and not self.gaps[index - 1]

    def on_clock(self, index: int, stretches: Sequence[Interval]) -> list[Interval]:
        """Stretches of one recording, in the stay's seconds."""
        offset = self.offsets[index]
        return [(round(offset + start, 9), round(offset + end, 9)) for start, end in stretches]

    def within(self, index: int, stretches: Iterable[Interval]) -> list[Interval]:
        """The parts of the stay's stretches that lie in one recording, in that one's seconds."""
        offset, length = self.offsets[index], self.recordings[index].duration
        parts = (
            (max(round(a - offset, 9), 0.0), min(round(b - offset, 9), length))
            for a, b in stretches
        )
        return [(start, end) for start, end in parts if end - start > TOLERANCE_S]

    def locate(self, times: ArrayLike) -> NDArray[np.intp]:
        """The recording in which each of the stay's times lies, or after which it comes."""
        return np.searchsorted(self.offsets[1:], np.add(times, TOLERANCE_S), side="right")

    def chains(self) -> list[range]:
        """The runs of recordings that follow each other within `FILE_CHANGE_S`."""
        cuts = [index for index, gap in enumerate(self.gaps, 1) if gap > FILE_CHANGE_S]
        return [range(*edges) for edges in pairwise([0, *cuts, len(self.recordings)])]

    def continued(self, index: int, seconds: float) -> Recording:
        """A recording that can be read for `seconds` beyond its end, where the signal goes on."""
        following, reach = [], seconds + MARGIN_S
        for later in range(index + 1, len(self.recordings)):
            if reach <= 0 or not self.touches(later):
                break
            following.append(self._between_neighbours(later)._signal)
            reach -= self.recordings[later].segments[0][1]
            if len(self.recordings[later].segments) > 1:
                break
        own, offset, lead = self._between_neighbours(index), self.offsets[index], 0
        if self.touches(index):
            began = self.segments[bisect_left(self.segments, (offset,)) - 1][0]
            lead = round((offset - began) * own.sfreq)
        continuation = Continuation(lead, tuple(following), seconds + MARGIN_S)
        return replace(own, _signal=replace(own._signal, continuation=continuation))

    def _between_neighbours(self, index: int) -> Recording:
        """A recording whose resampled channels take their margins from the files that touch it."""
        own = self.recordings[index]
        before = self.recordings[index - 1]._signal if self.touches(index) else None
        after = self.recordings[index + 1]._signal if self.touches(index + 1) else None
        return replace(own, _signal=own._signal.between(before, after))


def find_stays(files: Sequence[Filed]) -> list[Stay]:
    """Every file in exactly one stay, in the order of `in_order`."""
    order, stays = in_order(files), []
    for name, members in _people(files, order):
        dated = [n for n in members if files[n].start is not None and not files[n].clip]
        dated.sort(key=lambda n: (files[n].start, -files[n].recording.duration))
        overlapping = _overlapping(files, dated, known=bool(name))
        runs: list[list[int]] = []
        for number in (n for n in dated if n not in overlapping):
            if not runs or (not name and _gap(files[runs[-1][-1]], files[number]) > FILE_CHANGE_S):
                runs.append([])
            runs[-1].append(number)
        joined = {number for run in runs for number in run}
        runs += [[number] for number in members if number not in joined]
        for run in runs:
            stay = _stay(files, run, name or after_file(UNKNOWN, files[run[0]]))
            stays.append(
                replace(stay, notes=(_OVERLAPS,)) if name and run[0] in overlapping else stay
            )
    place = {number: at for at, number in enumerate(order)}
    return sorted(stays, key=lambda stay: place[stay.members[0]])


def in_order(files: Sequence[Filed]) -> list[int]:
    """The files' places, patient by patient and in order of time. Undated ones follow, by name."""
    names = [natural_order(one.file) for one in files]
    groups = [_folder(one) if one.patient == UNGROUPED else one.patient for one in files]
    first: dict[Hashable, int] = {}
    for rank, number in enumerate(sorted(range(len(files)), key=names.__getitem__)):
        first.setdefault(groups[number], rank)
    return sorted(
        range(len(files)),
        key=lambda n: (first[groups[n]], files[n].start or datetime.max, names[n]),
    )


def natural_order(name: str) -> str:
    """A key that sorts names with 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _people(files: Sequence[Filed], order: list[int]) -> Iterator[tuple[str, list[int]]]:
    """The files that may be one person's, and that person's name; "" if nothing names anyone."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for number in order:
        one, person = files[number], files[number].recording._person
        if one.patient != UNGROUPED:
            groups[one.patient, one.patient_folder].append(number)
        else:
            groups[person.id or person.name or (_folder(one), one.recording.pairs)].append(number)
    named: set[str] = set()
    for group in groups.values():
        for members in by_header(files, group):
            first = files[members[0]]
            if first.patient != UNGROUPED:
                taken = first.patient in named
                yield after_file(first.patient, first) if taken else first.patient, members
                named.add(first.patient)
            else:
                yield after_file(UNKNOWN, first) if first.recording._person.named else "", members


def by_header(files: Sequence[Filed], numbers: list[int]) -> Iterable[list[int]]:
    """The files of each person. A header that says less goes with the one fuller that fits."""
    persons = [files[number].recording._person for number in numbers]
    fullest: dict[Person, Person] = {}
    for person in sorted(dict.fromkeys(persons), key=lambda person: person.count(b"")):
        fits = {fullest[other] for other in fullest if not other.differs(person)}
        ruled_out = {fullest[other] for other in fullest if other.differs(person)}
        fullest[person] = min(fits - ruled_out) if len(fits - ruled_out) == 1 else person
    people = defaultdict(list)
    for number, person in zip(numbers, persons, strict=True):
        people[fullest[person]].append(number)
    return people.values()


def after_file(patient: str, first: Filed) -> str:
    """A header's id is never copied, so a person whom only that tells apart is named by a file."""
    return f"{patient} ({first.file})"


def is_named(patient: str) -> bool:
    """Whether this is a patient's name from labels or folders, and no stand-in for one."""
    return patient not in ("", UNGROUPED) and not patient.startswith(f"{UNKNOWN} (")


def _folder(one: Filed) -> Hashable:
    path = one.recording.path
    return one.file if path is None else path.absolute().parent


def _overlapping(files: Sequence[Filed], dated: list[int], *, known: bool) -> set[int]:
    """Those of the `dated` files, which are in order of time, that share time with another.

    A `known` patient's file that lies wholly in another is a cut from it, and spoils no stay.
    """
    found, latest = set(), None
    for number in dated:
        inside = latest is not None and _end(files[number]) <= _end(files[latest])
        if latest is not None and _gap(files[latest], files[number]) < 0:
            found |= {number} if inside and known else {latest, number}
        latest = latest if inside else number
    return found


def _end(one: Filed) -> datetime:
    """A pause of unknown length counts as none."""
    assert one.start is not None
    pauses = sum(pause.length or 0.0 for pause in one.recording.pauses)
    return one.start + timedelta(seconds=one.recording.duration + pauses)


def _gap(earlier: Filed, later: Filed) -> float:
    """Seconds from one's end to the other's start; 0 if their clocks cannot show a gap."""
    assert earlier.start is not None
    assert later.start is not None
    gap = (later.start - _end(earlier)).total_seconds()
    finer = earlier.start.microsecond or later.start.microsecond
    return 0.0 if -_SLIP_S <= gap < (_JITTER_S if finer else _WHOLE_SECOND_S) else gap


def _stay(files: Sequence[Filed], run: list[int], patient: str) -> Stay:
    own, offsets = [files[number] for number in run], [0.0]
    for earlier, later in pairwise(own):
        offsets.append(round(offsets[-1] + earlier.recording.duration + _gap(earlier, later), 9))
    recordings, starts = tuple(one.recording for one in own), tuple(one.start for one in own)
    return Stay(recordings, tuple(offsets), starts, tuple(run), patient)
