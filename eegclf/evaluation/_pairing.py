"""Each recording's true seizures, paired with a detector's SzCORE table."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from eegclf._core.files import read_json
from eegclf._core.messages import Progress, count, first_few, notes_by_text, some
from eegclf.datasets import CohortOptions, Entry, load_cohort
from eegclf.datasets._cohort import problems_error
from eegclf.datasets._events import read_events
from eegclf.datasets._layouts._bids import bids_patient
from eegclf.datasets._layouts._reviewed import is_output, reviewed_folder
from eegclf.datasets._load import refuse_consensus
from eegclf.datasets._review import EXPORTS, REVIEW_FILE
from eegclf.datasets._szcore import events_path
from eegclf.errors import InputError
from eegclf.recordings import Interval, find_recordings
from eegclf.recordings._formats import visible_files
from eegclf.recordings._stay import UNGROUPED
from eegclf.windows._intervals import subtract_intervals

_SUBJECT = re.compile(r"(?:^|[/_])(sub-[^_./]+)")
_LABEL_TABLE = re.compile(r"labels\.(csv|tsv|txt|xlsx|xlsm)", re.IGNORECASE)


@dataclass(frozen=True)
class Pairing:
    """One recording's reference, and the detector's table for it. Times are in seconds."""

    source: str  # the file that messages name
    patient: str
    seizures: tuple[Interval, ...]
    duration: float | None
    hypothesis: Path
    gaps_s: float = 0.0  # outside the unlabelled stretches
    segments: int = 1
    clip: bool = False
    unlabelled: tuple[Interval, ...] = ()


def pair_recordings(
    reference: Path, hypothesis: Path, options: CohortOptions, skip_bad: bool, progress: Progress
) -> tuple[list[Pairing], list[str]]:
    """The pairs of a reference that is a folder of event tables or labelled DATA, and notes."""
    if not hypothesis.is_dir():
        raise InputError(f"{hypothesis} is not a folder. Give the folder of a detector's tables.")
    given = _event_tables(_files(hypothesis, reference))
    has_tables = reference.is_dir() and not reviewed_folder(reference)
    files = _files(reference, hypothesis) if has_tables else {}
    expected = _event_tables(files)
    if expected and not _needs_recordings(reference, files):
        refuse_consensus(options)
        _require_partners({hypothesis: expected - given, reference: given - expected})
        pairs, notes = _pair_tables(reference, hypothesis, sorted(expected), options, progress)
        if is_output(reference):
            notes.append(
                f"{reference} holds a detector's alarms and no verdicts, so these figures are the "
                "agreement of two detectors, not accuracy. `eegclf review` makes labels of alarms."
            )
        return pairs, notes
    entries, notes = _labelled_entries(reference, options, skip_bad, progress)
    tables = _tables_of(entries, hypothesis, given)
    if unused := sorted(given - set(tables)):
        notes.append(f"Not scored, since {reference} has no labels for them: {some(unused)}.")
    pairs = [_pair_entry(entry, hypothesis / name) for name, entry in tables.items()]
    if partly := [pair.source for pair in pairs if pair.unlabelled]:
        notes.append(f"Unlabelled time, and the alarms in it, are left out of {some(partly)}.")
    return pairs, notes


def note_other_types(path: Path, types: Collection[str]) -> list[tuple[str, str]]:
    """A note on a table's event types that are neither seizure nor background."""
    ignored = [repr(kind) for kind in types if kind.lower() != "bckg"]
    return [(str(path), f"not counted as seizures: {some(ignored)}.")] if ignored else []


def _files(folder: Path, other: Path) -> dict[str, Path]:
    """The files in `folder` by relative path, outside `other` and a review's exports."""
    exports = {(path.parent / EXPORTS).resolve() for path in folder.rglob(REVIEW_FILE)}
    files = map(Path, visible_files(folder, {other.resolve(), *exports} - {folder.resolve()}))
    return {path.relative_to(folder).as_posix(): path for path in files}


def _event_tables(files: dict[str, Path]) -> set[str]:
    """A BIDS folder holds other tables too, of channels, scans and participants."""
    return {
        name
        for name, path in files.items()
        if path.suffix.lower() == ".tsv"
        and (path.stem.lower().endswith("events") or _is_szcore_table(path))
    }


def _is_szcore_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"eventtype" in file.readline(4096).lower()


def _needs_recordings(folder: Path, files: dict[str, Path]) -> bool:
    """Whether a folder has a label table, or a recording that no SzCORE table describes."""
    if any(_LABEL_TABLE.fullmatch(path.name) for path in files.values()):
        return True
    # A BIDS dataset whose signals were not fetched has dead links or empty files in their place.
    fetched = (path for path in find_recordings(folder) if path.is_file() and path.stat().st_size)
    return not all(_is_szcore_table(Path(events_path(path))) for path in fetched)


def _require_partners(missing: dict[Path, set[str]]) -> None:
    lines = []
    for folder, names in missing.items():
        lines += first_few([f"{folder} lacks {name}" for name in sorted(names)])
    if lines:
        raise InputError(
            "Tables are paired by their relative paths, and some have no partner.\n"
            + "\n".join(lines)
            + "\nA recording without seizures or alarms still needs a table, with one bckg row."
        )


