"""A cohort: recordings with their patients, sessions and seizures."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import pandas as pd

from eegclf._core.checks import check_choice, unknown_name
from eegclf._core.messages import Note, Progress, count, first_few, kind_of, seconds, silent, some
from eegclf._core.notebook import summary_html
from eegclf.datasets._duplicates import Visit, find_duplicates
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording
from eegclf.recordings._stay import UNGROUPED, find_stays
from eegclf.windows._intervals import subtract_from_each, total_seconds

Unlabelled = Literal["skip", "seizure-free"]
Consensus = Literal["all", "majority", "any"]
PatientBy = Literal["auto", "names", "headers", "file", "data"]
TypedSeizure = tuple[float, float, str]


class TableRow(NamedTuple):
    """A row of a label table: its seizure's (onset, end), if any, and each (heading, cell)."""

    seizure: tuple[float, float] | None
    cells: tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class CohortOptions:
    """Settings of `load_cohort`.

    Parameters
    ----------
    read : ReadOptions, default=ReadOptions()
        How each recording's channels and unit are read.
    patient_pattern : str, default=None
        A regular expression, searched in a recording's path under DATA where the layout names
        no patient. Its group `patient`, else its first group, else the whole match is the id.
    unlabelled : {"skip", "seizure-free"}, default="skip"
        Whether a recording without labels is left out of training, or declared seizure-free.
    consensus : {"all", "majority", "any"}, default="majority"
        How many of the Helsinki experts must mark a second as seizure.
    seizure_pattern : str, default=None
        A regular expression, searched in annotation texts in any case, that replaces the
        built-in words for a seizure.
    patient_by : {"auto", "names", "headers", "file", "data"}, default="auto"
        "auto" weighs labels and folders against the headers. "names" takes the former as they
        are spelled, and "headers" lets the latter overrule folders. Where labels name nobody,
        "file" makes each file a patient, and "data" each DATA.

    Examples
    --------
    >>> from eegclf.datasets import load_cohort
    >>> options = CohortOptions(unlabelled="seizure-free")
    >>> load_cohort("eeg", options).entries[0].patient
    'sim01'
    """

    read: ReadOptions = field(default_factory=ReadOptions)
    patient_pattern: str | None = None
    unlabelled: Unlabelled = "skip"
    consensus: Consensus = "majority"
    seizure_pattern: str | None = None
    patient_by: PatientBy = "auto"

    def __post_init__(self) -> None:
        check_choice("`unlabelled=`", self.unlabelled, get_args(Unlabelled))
        check_choice("`consensus=`", self.consensus, get_args(Consensus))
        check_choice("`patient_by=`", self.patient_by, get_args(PatientBy))
        _check_pattern("`patient_pattern=`", self.patient_pattern)
        _check_pattern("`seizure_pattern=`", self.seizure_pattern)


def as_options(message: str, *, cohort: bool = True) -> str:
    """`message` for a caller whose `options=` are `CohortOptions`, or else `ReadOptions`."""
    # The first kind of caller has a `pairs=` of its own, and the second cannot choose `channels=`.
    read = ReadOptions.__dataclass_fields__.keys() - {"pairs" if cohort else "channels"}

    def spelled(setting: re.Match[str]) -> str:
        given = f"{setting[1]}={setting[2] or '...'}"
        if setting[1] in read:
            given = f"{'read=' * cohort}ReadOptions({given})"
        elif not (cohort and setting[1] in CohortOptions.__dataclass_fields__):
            return setting[0]
        return f"`options=CohortOptions({given})`" if cohort else f"`options={given}`"

    return Note(kind_of(message), re.sub(r"`(\w+)=([^`]*)`", spelled, message))


@contextmanager
def advising_options(*, cohort: bool = True) -> Iterator[None]:
    """Put the message of an error `as_options`."""
    try:
        yield
    except InputError as error:
        error.args = (as_options(str(error), cohort=cohort),)
        raise


def _check_pattern(setting: str, pattern: str | None) -> None:
    if pattern == "":
        raise InputError(f"{setting} is empty. Give a regular expression, or leave it out.")
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{setting} {pattern!r} is not a regular expression: {error}.") from error


