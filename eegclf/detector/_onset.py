"""When and where a seizure began, found by walking back from its alarm.

A model needs several seconds of a seizure, and so alarms on what it has grown into. This looks for
the moment at which the EEG left its earlier course, and needs no model.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from eegclf._core.arrays import Floats, Singles
from eegclf.detector._explain import leading_channels
from eegclf.features._spectrum import voltages
from eegclf.windows import Windows, usable_windows
from eegclf.windows._table import ROUNDING_S

LOOKBACK_S = 60.0
"""How far before an alarm its onset is looked for."""

# These were chosen on the seizures of benchmarks/onsets.py.
_BAND_EDGES_HZ = (2, 4, 8, 13, 25)
# The baseline is all but the last seconds, or else the first ones.
_LAST_S, _FIRST_S, _LEAST_BASELINE_S = 25, 20, 5
_LEAST_SPREAD = 1.0  # of a band's log power, from second to second
_FEW = 2  # of all channels' bands: a focal onset may show in no more
# A second has changed if it has half the change of the alarm's window, kept within these spreads.
_CHANGED = (0.5, 1.5)
# Channels lead by their rise in 4-13 Hz. Delta is left out for its blinks, and beta for its muscle.
_LEADING_BANDS, _LEADING_S, _STANDS_OUT = slice(1, 3), 5, 1.5


class Past(NamedTuple):
    """A window up to an alarm's first: its start, and (n_channels, n_times) µV of these `pairs`."""

    start: float
    samples: Windows
    sfreq: float
    pairs: tuple[str, ...]


def lookback_starts(start: float, since: float, window: float) -> Floats:
    """The starts of windows that abut, back from `start`, in a signal that began at `since`."""
    earlier = int((min(start - since, LOOKBACK_S) + ROUNDING_S) // window)
    return np.asarray(start - window * np.arange(earlier + 1)).round(9)


def find_onset(past: Sequence[Past]) -> tuple[float, tuple[str, ...]]:
    """The onset and its leading channels, from the windows at `lookback_starts`.

    It is NaN, with no channels, if too little EEG comes before the alarm or none of it differs.
    """
    first, *earlier = past
    alike = takewhile(lambda one: one.pairs == first.pairs, earlier)
    usable = [
        usable_windows([one.samples for one in own], sfreq)
        for sfreq, own in groupby(alike, lambda one: one.sfreq)
    ]
    windows = past[int(np.concatenate([*usable, [False]]).argmin()) :: -1]
    powers = [_log_power(one.samples, one.sfreq) for one in windows]
    power, n_alarm = np.concatenate(powers), len(powers[-1])
    n_baseline = min(max(len(power) - _LAST_S, _FIRST_S), len(power) - n_alarm)
    if n_baseline < _LEAST_BASELINE_S:
        return math.nan, ()
    rise = power - np.median(power[:n_baseline], axis=0)
    # A seizure's first seconds may lie in the baseline's end, and must not widen the spread.
    rise /= np.maximum(power[: min(n_baseline, _FIRST_S)].std(axis=0), _LEAST_SPREAD)
    # Over two seconds, and in either direction, since a seizure can begin by flattening.
    lasting = np.abs(rise + np.vstack([rise[1:], rise[-1:]])) / 2
    change = np.sort(lasting.reshape(len(rise), -1))[:, -_FEW:].mean(axis=1)
    change -= np.median(change[:n_baseline])
    # Each second votes for having changed, or against. A loud artefact gets no more than one vote.
    votes = np.clip(change - np.clip(np.median(change[-n_alarm:]) / 2, *_CHANGED), -1, 1)
    since = np.cumsum(votes[::-1])[::-1].round(3)
    at = _LEAST_BASELINE_S + int(since[_LEAST_BASELINE_S:].argmax())
    if since[at] <= 0:
        return math.nan, ()
    times = np.concatenate(
        [w.start + np.arange(len(p)) for w, p in zip(windows, powers, strict=True)]
    )
    early = np.median(rise[at : at + _LEADING_S, :, _LEADING_BANDS], axis=0)
    excess = (early - np.median(early, axis=0)).max(axis=1)
    leading = leading_channels(first.pairs, np.where(excess > _STANDS_OUT, excess, 0.0))
    return round(float(times[at]), 9), leading


def _log_power(window: Windows, sfreq: float) -> Floats:
    """Of each whole second of (n_channels, n_times) µV: (n_seconds, n_channels, n_bands)."""
    length = round(sfreq)
    seconds = max(window.shape[1] // length, 1)
    frames = voltages(window)[:, : seconds * length].reshape(len(window) * seconds, -1)
    power = np.abs((frames @ _waves(frames.shape[1], length)).view(np.complex64)) ** 2
    bands = np.add.reduceat(power, _BAND_EDGES_HZ[:-1], axis=1)
    return np.asarray(
        np.log(bands + 0.01, dtype=float).reshape(len(window), seconds, -1).swapaxes(0, 1)
    )


@lru_cache
def _waves(n_times: int, length: int) -> Singles:
    """Removes a frame's mean, tapers it, and gives both parts of each hertz: (n_times, 2 * 25)."""
    turns = np.outer(np.arange(n_times), np.arange(_BAND_EDGES_HZ[-1])) / length
    waves = np.exp(-2j * np.pi * turns) * np.hanning(n_times)[:, None] / length
    waves[:, length // 2 + 1 :] = 0
    return np.asarray((waves - waves.mean(axis=0)).view(float), np.float32)
