"""DATA arguments -> a cohort.

Each DATA becomes a `DataSource`, the layouts give a `Listing` for each of its recordings, and each
listing is opened and its labels are checked, to give an `Entry` or a `Problem`.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union

from eegclf._core.files import PathLike
from eegclf._core.messages import (
    Progress,
    count,
    printable,
    silent,
    some,
)
from eegclf.datasets._annotations import (
    UnpairedMark,
    annotated_seizures,
)
from eegclf.datasets._cohort import Cohort, CohortOptions, Entry, Problem, is_grouped
from eegclf.datasets._label_checks import with_labels
from eegclf.datasets._layouts import LAYOUTS, _reviewed
from eegclf.datasets._layouts._table import unused_tables
from eegclf.datasets._listing import DataSource, Labels, Listing
from eegclf.datasets._patients import (
    naming_folder,
    on_one_clock,
    patient_notes,
    patient_of,
    patients_by_folder,
    without_false_starts,
)
from eegclf.datasets._people import with_people
from eegclf.datasets._stays import ReadLabels, across_files
from eegclf.datasets._tables import TABLE_SUFFIXES
from eegclf.datasets._vocabulary import looks_misdecoded
from eegclf.errors import InputError
from eegclf.recordings import Recording, find_recordings, open_recording
from eegclf.recordings._formats import header_file
from eegclf.recordings._stay import UNGROUPED, in_order

if TYPE_CHECKING:
    from mne.io import BaseRaw

Data = PathLike | Sequence[PathLike]
LabelledData: TypeAlias = Union[PathLike, "BaseRaw", Sequence[Union[PathLike, "BaseRaw"]]]

_RAW = "Raw"

_OLD_SPREADSHEETS = (".xls", ".ods", ".numbers")
# Each suggestion for a wrong file name searches a whole folder.
_MOST_SUGGESTIONS = 20


class _Opened(NamedTuple):
    """An entry without its labels, which have yet to be checked against its stay."""

    entry: Entry
    labels: ReadLabels
    layout: str


def load_cohort(
    data: LabelledData, options: CohortOptions | None = None, *, progress: Progress = silent
) -> Cohort:
    """The recordings of one or several folders, label tables or single recordings.

    Only headers and labels are read. A file that cannot be used becomes one of the cohort's
    `problems`; `InputError` is raised only where a whole DATA is unusable.

    Parameters
    ----------
    data : path, mne.io.Raw, or a sequence of them
        Folders, reviewed folders, label tables or recordings. Together they make one cohort. The
        seizures of a Raw are in its annotations; its patient is `info["subject_info"]["his_id"]`.
    options : CohortOptions, default=None
        How recordings, patients and labels are read. None takes the defaults.
    progress : callable, optional
        Called with the task, the steps finished and the steps in all.

    Returns
    -------
    Cohort
        Labelled and unlabelled recordings; `Cohort.for_training` keeps the labelled ones.

    Examples
    --------
    >>> cohort = load_cohort("eeg")
    >>> cohort.layouts, cohort.problems
    ({'eeg': 'label table'}, ())
    >>> entry = cohort.entries[0]
    >>> entry.patient, entry.file, len(entry.seizures)
    ('sim01', 'sim01/sim01_01.edf', 1)
    """
    return read_cohort(data, options or CohortOptions(), progress, refuse_idle=True)


def read_cohort(
    data: LabelledData, options: CohortOptions, progress: Progress, *, refuse_idle: bool
) -> Cohort:
    """As `load_cohort`. The options of a stored result may have no effect, and still must open."""
    items = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    paths = [item for item in items if isinstance(item, str | os.PathLike)]
    raws = [item for item in items if not isinstance(item, str | os.PathLike)]
    if not items:
        raise InputError("No DATA given. Name a recording, a label table or a folder.")
    sources = _named(_open_sources(paths, options))
    listed = _list_all(sources)
    if refuse_idle:
        _refuse_idle(options, listed)
    neighbours = patients_by_folder(listing for listing, _, _ in listed)
    opened: list[_Opened | Problem] = []
    failed = 0
    for done, (listing, layout, source) in enumerate(listed, start=1):
        suggest = failed < _MOST_SUGGESTIONS
        opened.append(
            _open_entry(
                listing, layout, source, neighbours, several=len(sources) > 1, suggest=suggest
            )
        )
        failed += isinstance(opened[-1], Problem)
        progress("Checking files", done, len(listed))
    opened += [_raw_entry(raw, f"{_RAW} {n}", options) for n, raw in enumerate(raws, start=1)]

    notes = [note for source in sources for note in source.notes]
    notes += [note for source in sources for note in _reviewed.unused_review_notes(source, sources)]
    # A reviewed folder holds verdicts, also if another one lists all its recordings.
    layouts: dict[str, dict[str, None]] = {
        source.dataset: {_reviewed.LAYOUT: None} if _reviewed.is_output(source.path) else {}
        for source in sources
    }
    layouts |= {_RAW: {"annotations": None}} if raws else {}
    good = [one for one in opened if isinstance(one, _Opened)]
    roots = {source.root for source in sources if source.kind != "recording"}
    named = with_people([one.entry for one in good], roots, options.patient_by)
    dated = without_false_starts(on_one_clock(named), notes)
    labels = across_files(dated, [one.labels for one in good], options.seizure_pattern)
    entries, problems = [], [one for one in opened if isinstance(one, Problem)]
    datasets, bare = list(layouts), []
    for at in sorted(in_order(dated), key=lambda at: datasets.index(dated[at].dataset)):
        try:
            entries.append(with_labels(dated[at], labels[at], good[at].layout, options))
        except InputError as error:
            problems.append(Problem(dated[at].file, printable(str(error)), dated[at].patient))
        else:
            if getattr(labels[at], "seizures", None) is None:
                bare.append(dated[at].file)
            elif entries[-1].seizures is not None:
                layouts[dated[at].dataset][good[at].layout] = None
    if bare:
        notes += _table_hints(sources)
        if options.unlabelled == "seizure-free":
            notes.append(f"Declared seizure-free, {count(len(bare), 'recording')}: {some(bare)}.")
    return Cohort(
        entries=tuple(entries),
        layouts={name: " + ".join(found) or "no labels" for name, found in layouts.items()},
        grouped=is_grouped(entries),
        notes=tuple(dict.fromkeys([*notes, *patient_notes(entries)])),
        problems=tuple(problems),
    )


def tested_datasets(
    data: Sequence[PathLike], test_data: Sequence[PathLike], options: CohortOptions
) -> tuple[str, ...]:
    """The `Entry.dataset` names that `test_data` gets in a cohort of `[*data, *test_data]`.

    Raises `InputError` if the two share a file, or would merge into one dataset.
    """
    sides = [_open_sources(paths, options) for paths in (data, test_data)]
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
    return tuple(source.dataset for source in _named([*sides[0], *sides[1]])[len(sides[0]) :])


def normal_path(path: Path) -> Path:
    """Without "..", but with links kept: labels lie beside a link, not beside its target."""
    return Path(os.path.normpath(path.absolute()))


def _open_sources(data: Sequence[PathLike], options: CohortOptions) -> list[DataSource]:
    """A source for each DATA. Single recordings of one folder, as from `*.edf`, make one."""
    sources: dict[tuple[str, Path], DataSource] = {}
    for source in (open_source(item, options) for item in data):
        key = source.kind, source.path if source.kind == "table" else source.root
        first = sources.get(key, source)
        recordings = dict.fromkeys((*first.recordings, *source.recordings))
        sources[key] = replace(first, recordings=tuple(recordings))
    return list(sources.values())


def open_source(data: PathLike, options: CohortOptions) -> DataSource:
    """A folder, a label table or a single recording, with the recordings that it offers."""
    path = normal_path(Path(data).expanduser())
    if not os.path.lexists(path):
        raise InputError(f"{data} does not exist. Name a recording, a label table or a folder.")
    path = _reviewed.reviewed_folder(path) or path
    if path.is_dir():
        return DataSource("folder", path, path, tuple(find_recordings(path)), options)
    if path.suffix.lower() in _OLD_SPREADSHEETS:
        raise InputError(f"{data}: this kind of spreadsheet is not read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        others = find_recordings(path.parent) if options.unlabelled == "seizure-free" else []
        return DataSource("table", path, path.parent, tuple(others), options)
    return DataSource("recording", path, path.parent, (path,), options)


def _named(sources: Sequence[DataSource]) -> list[DataSource]:
    """The sources with distinct `dataset` names: their folders', longer where two are equal."""
    names = [source.root.name or "data" for source in sources]
    for depth in range(1, max((len(source.path.parts) for source in sources), default=0) + 1):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else "/".join(source.path.parts[-depth:])
            for name, source in zip(names, sources, strict=True)
        ]
    return [replace(s, dataset=printable(name)) for s, name in zip(sources, names, strict=True)]


