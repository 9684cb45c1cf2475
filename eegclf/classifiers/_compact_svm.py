"""A kernel SVM that keeps no training row: its score is a weighted sum over cluster centres."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_count, check_number, check_real
from eegclf.classifiers._base import (
    ClassWeight,
    RowClassifier,
    check_class_weight,
    class_weights,
    query_rows,
    training_rows,
)
from eegclf.classifiers._kernels import (
    FittedKernel,
    KernelLike,
    KernelPart,
    check_finite,
    fit_kernel,
    kernel_parts,
)
from eegclf.classifiers._limits import Columns, check_limits, fit_limits
from eegclf.classifiers._machine import CompactMachine
from eegclf.classifiers._rows import Matrix, flat
from eegclf.classifiers._svm import shifted_threshold
from eegclf.errors import InputError

LEAST_AVERAGED = 20
"""Every centre is the mean of at least this many independent rows."""

_VECTOR_KERNELS = ("linear", "poly", "rbf", "sigmoid")
_KERNEL_ROWS = 2000
_SMALLEST_EIGENVALUE = 1e-8  # of the largest


@dataclass(eq=False, repr=False)
class CompactSVM(RowClassifier):
    """A two-class kernel SVM that holds averages of training rows, and none of the rows.

    The rows are clustered by k-means, without their labels, and clusters of under 20 are dissolved
    into the others. A linear SVM is fitted on the Nyström map of the centres, and folded with it
    into one weight a centre. Time and memory grow linearly with the rows.

    Parameters
    ----------
    kernel : str, KernelPart or KernelSum, default="rbf"
        "linear", "poly", "rbf" or "sigmoid", or parts with those kernels.
    n_centres : int, default=200
        The most centres. Few rows give fewer.
    C, gamma, width, degree, coef0, threshold, rarity_shift, familiar, capped, class_weight
        As for `KernelSVM`. The kernel's scaling and width come from at most 2,000 rows.
    random_state : int, default=None
        Seeds the choice of those rows, the clustering and the solver.

    Attributes
    ----------
    centres_ : array of shape (n_centres, ...)
        Each is the mean of at least 20 distinct rows, and no row is in two.
    dual_coef_ : array of shape (1, n_centres)
        Each centre's weight, positive for `classes_[1]`.
    intercept_ : array of shape (1,)
        With the threshold taken off.
    kernel_ : object
        The fitted kernel.
    clusters_ : array of shape (n,)
        The centre that each training row went into, or -1. A model file leaves it out.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(600, 2))
    >>> svm = CompactSVM(n_centres=10, random_state=0).fit(X, np.hypot(*X.T) > 1.2)
    >>> len(svm.centres_), svm.predict([[0, 0], [2, 1]]).tolist()
    (10, [False, True])
    """

    kernel: KernelLike = "rbf"
    _: KW_ONLY
    n_centres: int = 200
    C: float = 1.0
    gamma: float | str = "median"
    width: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    threshold: float = 0.0
    rarity_shift: float = 0.0
    familiar: Columns | None = None
    capped: Columns | None = None
    class_weight: ClassWeight = None
    random_state: int | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find the centres, and learn their weights.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            The training rows, which must be finite. Of equal rows, only one goes into a centre.
        y : array of shape (n,)
            Their two classes.
        sample_weight : array of shape (n,), default=None
            A factor on each row's C. 0 leaves the row out.
        groups : array of shape (n,), default=None
            Rows that are versions of one thing, such as overlapping or augmented windows, share a
            group. A centre then averages at least 20 groups, each with the same weight. Rows of
            group -1 train the SVM, but go into no centre. None makes each row a group.
        """
        self._check_settings()
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        if len(self.classes_) != 2:
            raise InputError(f"A CompactSVM tells two classes apart; y holds {len(self.classes_)}.")
        weights = weights * class_weights(self.class_weight, self.classes_, codes, weights)[codes]
        random, used = check_random_state(self.random_state), np.flatnonzero(weights)
        averaged, group = _rows_to_average(rows, groups, weights > 0)

        # Both classes come first, since the width "opposite" needs them.
        firsts = used[np.unique(codes[used], return_index=True)[1]]
        some = np.union1d(firsts, random.permutation(used)[:_KERNEL_ROWS])
        self.kernel_ = fit_kernel(self._parts(), rows[some], codes[some], width=self.width)
        check_finite(self.kernel_.diagonal(rows[some]))
        points = _as_the_kernel_sees(self.kernel_, rows[averaged])
        cluster = _cluster(points, group, self.n_centres, random)
        self.centres_ = np.array(
            [
                _group_mean(rows[averaged[cluster == number]], group[cluster == number])
                for number in range(cluster.max() + 1)
            ]
        )
        self.clusters_ = np.full(len(rows), -1)
        self.clusters_[averaged] = cluster
        self._fit_weights(rows[used], 2.0 * codes[used] - 1, weights[used], random)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The score of each row, (n,): above 0 for `classes_[1]`, and ±1 on the margin.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            Rows of the shape that `fit` was given.
        """
        rows = query_rows(self, X)
        return self._machine().decision_function(rows)

    def _machine(self) -> CompactMachine:
        limits = self.limits_ if self.familiar or self.capped else None
        return CompactMachine(self.kernel_, self.centres_, self.dual_coef_, self.intercept_, limits)

    def _fit_weights(self, X: Matrix, signs: Floats, weights: Floats, random: Any) -> None:
        from sklearn.svm import LinearSVC

        values, vectors = np.linalg.eigh(self.kernel_.matrix(self.centres_))
        # Sizes, since the sigmoid kernel has negative eigenvalues.
        sizes = np.abs(values)
        kept = sizes >= _SMALLEST_EIGENVALUE * sizes.max()
        nystrom = vectors[:, kept] / np.sqrt(np.maximum(sizes[kept], np.finfo(float).tiny))
        mapped = self.kernel_.times(X, self.centres_, nystrom)
        # liblinear penalises the intercept, which centring keeps small.
        middle = np.average(mapped, axis=0, weights=weights)
        mapped -= middle
        solver = LinearSVC(C=self.C, loss="hinge", tol=0.01, max_iter=100_000, random_state=random)
        [normal] = solver.fit(mapped, signs, weights).coef_
        threshold = shifted_threshold(self.threshold, self.rarity_shift, signs)
        self.dual_coef_ = (nystrom @ normal)[None]
        self.intercept_ = solver.intercept_ - middle @ normal - threshold
        if self.familiar or self.capped:
            self.limits_ = fit_limits(X, signs, weights, self.familiar, self.capped)

    def _parts(self) -> tuple[KernelPart, ...]:
        return kernel_parts(self.kernel, gamma=self.gamma, degree=self.degree, coef0=self.coef0)

    def _check_settings(self) -> None:
        check_count("n_centres", self.n_centres)
        check_number("C", self.C)
        check_number("width", self.width)
        check_real("threshold", self.threshold)
        check_real("rarity_shift", self.rarity_shift)
        check_limits(self.familiar, self.capped)
        check_class_weight(self.class_weight)
        for part in self._parts():
            if part.kernel not in _VECTOR_KERNELS:
                raise InputError(
                    f"A compact SVM averages rows as vectors, so its kernel cannot be "
                    f"{part.kernel!r}. Choose from: {', '.join(_VECTOR_KERNELS)}."
                )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _rows_to_average(
    X: Matrix, groups: ArrayLike | None, used: NDArray[np.bool_]
) -> tuple[Indices, Indices]:
    """The positions of the distinct rows that may go into centres, and each one's group."""
    names = np.arange(len(X)) if groups is None else np.asarray(groups)
    if names.shape != (len(X),):
        raise InputError(f"groups has shape {names.shape}; it needs ({len(X)},).")
    allowed = np.flatnonzero(used & (names != -1))
    if len(allowed):
        allowed = np.sort(allowed[np.unique(flat(X[allowed]), axis=0, return_index=True)[1]])
    distinct, group = np.unique(names[allowed], return_inverse=True)
    if len(distinct) < LEAST_AVERAGED:
        raise InputError(
            f"A compact SVM averages at least {LEAST_AVERAGED} rows that neither repeat nor "
            f"overlap each other, and there are {len(distinct)}. Train on more data."
        )
    return allowed, group


