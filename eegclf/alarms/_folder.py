"""What a detector found in many recordings, and the reading of a detection folder."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from eegclf._core.arrays import Floats
from eegclf._core.checks import check_choice
from eegclf._core.files import PathLike
from eegclf._core.messages import Progress, silent
from eegclf.alarms._burden import burden_table
from eegclf.alarms._detection import Detection
from eegclf.alarms._earlier_folders import read_recordings
from eegclf.alarms._groups import AlarmGroup, alarm_groups
from eegclf.alarms._record import Record
from eegclf.alarms._reviewed_stays import review_in, reviewed_stays, stay_files
from eegclf.alarms._rule import Alarm
from eegclf.alarms._store import FORMAT_VERSION, STORE, DetectionSettings, Store
from eegclf.alarms._tables import MANIFEST
from eegclf.alarms._timeline import timelines
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Mapping[str, Detection]):
    """What one detector found: each recording's `Detection`, by the recording's name.

    Attributes
    ----------
    recordings : mapping of str to Detection
        The mapping itself, patient by patient and in order of time.
        A name is the recording's path under the folder that was given.
    model : str
        The model's name.
    model_notes : tuple of str
        Its remarks, such as how its threshold was set.
    skipped : tuple of str
        A message for each file that could not be used.
    options : ReadOptions
        How the recordings were read.
    model_file : Path or None
        Where the model file lay, if there was one.
    model_digest : str
        The SHA-256 of that file.
    folder : Path or None
        The detection folder, which may also hold a review.
    revision : int
        Grows with each change of that folder's detection.
    """

    recordings: Mapping[str, Detection]
    model: str
    model_notes: tuple[str, ...] = field(default=(), repr=False)
    skipped: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    model_file: Path | None = field(default=None, repr=False)
    model_digest: str = field(default="", repr=False)
    folder: Path | None = field(default=None, repr=False)
    revision: int = field(default=0, repr=False)

    def __getitem__(self, name: str) -> Detection:
        return self.recordings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.recordings)

    def __len__(self) -> int:
        return len(self.recordings)

    @property
    def alarms(self) -> pd.DataFrame:
        """All alarms, strongest first: `file`, those of `Detection.alarms`, and their `group`."""
        names = {(f, one.start): group.name for group in self._groups for f, one in group.members}
        rows = [
            (file, *row, names.get((file, row[0]), ""))
            for file, own in self.items()
            for row in own.alarms.to_numpy(object)
        ]
        alarms = pd.DataFrame(rows, columns=["file", *Alarm._fields, "group"])
        return alarms.sort_values(
            "strength", ascending=False, kind="stable", na_position="first", ignore_index=True
        )

    @property
    def groups(self) -> pd.DataFrame:
        """Each patient's alarms that look alike. A later alarm moves no earlier one.

        The columns are `group`, as "PATIENT:1"; `patient`; the number of `alarms`; their
        `description`; and the `file`, `start` and `end` of the strongest one.
        """
        rows = [
            (g.name, g.patient, len(g.members), g.description, g.strongest[0], *g.strongest[1][:2])
            for g in self._groups
        ]
        columns = ["group", "patient", "alarms", "description", "file", "start", "end"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def _groups(self) -> list[AlarmGroup]:
        files = ((name, own._own_alarms(), own._looks) for name, own in self.items() if own.events)
        return alarm_groups(files)

    def similar(
        self, file: str, start: float, end: float, *, progress: Progress = silent
    ) -> pd.DataFrame:
        """The stretches of a patient's EEG that look like this one, whatever they scored.

        Parameters
        ----------
        file : str
            A recording's name.
        start, end : float
            In its seconds, at least 5 apart. The stretch may run on into the next file.
        progress : callable, optional
            Called with (task, done, total) while EEG is read, which is once: the cache keeps it.

        Returns
        -------
        DataFrame
            `file`, `start`, `end` and `likeness`, best first. No two overlap, and none the query.
            Likeness is 1 for a copy, and 0.5 where the two are as near to ordinary EEG as to each
            other.
        """
        from eegclf.alarms._look_alikes import look_alikes  # It imports scikit-learn.

        check_choice("recording", file, self)
        own = {name: one for name, one in self.items() if one.patient == self[file].patient}
        stays = stay_files(own, self.folder, self.options, review_in(self.folder))
        [patient] = (who for who, files in stays if any(one.name == file for one in files))
        return look_alikes([f for who, f in stays if who == patient], file, start, end, progress)

    def burden(self, every: str | timedelta = "1h") -> pd.DataFrame:
        """Seizures, their seconds and the scored seconds, by patient and time.

        Parameters
        ----------
        every : str or timedelta, default="1h"
            The length of a row's time, such as "10min" or "1d". Rows count from midnight.

        Returns
        -------
        DataFrame
            `patient`; `time`, at which the row begins, and `start`, the same in seconds from the
            patient's first EEG; `seizures`, the confirmed ones that begin in it, and `seizure_s`,
            its recorded seconds that lie in any; likewise `unsure`, `unsure_s`, `unreviewed` and
            `unreviewed_s`; and `scored_s`. Rejected alarms never count. An undated or overlapping
            recording has rows of its own, which name its `file` and count from its start.
        """
        return burden_table(timelines(reviewed_stays(self, self.folder, self.options)), every)


def read_detections(folder: PathLike) -> Detections:
    """Read a detection folder, of any version.

    Parameters
    ----------
    folder : path
        What `detect` wrote.

    Returns
    -------
    Detections
    """
    folder = Path(folder)
    if not is_detection(folder):
        raise InputError(
            f"{folder} is not a detection folder: it has no {MANIFEST}. Give the folder that "
            "`eegclf detect` wrote."
        )
    with reading_folder(folder):
        if found := stored_detections(Store(folder)):
            return found
        if (manifest := earlier_manifest(folder)) and manifest["finished"]:
            return Detections(
                recordings=read_recordings(folder, manifest),
                model=manifest["model"],
                model_notes=tuple(manifest["model_notes"]),
                skipped=tuple(manifest["skipped"]),
                options=ReadOptions(**manifest.get("options", {})),
                model_file=manifest.get("model_file") and Path(manifest["model_file"]),
                model_digest=manifest.get("model_digest", ""),
                folder=folder,
            )
    lost = not manifest and (folder / MANIFEST).exists()
    cause = f"has lost its {STORE}" if lost else "holds a detection that did not finish"
    raise InputError(f"{folder} {cause}. Repeat its `eegclf detect`.")


def is_detection(folder: Path) -> bool:
    """Whether `detect` has written into this folder."""
    return (folder / MANIFEST).is_file() or (folder / STORE).is_file()


def revision_of(folder: Path) -> int:
    """A number that grows with each change of a folder's detection; 0 if it has no store."""
    if not (folder / STORE).is_file():
        return 0
    with Store(folder).transaction() as db:
        [version] = db.execute("PRAGMA user_version").fetchone()
        return int(version and db.execute("SELECT revision FROM detection").fetchone()[0])


