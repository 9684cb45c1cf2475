"""Kernels: as a user describes them, as fitted on training rows, and Mercer's condition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import reduce
from numbers import Integral
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eegclf import distances
from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_choice, check_count, check_flag, check_number, check_real
from eegclf.classifiers._rows import Matrix, blocks, flat
from eegclf.distances import KERNELS
from eegclf.distances._checks import checked_radius, thread_count
from eegclf.distances._products import ProductDistances
from eegclf.errors import InputError

REPAIRS = ("clip", "flip")

# DTW runs in float32, so an eigenvalue this far below the largest is rounding.
_TOLERANCE = 1e-7
_OF_DISTANCES = ("rbf", "dtw")
_DIAGONAL_BLOCK = 16
_MEDIAN_ROWS, _MEDIAN_BLOCK = 1000, 200

Precision = type[np.floating[Any]] | None
"""The floats of the matrix product behind Euclidean distances. None measures differences instead,
which is slower, but makes equal distances tie to the last bit."""

Against = Callable[[Matrix], Floats]
"""From rows to a matrix, which has a column for each of some fixed rows."""

SquaredDistances = dict[str, Floats]
"""Matrices already computed for one set of training rows, to be read and added to."""


@dataclass(frozen=True)
class KernelPart:
    """One kernel, on a whole row or on some of its columns.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "dtw" (exp(-gamma DTW²)), "gak" (the global alignment
        kernel, with sigma² = 1 / (2 gamma)), or a function from two arrays of rows to a matrix.
    columns : (start, stop) or slice, default=None
        The part's columns in the flattened row. None is all of it.
    shape : (n_series, n_frames), default=None
        The shape into which those columns are folded, for "dtw" and "gak".
    gamma : float or {"median", "opposite", "scale"}, default="median"
        "median" is 1 / (median squared distance between training rows), "opposite" is 1 / (2 ×
        median squared distance to the other class's nearest row), and scikit-learn's "scale" is
        1 / (values in a row × their variance).
    degree, coef0
        As for `eegclf.distances.kernel_matrix`.
    radius : int, default=None
        For "dtw", the Sakoe-Chiba radius in frames. None is no limit.
    channels : {"independent", "dependent"}, default="independent"
        For "dtw", whether each series is warped on its own or all share one path.
    standardize : bool, default=False
        Whether to give each column mean 0 and variance 1 on the training rows first.
    weight : float, default=1.0
        The part's factor in a `KernelSum`.
    """

    kernel: str | Callable[..., Any] = "rbf"
    _: KW_ONLY
    columns: tuple[int, int | None] | slice | None = None
    shape: tuple[int, ...] | None = None
    gamma: float | str = "median"
    degree: int = 3
    coef0: float = 0.0
    radius: int | None = None
    channels: str = "independent"
    standardize: bool = False
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, KERNELS)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("median", "opposite", "scale"))
        else:
            check_number("gamma", self.gamma)
        check_count("degree", self.degree)
        check_number("weight", self.weight)
        check_real("coef0", self.coef0)
        check_flag("standardize", self.standardize)
        checked_radius(self.radius)
        check_choice("channels", self.channels, ("independent", "dependent"))
        if self.columns is not None:
            object.__setattr__(self, "columns", column_range(self.columns))
        if self.shape is not None:
            object.__setattr__(self, "shape", _folded_shape(self.shape))

    @property
    def span(self) -> slice:
        """The part's columns in the flattened row."""
        return slice(*self.columns) if isinstance(self.columns, tuple) else slice(None)


@dataclass(frozen=True)
class KernelSum:
    """The weighted sum of kernels, each on its own columns and with its own width.

    Parameters
    ----------
    parts : sequence of KernelPart or of dict
        A dict holds the arguments of a `KernelPart`.

    Examples
    --------
    >>> from eegclf.classifiers import KernelPart, KernelSVM
    >>> parts = [KernelPart("linear", columns=(0, 1)), KernelPart("rbf", columns=(1, 2), weight=2)]
    >>> svm = KernelSVM(KernelSum(parts)).fit([[0, 0], [0, 1], [3, 9], [3, 8]], [0, 0, 1, 1])
    >>> svm.predict([[2.5, 7]]).tolist()
    [1]
    """

    parts: Sequence[KernelPart]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(_as_part(part) for part in self.parts))
        if not self.parts:
            raise InputError("A KernelSum needs at least one KernelPart.")


KernelLike = str | Callable[..., Any] | KernelPart | KernelSum | Sequence[Mapping[str, Any]]


