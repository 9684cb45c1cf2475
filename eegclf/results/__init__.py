"""The result folder: the tables of a run, written and read."""

from eegclf.results._io import read_results, write_results
from eegclf.results._results import Example, Provenance, Results
from eegclf.results._study import Study, read_study

__all__ = [
    "Example",
    "Provenance",
    "Results",
    "Study",
    "read_results",
    "read_study",
    "write_results",
]
