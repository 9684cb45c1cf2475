"""The review page and its server, and the reader's verdicts: their store and their exports."""

from eegclf.review._export import export_review

__all__ = ["export_review"]
