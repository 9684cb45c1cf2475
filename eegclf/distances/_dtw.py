"""Dynamic time warping: distances, and the path behind one.

The recurrence is serial within a pair, so each lane holds a different pair. Every lane runs the
same instructions: a pair's distance does not depend on its lane, its batch or its thread.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Floats, Indices, Reals
from eegclf.distances._checks import checked_radius, paired_rows
from eegclf.distances._euclidean import copy_frame, squared_gaps
from eegclf.distances._floats import as_floats
from eegclf.distances._simd import (
    Vector,
    cheaper,
    compiled,
    inlined,
    load,
    multiply_add,
    spread,
    spread_at,
    store,
    vectors,
)
from eegclf.distances._threads import fill_matrix
from eegclf.errors import InputError


def band(n: int, m: int, radius: int | None) -> tuple[int, int]:
    """How far before and after time i of a series of n samples its match among m may lie.

    As in tslearn, the band is widened by the difference in length, so that it reaches both ends.
    """
    reach = max(n, m) if radius is None else radius
    return min(n - 1, reach + max(0, n - m)), min(m - 1, reach + max(0, m - n))


def band_width(n: int, m: int, radius: int | None) -> int:
    """The most samples among m that one of the n can be matched with."""
    return min(m, sum(band(n, m, radius)) + 1)


def squared_dtw(X: Reals, Y: Reals, radius: int | None, dependent: bool, threads: int) -> Floats:
    """Between the rows of two (n, channels, times) arrays: (len(X), len(Y))."""
    channels = X.shape[1]

    def measure(rows: Reals, block: Reals) -> Reals:
        before, after = band(block.shape[1], rows.shape[2], radius)
        totals = vectors(len(rows), like=block)
        entries = vectors(rows.shape[2] + 1, like=block)
        if dependent and channels > 1:
            frame = vectors(channels, like=block)
            _dependent(rows, block, before, after, entries, frame, totals)
        else:
            totals.fill(0)
            _independent(rows, block, before, after, entries, totals)
        return totals

    steps = X[0].size * band_width(X.shape[2], Y.shape[2], radius)
    return fill_matrix(measure, X, Y, steps, threads)


@compiled
def _independent(
    rows: Reals, block: Reals, before: int, after: int, entries: Reals, totals: Reals
) -> None:
    for channel in range(len(block)):
        for row in range(len(rows)):
            cost = warp(rows[row, channel], block[channel], before, after, entries)
            store(totals, row, load(totals, row) + cost)


@inlined
def warp(x: Reals, series: Reals, before: int, after: int, entries: Reals) -> Vector:
    """The squared DTW distance from x (times,) to each lane of `series` (times, lanes).

    `entries` is room for len(x) + 1 vectors. Entry j is the cheaper way into cell j from the row
    above, diagonally or straight down, which makes a cell one load and one store.
    """
    left = _start(entries, after)
    for i in range(len(series)):
        stop = min(len(x), i + after + 1)
        left, sample = spread(np.inf, x), load(series, i)
        for j in range(max(0, i - before), stop):
            gap = spread_at(x, j) - sample
            cell = multiply_add(gap, gap, cheaper(load(entries, j), left))
            store(entries, j, cheaper(left, cell))
            left = cell
        store(entries, stop, left)
    return left


@inlined
def _start(entries: Reals, after: int) -> Vector:
    """Let paths into the first row at its first cell only. Returns infinity."""
    never = spread(np.inf, entries)
    store(entries, 0, spread(0, entries))
    for j in range(1, after + 1):
        store(entries, j, never)
    return never


@compiled
def _dependent(
    rows: Reals,
    block: Reals,
    before: int,
    after: int,
    entries: Reals,
    frame: Reals,
    totals: Reals,
) -> None:
    """The recurrence of `warp`, with each cell's cost summed over the channels."""
    for row in range(len(rows)):
        left = _start(entries, after)
        for i in range(block.shape[1]):
            copy_frame(block, i, frame)
            stop = min(rows.shape[2], i + after + 1)
            left = spread(np.inf, block)
            for j in range(max(0, i - before), stop):
                cell = squared_gaps(rows[row, :, j], frame) + cheaper(load(entries, j), left)
                store(entries, j, cheaper(left, cell))
                left = cell
            store(entries, stop, left)
        store(totals, row, left)


@dataclass(frozen=True, eq=False)
class _CostTable:
    """A table of costs, of which only the band and one cell on either side are stored."""

    starts: Indices  # (rows,): the first stored column of each row
    cells: Floats  # (rows, stored columns)

    def at(self, i: Indices | int, j: Indices | int) -> Floats:
        return np.asarray(self.cells[i, j - self.starts[i]])


def warping_path(x: ArrayLike, y: ArrayLike, *, radius: int | None = None) -> NDArray[np.intp]:
    """The pairs of samples that DTW matches. Among equally cheap paths, tslearn's choice.

    Parameters
    ----------
    x, y : array of shape (n_times,) or (n_channels, n_times)
        Two series, which may differ in length. All channels share the path.
    radius : int, default=None
        The Sakoe-Chiba radius in samples. None is no limit.

    Returns
    -------
    array of shape (n_steps, 2)
        A position in x and one in y, from the first samples to the last.

    Examples
    --------
    >>> warping_path([0, 5, 0], [0, 0, 5, 0]).tolist()
    [[0, 0], [0, 1], [1, 2], [2, 3]]
    """
    # tslearn has this too, but compiles it anew in every process, which takes many seconds.
    x, y = np.asarray(x), np.asarray(y)
    if not {x.ndim, y.ndim} <= {1, 2} or not x.size or not y.size:
        raise InputError(
            f"x and y must each be one series, (times,) or (channels, times), not {x.shape} and "
            f"{y.shape}."
        )
    names = ("x", "y")
    left, right = as_floats(*paired_rows(x[None], y[None], elastic=True, names=names), names)
    costs = _accumulate(left[0].astype(float), right[0].astype(float), checked_radius(radius))
    i, j = left.shape[2], right.shape[2]
    path = []
    while i or j:
        path.append((i - 1, j - 1))
        i, j = min((i - 1, j - 1), (i - 1, j), (i, j - 1), key=lambda cell: float(costs.at(*cell)))
    return np.array(path[::-1], np.intp)


def _accumulate(x: Floats, y: Floats, radius: int | None) -> _CostTable:
    """(i + 1, j + 1) holds the cost of the cheapest path to (i, j), found a diagonal at a time."""
    n, m = x.shape[1], y.shape[1]
    before, after = band(n, m, radius)
    starts = np.maximum(0, np.arange(-1, n) - before)
    costs = _CostTable(starts, np.full((n + 1, band_width(n, m, radius) + 2), np.inf))
    costs.cells[0, 0] = 0
    for diagonal in range(n + m - 1):
        first = max(0, diagonal - m + 1, (diagonal - after + 1) // 2)
        i = np.arange(first, min(n - 1, diagonal, (diagonal + before) // 2) + 1)
        j = diagonal - i
        cheapest = np.minimum(costs.at(i, j), np.minimum(costs.at(i, j + 1), costs.at(i + 1, j)))
        squares = np.square(x[:, i] - y[:, j]).sum(axis=0)
        costs.cells[i + 1, j + 1 - starts[i + 1]] = squares + cheapest
    return costs
