"""Cutting a recording into windows, a block at a time."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Indices
from eegclf._core.checks import check_number
from eegclf.errors import InputError
from eegclf.recordings import Interval, Recording
from eegclf.recordings._header import TOLERANCE_S
from eegclf.recordings._stay import Stay
from eegclf.windows._overlap import windows_at
from eegclf.windows._table import Link

Windows: TypeAlias = NDArray[np.float32]


# Samples of all channels together in one block: 16 MB, or 15 minutes of 18 pairs at 256 Hz.
BLOCK_SAMPLES = 2**22
# Reading through a shorter pause between two windows costs less than starting another read.
_LONGEST_PAUSE_SAMPLES = 2**14


def window_starts(
    segments: Iterable[Interval], *, window: float = 10.0, step: float = 10.0
) -> NDArray[np.float64]:
    """The start of every window that fits into the segments.

    Windows begin at each segment's start and never leave their segment.

    Parameters
    ----------
    segments : iterable of (float, float)
        The start and end of each gapless part, in seconds, such as `Recording.segments`.
    window : float, default=10.0
        The length of a window, in seconds.
    step : float, default=10.0
        Seconds from one window's start to the next.

    Returns
    -------
    ndarray of shape (n_windows,)
        Seconds from the recording's start.

    Examples
    --------
    >>> window_starts([(0, 25), (100, 110)]).tolist()
    [0.0, 10.0, 100.0]
    """
    check_number("window", window)
    check_number("step", step)
    parts = (a + step * np.arange(n_windows(b - a, window, step)) for a, b in segments)
    return np.concatenate([np.empty(0), *parts], dtype=np.float64).round(9)


def cut_segments(
    segments: Iterable[Interval],
    *,
    window: float,
    step: float,
    recorded: Sequence[Interval] | None = None,
) -> pd.DataFrame:
    """The rows of a window table: `start`, `end`, `segment`, `link` and `position`.

    `segments` may be just some parts of the `recorded` ones.
    """
    pieces = list(segments)
    starts = window_starts(pieces, window=window, step=step)
    counts = [n_windows(end - start, window, step) for start, end in pieces]
    segment = np.repeat(np.arange(len(pieces), dtype=np.int32), counts)
    return window_rows(starts, segment, window, pieces, recorded or pieces)


def n_windows(seconds: float, window: float, step: float) -> int:
    """How many windows fit into gapless signal of this length."""
    return max(math.floor((seconds - window + TOLERANCE_S) / step) + 1, 0)


def window_rows(
    starts: NDArray[np.float64],
    segment: NDArray[np.int32],
    window: float,
    pieces: Sequence[Interval],
    recorded: Sequence[Interval],
) -> pd.DataFrame:
    """The table of windows in order of time, each in the one of `pieces` that `segment` names."""
    gaps = {(a[1], b[0]) for a, b in pairwise(recorded) if b[0] - a[1] > TOLERANCE_S}
    breaks = np.cumsum([0, *((a[1], b[0]) not in gaps for a, b in pairwise(pieces))])[segment]
    changes = [np.diff(numbers, prepend=-1) > 0 for numbers in (breaks, segment)]
    link = np.select(changes, [Link.BREAK, Link.GAP], Link.FOLLOWS).astype(np.int8)
    columns = {"start": starts, "end": starts + window, "segment": segment, "link": link}
    return pd.DataFrame(columns | {"position": np.arange(len(starts), dtype=np.int32)})


def by_file(stay: Stay, table: pd.DataFrame) -> list[pd.DataFrame]:
    """A stay's windows, each under the file in which it starts, and in that file's seconds."""
    edges = np.searchsorted(stay.locate(table["start"]), np.arange(len(stay.offsets) + 1))
    parts = (table.iloc[first:stop].reset_index(drop=True) for first, stop in pairwise(edges))
    return [
        own.assign(start=(own["start"] - offset).round(9), end=(own["end"] - offset).round(9))
        if offset
        else own
        for own, offset in zip(parts, stay.offsets, strict=True)
    ]


def file_windows(
    stay: Stay, index: int, *, window: float, step: float
) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """The `start` and `link` of one file's rows in `by_file`, without cutting the whole stay."""
    segments, offset = stay.segments, stay.offsets[index]
    stop = (*stay.offsets[index + 1 : index + 2], segments[-1][1])[0]
    starts, links = [np.empty(0)], [np.empty(0, np.int8)]
    for number in range(
        max(bisect_left(segments, (offset,)) - 1, 0), bisect_left(segments, (stop,))
    ):
        onset, end = segments[number]
        first, last = (max(math.ceil((t - onset - TOLERANCE_S) / step), 0) for t in (offset, stop))
        own = np.arange(first, min(last, n_windows(end - onset, window, step)))
        starts.append(((onset + step * own).round(9) - offset).round(9))
        links.append(
            np.where(own, Link.FOLLOWS, _link_to(segments, number, window)).astype(np.int8)
        )
    return np.concatenate(starts), np.concatenate(links)


