"""A file's labels, checked against its recording, as the seizures and the unlabelled time."""

import math
from collections.abc import Sequence
from dataclasses import replace

from eegclf._core.messages import elapsed, first_few, printable, seconds
from eegclf.datasets._annotations import UnpairedMark, suspected_stretches, uncounted_notes
from eegclf.datasets._cohort import CohortOptions, Entry
from eegclf.datasets._layouts import _reviewed
from eegclf.datasets._listing import Labels, Span
from eegclf.datasets._stays import OVERRUN_S, ReadLabels
from eegclf.errors import InputError
from eegclf.recordings import Interval, Recording
from eegclf.recordings._header import DAY_S
from eegclf.windows._intervals import merge_intervals, subtract_intervals, total_seconds

# Their labels are a reader's last word, which no mark in the recording overrules.
_FINAL_LAYOUTS = frozenset({_reviewed.LAYOUT, "Siena", "Helsinki", "CHB-MIT", "TUH"})
# The most that a truncated file is taken to have lost, where its header does not say.
_MOST_LOST_S = 7 * DAY_S


def with_labels(entry: Entry, labels: ReadLabels, layout: str, options: CohortOptions) -> Entry:
    """The entry with its labels. Raises InputError unless they fit its recording."""
    if isinstance(labels, UnpairedMark):
        raise labels
    recording, pattern = entry.recording, options.seizure_pattern
    if labels.seizures is None and options.unlabelled == "seizure-free":
        labels = replace(labels, seizures=())
    length = recording.declared_duration + (_MOST_LOST_S if recording.open_ended else 0.0)
    seizures, notes = _check_seizures(labels.seizures or (), recording, length, entry.file)
    blank = _check_unlabelled(labels, length, entry.file)
    if labels.seizures is not None and (labels.marked or layout not in _FINAL_LAYOUTS):
        blank += _suspected(labels, recording, seizures, pattern)
    unlabelled = subtract_intervals(blank, seizures)
    notes += (*uncounted_notes(recording.annotations, seizures, pattern, "its annotations"),)
    entry = replace(
        entry,
        seizures=None if labels.seizures is None else seizures,
        notes=tuple(map(printable, (*entry.notes, *labels.notes, *notes))),
        unlabelled=unlabelled,
        seizure_types=tuple((a, b, printable(name)) for a, b, name in labels.types),
        rows=labels.rows,
    )
    return _with_labelled_time(entry) if unlabelled else entry


def _check_unlabelled(labels: Labels, length: float, file: str) -> list[Interval]:
    for stretch in labels.unlabelled:
        if not 0 <= stretch.onset < min(stretch.end, length):
            raise InputError(
                f"{stretch.where}: the unlabelled stretch from {seconds(stretch.onset)} to "
                f"{seconds(stretch.end)} is no part of {file} ({seconds(length)}). Onsets are "
                "seconds from the start of the recording."
            )
    return [(stretch.onset, min(stretch.end, length)) for stretch in labels.unlabelled]


def _suspected(
    labels: Labels, recording: Recording, seizures: Sequence[Interval], pattern: str | None
) -> list[Interval]:
    """Where events or annotations suspect a seizure that the labels do not rule out."""
    normal = [(one.onset, one.end) for one in labels.normal]
    marks = [m for m in recording.annotations if not any(a <= m.onset < b for a, b in normal)]
    found = (*labels.suspected, *suspected_stretches(marks, seizures, pattern))
    return [*subtract_intervals(found, [*normal, (recording.duration, math.inf)])]


def _with_labelled_time(entry: Entry) -> Entry:
    """A partly labelled entry with a note that says so; without labels if no time is left."""
    if not entry.labelled:
        return replace(entry, seizures=None)
    labelled, recorded = (
        elapsed(round(total_seconds(parts))) for parts in (entry.labelled, entry.recording.segments)
    )
    note = f"Only its labelled time counts: {labelled} of {recorded}."
    return replace(entry, notes=(*entry.notes, note))


def _check_seizures(
    seizures: Sequence[Span], recording: Recording, length: float, file: str
) -> tuple[tuple[Interval, ...], tuple[str, ...]]:
    """The sorted, merged (onset, end) of the seizures, and notes on those not wholly recorded."""
    faults = [fault for seizure in seizures if (fault := _seizure_error(seizure, length, file))]
    if faults:
        raise InputError("\n".join(first_few(faults)))
    merged = merge_intervals([(seizure.onset, min(seizure.end, length)) for seizure in seizures])
    notes = [note for onset, end in merged if (note := _loss_note(onset, end, recording))]
    if len(merged) < len(seizures):
        notes.append(f"{len(seizures)} seizure labels overlap or touch: merged into {len(merged)}.")
    return merged, tuple(first_few(notes))


def _seizure_error(seizure: Span, length: float, file: str) -> str | None:
    subject = f"{seizure.where}: the seizure at {seconds(seizure.onset)}"
    counted = "Onsets are seconds from the start of the recording."
    if seizure.onset < 0:
        return f"{subject} starts before {file} does. {counted}"
    if seizure.onset >= length:
        clock = " In a label table, a time of day goes under `onset_clock`."
        return f"{subject} starts after {file} ends ({seconds(length)}). {counted}{clock}"
    if not seizure.end > seizure.onset:
        return (
            f"{subject} ends at {seconds(seizure.end)}. A seizure must end after its onset; "
            "a seizure-free file has no onset at all."
        )
    if seizure.end > length + OVERRUN_S:
        return (
            f"{subject} lasts until {seconds(seizure.end)}, after {file} ends "
            f"({seconds(length)}). If the recording stopped during it, end it there."
        )
    return None


def _loss_note(onset: float, end: float, recording: Recording) -> str | None:
    subject = f"The seizure at {seconds(onset)}"
    if onset >= recording.duration:
        return f"{subject} is lost: the file is truncated at {seconds(recording.duration)}."
    if end > recording.duration:
        return f"{subject} is partly lost: the file is truncated at {seconds(recording.duration)}."
    if not any(first < end and onset < last for first, last in recording.segments):
        return f"{subject} lies in a gap of the recording, so it cannot be scored."
    return None
