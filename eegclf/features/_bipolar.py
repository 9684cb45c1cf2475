"""Channels as a user holds them, brought to the montage's pairs by the reader's own rules."""

from functools import lru_cache

import numpy as np

from eegclf.errors import InputError
from eegclf.features._signal import Signal
from eegclf.recordings import PAIRS, SFREQ_LIMITS, Channel, Derivation, ReadOptions, choose_montage


def bipolar_names(ch_names: tuple[str, ...]) -> tuple[str, ...]:
    """The names of the channels that `as_bipolar` gives."""
    return tuple(pair.name for pair in _derivations(ch_names)) or ch_names


def as_bipolar(signal: Signal) -> Signal:
    """The pairs that the channels give; the channels as they are, if they give too few."""
    pairs = _derivations(signal.ch_names)
    if not pairs:
        return signal
    n_windows, _, n_times = signal.windows.shape
    windows = np.zeros((n_windows, len(pairs), n_times), np.float32)
    # A sample that is not finite stays so, and `Signal` deals with it.
    with np.errstate(invalid="ignore", over="ignore"):
        for place, pair in enumerate(pairs):
            if pair.plus is not None:
                windows[:, place] += signal.windows[:, pair.plus]
            if pair.minus is not None:
                windows[:, place] -= signal.windows[:, pair.minus]
    return Signal(windows, signal.sfreq, bipolar_names(signal.ch_names))


@lru_cache
def _derivations(ch_names: tuple[str, ...]) -> tuple[Derivation, ...]:
    """Nothing for channels that are pairs already, or that give too few."""
    if set(ch_names) <= set(PAIRS):
        return ()
    # Only the labels matter here, so any readable rate will do.
    channels = [Channel(name, "uV", SFREQ_LIMITS[0]) for name in ch_names]
    try:
        return choose_montage(channels, ReadOptions()).derivations
    except InputError:
        return ()
