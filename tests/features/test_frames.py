"""Windows that overlap share frames, and each keeps the features that it has alone."""

import numpy as np
import pytest

from eegclf.features import IctalFeatures
from eegclf.features._base import Batch, mixed_features
from eegclf.recordings import PAIRS


def cut(sfreq, starts):
    samples = np.random.default_rng(0).normal(scale=30, size=(18, round(60 * sfreq)))
    length = round(10 * sfreq)
    return np.array([samples[:, round(start * sfreq) :][:, :length] for start in starts], "f")


def assert_as_alone(X, sfreq):
    stage = IctalFeatures(sfreq=sfreq)
    alone = np.vstack([stage.transform(window[None]) for window in X])
    np.testing.assert_allclose(stage.transform(X), alone, atol=2e-3)


@pytest.mark.parametrize("sfreq", [128, 173.61])
@pytest.mark.parametrize(
    "starts", [(0, 5, 10, 15), (0, 1, 2), (0, 8, 16), (0, 2.5, 5), (0, 5, 15), (5, 0), (0, 0)]
)
def test_a_window_has_the_same_features_among_others_as_alone(sfreq, starts):
    assert_as_alone(cut(sfreq, starts), sfreq)


@pytest.mark.parametrize("value", [5000, np.nan])
def test_one_sample_that_differs_in_an_overlap_stays_in_its_own_window(value):
    X = cut(128, (0, 5, 10, 15))
    X[3, 11, 200] = value
    assert_as_alone(X, 128)


@pytest.mark.parametrize("names", [PAIRS, ("F7", "T7", "P7", "O1", "F8", "T8", "P8", "O2", "Cz")])
def test_windows_mixed_from_versions_have_the_features_of_those_windows(names):
    versions = cut(128, (0, 20))[:, : len(names)]
    versions[1, :3] += 200 * np.sin(np.arange(1280) / 3)
    choices = np.random.default_rng(1).integers(2, size=(6, len(names)))
    windows = [[versions[version, n] for n, version in enumerate(row)] for row in choices]
    stage = IctalFeatures(sfreq=128, ch_names=names)
    mixed = mixed_features(stage, Batch(versions, 128.0, names), choices)
    np.testing.assert_allclose(mixed, stage.transform(np.array(windows)), atol=2e-3)
