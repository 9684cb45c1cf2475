"""BIDS and SzCORE: `sub-*_eeg.edf`, with its `sub-*_events.tsv`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from eegclf._core.messages import count, seconds
from eegclf.datasets._annotations import annotated_seizures
from eegclf.datasets._listing import Labels, Listing, Seizure, Source
from eegclf.datasets._szcore import read_events
from eegclf.recordings import Recording, real_start

_SUBJECT = re.compile(r"(sub-[a-zA-Z0-9+]+)(?:_(ses-[a-zA-Z0-9+]+))?(?=_|$)")
_NOT_RAW = frozenset({"derivatives", "sourcedata"})


def list_recordings(source: Source) -> Iterator[Listing]:
    """Recordings with a BIDS name, and any others that have an events table."""
    pattern, ignored = source.options.seizure_pattern, 0
    for path in source.recordings:
        table = path.with_name(f"{path.stem.removesuffix('_eeg')}_events.tsv")
        named = _SUBJECT.match(path.stem)
        if _is_derived(path, source):
            ignored += 1
            yield Listing(path, None)
        elif table.is_file() or (named and path.stem.endswith("_eeg")):
            patient, session = named.groups() if named else (None, None)
            yield Listing(
                path,
                partial(_labels, table, pattern, source.options.read.encoding),
                patient,
                session,
            )
    if ignored:
        copies = count(ignored, "recording")
        source.notes.append(f"Ignored under derivatives/ and sourcedata/: {copies}.")


def _is_derived(path: Path, source: Source) -> bool:
    """Whether a file lies where a BIDS dataset keeps other versions of its recordings."""
    return any(
        folder.name in _NOT_RAW and any(folder.parent.glob("sub-*/"))
        for folder in path.parents
        if folder.parent.is_relative_to(source.root)
    )


def _labels(path: Path, pattern: str | None, encoding: str | None, recording: Recording) -> Labels:
    if not path.is_file():
        return annotated_seizures(recording, pattern)
    table = read_events(path, pattern=pattern, encoding=encoding)
    notes = []
    if not table.seizures and any(kind.lower() != "bckg" for kind in table.other_types):
        notes.append(
            f"No event type in {path.name} names a seizure, so the file counts as seizure-free. "
            "If one does, match it with `seizure_pattern=`."
        )
    if table.duration and abs(table.duration - recording.declared_duration) > 2:
        notes.append(
            f"{path.name} describes {seconds(table.duration)}, but the recording lasts "
            f"{seconds(recording.declared_duration)}. Check that they belong together."
        )
    seizures = tuple(Seizure(onset, end, str(path)) for onset, end in table.seizures)
    return Labels(seizures, tuple(notes), recording.start or real_start(table.start))
