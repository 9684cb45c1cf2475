"""The features of `default` and `general`: a rhythm's strength, course and spread; then a map."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from eegclf._core.arrays import Flags, Indices, Singles
from eegclf.features._base import Batch, Extractor
from eegclf.features._frames import BIN_HZ, HERTZ, ComplexSpectra, Frames, frames_of
from eegclf.features._measures import ALPHA, BETA, SUSTAINED_BANDS, THETA
from eegclf.features._scalp import (
    as_bipolar,
    chain_asymmetry,
    contrasts,
    excess_by_pair,
    map_names,
    median,
    power_map,
    too_loud,
)
from eegclf.features._spectrum import POWER_FLOOR, Signal, detrending
from eegclf.recordings import PAIRS
from eegclf.windows._cutting import BLOCK_SAMPLES
from eegclf.windows._overlap import windows_at

_OF_CHANNELS = (
    *(f"{band}_level" for band in SUSTAINED_BANDS),
    *(f"relative_{band}" for band in ("low_delta", "high_delta", "theta", "alpha", "beta")),
    *("lowest_level", "level_change", "level_bursts", "level_trend", "concentration", "locking"),
    *("fast_bursts", "fast_modulation", "fast_swell"),
    *("delta_peak", "theta_peak", "alpha_peak", "harmonics"),
    *("slow_persistence", "slow_constancy", "slow_evolution", "alpha_persistence", "rhythm"),
)
_SIDED = ("slow_persistence", "delta_peak", "theta_peak", "level_change", "relative_theta")
_SUMMARY_NAMES = (
    *(f"{pool} {name}" for pool in ("mean", "leading") for name in _OF_CHANNELS),
    *(f"{name}_asymmetry" for name in _SIDED),
    *(f"{band}_asymmetry" for band in SUSTAINED_BANDS[1:]),
    *(f"{band}_temporal_excess" for band in SUSTAINED_BANDS[1:]),
    *(f"{band}_frontal_excess" for band in SUSTAINED_BANDS),
    *(f"{band}_{swing}" for swing in ("dip", "surge") for band in SUSTAINED_BANDS),
    *(f"common_{band}_{kind}" for band in ("slow", "alpha") for kind in ("fixed", "moving")),
    *("ridge_height", "ridge_frequency", "ridge_overlap"),
    *(f"{band}_{kind}" for band in ("slow", "fast") for kind in ("in_phase", "lagged")),
)
# Each is divided by a limit that hardly any window of a real seizure reaches.
_MACHINE_NAMES = ("line_share", "sameness", "unison", "flatness", "loudness")
_MOST_LINE_SHARE, _MOST_SAMENESS_DB = 0.4, 16.0
_LEAST_APART = 0.01  # of a channel's power, that the next does not explain
_LEAST_TILT, _MOST_LEVEL = 0.1, 5.2  # log10 µV², between the bands and of them
_LEAST_SLOW_UV2 = 0.4  # in 1-8 Hz, where even suppressed EEG has more

SUMMARY = (0, len(_SUMMARY_NAMES))
"""The (start, stop) of the columns that describe the EEG of all channels."""
MACHINE = (SUMMARY[1] + 1, SUMMARY[1] + 1 + len(_MACHINE_NAMES))
"""Those of the signs that a signal is no EEG."""
LINES = (SUMMARY[1], MACHINE[0] + 1)
"""Those of steady lines: their log2 frequency, and their share, which is the first sign."""
MAP = (MACHINE[1], None)
"""Those of the map."""


def _bins(low: float, high: float) -> slice:
    return slice(*np.searchsorted(HERTZ, (low, high)).tolist())


def _sums(bands: Sequence[tuple[float, float]]) -> Singles:
    """From densities to each band's µV²: (n_bins, n_bands)."""
    low, high = np.transpose(bands)
    return np.asarray((HERTZ[:, None] >= low) & (HERTZ[:, None] < high), np.float32) * BIN_HZ


