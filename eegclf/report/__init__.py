"""Results as one offline HTML page, or as material for a paper. Neither needs the EEG files."""

from eegclf.report._export import export_results
from eegclf.report._page import write_report

__all__ = ["export_results", "write_report"]
