"""Stages of named features: for each channel, pooled over channels, and left against right."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from eegclf._core.arrays import Singles
from eegclf._core.checks import check_choice
from eegclf.errors import InputError
from eegclf.features._measures import DEFAULT_FEATURES, NAMED_FEATURES, measure
from eegclf.features._scalp import mirror_channels, pool, trusted_channels
from eegclf.features._spectrum import Signal
from eegclf.features._stage import BuiltInStage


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

    def _compute(self, signal: Signal) -> Singles:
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

    def _compute(self, signal: Signal) -> Singles:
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

    def _compute(self, signal: Signal) -> Singles:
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
