"""A workbook's filled cells as text, in the form that the spreadsheet shows.

openpyxl's worksheets make an object for every place in the rectangle around their cells, and in
each merged range. Its sheet parser, used here, visits only the cells that the file holds.
"""

import io
import re
import warnings
from bisect import bisect_right
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from eegclf.errors import InputError

Rows = list[tuple[int, list[str]]]  # The number and the cells of each row that is not empty.


def read_sheets(content: bytes, path: Path, header_within: int) -> dict[str, Rows]:
    """The rows of each visible sheet by its title, in the columns that its first rows fill."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, keep_links=False)
            return {
                s.title: _rows(s, header_within)
                for s in book.worksheets
                if s.sheet_state == "visible"
            }
    except Exception as error:  # openpyxl lets zipfile's, the XML parser's and its own through.
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx.") from error


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> Any:
        """A formula that was never calculated must not pass for an empty cell."""
        cell = super().parse_cell(element)
        formula = element.find(FORMULA_TAG)
        if formula is not None and cell["value"] is None and cell["data_type"] == "n":
            cell["value"] = f"={formula.text or ''}"
        return cell


def _rows(sheet: Any, header_within: int) -> Rows:
    book = sheet.parent
    filled: dict[int, dict[int, str]] = {}
    with sheet._get_source() as source:
        parser = _Parser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in parser.parse():
            parser.row_dimensions.clear()  # It keeps the style of every row.
            for cell in cells:
                if cell["value"] is not None and (text := _text(ReadOnlyCell(sheet, **cell))):
                    filled.setdefault(number, {})[cell["column"]] = text
    numbers = sorted(filled)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if top := filled.get(merged.min_row, {}).get(merged.min_col):
            first, stop = (bisect_right(numbers, row) for row in (merged.min_row, merged.max_row))
            for number in numbers[first:stop]:
                filled[number][merged.min_col] = top
    # Any other column has no heading, and the rows below these end at their last filled cell.
    columns = sorted({column for n in numbers[:header_within] for column in filled[n]})
    places = {column: place for place, column in enumerate(columns, 1)}
    rows: Rows = []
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
