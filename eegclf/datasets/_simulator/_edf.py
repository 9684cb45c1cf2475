"""Simulated EEG written as EDF+, a block at a time.

edfio holds a whole file in memory twice, 1.7 GB for a day. So it encodes each block as a file of
its own, and their data records are joined under the first block's header.
"""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import edfio
import numpy as np

from eegclf._core.arrays import Singles
from eegclf._core.files import atomic_path
from eegclf.datasets._simulator._patient import ELECTRODES
from eegclf.recordings._formats._edf_header import SIMULATOR

_STEPS_PER_UV = 10
_MOST_STEPS = 32_000
_STAMP_BYTES = 12

# Where the header holds the format, the number of data records, and the labels of the signals.
_RESERVED, _N_RECORDS, _LABELS = 192, 236, 256


def edf_size(seconds: int, sfreq: int) -> int:
    """The bytes that the data records of a simulated file take."""
    return seconds * (2 * len(ELECTRODES) * sfreq + _STAMP_BYTES)


def write_edf(
    path: Path,
    blocks: Iterable[Singles],
    *,
    patient: str,
    start: datetime,
    seconds: int,
    sfreq: int,
) -> None:
    """Write `seconds` of EEG, given as blocks of (19, n_times) µV that are whole seconds long."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        written = 0
        for block in blocks:
            n_records = block.shape[1] // sfreq
            edf = edfio.Edf(
                [*_signals(block, sfreq), _time_stamps(written, n_records)],
                patient=edfio.Patient(code=patient, name="Simulated"),
                recording=edfio.Recording(startdate=start.date(), equipment_code=SIMULATOR),
                starttime=start.time(),
                data_record_duration=1,
            )
            encoded = edf.to_bytes()
            if written == 0:
                file.write(_whole_header(encoded[: edf.bytes_in_header_record], seconds))
            file.write(encoded[edf.bytes_in_header_record :])
            written += n_records


def _signals(block: Singles, sfreq: int) -> list[edfio.EdfSignal]:
    steps = np.rint(block * _STEPS_PER_UV).clip(-_MOST_STEPS, _MOST_STEPS).astype(np.int16)
    return [
        edfio.EdfSignal.from_digital(
            trace,
            sfreq,
            label=f"EEG {name}",
            transducer_type="Simulated",
            physical_dimension="uV",
            physical_range=(-_MOST_STEPS / _STEPS_PER_UV, _MOST_STEPS / _STEPS_PER_UV),
            digital_range=(-_MOST_STEPS, _MOST_STEPS),
        )
        for name, trace in zip(ELECTRODES, steps, strict=True)
    ]


def _time_stamps(first: int, n_records: int) -> edfio.EdfSignal:
    """EDF+'s annotation signal, as an ordinary one: edfio would count from 0 in each block."""
    stamps = [b"+%d\x14\x14" % second for second in range(first, first + n_records)]
    digital = np.array(stamps, dtype=f"S{_STAMP_BYTES}").view(np.int16)
    return edfio.EdfSignal.from_digital(digital, _STAMP_BYTES // 2)


def _whole_header(block_header: bytes, seconds: int) -> bytearray:
    header = bytearray(block_header)
    for offset, text in (
        (_RESERVED, b"EDF+C"),
        (_N_RECORDS, b"%-8d" % seconds),
        (_LABELS + 16 * len(ELECTRODES), b"EDF Annotations"),
    ):
        header[offset : offset + len(text)] = text
    return header
