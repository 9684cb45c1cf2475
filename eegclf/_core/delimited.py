"""Delimited text as people type it, where a quotation mark need not open a quoted cell.

To `csv`, two ditto marks in successive rows enclose one cell, and the rows between them vanish.
"""

import csv
import re
from collections.abc import Iterable, Iterator

_DITTO_MARKS = frozenset({'"', "''", "“", "”", "„", "″", "〃", '-"-'})
_NUMBER_OR_FILE = re.compile(r"[-+]?\d[\d.,:]*|n/a|.+\.[A-Za-z]{3,4}")


def split_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not empty. Lines end in LF."""
    mark = re.escape(delimiter)
    lines = re.sub(rf'" +(?={mark}|\n)', '"', text + "\n").split("\n")  # `csv` refuses padding.
    # In a line with a stray mark, only marks around a whole cell quote it.
    cell = re.compile(rf'(?: *"(?! *{mark})((?:[^"]|"")*+)"|([^{mark}]*)){mark}')
    rows, at = [], 0
    while at < len(lines):
        rest = (lines[number] + "\n" for number in range(at, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            cells, length = [], 0
        if not length or ('"' in lines[at] and any(_swallows(one, delimiter) for one in cells)):
            found = cell.findall(lines[at] + delimiter)
            cells, length = [quoted.replace('""', '"') or bare for quoted, bare in found], 1
        rows.append((at + 1, [one.strip() for one in cells]))
        at += length
    return [(line, cells) for line, cells in rows if any(cells)]


def _swallows(cell: str, delimiter: str) -> bool:
    """Whether what `csv` takes for one quoted cell is other cells or rows."""
    bare, edges = cell.strip(" "), (delimiter, "\n")
    if bare.startswith(edges) and bare.endswith(edges) and (delimiter in bare or bare == "\n"):
        return True  # Between two ditto marks.
    if "\n" not in bare:
        return False
    parts = bare.replace("\n", delimiter).split(delimiter)
    holds_data = any(_NUMBER_OR_FILE.fullmatch(part.strip()) for part in parts)
    return bare.endswith(delimiter) or (holds_data and bare.count(delimiter) > 1)


def fill_ditto_marks(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """The rows, with the cell above in place of each ditto mark."""
    above: list[str] = []
    for row in rows:
        above = [
            above[column] if cell in _DITTO_MARKS and column < len(above) else cell
            for column, cell in enumerate(row)
        ]
        yield above
