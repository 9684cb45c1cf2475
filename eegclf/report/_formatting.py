"""Result tables as rows that templates can read, and numbers as the report writes them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import pandas as pd

from eegclf._core.messages import with_flags

Row = Any
"""An object whose attributes are a table's columns."""

_PROSE = ("note", "notes", "parameters", "pairs")


def rows(table: pd.DataFrame) -> list[Row]:
    """The rows of a table, with missing text as empty text."""
    columns = [
        (column.astype(object).fillna("") if name in _PROSE else column).tolist()
        for name, column in table.items()
    ]
    names = list(table.columns)
    return [
        SimpleNamespace(**dict(zip(names, values, strict=True)))
        for values in zip(*columns, strict=True)
    ]


def grouped(members: Iterable[Any], *keys: str) -> defaultdict[Any, list[Any]]:
    """`members` by their attributes `keys`, in order of appearance. An absent group is empty."""
    groups, key = defaultdict(list), attrgetter(*keys)
    for member in members:
        groups[key(member)].append(member)
    return groups


def prose(message: str) -> str:
    """A note for readers who write no Python: settings as flags, and no backticks around words."""
    return re.sub(r"`([^`]+)`", r"\1", with_flags(message))


def decimal(value: float, places: int = 3) -> str:
    """With a true minus sign, and none on a value that rounds to zero."""
    return f"{value:z,.{places}f}".replace("-", "−")


def percent(share: float, places: int = 1) -> str:
    """Only an exact 0 or 1 reads as none or all."""
    least = 10.0**-places
    if 0 < 100 * share < least:
        return f"<{decimal(least, places)}%"
    if 0 < 100 * (1 - share) < least:
        return f">{decimal(100 - least, places)}%"
    return decimal(100 * share, places) + "%"


def rate(value: float) -> str:
    """Events a day. Only an exact 0 reads as none."""
    return "<0.1" if 0 < value < 0.1 else decimal(value, 1)


def amount(value: float) -> str:
    """Whole from 10 up, and to two significant digits below."""
    if not math.isfinite(value) or value == 0:
        return decimal(value, 0)
    places = max(0, 1 - math.floor(math.log10(abs(value))))
    return decimal(value, places)


def seconds(value: float) -> str:
    """Whole seconds, with their unit."""
    return f"{decimal(value, 0)} s"


def span(hours: float) -> str:
    """A length of time, in the unit that suits it."""
    if hours >= 1:
        return f"{decimal(hours, 1 if hours < 100 else 0)} h"
    return f"{amount(hours * 60)} min" if hours >= 1 / 60 else seconds(hours * 3600)


def signed(value: float, write: Callable[[float], str] = percent) -> str:
    """A difference, with its sign even when that is plus."""
    size = write(abs(value))
    if size == write(0) or size.startswith("<"):
        return write(0)
    return ("+" if value > 0 else "−") + size


def score(value: float) -> str:
    """A classifier's score, whose scale is its own."""
    return amount(value) if 0 < abs(value) < 0.005 else decimal(value, 2)


def probability(p: float) -> str:
    """A p-value."""
    return "<0.001" if p < 0.001 else decimal(p)
