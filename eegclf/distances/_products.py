"""What one matrix product gives: inner products, and squared distances."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from eegclf._core.arrays import Floats, Reals

# For each size of float: under this share of a row's squared length, a squared distance has fewer
# than 5 or 9 digits left.
_CANCELLED = {4: 3e-2, 8: 1e-6}
# Measuring more values than this anew, for each pair of the matrix, is slower than `pairwise`.
_MOST_CANCELLED = 20
_VALUES_AT_ONCE = 2**18
# Squared lengths outside these may have underflowed, or may overflow.
_TINY, _HUGE = 1e-20, 1e30

# BLAS has one limit for the whole process. Calls from several threads end in any order, so each
# undoes the latest change and not its own: the last to end then restores the original.
_CHANGES: list[list[int]] = []
_LOCK = Lock()


@cache
def _libraries() -> list[Any]:
    # Finding the loaded libraries takes milliseconds; setting their limits does not.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def blas_threads(threads: int) -> Iterator[None]:
    """A context in which NumPy's linear algebra uses that many threads."""
    with _LOCK:
        _CHANGES.append([library.get_num_threads() for library in _libraries()])
        for library in _libraries():
            library.set_num_threads(threads)
    try:
        yield
    finally:
        with _LOCK:
            for library, before in zip(_libraries(), _CHANGES.pop(), strict=True):
                library.set_num_threads(before)


def dot_products(X: Reals, Y: Reals, threads: int) -> Floats:
    """X @ Y.T in float64."""
    left = X.astype(np.float64, copy=False)
    right = left if Y is X else Y.astype(np.float64, copy=False)
    with blas_threads(threads):
        return np.asarray(left @ right.T)


class ProductDistances:
    """Squared Euclidean distances to the rows of Y, as |x|² - 2 x.y + |y|² in floats of `dtype`.

    The rows are centred first, and pairs for which the sum still cancels are measured from their
    differences, so equal rows are at exactly 0.
    """

    def __init__(self, Y: Reals, dtype: DTypeLike, threads: int) -> None:
        self._rows, self._dtype, self._threads = Y, dtype, threads
        # From Y alone, so that no query affects another; and a median, which no outlier moves.
        some = np.sort(Y[:: 1 + len(Y) // 16], axis=0)
        self._centre = some[len(some) // 2].astype(np.result_type(Y, dtype))
        self._references = self._extended(Y)
        self._longest = self._references[:, -1].max()

    def __call__(self, X: Reals) -> Reals | None:
        """From each row of X: (len(X), len(Y)). None where a product is of no use."""
        queries, Y = self._extended(X), self._rows
        lengths = queries[:, -1:].copy()
        if not _TINY < lengths.max(initial=self._longest) < _HUGE:
            constant = all(np.all(rows == self._centre) for rows in (X, Y))
            return np.zeros((len(X), len(Y)), self._dtype) if constant else None
        if Y.shape[1] == 1:  # On a line most products would cancel, and differences cost less.
            gaps = np.subtract(X, Y.T, out=np.empty((len(X), len(Y)), self._dtype))
            return np.square(gaps, out=gaps)
        queries *= -2
        queries[:, -2:-1], queries[:, -1] = lengths, 1
        with blas_threads(self._threads):
            squares: Reals = queries @ self._references.T
        cancelled = np.flatnonzero(squares < _CANCELLED[squares.itemsize] * lengths)
        if len(cancelled) * Y.shape[1] > _VALUES_AT_ONCE + _MOST_CANCELLED * squares.size:
            return None
        for cells in np.array_split(cancelled, 1 + len(cancelled) * Y.shape[1] // _VALUES_AT_ONCE):
            gaps = np.subtract(X[cells // len(Y)], Y[cells % len(Y)], dtype=np.float64)
            squares.flat[cells] = np.vecdot(gaps, gaps)
        return squares

    def _extended(self, rows: Reals) -> Reals:
        """Each row less the centre, then 1 and its squared length: (n, features + 2)."""
        extended = np.empty((len(rows), len(self._centre) + 2), self._dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            centred = np.subtract(rows, self._centre, out=extended[:, :-2])
            extended[:, -2], extended[:, -1] = 1, np.vecdot(centred, centred)
        return extended