def stored_detections(store: Store) -> Detections | None:
    """What a store has committed, if anything."""
    windows = store.load(windows=True)
    if (settings := store.settings) is None:
        return None
    shared = ("model", "model_notes", "skipped", "options", "model_file", "model_digest")
    return Detections(
        recordings=_Recordings(store.ordered(), windows, settings),
        folder=store.path and store.path.parent,
        revision=store.revision,
        **{name: getattr(settings, name) for name in shared},
    )


def earlier_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest of a folder of version 1 or 2."""
    if not (folder / MANIFEST).is_file():
        return None
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer eegclf. Upgrade eegclf.")
    return manifest if manifest["format_version"] < FORMAT_VERSION else None


@contextmanager
def reading_folder(folder: Path) -> Iterator[None]:
    """Turns whatever is wrong with a folder's files into an InputError that names it."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, EOFError, RecursionError) as error:
        raise InputError(
            f"{folder} is damaged, or its files were edited ({type(error).__name__}: {error}). "
            "Restore it, or detect into another folder."
        ) from error


class _Recordings(Mapping[str, Detection]):
    """Makes a `Detection` only once it is asked for, since a ward's folder holds thousands."""

    def __init__(
        self, records: list[Record], windows: dict[str, Floats], settings: DetectionSettings
    ) -> None:
        self._records = {record.name: record for record in records}
        self._windows, self._settings = windows, settings
        self._stays: dict[str | None, int] = {}
        for number, record in enumerate(records):
            self._stays[record.name] = self._stays.get(record.previous, number)
        self._made: dict[str, Detection] = {}

    def __getitem__(self, name: str) -> Detection:
        if name not in self._made:
            shared = self._settings.rule, self._settings.window, self._stays[name]
            self._made[name] = self._records[name].detection(self._windows[name], *shared)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)
