"""Windows that overlap share frames, and each keeps the features that it has alone."""

import numpy as np
import pytest

from eegclf.features import IctalFeatures
from eegclf.features._base import Batch, mixed_features
from eegclf.recordings import PAIRS
from eegclf.windows._overlap import windows_at


def cut(sfreq, starts, spoilt=None):
    samples = np.random.default_rng(0).normal(scale=30, size=(18, round(60 * sfreq)))
    if spoilt is not None:
        samples[11, round(17 * sfreq)] = spoilt
    firsts = np.rint(np.array(starts) * sfreq).astype(int)
    return windows_at(samples.astype("f"), firsts, round(10 * sfreq))


def assert_as_alone(X, sfreq):
    stage = IctalFeatures(sfreq=sfreq)
    alone = np.vstack([stage.transform(window[None].copy()) for window in X])
    np.testing.assert_allclose(stage.transform(X), alone, atol=2e-3)


@pytest.mark.parametrize("sfreq", [128, 173.61])
@pytest.mark.parametrize(
    "starts",
    [
        (0, 5, 10, 15),
        (0, 10, 20),
        (0, 12, 24),
        (0, 1, 2),
        (0, 8, 16),
        (0, 2.5, 5),
        (0, 5, 15),
        (5, 0),
        (0, 0),
    ],
)
def test_a_window_has_the_same_features_among_others_as_alone(sfreq, starts):
    assert_as_alone(cut(sfreq, starts), sfreq)


@pytest.mark.parametrize("value", [5000, 1e9, np.nan])
def test_one_wild_sample_touches_only_the_windows_that_hold_it(value):
    assert_as_alone(cut(128, (0, 5, 10, 15), value), 128)


@pytest.mark.parametrize("names", [PAIRS, ("F7", "T7", "P7", "O1", "F8", "T8", "P8", "O2", "Cz")])
def test_windows_mixed_from_versions_have_the_features_of_those_windows(names):
    versions = cut(128, (0, 20))[:, : len(names)].copy()
    versions[1, :3] += 200 * np.sin(np.arange(1280) / 3)
    choices = np.random.default_rng(1).integers(2, size=(6, len(names)))
    windows = [[versions[version, n] for n, version in enumerate(row)] for row in choices]
    stage = IctalFeatures(sfreq=128, ch_names=names)
    mixed = mixed_features(stage, Batch(versions, 128.0, names), choices)
    np.testing.assert_allclose(mixed, stage.transform(np.array(windows)), atol=2e-3)


@pytest.mark.parametrize("seconds", [1, 2, 3, 4, 10])
@pytest.mark.parametrize("names", [PAIRS, PAIRS[:1], PAIRS[:4], ("F7-T7", "F8-T8")])
def test_no_column_holds_only_rounding_which_a_scaler_would_learn_from(seconds, names):
    X = cut(128, range(0, 50, 2))[:, : len(names), : 128 * seconds]
    spread = np.ptp(IctalFeatures(sfreq=128, ch_names=names).transform(X), axis=0)
    assert not ((spread > 0) & (spread < 1e-5)).any()
