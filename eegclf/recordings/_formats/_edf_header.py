"""The header of an EDF or BDF file, checked against the file's size before anything is read.

MNE and edfio refuse or misread much that real headers hold: decimal commas, NUL padding, 24.00.00,
repeated labels, a blank record count.
"""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import accumulate
from typing import BinaryIO

from eegclf._core.files import decode_field
from eegclf.errors import InputError
from eegclf.recordings._header import MOST_CHANNELS, NoSignalYet, Person, whole_if_close

_BLOCK = 256
_LARGEST_RECORD_BYTES = 2**28
# Widths of the fields that the header gives for every signal, in their order.
_SIGNAL_FIELDS = (16, 80, 8, 8, 8, 8, 8, 80, 8, 32)

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_THREE_NUMBERS = re.compile(r"(\d\d?)\D{1,2}(\d\d?)\D{1,2}(\d\d?)", re.ASCII)
SIMULATOR = "eegclf-simulator"  # The equipment that a simulated file names.


@dataclass(frozen=True)
class EdfSignal:
    """What the header says about one signal."""

    label: str
    unit: str
    # Physical, then digital, minimum and maximum. A missing one is NaN, which equals nothing.
    calibration: tuple[float, ...] = field(compare=False)
    samples: int  # In one record.
    offset: int  # Bytes from the record's start.

    @property
    def holds_annotations(self) -> bool:
        """Whether this is text, not samples."""
        return self.label.lower().replace("_", " ") in ("edf annotations", "bdf annotations")


@dataclass(frozen=True)
class EdfHeader:
    """What the header says about the signal."""

    sample_bytes: int
    signals: tuple[EdfSignal, ...]
    record_seconds: float
    declared_records: int | None
    data_bytes: int
    discontinuous: bool
    day: date | None
    clock: int | None  # Seconds from the day's start; 86400 for 24.00.00.
    simulated: bool
    person: Person = field(repr=False)

    @property
    def data_offset(self) -> int:
        """Where the first record starts."""
        return _BLOCK * (len(self.signals) + 1)

    @property
    def record_bytes(self) -> int:
        """The size of one record."""
        return self.signals[-1].offset + self.signals[-1].samples * self.sample_bytes


def is_edf(first_bytes: bytes) -> bool:
    """Whether a file starts like EDF or BDF."""
    return first_bytes[:8] == b"\xffBIOSEMI" or first_bytes[:8].replace(b"\0", b" ") == b"0       "


def parse_edf_header(file: BinaryIO, size: int) -> EdfHeader:
    """The header of an open file of `size` bytes."""
    main = file.read(_BLOCK)
    if len(main) < _BLOCK:
        raise _damaged("the file ends inside it")
    n_signals = _count(main[252:256], "number of channels")
    if not 0 < n_signals <= MOST_CHANNELS:
        raise _damaged(f"it claims {n_signals} channels, where 1 to {MOST_CHANNELS} can be read")
    data_offset = _BLOCK * (n_signals + 1)
    if data_offset > size:
        raise _damaged(f"it claims {n_signals} channels, but the file ends before their headers")
    if _number(main[184:192]) != data_offset:
        raise _damaged(f"its stated size does not fit its {n_signals} channels")
    sample_bytes = 3 if main[0] == 0xFF else 2
    recording_field = _text(main[88:168])
    fields = file.read(_BLOCK * n_signals)
    header = EdfHeader(
        sample_bytes=sample_bytes,
        signals=_signals(_columns(fields, n_signals), sample_bytes),
        record_seconds=_number(main[244:252]),
        declared_records=_declared_records(main[236:244]),
        data_bytes=size - data_offset,
        discontinuous=main[192:197] in (b"EDF+D", b"BDF+D"),
        day=_day(recording_field, _text(main[168:176])),
        clock=_clock(_text(main[176:184])),
        simulated=SIMULATOR in recording_field,
        person=_person(_text(main[8:88])),
    )
    _check_records(header)
    return replace(header, record_seconds=_unrounded_record_seconds(header))


def _unrounded_record_seconds(header: EdfHeader) -> float:
    """Eight characters cannot hold 1/3 s; a rate that is all but whole gives it away."""
    samples = max(signal.samples for signal in header.signals if not signal.holds_annotations)
    sfreq = whole_if_close(samples / header.record_seconds)
    return samples / sfreq if sfreq.is_integer() and sfreq else header.record_seconds


