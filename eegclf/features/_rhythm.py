"""How strong and one-sided a rhythm is, and how it evolves."""

from collections.abc import Sequence

import numpy as np

from eegclf._core.arrays import Flags, Singles
from eegclf.features._measures import ALPHA, BETA, SUSTAINED_BANDS, THETA
from eegclf.features._scalp import (
    as_bipolar,
    chain_asymmetry,
    contrasts,
    excess_by_pair,
    map_names,
    median,
    power_map,
    trusted_channels,
)
from eegclf.features._spectrum import TRACE_RATE, Signal, detrending
from eegclf.features._stage import BuiltInStage
from eegclf.recordings import PAIRS

# Hz. Levels leave out what lies under 1 Hz, where amplifiers differ most.
_LEVEL_BANDS = ((1.0, 4.0), THETA, ALPHA, BETA)
_SHARE_BANDS = ((0.5, 2.0), (2.0, 4.0), THETA, ALPHA, BETA)
_OF_CHANNELS = (
    *(f"{band}_level" for band in SUSTAINED_BANDS),
    *(f"relative_{band}" for band in ("low_delta", "high_delta", "theta", "alpha", "beta")),
    "lowest_level",
    "level_change",
    "fast_bursts",
    "fast_modulation",
    "delta_peak",
    "theta_peak",
    "alpha_peak",
    "slow_persistence",
    "slow_constancy",
    "slow_evolution",
    "alpha_persistence",
)
_SIDED = ("slow_persistence", "delta_peak", "theta_peak", "level_change", "relative_theta")
_SUMMARY_NAMES = (
    *(f"mean {name}" for name in _OF_CHANNELS),
    *(f"{name}_asymmetry" for name in _SIDED),
    *(f"{band}_asymmetry" for band in SUSTAINED_BANDS[1:]),
    *(f"{band}_temporal_excess" for band in SUSTAINED_BANDS[1:]),
    *(f"common_{band}_{kind}" for band in ("slow", "alpha") for kind in ("fixed", "moving")),
)
N_RHYTHM = len(_SUMMARY_NAMES)
"""The number of columns before the map."""

# Hz. Peaks end below 16 Hz, where some amplifiers have a line that would give the site away.
_DELTA, _THETA, _ALPHA, _SLOW = (1.5, 4.0), (4.0, 7.5), (7.5, 13.5), (1.5, 7.5)


class RhythmFeatures(BuiltInStage):
    """Features of a rhythm: (n_windows, 179), whichever channels exist.

    The first 35 columns summarise all channels: level and spectral shape, how far peaks stand out
    of the spectrum, whether they stay or move, and how the two sides differ. They are the same for
    a window and its mirror image. The other 144 are a map like that of `SeizureFeatures`, and
    channels are treated as they are there.

    Parameters
    ----------
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> RhythmFeatures(sfreq=256).transform(X).shape
    (4, 179)
    """

    def _compute(self, signal: Signal) -> Singles:
        signal = as_bipolar(signal)
        course = np.log10(_band_powers(signal, signal.spectrogram, _LEVEL_BANDS))
        levels, peaks = np.einsum("ncfb->ncb", course) / course.shape[2], _prominence(signal)
        powers = _band_powers(signal, np.einsum("ncfk->nck", signal.spectrogram), _SHARE_BANDS)
        channels = np.dstack(
            [
                levels,
                np.log10(powers / powers.sum(axis=-1, keepdims=True)),
                *_steadiness(course),
                *_fast_modulation(signal),
                *_peak_course(signal, peaks),
            ]
        )
        trusted = trusted_channels(signal, levels)
        typical = median(levels, trusted)
        excess, placed = excess_by_pair(levels - typical[:, np.newaxis], trusted, signal)
        sided = channels[..., [_OF_CHANNELS.index(name) for name in _SIDED]]
        parts = [
            _mean(channels, trusted),
            chain_asymmetry(*excess_by_pair(sided, trusted, signal)),
            contrasts(excess[..., 1:], placed),
            *_common_peaks(_within(signal, peaks, _SLOW), trusted),
            *_common_peaks(_within(signal, peaks, _ALPHA), trusted),
            power_map(excess, typical),
        ]
        return np.hstack([part.reshape(len(trusted), -1) for part in parts])

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [*_SUMMARY_NAMES, *map_names(ch_names)]


def _mean(values: Singles, trusted: Flags) -> Singles:
    """Over each window's trusted channels: (n, n_channels, ...) becomes (n, ...)."""
    shares = (trusted / trusted.sum(axis=1, keepdims=True)).astype(np.float32)
    mean: Singles = np.einsum("nc,nc...->n...", shares, values)
    return mean


