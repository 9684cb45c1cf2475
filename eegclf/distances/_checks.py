"""Arguments, checked and brought to the form that the compiled loops take."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.checks import check_choice
from eegclf.errors import InputError

KERNELS = ("linear", "poly", "rbf", "sigmoid", "dtw", "gak")


@dataclass(frozen=True)
class Options:
    """The checked options of one call."""

    radius: int | None
    dependent: bool  # whether all channels share one warping path
    threads: int
    VI: ArrayLike | None


def checked_options(
    radius: int | None, channels: str, n_jobs: int | None, VI: ArrayLike | None = None
) -> Options:
    """The options for the public arguments of those names."""
    check_choice("channel mode", channels, ("independent", "dependent"))
    return Options(checked_radius(radius), channels == "dependent", thread_count(n_jobs), VI)


def paired_rows(
    X: ArrayLike, Y: ArrayLike | None, *, elastic: bool, names: tuple[str, str] = ("X", "Y")
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two arrays whose rows can be compared; the same object twice if Y is None or is X.

    With `elastic`, both are (n, channels, times) and may differ in times. Without, both are
    (n, features).
    """
    left = _rows(X, names[0])
    right = left if Y is None or Y is X else _rows(Y, names[1])
    same, shapes = right is left, f"{names[0]} is {left.shape} and {names[1]} is {right.shape}"
    if elastic:
        left, right = (rows[:, None] if rows.ndim == 2 else rows for rows in (left, right))
        if left.shape[1] != right.shape[1]:
            raise InputError(
                f"The channels differ: {shapes}. The axes are (n, channels, times); "
                "swap the last two of an array in tslearn's order."
            )
    else:
        if left.shape[1:] != right.shape[1:]:
            raise InputError(f"The rows must have one shape, but {shapes}.")
        left, right = (rows.reshape(len(rows), math.prod(rows.shape[1:])) for rows in (left, right))
    return left, left if same else right


def _rows(values: ArrayLike, name: str) -> NDArray[Any]:
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse. Pass {name}.toarray().")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Fill them in, or leave those rows out.")
    try:
        rows = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"The rows of {name} differ in length. Pass the rows of each length in a call of "
            "their own."
        ) from error
    if rows.ndim not in (2, 3) or 0 in rows.shape[1:]:
        raise InputError(
            f"{name} has shape {rows.shape}, not (n, features) or (n, channels, times) with at "
            f"least one value a row. For a single series, pass {name}[None]."
        )
    return rows


def checked_radius(radius: object) -> int | None:
    """The Sakoe-Chiba radius in samples; None for no limit."""
    if radius is None:
        return None
    if isinstance(radius, Real) and not isinstance(radius, bool):
        samples = float(radius)
        if samples == math.inf:
            return None
        if samples >= 0 and samples.is_integer():
            return int(samples)
    raise InputError(
        f"radius must be a whole number of samples, 0 or more, or None for no limit, not "
        f"{radius!r}. Multiply seconds by the sampling rate."
    )


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for, counted as in scikit-learn."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    if n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count

    return max(1, int(cpu_count() + 1 + n_jobs))
