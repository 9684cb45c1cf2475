"""The named features of one channel. Adding one is one function and one line in `NAMED_FEATURES`.

Each takes a `Signal` and returns (n_windows, n_channels). All see 0.5-25 Hz only. What ranges over
orders of magnitude is given as log10, so that distances mean something.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from eegclf._core.arrays import Singles
from eegclf.features._spectrum import PASSBAND, PASSBAND_FLOOR, TRACE_RATE, Signal, shared

DELTA, THETA, ALPHA, BETA = (0.5, 4.0), (4.0, 8.0), (8.0, 13.0), (13.0, 25.0)

SUSTAINED_BANDS = ("delta", "theta", "alpha", "beta")

# Most seizure rhythms lie here, and the alpha rhythm of a resting adult does not.
_SLOW_BAND = (2.0, 8.0)
_SLOW_RATE = 32
# A seizure's frequency drifts, so it is periodic only over a few seconds.
_STRETCH_S = 3.3
_SHORTEST_LAG_S = 0.25
_PEAK_NEIGHBOURS = 3


@shared
def log_trajectories(signal: Signal) -> Singles:
    """log10 µV² in the `SUSTAINED_BANDS`: (n_windows, n_channels, 4, n_frames)."""
    return np.log10(signal.band_trajectories((1.0, *THETA, *BETA)))


@shared
def sustained_power(signal: Signal) -> Singles:
    """Mean log10 µV² over frames, which a blink hardly moves: (n_windows, n_channels, 4)."""
    mean: Singles = log_trajectories(signal).mean(axis=-1)
    return mean


def power(signal: Signal, band: tuple[float, float] = PASSBAND) -> Singles:
    """Power in the band, in log10 µV²."""
    return np.log10(signal.band_power(*band))


def relative_power(signal: Signal, band: tuple[float, float]) -> Singles:
    """log10 of the band's share of the power."""
    return power(signal, band) - power(signal)


def line_length(signal: Signal) -> Singles:
    """Distance travelled by the trace, in log10 µV per second."""
    travelled: Singles = np.abs(np.diff(signal.trace)).mean(axis=-1) * TRACE_RATE
    logarithm: Singles = np.log10(travelled + np.float32(TRACE_RATE * PASSBAND_FLOOR**0.5))
    return logarithm


def hjorth_mobility(signal: Signal) -> Singles:
    """The root-mean-square frequency, in log10 Hz. Hjorth's activity is `power`."""
    return np.log10(np.sqrt(_moment(signal, 2)))


def hjorth_complexity(signal: Signal) -> Singles:
    """log10 of the slope's mobility over the trace's: 0 for a sine wave."""
    return np.log10(np.sqrt(_moment(signal, 4)) / _moment(signal, 2))


def spectral_entropy(signal: Signal) -> Singles:
    """How evenly power is spread over frequency: near 0 for a sine wave, 1 for white noise."""
    shares = _shares(signal)
    entropy: Singles = -(shares * np.log(shares)).sum(axis=-1) / np.float32(
        np.log(shares.shape[-1])
    )
    return entropy


def spectral_edge(signal: Signal) -> Singles:
    """The frequency below which 90% of the power lies, in Hz."""
    shares = _shares(signal)
    # Whole bins under the edge, and the right part of the one that holds it.
    bins = ((0.9 - shares.cumsum(axis=-1)) / shares + 1).clip(0, 1).sum(axis=-1)
    step = signal.spectrum_hz[1] - signal.spectrum_hz[0]
    edge: Singles = signal.spectrum_hz[0] + (bins - 0.5) * step
    return edge


def kurtosis(signal: Signal) -> Singles:
    """log10 of the kurtosis over a Gaussian's: below 0 for steady rhythms, above for transients."""
    squares = np.square(signal.trace)
    fourth = np.square(squares).mean(axis=-1) + 3 * PASSBAND_FLOOR**2
    ratio: Singles = fourth / (3 * (np.square(squares.mean(axis=-1)) + PASSBAND_FLOOR**2))
    return np.log10(ratio)


def fluctuation(signal: Signal) -> Singles:
    """Mean change of log10 band power from one second to the next: small in a steady rhythm."""
    bands = log_trajectories(signal)
    changes = np.abs(bands[..., 2:] - bands[..., :-2]).reshape(*bands.shape[:2], -1)
    mean: Singles = changes.sum(axis=-1) / max(1, changes.shape[-1])
    return mean


@shared
def _shares(signal: Signal) -> Singles:
    shares: Singles = signal.spectrum / signal.spectrum.sum(axis=-1, keepdims=True)
    return shares


def _moment(signal: Signal, order: int) -> Singles:
    moment: Singles = (_shares(signal) * signal.spectrum_hz**order).sum(axis=-1)
    return moment


def rhythmicity(signal: Signal) -> Singles:
    """The autocorrelation's highest peak past its first zero, up to 1 s: 1 if periodic."""
    correlation = _autocorrelation(signal.trace, TRACE_RATE)
    past_zero = np.logical_or.accumulate(correlation < 0, axis=-1)
    peak: Singles = (correlation * past_zero).max(axis=-1)
    return peak


@shared
def slow_autocorrelation(signal: Signal) -> Singles:
    """Of 2-8 Hz, at lags of 0.25-1 s: (n_windows, n_channels, n_stretches, n_lags)."""
    trace = signal.resampled(*_SLOW_BAND, _SLOW_RATE)
    count = max(1, round(signal.duration / _STRETCH_S))
    length = trace.shape[-1] // count
    stretches = trace[..., : count * length].reshape(*trace.shape[:2], count, length)
    return _autocorrelation(stretches, _SLOW_RATE)[..., round(_SHORTEST_LAG_S * _SLOW_RATE) :]


