"""A run's results as one offline HTML page, drawn without the EEG files."""

from eegclf.report._export import export_results
from eegclf.report._page import write_report

__all__ = ["export_results", "write_report"]