# Hz. Levels leave out what lies under 1 Hz, where amplifiers differ most.
_LEVELS = _sums([(1.0, 4.0), THETA, ALPHA, BETA])
_SHARES = _sums([(0.5, 2.0), (2.0, 4.0), THETA, ALPHA, BETA])
_DELTA, _THETA, _ALPHA = _bins(1.5, 4.0), _bins(4.0, 7.5), _bins(7.5, 13.5)
_SLOW, _RHYTHMS, _FAST = _bins(1.5, 7.5), _bins(1.5, 10.5), _bins(10.0, 25.0)
_COUPLED = _bins(2.0, 8.0), _bins(8.0, 16.0)
_ENVELOPE_RATE = 16
# How far to the front each of `PAIRS` lies.
_FRONT = np.array([1, 0.4, -0.4, -1] * 4 + [0.4, -0.4], np.float32)
_SIDED_COLUMNS = [_OF_CHANNELS.index(name) for name in _SIDED]

# A loud pair is on a loose electrode unless its `rhythm` is above this.
_LEAST_RHYTHM = 0.1
_FEWEST_TO_COMPARE = 5
# A channel leads by exp(these times its `rhythm` and its log level above the median channel).
_LEAD_BY_RHYTHM, _LEAD_BY_LEVEL = 25, 3


class IctalExtractor(Extractor):
    """The arithmetic of `IctalFeatures`, which describes the columns."""

    _block_samples = BLOCK_SAMPLES  # It makes many calls, on few numbers of each sample.

    def _compute(self, signal: Signal) -> Singles:
        signal = as_bipolar(signal)
        return _features(frames_of(signal), signal)

    def _mixed(self, versions: Batch, choices: Indices) -> Singles | None:
        signal = Signal(versions.windows, versions.sfreq, versions.ch_names)
        pairs = as_bipolar(signal) is signal
        return _features(frames_of(signal, choices), signal) if pairs else None

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [*_SUMMARY_NAMES, "line_frequency", *_MACHINE_NAMES, *map_names(ch_names)]


def _features(frames: Frames, signal: Signal) -> Singles:
    """All columns. `signal` only names the channels."""
    detrend = detrending(BIN_HZ)
    index, density = frames.index, frames.density
    distinct_peaks = _times(_log10(frames.power[..., : len(detrend)]), detrend)
    peaks, course = distinct_peaks[index], _log10(_times(frames.power, _LEVELS))[index]
    lasting = _over_frames(peaks)
    channels = np.dstack(
        [
            *_level_course(course, density),
            _over_frames(_concentration(frames.power)[index]),
            frames.locking,
            _fast_modulation(frames),
            *(lasting[..., band].max(axis=-1) for band in (_DELTA, _THETA, _ALPHA)),
            _over_frames(_harmonics(distinct_peaks)[index[:-1]]),
            *_persistence(peaks),
        ]
    )
    levels, rhythm = channels[..., : len(SUSTAINED_BANDS)], channels[..., -1]
    trusted = _trusted(frames.live, levels, rhythm)
    typical = median(levels, trusted)
    louder = levels - typical[:, np.newaxis]
    lead = _LEAD_BY_RHYTHM * rhythm + _LEAD_BY_LEVEL * louder[..., :3].mean(-1).clip(-1, 0.5)
    even = trusted / trusted.sum(axis=1, keepdims=True, dtype=np.float32)
    pools = np.stack([even, _softmax(np.where(trusted, lead, -np.inf))], axis=1)
    excess, placed = excess_by_pair(louder, trusted, signal)
    coupling = [_coupling(frames, even, band) for band in _COUPLED]
    parts = [
        pools @ channels,
        chain_asymmetry(*excess_by_pair(channels[..., _SIDED_COLUMNS], trusted, signal)),
        contrasts(excess[..., 1:], placed),
        _frontal_excess(excess, placed),
        *_dips_and_surges(course - levels, even),
        *_common_peaks(peaks, lasting, pools),
        np.log10(np.hstack(coupling) + np.float32(3e-3)),
        frames.lines @ np.log2(HERTZ) / np.maximum(frames.lines.sum(axis=1), 0.01),
        *_signs_of_a_machine(frames, course, levels, even),
        power_map(excess, typical),
    ]
    return np.hstack([part.reshape(len(trusted), -1) for part in parts])


