"""EDF, EDF+, BDF and BDF+: the records' times, the annotations and the samples.

The samples are a memory map. MNE picks channels by labels, which need not be unique, and resamples
every channel to the fastest; edfio loads a BDF file whole, and parses the header for every read.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Reals
from eegclf._core.files import decode_field
from eegclf.errors import InputError
from eegclf.recordings._formats._edf_header import (
    EdfHeader,
    EdfSignal,
    parse_edf_header,
)
from eegclf.recordings._header import (
    DAY_S,
    LONGEST_RECORDING_S,
    PLACEHOLDER_DAYS,
    Annotation,
    Channel,
    Header,
    Segment,
    damaged_annotations_notes,
    truncation_notes,
    whole_if_close,
)

# Writers round their time stamps; a smaller jump between two records is not a gap.
_STAMP_JITTER_S = 0.02
_NOTABLE_DRIFT_S = 1.0
_RECORDS_AT_ONCE, _MAPPED_BYTES = 1024, 2**24
# SciPy's polyphase filter reaches this many samples of the slower rate to each side.
_FILTER_REACH = 10

_NUMBER = rb"(?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][+-]?\d\d?)?"
_TIMING = re.compile(rb" *([+-]?%b)(?:\x15\+?(%b)?)? *" % (_NUMBER, _NUMBER))
_STAMP_ALONE = re.compile(rb"(\+\d{1,20}(?:\.\d{1,30})?)\x14\x14")


def describe_edf(path: Path, encoding: str | None) -> Header:
    """Read the header and the annotation channels."""
    with path.open("rb", buffering=0) as file:
        edf = parse_edf_header(file, path.stat().st_size)
    stamps, annotations, unreadable = _read_annotations(path, edf, encoding)
    n_records, lost, notes = _count_records(edf, stamps)
    starts, time_notes = _record_runs(edf, stamps[:n_records])
    notes += time_notes + damaged_annotations_notes(unreadable)
    origin = starts[0]
    if abs(origin) >= 1:
        notes.append(
            f"The first record is stamped {origin:.10g} s after the header's start time. Times "
            "count from that record."
        )
    signals = tuple(s for s in edf.signals if not s.holds_annotations)
    seconds = edf.record_seconds
    annotations += [
        Annotation(origin + at, 0.0, "boundary") for at in _resumptions(path, edf, n_records)
    ]
    return Header(
        files=(path,),
        channels=tuple(_channel(signal, seconds) for signal in signals),
        segments=tuple(
            Segment(starts[first] - origin, first * seconds, (stop - first) * seconds)
            for first, stop in pairwise([*starts, n_records])
        ),
        decoder=EdfDecoder(path, edf, signals, n_records, tuple(starts)[1:]),
        start=_start(edf, origin),
        clock=None if edf.clock is None else (edf.clock + origin) % DAY_S,
        lost_seconds=lost,
        open_ended=edf.declared_records is None and edf.data_bytes % edf.record_bytes > 0,
        annotations=tuple(
            Annotation(round(a.onset - origin, 9), a.duration, a.text) for a in annotations
        ),
        notes=tuple(notes),
        unfinished=(edf.declared_records or 0) < n_records,
        simulated=edf.simulated,
        person=edf.person,
    )


def _resumptions(path: Path, edf: EdfHeader, n_records: int, known: int = 0) -> list[float]:
    """The seconds at which BioSemi went on saving after a pause: bit 16 of Status rises there."""
    status = next((s for s in edf.signals if s.label.lower() == "status" and s.samples), None)
    if status is None or edf.sample_bytes != 3 or edf.discontinuous:
        return []
    if status.unit.lower() != "boolean" and status.calibration[:2] != status.calibration[2:]:
        return []  # Another program has scaled it, so its bits mean nothing.
    records = _records(path, edf, 0, n_records)
    top = records[:, status.offset + 2 : status.offset + 3 * status.samples : 3]
    rises: list[float] = []
    for first in range(known, n_records, _RECORDS_AT_ONCE):
        begin = max(first - 1, 0)
        own = top[begin : first + _RECORDS_AT_ONCE].ravel()
        high = (own & 1 == 1) & (own != 0xFF)  # A negative number has all its top bits set.
        rises += (begin + (np.flatnonzero(high[1:] & ~high[:-1]) + 1) / status.samples).tolist()
    return [record * edf.record_seconds for record in rises]


def grown_edf(header: Header) -> Header | None:
    """An unfinished file's header with the records added since, of which only those are read.

    None if that will not do: it is no such file, or they hold an annotation or follow a gap.
    """
    decoder, last = header.decoder, header.segments[-1]
    if not (header.unfinished and isinstance(decoder, EdfDecoder)):
        return None
    edf, known = decoder.header, decoder.n_records
    edf = replace(edf, data_bytes=decoder.path.stat().st_size - edf.data_offset)
    stamps, annotations, unreadable = _read_annotations(decoder.path, edf, None, first=known - 1)
    seconds = edf.record_seconds
    steady = np.abs(np.diff(stamps) - seconds) <= min(_STAMP_JITTER_S, seconds / 2)
    if annotations or unreadable or not len(stamps) or not (steady.all() or np.isnan(stamps).all()):
        return None
    n_records = known - 1 + len(stamps)
    if abs(last.stored_before + last.length - known * seconds) > 1e-6:  # It ends in filler.
        return None
    if _resumptions(decoder.path, edf, n_records, known):
        return None
    longer = replace(last, length=n_records * seconds - last.stored_before)
    decoder = replace(decoder, header=edf, n_records=n_records)
    return replace(header, segments=(*header.segments[:-1], longer), decoder=decoder)


def _channel(signal: EdfSignal, record_seconds: float) -> Channel:
    sfreq = whole_if_close(signal.samples / record_seconds)
    low, high, digital_low, digital_high = signal.calibration
    if not signal.samples:
        return Channel(signal.label, signal.unit, sfreq, fault="it has no samples")
    if not (0 < abs(high - low) < math.inf and 1 <= abs(digital_high - digital_low) < math.inf):
        fault = "its physical or digital range is empty, so it cannot be calibrated"
        return Channel(signal.label, signal.unit, sfreq, fault=fault)
    step = abs((high - low) / (digital_high - digital_low))
    limits = min(low, high), max(low, high)
    return Channel(signal.label, signal.unit, sfreq, limits, step, counts=abs(step - 1) < 1e-3)


def _count_records(edf: EdfHeader, stamps: NDArray[np.float64]) -> tuple[int, float, list[str]]:
    """How many records to read, how many declared seconds are lost, and notes on both."""
    whole, spare = divmod(edf.data_bytes, edf.record_bytes)
    declared, seconds = edf.declared_records, edf.record_seconds
    if declared is None:
        cut = [f"The file ends inside a record, so up to {seconds:g} s are lost."]
        return whole, 0.0, cut if spare else []
    if whole < declared:
        notes = truncation_notes(whole * seconds, declared * seconds)
        return whole, (declared - whole) * seconds, notes
    if whole == declared:
        return whole, 0.0, []
    excess = f"The file holds {(whole - declared) * seconds:.10g} s more than its header declares"
    stamped = np.isfinite(stamps)
    if stamped[:declared].any() and not stamped[declared:].all():
        return declared, 0.0, [f"{excess}; they have no time stamps and are left out."]
    return whole, 0.0, [f"{excess}; they are read too."]


def _record_runs(edf: EdfHeader, stamps: NDArray[np.float64]) -> tuple[dict[int, float], list[str]]:
    """The first record of each contiguous run with its time, and notes on the time stamps."""
    seconds = edf.record_seconds
    records = np.flatnonzero(np.isfinite(stamps))
    if not len(records):
        note = "It is marked as discontinuous but has no time stamps, so it is read without gaps."
        return {0: 0.0}, [note] if edf.discontinuous else []
    if np.abs(stamps[records]).max() > LONGEST_RECORDING_S:
        raise InputError("its EDF time stamps span over a year: they are damaged. Export it again.")
    # The time that has gone unrecorded before each record.
    delays = stamps[records] - records * seconds
    jumps = np.diff(delays)
    jitter = min(_STAMP_JITTER_S, seconds / 2)
    starts = {0: float(delays[0])}
    if (jumps < -jitter).any():
        if edf.discontinuous or (jumps > jitter).any():
            raise InputError(
                f"record {records[1:][jumps < -jitter][0] + 1} is stamped before the previous one "
                "ends, so the EDF time line is unknown. Export the file again."
            )
        return starts, ["Its time stamps overlap; it is read as continuous, as its header says."]
    notes = []
    gaps = np.flatnonzero(jumps > jitter) + 1
    starts |= {int(record): float(stamps[record]) for record in records[gaps]}
    if (records[gaps] - records[gaps - 1] > 1).any():
        notes.append("Records before a gap lack time stamps; they are joined to the earlier part.")
    drift = max(abs(run[-1] - run[0]) for run in np.split(delays, gaps))
    if drift > _NOTABLE_DRIFT_S:
        notes.append(f"Its time stamps drift {drift:.3g} s from its sampling rate, which is used.")
    return _without_overlap(starts, seconds), notes


def _without_overlap(starts: dict[int, float], record_seconds: float) -> dict[int, float]:
    """Drifting time stamps can put a run's start before the end that its predecessor computes."""
    placed = dict(starts)
    for earlier, later in pairwise(starts):
        placed[later] = max(placed[later], placed[earlier] + (later - earlier) * record_seconds)
    return placed


