"""Exact neighbours under independent DTW, without warping most references to the end.

References enter the lanes in the order of their lower bounds. The search cycles through groups of
channels, called stages, and each stage replaces its share of a lane's bound by the true cost. A
reference leaves when its bound passes the k-th best distance, or when it has been through every
stage; the next one takes its lane at whatever stage the cycle has reached.
"""

import math
from typing import NamedTuple

import numpy as np

from eegclf._core.arrays import Floats, Indices, Reals
from eegclf.distances._checks import Options
from eegclf.distances._dtw import band, band_width, warp
from eegclf.distances._neighbours import Neighbours, offer
from eegclf.distances._simd import (
    Vector,
    compiled,
    gather,
    inlined,
    lane_count,
    load,
    maximum,
    minimum,
    multiply_add,
    pack,
    spread,
    spread_at,
    store,
    vectors,
)
from eegclf.distances._threads import map_threads, shares, spans

# Short channels are grouped, so that a stage is worth the bookkeeping of its lanes.
_CELLS_PER_STAGE = 1000
_MOST_STAGES = 32
# With a block's worth of queries a thread, this keeps the bounds under 50 MB a thread.
_REFERENCES_AT_ONCE = 8160
# Queries differ in cost, so threads take them a few milliseconds' worth at a time.
_CELLS_PER_TASK = 2**26
_IDLE = -1

# What pruning costs, in DTW cells a sample: to bound a pair, and to load a reference into a lane.
_BOUND_CELLS = 3
_LOAD_CELLS = 8
_TRIAL_QUERIES = 4
_QUERIES_PER_ROUND = 192
# The share of the whole search's time that a trial may lose if nothing can be pruned.
_STAKE = 0.15


def pruned_search(Q: Reals, X: Reals, options: Options, best: Neighbours) -> Indices:
    """Use the pruned search where it beats the full one. Returns the queries that are left.

    What it saves depends on the data, so a round of queries is pruned only if the last round, or
    else a trial on its first few, paid. That is judged by counting cells, never by the clock.
    """
    radius, threads = options.radius, options.threads
    width = band_width(Q.shape[2], X.shape[2], radius)
    trial = max(_TRIAL_QUERIES, threads)
    left = np.ones(len(Q), bool)
    # The bounds hold for channels that warp on their own. And one query's search is one thread's
    # work, whereas the full search keeps them all busy.
    if (options.dependent and X.shape[1] > 1) or 2 * len(Q) < threads:
        return np.flatnonzero(left)

    def cost(share: float) -> float:
        """As a multiple of the full search's, if that share of its warping is done."""
        return (_BOUND_CELLS + share * (width + _LOAD_CELLS)) / width

    def pays(queries: slice) -> bool:
        left[queries] = False
        return cost(_search(Q[queries], X, radius, best.of(queries), threads)) < 1

    # Nothing is ruled out until k references are done, and the last ones leave lanes idle.
    least_share = 2 * (best.indices.shape[1] + lane_count(X)) / len(X)
    if cost(least_share) < 1 and (cost(1) - 1) * min(trial, len(Q)) <= _STAKE * len(Q):
        paying = False
        for span in spans(len(Q), _QUERIES_PER_ROUND * threads):
            start = span.start
            if not paying:
                start = min(start + trial, span.stop)
                paying = pays(slice(span.start, start))
            if paying and start < span.stop:
                paying = pays(slice(start, span.stop))
    return np.flatnonzero(left)


class _Lanes(NamedTuple):
    """One thread's lanes, and the constants of its search."""

    before: int
    after: int
    times: int  # of a reference
    group: int  # channels in a stage
    margin: float  # by this factor a bound must pass the k-th best, since both are rounded
    rows: Indices  # (lanes,): the reference in each lane, or _IDLE
    stages_left: Indices  # (lanes,)
    bounds: Floats  # (lanes,): on the whole squared distance
    starts: Indices  # (lanes,): where each lane's reference starts in the flat X
    series: Reals  # (group * times, lanes): this stage's samples
    entries: Reals  # room for `warp`
    costs: Reals  # (channels + 1, lanes): each channel's cost, then the sum over this stage


def _search(Q: Reals, X: Reals, radius: int | None, best: Neighbours, threads: int) -> float:
    """Offer `best` the rows of X that can be among the nearest to Q; both are (n, channels, times).

    Returns the warping done, as a share of a full search's.
    """
    lanes = lane_count(X)
    warped = sum(
        _search_part(Q[queries], X[rows], rows.start, radius, best.of(queries), threads)
        for queries in spans(len(Q), lanes * threads)
        for rows in spans(len(X), _REFERENCES_AT_ONCE)
    )
    return float(warped * lanes / (len(Q) * len(X) * X.shape[1]))


