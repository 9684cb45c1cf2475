"""The result folder: the tables of a run, written and read."""

from eegclf.results._io import (
    EXAMPLES,
    PROVENANCE,
    TABLES,
    TRACES,
    read_results,
    write_results,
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
    is_tested,
)

__all__ = ["Example", "Provenance", "Results", "read_results", "write_results"]
