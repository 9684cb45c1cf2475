"""Figures of results, detections and explanations, on Matplotlib."""

from eegclf.viz._ablation import (
    SETTING_LABELS,
    ablation_metrics,
    compared_text,
    plot_ablation,
    setting_text,
    study_axes,
)
from eegclf.viz._confusion import class_counts, plot_confusion, seizure_counts
from eegclf.viz._curves import Curve, mean_roc, mean_tradeoff, plot_roc, plot_tradeoff
from eegclf.viz._explanation import ELECTRODES, plot_alignment, plot_head_map
from eegclf.viz._kinds import available_plots, plot_results
from eegclf.viz._patients import plot_patients
from eegclf.viz._render import COLUMN, to_pdf, to_svg
from eegclf.viz._selection import (
    METRIC_LABELS,
    cautions,
    hardest_first,
    model_names,
    scheme_title,
    schemes,
)
from eegclf.viz._style import undrawable
from eegclf.viz._timeline import TimeAxis, Timeline, plot_timeline
from eegclf.viz._traces import plot_traces

__all__ = [
    "plot_ablation",
    "plot_alignment",
    "plot_confusion",
    "plot_head_map",
    "plot_patients",
    "plot_roc",
    "plot_timeline",
    "plot_traces",
    "plot_tradeoff",
]
