"""Rows as the classifiers take them."""

from collections.abc import Iterator

import numpy as np

from eegclf._core.arrays import Floats, Reals

Matrix = Reals
"""(n, features) or (n, channels, times)."""

_BLOCK_CELLS = 2**21


def flat(X: Matrix) -> Floats:
    """The rows as float64 vectors: (n, values in a row)."""
    return np.asarray(X, np.float64).reshape(len(X), -1)


def blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Row ranges that cut an (n_rows, n_columns) matrix into pieces of bounded size."""
    size = max(1, _BLOCK_CELLS // max(1, n_columns))
    return (slice(start, start + size) for start in range(0, n_rows, size))
