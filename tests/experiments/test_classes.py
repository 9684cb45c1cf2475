"""Tasks with more than two classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, recall_score, roc_auc_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import eegclf
from eegclf.datasets import simulate
from eegclf.features import BandEnergies
from eegclf.models import PRESETS, Model
from eegclf.results import read_results, write_results
from eegclf.windows import PHASES
from tests.experiments.runs import relabelled

HERTZ = {"delta": 2, "theta": 6, "beta": 18}


@pytest.fixture(scope="module")
def eeg(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("classes") / "eeg", patients=3, hours=0.8, sfreq=64)


def rhythms(amplitude=40.0, seconds=2):
    """Three patients, each with 10 windows of each rhythm."""
    y, patients = np.tile(list(HERTZ), 30), np.repeat(["a", "b", "c"], 30)
    times = np.arange(128 * seconds) / 128
    waves = np.array([np.sin(2 * np.pi * HERTZ[name] * times) for name in y])
    noise = np.random.default_rng(0).normal(0, 20, (90, 18, len(times)))
    return noise + amplitude * waves[:, None], y, patients


def evaluate(X, y, patients, **settings):
    settings = {"models": "svm-rbf", "cv": "cross-patient"} | settings
    return eegclf.evaluate(X, y, sfreq=128, patients=patients, jobs=1, **settings)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("model", PRESETS)
def test_every_preset_tells_three_rhythms_apart(model, multiclass):
    X, y, patients = (one[:60] for one in rhythms(seconds=6))
    if model.endswith("waveform"):
        X = X[:, :4]
    results = evaluate(X, y, patients, models=model, multiclass=multiclass)
    assert results.predictions.sort_values("row")["label"].tolist() == y.tolist()
    assert results.summary["balanced_accuracy"].item() > 0.9
    assert (results.provenance.task, results.provenance.multiclass) == ("classes", multiclass)


@pytest.mark.parametrize(
    ("multiclass", "wrapper"),
    [("ovo", OneVsOneClassifier), ("one-versus-all", OneVsRestClassifier)],
)
def test_scores_and_metrics_are_those_of_scikit_learn(multiclass, wrapper):
    X, y, patients = rhythms(amplitude=2.5)
    classifier = make_pipeline(StandardScaler(), SVC())
    model = Model("svc", BandEnergies(), classifier)
    results = evaluate(X, y, patients, models=model, multiclass=multiclass)
    features, test = BandEnergies(sfreq=128).transform(X), patients == "b"
    peer = wrapper(classifier).fit(features[~test], y[~test])
    scores, predicted = peer.decision_function(features[test]), peer.predict(features[test])
    own = results.predictions.query("patient == 'b'").sort_values("row")
    np.testing.assert_allclose(own[[f"score_{c}" for c in peer.classes_]], scores, atol=2e-3)
    assert own["predicted"].tolist() == predicted.tolist() != y[test].tolist()
    row = results.patients.set_index("patient").loc["b"]
    aucs = [roc_auc_score(y[test] == c, own[f"score_{c}"]) for c in peer.classes_]
    np.testing.assert_allclose(row[[f"auc_{c}" for c in peer.classes_]].astype(float), aucs)
    recalls = recall_score(y[test], predicted, average=None)
    np.testing.assert_allclose(row[[f"recall_{c}" for c in peer.classes_]].astype(float), recalls)
    assert (row["auc"], row["balanced_accuracy"]) == pytest.approx((np.mean(aucs), recalls.mean()))
    counts = results.confusion.query("patient == 'b'")["windows"].to_numpy().reshape(3, 3)
    np.testing.assert_array_equal(counts, confusion_matrix(y[test], predicted))


def test_a_class_that_a_fold_lacks_is_a_note():
    X, y, patients = rhythms()
    kept = (y != "beta") | (patients == "a")
    results = evaluate(X[kept], y[kept], patients[kept])
    assert not results.provenance.failures
    assert results.folds["note"].str.contains("not predicted in it: beta").tolist() == [1, 0, 0]
    rows = results.patients.set_index("patient")
    assert (rows.loc["a", "recall_beta"], rows.loc["a", "auc_beta"]) == (0, 0.5)
    assert np.isnan(rows.loc["b", "recall_beta"])
    assert "beta" in rows.loc["b", "note"]


def test_numbers_name_classes_too():
    X, y, patients = rhythms()
    numbers = pd.Series(y).map({"delta": 10, "theta": 2, "beta": 1})
    assert evaluate(X, numbers, patients).provenance.classes == ("1", "2", "10")
    phases = evaluate(X, numbers.replace({10: 0}), patients, task="phase")
    assert phases.provenance.classes == ("normal", "pre-seizure", "seizure")


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (np.linspace(0, 1, 90), "whole numbers"),
        (np.arange(90), "90 classes .* limit is 20"),
        (np.tile(["a", "b"], 45), "Give 1 for seizure"),
    ],
)
def test_labels_that_are_no_classes_are_refused(y, words):
    X, _, patients = rhythms()
    with pytest.raises(eegclf.InputError, match=words):
        evaluate(X, y, patients)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"task": "phase", "smoothing": 3}, "`smoothing=` is a setting of the alarm rule"),
        ({"task": "phases"}, "Did you mean 'phase'"),
        ({"multiclass": "ovr"}, "two classes need none"),
    ],
)
def test_settings_without_effect_on_the_task_are_refused(settings, words):
    with pytest.raises(eegclf.InputError, match=words):
        eegclf.Experiment(data="eeg", **settings)


def test_phases_follow_the_seizure_times(eeg, tmp_path):
    results = eegclf.run(eegclf.Experiment(data=eeg, task="phase", models="svm-rbf"), jobs=1)
    assert results.provenance.classes == PHASES
    assert any("not a validated forecast" in note for note in results.provenance.notes)
    labels = pd.read_csv(eeg / "labels.csv").dropna(subset="onset")
    seizure = labels.drop_duplicates("file", keep=False).iloc[0]
    own = results.predictions.query("file == @seizure.file and cv == 'cross-patient'")
    before, after = (
        seizure["onset"] - own["start"],
        own["end"] - seizure[["onset", "duration"]].sum(),
    )
    assert set(own["label"][before.between(10, 300)]) == {"pre-seizure"}
    assert set(own["label"][after.between(10, 300)]) == {"post-seizure"}
    assert set(own["label"][(before <= 0) & (after <= 0)]) == {"seizure"}
    assert set(own["label"][(before > 300) | (after > 300)]) == {"normal"}
    write_results(results, tmp_path)
    again = read_results(tmp_path)
    assert again.predictions["label"].tolist() == results.predictions["label"].tolist()
    pd.testing.assert_frame_equal(again.confusion, results.confusion, check_dtype=False)


def typed(labels):
    names = np.resize(["Focal", "absence", "focal"], len(labels))
    return labels.assign(type=np.where(labels["onset"].notna(), names, ""))


def test_types_come_from_the_label_table(eeg, tmp_path):
    def one_untyped(labels):
        labels = typed(labels)
        labels.loc[labels["onset"].last_valid_index(), "type"] = "seizure"
        return labels

    data = relabelled(eeg, tmp_path / "eeg", one_untyped)
    results = eegclf.run(eegclf.Experiment(data=data, task="type", cv="cross-patient"), jobs=1)
    assert [name.lower() for name in results.provenance.classes] == ["normal", "absence", "focal"]
    assert any("have no type" in note for note in results.provenance.notes)
    table = results.predictions
    for row in pd.read_csv(data / "labels.csv").dropna(subset="onset").itertuples():
        inside = (table["start"] >= row.onset) & (table["end"] <= row.onset + row.duration)
        found = set(table["label"][inside & (table["file"] == row.file)].str.lower())
        assert found == {row.type.lower()} - {"seizure"}


def test_the_type_task_without_types_says_how_to_give_them(eeg):
    with pytest.raises(eegclf.InputError, match="Add a `type` column"):
        eegclf.run(eegclf.Experiment(data=eeg, task="type"), jobs=1)


@pytest.fixture(scope="module")
def typed_eeg(eeg):
    return relabelled(eeg, eeg.with_name("typed"), typed)


@pytest.fixture(
    scope="module",
    params=[("cross-patient", "patient", "sim02"), ("within-patient", "session", "sim02_02")],
    ids=lambda scheme: scheme[0],
)
def moved(request, typed_eeg):
    """A scheme, the `column` and `value` of what one fold holds out, and other labels for that."""
    cv, column, value = request.param

    def change(labels):
        labels.loc[labels[column] == value, ["onset", "duration", "type"]] = [20, 100, "absence"]
        return labels

    return cv, column, value, relabelled(typed_eeg, typed_eeg.with_name(cv), change)


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "phase"},
        {"task": "type", "multiclass": "ovr"},
        {"task": "phase", "best_pairs": 2},
        {"best_pairs": 2},
    ],
    ids=str,
)
def test_held_out_labels_do_not_change_held_out_scores(typed_eeg, moved, settings):
    cv, column, value, changed = moved
    settings = settings | {"patients": [] if cv == "cross-patient" else ["sim02"]}
    model = {"preset": "svm-rbf", "tune": {"C": [0.1, 10]}}
    before, after = (
        eegclf.run(
            eegclf.Experiment(data=data, cv=cv, models=model, train_size=80, **settings), jobs=1
        ).predictions
        for data in (typed_eeg, changed)
    )
    held_out = before[column] == value
    assert (before["label"].astype(str) != after["label"].astype(str))[held_out].any()
    before, after = (table.filter(like="score").to_numpy() for table in (before, after))
    np.testing.assert_array_equal(before[held_out], after[held_out])
    assert not np.allclose(before[~held_out], after[~held_out], equal_nan=True)
