"""The support vector machine with a kernel, and the dual problem that libsvm solves."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_choice, check_number, check_real
from eegclf.classifiers._base import ClassWeight, MarginClassifier
from eegclf.classifiers._kernels import (
    REPAIRS,
    Against,
    FittedKernel,
    KernelLike,
    KernelPart,
    KernelSum,
    MercerCheck,
    SquaredDistances,
    fit_kernel,
    kernel_parts,
    repair_map,
)
from eegclf.classifiers._limits import Columns, check_limits, fit_limits
from eegclf.classifiers._rows import Matrix, blocks
from eegclf.distances._checks import thread_count
from eegclf.errors import InputError

_PART_SETTINGS = ("gamma", "degree", "coef0", "radius", "channels")

# With more rows than this, an RBF machine is solved in rounds.
_MOST_ROWS_AT_ONCE = 750
_LEAST_JOINING = 64
# So many rows from just outside the margin join too, which mostly saves a last round for them.
_SPARE_JOINING = 24
# Up to this ratio of C to tol, float32's rounding moves no score by as much as tol.
_SINGLE_PRECISION_REACH = 1e5


@dataclass(eq=False, repr=False)
class KernelSVM(MarginClassifier):
    """A soft-margin SVM on vectors or on time series.

    Parameters
    ----------
    kernel : str, callable, KernelPart or KernelSum, default="rbf"
        A name or function as for `KernelPart`; a `KernelPart` or `KernelSum`, which bring their own
        gamma, degree, coef0, radius and channels; or "precomputed", for which X holds each row's
        kernel values with the training rows.
    C : float, default=1.0
        The penalty for a row inside the margin.
    gamma, degree, coef0, radius, channels
        As for `KernelPart`.
    width : float, default=1.0
        A factor on the width of every part: gamma is divided by its square.
    threshold : float, default=0.0
        Taken off the two-class decision value, which is ±1 on the margin. Where the classes are
        nearly separable, this moves the boundary and class weights do not.
    rarity_shift : float, default=0.0
        Lowers the threshold by this much for each factor of 10, up to 100, by which `classes_[1]`
        is outnumbered. Few rows do not span their class, so its new rows fall inside the margin,
        while those of the common class do not.
    familiar : (start, stop), default=None
        A row that is far from the training rows in many of these columns scores under 0.
    capped : (start, stop), default=None
        So does a row that exceeds 1 in any of these columns, unless `classes_[1]` did in training.
    repair : {"clip", "flip"}, default=None
        Sets the Gram matrix's negative eigenvalues to 0, or changes their sign. The repair applies
        to new rows too, which makes every training row a support vector.
    class_weight : "balanced" or dict, default=None
        A factor on C for each class. "balanced" gives all classes the same total.
    multiclass : {"ovo", "ovr"}, default="ovo"
        With more than two classes: one against one, or one against the rest.
    tol : float, default=1e-3
        libsvm's stopping tolerance.
    n_jobs : int, default=1
        Threads for the distances; -1 is one for each core.

    Attributes
    ----------
    support_ : array of shape (n_support,)
        Positions of the support vectors among the training rows, ascending.
    support_vectors_ : array of shape (n_support, ...)
        Those rows.
    dual_coef_ : array of shape (1, n_support)
        Each one's coefficient, positive for `classes_[1]`.
    intercept_ : array of shape (1,)
        With the threshold taken off.
    margin_ : float
        Distance from the boundary to the margin in the kernel's space, 1 / |w|.
    kernel_ : object
        The fitted kernel; `kernel_.parts[0].gamma` is the gamma in use.
    mercer_ : MercerCheck or None
        With `repair`, the negative spectrum of the Gram matrix before it.

    Examples
    --------
    >>> corners = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> KernelSVM("rbf", C=10).fit(corners, [0, 0, 1, 1]).predict([[0.9, 0.1]]).tolist()
    [1]
    """

    kernel: KernelLike = "rbf"
    _: KW_ONLY
    C: float = 1.0
    gamma: float | str = "median"
    width: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    radius: int | None = None
    channels: str = "independent"
    threshold: float = 0.0
    rarity_shift: float = 0.0
    familiar: Columns | None = None
    capped: Columns | None = None
    repair: str | None = None
    class_weight: ClassWeight = None
    multiclass: str = "ovo"
    tol: float = 1e-3
    n_jobs: int = 1

    def _parts(self) -> tuple[KernelPart, ...]:
        return kernel_parts(self.kernel, **{name: getattr(self, name) for name in _PART_SETTINGS})

    def _gram(
        self, X: Matrix, codes: Indices, known: SquaredDistances | None = None
    ) -> tuple[FittedKernel | None, Floats]:
        if self.kernel == "precomputed":
            if X.shape != (len(X), len(X)):
                raise InputError(f"A precomputed kernel is square, not of shape {X.shape}.")
            return None, np.asarray(X, np.float64)
        if known is None and any(part.kernel == "dtw" for part in self._parts()):
            known = {}  # The width and the matrix share those dear distances.
        kernel = self._fit_kernel(X, codes, known)
        return kernel, kernel.gram(X, self.n_jobs, known)

    def _fit_kernel(
        self, X: Matrix, codes: Indices, known: SquaredDistances | None = None
    ) -> FittedKernel:
        parts = self._parts()
        return fit_kernel(parts, X, codes, width=self.width, n_jobs=self.n_jobs, known=known)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in ("C", "width", "tol"):
            check_number(name, getattr(self, name))
        check_real("threshold", self.threshold)
        check_real("rarity_shift", self.rarity_shift)
        check_limits(self.familiar, self.capped)
        thread_count(self.n_jobs)
        if self.repair is not None:
            check_choice("repair", self.repair, REPAIRS)
        if self.kernel != "precomputed":
            self._parts()

    def _fit_two(self, X: Matrix, signs: Floats, weights: Floats) -> None:
        codes, bounds = (signs > 0).astype(np.intp), self.C * weights
        self.kernel_: FittedKernel | None
        self.mercer_: MercerCheck | None = None
        if len(X) > _MOST_ROWS_AT_ONCE and self._is_plain_rbf():
            self.kernel_ = self._fit_kernel(X, codes)
            solution = _solve_in_rounds(self.kernel_, X, signs, bounds, self.tol, self.n_jobs)
            coefficients, intercept, squared_norm = solution
        else:
            self.kernel_, gram = self._gram(X, codes)
            if self.repair is not None:
                projection, self.mercer_ = repair_map(gram, self.repair)
                gram = gram @ projection
            coefficients, intercept = solve_dual(gram, signs, bounds, self.tol)
            squared_norm = float(coefficients @ gram @ coefficients)
            if self.repair is not None:
                coefficients = projection @ coefficients
        self.margin_ = margin_width(squared_norm)
        self._keep_support(X, coefficients)
        threshold = shifted_threshold(self.threshold, self.rarity_shift, signs)
        self.intercept_ = np.array([intercept - threshold])
        if self.familiar or self.capped:
            self.limits_ = fit_limits(X, signs, weights, self.familiar, self.capped)

    def _is_plain_rbf(self) -> bool:
        """Whether the dual has one optimum, which any way of solving it then finds."""
        if self.kernel == "precomputed" or self.repair is not None:
            return False
        return all(part.kernel == "rbf" for part in self._parts())

    def _fit_many(self, X: Matrix, codes: Indices, weights: Floats) -> None:
        if self.threshold or self.rarity_shift or self.familiar or self.capped:
            raise InputError(
                "familiar, capped, threshold and rarity_shift need two classes, but y holds "
                f"{len(self.classes_)}. Leave them unset, and favour a class with class_weight."
            )
        super()._fit_many(X, codes, weights)

    def _decide(self, X: Matrix) -> Floats:
        scores, kernel = np.empty(len(X)), self._support_kernel()
        for block in blocks(len(X), len(self.support_)):
            scores[block] = kernel(X[block]) @ self.dual_coef_[0]
        scores += float(self.intercept_[0])
        return self.limits_.applied(X, scores) if self.familiar or self.capped else scores

    def _support_kernel(self) -> Against:
        """From rows to their kernel with each support vector: (n, n_support)."""
        if self.kernel_ is None:
            return lambda X: np.asarray(X[:, self.support_], np.float64)
        return self.kernel_.against(self.support_vectors_, self.n_jobs)

    def _for_flat_rows(self) -> Any:
        if len(self.row_shape_) == 1:
            return clone(self)
        folded = [
            part if part.columns or part.shape else replace(part, shape=self.row_shape_)
            for part in self._parts()
        ]
        unset = {name: getattr(KernelPart, name) for name in _PART_SETTINGS}
        return clone(self).set_params(kernel=KernelSum(folded), **unset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def solve_dual(gram: Floats, signs: Floats, bounds: Floats, tol: float) -> tuple[Floats, float]:
    """Each row's signed coefficient, (n,), at most its bound in size; and the intercept."""
    from sklearn.svm import SVC

    # libsvm drops rows of weight 0 and then misreads a precomputed matrix, so drop them first.
    used = np.flatnonzero(bounds)
    if len(used) < len(gram):
        gram = gram[np.ix_(used, used)]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        solver = SVC(kernel="precomputed", tol=tol).fit(gram, signs[used], bounds[used])
    coefficients = np.zeros(len(signs))
    coefficients[used[solver.support_]] = solver.dual_coef_[0]
    return coefficients, float(solver.intercept_[0])


