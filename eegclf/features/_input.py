"""What a stage is given, as checked windows in µV: an array, `mne.Epochs` or a list of those."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.features._signal import Floats
from eegclf.recordings import PAIRS

SHORTEST_WINDOW_S = 1.0

_BRAIN_CHANNEL_TYPES = ("eeg", "ecog", "seeg", "dbs")
# EEG in volts spans less than this; in µV, no amplifier's own noise does.
_LARGEST_SPAN_IN_VOLTS = 0.02
_SMALLEST_SPAN_IN_VOLTS = 1e-6


@dataclass(frozen=True)
class Batch:
    """Windows in µV, (n_windows, n_channels, n_times), with their rate in Hz and their names."""

    windows: Floats
    sfreq: float
    ch_names: tuple[str, ...]


def as_batch(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """Checked windows from whatever a user passes. Epochs bring their rate, names and bads."""
    if _is_epochs(X):
        return _from_epochs([X])
    if isinstance(X, list | tuple) and X and all(_is_epochs(item) for item in X):
        return _from_epochs(X)
    batch = from_array(X, sfreq, ch_names)
    n_windows, n_channels, _ = batch.windows.shape
    if ch_names is None and n_windows == len(PAIRS) < n_channels:
        _warn(
            f"An array of shape {batch.windows.shape} looks like (channels, windows, times). "
            "Use X.swapaxes(0, 1), or give ch_names if it does have that many channels."
        )
    if _looks_like_volts(batch.windows):
        _warn("These windows look like volts, but arrays are read as µV. Multiply them by 1e6.")
    return batch


def from_array(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """An array that is known to hold µV, with its shape checked."""
    windows = _as_floats(X)
    if not isinstance(sfreq, Real) or not 0 < float(sfreq) < np.inf:
        raise InputError(
            f"An array does not say its sampling rate, and sfreq is {sfreq!r}. "
            "Give it in Hz, as in sfreq=256, or pass mne.Epochs."
        )
    rate = float(sfreq)
    _, n_channels, n_times = windows.shape
    if n_times < round(SHORTEST_WINDOW_S * rate):
        raise InputError(
            f"Windows of shape {windows.shape} last {n_times / rate:.3g} s at {rate:g} Hz, and "
            f"features need {SHORTEST_WINDOW_S:g} s. The axes are (windows, channels, times): "
            "if time is the middle one, use X.swapaxes(1, 2)."
        )
    if isinstance(ch_names, str):
        raise InputError(f"ch_names must be a list of names, not the one text {ch_names!r}.")
    names = default_names(n_channels) if ch_names is None else tuple(map(str, ch_names))
    if len(names) != n_channels or not names:
        raise InputError(
            f"Windows of shape {windows.shape} have {n_channels} channels, but ch_names has "
            f"{len(names)}. The axes are (windows, channels, times), with one channel or more."
        )
    return Batch(windows, rate, names)


def default_names(n_channels: int) -> tuple[str, ...]:
    """The montage's pairs if there are that many channels; else numbers, since any may be gone."""
    if n_channels == len(PAIRS):
        return PAIRS
    return tuple(f"ch{number}" for number in range(1, n_channels + 1))


def _as_floats(X: Any) -> Floats:
    expected = "Features take mne.Epochs or a real array of shape (windows, channels, times)"
    if hasattr(X, "info") and hasattr(X, "get_data"):
        raise InputError(
            f"{expected}, not {type(X).__name__}. mne.make_fixed_length_epochs cuts a Raw."
        )
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"{expected}; these windows differ in shape.") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{expected}, not {type(X).__name__} of {array.dtype}.")
    if array.ndim != 3:
        raise InputError(f"{expected}, not {array.shape}. For one window, use X[np.newaxis].")
    with np.errstate(over="ignore"):
        return array.astype(np.float32, copy=False)


def _is_epochs(X: Any) -> bool:
    # By its attributes, so that users of arrays do not wait for MNE's import.
    return all(hasattr(X, name) for name in ("info", "events", "get_data"))


def _from_epochs(parts: Sequence[Any]) -> Batch:
    first = parts[0]
    if any(_layout(part) != _layout(first) for part in parts[1:]):
        raise InputError(
            "These Epochs differ in rate, length or channels, or in which are marked bad. "
            "Pass one kind at a time."
        )
    channels = enumerate(zip(first.ch_names, first.get_channel_types(), strict=True))
    bads = first.info["bads"]
    picks = [i for i, (name, kind) in channels if kind in _BRAIN_CHANNEL_TYPES and name not in bads]
    if not picks:
        raise InputError(
            "These Epochs hold no EEG channel that is not marked bad. "
            'Name some with set_channel_types, or take them off info["bads"].'
        )
    volts = np.concatenate([part.get_data(picks=picks, verbose="error") for part in parts])
    volts *= 1e6
    batch = from_array(volts, first.info["sfreq"], [first.ch_names[index] for index in picks])
    if _typical_span(batch.windows) > 1e6:
        _warn("These Epochs look like µV, but MNE objects hold volts. Multiply their data by 1e-6.")
    return batch


def _layout(epochs: Any) -> tuple[object, ...]:
    return epochs.info["sfreq"], len(epochs.times), epochs.ch_names, set(epochs.info["bads"])


def _looks_like_volts(windows: Floats) -> bool:
    return _SMALLEST_SPAN_IN_VOLTS < _typical_span(windows) < _LARGEST_SPAN_IN_VOLTS


def _typical_span(windows: Floats) -> float:
    """The median peak-to-peak range of the traces that vary, from a sample; 0 if none does."""
    with np.errstate(invalid="ignore", over="ignore"):
        spans = np.ptp(windows[:: len(windows) // 32 + 1], axis=-1)
    spans = spans[np.isfinite(spans) & (spans > 0)]
    return float(np.median(spans)) if spans.size else 0.0


def _warn(message: str) -> None:
    warnings.warn(message, SuspiciousInputWarning, stacklevel=4)