def _pair_tables(
    reference: Path, hypothesis: Path, names: list[str], options: CohortOptions, progress: Progress
) -> tuple[list[Pairing], list[str]]:
    pairs, remarks = [], []
    for done, name in enumerate(names, 1):
        path = reference / name
        table = read_events(path, pattern=options.seizure_pattern, encoding=options.read.encoding)
        if table.unnamed:
            raise InputError(f"{path} does not say what its events are. Add an eventType column.")
        duration = table.duration or _sidecar_duration(path)
        patient = bids_patient(_patient(name, options.patient_pattern))
        pair = Pairing(str(path), patient, table.seizures, duration, hypothesis / name)
        pairs.append(replace(pair, unlabelled=subtract_intervals(table.suspected, table.seizures)))
        remarks += note_other_types(path, table.other_types)
        remarks += [(str(path), note.replace(path.name, "it")) for note in table.notes]
        progress("Checking files", done, len(names))
    notes = notes_by_text(remarks)
    if any(pair.patient == UNGROUPED for pair in pairs):
        notes.append(
            "Tables with neither sub-XX in their path nor a folder count as one patient, "
            f"{UNGROUPED!r}."
        )
    return pairs, notes


def _sidecar_duration(table: Path) -> float | None:
    """`RecordingDuration` in the BIDS `_eeg.json` beside an events table."""
    sidecar = table.with_name(f"{table.stem.removesuffix('_events')}_eeg.json")
    facts = read_json(sidecar) if sidecar.is_file() else None
    duration = facts.get("RecordingDuration") if isinstance(facts, dict) else None
    if duration in (None, "n/a"):
        return None
    if type(duration) not in (int, float) or not 0 < duration < math.inf:
        raise InputError(f"{sidecar}: RecordingDuration is {duration!r}. Give a number of seconds.")
    # To SzCORE's two decimals. MNE-BIDS gives the last sample's time: 3599.996 s for an hour.
    return float(round(duration, 2))


def _patient(name: str, pattern: str | None) -> str:
    first, *rest = PurePosixPath(name).parts
    if rest and first.startswith("sub-"):
        return first
    if subject := _SUBJECT.search(name):
        return subject[1]
    if pattern and (found := re.search(pattern, name)):
        return found.groupdict().get("patient") or next(iter(found.groups()), None) or found[0]
    return first if rest else UNGROUPED


def _labelled_entries(
    reference: Path, options: CohortOptions, skip_bad: bool, progress: Progress
) -> tuple[list[Entry], list[str]]:
    cohort = load_cohort(reference, options, progress=progress)
    entries = [entry for entry in cohort.entries if entry.seizures is not None]
    if cohort.problems and not (skip_bad and entries):
        way_out = " Mend them, or go on without them with `skip_bad=True`." if entries else ""
        raise problems_error(cohort.problems, way_out)
    if not entries:
        raise InputError(
            f"{reference} has no labels to score against. Give a folder of SzCORE tables, a label "
            "table, or recordings with their labels."
        )
    notes = [*cohort.notes, *first_few([f"Skipped {one.message}" for one in cohort.problems])]
    if unlabelled := len(cohort.entries) - len(entries):
        notes.append(
            f"Left out for want of labels: {count(unlabelled, 'recording')}. If such files hold "
            'no seizure, say so with `unlabelled="seizure-free"`.'
        )
    notes += notes_by_text((entry.file, note) for entry in entries for note in entry.notes)
    return entries, notes


def _tables_of(entries: list[Entry], hypothesis: Path, given: set[str]) -> dict[str, Entry]:
    """The entries by their tables' names.

    `detect` names a table by the recording's path from its DATA, which may be any folder above
    the recording. So the table is the one that shares the longest ending with that path.
    """
    claims, missing = defaultdict(list), set()
    for entry in entries:
        parts = events_path(entry.recording.path or entry.file).parts
        endings = ["/".join(parts[first:]) for first in range(len(parts))]
        endings.append(events_path(entry.file).as_posix())  # A reviewed one may have been renamed.
        if name := next((ending for ending in endings if ending in given), None):
            claims[name].append(entry)
        else:
            missing.add(events_path(entry.file).as_posix())
    _require_partners({hypothesis: missing})
    for name, own in claims.items():
        if len(own) > 1:
            raise InputError(
                f"{hypothesis / name} could be the table of any of "
                f"{some(entry.file for entry in own)}. Lay the tables out as the recordings are."
            )
    return {name: own[0] for name, own in claims.items()}


def _pair_entry(entry: Entry, hypothesis: Path) -> Pairing:
    recording = entry.recording
    duration = round(recording.duration, 2)  # as an SzCORE table would give it
    gaps = subtract_intervals([(0, recording.duration)], [*recording.segments, *entry.unlabelled])
    return Pairing(
        source=entry.file,
        patient=entry.patient,
        # The entry's notes name those that were lost with the end of a truncated file.
        seizures=tuple(seizure for seizure in entry.seizures or () if seizure[0] < duration),
        duration=duration,
        hypothesis=hypothesis,
        gaps_s=sum(end - start for start, end in gaps),
        segments=len(entry.labelled),
        clip=entry.clip,
        unlabelled=entry.unlabelled,
    )