@dataclass(frozen=True)
class Entry:
    """One recording of a cohort.

    Attributes
    ----------
    recording : Recording
        The opened file.
    file : str
        As in the label table, else the path under DATA, with forward slashes.
    dataset : str
        The name of the DATA that it came from. (dataset, file) is unique.
    patient : str
        The patient's id, or "ungrouped" if it is unknown.
    session : str
        Recordings of a patient that share it are never split apart.
    seizures : tuple of (float, float), or None
        Sorted, disjoint (onset, end) in seconds. None if the file has no labels. Of a seizure that
        runs from one file of a stay into the next, each has its part.
    start : datetime or None
        The recording's date and time, if known.
    clip : bool
        Whether it is a short piece that is seizure, or normal, as a whole.
    notes : tuple of str
        Remarks on the labels. Those on the file itself are in `recording.notes`.
    unlabelled : tuple of (float, float)
        Sorted, disjoint (start, end) in seconds that are neither seizure nor normal, such as
        unreviewed time. They are left out of training and evaluation.
    read : ReadOptions or None
        How it was read, if it has options of its own, as a reviewed recording has.
    seizure_types : tuple of (float, float, str)
        The onset, end and type of each seizure whose label gives a type. They may overlap.
    patient_folder : Path or None
        The folder whose name is all that names its patient. Two such folders are never one stay.
    patient_doubt : str
        Why `patient` may be wrong, and how to settle that. Such an entry is not trained on.
    rows : tuple of (seizure, cells)
        Its rows in a label table: each one's (onset, end) or None, and every (heading, cell).
    """

    recording: Recording
    file: str
    dataset: str
    patient: str
    session: str
    seizures: tuple[tuple[float, float], ...] | None
    start: datetime | None = None
    clip: bool = False
    notes: tuple[str, ...] = ()
    unlabelled: tuple[tuple[float, float], ...] = ()
    read: ReadOptions | None = None
    seizure_types: tuple[TypedSeizure, ...] = ()
    patient_folder: Path | None = None
    patient_doubt: str = ""
    rows: tuple[TableRow, ...] = field(default=(), repr=False, compare=False)

    @property
    def labelled(self) -> tuple[tuple[float, float], ...]:
        """The recording's segments without the `unlabelled` stretches: (start, end) in seconds."""
        return subtract_from_each(self.recording.segments, self.unlabelled)


@dataclass(frozen=True)
class Problem:
    """Why a file cannot be used.

    Attributes
    ----------
    file : str
        As in `Entry.file`.
    message : str
        Names the file, the cause and the way out.
    patient : str or None
        The file's patient, if known.
    """

    file: str
    message: str
    patient: str | None = None


