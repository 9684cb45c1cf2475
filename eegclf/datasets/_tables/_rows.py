"""A label table's file, delimited text or a workbook, as rows of text under known columns."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timezone
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from eegclf._core.delimited import fill_ditto_marks, split_rows
from eegclf._core.messages import some
from eegclf.datasets._listing import read_bytes, read_text
from eegclf.datasets._tables._times import (
    UNITS,
    date_readings,
    decimal_mark,
    split_date_time,
    stated_zone,
)
from eegclf.datasets._vocabulary import denies_seizure, is_routine, names_seizure, seizure_type
from eegclf.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".txt")  # In order of preference.

_Lines = list[tuple[str, list[str]]]  # The place and the cells of each line that is not empty.
_DELIMITERS = ",;\t|"
HEADER_WITHIN = 100  # lines that are not empty
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NAMES = {
    "file": "file|(?:edf|eeg) ?file|file ?name|(?:file ?)?path|recording|edf",
    "patient": "(?:patient|subject|participant|subj|pat)(?: ?(?:id|no|number|code))?|pid",
    "session": "session(?: ?id)?",
    "onset": "(?:seizure ?|sz ?)?onset(?: ?time)?|(?:seizure|sz) ?start(?: ?time)?",
    "duration": "(?:seizure ?|sz ?)?duration",
    "end": "(?:seizure ?|sz ?)?(?:end|offset|stop)(?: ?time)?",
    "onset_clock": "(?:seizure )?onset ?clock(?: time)?|clock onset",
    "end_clock": "(?:seizure )?(?:end|offset) ?clock(?: time)?|clock end",
    "date": "(?:onset |seizure )?date",
    "day": "(?:onset |seizure )?day",
    "start": "start|recording ?start",
    "label": "label|class|(?:event ?|trial )?type|event|(?:is ?)?seizure",
    "seizure_type": "(?:seizure|sz) ?(?:type|class)",
    "text": "(?:event )?(?:descriptions?|annotations?(?: text)?|text|name)|markers?|findings?",
}
# The columns that a row may repeat with a number, once for each seizure.
_TIMES = ("onset", "duration", "end", "onset_clock", "end_clock")
_REPEATED = (*_TIMES, "date", "day", "seizure_type")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_NUMBER = re.compile(rf"(?i)(\d+)(?:st|nd|rd|th)?|^({'|'.join(_ORDINALS)})(?=[ _])")
_ABOUT_SEIZURES = re.compile(r"start|begin|onset|time|sec|seiz|sz|ictal|from")
_ELAPSED = ("onset", "duration", "end")
_EMPTY = frozenset({"-", "–", "—", "n/a", "nan", "null"})
_NO_TIME = _EMPTY | {"na", "none"}  # As an id, these could be meant.
_COUNTERS = frozenset({"event", "seizure", "type"})
_FOOTERS = frozenset({"total", "totals", "sum"})
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060"))


@dataclass(frozen=True)
class Row:
    """One row's cells; "" where a cell is empty or its column is absent."""

    where: str
    labels: tuple[str, ...]  # Several columns can say what the row is.
    file: str = ""
    patient: str = ""
    session: str = ""
    onset: str = ""
    duration: str = ""
    end: str = ""
    onset_clock: str = ""
    end_clock: str = ""
    date: str = ""
    day: str = ""
    start: str = ""
    seizure_type: str = ""
    text: str = ""  # What the row is in free words, where the table lists other events too.
    cells: tuple[tuple[str, str], ...] = ()  # Every (heading, cell).