def _search_part(
    Q: Reals, X: Reals, first_index: int, radius: int | None, best: Neighbours, threads: int
) -> int:
    """Threads share the bounds by references, then the search by queries.

    Returns the channels warped in a lane.
    """
    (channels, n), m = Q.shape[1:], X.shape[2]
    cells = m * band_width(m, n, radius)
    group = min(channels, math.ceil(max(_CELLS_PER_STAGE / cells, channels / _MOST_STAGES)))
    bounds = _lower_bounds(Q, X, radius, group, threads)

    def search(queries: slice) -> int:
        state, warped = _new_lanes(Q, X, radius, group), 0
        orders = bounds[queries].sum(axis=2).reshape(len(Q[queries]), -1)[:, : len(X)].argsort()
        for query, order in enumerate(orders, queries.start):
            heap = best.distances[query], best.indices[query]
            warped += _search_query(
                Q[query], X.ravel(), first_index, bounds[query], order, state, *heap
            )
        return warped

    tasks = shares(len(Q), threads, _CELLS_PER_TASK // (len(X) * channels * cells))
    return sum(map_threads(search, tasks, threads))


def _new_lanes(Q: Reals, X: Reals, radius: int | None, group: int) -> _Lanes:
    lanes, (channels, n), m = lane_count(X), Q.shape[1:], X.shape[2]
    # The longest sums: along a path, over the channels, and over a stage's bound.
    terms = n + m + 2 * channels + group * max(n, m)
    rows, stages_left, starts = np.zeros((3, lanes), np.intp)
    return _Lanes(
        *band(m, n, radius),
        times=m,
        group=group,
        margin=(1 + float(np.finfo(X.dtype).eps)) ** (2 * terms),
        rows=rows,
        stages_left=stages_left,
        bounds=np.zeros(lanes),
        starts=starts,
        series=vectors(group * m, like=X),
        entries=vectors(n + 1, like=X),
        costs=vectors(channels + 1, like=X),
    )


@compiled
def _search_query(
    x: Reals,
    X: Reals,
    first_index: int,
    bounds: Reals,
    order: Indices,
    state: _Lanes,
    distances: Floats,
    indices: Indices,
) -> int:
    """Search the flat X for one query, into its heap. Returns the channels warped in a lane."""
    lanes, stages = len(state.rows), bounds.shape[1]
    for lane in range(lanes):
        state.rows[lane], state.starts[lane] = _IDLE, 0
    waiting = stage = warped = 0
    while True:
        # The constant covers squares that underflow, whose rounding is not relative.
        limit = distances[0] * distances[0] * state.margin + 1e-36
        waiting, busy = _refill(state, bounds, order, waiting, limit, len(x) * state.times)
        if not busy:
            return warped
        warped += _warp_stage(x, X, stage, state)
        for lane in range(lanes):
            row = state.rows[lane]
            if row == _IDLE:
                continue
            state.bounds[lane] += state.costs[-1, lane] - bounds[row // lanes, stage, row % lanes]
            state.stages_left[lane] -= 1
            if state.stages_left[lane] == 0:
                offer(_distance(state.costs, lane), first_index + row, distances, indices)
                state.rows[lane] = _IDLE
        stage = (stage + 1) % stages


@inlined
def _refill(
    state: _Lanes, bounds: Reals, order: Indices, waiting: int, limit: float, row_size: int
) -> tuple[int, bool]:
    """Give idle and hopeless lanes to the references from `order[waiting]` on.

    Returns the next place in `order`, and whether any lane has work.
    """
    lanes, stages = len(state.rows), bounds.shape[1]
    busy = False
    for lane in range(lanes):
        if state.bounds[lane] > limit:
            state.rows[lane] = _IDLE
        if state.rows[lane] == _IDLE and waiting < len(order):
            row, bound = order[waiting], 0.0
            for stage in range(stages):
                bound += bounds[row // lanes, stage, row % lanes]
            if bound > limit:
                waiting = len(order)
            else:
                waiting += 1
                state.rows[lane], state.starts[lane] = row, row * row_size
                state.bounds[lane], state.stages_left[lane] = bound, stages
        busy |= state.rows[lane] != _IDLE
    return waiting, busy


@inlined
def _warp_stage(x: Reals, X: Reals, stage: int, state: _Lanes) -> int:
    """Fill in the costs of one stage's channels. Returns their number."""
    first, times = stage * state.group, state.times
    count = min(state.group, len(x) - first)
    gather(X, state.starts, first * times, count * times, state.series)
    total = spread(0, x)
    for n in range(count):
        series = state.series[n * times : (n + 1) * times]
        cost = warp(x[first + n], series, state.before, state.after, state.entries)
        store(state.costs, first + n, cost)
        total = total + cost
    store(state.costs, len(x), total)
    return count


@inlined
def _distance(costs: Reals, lane: int) -> float:
    """Summed in the order and the precision of the full search, so that the two are equal."""
    total = costs[0, lane]
    for channel in range(1, len(costs) - 1):
        total += costs[channel, lane]
    return math.sqrt(np.float64(total))


# Either bound costs as much as about one cell a sample. The second, which also needs the
# references' envelopes, saves more than that only in a band at least this wide.
_WIDTH_FOR_BOTH_WAYS = 24
# Some tens of milliseconds, so that Ctrl-C is answered.
_SAMPLES_PER_TASK = 2**29


def _lower_bounds(Q: Reals, X: Reals, radius: int | None, group: int, threads: int) -> Reals:
    """Keogh's bounds for each `group` of channels: (len(Q), blocks of X, groups, lanes).

    Each sample is matched at least once within the band, so it costs at least its squared distance
    from the envelope of the other series there (Keogh and Ratanamahatana 2005). The bounds are made
    of the same differences as the distance, so a large offset cannot round them above it.
    """
    lanes, (channels, n), m = lane_count(X), Q.shape[1:], X.shape[2]
    both_ways = band_width(n, m, radius) >= _WIDTH_FOR_BOTH_WAYS
    around_queries = _query_envelopes(Q, m, radius, threads)
    bounds = vectors(len(Q), -(-len(X) // lanes), -(-channels // group), like=X)

    def fill(blocks: slice) -> None:
        around_block = vectors(2, channels, n if both_ways else 0, like=X)
        for number in range(blocks.start, blocks.stop):
            block = pack(X[number * lanes : (number + 1) * lanes])
            if both_ways:
                _envelopes(block, *band(n, m, radius), around_block)
            _bound_block(Q, around_queries, block, around_block, group, number, bounds)

    tasks = shares(bounds.shape[1], threads, _SAMPLES_PER_TASK // (Q.size * lanes))
    map_threads(fill, tasks, threads)
    return bounds


def _query_envelopes(Q: Reals, m: int, radius: int | None, threads: int) -> Reals:
    """What each of a reference's m samples can be matched with: (len(Q), 2, channels, m)."""
    lanes, (channels, n) = lane_count(Q), Q.shape[1:]
    around = np.empty((len(Q), 2, channels, m), Q.dtype)

    def fill(queries: slice) -> None:
        envelopes = vectors(2, channels, m, like=Q)
        _envelopes(pack(Q[queries]), *band(m, n, radius), envelopes)
        around[queries] = np.moveaxis(envelopes[..., : queries.stop - queries.start], -1, 0)

    map_threads(fill, spans(len(Q), lanes), threads)
    return around


@compiled
def _envelopes(block: Reals, before: int, after: int, envelopes: Reals) -> None:
    """The least and greatest value from time t - before to t + after: (2, channels, t, lanes).

    By van Herk's method: each window is the end of one stretch and the start of the next.
    """
    width, count, last = before + after + 1, envelopes.shape[2], block.shape[1] - 1
    for channel in range(len(block)):
        series, lows, highs = block[channel], envelopes[0, channel], envelopes[1, channel]
        for start in range(0, count, width):
            low, high = spread(np.inf, block), spread(-np.inf, block)
            for t in range(start + width - 1, start - 1, -1):
                value = load(series, min(max(t - before, 0), last))
                low, high = minimum(low, value), maximum(high, value)
                if t < count:
                    store(lows, t, low)
                    store(highs, t, high)
            low, high = spread(np.inf, block), spread(-np.inf, block)
            for t in range(start + 1, min(start + width, count)):
                value = load(series, min(t + after, last))
                low, high = minimum(low, value), maximum(high, value)
                store(lows, t, minimum(low, load(lows, t)))
                store(highs, t, maximum(high, load(highs, t)))


@compiled
def _bound_block(
    Q: Reals,
    around_queries: Reals,
    block: Reals,
    around_block: Reals,
    group: int,
    number: int,
    bounds: Reals,
) -> None:
    for stage in range(bounds.shape[2]):
        first, stop = stage * group, min((stage + 1) * group, len(block))
        for query in range(len(Q)):
            bound = _block_outside(block, around_queries[query], first, stop)
            if around_block.size:
                bound = maximum(bound, _query_outside(Q[query], around_block, first, stop))
            store(bounds[query, number], stage, bound)


@inlined
def _block_outside(block: Reals, envelope: Reals, first: int, stop: int) -> Vector:
    """How far the lanes stray from one query's envelope, in channels `first` to `stop`."""
    total = spread(0, block)
    for t in range(first * block.shape[1], stop * block.shape[1]):
        low, high = spread_at(envelope[0], t), spread_at(envelope[1], t)
        total = _add_excess(load(block, t), low, high, total)
    return total


@inlined
def _query_outside(x: Reals, envelopes: Reals, first: int, stop: int) -> Vector:
    """How far one query strays from the lanes' envelopes, in channels `first` to `stop`."""
    total = spread(0, x)
    for t in range(first * x.shape[1], stop * x.shape[1]):
        total = _add_excess(spread_at(x, t), load(envelopes[0], t), load(envelopes[1], t), total)
    return total


@inlined
def _add_excess(value: Vector, low: Vector, high: Vector, total: Vector) -> Vector:
    excess = maximum(value, low) - minimum(value, high)
    return multiply_add(excess, excess, total)
