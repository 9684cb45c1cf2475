"""Folders and label tables -> a cohort of recordings with patients, sessions and seizures."""

from eegclf.datasets._cohort import (
    UNGROUPED,
    Cohort,
    Entry,
    Problem,
    problems_error,
)
from eegclf.datasets._inspection import (
    Inspected,
    Inspection,
    inspect_cohort,
)
from eegclf.datasets._load import Data, load_cohort
from eegclf.datasets._options import CohortOptions
from eegclf.datasets._simulate import simulate
from eegclf.datasets._sources import dataset_names
from eegclf.datasets._sources import open_sources as open_sources
from eegclf.datasets._szcore import (
    EventTable,
    read_events,
    write_events,
)
from eegclf.datasets._tables import TABLE_SUFFIXES

__all__ = ["Cohort", "CohortOptions", "Entry", "Problem", "load_cohort", "simulate"]
