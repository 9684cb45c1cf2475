"""Detections joined with their review: each stay's files, and its events with their verdicts."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from eegclf._core.messages import dated_clock, kind_of, printable, time_of_day
from eegclf.alarms._detection import Detection
from eegclf.alarms._rule import Alarm
from eegclf.datasets._layouts._reviewed import patient_at, reviewed_patient
from eegclf.datasets._review import Review, ReviewedRecording, read_review
from eegclf.datasets._stay_review import Event as Reviewed
from eegclf.datasets._stay_review import Outcome, Placed, stay_events
from eegclf.datasets._verdicts import overlaps
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, Recording, open_recording
from eegclf.recordings._header import Pause, clock_of, reading
from eegclf.recordings._identity import Identity
from eegclf.recordings._recording import known_clock
from eegclf.recordings._stay import UNGROUPED, find_stays
from eegclf.windows._intervals import merge_intervals

SLIP_S = 2.0  # By which files that follow each other may seem to overlap.

_Stays = list[tuple[str, list["File"]]]  # The patient and files of each.


@dataclass(eq=False)
class File:
    """A recording's detection and review. `onset` is its start on its timeline.

    One that is `dropped` is no longer part of the detection, and only the review knows of it.
    """

    name: str
    detection: Detection
    reviewed: ReviewedRecording | None
    places: Sequence[Path]
    options: ReadOptions
    onset: float = 0.0
    dropped: bool = False

    @property
    def is_listed(self) -> bool:
        """Whether it has a place on a timeline. A dropped one keeps that for its seizures."""
        return not self.dropped or bool(self.reviewed and self.reviewed.judged("seizure", "unsure"))

    @property
    def identity(self) -> Identity:
        return self.detection._identity or Identity(self.detection.duration)

    @cached_property
    def recording(self) -> Recording | None:
        """None if it is gone, or another has taken its place."""
        for path in filter(Path.is_file, self.places):
            with suppress(InputError), reading(str(path)):
                recording = open_recording(path, self.options)
                if recording._compared_with(self.identity) != "another":
                    return recording
        return None

    @cached_property
    def pauses(self) -> tuple[Pause, ...]:
        paused = "paused" in map(kind_of, self.detection.notes)
        # A folder of version 1 or 2 has no patients, and no kinds to its notes.
        if (paused or not self.detection.patient) and self.recording:
            return self.recording.pauses
        return (Pause(self.detection.segments[0][1], None),) if paused else ()

    @cached_property
    def clock(self) -> float | None:
        """The time of day at its start, which a placeholder date leaves known."""
        if self.detection.start:
            return clock_of(self.detection.start)
        return known_clock(self.recording) if self.recording else None

    def place(self, time: float) -> float:
        """One of its times, on its timeline."""
        return self.onset + time + sum(p.length or 0.0 for p in self.pauses if p.at <= time)

    def placed(self, stretches: Sequence[Interval]) -> list[Interval]:
        """Some of its stretches, on its timeline."""
        return [(at := self.place(start), at + end - start) for start, end in stretches]

    def clock_at(self, time: float) -> str:
        """What the clock showed, as an alarm's `clock` has it."""
        if self.clock is None or any(p.length is None and p.at <= time for p in self.pauses):
            return ""
        moved, start = round(self.place(time) - self.onset, 6), self.detection.start
        return dated_clock(start, moved) if start else time_of_day(self.clock + moved)


@dataclass(frozen=True)
class Event:
    """A row of `stay_events` under the file in which it starts, with its alarm's facts.

    `alarm` is that alarm's file and start. A stretch that the reader drew has the first one in it.
    """

    file: File
    row: Reviewed
    gaps_s: float = 0.0  # The time in it that was not recorded.
    alarm: tuple[str, float] | None = None
    strength: float | None = None
    channels: tuple[str, ...] = ()
    disconnected: bool = False
    saturated: bool = False

    @property
    def verdict(self) -> Outcome:
        return self.row.verdict

    @property
    def span(self) -> float:
        """Seconds from its start to its end, gaps included."""
        return round(self.row.end - self.row.start, 6)

    @property
    def seconds(self) -> float:
        """Of recorded EEG."""
        return round(self.span - self.gaps_s, 6)

    @property
    def start(self) -> float:
        """In its file."""
        return round(self.row.start - self.file.detection.offset, 6)

    @cached_property
    def onset(self) -> float:
        """On its timeline, as is `stop`."""
        return self.file.place(self.start)

    @property
    def stop(self) -> float:
        return self.onset + self.span

    @property
    def counts(self) -> bool:
        """A seizure counts once, however many alarms it raised. Other remarks are no events."""
        if self.verdict in ("confirmed", "unsure"):
            return not self.row.repeat
        return self.is_alarm

    @property
    def is_alarm(self) -> bool:
        """Whether it is one of the detection's alarms."""
        return self.row.kind == "alarm" and not self.file.dropped