def kernel_parts(kernel: KernelLike, **settings: Any) -> tuple[KernelPart, ...]:
    """The parts of an estimator's `kernel`; `settings` complete a bare name or function."""
    if isinstance(kernel, KernelPart):
        parts: Sequence[Any] = [kernel]
    elif isinstance(kernel, KernelSum):
        parts = kernel.parts
    elif isinstance(kernel, list | tuple):
        parts = KernelSum(kernel).parts
    else:
        return (KernelPart(kernel, **settings),)  # type: ignore[arg-type]
    if unused := [name for name, value in settings.items() if value != getattr(KernelPart, name)]:
        raise InputError(
            f"{' and '.join(unused)} would have no effect, since each KernelPart has its own. "
            "Set it there; `width` stretches all parts together."
        )
    return tuple(parts)


def _as_part(part: object) -> KernelPart:
    """A part as it is, or from the table of its settings that an experiment file gives."""
    if isinstance(part, KernelPart):
        return part
    if not isinstance(part, Mapping):
        raise InputError(f"A KernelSum is made of KernelParts, not of {part!r}.")
    for key in part:
        check_choice("kernel setting", key, [field.name for field in fields(KernelPart)])
    return KernelPart(**part)


def column_range(columns: object) -> tuple[int, int | None]:
    """A slice or a pair as (start, stop)."""
    match columns:
        case slice(start=start, stop=stop, step=None | 1):
            return column_range((start or 0, stop))
        case [Integral() as start, None]:
            return (int(start), None)
        case [Integral() as start, Integral() as stop]:
            return (int(start), int(stop))
    raise InputError(f"columns must be (start, stop), not {columns!r}.")


def _folded_shape(shape: object) -> tuple[int, ...]:
    match shape:
        case [Integral()] | [Integral(), Integral()]:
            return tuple(int(size) for size in shape)
    raise InputError(f"shape must be (series, frames), not {shape!r}.")


@dataclass(frozen=True, eq=False)
class FittedPart:
    """A kernel part with its gamma as a number, and its columns' means and deviations if asked."""

    part: KernelPart
    gamma: float
    mean: Floats | None = None
    scale: Floats | None = None

    def view(self, X: Matrix) -> Matrix:
        """The columns of X that the part sees, scaled and folded."""
        part, shape = self.part, X.shape[1:]
        if part.columns is not None:
            X, shape = X.reshape(len(X), -1)[:, part.span], (-1,)
        if self.mean is not None and self.scale is not None:
            X = X.reshape(len(X), -1) - self.mean
            X /= self.scale
        return X.reshape(len(X), *(part.shape or shape))

    def against(self, Y: Matrix, n_jobs: int, precision: Precision = np.float64) -> Against:
        """A function that gives the weighted kernel between its rows and those of Y."""
        part = self.part
        if part.kernel in _OF_DISTANCES:
            squares = self.squared_distances(Y, n_jobs, precision)
            return lambda X: self.of_distances(squares(X))
        right = self.view(Y)
        settings: dict[str, Any] = {"gamma": self.gamma, "degree": part.degree, "coef0": part.coef0}

        def kernel(X: Matrix) -> Floats:
            left = right if X is Y else self.view(X)
            values = distances.kernel_matrix(left, right, part.kernel, **settings, n_jobs=n_jobs)
            return part.weight * values

        return kernel

    def of_distances(self, squared: Floats) -> Floats:
        """Overwrite squared distances with the weighted kernel."""
        # In place throughout: with 4,000 rows, each matrix takes 128 MB.
        with np.errstate(over="ignore"):
            squared *= -min(self.gamma, float(np.finfo(squared.dtype).max))
        np.exp(squared, out=squared)
        if self.part.weight != 1:
            squared *= self.part.weight
        return squared

    def squared_distances(
        self, Y: Matrix, n_jobs: int, precision: Precision = np.float64
    ) -> Against:
        """A function that gives those from its rows to Y's: by DTW for "dtw", else Euclidean."""
        part, warped = self.part, self.part.kernel == "dtw"
        options: dict[str, Any] = {"radius": part.radius, "channels": part.channels}

        right, quick = self.view(Y), None
        if precision and not warped:
            quick = ProductDistances(right.reshape(len(Y), -1), precision, thread_count(n_jobs))

        def squares(X: Matrix) -> Any:
            left = right if X is Y else self.view(X)
            if quick and (found := quick(left.reshape(len(X), -1))) is not None:
                return found
            if warped:
                found = distances.pairwise(left, right, "dtw", **options, n_jobs=n_jobs)
            else:
                found = distances.pairwise(flat(left), flat(right), n_jobs=n_jobs)
            return np.square(found, out=found)

        return squares

    def known_distances(self, X: Matrix, n_jobs: int, known: SquaredDistances) -> Floats:
        """The squared distances between the training rows, computed only if they are not known."""
        part = self.part
        warping = (part.radius, part.channels) if part.kernel == "dtw" else None
        key = repr((part.columns, part.shape, part.standardize, warping))
        if key not in known:
            known[key] = self.squared_distances(X, n_jobs)(X)
        return known[key]


