"""Data as SVG coordinates and compact path data.

Plots are written as SVG directly: a report holds hundreds of them, and their text stays text.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Pixels = NDArray[np.int64]

_CROWDED = 6


@dataclass(frozen=True)
class Tick:
    """A label at a position along an axis."""

    at: float
    label: str


@dataclass(frozen=True)
class Scale:
    """Maps `low`..`high` onto the pixels `first`..`last`. Values beyond them sit on the edge."""

    low: float
    high: float
    first: float
    last: float

    def __call__(self, values: ArrayLike) -> Floats:
        share = (np.asarray(values, np.float64) - self.low) / ((self.high - self.low) or 1.0)
        return self.first + np.clip(share, 0, 1) * (self.last - self.first)

    def at(self, value: float) -> float:
        """One value's position, to a tenth of a pixel."""
        return round(float(self(value)), 1)

    def round_values(self, most: int) -> list[float]:
        """Evenly spaced round values in the range, with at most `most` steps between them."""
        step = round_up((self.high - self.low) / most or 1.0)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [number * step for number in range(first, last + 1)]


def round_up(value: float, steps: tuple[float, ...] = (1, 2, 5)) -> float:
    """The least of `steps` times a power of ten that reaches the positive `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (*steps, 10) if step * power >= value * (1 - 1e-9))


def line(x: ArrayLike, y: ArrayLike) -> str:
    """A path through the points, to half a pixel, without those that change nothing."""
    points = np.round(2 * np.column_stack([x, y])) / 2
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    if len(points) > 2:
        moves = np.diff(points, axis=0)
        upright = ((moves[1:] == 0) & (moves[:-1] == 0)).any(axis=1)
        onward = (moves[1:] * moves[:-1]).sum(axis=1) > 0
        points = points[np.concatenate([[True], ~(upright & onward), [True]])]
    return "M" + " ".join(f"{across:g} {down:g}" for across, down in points.tolist())


def bars(left: Floats, right: Floats, top: int, height: int, *, least: int = 2) -> str:
    """Rectangles at least `least` pixels wide, united where they touch."""
    if not len(left):
        return ""
    left = np.minimum(left, (left + right - least) / 2)
    order = np.argsort(left)
    starts = _whole(left[order])
    ends = np.maximum.accumulate(np.maximum(_whole(right[order]), starts + least))
    opens = np.append(True, starts[1:] > ends[:-1])
    runs = zip(starts[opens].tolist(), ends[np.roll(opens, -1)].tolist(), strict=True)
    return "".join(f"M{start} {top}H{end}v{height}H{start}z" for start, end in runs)


def envelope(left: Floats, right: Floats, y: Floats, *, closed: bool = True) -> str:
    """Values that each hold from `left` to `right`, in rising order of `left`, as steps.

    Where many share a column of two pixels, the outline spans their extremes, so no peak is lost
    and the size does not grow with their number. Unless `closed`, only the upper edge is drawn.
    """
    if not len(y):
        return ""
    columns = 2 * _whole(left // 2)
    firsts = np.flatnonzero(np.append(True, np.diff(columns) > 0))
    starts = columns[firsts]
    ends = np.maximum(2 * _whole(np.maximum.reduceat(right, firsts) // 2), starts + 2)
    top, bottom = (_whole(extreme.reduceat(y, firsts)) for extreme in (np.minimum, np.maximum))
    if len(y) > _CROWDED * len(firsts):
        # Under a solid band the detail of the lower edge says nothing, yet is half of the bytes.
        lowest = np.maximum.reduceat(bottom, np.arange(0, len(bottom), _CROWDED))
        bottom = np.repeat(lowest, _CROWDED)[: len(bottom)]
    path = []
    for run in np.split(np.arange(len(starts)), np.flatnonzero(starts[1:] > ends[:-1]) + 1):
        edges = np.append(starts[run], ends[run[-1]])
        path += [f"M{edges[0]} {top[run[0]]}", *_steps(edges, top[run])]
        if closed:
            path += [f"V{bottom[run[-1]]}", *_steps(edges[::-1], bottom[run][::-1]), "z"]
    return "".join(path)


def _steps(edges: Pixels, heights: Pixels) -> Iterator[str]:
    changes = np.flatnonzero(np.diff(heights)) + 1
    widths = np.diff(edges[[0, *changes, -1]]).tolist()
    yield f"h{widths[0]}"
    for rise, width in zip(np.diff(heights)[changes - 1].tolist(), widths[1:], strict=True):
        yield f"v{rise}h{width}"


def _whole(values: Floats) -> Pixels:
    return np.round(values).astype(np.int64)
