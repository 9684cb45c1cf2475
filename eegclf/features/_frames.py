"""A block of windows as the complex spectra of 2 s frames, without the steady lines of equipment.

A frame starts every second, so windows that overlap by whole seconds have frames in common.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from eegclf.features._spectrum import PASSBAND, POWER_FLOOR, Floats, Signal, voltages

Spectra = NDArray[np.complex64]

BIN_HZ = 0.5
HERTZ = np.arange(*PASSBAND, BIN_HZ, dtype=np.float32)
"""The frequency of each bin."""

# A line is one sine wave that explains this share of a bin's power over all channels, or this
# share in more pairs than a chain has. Real seizures reach either in under 1 window of 100.
_OVER_ALL, _IN_SOME, _SOME = 0.75, 0.93, 5
# Fewer frames than this fit a sine wave more easily, so both shares rise towards 1.
_FULL_FRAMES = 9
# Beside a line, bins go where it explains this many frames' worth: its skirts and harmonics.
_SKIRT_FRAMES = 2.7
_FROM_2_HZ = slice(3, None)


@dataclass(frozen=True)
class Frames:
    """What the features of a block start from.

    Attributes
    ----------
    spectra, power : arrays of shape (n_frames, n_windows, n_channels, n_bins)
        Less lines. `power` is in µV²/Hz, floor included.
    live : array of shape (n_windows, n_channels)
        Whether a channel is more than flat.
    locking : array of shape (n_windows, n_channels)
        How evenly the phase of a channel's strongest bins advances: 1 for a machine, 0.3 for noise.
    sameness : array of shape (n_windows,)
        In dB, how well each frame foretells the next, in the window's steadier half, lines
        included: about 3 in EEG, and 20 or more in a signal that never changes.
    lines : array of shape (n_windows, n_bins)
        The share of all power that went with the lines, in the mean over channels.
    """

    spectra: Spectra
    power: Floats
    live: NDArray[np.bool_]
    locking: Floats
    sameness: Floats
    lines: Floats


def frames_of(signal: Signal) -> Frames:
    """The frames of a block."""
    signal.require(PASSBAND[1])
    spectra = frame_spectra(voltages(signal.windows), signal.sfreq, int(signal.duration))
    power, n_frames = _power(spectra), len(spectra)
    total = power.sum(axis=0)
    live = total.sum(axis=-1) > 2 * POWER_FLOOR * n_frames * len(HERTZ)
    lines = np.zeros((len(live), len(HERTZ)), np.float32)
    if n_frames < 3:
        none = np.zeros(live.shape, np.float32)
        return Frames(spectra, power, live, none, none[:, 0], lines)

    shares = live / np.maximum(live.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    advance, sameness = _steps(spectra, power, total, shares)
    locked = np.abs(advance)
    # Even steps are a cheap first test, which few windows pass.
    for row in np.flatnonzero(_has_line(locked, shares, n_frames)):
        own, before = spectra[:, row], total[row].copy()
        own -= _lines(own, advance[row], total[row], shares[row])
        power[:, row] = _power(own)
        total[row] = power[:, row].sum(axis=0)
        locked[row] = np.abs(_steps(own, power[:, row], total[row], shares[row])[0])
        lines[row] = shares[row] @ ((before - total[row]) / before.sum(axis=-1, keepdims=True))
    weights = np.square(total[..., _FROM_2_HZ])
    locking = np.vecdot(locked[..., _FROM_2_HZ], weights) / weights.sum(axis=-1)
    return Frames(spectra, power, live, locking, sameness, lines)


def frame_spectra(windows: Floats, sfreq: float, seconds: int) -> Spectra:
    """(n_frames, n_windows, n_channels, n_bins). A window under 2 s is one frame."""
    n_windows, n_channels, n_times = windows.shape
    n_frames, hop = max(seconds - 1, 1), min(int(sfreq), n_times // max(seconds, 1))
    basis = _basis(sfreq, 2 * hop if seconds >= 2 else n_times)
    traces, lag = windows.reshape(-1, n_times), _lag(windows, hop, n_frames)
    parts = np.empty((n_frames, len(traces), basis.shape[1]), np.float32)
    for number, part in enumerate(parts):
        frames = traces[:, number * hop :][:, : len(basis)]
        if number < lag:
            np.matmul(frames, basis, out=part)
        else:  # Each window but the last has this frame in common with the next.
            part[:-n_channels] = parts[number - lag, n_channels:]
            part[-n_channels:] = frames[-n_channels:] @ basis
    return parts.view(np.complex64).reshape(n_frames, n_windows, n_channels, -1)


def _lag(windows: Floats, hop: int, n_frames: int) -> int:
    """The hops after which every window holds the very samples that begin the next, or n_frames."""

    def overlap(some: Floats, shift: int) -> bool:
        return np.array_equal(some[:-1, :, shift:], some[1:, :, :-shift])

    # One channel of two windows rules out nearly every wrong lag.
    likely = (lag for lag in range(1, n_frames) if overlap(windows[:2, :1], lag * hop))
    lag = next(likely, n_frames) if len(windows) > 1 else n_frames
    return lag if lag < n_frames and overlap(windows, lag * hop) else n_frames


@lru_cache(maxsize=8)
def _basis(sfreq: float, length: int) -> Floats:
    """Removes a frame's trend, tapers it, and gives each bin's two parts: (length, 2 * n_bins)."""
    times = np.arange(length) + 0.5
    taper = np.sin(np.pi * times / length) ** 2
    waves = np.exp(-2j * np.pi * np.outer(times / sfreq, HERTZ))
    waves *= taper[:, None] * np.sqrt(2 / sfreq / (taper @ taper))
    trend = np.linalg.qr(np.vander(times, 2))[0]
    basis: Floats = (waves - trend @ (trend.T @ waves)).astype(np.complex64).view(np.float32)
    return basis


def _power(spectra: Spectra) -> Floats:
    power: Floats = np.abs(spectra)
    power *= power
    power += np.float32(POWER_FLOOR)
    return power


def _steps(
    spectra: Spectra, power: Floats, total: Floats, shares: Floats
) -> tuple[Spectra, Floats]:
    """Each bin's mean step from frame to frame, of size 1 if all are alike; and the `sameness`."""
    steps, sizes, middle = spectra[1:] * spectra[:-1].conj(), power.sum(axis=-1), len(power) // 2
    early, late = steps[:middle].sum(axis=0), steps[middle:].sum(axis=0)
    sizes = (sizes[1:] + sizes[:-1]) / 2
    foretold = np.maximum(
        np.vecdot(np.abs(early).sum(axis=-1) / sizes[:middle].sum(axis=0), shares),
        np.vecdot(np.abs(late).sum(axis=-1) / sizes[middle:].sum(axis=0), shares),
    )
    advance = (early + late) / (total - (power[0] + power[-1]) / 2)
    return advance, -10 * np.log10(np.maximum(1 - foretold, 1e-4))


