"""The stretches of a patient's EEG that are most like one of them.

Plain distance would find calm EEG, which is near to everything. So a stretch is like the query if
it is nearer to that than either is to the patient's ordinary EEG.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.similarity._levels import EPOCH_S, Levels
from eegclf.similarity._look import as_rows

SHORTEST_QUERY_S = 5.0

# Windows are the mean of so many epochs, and start at each.
_EPOCHS = 3
_WINDOW_S = _EPOCHS * EPOCH_S
_MOST_QUERY_WINDOWS = 48
# Ordinary EEG is a sample of the windows that the detector scored lowest.
_ORDINARY_SHARE, _ORDINARY_WINDOWS, _NEAREST = 0.3, 256, 12
# The ways in which ordinary EEG varies over this many times the average count for less.
_WHITENED_FROM = 5.0
_SMOOTHED_WINDOWS = 5
_BLOCK = 8192


@dataclass(frozen=True)
class Piece:
    """One file's epochs. `times` are on a clock on which only files that touch lie close."""

    times: Floats
    levels: NDArray[np.float16]  # (n_epochs, n_pairs, n_bands)
    pairs: tuple[str, ...]
    scores: Floats


class Hit(NamedTuple):
    """A stretch on that clock. Its `likeness` is 0.5 if it is as near to ordinary EEG."""

    start: float
    end: float
    likeness: float


Mismatch = Callable[[NDArray[np.float32]], float]