class ReviewedStay(NamedTuple):
    """A stay's files, and all its rows of `stay_events`, in order of time."""

    patient: str
    files: Sequence[File]
    events: Sequence[Event]

    @property
    def first(self) -> File:
        """The file that it is called after."""
        return min(self.files, key=lambda file: file.dropped)


def reviewed_stays(
    found: Mapping[str, Detection],
    folder: Path | None,
    options: ReadOptions,
    review: Review | None = None,
) -> list[ReviewedStay]:
    """The stays of detections, with the verdicts that lie in `folder` unless `review` is given.

    They include the reviewed recordings that `found` lacks, so that no reader's seizure is lost.
    """
    review = review or review_in(folder)
    stays = stay_files(found, folder, options, review)
    for file in _dropped([file for _, own in stays for file in own], folder, review):
        _add(stays, _patient(file, folder), file)
    return [ReviewedStay(name, own, _events(own)) for name, own in stays]


def as_reviewed(own: ReviewedRecording, *, simulated: bool = False) -> Detection:
    """What a review keeps of a detection: the alarms' times, and no windows."""
    return Detection(
        windows=pd.DataFrame(columns=["start", "usable"]),
        events=tuple(alarm[:2] for alarm in own.alarms if alarm.start >= 0),
        notes=(),
        duration=own.duration,
        scored_s=0.0,
        start=own.start,
        simulated=simulated,
        path=own.path,
        segments=((0.0, own.duration),),
        _identity=own.identity,
    )


def review_in(folder: Path | None) -> Review:
    return read_review(folder) if folder else Review(revision=0, recordings={})


def stay_files(
    found: Mapping[str, Detection], folder: Path | None, options: ReadOptions, review: Review
) -> _Stays:
    """Each stay's patient and files. The review may know where a file has moved."""
    files = []
    for name, own in found.items():
        reviewed = review.verdicts_on(name, own._identity or Identity(own.duration), own.path)
        files.append(_file(name, own, reviewed, folder, options))
    stays = defaultdict(list)
    for file in files:
        if file.detection.patient:
            stays[file.detection.patient, file.detection.stay].append(file)
    named = [(patient, own) for (patient, _), own in stays.items()]
    return [*named, *_found_again([file for file in files if not file.detection.patient], folder)]


def gaps_in(recorded: Iterable[Interval]) -> list[Interval]:
    """The stretches between recorded ones that are more than a slip of the clock."""
    return [(a, b) for (_, a), (b, _) in pairwise(merge_intervals(recorded)) if b - a > SLIP_S]


def detected_s(files: Sequence[File]) -> float:
    """The length of those that are still part of the detection."""
    return sum(file.detection.duration for file in files if not file.dropped)


def _file(
    name: str,
    own: Detection,
    reviewed: ReviewedRecording | None,
    folder: Path | None,
    options: ReadOptions,
) -> File:
    places = [own.path] if own.path else []
    if reviewed and folder:
        places += [reviewed.path, folder / reviewed.relative_path]
    return File(name, own, reviewed, places, reviewed.options if reviewed else options)


def _dropped(files: Sequence[File], folder: Path | None, review: Review) -> Iterator[File]:
    """The recordings that hold a reader's work, and are none of `files`.

    One that is among them under a new name, while another has its old one, gets its review back.
    """
    seen, names = {id(file.reviewed) for file in files}, {file.name for file in files}
    unjudged = {f.identity.digest: f for f in files if not (f.reviewed and f.reviewed.touched)}
    simulated = bool(files) and all(file.detection.simulated for file in files)
    for name, own in (review.set_aside | review.recordings).items():
        if id(own) in seen or not own.touched:
            continue
        if renamed := unjudged.pop(own.digest, None):
            renamed.reviewed = own
        else:
            free = own.name_aside(name) if name in names else name
            file = _file(free, as_reviewed(own, simulated=simulated), own, folder, own.options)
            yield replace(file, dropped=True)


