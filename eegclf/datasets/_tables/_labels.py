"""The rows of one file -> its seizures in elapsed seconds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from typing import Literal

from eegclf._core.messages import first_few, seconds, some
from eegclf.datasets._cohort import TableRow
from eegclf.datasets._listing import Labels, Span
from eegclf.datasets._tables._rows import Row, Table
from eegclf.datasets._tables._times import (
    RecordingClock,
    date_readings,
    parse_elapsed,
    split_date_time,
    stated_zone,
)
from eegclf.datasets._vocabulary import (
    denies_seizure,
    describes_seizure,
    doubts_seizure,
    is_routine,
    names_seizure,
    seizure_type,
)
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.recordings._header import DAY_S
from eegclf.recordings._recording import known_clock

_YES = frozenset({"1", "1.0", "true", "yes", "y"})
_NO = frozenset({"0", "0.0", "false", "no", "n"})
_UNLABELLED = frozenset({"unlabelled", "unlabeled", "unreviewed"})


def table_labels(table: Table, rows: Sequence[Row], recording: Recording) -> Labels:
    """The seizures in the rows of one recording. The error lists every row that is at fault."""
    _check_ids(table, rows)
    start, clock = _recording_clock(table, rows, recording)
    if not table.has_onsets:
        return Labels(None, start=start, rows=tuple(TableRow(None, row.cells) for row in rows))
    normal: list[Span] = []
    times = {}
    seizures, unlabelled, types, faults, empty = [], [], [], [], []
    for row in rows:
        try:
            kind = _kind(table, row)
            if kind == "normal":
                with suppress(InputError):
                    normal += filter(None, [_stretch(table, row, clock)])
            elif kind == "unlabelled":
                whole = Span(0.0, recording.duration, row.where)
                unlabelled.append(_stretch(table, row, clock) or whole)
            elif seizure := _stretch(table, row, clock):
                seizures.append(seizure)
                times[row] = seizure.onset, seizure.end
                types += [(seizure.onset, seizure.end, name) for name in _types(row)[:1]]
            elif any(map(_affirms, _texts(row))):
                raise InputError(f"{row.where}: the row is labelled as a seizure. Give its onset.")
            else:
                empty.append(row)
        except InputError as error:
            faults.append(str(error))
    if empty and seizures and not faults:
        faults.append(
            f"{empty[0].where}: a row with no onset declares {empty[0].file} seizure-free, but "
            "another row gives it a seizure. Fill in the onset, or remove the row."
        )
    if faults:
        raise InputError("\n".join(first_few(faults)))
    counted = [row for row in rows if _kind(table, row) != "normal"]
    _check_two_onsets(table, counted, clock)
    notes = (*_clock_notes(table, counted, clock), *_label_notes(table, rows))
    return Labels(
        tuple(seizures),
        notes,
        start,
        tuple(unlabelled),
        tuple(types),
        normal=tuple(normal),
        rows=tuple(TableRow(times.get(row), row.cells) for row in rows),
    )


@contextmanager
def _cell(row: Row, column: str) -> Iterator[str]:
    """A cell's text; an error raised while it is read gets the line and the value."""
    text = getattr(row, column)
    try:
        yield text
    except InputError as error:
        raise InputError(f"{row.where}: {column} {text[:60]!r} {error}.") from error


def _check_ids(table: Table, rows: Sequence[Row]) -> None:
    """Refuse a file whose rows disagree on its patient or session, or alone lack a patient."""
    for column in ("patient", "session"):
        given = [row for row in rows if getattr(row, column)]
        for row in given:
            if getattr(row, column) != getattr(given[0], column):
                raise InputError(
                    f"{row.where}: {row.file} has {column} {getattr(row, column)!r} here, but "
                    f"{getattr(given[0], column)!r} above. A file has one {column}."
                )
    if not any(row.patient for row in rows) and table.names_patients:
        raise InputError(f"{rows[0].where}: {rows[0].file} has no patient. Fill in every row.")


