"""Log power in frequency bands: over the window, frame by frame, and in stacked epochs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real

import numpy as np

from eegclf._core.arrays import Singles
from eegclf._core.checks import check_count, check_number
from eegclf.errors import InputError
from eegclf.features._spectrum import CLINICAL_EDGES, Signal
from eegclf.features._stage import BuiltInStage, SeriesStage

EIGHT_EQUAL_BANDS = tuple(0.5 + 24.5 * band / 8 for band in range(9))


@dataclass(eq=False, repr=False, kw_only=True)
class _BandStage(BuiltInStage):
    edges: Sequence[float] = EIGHT_EQUAL_BANDS

    def _check_settings(self) -> None:
        edges = self.edges
        values = np.asarray(edges, dtype=object)
        if not (
            values.ndim == 1
            and len(values) >= 2
            and all(isinstance(edge, Real) and 0 <= float(edge) < np.inf for edge in values)
            and all(low < high for low, high in pairwise(values))
        ):
            raise InputError(f"edges must be two or more rising frequencies in Hz, not {edges!r}.")

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        bands = [f"{low:.3g}-{high:.3g}Hz" for low, high in pairwise(self.edges)]
        return [f"{channel} {band}" for channel in ch_names for band in bands]


class BandEnergies(_BandStage):
    """log10 of each band's power in µV²: (n_windows, n_channels * n_bands), channel by channel.

    Parameters
    ----------
    edges : sequence of float, default=(0.5, ..., 25.0)
        The bands' rising edges in Hz. The default makes eight equal bands.
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> stage = BandEnergies(edges=[4, 8, 13], sfreq=256)
    >>> stage.transform(X).shape, stage.get_feature_names_out()[1]
    ((4, 36), 'Fp1-F7 8-13Hz')
    """

    def _compute(self, signal: Signal) -> Singles:
        return _log_energies(signal, self.edges).reshape(len(signal.windows), -1)


@dataclass(eq=False, repr=False, kw_only=True)
class BandTrajectories(_BandStage, SeriesStage):
    """log10 band power in µV², in 1 s frames every 0.5 s, channel by channel.

    The output is (n_windows, n_channels * n_bands, n_frames); 10 s give 19 frames.

    Parameters
    ----------
    edges : sequence of float, default=(1, 4, 8, 13, 20, 30)
        The bands' rising edges in Hz.
    sfreq, ch_names
        As for `ChannelFeatures`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(scale=30, size=(4, 18, 2560))  # 10 s, in µV
    >>> BandTrajectories(sfreq=256).transform(X).shape
    (4, 90, 19)
    """

    edges: Sequence[float] = CLINICAL_EDGES

    def _compute(self, signal: Signal) -> Singles:
        power = signal.band_trajectories(self.edges)
        return np.log10(power).reshape(len(power), -1, power.shape[-1])


@dataclass(eq=False, repr=False, kw_only=True)
class StackedEnergies(_BandStage):
    """Band energies of successive epochs, side by side, after Shoeb and Guttag (2010).

    The output is (n_windows, n_channels * n_bands * n_epochs), in log10 µV².

    Parameters
    ----------
    epoch : float, default=2.0
        The length of an epoch in seconds.
    n_epochs : int, default=3
        They lie end to end in the middle of the window, or overlap evenly if it is too short.
    edges, sfreq, ch_names
        As for `BandEnergies`.
    """

    epoch: float = 2.0
    n_epochs: int = 3

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("epoch", self.epoch)
        check_count("n_epochs", self.n_epochs)

    def _compute(self, signal: Signal) -> Singles:
        # Mains goes before the cutting, since it would leak into the bands of so short an epoch.
        trace, rate = signal.up_to(self.edges[-1])
        n_times, length = trace.shape[-1], round(self.epoch * rate)
        if not 1 < length <= n_times:
            raise InputError(
                f"Epochs of {self.epoch:g} s cannot be cut from windows of {signal.duration:g} s. "
                "Choose an epoch of several samples, no longer than the window."
            )
        span = min(n_times, self.n_epochs * length)
        starts = (n_times - span) // 2 + np.linspace(0, span - length, self.n_epochs).astype(int)
        epochs = [
            Signal(trace[..., start : start + length], rate, signal.ch_names) for start in starts
        ]
        energies = np.stack([_log_energies(epoch, self.edges) for epoch in epochs], axis=-1)
        return energies.reshape(len(energies), -1)

    def _names(self, ch_names: tuple[str, ...]) -> list[str]:
        bands = super()._names(ch_names)
        return [f"{band} epoch{epoch + 1}" for band in bands for epoch in range(self.n_epochs)]


def _log_energies(signal: Signal, edges: Sequence[float]) -> Singles:
    """log10 µV²: (n_windows, n_channels, n_bands)."""
    powers = [signal.band_power(low, high) for low, high in pairwise(edges)]
    return np.log10(np.stack(powers, axis=-1))
