"""Signals defined in continuous time, so that they can be sampled at any rate."""

from functools import cache

import numpy as np


def sine(hertz, amplitude=50.0, *, sfreq=256, seconds=10, channels=1):
    """One window, (1, channels, times), in µV."""
    times = np.arange(round(sfreq * seconds)) / sfreq
    return np.tile(amplitude * np.sin(2 * np.pi * hertz * times + 0.7), (1, channels, 1))


def background(*, sfreq=256, seconds=10, windows=2, channels=18, seed=0):
    """Sums of sine waves with a 1/f spectrum up to 40 Hz, about 30 µV rms."""
    return _background(sfreq, seconds, windows, channels, seed).copy()


@cache
def _background(sfreq, seconds, windows, channels, seed):
    rng = np.random.default_rng(seed)
    hertz = rng.uniform(0.5, 40, 400)
    phasors = rng.normal(size=(windows, channels, len(hertz), 2)) @ [1, 1j]
    times = np.arange(round(sfreq * seconds)) / sfreq
    return ((5 * phasors / hertz**0.5) @ np.exp(2j * np.pi * np.outer(hertz, times))).real


def named(stage, X):
    """The first window's output by name."""
    return dict(zip(stage.fit(X).get_feature_names_out(), stage.transform(X)[0], strict=True))
