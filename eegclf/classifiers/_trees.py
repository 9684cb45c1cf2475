"""Boosted trees that ask one question at each level, so that plain arrays hold and run them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from eegclf.classifiers._rows import Floats, Indices

# Thresholds lie on this grid of standard deviations, so none is a training row's own value.
_GRID = np.arange(-3.75, 4, 0.25)
_DEPTH = 5
_LEARNING_RATE = 0.1
_ROW_SHARE, _COLUMN_SHARE = 0.3, 0.2  # that a tree sees; that a level chooses from
_SHRINKAGE = 1e-3  # of the total weight


@dataclass(frozen=True, eq=False)
class ObliviousTrees:
    """A tree's answers, read as a binary number, name its leaf.

    Attributes
    ----------
    columns, thresholds : arrays of shape (n_trees, depth)
        Each level asks whether a column is above a threshold.
    leaves : array of shape (n_trees, 2 ** depth)
        What each adds to the log odds.
    """

    columns: Indices
    thresholds: Floats
    leaves: Floats

    def log_odds(self, X: Floats) -> Floats:
        """Of the second class, for standardised rows: (n,)."""
        n_trees, depth = self.columns.shape
        leaf = (X[:, self.columns] > self.thresholds) @ 2 ** np.arange(depth)
        total: Floats = self.leaves[np.arange(n_trees), leaf].sum(axis=1)
        return total


def boost(
    X: Floats, second: NDArray[np.bool_], weights: Floats, n_trees: int, rng: np.random.Generator
) -> ObliviousTrees:
    """Trees on standardised rows, each a Newton step on the weighted logistic loss."""
    bins = np.searchsorted(_GRID, X.T).astype(np.uint8)
    weights, odds = weights / weights.sum() / _ROW_SHARE, np.zeros(len(X))
    columns, cuts = np.zeros((2, n_trees, _DEPTH), np.intp)
    leaves = np.zeros((n_trees, 2**_DEPTH))
    for tree in range(n_trees):
        rows, leaf = np.flatnonzero(rng.random(len(X)) < _ROW_SHARE), np.zeros(len(X), np.uint8)
        chance = expit(odds[rows])
        slope, curve = weights[rows] * [second[rows] - chance, chance * (1 - chance)]
        for level in range(_DEPTH):
            offered = rng.permutation(len(bins))[: 1 + int(_COLUMN_SHARE * len(bins))]
            best, cut = _best_cut(bins[offered].take(rows, 1), leaf[rows], 2**level, slope, curve)
            columns[tree, level], cuts[tree, level] = offered[best], cut
            leaf += (bins[offered[best]] > cut) * np.uint8(2**level)
        slopes, curves = (np.bincount(leaf[rows], each, 2**_DEPTH) for each in (slope, curve))
        leaves[tree] = _LEARNING_RATE * slopes / (curves + _SHRINKAGE)
        odds += leaves[tree, leaf]
    return ObliviousTrees(columns, _GRID[cuts], leaves)


def _best_cut(
    bins: NDArray[np.uint8], leaf: NDArray[np.uint8], n_leaves: int, slope: Floats, curve: Floats
) -> tuple[int, int]:
    """The row of `bins`, (n_columns, n), and the place on the grid that lower the loss most."""
    n_bins = len(_GRID) + 1
    cells = bins + n_bins * leaf.astype(np.intp)
    sums = [[np.bincount(one, each, n_leaves * n_bins) for one in cells] for each in (slope, curve)]
    below = np.reshape(sums, (2, len(bins), n_leaves, n_bins)).cumsum(axis=-1)
    sides = below[..., :-1], below[..., -1:] - below[..., :-1]
    gains = np.sum([slopes**2 / (curves + _SHRINKAGE) for slopes, curves in sides], axis=(0, 2))
    return divmod(int(gains.argmax()), len(_GRID))
