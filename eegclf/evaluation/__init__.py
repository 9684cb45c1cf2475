"""Splits, the training sample, the alarm rule, metrics and the comparison of models."""

from typing import TYPE_CHECKING

from eegclf._core.lazy import lazy_front

# scikit-learn takes seconds to import, and reading a detection folder does not need it.
if TYPE_CHECKING:
    from eegclf.evaluation._alarms import AlarmRule, judge_scores
    from eegclf.evaluation._class_metrics import compute_class_metrics, confusion_table
    from eegclf.evaluation._events import Counts, score_events, score_samples
    from eegclf.evaluation._metrics import (
        LEAST_WINDOWS,
        RATES,
        Metrics,
        compute_metrics,
        rate_caution,
    )
    from eegclf.evaluation._splitters import (
        SCHEMES,
        CrossPatient,
        Fold,
        Forward,
        Plan,
        WithinPatient,
        inner_splits,
    )
    from eegclf.evaluation._statistics import COMPARED, compare_models, means, patients_in_mean
    from eegclf.evaluation._szcore import FolderScores, score_folders
    from eegclf.evaluation._thresholds import (
        MAX_CALIBRATION_HOURS,
        Calibration,
        calibrate_out_of_fold,
    )
    from eegclf.evaluation._training_sample import training_sample
    from eegclf.evaluation._window_table import (
        ROUNDING_S,
        added_seconds,
        infer_segments,
        is_excerpt,
        recording_rows,
    )
else:
    __getattr__, __dir__ = lazy_front(__name__)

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
