"""The perceptron and the margin perceptron."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.utils import check_random_state

from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_count, check_flag, check_number
from eegclf.classifiers._base import ClassWeight, MarginClassifier
from eegclf.classifiers._rows import Matrix, flat


@dataclass(eq=False, repr=False, kw_only=True)
class Perceptron(MarginClassifier):
    """Rosenblatt's perceptron. Rows of (channels, times) are flattened.

    Parameters
    ----------
    margin : float, default=0.0
        Also update on a row that is on the right side but within this distance of the plane, the
        intercept counting as one more coordinate. 0 is the plain perceptron.
    max_epochs : int, default=100
        The most passes over the rows.
    average : bool, default=False
        Whether to return the mean of the planes visited, which is steadier than the last one when
        no plane separates the classes. A perceptron that converged keeps its last plane.
    normalize : bool, default=False
        Whether to scale the plane to |w| = 1, so that `decision_function` is a distance and can be
        compared between fits.
    shuffle : bool, default=True
        Whether each pass takes the rows in a new order.
    random_state : int or None, default=0
        The seed of that order.
    class_weight : "balanced" or dict, default=None
        A factor on the step for each class. "balanced" gives all classes the same total.
    multiclass : {"ovo", "ovr"}, default="ovo"
        With more than two classes: one against one, or one against the rest.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (1, values in a row) and (1,)
        The plane's normal, w, and its offset.
    n_updates_ : int
        The updates made; with more than two classes, by all machines.
    n_epochs_ : int
        The passes made; the most by any machine.
    converged_ : bool
        Whether the last pass of every machine needed no update.
    support_, support_vectors_, dual_coef_
        The plane as a sum of the rows that caused updates, shaped as for `KernelSVM`.

    Examples
    --------
    >>> Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]).converged_
    True
    """

    margin: float = 0.0
    max_epochs: int = 100
    average: bool = False
    normalize: bool = False
    shuffle: bool = True
    random_state: int | None = 0
    class_weight: ClassWeight = None
    multiclass: str = "ovo"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("margin", self.margin, zero=True)
        check_count("max_epochs", self.max_epochs)
        for name in ("average", "normalize", "shuffle"):
            check_flag(name, getattr(self, name))

    def _fit_two(self, X: Matrix, signs: Floats, weights: Floats) -> None:
        sides = np.ascontiguousarray(signs[:, None] * np.column_stack([flat(X), np.ones(len(X))]))
        plane, last, mean = np.zeros(sides.shape[1]), np.zeros(len(X)), np.zeros(len(X))
        order, random = np.flatnonzero(weights), check_random_state(self.random_state)
        self.n_updates_, self.n_epochs_, self.converged_ = 0, 0, False
        while self.n_epochs_ < self.max_epochs and not self.converged_:
            if self.shuffle:
                random.shuffle(order)
            places = np.empty_like(order)
            count = _compiled_pass()(sides, weights, order, plane, float(self.margin), places)
            updated = places[:count]
            rows = order[updated]
            last[rows] += weights[rows]
            # An update is part of every plane visited after it.
            to_come = 1 - (self.n_epochs_ + updated / len(order)) / self.max_epochs
            mean[rows] += weights[rows] * to_come
            self.n_updates_ += len(rows)
            self.n_epochs_ += 1
            self.converged_ = not len(rows)
        steps = mean if self.average and not self.converged_ else last
        plane = steps @ sides
        length = (float(np.linalg.norm(plane[:-1])) or 1.0) if self.normalize else 1.0
        self.coef_, self.intercept_ = plane[None, :-1] / length, plane[-1:] / length
        self._keep_support(X, signs * steps / length)

    def _fit_many(self, X: Matrix, codes: Indices, weights: Floats) -> None:
        super()._fit_many(X, codes, weights)
        machines = self.multiclass_.estimators_
        self.n_updates_ = sum(machine.n_updates_ for machine in machines)
        self.n_epochs_ = max(machine.n_epochs_ for machine in machines)
        self.converged_ = all(machine.converged_ for machine in machines)


@cache
def _compiled_pass() -> Callable[..., int]:
    from eegclf.distances._simd import compiled  # Numba is slow to import.

    return compiled(_one_pass)


def _one_pass(
    sides: Floats, weights: Floats, order: Indices, plane: Floats, margin: float, updated: Indices
) -> int:
    """Update `plane` on each signed row in turn, and count the updates.

    `updated` receives the places in `order` at which they happened.
    """
    count = 0
    for place in range(len(order)):
        row, height, squared_length = order[place], 0.0, 0.0
        for column in range(len(plane)):
            height += sides[row, column] * plane[column]
            squared_length += plane[column] ** 2
        if height <= margin * np.sqrt(squared_length):
            for column in range(len(plane)):
                plane[column] += weights[row] * sides[row, column]
            updated[count] = place
            count += 1
    return count
