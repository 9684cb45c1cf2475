"""Reading a BIDS or SzCORE `*_events.tsv`: which rows are seizures, whatever column says so."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from eegclf._core.delimited import fill_ditto_marks, split_rows
from eegclf._core.files import PathLike
from eegclf._core.messages import some
from eegclf.datasets._annotations import (
    marked_seizures,
    marked_types,
    suspected_stretches,
    uncounted_notes,
)
from eegclf.datasets._cohort import TypedSeizure
from eegclf.datasets._listing import read_text
from eegclf.datasets._vocabulary import (
    TUH_SEIZURES,
    denies_seizure,
    is_routine,
    looks_misdecoded,
    meaning,
    names_seizure,
    suggests_seizure,
)
from eegclf.errors import InputError
from eegclf.recordings import Annotation

_MISSING = "n/a"
_TYPE_COLUMNS = ("eventtype", "trial_type", "value")
_NOT_NAMES = frozenset(
    {"onset", "duration", "sample", "response_time", "stim_file", "channel", "channels"}
    | {"confidence", "datetime", "recordingduration"}
)
_REMARKS = re.compile(r"comment|note|remark|reason|diagnos|history|prev|prior|next|file")
_SEIZURE_COLUMN = re.compile(r"(?:is_?)?(?:seizure|sz|ictal)(?:_?(?:type|class|label))?")
_TYPE_COLUMN = re.compile(r"(?:seizure|sz)_?(?:type|class)")
_NO = frozenset({"0", "0.0", "false", "no", "n", "none", "na", "nan", "-"})
_EDGE = re.compile(r"onset|start|end|offset|stop", re.IGNORECASE)
_SZCORE_SEIZURE = re.compile(r"sz([_-].*)?", re.IGNORECASE)
_SPAN = re.compile(rf"sz([_-](foc|gen|uo).*)?|{'|'.join(TUH_SEIZURES)}", re.IGNORECASE)


@dataclass(frozen=True)
class EventTable:
    """What an events table says about its recording. Times are in seconds."""

    seizures: tuple[tuple[float, float], ...]  # Sorted (onset, end); they may overlap.
    duration: float | None  # The recording's length, if the table gives it.
    start: datetime | None  # The recording's date and time, if the table gives it.
    other_types: tuple[str, ...] = ()  # The event types that are not seizures; "n/a" for none.
    notes: tuple[str, ...] = ()  # On rows that might be seizures and are not counted.
    types: tuple[TypedSeizure, ...] = ()  # The seizures that have a type.
    suspected: tuple[tuple[float, float], ...] = ()  # Where other rows suspect a seizure.

    @property
    def unnamed(self) -> bool:
        """Whether it has events, and nothing says what any of them is."""
        return not self.seizures and self.other_types == (_MISSING,)


@dataclass(frozen=True)
class _Row:
    where: str
    cells: Mapping[str, str]  # By lower-case column, without the missing ones.
    texts: Mapping[str, str]  # The cells that may name the event, with their codes spelled out.
    fault: str | None  # Why its cells cannot be matched to the columns.


def read_events(
    path: PathLike,
    *,
    pattern: str | None = None,
    encoding: str | None = None,
    sidecars: Sequence[Path] | None = None,
) -> EventTable:
    """The seizures of an events table.

    `sz` and `sz_*` are seizures, and so are the texts that would be as annotations, with
    `pattern`. A seizure without a duration is an error, unless a later row marks its end.
    `sidecars` are the `events.json` files, nearest first; by default, the one beside the table.
    """
    path = Path(path)
    if sidecars is None:
        sidecars = [file for file in [path.with_suffix(".json")] if file.is_file()]
    described = _read_sidecars(sidecars, encoding)
    rows = _read_rows(path, described, encoding)
    # Where no row has a name, the description of the times may say what they are.
    by_default = _MISSING if any(row.texts for row in rows) else _table_subject(described)
    if pattern is not None and by_default != _MISSING:
        pattern = f"{pattern}|^seizure$"
    # SzCORE's codes count beside any pattern.
    pattern = pattern and f"{pattern}|^{_SZCORE_SEIZURE.pattern}$"
    events = [_event(row, pattern, by_default) for row in rows]
    timed = [event for event in events if not math.isnan(event.onset)]
    stated = {event for event in timed if event.duration > 0 and _is_stated(event.text, pattern)}
    if not any("eventtype" in row.cells for row in rows):  # Only SzCORE's 1 s is never nominal.
        stated = {event for event in stated if event.duration != 1}
    seizures = marked_seizures(str(path), timed, pattern, stated)
    others = [
        (row, event)
        for row, event in zip(rows, events, strict=True)
        if not _is_seizure(event.text, pattern)
    ]
    doubts = [_doubt(row, event, pattern) for row, event in others]
    undenied = [m for m, (_, e) in zip(doubts, others, strict=True) if not denies_seizure(e.text)]
    unknown = [(row, event) for row, event in others if _is_unknown_code(row, event, pattern)]
    if pattern is None:  # A pattern says which codes are seizures.
        undenied += [replace(event, text="sz?") for _, event in unknown]
    return EventTable(
        seizures=seizures,
        duration=_recording_duration(rows, events, pattern, path),
        start=next(filter(None, (iso_time(row.cells.get("datetime", "")) for row in rows)), None),
        other_types=tuple(sorted({event.text for _, event in others})),
        notes=(
            *uncounted_notes(doubts, seizures, pattern, path.name),
            *_code_notes([row.cells["eventtype"] for row, _ in unknown], path),
        ),
        suspected=suspected_stretches(undenied, seizures, pattern),
        types=marked_types(seizures, map(_typed, rows, events), pattern),
    )


def iso_time(text: str) -> datetime | None:
    """A date and time as BIDS writes it, with any offset from UTC; None if it is not one."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _read_sidecars(paths: Sequence[Path], encoding: str | None) -> dict[str, Any]:
    """Each lower-case column's description; a nearer file overrides the others."""
    described: dict[str, Any] = {}
    for path in reversed(paths):
        try:
            content = json.loads(read_text(path, encoding).strip() or "{}")
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}. Mend or remove it.") from None
        if isinstance(content, dict):
            described |= {key.lower(): value for key, value in content.items()}
    return described


