"""A feature stage and a classifier that eegclf does not have. study.toml names them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfiltfilt
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.covariance import ShrunkCovariance

from eegclf.features import FeatureStage

Array = NDArray[Any]


class TeagerEnergy(FeatureStage):
    """The log of each channel's mean Teager-Kaiser energy, between `low` and `high` Hz."""

    def __init__(self, low: float = 2.0, high: float = 20.0) -> None:
        self.low = low
        self.high = high

    def compute(self, X: Array, sfreq: float, ch_names: tuple[str, ...]) -> Array:
        band = butter(4, [self.low, self.high], "bandpass", fs=sfreq, output="sos")
        x = sosfiltfilt(band, X)
        energy = (x[..., 1:-1] ** 2 - x[..., :-2] * x[..., 2:]) * sfreq**2
        return np.asarray(np.log1p(np.abs(energy).mean(axis=-1)))

    def feature_names(self, ch_names: tuple[str, ...]) -> list[str]:
        return [f"{name} teager_energy" for name in ch_names]


class NearestGaussian(ClassifierMixin, BaseEstimator):
    """A Gaussian with a shrunk covariance for each class. The score is their log ratio."""

    def __init__(self, shrinkage: float = 0.3) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Array, y: Array) -> Self:
        self.classes_ = np.unique(y)
        self.gaussians_ = [
            ShrunkCovariance(shrinkage=self.shrinkage).fit(X[y == one]) for one in self.classes_
        ]
        return self

    def decision_function(self, X: Array) -> Array:
        normal, seizure = (
            gaussian.mahalanobis(X) + np.linalg.slogdet(gaussian.covariance_).logabsdet
            for gaussian in self.gaussians_
        )
        return np.asarray((normal - seizure) / 2)

    def predict(self, X: Array) -> Array:
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(int)])
