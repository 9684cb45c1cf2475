import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import eegclf
from eegclf.errors import InputError
from eegclf.models import PRESETS, preset
from eegclf.recordings import PAIRS
from tests.features.signals import background, sine

LABELS = np.arange(40) % 2
EEG = background(sfreq=128, seconds=4, windows=40)
EEG += LABELS[:, None, None] * sine(4.5, 70, sfreq=128, seconds=4)


def scores(model, test, pairs=PAIRS):
    fitted = model.to_pipeline(sfreq=128).fit(EEG[:30], LABELS[:30])
    features = model.to_pipeline(sfreq=128, ch_names=pairs)["features"].fit_transform(test)
    return fitted[1:].decision_function(features)


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_finds_a_plain_rhythm_with_a_continuous_score(name):
    values = scores(preset(name), EEG[30:])
    np.testing.assert_array_equal(values > 0, LABELS[30:])
    assert len(set(values)) == len(values)


def test_the_default_scores_windows_with_fewer_pairs_than_it_was_trained_on():
    model = preset("default")
    assert model.any_pairs
    assert roc_auc_score(LABELS[30:], scores(model, EEG[30:, 6:], PAIRS[6:])) == 1


def test_changing_a_preset_leaves_the_next_copy_alone():
    preset("svm-dtw").classifier.set_params(C=99)
    assert preset("svm-dtw").classifier.C == 1


def test_an_unknown_preset_is_answered_with_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'svm-rbf'"):
        preset("svm_rbf")
    with pytest.raises(InputError, match=r"trained already.*'general'"):
        preset("bundled")


def test_the_default_separates_real_seizures_within_and_across_patients(real_data):
    experiment = eegclf.Experiment(data=[real_data / "siena-excerpts"], models=["default"])
    auc = eegclf.run(experiment, jobs=1).summary.set_index("cv")["auc"]
    assert auc["within-patient"] >= 0.98
    assert auc["cross-patient"] >= 0.93