def _start(edf: EdfHeader, origin: float) -> datetime | None:
    if edf.day is None or edf.clock is None or not 1900 < edf.day.year < 9000:
        return None
    if edf.day in PLACEHOLDER_DAYS:  # Before 24.00.00 can roll it over to a plausible date.
        return None
    return datetime.combine(edf.day, time()) + timedelta(seconds=edf.clock + origin)


def _read_annotations(
    path: Path, edf: EdfHeader, encoding: str | None, first: int = 0
) -> tuple[NDArray[np.float64], list[Annotation], int]:
    """From record `first` on: each time stamp or NaN, the annotations, and the unreadable ones."""
    stamps = np.full(max(edf.data_bytes // edf.record_bytes - first, 0), np.nan)
    annotations: list[Annotation] = []
    unreadable = 0
    signals = [signal for signal in edf.signals if signal.holds_annotations and signal.samples]
    for signal in signals:
        keeps_time = signal is signals[0]
        for record, data in enumerate(_pieces(path, edf, signal, first, first + len(stamps))):
            # Nearly every record holds its time stamp and nothing else.
            if alone := _STAMP_ALONE.fullmatch(data):
                if keeps_time:
                    stamps[record] = float(alone[1])
                continue
            # Lists of the form `+onset [21 duration] 20 text 20 [text 20]... 0`.
            for number, entry in enumerate(re.findall(rb"[^\0]+", data)):
                head, *fields = entry.split(b"\x14")
                timing = _TIMING.fullmatch(head)
                if timing is None or not fields:
                    unreadable += bool(entry.strip(b" \x14"))
                    continue
                if keeps_time and number == 0 and not fields[0]:
                    stamps[record] = _seconds(timing[1])
                annotations += _texts(timing, fields, encoding)
    return stamps, annotations, unreadable


def _pieces(
    path: Path, edf: EdfHeader, signal: EdfSignal, first: int, stop: int
) -> Iterator[bytes]:
    """A signal's bytes in each record, less closing NULs. Few are mapped at a time, for memory."""
    size = signal.samples * edf.sample_bytes
    for begin in range(first, stop, length := max(_MAPPED_BYTES // edf.record_bytes, 1)):
        records = _records(path, edf, begin, min(begin + length, stop))
        yield from records[:, signal.offset : signal.offset + size].view(f"S{size}")[:, 0].tolist()


def _records(path: Path, edf: EdfHeader, first: int, stop: int) -> NDArray[np.uint8]:
    """A memory map of these records: (stop - first, record_bytes)."""
    offset, shape = edf.data_offset + first * edf.record_bytes, (stop - first, edf.record_bytes)
    if path.stat().st_size < offset + math.prod(shape):
        raise InputError("the file has shrunk since it was opened. Open it again.")
    return np.asarray(np.memmap(str(path), np.uint8, "r", offset, shape))


def _texts(timing: re.Match[bytes], fields: list[bytes], encoding: str | None) -> list[Annotation]:
    annotations = []
    for part, following in zip(fields, [*fields[1:], b""], strict=True):
        # Nihon Kohden leaves out the NUL that ends a list, so the next onset looks like a text.
        if following and part[:1] in b"+-" and (inner := _TIMING.fullmatch(part)):
            timing = inner
        # MNE writes an annotation once for each channel it is tied to, as "text@@channel".
        elif text := decode_field(part, encoding).partition("@@")[0].strip():
            annotations.append(Annotation(_seconds(timing[1]), _seconds(timing[2] or b"0"), text))
    return annotations


def _seconds(number: bytes) -> float:
    return float(number.replace(b",", b"."))


@dataclass(frozen=True)
class EdfDecoder:
    """`signals` are the file's channels without annotations; `breaks` the records after gaps.

    `before` and `after` decode the files that touch this one.
    """

    path: Path
    header: EdfHeader
    signals: tuple[EdfSignal, ...]
    n_records: int
    breaks: tuple[int, ...]
    before: "EdfDecoder | None" = None
    after: "EdfDecoder | None" = None

    def decode(self, channels: Sequence[int], sfreq: float, first: int, stop: int) -> Reals:
        """Samples in each channel's own unit: (len(channels), stop - first)."""
        signals = [self.signals[index] for index in channels]
        samples = round(sfreq * self.header.record_seconds)
        if all(signal.samples == samples for signal in signals):
            return self._stored(signals, first, stop)
        out = np.empty((len(signals), stop - first))
        for count in {signal.samples for signal in signals}:
            rows = [row for row, signal in enumerate(signals) if signal.samples == count]
            group = [signals[row] for row in rows]
            if count == samples:
                out[rows] = self._stored(group, first, stop)
            else:
                out[rows] = self._resampled(group, samples, first, stop)
        return out

    def _resampled(
        self, signals: Sequence[EdfSignal], samples: int, first: int, stop: int
    ) -> Reals:
        """Signals of one rate at `samples` a record, with margins so that chunking is unseen."""
        from scipy.signal import resample_poly

        count = signals[0].samples
        margin = math.ceil(_FILTER_REACH / min(count, samples)) + 1
        begin, end = first // samples - margin, -(-stop // samples) + margin
        stored = self._stored(signals, max(begin, 0) * count, min(end, self.n_records) * count)
        rate = count / self.header.record_seconds
        lead = _edge(self.before, signals, rate, min(begin, 0) * count)
        tail = _edge(self.after, signals, rate, max(end - self.n_records, 0) * count)
        missing = max(-begin, 0) * count - lead.shape[1]
        stored = np.pad(np.hstack([lead, stored, tail]), [(0, 0), (missing, 0)], mode="edge")
        cuts = [(record - begin) * count for record in self.breaks if begin < record < end]
        parts = [
            resample_poly(part, samples, count, axis=1, padtype="edge")
            for part in np.split(stored, cuts, axis=1)
        ]
        return np.hstack(parts)[:, first - begin * samples : stop - begin * samples]

    def _stored(self, signals: Sequence[EdfSignal], first: int, stop: int) -> Reals:
        """Samples `first` to `stop` of signals of one rate, in their physical unit.

        16 bits become float32, which has 8 to spare and takes half the time.
        """
        header, count, width = self.header, signals[0].samples, self.header.sample_bytes
        records = _records(self.path, header, first // count, -(-stop // count))
        first, stop = first % count, stop - first // count * count
        out = np.empty((len(signals), stop - first), np.float32 if width == 2 else np.float64)
        # The rest of the first record, the whole ones, and the start of the last.
        cuts = sorted({min(max(cut, first), stop) for cut in (0, count, stop - stop % count, stop)})
        for row, signal in zip(out, signals, strict=True):
            stored = records[:, signal.offset : signal.offset + count * width]
            for begin, end in pairwise(cuts):
                part = stored[begin // count : -(-end // count), begin % count * width :]
                numbers = _whole_numbers(part[:, : (end - begin) * width], width)
                row[begin - first : end - first].reshape(numbers.shape)[:] = numbers
            low, high, digital_low, digital_high = signal.calibration
            gain = (high - low) / (digital_high - digital_low)
            row *= gain
            row += low - digital_low * gain
        return out


def _edge(
    other: EdfDecoder | None, signals: Sequence[EdfSignal], rate: float, n_times: int
) -> Reals:
    """Another file's first samples of these signals, or its last if `n_times` is negative."""
    if other is not None and n_times:
        seconds = other.header.record_seconds
        alike = {s.label: s for s in other.signals[::-1] if math.isclose(s.samples / seconds, rate)}
        if all(signal.label in alike for signal in signals):
            stored = round(other.n_records * seconds * rate)
            span = (0, min(n_times, stored)) if n_times > 0 else (max(stored + n_times, 0), stored)
            return other._stored([alike[signal.label] for signal in signals], *span)
    return np.empty((len(signals), 0))


def _whole_numbers(data: NDArray[np.uint8], width: int) -> NDArray[np.integer]:
    """Signed little-endian numbers of 2 or 3 bytes, from (n_records, n_bytes)."""
    if width == 2:
        return data.view("<i2")
    words = np.zeros((len(data), data.shape[1] // 3, 4), np.uint8)
    words[..., 1:] = data.reshape(*words.shape[:2], 3)
    numbers: NDArray[np.integer] = words.view("<i4")[..., 0] >> 8
    return numbers
