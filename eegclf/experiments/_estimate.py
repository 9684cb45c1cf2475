"""What a run will cost, from timing its models on a few of its windows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import prod
from time import process_time

import numpy as np
from numpy.typing import NDArray

from eegclf._core.messages import count, show_bytes
from eegclf.errors import InputError
from eegclf.evaluation import Fold
from eegclf.experiments._cells import Cell
from eegclf.experiments._folds import describe_failure
from eegclf.features import Stage
from eegclf.models import Model
from eegclf.models._scores import window_scores
from eegclf.models._sources import Signal
from eegclf.models._training import TrainingOptions, draw_sample, fit_classifier
from eegclf.models._windowset import WindowSet, stage_name, window_features

_PROBE_WINDOWS = 128
_PROBE_SECONDS = 0.15
_INNER_FITS = 3
_BYTES_PER_PREDICTION = 130
_REPORT_BYTES = 10**7
_UNFITTED = (
    " (A feature stage gets windows as (n, channels, times), and is used without fitting: steps "
    "that learn from data belong in front of the classifier.)"
)


@dataclass(frozen=True)
class Estimate:
    """The work that is left of a run. `seconds` is by the clock, and rough."""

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
        return (
            f"{count(self.patients, 'patient')}, {self.hours:,.1f} hours, {self.windows:,} windows "
            f"({self.seizure_windows:,} seizure); {self.folds_left:,} of {self.folds:,} folds to "
            f"run.\nEstimate: roughly {_duration(self.seconds)} with "
            f"{count(self.jobs, 'job')}; disk: {show_bytes(self.cache_bytes)} more in the feature "
            f"cache, {show_bytes(self.result_bytes)} of results."
        )


@dataclass(frozen=True)
class Cost:
    """CPU seconds, and bytes of new features and of results."""

    seconds: float
    cache_bytes: int
    result_bytes: int


@dataclass(frozen=True)
class _Speed:
    """CPU seconds to fit `size` windows, and to score as many."""

    size: int
    fit: float
    score: float

    def seconds(self, train: int, scored: float) -> float:
        growth = train / self.size
        return self.fit * max(growth, growth**2) + self.score * growth * scored / self.size


def measure_cost(windows: WindowSet, work: Sequence[tuple[Cell, Fold]]) -> Cost:
    """The cost of `work`. Raises InputError if a model's features cannot be computed here."""
    if not work:
        return Cost(0.0, 0, 0)
    probe = draw_sample(windows, TrainingOptions(train_size=_PROBE_WINDOWS))
    blocks, labels = list(probe.signals()), probe.table["label"].to_numpy()
    window_s = float(windows.table["end"].iloc[0] - windows.table["start"].iloc[0])
    largest = max(min(len(fold.train), cell.options.train_size) for cell, fold in work)
    seconds, cache_bytes, features, speeds = 0.0, 0, {}, {}
    for model in {cell.model.name: cell.model for cell, _ in work}.values():
        if (name := stage_name(model.features)) not in features:
            features[name] = _probe_features(model, blocks, windows.pairs)
            if missing := windows.uncached(model.features):
                seconds += missing * _feature_seconds(model, windows)
                cache_bytes += missing * features[name][0].nbytes
        # A classifier that fails here will fail in its folds, where it costs no other model.
        with suppress(Exception):
            speeds[model.name] = _probe_classifier(model, features[name], labels, largest)
    for cell, fold in work:
        if speed := speeds.get(cell.model.name):
            seconds += _fold_seconds(cell, fold, speed, window_s)
    predictions = sum(len(fold.test) for _, fold in work)
    return Cost(seconds, cache_bytes, predictions * _BYTES_PER_PREDICTION + _REPORT_BYTES)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return "a minute" if seconds > 30 else "half a minute or less"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def _probe_features(
    model: Model, blocks: Sequence[tuple[Signal, float]], pairs: Sequence[str]
) -> NDArray[np.float32]:
    try:
        compute = partial(window_features, model.features, ch_names=pairs)
        return np.concatenate([compute(X.copy(), sfreq=rate) for X, rate in blocks])
    except Exception as error:  # Any transformer can be named, so anything can be raised.
        advice = "" if isinstance(model.features, Stage) else _UNFITTED
        raise InputError(
            f"The features of {model.name} cannot be computed on these windows. "
            f"{describe_failure(error)}{advice}"
        ) from error


def _feature_seconds(model: Model, windows: WindowSet) -> float:
    """To read one window and compute its features."""
    source = max(windows.sources.values(), key=lambda source: len(source.starts))
    positions = np.arange(min(len(source.starts), _PROBE_WINDOWS))

    def compute() -> None:
        # A stage that fails on these other windows will fail in its own folds.
        with suppress(Exception):
            for block in source.blocks(positions):
                window_features(model.features, block, sfreq=source.sfreq, ch_names=windows.pairs)

    return _timed(compute) / len(positions)


def _probe_classifier(
    model: Model, features: NDArray[np.float32], labels: NDArray[np.int8], largest: int
) -> _Speed:
    """Timed on ever more jittered copies of the probe, until overheads no longer dominate."""
    rng = np.random.default_rng(0)
    spread = features.std(axis=0)
    by_class = [np.flatnonzero(labels == label) for label in (0, 1)]

    def measure(size: int) -> _Speed:
        rows = np.concatenate([np.resize(own, size // 2) for own in by_class])
        noise = rng.standard_normal((len(rows), *spread.shape), dtype=np.float32)
        X, began = features[rows] + spread * noise / 2, process_time()
        classifier = fit_classifier(model, {}, X, labels[rows], seed=0)
        return _Speed(len(rows), process_time() - began, _timed(window_scores, classifier, X))

    measure(16)  # Loads compiled kernels.
    speed = measure(32)
    while speed.size * 2 <= largest and speed.fit + speed.score < _PROBE_SECONDS:
        speed = measure(speed.size * 2)
    return speed


def _fold_seconds(cell: Cell, fold: Fold, speed: _Speed, window_s: float) -> float:
    train = min(len(fold.train), cell.options.train_size)
    inner = min(len(fold.train) * (_INNER_FITS - 1) // _INNER_FITS, cell.options.train_size)
    seconds = speed.seconds(train, len(fold.test))
    if cell.model.grid:
        candidates = prod(len(values) for values in cell.model.grid.values())
        seconds += candidates * speed.seconds(train, 0)
    calibrated = min(len(fold.train), cell.options.calibration_hours * 3600 / window_s)
    if calibrated * window_s >= 3600 and not cell.split.shuffled:
        seconds += _INNER_FITS * speed.seconds(inner, calibrated / _INNER_FITS)
    return seconds


def _timed(function: Callable[..., object], *arguments: object) -> float:
    began = process_time()
    function(*arguments)
    return process_time() - began
