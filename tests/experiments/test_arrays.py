import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import eegclf
from eegclf.datasets import load_cohort
from eegclf.features import BandTrajectories
from eegclf.models import Model
from eegclf.recordings import PAIRS
from eegclf.windows import label_windows, read_windows, window_starts
from tests.datasets.files import write_edf

SETTINGS = {"models": "svm-rbf", "cv": "cross-patient", "jobs": 1}


@pytest.fixture(scope="module")
def held(simulated_eeg):
    """The cohort's windows in a shuffled order, and a table of what they are."""
    blocks, tables = [], []
    for entry in load_cohort(simulated_eeg).entries:
        starts = window_starts(entry.recording.segments)
        blocks.append(read_windows(entry.recording, starts))
        columns = {"patients": entry.patient, "sessions": entry.session, "starts": starts}
        tables.append(pd.DataFrame(columns).assign(y=label_windows(starts, entry.seizures)))
    table = pd.concat(tables, ignore_index=True).sample(frac=1, random_state=0)
    return np.concatenate(blocks)[table.index], dict(table.reset_index(drop=True).items())


def test_arrays_give_the_scores_of_their_files_and_a_report(held, simulated_eeg, tmp_path):
    X, columns = held
    results = eegclf.evaluate(X, sfreq=256, out=tmp_path, **columns, **SETTINGS)
    experiment = eegclf.Experiment(data=simulated_eeg, models="svm-rbf", cv="cross-patient")
    expected = eegclf.run(experiment, jobs=1).predictions
    np.testing.assert_allclose(results.predictions["score"], expected["score"], atol=1e-4)
    rows = results.predictions["row"]
    np.testing.assert_array_equal(columns["starts"][rows], expected["start"])
    assert "sim03" in (tmp_path / "report.html").read_text()


@pytest.fixture
def some(held):
    return held[0][:150], {name: column[:150] for name, column in held[1].items()}


def test_epochs_are_read_as_volts(some):
    X, columns = some
    epochs = mne.EpochsArray(X * 1e-6, mne.create_info(list(PAIRS), 256, "eeg"), verbose="error")
    scores = [
        eegclf.evaluate(data, sfreq=256, **columns, **SETTINGS).predictions["score"]
        for data in (X, epochs)
    ]
    np.testing.assert_allclose(*scores, atol=1e-2)


def test_without_sessions_or_times_no_patient_is_split_and_no_rate_is_given(some):
    X, columns = some
    results = eegclf.evaluate(
        X, columns["y"], sfreq=256, patients=columns["patients"], models="svm-rbf", jobs=1
    )
    assert set(results.predictions["cv"]) == {"cross-patient"}
    assert results.patients["false_alarms_per_day"].isna().all()


def test_a_foreign_classifier_gets_flat_rows_and_a_seed(some):
    X, columns = some
    model = Model("forest", BandTrajectories(), RandomForestClassifier(n_estimators=5))
    first, second = (
        eegclf.evaluate(X, sfreq=256, **columns, **SETTINGS | {"models": model}).predictions
        for _ in range(2)
    )
    assert first["score"].nunique() > 2
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: {"X": X * 1e-6}, "volts"),
        (lambda X: {"X": X.swapaxes(1, 2)}, "swapaxes"),
        (lambda X: {"X": X.swapaxes(0, 1)}, "swapaxes"),
        (lambda X: {"X": X[:-1]}, "one value for each window"),
        (lambda X: {"sfreq": None}, "sampling rate"),
        (lambda X: {"y": np.arange(len(X)) % 2 + 1}, "1 for seizure"),
        (lambda X: {"y": np.zeros(len(X))}, "one class"),
        (lambda X: {"sessions": None}, "same start"),
        (lambda X: {"patients": None, "cv": "within-patient"}, "not known whose these windows"),
        (lambda X: {"patients": ["ungrouped"] * len(X)}, "not known whose these windows"),
        (lambda X: {"X": X[:0]}, "no windows"),
        (lambda X: {"X": X[np.arange(len(X)) % 100]}, "give each window once"),
        (lambda X: {"cv": "forward"}, "no `sessions`"),
        (lambda X: {"model": "svm-rbf"}, "Did you mean 'models'"),
    ],
)
def test_doubtful_arrays_are_refused(some, change, message):
    X, columns = some
    with pytest.raises(eegclf.InputError, match=message):
        eegclf.evaluate(**{"X": X, "sfreq": 256, **columns, **SETTINGS, **change(X)})


def test_starts_in_samples_are_doubted_and_flat_windows_may_repeat(some):
    X, columns = some
    X = X * (np.arange(len(X)) >= 20)[:, None, None]
    with pytest.warns(UserWarning, match="samples or milliseconds"):
        results = eegclf.evaluate(
            X, sfreq=256, **columns | {"starts": columns["starts"] * 256}, **SETTINGS
        )
    assert results.predictions["score"].isna().sum() >= 20


def test_a_target_that_only_some_folds_could_use_is_marked():
    """Five hours, a seizure in each: the first fold has too few behind it to be split again."""
    starts = np.arange(1800) * 10
    y = (starts % 3600 >= 1700) & (starts % 3600 < 1800)
    X = np.random.default_rng(0).normal(size=(1800, 2, 640)) * (20 + 40 * y[:, None, None])
    settings = SETTINGS | {"cv": "forward", "false_alarms_per_day": 24}
    results = eegclf.evaluate(X, y, sfreq=64, patients=["a"] * 1800, starts=starts, **settings)
    asked = results.folds["false_alarms_target"]
    assert 0 < asked.count() < len(asked) == 4
    for table in (results.patients, results.summary):
        assert f"in only {asked.count()} of 4 folds" in table["note"][0]


def test_loaded_windows_of_unknown_patients_are_not_taken_for_one_person(tmp_path):
    for name in "ab":
        write_edf(tmp_path / f"{name}.edf", marks=[(20, 20, "seizure")])
    data = eegclf.load_windows(tmp_path)
    with pytest.raises(eegclf.InputError, match="not known whose these windows"):
        eegclf.evaluate(data, data.y, models="svm-rbf", jobs=1)