@dataclass(frozen=True)
class Table:
    """A label table's rows, and how its numbers are to be read."""

    path: Path
    rows: tuple[Row, ...]
    units: Mapping[str, str]  # Each column's unit, as in the heading `onset (min)`, or "".
    decimal: Mapping[str, str]  # From `decimal_mark`.
    pattern: str | None = None  # The user's words for a seizure.

    @property
    def has_onsets(self) -> bool:
        """False if it only says whose the files are, and when they start."""
        return bool(self.units.keys() & {"onset", "onset_clock"})

    @cached_property
    def names_seizures(self) -> bool:
        """Whether a row is labelled as just "seizure", so that other labels need not be types."""
        return any(_is_plain_seizure(label) for row in self.rows for label in row.labels)

    @cached_property
    def fits_pattern(self) -> bool:
        """Whether `pattern` finds a seizure in it, and so says which rows are none."""
        texts = {text for row in self.rows for text in (*row.labels, row.text)}
        return bool(self.pattern) and any(names_seizure(text, self.pattern) for text in texts)

    @cached_property
    def local_zone(self) -> timezone | None:
        """The one offset that its clock times state, taken for the recorder's. UTC seldom is."""
        zones = {stated_zone(t) for row in self.rows for t in (row.onset_clock, row.end_clock)}
        stated = [zone for zone in zones if zone]
        return stated[0] if len(stated) == 1 and stated[0].utcoffset(None) else None

    @cached_property
    def names_patients(self) -> bool:
        """Whether any row has a patient."""
        return any(row.patient for row in self.rows)

    @cached_property
    def date_orders(self) -> set[str]:
        """The orders of day and month that fit every `start`."""
        orders = {"day-first", "month-first"}
        for text in {row.start for row in self.rows}:
            with suppress(InputError):
                readings = date_readings(split_date_time(text)[0])
                orders &= orders if "fixed" in readings else set(readings)
        return orders


def read_table(path: Path, encoding: str | None = None, pattern: str | None = None) -> Table:
    """The rows under the first line that names a file column and an onset column.

    Failing that, under one that only names files and their patients or starts.
    """
    grids = list(read_grids(path, encoding))
    for is_header in (_heads_seizures, _heads_patients):
        found = (
            (mark, lines, (at for at, (_, c) in enumerate(lines[:HEADER_WITHIN]) if is_header(c)))
            for mark, lines in grids
        )
        headed = [(mark, lines[at:]) for mark, lines, ats in found for at in islice(ats, 1)]
        if headed:
            break
    if not headed:
        raise _no_header(path, [line for _, lines in grids for line in lines[:HEADER_WITHIN]])
    delimiter, ((where, header), *body) = headed[0]
    if len(headed) > 1 and not delimiter:
        places = " and ".join(lines[0][0] for _, lines in headed[:2])
        raise InputError(f"Several sheets hold labels ({places}). Put all rows on one sheet.")
    _refuse_lettered(header, where)
    groups = [_columns(own, where) for own in _headers_by_seizure(header)]
    body = [(place, cells) for place, cells in body if cells != header]
    filled = fill_ditto_marks(cells for _, cells in body)
    body = [(place, cells) for (place, _), cells in zip(body, filled, strict=True)]
    labels = _label_columns(header, [cells for _, cells in body])
    if not labels and "text" not in groups[0]:
        events = _event_column(header, [cells for _, cells in body])
        groups = [own | events for own in groups]
    rows = tuple(
        row
        for place, cells in body
        for row in _filled([_row(cells, header, own, labels, place) for own in groups])
    )
    if not any(_names_event(row.text, pattern) for row in rows if not row.labels):
        rows = tuple(replace(row, text="") if row.text else row for row in rows)  # Mere remarks.
    if not rows:
        raise InputError(f"{path} has no rows under its header. Add one for each seizure.")
    numbers = [getattr(row, column) for row in rows for column in _ELAPSED]
    units: dict[str, str] = {}
    for name, index in (item for columns in groups for item in columns.items()):
        unit = read_heading(_numbered(header[index])[1])[1]
        if units.setdefault(name, unit) != unit and name in _ELAPSED:
            raise InputError(f"{where}: {header[index]!r} has another unit than the first {name}.")
    return Table(path, rows, units, decimal_mark(numbers, delimiter), pattern)


def _is_plain_seizure(text: str) -> bool:
    return names_seizure(text) and not seizure_type(text)


def _names_event(text: str, pattern: str | None) -> bool:
    """Whether a text is an event's name, as in exported annotations, and no mere remark."""
    named = names_seizure(text, pattern) if pattern else _is_plain_seizure(text)
    return named or (len(text.split()) < 4 and (denies_seizure(text) or is_routine(text)))


def _event_column(header: list[str], body: list[list[str]]) -> dict[str, int]:
    """As the `text`, a column of any heading in which "seizure" stands beside "artefact"."""
    for index, heading in enumerate(header):
        texts = {row[index] for row in body if index < len(row)}
        if read_heading(_numbered(heading)[1])[0] or not any(map(_is_plain_seizure, texts)):
            continue
        if any(_names_event(text, None) for text in texts if not _is_plain_seizure(text)):
            return {"text": index}
    return {}