def _lookup(tree: object, *keys: str) -> str:
    """The text, or the `Description`, at these keys of a JSON object; "" if there is none."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    tree = tree.get("Description") if isinstance(tree, dict) else tree
    return tree if isinstance(tree, str) else ""


def _table_subject(described: Mapping[str, Any]) -> str:
    texts = (_lookup(described, key) for key in ("onset", "duration", "description"))
    return "seizure" if any(map(names_seizure, texts)) else _MISSING


def _read_rows(path: Path, described: Mapping[str, Any], encoding: str | None) -> list[_Row]:
    lines = split_rows(read_text(path, encoding), "\t")
    header = [name.lower() for name in lines[0][1]] if lines else []
    if not {"onset", "duration"} <= set(header):
        raise InputError(
            f"{path} is not an events table: its first line needs the tab-separated columns "
            "onset and duration."
        )
    kind = next((header.index(name) for name in _TYPE_COLUMNS if name in header), 0)
    naming = [name for name in _TYPE_COLUMNS if name in header]
    naming += [name for name in header if name not in _NOT_NAMES and name not in naming]
    rows = []
    filled = fill_ditto_marks(cells for _, cells in lines[1:])
    for (line, _), cells in zip(lines[1:], filled, strict=True):
        where = f"{path}, line {line}"
        given = {
            n: c for n, c in zip(header, cells, strict=False) if c.lower() not in ("", _MISSING)
        }
        texts = {
            name: _spelled_out(name, given[name], described) for name in naming if name in given
        }
        fault = None
        if len(cells) <= max(kind, 1) or any(cells[len(header) :]):
            fault = f"{where}: {len(cells)} cells under {len(header)} columns. Mend or remove it."
            texts[""] = " ".join(cells)
            if not re.search(r"[^\W\d]", texts[""]):  # Nothing says that it is no seizure.
                raise InputError(fault)
        if [cell.lower() for cell in cells] != header:
            rows.append(_Row(where, given, texts, fault))
    return rows


def _spelled_out(column: str, cell: str, described: Mapping[str, Any]) -> str:
    """A cell, or what it stands for by its level in `events.json` or by its column's name."""
    if names_seizure(cell) or denies_seizure(cell):
        return cell
    codes = (cell, cell.removesuffix(".0"))
    levels = (_lookup(described, column, key, code) for key in ("Levels", "HED") for code in codes)
    level = next(filter(None, levels), "")
    if level and denies_seizure(re.split(r"\W", level)[0]):  # "Background, away from seizures"
        return "bckg"
    if _SEIZURE_COLUMN.fullmatch(column) and not (level and denies_seizure(level)):
        return "bckg" if cell.lower() in _NO else f"seizure {level or cell}"
    # The code stays, for a pattern to match.
    return f"{level}; {cell}" if level and re.search(r"[^\W\d]", cell) else level or cell


def _name(row: _Row, pattern: str | None) -> str | None:
    """The text that says what a row is; None if it has none."""
    if not row.texts:
        return None
    column, first = next(iter(row.texts.items()))
    typed = column in _TYPE_COLUMNS
    if typed and not names_seizure(first, pattern) and _rules_out(first):
        return first
    edge = next(filter(_EDGE.fullmatch, row.texts.values()), None)
    lasts = _number(row, "duration") > 0
    # Beside a type, a remark may mention a seizure, and a moment may lie within one.
    texts = [
        text
        for name, text in row.texts.items()
        if not typed
        or name in (*_TYPE_COLUMNS, "")
        or (not _is_remark(name, text) and (lasts or edge or meaning(text, pattern).edge))
    ]
    for text in texts:
        if _is_seizure(text, pattern):
            whole = edge is None or meaning(text, pattern).edge or _number(row, "duration") > 1
            return text if whole else f"{text} {edge}"
    return next(
        (text for text in texts if meaning(text).subject in ("electrical", "clinical")), first
    )