def _list_all(sources: list[DataSource]) -> list[tuple[Listing, str, DataSource]]:
    """Each recording's listing, layout and source, once even if several DATA reach the file."""
    outputs = [source for source in sources if _reviewed.is_output(source.path)]
    listed = [(found, _reviewed.LAYOUT, own) for found, own in _reviewed.list_reviews(outputs)]
    reviewed = {listing.path for listing, _, _ in listed if not listing.fault}
    for source in (source for source in sources if source not in outputs):
        found = apply_layouts(source)
        listed += [(listing, layout, source) for listing, layout in found]
        if twice := [source.relative(one.path) for one, _ in found if one.path in reviewed]:
            source.notes.append(f"Labelled by the review, not by {source.path}: {some(twice)}.")
    listed.sort(key=lambda item: sources.index(item[2]))
    rank = [_reviewed.LAYOUT, *LAYOUTS].index
    best: dict[Path, Listing] = {}
    for listing, _, _ in sorted(listed, key=lambda item: (rank(item[1]), item[2].kind != "table")):
        if not listing.fault:
            best.setdefault(listing.path, listing)
    return [item for item in listed if item[0].fault or best[item[0].path] is item[0]]


def _refuse_idle(options: CohortOptions, listed: Sequence[tuple[Listing, str, DataSource]]) -> None:
    layouts = {layout for _, layout, _ in listed}
    if "Helsinki" not in layouts:
        refuse_consensus(options)
    # A reviewed recording's listing has its patient already, perhaps from the pattern.
    searched = _reviewed.LAYOUT in layouts or any(one.patient is None for one, _, _ in listed)
    if options.patient_pattern and not searched:
        raise InputError(
            "`patient_pattern=` has no effect, since it is used only for files whose labels name "
            "no patient, and there are none. Drop it, or change the patients in the labels."
        )


