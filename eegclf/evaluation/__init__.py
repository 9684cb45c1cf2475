"""Splits, the training sample, the alarm rule, figures and the comparison of models."""

from eegclf.evaluation._alarms import AlarmRule, added_seconds, infer_segments, segment_numbers
from eegclf.evaluation._calibration import (
    MAX_CALIBRATION_HOURS,
    Calibration,
    calibrate_out_of_fold,
)
from eegclf.evaluation._comparison import compare_models
from eegclf.evaluation._excerpts import is_excerpt
from eegclf.evaluation._figures import Metrics, compute_metrics
from eegclf.evaluation._folders import FolderScores, score_folders
from eegclf.evaluation._folds import Fold, Plan
from eegclf.evaluation._patient import LEAST_WINDOWS
from eegclf.evaluation._sample import training_sample
from eegclf.evaluation._scoring import Counts, score_events, score_samples
from eegclf.evaluation._splitters import (
    SCHEMES,
    CrossPatient,
    Forward,
    WithinPatient,
    inner_splits,
)
from eegclf.evaluation._summary import RATES
from eegclf.evaluation._timeline import recording_rows

__all__ = [
    "AlarmRule",
    "Counts",
    "CrossPatient",
    "Fold",
    "FolderScores",
    "Forward",
    "Plan",
    "WithinPatient",
    "compare_models",
    "score_events",
    "score_folders",
    "score_samples",
]