def _refuse_lettered(header: list[str], where: str) -> None:
    """A column such as `onset_b` may give a second seizure, or a second reader's onset."""
    for heading in header:
        name, _, letter = _words(heading).rpartition(" ")
        if _column(name) in ("onset", "onset_clock") and re.fullmatch("[a-g]|i+", letter):
            raise InputError(
                f"{where}: {heading!r} may give another seizure. If so, number it, as in "
                "`onset_2`; if not, remove it."
            )


def _numbered(heading: str) -> tuple[int, str]:
    """The seizure that a column is for, or 0, and the rest: "onset_2" gives (2, "onset_")."""
    heading = re.sub(r"[(\[](\d+)[)\]]", r" \1 ", heading)  # In brackets, it would be a unit.
    match, rest = _NUMBER.search(heading[:100]), _NUMBER.sub(" ", heading[:100], count=1)
    if match is None or read_heading(heading)[0] or read_heading(rest)[0] not in _REPEATED:
        return 0, heading
    return int(match[1]) + 1 if match[1] else _ORDINALS.index(match[2].lower()) + 2, rest


def _headers_by_seizure(header: list[str]) -> list[list[str]]:
    """The header once for each seizure that a row can hold, without the others' columns."""
    parts = [(*_numbered(text), read_heading(_numbered(text)[1])[0]) for text in header]
    headers = []
    for own in sorted({number for number, _, column in parts if column in _TIMES}) or [0]:
        taken = {*_TIMES, *(column for number, _, column in parts if number == own)}
        headers.append(
            [t if n == own or not (n or column in taken) else "" for n, t, column in parts]
        )
    return headers


def _filled(rows: list[Row | None]) -> list[Row]:
    """Those of a line's seizures that have a time; if none has, the line says so once."""
    found = [row for row in rows if row]
    return [row for row in found if any(getattr(row, c) for c in _TIMES)] or found[:1]


def read_grids(path: Path, encoding: str | None) -> Iterator[tuple[str, _Lines]]:
    """A text file split at each possible delimiter, or each sheet with "" as its delimiter."""
    content = read_bytes(path)
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{path} is an old or encrypted workbook. Save it as .xlsx or .csv.")
    if content.startswith(_ZIP):
        from eegclf.datasets._tables._workbook import read_sheets  # openpyxl is slow to import.

        for title, rows in read_sheets(content, path, HEADER_WITHIN).items():
            yield "", [(f"{path}, sheet {title}, line {line}", cells) for line, cells in rows]
        return
    text = read_text(path, encoding)
    for delimiter in _DELIMITERS:
        rows = split_rows(text, delimiter)
        yield delimiter, [(f"{path}, line {line}", cells) for line, cells in rows]


def read_heading(text: str) -> tuple[str | None, str]:
    """The column that a heading names, and its unit: "Onset (min)" gives ("onset", "min")."""
    # `start` is the recording's, but in seconds it can only be a seizure's.
    text = re.sub(
        r"(?i)^start(?:[ _]?time)?(?=[\W_]+(?:in )?s(?:ec(?:ond)?s?)?\W*$)", "onset", text
    )
    words = _words(text)
    if column := _column(words):
        return column, ""
    name, bracket, remark = text.replace("[", "(").partition("(")
    if bracket:
        return _column(_words(name)), _words(remark).removeprefix("in ")
    name, _, unit = words.rpartition(" ")
    column = _column(name.removesuffix(" in"))
    return (column, unit) if column in _ELAPSED and unit in UNITS else (None, "")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+(?::\w+)*", text[:100].lower()))


@lru_cache(maxsize=1024)
def _column(words: str) -> str | None:
    return next((column for column, names in _NAMES.items() if re.fullmatch(names, words)), None)


def _heads_seizures(cells: list[str]) -> bool:
    named = {read_heading(_numbered(cell)[1])[0] for cell in cells}
    return "file" in named and bool(named & {"onset", "onset_clock"})


def _heads_patients(cells: list[str]) -> bool:
    """A column that may hold seizures under an unknown heading must not be passed over."""
    named = {cell: read_heading(cell)[0] for cell in cells}
    known = set(named.values()) - {None, "session", "text", "date"}
    return {"file"} < known <= {"file", "patient", "start"} and not any(
        _ABOUT_SEIZURES.search(cell.lower()) for cell, column in named.items() if not column
    )


