"""A block of windows as the complex spectra of 2 s frames, without the steady lines of equipment.

A frame starts every second, so windows that overlap by whole seconds have frames in common.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Indices, Singles
from eegclf.features._spectrum import PASSBAND, POWER_FLOOR, Signal, are_voltages, voltages
from eegclf.windows._overlap import distinct_pieces

ComplexSpectra = NDArray[np.complex64]
Number = TypeVar("Number", np.float32, np.complex64)

BIN_HZ = 0.5
HERTZ = np.arange(*PASSBAND, BIN_HZ, dtype=np.float32)
"""The frequency of each bin."""

# A line is one sine wave that explains this share of a bin's power over all channels, or this
# share in one of them. Real seizures reach either in 2 windows of 100.
_OVER_ALL, _IN_ONE = 0.75, 0.91
# Fewer frames than this fit a sine wave more easily, so both shares rise towards 1.
_FULL_FRAMES = 9
# Beside a line, bins go where it explains this many frames' worth: its skirts and harmonics.
_SKIRT_FRAMES = 2.7
_FROM_2_HZ = slice(3, None)
# So many numbers of a second, or of each quarter of it, give its bins but for float32's rounding.
_RANKS = {1: 64, 4: 24}


@dataclass(frozen=True)
class Frames:
    """What the features of a block start from.

    Attributes
    ----------
    spectra, power : arrays of shape (n_distinct, n_channels, n_bins)
        Of each distinct frame, less lines. `power` is in µV²/Hz, floor included.
    index : array of shape (n_frames, n_windows)
        Which of those each window holds. They follow one another.
    density : array of shape (n_windows, n_channels, n_bins)
        The mean power of a window's frames.
    live : array of shape (n_windows, n_channels)
        Whether a channel is more than flat.
    locking : array of shape (n_windows, n_channels)
        How evenly the phase of a channel's strongest bins advances: 1 for a machine, 0.3 for noise.
    sameness : array of shape (n_windows,)
        In dB, how well each frame foretells the next, in the window's steadier half, lines
        included: about 3 in EEG, and 20 or more in a signal that never changes.
    unison : array of shape (n_windows,)
        The share of a channel's power that the next explains, in the frame where that is highest,
        lines included: 1 if all carry one wave.
    lines : array of shape (n_windows, n_bins)
        The share of all power that went with the lines, in the mean over channels.
    """

    spectra: ComplexSpectra
    power: Singles
    index: Indices
    density: Singles
    live: NDArray[np.bool_]
    locking: Singles
    sameness: Singles
    unison: Singles
    lines: Singles


def frames_of(signal: Signal, choices: Indices | None = None) -> Frames:
    """The frames of a block, or of what `choices` make of it, as in `mixed_features`."""
    signal.require(PASSBAND[1])
    spectra, index = _distinct_frames(signal.windows, signal.sfreq, int(signal.duration))
    if choices is not None:
        chosen = spectra[index[:, choices].swapaxes(0, 1), np.arange(choices.shape[1])]
        spectra, index = _apart(chosen)
    power, n_frames = _power(spectra), len(index)
    total, count = _summed(power, index), np.float32(n_frames)
    live = np.einsum("nck->nc", total) > 2 * POWER_FLOOR * n_frames * len(HERTZ)
    lines = np.zeros((len(live), len(HERTZ)), np.float32)
    sizes = np.einsum("fck->fc", power)
    unison = _unison(spectra, sizes)[index].max(axis=0)
    if n_frames < 3:
        none = np.zeros(live.shape, np.float32)
        return Frames(spectra, power, index, total / count, live, none, none[:, 0], unison, lines)

    shares = live / np.maximum(live.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    early, late = _steps(spectra, index)
    sameness = _sameness(early, late, sizes[index], shares)
    advance = _advance(early + late, power, index, total)
    locked = np.abs(advance)
    # Even steps are a cheap first test, which few windows pass.
    if len(rows := np.flatnonzero(_has_line(locked, shares, n_frames))):
        steady = _lines(spectra[index.T[rows]], advance[rows], total[rows], shares[rows])
        rows, steady = rows[found := steady[:, 0].any(axis=(1, 2))], steady[found]
    if len(rows):
        before, (own, own_index) = total[rows], _apart(spectra[index.T[rows]] - steady)
        own_power = _power(own)
        total[rows] = after = _summed(own_power, own_index)
        locked[rows] = np.abs(
            _advance(np.add(*_steps(own, own_index)), own_power, own_index, after)
        )
        lines[rows] = np.vecmat(shares[rows], (before - after) / before.sum(axis=-1, keepdims=True))
        # A line is fitted to a window, so these no longer share their frames.
        index[:, rows] = len(spectra) + own_index
        spectra, power = np.concatenate([spectra, own]), np.concatenate([power, own_power])
    weights = np.square(total[..., _FROM_2_HZ])
    locking = np.vecdot(locked[..., _FROM_2_HZ], weights) / np.einsum("nck->nc", weights)
    return Frames(spectra, power, index, total / count, live, locking, sameness, unison, lines)


def _distinct_frames(
    windows: Singles, sfreq: float, seconds: int
) -> tuple[ComplexSpectra, Indices]:
    """`Frames.spectra`, with lines, and `Frames.index`. A window under 2 s is one frame."""
    _, n_channels, n_times = windows.shape
    seconds = max(seconds, 2)
    hop = min(int(sfreq), n_times // seconds)
    reduce, first, second = _basis(sfreq, hop)
    pieces, index = distinct_pieces(windows, seconds, hop)
    if not are_voltages(pieces.reshape(*pieces.shape[:2], -1)):
        # Each window mends them with its own mean, and so shares none.
        pieces, index = distinct_pieces(voltages(windows), seconds, hop)
    reduced = (pieces.reshape(-1, len(reduce)) @ reduce).reshape(*pieces.shape[:-1], -1)
    rows = reduced.swapaxes(1, 2).reshape(-1, len(first))
    parts = rows[:-n_channels] @ first
    parts += rows[n_channels:] @ second
    return parts.view(np.complex64).reshape(-1, n_channels, len(HERTZ)), index[:-1]


def _apart(spectra: ComplexSpectra) -> tuple[ComplexSpectra, Indices]:
    """The same for windows that share no frame, from (n_windows, n_frames, n_channels, n_bins)."""
    distinct = spectra.reshape(-1, *spectra.shape[2:])
    return distinct, np.arange(len(distinct)).reshape(spectra.shape[:2]).T


@lru_cache(maxsize=8)
def _basis(sfreq: float, hop: int) -> tuple[Singles, Singles, Singles]:
    """Removes a frame's trend, tapers it, and gives each bin's two parts.

    It is three matrices: from a second, or its quarter, to a few numbers; and from those of a
    frame's first and of its last second to the parts.
    """
    times = np.arange(2 * hop) + 0.5
    taper = np.sin(np.pi * times / len(times)) ** 2
    waves = np.exp(-2j * np.pi * np.outer(times / sfreq, HERTZ))
    waves *= taper[:, None] * np.sqrt(2 / sfreq / (taper @ taper))
    trend = np.linalg.qr(np.vander(times, 2))[0]
    cuts = 1 if hop % 4 else 4
    pieces = np.split((waves - trend @ (trend.T @ waves)).view(np.float64), 2 * cuts)
    reduce = np.linalg.svd(np.hstack(pieces), full_matrices=False)[0][:, : _RANKS[cuts]]
    first, second = np.split(np.vstack(reduce.T @ pieces), 2)
    return reduce.astype(np.float32), first.astype(np.float32), second.astype(np.float32)


def _power(spectra: ComplexSpectra) -> Singles:
    power: Singles = np.abs(spectra)
    power *= power
    power += np.float32(POWER_FLOOR)
    return power


def _summed(values: NDArray[Number], index: Indices) -> NDArray[Number]:
    """The sum over each window's frames, of which there must be one. Windows are evenly spaced."""
    lag, stop = index[0, :2][-1] - index[0, 0] or 1, index[0, -1] - index[0, 0] + 1
    first, *others = (values[frame : frame + stop : lag] for frame in index[:, 0].tolist())
    total: NDArray[Number] = first.copy()
    for frames in others:
        total += frames
    return total


