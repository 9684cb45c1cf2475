"""Labels checked against the recording that they describe."""

from collections.abc import Sequence

from eegclf._core.messages import seconds, some
from eegclf.datasets._listing import Seizure
from eegclf.datasets._marks import names_seizure
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.windows import merge_intervals

# Labels in whole seconds may round past the last sample.
_ROUNDING_S = 1.0
# Two readers can put the same onset this far apart.
_NEAR_S = 60.0
# Where the header does not say how much is lost.
_MOST_LOST_S = 7 * 86400.0


def place_seizures(
    seizures: Sequence[Seizure], recording: Recording, file: str
) -> tuple[tuple[tuple[float, float], ...], tuple[str, ...]]:
    """The sorted, merged (onset, end) of the seizures, and notes on those not wholly recorded."""
    length = recording.declared_duration + (_MOST_LOST_S if recording.open_ended else 0.0)
    faults = [fault for seizure in seizures if (fault := _fault(seizure, length, file))]
    if faults:
        raise InputError("\n".join(faults))
    merged = merge_intervals([(seizure.onset, min(seizure.end, length)) for seizure in seizures])
    notes = [note for onset, end in merged if (note := _loss(onset, end, recording))]
    if len(merged) < len(seizures):
        notes.append(f"{len(seizures)} seizure labels overlap or touch: merged into {len(merged)}.")
    return merged, tuple(notes)


def uncounted_mark_notes(
    recording: Recording, seizures: Sequence[tuple[float, float]], pattern: str | None
) -> tuple[str, ...]:
    """A note if the recording's own annotations mark a seizure that its labels lack."""
    missed = [
        seconds(mark.onset)
        for mark in recording.annotations
        if names_seizure(mark.text, pattern)
        and not any(onset - _NEAR_S <= mark.onset <= end + _NEAR_S for onset, end in seizures)
    ]
    note = f"Its annotations mark a seizure that its labels lack, at {some(missed)}."
    return (note,) if missed else ()


def _fault(seizure: Seizure, length: float, file: str) -> str | None:
    subject = f"{seizure.where}: the seizure at {seconds(seizure.onset)}"
    elapsed = "Onsets are seconds from the start of the recording."
    if seizure.onset < 0:
        return f"{subject} starts before {file} does. {elapsed}"
    if seizure.onset >= length:
        return f"{subject} starts after {file} ends ({seconds(length)}). {elapsed}"
    if not seizure.end > seizure.onset:
        return (
            f"{subject} ends at {seconds(seizure.end)}. A seizure must end after its onset; "
            "a seizure-free file has no onset at all."
        )
    if seizure.end > length + _ROUNDING_S:
        return (
            f"{subject} lasts until {seconds(seizure.end)}, after {file} ends "
            f"({seconds(length)}). If the recording stopped during it, end it there."
        )
    return None


def _loss(onset: float, end: float, recording: Recording) -> str | None:
    subject = f"The seizure at {seconds(onset)}"
    if onset >= recording.duration:
        return f"{subject} is lost: the file is truncated at {seconds(recording.duration)}."
    if end > recording.duration:
        return f"{subject} is partly lost: the file is truncated at {seconds(recording.duration)}."
    if not any(first < end and onset < last for first, last in recording.segments):
        return f"{subject} lies in a gap of the recording, so it cannot be scored."
    return None
