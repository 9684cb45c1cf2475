"""Splits, the training sample, the alarm rule, metrics and the comparison of models."""

from eegclf.alarms._rule import AlarmRule
from eegclf.evaluation._agreement import Agreement, compare_readers
from eegclf.evaluation._events import Counts, score_events, score_samples
from eegclf.evaluation._splitters import CrossPatient, Fold, Forward, Plan, WithinPatient
from eegclf.evaluation._statistics import compare_models
from eegclf.evaluation._szcore import FolderScores, score_folders

__all__ = [
    "Agreement",
    "AlarmRule",
    "Counts",
    "CrossPatient",
    "Fold",
    "FolderScores",
    "Forward",
    "Plan",
    "WithinPatient",
    "compare_models",
    "compare_readers",
    "score_events",
    "score_folders",
    "score_samples",
]