def _check_records(header: EdfHeader) -> None:
    if all(signal.holds_annotations for signal in header.signals):
        raise InputError(
            "this EDF file holds annotations but no signal. Open the recording itself."
        )
    if not 1e-6 <= header.record_seconds <= 1e8:
        raise _damaged("its record duration is not a usable number of seconds")
    if not 0 < header.record_bytes <= _LARGEST_RECORD_BYTES:
        raise _damaged(
            f"it claims records of {header.record_bytes} bytes, where 1 byte to "
            f"{_LARGEST_RECORD_BYTES >> 20} MiB can be read"
        )
    if header.record_bytes > header.data_bytes and header.declared_records is None:
        raise NoSignalYet("it has a header, but no signal yet. Wait for its recorder.")
    if header.record_bytes > header.data_bytes:
        raise InputError(
            f"the EDF header claims records of {header.record_bytes} bytes, but only "
            f"{header.data_bytes} bytes follow it, so there is no signal. Copy the file again."
        )


def _columns(fields: bytes, n_signals: int) -> list[list[bytes]]:
    """Each of `_SIGNAL_FIELDS`, for every signal."""
    starts = accumulate((width * n_signals for width in _SIGNAL_FIELDS), initial=0)
    return [
        [fields[start + i * width : start + (i + 1) * width] for i in range(n_signals)]
        for start, width in zip(starts, _SIGNAL_FIELDS, strict=False)
    ]


def _signals(columns: list[list[bytes]], sample_bytes: int) -> tuple[EdfSignal, ...]:
    signals = []
    offset = 0
    for label, _, unit, *limits, _, samples, _ in zip(*columns, strict=True):
        count = _count(samples, "number of samples in a record")
        calibration = tuple(map(_number, limits))
        signals.append(EdfSignal(_text(label), _text(unit), calibration, count, offset))
        offset += count * sample_bytes
    return tuple(signals)


def _text(data: bytes) -> str:
    text = decode_field(data.strip(b"\0 ").partition(b"\0")[0])
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()


def _number(data: bytes) -> float:
    """A finite number with a decimal point or comma, or NaN."""
    try:
        value = float(data.strip(b"\0 ").partition(b"\0")[0].replace(b",", b"."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def _count(data: bytes, what: str) -> int:
    # The field is not quoted: in a shifted header it may hold the patient's name.
    value = _number(data)
    if not (value.is_integer() and 0 <= value < 1e9):
        raise _damaged(f"its {what} is not a count")
    return int(value)


def _declared_records(data: bytes) -> int | None:
    """None where the recorder never went back to fill the count in."""
    if not _text(data) or _number(data) in (-1, 0):
        return None
    return _count(data, "number of records")


def _person(patient_field: str) -> Person:
    """EDF+ has a code, sex, birth date and name there. Plain EDF has any text."""
    match patient_field.split():
        case [code, "M" | "F" | "X" as sex, birth, name, *_]:
            return Person.of(code, name, sex, birth)
        case _:
            return Person.of(patient_field)


def _day(recording_field: str, date_field: str) -> date | None:
    """EDF+ repeats the date with its century in the recording field, unless that has an X."""
    full = re.match(r"STARTDATE (\d\d?)-([A-Z]{3})-(\d{4})", recording_field.upper(), re.ASCII)
    try:
        if full and full[2] in MONTHS:
            return date(int(full[3]), MONTHS.index(full[2]) + 1, int(full[1]))
        if short := _THREE_NUMBERS.fullmatch(date_field):
            day, month, year = map(int, short.groups())
            return date(year + (1900 if year >= 85 else 2000), month, day)
    except ValueError:
        pass
    return None


def _clock(time_field: str) -> int | None:
    if match := _THREE_NUMBERS.fullmatch(time_field):
        hours, minutes, seconds = map(int, match.groups())
        if hours <= 24 and minutes < 60 and seconds <= 60:
            return hours * 3600 + minutes * 60 + seconds
    return None


def _damaged(cause: str) -> InputError:
    return InputError(f"the EDF header is damaged: {cause}. Copy or export the file again.")
