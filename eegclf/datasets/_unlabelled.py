"""DATA arguments -> recordings for detection, of which labels say only whose they are, and when."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

from eegclf._core.files import PathLike
from eegclf._core.messages import Note, NoteKind, Progress, printable, silent
from eegclf.datasets._cohort import CohortOptions, Entry, Problem
from eegclf.datasets._layouts._bids import other_modalities
from eegclf.datasets._listing import Listing
from eegclf.datasets._load import apply_layouts, normal_path, open_source, start_of
from eegclf.datasets._patients import naming_folder, on_one_clock, patient_of, patients_by_folder
from eegclf.datasets._people import with_people
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording, open_recording
from eegclf.recordings._header import NoSignalYet
from eegclf.recordings._stay import UNGROUPED, in_order


class _Found(NamedTuple):
    """A recording's path as the user would type it, and a folder above all those of its DATA."""

    typed: Path
    root: Path
    listing: Listing
    patient: str
    folder: Path | None  # As `Entry.patient_folder`.
    notes: tuple[str, ...]


def open_recordings(
    data: Sequence[PathLike],
    read_options: ReadOptions,
    check: Callable[[Recording], object],
    progress: Progress = silent,
    *,
    only: Collection[Path] | None = None,
    known: Callable[[Path, str], Recording | None] = lambda path, name: None,
) -> tuple[dict[str, Entry], list[Problem]]:
    """The recordings in `data` by name, in order of time, and a message for each unusable one.

    A recording is unusable if it does not open, or if `check` raises `InputError` for it; faulty
    labels stop nothing. Names are relative to each one's own DATA or, if two would then be alike,
    to the folder above them all. `only` limits the work to some files, and `known` gives the
    recording of a path and name that need not be opened again.
    """
    problems: list[Problem] = []
    found: dict[Path, _Found] = {}
    options = CohortOptions(read=read_options)
    for argument in data:
        try:
            for one in _find(argument, options, only):
                found.setdefault(normal_path(one.typed), one)
        except InputError as error:
            problems.append(Problem(str(argument), str(error)))
    names = [path.relative_to(one.root).as_posix() for path, one in found.items()]
    folders = {one.folder for one in found.values() if one.folder}
    same_folders = len({folder.name for folder in folders}) < len(folders)
    stems = {str(PurePath(name).with_suffix("")).casefold() for name in names}
    if same_folders or len(stems) < len(names):
        above = os.path.commonpath([one.root for one in found.values()])
        names = [path.relative_to(above).as_posix() for path in found]
        for path, one in found.items():
            if same_folders and one.folder:
                found[path] = one._replace(
                    patient=printable(one.folder.relative_to(above).as_posix())
                )

    opened: dict[frozenset[Path], tuple[str, Entry]] = {}
    for done, (name, one) in enumerate(zip(names, found.values(), strict=True), start=1):
        if only is not None and one.listing.path not in only:
            continue
        try:
            recording = known(one.listing.path, printable(name))
            entry = _entry(
                one, printable(name), recording or open_recording(one.typed, read_options)
            )
            check(entry.recording)
            # A shell pattern may name both the header and the data of one recording.
            opened.setdefault(frozenset(map(normal_path, entry.recording.files)), (name, entry))
        except InputError as error:
            kind: NoteKind = "waiting" if isinstance(error, NoSignalYet) else "skipped"
            problems.append(Problem(str(one.listing.path), Note(kind, str(error))))
        progress("Checking files", done, len(found))
    roots = {normal_path(Path(argument).expanduser()) for argument in data}
    entries = on_one_clock(with_people([entry for _, entry in opened.values()], roots))
    named = [(name, entry) for (name, _), entry in zip(opened.values(), entries, strict=True)]
    return dict(named[at] for at in in_order([entry for _, entry in named])), problems


def _find(
    argument: PathLike, options: CohortOptions, only: Collection[Path] | None
) -> list[_Found]:
    source = open_source(argument, options)
    notes: tuple[str, ...] = ()
    if source.kind != "table" and not source.recordings:
        raise InputError(f"{argument} holds no recording in a format that eegclf reads.")
    wanted = tuple(path for path in source.recordings if only is None or path in only)
    try:
        listed = (
            apply_layouts(replace(source, recordings=wanted))
            if wanted or source.kind == "table"
            else []
        )
        listings = {listing.path: listing for listing, _ in listed}
    except InputError as error:
        if source.kind == "table":
            raise
        listings, notes = {}, (f"Its patient is not taken from labels, which fail: {error}",)
    if source.kind == "table":
        typed = {path: path for path in listings}
        # A table may name files outside its own folder, and no name may start with "..".
        root = Path(os.path.commonpath([source.root, *(path.parent for path in typed)]))
    else:
        given, others = Path(argument).expanduser(), other_modalities(source.recordings)
        eeg = (path for path in source.recordings if path not in others)
        typed, root = {path: given / path.relative_to(source.path) for path in eeg}, source.root
    neighbours = patients_by_folder(listings.values())
    found = []
    for path in typed:
        listing = listings.get(path) or Listing(path, None)
        patient = printable(patient_of(listing, source, neighbours))
        folder = naming_folder(listing, source, neighbours, patient)
        found.append(_Found(typed[path], root, listing, patient, folder, notes))
    return found


def _entry(found: _Found, name: str, recording: Recording) -> Entry:
    listing, labels = found.listing, None
    with suppress(InputError):  # A label table may correct the header's start.
        labels = listing.labels and listing.labels(recording)
    # Labels that cannot be read may name several people, so nameless files are not joined.
    alone = listing.clip or bool(
        found.notes and found.patient == UNGROUPED and not recording._person.named
    )
    start = start_of(listing, labels, recording)
    entry = Entry(recording, name, "", found.patient, name, None, start, alone, found.notes)
    return replace(entry, patient_folder=found.folder)
