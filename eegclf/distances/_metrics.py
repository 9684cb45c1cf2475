"""Distance matrices and nearest neighbours, by any metric in `_METRICS`.

A new metric is one function here and one line in that table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Floats, Indices, Reals
from eegclf._core.checks import check_choice
from eegclf.distances._checks import Options, checked_options, paired_rows
from eegclf.distances._dtw import squared_dtw
from eegclf.distances._dtw_search import pruned_search
from eegclf.distances._euclidean import screened_search, squared_euclidean
from eegclf.distances._floats import as_floats
from eegclf.distances._neighbours import Neighbours
from eegclf.distances._products import blas_threads, dot_products
from eegclf.distances._symbols import as_codes, edit, jaccard
from eegclf.distances._threads import map_threads, spans
from eegclf.errors import InputError

_VALUES_PER_TASK = 2**24
# The full search holds the distances of this many pairs, 32 MB, at a time.
_QUERIES_AT_ONCE = 1024
_REFERENCES_AT_ONCE = 4080


@dataclass(frozen=True)
class Distance:
    """One line of the table. Only `between` is required.

    Attributes
    ----------
    between
        The distances between the rows of two float arrays: (len(X), len(Y)).
    elastic
        Whether rows are (channels, times) and may differ in length. Otherwise they are flattened.
    read
        Turns both sides into floats. `as_codes` does so for symbols.
    embedding
        Given the number of features, returns a map that both sides pass through first.
    search
        A faster way to exact neighbours. It returns the queries that it leaves to the full search.
    """

    between: Callable[[Reals, Reals, Options], Floats]
    elastic: bool = False
    read: Callable[[NDArray[Any], NDArray[Any], tuple[str, str]], tuple[Reals, Reals]] = as_floats
    embedding: Callable[[int, Options], Callable[[Reals], Reals]] | None = None
    search: Callable[[Reals, Reals, Options, Neighbours], Indices] | None = None

    def prepare(
        self, X: ArrayLike, Y: ArrayLike | None, options: Options, names: tuple[str, str]
    ) -> tuple[Reals, Reals]:
        """The two sides as `between` takes them; one object twice if Y is None."""
        left, right = self.read(*paired_rows(X, Y, elastic=self.elastic, names=names), names)
        if self.embedding is None:
            return left, right
        embed = self.embedding(left.shape[1], options)
        embedded = embed(left)
        return as_floats(embedded, embedded if right is left else embed(right), names)


def _euclidean(X: Reals, Y: Reals, options: Options) -> Floats:
    squares = squared_euclidean(X, Y, options.threads)
    return np.sqrt(squares, out=squares)


def _dtw(X: Reals, Y: Reals, options: Options) -> Floats:
    squares = squared_dtw(X, Y, options.radius, options.dependent, options.threads)
    return np.sqrt(squares, out=squares)


def _cosine(X: Reals, Y: Reals, options: Options) -> Floats:
    return squared_euclidean(X, Y, options.threads) / 2


def _scipy(name: str, X: Reals, Y: Reals, options: Options) -> Floats:
    from scipy.spatial.distance import cdist

    columns = Y.astype(np.float64, copy=False)
    tasks = spans(len(X), _VALUES_PER_TASK // Y.size)
    return np.vstack(
        map_threads(lambda span: cdist(X[span], columns, name), tasks, options.threads)
    )


def _directions(rows: Reals) -> Reals:
    """Unit rows, between which half the squared distance is 1 - cosine, without cancellation.

    Rows of zeros get a direction of their own, at right angles to all others.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
    directions = np.empty((len(rows), rows.shape[1] + 1), rows.dtype)
    np.divide(rows, np.where(lengths, lengths, 1), out=directions[:, 1:])
    directions[:, :1] = lengths == 0
    return directions


def _whitening(features: int, options: Options) -> Callable[[Reals], Reals]:
    """The map after which the Euclidean distance is the Mahalanobis distance."""
    if options.VI is None:
        raise InputError("The Mahalanobis distance needs VI, the inverse covariance matrix.")
    VI = np.asarray(options.VI, np.float64)
    if VI.shape != (features, features) or not np.isfinite(VI).all():
        raise InputError(f"VI must be finite and {features} x {features}; its shape is {VI.shape}.")
    with blas_threads(options.threads):
        weights, axes = np.linalg.eigh((VI + VI.T) / 2)
    if weights[0] < -1e-6 * abs(weights[-1]):
        raise InputError("VI has a negative eigenvalue, so it is not an inverse covariance matrix.")
    return partial(dot_products, Y=(axes * np.sqrt(weights.clip(0))).T, threads=options.threads)


