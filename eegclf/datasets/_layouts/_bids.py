"""BIDS and SzCORE: `sub-*_eeg.edf`, with its `*_events.tsv` and `*_scans.tsv`."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from eegclf._core.delimited import split_rows
from eegclf._core.messages import count, seconds, some
from eegclf.datasets._annotations import annotated_seizures
from eegclf.datasets._cohort import CohortOptions
from eegclf.datasets._events import EventTable, iso_time, read_events
from eegclf.datasets._layouts._chbmit import person_of_case
from eegclf.datasets._listing import DataSource, Labels, Listing, Span, read_text
from eegclf.datasets._szcore import events_path
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.recordings._bids import bids_sidecars
from eegclf.recordings._header import real_start

_SUBJECT = re.compile(r"(sub-[a-zA-Z0-9+]+)(?:_(ses-[a-zA-Z0-9+]+))?(?=_|$)")
_NOT_RAW = frozenset({"derivatives", "sourcedata"})
_BRAIN = ("eeg", "ieeg", "meg")
_MODALITIES = frozenset(
    {"ieeg", "meg", "ecg", "ekg", "emg", "eog", "mov", "motion", "physio", "stim", "nirs", "beh"}
)
# BIDS shifts dates to 1925 or earlier, and keeps their intervals. pandas holds none before 1678.
_YEARS = range(1678, 2262)
_SAME_LENGTH_S = 2.0

_Scans = dict[str, datetime]


def list_recordings(source: DataSource) -> Iterator[Listing]:
    """Recordings with a BIDS name, and any others that have an events table."""
    derived, others = 0, other_modalities(source.recordings)
    scans = cache(partial(_read_scans, source))
    for path in source.recordings:
        named = _SUBJECT.match(path.stem)
        if _is_derived(path, source):
            derived += 1
            yield Listing(path, None)
        elif path in others:
            yield Listing(path, None)
        elif _events_tables(path) or (named and _suffix(path) in _BRAIN):
            patient, session = _ids(named, source) if named else (None, None)
            start, dated = _scan_time(path, scans) if named else (None, True)
            labels = partial(_labels, path, source.options, start, dated)
            yield Listing(path, labels, patient, session, dated=dated)
    if derived:
        copies = count(derived, "recording")
        source.notes.append(f"Ignored under derivatives/ and sourcedata/: {copies}.")
    if others:
        kinds = some(sorted(set(map(_suffix, others))))
        source.notes.append(f"Ignored, as not scalp EEG ({kinds}): {count(len(others), 'file')}.")


def other_modalities(paths: Sequence[Path]) -> set[Path]:
    """The files whose BIDS names are those of other signals, where some others are EEG."""
    named = [path for path in paths if _SUBJECT.match(path.stem)]
    if not any(_suffix(path) == "eeg" for path in named):
        return set()
    return {p for p in named if _suffix(p) != "eeg" and _suffix(p) in (*_MODALITIES, p.parent.name)}


def _suffix(path: Path) -> str:
    """The last part of a BIDS name, which gives the kind of signal; "" if there is one part."""
    head, _, suffix = path.name.partition(".")[0].rpartition("_")
    return suffix if head and "-" not in suffix else ""


def _is_derived(path: Path, source: DataSource) -> bool:
    """Whether a file lies where a BIDS dataset keeps other versions of its recordings."""
    return any(
        folder.name in _NOT_RAW and any(folder.parent.glob("sub-*/"))
        for folder in source.folders_of(path)[:-1]
    )


def patient_in_name(path: Path) -> str | None:
    """The person whom a BIDS file name gives."""
    return bids_patient(named[1]) if (named := _SUBJECT.match(path.stem)) else None


def bids_patient(subject: str) -> str:
    """The person that a subject is: in a copy of CHB-MIT, sub-chb21 is sub-chb01."""
    case = subject.removeprefix("sub-").lower()
    return subject if person_of_case(case) == case else subject[:-2] + person_of_case(case)[-2:]


def _ids(named: re.Match[str], source: DataSource) -> tuple[str, str | None]:
    """The patient and the session, which two subjects who are one person do not share."""
    subject, session = named.groups()
    if (patient := bids_patient(subject)) == subject:
        return subject, session
    source.notes.append(f"{subject} is the same person as {patient}, as in CHB-MIT.")
    return patient, session and f"{subject}_{session}"


def _scan_time(path: Path, scans: Callable[[Path], _Scans]) -> tuple[datetime | None, bool]:
    """The start in `scans.tsv`, and whether another date may stand in where it gives none.

    A header's date cannot be compared with the shifted dates of the table's other recordings.
    """
    tables = [scans(table) for table in bids_sidecars(path, "scans.tsv")]
    name = path.name.partition(".")[0]
    start = next((times[name] for times in tables if name in times), None)
    return start, not any(time.year <= 1925 for times in tables for time in times.values())


def _read_scans(source: DataSource, path: Path) -> _Scans:
    """`acq_time` by file name without its extension. Faults become notes on the source."""
    try:
        lines = split_rows(read_text(path, source.options.read.encoding), "\t")
    except InputError as error:
        source.notes.append(f"Start times are not read. {error}")
        return {}
    header = [name.lower() for name in lines[0][1]] if lines else []
    times, faulty = {}, []
    for line, cells in lines[1:]:
        row = dict(zip(header, cells, strict=False))
        text = row.get("acq_time", "")
        time = iso_time(text) if ":" in text else None
        if time is not None and time.year in _YEARS:
            times[PureWindowsPath(row.get("filename", "")).name.partition(".")[0]] = time
        elif text.lower() not in ("", "n/a"):
            faulty.append(str(line))
    if faulty:
        source.notes.append(
            f"{source.relative(path)}, line {some(faulty)}: acq_time is not used. Write it as "
            "2019-03-04T21:30:00."
        )
    return times


def _events_tables(path: Path) -> list[Path]:
    """The events tables that apply to a recording, nearest first."""
    own = Path(events_path(path))
    return [own] if os.path.lexists(own) else bids_sidecars(path, "events.tsv")


def _labels(
    path: Path, options: CohortOptions, start: datetime | None, dated: bool, recording: Recording
) -> Labels:
    tables = _events_tables(path)
    if not tables:
        return replace(annotated_seizures(recording, options.seizure_pattern), start=start)
    file = tables[0]
    for rival in tables[1:]:
        more_general = set(rival.name.split("_")) < set(file.name.split("_"))
        if rival.parent == file.parent and not more_general:
            raise InputError(f"{file} and {rival.name} both apply to {path.name}. Keep one.")
    table = read_events(
        file,
        pattern=options.seizure_pattern,
        encoding=options.read.encoding,
        sidecars=bids_sidecars(path, "events.json") or None,
    )
    if start is None and dated:
        is_real = table.start and real_start(table.start.replace(tzinfo=None))
        start = recording.start or (table.start if is_real else None)
    if table.unnamed:
        note = (
            f"{file.name} does not say what its events are, so it labels nothing. If they are "
            'seizures, add a trial_type column, or match every row with `seizure_pattern="."`.'
        )
        return Labels(
            annotated_seizures(recording, options.seizure_pattern).seizures, (note,), start
        )
    seizures = (Span(max(onset, 0), end, str(file)) for onset, end in table.seizures if end > 0)
    notes = (*table.notes, *_notes(table, file, path, recording))
    described = table.duration or math.inf
    beyond = [(described, math.inf)] if recording.duration - described > _SAME_LENGTH_S else []
    suspected = (*table.suspected, *beyond)
    return Labels(tuple(seizures), notes, start, types=table.types, suspected=suspected)


def _notes(table: EventTable, file: Path, path: Path, recording: Recording) -> Iterator[str]:
    if not (table.seizures or table.suspected) and any(
        kind.lower() != "bckg" for kind in table.other_types
    ):
        yield (
            f"No event type in {file.name} names a seizure, so the file counts as seizure-free. "
            "If one does, match it with `seizure_pattern=`."
        )
    if table.seizures and file.parent != path.parent:
        yield f"Its seizures are inherited from {file.name}, in a folder above it."
    if early := [seconds(onset) for onset, _ in table.seizures if onset < 0]:
        yield f"Seizures that start before the recording count only from 0 s: at {some(early)}."
    if table.duration and abs(table.duration - recording.declared_duration) > _SAME_LENGTH_S:
        yield (
            f"{file.name} describes {seconds(table.duration)}, but the recording lasts "
            f"{seconds(recording.declared_duration)}. Check that they belong together."
        )
