"""Cuturi's global alignment kernel, normalised as in tslearn, one pair to a lane.

The kernel sums over all warping paths. Their number overflows float32 at 50 samples and their
weights underflow as soon, so each cell is kept as a mantissa and a separate binary exponent. That
has the range of a logarithm without its exp and log in every cell.
"""

import math

import numpy as np

from eegclf._core.arrays import Floats, Reals
from eegclf.distances._euclidean import copy_frame, squared_gaps
from eegclf.distances._simd import (
    Vector,
    compiled,
    exponent_of,
    floor,
    inlined,
    lane_count,
    load,
    maximum,
    multiply_add,
    pack,
    power_of_two,
    spread,
    store,
    vectors,
)
from eegclf.distances._threads import fill_matrix, map_threads, spans

# Exponents: of a cell that no path reaches, and the least that one step can add.
_UNREACHED = -1e30
_LEAST_STEP = -1e6
# Taylor's series of 2 ** x, for x within 1/2 of 0. Float32 needs its first 8 terms.
_TERMS = np.array([math.log(2) ** n / math.factorial(n) for n in range(14)])


def global_alignment(X: Reals, Y: Reals, gamma: float, threads: int) -> Floats:
    """The kernel between the rows of two (n, channels, times) arrays: (len(X), len(Y)).

    `gamma` is 1 / (2 sigma ** 2).
    """
    rate = min(gamma / math.log(2), float(np.finfo(X.dtype).max))
    terms = _TERMS[: 8 if X.itemsize == 4 else None].astype(X.dtype)

    def log2_kernel(rows: Reals, block: Reals, own: bool = False) -> Floats:
        work = vectors(3, rows.shape[2], like=block)
        totals = vectors(1 if own else len(rows), 2, like=block)
        _align(rows, block, own, rate, terms, vectors(len(block), like=block), work, totals)
        return np.asarray(np.log2(totals[:, 0], dtype=np.float64) + totals[:, 1])

    def log2_diagonal(rows: Reals) -> Floats:
        def part(span: slice) -> Floats:
            return log2_kernel(rows, pack(rows[span]), own=True)[0, : span.stop - span.start]

        return np.concatenate(map_threads(part, spans(len(rows), lane_count(rows)), threads))

    steps = X.shape[2] * Y.shape[2] * (10 + X.shape[1] // 2)
    values = fill_matrix(log2_kernel, X, Y, steps, threads)
    left = np.diag(values) if Y is X else log2_diagonal(X)
    right = left if Y is X else log2_diagonal(Y)
    values -= np.add.outer(left / 2, right / 2)
    return np.exp2(values, out=values)


@compiled
def _align(
    rows: Reals,
    block: Reals,
    own: bool,
    rate: float,
    terms: Reals,
    frame: Reals,
    work: Reals,
    totals: Reals,
) -> None:
    """totals[row] = mantissa and exponent against each lane; with `own`, of each lane to itself."""
    costs, mantissas, exponents = work[0], work[1], work[2]
    for row in range(len(totals)):
        for j in range(len(costs)):
            store(mantissas, j, spread(0, block))
            store(exponents, j, spread(_UNREACHED, block))
        for i in range(block.shape[1]):
            copy_frame(block, i, frame)
            for j in range(len(costs)):
                cost = _own_gaps(block, j, frame) if own else squared_gaps(rows[row, :, j], frame)
                store(costs, j, maximum(cost * spread(-rate, block), spread(_LEAST_STEP, block)))
            _next_row(costs, terms, i == 0, mantissas, exponents)
        store(totals[row], 0, load(mantissas, len(costs) - 1))
        store(totals[row], 1, load(exponents, len(costs) - 1))


@inlined
def _own_gaps(block: Reals, time: int, frame: Reals) -> Vector:
    """As `squared_gaps`, with each lane's own samples at `time` in the place of x."""
    total = spread(0, block)
    for channel in range(len(block)):
        gap = load(block[channel], time) - load(frame, channel)
        total = multiply_add(gap, gap, total)
    return total


@inlined
def _next_row(powers: Reals, terms: Reals, first: bool, mantissas: Reals, exponents: Reals) -> None:
    """cell = (left + above + diagonal) * g / (2 - g), where g = 2 ** power."""
    left, left_exponent = spread(0, powers), spread(_UNREACHED, powers)
    diagonal, diagonal_exponent = spread(first, powers), spread(0 if first else _UNREACHED, powers)
    for j in range(len(powers)):
        whole = floor(load(powers, j) + spread(0.5, powers))
        fraction = _polynomial(terms, load(powers, j) - whole)
        weight = fraction / (spread(2, powers) - _scaled(fraction, whole, powers))

        above, above_exponent = load(mantissas, j), load(exponents, j)
        top = maximum(maximum(left_exponent, above_exponent), diagonal_exponent)
        sides = _scaled(left, left_exponent - top, powers)
        sides = sides + _scaled(above, above_exponent - top, powers)
        cell = weight * (sides + _scaled(diagonal, diagonal_exponent - top, powers))

        shift = exponent_of(cell)
        left, left_exponent = cell * power_of_two(spread(0, powers) - shift), top + whole + shift
        diagonal, diagonal_exponent = above, above_exponent
        store(mantissas, j, left)
        store(exponents, j, left_exponent)


@inlined
def _scaled(mantissa: Vector, exponent: Vector, like: Reals) -> Vector:
    """mantissa * 2 ** exponent, for a sum with a term near 1, in which 2 ** -100 is nothing."""
    return mantissa * power_of_two(maximum(exponent, spread(-100, like)))


@inlined
def _polynomial(terms: Reals, x: Vector) -> Vector:
    total = spread(terms[-1], terms)
    for n in range(len(terms) - 2, -1, -1):
        total = multiply_add(total, x, spread(terms[n], terms))
    return total