def _recording_clock(
    table: Table, rows: Sequence[Row], recording: Recording
) -> tuple[datetime | None, RecordingClock]:
    """The start that the table gives the recording, if any, and its clock."""
    given = {_start(table, row, recording): row for row in rows if row.start}
    if len(given) > 1:
        row = list(given.values())[1]
        raise InputError(
            f"{row.where}: {row.file} has two values of `start`. That column is the date and "
            "time at which the recording starts; a seizure's goes in onset or onset_clock."
        )
    header_day = recording.start.date() if recording.start else None
    if not given:
        return None, RecordingClock(header_day, known_clock(recording), recording, table.local_zone)
    (day, start_s), row = next(iter(given.items()))
    zone = stated_zone(row.start)
    start = datetime.combine(day, time(), zone) + timedelta(seconds=start_s or 0) if day else None
    return start, RecordingClock(day or header_day, start_s, recording, zone or table.local_zone)


def _start(table: Table, row: Row, recording: Recording) -> tuple[date | None, float | None]:
    with _cell(row, "start") as text:
        written, clock = split_date_time(text)
        if not written:
            return None, clock
        readings = date_readings(written)
        days = set(readings.values())
        if len(days) > 1:
            days = {readings[order] for order in table.date_orders} or days
        if recording.start and recording.start.date() in days:
            days = {recording.start.date()}
        if len(days) > 1:
            raise InputError(f"could be {' or '.join(map(str, sorted(days)))}. Write it that way")
        return days.pop(), (recording.clock or None) if clock is None else clock


def _texts(row: Row) -> tuple[str, ...]:
    return row.labels or ((row.text,) if row.text else ())


def _kind(table: Table, row: Row) -> Literal["seizure", "normal", "unlabelled"]:
    """What a row's labels make of its stretch. A row without any is a seizure."""
    texts = _texts(row)
    if any(text.lower() in _UNLABELLED for text in texts):
        return "unlabelled"
    if table.fits_pattern and any(names_seizure(text, table.pattern) for text in texts):
        return "seizure"
    if any(denies_seizure(text) or text.lower() in _NO for text in texts):
        return "normal"
    if not texts or any(map(_affirms, texts)):
        return "seizure"
    if any(map(doubts_seizure, texts)):
        return "unlabelled"
    if any(map(describes_seizure, texts)):
        return "seizure"
    if table.fits_pattern or all(map(is_routine, texts)):
        return "normal"
    timed = row.onset or row.onset_clock
    if timed and not row.seizure_type and (table.names_seizures or not row.labels):
        raise InputError(
            f"{row.where}: {texts[0][:30]!r} does not say whether the row is a seizure, as other "
            "rows do. Add a column `seizure` of 1 and 0, or match the seizures' texts with "
            "`seizure_pattern=`."
        )
    return "seizure"


def _types(row: Row) -> list[str]:
    """The types that a seizure's row gives. Only a column for them may hold bare numbers."""
    numbered = [row.seizure_type] if row.seizure_type.isdecimal() else []
    return [*numbered, *filter(None, map(seizure_type, (row.seizure_type, *row.labels)))]


def _affirms(label: str) -> bool:
    return names_seizure(label) or label.lower() in _YES


def _stretch(table: Table, row: Row, clock: RecordingClock) -> Span | None:
    if not row.onset and not row.onset_clock:
        if row.end_clock or any(_elapsed(table, row, column) for column in ("duration", "end")):
            raise InputError(
                f"{row.where}: the row has a duration or an end, but no onset. Give the onset, "
                "or leave all three empty to declare the file seizure-free."
            )
        return None
    onset = _onset(table, row, clock)
    ends = _ends(table, row, onset, clock)
    if not ends:
        raise InputError(f"{row.where}: the seizure has no end. Give its duration or its end.")
    if max(ends.values()) - min(ends.values()) > 1:
        given = " and ".join(f"{seconds(end)} by {column}" for column, end in ends.items())
        raise InputError(f"{row.where}: the seizure ends at {given}. Correct or remove one.")
    return Span(onset, next(iter(ends.values())), row.where)


def _elapsed(table: Table, row: Row, column: str) -> float | None:
    with _cell(row, column) as text:
        hint = "" if column == "duration" else f"; clock times go in {column}_clock"
        return parse_elapsed(text, table.units[column], table.decimal, hint) if text else None