@dataclass(frozen=True)
class Cohort:
    """The recordings that could be read, and the problems of those that could not.

    Attributes
    ----------
    entries : tuple of Entry
        In the order of DATA, then patient by patient in order of time, or else by name.
    layouts : mapping of str to str
        The layouts recognised in each dataset.
    grouped : bool
        False if the patient of a labelled recording is unknown.
    notes : tuple of str
        Remarks on the cohort as a whole.
    problems : tuple of Problem
        One for each file that cannot be used.
    """

    entries: tuple[Entry, ...]
    layouts: Mapping[str, str]
    grouped: bool = True
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def pairs(self) -> tuple[str, ...]:
        """The channels that every recording gives, in the montage's order."""
        given = [entry.recording.pairs for entry in self.entries]
        return tuple(p for p in given[0] if all(p in pairs for pairs in given)) if given else ()

    @property
    def simulated(self) -> bool:
        """Whether any recording comes from the simulator."""
        return any(entry.recording.simulated for entry in self.entries)

    def for_training(
        self, *, skip_bad: bool = False, patients: Iterable[str] = (), progress: Progress = silent
    ) -> "Cohort":
        """The labelled recordings, of the given patients or of all, each present once.

        Parameters
        ----------
        skip_bad : bool, default=False
            Leave out the files that cannot be used; they stay listed in `problems`. Otherwise
            one `InputError` counts them, and lists the first twenty.
        patients : iterable of str, default=()
            The ids to keep. Empty keeps every patient.
        progress : callable, optional
            Called with the task, the steps finished and the steps in all.

        Returns
        -------
        Cohort
            Its `notes` say what was left out.

        Examples
        --------
        >>> from eegclf.datasets import load_cohort
        >>> cohort = load_cohort("eeg").for_training(patients=["sim02"])
        >>> {entry.patient for entry in cohort.entries}
        {'sim02'}
        """
        return self._for_training(skip_bad, patients, progress)

    def _for_training(
        self,
        skip_bad: bool,
        patients: Iterable[str],
        progress: Progress,
        alongside: Visit | None = None,
    ) -> "Cohort":
        chosen = self._of_patients([patients] if isinstance(patients, str) else list(patients))
        labelled = [entry for entry in chosen.entries if entry.seizures is not None]
        if doubts := dict.fromkeys(e.patient_doubt for e in labelled if e.patient_doubt):
            raise InputError("\n".join(first_few(list(doubts))))
        kept, repeats, copy_notes = _without_repeats(labelled, progress, alongside)
        problems = (*chosen.problems, *repeats)
        if problems and not (skip_bad and kept):
            way_out = " Mend them, or go on without them with `skip_bad=True`." if kept else ""
            raise problems_error(problems, way_out)
        if not kept:
            clues = [note for note in self.notes if kind_of(note) != "ungrouped"]
            raise InputError(" ".join((_NO_LABELS, *clues)))
        cohort = replace(self, entries=tuple(kept), grouped=is_grouped(kept), problems=problems)
        if not cohort.pairs:
            raise InputError(
                "The recordings have no channel in common. `eegclf inspect` lists each file's "
                "channels, and `rename=` gives them the same names."
            )
        notes = (
            *self.notes,
            *copy_notes,
            *unlabelled_notes(chosen.entries),
            *lost_pair_notes(cohort),
        )
        return replace(cohort, notes=tuple(dict.fromkeys(notes)))

    def __repr__(self) -> str:
        patients = count(len({entry.patient for entry in self.entries}), "patient")
        unusable = f"; {count(len(self.problems), 'file')} cannot be used" * bool(self.problems)
        return f"<Cohort: {count(len(self.entries), 'recording')} of {patients}{unusable}>"

    def _repr_html_(self) -> str:
        rows = [
            (e.patient, 1, _recorded_hours(e), len(e.seizures or ()), e.seizures is None)
            for e in self.entries
        ]
        columns = ["patient", "recordings", "hours", "seizures", "recordings without labels"]
        table = pd.DataFrame(rows, columns=columns).groupby("patient", as_index=False).sum()
        facts = {
            "Layouts": some(f"{name} ({layout})" for name, layout in self.layouts.items()),
            "Channels in all": some(self.pairs, most=24),
        }
        title = f"Cohort: {count(len(rows), 'recording')} of {count(len(table), 'patient')}"
        notes = [*(f"Cannot be used: {problem.message}" for problem in self.problems), *self.notes]
        return summary_html(title, facts, table, notes, simulated=self.simulated)

    def _of_patients(self, patients: list[str]) -> "Cohort":
        if not patients:
            return self
        known = {e.patient for e in self.entries} | {p.patient for p in self.problems if p.patient}
        for patient in patients:
            if patient not in known:
                raise InputError(unknown_name("patient", patient, sorted(known)))
        folded = {patient.casefold() for patient in patients}
        return replace(
            self,
            entries=tuple(entry for entry in self.entries if entry.patient in patients),
            problems=tuple(
                p for p in self.problems if not p.patient or p.patient.casefold() in folded
            ),
        )


SAY_WHOSE = (
    "Give each patient a folder, a `patient` column, or `patient_pattern=`. If each file is "
    'another patient, use `patient_by="file"`; if each DATA is one, `patient_by="data"`.'
)
UNGROUPED_NOTE = Note(
    "ungrouped",
    "Patients are unknown, so results are ungrouped, optimistic, and `run` takes only one stay. "
    + SAY_WHOSE,
)
_NO_LABELS = (
    "None of the recordings has labels. Annotate their seizures, put a labels.csv (file, patient, "
    "onset, duration) beside them, or give that table as DATA. If they hold no seizure, say so "
    'with `unlabelled="seizure-free"`.'
)


def _recorded_hours(entry: Entry) -> float:
    return total_seconds(entry.recording.segments) / 3600


