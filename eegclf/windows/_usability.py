"""Which windows hold EEG, and which come from disconnected or floating electrodes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.checks import check_number
from eegclf.errors import InputError
from eegclf.recordings._quality import find_faults
from eegclf.windows._cutting import Windows
from eegclf.windows._overlap import distinct_pieces

Spectra = NDArray[np.float32]
"""Each window's µV² a hertz: (n_windows, len(SPECTRUM_HERTZ))."""

UNUSABLE = "mostly flat, clipped, not finite or without EEG"
"""What is wrong with a window that gets no score, for messages."""

SPECTRUM_HERTZ = np.arange(1, 46)
"""The frequencies of `window_spectra`. They end below either mains frequency."""

_SLOW_HERTZ, _EEG_HERTZ, _MAINS_HERTZ = range(2, 10), range(2, 31), (50, 60)
_SPECTRUM_FRAMES = 4
_MOST_FAULT_FRAMES = 20
# Shorter frames of real EEG would pass for flat.
_FEWEST_FRAME_SAMPLES = 64
# Root mean square in 2-30 Hz. The quietest window in the CHB-MIT and Siena excerpts has 2.6.
_SILENT_UV = 1.5
# Root mean square of mains that only a floating input picks up. It saturates amplifiers, and the
# harmonics of that fold down among the EEG's frequencies as a perfect rhythm.
_FLOATING_UV = 400.0
_MAINS_OVER_NOISE = 20.0
# EEG's power falls with frequency: this is the least ratio of that in 2-9 Hz to that in 23-30 Hz.
_LEAST_EEG_FALL = 3.0
_TAPER_WIDTH_HZ = 1.5
# Of a saturated window's variance, the least share in 2-30 Hz. Mains and drift have less.
_LEAST_EEG_SHARE = 0.25
# Peak to peak. Up to this, a wave that jumps in all channels at once is a calibration signal.
_LARGEST_CALIBRATION_UV = 1100.0
# Between wider rails, a frame counts as railed with this share on them, though it is still usable.
_CLIPPED_SHARE = 0.15
_SATURATED_SHARE = 0.25  # of a window's frames
# A first look takes samples this far apart: a prime, so that no common rhythm hides between them.
_GLANCE = 61