def _unison(spectra: ComplexSpectra, sizes: Singles) -> Singles:
    """`Frames.unison` of each distinct frame, whose power sums to `sizes`. Flat is left out."""
    both = sizes[:, 1:] * sizes[:, :-1]
    live = np.minimum(sizes[:, 1:], sizes[:, :-1]) > 2 * POWER_FLOOR * len(HERTZ)
    shared = np.square(np.abs(np.vecdot(spectra[:, 1:], spectra[:, :-1]))) / both
    return np.asarray((shared * live).sum(axis=1) / live.sum(axis=1).clip(min=1), np.float32)


def _steps(spectra: ComplexSpectra, index: Indices) -> tuple[ComplexSpectra, ComplexSpectra]:
    """Each bin times its conjugate in the frame before, summed over each half of a window."""
    steps, middle = spectra[:-1].conj(), len(index) // 2
    steps *= spectra[1:]
    return _summed(steps, index[:middle]), _summed(steps, index[middle:-1])


def _sameness(
    early: ComplexSpectra, late: ComplexSpectra, sizes: Singles, shares: Singles
) -> Singles:
    """`Frames.sameness`, from the `_steps` and each frame's power: (n_frames, n, n_channels)."""
    halves = np.split((sizes[1:] + sizes[:-1]) / 2, [len(sizes) // 2])
    foretold = [
        np.vecdot(np.einsum("nck->nc", np.abs(steps)) / half.sum(axis=0), shares)
        for steps, half in zip((early, late), halves, strict=True)
    ]
    return np.asarray(-10 * np.log10(np.maximum(1 - np.maximum(*foretold), 1e-4)))


def _advance(
    steps: ComplexSpectra, power: Singles, index: Indices, total: Singles
) -> ComplexSpectra:
    """Each bin's mean step from frame to frame, of size 1 if all are alike."""
    return np.asarray(steps * (1 / (total - (power[index[0]] + power[index[-1]]) / 2)))


def _has_line(explained: Singles, shares: Singles, n_frames: int) -> NDArray[np.bool_]:
    """From the share of each bin's power that a sine wave explains: (n, n_channels, n_bins)."""
    left = (1 - explained) / min((n_frames - 2) / (_FULL_FRAMES - 2), 1)
    over_all = np.vecmat(shares, left).min(axis=-1) < 1 - _OVER_ALL
    return np.asarray(over_all & shares.any(axis=-1) | (left.min(axis=(1, 2)) < 1 - _IN_ONE))


def _lines(
    spectra: ComplexSpectra, advance: ComplexSpectra, total: Singles, shares: Singles
) -> ComplexSpectra:
    """The steady lines of the windows that have any: (n, n_frames, n_channels, n_bins)."""
    n_frames = spectra.shape[1]
    # The channels whose steps are most even say best how long the step is.
    step = np.angle((advance / (1.001 - np.abs(advance)) ** 2).sum(axis=1, keepdims=True))
    carrier = np.exp(1j * step * np.arange(n_frames, dtype=np.float32)[:, None])[:, :, None]
    amplitude = (spectra * carrier.conj()).mean(axis=1)
    explained = n_frames * np.abs(amplitude) ** 2 / total
    gone = np.vecmat(shares, explained) > _SKIRT_FRAMES / n_frames
    gone |= explained.max(axis=1) > _OVER_ALL
    gone &= _has_line(explained, shares, n_frames)[:, None]
    lines: ComplexSpectra = carrier * (amplitude * gone[:, None])[:, None]
    return lines
