"""Persyst: a .lay header with comments, and a .dat file of samples."""

import math
from datetime import datetime
from pathlib import Path

from eegclf.errors import InputError
from eegclf.recordings._formats._raw_binary import RawBinary, check_layout
from eegclf.recordings._formats._sidecars import TextHeader, data_file, to_number
from eegclf.recordings._header import (
    DAY_S,
    Annotation,
    Header,
    Person,
    clock_of,
    cut_at_joins,
    damaged_annotations_notes,
    find_pauses,
    parse_time,
)

_KIND = "Persyst"
_INFO = "fileinfo"
_SAMPLE_TYPES = {0: "INT_16", 7: "INT_32"}
_DATES = ("%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y", "%Y.%m.%d", "%Y/%m/%d", "%Y-%m-%d")


def describe_persyst(path: Path, encoding: str | None) -> Header:
    """Read the layout file."""
    header = TextHeader(path, _KIND, encoding)
    sfreq = header.number(_INFO, "SamplingRate")
    labels = _labels(header)
    check_layout(header.number(_INFO, "WaveformCount"), len(labels), sfreq)
    binary = _raw_binary(path, header, len(labels))
    n_times = binary.count_samples()
    step = header.number(_INFO, "Calibration")
    times = _sample_times(header)
    # The first time is listed to set the clock, whichever sample it is given for.
    first = min(times, default=0)
    times.setdefault(0, times.get(first, 0.0) - first / sfreq)
    pauses = find_pauses(times, times, n_times, sfreq)
    annotations = _comments(header)
    notes = damaged_annotations_notes(len(header.lines("comments")) - len(annotations))
    time = parse_time(header.text("patient", "TestTime"), "%H:%M:%S", "%H:%M:%S.%f", "%H.%M.%S")
    day = parse_time(header.text("patient", "TestDate"), *_DATES)
    code, first_name, last_name = (header.text("patient", key) for key in ("ID", "First", "Last"))
    return Header(
        files=(path, binary.path),
        channels=tuple(binary.channel(label, "uV", sfreq, step) for label in labels),
        segments=cut_at_joins((round(p.at * sfreq) for p in pauses), n_times, sfreq),
        decoder=binary.decoder(_KIND, [step] * len(labels)),
        start=datetime.combine(day, time.time()) if day and time else None,
        clock=clock_of(time),
        pauses=pauses,
        person=Person.of(code, f"{first_name} {last_name}"),
        annotations=tuple(annotations),
        notes=tuple(notes),
    )


def _labels(header: TextHeader) -> list[str]:
    """The channel map gives each label its column, from 1, and need not be in that order."""
    columns = [(to_number(column), label) for label, column in header.items("channelmap")]
    if not columns:
        raise InputError(
            "it does not name its channels: Persyst keeps their map elsewhere. Add a section "
            "[ChannelMap] with a line such as Fp1=1 for each, or export it from Persyst as EDF."
        )
    if {column for column, _ in columns} == set(range(1, len(columns) + 1)):
        columns.sort()
    return [label for _, label in columns]


def _raw_binary(path: Path, header: TextHeader, n_channels: int) -> RawBinary:
    if header.text(_INFO, "FileType", "Interleaved").lower() != "interleaved":
        raise header.unsupported("that is not of the file type Interleaved")
    if header.number(_INFO, "HeaderLength", 0):
        raise header.unsupported("with a HeaderLength")
    sample_type = _SAMPLE_TYPES.get(int(header.number(_INFO, "DataType")))
    if sample_type is None:
        raise header.unsupported("of another DataType than 0 or 7")
    return RawBinary(data_file(path, header.text(_INFO, "File"), ".dat"), n_channels, sample_type)


def _sample_times(header: TextHeader) -> dict[int, float]:
    """Clock times in seconds by sample, running on through midnight."""
    rows = ((to_number(key), to_number(value)) for key, value in header.items("sampletimes"))
    times: dict[int, float] = {}
    previous = -math.inf
    for sample, time in sorted(row for row in rows if not math.isnan(sum(row))):
        if time < previous - 1:
            time += DAY_S * math.ceil((previous - time) / DAY_S)
        times[int(sample)] = previous = time
    return times


def _comments(header: TextHeader) -> list[Annotation]:
    """Lines of onset, duration, state, type and text."""
    rows = (line.split(",", 4) for line in header.lines("comments"))
    found = (
        Annotation(to_number(r[0]), to_number(r[1]), r[4].strip()) for r in rows if len(r) == 5
    )
    return [a for a in found if not math.isnan(a.onset) and a.duration >= 0]
