"""Feature stages: scikit-learn transformers from EEG windows to series, vectors or symbols.

Each takes `mne.Epochs`, or an array in µV of shape (n_windows, n_channels, n_times) together with
its `sfreq` in Hz and, unless they are the montage's 18 pairs in order, its `ch_names`.
"""

from eegclf.features._bands import BandEnergies, BandTrajectories, StackedEnergies
from eegclf.features._channels import Asymmetry, ChannelFeatures, PooledFeatures
from eegclf.features._ictal import IctalFeatures
from eegclf.features._measures import DEFAULT_FEATURES
from eegclf.features._own import FeatureStage
from eegclf.features._rhythm import RhythmFeatures
from eegclf.features._seizure import SeizureFeatures
from eegclf.features._waveform import Symbols, Waveform

__all__ = [
    "DEFAULT_FEATURES",
    "Asymmetry",
    "BandEnergies",
    "BandTrajectories",
    "ChannelFeatures",
    "FeatureStage",
    "IctalFeatures",
    "PooledFeatures",
    "RhythmFeatures",
    "SeizureFeatures",
    "StackedEnergies",
    "Symbols",
    "Waveform",
]


STAGES: dict[str, type] = {
    "waveform": Waveform,
    "band-trajectories": BandTrajectories,
    "band-energies": BandEnergies,
    "stacked-energies": StackedEnergies,
    "channel-features": ChannelFeatures,
    "pooled-features": PooledFeatures,
    "asymmetry": Asymmetry,
    "seizure-features": SeizureFeatures,
    "rhythm-features": RhythmFeatures,
    "ictal-features": IctalFeatures,
    "symbols": Symbols,
}
"""The stages, by the names that experiment files and model files use."""