_METRICS = {
    "euclidean": Distance(_euclidean, search=screened_search),
    "manhattan": Distance(partial(_scipy, "cityblock")),
    "cosine": Distance(_cosine, embedding=lambda *_: _directions),
    "mahalanobis": Distance(_euclidean, embedding=_whitening, search=screened_search),
    "dtw": Distance(_dtw, elastic=True, search=pruned_search),
    "hamming": Distance(partial(_scipy, "hamming"), read=as_codes),
    "jaccard": Distance(lambda X, Y, s: jaccard(X, Y, s.threads), elastic=True, read=as_codes),
    "edit": Distance(lambda X, Y, s: edit(X, Y, s.threads), elastic=True, read=as_codes),
}
METRICS = tuple(_METRICS)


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
    """The distance from every row of X to every row of Y.

    Parameters
    ----------
    X, Y : array of shape (n, n_features) or (n, n_channels, n_times)
        Y defaults to X. For "dtw", "jaccard" and "edit", a 2-D array holds series of one channel,
        and X and Y may differ in n_times.
    metric : str, default="euclidean"
        "euclidean", "manhattan", "cosine", "mahalanobis" or "dtw". Or, on symbols, which are
        numbers or strings: "hamming", the share of places that differ; "jaccard", between the sets
        of (channel, symbol, next symbol); or "edit", Levenshtein's distance summed over channels.
    radius : int, default=None
        For "dtw", the Sakoe-Chiba radius in samples, as in tslearn. None is no limit.
    channels : {"independent", "dependent"}, default="independent"
        For "dtw". Independent channels each have their own path, and the result is the root of the
        sum of their squared distances. Dependent channels share one path.
    VI : array of shape (n_features, n_features), default=None
        For "mahalanobis", the inverse covariance matrix.
    n_jobs : int, default=1
        The number of threads; -1 is one for each core.

    Returns
    -------
    array of shape (len(X), len(Y))

    Notes
    -----
    Arithmetic is in float32, which is twice as fast, if both arrays are float32 and their largest
    magnitude lies between 1e-10 and 1e14; differences under 1e-19 then lose their precision.
    Otherwise it is in float64. Except for "mahalanobis", a pair's distance is the same to the last
    bit whatever other rows are in the call and however many threads there are.

    Examples
    --------
    >>> pairwise([[0, 3, 0, 0]], [[0, 0, 3, 0], [0, 3, 0, 4]], "dtw").tolist()
    [[0.0, 4.0]]
    """
    options = checked_options(radius, channels, n_jobs, VI)
    check_choice("metric", metric, _METRICS)
    chosen = _METRICS[metric]
    left, right = chosen.prepare(X, Y, options, ("X", "Y"))
    if not len(left) or not len(right):
        return np.empty((len(left), len(right)))
    return chosen.between(left, right, options)


def nearest(
    Q: ArrayLike,
    X: ArrayLike,
    k: int,
    metric: str = "euclidean",
    *,
    radius: int | None = None,
    channels: str = "independent",
    VI: ArrayLike | None = None,
    n_jobs: int | None = 1,
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The k nearest rows of X to each row of Q, in bounded memory.

    The result is exactly the head of a stable sort of `pairwise(Q, X, ...)`. Euclidean and
    independent DTW searches skip the rows that provably cannot be in it.

    Parameters
    ----------
    Q, X : array of shape (n, n_features) or (n, n_channels, n_times)
        The queries, and the rows to search.
    k : int
        The number of neighbours, from 1 to len(X).
    metric, radius, channels, VI, n_jobs
        As for `pairwise`.

    Returns
    -------
    distances, indices : array of shape (len(Q), k)
        Nearest first, and among equals the lowest index first.

    Examples
    --------
    >>> distances, indices = nearest([[0, 0]], [[6, 8], [3, 4], [0, 1]], k=2)
    >>> distances.tolist(), indices.tolist()
    ([[1.0, 5.0]], [[2, 1]])
    """
    options = checked_options(radius, channels, n_jobs, VI)
    check_choice("metric", metric, _METRICS)
    chosen = _METRICS[metric]
    queries, references = chosen.prepare(Q, X, options, ("Q", "X"))
    if not isinstance(k, Integral) or isinstance(k, bool) or not 1 <= k <= len(references):
        raise InputError(
            f"k must be a whole number from 1 to the {len(references)} rows of X, not {k!r}."
        )
    best = Neighbours.empty(len(queries), k)
    left = np.arange(len(queries))
    if chosen.search is not None:
        left = chosen.search(queries, references, options, best)
    for span in spans(len(left), _QUERIES_AT_ONCE):
        rows = queries[span] if len(left) == len(queries) else queries[left[span]]
        rows.flags.writeable = False
        for start in range(0, len(references), _REFERENCES_AT_ONCE):
            part = references[start : start + _REFERENCES_AT_ONCE]
            best.offer(left[span], start, chosen.between(rows, part, options))
    return best.in_order()
