"""Fitting a model on the training side of a split: its sample, its tuning and its threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from eegclf.classifiers import CLASSIFIERS
from eegclf.errors import InputError
from eegclf.evaluation import (
    MAX_CALIBRATION_HOURS,
    AlarmRule,
    Calibration,
    calibrate_out_of_fold,
    inner_splits,
    training_sample,
)
from eegclf.models._model import Model
from eegclf.models._sources import Positions
from eegclf.models._steps import Flatten
from eegclf.models._tuning import tune
from eegclf.models._windowset import WindowSet

LARGEST_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The settings of one fit. With no `calibration_hours`, the classifier's threshold stands."""

    train_size: int = 4000
    seed: int = 0
    false_alarms_per_day: float | None = None
    calibration_hours: float = MAX_CALIBRATION_HOURS
    smoothing: int = AlarmRule.smoothing
    merge_gap: float = AlarmRule.merge_gap

    def __post_init__(self) -> None:
        self.rule()
        if not 0 <= self.seed <= LARGEST_SEED:
            raise InputError(f"seed is {self.seed}. Give a number from 0 to {LARGEST_SEED}.")
        if not self.calibration_hours >= 0:
            raise InputError(f"calibration_hours is {self.calibration_hours}. Give 0 or more.")
        if self.false_alarms_per_day is None:
            return
        if not 0 <= self.false_alarms_per_day < np.inf:
            raise InputError(
                f"false_alarms_per_day is {self.false_alarms_per_day}. Give 0 or more."
            )
        if not self.calibration_hours:
            raise InputError("false_alarms_per_day needs calibration_hours above 0. Drop one.")

    def rule(self) -> AlarmRule:
        """The alarm rule, at the classifier's own threshold."""
        return AlarmRule(smoothing=self.smoothing, merge_gap=self.merge_gap)


DEFAULTS = TrainingOptions()


@dataclass(frozen=True, eq=False)
class Fitted:
    """A classifier, the `sample` that it was fitted on, and what was chosen on the way."""

    classifier: BaseEstimator
    sample: WindowSet
    parameters: dict[str, Any]
    calibration: Calibration
    notes: tuple[str, ...]


def fit_model(model: Model, windows: WindowSet, options: TrainingOptions) -> Fitted:
    """Tune, fit and calibrate `model`, with nothing but `windows` to learn from."""
    sample = draw_sample(windows, options)
    features = sample.features(model.features)
    labels = sample.table["label"].to_numpy()
    parameters, notes = {}, []
    if model.grid:
        searched = features if _takes_series(model.classifier) else Flatten().transform(features)
        classifier = _seeded(model.classifier, options.seed)
        parameters = tune(classifier, model.grid, searched, labels, inner_splits(sample.table))
        if not parameters:
            notes.append("Not tuned: the training data is too little to be split again.")
    classifier = fit_classifier(model, parameters, features, labels, options.seed)
    calibration = _calibrate(model, parameters, windows, options)
    notes += filter(None, [calibration.note])
    return Fitted(classifier, sample, parameters, calibration, tuple(notes))


def fit_sample(
    model: Model, parameters: Mapping[str, Any], windows: WindowSet, options: TrainingOptions
) -> tuple[BaseEstimator, WindowSet]:
    """The classifier that `fit_model` gives once it has chosen `parameters`, and its sample."""
    sample = draw_sample(windows, options)
    features, labels = sample.features(model.features), sample.table["label"].to_numpy()
    return fit_classifier(model, parameters, features, labels, options.seed), sample


def draw_sample(windows: WindowSet, options: TrainingOptions) -> WindowSet:
    """The seeded sample of usable windows that a classifier is fitted on."""
    everything = np.arange(len(windows))
    rows = training_sample(windows.table, everything, size=options.train_size, seed=options.seed)
    if windows.table["label"].iloc[rows].nunique() < 2:
        raise InputError(
            "The usable windows are all of one class: the others are flat or not finite. "
            "`eegclf inspect` shows in which files."
        )
    return windows.subset(rows)


def fit_classifier(
    model: Model,
    parameters: Mapping[str, Any],
    features: NDArray[np.float32],
    labels: NDArray[Any],
    seed: int,
) -> BaseEstimator:
    """A fitted copy of the model's classifier, which takes features as its stage gives them."""
    classifier = _seeded(model.classifier, seed).set_params(**parameters)
    if features.ndim > 2 and not _takes_series(classifier):
        steps = getattr(classifier, "steps", [("classifier", classifier)])
        classifier = Pipeline([("flatten", Flatten()), *steps])
    return classifier.fit(features, labels)


def _calibrate(
    model: Model, parameters: Mapping[str, Any], windows: WindowSet, options: TrainingOptions
) -> Calibration:
    rule = options.rule()
    if not options.calibration_hours:
        return Calibration(rule, None, np.nan, 0.0, "")

    def fit_and_score(train: Positions, test: Positions) -> NDArray[np.float64]:
        classifier, _ = fit_sample(model, parameters, windows.subset(train), options)
        return windows.subset(test).scores(model.features, classifier)

    return calibrate_out_of_fold(
        rule,
        windows.table,
        np.arange(len(windows)),
        fit_and_score,
        false_alarms_per_day=options.false_alarms_per_day,
        max_hours=options.calibration_hours,
        seed=options.seed,
    )


def _seeded(classifier: BaseEstimator, seed: int) -> BaseEstimator:
    """A copy that gives the same answer every time."""
    unset = [
        name
        for name, value in classifier.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(classifier).set_params(**dict.fromkeys(unset, seed))


def _takes_series(classifier: BaseEstimator) -> bool:
    """Whether it takes (n, series, frames) in this order of axes, as only ours are known to."""
    first = classifier[0] if isinstance(classifier, Pipeline) else classifier
    return isinstance(first, tuple(CLASSIFIERS.values()))