@dataclass(frozen=True, eq=False)
class FittedKernel:
    """The weighted sum of fitted parts."""

    parts: tuple[FittedPart, ...]

    def against(self, Y: Matrix, n_jobs: int = 1, precision: Precision = np.float64) -> Against:
        """A function that gives the kernel between its rows and Y's, which are prepared once.

        Only "rbf" heeds `precision`.
        """
        parts = [fitted.against(Y, n_jobs, precision) for fitted in self.parts]
        return lambda X: reduce(iadd, (part(X) for part in parts))

    def times(self, X: Matrix, Y: Matrix, matrix: Floats) -> Floats:
        """The kernel between X and Y, times `matrix`, (len(Y), ...), a block of X at a time."""
        kernel = self.against(Y)
        return np.concatenate([kernel(X[at]) @ matrix for at in blocks(len(X), len(Y))])

    def columns(self, X: Matrix) -> Floats:
        """What the parts see of X, side by side: (len(X), n_columns)."""
        return np.hstack([flat(part.view(X)) for part in self.parts])

    def matrix(self, X: Matrix) -> Floats:
        """The kernel between the rows of X: (len(X), len(X))."""
        return self.against(X)(X)

    def gram(self, X: Matrix, n_jobs: int, known: SquaredDistances | None) -> Floats:
        """The kernel between the training rows, (n, n), checked to be finite."""
        matrices = (
            fitted.of_distances(fitted.known_distances(X, n_jobs, known).copy())
            if known is not None and fitted.part.kernel in _OF_DISTANCES
            else fitted.against(X, n_jobs)(X)
            for fitted in self.parts
        )
        return check_finite(reduce(iadd, matrices))

    def diagonal(self, X: Matrix) -> Floats:
        """The kernel of each row with itself: (len(X),)."""
        starts = range(0, len(X), _DIAGONAL_BLOCK)
        return np.concatenate([self.matrix(X[i : i + _DIAGONAL_BLOCK]).diagonal() for i in starts])


def check_finite(values: Floats) -> Floats:
    """The kernel's values on training rows, if they are all finite."""
    if not np.isfinite(values).all():
        raise InputError("The kernel is not finite on these rows. Scale them, or lower gamma.")
    return values


def fit_kernel(
    parts: Sequence[KernelPart],
    X: Matrix,
    codes: Indices,
    *,
    width: float = 1.0,
    n_jobs: int = 1,
    known: SquaredDistances | None = None,
) -> FittedKernel:
    """The kernel with its scaling and gammas fitted on X. `width` stretches every part's width."""
    fitted = []
    for part in parts:
        one = _scaled(part, X)
        if part.kernel != "linear" and not callable(part.kernel):
            one = replace(one, gamma=float(_gamma(one, X, codes, n_jobs, known) / width**2))
        fitted.append(one)
    return FittedKernel(tuple(fitted))


def _scaled(part: KernelPart, X: Matrix) -> FittedPart:
    """The part with its columns checked and its scaling fitted; its gamma is still to be set."""
    rows = X.reshape(len(X), -1)
    columns = rows[:, part.span]
    if not columns.shape[1] or (part.span.stop or 0) > rows.shape[1]:
        raise InputError(f"Columns {part.columns} do not lie in rows of {rows.shape[1]} values.")
    try:
        columns[0].reshape(part.shape or -1)
    except ValueError:
        raise InputError(f"{columns.shape[1]} columns do not fold into {part.shape}.") from None
    if not part.standardize:
        return FittedPart(part, 1.0)
    mean = columns.mean(axis=0, dtype=np.float64)
    centred = columns - mean
    deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(X))
    # Rounding leaves a constant column a tiny deviation, which would blow up unseen values.
    constant = deviation <= 1e-7 * np.abs(mean)
    return FittedPart(part, 1.0, mean, np.where(constant, 1.0, deviation))


