"""CSV files whose text stays text, in a spreadsheet and on the way back."""

import csv
import io
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pandas as pd

from eegclf._core.files import atomic_path

TEXT_COLUMNS = ("model", "cv", "fold", "dataset", "patient", "session", "file", "note", "notes")

# In a label table, a control character of a file's name is written as its picture: ␊ for a newline.
CONTROL_PICTURES = {code: 0x2400 + code for code in range(32)}

# A spreadsheet runs a cell that starts like a formula, and shows it as text behind an apostrophe.
# Text that already starts with apostrophes before such a sign gets one more, so reading is exact.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

# The line end of RFC 4180: with a bare \n, a \r inside a cell would go unquoted.
_FORMAT: dict[str, Any] = {"index": False, "encoding": "utf-8", "lineterminator": "\r\n"}

# From 3.1, pandas reads every float exactly without being asked, and warns when it is.
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__[:4] == "3.0." else {}


def write_csv(frame: pd.DataFrame, path: Path, *, private: bool = False) -> None:
    """Write `frame` atomically and without its index, with formulas in text columns escaped."""
    with atomic_path(path, private=private) as scratch:
        _map_text(frame, _escape).to_csv(scratch, **_FORMAT)


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """What `write_csv` would write."""
    return str(_map_text(frame, _escape).to_csv(**_FORMAT)).encode()


def csv_cell(text: str) -> str:
    """One text cell, as `write_csv` would write it."""
    line = io.StringIO()
    csv.writer(line).writerow([_escape(text)])
    return line.getvalue().removesuffix("\r\n")


def read_csv(path: Path, *, text: Collection[str] = TEXT_COLUMNS) -> pd.DataFrame:
    """What `write_csv` wrote. The `text` columns are categorical, and keep `007` and `NA`."""
    columns = pd.read_csv(path, nrows=0, encoding="utf-8").columns
    names = [name for name in columns if name in text]
    frame = pd.read_csv(
        path,
        encoding="utf-8",
        # Asked for categories at once, pandas would infer their type, and make 7 of 007.
        dtype=dict.fromkeys(names, object),
        keep_default_na=False,
        na_values={name: [""] for name in columns if name not in text},
        **_EXACT,
    ).astype(dict.fromkeys(names, "category"))
    return _map_text(frame, _unescape)


def _escape(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _unescape(value: object) -> object:
    escaped = isinstance(value, str) and value.startswith("'") and _FORMULA.match(value)
    return str(value)[1:] if escaped else value


def _map_text(frame: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    names = frame.select_dtypes(include=["object", "string", "category"]).columns
    return frame.assign(**{name: frame[name].map(change, na_action="ignore") for name in names})