def refuse_consensus(options: CohortOptions) -> None:
    """For labels that are not Helsinki's."""
    if options.consensus != CohortOptions.consensus:
        raise InputError(
            "`consensus=` has no effect, since no labels are read from the Helsinki experts' "
            "annotations_2017_*.csv. Drop it."
        )


def apply_layouts(source: DataSource) -> list[tuple[Listing, str]]:
    """The listings of a source by path, each from the first layout that recognises the file."""
    found: list[tuple[Listing, str]] = []
    real_path = cache(_real_path)
    named: dict[Path, Listing] = {}
    for name, layout in LAYOUTS.items():
        listings = list(layout(source))
        found += [
            (_as_named(one, named.get(one.path)), name)
            for one in listings
            if one.labels and not one.names_only
        ]
        named |= {one.path: one for one in listings if one.names_only}
        taken = {real_path(listing.path) for listing in listings}
        left = [path for path in source.recordings if real_path(path) not in taken]
        source = replace(source, recordings=(*left, *(o.path for o in listings if o.names_only)))
    if not found:
        raise InputError(
            f"{source.path} holds no recordings. eegclf reads EDF, BDF, FIF, BrainVision, "
            "EEGLAB, Nihon Kohden, Persyst and Nicolet files."
            + "".join(f" {note}" for note in _reviewed.unused_review_notes(source, ()))
        )
    return sorted(found, key=lambda item: item[0].path)


