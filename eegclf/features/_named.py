"""Named features: of each channel, pooled over channels, and left against right."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from eegclf._core.checks import check_choice
from eegclf.errors import InputError
from eegclf.features._base import Stage
from eegclf.features._measures import MEASURES
from eegclf.features._pooling import mirror_channels, pool, trusted_channels
from eegclf.features._signal import Floats, Signal


class _NamedStage(Stage):
    def __init__(
        self,
        features: Sequence[str] | None = None,
        *,
        sfreq: float | None = None,
        ch_names: Sequence[str] | None = None,
    ) -> None:
        self.features = features
        self.sfreq = sfreq
        self.ch_names = ch_names

    def _chosen(self) -> list[str]:
        if self.features is None:
            return list(MEASURES)
        return list(np.atleast_1d(np.asarray(self.features, dtype=object)))

    def _check_settings(self) -> None:
        if not self._chosen():
            raise InputError(f"No feature is named. Choose from: {', '.join(MEASURES)}.")
        for name in self._chosen():
            check_choice("feature", name, MEASURES)


class ChannelFeatures(_NamedStage):
    """Named features of each channel: (n_windows, n_channels * n_features), channel by channel.

    `features` are names such as "line_length" and "relative_theta"; None is all of them.
    """

    def _compute(self, signal: Signal) -> Floats:
        return measure(signal, self._chosen()).reshape(len(signal.windows), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [f"{channel} {name}" for channel in ch_names for name in self._chosen()]


class PooledFeatures(_NamedStage):
    """Quantiles of named features over the channels: (n_windows, n_quantiles * n_features).

    The columns are the same whichever channels exist, and wherever a seizure starts. Flat channels
    and those on a loose electrode are left out, window by window.
    """

    def __init__(
        self,
        features: Sequence[str] | None = None,
        *,
        quantiles: Sequence[float] = (0.2, 0.5, 0.8),
        sfreq: float | None = None,
        ch_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(features, sfreq=sfreq, ch_names=ch_names)
        self.quantiles = quantiles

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
    """

    def _compute(self, signal: Signal) -> Floats:
        left, right = _sides(signal.ch_names)
        values = measure(signal, self._chosen())
        return (values[:, left] - values[:, right]).reshape(len(values), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        sides = zip(*_sides(ch_names), strict=True)
        couples = [f"{ch_names[left]}/{ch_names[right]}" for left, right in sides]
        return [f"{couple} {name}" for couple in couples for name in self._chosen()]


def measure(signal: Signal, names: Sequence[str]) -> Floats:
    """The features of those names: (n_windows, n_channels, len(names))."""
    return np.stack([MEASURES[name](signal) for name in names], axis=-1)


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
