"""Result tables as rows that templates can read, and numbers as the report writes them."""

import math
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import pandas as pd

Row = Any
"""A named tuple with a table's columns."""

_PROSE = ("note", "notes", "parameters")


def rows(table: pd.DataFrame) -> list[Row]:
    """The rows of a table, with missing text as empty text."""
    notes = {name: table[name].astype(object).fillna("") for name in _PROSE if name in table}
    return list(table.assign(**notes).itertuples(index=False))


def grouped(members: list[Any], *keys: str) -> defaultdict[Any, list[Any]]:
    """`members` by their attributes `keys`, in order of appearance. An absent group is empty."""
    groups, key = defaultdict(list), attrgetter(*keys)
    for member in members:
        groups[key(member)].append(member)
    return groups


def decimal(value: float, places: int = 3) -> str:
    """With a true minus sign, and none on a value that rounds to zero."""
    return f"{value:z,.{places}f}".replace("-", "−")


def percent(share: float) -> str:
    """Only an exact 0 or 1 reads as 0% or 100%."""
    margin = min(abs(share), abs(1 - share))
    if 0 < margin < 0.0001:
        return "<0.01%" if abs(share) < 0.5 else ">99.99%"
    return decimal(100 * share, sum(0 < margin < limit for limit in (0.02, 0.001))) + "%"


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
    return size if size == write(0) else ("+" if value > 0 else "−") + size


def score(value: float) -> str:
    """A classifier's score, whose scale is its own."""
    return decimal(value, 2) if 0.1 <= abs(value) < 100 else amount(value)


def probability(p: float) -> str:
    """A p-value."""
    return "<0.001" if p < 0.001 else decimal(p)
