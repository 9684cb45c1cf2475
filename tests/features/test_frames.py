"""Windows that overlap share frames, and each keeps the features that it has alone."""

import numpy as np
import pytest

from eegclf.features import IctalFeatures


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
