"""Faults of short frames of signal, and one pass over a recording that counts them."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf.recordings._recording import Recording
from eegclf.recordings._samples import SampleReader
from eegclf.recordings._units import PLAUSIBLE_SD_UV

_BLOCK_SAMPLES = 2**21
# Shares of a recording's seconds.
_FLAT_SHARE = 0.1
_CLIPPED_SHARE = 0.01
_LOUD_MAINS_UV = 10.0
_NARROW_BAND_HZ = 25.0

# Peak to peak. Covers two electrodes that each flicker by a few steps of a 0.4 µV converter.
_FLAT_UV = 4.0
# No amplifier saturates within a narrower range.
_NARROWEST_RAILS_UV = 200.0
_RAILED_SHARE = 0.8
_RAIL_WIDTH = 0.002
_SHOULDER_UV = 4.0

_FRAME_SECONDS = 4
_MOST_FRAMES = 256
_MAINS_HZ = (50.0, 60.0)
_LINE_HALF_WIDTH_HZ = 1.25
_LINE_OVER_BASELINE = 4.0
# µV²/Hz. Scalp EEG lies above this, and the rounding noise of 1 µV steps below.
_NOISE_FLOOR = 0.01


@dataclass(frozen=True)
class SignalQuality:
    """What `check_signal` measured on the unfiltered pairs.

    Attributes
    ----------
    sd_uv : tuple of float
        Each pair's standard deviation in µV over its finite samples; 0 if it has none.
    flat : tuple of str
        Pairs that are flat, or have an electrode that is, in a tenth of their seconds.
    clipped : tuple of str
        Pairs with an electrode that is clipped in at least 1% of its seconds.
    non_finite : tuple of str
        Pairs with a NaN or infinite sample.
    mains_hz : float or None
        50 or 60 where such a line stands out.
    mains_uv : float
        The line's RMS in the worst pair; 0 without one.
    bandwidth_hz : float or None
        The highest frequency that carries signal; None if flat, or under 4 s.
    notes : tuple of str
        A sentence for each finding that deserves a look.
    """

    sd_uv: tuple[float, ...]
    flat: tuple[str, ...]
    clipped: tuple[str, ...]
    non_finite: tuple[str, ...]
    mains_hz: float | None
    mains_uv: float
    bandwidth_hz: float | None
    notes: tuple[str, ...]


def check_signal(recording: Recording) -> SignalQuality:
    """Look for flat, clipped and noisy channels in a whole recording, a block at a time.

    Parameters
    ----------
    recording : Recording
        From `open_recording`.

    Returns
    -------
    SignalQuality

    Examples
    --------
    >>> from eegclf.recordings import find_recordings, open_recording
    >>> quality = check_signal(open_recording(find_recordings("eeg")[0]))
    >>> len(quality.sd_uv), quality.non_finite
    (18, ())
    """
    names, derivations = recording.pairs, recording._signal.select(None)
    pairs, spectrum, flat_seconds, clipped_seconds = _measure(recording._signal)

    def pairs_over(share: float, seconds: Counter[int]) -> NDArray[np.bool_]:
        electrodes = {i for i, count in seconds.items() if count >= share * max(pairs.seconds, 1)}
        return np.array([not electrodes.isdisjoint(derivation) for derivation in derivations])

    flat = pairs_over(_FLAT_SHARE, flat_seconds)
    flat |= pairs.flat >= _FLAT_SHARE * max(pairs.seconds, 1)
    clipped = pairs_over(_CLIPPED_SHARE, clipped_seconds)
    mains_hz, mains_uv = spectrum.mains()
    bandwidth = spectrum.bandwidth()
    low, high = PLAUSIBLE_SD_UV
    findings = {
        f"Flat, or with a flat electrode, for {_FLAT_SHARE:.0%} of the time or more": flat,
        f"Clipped in {_CLIPPED_SHARE:.0%} of the seconds or more": clipped,
        "With samples that are NaN or infinite": pairs.non_finite,
        f"Implausibly small amplitude, mostly under {low:g} µV": pairs.weak > pairs.alive / 2,
        f"Implausibly large amplitude, mostly over {high:g} µV": pairs.huge > pairs.alive / 2,
        f"Mains noise at {mains_hz or 0:g} Hz, up to {mains_uv.max():.0f} µV RMS": (
            mains_uv >= _LOUD_MAINS_UV
        ),
    }
    notes = [
        f"{finding}: {'all channels' if where.all() else ', '.join(compress(names, where))}."
        for finding, where in findings.items()
        if where.any()
    ]
    if bandwidth is not None and bandwidth < _NARROW_BAND_HZ and spectrum.is_broadband():
        notes.append(f"Narrow bandwidth: there is no signal above {bandwidth:.0f} Hz.")
    return SignalQuality(
        sd_uv=tuple(pairs.sd.tolist()),
        flat=tuple(compress(names, flat)),
        clipped=tuple(compress(names, clipped)),
        non_finite=tuple(compress(names, pairs.non_finite)),
        mains_hz=mains_hz,
        mains_uv=float(mains_uv.max()),
        bandwidth_hz=bandwidth,
        notes=tuple(notes),
    )


def _measure(signal: SampleReader) -> tuple[_PairCounts, _Spectrum, Counter[int], Counter[int]]:
    """Also returns each electrode's flat and clipped seconds, which its pairs can hide."""
    derivations, second = signal.select(None), round(signal.sfreq)
    pairs = _PairCounts(len(derivations), second)
    seconds = sum(segment.length for segment in signal.header.segments)
    spectrum = _Spectrum(len(derivations), signal.sfreq, seconds)
    flat, clipped = Counter[int](), Counter[int]()
    # Blocks of whole frames put every frame in the same place, whatever their size.
    frame = _FRAME_SECONDS * second
    length = frame * max(_BLOCK_SAMPLES // (frame * len(signal.scales)), 1)
    for first, stop in signal.bounds.tolist():
        for begin in range(first, stop, length):
            block = np.empty((len(derivations), min(length, stop - begin)), dtype=np.float32)
            electrodes = signal.read_into(block, begin, derivations)
            spectrum.add(block, pairs.add(block))
            for index, row in electrodes.items():
                frames = _whole_seconds(row, second)
                faults = find_faults(frames)
                cut_off = faults.railed | (_clipped_frames(frames) & ~faults.flat)
                at_limit = faults.flat & (np.abs(frames[:, 0]) >= 0.99 * _limit_uv(signal, index))
                flat[index] += int(faults.flat.sum())
                clipped[index] += int((cut_off | at_limit).sum())
    return pairs, spectrum, flat, clipped


def _limit_uv(signal: SampleReader, index: int) -> float:
    """How far from zero a stored channel saturates; infinite without a rail on either side."""
    low, high = signal.header.channels[index].limits or (0.0, 0.0)
    limit = min(-low, high) * signal.scales[index]
    return limit if limit >= PLAUSIBLE_SD_UV[0] else math.inf


def _whole_seconds(samples: NDArray[np.floating], second: int) -> NDArray[np.floating]:
    """(..., n_times) as (..., n_seconds, second), without the last fraction of a second."""
    n_seconds = samples.shape[-1] // second
    return samples[..., : n_seconds * second].reshape(*samples.shape[:-1], n_seconds, second)


@dataclass(frozen=True)
class Faults:
    """One truth value a frame for each kind of fault."""

    flat: NDArray[np.bool_]
    railed: NDArray[np.bool_]
    non_finite: NDArray[np.bool_]

    @property
    def dead(self) -> NDArray[np.bool_]:
        """Frames with any of the faults."""
        return self.flat | self.railed | self.non_finite


def find_faults(
    frames: NDArray[Any], narrowest: float = _NARROWEST_RAILS_UV, share: float = _RAILED_SHARE
) -> Faults:
    """The faults of frames of µV, (..., n_frames, n_times), each of shape (..., n_frames).

    A frame is railed if that `share` of it lies on rails that are at least `narrowest` apart.
    """
    # On frames this short, `reduceat` takes half as long as `min(axis=-1)`.
    *traces, n_frames, length = frames.shape
    samples, starts = frames.reshape(*traces, n_frames * length), np.arange(n_frames) * length
    low, high = (end.reduceat(samples, starts, axis=-1) for end in (np.minimum, np.maximum))
    with np.errstate(invalid="ignore", over="ignore"):
        spread = high.astype(np.float64) - low
    finite = np.isfinite(spread)
    railed = finite & (spread >= narrowest)
    if railed.any():
        railed[railed] = _share_on_rails(frames[railed], low[railed], high[railed]) >= share
    return Faults(flat=finite & (spread <= _FLAT_UV), railed=railed, non_finite=~finite)


def _share_on_rails(frames: NDArray[Any], low: NDArray[Any], high: NDArray[Any]) -> NDArray[Any]:
    """The share of each frame's samples at its extremes: (n_frames,)."""
    low, high = low[:, np.newaxis], high[:, np.newaxis]
    width = _RAIL_WIDTH * high - _RAIL_WIDTH * low
    # A pair of two saturated electrodes has a third level: zero, while both are on one rail.
    on_rails = (frames <= low + width) | (frames >= high - width) | (frames == 0)
    return np.asarray(np.count_nonzero(on_rails, axis=1) / frames.shape[1])


def _clipped_frames(frames: NDArray[Any]) -> NDArray[np.bool_]:
    """Which frames of µV, (n_frames, n_times), have their peaks cut off: (n_frames,)."""
    clipped = np.zeros(len(frames), dtype=bool)
    for extremes in (frames.max(axis=1), frames.min(axis=1)):
        large = np.isfinite(extremes) & (np.abs(extremes) >= _NARROWEST_RAILS_UV / 2)
        candidates, extreme = frames[large], extremes[large, np.newaxis]
        top = candidates == extreme
        held = np.count_nonzero(top[:, 2:] & top[:, 1:-1] & top[:, :-2], axis=1)
        # A round peak also repeats its top value, but spends longer just below it.
        near = np.abs(candidates - extreme) <= _SHOULDER_UV
        clipped[large] |= held > np.count_nonzero(near & ~top, axis=1)
    return clipped


class _PairCounts:
    """Each attribute has one entry a pair. `flat`, `alive`, `weak` and `huge` count seconds."""

    def __init__(self, n_pairs: int, second: int) -> None:
        self._second = second
        self.seconds = 0
        self.flat, self.alive, self.weak, self.huge = np.zeros((4, n_pairs), dtype=np.int64)
        self.non_finite = np.zeros(n_pairs, dtype=bool)
        self._count, self._mean, self._squares = np.zeros((3, n_pairs))

    @property
    def sd(self) -> NDArray[np.float64]:
        """The standard deviation of the finite samples."""
        return np.asarray(np.sqrt(self._squares / np.maximum(self._count, 1)))

    def add(self, block: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Take in µV, (n_pairs, n_times), and return which seconds are dead."""
        for index, row in enumerate(block):
            self._add_moments(index, row)
        frames = _whole_seconds(block, self._second)
        faults = find_faults(frames)
        alive = ~faults.dead
        with np.errstate(invalid="ignore", over="ignore"):
            spread = frames.std(axis=-1)
        self.seconds += frames.shape[1]
        self.flat += faults.flat.sum(axis=1)
        self.alive += alive.sum(axis=1)
        self.weak += (alive & (spread < PLAUSIBLE_SD_UV[0])).sum(axis=1)
        self.huge += (alive & (spread > PLAUSIBLE_SD_UV[1])).sum(axis=1)
        return ~alive

    def _add_moments(self, index: int, row: NDArray[np.float32]) -> None:
        """Merging means and squared deviations loses nothing to a large offset."""
        finite = np.isfinite(row)
        if not finite.all():
            self.non_finite[index] = True
            row = row[finite]
        if len(row):
            mean = row.mean(dtype=np.float64)
            deviations = row - mean
            before, shift = self._count[index], mean - self._mean[index]
            share = len(row) / (before + len(row))
            self._squares[index] += deviations @ deviations + shift**2 * before * share
            self._mean[index] += shift * share
            self._count[index] += len(row)


class _Spectrum:
    """The mean power spectral density of each pair, over frames spread through a recording."""

    def __init__(self, n_pairs: int, sfreq: float, seconds: float) -> None:
        self._length = _FRAME_SECONDS * round(sfreq)
        self._stride = math.ceil(seconds / _FRAME_SECONDS / _MOST_FRAMES)
        self._seen = 0
        self._hz = np.fft.rfftfreq(self._length, 1 / sfreq)
        # Its side lobes are so low that slow waves do not pass for bandwidth.
        self._taper = np.kaiser(self._length, 12.0)
        self._taper /= math.sqrt(sfreq * (self._taper**2).sum() / 2)
        self._sum = np.zeros((n_pairs, len(self._hz)))
        self._count = np.zeros(n_pairs)

    def add(self, block: NDArray[np.float32], dead: NDArray[np.bool_]) -> None:
        """Take in µV, (n_pairs, n_times), and which of its seconds are dead."""
        n_frames = block.shape[1] // self._length
        for frame in range(-self._seen % self._stride, n_frames, self._stride):
            alive = ~dead[:, frame * _FRAME_SECONDS : (frame + 1) * _FRAME_SECONDS].any(axis=1)
            samples = block[alive, frame * self._length : (frame + 1) * self._length].astype(float)
            samples -= samples.mean(axis=1, keepdims=True)
            self._sum[alive] += np.abs(np.fft.rfft(samples * self._taper)) ** 2
            self._count[alive] += 1
        self._seen += n_frames

    def mains(self) -> tuple[float | None, NDArray[np.float64]]:
        """The stronger mains line, if one stands out, and its RMS in µV in each pair."""
        lines = {hz: self._line_uv(hz) for hz in _MAINS_HZ}
        strongest = max(lines, key=lambda hz: lines[hz].max())
        return (strongest if lines[strongest].any() else None), lines[strongest]

    def bandwidth(self) -> float | None:
        """The highest frequency, mains aside, at which the median pair is above the noise."""
        signal = self._above_noise()
        for hz in _MAINS_HZ:
            signal &= np.abs(self._hz - hz * np.maximum(np.rint(self._hz / hz), 1)) > 2
        tops = [self._hz[row].max() for row in signal if row.any()]
        return float(np.median(tops)) if tops else None

    def is_broadband(self) -> bool:
        """Whether most pairs have power all over 1 to 8 Hz, as EEG has and test tones have not."""
        filled = self._above_noise()[:, (self._hz >= 1) & (self._hz <= 8)].all(axis=1)
        return bool(filled.size and filled.mean() > 0.5)

    def _density(self) -> NDArray[np.float64]:
        return np.asarray(self._sum / np.maximum(self._count, 1)[:, np.newaxis])

    def _above_noise(self) -> NDArray[np.bool_]:
        return np.asarray(self._density()[self._count > 0] > _NOISE_FLOOR)

    def _line_uv(self, hz: float) -> NDArray[np.float64]:
        distance = np.abs(self._hz - hz)
        line = distance <= _LINE_HALF_WIDTH_HZ
        if self._hz[-1] < hz + _LINE_HALF_WIDTH_HZ:
            return np.zeros(len(self._count))
        density = self._density()
        baseline = np.median(density[:, ~line & (distance <= 5)], axis=1) + _NOISE_FLOOR
        level = density[:, line].mean(axis=1)
        power = (level - baseline) * line.sum() * self._hz[1]
        return np.asarray(np.sqrt(np.where(level > _LINE_OVER_BASELINE * baseline, power, 0.0)))
