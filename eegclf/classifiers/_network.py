"""A neural network with one hidden layer, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats

# So many small networks are averaged, each after one pass over so many drawn rows.
_MEMBERS, _UNITS, _DRAWS = 4, 64, 300_000


@dataclass(frozen=True, eq=False)
class Network:
    """Rectified units, and a weighted sum of them.

    Attributes
    ----------
    hidden : array of shape (n_columns, n_units)
        Each unit's weights.
    offsets, output : arrays of shape (n_units,)
        Each unit's bias, and its weight in the sum.
    intercept : float
        What is added to the sum.
    """

    hidden: Floats
    offsets: Floats
    output: Floats
    intercept: float

    def log_odds(self, X: Floats) -> Floats:
        """Of the second class, for standardised rows: (n,)."""
        return np.asarray(
            np.maximum(X @ self.hidden + self.offsets, 0) @ self.output + self.intercept
        )


def fit_network(
    X: Floats, second: NDArray[np.bool_], weights: Floats, random: np.random.RandomState
) -> Network:
    """The mean of several networks, side by side as one. Rows are drawn by their weights."""
    from sklearn.neural_network import MLPClassifier

    rows, members = X.astype(np.float32), []
    for _ in range(_MEMBERS):
        drawn = random.choice(len(rows), _DRAWS, p=weights / weights.sum())
        member = MLPClassifier(
            (_UNITS,), alpha=0.3, batch_size=256, learning_rate_init=2e-3, random_state=random
        )
        members.append(member.partial_fit(rows[drawn], second[drawn], classes=[False, True]))
    return Network(
        np.hstack([member.coefs_[0] for member in members], dtype=np.float64),
        np.hstack([member.intercepts_[0] for member in members], dtype=np.float64),
        np.hstack([member.coefs_[1][:, 0] for member in members], dtype=np.float64) / _MEMBERS,
        float(np.mean([member.intercepts_[1] for member in members])),
    )
