"""`RhythmFeatures` on rhythms whose strength, side and course are known."""

import numpy as np
import pytest

from eegclf.features import RhythmFeatures
from eegclf.features._rhythm import N_RHYTHM
from eegclf.recordings import PAIRS
from tests.features.signals import background, named, sine

EEG = background(windows=1)
TIMES = np.arange(2560) / 256
LEFT_TEMPORAL = np.isin(PAIRS, ["Fp1-F7", "F7-T7", "T7-P7", "P7-O1"])[:, np.newaxis]


def summary(X, ch_names=PAIRS):
    return dict(list(named(RhythmFeatures(sfreq=256, ch_names=ch_names), X).items())[:N_RHYTHM])


def test_a_tenfold_gain_adds_two_to_the_levels_and_moves_nothing_else():
    before, after = summary(EEG * 10), summary(EEG * 100)
    expected = {name: value + 2 * name.endswith("_level") for name, value in before.items()}
    assert after == pytest.approx(expected, abs=0.02)


def test_the_summary_is_the_same_for_a_mirror_image():
    X = EEG + sine(5, 60) * LEFT_TEMPORAL
    mirrored = [pair.translate(str.maketrans("123478", "214387")) for pair in PAIRS]
    assert summary(X, mirrored) == pytest.approx(summary(X), abs=1e-4)


@pytest.mark.parametrize(("hertz", "band"), [(3, "delta"), (6, "theta"), (10, "alpha")])
def test_a_rhythm_raises_the_peak_of_its_own_band_most(hertz, band):
    before, after = summary(EEG), summary(EEG + sine(hertz, 100))
    rises = {
        name: after[f"mean {name}_peak"] - before[f"mean {name}_peak"]
        for name in ("delta", "theta", "alpha")
    }
    assert max(rises, key=rises.get) == band
    assert rises[band] > 0.3


def test_a_slowing_rhythm_evolves_and_a_steady_one_is_constant():
    steady = summary(EEG + sine(5, 100))
    slowing = summary(EEG + 100 * np.sin(2 * np.pi * (7 - 0.2 * TIMES) * TIMES))
    for name in ("mean slow_evolution", "common_slow_moving"):
        assert slowing[name] > steady[name] + 0.1
    for name in ("mean slow_constancy", "common_slow_fixed"):
        assert steady[name] > slowing[name] + 0.1


def test_a_rhythm_over_one_side_is_asymmetric_and_one_over_both_is_not():
    one, both = (summary(EEG + sine(6, 100) * where) for where in (LEFT_TEMPORAL, 1))
    for name in ("theta_peak_asymmetry", "relative_theta_asymmetry"):
        assert one[name] > 3 * both[name]


def test_fast_activity_in_bursts_differs_from_that_on_each_wave():
    bursts, riding = (summary(EEG + sine(18, 100) * (1 + sine(hertz, 1))) for hertz in (1, 4))
    assert bursts["mean fast_bursts"] > 0.5 > -0.5 > riding["mean fast_bursts"]


@pytest.mark.parametrize("gain", [0, 8], ids=["flat", "loose"])
def test_the_two_pairs_of_a_bad_electrode_count_as_missing(gain):
    bad = np.isin(PAIRS, ["F7-T7", "T7-P7"])
    without = summary(EEG[:, ~bad], np.array(PAIRS)[~bad].tolist())
    assert summary(np.where(bad[:, None], EEG * gain, EEG)) == pytest.approx(without, abs=1e-4)
