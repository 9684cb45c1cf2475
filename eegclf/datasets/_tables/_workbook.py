"""A workbook's filled cells as text, in the form that the spreadsheet shows.

Sheets are opened read-only, since openpyxl otherwise makes an object for every place in the
rectangle around their cells, and in each merged range.
"""

import io
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from eegclf.errors import InputError

Sheet = list[tuple[int, list[str]]]  # The number and the cells of each row that is not empty.
_Filled = dict[int, dict[int, str]]  # The text of each cell, by its row and column.


def read_sheets(content: bytes, path: Path, header_within: int) -> dict[str, Sheet]:
    """The rows of each visible sheet by its title, in the columns that its first rows fill."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            reader = ExcelReader(io.BytesIO(content), read_only=True, keep_links=False)
            reader.read()
            parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
            sheets = {}
            for sheet in reader.wb.worksheets:
                if sheet.sheet_state == "visible":
                    last_row, merged = _layout(reader.archive.open(parts[sheet.title]))
                    filled = _texts(sheet, last_row, content)
                    sheets[sheet.title] = _rows(filled, merged, header_within)
            return sheets
    except Exception as error:  # openpyxl lets zipfile's, the XML parser's and its own through.
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error


def _layout(xml: IO[bytes]) -> tuple[int | None, list[str]]:
    """A sheet's last filled row and its merged ranges, which a read-only sheet does not tell."""
    last_row, merged, has_value = "1", [], False
    for _, element in iterparse(xml):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            merged.append(element.attrib["ref"])
        elif tag == "row" and has_value:
            last_row, has_value = element.get("r", ""), False
        has_value |= tag in ("v", "is", "f")
        element.clear()
    return int(last_row) if last_row.isdecimal() else None, merged


def _cells(sheet: Any, last_row: int | None) -> Iterator[Any]:
    sheet.reset_dimensions()  # Else each row is as wide as the widest.
    rows = filter(None, sheet.iter_rows(max_row=last_row))
    return (cell for row in rows for cell in row if cell is not EMPTY_CELL)


def _texts(sheet: Any, last_row: int | None, content: bytes) -> _Filled:
    """A formula gives its result. One that was never calculated must not pass for an empty cell."""
    cells = {(c.row, c.column): c for c in _cells(sheet, last_row) if c.value is not None}
    if any(cell.data_type == "f" for cell in cells.values()):
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        results = _cells(book[sheet.title], last_row)
        cells |= {(c.row, c.column): c for c in results if (c.value, c.data_type) != (None, "n")}
    filled: _Filled = {}
    for (row, column), cell in cells.items():
        if cell.value is not None and (text := _text(cell)):
            filled.setdefault(row, {})[column] = text
    return filled


def _rows(filled: _Filled, merged: list[str], header_within: int) -> Sheet:
    numbers = sorted(filled)
    for left, top, _, bottom in map(range_boundaries, merged):
        if text := filled.get(top, {}).get(left):
            for number in numbers[bisect_right(numbers, top) : bisect_right(numbers, bottom)]:
                filled[number][left] = text
    # Any other column has no heading, and the rows below these end at their last filled cell.
    columns = sorted({column for n in numbers[:header_within] for column in filled[n]})
    places = {column: place for place, column in enumerate(columns, 1)}
    rows: Sheet = []
    for number in numbers:
        row = filled[number]
        if last := max(places.get(column, 0) for column in row):
            shown = columns if len(rows) < header_within else columns[:last]
            rows.append((number, [row.get(column, "") for column in shown]))
    return rows


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.year <= 1900:  # A time of 24 hours or more.
        value = value - datetime(1899, 12, 31)
    if isinstance(value, timedelta):
        minutes, rest = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:09.6f}"
    if isinstance(value, datetime) and "h" not in cell.number_format.lower():
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, time) and not value.second and "s" not in cell.number_format.lower():
        return f"{value:%H:%M}"  # Excel takes 02:30 for hours, also where minutes were meant.
    if isinstance(value, datetime | time):
        return value.isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if value % 1:
            return f"{value:.6f}"
        padded = re.fullmatch("0+", cell.number_format)  # 7, shown as 007
        return f"{value:0{len(padded[0]) if padded else 1}.0f}"
    return str(value).strip()
