"""The nearest-neighbour classifier, and the fitted metric by which it searches."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, check_non_negative

import eegclf.distances
from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_choice, check_count, check_flag, check_number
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
from eegclf.classifiers._rows import Matrix, blocks, flat
from eegclf.distances._checks import thread_count
from eegclf.errors import InputError

_WEIGHTS = ("uniform", "distance", "kernel", "class-distance")

# An exact match counts as this share of the farthest neighbour's distance, to keep scores finite.
_NEAREST_SHARE = 1e-3


@dataclass(eq=False, repr=False)
class KNNClassifier(RowClassifier):
    """Votes of the nearest training rows, on vectors, time series or words of numbered symbols.

    Equally near rows are taken in training order, and a tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int, default=7
        The number of voters, or all rows if there are fewer.
    metric : str, default="euclidean"
        One of `eegclf.distances.METRICS` ("mahalanobis" learns a shrunk covariance from the
        training rows); "kernel", the distance that `kernel` induces; or "precomputed", for which X
        holds each row's distances to the training rows.
    radius, channels
        For DTW, as for `eegclf.distances.pairwise`.
    weights : {"uniform", "distance", "kernel", "class-distance"}, default="distance"
        "uniform" is a majority vote, "distance" weighs by 1 / d, and "kernel" by
        exp(-d² / (2 bandwidth²)). "class-distance" takes the nearest rows of each class and
        compares their mean 1 / d: a continuous score, for when a threshold is to be set.
    bandwidth : float, default=None
        For "kernel" weights. None is each query's distance to its last neighbour.
    kernel : str, callable, KernelPart or KernelSum, default="rbf"
        For the "kernel" metric, as for `KernelSVM`.
    class_weight : "balanced" or dict, default=None
        A factor on the votes for each class. "balanced" gives all classes the same total.
        With "class-distance", it instead judges a class half as large by half as many rows.
    edit : bool, default=False
        Whether to drop the training rows that their own neighbours outvote (Wilson).
    condense : bool, default=False
        Whether then to keep only the rows needed to label the others by one neighbour (Hart).
    n_jobs : int, default=1
        Threads for the search; -1 is one for each core.

    Attributes
    ----------
    kept_ : array of shape (n_kept,)
        Positions of the training rows that vote: not dropped, and of positive weight.

    Examples
    --------
    >>> series = [[0, 5, 0, 0, 0], [0, 0, 0, -5, 0]]
    >>> knn = KNNClassifier(1, metric="dtw", radius=2).fit(series, ["peak", "dip"])
    >>> knn.predict([[0, 0, 0, 4, 0]]).tolist()
    ['peak']
    """

    n_neighbors: int = 7
    _: KW_ONLY
    metric: str = "euclidean"
    radius: int | None = None
    channels: str = "independent"
    weights: str = "distance"
    bandwidth: float | None = None
    kernel: KernelLike = "rbf"
    class_weight: ClassWeight = None
    edit: bool = False
    condense: bool = False
    n_jobs: int = 1

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the training rows, less any that `edit` or `condense` drops.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            The training rows, which must be finite.
        y : array of shape (n,)
            Their classes.
        sample_weight : array of shape (n,), default=None
            A factor on each row's vote. 0 leaves the row out.
        """
        self._check_settings()
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        self.space_ = self._fit_space(rows, codes)
        references = self.space_.references(rows)
        kept = np.flatnonzero(weights)
        queries = rows if self.metric == "precomputed" else references
        if self.edit and len(kept) > 1:
            votes = weights * class_weights(self.class_weight, self.classes_, codes, weights)[codes]
            kept = kept[self._edited(queries[kept], references[kept], codes[kept], votes[kept])]
        if self.condense:
            kept = kept[self._condensed(queries[kept], references[kept], codes[kept])]
        self.kept_, self.references_ = kept, references[kept]
        self.codes_, self.row_weights_ = codes[kept], weights[kept]
        self.class_weights_ = class_weights(
            self.class_weight, self.classes_, self.codes_, self.row_weights_
        )
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Indices] | Indices:
        """Find the nearest training rows.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times), default=None
            The queries. None means each kept training row, which is then not its own neighbour.
        n_neighbors : int, default=None
            How many to find. None takes the classifier's setting.
        return_distance : bool, default=True
            If false, only `indices` is returned.

        Returns
        -------
        distances, indices : array of shape (n, n_neighbors)
            Nearest first. The indices are positions among the rows that `fit` was given.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_count("n_neighbors", k)
        available = len(self.kept_) - (X is None)
        if k > available:
            raise InputError(f"n_neighbors is {k}, but there are {available} rows to choose from.")
        if X is not None:
            queries, search = self.space_.embed(query_rows(self, X)), self.space_.nearest
        elif self.metric == "precomputed":
            raise InputError("With precomputed distances, kneighbors needs X.")
        else:
            queries, search = self.references_, self.space_.nearest_others
        distances, found = search(queries, self.references_, k, self.n_jobs)
        return (distances, self.kept_[found]) if return_distance else self.kept_[found]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the votes: (n, n_classes).

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            Rows of the shape that `fit` was given.
        """
        rows = query_rows(self, X)
        found, votes = self._votes(self.space_.embed(rows))
        totals = np.zeros((len(found), len(self.classes_)))
        np.add.at(totals, (np.arange(len(found))[:, None], self.codes_[found]), votes)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def decision_function(self, X: ArrayLike) -> Floats:
        """With two classes (n,), above 0 for `classes_[1]`; otherwise `predict_proba`.

        It is the difference of the two probabilities, or for "class-distance" their log ratio.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            Rows of the shape that `fit` was given.
        """
        shares = self.predict_proba(X)
        if shares.shape[1] != 2:
            return shares
        if self.weights == "class-distance":
            return np.log(shares[:, 1] / shares[:, 0])
        return shares[:, 1] - shares[:, 0]

    def _check_settings(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, (*eegclf.distances.METRICS, "kernel", "precomputed"))
        check_choice("weights", self.weights, _WEIGHTS)
        check_class_weight(self.class_weight)
        check_flag("edit", self.edit)
        check_flag("condense", self.condense)
        thread_count(self.n_jobs)
        if self.bandwidth is not None:
            check_number("bandwidth", self.bandwidth)
        # The parts check radius and channels too, whichever metric uses them.
        self._parts()

    def _parts(self) -> tuple[KernelPart, ...]:
        return kernel_parts(self.kernel, radius=self.radius, channels=self.channels)

    def _fit_space(self, X: Matrix, codes: Indices) -> "Space":
        if self.metric == "precomputed" and X.shape != (len(X), len(X)):
            raise InputError(f"Precomputed distances are square, not of shape {X.shape}.")
        if self.metric == "mahalanobis":
            return Space(self.metric, whitening=Whitening.fit(X))
        if self.metric == "kernel":
            kernel = fit_kernel(self._parts(), X, codes, n_jobs=self.n_jobs)
            check_finite(kernel.diagonal(X))
            return Space(self.metric, kernel=kernel)
        if self.metric == "dtw":
            return Space(self.metric, self.radius, self.channels)
        return Space(self.metric)

    def _edited(
        self, queries: Matrix, references: Matrix, codes: Indices, weights: Floats
    ) -> Indices:
        """Wilson's editing: the rows that their neighbours do not outvote, and no class lost."""
        k = min(self.n_neighbors, len(codes) - 1)
        _, others = self.space_.nearest_others(queries, references, k, self.n_jobs)
        votes = np.zeros((len(codes), codes.max() + 1))
        rows = np.arange(len(codes))
        np.add.at(votes, (rows[:, None], codes[others]), weights[others])
        agreed = votes[rows, codes] >= votes.max(axis=1)
        return np.flatnonzero(agreed | ~np.isin(codes, codes[agreed]))

    def _condensed(self, queries: Matrix, references: Matrix, codes: Indices) -> Indices:
        """Hart's condensing: a subset whose nearest row gives every row its own class."""
        kept = np.zeros(len(codes), bool)
        closest, closest_row = np.full(len(codes), np.inf), np.zeros(len(codes), np.intp)
        joining = np.unique(codes, return_index=True)[1]
        while len(joining):
            for row in joining:
                distances = self.space_.distances(queries, references[row, None], self.n_jobs)[:, 0]
                # Ties go to the lowest position, as they will in the search.
                closer = (distances < closest) | ((distances == closest) & (row < closest_row))
                closest[closer], closest_row[closer], kept[row] = distances[closer], row, True
            joining = np.flatnonzero((codes[closest_row] != codes) & ~kept)[:1]
        return np.flatnonzero(kept)

    def _votes(self, queries: Matrix) -> tuple[Indices, Floats]:
        """For embedded rows, the voters (positions in `kept_`) and their votes: (n, n_voters)."""
        if self.weights == "class-distance":
            return self._class_votes(queries)
        k = min(self.n_neighbors, len(self.kept_))
        distances, found = self.space_.nearest(queries, self.references_, k, self.n_jobs)
        weights = self.row_weights_ * self.class_weights_[self.codes_]
        return found, self._closeness(distances) * weights[found]

    def _class_votes(self, queries: Matrix) -> tuple[Indices, Floats]:
        factors = self.class_weights_
        counts = np.full(len(factors), self.n_neighbors)
        if self.class_weight == "balanced":
            # A class's density is k / (n × volume), so with k in proportion to n the distances
            # of a rare class and a common one can be compared as they are.
            counts, factors = np.rint(counts * factors.min() / factors), np.ones(len(factors))
        distances, voters, shares = [], [], []
        for code, count in enumerate(counts):
            members = np.flatnonzero(self.codes_ == code)
            k = int(np.clip(count, 1, len(members)))
            near, found = self.space_.nearest(queries, self.references_[members], k, self.n_jobs)
            distances.append(near)
            voters.append(members[found])
            shares.append(self.row_weights_[members[found]] * factors[code] / k)
        joined = np.hstack(distances)
        farthest = joined.max(axis=1, keepdims=True)
        relative = np.divide(joined, farthest, out=np.ones_like(joined), where=farthest > 0)
        return np.hstack(voters), np.hstack(shares) / np.maximum(relative, _NEAREST_SHARE)

    def _closeness(self, distances: Floats) -> Floats:
        """The weight of each neighbour, relative to the nearest so that it cannot underflow."""
        first = distances[:, :1]
        if self.weights == "uniform":
            return np.ones_like(distances)
        if self.weights == "distance":
            # As in scikit-learn, exact matches share all the weight.
            return np.divide(first, distances, out=np.ones_like(distances), where=distances > 0)
        last = distances[:, -1:]
        bandwidth = self.bandwidth or np.where(last > 0, last, 1.0)
        return np.asarray(np.exp((first**2 - distances**2) / (2 * bandwidth**2)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


@dataclass(frozen=True, eq=False)
class Whitening:
    """The map after which Euclidean distance is the Mahalanobis distance.

    It is kept as a factor on every direction plus a correction along the principal `axes`
    (n_axes, n_features), since a window may have far more features than there are windows.
    """

    axes: Floats
    corrections: Floats
    factor: float

    @classmethod
    def fit(cls, X: Matrix) -> "Whitening":
        """The whitening of Ledoit and Wolf's shrunk covariance of the rows."""
        from sklearn.covariance import ledoit_wolf_shrinkage

        centred = flat(X) - flat(X).mean(axis=0)
        _, singular, axes = np.linalg.svd(centred, full_matrices=False)
        variances = singular**2 / len(X)
        shrinkage = max(float(ledoit_wolf_shrinkage(centred, assume_centered=True)), 1e-10)
        floor = shrinkage * (variances.sum() / centred.shape[1] or 1.0)
        return cls(axes, ((1 - shrinkage) * variances + floor) ** -0.5 - floor**-0.5, floor**-0.5)

    def apply(self, X: Matrix) -> Floats:
        """The whitened rows: (n, n_features)."""
        rows = flat(X)
        return self.factor * rows + (rows @ self.axes.T * self.corrections) @ self.axes


@dataclass(frozen=True, eq=False)
class Space:
    """A metric, with whatever it learned from the training rows.

    Rows pass through `embed` once, and the other methods take embedded rows. For "precomputed", a
    query holds its distances to all training rows, and a reference is just its position among them.
    """

    metric: str
    radius: int | None = None
    channels: str = "independent"
    whitening: Whitening | None = None
    kernel: FittedKernel | None = None

    def embed(self, X: Matrix) -> Matrix:
        """The rows in the form in which they are compared."""
        if self.metric == "precomputed":
            check_non_negative(X, "a KNN as precomputed distances")
        return X if self.whitening is None else self.whitening.apply(X)

    def references(self, X: Matrix) -> Matrix:
        """The training rows in the form in which they are searched."""
        rows = self.embed(X)
        return np.arange(len(X), dtype=np.float64) if self.metric == "precomputed" else rows

    def distances(self, queries: Matrix, references: Matrix | None, n_jobs: int) -> Floats:
        """(n_queries, n_references); without references, between the queries at half the work."""
        if self.metric == "precomputed":
            columns = slice(None) if references is None else references.astype(np.intp)
            return np.asarray(queries[:, columns], np.float64)
        if self.kernel is not None:
            left = self.kernel.diagonal(queries)
            right = left if references is None else self.kernel.diagonal(references)
            others = queries if references is None else references
            between = self.kernel.against(others, n_jobs, precision=None)(queries)
            return np.sqrt(np.maximum(left[:, None] + right - 2 * between, 0))
        return eegclf.distances.pairwise(queries, references, **self._options(), n_jobs=n_jobs)

    def nearest(
        self, queries: Matrix, references: Matrix, k: int, n_jobs: int
    ) -> tuple[Floats, Indices]:
        """Distances and positions of each query's k nearest references; ties by lowest position."""
        if self.metric not in ("kernel", "precomputed"):
            return eegclf.distances.nearest(
                queries, references, k, **self._options(), n_jobs=n_jobs
            )
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        for block in blocks(len(queries), len(references)):
            values = self.distances(queries[block], references, n_jobs)
            indices[block] = values.argsort(axis=1, kind="stable")[:, :k]
            distances[block] = np.take_along_axis(values, indices[block], axis=1)
        return distances, indices

    def nearest_others(
        self, queries: Matrix, references: Matrix, k: int, n_jobs: int
    ) -> tuple[Floats, Indices]:
        """As `nearest`, where query i is reference i and is not its own neighbour."""
        distances, indices = self.nearest(queries, references, k + 1, n_jobs)
        itself = indices == np.arange(len(queries))[:, None]
        # Among more than k duplicates a row may not find itself; then the last one goes.
        itself[~itself.any(axis=1), -1] = True
        return distances[~itself].reshape(-1, k), indices[~itself].reshape(-1, k)

    def _options(self) -> dict[str, Any]:
        """The arguments for `eegclf.distances`, which gets rows that are whitened already."""
        metric = "euclidean" if self.metric == "mahalanobis" else self.metric
        return {"metric": metric, "radius": self.radius, "channels": self.channels}
