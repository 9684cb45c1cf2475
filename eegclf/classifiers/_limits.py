"""The rows on which a two-class SVM may answer with its second class.

Far from its training rows an RBF kernel vanishes, and the intercept alone would decide.
"""

from dataclasses import dataclass

import numpy as np

from eegclf._core.arrays import Floats
from eegclf.classifiers._kernels import column_range
from eegclf.classifiers._rows import Matrix

Columns = tuple[int, int | None]

# A column counts for at most this many deviations, so a row is far only if many of them are.
_LARGEST_DEVIATION, _FAR = 6.0, 4.0
_HEADROOM = 1.25
# The ceiling on the score falls through 0 at a limit, this steeply and down to this.
_SLOPE, _LOWEST = 20.0, -2.0


@dataclass(frozen=True, eq=False)
class Limits:
    """The mean and deviation of the `familiar` columns, and the cap of each `capped` one."""

    familiar: Columns
    mean: Floats
    deviation: Floats
    capped: Columns
    caps: Floats

    def applied(self, X: Matrix, scores: Floats) -> Floats:
        """The scores of these rows, brought under 0 where a row is past a limit."""
        rows = X.reshape(len(X), -1)
        away = np.square((rows[:, slice(*self.familiar)] - self.mean) / self.deviation)
        squares = np.minimum(away, _LARGEST_DEVIATION**2).sum(axis=1) / max(1, len(self.mean))
        reached = (rows[:, slice(*self.capped)] / self.caps).max(axis=1, initial=0)
        ceiling = _SLOPE * (1 - np.maximum(np.sqrt(squares) / _FAR, reached))
        return np.asarray(np.minimum(scores, np.maximum(ceiling, _LOWEST)))


def check_limits(familiar: Columns | None, capped: Columns | None) -> list[Columns]:
    """Both as (start, stop), where None is no column."""
    return [(0, 0) if columns is None else column_range(columns) for columns in (familiar, capped)]


def fit_limits(
    X: Matrix, signs: Floats, weights: Floats, familiar: Columns | None, capped: Columns | None
) -> Limits:
    """The limits that these training rows set. Both classes weigh the same."""
    rows, second = X.reshape(len(X), -1), signs > 0
    familiar, capped = check_limits(familiar, capped)
    balanced = weights / np.where(second, weights[second].sum(), weights[~second].sum())
    mean, deviation = _moments(rows[:, slice(*familiar)], balanced)
    typical, spread = _moments(rows[:, slice(*capped)], weights * second)
    # Coarse, since the second class may be a single row, which a compact model must not hold.
    deviation[deviation < 1e-6] = 1
    deviation = np.exp2(np.round(np.log2(deviation)))
    mean = np.round(mean / deviation) * deviation
    caps = np.maximum(np.round(_HEADROOM * (typical + 2 * spread), 1), 1)
    return Limits(familiar, mean, deviation, capped, caps)


def _moments(rows: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    shares, centred = weights / weights.sum(), rows.astype(np.float64)
    mean = shares @ centred
    centred -= mean
    return mean, np.sqrt(shares @ np.square(centred, out=centred))
