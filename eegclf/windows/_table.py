"""The window table: a DataFrame with a row for each window, as the manual describes it.

This module finds its stays, and how each window comes after the one before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.errors import InputError
from eegclf.recordings import Interval

ROUNDING_S = 1e-3
RECORDING = ("patient", "session", "dataset", "file")


class Link(IntEnum):
    """How a window comes after the one before it."""

    FOLLOWS = 0  # No sample is missing.
    GAP = 1  # Nothing was recorded for as long as their times say.
    BREAK = 2  # What lies between is unknown: a pause, unlabelled time, or windows left out.


@dataclass(frozen=True, eq=False)
class StayRows:
    """One stay's rows of a window table in order of time. Times are on the stay's clock."""

    rows: Indices
    starts: Floats
    ends: Floats
    links: Indices
    new_file: Flags

    def __getitem__(self, part: slice) -> Self:
        return type(self)(*(array[part] for array in vars(self).values()))

    def split(self, begins: Flags) -> list[Self]:
        """The parts that begin at the first window, and at each marked one."""
        edges = [0, *(np.flatnonzero(begins[1:]) + 1), len(self.rows)]
        return [self[first:stop] for first, stop in pairwise(edges)]


def stay_rows(table: pd.DataFrame) -> Iterator[StayRows]:
    """Each stay's windows. Without the columns `stay` and `offset`, a recording is one.

    Where rows are missing from the table, the link is a break. Without a column `link` it is one
    wherever `segment` changes, and without that column the gaps are guessed from the spacing.
    """
    recording = group_codes(table, *RECORDING)
    stay = table["stay"].to_numpy() if "stay" in table else recording
    offset = table["offset"].to_numpy(float) if "offset" in table else 0.0
    starts, ends = (offset + table[name].to_numpy(float) for name in ("start", "end"))
    given = {n: table[n].to_numpy() for n in ("link", "segment", "position") if n in table}
    order = np.lexsort((starts, stay))
    for rows in split_where_changed(order, stay[order]):
        if "link" in given:
            links = given["link"][rows]
        else:
            segment = given["segment"][rows] if "segment" in given else None
            links = segment_links(starts[rows], ends[rows], segment)
        if "position" in given:
            links[1:][np.diff(given["position"][rows]) != 1] = Link.BREAK
        links[0] = Link.BREAK
        new_file = np.diff(recording[rows], prepend=-1) != 0
        yield StayRows(rows, starts[rows], ends[rows], links, new_file)


def segment_links(starts: Floats, ends: Floats, segment: Indices | None) -> Indices:
    """A break at the first window of each segment: (n,). None guesses the segments."""
    segment = _infer_segments(starts, ends) if segment is None else segment
    begins = np.diff(segment, prepend=segment[:1] - 1) != 0
    return np.where(begins, Link.BREAK, Link.FOLLOWS).astype(np.int8)


def _infer_segments(starts: Floats, ends: Floats) -> Indices:
    """Each window's segment, from 0, guessed from the spacing for a caller who gives none: (n,).

    A step longer than the window leaves regular holes, which are not gaps.
    """
    steps = np.diff(starts)
    numbers = np.zeros(len(starts), dtype=np.intp)
    if len(steps):
        holes = starts[1:] - ends[:-1] > ROUNDING_S
        if holes.all() and np.count_nonzero(steps <= steps.min() + ROUNDING_S) > 1:
            holes = steps > steps.min() + ROUNDING_S
        numbers[1:] = np.cumsum(holes)
    return numbers


def added_seconds(starts: Floats, ends: Floats) -> Floats:
    """The time that each window covers beyond the one before it: (n,)."""
    added: Floats = ends - np.maximum(starts, np.append(-np.inf, ends[:-1]))
    return added


def split_where_changed(rows: Indices, keys: Indices) -> list[Indices]:
    """`rows` cut into the runs in which `keys` stays the same."""
    return np.split(rows, np.flatnonzero(np.diff(keys)) + 1) if len(rows) else []


def group_codes(table: pd.DataFrame, *columns: str) -> Indices:
    """A number for each combination of those `columns` that exist, in order of first appearance."""
    codes = np.zeros(len(table), dtype=np.intp)
    for column in columns:
        if column in table:
            own, values = pd.factorize(table[column])
            if (own < 0).any():
                raise InputError(f"Row {own.argmin()} has no {column}. Every window needs one.")
            codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def flags(table: pd.DataFrame, column: str, *, default: bool) -> Flags:
    """A column of truth values, or `default` for every row if the table lacks it."""
    return table[column].to_numpy(bool) if column in table else np.full(len(table), default)


def merges(apart: Any, gap: float) -> Any:
    """Whether stretches this many seconds `apart` touch, or lie under `gap` seconds apart."""
    return (apart < gap) | (apart <= ROUNDING_S)


def join_windows(starts: Floats, ends: Floats, group: Indices, gap: float) -> tuple[Interval, ...]:
    """Windows in order of time, united where they are of one `group` and `merges` holds."""
    if len(starts) == 0:
        return ()
    breaks = ~merges(starts[1:] - ends[:-1], gap) | (group[1:] != group[:-1])
    first, last = np.append(True, breaks), np.append(breaks, True)
    return tuple(zip(starts[first].tolist(), ends[last].tolist(), strict=True))
