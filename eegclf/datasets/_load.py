"""DATA arguments -> one cohort."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PurePath

from eegclf._core.files import PathLike
from eegclf._core.messages import Progress, count, printable, silent, some
from eegclf.datasets._cohort import Cohort, Entry, Problem, is_grouped
from eegclf.datasets._layouts import LAYOUTS
from eegclf.datasets._layouts._table import unused_tables
from eegclf.datasets._listing import Listing, Source
from eegclf.datasets._options import CohortOptions
from eegclf.datasets._patients import (
    false_start_notes,
    patient_notes,
    patient_of,
    patients_by_folder,
    without_false_starts,
)
from eegclf.datasets._seizures import place_seizures, uncounted_mark_notes
from eegclf.datasets._sources import dataset_names, open_source, open_sources
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording, header_file, open_recording

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class _Claim:
    """A listing, with the layout that made it and the DATA that it belongs to."""

    listing: Listing
    layout: str
    source: Source
    dataset: str

    @property
    def file(self) -> str:
        return self.listing.file or self.source.relative(self.listing.path)


def load_cohort(
    data: Data, options: CohortOptions | None = None, *, progress: Progress = silent
) -> Cohort:
    """The recordings of one or several folders, label tables or single recordings.

    Only headers and labels are read. A file that cannot be used becomes one of the cohort's
    `problems`; `InputError` is raised only where a whole DATA is unusable.
    """
    options = options or CohortOptions()
    paths = [data] if isinstance(data, str | os.PathLike) else list(data)
    if not paths:
        raise InputError("No DATA given. Name a recording, a label table or a folder.")
    sources = open_sources(paths, options)
    names = [printable(name) for name in dataset_names(sources)]
    notes: list[str] = []
    claims = _once_each(
        [claim for pair in zip(sources, names, strict=True) for claim in _claims(*pair, notes)]
    )
    neighbours = patients_by_folder(claim.listing for claim in claims)
    entries, problems = [], []
    layouts: dict[str, dict[str, None]] = {name: {} for name in names}
    for done, claim in enumerate(claims, start=1):
        result = _open(claim, neighbours, several=len(sources) > 1)
        if isinstance(result, Problem):
            problems.append(result)
        else:
            entries.append(result)
            if result.seizures is not None:
                layouts[claim.dataset][claim.layout] = None
        progress("Checking files", done, len(claims))
    if any(entry.seizures is None for entry in entries):
        notes += _table_hints(sources)
    if options.unlabelled == "seizure-free":
        entries = _declared_free(entries, notes)
    dated = without_false_starts(entries)
    notes += false_start_notes(entries, dated)
    return Cohort(
        entries=tuple(dated),
        layouts={name: " + ".join(found) or "no labels" for name, found in layouts.items()},
        grouped=is_grouped(entries),
        notes=tuple(dict.fromkeys([*notes, *patient_notes(entries)])),
        problems=tuple(problems),
    )


def _claims(source: Source, dataset: str, notes: list[str]) -> Iterator[_Claim]:
    """Offer the recordings to each layout in turn; a layout's notes are added to `notes`."""
    found: list[tuple[Listing, str]] = []
    remaining, identity = source, cache(_identity)
    for name, layout in LAYOUTS.items():
        survey = layout(remaining)
        notes.extend(survey.notes)
        found.extend((listing, name) for listing in survey.listings)
        taken = [*(listing.path for listing in survey.listings), *survey.ignored]
        claimed = set(map(identity, taken))
        left = (path for path in remaining.recordings if identity(path) not in claimed)
        remaining = replace(remaining, recordings=tuple(left))
    if not found:
        raise InputError(
            f"{source.path} holds no recordings. eegclf reads EDF, BDF, FIF, BrainVision, "
            "EEGLAB, Nihon Kohden, Persyst and Nicolet files."
        )
    for listing, name in sorted(found, key=lambda item: item[0].path):
        yield _Claim(listing, name, source, dataset)


def _identity(path: Path) -> str:
    """The same for each link to a recording, and for each of its files (x.eeg, x.vhdr)."""
    with suppress(InputError, OSError):
        path = header_file(path)
    return os.path.realpath(path)


def _once_each(claims: list[_Claim]) -> list[_Claim]:
    """A file that several DATA reach (a folder, and its table) goes to the earliest layout."""
    rank = list(LAYOUTS).index
    best: dict[Path, _Claim] = {}
    for claim in sorted(claims, key=lambda c: (rank(c.layout), c.source.kind != "table")):
        best.setdefault(claim.listing.path, claim)
    return [claim for claim in claims if best[claim.listing.path] is claim]


def _open(claim: _Claim, neighbours: dict[Path, set[str]], *, several: bool) -> Entry | Problem:
    listing, file = claim.listing, printable(claim.file)
    patient = None
    try:
        patient = printable(patient_of(listing, claim.source, neighbours))
        if listing.where is not None and not os.path.isfile(listing.path):  # noqa: PTH113
            raise _missing(claim)
        recording = open_recording(listing.path, claim.source.options.read)
        labels = listing.labels(recording)
        seizures, notes = place_seizures(labels.seizures or (), recording, file)
    except InputError as error:
        return Problem(file, printable(str(error)), patient)
    if labels.seizures is not None:
        notes += uncounted_mark_notes(recording, seizures, claim.source.options.seizure_pattern)
    return Entry(
        recording=recording,
        file=file,
        dataset=claim.dataset,
        patient=patient,
        session=printable(listing.session or (f"{claim.dataset}/{file}" if several else file)),
        seizures=None if labels.seizures is None else seizures,
        start=labels.start or (recording.start if listing.dated else None),
        clip=listing.clip,
        notes=tuple(map(printable, (*labels.notes, *notes))),
    )


