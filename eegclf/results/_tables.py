"""One table of a result folder, as a CSV file that reads back with the same values and types."""

from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from eegclf._core.tables import read_csv, write_csv

_TEXT, _CATEGORY = "text", "category"


class TableLayout(BaseModel):
    """What CSV cannot say about itself: each column's type, and how many rows make it whole."""

    rows: int
    columns: dict[str, str]


def table_layout(frame: pd.DataFrame) -> TableLayout:
    """The layout in which `frame` is written."""
    columns = {str(name): _column_type(frame[name]) for name in frame.columns}
    return TableLayout(rows=len(frame), columns=columns)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` as CSV, with true and false as 1 and 0."""
    flags = [name for name, kind in table_layout(frame).columns.items() if kind == "bool"]
    write_csv(frame.astype(dict.fromkeys(flags, "int8")), path)


def read_table(path: Path, layout: TableLayout) -> pd.DataFrame:
    """What `write_table` wrote. Raises ValueError where the file departs from `layout`."""
    if not layout.columns:
        return pd.DataFrame()
    text = [name for name, kind in layout.columns.items() if kind in (_TEXT, _CATEGORY)]
    frame = read_csv(path, text=text)
    if missing := [name for name in layout.columns if name not in frame.columns]:
        raise ValueError(f"it lacks the columns {', '.join(missing)}")
    if len(frame) != layout.rows:
        raise ValueError(f"it has {len(frame):,} rows where {layout.rows:,} were written")
    for name, kind in layout.columns.items():
        frame[name] = _restore(frame[name], kind)
    return frame


def _column_type(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _CATEGORY
    # Joining an empty table to a full one leaves numbers in a column of objects.
    dtype = column.infer_objects().dtype
    return str(dtype) if pd.api.types.is_numeric_dtype(dtype) else _TEXT


def _restore(column: pd.Series, kind: str) -> pd.Series:
    if kind == "bool" and not column.isin([0, 1]).all():
        raise ValueError(f"its column {column.name} holds more than 0 and 1")
    return column.astype(str if kind == _TEXT else pd.api.types.pandas_dtype(kind))
