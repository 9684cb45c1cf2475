"""Label tables as people save them: a file becomes rows, and a recording's rows its seizures."""

from eegclf.datasets._tables._labels import table_labels
from eegclf.datasets._tables._rows import TABLE_SUFFIXES, Row, read_table

__all__ = ["TABLE_SUFFIXES", "Row", "read_table", "table_labels"]
