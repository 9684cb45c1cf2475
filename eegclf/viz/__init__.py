"""Figures of results, detections and explanations, on Matplotlib."""

from eegclf.viz._ablation import plot_ablation
from eegclf.viz._confusion import plot_confusion
from eegclf.viz._curves import plot_roc, plot_tradeoff
from eegclf.viz._explanation import plot_alignment, plot_head_map
from eegclf.viz._patients import plot_patients
from eegclf.viz._subgroups import plot_subgroups
from eegclf.viz._timeline import plot_timeline
from eegclf.viz._traces import plot_traces

__all__ = [
    "plot_ablation",
    "plot_alignment",
    "plot_confusion",
    "plot_head_map",
    "plot_patients",
    "plot_roc",
    "plot_subgroups",
    "plot_timeline",
    "plot_traces",
    "plot_tradeoff",
]
