"""The quality check before a run: what each recording holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from eegclf._core.messages import Progress, seconds, silent, some
from eegclf.datasets._cohort import (
    UNGROUPED,
    Cohort,
    Entry,
    Problem,
    lost_pair_notes,
    repeat_message,
    short_stretch_notes,
    unlabelled_notes,
)
from eegclf.datasets._duplicates import find_duplicates
from eegclf.datasets._vocabulary import meaning, names_seizure
from eegclf.errors import InputError
from eegclf.recordings import SignalQuality, check_signal
from eegclf.windows._labels import cut_labelled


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
    duplicate_of: str | None = None  # The `file` of the recording whose EEG it repeats.

    @property
    def recorded(self) -> float:
        """Seconds of signal, without the gaps."""
        return sum(end - start for start, end in self.entry.recording.segments)

    @property
    def labelled(self) -> float:
        """Seconds of signal, without the gaps and the unlabelled stretches."""
        return sum(end - start for start, end in self.entry.labelled)

    def clock_time(self, elapsed: float) -> str | None:
        """What the clock showed `elapsed` seconds into the recording; None if unknown."""
        moved = self.entry.recording.clock_seconds(elapsed)
        if moved is None:
            return None
        if self.entry.start is not None:
            return f"{self.entry.start + timedelta(seconds=moved):%Y-%m-%d %H:%M:%S}"
        if not self.entry.recording.clock:  # Midnight without a date is an anonymiser's.
            return None
        moment = datetime.min + timedelta(seconds=self.entry.recording.clock + moved)
        return f"day {moment.toordinal()} {moment:%H:%M:%S}"


@dataclass(frozen=True)
class Inspection:
    """The checked recordings, remarks on the cohort as a whole, and the files that failed."""

    recordings: tuple[Inspected, ...]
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
    checked, problems = [], list(cohort.problems)
    for done, entry in enumerate(cohort.entries, start=1):
        try:
            quality = None if quick else check_signal(entry.recording)
        except InputError as error:
            problems.append(Problem(entry.file, str(error), entry.patient))
        else:
            checked.append(_inspect(entry, quality, window, step, seizure_pattern))
        if not quick:
            progress("Reading signals", done, len(cohort.entries))
    entries = tuple(item.entry for item in checked)
    labelled = tuple(entry for entry in entries if entry.seizures is not None)
    notes = [*cohort.notes, *unlabelled_notes(entries)]
    notes += lost_pair_notes(replace(cohort, entries=labelled or entries))
    copies = {} if quick else find_duplicates([e.recording for e in entries], progress=progress)
    for copy, original in copies.items():
        checked[copy] = _as_repeat(checked[copy], entries[original])
    for original in sorted(set(copies.values())):
        files = (entries[copy].file for copy, of in copies.items() if of == original)
        notes.append(
            f"Present twice, a leak: the same EEG as {entries[original].file} is in {some(files)}."
        )
    return Inspection(tuple(checked), tuple(notes), tuple(problems))


def _inspect(
    entry: Entry, quality: SignalQuality | None, window: float, step: float, pattern: str | None
) -> Inspected:
    recording = entry.recording
    windows = cut_labelled(
        recording.segments, entry.labelled, entry.seizures or (), window=window, step=step
    )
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
