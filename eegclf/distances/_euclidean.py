"""Euclidean distances, from differences, and an exact neighbour search.

A matrix product is the fastest way to all distances, but it cancels where rows lie far from the
origin, and its rounding depends on the size of the batch. Its error has a bound, though, so the
search uses it to shortlist the rows that can be among the nearest, and measures only those.
"""

import math

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats, Indices, Reals
from eegclf.distances._checks import Options
from eegclf.distances._neighbours import Neighbours, offer
from eegclf.distances._products import blas_threads
from eegclf.distances._simd import (
    Vector,
    compiled,
    gather,
    inlined,
    lane_count,
    load,
    multiply_add,
    spread,
    store,
    vectors,
)
from eegclf.distances._threads import fill_matrix, map_threads, shares, spans

# This many vectors stay in the first-level cache. Summing in stretches also keeps rounding small.
_STRETCH = 128
# Rows are read in runs this long, so that the processor can fetch ahead.
_LONG_STRETCH = 8 * _STRETCH
_ROWS_AT_ONCE = 32


def squared_euclidean(X: Reals, Y: Reals, threads: int) -> Floats:
    """Between the rows of two (n, features) arrays: (len(X), len(Y))."""

    def measure(rows: Reals, block: Reals) -> Reals:
        totals = vectors(len(rows), like=block)
        totals.fill(0)
        _add_squares(rows, block, totals)
        return totals

    return fill_matrix(measure, X, Y, 1 + X.shape[1] // 3, threads)


@compiled
def _add_squares(rows: Reals, block: Reals, totals: Reals) -> None:
    count, features = rows.shape
    for top in range(0, count, _ROWS_AT_ONCE):
        for start in range(0, features, _STRETCH):
            for row in range(top, min(top + _ROWS_AT_ONCE, count)):
                part = squared_gaps(rows[row, start:], block[start : start + _STRETCH])
                store(totals, row, load(totals, row) + part)


def _paired_squares(X: Reals, Y: Reals, x_rows: Indices, y_rows: Indices) -> Floats:
    """`squared_euclidean(X, Y)[x_rows, y_rows]`, to the last bit, without the other pairs."""
    lanes = lane_count(X)
    totals = vectors(-(-len(x_rows) // lanes), like=X)
    # The padding keeps the lanes' rows out of each other's cache sets.
    gaps = np.zeros((lanes, min(X.shape[1], _LONG_STRETCH) + 16), X.dtype)
    starts = np.arange(lanes) * gaps.shape[1]
    _paired(X, Y, x_rows, y_rows, gaps, starts, vectors(_STRETCH, like=X), totals)
    return totals.reshape(-1)[: len(x_rows)].astype(np.float64)


@compiled
def _paired(
    X: Reals,
    Y: Reals,
    x_rows: Indices,
    y_rows: Indices,
    gaps: Reals,
    starts: Indices,
    block: Reals,
    totals: Reals,
) -> None:
    for number in range(len(totals)):
        total, first = spread(0, X), number * len(gaps)
        for start in range(0, X.shape[1], _LONG_STRETCH):
            length = min(_LONG_STRETCH, X.shape[1] - start)
            for lane in range(min(len(gaps), len(x_rows) - first)):
                x, y = X[x_rows[first + lane], start:], Y[y_rows[first + lane], start:]
                for feature in range(length):
                    gaps[lane, feature] = x[feature] - y[feature]
            total = _add_rows(gaps, starts, length, block, total)
        store(totals, number, total)


@inlined
def _add_rows(gaps: Reals, starts: Indices, length: int, block: Reals, total: Vector) -> Vector:
    """Add the squares of the first `length` gaps of each lane, in the order of `_add_squares`."""
    for start in range(0, length, _STRETCH):
        count, part = min(_STRETCH, length - start), spread(0, gaps)
        gather(gaps, starts, start, count, block)
        for feature in range(count):
            part = multiply_add(load(block, feature), load(block, feature), part)
        total = total + part
    return total


@inlined
def squared_gaps(x: Reals, block: Reals) -> Vector:
    """The squared distance from x (features,) to each lane of a block (features, lanes)."""
    total = spread(0, block)
    for feature in range(len(block)):
        gap = spread(x[feature], block) - load(block, feature)
        total = multiply_add(gap, gap, total)
    return total


@inlined
def copy_frame(block: Reals, time: int, frame: Reals) -> None:
    """Copy one time of a block (channels, times, lanes) to `frame` (channels, lanes).

    In the block, these vectors can all fall in the same few sets of the cache.
    """
    for channel in range(len(block)):
        store(frame, channel, load(block[channel], time))


# The neighbour search.
_QUERIES_AT_ONCE = 512
# Long rows are multiplied a block of features at a time, which keeps the error's bound small.
_REFERENCES_AT_ONCE, _FEATURES_AT_ONCE = 1024, 2048
# Measuring one shortlisted row costs about as much as this many in the full search.
_ROWS_PER_NEIGHBOUR = 24
_ROUNDING = 2.0**-24  # Of one step in float32.
# Squared lengths outside these may have underflowed, or may overflow, in float32.
_TINY, _HUGE = 1e-30, 1e36


def screened_search(Q: Reals, X: Reals, options: Options, best: Neighbours) -> Indices:
    """Offer `best` the rows of X that can be among the nearest to Q; both are (n, features).

    Returns the queries that are left to a full search, because the product cannot tell their
    neighbours from many other rows.
    """
    k, threads = best.indices.shape[1], options.threads
    if len(X) < _ROWS_PER_NEIGHBOUR * k:
        return np.arange(len(Q))
    centre = X[:: 1 + len(X) // 32].mean(axis=0)
    failed = np.zeros(len(Q), bool)

    def batch(span: slice) -> None:
        queries, rows, failed[span] = _shortlist(Q[span], X, centre, k)
        distances = np.sqrt(_paired_squares(Q[span], X, queries, rows))
        best.of(span).offer_pairs(queries, rows, distances)

    with blas_threads(1):
        map_threads(batch, shares(len(Q), threads, _QUERIES_AT_ONCE), threads)
    return np.flatnonzero(failed)


def _shortlist(
    Q: Reals, X: Reals, centre: Reals, k: int
) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """The pairs (query, row) to measure, and a mask of the queries whose lists overflowed."""
    # Relative to the sum of both squared lengths, the product and the lengths each round once for
    # every feature of a block and for every block. So does the exact distance, which can be twice
    # that sum, for its stretches. The rest is for the centring and for single steps.
    features = Q.shape[1]
    steps = sum(min(features, size) + features // size for size in (_FEATURES_AT_ONCE, _STRETCH))
    error = math.expm1((2 * steps + 32) * _ROUNDING)
    room = 128 + 16 * k
    rows, lowers = np.empty((len(Q), room), np.intp), np.full((len(Q), room), np.inf)
    counts, uppers = np.zeros(len(Q), np.intp), Neighbours.empty(len(Q), k)
    for span in spans(len(X), _REFERENCES_AT_ONCE):
        products, query_lengths, lengths = _centred_products(Q, X[span], centre)
        if not (query_lengths.max() < _HUGE and lengths.max() < _HUGE):
            counts[:] = room + 1
            break
        lists, heaps = (rows, lowers, counts), (uppers.distances, uppers.indices)
        _extend_shortlists(products, query_lengths, lengths, error, span.start, lists, heaps)
    failed = counts > room
    listed = np.flatnonzero(lowers <= np.where(failed, -np.inf, uppers.distances[:, 0])[:, None])
    # In the order of X, which is then read from memory only once.
    listed = listed[np.argsort(rows.flat[listed])]
    return listed // room, rows.flat[listed], failed


def _centred_products(Q: Reals, X: Reals, centre: Reals) -> tuple[Reals, Floats, Floats]:
    """Less the centre and in float32: Q @ X.T, and the squared lengths of Q's and of X's rows."""
    products: Reals | None = None
    lengths = np.zeros(len(Q) + len(X))
    for span in spans(len(centre), _FEATURES_AT_ONCE):
        both = np.empty((len(lengths), span.stop - span.start), np.float32)
        queries, rows = both[: len(Q)], both[len(Q) :]
        _subtract(Q, centre, span.start, queries)
        _subtract(X, centre, span.start, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths += np.vecdot(both, both)
            part = queries @ rows.T
            products = part if products is None else np.add(part, products, out=part)
    assert products is not None
    return products, lengths[: len(Q)], lengths[len(Q) :]


@compiled
def _subtract(rows: Reals, centre: Reals, start: int, out: Reals) -> None:
    # NumPy would take a second pass, through a buffer, to narrow float64.
    middle = centre[start:]
    for row in range(len(rows)):
        values = rows[row, start:]
        for feature in range(out.shape[1]):
            out[row, feature] = values[feature] - middle[feature]


@compiled
def _extend_shortlists(
    products: Reals,
    query_lengths: Floats,
    lengths: Floats,
    error: float,
    first_row: int,
    lists: tuple[Indices, Floats, Indices],
    heaps: tuple[Floats, Indices],
) -> None:
    """List each row whose least possible distance is within the k smallest greatest possible."""
    (rows, lowers, counts), (uppers, upper_rows) = lists, heaps
    for query in range(len(products)):
        limit = uppers[query, 0]
        for row in range(len(lengths)):
            both = query_lengths[query] + lengths[row]
            lower = both * (1 - error) - 2 * products[query, row]
            if lower <= limit:
                place = counts[query]
                if place < rows.shape[1]:
                    rows[query, place], lowers[query, place] = first_row + row, lower
                counts[query] += 1
                upper = both * (1 + error) - 2 * products[query, row]
                offer(upper + _TINY, first_row + row, uppers[query], upper_rows[query])
                limit = uppers[query, 0]
