"""Each patient's files and reviewed events on one clock, for the burden, summary and export."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eegclf._core.messages import dated_clock, kind_of, printable, time_of_day
from eegclf.alarms._detection import Detection
from eegclf.alarms._rule import Alarm
from eegclf.datasets._layouts._reviewed import reviewed_patient
from eegclf.datasets._review import Review, ReviewedRecording, read_review
from eegclf.datasets._stay_review import Event as Reviewed
from eegclf.datasets._stay_review import Outcome, Placed, stay_events
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, Recording, open_recording
from eegclf.recordings._header import Pause, clock_of, reading
from eegclf.recordings._identity import Identity
from eegclf.recordings._recording import known_clock
from eegclf.recordings._stay import UNGROUPED, find_stays
from eegclf.windows._labels import merge_intervals, subtract_intervals
from eegclf.windows._table import join_windows

VERDICTS: tuple[Outcome, ...] = ("confirmed", "unsure", "unreviewed", "rejected")

_SLIP_S = 2.0  # By which files that follow each other may seem to overlap.


@dataclass(eq=False)
class File:
    """A recording's detection and review. `onset` is its start on its timeline."""

    name: str
    detection: Detection
    reviewed: ReviewedRecording | None
    places: Sequence[Path]
    options: ReadOptions
    onset: float = 0.0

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
        # Notes had no kinds when detections had no patient.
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
    """A row of `stay_events` under the file in which it starts, with its alarm's facts."""

    file: File
    row: Reviewed
    strength: float | None = None
    channels: tuple[str, ...] = ()
    disconnected: bool = False
    saturated: bool = False

    @property
    def verdict(self) -> Outcome:
        return self.row.verdict

    @property
    def seconds(self) -> float:
        return round(self.row.end - self.row.start, 6)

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
        return self.onset + self.seconds

    @property
    def counts(self) -> bool:
        """A seizure counts once, however many alarms it raised. Other remarks are no events."""
        if self.verdict in ("confirmed", "unsure"):
            return not self.row.repeat
        return self.row.kind == "alarm"


class ReviewedStay(NamedTuple):
    """A stay's files, and all its rows of `stay_events`, in order of time."""

    patient: str
    files: Sequence[File]
    events: Sequence[Event]


@dataclass(frozen=True, eq=False)
class Timeline:
    """A patient's dated files or, `alone`, one that is undated or shares time with those.

    Its times are seconds from the first file's start. Its `events` are those that count.
    """

    patient: str
    files: Sequence[File]
    events: Sequence[Event]
    alone: bool

    @cached_property
    def clock(self) -> float | None:
        """The time of day at its start, unless that or a pause's length is unknown."""
        first = self.files[0]
        return None if any(pause.length is None for pause in first.pauses) else first.clock

    @property
    def start(self) -> datetime | None:
        start = self.files[0].detection.start
        return start.replace(tzinfo=None) if start and self.clock is not None else None

    @cached_property
    def length(self) -> float:
        return max([self.recorded[-1][1], *(event.stop for event in self.events)])

    @cached_property
    def recorded(self) -> tuple[Interval, ...]:
        return merge_intervals(
            s for file in self.files for s in file.placed(file.detection.segments)
        )

    @cached_property
    def scored(self) -> tuple[Interval, ...]:
        """What usable windows cover."""
        stretches = []
        for file in self.files:
            windows, window = file.detection.windows, file.detection.window
            starts = windows["start"].to_numpy(float)[windows["usable"].to_numpy(bool)]
            pieces = np.searchsorted([pause.at for pause in file.pauses], starts, side="right")
            stretches += file.placed(join_windows(starts, starts + window, pieces, 0))
        return merge_intervals(stretches)

    @cached_property
    def finished(self) -> tuple[Interval, ...]:
        """Where the reader declares that there is no seizure but those marked."""
        own = (file.placed(file.reviewed.finished) for file in self.files if file.reviewed)
        return merge_intervals(stretch for stretches in own for stretch in stretches)

    def stretches(self, *verdicts: str) -> tuple[Interval, ...]:
        """The recorded time in events that have one of these verdicts."""
        gaps = [(a, b) for (_, a), (b, _) in pairwise(self.recorded) if b - a > _SLIP_S]
        own = ((event.onset, event.stop) for event in self.events if event.verdict in verdicts)
        return subtract_intervals(own, gaps)

    def files_in(self, start: float, end: float) -> list[File]:
        return [f for f in self.files if f.onset < end and f.place(f.detection.duration) > start]

    def date_at(self, time: float) -> datetime | None:
        return self.start and self.start + timedelta(seconds=time)