def slow_rhythm_peak(signal: Signal) -> Singles:
    """The highest autocorrelation of 2-8 Hz, averaged over stretches of about 3 s."""
    peak: Singles = slow_autocorrelation(signal).max(axis=-1).mean(axis=-1)
    return peak


def slow_rhythm_energy(signal: Signal) -> Singles:
    """log10 of the mean square of that autocorrelation: -0.3 for a sine wave."""
    energy: Singles = np.square(slow_autocorrelation(signal)).mean(axis=(-2, -1))
    logarithm: Singles = np.log10(energy + np.float32(1e-4))
    return logarithm


def peakiness(signal: Signal) -> Singles:
    """log10 of how far the log spectrum at 2-8 Hz strays from its own running mean."""
    hertz = signal.spectrum_hz
    inside = np.flatnonzero((hertz >= _SLOW_BAND[0]) & (hertz < _SLOW_BAND[1]))
    spectrum = np.log10(signal.spectrogram[..., : inside[-1] + _PEAK_NEIGHBOURS + 1]).mean(axis=-2)
    near = np.abs(np.arange(spectrum.shape[-1])[:, np.newaxis] - inside) <= _PEAK_NEIGHBOURS
    running = spectrum @ (near / near.sum(axis=0)).astype(np.float32)
    spread: Singles = (spectrum[..., inside] - running).std(axis=-1)
    logarithm: Singles = np.log10(spread + np.float32(0.01))
    return logarithm


def burstiness(signal: Signal) -> Singles:
    """log10 of the 10-25 Hz envelope's power at 0.5-2 Hz over that at 2-8 Hz.

    High for bursts of muscle, low where fast activity rides on every wave of a seizure's rhythm.
    """
    envelope = np.abs(signal.resampled(10.0, 25.0, TRACE_RATE))
    modulation = Signal(envelope, TRACE_RATE, signal.ch_names)
    ratio: Singles = np.log10(modulation.band_power(0.5, 2.0) / modulation.band_power(*_SLOW_BAND))
    return ratio


def _autocorrelation(trace: Singles, rate: int) -> Singles:
    """Along the last axis, at lags up to 1 s or half the trace: (..., n_lags)."""
    n_times = trace.shape[-1]
    n_lags = min(rate, n_times // 2) + 1
    size = fft.next_fast_len(n_times + n_lags, real=True)
    parts = fft.rfft(trace, size).view(np.float32).reshape(-1, size // 2 * 2 + 2)
    parts *= parts
    products = _lag_basis(n_times, n_lags, size) @ (parts[:, ::2] + parts[:, 1::2]).T
    products /= products[0] + PASSBAND_FLOOR
    correlation: Singles = products.T.reshape(*trace.shape[:-1], n_lags)
    return correlation


@lru_cache(maxsize=8)
def _lag_basis(n_times: int, n_lags: int, size: int) -> Singles:
    """From a power spectrum to each lag's mean product: (n_lags, size // 2 + 1).

    So few lags cost less than a whole inverse transform.
    """
    lags, bins = np.ogrid[:n_lags, : size // 2 + 1]
    mirrored = np.where(2 * bins % size, 2, 1)
    basis = mirrored * np.cos(2 * np.pi * lags * bins / size) / (size * (n_times - lags))
    return np.asarray(basis, np.float32)


NAMED_FEATURES: dict[str, Callable[[Signal], Singles]] = {
    "power": power,
    "delta_power": partial(power, band=DELTA),
    "theta_power": partial(power, band=THETA),
    "alpha_power": partial(power, band=ALPHA),
    "beta_power": partial(power, band=BETA),
    "relative_delta": partial(relative_power, band=DELTA),
    "relative_low_delta": partial(relative_power, band=(0.5, 2.0)),
    "relative_high_delta": partial(relative_power, band=(2.0, 4.0)),
    "relative_theta": partial(relative_power, band=THETA),
    "relative_alpha": partial(relative_power, band=ALPHA),
    "relative_beta": partial(relative_power, band=BETA),
    "line_length": line_length,
    "hjorth_mobility": hjorth_mobility,
    "hjorth_complexity": hjorth_complexity,
    "spectral_entropy": spectral_entropy,
    "spectral_edge": spectral_edge,
    "kurtosis": kurtosis,
    "fluctuation": fluctuation,
    "rhythmicity": rhythmicity,
    "slow_rhythm_peak": slow_rhythm_peak,
    "slow_rhythm_energy": slow_rhythm_energy,
    "peakiness": peakiness,
    "burstiness": burstiness,
}

DEFAULT_FEATURES = (
    "power", "delta_power", "theta_power", "alpha_power", "beta_power", "relative_delta",
    "relative_low_delta", "relative_high_delta", "relative_theta", "relative_alpha",
    "relative_beta", "line_length", "hjorth_mobility", "hjorth_complexity", "spectral_entropy",
    "spectral_edge", "kurtosis", "fluctuation", "rhythmicity", "slow_rhythm_peak",
    "slow_rhythm_energy", "peakiness", "burstiness",
)  # fmt: skip
"""What `features=None` selects. Saved models rely on it, so a new feature is not added here."""


def measure(signal: Signal, names: Sequence[str]) -> Singles:
    """The features of those names: (n_windows, n_channels, len(names))."""
    return np.stack([NAMED_FEATURES[name](signal) for name in names], axis=-1)