def _no_header(path: Path, lines: _Lines) -> InputError:
    if not lines:
        return InputError(f"{path} is empty. It needs the columns file, patient, onset, duration.")
    where, cells = max(lines, key=lambda row: sum(bool(read_heading(c)[0]) for c in row[1]))
    named = {read_heading(cell)[0] for cell in cells}
    lacking = "onset" if "file" in named else "file"
    starts = any(_words(cell).startswith("start") for cell in cells)
    hint = " `start` is the recording's start; name a seizure's `onset`." if starts else ""
    return InputError(
        f"{where}: no `{lacking}` column among {some((repr(c[:30]) for c in cells), most=8)}. "
        f"A label table has the columns file, patient, onset, and duration or end.{hint}"
    )


def _columns(header: list[str], where: str) -> dict[str, int]:
    """Each column's position. A heading that is the column's own name beats its synonyms."""
    columns: dict[str, int] = {}
    for column in (name for name in _NAMES if name != "label"):
        found = [index for index, text in enumerate(header) if read_heading(text)[0] == column]
        found = [index for index in found if header[index].lower() == column] or found
        if len(found) > 1 and column not in ("seizure_type", "text"):
            both = " and ".join(repr(header[index]) for index in found)
            raise InputError(f"{where}: {both} each give `{column}`. Keep one of them.")
        if found:
            columns[column] = found[0]
        if found and column in _ELAPSED and read_heading(header[found[0]])[1] not in UNITS:
            raise InputError(
                f"{where}: the unit of {header[found[0]]!r} is not known. Use s, ms, min, h or "
                "hh:mm:ss."
            )
    return columns


def _label_columns(header: list[str], body: list[list[str]]) -> list[int]:
    """The columns that say whether a row is a seizure. One that counts 0, 1, 2 does not."""
    return [
        index
        for index, text in enumerate(header)
        if read_heading(text)[0] == "label"
        and not (
            _words(text) in _COUNTERS
            and any(re.fullmatch(r"[2-9]|\d\d+", row[index]) for row in body if index < len(row))
        )
    ]


def _row(
    cells: list[str], header: list[str], columns: dict[str, int], labels: list[int], where: str
) -> Row | None:
    """A row by column; None for a comment, a total, or a line with neither file nor onset."""
    if _is_remark(cells[0]) and not any(cells[1:]):
        return None
    if next(filter(None, cells)).lower().rstrip(":") in _FOOTERS:
        return None
    if any(cells[(width := len(header)) :]):
        raise InputError(
            f"{where}: {len(cells)} cells under {width} columns. Put quotes around a value that "
            "holds the separator, such as a decimal comma."
        )
    values = {name: clean_cell(cells[i], name) for name, i in columns.items() if i < len(cells)}
    every = zip(
        header, (clean_cell(cell, "patient") for cell in [*cells, *[""] * width]), strict=False
    )
    said = tuple(cell for i, cell in enumerate(cells) if cell and i in labels)
    row = Row(where, said, **values, cells=tuple(every))
    # A remark may run over several lines, but one that goes on to name a file has swallowed rows.
    extension = row.file[row.file.rfind(".") :] if "." in row.file else ""
    broken = (c for c in cells if "\n" in c and (c != row.file or c.count(extension) > 1))
    if extension and any(extension in cell.partition("\n")[2] for cell in broken):
        raise InputError(f"{where}: a cell runs over several rows. Look for an unclosed quote.")
    if not row.file and (row.onset or row.onset_clock):
        raise InputError(f"{where}: the seizure has no file. Name the file in every row.")
    return row if row.file else None


def _is_remark(cell: str) -> bool:
    """Whether a cell is a comment or a sentence, and not the name of a file."""
    return cell.startswith("#") or (" " in cell and not re.search(r"\.\w{3,4}$|[/\\]", cell))


def clean_cell(cell: str, column: str) -> str:
    """A cell without the wrapping that keeps a spreadsheet from reading 007 as a number."""
    text = cell.translate(_INVISIBLE).strip()
    text = re.sub(r"""^="(.*)"$|^'(?=[\d=+@-])([^']*)$""", lambda m: m[1] or m[2] or "", text)
    if text.count('"') == 1 and len(text) > 1:  # A stray mark at either end.
        text = text.strip('" ')
    if column == "file":
        return text
    if column in ("patient", "session"):
        return "" if text.lower() in _EMPTY else unicodedata.normalize("NFC", text)
    return "" if text.lower() in _NO_TIME else text