def _solve_in_rounds(
    kernel: FittedKernel, X: Matrix, signs: Floats, bounds: Floats, tol: float, n_jobs: int
) -> tuple[Floats, float, float]:
    """As `solve_dual`, and then |w|², from only some rows of the Gram matrix (Vapnik's chunking).

    Each round solves a working set, which the rows that lie deepest inside the margin then join.
    Once no other row is inside, that is the solution for all.
    """
    precision = np.float32 if bounds.max() <= _SINGLE_PRECISION_REACH * tol else np.float64
    gram_rows = kernel.against(X, n_jobs, precision)
    waiting, working = bounds > 0, np.empty(0, np.intp)
    classes = (np.flatnonzero(waiting & (signs == sign)) for sign in (-1, 1))
    joining = np.concatenate([rows[:: 1 + 2 * len(rows) // _LEAST_JOINING] for rows in classes])
    cached = np.empty((len(X), len(X)), precision)  # Only rows that are written take up memory.
    while len(joining):
        new_rows = cached[len(working) :][: len(joining)]
        for block in blocks(len(joining), len(X)):
            new_rows[block] = gram_rows(X[joining[block]])
        waiting[joining], working = False, np.append(working, joining)
        rows = cached[: len(working)]
        dual, intercept = solve_dual(rows.take(working, 1), signs[working], bounds[working], tol)
        scores = dual.astype(precision) @ rows
        margins = signs * (scores + intercept)
        joining = np.flatnonzero(waiting)
        n_inside = int(np.count_nonzero(margins[joining] < 1))
        # Where the classes overlap widely, more rounds would only lead up to all rows.
        overlapping = 2 * n_inside > len(joining) and 5 * len(working) > len(X)
        # If no support vector lies on the margin, every row has a say in the intercept.
        all_bound = np.all((dual == 0) | (np.abs(dual) == bounds[working]))
        if not n_inside and not all_bound:
            break
        if n_inside and not overlapping:
            most = min(max(_LEAST_JOINING, len(working) // 2), n_inside + _SPARE_JOINING)
            joining = joining[np.argsort(margins[joining], kind="stable")[:most]]
    coefficients = np.zeros(len(X))
    coefficients[working] = dual
    return coefficients, intercept, float(coefficients @ scores)


def shifted_threshold(threshold: float, rarity_shift: float, signs: Floats) -> float:
    """`threshold`, less `rarity_shift` for each factor of 10 by which +1 is outnumbered."""
    outnumbered = np.clip(np.sum(signs < 0) / np.sum(signs > 0), 1, 100)
    return float(threshold - rarity_shift * np.log10(outnumbered))


def margin_width(squared_norm: float) -> float:
    """1 / |w|; NaN where the kernel, being no inner product, gives w no length."""
    return float(squared_norm**-0.5) if squared_norm > 0 else float("nan")
