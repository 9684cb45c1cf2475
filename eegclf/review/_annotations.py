"""Marks as an EDF+ file without signals, which viewers lay over the recording."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

import edfio
import numpy as np

from eegclf._core.messages import one_line
from eegclf.recordings import Recording
from eegclf.recordings._formats._edf_header import MONTHS, is_edf, parse_edf_header

Mark = tuple[float, float, str]
"""A start and an end in seconds from the first sample, and a text."""

_UNKNOWN_DAY = date(1985, 1, 1)  # As EDF+ prescribes.
_MOST_TEXT_BYTES = 512  # edflib cuts a text there, even inside a letter.


def annotation_file(marks: Iterable[Mark], start: datetime | None) -> bytes:
    """EDFbrowser shifts marks by the difference of two headers, so `start` is `header_start`."""
    start = start or datetime.combine(_UNKNOWN_DAY, time())
    # A generator, since edfio refuses an empty list.
    annotations = (
        edfio.EdfAnnotation(round(onset, 6), round(end - onset, 6), _text(text))
        for onset, end, text in marks
    )
    content = edfio.Edf([], starttime=start.time(), annotations=annotations).to_bytes()
    # edfio refuses the years before 1985, which anonymisers write.
    recording = f"Startdate {start.day:02}-{MONTHS[start.month - 1]}-{start.year:04} X X X"
    return content[:88] + f"{recording:80}{start:%d.%m.%y}".encode() + content[176:]


def header_start(recording: Recording) -> datetime:
    """The time of the first sample as the file states it, even if that is a placeholder."""
    assert recording.path is not None
    if stated := recording._signal.header.start:
        return stated
    day, seconds = _UNKNOWN_DAY, recording.clock or 0.0
    with recording.path.open("rb") as file:
        if is_edf(file.read(8)):
            file.seek(0)
            day = parse_edf_header(file, recording.path.stat().st_size).day or day
    return datetime.combine(day, time()) + timedelta(seconds=seconds)


def without_gaps(marks: Iterable[Mark], recording: Recording) -> list[Mark] | None:
    """The marks in seconds of stored signal, as MNE counts in EDF+D; None if it has no gap."""
    pieces = recording._signal.header.segments
    if all(abs(piece.start - piece.stored_before) < 1e-6 for piece in pieces):
        return None
    true = [piece.start + part for piece in pieces for part in (0, piece.length)]
    stored = [piece.stored_before + part for piece in pieces for part in (0, piece.length)]
    moved = ((np.interp([onset, end], true, stored).tolist(), text) for onset, end, text in marks)
    return [(onset, end, text) for (onset, end), text in moved]


def _text(text: str) -> str:
    """Without the control bytes that part annotations, and the "@@" that MNE reads a channel by."""
    plain = re.sub("@(?=@)", "@ ", one_line(text).strip())
    return plain.encode()[:_MOST_TEXT_BYTES].decode(errors="ignore")
