"""What all stages share: checked input in µV, and work in blocks."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Singles
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.features._spectrum import Signal
from eegclf.recordings import PAIRS
from eegclf.recordings._formats._mne_raw import EEG_TYPES

SHORTEST_WINDOW_S = 1.0

# EEG in volts spans less than this; in µV, no amplifier's own noise does.
_LARGEST_SPAN_IN_VOLTS = 0.02
_SMALLEST_SPAN_IN_VOLTS = 1e-6


@dataclass(frozen=True)
class Batch:
    """Windows in µV, (n_windows, n_channels, n_times), with their rate in Hz and their names."""

    windows: Singles
    sfreq: float
    ch_names: tuple[str, ...]


def as_batch(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """Checked windows from whatever a user passes. Epochs bring their rate, names and bads."""
    if _is_epochs(X):
        return _from_epochs([X])
    if isinstance(X, list | tuple) and X and all(_is_epochs(item) for item in X):
        return _from_epochs(X)
    batch = _from_array(X, sfreq, ch_names)
    n_windows, n_channels, _ = batch.windows.shape
    if ch_names is None and n_windows == len(PAIRS) < n_channels:
        _warn(
            f"An array of shape {batch.windows.shape} looks like (channels, windows, times). "
            "Use X.swapaxes(0, 1), or give ch_names if it does have that many channels."
        )
    if _SMALLEST_SPAN_IN_VOLTS < _typical_span(batch.windows) < _LARGEST_SPAN_IN_VOLTS:
        _warn("These windows look like volts, but arrays are read as µV. Multiply them by 1e6.")
    return batch


def _from_array(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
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
    if ch_names is None:
        # With fewer channels than the montage has, there is no telling which pairs are missing.
        ch_names = PAIRS if n_channels == len(PAIRS) else [f"ch{n + 1}" for n in range(n_channels)]
    names = tuple(map(str, ch_names))
    if len(names) != n_channels or not names:
        raise InputError(
            f"Windows of shape {windows.shape} have {n_channels} channels, but ch_names has "
            f"{len(names)}. The axes are (windows, channels, times), with one channel or more."
        )
    return Batch(windows, rate, names)


def _as_floats(X: Any) -> Singles:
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
    picks = [i for i, (name, kind) in channels if kind in EEG_TYPES and name not in bads]
    if not picks:
        raise InputError(
            "These Epochs hold no EEG channel that is not marked bad. "
            'Name some with set_channel_types, or take them off info["bads"].'
        )
    volts = np.concatenate([part.get_data(picks=picks, verbose="error") for part in parts])
    volts *= 1e6
    batch = _from_array(volts, first.info["sfreq"], [first.ch_names[index] for index in picks])
    if _typical_span(batch.windows) > 1e6:
        _warn("These Epochs look like µV, but MNE objects hold volts. Multiply their data by 1e-6.")
    return batch


def _layout(epochs: Any) -> tuple[object, ...]:
    return epochs.info["sfreq"], len(epochs.times), epochs.ch_names, set(epochs.info["bads"])


def _typical_span(windows: Singles) -> float:
    """The median peak-to-peak range of the traces that vary, from a sample; 0 if none does."""
    with np.errstate(invalid="ignore", over="ignore"):
        spans = np.ptp(windows[:: len(windows) // 32 + 1], axis=-1)
    spans = spans[np.isfinite(spans) & (spans > 0)]
    return float(np.median(spans)) if spans.size else 0.0


def _warn(message: str) -> None:
    warnings.warn(message, SuspiciousInputWarning, stacklevel=4)


class Extractor(ABC):
    """The arithmetic of a stage. A `Stage` adds scikit-learn, which takes a second to import."""

    # Enough to hide the cost of NumPy's calls, and few enough to stay in the processor's cache.
    _block_samples = 1_200_000

    def _check_settings(self) -> None:  # noqa: B027
        """Raise `InputError` for a setting that cannot be used. It needs no data."""

    def _transform_batch(self, batch: Batch) -> Singles:
        self._check_settings()
        n_windows, n_channels, n_times = batch.windows.shape
        # With no windows, a flat one gives the output's shape.
        windows = batch.windows if n_windows else np.zeros((1, n_channels, n_times), np.float32)
        size = max(1, self._block_samples // (n_channels * n_times))
        blocks = [
            self._compute(Signal(windows[first : first + size], batch.sfreq, batch.ch_names))
            for first in range(0, len(windows), size)
        ]
        return np.ascontiguousarray(np.concatenate(blocks, dtype=np.float32)[:n_windows])

    def _mixed(self, versions: Batch, choices: NDArray[np.intp]) -> Singles | None:
        """`mixed_features`, if the stage can spare making those windows."""
        return None

    @abstractmethod
    def _compute(self, signal: Signal) -> Singles:
        """The output for one block: (n_windows, n_features) or (n_windows, n_series, n_frames)."""

    @abstractmethod
    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        """The names of the features or series that these channels give."""


def apply_stage(stage: Any, X: Singles, *, sfreq: float, ch_names: Sequence[str]) -> Singles:
    """The features of windows that are known to be in µV, from any stateless transformer.

    `stage` is left as it was. One that is not ours is told `sfreq` and `ch_names` wherever it, or
    a step inside it, has parameters of those names.
    """
    if isinstance(stage, Extractor):
        return stage._transform_batch(_from_array(X, sfreq, ch_names))
    told = with_channels(stage, sfreq=sfreq, ch_names=ch_names)
    return np.asarray(told.transform(X.copy()), dtype=np.float32)  # It may work in place.


def mixed_features(stage: Any, versions: Batch, choices: NDArray[np.intp]) -> Singles:
    """The features of windows that take each channel from one of a few versions of a window.

    `choices`, (n_windows, n_channels), says from which.
    """
    if isinstance(stage, Extractor) and (features := stage._mixed(versions, choices)) is not None:
        return features.astype(np.float32)
    windows = versions.windows[choices, np.arange(choices.shape[1])]
    return apply_stage(stage, windows, sfreq=versions.sfreq, ch_names=versions.ch_names)


def with_channels(stage: Any, *, sfreq: float | None, ch_names: Sequence[str] | None) -> Any:
    """A copy of any transformer in which every step that can know these does. None sets nothing."""
    from sklearn.base import clone

    given = {"sfreq": sfreq, "ch_names": None if ch_names is None else tuple(ch_names)}
    known = {name: value for name, value in given.items() if value is not None}
    names = {key: key.rpartition("__")[2] for key in stage.get_params()}
    told = clone(stage).set_params(**{key: known[n] for key, n in names.items() if n in known})
    for part in (told, *told.get_params().values()):
        if isinstance(part, Extractor):  # A user's own need not have them as parameters.
            part.__dict__.update(known)
    return told
