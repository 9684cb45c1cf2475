"""The table of metrics, and distance matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.checks import unknown_name
from eegclf.distances._blas import blas_threads, dot_products
from eegclf.distances._blocks import Floats, Matrix
from eegclf.distances._checks import (
    as_floats,
    checked_radius,
    is_dependent,
    paired_rows,
    thread_count,
)
from eegclf.distances._dtw import squared_dtw
from eegclf.distances._euclidean import squared_euclidean
from eegclf.distances._symbols import as_codes, edit, jaccard
from eegclf.distances._tiles import map_threads, spans
from eegclf.errors import InputError

_VALUES_PER_TASK = 2**24


@dataclass(frozen=True)
class Settings:
    """The checked options of one call."""

    radius: int | None
    dependent: bool
    threads: int
    VI: ArrayLike | None = None

    @classmethod
    def of(
        cls, radius: int | None, channels: str, n_jobs: int | None, VI: ArrayLike | None = None
    ) -> "Settings":
        """The settings for the public arguments of those names."""
        return cls(checked_radius(radius), is_dependent(channels), thread_count(n_jobs), VI)


@dataclass(frozen=True)
class Metric:
    """How one metric reads its input and measures it.

    `between` gets (n, channels, times) if the metric is `elastic` and else (n, features), after
    `read` has made numbers of both sides and the map `embedding(features, settings)` has been
    applied to them.
    """

    between: Callable[[Floats, Floats, Settings], Matrix]
    elastic: bool = False
    read: Callable[[NDArray[Any], NDArray[Any], tuple[str, str]], tuple[Floats, Floats]] = as_floats
    embedding: Callable[[int, Settings], Callable[[Floats], Floats]] | None = None

    def prepare(
        self, X: ArrayLike, Y: ArrayLike | None, settings: Settings, names: tuple[str, str]
    ) -> tuple[Floats, Floats]:
        """The two sides as `between` takes them; one object twice if Y is None."""
        left, right = self.read(*paired_rows(X, Y, elastic=self.elastic, names=names), names)
        if self.embedding is None:
            return left, right
        embed = self.embedding(left.shape[1], settings)
        embedded = embed(left)
        return as_floats(embedded, embedded if right is left else embed(right), names)


def _euclidean(X: Floats, Y: Floats, settings: Settings) -> Matrix:
    squares = squared_euclidean(X, Y, settings.threads)
    return np.sqrt(squares, out=squares)


def _dtw(X: Floats, Y: Floats, settings: Settings) -> Matrix:
    squares = squared_dtw(X, Y, settings.radius, settings.dependent, settings.threads)
    return np.sqrt(squares, out=squares)


def _cosine(X: Floats, Y: Floats, settings: Settings) -> Matrix:
    return squared_euclidean(X, Y, settings.threads) / 2


def _scipy(name: str, X: Floats, Y: Floats, settings: Settings) -> Matrix:
    from scipy.spatial.distance import cdist

    columns = Y.astype(np.float64, copy=False)
    tasks = spans(len(X), _VALUES_PER_TASK // Y.size)
    return np.vstack(
        map_threads(lambda span: cdist(X[span], columns, name), tasks, settings.threads)
    )


def _directions(rows: Floats) -> Floats:
    """Unit rows, between which half the squared distance is 1 - cosine, without cancellation.

    Rows of zeros get a direction of their own, at right angles to all others.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
    directions = np.empty((len(rows), rows.shape[1] + 1), rows.dtype)
    np.divide(rows, np.where(lengths, lengths, 1), out=directions[:, 1:])
    directions[:, :1] = lengths == 0
    return directions


def _whitening(features: int, settings: Settings) -> Callable[[Floats], Floats]:
    """The map after which the Euclidean distance is the Mahalanobis distance."""
    if settings.VI is None:
        raise InputError("The Mahalanobis distance needs VI, the inverse covariance matrix.")
    VI = np.asarray(settings.VI, np.float64)
    if VI.shape != (features, features) or not np.isfinite(VI).all():
        raise InputError(f"VI must be finite and {features} x {features}; its shape is {VI.shape}.")
    with blas_threads(settings.threads):
        weights, axes = np.linalg.eigh((VI + VI.T) / 2)
    if weights[0] < -1e-6 * abs(weights[-1]):
        raise InputError("VI has a negative eigenvalue, so it is not an inverse covariance matrix.")
    return partial(dot_products, Y=(axes * np.sqrt(weights.clip(0))).T, threads=settings.threads)


_METRICS = {
    "euclidean": Metric(_euclidean),
    "manhattan": Metric(partial(_scipy, "cityblock")),
    "cosine": Metric(_cosine, embedding=lambda *_: _directions),
    "mahalanobis": Metric(_euclidean, embedding=_whitening),
    "dtw": Metric(_dtw, elastic=True),
    "hamming": Metric(partial(_scipy, "hamming"), read=as_codes),
    "jaccard": Metric(lambda X, Y, s: jaccard(X, Y, s.threads), elastic=True, read=as_codes),
    "edit": Metric(lambda X, Y, s: edit(X, Y, s.threads), elastic=True, read=as_codes),
}
METRICS = tuple(_METRICS)


def metric_named(name: str) -> Metric:
    """The entry of the table."""
    if name not in METRICS:
        raise InputError(unknown_name("metric", name, METRICS))
    return _METRICS[name]


def pairwise(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    metric: str = "euclidean",
    *,
    radius: int | None = None,
    channels: str = "independent",
    VI: ArrayLike | None = None,
    n_jobs: int | None = 1,
) -> NDArray[np.float64]:
    """The distance from every row of X to every row of Y: (len(X), len(Y)).

    X and Y are (n, features) or (n, channels, times); Y defaults to X. For "dtw", "jaccard" and
    "edit", a 2-D array is one channel, and X and Y may differ in length. The metrics are:

    - "euclidean", "manhattan", "cosine", and "mahalanobis" with the inverse covariance `VI`.
    - "dtw", within a Sakoe-Chiba `radius` in samples (None: no limit), as in tslearn. With
      `channels="dependent"` all channels share one path. With "independent" each has its own,
      and the result is the root of the sum of their squared distances.
    - On symbols, which are numbers or strings: "hamming", the share of places that differ;
      "jaccard", between the sets of (channel, symbol, next symbol); and "edit", Levenshtein's
      distance summed over the channels.

    Arithmetic is in float32, which is twice as fast, if both arrays are float32 and their largest
    magnitude lies between 1e-10 and 1e14; differences under 1e-19 then lose their precision.
    Otherwise it is in float64. In either precision, and except for "mahalanobis", a pair's
    distance is the same to the last bit whatever other rows are in the call and however many
    threads `n_jobs` asks for (-1: one for each core).
    """
    settings = Settings.of(radius, channels, n_jobs, VI)
    chosen = metric_named(metric)
    left, right = chosen.prepare(X, Y, settings, ("X", "Y"))
    if not len(left) or not len(right):
        return np.empty((len(left), len(right)))
    return chosen.between(left, right, settings)
