"""Sharing work among threads: slices of rows, and tiles of a matrix."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import numpy as np

from eegclf._core.arrays import Floats, Reals
from eegclf.distances._simd import lane_count, pack

T = TypeVar("T")
R = TypeVar("R")
Tile: TypeAlias = tuple[slice, slice]  # rows, columns

# Some tens of milliseconds: short enough for Ctrl-C, long enough to hide packing and Python.
_STEPS_PER_TILE = 2**29
_MOST_ROWS = 2048
_TILES_PER_THREAD = 16
# Each tile packs its block anew, which costs about 8 steps a sample. This keeps that to 3%.
_LEAST_STEPS_PER_SAMPLE = 256
# Below a millisecond of work, starting threads costs more than it saves.
_STEPS_PER_THREAD = 2**23


def map_threads(function: Callable[[T], R], tasks: Sequence[T], threads: int) -> list[R]:
    """`function` of each task, in order. One thread means the caller's own."""
    if threads == 1 or len(tasks) < 2:
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, tasks))
    finally:
        # Ctrl-C waits for the running tasks only, also while the others are still being queued.
        pool.shutdown(cancel_futures=True)


def spans(count: int, size: int) -> list[slice]:
    """The fewest slices of at most `size` that cover `range(count)`, of about equal length."""
    return shares(count, 1, size)


def shares(count: int, threads: int, most: int | None = None) -> list[slice]:
    """Slices of at most `most` that cover `range(count)`, equally many for each thread."""
    rounds = 1 if most is None else -(-count // (threads * max(1, most)))
    parts = min(count, threads * rounds)
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def fill_matrix(
    measure: Callable[[Reals, Reals], Reals], X: Reals, Y: Reals, steps: int, threads: int
) -> Floats:
    """A symmetric function of every row of X and every row of Y: (len(X), len(Y)).

    `measure(rows, block)` gives (len(rows), lanes), and takes about `steps` steps a pair. If Y is
    X itself, one triangle is computed.
    """
    lanes = lane_count(X)
    matrix = view = np.empty((len(X), len(Y)))
    # Either side can go in the lanes. Few rows there would leave most of them idle.
    if len(Y) * (len(X) + -len(X) % lanes) < 0.9 * len(X) * (len(Y) + -len(Y) % lanes):
        X, Y, view = Y, X, matrix.T
    threads = min(threads, 1 + matrix.size * steps // _STEPS_PER_THREAD)
    height = min(_STEPS_PER_TILE // (lanes * steps), _MOST_ROWS)
    if threads > 1:
        shared = matrix.size // (lanes * threads * _TILES_PER_THREAD)
        height = min(height, max(shared, _LEAST_STEPS_PER_SAMPLE * Y[0].size // steps))

    def fill(tile: Tile) -> None:
        rows, columns = tile
        values = measure(X[rows], pack(Y[columns]))[:, : columns.stop - columns.start]
        view[rows, columns] = values
        if Y is X:
            view[columns, rows] = values.T

    map_threads(fill, _evened(_tiles(len(X), len(Y), height, lanes, Y is X), threads), threads)
    return matrix


def _tiles(n_rows: int, n_columns: int, height: int, lanes: int, triangle: bool) -> list[Tile]:
    """Tiles a block wide and at most `height` tall, over a matrix or its upper triangle."""
    blocks = [slice(start, min(start + lanes, n_columns)) for start in range(0, n_columns, lanes)]
    return [
        (rows, columns)
        for columns in blocks
        for rows in spans(columns.stop if triangle else n_rows, height)
    ]


def _evened(tiles: list[Tile], threads: int) -> list[Tile]:
    """The tallest first, and those of an incomplete last round cut so that all threads get some."""
    if threads == 1:
        return tiles
    tiles = sorted(tiles, key=lambda tile: tile[0].start - tile[0].stop)
    whole = len(tiles) - len(tiles) % threads
    return tiles[:whole] + [
        (slice(rows.start + part.start, rows.start + part.stop), columns)
        for rows, columns in tiles[whole:]
        for part in shares(rows.stop - rows.start, threads)
    ]