def _band_powers(signal: Signal, spectra: Singles, bands: Sequence[tuple[float, float]]) -> Singles:
    """Densities at `spectrum_hz`, (..., n_bins), summed into µV²: (..., n_bands)."""
    hertz, (low, high) = signal.spectrum_hz[:, np.newaxis], np.transpose(bands)
    widths = ((hertz >= low) & (hertz < high)) * hertz[0]
    powers: Singles = spectra.reshape(-1, len(hertz)) @ widths
    return powers.reshape(*spectra.shape[:-1], len(bands))


def _steadiness(course: Singles) -> list[Singles]:
    """Of log levels, (n, n_channels, n_frames, n_bands): their lower fifth, and mean change."""
    n_frames, n_bands = course.shape[2:]
    lowest = np.sort(np.einsum("ncfb->ncf", course))[..., n_frames // 5] / n_bands
    change = np.einsum("ncfb->nc", np.abs(np.diff(course, axis=2)))
    return [lowest, change / max(1, (n_frames - 1) * n_bands)]


def _fast_modulation(signal: Signal) -> list[Singles]:
    """log10 of the 10-25 Hz envelope's power at 0.5-2 Hz over that at 2-8 Hz; and of that's depth.

    Muscle comes in slow bursts, while a seizure's fast activity rides on each of its waves.
    """
    size = np.abs(signal.resampled(10.0, 25.0, TRACE_RATE))
    fours = size[..., : size.shape[-1] // 4 * 4].reshape(*size.shape[:-1], -1, 4)
    envelope: Singles = fours @ np.full(4, 0.25, np.float32)
    modulation = Signal(envelope, TRACE_RATE / 4, signal.ch_names)
    quick = modulation.band_power(2.0, 8.0)
    steady = np.square(envelope.mean(axis=-1)) + np.float32(0.1)
    return [np.log10(modulation.band_power(0.5, 2.0) / quick), np.log10(quick / steady)]


def _prominence(signal: Signal) -> Singles:
    """Each frame's log10 spectrum less its trend, to 15 Hz: (n, n_channels, n_frames, n_bins).

    A gain drops out of it, and so does most of any filter that is smooth over 4 Hz.
    """
    detrend = detrending(float(signal.spectrum_hz[0]))
    spectra = np.log10(signal.spectrogram[..., : len(detrend)])
    return (spectra.reshape(-1, len(detrend)) @ detrend).reshape(spectra.shape)


def _within(signal: Signal, peaks: Singles, band: tuple[float, float]) -> Singles:
    return peaks[..., slice(*np.searchsorted(signal.spectrum_hz, band))]


def _peak_course(signal: Signal, peaks: Singles) -> list[Singles]:
    """The height of each band's lasting peak, then how alike frames are: each (n, n_channels).

    An evolving rhythm makes neighbouring frames alike, and distant ones not. Alpha keeps its peak.
    """
    lasting, slow = np.einsum("ncfk->nck", peaks) / peaks.shape[2], _within(signal, peaks, _SLOW)
    distant = _likeness(slow, 5)
    return [
        *(_within(signal, lasting, band).max(axis=-1) for band in (_DELTA, _THETA, _ALPHA)),
        _likeness(slow, 2),
        distant,
        _likeness(slow, 1) - distant,
        _likeness(_within(signal, peaks, _ALPHA), 2),
    ]


def _likeness(peaks: Singles, lag: int) -> Singles:
    """The mean product of frames `lag` apart; 0 in a window too short to have any."""
    later, earlier = peaks[..., lag:, :], peaks[..., :-lag, :]
    total: Singles = np.einsum("...fk,...fk->...", later, earlier)
    return total / max(1, later.shape[-2] * later.shape[-1])


def _common_peaks(peaks: Singles, trusted: Flags) -> list[Singles]:
    """log10 of the strength of the peaks that channels share: fixed ones, then moving ones.

    Chance peaks cancel in the mean over channels, but less so over few. So the strength is that
    which 18 channels, as alike as these, would give.
    """
    lasting = np.einsum("ncfk->nck", peaks)[:, :, np.newaxis] / peaks.shape[2]
    count, strengths = trusted.sum(axis=1, dtype=np.float32), []
    for part in (lasting - lasting.mean(axis=-1, keepdims=True), peaks - lasting):
        flat = part.reshape(*trusted.shape, -1)
        own = _mean(np.einsum("nck,nck->nc", flat, flat), trusted) / flat.shape[-1]
        together = np.square(_mean(flat, trusted)).mean(axis=-1)
        shared = ((count * together - own) / (count - 1).clip(min=1)).clip(min=0)
        strengths.append(np.log10(shared + (own - shared) / len(PAIRS) + np.float32(1e-4)))
    return strengths
