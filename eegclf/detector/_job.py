"""One `detect` command's hold on its folder: whose folder it is, and what goes into it."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eegclf import __version__
from eegclf._core.checks import check_real
from eegclf._core.files import (
    PARTIAL_SUFFIX,
    PathLike,
    make_private_folder,
    require_empty,
    require_writable,
)
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Notify, some
from eegclf._core.versions import file_sha256
from eegclf.alarms._earlier_folders import unedited_files
from eegclf.alarms._folder import earlier_manifest, is_detection, reading_folder
from eegclf.alarms._record import Record
from eegclf.alarms._rule import Alarm
from eegclf.alarms._store import DetectionSettings, Store
from eegclf.alarms._tables import publish, tables_of
from eegclf.datasets._load import Data, normal_path
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._announcer import Announcer, command_words
from eegclf.detector._bundled import is_bundled
from eegclf.detector._engine import Changes
from eegclf.detector._follower import Follower, is_gone
from eegclf.detector._foreign import Trust
from eegclf.detector._model_file import read_model_file
from eegclf.detector._trained import Trained, standing_notes
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions

_LONGEST_NAME_BYTES = 255
_LOCK = ".detection.lock"
_REPLACE = (
    "Choose a new or empty folder, or replace it with `overwrite=True`, which keeps any verdicts "
    "of a review."
)


class DetectionJob:
    """Takes the arguments of `detect`. Inside `claimed`, it has a `follower` and an `announcer`."""

    follower: Follower
    announcer: Announcer
    replaces: bool  # Whether the folder holds a detection that the first commit replaces whole.

    def __init__(
        self,
        data: Data,
        model: Trained | PathLike | None,
        out: PathLike | None,
        trust: Trust,
        threshold: float | None,
        options: ReadOptions | None,
        on_alarm: str | None,
        notify: Notify,
        *,
        overwrite: bool,
    ) -> None:
        if isinstance(model, Trained):
            file, detector = None, replace(model, classifier=deepcopy(model.classifier))
        else:
            file = Path(model or BUNDLED_FILE).absolute()
            detector = Trained(**read_model_file(Path(model or BUNDLED_FILE), trust, to_score=True))
        if threshold is not None:
            check_real("threshold", threshold)
            detector = replace(detector, rule=replace(detector.rule, threshold=float(threshold)))
        read = detector._read_options(replace(options or ReadOptions(), channels=detector.channels))
        self.detector, self.data = detector, _paths(data)
        self.notify, self.overwrite = notify, overwrite
        self.folder = None if out is None else Path(out)
        self.store = Store(self.folder)
        self.skipped: list[str] = []
        self._words = None if on_alarm is None else command_words(on_alarm)
        self._earlier: dict[str, Any] | None = None
        self._told: set[Path] = set()
        digest = file_sha256(file) if file else ""
        parts = (detector.model.features, detector.classifier, detector.pairs, detector.rule)
        which = digest or fingerprint(parts, detector.window, detector.step)
        self.settings = DetectionSettings(
            model=detector.model.name,
            model_notes=standing_notes(detector, new_threshold=threshold is not None),
            model_file=file,
            model_digest=digest,
            window=detector.window,
            rule=detector.rule,
            options=read,
            command=_digest(is_bundled(file) or which, threshold, asdict(read)),
            scoring=_digest(which, __version__, detector._warnings()),
        )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other commands out of the folder, and load what it holds."""
        if self.folder is None:
            self._load()
            yield
            return
        folder = self.folder
        require_writable(folder)
        if not (is_detection(folder) or (folder / _LOCK).exists()):
            require_empty(folder)
        is_new = not folder.exists()
        make_private_folder(folder)
        try:
            lock = FileLock(folder / _LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another `eegclf detect` is writing to {folder}. Wait for it or stop it, or "
                "choose another folder."
            ) from None
        with lock:
            try:
                for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
                    leftover.unlink(missing_ok=True)
                self._load()
                yield
            finally:
                if not is_detection(folder):
                    (folder / _LOCK).unlink(missing_ok=True)
                    if is_new and not any(folder.iterdir()):
                        folder.rmdir()

    def collisions(self, first: Collection[str] = ()) -> list[tuple[Record, str]]:
        """Each file that can have no table, with a message. Those named `first` keep theirs."""
        claims: dict[str, Record] = {}
        found = []
        for record in sorted(self.follower.files.values(), key=lambda one: one.name not in first):
            # Names that differ only in case are one file on Windows and macOS.
            if (owner := claims.setdefault(record.table.casefold(), record)) is not record:
                both = " and ".join(one.entry.recording.name for one in (owner, record))
                way_out = "Rename one, or detect them into different folders."
                found.append((record, f"{both} would share the table {owner.table}. {way_out}"))
            elif len(os.fsencode(record.table.rpartition("/")[2])) > _LONGEST_NAME_BYTES:
                text = f"{record.path} has too long a name for its table. Shorten it."
                found.append((record, text))
        return found

    def settle_absent(self) -> None:
        """Decide on the stored files that DATA no longer gives. One that was moved away stays."""
        follower, records = self.follower, self.store.records
        self.settle_renamed()
        places = [normal_path(Path(path).expanduser()) for path in self.data]
        absent = [record for name, record in records.items() if name not in follower.files]
        others = [one.name for one in absent if not any(map(one.path.is_relative_to, places))]
        if len(absent) < len(records):  # A shell's pattern no longer names a file that has gone.
            others = [name for name in others if not is_gone(records[name])]
        if self._earlier:
            stored = (entry.get("file") for entry in self._earlier.get("recordings", ()))
            others += [name for name in stored if name and name not in follower.files]
        if others and not self.overwrite:
            raise InputError(
                f"{self.folder} holds the output of another model or data: it also has "
                f"{some(others, most=3)}. {_REPLACE}"
            )
        gone = [one for one in absent if is_gone(one) and follower.earlier(one.name)]
        follower.files |= {record.name: record for record in gone}
        for name in [record.name for record in absent if record.name not in follower.files]:
            self.store.drop(name)
        if gone:
            self.notify(
                "Note: no longer there, but kept as they were scored: "
                f"{some(record.name for record in gone)}. `overwrite=True` drops them."
            )

    def settle_renamed(self) -> None:
        """A renamed file's alarms are not new, and its old name has no record."""
        follower = self.follower
        for new, old in follower.renamed.items():
            self.announcer.rename(old, new)
            record = self.store.records.get(old)
            if record and follower.files.get(old, record) is record:
                self.store.drop(old)
                follower.files.pop(old, None)
        follower.renamed.clear()

    def set_aside(self, name: str, error: InputError) -> list[str]:
        """Go on without a file that cannot be read. Gives a message, unless it is merely gone."""
        record, old = self.follower.files.pop(name), self.follower.earlier(name)
        if old and is_gone(record):
            self.store.put(replace(old, previous=None, following=None), None)
            return []
        if name in self.store.records:
            self.store.drop(name)
        return [str(error)]

    def keep(self, results: Changes) -> list[tuple[str, Alarm]]:
        """Take one stay's changed records. Gives the new alarms, with their files."""
        for record, _ in results:
            old = self.store.records.get(record.name)
            if old and not self.follower.earlier(record.name) and old.written != record.written:
                self.announcer.replaced(old, record)
        # In this order, no interruption leaves an alarm that is stored and was never due.
        new = self.announcer.new_alarms(record for record, _ in results)
        self.follower.keep(results)
        return new

    @property
    def uncommitted(self) -> bool:
        return self.store.changed or self.store.settings != self._settings_now()

    def _settings_now(self) -> DetectionSettings:
        return replace(self.settings, skipped=tuple(map(str, self.skipped)))

    def commit(self, names: Collection[str] | None = None) -> None:
        """Store the changes, or those to some files, together with the alarms that are due."""
        if self._earlier and self.folder:
            with reading_folder(self.folder):
                tables_of(self.folder).adopt(unedited_files(self.folder, self._earlier))
            self._earlier = None
        with self.store.commit(self._settings_now(), names) as db:
            self.announcer.store_in(db)
        self.announcer.stored()
        self.replaces = False

    def publish(self, *, everything: bool = True, windows: bool = True) -> None:
        """Write the folder's tables from what is committed."""
        if self.folder is None:
            return
        edited = set(publish(self.store, everything=everything, windows=windows)) - self._told
        self._told |= edited
        if edited:
            self.notify(
                "Note: kept as they are, since eegclf did not write them so: "
                f"{some(map(str, sorted(edited)))}. They may lack what was found since. Move them "
                "away to have them written again."
            )

    def _load(self) -> None:
        store, settings, other = self.store, self.settings, False
        if self.folder:
            with reading_folder(self.folder):
                store.load()
                if store.settings is None:
                    self._earlier = earlier_manifest(self.folder)
                    other = bool(self._earlier) and not self._continues(self._earlier or {})
        other |= store.settings is not None and store.settings.command != settings.command
        if other and not self.overwrite:
            raise InputError(f"{self.folder} holds the output of another model or data. {_REPLACE}")
        if self.overwrite and self.folder and (edited := tables_of(self.folder).edited()):
            raise InputError(
                f"{some(map(str, edited))} was changed since eegclf wrote it, so it is not "
                "replaced. Move it away, or choose another folder."
            )
        afresh = self.overwrite or (store.settings or settings).scoring != settings.scoring
        self.replaces = bool(self._earlier) or (afresh and store.settings is not None)
        self.follower = Follower(self.detector, self.data, settings.options, store, afresh=afresh)
        self.announcer = Announcer(store, self._words, self.notify, afresh=other)
        for entry in self._earlier.get("recordings", ()) if self._earlier and not other else ():
            self.announcer.know(entry["file"], entry["events"])

    def _continues(self, manifest: dict[str, Any]) -> bool:
        """Whether a folder of version 2 is from this same command. Version 1 does not say."""
        settings = self.settings
        if not manifest["finished"]:
            return True
        if "options" not in manifest or ReadOptions(**manifest["options"]) != settings.options:
            return False
        if manifest["model_digest"] and manifest["model_digest"] == settings.model_digest:
            return bool(float(manifest["rule"]["threshold"]) == settings.rule.threshold)
        stored = manifest["model_file"] and Path(manifest["model_file"])
        return is_bundled(stored) and is_bundled(settings.model_file)


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def _paths(data: Data) -> list[PathLike]:
    given: Any = [data] if isinstance(data, str | os.PathLike) or hasattr(data, "info") else data
    paths = list(given)
    if others := [one for one in paths if not isinstance(one, str | os.PathLike)]:
        raise InputError(
            f"data is paths, not {type(others[0]).__name__}. `Detector.detect` takes an "
            "mne.io.Raw, and `Detector.score` Epochs and arrays."
        )
    if not paths:
        raise InputError("No data is given. Name a recording, a label table or a folder.")
    return paths