def _is_remark(column: str, text: str) -> bool:
    """Whether a cell only comments on its row. A `description` may also be the mark's own text."""
    sentence = len(text.split()) > 3 or re.search(r"(?i)\b(?:for|during|of)\b", text)
    return bool(_REMARKS.search(column) or ("descr" in column and sentence))


def _rules_out(kind: str) -> bool:
    """Whether an event's type denies or doubts a seizure, which no other column overrules."""
    doubts = not names_seizure(kind) and bool(re.search("(?i)seizure|sz", kind))
    return denies_seizure(kind) or (doubts and suggests_seizure(kind))


def _event(row: _Row, pattern: str | None, by_default: str) -> Annotation:
    """A row as a mark. Only a seizure's row must be sound; another's onset may be NaN."""
    text = _name(row, pattern) or by_default
    onset, duration = _number(row, "onset"), _number(row, "duration")
    says = meaning(text, pattern)
    if says.subject in ("seizure", "electrical") or _is_stated(text, pattern):
        if row.fault:
            raise InputError(row.fault)
        for column in ("onset", "duration"):
            if column in row.cells and math.isnan(_number(row, column)):
                raise InputError(
                    f"{row.where}: {column} is {row.cells[column][:30]!r}. Give seconds, with a "
                    "decimal point."
                )
        if math.isnan(onset):
            raise InputError(f"{row.where}: the seizure has no onset. Give it in seconds.")
        if duration < 0:
            raise InputError(f"{row.where}: the seizure's duration is negative.")
    return Annotation(onset, duration if duration > 0 else 0.0, text)


def _typed(row: _Row, event: Annotation) -> Annotation:
    """The event, with the type that a column such as `seizure_type` gives it."""
    given = (cell for name, cell in row.cells.items() if _TYPE_COLUMN.fullmatch(name))
    name = next(given, "")
    return replace(event, text=f"seizure {name}") if name and names_seizure(event.text) else event


def _is_stated(text: str, pattern: str | None) -> bool:
    """Whether a text is a code whose row is a whole seizure, and not a mark of its onset."""
    own = text.lower().startswith("sz")
    return bool(_SPAN.fullmatch(text)) and (own or names_seizure(text, pattern))


def _is_seizure(text: str, pattern: str | None) -> bool:
    return names_seizure(text, pattern) or _is_stated(text, pattern)


def _number(row: _Row, column: str) -> float:
    """A cell as a number; NaN if it is missing or is none."""
    try:
        value = float(row.cells.get(column, ""))
    except ValueError:
        return math.nan
    return value if abs(value) < 1e9 else math.nan


def _recording_duration(
    rows: list[_Row], events: list[Annotation], pattern: str | None, path: Path
) -> float | None:
    """The length that the seizure and background rows give, else that of the other rows."""
    main = [
        row
        for row, event in zip(rows, events, strict=True)
        if event.text.lower() == "bckg" or _is_seizure(event.text, pattern)
    ]
    given = [row for row in main or rows if "recordingduration" in row.cells and not row.fault]
    lengths = [_number(row, "recordingduration") for row in given]
    if lengths and not (all(length > 0 for length in lengths) and max(lengths) - min(lengths) <= 1):
        if not main:
            return None
        raise InputError(f"{path}: recordingDuration must be one positive number in every row.")
    return max(lengths, default=None)


def _doubt(row: _Row, event: Annotation, pattern: str | None) -> Annotation:
    """A row that is not counted, by whichever of its cells hints at a seizure."""
    hints = (t for t in row.texts.values() if suggests_seizure(t) or looks_misdecoded(t))
    text = next(hints, event.text)
    # A cell that names a seizure beside another type is a doubt, however near a seizure.
    return replace(event, text="sz?" if names_seizure(text, pattern) else text)


def _is_unknown_code(row: _Row, event: Annotation, pattern: str | None) -> bool:
    """In SzCORE's own column, whatever is not background is expected to be a seizure."""
    known = denies_seizure(event.text) or is_routine(event.text)
    return (
        "eventtype" in row.cells and not known and meaning(event.text, pattern).subject == "other"
    )


def _code_notes(kinds: list[str], path: Path) -> list[str]:
    codes = {kind if re.fullmatch(r"[\w-]{1,20}", kind) else "free text" for kind in kinds}
    note = (
        f"Event types in {path.name} that are not counted as seizures: {some(sorted(codes))}. "
        "If one is a seizure, match it with `seizure_pattern=`."
    )
    return [note] if codes else []
