"""The one spectral pass over a block of windows, and the views of it that features share.

The pass is a cosine transform of each whole window. Its coefficients lie 1 / (2 * duration) Hz
apart whatever the sampling rate, so filtering is a product, resampling is a crop, and nothing
after it depends on the amplifier. Unlike a Fourier transform it does not join a window's two
ends, so drift makes no step that would leak into every band.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, wraps
from math import ceil

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from eegclf._core.arrays import Singles
from eegclf.errors import InputError

POWER_FLOOR = 0.01
"""µV²/Hz, below the quietest living scalp EEG. It keeps logarithms and ratios finite."""

PASSBAND = (0.5, 25.0)
"""Hz. What time-domain features see: an export low-passed at 30 Hz still holds it."""

PASSBAND_FLOOR = POWER_FLOOR * (PASSBAND[1] - PASSBAND[0])
"""µV². The power of a flat trace."""

TRACE_RATE = 64
"""Hz. The rate of `Signal.trace`."""

CLINICAL_EDGES = (1.0, 4.0, 8.0, 13.0, 20.0, 30.0)
"""Hz. Delta, theta, alpha, and low and high beta."""

# What `detrending` covers, and the neighbours that it fits.
_HIGHEST_HZ = 15.0
_TREND_REACH_HZ = 2.0
_MAINS_HZ = (50.0, 60.0, 100.0, 120.0)
_MAINS_HALF_WIDTH_HZ = 2.0
_LARGEST_UV = 1e6


class Signal:
    """A block of windows, (n_windows, n_channels, n_times) in µV. Each view is computed once."""

    def __init__(self, windows: Singles, sfreq: float, ch_names: tuple[str, ...]) -> None:
        self.windows = windows
        self.sfreq = sfreq
        self.ch_names = ch_names
        # Rounded, so that a sample more or less changes no output's shape.
        self.duration = round(40 * windows.shape[-1] / sfreq) / 40
        self.views: dict[object, Singles] = {}

    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        """The frequency of each coefficient, in Hz: (n_times,)."""
        n_times = self.windows.shape[-1]
        hertz: NDArray[np.float64] = np.arange(n_times) * self.sfreq / (2 * n_times)
        return hertz

    @cached_property
    def coefficients(self) -> Singles:
        """Half of each cosine's amplitude, in µV, less mains: (n_windows, n_channels, n_times)."""
        windows = voltages(self.windows)
        centred = windows - windows[..., :1]  # A large offset would cost the others their digits.
        coefficients: Singles = fft.dct(centred, norm="forward", overwrite_x=True)
        coefficients[..., 0] = 0
        for mains in _MAINS_HZ:
            band = self._bins(mains - _MAINS_HALF_WIDTH_HZ, mains + _MAINS_HALF_WIDTH_HZ)
            coefficients[..., band] = 0
        return coefficients

    def band_power(self, low: float, high: float) -> Singles:
        """Power from `low` up to `high` Hz, floor included, in µV²: (n_windows, n_channels)."""
        self.require(high)
        band = self.coefficients[..., self._bins(low, high)]
        power: Singles = 2 * np.einsum("...k,...k->...", band, band)
        return power + np.float32(POWER_FLOOR * (high - low))

    def resampled(self, low: float, high: float, rate: float) -> Singles:
        """`low` to `high` Hz at `rate` Hz, in µV: (n_windows, n_channels, duration * rate)."""
        self.require(high)
        n_times = round(self.duration * rate)
        frequencies = self.frequencies[:n_times]
        # Sloped edges, since a sharp one would ring through the whole window.
        gain = _ramp((high - frequencies) / (0.1 * high))
        if low > 0:
            gain *= _ramp(frequencies / low - 0.5)
        kept = self.coefficients[..., :n_times] * gain
        trace: Singles = fft.idct(kept, n=n_times, norm="forward", overwrite_x=True)
        return trace

    def up_to(self, high: float) -> tuple[Singles, int]:
        """The windows in µV, at a low, even rate that leaves `high` Hz untouched; and that rate."""
        self.require(high)
        rate = 2 * (ceil(high) + 2)
        n_times = round(self.duration * rate)
        return fft.idct(self.coefficients[..., :n_times], n=n_times, norm="forward"), rate

    @cached_property
    def trace(self) -> Singles:
        """The passband at 64 Hz, in µV: (n_windows, n_channels, duration * 64)."""
        return self.resampled(*PASSBAND, TRACE_RATE)

    @cached_property
    def spectrum_hz(self) -> Singles:
        """The passband's frequencies in steps of 0.5 Hz; of 1 Hz in a window under 2 s."""
        step = 0.5 if self.duration >= 2 else 1.0
        return np.arange(step, PASSBAND[1], step, dtype=np.float32)

    @cached_property
    def spectrogram(self) -> Singles:
        """µV²/Hz at `spectrum_hz`, floor included: (n_windows, n_channels, n_frames, n_bins)."""
        length, bins = round(TRACE_RATE / self.spectrum_hz[0]), range(1, len(self.spectrum_hz) + 1)
        return self._by_channel(_frame_spectra(self.trace, TRACE_RATE, length, bins))

    @cached_property
    def spectrum(self) -> Singles:
        """Welch's estimate at `spectrum_hz`, in µV²/Hz: (n_windows, n_channels, n_bins)."""
        spectrum: Singles = self.spectrogram.mean(axis=-2)
        return spectrum

    def band_trajectories(self, edges: Sequence[float]) -> Singles:
        """Power in 1 s frames every 0.5 s, in µV²: (n_windows, n_channels, n_bands, n_frames)."""
        trace, rate = self.up_to(edges[-1])
        bins = range(int(edges[0]), ceil(edges[-1]))
        hertz = np.array(bins)[:, np.newaxis]
        # The bin at f Hz stands for f to f + 1 Hz; an edge between two bins shares one out.
        shares = np.minimum(hertz + 1, edges[1:]) - np.maximum(hertz, edges[:-1])
        bands = shares.T.clip(min=0).astype(np.float32) @ _frame_spectra(trace, rate, rate, bins)
        return self._by_channel(bands).swapaxes(-1, -2)

    def _by_channel(self, frames: Singles) -> Singles:
        """(n_frames, n, n_traces) as (n_windows, n_channels, n_frames, n), with no copy.

        NumPy keeps that order in memory, so its inner loops run over all traces, not a few bins.
        """
        return frames.reshape(*frames.shape[:2], *self.windows.shape[:2]).transpose(2, 3, 0, 1)

    def _bins(self, low: float, high: float) -> slice:
        return slice(*self.frequencies.searchsorted((low - 1e-6, high - 1e-6)))

    def require(self, hertz: float) -> None:
        """Raise InputError if the sampling rate is too low for this frequency."""
        if hertz > self.sfreq / 2:
            raise InputError(
                f"These features reach {hertz:g} Hz, but EEG sampled at {self.sfreq:g} Hz holds "
                f"nothing above {self.sfreq / 2:g} Hz. Choose lower bands or faster recordings."
            )


