"""Kernel matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Floats
from eegclf._core.checks import check_choice, check_count, check_number, check_real
from eegclf.distances._checks import KERNELS, checked_options, paired_rows
from eegclf.distances._dtw import squared_dtw
from eegclf.distances._euclidean import squared_euclidean
from eegclf.distances._floats import as_floats
from eegclf.distances._gak import global_alignment
from eegclf.distances._products import dot_products
from eegclf.errors import InputError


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
    """The kernel between every row of X and every row of Y.

    Parameters
    ----------
    X, Y : array of shape (n, n_features) or (n, n_channels, n_times)
        Y defaults to X.
    kernel : str or callable, default="rbf"
        - "linear": x . y
        - "poly": (gamma x . y + coef0) ** degree
        - "sigmoid": tanh(gamma x . y + coef0)
        - "rbf": exp(-gamma |x - y| ** 2)
        - "dtw": exp(-gamma DTW ** 2), which need not be positive semidefinite
        - "gak": tslearn's normalised global alignment kernel with gamma = 1 / (2 sigma ** 2). All
          channels share each path, and there is no radius.
        - a callable: `kernel(X, Y)`, which returns the whole matrix
    gamma : float, default=None
        0 or more. None is 1 over the number of values in a row of X.
    degree : int, default=3
        The power of "poly".
    coef0 : float, default=0.0
        The constant of "poly" and "sigmoid".
    radius, channels, n_jobs
        As for `pairwise`.

    Returns
    -------
    array of shape (len(X), len(Y))

    Examples
    --------
    >>> kernel_matrix([[1, 2], [3, 0]], kernel="poly", gamma=1, degree=2).tolist()
    [[25.0, 9.0], [9.0, 81.0]]
    """
    if callable(kernel):
        return _called(kernel, np.asarray(X), np.asarray(X if Y is None else Y))
    check_choice("kernel", kernel, KERNELS)
    options = checked_options(radius, channels, n_jobs)
    left, right = as_floats(*paired_rows(X, Y, elastic=kernel in ("dtw", "gak")))
    if not len(left) or not len(right):
        return np.empty((len(left), len(right)))
    if kernel == "linear":
        return dot_products(left, right, options.threads)
    if gamma is not None:
        check_number("gamma", gamma, zero=True)
    gamma = 1 / left[0].size if gamma is None else float(gamma)
    if kernel == "gak":
        return global_alignment(left, right, gamma, options.threads)
    if kernel in ("poly", "sigmoid"):
        check_real("coef0", coef0)
        if kernel == "poly":
            check_count("degree", degree, least=0)
        values = gamma * dot_products(left, right, options.threads) + float(coef0)
        return np.tanh(values) if kernel == "sigmoid" else values ** int(degree)
    if kernel == "rbf":
        values = squared_euclidean(left, right, options.threads)
    else:
        values = squared_dtw(left, right, options.radius, options.dependent, options.threads)
    values *= -gamma
    return np.exp(values, out=values)


def _called(kernel: Callable[[Any, Any], ArrayLike], X: NDArray[Any], Y: NDArray[Any]) -> Floats:
    values = np.asarray(kernel(X, Y), np.float64)
    if values.shape != (len(X), len(Y)):
        raise InputError(
            f"The kernel returned shape {values.shape} for {len(X)} and {len(Y)} rows. It must "
            "take two arrays of rows and return the matrix of all their pairs."
        )
    if not np.isfinite(values).all():
        raise InputError("The kernel returned NaN or infinity. Check it and the rows it was given.")
    return values
