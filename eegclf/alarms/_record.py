"""What is kept of each file of a detection: enough to show it, and to go on from it."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eegclf._core.arrays import Flags, Floats, Singles
from eegclf._core.messages import Note, kind_of
from eegclf.alarms._detection import Detection, alarm_table, alarms_inside
from eegclf.alarms._rule import Alarm, AlarmRule, AlarmState
from eegclf.datasets import Entry
from eegclf.datasets._cohort import as_options
from eegclf.recordings import ReadOptions
from eegclf.recordings._header import Person
from eegclf.recordings._reopening import describe, shared_names, unopened
from eegclf.similarity._look import Look


class FileScores(NamedTuple):
    """A file's windows, and the rule's `state` after the last of them.

    `spectra` are those of a sample of the usable windows.
    """

    starts: Floats
    scores: Floats
    judged: Floats
    saturated: Flags
    spectra: Singles
    state: AlarmState


@dataclass(frozen=True, kw_only=True, slots=True)
class Record:
    """One file of a detection, without its windows. Times are seconds from its start."""

    entry: Entry
    table: str  # Its SzCORE table's path in the folder.
    # What tells whether it must be read again.
    stamps: tuple[tuple[int, ...], ...] = ()  # Of its files; none if they had only just changed.
    reading: str = ""  # A digest of its channels and their scales.
    written: int = 0  # When it was last written to, in nanoseconds.
    unfinished: bool = False
    resampled: bool = False
    person: int = 0  # The same for files whose headers describe the same person; 0 for nobody.
    # Its place in its stay.
    patient: str = ""
    previous: str | None = None
    following: str | None = None
    offset: float = 0.0
    # What was found.
    alarms: tuple[Alarm, ...] = ()
    looks: tuple[Look, ...] = field(default=(), repr=False)  # One for each alarm.
    carried: tuple[Alarm, ...] = ()
    notes: tuple[str, ...] = field(default=(), repr=False)
    simulated: bool = False
    windows: int = 0
    unusable: int = 0
    scored_s: float = 0.0
    scored_until: float = 0.0  # The end of the stay's last usable window so far.
    last_start: float | None = None  # That of its last window.

    @property
    def name(self) -> str:
        return self.entry.file

    @property
    def path(self) -> Path:
        assert self.entry.recording.path is not None
        return self.entry.recording.path.absolute()

    @property
    def size(self) -> int:
        """The bytes of its file of samples."""
        return self.entry.recording._identity.size or 0

    @property
    def duration(self) -> float:
        return self.entry.recording.duration

    def in_alarm(self) -> list[Alarm]:
        """The part of each alarm that lies in this file, in order of time."""
        return alarms_inside((*self.carried, *self.alarms), self.duration)

    def detection(self, windows: Floats, rule: AlarmRule, window: float, stay: int) -> Detection:
        """With its `windows`, (3, n): their starts, scores and judged scores."""
        recording = self.entry.recording
        return Detection(
            windows=window_frame(windows, rule),
            events=tuple(alarm[:2] for alarm in self.alarms),
            notes=tuple(as_options(note, cohort=False) for note in self.notes),
            duration=recording.duration,
            scored_s=self.scored_s,
            start=self.entry.start,
            simulated=self.simulated,
            alarms=alarm_table(self.alarms),
            judged=windows[2].copy(),
            rule=rule,
            window=window,
            path=recording.path and recording.path.absolute(),
            patient=self.patient,
            stay=stay,
            offset=self.offset,
            segments=recording.segments,
            carried=self.carried,
            _identity=recording._identity,
            _looks=self.looks,
        )

    def to_json(self) -> dict[str, Any]:
        entry = self.entry
        return {name: getattr(self, name) for name in self.__slots__} | {
            "entry": [entry.file, entry.patient, entry.start and entry.start.isoformat()],
            "labelled": [
                entry.clip,
                entry.notes,
                entry.patient_folder and str(entry.patient_folder),
            ],
            "recording": describe(entry.recording),
            "alarms": [alarm.to_json() for alarm in self.alarms],
            "carried": [alarm.to_json() for alarm in self.carried],
            "notes": [(kind_of(note), note) for note in self.notes],
        }

    @classmethod
    def from_json(cls, facts: dict[str, Any], options: ReadOptions) -> "Record":
        """Its recording is not opened, and describes nobody."""
        name, patient, start = facts["entry"]
        recording = unopened(facts.pop("recording"), options, Person())
        start = start and datetime.fromisoformat(start)
        clip, notes, folder = facts.pop("labelled")
        entry = Entry(recording, name, "", patient, name, None, start, clip, tuple(notes))
        converted: dict[str, Any] = {
            "entry": replace(entry, patient_folder=folder and Path(folder)),
            "stamps": tuple(map(tuple, facts["stamps"])),
            "alarms": tuple(map(read_alarm, facts["alarms"])),
            "looks": tuple(Look(shared_names(*pairs), levels) for pairs, levels in facts["looks"]),
            "carried": tuple(map(read_alarm, facts["carried"])),
            "notes": tuple(Note(*note) for note in facts["notes"]),
        }
        return cls(**facts | converted)


def read_alarm(row: dict[str, Any]) -> Alarm:
    """An alarm from its row as JSON."""
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in row.items()}
    fields |= {name: math.nan for name, value in row.items() if value is None}
    return Alarm(**{name: fields[name] for name in Alarm._fields if name in fields})


def window_frame(windows: Floats, rule: AlarmRule) -> pd.DataFrame:
    """`Detection.windows`, from starts, scores and judged scores: (3, n)."""
    starts, scores, judged = windows
    columns = {"start": starts, "score": scores, "predicted": (scores > 0).astype(np.int8)}
    return pd.DataFrame(columns | {"alarm": judged > rule.threshold, "usable": ~np.isnan(scores)})
