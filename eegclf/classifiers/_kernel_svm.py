"""The support vector machine with a kernel."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from eegclf._core.checks import check_choice, check_number, check_real
from eegclf.classifiers._dual import margin_width, solve_dual
from eegclf.classifiers._gram import FittedKernel, SquaredDistances, fit_kernel
from eegclf.classifiers._kernels import KernelLike, KernelPart, KernelSum, kernel_parts
from eegclf.classifiers._margin import MarginClassifier
from eegclf.classifiers._mercer import REPAIRS, MercerCheck, repair_map
from eegclf.classifiers._rows import ClassWeight, Floats, Indices, Rows, blocks
from eegclf.distances import thread_count
from eegclf.errors import InputError

_PART_SETTINGS = ("gamma", "degree", "coef0", "radius", "channels")


class KernelSVM(MarginClassifier):
    """A soft-margin SVM on vectors or on time series.

    Args:
        kernel: A name or function as for `KernelPart`; a `KernelPart` or `KernelSum`, which bring
            their own gamma, degree, coef0, radius and channels; or "precomputed", for which X
            holds each row's kernel values with the training rows.
        C: The price of a row inside the margin.
        gamma, degree, coef0, radius, channels: See `KernelPart`.
        width: A factor on the width of every part: gamma is divided by its square.
        threshold: Taken off the two-class decision value, which is ±1 on the margin. Where the
            classes are nearly separable, this moves the boundary and class weights do not.
        rarity_shift: Lowers the threshold by this much for each factor of 10, up to 100, by which
            `classes_[1]` is outnumbered. Few rows do not span their class, so its new rows fall
            inside the margin, while those of the common class do not.
        repair: None, "clip" or "flip": what to do with the Gram matrix's negative spectrum. The
            repair applies to new rows too, which makes every training row a support vector.
        class_weight: None, "balanced", or a factor on C for each class.
        multiclass: "ovo" or "ovr", for more than two classes.
        tol: libsvm's stopping tolerance.
        n_jobs: Threads for the distances.

    Attributes:
        support_: Positions of the support vectors among the training rows, ascending.
        support_vectors_: Those rows.
        dual_coef_: (1, n_support): each one's coefficient, positive for `classes_[1]`.
        intercept_: (1,), with the threshold taken off.
        margin_: Distance from the boundary to the margin in the kernel's space, 1 / |w|.
        kernel_: The fitted kernel; `kernel_.parts[0].gamma` is the gamma in use.
        mercer_: With `repair`, the `MercerCheck` of the Gram matrix before it; else None.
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
        self.support_ = np.flatnonzero(coefficients)
        self.support_vectors_ = X[self.support_]
        self.dual_coef_ = coefficients[None, self.support_]
        outnumbered = np.clip(np.sum(signs < 0) / np.sum(signs > 0), 1, 100)
        threshold = self.threshold - self.rarity_shift * np.log10(outnumbered)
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