def mismatch(distances: NDArray[np.float32]) -> float:
    """From (hit's windows, query's windows): each window is matched with the other's nearest."""
    return float(distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def search(
    pieces: Sequence[Piece], start: float, end: float, compare: Mismatch = mismatch
) -> list[Hit] | None:
    """The hits, best first, in pieces that are in order. None if the query holds no usable EEG."""
    runs = [_Run.of(list(own)) for _, own in groupby(pieces, lambda piece: piece.pairs)]
    home = max(runs, key=lambda run: len(run.asked(start, end)), default=None)
    if home is None or not len(asked := home.asked(start, end)):
        return None
    spaces: dict[tuple[str, ...], _Space] = {}
    hits: list[Hit] = []
    for run in runs:
        pairs = tuple(pair for pair in home.pairs if pair in run.pairs)
        if pairs and run.whole.any():
            if pairs not in spaces:
                donors = [one for one in runs if set(pairs) <= set(one.pairs)]
                spaces[pairs] = _Space(home.rows(asked, pairs), _ordinary(donors, pairs))
            hits += _hits(run, pairs, spaces[pairs], (start, end), compare)
    return sorted(hits, key=lambda hit: -hit.likeness)


@dataclass(frozen=True)
class _Run(Piece):
    """Files in a row with the same pairs. A `whole` window has usable epochs that touch."""

    whole: Flags

    @classmethod
    def of(cls, pieces: list[Piece]) -> "_Run":
        times, levels, scores = (
            np.concatenate([getattr(piece, part) for piece in pieces])
            for part in ("times", "levels", "scores")
        )
        usable = ~np.isnan(levels[:, 0, 0])
        # What is left of a file after its last epoch is shorter than one.
        goes_on = usable[:-1] & usable[1:] & (np.diff(times) < 2 * EPOCH_S)
        whole = usable.copy()
        for later in range(_EPOCHS - 1):
            whole &= np.pad(goes_on[later:], (0, _EPOCHS))[: len(times)]
        return cls(times, levels, pieces[0].pairs, scores, whole)

    def asked(self, start: float, end: float) -> Indices:
        """The windows that stand for a stretch: those in it, or else the one about its middle."""
        off_centre = np.abs(self.times + (_WINDOW_S - start - end) / 2)
        beyond = np.where(self.whole, off_centre - max(end - start - _WINDOW_S, 0) / 2, np.inf)
        # Before a gap or a file's end, the nearest window may lie up to an epoch off.
        inside = np.flatnonzero(beyond <= np.clip(beyond.min(), EPOCH_S / 2, EPOCH_S))
        return _spread(inside, _MOST_QUERY_WINDOWS)

    def rows(self, windows: Indices, pairs: tuple[str, ...]) -> Levels:
        places = [self.pairs.index(pair) for pair in pairs]
        epochs = (self.levels[windows + later].astype(np.float32) for later in range(_EPOCHS))
        levels = np.asarray(sum(epochs))[:, places] / _EPOCHS
        return as_rows(levels, levels.mean(axis=1))


def _spread(numbers: Indices, most: int) -> Indices:
    return numbers[np.linspace(0, len(numbers) - 1, min(most, len(numbers))).astype(np.intp)]


def _ordinary(runs: list[_Run], pairs: tuple[str, ...]) -> Levels:
    scores = np.concatenate([run.scores[run.whole] for run in runs])
    highest = np.quantile(scores, _ORDINARY_SHARE, method="higher")
    share, rows = min(_ORDINARY_WINDOWS / (scores <= highest).sum(), 1.0), []
    for run in runs:
        low = np.flatnonzero(run.whole & (run.scores <= highest))
        rows.append(run.rows(_spread(low, int(np.ceil(share * len(low)))), pairs))
    return np.vstack(rows)


class _Space:
    """Distances to the query's windows, and to ordinary EEG, on the pairs that both have."""

    def __init__(self, query: Levels, ordinary: Levels) -> None:
        self._centre = ordinary.mean(axis=0)
        spread = ordinary - self._centre
        variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
        self._axes = axes / np.sqrt(variances.clip(0) + _WHITENED_FROM * variances.mean() + 1e-6)
        self._known = (np.vstack([query, ordinary]) - self._centre) @ self._axes
        self.n_query, self._nearest = len(query), min(_NEAREST, len(ordinary))
        self.query_oddness = float(self.measure(query)[1].mean())

    def measure(self, rows: Levels) -> tuple[Levels, Levels]:
        """Each row's distances to the query's, and its mean one to the nearest ordinary rows."""
        rows = (rows - self._centre) @ self._axes
        squares = np.square(self._known).sum(axis=1) - 2 * rows @ self._known.T
        to_query, to_ordinary = squares[:, : self.n_query], squares[:, self.n_query :]
        nearest = np.partition(to_ordinary, self._nearest - 1, axis=1)[:, : self._nearest]
        own = np.square(rows).sum(axis=1, keepdims=True)
        to_query, nearest = (np.sqrt((part + own).clip(1e-4)) for part in (to_query, nearest))
        return to_query, nearest.mean(axis=1)


def _hits(
    run: _Run, pairs: tuple[str, ...], space: _Space, query: tuple[float, float], compare: Mismatch
) -> Iterator[Hit]:
    windows = np.flatnonzero(run.whole)
    distances = np.ones((len(run.times), space.n_query), np.float32)
    oddness = np.ones(len(run.times), np.float32)
    for block in np.array_split(windows, len(windows) // _BLOCK + 1):
        distances[block], oddness[block] = space.measure(run.rows(block, pairs))
    heights = np.log(oddness / distances.min(axis=1))
    taken = (run.times + _WINDOW_S > query[0]) & (run.times < query[1])
    heights = np.where(run.whole & ~taken, heights - np.median(heights[run.whole]), 0)
    heights = uniform_filter1d(heights, min(_SMOOTHED_WINDOWS, space.n_query))
    for first, stop in _peaks(np.where(run.whole, heights, -np.inf), taken):
        apart = np.sqrt(space.query_oddness * oddness[first:stop].mean())
        likeness = float(apart / (apart + compare(distances[first:stop])))
        yield Hit(float(run.times[first]), float(run.times[stop + _EPOCHS - 2] + EPOCH_S), likeness)


def _peaks(heights: Floats, taken: Flags) -> Iterator[tuple[int, int]]:
    """The first and the stop of each peak, at half its height, so that no two windows overlap.

    One that reaches a higher peak, or what is `taken`, is a mere shoulder of that.
    """
    around = np.pad(heights, 1, constant_values=-np.inf)
    tops = np.flatnonzero((heights > 0) & (heights >= around[:-2]) & (heights >= around[2:]))
    # Plain lists, since the walks are short and many. The last place ends them at either side.
    height, free = [*heights.tolist(), -np.inf], [*(~taken).tolist(), True]

    def walk(at: int, step: int, level: float) -> int:
        while free[at + step] and height[at + step] > level:
            at += step
        return at

    for top in tops[np.argsort(-heights[tops], kind="stable")].tolist():
        if not free[top]:
            continue
        first, last = (walk(top, step, height[top] / 2) for step in (-1, 1))
        if free[first - 1] and free[last + 1]:
            yield first, last + 1
            first, last = max(first - _EPOCHS + 1, 0), min(last + _EPOCHS - 1, len(heights) - 1)
        free[first : last + 1] = [False] * (last + 1 - first)
