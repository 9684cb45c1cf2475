"""A simulated patient: the scalp, and the traits that stay the same in every recording."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from eegclf._core.arrays import Floats

# The 10-20 system seen from above: x to the right, y to the nose, 1 at the outer ring.
ELECTRODES = {
    "Fp1": (-0.31, 0.95), "Fp2": (0.31, 0.95),
    "F7": (-0.81, 0.59), "F3": (-0.41, 0.52), "Fz": (0.0, 0.5), "F4": (0.41, 0.52),
    "F8": (0.81, 0.59),
    "T7": (-1.0, 0.0), "C3": (-0.5, 0.0), "Cz": (0.0, 0.0), "C4": (0.5, 0.0), "T8": (1.0, 0.0),
    "P7": (-0.81, -0.59), "P3": (-0.41, -0.52), "Pz": (0.0, -0.5), "P4": (0.41, -0.52),
    "P8": (0.81, -0.59),
    "O1": (-0.31, -0.95), "O2": (0.31, -0.95),
}  # fmt: skip
POSITIONS = np.array(list(ELECTRODES.values()))

# Temporal lobe epilepsy is the most common, so those sites are listed more often.
_FOCI = ("T7", "T8", "T7", "T8", "F7", "F8", "F3", "F4", "C3", "C4", "P7", "P8")
_FIRST_ADMISSION = datetime(2021, 3, 1)
_SLEEP_CYCLE_S = 5400.0


@dataclass(frozen=True)
class Patient:
    """Amplitudes are in µV, before `gain`. `spread` is how far seizures reach, in head radii."""

    admitted: datetime
    gain: float
    slope: float
    alpha_hz: float
    alpha_uv: float
    mains_hz: float
    mains_uv: float
    restlessness: float
    drowsy_phase: float
    focus: tuple[float, float]
    onset_hz: float
    offset_hz: float
    seizure_uv: float
    seizure_s: float
    spikiness: float
    spread: float
    spikes_per_hour: float

    def sleep_depth(self, seconds: Floats) -> Floats:
        """From 0 (awake) to 1 (slow-wave sleep), at times in seconds since admission."""
        midnight = self.admitted.replace(hour=0, minute=0, second=0)
        hour = (seconds + (self.admitted - midnight).total_seconds()) / 3600
        night = np.clip(4 * (np.cos(2 * np.pi * (hour - 3) / 24) - 0.4), 0, 1)
        cycle = 0.62 - 0.38 * np.cos(2 * np.pi * seconds / _SLEEP_CYCLE_S + self.drowsy_phase)
        dozing = 0.4 * np.clip(np.sin(2 * np.pi * seconds / 2300 + self.drowsy_phase), 0, 1) ** 2
        depth: Floats = night * cycle + (1 - night) * dozing
        return depth


def draw_patient(number: int, rng: np.random.Generator) -> Patient:
    """A patient whose traits depend on `rng` alone, admitted `number` days after the first."""
    x, y = np.array(ELECTRODES[rng.choice(_FOCI)]) + rng.normal(0, 0.06, 2)
    return Patient(
        admitted=_FIRST_ADMISSION + timedelta(days=number, seconds=int(rng.integers(86_400))),
        gain=rng.lognormal(0, 0.22),
        slope=rng.uniform(1.3, 1.8),
        alpha_hz=rng.uniform(8.3, 11.5),
        alpha_uv=rng.uniform(8, 24),
        mains_hz=rng.choice([50.0, 60.0]),
        mains_uv=rng.lognormal(np.log(3), 0.7),
        restlessness=rng.uniform(0.6, 1.5),
        drowsy_phase=rng.uniform(0, 2 * np.pi),
        focus=(x, y),
        onset_hz=rng.uniform(5, 12),
        offset_hz=rng.uniform(2, 3.8),
        seizure_uv=rng.uniform(55, 110),
        seizure_s=rng.uniform(40, 70),
        spikiness=rng.uniform(0.2, 0.7),
        spread=rng.uniform(0.6, 1.5),
        spikes_per_hour=rng.uniform(10, 90),
    )


def distances(centre: str | tuple[float, float]) -> Floats:
    """Each electrode's distance from another, or from a point, in head radii: (19,)."""
    point = ELECTRODES[centre] if isinstance(centre, str) else centre
    offsets: Floats = POSITIONS - point
    return np.hypot(offsets[:, 0], offsets[:, 1])


def field(*centres: str | tuple[float, float], width: float) -> Floats:
    """How strongly each electrode sees sources under `centres`, at most 1: (19, 1)."""
    strength = np.sum([np.exp(-0.5 * (distances(each) / width) ** 2) for each in centres], axis=0)
    scaled: Floats = strength / strength.max()
    return scaled[:, np.newaxis]
