"""Rows as floats in the cheapest precision that holds their squares."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from eegclf._core.arrays import Reals
from eegclf.distances._simd import compiled
from eegclf.errors import InputError

# Magnitudes whose squares, and long sums of those, are safe in each precision.
_SINGLE_RANGE = (1e-10, 1e14)
_DOUBLE_RANGE = (1e-140, 1e140)


def as_floats(
    X: NDArray[Any], Y: NDArray[Any], names: tuple[str, str] = ("X", "Y")
) -> tuple[Reals, Reals]:
    """Both as finite, contiguous floats: float32 if that holds them and their squares."""
    left = _real(X, names[0])
    right = left if Y is X else _real(Y, names[1])
    peak = max(_peak(left, names[0]), 0 if Y is X else _peak(right, names[1]))
    if 0 < peak < _DOUBLE_RANGE[0]:
        raise InputError(f"The values reach only {peak:.1e}, too small to square. Scale them up.")
    single = left.itemsize == right.itemsize == 4
    if single and (peak == 0 or _SINGLE_RANGE[0] < peak < _SINGLE_RANGE[1]):
        return left, right
    left = read_only(left, np.float64)
    return left, left if Y is X else read_only(right, np.float64)


def read_only(rows: NDArray[Any], dtype: DTypeLike) -> Reals:
    """A contiguous view or copy. Numba would compile once more for arrays that can be written."""
    floats: Reals = np.require(rows, dtype, ["C_CONTIGUOUS", "ALIGNED"]).view()
    floats.flags.writeable = False
    return floats


def _real(rows: NDArray[Any], name: str) -> Reals:
    problem = f"{name} must hold real numbers, not {rows.dtype}."
    if rows.dtype.kind not in "biufO":
        raise InputError(problem)
    dtype = np.float32 if np.can_cast(rows.dtype, np.float32) else np.float64
    try:
        return read_only(rows, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(problem) from error


def _peak(rows: Reals, name: str) -> float:
    bits = rows.reshape(-1).view(f"i{rows.itemsize}")
    largest = _largest_masked(bits, bits.dtype.type(np.iinfo(bits.dtype).max))
    peak = float(np.array(largest, bits.dtype).view(rows.dtype))
    if not math.isfinite(peak):
        raise not_finite(rows, name)
    if peak > _DOUBLE_RANGE[1]:
        raise InputError(f"{name} reaches {peak:.1e}, too large to square. Scale it down.")
    return peak


@compiled
def _largest_masked(bits: NDArray[Any], mask: Any) -> Any:
    """Without their sign bit, floats have the order of their bits, with NaN above infinity."""
    largest = mask ^ mask
    for place in range(len(bits)):
        largest = max(largest, bits[place] & mask)
    return largest


def not_finite(rows: Reals, name: str) -> InputError:
    """The error for an array that holds NaN or infinity."""
    row = np.isfinite(rows).reshape(len(rows), -1).all(axis=1).argmin()
    return InputError(
        f"{name} holds NaN or infinity, first in row {row}. Fill those values in, or leave "
        "their rows out."
    )
