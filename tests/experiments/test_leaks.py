import numpy as np
import pytest

import eegclf
from eegclf.datasets import simulate
from eegclf.features._base import apply_stage
from eegclf.recordings import open_recording
from eegclf.windows import read_windows
from tests.experiments.runs import relabelled

# A small sample, tuning and a calibrated threshold: every way in which labels are learned from.
SETTINGS = {
    "models": ["knn-dtw", {"preset": "svm-rbf", "tune": {"C": [0.1, 1, 10]}}],
    "train_size": 80,
    "false_alarms_per_day": 50,
}


@pytest.fixture(scope="module")
def eeg(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaks") / "eeg"
    return simulate(folder, patients=3, hours=0.6, sfreq=128)


def moved(column, value):
    def change(labels):
        held_out = labels[column] == value
        labels.loc[held_out, "onset"] = 20
        labels.loc[held_out, "duration"] = 100
        return labels

    return change


@pytest.mark.parametrize(
    ("cv", "column", "value"),
    [
        ("cross-patient", "patient", "sim02"),
        ("within-patient", "session", "sim02_02"),
        ("forward", "session", "sim02_02"),
    ],
)
def test_held_out_labels_do_not_change_held_out_scores(eeg, tmp_path, cv, column, value):
    changed = relabelled(eeg, tmp_path / "eeg", moved(column, value))
    patients = [] if cv == "cross-patient" else ["sim02"]
    results = [
        eegclf.run(eegclf.Experiment(data=data, cv=cv, patients=patients, **SETTINGS), jobs=1)
        for data in (eeg, changed)
    ]
    before, after = (result.predictions for result in results)
    held_out = before[column] == value
    assert (before["label"] != after["label"])[held_out].any()
    np.testing.assert_array_equal(before["score"][held_out], after["score"][held_out])
    np.testing.assert_array_equal(before["alarm"][held_out], after["alarm"][held_out])
    # The other folds do train on those labels, so the comparison above could have failed.
    assert not np.allclose(before["score"][~held_out], after["score"][~held_out], equal_nan=True)
    if cv == "cross-patient":
        assert (results[0].folds["false_alarms_target"] == 50).all()


@pytest.mark.parametrize("model", ["default", "svm-dtw", "knn-dtw-waveform"])
def test_a_window_scores_the_same_alone_and_inside_its_file(eeg, model):
    experiment = eegclf.Experiment(data=eeg, models=model, cv="cross-patient", train_size=60)
    predictions = eegclf.run(experiment, jobs=1).predictions
    inside = predictions[predictions["file"] == "sim03/sim03_02.edf"].dropna().iloc[::17]
    detector = eegclf.train(eeg, model, patients=["sim01", "sim02"], train_size=60, jobs=1)
    recording = open_recording(eeg / "sim03/sim03_02.edf")
    assert len(inside) > 2
    for start, score in zip(inside["start"], inside["score"], strict=True):
        window = read_windows(recording, [start])
        features = apply_stage(detector.model.features, window, sfreq=128, ch_names=recording.pairs)
        assert detector.classifier.decision_function(features)[0] == pytest.approx(score, abs=1e-4)


def test_a_transfer_between_cohorts_that_share_a_patient_is_refused(eeg, tmp_path):
    other = simulate(tmp_path / "other", patients=1, hours=0.1, seed=5, sfreq=128)
    with pytest.raises(eegclf.InputError, match="share the patients sim01"):
        eegclf.run(eegclf.Experiment(data=eeg, test_data=other, models="svm-rbf"), jobs=1)


def test_the_audit_shows_what_shuffling_claims_where_only_identity_predicts_labels():
    # Each patient has a gain of their own in each channel and mostly one label: nothing carries
    # over to a new patient, but shuffled windows give the patient away.
    rng = np.random.default_rng(0)
    patients, sessions = np.repeat(np.arange(6), 40), np.tile(np.repeat([0, 1], 20), 6)
    gains = rng.uniform(5, 80, (6, 2, 18, 1))[patients, sessions]
    X = gains * rng.standard_normal((240, 18, 256))
    results = eegclf.evaluate(
        X,
        sessions,
        sfreq=128,
        patients=patients,
        models="knn-euclidean",
        cv="cross-patient",
        audit_leakage=True,
        false_alarms_per_day=5,
        jobs=1,
    )
    [audit] = results.leakage.to_dict("records")
    assert audit["shuffled_auc"] > 0.99
    assert audit["auc"] == pytest.approx(results.summary["auc"].item())
    assert audit["auc"] < 0.9
    assert len(results.predictions) == 240