def _link_to(segments: Sequence[Interval], number: int, window: float) -> Link:
    """How a segment comes after the last one that holds a window."""
    for earlier in range(number - 1, -1, -1):
        onset, end = segments[earlier]
        if segments[earlier + 1][0] - end <= TOLERANCE_S:
            break
        if end - onset >= window - TOLERANCE_S:
            return Link.GAP
    return Link.BREAK


def iter_windows(
    recording: Recording,
    starts: ArrayLike,
    *,
    window: float = 10.0,
    pairs: Sequence[str] | None = None,
    chunk: int | None = None,
) -> Iterator[Windows]:
    """Read windows a block at a time, so that a long recording never sits in memory.

    Parameters
    ----------
    recording : Recording
        From `open_recording`.
    starts : array-like of shape (n_windows,)
        Each window's start, in seconds.
    window : float, default=10.0
        The length of a window, in seconds.
    pairs : sequence of str, default=None
        The channels to read, in this order. None reads all of `recording.pairs`.
    chunk : int, default=None
        The most windows in a block. None takes as many as fill 16 MB.

    Yields
    ------
    ndarray of shape (n, n_pairs, n_times)
        The next windows, in float32 µV.
    """
    for block in window_views(recording, starts, window, pairs, chunk):
        yield np.require(block, requirements=["C_CONTIGUOUS", "WRITEABLE"])


def window_views(
    recording: Recording,
    starts: ArrayLike,
    window: float,
    pairs: Sequence[str] | None = None,
    chunk: int | None = None,
) -> Iterator[Windows]:
    """As `iter_windows`, for those who only read the blocks: these may be views."""
    n_pairs, n_times = _window_shape(recording, window, pairs)
    if chunk is None:
        chunk = max(BLOCK_SAMPLES // (n_pairs * n_times), 1)
    if chunk < 1:
        raise InputError(f"A chunk must hold at least one window, not {chunk}.")
    firsts, read = recording._signal.locate(starts, n_times), recording._signal.read
    for offset in range(0, len(firsts), chunk):
        wanted = firsts[offset : offset + chunk]
        runs = list(_neighbours(wanted, n_times, BLOCK_SAMPLES // n_pairs))
        parts = (
            windows_at(read(int(run[0]), int(run[-1]) + n_times, pairs), run - run[0], n_times)
            for run in runs
        )
        yield next(parts) if len(runs) == 1 else _gathered(parts, (len(wanted), n_pairs, n_times))


def read_windows(
    recording: Recording,
    starts: ArrayLike | None = None,
    *,
    window: float = 10.0,
    pairs: Sequence[str] | None = None,
) -> Windows:
    """Read windows into one array.

    Parameters
    ----------
    recording, window, pairs
        As for `iter_windows`.
    starts : array-like of shape (n_windows,), default=None
        Each window's start, in seconds. None cuts the whole recording, without overlap.

    Returns
    -------
    ndarray of shape (n_windows, n_pairs, n_times)
        In float32 µV.
    """
    if starts is None:
        starts = window_starts(recording.segments, window=window, step=window)
    shape = (np.size(starts), *_window_shape(recording, window, pairs))
    return _gathered(window_views(recording, starts, window, pairs), shape)


def _gathered(blocks: Iterable[Windows], shape: tuple[int, ...]) -> Windows:
    """As `np.concatenate`, without holding all blocks at once."""
    windows, filled = np.empty(shape, dtype=np.float32), 0
    for block in blocks:
        windows[filled : filled + len(block)] = block
        filled += len(block)
    return windows


def _window_shape(
    recording: Recording, window: float, pairs: Sequence[str] | None
) -> tuple[int, int]:
    check_number("window", window)
    n_times = round(window * recording.sfreq)
    if n_times < 1:
        raise InputError(
            f"{recording.name}: a window of {window:g} s holds no sample at "
            f"{recording.sfreq:g} Hz. Choose a longer window."
        )
    return len(recording._signal.select(pairs)), n_times


def _neighbours(firsts: Indices, n_times: int, longest: int) -> Iterator[Indices]:
    """Runs of starts that one read of at most `longest` samples (or one window) serves."""
    begin, starts = 0, firsts.tolist()
    for index in range(1, len(starts)):
        advance = starts[index] - starts[index - 1]
        span = starts[index] + n_times - starts[begin]
        if not 0 <= advance <= n_times + _LONGEST_PAUSE_SAMPLES or span > longest:
            yield firsts[begin:index]
            begin = index
    yield firsts[begin:]