def _onset(table: Table, row: Row, clock: RecordingClock) -> float:
    elapsed = _elapsed(table, row, "onset")
    if elapsed is not None:
        return elapsed
    days = _days(row, clock)
    with _cell(row, "onset_clock") as text:
        readings = clock.elapsed_times(text, days)
        if not readings:
            recording = clock.recording
            raise InputError(
                f"lies outside {row.file}, which runs from {clock.show(0)} to "
                f"{clock.show(recording.declared_duration)}"
                f"{', with pauses' if recording.pauses else ''}. If that is wrong, add a `start` "
                "column"
            )
        if len(readings) > 1:
            shown = (f"{clock.show(reading)} ({seconds(reading)})" for reading in readings)
            raise InputError(
                f"could be {some(shown, most=8)}. Add a `date` column (2024-03-31), or a `day` "
                "column (1 is the day on which the recording starts)"
            )
        return readings[0]


def _days(row: Row, clock: RecordingClock) -> set[int] | None:
    """The days after the recording's first that the row's date or day can mean."""
    if row.date and (clock.day or not row.day):
        with _cell(row, "date") as text:
            is_bare = text.count(".") == 2 and " " not in text  # 31.03.24 is not a time.
            return clock.days_of(text if is_bare else split_date_time(text)[0])
    with _cell(row, "day") as text:
        number = text.lower().removeprefix("day").removesuffix(".0").strip()
        if text and not (number.isdecimal() and len(number) < 5 and int(number) >= 1):
            raise InputError("is not a day. The recording starts on day 1; day 2 at midnight")
        return {int(number) - 1} if text else None


def _ends(table: Table, row: Row, onset: float, clock: RecordingClock) -> dict[str, float]:
    """The seizure's end according to each column that gives one."""
    ends = {}
    if (duration := _elapsed(table, row, "duration")) is not None:
        ends["duration"] = onset + duration
    if ":" in row.end and not row.onset:
        raise InputError(
            f"{row.where}: end {row.end!r} could be a clock time or an elapsed time. Name the "
            "column end_clock, or give seconds."
        )
    if (end := _elapsed(table, row, "end")) is not None:
        ends["end"] = end
    if row.end_clock:
        with _cell(row, "end_clock") as text:
            later = [end for end in clock.elapsed_times(text) if end > onset]
            if not later or (later[0] - onset > DAY_S / 2 and not split_date_time(text)[0]):
                raise InputError("is not between the onset and the end of the recording")
            ends["end_clock"] = later[0]
    return ends


def _label_notes(table: Table, rows: Sequence[Row]) -> list[str]:
    """Notes on the timed rows that are not plainly labelled as seizures."""
    fates = {"normal": "are not seizures", "seizure": "count as seizures"}
    labels: dict[str, set[str]] = {}
    for row in rows:
        kind, text = _kind(table, row), " ".join(_texts(row))
        plain = kind == "seizure" and any(map(_affirms, _texts(row)))
        if text and kind in fates and (row.onset or row.onset_clock) and not plain:
            # Free text can hold a name, and notes reach the report.
            shown = repr(text[:30]) if row.labels or is_routine(text) else "in free text"
            labels.setdefault(kind, set()).add(shown)
    return [f"Rows labelled {some(sorted(labels[k]))} {fates[k]}." for k in fates if k in labels]


def _check_two_onsets(table: Table, rows: Sequence[Row], clock: RecordingClock) -> None:
    """Refuse a row whose `onset_clock` is not the moment that its `onset` is."""
    for row in (row for row in rows if row.onset):
        clocked, onset = _on_clock(row.onset_clock, clock), _elapsed(table, row, "onset") or 0.0
        if clocked is not None and not any(abs(onset - time) < 60 for time in clocked):
            raise InputError(
                f"{row.where}: onset_clock {row.onset_clock} disagrees with onset {row.onset}, "
                f"which is {clock.show(onset)} by the recording's clock. Correct or remove one."
            )


def _clock_notes(table: Table, rows: Sequence[Row], clock: RecordingClock) -> list[str]:
    """A note if onsets in hh:mm:ss, which are elapsed, would fit as clock times too."""
    onsets = [row.onset for row in rows if row.onset]
    if not onsets or not clock.start_s or table.units["onset"] == "elapsed":
        return []
    note = (
        f"Onset {onsets[0]} is read as time since the recording's start. If it is a clock time, "
        "name the column onset_clock."
    )
    return [note] * all(":" in onset and _on_clock(onset, clock) for onset in onsets)


def _on_clock(text: str, clock: RecordingClock) -> list[float] | None:
    """The elapsed times at which the clock showed a text; None if that cannot be told."""
    with suppress(InputError):
        return clock.elapsed_times(text)
    return None
