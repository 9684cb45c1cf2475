"""Folders and label tables -> a cohort of recordings with patients, sessions and seizures."""

from eegclf.datasets._cohort import Cohort, CohortOptions, Entry, Problem
from eegclf.datasets._load import load_cohort
from eegclf.datasets._simulator import simulate

__all__ = ["Cohort", "CohortOptions", "Entry", "Problem", "load_cohort", "simulate"]
