"""The nearest-neighbour classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from eegclf._core.checks import check_choice, check_count, check_flag, check_number
from eegclf.classifiers._gram import fit_kernel
from eegclf.classifiers._kernels import KernelLike, KernelPart, kernel_parts
from eegclf.classifiers._rows import (
    ClassWeight,
    Floats,
    Indices,
    Rows,
    check_class_weight,
    class_weights,
    query_rows,
    training_rows,
)
from eegclf.classifiers._spaces import Space, Whitening
from eegclf.classifiers._thinning import condensed, edited
from eegclf.distances import METRICS, thread_count
from eegclf.errors import InputError

_WEIGHTS = ("uniform", "distance", "kernel", "class-distance")

# An exact match counts as this share of the farthest neighbour's distance, to keep scores finite.
_NEAREST_SHARE = 1e-3


class KNNClassifier(ClassifierMixin, BaseEstimator):
    """Votes of the nearest training rows, on vectors, time series or words of numbered symbols.

    Equally near rows are taken in training order, and a tied vote goes to the first class.

    Args:
        n_neighbors: The number of voters, or all rows if there are fewer.
        metric: One of `eegclf.distances.METRICS` ("mahalanobis" learns a shrunk covariance from
            the training rows); "kernel", the distance that `kernel` induces; or "precomputed",
            for which X holds each row's distances to the training rows.
        radius, channels: For DTW, as in `eegclf.distances.pairwise`.
        weights: "uniform" is a majority vote, "distance" weighs by 1 / d, and "kernel" by
            exp(-d² / (2 bandwidth²)). "class-distance" takes the nearest rows of each class and
            compares their mean 1 / d: a continuous score, for when a threshold is to be set.
        bandwidth: For "kernel" weights; None is each query's distance to its last neighbour.
        kernel: For the "kernel" metric, as for `KernelSVM`.
        class_weight: None, "balanced", or a factor on each class's votes. With "class-distance",
            "balanced" instead judges a class half as large by half as many rows.
        edit: Drop training rows that their own neighbours outvote (Wilson).
        condense: Then keep only the rows needed to label the others by one neighbour (Hart).
        n_jobs: Threads for the search.

    Attributes:
        kept_: Positions of the training rows that vote: not dropped, and of positive weight.
    """

    classes_: NDArray[Any]
    row_shape_: tuple[int, ...]

    def __init__(
        self,
        n_neighbors: int = 7,
        *,
        metric: str = "euclidean",
        radius: int | None = None,
        channels: str = "independent",
        weights: str = "distance",
        bandwidth: float | None = None,
        kernel: KernelLike = "rbf",
        class_weight: ClassWeight = None,
        edit: bool = False,
        condense: bool = False,
        n_jobs: int = 1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.radius = radius
        self.channels = channels
        self.weights = weights
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.class_weight = class_weight
        self.edit = edit
        self.condense = condense
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep rows (n, features) or (n, channels, times); `sample_weight` scales their votes."""
        self._check_settings()
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        self.space_ = self._fit_space(rows, codes)
        references = self.space_.references(rows)
        kept = np.flatnonzero(weights)
        if self.edit or self.condense:
            kept = self._thinned(self.space_.embed(rows), references, codes, weights, kept)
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
        """Distances and training positions of each row's neighbours, nearest first: (n, k) each.

        Without X, the neighbours of each kept training row, itself left out.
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
        """Each class's share of the votes: (n, n_classes)."""
        rows = query_rows(self, X)
        found, votes = self._votes(self.space_.embed(rows))
        totals = np.zeros((len(found), len(self.classes_)))
        np.add.at(totals, (np.arange(len(found))[:, None], self.codes_[found]), votes)
        return np.asarray(totals / totals.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the largest `predict_proba`: (n,)."""
        codes = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def decision_function(self, X: ArrayLike) -> Floats:
        """With two classes (n,), above 0 for `classes_[1]`; otherwise `predict_proba`.

        It is the difference of the two probabilities, or for "class-distance" their log ratio.
        """
        shares = self.predict_proba(X)
        if shares.shape[1] != 2:
            return shares
        if self.weights == "class-distance":
            return np.log(shares[:, 1] / shares[:, 0])
        return shares[:, 1] - shares[:, 0]

    def _check_settings(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_choice("metric", self.metric, (*METRICS, "kernel", "precomputed"))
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

    def _fit_space(self, X: Rows, codes: Indices) -> Space:
        if self.metric == "precomputed" and X.shape != (len(X), len(X)):
            raise InputError(f"Precomputed distances are square, not of shape {X.shape}.")
        if self.metric == "mahalanobis":
            return Space(self.metric, whitening=Whitening.fit(X))
        if self.metric == "kernel":
            kernel, _ = fit_kernel(self._parts(), X, codes, n_jobs=self.n_jobs)
            return Space(self.metric, kernel=kernel)
        if self.metric == "dtw":
            return Space(self.metric, self.radius, self.channels)
        return Space(self.metric)

    def _thinned(
        self, queries: Rows, references: Rows, codes: Indices, weights: Floats, kept: Indices
    ) -> Indices:
        if self.edit and len(kept) > 1:
            votes = weights * class_weights(self.class_weight, self.classes_, codes, weights)[codes]
            rows = (queries[kept], references[kept], codes[kept], votes[kept])
            kept = kept[edited(self.space_, *rows, self.n_neighbors, self.n_jobs)]
        if self.condense:
            kept = kept[
                condensed(self.space_, queries[kept], references[kept], codes[kept], self.n_jobs)
            ]
        return kept

    def _votes(self, queries: Rows) -> tuple[Indices, Floats]:
        """For embedded rows, the voters (positions in `kept_`) and their votes: (n, n_voters)."""
        if self.weights == "class-distance":
            return self._class_votes(queries)
        k = min(self.n_neighbors, len(self.kept_))
        distances, found = self.space_.nearest(queries, self.references_, k, self.n_jobs)
        weights = self.row_weights_ * self.class_weights_[self.codes_]
        return found, self._closeness(distances) * weights[found]

    def _class_votes(self, queries: Rows) -> tuple[Indices, Floats]:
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
