"""Delimited text as people type it, where a quotation mark need not open a quoted cell.

To `csv`, two ditto marks in successive rows enclose one cell, and the rows between them vanish.
"""

import re
from collections.abc import Iterable, Iterator

_DITTO_MARKS = frozenset({'"', "''", "“", "”", "„", "″", "〃", '-"-'})
_NUMBER = re.compile(r"[-+]?\d[\d.,:]*|n/a")
_FILE_NAME = re.compile(r".+\.[A-Za-z]{3,4}")


def split_rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not empty. Lines end in LF."""
    mark = re.escape(delimiter)
    quoted = re.compile(rf' *"((?:[^"]++|"")*+)" *(?={mark}|\n)')
    rows = []
    text += "\n"
    at, line = 0, 1
    while at < len(text):
        start, at = at, text.index("\n", at) + 1
        cells = text[start:at].split(delimiter)
        if '"' in text[start:at]:
            cells, at = _quoted_row(text, start, delimiter, quoted)
        rows.append((line, [cell.strip() for cell in cells]))
        line += text.count("\n", start, at)
    return [(line, cells) for line, cells in rows if any(cells)]


def _quoted_row(
    text: str, at: int, delimiter: str, quoted: re.Pattern[str]
) -> tuple[list[str], int]:
    """The cells of the row that starts at `at`, and where the next row starts."""
    cells: list[str] = []
    line_end = -1
    while not cells or text[at - 1] != "\n":
        match = quoted.match(text, at)
        if match and not _swallows(match[1], delimiter, text[match.end()]):
            cells.append(match[1].replace('""', '"'))
            at = match.end() + 1
            continue
        if line_end < at:
            line_end = text.index("\n", at)
        found = text.find(delimiter, at, line_end)
        stop = line_end if found < 0 else found
        cells.append(text[at:stop])
        at = stop + 1
    return cells, at


def _swallows(content: str, delimiter: str, following: str) -> bool:
    """Whether what lies between two quotation marks is other cells or rows, and no one cell."""
    bare = content.strip(" ")
    edges = (delimiter, "\n")
    if delimiter in bare and bare.startswith(edges) and bare.endswith(edges):
        return True
    if ("\n" in bare and bare.endswith(delimiter)) or (bare, following) == ("\n", delimiter):
        return True
    first, *others = (line.split(delimiter) for line in content.split("\n"))
    # Where remarks come first, the rest of the opening mark's own row is what would be lost.
    ends_row = sum(
        bool(_NUMBER.fullmatch(cell) or _FILE_NAME.fullmatch(cell)) for cell in first[1:]
    )
    return any(map(_is_row, others)) or (bool(others) and ends_row > 1)


def _is_row(cells: list[str]) -> bool:
    has_number = any(_NUMBER.fullmatch(cell.strip()) for cell in cells)
    has_file = any(_FILE_NAME.fullmatch(cell.strip()) for cell in cells)
    return (len(cells) > 2 and has_number) or (len(cells) > 1 and has_file)


def fill_ditto_marks(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """The rows, with the cell above in place of each ditto mark."""
    above: list[str] = []
    for row in rows:
        above = [
            above[column] if cell in _DITTO_MARKS and column < len(above) else cell
            for column, cell in enumerate(row)
        ]
        yield above