def reviewed_stays(
    found: Mapping[str, Detection],
    folder: Path | None,
    options: ReadOptions,
    review: Review | None = None,
) -> list[ReviewedStay]:
    """The stays of detections, with the verdicts that lie in `folder` unless `review` is given."""
    review = review or review_in(folder)
    stays = stay_files(found, folder, options, review)
    return [ReviewedStay(name, own, _events(own, review)) for name, own in stays]


def review_in(folder: Path | None) -> Review:
    return read_review(folder) if folder else Review(revision=0, recordings={})


def stay_files(
    found: Mapping[str, Detection], folder: Path | None, options: ReadOptions, review: Review
) -> list[tuple[str, list[File]]]:
    """Each stay's patient and files. The review may know where a file has moved."""
    files = []
    for name, own in found.items():
        reviewed = review.verdicts_on(name, own._identity or Identity(own.duration), own.path)
        places = [own.path] if own.path else []
        if reviewed and folder:
            places += [reviewed.path, folder / reviewed.relative_path]
        files.append(File(name, own, reviewed, places, reviewed.options if reviewed else options))
    stays = defaultdict(list)
    for file in files:
        if file.detection.patient:
            stays[file.detection.patient, file.detection.stay].append(file)
    named = [(patient, own) for (patient, _), own in stays.items()]
    return [*named, *_found_again([file for file in files if not file.detection.patient])]


def timelines(stays: Sequence[ReviewedStay]) -> list[Timeline]:
    """Patient by patient: the dated files, and then each other one by itself."""
    patients = defaultdict(list)
    events: dict[File, list[Event]] = defaultdict(list)
    for stay in stays:
        patients[stay.patient].append(stay)
        for event in stay.events:
            events[event.file] += [event] * event.counts
    found = []
    for patient, own in patients.items():
        dated = _on_one_clock(own)
        others = {file for stay in own for file in stay.files} - {*dated}
        groups = [dated, *([file] for stay in own for file in stay.files if file in others)]
        for files in filter(None, groups):
            counted = [event for file in files for event in events[file]]
            found.append(Timeline(patient, files, counted, alone=files is not dated))
    return found


def _on_one_clock(stays: Sequence[ReviewedStay]) -> list[File]:
    """The files that share a clock, each with its `onset`. Of overlapping stays, the longest's."""
    taken: list[Interval] = []
    onsets: dict[File, float] = {}
    zero = None
    for stay in sorted(stays, key=lambda s: -sum(file.detection.duration for file in s.files)):
        own = {}
        for file in stay.files:
            if (start := file.detection.start) and all(p.length is not None for p in file.pauses):
                zero = zero or start
                if (start.tzinfo is None) == (zero.tzinfo is None):
                    own[file] = (start - zero).total_seconds()
        if own:
            first = min(own.values())
            last = max(at + file.place(file.detection.duration) for file, at in own.items())
            if not any(min(last, end) - max(first, start) > _SLIP_S for start, end in taken):
                taken.append((first, last))
                onsets |= own
    earliest = min(onsets.values(), default=0.0)
    for file, onset in onsets.items():
        file.onset = round(onset - earliest, 6)
    return sorted(onsets, key=onsets.__getitem__)


class _Filed(NamedTuple):
    recording: Recording
    file: str
    patient: str
    start: datetime | None
    patient_folder: Path | None = None
    clip: bool = False


def _found_again(files: Sequence[File]) -> Iterator[tuple[str, list[File]]]:
    """The stays of files that were stored without one, from the recordings and the review."""
    present, filed = [], []
    for file in files:
        seen = file.reviewed
        patient = reviewed_patient(file.name, seen, seen.path) if seen else UNGROUPED
        if file.recording:
            if not file.detection.start:
                file.detection = replace(file.detection, start=file.recording.start)
            present.append(file)
            filed.append(_Filed(file.recording, file.name, patient, file.detection.start))
        else:
            yield printable(f"unknown ({file.name})") if patient == UNGROUPED else patient, [file]
    for stay in find_stays(filed):
        own = [present[member] for member in stay.members]
        for file, offset in zip(own, stay.offsets, strict=True):
            file.detection = replace(file.detection, offset=offset)
        yield stay.patient, own


def _events(files: Sequence[File], review: Review) -> list[Event]:
    offsets = [file.detection.offset for file in files]
    alarms, facts = [], []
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
            facts.append(known.get(start, ()))
    placed = (Placed(f.name, f.detection.offset, f.identity, f.detection.path) for f in files)
    return [
        Event(
            files[max(bisect_right(offsets, row.start + 1e-6) - 1, 0)],
            row,
            *(() if row.alarm is None else facts[row.alarm]),
        )
        for row in stay_events(review, placed, alarms)
    ]