def _as_the_kernel_sees(kernel: FittedKernel, X: Matrix) -> Floats:
    """The parts' scaled columns side by side, each stretched by its width and weight."""
    views = [flat(one.view(X)) * np.sqrt(one.gamma * one.part.weight) for one in kernel.parts]
    return np.hstack(views)


def _cluster(points: Floats, group: Indices, most: int, random: Any) -> Indices:
    """Each point's cluster, from 0. Every cluster holds at least `LEAST_AVERAGED` groups."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    # Starting from clusters of half the least size leaves more of them than from full ones.
    distinct = len(np.unique(points, axis=0))
    n_clusters = max(1, min(most, 2 * distinct // LEAST_AVERAGED))
    means = KMeans(n_clusters, n_init=1, random_state=random).fit(points)
    cluster, centres = means.labels_.astype(np.intp), means.cluster_centers_
    sizes = {number: len(np.unique(group[cluster == number])) for number in np.unique(cluster)}
    while sizes[smallest := min(sizes, key=sizes.__getitem__)] < LEAST_AVERAGED:
        del sizes[smallest]
        others, moved = np.array(list(sizes)), cluster == smallest
        cluster[moved] = others[pairwise_distances_argmin(points[moved], centres[others])]
        for number in np.unique(cluster[moved]):
            sizes[number] = len(np.unique(group[cluster == number]))
            centres[number] = points[cluster == number].mean(axis=0)
    return np.unique(cluster, return_inverse=True)[1]


def _group_mean(X: Matrix, group: Indices) -> Floats:
    """The mean of the groups' means, so that a large group cannot stand out in it."""
    return np.asarray(np.average(X, axis=0, weights=1 / np.bincount(group)[group]), np.float64)
