"""The support vector machine with a kernel, and the dual problem that libsvm solves."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC

from eegclf._core.checks import check_choice, check_number, check_real
from eegclf.classifiers._base import ClassWeight, Floats, Indices, MarginClassifier, Rows, blocks
from eegclf.classifiers._kernels import (
    REPAIRS,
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
from eegclf.distances import thread_count
from eegclf.errors import InputError

_PART_SETTINGS = ("gamma", "degree", "coef0", "radius", "channels")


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

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        *,
        C: float = 1.0,
        gamma: float | str = "median",
        width: float = 1.0,
        degree: int = 3,
        coef0: float = 0.0,
        radius: int | None = None,
        channels: str = "independent",
        threshold: float = 0.0,
        rarity_shift: float = 0.0,
        repair: str | None = None,
        class_weight: ClassWeight = None,
        multiclass: str = "ovo",
        tol: float = 1e-3,
        n_jobs: int = 1,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.width = width
        self.degree = degree
        self.coef0 = coef0
        self.radius = radius
        self.channels = channels
        self.threshold = threshold
        self.rarity_shift = rarity_shift
        self.repair = repair
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.tol = tol
        self.n_jobs = n_jobs

    def _parts(self) -> tuple[KernelPart, ...]:
        return kernel_parts(self.kernel, **{name: getattr(self, name) for name in _PART_SETTINGS})

    def _gram(
        self, X: Rows, codes: Indices, known: SquaredDistances | None = None
    ) -> tuple[FittedKernel | None, Floats]:
        if self.kernel != "precomputed":
            parts = self._parts()
            return fit_kernel(parts, X, codes, width=self.width, n_jobs=self.n_jobs, known=known)
        if X.shape != (len(X), len(X)):
            raise InputError(f"A precomputed kernel is square, not of shape {X.shape}.")
        return None, np.asarray(X, np.float64)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name in ("C", "width", "tol"):
            check_number(name, getattr(self, name))
        check_real("threshold", self.threshold)
        check_real("rarity_shift", self.rarity_shift)
        thread_count(self.n_jobs)
        if self.repair is not None:
            check_choice("repair", self.repair, REPAIRS)
        if self.kernel != "precomputed":
            self._parts()

    def _fit_two(self, X: Rows, signs: Floats, weights: Floats) -> None:
        self.kernel_, gram = self._gram(X, (signs > 0).astype(np.intp))
        self.mercer_: MercerCheck | None = None
        if self.repair is not None:
            projection, self.mercer_ = repair_map(gram, self.repair)
            gram = gram @ projection
        coefficients, intercept = solve_dual(gram, signs, self.C * weights, self.tol)
        self.margin_ = margin_width(float(coefficients @ gram @ coefficients))
        if self.repair is not None:
            coefficients = projection @ coefficients
        self._keep_support(X, coefficients)
        threshold = shifted_threshold(self.threshold, self.rarity_shift, signs)
        self.intercept_ = np.array([intercept - threshold])

    def _fit_many(self, X: Rows, codes: Indices, weights: Floats) -> None:
        if self.threshold or self.rarity_shift:
            raise InputError(
                f"threshold and rarity_shift need two classes, but y holds {len(self.classes_)}. "
                "Leave them at 0, and favour a class with class_weight."
            )
        super()._fit_many(X, codes, weights)

    def _decide(self, X: Rows) -> Floats:
        scores = np.empty(len(X))
        for block in blocks(len(X), len(self.support_)):
            scores[block] = self._support_kernel(X[block]) @ self.dual_coef_[0]
        return scores + float(self.intercept_[0])

    def _support_kernel(self, X: Rows) -> Floats:
        """The kernel between each row and each support vector: (n, n_support)."""
        if self.kernel_ is None:
            return np.asarray(X[:, self.support_], np.float64)
        return self.kernel_.matrix(X, self.support_vectors_, n_jobs=self.n_jobs)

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
    # libsvm drops rows of weight 0 and then misreads a precomputed matrix, so drop them first.
    used = np.flatnonzero(bounds)
    if len(used) < len(gram):
        gram = gram[np.ix_(used, used)]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        solver = SVC(kernel="precomputed", tol=tol).fit(gram, signs[used], bounds[used])
    coefficients = np.zeros(len(signs))
    coefficients[used[solver.support_]] = solver.dual_coef_[0]
    return coefficients, float(solver.intercept_[0])


def shifted_threshold(threshold: float, rarity_shift: float, signs: Floats) -> float:
    """`threshold`, less `rarity_shift` for each factor of 10 by which +1 is outnumbered."""
    outnumbered = np.clip(np.sum(signs < 0) / np.sum(signs > 0), 1, 100)
    return float(threshold - rarity_shift * np.log10(outnumbered))


def margin_width(squared_norm: float) -> float:
    """1 / |w|; NaN where the kernel, being no inner product, gives w no length."""
    return float(squared_norm**-0.5) if squared_norm > 0 else float("nan")
