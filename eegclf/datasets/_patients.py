"""Patients where the layout names none, and checks on a cohort's ids and start times."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from eegclf._core.messages import printable, some
from eegclf.datasets._cohort import UNGROUPED_NOTE, Entry, is_grouped
from eegclf.datasets._layouts import _bids, _chbmit, _siena, _tuh
from eegclf.datasets._layouts._clips import CLASS_FOLDERS
from eegclf.datasets._listing import DataSource, Listing
from eegclf.errors import InputError
from eegclf.recordings._stay import UNGROUPED


def patients_by_folder(listings: Iterable[Listing]) -> dict[Path, set[str]]:
    """The patients that the layouts name in each folder and below it."""
    named: dict[Path, set[str]] = defaultdict(set)
    for listing in listings:
        if listing.patient is not None:
            for folder in listing.path.parents:
                named[folder].add(listing.patient)
    return dict(named)


def patient_of(listing: Listing, source: DataSource, neighbours: dict[Path, set[str]]) -> str:
    """The patient by the layout, the pattern, the file's name, its neighbours or its folder."""
    if listing.patient is not None:
        return listing.patient
    file = source.relative(listing.path)
    if source.options.patient_pattern is not None:
        return _matched(source.options.patient_pattern, file)
    for layout in (_bids, _chbmit, _siena, _tuh):
        if patient := layout.patient_in_name(listing.path):
            return str(patient)
    if source.options.patient_by == "file":
        return f"{source.dataset}/{file}"
    if source.options.patient_by == "data":
        return source.dataset
    if not listing.path.is_relative_to(source.root):
        return UNGROUPED
    inside = listing.path.parents[: file.count("/")]
    folders = [folder for folder in inside if folder.name.lower() not in CLASS_FOLDERS]
    # A file that a table leaves out must not become another patient under its folder's name.
    if named := next(filter(None, map(neighbours.get, folders)), None):
        return min(named) if len(named) == 1 else UNGROUPED
    return folders[-1].name if folders else UNGROUPED


def _matched(pattern: str, file: str) -> str:
    match = re.search(pattern, file)
    group = 0 if match is None or not match.groups() else match.re.groupindex.get("patient", 1)
    if match is None or not match[group]:
        raise InputError(
            f"{file}: `patient_pattern=` {pattern} finds no patient in this path. "
            "Widen the pattern."
        )
    return match[group]


def on_one_clock(entries: Sequence[Entry]) -> list[Entry]:
    """The entries with plain starts, which keep their true distances when the clocks change.

    A start with an offset from UTC takes that of its patient's file before it, unless a day lies
    between them.
    """
    placed = list(entries)
    stated = [(e.start, at) for at, e in enumerate(entries) if e.start and e.start.tzinfo]
    ends: dict[str, datetime] = {}
    for own, at in sorted(stated):
        entry, start = entries[at], own
        if (end := ends.get(entry.patient)) and own - end < timedelta(days=1):
            start = own.astimezone(end.tzinfo)
        ends[entry.patient] = start + timedelta(seconds=entry.recording.duration)
        note = f"Its clock times are in {start.tzname()}, like those of the file before it."
        notes = (*entry.notes, note) if start.utcoffset() != own.utcoffset() else entry.notes
        placed[at] = replace(entry, start=start.replace(tzinfo=None), notes=notes)
    return placed


def without_false_starts(entries: Sequence[Entry], notes: list[str]) -> list[Entry]:
    """The entries, less the start times that an anonymiser must have written; adds to `notes`.

    Those are the ones that two recordings of a patient share, or all recordings of a dataset,
    and those of a patient whose recordings overlap on a 1 January.
    """
    undated = _overlapping_at_new_year(entries)
    in_patient = Counter((entry.patient, entry.start) for entry in entries)
    in_dataset = Counter((entry.dataset, entry.start) for entry in entries)
    sizes = Counter(entry.dataset for entry in entries)
    dated = [
        replace(entry, start=None)
        if in_patient[entry.patient, entry.start] > 1
        or entry.patient in undated
        or 1 < in_dataset[entry.dataset, entry.start] == sizes[entry.dataset]
        else entry
        for entry in entries
    ]
    if files := [
        old.file for old, new in zip(entries, dated, strict=True) if old.start != new.start
    ]:
        notes.append(
            f"Start times that coincide look anonymised, and count as unknown: {some(files)}. "
            "Clock times in labels still count from them. A `start` column can give the true ones."
        )
    return dated


def _overlapping_at_new_year(entries: Sequence[Entry]) -> set[str]:
    """Anonymisers keep the time of day, and move all of a patient's dates to 1 January."""
    spans = defaultdict(list)
    for entry in entries:
        if entry.start is not None and (entry.start.month, entry.start.day) == (1, 1):
            middle = entry.start + timedelta(seconds=entry.recording.duration / 2)
            spans[entry.patient].append((entry.start, middle))
    sizes = Counter(entry.patient for entry in entries)
    return {
        patient
        for patient, its in spans.items()
        if len(its) == sizes[patient]
        and any(start < middle for (_, middle), (start, _) in pairwise(sorted(its)))
    }


def patient_notes(entries: Sequence[Entry]) -> list[str]:
    """Notes on patients who are unknown, in doubt, or in several datasets."""
    datasets: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        datasets[entry.patient].add(entry.dataset)
    notes = [entry.patient_doubt for entry in entries if entry.patient_doubt]
    if moved := [
        e.file
        for e in entries
        if e.patient_folder and e.patient != printable(e.patient_folder.name)
    ]:
        notes.append(
            f"Their headers or other labels, not their folders, say whose these are: {some(moved)}."
        )
    shared = sorted(name for name, found in datasets.items() if len(found) > 1)
    if shared := [name for name in shared if name != UNGROUPED]:
        notes.append(f"An id that occurs in several datasets is one person: {some(shared)}.")
    if not is_grouped(entries):
        notes.append(UNGROUPED_NOTE)
    return notes


def naming_folder(
    listing: Listing, source: DataSource, neighbours: dict[Path, set[str]], patient: str
) -> Path | None:
    """The folder that `patient` is called after, unless labels or a pattern name the patient."""
    named = listing.patient or source.options.patient_pattern
    if named or patient in neighbours.get(source.root, ()):
        return None
    inside = source.folders_of(listing.path)[::-1][1:]
    return next((folder for folder in inside if printable(folder.name) == patient), None)
