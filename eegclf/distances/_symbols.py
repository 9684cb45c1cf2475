"""Distances between strings of symbols, such as those of SAX."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats, Reals
from eegclf.distances._floats import not_finite, read_only
from eegclf.distances._simd import Vector, cheaper, compiled, inlined, load, spread, store, vectors
from eegclf.distances._threads import fill_matrix, map_threads, spans
from eegclf.errors import InputError

_PAIRS_PER_TASK = 2**18


def as_codes(X: NDArray[Any], Y: NDArray[Any], names: tuple[str, str]) -> tuple[Reals, Reals]:
    """Both with each distinct symbol, a number or a string, replaced by a whole number."""
    for rows, name in zip((X, Y), names, strict=True):
        if rows.dtype.kind == "f" and not np.isfinite(rows).all():
            raise not_finite(rows, name)
    problem = f"The symbols must be all numbers or all strings, not {X.dtype} and {Y.dtype}."
    if (X.dtype.kind in "biuf") != (Y.dtype.kind in "biuf"):
        raise InputError(problem)
    try:
        alphabet = np.union1d(np.unique(X), np.unique(Y))
    except TypeError as error:
        raise InputError(problem) from error
    dtype: type[np.floating[Any]] = np.float32 if len(alphabet) <= 2**24 else np.float64
    left = read_only(np.searchsorted(alphabet, X), dtype)
    return left, left if Y is X else read_only(np.searchsorted(alphabet, Y), dtype)


def jaccard(X: Reals, Y: Reals, threads: int) -> Floats:
    """1 - shared / all, over each row's set of (channel, symbol, next symbol).

    A string of one symbol counts as that symbol twice.
    """
    from scipy.sparse import csr_array

    letters = int(max(X.max(), Y.max())) + 1
    words = [_words(rows, letters) for rows in (X, Y)]
    vocabulary = np.union1d(*words)

    def indicator(words: NDArray[np.int64]) -> Any:
        columns = np.searchsorted(vocabulary, words.ravel())
        starts = np.arange(len(words) + 1) * words.shape[1]
        shape = (len(words), len(vocabulary))
        sets = csr_array((np.ones(len(columns), bool), columns, starts), shape=shape)
        sets.sum_duplicates()
        return sets.astype(np.int32)

    left, right = indicator(words[0]), indicator(words[1]).T.tocsr()
    right_sizes = right.sum(axis=0)

    def part(span: slice) -> Floats:
        shared = (left[span] @ right).toarray()
        return np.asarray(1 - shared / (left[span].sum(axis=1)[:, None] + right_sizes - shared))

    return np.vstack(map_threads(part, spans(len(X), _PAIRS_PER_TASK // len(Y)), threads))


def _words(rows: Reals, letters: int) -> NDArray[np.int64]:
    """A number for each (channel, symbol, next symbol) of each row: (n, words)."""
    codes = rows.astype(np.int64)
    pairs = (
        codes[..., :-1] * letters + codes[..., 1:] if codes.shape[2] > 1 else codes * (letters + 1)
    )
    channels = np.arange(codes.shape[1])[:, None]
    return np.asarray(pairs * len(channels) + channels).reshape(len(codes), -1)


def edit(X: Reals, Y: Reals, threads: int) -> Floats:
    """Levenshtein's distance between each channel's strings, summed over the channels."""

    def measure(rows: Reals, block: Reals) -> Reals:
        totals = vectors(len(rows), like=block)
        totals.fill(0)
        _add_edits(rows, block, vectors(rows.shape[2], like=block), totals)
        return totals

    return fill_matrix(measure, X, Y, 2 * X[0].size * Y.shape[2], threads)


@compiled
def _add_edits(rows: Reals, block: Reals, cells: Reals, totals: Reals) -> None:
    for channel in range(len(block)):
        for row in range(len(rows)):
            edits = _levenshtein(rows[row, channel], block[channel], cells)
            store(totals, row, load(totals, row) + edits)


@inlined
def _levenshtein(x: Reals, strings: Reals, cells: Reals) -> Vector:
    one = left = spread(1, x)
    for j in range(len(x)):
        store(cells, j, spread(j + 1, x))
    for i in range(len(strings)):
        diagonal, left = spread(i, x), spread(i + 1, x)
        for j in range(len(x)):
            gap = spread(x[j], x) - load(strings, i)
            above = load(cells, j)
            left = cheaper(diagonal + cheaper(gap * gap, one), cheaper(above, left) + one)
            diagonal = above
            store(cells, j, left)
    return left
