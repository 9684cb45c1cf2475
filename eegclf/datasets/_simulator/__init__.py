"""Simulated EEG with seizures: patients, their waveforms and sessions, written as EDF+."""

from eegclf.datasets._simulator._cohort import simulate

__all__ = ["simulate"]
