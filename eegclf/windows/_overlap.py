"""Windows as views of one signal, so that the samples which they share are worked on once."""

from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from eegclf._core.arrays import Indices, Singles

Sample = TypeVar("Sample", bound=np.generic)


def windows_at(samples: NDArray[Sample], firsts: Indices, n_times: int) -> NDArray[Sample]:
    """The windows of (n_channels, n_samples) that start at `firsts`: (n, n_channels, n_times).

    Evenly spaced ones are a view that cannot be written to.
    """
    step = int(firsts[-1] - firsts[0]) // max(len(firsts) - 1, 1)
    if step < 0 or (firsts[1:] - firsts[:-1] != step).any():
        return np.stack([samples[:, first : first + n_times] for first in firsts])
    span = samples[:, firsts[0] : firsts[-1] + n_times]
    assert span.shape[1] == step * (len(firsts) - 1) + n_times  # Or the view would leave it.
    shape, strides = (len(firsts), len(span), n_times), (step * span.strides[1], *span.strides)
    return as_strided(span, shape, strides, writeable=False)


def distinct_pieces(windows: Singles, count: int, length: int) -> tuple[Singles, Indices]:
    """The first `count` pieces of `length` samples in each window, without those that they share.

    Gives a view, (n_runs, n_channels, n_pieces, length), and which pieces each window holds,
    (count, n_windows), numbered through all runs. Windows are one run if they are views of one
    signal that abut or overlap by whole pieces, and otherwise a run each.
    """
    n_windows, n_channels, _ = windows.shape
    lag, rest = divmod(windows.strides[0], length * windows.strides[2] or 1)
    if rest or not 0 < lag <= count or n_windows == 1:
        lag, runs = count, windows[..., : count * length]
    else:
        shape = 1, n_channels, ((n_windows - 1) * lag + count) * length
        runs = as_strided(windows, shape, windows.strides, writeable=False)
    index = np.arange(count)[:, None] + lag * np.arange(n_windows)
    return runs.reshape(len(runs), n_channels, runs.shape[2] // length, length), index
