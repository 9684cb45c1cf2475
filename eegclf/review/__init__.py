"""A reader's verdicts on a detector's alarms: their store and their exports."""

from eegclf.review._export import export_review

__all__ = ["export_review"]