def shared(view: Callable[[Signal], Singles]) -> Callable[[Signal], Singles]:
    """Computes `view` once for a block, however many features ask for it."""

    @wraps(view)
    def cached(signal: Signal) -> Singles:
        if view not in signal.views:
            signal.views[view] = view(signal)
        return signal.views[view]

    return cached


def _frame_spectra(trace: Singles, rate: int, length: int, bins: range) -> Singles:
    """µV²/Hz in half-overlapping Hann frames, floor included: (n_frames, len(bins), n_traces)."""
    columns = trace.reshape(-1, trace.shape[-1]).T
    starts = range(0, len(columns) - length + 1, length // 2)
    density = np.empty((len(starts), len(bins), columns.shape[1]), np.float32)
    for frame, start in zip(density, starts, strict=True):
        # For frames this short, one matrix product is faster than as many FFTs.
        parts = _fourier_basis(rate, length, bins) @ columns[start : start + length]
        parts *= parts
        np.add(parts[: len(bins)], parts[len(bins) :], out=frame)
    density += np.float32(POWER_FLOOR)
    return density


@cache
def _fourier_basis(rate: int, length: int, bins: range) -> Singles:
    """Removes a frame's mean, tapers it and gives real, then imaginary parts: (2 bins, length)."""
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    basis = fft.rfft((np.eye(length) - 1 / length) * taper) * np.sqrt(2 / rate / (taper @ taper))
    return np.vstack([basis.real.T[bins], basis.imag.T[bins]]).astype(np.float32)


@cache
def detrending(step: float) -> Singles:
    """Takes from each bin of a log spectrum the power law that fits its neighbours."""
    hertz = np.arange(step, _HIGHEST_HZ + step / 2, step)
    matrix = np.eye(len(hertz), dtype=np.float32)
    for column, centre in enumerate(hertz):
        near = np.abs(hertz - centre) <= _TREND_REACH_HZ
        matrix[near, column] -= np.linalg.pinv(np.vander(np.log(hertz[near] / centre), 2))[1]
    return matrix


def _ramp(position: NDArray[np.float64]) -> Singles:
    """Rises smoothly from 0 to 1 as `position` does."""
    gain: Singles = (np.sin(np.pi / 2 * position.clip(0, 1)) ** 2).astype(np.float32)
    return gain


def are_voltages(samples: Singles) -> bool:
    """Whether all are finite, and under a volt."""
    with np.errstate(invalid="ignore", over="ignore"):  # One pass, which mostly settles it.
        small = np.vecdot(samples, samples).max() < _LARGEST_UV**2
    return bool(small or -_LARGEST_UV < samples.min() <= samples.max() < _LARGEST_UV)


def voltages(windows: Singles) -> Singles:
    """The windows, with its channel's mean in place of each sample that is no voltage."""
    if are_voltages(windows):
        return windows
    valid = np.abs(windows) < _LARGEST_UV
    windows = np.where(valid, windows, np.float32(0))
    count = valid.sum(axis=-1, keepdims=True, dtype=np.float32).clip(min=1)
    return np.where(valid, windows, windows.sum(axis=-1, keepdims=True) / count)
