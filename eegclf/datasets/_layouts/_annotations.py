"""Seizures marked inside the recordings."""

from functools import partial

from eegclf._core.messages import seconds, some
from eegclf.datasets._listing import Labels, Listing, Seizure, Source, Survey
from eegclf.datasets._marks import is_doubtful, names_seizure, pair_marks
from eegclf.errors import InputError
from eegclf.recordings import Recording


def survey(source: Source) -> Survey:
    """Every recording. One without a seizure mark is unlabelled: nobody may have read it."""
    labels = partial(annotated_seizures, pattern=source.options.seizure_pattern)
    return Survey([Listing(path, labels) for path in source.recordings])


def annotated_seizures(recording: Recording, pattern: str | None) -> Labels:
    """The seizures among a recording's annotations."""
    marks = [mark for mark in recording.annotations if names_seizure(mark.text, pattern)]
    try:
        spans = pair_marks(marks)
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from error
    seizures = tuple(Seizure(onset, end, recording.name) for onset, end in spans)
    doubtful = [
        seconds(mark.onset)
        for mark in recording.annotations
        if pattern is None
        and is_doubtful(mark.text)
        and not any(onset <= mark.onset <= end for onset, end in spans)
    ]
    note = f"Marks that only suggest a seizure are not counted, at {some(doubtful)}."
    return Labels(seizures or None, (note,) if doubtful else ())
