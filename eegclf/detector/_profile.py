"""The amplitude and spectrum of a body of EEG, to notice a recording unlike the training data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eegclf._core.arrays import Singles
from eegclf._core.messages import Note, NoteKind
from eegclf.windows._usability import SPECTRUM_HERTZ

_AMPLITUDE_BAND = slice(0, 25)
_MIDDLE_BAND = slice(3, 12)
_FLOOR_UV2 = 1e-9

# Patients differ by less than these; other gains, units and filters by more.
_AMPLITUDE_RATIO = 3.0
_SPECTRUM_DB = 20.0


@dataclass(frozen=True)
class SignalProfile:
    """What a set of windows typically looks like. Without windows, both fields are empty.

    Attributes
    ----------
    amplitude_uv : tuple of float
        The 5th, 50th and 95th percentile over windows of the median channel's root mean square
        in 1-25 Hz.
    spectrum_db : tuple of float
        The median power at 1, 2, ... 45 Hz, relative to that in 4-12 Hz.
    """

    amplitude_uv: tuple[float, ...] = ()
    spectrum_db: tuple[float, ...] = ()

    @classmethod
    def from_spectra(cls, spectra: list[Singles]) -> Self:
        """The profile of the spectra that `window_spectra` gave, in blocks."""
        if not any(len(block) for block in spectra):
            return cls()
        power = np.concatenate(spectra, dtype=np.float64) + _FLOOR_UV2
        amplitudes = np.sqrt(power[:, _AMPLITUDE_BAND].sum(axis=1))
        decibels = 10 * np.log10(power)
        shape = np.median(decibels - decibels[:, _MIDDLE_BAND].mean(axis=1, keepdims=True), axis=0)
        return cls(tuple(np.percentile(amplitudes, [5, 50, 95]).tolist()), tuple(shape.tolist()))

    def departures(self, recording: "SignalProfile") -> list[str]:
        """A warning for each way in which a recording lies far from this, the training profile."""
        if not (self.amplitude_uv and recording.amplitude_uv):
            return []
        found: dict[NoteKind, str | None] = {
            "amplitude": self._amplitude_departure(recording),
            "bandwidth": self._bandwidth_departure(recording),
        }
        doubt = "Warning: {} The scores may not be reliable."
        return [Note(kind, doubt.format(text)) for kind, text in found.items() if text]

    def _amplitude_departure(self, recording: "SignalProfile") -> str | None:
        low, middle, high = self.amplitude_uv
        typical = recording.amplitude_uv[1]
        if min(low, middle / _AMPLITUDE_RATIO) <= typical <= max(high, middle * _AMPLITUDE_RATIO):
            return None
        return (
            f"its amplitude, typically {typical:.3g} µV, is far from the training data's "
            f"{middle:.3g} µV. Check its unit and gain."
        )

    def _bandwidth_departure(self, recording: "SignalProfile") -> str | None:
        difference = np.subtract(recording.spectrum_db, self.spectrum_db)
        for sign, amount in ((-1, "less"), (1, "more")):
            far = SPECTRUM_HERTZ[sign * difference > _SPECTRUM_DB]
            if len(far):
                band = f"{far[0]}-{far[-1]}" if len(far) > 1 else str(far[0])
                return (
                    f"its bandwidth differs from the training data's, with over 100 times {amount} "
                    f"relative power within {band} Hz. Check its filters and sampling rate."
                )
        return None
