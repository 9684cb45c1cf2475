"""Channels as a user holds them, brought to the montage's pairs by the reader's own rules."""

from functools import lru_cache

import numpy as np

from eegclf.features._signal import Signal
from eegclf.recordings import PAIRS, bipolar_derivations


def bipolar_names(ch_names: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the channels that `as_bipolar` gives."""
    return tuple(_derivations(ch_names)) or ch_names


def as_bipolar(signal: Signal) -> Signal:
    """The pairs that the channels give; the channels as they are, if they give too few."""
    pairs = _derivations(signal.ch_names)
    if not pairs:
        return signal
    n_windows, _, n_times = signal.windows.shape
    windows = np.zeros((n_windows, len(pairs), n_times), np.float32)
    # A sample that is not finite stays so, and `Signal` deals with it.
    with np.errstate(invalid="ignore", over="ignore"):
        for place, (plus, minus) in enumerate(pairs.values()):
            if plus is not None:
                windows[:, place] += signal.windows[:, plus]
            if minus is not None:
                windows[:, place] -= signal.windows[:, minus]
    return Signal(windows, signal.sfreq, bipolar_names(signal.ch_names))


@lru_cache
def _derivations(ch_names: tuple[str, ...]) -> dict[str, tuple[int | None, int | None]]:
    """Nothing for channels that are pairs already, or that give too few."""
    return {} if set(ch_names) <= set(PAIRS) else bipolar_derivations(ch_names)