def _gamma(
    scaled: FittedPart, X: Matrix, codes: Indices, n_jobs: int, known: SquaredDistances | None
) -> float:
    part = scaled.part
    if not isinstance(part.gamma, str):
        return part.gamma
    if part.gamma == "scale":
        rows = scaled.view(X)
        return 1 / (float(rows[0].size * rows.var(dtype=np.float64)) or 1.0)
    if part.gamma == "opposite":
        squared = scaled.known_distances(X, n_jobs, {} if known is None else known)
        opposite = codes[:, None] != codes
        return 1 / (2 * _positive_median(squared.min(axis=1, where=opposite, initial=np.inf)))
    # The legacy generator, since its stream is the same in every NumPy release.
    some = np.sort(np.random.RandomState(0).permutation(len(X))[:_MEDIAN_ROWS])
    if known is None:
        median = _positive_median(_between_pairs(part, scaled.view(X[some]), n_jobs))
    else:
        squared = scaled.known_distances(X, n_jobs, known)[np.ix_(some, some)]
        median = _positive_median(squared[np.tri(len(some), k=-1, dtype=bool)])
    # Cuturi's rule for the alignment kernel makes sigma, not 1 / sqrt(gamma), the median distance.
    return 1 / (2 * median if part.kernel == "gak" else median)


def _between_pairs(part: KernelPart, rows: Matrix, n_jobs: int) -> Floats:
    """The squared distance of each pair of rows that `view` gave, once: (n * (n - 1) / 2,)."""
    plain, found = FittedPart(replace(part, columns=None), 1.0), []
    for first in range(0, len(rows), _MEDIAN_BLOCK):
        block = rows[first : first + _MEDIAN_BLOCK]
        squared = plain.squared_distances(block, n_jobs, np.float32)(rows[first:])
        own, later = np.split(squared, [len(block)])
        found += [own[np.tri(len(block), k=-1, dtype=bool)], later.ravel()]
    return np.concatenate(found)


def _positive_median(values: Floats) -> float:
    """Duplicate rows say nothing about the scale; with nothing else, any width does."""
    if not (n_positive := np.count_nonzero(values > 0)):
        return 1.0
    # np.median partitions at several places at once, which takes ten times as long.
    upper = len(values) - n_positive + n_positive // 2
    values.partition(upper)
    return (float(values[upper]) + float(values[: upper + n_positive % 2].max())) / 2


@dataclass(frozen=True)
class MercerCheck:
    """The negative spectrum of a Gram matrix.

    Attributes
    ----------
    negative : tuple of float
        The eigenvalues below 0 by more than rounding, lowest first.
    negative_share : float
        Their part of the sum of all absolute eigenvalues, from 0 to 1.
    largest : float
        The largest eigenvalue.
    """

    negative: tuple[float, ...]
    negative_share: float
    largest: float

    @property
    def passed(self) -> bool:
        """Whether the matrix is positive semidefinite."""
        return not self.negative


def check_mercer(gram: ArrayLike) -> MercerCheck:
    """Test whether a Gram matrix is that of an inner product: it has no negative eigenvalue.

    Parameters
    ----------
    gram : array of shape (n, n)
        A symmetric matrix, such as `kernel_matrix(X, ...)`.

    Returns
    -------
    MercerCheck

    Examples
    --------
    >>> check = check_mercer([[2, 0], [0, -2]])
    >>> check.passed, check.negative, check.negative_share
    (False, (-2.0,), 0.5)
    """
    return _negative_spectrum(np.asarray(np.linalg.eigvalsh(_symmetric(gram)), np.float64))


def repair_map(gram: Floats, repair: str) -> tuple[Floats, MercerCheck]:
    """The (n, n) matrix P for which `gram @ P` is positive semidefinite, and what it mends.

    P acts on a row of kernel values, so it treats a new row as it does a training row. "clip"
    drops the directions with negative eigenvalues; "flip" turns them round.
    """
    values, vectors = np.linalg.eigh(_symmetric(gram))
    check = _negative_spectrum(values)
    negative = vectors[:, : len(check.negative)]
    return np.eye(len(gram)) - (2 if repair == "flip" else 1) * negative @ negative.T, check


def _negative_spectrum(ascending: Floats) -> MercerCheck:
    sizes = np.abs(ascending)
    negative = ascending[ascending < -_TOLERANCE * sizes.max()]
    share = float(-negative.sum() / sizes.sum()) if len(negative) else 0.0
    return MercerCheck(tuple(negative.tolist()), share, float(ascending[-1]))


def _symmetric(gram: ArrayLike) -> Floats:
    matrix = np.asarray(gram, np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"A Gram matrix is square; this one has shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise InputError("The Gram matrix holds NaN or infinity.")
    if np.abs(matrix - matrix.T).max() > 1e-4 * np.abs(matrix).max():
        raise InputError("The Gram matrix is not symmetric; compare one set of rows with itself.")
    return matrix
