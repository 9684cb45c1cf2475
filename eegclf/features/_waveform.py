"""The filtered, resampled waveform, as numbers or as symbols."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from eegclf._core.arrays import Singles
from eegclf._core.checks import check_count, check_number
from eegclf.errors import InputError
from eegclf.features._spectrum import PASSBAND, PASSBAND_FLOOR, TRACE_RATE, Signal
from eegclf.features._stage import SeriesStage


@dataclass(eq=False, repr=False, kw_only=True)
class Waveform(SeriesStage):
    """Each channel band-passed and resampled, in µV: (n_windows, n_channels, seconds * rate).

    Parameters
    ----------
    rate : float, default=64.0
        The output's sampling rate in Hz.
    low : float, default=0.5
        The band's lower edge in Hz; 0 keeps the slowest waves.
    high : float, default=None
        Its upper edge in Hz. None is 30 Hz, or half of `rate` if that is less.
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> Waveform(rate=32, sfreq=256).transform(X).shape
    (4, 18, 320)
    """

    rate: float = 64.0
    low: float = 0.5
    high: float | None = None

    def _upper_edge(self) -> float:
        return min(30.0, self.rate / 2) if self.high is None else self.high

    def _check_settings(self) -> None:
        check_number("rate", self.rate)
        check_number("low", self.low, zero=True)
        high = self._upper_edge()
        check_number("high", high)
        if not (self.low < high <= self.rate / 2 and self.rate >= 1):
            raise InputError(
                f"Waveform needs 0 <= low < high <= rate / 2 and a rate of 1 Hz or more, "
                f"not low={self.low}, high={high} and rate={self.rate}."
            )

    def _compute(self, signal: Signal) -> Singles:
        return signal.resampled(self.low, self._upper_edge(), self.rate)


@dataclass(eq=False, repr=False, kw_only=True)
class Symbols(SeriesStage):
    """Each channel as a SAX word: (n_windows, n_channels, seconds * rate).

    The 0.5-25 Hz trace is z-normalised and averaged in pieces. Each mean becomes a whole number, by
    cuts that make all equally likely for a Gaussian. For the Hamming, Jaccard and edit metrics.

    Parameters
    ----------
    rate : float, default=16.0
        Symbols a second, from 1 to 64.
    alphabet_size : int, default=6
        The number of different symbols, 2 or more.
    sfreq, ch_names
        As for `ChannelFeatures`.
    """

    rate: float = 16.0
    alphabet_size: int = 6

    def _check_settings(self) -> None:
        check_number("rate", self.rate)
        check_count("alphabet_size", self.alphabet_size)
        if not (self.alphabet_size >= 2 and 1 <= self.rate <= TRACE_RATE):
            raise InputError(
                f"Symbols needs an alphabet_size of 2 or more and a rate of 1 to {TRACE_RATE} Hz, "
                f"not {self.alphabet_size} and {self.rate}."
            )

    def _compute(self, signal: Signal) -> Singles:
        from tslearn.piecewise import SymbolicAggregateApproximation

        piece = ceil(TRACE_RATE / self.rate)
        trace = signal.resampled(*PASSBAND, piece * self.rate)
        trace /= np.sqrt(trace.var(axis=-1, keepdims=True) + np.float32(PASSBAND_FLOOR))
        length = trace.shape[-1] // piece
        series = trace[..., : length * piece].swapaxes(1, 2)
        words = SymbolicAggregateApproximation(length, self.alphabet_size).fit_transform(series)
        return np.asarray(words, np.float32).swapaxes(1, 2)