def usable_windows(X: ArrayLike, sfreq: float | None = None) -> NDArray[np.bool_]:
    """Whether each window holds EEG. With `sfreq`, this is the rule that every command applies.

    Each channel is cut into frames. A window is unusable if at least half of its frames are flat,
    clipped or not finite, or if over half hold no EEG: they are nearly silent in 2-30 Hz, or all
    mains, as from a floating electrode.

    Parameters
    ----------
    X : array-like of shape (n_windows, n_channels, n_times)
        In µV.
    sfreq : float, default=None
        In Hz. Without it there is no spectrum, so silence and mains go unnoticed.

    Returns
    -------
    ndarray of bool, of shape (n_windows,)

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(3, 18, 2560)) * [[[20]], [[1]], [[0]]]
    >>> usable_windows(X, sfreq=256).tolist()
    [True, False, False]
    """
    windows = np.asarray(X)
    if windows.ndim != 3 or 0 in windows.shape[1:]:
        raise InputError(
            f"Windows have the shape (n_windows, n_channels, n_times), not {windows.shape}."
        )
    if sfreq is not None:
        check_number("sfreq", sfreq)
        windows = windows.astype(np.float32, copy=False)
    # Further channels and frequencies can only add to the EEG found, and a part is mostly enough.
    n_channels = windows.shape[1]
    usable = _holds_eeg(windows[:, : 3 * n_channels // 5 + 1], n_channels, sfreq, _SLOW_HERTZ)
    if not usable.all():
        usable[~usable] = _holds_eeg(windows[~usable], n_channels, sfreq, _EEG_HERTZ)
    return usable


def window_spectra(windows: Windows, sfreq: float) -> Spectra:
    """The spectrum of each window's median channel."""
    spectra, n_channels = _frame_spectra(windows, sfreq, SPECTRUM_HERTZ.tolist()), windows.shape[1]
    ordered = np.sort(spectra.mean(axis=1))  # np.median is slow on many short rows.
    middle = (ordered[..., (n_channels - 1) // 2] + ordered[..., n_channels // 2]) / 2
    return np.ascontiguousarray(middle.T)


def saturated_windows(
    windows: Windows, sfreq: float, usable: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which windows swing from rail to rail at the EEG's own frequencies: (n,).

    An electrode that is off lies flat, on a rail or not, or else swings with drift, mains or noise.
    """
    with np.errstate(invalid="ignore", over="ignore"):  # A few samples rule out nearly all EEG.
        loud = np.ptp(windows[..., ::_GLANCE].T.copy(), axis=0) > _LARGEST_CALIBRATION_UV
    saturated = ~usable | (loud.mean(axis=0) > _SATURATED_SHARE)
    for at in np.flatnonzero(saturated):
        [frames], _ = distinct_pieces(windows[at, None], *_fault_frames(windows.shape[-1]))
        faults = find_faults(frames)
        railed = faults.railed | find_faults(frames, _LARGEST_CALIBRATION_UV, _CLIPPED_SHARE).railed
        traces = windows[at, railed.any(axis=1) & ~faults.non_finite.any(axis=1)]
        enough = railed.mean() > max((faults.flat | faults.non_finite).mean(), _SATURATED_SHARE)
        saturated[at] = enough and len(traces) > 0 and _swings_as_eeg(traces, sfreq)
    return np.asarray(saturated)


def _swings_as_eeg(traces: Windows, sfreq: float) -> bool:
    eeg = _frame_spectra(traces[None], sfreq, _EEG_HERTZ).mean(axis=(1, 2, 3))
    white = eeg[:-8].mean() < 2 * eeg[-8:].mean()
    # The later half, so that the EEG before a calibration signal does not pass for its slopes.
    late = traces[:, traces.shape[1] // 2 :]
    jumps = np.median([len(np.unique(trace)) for trace in late]) <= 3
    moments = np.diff(late) != 0
    together = moments.sum() >= 0.5 * len(late) * moments.any(axis=0).sum()
    calibration = jumps and together and np.median(np.ptp(late, axis=1)) <= _LARGEST_CALIBRATION_UV
    share = eeg.sum() / traces.var(axis=1, dtype=np.float64).mean()
    return bool(share >= _LEAST_EEG_SHARE and not white and not calibration)


def _holds_eeg(
    windows: Windows, n_channels: int, sfreq: float | None, hertz: range
) -> NDArray[np.bool_]:
    """Whether these channels, at these frequencies, hold the EEG that `n_channels` must."""
    frames, index = distinct_pieces(windows, *_fault_frames(windows.shape[-1]))
    alive = (~find_faults(frames).dead).sum(axis=1).ravel()[index].sum(axis=0)
    usable: NDArray[np.bool_] = 2 * alive > n_channels * len(index)
    if sfreq is not None:
        spectra = _frame_spectra(windows, sfreq, (*hertz, *_MAINS_HERTZ))
        eeg, mains = spectra[: len(hertz)], spectra[len(hertz) :]
        silent = eeg.sum(axis=0) < _SILENT_UV**2
        full = ~(silent | _floating(eeg, _TAPER_WIDTH_HZ * mains.max(axis=0)))
        usable &= 2 * full.sum(axis=(0, 2)) >= n_channels * _SPECTRUM_FRAMES
    return usable


def _fault_frames(n_times: int) -> tuple[int, int]:
    """The number of frames in which a window is searched for faults, and their length."""
    n_frames = min(max(n_times // _FEWEST_FRAME_SAMPLES, 1), _MOST_FAULT_FRAMES)
    return n_frames, n_times // n_frames


def _floating(eeg: NDArray[np.float32], mains_uv2: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The frames, (4, n, channels), whose mains is huge, or dwarfs what is only white noise."""
    white = eeg[:8].sum(axis=(0, 1)) < _LEAST_EEG_FALL * eeg[-8:].sum(axis=(0, 1))
    dwarfed = mains_uv2 > _MAINS_OVER_NOISE**2 * eeg.sum(axis=0)
    return np.asarray((mains_uv2 > _FLOATING_UV**2) | (white & dwarfed))


def _frame_spectra(windows: Windows, sfreq: float, hertz: Sequence[int]) -> NDArray[np.float32]:
    """µV² a hertz, in four 1 s frames spread over each window: (n_hertz, 4, n, channels).

    It is 0 above the Nyquist frequency, and in a frame that is not finite.
    """
    length = min(round(sfreq), windows.shape[-1])
    room, last = windows.shape[-1] - length, _SPECTRUM_FRAMES - 1
    basis, (n_windows, n_channels, _) = _fourier_basis(float(sfreq), length, *hertz), windows.shape
    parts = np.empty((len(basis), last + 1, n_channels, n_windows), np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for n, own in enumerate(parts.transpose(1, 2, 0, 3)):
            np.matmul(basis, windows[..., room * n // last :][..., :length].transpose(1, 2, 0), own)
        parts *= parts
        power: NDArray[np.float32] = parts[: len(hertz)] + parts[len(hertz) :]
    power[~np.isfinite(power)] = 0
    return power.swapaxes(2, 3)


@lru_cache
def _fourier_basis(sfreq: float, length: int, *hertz: int) -> NDArray[np.float32]:
    """Tapered cosines, then sines, which ignore an offset: (2 * n_hertz, length)."""
    taper = np.hanning(length + 1)[:-1]
    angles = 2 * np.pi * np.outer(hertz, np.arange(length)) / sfreq
    weights = np.outer(sfreq > 2 * np.array(hertz), taper * np.sqrt(2 / (sfreq * (taper**2).sum())))
    basis = np.vstack([np.cos(angles) * weights, np.sin(angles) * weights])
    return np.asarray(basis - basis.mean(axis=1, keepdims=True), np.float32)
