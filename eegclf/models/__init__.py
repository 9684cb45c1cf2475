"""Models and their presets, training, the detector and its explanations."""

from eegclf.models._batch import detect_files
from eegclf.models._cache import FeatureCache
from eegclf.models._cohort_windows import CohortWindows, Windowing, prepare_cohort
from eegclf.models._detector import Detection, Detector, score_windows
from eegclf.models._explain import Explanation, Warping, explain
from eegclf.models._model import Model
from eegclf.models._presets import PRESETS, preset
from eegclf.models._training import (
    FitSettings,
    Seed,
    TrainingLog,
    TrainingSettings,
    fit_detector,
    train,
)

__all__ = ["PRESETS", "Detection", "Detector", "Explanation", "Model", "preset", "train"]