def _patient(file: File, folder: Path | None) -> str:
    """Whose a file is that was stored without a patient."""
    if seen := file.reviewed:
        shown = seen.shown_under if file.dropped else None
        return shown or reviewed_patient(file.name, seen, seen.path)
    path = file.detection.path or (folder and folder.absolute() / file.name)
    return patient_at(file.name, path, file.options) if path else UNGROUPED


def _add(stays: _Stays, patient: str, file: File) -> None:
    """Put a file into its patient's longest stay if its date fits there, and else by itself."""
    patient = printable(f"unknown ({file.name})") if patient == UNGROUPED else patient
    own = (files for name, files in stays if name == patient and files[0].detection.start)
    stay = max((files for files in own if files[0].is_listed), key=detected_s, default=[])
    if stay and file.is_listed and (offset := _offset_in(stay, file)) is not None:
        file.detection = replace(file.detection, offset=offset)
        insort(stay, file, key=lambda one: one.detection.offset)
    else:
        stays.append((patient, [file]))


def _offset_in(stay: Sequence[File], file: File) -> float | None:
    """Where a file starts on a stay's clock; None if it is undated, or that time is taken."""
    if (start := file.detection.start) is None:
        return None
    since = {
        one: (start - then).total_seconds()
        for one in stay
        if (then := one.detection.start) and (then.tzinfo is None) == (start.tzinfo is None)
    }
    if not since:
        return None
    near = min(since, key=lambda one: (since[one] < 0, abs(since[one])))
    # A stay's clock stands still in a pause.
    paused = sum(pause.length or 0.0 for pause in near.pauses if pause.at < since[near])
    first = round(near.detection.offset + since[near] - paused, 6)
    last = first + file.detection.duration
    spans = ((one.detection.offset, one.detection.offset + one.detection.duration) for one in stay)
    return None if any(min(last, b) - max(first, a) > SLIP_S for a, b in spans) else first


class _Filed(NamedTuple):
    recording: Recording
    file: str
    patient: str
    start: datetime | None
    patient_folder: Path | None = None
    clip: bool = False


def _found_again(files: Sequence[File], folder: Path | None) -> _Stays:
    """The stays of files that were stored without one, from the recordings and the review."""
    present, filed, gone, stays = [], [], [], []
    for file in files:
        patient = _patient(file, folder)
        if file.recording:
            if not file.detection.start:
                file.detection = replace(file.detection, start=file.recording.start)
            present.append(file)
            filed.append(_Filed(file.recording, file.name, patient, file.detection.start))
        else:
            gone.append((patient, file))
    for stay in find_stays(filed):
        own = [present[member] for member in stay.members]
        for file, offset in zip(own, stay.offsets, strict=True):
            file.detection = replace(file.detection, offset=offset)
        stays.append((stay.patient, own))
    for patient, file in gone:
        _add(stays, patient, file)
    return stays


def _events(files: Sequence[File]) -> list[Event]:
    offsets = [file.detection.offset for file in files]
    alarms: list[Interval] = []
    facts: list[tuple[Any, ...]] = []  # The fields of `Event` from `alarm` on.
    for file, offset in zip(files, offsets, strict=True):
        rows = (Alarm(*row) for row in file.detection.alarms.to_numpy(object))
        known = {
            one.start: (
                one.to_json()["strength"],
                one.leading,
                one.disconnected,
                one.kind == "saturation",
            )
            for one in rows
        }
        for start, end in file.detection.events:
            alarms.append((round(offset + start, 9), round(offset + end, 9)))
            facts.append(((file.name, start), *known.get(start, ())))
    placed = (Placed(f.name, f.detection.offset, f.identity, f.detection.path) for f in files)
    review = Review(revision=0, recordings={f.name: f.reviewed for f in files if f.reviewed})
    detected = [file.detection for file in files]
    gaps = gaps_in((own.offset + a, own.offset + b) for own in detected for a, b in own.segments)
    events = []
    for row in stay_events(review, placed, alarms):
        inside = (n for n, alarm in enumerate(alarms) if overlaps(alarm, (row.start, row.end)))
        number = next(inside, None) if row.alarm is None else row.alarm
        file = files[max(bisect_right(offsets, row.start + 1e-6) - 1, 0)]
        gaps_s = sum(max(min(b, row.end) - max(a, row.start), 0.0) for a, b in gaps)
        events.append(Event(file, row, gaps_s, *(() if number is None else facts[number])))
    return events
