"""Kernel matrices."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.checks import unknown_name
from eegclf.distances._blas import dot_products
from eegclf.distances._blocks import Matrix
from eegclf.distances._checks import as_floats, paired_rows
from eegclf.distances._dtw import squared_dtw
from eegclf.distances._euclidean import squared_euclidean
from eegclf.distances._gak import global_alignment
from eegclf.distances._metrics import Settings
from eegclf.errors import InputError

KERNELS = ("linear", "poly", "rbf", "sigmoid", "dtw", "gak")


def kernel_matrix(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    kernel: str | Callable[[Any, Any], ArrayLike] = "rbf",
    *,
    gamma: float | None = None,
    degree: int = 3,
    coef0: float = 0.0,
    radius: int | None = None,
    channels: str = "independent",
    n_jobs: int | None = 1,
) -> NDArray[np.float64]:
    """The kernel between every row of X and every row of Y: (len(X), len(Y)).

    - "linear": x . y
    - "poly": (gamma x . y + coef0) ** degree
    - "sigmoid": tanh(gamma x . y + coef0)
    - "rbf": exp(-gamma |x - y| ** 2)
    - "dtw": exp(-gamma DTW ** 2), which need not be positive semidefinite
    - "gak": tslearn's normalised global alignment kernel with gamma = 1 / (2 sigma ** 2). All
      channels share each path, and there is no radius.
    - a callable: `kernel(X, Y)`, which returns the whole matrix

    `gamma` defaults to 1 over the number of values in a row of X. The arrays, `radius`, `channels`
    and `n_jobs` are as for `pairwise`.
    """
    if callable(kernel):
        return _called(kernel, np.asarray(X), np.asarray(X if Y is None else Y))
    if kernel not in KERNELS:
        raise InputError(unknown_name("kernel", kernel, KERNELS))
    settings = Settings.of(radius, channels, n_jobs)
    left, right = as_floats(*paired_rows(X, Y, elastic=kernel in ("dtw", "gak")))
    if not len(left) or not len(right):
        return np.empty((len(left), len(right)))
    if kernel == "linear":
        return dot_products(left, right, settings.threads)
    gamma = 1 / left[0].size if gamma is None else _checked_gamma(gamma)
    if kernel == "gak":
        return global_alignment(left, right, gamma, settings.threads)
    if kernel in ("poly", "sigmoid"):
        values = gamma * dot_products(left, right, settings.threads) + _checked_coef0(coef0)
        return np.tanh(values) if kernel == "sigmoid" else values ** _checked_degree(degree)
    if kernel == "rbf":
        values = squared_euclidean(left, right, settings.threads)
    else:
        values = squared_dtw(left, right, settings.radius, settings.dependent, settings.threads)
    values *= -gamma
    return np.exp(values, out=values)


def _called(kernel: Callable[[Any, Any], ArrayLike], X: NDArray[Any], Y: NDArray[Any]) -> Matrix:
    values = np.asarray(kernel(X, Y), np.float64)
    if values.shape != (len(X), len(Y)):
        raise InputError(
            f"The kernel returned shape {values.shape} for {len(X)} and {len(Y)} rows. It must "
            "take two arrays of rows and return the matrix of all their pairs."
        )
    if not np.isfinite(values).all():
        raise InputError("The kernel returned NaN or infinity. Check it and the rows it was given.")
    return values


def _checked_gamma(gamma: object) -> float:
    if not isinstance(gamma, Real) or not 0 <= float(gamma) < math.inf:
        raise InputError(f"gamma must be a finite number, 0 or more, not {gamma!r}.")
    return float(gamma)


def _checked_coef0(coef0: object) -> float:
    if not isinstance(coef0, Real) or not math.isfinite(coef0):
        raise InputError(f"coef0 must be a finite number, not {coef0!r}.")
    return float(coef0)


def _checked_degree(degree: object) -> int:
    if not isinstance(degree, Integral) or int(degree) < 0:
        raise InputError(f"degree must be a whole number, 0 or more, not {degree!r}.")
    return int(degree)
