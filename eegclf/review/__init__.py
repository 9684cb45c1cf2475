"""The review page and its server, and the reader's verdicts: their store and their exports."""

from eegclf.review._export import export_review
from eegclf.review._server import listen, serve
from eegclf.review._session import is_reviewable, open_session

__all__ = ["export_review"]
