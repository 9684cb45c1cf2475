"""The result folder: the tables of a run, written and read."""

from eegclf.results._io import (
    EXAMPLES,
    EXPERIMENT,
    PROVENANCE,
    REPORT,
    SETTINGS_HEADING,
    STUDY_SETTINGS,
    TABLES,
    TRACES,
    read_results,
    write_results,
    written_by_a_run,
)
from eegclf.results._results import (
    FORMAT_VERSION,
    TRANSFER,
    Example,
    ExampleKind,
    Failure,
    Provenance,
    Results,
    SkippedFile,
    fold_notes,
    is_tested,
)
from eegclf.results._study import STUDY_TABLES, Study, is_study, read_study, write_study

__all__ = [
    "Example",
    "Provenance",
    "Results",
    "Study",
    "read_results",
    "read_study",
    "write_results",
]
