"""Folders and label tables -> a cohort of recordings with patients, sessions and seizures."""

from eegclf.datasets._cohort import (
    UNGROUPED,
    UNGROUPED_NOTE,
    Cohort,
    CohortOptions,
    Entry,
    Problem,
    problems_error,
    short_stretch_notes,
)
from eegclf.datasets._databases import CITATIONS
from eegclf.datasets._events import read_events
from eegclf.datasets._inspection import Inspected, Inspection, inspect_cohort
from eegclf.datasets._layouts._bids import bids_patient
from eegclf.datasets._layouts._reviewed import is_output, reviewed_folder, reviewed_patient
from eegclf.datasets._load import Data, LabelledData, load_cohort, open_recordings, tested_datasets
from eegclf.datasets._review import (
    EXPORTS,
    REVIEW_FILE,
    Review,
    ReviewedRecording,
    Verdict,
    read_review,
    signal_digest,
)
from eegclf.datasets._simulator import simulate
from eegclf.datasets._szcore import events_path, write_events
from eegclf.datasets._vocabulary import names_seizure, suggests_seizure

__all__ = ["Cohort", "CohortOptions", "Entry", "Problem", "load_cohort", "simulate"]
