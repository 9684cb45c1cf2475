"""BrainVision: a .vhdr header, a .vmrk list of markers, and the samples.

The V-Amp recorder's are .ahdr and .amrk, and its samples end in a column that the header omits.
"""

import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eegclf.errors import InputError
from eegclf.recordings._formats._raw_binary import SAMPLE_BYTES, RawBinary, check_layout
from eegclf.recordings._formats._sidecars import TextHeader, companion, data_file, to_number
from eegclf.recordings._header import (
    Annotation,
    Header,
    clock_of,
    cut_at_joins,
    damaged_annotations_notes,
    find_pauses,
    parse_time,
    truncation_notes,
    whole_if_close,
)

_KIND = "BrainVision"
_COMMON = "common infos"


@dataclass(frozen=True)
class _Marker:
    kind: str
    description: str
    sample: int
    size: float
    time: datetime | None

    @property
    def starts_segment(self) -> bool:
        return self.kind.lower() == "new segment"

    @property
    def text(self) -> str:
        kind = "" if self.kind == "Comment" else self.kind
        return "/".join(part for part in (kind, self.description) if part)


def data_file_of(path: Path) -> Path | None:
    """The data file of a header, if it is there."""
    return companion(path, TextHeader(path, _KIND).text(_COMMON, "DataFile"), ".eeg")


def describe_brainvision(path: Path, encoding: str | None) -> Header:
    """Read the header and the markers."""
    header = TextHeader(path, _KIND)
    interval = header.number(_COMMON, "SamplingInterval")
    sfreq = whole_if_close(1e6 / interval) if interval > 1e-3 else 0.0
    labels, steps, units, reference = _channel_infos(header, sfreq)
    v_amp = path.suffix.lower() == ".ahdr"
    binary = _raw_binary(path, header, len(labels) + v_amp)
    n_times = binary.count_samples()
    declared = header.number(_COMMON, "DataPoints", n_times)
    if binary.vectorized and declared != n_times:
        raise InputError(
            "its data file has another length than the header declares, so the channels, stored "
            "one after the other, cannot be told apart. Copy it again."
        )
    notes = truncation_notes(n_times / sfreq, declared / sfreq)
    named = header.text(_COMMON, "MarkerFile")
    suffix = ".amrk" if v_amp else ".vmrk"
    marker_file = companion(path, named, suffix)
    if named and marker_file is None:
        notes.append(f"Its {suffix} file is missing, so its annotations and pauses are unknown.")
    markers, damaged = _read_markers(marker_file, encoding) if marker_file else ([], 0)
    notes += damaged_annotations_notes(damaged)
    joins = {marker.sample: marker.time for marker in markers if marker.starts_segment}
    times = {sample: (t - datetime.min).total_seconds() for sample, t in joins.items() if t}
    return Header(
        files=(path, binary.path, *filter(None, [marker_file])),
        channels=tuple(map(binary.channel, labels, units, [sfreq] * len(labels), steps)),
        segments=cut_at_joins(joins, n_times, sfreq),
        decoder=binary.decoder(_KIND, steps),
        start=joins.get(0),
        clock=clock_of(joins.get(0)),
        pauses=find_pauses(joins, times, n_times, sfreq),
        lost_seconds=max(declared - n_times, 0) / sfreq,
        annotations=tuple(
            # A marker without a duration is written with a size of one sample.
            Annotation(m.sample / sfreq, m.size / sfreq if m.size > 1 else 0.0, m.text)
            for m in markers
            if m.text and not m.starts_segment
        ),
        notes=tuple(notes),
        reference=reference,
    )


def _fields(value: str, count: int) -> list[str]:
    r"""The first `count` comma-separated fields, in which \1 stands for a comma."""
    fields = [field.replace(r"\1", ",").strip() for field in value.split(",")[:count]]
    return fields + [""] * (count - len(fields))


def _channel_infos(
    header: TextHeader, sfreq: float
) -> tuple[list[str], list[float], list[str], str]:
    """Each channel's label, resolution and unit, in the order of the data, and their reference."""
    entries = {key.lower(): value for key, value in header.items("channel infos")}
    check_layout(header.number(_COMMON, "NumberOfChannels"), len(entries), sfreq)
    keys = [f"ch{number}" for number in range(1, len(entries) + 1)]
    if set(keys) != set(entries):
        raise header.damaged("its channels are not numbered from Ch1 on")
    rows = [_fields(entries[key], 4) for key in keys]
    # A reference that all channels share need not lengthen every label.
    shared = len({reference for _, reference, _, _ in rows}) == 1
    labels = [
        label if shared or not reference or "-" in label else f"{label}-{reference}"
        for label, reference, _, _ in rows
    ]
    steps, units = [to_number(row[2] or "1") for row in rows], [row[3] or "µV" for row in rows]
    common = rows[0][1] if shared else ""
    if common.upper() in ("", "REF"):
        # The recorder leaves the field empty, and names the electrode in its comment.
        common = header.text("comment", "Reference Channel Name")
    return labels, steps, units, common


def _raw_binary(path: Path, header: TextHeader, n_channels: int) -> RawBinary:
    data = data_file(path, header.text(_COMMON, "DataFile"), ".eeg")
    orientation = header.text(_COMMON, "DataOrientation", "MULTIPLEXED").upper()
    if orientation not in ("MULTIPLEXED", "VECTORIZED"):
        raise header.damaged("DataOrientation is unknown")
    if header.text(_COMMON, "DataType", "TIMEDOMAIN").upper() != "TIMEDOMAIN":
        raise header.unsupported("that is not a time series")
    if header.text(_COMMON, "DataFormat", "BINARY").upper() == "ASCII":
        if orientation == "VECTORIZED" or header.number("ascii infos", "SkipColumns", 0):
            raise header.unsupported("as text with a line a channel, or with extra columns,")
        skip = header.number("ascii infos", "SkipLines", 0)
        if not 0 <= skip <= 1000:
            raise header.damaged("SkipLines is absurd")
        decimal = "," if header.text("ascii infos", "DecimalSymbol") == "," else "."
        return RawBinary(data, n_channels, "ASCII", skip_lines=int(skip), decimal=decimal)
    sample_type = header.text("binary infos", "BinaryFormat").upper()
    if sample_type not in SAMPLE_BYTES:
        raise header.unsupported(f"in another format than {', '.join(SAMPLE_BYTES)}")
    if header.text("binary infos", "UseBigEndianOrder").upper() == "YES":
        raise header.unsupported("in big-endian order")
    for key in ("ChannelOffset", "DataOffset", "SegmentHeaderSize", "TrailerSize"):
        if header.number("binary infos", key, 0):
            raise header.unsupported(f"with a {key}")
    return RawBinary(data, n_channels, sample_type, vectorized=orientation == "VECTORIZED")


def _read_markers(path: Path, encoding: str | None) -> tuple[list[_Marker], int]:
    """The markers, and how many more cannot be read."""
    rows = [
        _fields(value, 6) for _, value in TextHeader(path, _KIND, encoding).items("marker infos")
    ]
    markers = [
        _Marker(
            kind,
            description,
            int(to_number(position)) - 1,
            to_number(size),
            parse_time(time, "%Y%m%d%H%M%S%f"),
        )
        for kind, description, position, size, _, time in rows
        if not math.isnan(to_number(position))
    ]
    return markers, len(rows) - len(markers)
