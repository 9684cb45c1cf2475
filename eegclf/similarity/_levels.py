"""What likeness compares: each pair's power in five bands, two seconds at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats
from eegclf.features._spectrum import CLINICAL_EDGES as EDGES
from eegclf.features._spectrum import POWER_FLOOR, Signal
from eegclf.recordings import Recording
from eegclf.similarity._look import Look
from eegclf.windows import usable_windows, window_starts
from eegclf.windows._cutting import window_views

Levels = NDArray[np.float32]

EPOCH_S = 2.0


def epoch_levels(recording: Recording, starts: Floats) -> Iterator[Levels]:
    """log10 µV² in blocks of (n_epochs, n_pairs, n_bands); NaN for an unusable epoch.

    A flat pair takes the mean of the others, so that it makes nothing alike or unlike.
    """
    for epochs in window_views(recording, starts, EPOCH_S):
        signal = Signal(epochs, recording.sfreq, tuple(recording.pairs))
        power = signal.band_trajectories(EDGES)
        alive = power.sum(axis=2).mean(axis=-1) > 2 * POWER_FLOOR * (EDGES[-1] - EDGES[0])
        levels, alive = np.log10(power).mean(axis=-1), alive[..., np.newaxis]
        others = (levels * alive).sum(axis=1, keepdims=True) / alive.sum(1, keepdims=True).clip(1)
        levels = np.where(alive, levels, others).astype(np.float32)
        levels[~usable_windows(epochs, recording.sfreq)] = np.nan
        yield levels


def look_of(recording: Recording, start: float, end: float) -> Look:
    """The mean levels of a gapless stretch's usable epochs."""
    blocks = epoch_levels(recording, window_starts([(start, end)], window=EPOCH_S, step=EPOCH_S))
    usable = [epoch for block in blocks for epoch in block if not np.isnan(epoch).any()]
    return Look.of(recording.pairs, np.mean(usable, axis=0, dtype=float)) if usable else Look()
