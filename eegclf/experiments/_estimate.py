"""What a run will cost in disk and, for a dry run, in time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from time import process_time

import numpy as np

from eegclf._core.messages import count, show_bytes
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._model import Model, window_scores
from eegclf.errors import InputError
from eegclf.evaluation import Fold
from eegclf.experiments._cross_validation import Cell, describe_failure
from eegclf.features._base import Stage
from eegclf.training._training import FitSettings, draw_sample, fit_classifier

_CHECKED_WINDOWS = 4
_TIMED_WINDOWS = 512
_INNER_FITS = 3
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
    jobs : int
        The number of cores that `seconds` is for.
    seconds : float
        By the clock. It is rough: extrapolated from a few hundred windows.
    cache_bytes, result_bytes : int
        What will be added to the feature cache, and written to the result folder.
    """

    hours: float
    windows: int
    seizure_windows: int
    patients: int
    folds: int
    folds_left: int
    jobs: int
    seconds: float
    cache_bytes: int
    result_bytes: int

    def __str__(self) -> str:
        size = describe_size(self.patients, self.hours, self.windows, self.seizure_windows)
        return (
            f"{size}; {self.folds_left:,} of {self.folds:,} folds to run.\n"
            f"Estimate: roughly {_duration(self.seconds)} with {count(self.jobs, 'job')}; "
            f"{describe_disk(self.cache_bytes, self.result_bytes)}."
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
    for model in _one_for_each_stage(windows, models):
        if missing := windows.uncached(model):
            total += missing * _bytes_a_window(windows, model)
    return total


def result_bytes(n_predictions: int) -> int:
    """The size of a result folder."""
    return n_predictions * _BYTES_PER_PREDICTION + _REPORT_BYTES


def cpu_seconds(windows: CohortWindows, work: Sequence[tuple[Cell, Fold]]) -> float:
    """The time for these folds and their features, scaled up from a sample of the windows."""
    if not work:
        return 0.0
    models = list({cell.model.name: cell.model for cell, _ in work}.values())
    sample, began = draw_sample(windows, FitSettings(train_size=_TIMED_WINDOWS)), process_time()
    blocks, labels = list(sample.signals()), sample.table["label"].to_numpy()
    seconds = (process_time() - began) * max(map(windows.uncached, models)) / len(sample)
    features = {}
    # A model that fails here will fail in its folds, where it costs no other model.
    for model in _one_for_each_stage(windows, models):
        with suppress(Exception):
            began = process_time()
            parts = [windows.feature_function(model)(*block) for block in blocks]
            seconds += (process_time() - began) * windows.uncached(model) / len(sample)
            features[windows.stage_keys[model.name]] = np.concatenate(parts)
    for model in models:
        with suppress(Exception):
            X = features[windows.stage_keys[model.name]]
            for _ in range(2):  # The first round also loads compiled code.
                began = process_time()
                classifier = fit_classifier(model.classifier, X, labels, seed=0)
                fitted = process_time()
                window_scores(classifier, X)
                speed = _Speed(len(X), fitted - began, process_time() - fitted)
            own = [(cell, fold) for cell, fold in work if cell.model.name == model.name]
            seconds += sum(_fold_seconds(cell, fold, speed, windows.step) for cell, fold in own)
    return seconds


@dataclass(frozen=True)
class _Speed:
    """CPU seconds to fit `size` windows, and to score as many."""

    size: int
    fit: float
    score: float

    def seconds(self, train: int, scored: float) -> float:
        growth = train / self.size
        return self.fit * max(growth, growth**2) + self.score * growth * scored / self.size


def _one_for_each_stage(windows: CohortWindows, models: Sequence[Model]) -> list[Model]:
    return list({windows.stage_keys[model.name]: model for model in reversed(models)}.values())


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


def _fold_seconds(cell: Cell, fold: Fold, speed: _Speed, step: float) -> float:
    train = min(len(fold.train), cell.settings.train_size)
    inner = min(len(fold.train) * (_INNER_FITS - 1) // _INNER_FITS, cell.settings.train_size)
    seconds = speed.seconds(train, len(fold.test))
    if cell.model.grid:
        candidates = prod(len(values) for values in cell.model.grid.values())
        seconds += candidates * speed.seconds(train, 0)
    calibrated = min(len(fold.train), cell.settings.calibration_hours * 3600 / step)
    if calibrated * step >= 3600 and not cell.split.shuffled:
        seconds += _INNER_FITS * speed.seconds(inner, calibrated / _INNER_FITS)
    return seconds


def _duration(seconds: float) -> str:
    if seconds < 90:
        return "a minute" if seconds > 30 else "half a minute or less"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
