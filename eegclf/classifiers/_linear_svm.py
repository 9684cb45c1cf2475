"""The support vector machine without a kernel."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from eegclf._core.arrays import Floats
from eegclf._core.checks import check_choice, check_count, check_number
from eegclf.classifiers._base import ClassWeight, MarginClassifier
from eegclf.classifiers._rows import Matrix, flat
from eegclf.classifiers._svm import margin_width, solve_dual
from eegclf.errors import InputError

_METHODS = ("soft", "hard", "gradient")
_INFEASIBLE = 2  # scipy.optimize.linprog's status


@dataclass(eq=False, repr=False)
class LinearSVM(MarginClassifier):
    """The separating plane with the widest margin. Rows of (channels, times) are flattened.

    Parameters
    ----------
    method : {"soft", "hard", "gradient"}, default="soft"
        "soft" solves the soft-margin problem exactly. "hard" allows no row inside the margin, and
        refuses classes that no plane separates. "gradient" minimises the soft-margin hinge loss
        with scikit-learn's stochastic gradient descent.
    C : float, default=1.0
        The penalty for a row inside the margin; unused by "hard".
    class_weight, multiclass
        As for `KernelSVM`.
    tol : float, default=1e-3
        libsvm's stopping tolerance.
    max_epochs : int, default=200
        For "gradient", the passes over the rows.
    random_state : int or None, default=0
        For "gradient", the seed of the rows' order.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (1, values in a row) and (1,)
        The plane's normal, w, and its offset.
    margin_ : float
        Distance from the plane to the margin, 1 / |w|.
    support_, support_vectors_, dual_coef_
        As for `KernelSVM`; empty for "gradient".

    Examples
    --------
    >>> round(LinearSVM("hard").fit([[0], [1], [5]], [0, 0, 1]).margin_, 3)
    2.0
    """

    method: str = "soft"
    _: KW_ONLY
    C: float = 1.0
    class_weight: ClassWeight = None
    multiclass: str = "ovo"
    tol: float = 1e-3
    max_epochs: int = 200
    random_state: int | None = 0

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("method", self.method, _METHODS)
        check_number("C", self.C)
        check_number("tol", self.tol)
        check_count("max_epochs", self.max_epochs)

    def _fit_two(self, X: Matrix, signs: Floats, weights: Floats) -> None:
        # Centring moves only the intercept, and spares both solvers a large common offset.
        centre = flat(X).mean(axis=0)
        rows = flat(X) - centre
        if self.method == "gradient":
            dual = np.zeros(len(rows))
            normal, intercept = self._gradient_descent(rows, signs, weights)
        else:
            bounds, used = self.C * weights, weights > 0
            if self.method == "hard":
                bounds[used] = _dual_bound(rows[used], signs[used])
            dual, intercept = solve_dual(rows @ rows.T, signs, bounds, self.tol)
            normal = dual @ rows
        self.coef_ = normal[None]
        self.intercept_ = np.array([intercept - normal @ centre])
        self.margin_ = margin_width(float(normal @ normal))
        self._keep_support(X, dual)

    def _gradient_descent(
        self, rows: Floats, signs: Floats, weights: Floats
    ) -> tuple[Floats, float]:
        from sklearn.linear_model import SGDClassifier

        solver = SGDClassifier(
            loss="hinge",
            alpha=1 / (self.C * len(rows)),
            max_iter=self.max_epochs,
            tol=None,
            random_state=self.random_state,
        ).fit(rows, signs, sample_weight=weights)
        return solver.coef_[0], float(solver.intercept_[0])


def _dual_bound(rows: Floats, signs: Floats) -> float:
    """A C at which the soft margin is the hard one.

    The hard margin's dual coefficients sum to |w|², and no plane with unit margin has a shorter w
    than the best one. So any such plane, here from a linear program, bounds them all.
    """
    from scipy.optimize import linprog

    size = np.abs(rows).max() or 1.0
    sides = signs[:, None] * np.column_stack([rows / size, np.ones(len(rows))])
    plane = linprog(np.zeros(sides.shape[1]), -sides, -np.ones(len(rows)), bounds=(None, None))
    if not plane.success:
        cause = "not" if plane.status == _INFEASIBLE else "not, to machine precision,"
        raise InputError(
            f"The classes are {cause} linearly separable, so there is no hard margin. "
            'Use method="soft", or a KernelSVM.'
        )
    return float(2 * np.sum((plane.x[:-1] / size) ** 2))
