"""The windows and recordings that are compared. Each is made once in a run."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from eegclf.datasets import simulate
from eegclf.features import BandEnergies, BandTrajectories, Waveform
from eegclf.recordings import find_recordings, open_recording
from eegclf.windows import read_windows

SHORT_HOURS, LONG_HOURS = 0.5, 4.5


@dataclass(frozen=True)
class Inputs:
    """About 700 windows in a seeded random order, float32."""

    waveforms: np.ndarray  # (n, 18, 640)
    trajectories: np.ndarray  # (n, 90, 19)
    energies: np.ndarray  # (n, 144)


@cache
def load_inputs(scratch: Path) -> Inputs:
    """Real EEG where EEGCLF_TEST_DATA is set, since pruning depends on the data."""
    if real := os.environ.get("EEGCLF_TEST_DATA"):
        source, folder = "CHB-MIT excerpts", Path(real, "chbmit-excerpts")
    else:
        source, folder = "SIMULATED EEG", scratch / "windows"
        simulate(folder, patients=4, hours=0.5)
    windows = np.concatenate([read_windows(open_recording(p)) for p in find_recordings(folder)])
    np.random.default_rng(0).shuffle(windows)
    stages = Waveform(rate=64, sfreq=256), BandTrajectories(sfreq=256), BandEnergies(sfreq=256)
    print(f"  {len(windows)} windows of {source}", file=sys.stderr)
    return Inputs(*(stage.transform(windows) for stage in stages))


@cache
def cohort(scratch: Path) -> Path:
    """A folder of 4 simulated patients, with 6 hours each."""
    simulate(scratch / "cohort", patients=4, hours=6)
    return scratch / "cohort"


@cache
def recording(scratch: Path, hours: float) -> Path:
    """One EDF file of `cohort`'s first patient, with two seizures an hour, to raise alarms."""
    folder = scratch / f"{hours:.2f}h"
    simulate(folder, patients=1, hours=hours, session_hours=hours, seizures_per_hour=2)
    (path,) = find_recordings(folder)
    return path
