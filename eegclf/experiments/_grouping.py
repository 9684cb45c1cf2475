"""From a column's name to groups of patients, recordings or seizures."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from eegclf._core.checks import unknown_name
from eegclf._core.messages import one_line, some
from eegclf.datasets._cohort import Entry, TableRow
from eegclf.datasets._columns import described_rows, known_column
from eegclf.errors import InputError

Unit = Literal["patient", "recording", "seizure"]
Key = tuple[str | float, ...]

MISSING = "missing"
KEYS: dict[Unit, list[str]] = {
    "patient": ["patient"],
    "recording": ["dataset", "file"],
    "seizure": ["dataset", "file", "onset"],
}

_OF_RECORDINGS = ("dataset", "patient", "session", "file")
_OF_SEIZURES = ("label", "seizure_type", "onset", "end", "onset_clock", "end_clock")
_YEARS, _SECONDS = (12.0, 18.0, 40.0, 65.0), (30.0, 60.0, 120.0)
_AGE = re.compile(r"age(\W*(in )?(y|yrs?|years?)\W*)?")
# BIDS writes 89+ for the oldest. A comma before three digits could mark thousands.
_NUMBER = re.compile(r"(-?\d+(?:\.\d+|,\d\d?)?(?:E[+-]\d\d)?)\+?")
_NO_VALUES = "Nobody has a value. The ids in participants.tsv must be those of the patients."
_MOST_CODES = 12  # So few whole numbers are names, as of sites.
_MOST_GROUPS = 100


@dataclass(frozen=True)
class Grouping:
    """The groups of one `by`, in order, each with the `KEYS` of its members."""

    by: str
    unit: Unit
    groups: dict[str, list[Key]]
    note: str


def find_groupings(
    by: Sequence[str], entries: Sequence[Entry], seizures: pd.DataFrame, encoding: str | None
) -> list[Grouping]:
    """A grouping for each column in `by`. `seizures` is the table of the entries' windows."""
    if not by:
        return []
    rows = dict(zip(map(_file, entries), described_rows(entries, encoding), strict=True))
    headings = {_fold(name): name for own in rows.values() for r in own for name, _ in r.cells}
    typed = ["type"] * any(entry.seizure_types for entry in entries)
    known = {name: name for name in (*_OF_RECORDINGS, "length", *typed)} | headings
    known.pop("", None)
    groupings = []
    for asked in by:
        column, edges = (_fold(asked), ()) if _fold(asked) in known else _with_edges(asked)
        if column not in known and column != "duration":
            tables = some(dict.fromkeys(entry.dataset for entry in entries))
            raise InputError(
                f"by: {unknown_name('column', column, known.values())} Those are what the label "
                f"table and participants.tsv of {tables} give."
            )
        unit: Unit = "seizure"
        note, suffix = "", ""
        if known_column(column) == "duration" or (column == "length" and column not in headings):
            lengths = (seizures["end"] - seizures["onset"]).map("{:.3f}".format)
            values = dict(zip(_keys(seizures), lengths, strict=True))
            edges, suffix = edges or _SECONDS, " s"
        elif column == "type" and column not in headings:
            types = {_file(e): [((a, b), name) for a, b, name in e.seizure_types] for e in entries}
            values = _of_seizures(seizures, types)
        elif column in _OF_RECORDINGS:
            unit = "patient" if column == "patient" else "recording"
            values = {
                tuple(getattr(e, key) for key in KEYS[unit]): getattr(e, column) for e in entries
            }
        else:
            unit, values, note = _of_column(column, entries, rows, seizures)
            edges = edges or _usual_edges(column, values.values())
        if not any(values.values()):
            note = _NO_VALUES
        exact = column in _OF_RECORDINGS
        groupings.append(Grouping(asked, unit, _groups(asked, values, edges, suffix, exact), note))
    return groupings


def _file(entry: Entry) -> Key:
    return entry.dataset, entry.file


def _keys(seizures: pd.DataFrame) -> list[Key]:
    return list(seizures[KEYS["seizure"]].itertuples(index=False, name=None))


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def _with_edges(asked: str) -> tuple[str, tuple[float, ...]]:
    """The column and the edges of its bands in "age:18,65"."""
    column, colon, listed = asked.rpartition(":")
    if not colon:
        return _fold(asked), ()
    edges = tuple(_number(edge.strip()) for edge in listed.split(","))
    if math.isnan(edges[0]) or not all(low < high for low, high in pairwise(edges)):
        raise InputError(f"by: {asked!r} needs rising numbers after its colon, as in age:18,65.")
    return _fold(column), edges