def _has_line(explained: Floats, shares: Floats, n_frames: int) -> NDArray[np.bool_]:
    """From the share of each bin's power that a sine wave explains: (..., n_channels, n_bins)."""
    left = (1 - explained) / min((n_frames - 2) / (_FULL_FRAMES - 2), 1)
    over_all = (shares[..., None, :] @ left).min(axis=(-2, -1)) < 1 - _OVER_ALL
    in_some = (left < 1 - _IN_SOME).sum(axis=-2).max(axis=-1) >= _SOME
    return np.asarray(over_all & shares.any(axis=-1) | in_some)


def _lines(spectra: Spectra, advance: Spectra, total: Floats, shares: Floats) -> Spectra:
    """One window's steady lines, if it has any: (n_frames, n_channels, n_bins)."""
    n_frames = len(spectra)
    step = np.angle((advance * np.abs(advance) ** 8).sum(axis=0))
    carrier = np.exp(1j * step * np.arange(n_frames, dtype=np.float32)[:, None, None])
    amplitude = (spectra * carrier.conj()).mean(axis=0)
    explained = n_frames * np.abs(amplitude) ** 2 / total
    gone = (shares @ explained > _SKIRT_FRAMES / n_frames) | (explained.max(axis=0) > _OVER_ALL)
    lines: Spectra = carrier * (amplitude * (gone & _has_line(explained, shares, n_frames)))
    return lines