def _log10(values: Singles) -> Singles:
    """Twice as fast as `np.log10`, which has no vector code for most processors."""
    logs: Singles = np.log(values)
    logs *= np.float32(np.log10(np.e))
    return logs


def _times(values: Singles, matrix: Singles) -> Singles:
    """`values @ matrix` as one product, which NumPy would split into many small ones."""
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:-1], -1)


def _over_frames(values: Singles) -> Singles:
    """The mean along the first axis; 0 if it is empty."""
    mean: Singles = values.sum(axis=0) / max(1, len(values))
    return mean


def _softmax(values: Singles) -> Singles:
    weights: Singles = np.exp(values - values.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _trusted(live: Flags, levels: Singles, rhythm: Singles) -> Flags:
    """The channels that are neither flat nor loose; all, if there is none."""
    comparable = live.sum(axis=1, keepdims=True) >= _FEWEST_TO_COMPARE
    trusted = live & ~(comparable & too_loud(levels) & (rhythm < _LEAST_RHYTHM))
    return np.asarray(trusted | ~trusted.any(axis=1, keepdims=True))


def _signs_of_a_machine(
    frames: Frames, course: Singles, levels: Singles, even: Singles
) -> list[Singles]:
    """The columns of `_MACHINE_NAMES`, each (n,).

    One frame in unison or silent is enough, as where a calibration signal meets the EEG.
    """
    densities = levels - np.log10(_LEVELS.sum(axis=0))
    tilt = np.vecdot(densities.std(axis=-1), even)
    slow = 10 ** np.vecdot(np.maximum(course[..., 0], course[..., 1]), even).min(axis=0)
    many = np.count_nonzero(even, axis=1) >= _FEWEST_TO_COMPARE
    return [
        frames.lines.sum(axis=1) / _MOST_LINE_SHARE,
        frames.sameness / _MOST_SAMENESS_DB,
        np.log10(np.maximum(1 - frames.unison, 1e-4)) / np.log10(_LEAST_APART) * many,
        np.minimum(np.maximum(_LEAST_TILT / (tilt + 1e-6), _LEAST_SLOW_UV2 / slow), 2),
        np.vecdot(levels.mean(axis=-1), even) / _MOST_LEVEL,
    ]


def _level_course(course: Singles, density: Singles) -> list[Singles]:
    """Each channel's levels and shares; its lower fifth, mean change, bursts and trend."""
    levels, shares = _over_frames(course), _times(density, _SHARES)
    over_bands = np.full((_LEVELS.shape[1], 1), 1 / _LEVELS.shape[1], np.float32)
    overall, slope = _times(course, over_bands), np.linspace(-1, 1, len(course), dtype=np.float32)
    return [
        levels,
        np.log10(shares / shares.sum(axis=-1, keepdims=True)),
        np.sort(overall, axis=0)[len(course) // 5],
        _times(_over_frames(np.abs(course[1:] - course[:-1])), over_bands),
        # One frame has no bursts but for rounding, which scaling would blow up.
        _times(np.log10(_times(density, _LEVELS)) - levels, over_bands) * (len(course) > 1),
        np.abs(_over_frames(slope[:, None, None, None] * (overall - _over_frames(overall)))),
    ]


def _concentration(power: Singles) -> Singles:
    """Minus log10 of the number of bins that hold a frame's power from 2 Hz."""
    above = power[..., _COUPLED[0].start :]
    total = np.einsum("...k->...", above)
    return _log10(np.einsum("...k,...k->...", above, above) / total**2)


def _frontal_excess(excess: Singles, placed: Flags) -> Singles:
    """The slope of each band's level from back to front: (n, 18, 4) becomes (n, 4)."""
    count = np.maximum(placed.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    front = (_FRONT - (placed @ _FRONT)[:, None] / count) * placed / count
    slope: Singles = (front[:, None] @ excess)[:, 0] / (front @ _FRONT + 0.1)[:, None]
    return slope


def _dips_and_surges(change: Singles, even: Singles) -> list[Singles]:
    """How far each band dips and surges in all channels at once, as at an onset: each (n, 4)."""
    common = np.sort((even[:, None] @ change)[:, :, 0], axis=0)
    some = max(1, len(common) // 4)
    return [_over_frames(common[:some]), _over_frames(common[-some:])]


def _fast_modulation(frames: Frames) -> Singles:
    """How the envelope of 10-25 Hz swings, slowly against quickly and each against its mean.

    Muscle comes in slow bursts, while a seizure's fast activity rides on each of its waves.
    """
    spectra, n_frames = frames.spectra, len(frames.index)
    envelope = np.abs(spectra.reshape(-1, len(HERTZ))[:, _FAST] @ _middle_second())
    envelope = envelope.reshape(*spectra.shape[:2], -1)[frames.index].transpose(1, 2, 0, 3)
    envelope = envelope.reshape(*envelope.shape[:2], -1)
    cosines, bands = _slow_swings(n_frames)
    mean = np.einsum("nct->nc", envelope) / len(cosines)
    envelope = envelope - mean[..., None]
    slow = _times(np.square(_times(envelope, cosines)), bands)
    quick = np.maximum(np.vecdot(envelope, envelope) / (2 * len(cosines)) - slow[..., 0], 0)
    powers = np.stack([mean**2, slow[..., 1], quick], axis=-1) + POWER_FLOOR / 10
    ratios: Singles = np.log10(powers[..., [1, 2, 1]] / powers[..., [2, 0, 0]])
    return ratios


@cache
def _middle_second() -> ComplexSpectra:
    """From a frame's fast bins to the analytic signal of its middle second, without the taper."""
    times, hertz = 0.5 + (np.arange(_ENVELOPE_RATE) + 0.5) / _ENVELOPE_RATE, HERTZ[_FAST, None]
    edges = np.minimum(hertz - hertz[0] + BIN_HZ, hertz[-1] - hertz + BIN_HZ).clip(max=1)
    waves = edges * np.exp(2j * np.pi * hertz * times) / np.sin(np.pi * times / 2) ** 2
    return np.asarray(waves, np.complex64)


@cache
def _slow_swings(seconds: int) -> tuple[Singles, Singles]:
    """An envelope's cosines under 2 Hz, (n_times, n); and sums of all, and of those from 0.5 Hz."""
    times = (np.arange(seconds * _ENVELOPE_RATE) + 0.5) / _ENVELOPE_RATE
    hertz = np.arange(4 * seconds) / (2 * seconds)
    cosines = np.cos(2 * np.pi * np.outer(times, hertz)) / len(times)
    return cosines.astype(np.float32), np.stack([hertz > 0, hertz >= 0.5], 1).astype(np.float32)


def _persistence(peaks: Singles) -> list[Singles]:
    """How alike the peaks of each channel's frames are.

    `peaks` is each frame's log spectrum less its trend, so a gain and most filters drop out. An
    evolving rhythm makes neighbouring frames alike, and distant ones not. Alpha keeps its peak.
    """
    near, apart, distant = (
        _times(np.einsum("f...,f...->...", peaks[lag:], peaks[:-lag]), _means(peaks.shape[-1]))
        / np.float32(max(1, len(peaks) - lag))
        for lag in (1, 2, 5)
    )
    return [apart[..., 0], distant[..., 0], (near - distant)[..., 0], apart[..., 1], near[..., 2]]


@cache
def _means(n_bins: int) -> Singles:
    """From bins to their mean over `_SLOW`, `_ALPHA` and `_RHYTHMS`: (n_bins, 3)."""
    rows = np.eye(n_bins, dtype=np.float32)
    return np.stack([rows[band].mean(axis=0) for band in (_SLOW, _ALPHA, _RHYTHMS)], axis=1)


def _harmonics(peaks: Singles) -> Singles:
    """How well the best comb of harmonics fits the peaks of each frame and the next."""
    combs = _combs(peaks.shape[-1]) @ (peaks[1:] + peaks[:-1]).reshape(-1, peaks.shape[-1]).T
    best: Singles = combs.max(axis=0).reshape(-1, peaks.shape[1])
    return best


@cache
def _combs(n_bins: int) -> Singles:
    """Cosines that peak at the harmonics of rhythms of 1.5 to 8 Hz: (n_rhythms, n_bins)."""
    periods, hertz = np.arange(8, 44, 2)[:, None] / 64, HERTZ[:n_bins]
    return np.asarray(np.cos(2 * np.pi * periods * hertz) * (hertz >= 1.5) / n_bins, np.float32)


def _common_peaks(peaks: Singles, lasting: Singles, pools: Singles) -> list[Singles]:
    """The strength of the peaks that channels share, fixed and moving; then the highest's course.

    Chance peaks cancel in the mean over channels, but less so over few. So the strength is that
    which 18 channels, as alike as these, would give.
    """
    even, pooled = pools[:, :1], pools @ peaks
    common, count = pooled[:, :, 0], 1 / even.max(axis=-1)
    fixed = np.square(_over_frames(common))
    own_fixed = (even @ np.square(lasting))[:, 0]
    own_all = (even @ np.einsum("f...,f...->...", peaks, peaks))[:, 0] / len(peaks)
    by_bin = np.array(
        [[fixed, _over_frames(np.square(common)) - fixed], [own_fixed, own_all - own_fixed]]
    )
    by_band = _times(by_bin, _means(peaks.shape[-1]))[..., :2]
    together, own = by_band.transpose(0, 2, 3, 1).reshape(2, len(count), -1)
    shared = np.maximum((count * together - own) / np.maximum(count - 1, 1), 0)
    ridge = pooled.mean(axis=2)[..., _SLOW.start : _ALPHA.stop]
    place = _softmax(8 * ridge)
    return [
        np.log10(np.maximum(shared + (own - shared) / len(PAIRS), 0) + np.float32(1e-4)),
        _over_frames(ridge.max(axis=-1)),
        _over_frames(place) @ np.log2(HERTZ[_SLOW.start : _ALPHA.stop]),
        _over_frames(np.vecdot(place[1:], place[:-1])),
    ]


def _coupling(frames: Frames, even: Singles, band: slice) -> Singles:
    """The mean squared coherency between channels, real and imaginary: (n, 2).

    A seizure's waves travel, so channels lag each other. Artefacts reach them all at once.
    """
    n_windows, n_channels = even.shape
    n_frames, n_bins = len(frames.index), band.stop - band.start
    in_a_row = frames.spectra[..., band].swapaxes(0, 1).reshape(n_channels, -1)
    rows, conjugates = (
        windows_at(each, frames.index[0] * n_bins, n_frames * n_bins)
        for each in (in_a_row, in_a_row.conj())
    )
    cross = rows @ conjugates.swapaxes(1, 2)
    cross.reshape(n_windows, -1)[:, :: n_channels + 1] = 0
    scale = (even > 0) / (n_frames * np.einsum("nck->nc", frames.density[..., band]))
    scales = (scale[:, :, None] * scale[:, None]).reshape(n_windows, -1)
    count = 1 / even.max(axis=1)
    squares = np.vecmat(scales, np.square(cross.view(np.float32)).reshape(n_windows, -1, 2))
    return np.asarray(squares / np.maximum(count * (count - 1), 1)[:, None], np.float32)