def _number(text: str) -> float:
    found = _NUMBER.fullmatch(text)
    return float(found[1].replace(",", ".")) if found else math.nan


def _of_column(
    column: str, entries: Sequence[Entry], rows: dict[Key, list[TableRow]], seizures: pd.DataFrame
) -> tuple[Unit, dict[Key, str], str]:
    """The largest unit within which a column has one value, those values, and a note."""

    def cell(row: TableRow) -> str:
        return next((text for name, text in row.cells[::-1] if text and _fold(name) == column), "")

    cells = {file: [(row.seizure, cell(row)) for row in own] for file, own in rows.items()}
    of_files = {file: [text for _, text in own] for file, own in cells.items()}
    of_patients: dict[Key, list[str]] = defaultdict(list)
    for entry in entries:
        of_patients[(entry.patient,)] += of_files[_file(entry)]
    if known_column(column) not in _OF_SEIZURES:
        if not (mixed := _mixed(of_patients)):
            partly = [str(key[0]) for key, own in of_patients.items() if any(own) and not all(own)]
            note = f"Empty cells of {some(partly)} took the value in the patient's other rows."
            return "patient", _filled(of_patients), note * bool(partly)
        calm = [text for own in cells.values() for seizure, text in own if not seizure]
        if not _mixed(of_files) and (any(calm) or not calm):
            note = f"Recordings are grouped, since the value varies within {some(mixed)}."
            return "recording", _filled(of_files), note
    timed = {file: [(at, text) for at, text in own if at] for file, own in cells.items()}
    return "seizure", _of_seizures(seizures, timed), ""


def _mixed(values: dict[Key, list[str]]) -> list[str]:
    return [str(key[0]) for key, own in values.items() if len({*map(_fold, own)} - {""}) > 1]


def _filled(values: dict[Key, list[str]]) -> dict[Key, str]:
    return {key: next(filter(None, own), "") for key, own in values.items()}


def _of_seizures(
    seizures: pd.DataFrame, labels: dict[Key, list[tuple[tuple[float, float], str]]]
) -> dict[Key, str]:
    """Each seizure's value: that of the label which covers most of it."""
    values = {}
    for key, onset, end in zip(_keys(seizures), seizures["onset"], seizures["end"], strict=True):
        covers = [(min(end, b) - max(onset, a), text) for (a, b), text in labels[key[:2]] if text]
        cover, text = max(covers, key=lambda one: one[0], default=(0, ""))
        values[key] = text if cover > 0 else ""
    return values


def _usual_edges(column: str, texts: Iterable[str]) -> tuple[float, ...]:
    """Fixed ones for an age in years, terciles for any other measurement, and none for names."""
    numbers = [number for number in map(_number, texts) if not math.isnan(number)]
    if numbers and _AGE.fullmatch(column):
        return _YEARS
    if len(set(numbers)) <= _MOST_CODES and all(number.is_integer() for number in numbers):
        return ()
    return tuple(np.unique(np.quantile(numbers, [1 / 3, 2 / 3], method="higher")).tolist())


def _groups(
    by: str, values: dict[Key, str], edges: Sequence[float], suffix: str, exact: bool
) -> dict[str, list[Key]]:
    """Bands and numbers come in rising order, then names, then the missing."""
    if edges and any(values.values()) and all(math.isnan(_number(v)) for v in values.values()):
        raise InputError(
            f"by: {by!r} asks for bands, but the column holds no number "
            f"({some(dict.fromkeys(filter(None, values.values())))}). Drop the colon and the edges."
        )
    inner = (f"{low:g} to <{high:g}{suffix}" for low, high in pairwise(edges))
    bands = [f"<{edges[0]:g}{suffix}", *inner, f"{edges[-1]:g}{suffix} or more"] if edges else []
    groups: dict[tuple[int, float, str], tuple[str, list[Key]]] = {}
    for key, text in values.items():
        if not text or (text.casefold() in (MISSING, "na") and not exact):  # R writes NA.
            rank, name = (2, 0.0, ""), MISSING
        elif math.isnan(number := _number(text)):
            rank, name = (1, 0.0, text if exact else _fold(text)), one_line(text)
        elif edges:
            band = bisect_right(edges, number)
            rank, name = (0, band, ""), bands[band]
        else:
            rank, name = (0, number, text * exact), text
        groups.setdefault(rank, (name, []))[1].append(key)
    if len(groups) > _MOST_GROUPS:
        raise InputError(
            f"by: {by!r} gives {len(groups):,} groups, and the limit is {_MOST_GROUPS}. Choose a "
            "column with fewer values, or give bands, as in age:18,65."
        )
    return dict(groups[rank] for rank in sorted(groups))
