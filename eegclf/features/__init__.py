"""Feature stages: scikit-learn transformers from EEG windows to series, vectors or symbols.

Each takes `mne.Epochs`, or an array in µV of shape (n_windows, n_channels, n_times) together with
its `sfreq` in Hz and, unless they are the montage's 18 pairs in order, its `ch_names`.
"""

from eegclf.features._bands import BandEnergies, BandTrajectories, StackedEnergies
from eegclf.features._base import Stage
from eegclf.features._input import (
    SHORTEST_WINDOW_S,
    Batch,
    as_batch,
)
from eegclf.features._named import Asymmetry, ChannelFeatures, PooledFeatures
from eegclf.features._seizure import N_SUMMARY, SeizureFeatures
from eegclf.features._stage import (
    FEATURE_VERSION,
    STAGES,
    apply_stage,
)
from eegclf.features._waveform import Symbols, Waveform

__all__ = [
    "Asymmetry",
    "BandEnergies",
    "BandTrajectories",
    "ChannelFeatures",
    "PooledFeatures",
    "SeizureFeatures",
    "StackedEnergies",
    "Symbols",
    "Waveform",
]
