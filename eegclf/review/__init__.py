"""The review page and its server, and the reader's verdicts: their store and their exports."""

from eegclf.review._export import export_review
from eegclf.review._opening import is_reviewable, open_session
from eegclf.review._server import listen, serve

__all__ = ["export_review"]
