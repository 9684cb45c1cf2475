"""The general model's features: how strong and one-sided a rhythm is, and how it evolves."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from eegclf.features._base import Stage
from eegclf.features._channels import Mask, median, trusted_channels
from eegclf.features._measures import SUSTAINED_BANDS, log_trajectories, measure, sustained_power
from eegclf.features._seizure import (
    as_bipolar,
    common_rhythm,
    contrasts,
    excess_by_pair,
    map_names,
    power_map,
)
from eegclf.features._spectrum import TRACE_RATE, Floats, Signal

_MEASURED = (
    "relative_low_delta",
    "relative_high_delta",
    "relative_theta",
    "relative_alpha",
    "relative_beta",
    "slow_rhythm_energy",
    "fluctuation",
)
_OF_CHANNELS = (
    *_MEASURED,
    *(f"{band}_level" for band in SUSTAINED_BANDS),
    "lowest_level",
    "burstiness",
    "fast_modulation",
    "delta_peak",
    "theta_peak",
    "alpha_peak",
    "slow_persistence",
    "slow_constancy",
    "slow_evolution",
    "alpha_persistence",
)
_SIDED = ("slow_rhythm_energy", "delta_peak", "theta_peak", "fluctuation", "relative_theta")
_SUMMARY_NAMES = (
    *(f"mean {name}" for name in _OF_CHANNELS),
    *(f"{name}_asymmetry" for name in _SIDED),
    *(f"{band}_asymmetry" for band in SUSTAINED_BANDS[1:]),
    *(f"{band}_temporal_excess" for band in SUSTAINED_BANDS[1:]),
    "common_rhythm",
    *(f"common_{band}_{kind}" for band in ("slow", "alpha") for kind in ("fixed", "moving")),
)
N_RHYTHM = len(_SUMMARY_NAMES)
"""The number of columns before the map."""

# Hz. Peaks end below 16 Hz, where some amplifiers have a line that would give the site away.
_DELTA, _THETA, _ALPHA, _SLOW = (1.5, 4.0), (4.0, 7.5), (7.5, 13.5), (1.5, 7.5)
_HIGHEST_HZ = 15.0
_TREND_REACH_HZ = 2.0
# The temporal and the parasagittal chain, front to back: (2, 4) places in `PAIRS` for each side.
_LEFT, _RIGHT = np.array([[0, 1, 2, 3], [4, 5, 6, 7]]), np.array([[12, 13, 14, 15], [8, 9, 10, 11]])
# The frontal pairs hold the eyes' artefacts.
_CHAIN_WEIGHTS = np.array([0.5, 1, 1, 1], np.float32)


class RhythmFeatures(Stage):
    """The features of the `general` model: (n_windows, 181), whichever channels exist.

    The first 37 columns summarise all channels: level and spectral shape, how far peaks stand out
    of the spectrum, whether they stay or move, and how the two sides differ. They are the same for
    a window and its mirror image. The other 144 are the map of `SeizureFeatures`, and channels are
    treated as they are there.

    Parameters
    ----------
    sfreq : float, default=None
        In Hz. Needed for arrays; Epochs carry their own.
    ch_names : sequence of str, default=None
        The names of an array's channels. None takes 18 channels for the montage's pairs, in order.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> RhythmFeatures(sfreq=256).transform(X).shape
    (4, 181)
    """

    def __init__(
        self, *, sfreq: float | None = None, ch_names: Sequence[str] | None = None
    ) -> None:
        self.sfreq = sfreq
        self.ch_names = ch_names

    def _compute(self, signal: Signal) -> Floats:
        signal = as_bipolar(signal)
        trusted = trusted_channels(signal)
        shares = (trusted / trusted.sum(axis=1, keepdims=True)).astype(np.float32)
        levels, peaks = sustained_power(signal), _prominence(signal)
        channels = np.dstack(
            [
                measure(signal, _MEASURED),
                levels,
                _lowest_level(signal),
                *_fast_modulation(signal),
                *_peak_course(signal, peaks),
            ]
        )
        typical = median(levels, trusted)
        excess, placed = excess_by_pair(levels - typical[:, np.newaxis], trusted, signal)
        sided = channels[..., [_OF_CHANNELS.index(name) for name in _SIDED]]
        parts = [
            np.einsum("nc,ncv->nv", shares, channels),
            _chain_asymmetry(*excess_by_pair(sided, trusted, signal)),
            contrasts(excess[..., 1:], placed),
            common_rhythm(signal, trusted),
            *_common_peaks(signal, np.einsum("nc,ncfk->nfk", shares, peaks)),
            power_map(excess, typical),
        ]
        return np.hstack([part.reshape(len(trusted), -1) for part in parts])

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [*_SUMMARY_NAMES, *map_names(ch_names)]


def _lowest_level(signal: Signal) -> Floats:
    """The log10 µV² that four fifths of the frames reach, which no burst raises: (n, channels)."""
    levels = np.sort(log_trajectories(signal).mean(axis=-2))
    return levels[..., levels.shape[-1] // 5]


def _fast_modulation(signal: Signal) -> list[Floats]:
    """The named feature `burstiness`, and log10 of how deeply 2-8 Hz modulates 10-25 Hz."""
    envelope = np.abs(signal.resampled(10.0, 25.0, TRACE_RATE))
    modulation = Signal(envelope, TRACE_RATE, signal.ch_names)
    quick = modulation.band_power(2.0, 8.0)
    steady = np.square(envelope.mean(axis=-1)) + np.float32(0.1)
    return [np.log10(modulation.band_power(0.5, 2.0) / quick), np.log10(quick / steady)]


def _prominence(signal: Signal) -> Floats:
    """Each frame's log10 spectrum less its trend, to 15 Hz: (n, n_channels, n_frames, n_bins).

    A gain drops out of it, and so does most of any filter that is smooth over 4 Hz.
    """
    detrend = _detrending(float(signal.spectrum_hz[0]))
    spectra = np.log10(signal.spectrogram[..., : len(detrend)])
    return (spectra.reshape(-1, len(detrend)) @ detrend).reshape(spectra.shape)


@cache
def _detrending(step: float) -> Floats:
    """Takes from each bin of a log spectrum the power law that fits its neighbours."""
    hertz = np.arange(step, _HIGHEST_HZ + step / 2, step)
    matrix = np.eye(len(hertz), dtype=np.float32)
    for column, centre in enumerate(hertz):
        near = np.abs(hertz - centre) <= _TREND_REACH_HZ
        matrix[near, column] -= np.linalg.pinv(np.vander(np.log(hertz[near] / centre), 2))[1]
    return matrix


def _within(signal: Signal, peaks: Floats, band: tuple[float, float]) -> Floats:
    return peaks[..., slice(*np.searchsorted(signal.spectrum_hz, band))]


def _peak_course(signal: Signal, peaks: Floats) -> list[Floats]:
    """The height of each band's lasting peak, then how alike frames are: each (n, n_channels).

    An evolving rhythm makes neighbouring frames alike, and distant ones not. Alpha keeps its peak.
    """
    lasting, slow = peaks.mean(axis=-2), _within(signal, peaks, _SLOW)
    distant = _likeness(slow, 5)
    return [
        *(_within(signal, lasting, band).max(axis=-1) for band in (_DELTA, _THETA, _ALPHA)),
        _likeness(slow, 2),
        distant,
        _likeness(slow, 1) - distant,
        _likeness(_within(signal, peaks, _ALPHA), 2),
    ]


def _likeness(peaks: Floats, lag: int) -> Floats:
    """The mean product of frames `lag` apart; 0 in a window too short to have any."""
    later, earlier = peaks[..., lag:, :], peaks[..., :-lag, :]
    total: Floats = np.einsum("...fk,...fk->...", later, earlier)
    return total / max(1, later.shape[-2] * later.shape[-1])


def _common_peaks(signal: Signal, common: Floats) -> list[Floats]:
    """How strong the peaks are that channels share, (n, n_frames, n_bins): fixed, then moving."""
    bands = [_within(signal, common, band) for band in (_SLOW, _ALPHA)]
    spreads = [(band.mean(axis=1).var(axis=-1), band.var(axis=1).mean(axis=-1)) for band in bands]
    return [np.log10(spread + np.float32(1e-4)) for both in spreads for spread in both]


def _chain_asymmetry(values: Floats, placed: Mask) -> Floats:
    """Left against right in the chain where they differ more: (n, 18, n_values) to (n, n_values)."""
    weights = (placed[:, _LEFT] & placed[:, _RIGHT]) * _CHAIN_WEIGHTS
    # One pair alone is noisy, so it counts for less.
    weights /= weights.sum(axis=-1, keepdims=True).clip(min=1.5)
    chains = np.einsum("nhp,nhpv->nhv", weights, values[:, _LEFT] - values[:, _RIGHT])
    largest: Floats = np.abs(chains).max(axis=1)
    return largest
