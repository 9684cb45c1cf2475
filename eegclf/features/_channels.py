"""Stages of named features: for each channel, pooled over channels, and left against right."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from eegclf._core.checks import check_choice
from eegclf.errors import InputError
from eegclf.features._base import BuiltInStage
from eegclf.features._measures import DEFAULT_FEATURES, NAMED_FEATURES, measure, sustained_power
from eegclf.features._spectrum import PASSBAND, PASSBAND_FLOOR, Floats, Signal

Mask = NDArray[np.bool_]

# An electrode is in at most two pairs, while the brain's fields reach more. So a pair with
# 10 ** 0.45 = 2.8 times the power of the third loudest, over all bands, shows a bad contact.
_LOOSE_EXCESS = 0.45
_FEWEST_TO_COMPARE = 8

_LATERAL_ELECTRODE = re.compile(r"\b(fp|af|ft|fc|tp|cp|po|[ftcpo])([1-9]|10)\b")


@dataclass(eq=False, repr=False)
class _NamedStage(BuiltInStage):
    features: Sequence[str] | None = None

    def _chosen(self) -> list[str]:
        if self.features is None:
            return list(DEFAULT_FEATURES)
        return list(np.atleast_1d(np.asarray(self.features, dtype=object)))

    def _check_settings(self) -> None:
        if not self._chosen():
            raise InputError(f"No feature is named. Choose from: {', '.join(NAMED_FEATURES)}.")
        for name in self._chosen():
            check_choice("feature", name, NAMED_FEATURES)


class ChannelFeatures(_NamedStage):
    """Named features of each channel: (n_windows, n_channels * n_features), channel by channel.

    Parameters
    ----------
    features : sequence of str, default=None
        Such as "line_length"; the manual lists them. None selects the 23 of `DEFAULT_FEATURES`.
    sfreq : float, default=None
        In Hz. Needed for arrays; Epochs carry their own.
    ch_names : sequence of str, default=None
        The names of an array's channels. None takes 18 channels for the montage's pairs, in order.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> stage = ChannelFeatures(["line_length", "kurtosis"], sfreq=256)
    >>> stage.transform(X).shape, stage.get_feature_names_out()[1]
    ((4, 36), 'Fp1-F7 kurtosis')
    """

    def _compute(self, signal: Signal) -> Floats:
        return measure(signal, self._chosen()).reshape(len(signal.windows), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [f"{channel} {name}" for channel in ch_names for name in self._chosen()]


@dataclass(eq=False, repr=False, kw_only=True)
class PooledFeatures(_NamedStage):
    """Quantiles of named features over the channels: (n_windows, n_quantiles * n_features).

    The columns are the same whichever channels exist, and wherever a seizure starts. Flat channels
    and those on a loose electrode are left out, window by window.

    Parameters
    ----------
    features, sfreq, ch_names
        As for `ChannelFeatures`.
    quantiles : sequence of float, default=(0.2, 0.5, 0.8)
        Each from 0 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> PooledFeatures(["line_length"], sfreq=256).fit(X).get_feature_names_out().tolist()
    ['q20 line_length', 'q50 line_length', 'q80 line_length']
    """

    quantiles: Sequence[float] = (0.2, 0.5, 0.8)

    def _check_settings(self) -> None:
        super()._check_settings()
        shares = np.asarray(self.quantiles, dtype=object)
        listed = shares.ndim == 1 and len(shares) > 0
        if not (listed and all(isinstance(one, Real) and 0 <= float(one) <= 1 for one in shares)):
            raise InputError(f"quantiles must be a list of values in 0-1, not {self.quantiles!r}.")

    def _compute(self, signal: Signal) -> Floats:
        pooled = pool(measure(signal, self._chosen()), trusted_channels(signal), self.quantiles)
        return pooled.reshape(len(pooled), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return quantile_names(self._chosen(), self.quantiles)


class Asymmetry(_NamedStage):
    """Each left channel's named features less its mirror image's.

    The output is (n_windows, n_left_channels * n_features). Channels need 10-20 names, of pairs or
    of electrodes; those on the midline or without a partner are left out.

    Parameters
    ----------
    features, sfreq, ch_names
        As for `ChannelFeatures`.
    """

    def _compute(self, signal: Signal) -> Floats:
        left, right = _sides(signal.ch_names)
        values = measure(signal, self._chosen())
        return (values[:, left] - values[:, right]).reshape(len(values), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        sides = zip(*_sides(ch_names), strict=True)
        couples = [f"{ch_names[left]}/{ch_names[right]}" for left, right in sides]
        return [f"{couple} {name}" for couple in couples for name in self._chosen()]


def quantile_names(names: Sequence[str], quantiles: Sequence[float]) -> list[str]:
    """Names for the flattened output of `pool`, such as "q80 kurtosis"."""
    return [f"q{100 * share:g} {name}" for share in quantiles for name in names]


def _sides(ch_names: tuple[str, ...]) -> tuple[list[int], list[int]]:
    left, right = mirror_channels(ch_names)
    if not left:
        raise InputError(
            "Asymmetry needs channels that mirror each other, such as F7-T7 and F8-T8, and there "
            f"are none among {', '.join(ch_names)}. Give them their 10-20 names."
        )
    return left, right


def trusted_channels(signal: Signal, levels: Floats | None = None) -> Mask:
    """Channels that are neither flat nor on a loose electrode: (n_windows, n_channels).

    A window with no such channel trusts them all, so that there is always something to pool.
    `levels` stands in for `sustained_power`, for a stage that has its own.
    """
    trusted = signal.band_power(*PASSBAND) > 2 * PASSBAND_FLOOR
    if trusted.shape[1] >= _FEWEST_TO_COMPARE:
        loud = too_loud(sustained_power(signal) if levels is None else levels)
        trusted &= ~(loud & (trusted.sum(axis=1, keepdims=True) >= _FEWEST_TO_COMPARE))
    return trusted | ~trusted.any(axis=1, keepdims=True)


def too_loud(levels: Floats) -> Mask:
    """The channels far above the third loudest, from log levels: (n_windows, n_channels, bands)."""
    third = np.sort(levels, axis=1)[:, max(levels.shape[1] - 3, 0), np.newaxis]
    return np.asarray((levels - third).mean(axis=-1) > _LOOSE_EXCESS)


def pool(values: Floats, chosen: Mask, quantiles: Sequence[float]) -> Floats:
    """Quantiles over each window's chosen channels; 0 where it has none.

    (n_windows, n_channels, n_values) becomes (n_windows, n_quantiles, n_values).
    """
    count = chosen.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(chosen[..., np.newaxis], values, np.float32(np.inf)), axis=1)
    ordered[count[:, 0] == 0] = 0
    position = np.maximum(count - 1, 0) * np.asarray(quantiles)
    rows = np.arange(len(values))[:, np.newaxis]
    below, above = (ordered[rows, side(position).astype(np.intp)] for side in (np.floor, np.ceil))
    pooled: Floats = below + (above - below) * (position % 1).astype(np.float32)[..., np.newaxis]
    return pooled


def median(values: Floats, chosen: Mask) -> Floats:
    """(n_windows, n_channels, n_values) becomes (n_windows, n_values), as in `pool`."""
    return pool(values, chosen, [0.5])[:, 0]


def mirror_channels(ch_names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Positions of the left channels whose mirror image is present, and of those images.

    In the 10-20 system an odd number is on the left, and the next even one is opposite.
    """
    names = [name.casefold() for name in ch_names]
    left, right = [], []
    for position, name in enumerate(names):
        numbers = [int(number) for _, number in _LATERAL_ELECTRODE.findall(name)]
        image = _LATERAL_ELECTRODE.sub(lambda found: f"{found[1]}{int(found[2]) + 1}", name)
        if numbers and all(number % 2 for number in numbers) and image in names:
            left.append(position)
            right.append(names.index(image))
    return left, right
