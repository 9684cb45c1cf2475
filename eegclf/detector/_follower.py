"""Which of DATA's files are new, have grown or were replaced since a store last saw them."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eegclf._core.files import PathLike
from eegclf._core.messages import Progress, silent
from eegclf._core.versions import Stamp
from eegclf.alarms._record import Record
from eegclf.alarms._store import Store
from eegclf.datasets import Entry, Problem
from eegclf.datasets._szcore import events_path
from eegclf.datasets._unlabelled import open_recordings
from eegclf.detector._engine import Changes, Update
from eegclf.detector._trained import Trained
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording, open_recording
from eegclf.recordings._bids import bids_sidecars
from eegclf.recordings._header import Person
from eegclf.recordings._reopening import describe, grown, unopened
from eegclf.recordings._stay import Stay, find_stays


class Follower:
    """The files of DATA as they are now, beside what `store` holds of them.

    A file that nothing has written to is not opened again. `files` has a record for each; it is
    the store's own where nothing has changed. With `afresh`, no stored score counts.
    """

    def __init__(
        self,
        trained: Trained,
        data: Sequence[PathLike],
        options: ReadOptions,
        store: Store,
        *,
        afresh: bool,
    ) -> None:
        self.trained, self.data, self.options, self.store = trained, data, options, store
        self.files: dict[str, Record] = {}
        self.renamed: dict[str, str] = {}  # The stored name of each file that has a new one.
        self._void = set(store.records) if afresh else set()  # Their samples are not those scored.
        self._persons = {Person(): 0}
        self._recall_persons()

    def look(
        self, only: Collection[Path] | None = None, progress: Progress = silent
    ) -> list[Problem]:
        """Take in all files of DATA, or `only` some. Gives those that cannot be used."""
        others = {}
        if only is not None and len(self._persons) > 1:  # Whose a file is depends on all headers.
            others = {r.path: r.entry.recording for r in self.files.values() if r.path not in only}
        entries, problems = open_recordings(
            self.data,
            self.options,
            self.trained._pairs_of,
            progress,
            only=only and {*only, *others},
            known=lambda path, name: others.get(path) or self._known(path, name),
        )
        for name, entry in entries.items():
            self._take(entry, events_path(name).as_posix())
        fresh = [entry for entry in entries.values() if not self.earlier(entry.file)]
        by_start = defaultdict(list)
        for old in self.store.records.values() if fresh else ():
            by_start[old.entry.recording.start].append(old)
        for entry in fresh:
            for old in by_start[entry.recording.start]:
                if old.name != entry.file and _has_become(old, entry.recording):
                    self.renamed[entry.file] = old.name
        return problems

    def look_at_growth(self, name: str) -> bool:
        """Take in what a file has gained. False if it has changed in another way."""
        record = self.files[name]
        was = record.entry.recording
        now = grown(was, self.options)
        same = (now.start, now.pairs) == (was.start, was.pairs)
        if same and now._compared_with(was._identity) == "grown":
            self._take(replace(record.entry, recording=now), record.table)
            return True
        return False

    def earlier(self, name: str) -> Record | None:
        """The stored record of a file, if it holds for the samples that the file has."""
        return None if name in self._void else self.store.records.get(name)

    def stays(self, names: Iterable[str]) -> list[tuple[Stay, list[str]]]:
        """The stays that these files form, each with its files' names."""
        listed = list(names)
        stays = find_stays([self.files[name].entry for name in listed])
        return [(stay, [listed[number] for number in stay.members]) for stay in stays]

    def update(self, stay: Stay, names: list[str]) -> Update:
        records, earlier = [self.files[n] for n in names], [self.earlier(n) for n in names]
        return Update(self.trained, stay, records, earlier, self.store.scores)

    def keep(self, results: Changes) -> None:
        """Hand what an update gave to the store."""
        for record, scores in results:
            if record.stamps:  # It is at rest, so its reader is no longer needed.
                now = record.entry.recording
                recording = unopened(describe(now), self.options, now._person)
                record = replace(record, entry=replace(record.entry, recording=recording))
            self.store.put(record, scores)
            self.files[record.name] = record
            self._void.discard(record.name)

    def _known(self, path: Path, name: str) -> Recording | None:
        record = self.files.get(name) or self.earlier(name)
        if record is None or not record.stamps or record.path != path:
            return None
        recording = record.entry.recording
        with suppress(InputError, OSError):
            sidecars = bids_sidecars(path, "channels.tsv")[:1]
            if record.stamps == tuple(Stamp.of(file)[1:] for file in recording.files):
                return recording if set(sidecars) <= set(recording.files) else None
        return None

    def _take(self, entry: Entry, table: str) -> None:
        old, recording = self.files.get(entry.file) or self.earlier(entry.file), entry.recording
        if old and recording is old.entry.recording:
            self.files[entry.file] = old if entry == old.entry else replace(old, entry=entry)
            return
        signal = recording._signal
        settled = all(stamp.is_settled() for stamp in signal.stamps.values())
        how = (sorted(signal.montage.derivations.items()), sorted(signal.scales.items()))
        new = self.files[entry.file] = Record(
            entry=entry,
            table=table,
            stamps=tuple(stamp[1:] for stamp in signal.stamps.values()) * settled,
            written=max(stamp.modified_ns for stamp in signal.stamps.values()),
            reading=hashlib.sha256(repr((recording.sfreq, how)).encode()).hexdigest()[:16],
            unfinished=signal.header.unfinished,
            resampled=signal.resamples,
            person=self._persons.setdefault(recording._person, max(self._persons.values()) + 1),
        )
        if old and not _goes_on(old, new):
            self._void.add(entry.file)

    def _recall_persons(self) -> None:
        """No header's id is stored, so each person's is read from one of their files again."""
        people = defaultdict(list)
        for record in self.store.records.values():
            people[record.person].append(record)
        for number, records in people.items():
            person = self._person_of(records) if number else Person()
            self._persons[person] = number
            for record in records:
                recording = replace(record.entry.recording, _person=person)
                entry = replace(record.entry, recording=recording)
                self.store.records[record.name] = replace(record, entry=entry)

    def _person_of(self, records: list[Record]) -> Person:
        for record in sorted(records, key=lambda one: not self._known(one.path, one.name)):
            with suppress(InputError):
                now = open_recording(record.path, self.options)
                if now._compared_with(record.entry.recording._identity) != "another":
                    return now._person
        return Person(str(records[0].person).encode())  # Nobody else.


def is_gone(record: Record) -> bool:
    return not record.path.exists()


def _goes_on(old: Record, new: Record) -> bool:
    """Whether a file still holds all the samples of which `old` is the record, read alike."""
    sameness = new.entry.recording._compared_with(old.entry.recording._identity)
    # An identity samples its file, so an edit can escape it. A recorder's last write is none.
    edited = new.written != old.written and not (old.unfinished and not new.unfinished)
    return new.reading == old.reading and (
        sameness == "grown" or (sameness == "same" and not edited)
    )


def _has_become(old: Record, recording: Recording) -> bool:
    """Whether a stored file has been renamed to this one, and not just copied."""
    known = old.entry.recording
    if recording._compared_with(known._identity) == "another":
        return False
    assert recording.path is not None
    if is_gone(old) or old.path.samefile(recording.path):
        return True
    return known._identity.compare(known.files) == "another"
