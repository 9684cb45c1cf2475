"""Models and their presets, training, the detector and its explanations."""

from typing import TYPE_CHECKING

from eegclf._core.lazy import lazy_front

# scikit-learn takes seconds to import, and reading a detection folder does not need it.
if TYPE_CHECKING:
    from eegclf.models._batch import detect
    from eegclf.models._cache import FeatureCache
    from eegclf.models._cohort_windows import CohortWindows, Windowing, prepare_cohort
    from eegclf.models._compact import compact_model
    from eegclf.models._detection import Detection
    from eegclf.models._detection_folder import (
        MANIFEST,
        Detections,
        read_detections,
    )
    from eegclf.models._detector import BUNDLED_FILE, Detector, score_windows
    from eegclf.models._explain import (
        Explanation,
        Warping,
        explain,
        leading_channels,
        louder_pairs,
    )
    from eegclf.models._foreign import Trust
    from eegclf.models._labelled_windows import LabelledWindows, load_windows
    from eegclf.models._model import Model
    from eegclf.models._model_file import check_storable, is_model_file, trust_needed_by
    from eegclf.models._multiclass import Multiclass, fit_classes
    from eegclf.models._pair_selection import first_decoded
    from eegclf.models._presets import PRESETS, preset
    from eegclf.models._stage_input import resampled
    from eegclf.models._training import (
        FitSettings,
        Seed,
        TrainingLog,
        TrainingSettings,
        TrainSize,
        describe_training,
        fit_detector,
        train,
        train_on,
    )
else:
    __getattr__, __dir__ = lazy_front(__name__)

__all__ = [
    "PRESETS",
    "Detection",
    "Detections",
    "Detector",
    "Explanation",
    "LabelledWindows",
    "Model",
    "detect",
    "load_windows",
    "preset",
    "read_detections",
    "train",
]