def is_grouped(entries: Sequence[Entry]) -> bool:
    """Whether the patient of every labelled entry is known (of every entry, if none has labels)."""
    labelled = [entry for entry in entries if entry.seizures is not None]
    return all(entry.patient != UNGROUPED for entry in labelled or entries)


def require_patients(cohort: Cohort) -> None:
    """Refuse files of unknown patients, unless all files are one stay and so one person's."""
    unknown = [entry.file for entry in cohort.entries if entry.patient == UNGROUPED]
    if unknown and len(find_stays(cohort.entries)) > 1:
        raise InputError(
            f"It is not known whose these files are: {some(unknown)}. Taken for one person's, "
            f"they would give optimistic results. {SAY_WHOSE}"
        )


def problems_error(problems: Sequence[Problem], way_out: str = "") -> InputError:
    """One error that counts the problems, and lists the first twenty."""
    messages = list(dict.fromkeys(problem.message for problem in problems))
    if len(problems) == 1 and not way_out:
        return InputError(messages[0])
    head = f"{count(len(problems), 'file')} cannot be used.{way_out}"
    return InputError(
        "\n".join([head, *("- " + m.replace("\n", "\n  ") for m in first_few(messages, most=20))])
    )


def unlabelled_notes(entries: Sequence[Entry]) -> list[str]:
    """A note on the recordings that have no labels, if there are any."""
    bare = [entry for entry in entries if entry.seizures is None]
    stated = [entry.file for entry in bare if entry.unlabelled]
    notes = [f"Left out, since all their time is unlabelled: {some(stated)}."] if stated else []
    if not (files := [entry.file for entry in bare if not entry.unlabelled]):
        return notes
    return [
        *notes,
        f"Left out of training and evaluation for want of labels: {some(files)}. "
        'If such files hold no seizure, say so with `unlabelled="seizure-free"`.',
    ]


def short_stretch_notes(entry: Entry, windows: pd.DataFrame, window: float) -> list[str]:
    """A note on the stretches of a partly labelled recording that give none of its `windows`."""
    middles = windows["start"] + window / 2
    short = [
        seconds(start)
        for start, end in (entry.labelled if entry.unlabelled else ())
        if end - start < window and not middles.between(start, end).any()
    ]
    note = f"Labelled stretches too short for a window of {seconds(window)}: at {some(short)}."
    return [note] if short else []


def lost_pair_notes(cohort: Cohort) -> list[str]:
    """Notes on which files cost the cohort which channels."""
    lost: dict[tuple[str, ...], list[str]] = defaultdict(list)
    offered = dict.fromkeys(pair for entry in cohort.entries for pair in entry.recording.pairs)
    for pair in offered:
        lacking = tuple(e.file for e in cohort.entries if pair not in e.recording.pairs)
        if lacking:
            lost[lacking].append(pair)
    return [
        f"A run goes without {some(pairs, most=18)}: missing from {some(files)}."
        for files, pairs in lost.items()
    ]


def repeat_message(copy: Entry, original: Entry) -> str:
    """The message for a recording that is present twice."""
    return (
        f"{copy.recording.name} holds the same EEG as {original.recording.name}. A model would "
        "be tested on what it was trained on: remove one of the two."
    )


def copies_among(
    entries: Sequence[Entry], progress: Progress, alongside: Visit | None = None
) -> dict[int, int]:
    """For each entry that repeats another's EEG, its position and that of the one to keep."""
    recordings, patients = [e.recording for e in entries], [e.patient for e in entries]
    return find_duplicates(recordings, patients, progress=progress, alongside=alongside)


def _without_repeats(
    entries: list[Entry], progress: Progress, alongside: Visit | None
) -> tuple[list[Entry], list[Problem], list[str]]:
    """The originals, the copies that contradict theirs, and notes on the other copies."""
    copies = copies_among(entries, progress, alongside)
    problems, notes = [], []
    for copy, original in ((entries[i], entries[j]) for i, j in copies.items()):
        labels = attrgetter("patient", "seizures", "unlabelled")
        if labels(copy) == labels(original):
            notes.append(
                f"{copy.recording.name} is left out: it holds the same EEG as "
                f"{original.recording.name}, which would be a leak."
            )
        else:
            problems.append(Problem(copy.file, repeat_message(copy, original), copy.patient))
    return [entry for i, entry in enumerate(entries) if i not in copies], problems, notes
