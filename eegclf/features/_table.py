"""The stages, by the names that experiment files and model files use."""

from eegclf.features._bands import BandEnergies, BandTrajectories, StackedEnergies
from eegclf.features._channels import Asymmetry, ChannelFeatures, PooledFeatures
from eegclf.features._ictal_stage import IctalFeatures
from eegclf.features._rhythm import RhythmFeatures
from eegclf.features._seizure import SeizureFeatures
from eegclf.features._waveform import Symbols, Waveform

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
