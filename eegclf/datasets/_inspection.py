"""The quality check before a run: what each recording holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from eegclf._core.messages import Progress, seconds, silent, some
from eegclf.datasets._cohort import (
    Cohort,
    Entry,
    Problem,
    copies_among,
    lost_pair_notes,
    repeat_message,
    short_stretch_notes,
    unlabelled_notes,
)
from eegclf.datasets._stays import labelled_windows, seizures_by_file
from eegclf.datasets._vocabulary import meaning, names_seizure
from eegclf.errors import InputError
from eegclf.recordings import Interval, SignalQuality, check_signal
from eegclf.recordings._header import DAY_S
from eegclf.recordings._recording import clock_time
from eegclf.recordings._stay import UNGROUPED, Stay, find_stays
from eegclf.windows._intervals import total_seconds


@dataclass(frozen=True)
class Inspected:
    """One recording after the check."""

    entry: Entry
    windows: int
    seizure_windows: int | None  # None if the recording is unlabelled.
    quality: SignalQuality | None  # None if the signal was not read.
    # Each text, its count, and whether it names a seizure. Texts can hold a patient's name, so
    # they belong in no result or report.
    annotations: tuple[tuple[str, int, bool], ...]
    notes: tuple[str, ...]  # On its header, labels and signal.
    seizures: Sequence[Interval] = ()  # Those that start in it, whole.
    stay: int = 0  # Its stay's place in `Inspection.stays`.
    duplicate_of: str | None = None  # The `file` of the recording whose EEG it repeats.

    @property
    def recorded(self) -> float:
        """Seconds of signal, without the gaps."""
        return total_seconds(self.entry.recording.segments)

    @property
    def labelled(self) -> float:
        """Seconds of signal, without the gaps and the unlabelled stretches."""
        return total_seconds(self.entry.labelled)

    def clock_time(self, elapsed: float) -> str | None:
        """What the clock showed `elapsed` seconds into the recording; None if unknown."""
        recording = self.entry.recording
        clock = clock_time(recording, self.entry.start, elapsed)
        if clock and self.entry.start is None:
            since_midnight = (recording.clock or 0) + (recording.clock_seconds(elapsed) or 0)
            return f"day {since_midnight // DAY_S + 1:.0f} {clock}"
        return clock or None


@dataclass(frozen=True)
class Inspection:
    """The checked recordings, remarks on the cohort as a whole, and the files that failed."""

    recordings: tuple[Inspected, ...]
    stays: tuple[Stay, ...]  # Their `members` are places in `recordings`.
    notes: tuple[str, ...]
    problems: tuple[Problem, ...]


def inspect_cohort(
    cohort: Cohort,
    *,
    quick: bool = False,
    window: float = 10.0,
    step: float = 10.0,
    seizure_pattern: str | None = None,
    progress: Progress = silent,
) -> Inspection:
    """Check every recording. `quick` reads no signal, and so finds no faults or repeats in it."""
    entries, qualities, problems = [], [], list(cohort.problems)
    for done, entry in enumerate(cohort.entries, start=1):
        try:
            quality = None if quick else check_signal(entry.recording)
        except InputError as error:
            problems.append(Problem(entry.file, str(error), entry.patient))
        else:
            entries.append(entry)
            qualities.append(quality)
        if not quick:
            progress("Reading signals", done, len(cohort.entries))
    stays, by_place = find_stays(entries), {}
    for number, stay in enumerate(stays):
        tables = labelled_windows(stay, entries, window=window, step=step)
        for at, table, seizures in zip(
            stay.members, tables, seizures_by_file(stay, entries), strict=True
        ):
            item = _inspect(entries[at], qualities[at], table, window, seizure_pattern)
            by_place[at] = replace(
                item, seizures=seizures, stay=number, notes=item.notes + stay.notes
            )
    checked = [by_place[at] for at in range(len(entries))]
    labelled = tuple(entry for entry in entries if entry.seizures is not None)
    notes = [*cohort.notes, *unlabelled_notes(entries)]
    notes += lost_pair_notes(replace(cohort, entries=labelled or tuple(entries)))
    copies = {} if quick else copies_among(entries, progress)
    for copy, original in copies.items():
        checked[copy] = _as_repeat(checked[copy], entries[original])
    for original in sorted(set(copies.values())):
        files = (entries[copy].file for copy, of in copies.items() if of == original)
        notes.append(
            f"Present twice, a leak: the same EEG as {entries[original].file} is in {some(files)}."
        )
    return Inspection(tuple(checked), tuple(stays), tuple(notes), tuple(problems))


def _inspect(
    entry: Entry,
    quality: SignalQuality | None,
    windows: pd.DataFrame,
    window: float,
    pattern: str | None,
) -> Inspected:
    recording = entry.recording
    notes = [*recording.notes, *entry.notes, *(quality.notes if quality else ())]
    if windows.empty and not entry.unlabelled:
        notes.append(f"No windows: no stretch of it is as long as one window ({seconds(window)}).")
    notes += short_stretch_notes(entry, windows, window)
    seizure_windows = None if entry.seizures is None else int(windows["label"].sum())
    texts = Counter(annotation.text for annotation in recording.annotations)
    # "EEG onset" and "offset" name no seizure, and yet may be its edges.
    edges = {time for seizure in entry.seizures or () for time in seizure}
    used = {
        a.text
        for a in recording.annotations
        if a.onset in edges and meaning(a.text).subject not in ("other", "seizure")
    }
    annotations = ((t, n, t in used or names_seizure(t, pattern)) for t, n in texts.items())
    return Inspected(
        entry, len(windows), seizure_windows, quality, tuple(annotations), tuple(notes)
    )


def _as_repeat(item: Inspected, original: Entry) -> Inspected:
    """`item` marked as a copy. It gets a note only if it is filed under a patient."""
    filed = item.entry.patient != UNGROUPED
    notes = (*item.notes, repeat_message(item.entry, original)) if filed else item.notes
    return replace(item, duplicate_of=original.file, notes=notes)
