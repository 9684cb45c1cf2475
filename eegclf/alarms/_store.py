"""A detection folder's own record of itself: one SQLite file, which changes only as a whole.

So a kill or a full disk leaves the last complete detection, and a review can read while it grows.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from eegclf._core.arrays import Floats
from eegclf._core.tables import csv_cell
from eegclf.alarms._record import FileScores, Record
from eegclf.alarms._rule import AlarmRule, AlarmState
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from eegclf.recordings._stay import in_order
from eegclf.windows._usability import SPECTRUM_HERTZ

FORMAT_VERSION = 3
STORE = "detection.sqlite"

_WAIT_S = 60
_TABLES = (
    "detection (revision INTEGER, settings TEXT)",
    "records (name TEXT PRIMARY KEY, facts TEXT)",
    # `rows` is the file's part of windows.csv, which would take seconds to format for a month.
    "scores (name TEXT PRIMARY KEY, state TEXT, spectra BLOB, windows BLOB, rows BLOB,"
    " saturated BLOB)",
    "announced (name TEXT, start REAL, end REAL, due TEXT, PRIMARY KEY (name, start))",
)
_STATE = TypeAdapter(AlarmState)


@dataclass(frozen=True, kw_only=True)
class DetectionSettings:
    """What all files of a detection share. `Detections` describes most of it."""

    model: str
    model_notes: tuple[str, ...]
    model_file: Path | None
    model_digest: str
    window: float
    rule: AlarmRule
    options: ReadOptions
    skipped: tuple[str, ...] = ()
    command: str = ""  # A digest of what the user asked for: the model, threshold and options.
    scoring: str = ""  # A digest of all that a score depends on, this release included.

    def to_json(self) -> dict[str, Any]:
        # JSON has no infinity, which a threshold may be.
        rule = asdict(self.rule) | {"threshold": str(self.rule.threshold)}
        return asdict(self) | {"rule": rule, "model_file": self.model_file and str(self.model_file)}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> DetectionSettings:
        converted: dict[str, Any] = {
            "model_notes": tuple(facts["model_notes"]),
            "model_file": facts["model_file"] and Path(facts["model_file"]),
            "rule": AlarmRule(**facts["rule"] | {"threshold": float(facts["rule"]["threshold"])}),
            "options": ReadOptions(**facts["options"]),
            "skipped": tuple(facts["skipped"]),
        }
        return cls(**facts | converted)


class Store:
    """The records of a folder or, for None, of memory. Changes wait for `commit`."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder and folder / STORE
        self.settings: DetectionSettings | None = None
        self.revision = 0
        self.records: dict[str, Record] = {}
        self.unpublished: set[str] = set()  # Committed, and not yet in the folder's tables.
        self._changed: dict[str, FileScores | None] = {}
        self._memory = None if folder else sqlite3.connect(":memory:", isolation_level=None)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A connection that sees one state, and whose changes are kept all or not at all."""
        try:
            if write and self.path and not self.path.exists():
                self.path.touch(mode=0o600)
            connection = self._memory or sqlite3.connect(
                f"{self.path and self.path.absolute().as_uri()}?mode=rw",
                timeout=_WAIT_S,
                isolation_level=None,
                uri=True,
            )
            try:
                with connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
            finally:
                if connection is not self._memory:
                    connection.close()
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.path}: {error}. Check the disk and its free space.") from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.path} is damaged ({error}). Restore it, or detect into another folder."
            ) from error

    def load(self, *, windows: bool = False) -> dict[str, Floats]:
        """Read what is committed, if anything is. Gives each file's `windows`, (3, n), if asked."""
        if self.path and not self.path.is_file():
            return {}
        with self.transaction() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise InputError(f"{self.path} was written by a newer eegclf. Upgrade eegclf.")
            if not version:
                return {}
            self.revision, settings = db.execute("SELECT * FROM detection").fetchone()
            self.settings = DetectionSettings.from_json(json.loads(settings))
            self.records = {
                name: Record.from_json(json.loads(facts), self.settings.options)
                for name, facts in db.execute("SELECT * FROM records")
            }
            rows = db.execute("SELECT name, windows FROM scores") if windows else ()
            return {name: _windows(blob) for name, blob in rows}

    def ordered(self) -> list[Record]:
        """The records, patient by patient and in order of time."""
        records = list(self.records.values())
        return [records[at] for at in in_order([record.entry for record in records])]

    def scores(self, name: str) -> FileScores:
        """A file's windows as they now stand."""
        if held := self._changed.get(name):
            return held
        with self.transaction() as db:
            asked = "SELECT state, spectra, windows, saturated FROM scores WHERE name = ?"
            state, spectra, windows, saturated = db.execute(asked, [name]).fetchone()
        spectra = np.frombuffer(spectra, "<f4").reshape(-1, len(SPECTRUM_HERTZ))
        starts, scores, judged = _windows(windows)
        state = _STATE.validate_python(json.loads(state))
        return FileScores(starts, scores, judged, np.frombuffer(saturated, bool), spectra, state)

    def put(self, record: Record, scores: FileScores | None) -> None:
        """Add or replace a record. Without `scores`, its windows stay."""
        self.records[record.name] = record
        self._changed[record.name] = scores or self._changed.get(record.name)

    def drop(self, name: str) -> None:
        del self.records[name]
        self._changed[name] = None

    @property
    def changed(self) -> bool:
        return bool(self._changed)

    @contextmanager
    def commit(
        self, settings: DetectionSettings, names: Collection[str] | None = None
    ) -> Iterator[sqlite3.Connection]:
        """Store the changes, or those to some files, with whatever the block adds."""
        due = [name for name in self._changed if names is None or name in names]
        news = bool(due) or settings != self.settings
        with self.transaction(write=True) as db:
            if not db.execute("PRAGMA user_version").fetchone()[0]:
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            if news:
                db.execute("DELETE FROM detection")
                facts = [self.revision + 1, json.dumps(settings.to_json())]
                db.execute("INSERT INTO detection VALUES (?, ?)", facts)
            for name in due:
                self._write(db, name, settings.rule)
            yield db
        self.settings, self.revision = settings, self.revision + news
        self.unpublished.update(due)
        for name in due:
            del self._changed[name]

    def _write(self, db: sqlite3.Connection, name: str, rule: AlarmRule) -> None:
        if (record := self.records.get(name)) is None:
            for table in ("records", "scores"):
                db.execute(f"DELETE FROM {table} WHERE name = ?", [name])
            return
        db.execute("REPLACE INTO records VALUES (?, ?)", [name, json.dumps(record.to_json())])
        if own := self._changed[name]:
            state = json.dumps(_STATE.dump_python(own.state))
            arrays = np.asarray(own.spectra, "<f4").tobytes(), np.array(own[:3], "<f8").tobytes()
            row = [name, state, *arrays, _csv_rows(record, own, rule), own.saturated.tobytes()]
            db.execute("REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?)", row)


def _windows(blob: bytes) -> Floats:
    return np.frombuffer(blob, "<f8").reshape(3, -1)


def _csv_rows(record: Record, own: FileScores, rule: AlarmRule) -> bytes:
    file, simulated = csv_cell(record.name), int(record.simulated)
    rows = zip(own.starts.tolist(), own.scores.tolist(), own.judged.tolist(), strict=True)
    return "".join(
        f"{file},{start},{score},{score > 0:d},{judged > rule.threshold:d},1,{simulated}\r\n"
        if score == score
        else f"{file},{start},,0,0,0,{simulated}\r\n"
        for start, score, judged in rows
    ).encode()
