"""SzCORE and BIDS `*_events.tsv` tables, read and written."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePath

from eegclf._core.files import PathLike, atomic_path
from eegclf.datasets._annotations import names_seizure, pair_marks
from eegclf.datasets._listing import read_text, split_rows
from eegclf.errors import InputError
from eegclf.recordings import Annotation

COLUMNS = (
    "onset", "duration", "eventType", "confidence", "channels", "dateTime", "recordingDuration",
)  # fmt: skip
_MISSING = "n/a"
_TYPE_COLUMNS = ("eventtype", "trial_type", "value")
_SZCORE_SEIZURE = re.compile(r"sz([_-].*)?", re.IGNORECASE)
_SZCORE_SPAN = re.compile(r"sz([_-](foc|gen|uon).*)?", re.IGNORECASE)


@dataclass(frozen=True)
class EventTable:
    """What an events table says about its recording. Times are in seconds."""

    seizures: tuple[tuple[float, float], ...]  # Sorted (onset, end); they may overlap.
    duration: float | None  # The recording's length, if the table gives it.
    start: datetime | None  # The recording's date and time, if the table gives it.
    other_types: tuple[str, ...] = ()  # The event types that are not seizures.


def events_path(recording: PathLike) -> PurePath:
    """The path of a recording's table: `night.edf` and `night_eeg.edf` have `night_events.tsv`."""
    path = PurePath(recording)
    stem = PurePath(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return path.with_name(f"{stem.removesuffix('_eeg')}_events.tsv")


def read_events(
    path: PathLike, *, pattern: str | None = None, encoding: str | None = None
) -> EventTable:
    """The seizures of an SzCORE (`eventType`) or plain BIDS (`trial_type`) table.

    `sz` and `sz_*` are seizures, and so are the texts that `names_seizure` accepts with
    `pattern`. A seizure without a duration is an error, unless a later row marks its end.
    """
    path = Path(path)
    rows = _read_rows(path, encoding)
    events = [_event(row, where) for where, row in rows]
    try:
        seizures = _seizures(events, pattern)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return EventTable(
        seizures=seizures,
        duration=_recording_duration(rows, path),
        start=next(filter(None, (_date(row.get("datetime", "")) for _, row in rows)), None),
        other_types=tuple(sorted({e.text for e in events if not _is_seizure(e.text, pattern)})),
    )


def write_events(
    path: PathLike,
    events: Sequence[tuple[float, float]],
    duration: float,
    *,
    start: datetime | None = None,
    confidences: Sequence[float] | None = None,
    channels: Sequence[Sequence[str]] | None = None,
) -> None:
    """Write seizures, as (onset, end) in seconds, or one `bckg` row if there are none."""
    when = _MISSING if start is None else f"{start:%Y-%m-%d %H:%M:%S}"
    # SzCORE's evaluator discards a table whose length is another whole second than its reference's,
    # and the references are written to two decimals: 3599.996 s is 3600.00 there.
    duration = round(duration, 2)
    sure = [
        _MISSING if math.isnan(c) else f"{c:.2f}" for c in confidences or [math.nan] * len(events)
    ]
    where = [_names(own) for own in channels or [()] * len(events)]
    rows = [
        (_format(onset), _format(round(end, 3) - round(onset, 3)), "sz", *facts)
        for (onset, end), *facts in zip(events, sure, where, strict=True)
    ] or [(_format(0), _format(duration), "bckg", _MISSING, _MISSING)]
    lines = [COLUMNS, *((*row, when, _format(duration)) for row in rows)]
    with atomic_path(Path(path)) as scratch:
        text = "".join("\t".join(line) + "\n" for line in lines)
        scratch.write_text(text, encoding="utf-8", newline="\n")


def _names(channels: Sequence[str]) -> str:
    """A cell that a spreadsheet takes for text, whatever a recorder has called its channels."""
    return ",".join(re.sub(r'^[=+@-]+|[,"\t]', "_", name) for name in channels) or _MISSING


def _format(value: float) -> str:
    """Two decimals, as SzCORE writes them, and a third where it is needed."""
    return f"{value:.3f}".removesuffix("0")


def _read_rows(path: Path, encoding: str | None) -> list[tuple[str, dict[str, str]]]:
    """Each row's place and cells by lower-case column."""
    lines = split_rows(read_text(path, encoding), "\t", path)
    header = [name.lower() for name in lines[0][1]] if lines else []
    kind = next((name for name in _TYPE_COLUMNS if name in header), None)
    if kind is None or not {"onset", "duration"} <= set(header):
        raise InputError(
            f"{path} is not an events table: its first line needs the tab-separated columns "
            "onset, duration, and eventType or trial_type."
        )
    rows = []
    for line, cells in lines[1:]:
        where = f"{path}, line {line}"
        if len(cells) <= header.index(kind) or any(cells[len(header) :]):
            raise InputError(f"{where}: {len(cells)} cells under {len(header)} columns.")
        if any(re.search(r"\n.*\t", cell) for cell in cells):
            raise InputError(f"{where}: a cell runs over several rows. Look for an unclosed quote.")
        rows.append((where, dict(zip(header, cells, strict=False))))
    return rows


def _event(row: dict[str, str], where: str) -> Annotation:
    onset, duration = _number(row, "onset", where), _number(row, "duration", where)
    if duration is not None and duration < 0:
        raise InputError(f"{where}: the duration is negative.")
    types = (row.get(column, "") for column in _TYPE_COLUMNS)
    text = next((text for text in types if text not in ("", _MISSING)), _MISSING)
    return Annotation(math.nan if onset is None else onset, duration or 0.0, text)


def _is_seizure(text: str, pattern: str | None) -> bool:
    return bool(_SZCORE_SEIZURE.fullmatch(text)) or names_seizure(text, pattern)


def _seizures(events: list[Annotation], pattern: str | None) -> tuple[tuple[float, float], ...]:
    marks = [event for event in events if _is_seizure(event.text, pattern)]
    if any(math.isnan(mark.onset) for mark in marks):
        raise InputError("a seizure has no onset. Give it in seconds.")
    # An SzCORE row is a span however short, where other marks may be an onset or an end.
    stated = [m for m in marks if m.duration > 0 and _SZCORE_SPAN.fullmatch(m.text)]
    spans = {(mark.onset, mark.onset + mark.duration) for mark in stated}
    return tuple(sorted([*spans, *pair_marks(set(marks) - set(stated))]))


def _number(row: dict[str, str], column: str, where: str) -> float | None:
    text = row.get(column.lower(), "")
    if text.lower() in ("", _MISSING):
        return None
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise InputError(f"{where}: {column} is {text!r}. Give seconds, with a decimal point.")
    return value


def _recording_duration(rows: list[tuple[str, dict[str, str]]], path: Path) -> float | None:
    given = (_number(row, "recordingDuration", where) for where, row in rows)
    lengths = sorted({length for length in given if length is not None})
    if lengths and (lengths[0] <= 0 or lengths[-1] - lengths[0] > 1):
        raise InputError(f"{path}: recordingDuration must be one positive number in every row.")
    return lengths[-1] if lengths else None


def _date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return None
