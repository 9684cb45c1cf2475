"""The steps that a classifier may be made of, and what a model file keeps of a scaler."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

from eegclf._core.arrays import Floats
from eegclf.classifiers import CompactSVM
from eegclf.classifiers._checked_svm import CheckedSVM
from eegclf.classifiers._table import CLASSIFIERS
from eegclf.detector._model import split_steps
from eegclf.detector._series import Flatten

CLASSIFIER_STEPS: dict[str, type] = {**CLASSIFIERS, "standard-scaler": StandardScaler}
"""What a classifier may be made of, by the names that experiment files and model files use."""


class StoredScaler(TransformerMixin, BaseEstimator):
    """What a model file keeps of a fitted `StandardScaler`: (x - mean) / scale, for each column."""

    def __init__(self, mean: Floats, scale: Floats) -> None:
        self.mean = mean
        self.scale = scale

    @classmethod
    def of(cls, scaler: StandardScaler) -> Self:
        """The numbers of a fitted scaler."""
        mean = scaler.mean_ if scaler.with_mean else np.zeros(scaler.n_features_in_)
        return cls(mean, scaler.scale_ if scaler.with_std else np.ones(scaler.n_features_in_))

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Nothing is left to learn."""
        return self

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        """The scaled rows, (n, n_features), rounded at the same steps as by scikit-learn."""
        return np.asarray((X - self.mean.astype(X.dtype)) / self.scale.astype(X.dtype))

    def __sklearn_is_fitted__(self) -> bool:
        return True


def only_scales(steps: list[Any]) -> bool:
    """Whether the steps keep every column in its place and never see a label."""
    return all(type(step) in (StandardScaler, StoredScaler) for step in steps)


def is_compact(classifier: Any) -> bool:
    """Whether a fitted classifier holds nothing but averages of its training rows."""
    front, last = split_steps(classifier)
    learning = [step for step in front if not isinstance(step, Flatten)]
    return type(last) in (CompactSVM, CheckedSVM) and only_scales(learning)