def _missing(claim: _Claim) -> InputError:
    path = claim.listing.path
    elsewhere = [other for other in claim.source.recordings if other.name == path.name]
    beside = [other.name for other in path.parent.glob("*.*") if other.suffix == path.suffix]
    nearest = elsewhere or [path.with_name(n) for n in get_close_matches(path.name, beside, n=1)]
    hint = f" Did you mean {claim.source.relative(nearest[0])}?" if nearest else ""
    return InputError(
        f"{claim.listing.where}: the recording {claim.file} does not exist.{hint} "
        "Paths start from the table's folder."
    )


def _table_hints(sources: list[Source]) -> list[str]:
    given = [source.path for source in sources]
    return [
        f"To use the label table {path}, give it as DATA or name it labels{path.suffix}."
        for source in sources
        if source.kind == "folder"
        for path in unused_tables(source.root)
        if path not in given
    ]


def _declared_free(entries: list[Entry], notes: list[str]) -> list[Entry]:
    files = [entry.file for entry in entries if entry.seizures is None]
    if files:
        notes.append(f"Declared seizure-free, {count(len(files), 'recording')}: {some(files)}.")
    return [replace(entry, seizures=entry.seizures or ()) for entry in entries]


def tested_datasets(
    data: Sequence[PathLike], test_data: Sequence[PathLike], options: CohortOptions
) -> tuple[str, ...]:
    """The `Entry.dataset` names that `test_data` gets in a cohort of `[*data, *test_data]`.

    Raises `InputError` if the two share a file, or would merge into one dataset.
    """
    sides = [open_sources(paths, options) for paths in (data, test_data)]
    trained, tested = (
        {path.resolve() for source in side for path in (source.path, *source.recordings)}
        for side in sides
    )
    if shared := trained & tested:
        raise InputError(f"{min(shared)} is in both `data` and `test_data`. Keep it in one.")
    loose = [{source.root for source in side if source.kind == "recording"} for side in sides]
    if shared := loose[0] & loose[1]:
        raise InputError(
            f"`data` and `test_data` both name single recordings of {min(shared)}, which make one "
            "dataset. Give each side a folder or a label table of its own."
        )
    return tuple(dataset_names([*sides[0], *sides[1]])[len(sides[0]) :])


def open_recordings(
    data: Sequence[PathLike],
    read_options: ReadOptions,
    check: Callable[[Recording], object],
    progress: Progress = silent,
) -> tuple[dict[str, Recording], list[str]]:
    """The recordings in `data` by relative name, each once, and a message for each unusable one.

    A recording is unusable if it does not open, or if `check` raises `InputError` for it. The
    labels in a folder are not read. Names are relative to each one's own DATA or, if two would
    then be alike, to the folder above them all.
    """
    problems: list[str] = []
    paths: dict[Path, Path] = {}
    roots: dict[Path, Path] = {}
    for argument in data:
        try:
            root, listed = _list_recordings(argument, CohortOptions(read=read_options), problems)
        except InputError as error:
            problems.append(str(error))
            continue
        for path in listed:
            paths.setdefault(_absolute(path), path)
            roots.setdefault(_absolute(path), root)
    names = [path.relative_to(root).as_posix() for path, root in roots.items()]
    if len({str(PurePath(name).with_suffix("")).casefold() for name in names}) < len(names):
        above = os.path.commonpath(list(roots.values()))
        names = [path.relative_to(above).as_posix() for path in roots]
    opened: dict[frozenset[Path], tuple[str, Recording]] = {}
    for done, (name, path) in enumerate(zip(names, paths.values(), strict=True), start=1):
        try:
            recording = open_recording(path, read_options)
            check(recording)
            # A shell pattern may name both the header and the data of one recording.
            opened.setdefault(frozenset(map(_absolute, recording.files)), (name, recording))
        except InputError as error:
            problems.append(str(error))
        progress("Checking files", done, len(paths))
    return dict(opened.values()), problems


def _list_recordings(
    argument: PathLike, options: CohortOptions, problems: list[str]
) -> tuple[Path, list[Path]]:
    """A folder above all recordings of one DATA, and their paths. A table's problems are added."""
    source = open_source(argument, options)
    if source.kind == "table":
        cohort = load_cohort(argument, options)
        problems.extend(problem.message for problem in cohort.problems)
        found = [entry.recording.path for entry in cohort.entries if entry.recording.path]
        # A table may name files outside its own folder, and no name may start with "..".
        return Path(os.path.commonpath([source.root, *(path.parent for path in found)])), found
    if not source.recordings:
        raise InputError(f"{argument} holds no recording in a format that eegclf reads.")
    typed = Path(argument).expanduser()  # Messages name a file as the user did.
    return source.root, [typed / path.relative_to(source.path) for path in source.recordings]


def _absolute(path: Path) -> Path:
    """Without "..", but with links kept: labels lie beside a link, not beside its target."""
    return Path(os.path.normpath(path.absolute()))
