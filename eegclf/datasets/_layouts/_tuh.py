"""The TUH seizure corpus: `<patient>_sNNN_tNNN.edf`, with a label file of the same name."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from eegclf._core.messages import seconds, some
from eegclf.datasets._annotations import annotated_seizures
from eegclf.datasets._cohort import TypedSeizure
from eegclf.datasets._listing import DataSource, Labels, Listing, Span, read_text
from eegclf.datasets._vocabulary import TUH_SEIZURES, seizure_type
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.windows._intervals import merge_intervals

_RECORD = re.compile(r"(.+)_(s\d{3,})_t\d{3,}")
# The artifact corpus keeps its seizures in a twin of the .csv file.
_ENDINGS = (".csv_bi", ".tse_bi", "_seiz.csv", ".csv", ".tse")
_TSE_COLUMNS = ["start_time", "stop_time", "label"]


def list_recordings(source: DataSource) -> Iterator[Listing]:
    """Recordings with the corpus's names or its label files."""
    for path in source.recordings:
        named = _RECORD.fullmatch(path.stem)
        if sidecar := label_file(path):
            labels = partial(_labels, sidecar, source.options.read.encoding)
        elif named:
            labels = partial(annotated_seizures, pattern=source.options.seizure_pattern)
        else:
            continue
        patient, session = named.groups() if named else (None, None)
        # The corpus is de-identified: its dates say nothing about the order of a session's files.
        yield Listing(path, labels, patient, session, dated=not named)


def patient_in_name(path: Path) -> str | None:
    """The person whom a record's name gives."""
    return named[1] if (named := _RECORD.fullmatch(path.stem)) else None


def label_file(path: Path) -> Path | None:
    """The corpus's label file beside a recording, if there is one."""
    named = _RECORD.fullmatch(path.stem)
    beside = (path.with_name(path.stem + ending) for ending in _ENDINGS)
    present = filter(os.path.isfile, beside)  # Path.is_file raises on a name that is too long.
    return next((file for file in present if named or _is_tuh(file)), None)


def _labels(path: Path, encoding: str | None, recording: Recording) -> Labels:
    """The seizures in a .csv_bi, .csv, .tse_bi or .tse file: the union over its channels."""
    spans, others = [], set()
    for where, row in _rows(path, encoding):
        label = row["label"].lower()
        if label in TUH_SEIZURES:
            spans.append(_span(row, where))
        elif label != "bckg":
            others.add(label[:20])
    merged = merge_intervals((onset, end) for onset, end in spans if onset < end)
    notes = []
    if others:
        notes.append(
            f"Labels in {path.name} that are not counted as seizures: {some(sorted(others))}."
        )
    if empty := sorted({onset for onset, end in spans if onset == end}):
        notes.append(
            f"Seizures of no length in {path.name} are left out, at {some(map(seconds, empty))}."
        )
    seizures = tuple(Span(onset, end, str(path)) for onset, end in merged)
    return Labels(seizures, tuple(notes), types=_types(path, encoding) if seizures else ())


def _types(path: Path, encoding: str | None) -> tuple[TypedSeizure, ...]:
    """From the label file or, since a `_bi` one has no types, from its twin without that ending."""
    spans = defaultdict(list)
    with suppress(InputError):  # A run that needs the types says which seizures have none.
        for where, row in _rows(path.with_suffix(path.suffix.removesuffix("_bi")), encoding):
            if (label := row["label"].lower()) in TUH_SEIZURES and seizure_type(label):
                spans[label].append(_span(row, where))
        return tuple((*one, label) for label, own in spans.items() for one in merge_intervals(own))
    return ()


def _is_tuh(path: Path) -> bool:
    """Any file may have a .csv beside it; the other extensions are the corpus's own."""
    try:
        return path.suffix != ".csv" or "start_time,stop_time" in read_text(path).replace(" ", "")
    except InputError:
        return False


def _rows(path: Path, encoding: str | None) -> list[tuple[str, dict[str, str]]]:
    lines = [
        (f"{path}, line {number}", re.split(r"\s*,\s*|\s+", line.strip()))
        for number, line in enumerate(read_text(path, encoding).split("\n"), start=1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    header = [name.lower() for name in lines[0][1]] if lines else [""]
    if header[0].startswith("version"):
        header = _TSE_COLUMNS
    if not set(_TSE_COLUMNS) <= set(header):
        raise InputError(
            f"{path} is not a TUH label file: it should open with `version = ...` or with the "
            "columns channel, start_time, stop_time, label. Copy it again."
        )
    for where, cells in lines[1:]:
        if len(cells) < len(header):
            raise InputError(f"{where}: the row is cut short. It needs {', '.join(header)}.")
    return [(where, dict(zip(header, cells, strict=False))) for where, cells in lines[1:]]


def _span(row: dict[str, str], where: str) -> tuple[float, float]:
    times = row["start_time"], row["stop_time"]
    if all(re.fullmatch(r"\d{1,9}(\.\d*)?", time) for time in times):
        onset, end = map(float, times)
        if onset <= end:
            return onset, end
    raise InputError(f"{where}: {times[0]} to {times[1]} is not a start and a later stop, in s.")
