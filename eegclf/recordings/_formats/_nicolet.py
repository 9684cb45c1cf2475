"""Nicolet: a .head header and a .data file of samples."""

from pathlib import Path

from eegclf.recordings._formats._raw_binary import RawBinary, check_layout
from eegclf.recordings._formats._sidecars import TextHeader, data_file
from eegclf.recordings._header import Header, clock_of, cut_at_joins, parse_time, truncation_notes

_KIND = "Nicolet"


def describe_nicolet(path: Path, encoding: str | None) -> Header:
    """Read the .head file."""
    header = TextHeader(path, _KIND)
    sfreq = header.number("", "sample_freq")
    labels = [label.strip() for label in header.text("", "elec_names").strip("[]").split(",")]
    check_layout(header.number("", "num_channels", len(labels)), len(labels), sfreq)
    binary = RawBinary(data_file(path, "", ".data"), len(labels), "INT_16")
    n_times = binary.count_samples()
    declared = header.number("", "num_samples", n_times)
    step = header.number("", "conversion_factor")
    start = parse_time(header.text("", "start_ts"), "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S")
    return Header(
        files=(binary.path, path),
        channels=tuple(binary.channel(label, "uV", sfreq, step) for label in labels),
        segments=cut_at_joins((), n_times, sfreq),
        decoder=binary.decoder(_KIND, [step] * len(labels)),
        start=start,
        clock=clock_of(start),
        lost_seconds=max(declared - n_times, 0) / sfreq,
        notes=tuple(truncation_notes(n_times / sfreq, declared / sfreq)),
    )
