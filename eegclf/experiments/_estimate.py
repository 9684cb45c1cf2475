"""What a run will cost in folds and disk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eegclf._core.messages import count, show_bytes
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.experiments._cross_validation import describe_failure
from eegclf.features._stage import Stage

_CHECKED_WINDOWS = 4
_BYTES_PER_PREDICTION = 130
_REPORT_BYTES = 10**7
_UNFITTED = (
    " (A feature stage gets windows as (n, channels, times), and is used without fitting: steps "
    "that learn from data belong in front of the classifier.)"
)


@dataclass(frozen=True)
class Estimate:
    """The work that is left of a run, as `estimate` finds it.

    Attributes
    ----------
    hours : float
        Of EEG.
    windows, seizure_windows, patients : int
        The size of the cohort.
    folds, folds_left : int
        The folds of all models and schemes, and those that are not finished.
    cache_bytes, result_bytes : int
        What will be added to the feature cache, and written to the result folder.
    """

    hours: float
    windows: int
    seizure_windows: int
    patients: int
    folds: int
    folds_left: int
    cache_bytes: int
    result_bytes: int

    def __str__(self) -> str:
        size = describe_size(self.patients, self.hours, self.windows, self.seizure_windows)
        return (
            f"{size}; {self.folds_left:,} of {self.folds:,} folds to run.\n"
            f"Estimate: {describe_disk(self.cache_bytes, self.result_bytes)}."
        )


def describe_size(patients: int, hours: float, windows: int, seizure_windows: int) -> str:
    """The size of a cohort, in words."""
    return (
        f"{count(patients, 'patient')}, {hours:,.1f} hours, {windows:,} windows "
        f"({seizure_windows:,} seizure)"
    )


def describe_disk(cache: int, results: int) -> str:
    """The bytes that a run will write, in words."""
    return f"{show_bytes(cache)} more in the feature cache, {show_bytes(results)} of results"


def cache_bytes(windows: CohortWindows, models: Sequence[Model]) -> int:
    """The size of the features that are not cached. Raises InputError for a stage that fails."""
    total = 0
    for model in {windows.stage_keys[model.name]: model for model in reversed(models)}.values():
        if missing := windows.uncached(model):
            total += missing * _bytes_a_window(windows, model)
    return total


def result_bytes(n_predictions: int) -> int:
    """The size of a result folder."""
    return n_predictions * _BYTES_PER_PREDICTION + _REPORT_BYTES


def _bytes_a_window(windows: CohortWindows, model: Model) -> int:
    """From the features of a few windows at each sampling rate, which also tries the stage."""
    by_rate = {one.sfreq: one for one in windows.sources.values() if len(one.starts)}
    blocks = [(next(one.blocks(slice(_CHECKED_WINDOWS))), rate) for rate, one in by_rate.items()]
    try:
        rows = [windows.feature_function(model)(*block) for block in blocks]
        return int(np.concatenate(rows)[0].nbytes)
    except Exception as error:  # Any transformer can be named, so anything can be raised.
        advice = "" if isinstance(model.features, Stage) else _UNFITTED
        raise InputError(
            f"The features of {model.name} cannot be computed on these windows. "
            f"{describe_failure(error)}{advice}"
        ) from error
