"""A summary of all channels, then a map of where the power lies."""

from functools import lru_cache

import numpy as np

from eegclf.features._base import BuiltInStage
from eegclf.features._channels import (
    Mask,
    median,
    mirror_channels,
    pool,
    quantile_names,
    trusted_channels,
)
from eegclf.features._measures import (
    SUSTAINED_BANDS,
    log_trajectories,
    measure,
    slow_autocorrelation,
    sustained_power,
)
from eegclf.features._spectrum import Floats, Signal
from eegclf.recordings import PAIRS
from eegclf.recordings._montage import bipolar_derivations

_POOLED = (
    "relative_low_delta",
    "relative_high_delta",
    "relative_theta",
    "relative_alpha",
    "relative_beta",
    "rhythmicity",
    "slow_rhythm_peak",
    "slow_rhythm_energy",
    "peakiness",
    "fluctuation",
    "burstiness",
    "kurtosis",
)
_QUANTILES = (0.2, 0.5, 0.8)
# Delta is left out of levels and contrasts: blinks and post-seizure slowing rule it.
_FAST_BANDS = SUSTAINED_BANDS[1:]
_SUMMARY_NAMES = (
    *quantile_names(_POOLED, _QUANTILES),
    "common_rhythm",
    *(f"{band}_{swing}" for swing in ("dip", "surge") for band in SUSTAINED_BANDS),
    *(f"{band}_level" for band in _FAST_BANDS),
    *(f"{band}_asymmetry" for band in _FAST_BANDS),
    *(f"{band}_temporal_excess" for band in _FAST_BANDS),
)
N_SUMMARY = len(_SUMMARY_NAMES)
"""The number of columns before the map."""

# In log10 µV². However loud one pair is, it moves its place on the map by no more than this.
_LARGEST_EXCESS = 0.5
_LEFT, _RIGHT = mirror_channels(PAIRS)
_TEMPORAL = np.array([any(digit in pair for digit in "78") for pair in PAIRS])
_PARASAGITTAL = np.array([any(digit in pair for digit in "34") for pair in PAIRS])


class SeizureFeatures(BuiltInStage):
    """Pooled named features, and a map: (n_windows, 198), whichever channels exist.

    The first 54 columns summarise all channels: spectral shape, rhythm, steadiness, asymmetry and,
    in three columns only, amplitude. The other 144 map band power over the 18 pairs, relative to
    the window's own median. A pair that is missing, flat or on a loose electrode counts as typical.

    Electrodes with 10-20 names are turned into the pairs first, as when a file is read. Where most
    channels are neither, the map ranks them instead of placing them.

    Parameters
    ----------
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> SeizureFeatures(sfreq=256).transform(X).shape
    (4, 198)
    """

    def _compute(self, signal: Signal) -> Floats:
        signal = as_bipolar(signal)
        trusted = trusted_channels(signal)
        typical = median(sustained_power(signal), trusted)
        excess, placed = excess_by_pair(
            sustained_power(signal) - typical[:, np.newaxis], trusted, signal
        )
        parts = [
            pool(measure(signal, _POOLED), trusted, _QUANTILES),
            common_rhythm(signal, trusted),
            _dips_and_surges(signal, trusted),
            typical[:, 1:],
            contrasts(excess[..., 1:], placed),
            power_map(excess, typical),
        ]
        return np.hstack([part.reshape(len(trusted), -1) for part in parts])

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [*_SUMMARY_NAMES, *map_names(ch_names)]


def map_names(ch_names: tuple[str, ...]) -> list[str]:
    """The names of the columns of `power_map`."""
    ranks = [f"rank{rank + 1}" for rank in range(len(PAIRS))]
    places = PAIRS if _montage_positions(tuple(_derivations(ch_names)) or ch_names) else ranks
    columns = [f"{band}_{kind}" for kind in ("excess", "share") for band in SUSTAINED_BANDS]
    return [f"{place} {column}" for place in places for column in columns]


def common_rhythm(signal: Signal, trusted: Mask) -> Floats:
    """The strength of a 2-8 Hz rhythm that the channels share; chance rhythms cancel: (n,)."""
    weights = (trusted / trusted.sum(axis=1, keepdims=True)).astype(np.float32)
    common = np.einsum("nc,ncsl->nsl", weights, slow_autocorrelation(signal))
    strength: Floats = np.log10(common.var(axis=-1).mean(axis=-1) + np.float32(1e-5))
    return strength


def _dips_and_surges(signal: Signal, trusted: Mask) -> Floats:
    """How far each band dips and surges in all channels at once, as at an onset: (n, 2, 4)."""
    change = log_trajectories(signal) - sustained_power(signal)[..., np.newaxis]
    n_windows, n_channels, n_bands, _ = change.shape
    common = median(change.reshape(n_windows, n_channels, -1), trusted)
    swings = np.quantile(common.reshape(n_windows, n_bands, -1), [0.1, 0.9], axis=-1)
    return np.asarray(swings, np.float32).swapaxes(0, 1)


def excess_by_pair(excess: Floats, trusted: Mask, signal: Signal) -> tuple[Floats, Mask]:
    """Excess power in the montage's order, (n, 18, 4), and a mask of the trusted pairs, (n, 18).

    Channels that are not the montage's pairs give 18 quantiles instead, highest first.
    """
    placed = np.zeros((len(excess), len(PAIRS)), bool)
    positions = _montage_positions(signal.ch_names)
    if not positions:
        return pool(excess, trusted, np.linspace(1, 0, len(PAIRS)).tolist()), placed
    places, channels = list(positions), list(positions.values())
    placed[:, places] = trusted[:, channels]
    values = np.zeros((*placed.shape, excess.shape[-1]), np.float32)
    values[:, places] = excess[:, channels]
    return values * placed[..., np.newaxis], placed


@lru_cache
def _montage_positions(ch_names: tuple[str, ...]) -> dict[int, int]:
    """Each pair's position among the channels; nothing if most channels are not pairs."""
    names = [name.casefold() for name in ch_names]
    pairs = [pair.casefold() for pair in PAIRS]
    positions = {place: names.index(pair) for place, pair in enumerate(pairs) if pair in names}
    return positions if 2 * len(positions) >= min(len(names), len(PAIRS)) else {}


def contrasts(excess: Floats, placed: Mask) -> Floats:
    """The size of the left-right difference, then temporal less parasagittal chains: (n, 6)."""
    sides = median(excess[:, _LEFT] - excess[:, _RIGHT], placed[:, _LEFT] & placed[:, _RIGHT])
    chains = median(excess, placed & _TEMPORAL) - median(excess, placed & _PARASAGITTAL)
    # With one kind of chain they are 0 but for rounding, which scaling would blow up.
    return np.hstack([np.abs(sides), np.where(np.abs(chains) < 1e-6, 0, chains)])


def power_map(excess: Floats, typical: Floats) -> Floats:
    """Each place's power against the same band elsewhere, then against all bands: (n, 18, 8)."""
    bounded = _LARGEST_EXCESS * np.tanh(excess / _LARGEST_EXCESS)
    shares = typical - np.log10((10**typical).sum(axis=-1, keepdims=True))
    return np.concatenate([bounded, bounded + shares[:, np.newaxis]], axis=-1)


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
    return Signal(windows, signal.sfreq, tuple(pairs))


@lru_cache
def _derivations(ch_names: tuple[str, ...]) -> dict[str, tuple[int | None, int | None]]:
    """Nothing for channels that are pairs already, or that give too few."""
    return {} if set(ch_names) <= set(PAIRS) else bipolar_derivations(ch_names)
