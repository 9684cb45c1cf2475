"""The public names of `detector`, `training`, `corpus` and `alarms`."""

from eegclf.alarms._detection import Detection
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._folder import Detections, read_detections
from eegclf.corpus._labelled_windows import LabelledWindows, load_windows
from eegclf.detector._batch import detect
from eegclf.detector._detector import Detector
from eegclf.detector._model import Model
from eegclf.detector._presets import PRESETS, preset
from eegclf.training._training import train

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
