"""A summary of all channels, then a map of where the power lies."""

import numpy as np

from eegclf._core.arrays import Flags, Singles
from eegclf.features._channels import quantile_names
from eegclf.features._measures import (
    SUSTAINED_BANDS,
    log_trajectories,
    measure,
    slow_autocorrelation,
    sustained_power,
)
from eegclf.features._scalp import (
    as_bipolar,
    contrasts,
    excess_by_pair,
    map_names,
    median,
    pool,
    power_map,
    trusted_channels,
)
from eegclf.features._spectrum import Signal
from eegclf.features._stage import BuiltInStage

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

    def _compute(self, signal: Signal) -> Singles:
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


def common_rhythm(signal: Signal, trusted: Flags) -> Singles:
    """The strength of a 2-8 Hz rhythm that the channels share; chance rhythms cancel: (n,)."""
    weights = (trusted / trusted.sum(axis=1, keepdims=True)).astype(np.float32)
    common = np.einsum("nc,ncsl->nsl", weights, slow_autocorrelation(signal))
    strength: Singles = np.log10(common.var(axis=-1).mean(axis=-1) + np.float32(1e-5))
    return strength


def _dips_and_surges(signal: Signal, trusted: Flags) -> Singles:
    """How far each band dips and surges in all channels at once, as at an onset: (n, 2, 4)."""
    change = log_trajectories(signal) - sustained_power(signal)[..., np.newaxis]
    n_windows, n_channels, n_bands, _ = change.shape
    common = median(change.reshape(n_windows, n_channels, -1), trusted)
    swings = np.quantile(common.reshape(n_windows, n_bands, -1), [0.1, 0.9], axis=-1)
    return np.asarray(swings, np.float32).swapaxes(0, 1)