def _as_named(listing: Listing, named: Listing | None) -> Listing:
    """A listing with the patient, the session and the start that a table gives its file."""
    if named is None:
        return listing

    def labels(recording: Recording) -> Labels:
        assert named.labels is not None
        assert listing.labels is not None
        start, own = named.labels(recording).start, listing.labels(recording)
        return replace(own, start=start or own.start)

    patient, session = named.patient or listing.patient, named.session or listing.session
    return replace(
        listing, labels=labels, patient=patient, session=session, file=named.file, where=named.where
    )


def _real_path(path: Path) -> str:
    """The same for each link to a recording, and for each of its files (x.eeg, x.vhdr)."""
    with suppress(InputError, OSError):
        path = header_file(path)
    return os.path.realpath(path)


def _open_entry(
    listing: Listing,
    layout: str,
    source: DataSource,
    neighbours: dict[Path, set[str]],
    *,
    several: bool,
    suggest: bool,
) -> _Opened | Problem:
    assert listing.labels is not None
    file = printable(listing.file or source.relative(listing.path))
    if listing.fault:
        return Problem(file, printable(listing.fault), listing.patient)
    patient, read = None, listing.read
    if read and source.options.read.pairs:
        read = replace(read, pairs=source.options.read.pairs)
    try:
        patient = printable(patient_of(listing, source, neighbours))
        if listing.where is not None and not os.path.isfile(listing.path):  # noqa: PTH113
            raise _missing(listing, source, file, suggest=suggest)
        recording = open_recording(listing.path, read or source.options.read)
        labels = _read_labels(listing.labels, recording)
    except InputError as error:
        return Problem(file, printable(str(error)), patient)
    session = printable(listing.session or (f"{source.dataset}/{file}" if several else file))
    start = start_of(listing, labels, recording)
    entry = Entry(recording, file, source.dataset, patient, session, None, start, listing.clip)
    folder = naming_folder(listing, source, neighbours, patient)
    return _Opened(replace(entry, read=read, patient_folder=folder), labels, layout)


def _read_labels(read: Callable[[Recording], Labels], recording: Recording) -> ReadLabels:
    try:
        return read(recording)
    except UnpairedMark as error:
        return error


def start_of(listing: Listing, labels: ReadLabels | None, recording: Recording) -> datetime | None:
    """The start that the labels give, else the header's unless its database falsifies dates."""
    given = labels.start if isinstance(labels, Labels) else None
    return given or (recording.start if listing.dated else None)


def _raw_entry(raw: "BaseRaw", name: str, options: CohortOptions) -> _Opened | Problem:
    if not hasattr(raw, "n_times"):
        raise InputError(f"DATA is paths or mne.io.Raw objects, not {type(raw).__name__}.")
    patient = printable((raw.info["subject_info"] or {}).get("his_id", ""))
    if patient in ("", "X"):  # EDF+ writes X for unknown.
        patient = {"file": name, "data": _RAW}.get(options.patient_by, UNGROUPED)
    try:
        recording = replace(open_recording(raw, options.read), name=name)
    except InputError as error:
        return Problem(name, printable(str(error).replace("mne.io.Raw", name, 1)), patient)
    labels = _read_labels(partial(annotated_seizures, pattern=options.seizure_pattern), recording)
    entry = Entry(recording, name, _RAW, patient, name, None, recording.start)
    return _Opened(entry, labels, "annotations")


def _missing(listing: Listing, source: DataSource, file: str, *, suggest: bool) -> InputError:
    path, hint = listing.path, ""
    if looks_misdecoded(file):
        hint = " If the table is in another code page, name that with `encoding=`."
    elif suggest:
        elsewhere = [other for other in source.recordings if other.name == path.name]
        beside = [other.name for other in path.parent.glob("*.*") if other.suffix == path.suffix]
        nearest = elsewhere or [*map(path.with_name, get_close_matches(path.name, beside, n=1))]
        hint = f" Did you mean {source.relative(nearest[0])}?" if nearest else ""
    return InputError(
        f"{listing.where}: the recording {file} does not exist.{hint} "
        "Paths start from the table's folder."
    )


def _table_hints(sources: list[DataSource]) -> list[str]:
    given = [source.path for source in sources]
    return [
        f"To use the label table {path}, give it as DATA or name it labels{path.suffix}."
        for source in sources
        if source.kind == "folder"
        for path in unused_tables(source.root)
        if path not in given
    ]
