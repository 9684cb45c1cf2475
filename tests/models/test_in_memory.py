"""`load_windows`, and training and scoring on Raw objects, Epochs and arrays."""

from dataclasses import replace

import mne
import numpy as np
import pytest

import eegclf
from eegclf import InputError
from eegclf._core.messages import Note
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.recordings import PAIRS
from tests.models.synthetic import SFREQ, as_windows, eeg, write_edf

SIGNALS = {name: eeg(120, [(80, 120)], seed=seed) for seed, name in enumerate("ab")}
Y = np.tile(np.repeat([0, 1], [8, 4]), 2)
GROUPS = np.repeat(["a", "b"], 12)


def write_cohort(folder, b=SIGNALS["b"], sfreq=SFREQ):
    write_edf(folder / "a.edf", SIGNALS["a"])
    write_edf(folder / "b.edf", b, sfreq=sfreq)
    (folder / "labels.csv").write_text("file,patient,onset,duration\na.edf,a,80,40\nb.edf,b,80,40")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("eeg"))


@pytest.fixture(scope="module")
def data(folder):
    return eegclf.load_windows(folder)


@pytest.fixture(scope="module")
def detector(folder):
    return train(folder)


def train(data, **settings):
    return eegclf.train(data, "svm-rbf", jobs=1, **settings)


def raw_of(signal, patient=None, names=PAIRS, marks=((80, 40, "seizure"),)):
    raw = mne.io.RawArray(signal * 1e-6, mne.create_info(list(names), SFREQ, "eeg"), verbose=False)
    raw.info["subject_info"] = patient and {"his_id": patient}
    return raw.set_annotations(mne.Annotations(*zip(*marks, strict=True))) if marks else raw


def test_load_windows_gives_the_signal_that_was_written_with_its_labels(data):
    expected = np.concatenate([as_windows(signal) for signal in SIGNALS.values()])
    np.testing.assert_allclose(data.X, expected, atol=0.05)
    np.testing.assert_array_equal(data.y, Y)
    np.testing.assert_array_equal(data.groups, GROUPS)
    assert (data.sfreq, data.ch_names, data.X.dtype) == (SFREQ, PAIRS, np.float32)
    assert data.table.loc[20, ["file", "start", "phase"]].tolist() == ["b.edf", 80, "seizure"]


def test_its_epochs_are_in_volts_and_select_by_class_and_patient(data):
    chosen = data.to_epochs()["seizure"]["patient == 'b'"]
    np.testing.assert_allclose(chosen.get_data() * 1e6, data.X[20:], rtol=1e-6)


def test_recordings_of_several_rates_come_at_the_lowest(tmp_path):
    sine = np.tile(50 * np.sin(2 * np.pi * 3 * np.arange(120 * 256) / 256), (18, 1))
    data = eegclf.load_windows(write_cohort(tmp_path, sine, 256))
    np.testing.assert_allclose(data.X[12:], as_windows(sine[:, ::2]), atol=0.5)
    assert any("128 Hz" in note for note in data.notes)


def test_unusable_windows_are_marked_and_get_no_score(tmp_path, detector):
    data = eegclf.load_windows(write_cohort(tmp_path, SIGNALS["b"] * (np.arange(15360) >= 1280)))
    assert np.flatnonzero(~data.table["usable"]).tolist() == [12]
    assert "1 of 24 windows" in data.notes[-1]
    assert np.flatnonzero(np.isnan(detector.score(data))).tolist() == [12]


def test_windows_that_would_not_fit_are_refused_with_their_size(folder, data, monkeypatch):
    with pytest.raises(InputError, match=r"24 windows of 18 channels .* take 17280\.0 GB"):
        eegclf.load_windows(folder, sfreq=1e9)
    monkeypatch.setattr("eegclf._core.memory.free_memory", lambda: 3_000_000)
    assert len(eegclf.load_windows(folder).X) == 24
    with pytest.raises(InputError, match=r"Epochs.* take 4\.4 MB, too much for the 3\.0 MB"):
        data.to_epochs()


@pytest.mark.parametrize("kind", ["raws", "mixed", "loaded", "epochs", "array"])
def test_training_in_memory_gives_the_detector_of_the_files(folder, data, detector, kind):
    raws = [raw_of(signal, name) for name, signal in SIGNALS.items()]
    trained = {
        "raws": lambda: train(raws),
        "mixed": lambda: train([folder, raw_of(eeg(120, seed=5), "c")], patients=["a", "b"]),
        "loaded": lambda: train(data),
        "epochs": lambda: train(data.to_epochs()),
        "array": lambda: train(data.X, y=Y, groups=GROUPS, sfreq=SFREQ),
    }[kind]()
    new = raw_of(eeg(60, [(20, 40)], seed=7), marks=())
    np.testing.assert_allclose(trained.score(new), detector.score(new), atol=0.01)
    assert trained.detect(new).events == ((20, 40),)
    assert trained.training["patient"].tolist() == GROUPS.tolist()


def test_two_raws_of_one_shape_never_share_cached_features():
    moved = np.roll(SIGNALS["a"], 9, axis=0)
    first, second = (train(raw_of(signal)) for signal in (SIGNALS["a"], moved))
    assert (second.score(raw_of(moved))[8:] > first.score(raw_of(moved))[8:] + 0.3).all()


def test_a_raw_without_seizure_marks_is_not_taken_for_normal():
    raws = [raw_of(SIGNALS["a"]), raw_of(eeg(60, seed=3), marks=())]
    assert len(train(raws).training) == 12
    assert len(train(raws, options=CohortOptions(unlabelled="seizure-free")).training) == 18
    cropped = load_cohort(raws[0].copy().crop(30)).entries[0]
    assert cropped.seizures == ((50, 90),)


def test_windows_score_as_their_recording_does(folder, data, detector):
    expected = detector.detect(folder / "b.edf").windows["score"]
    reversed_channels = {"sfreq": SFREQ, "ch_names": PAIRS[::-1]}
    for scores in (
        detector.score(data),
        detector.score(data.to_epochs()),
        detector.score(data.X, sfreq=SFREQ),
        detector.score(data.X[:, ::-1], **reversed_channels),
    ):
        np.testing.assert_allclose(scores[12:], expected, atol=1e-4)


def test_epochs_of_electrodes_are_scored_as_pairs(detector):
    names = list(dict.fromkeys(name for pair in PAIRS for name in pair.split("-")))
    raw = raw_of(np.vstack([SIGNALS["a"], SIGNALS["b"][:1]]), names=names)
    events = mne.make_fixed_length_events(raw, duration=10)[:-1]
    epochs = mne.Epochs(raw, events, tmin=0, tmax=10, baseline=None, verbose=False)
    np.testing.assert_allclose(detector.score(epochs), detector.score(raw)[:-1], atol=1e-4)


def test_windows_are_chosen_by_patient_and_pair(data):
    detector = train(data, patients=["b"], pairs="F7-T7,T7-P7", step=5)
    assert (detector.pairs, detector.step) == (("F7-T7", "T7-P7"), 5)
    assert set(detector.training["patient"]) == {"b"}


def with_events(data, *names):
    """Epochs whose normal windows have the first name, and whose seizures alternate the others."""
    epochs = data.to_epochs()
    epochs.events[:, 2] = Y * (1 + np.arange(len(Y)) % 2)
    epochs.event_id = {name: code for code, name in enumerate(names)}
    return epochs


@pytest.mark.parametrize(
    "names", [("normal", "seizure", "sz"), ("no/seizure", "left/seizure", "Focal seizure")]
)
def test_the_events_of_epochs_are_read_as_annotations_are(data, names):
    epochs = with_events(data, *names)
    for given in (epochs, [epochs[:12], epochs[12:]]):
        training = train(given).training
        assert (training["label"].tolist(), training["patient"].tolist()) == ([*Y], [*GROUPS])


def test_a_doubtful_event_is_not_taken_for_normal(data):
    with pytest.raises(InputError, match=r"seizure\? may or may not"):
        train(with_events(data, "normal", "seizure", "seizure?"))


def test_pairs_are_found_under_other_spellings_and_made_of_electrodes(data):
    old = [pair.upper().replace("T7", "T3") for pair in PAIRS]
    respelled = train(data.X, y=Y, sfreq=SFREQ, ch_names=old, pairs="temporal")
    assert (respelled.pairs, respelled.channels) == (PAIRS[:4] + PAIRS[12:16], "bipolar")
    three = {"y": Y, "sfreq": SFREQ, "ch_names": ["EEG T3", "EEG T5", "EEG F7"]}
    derived = train(data.X[:, :3], **three, pairs="F7-T7,T7-P7")
    by_hand = data.X[:, [2, 0]] - data.X[:, [0, 1]]
    expected = train(by_hand, y=Y, sfreq=SFREQ, ch_names=PAIRS[1:3]).score(by_hand, sfreq=SFREQ)
    np.testing.assert_allclose(derived.score(by_hand, sfreq=SFREQ), expected)


def test_scores_warn_of_lacking_pairs_and_of_nothing_usable(data, detector):
    with pytest.warns(UserWarning, match="without Fp2-F4, F4-C4"):
        scores = eegclf.Detector.bundled().score(data.X[:, :8], sfreq=SFREQ, ch_names=PAIRS[:8])
    assert np.isfinite(scores).all()
    with pytest.warns(UserWarning, match="none has a score. Arrays are read as µV"):
        assert np.isnan(detector.score(data.X / 1000, sfreq=SFREQ)).all()


def test_evaluate_takes_the_patients_and_times_of_loaded_windows(folder, data):
    settings = {"models": "svm-rbf", "cv": "cross-patient"}
    found = eegclf.evaluate(data, data.y, jobs=1, **settings).predictions
    expected = eegclf.run(eegclf.Experiment(data=folder, **settings), jobs=1).predictions
    np.testing.assert_allclose(found[["start", "score"]], expected[["start", "score"]], atol=1e-5)


def test_a_warning_about_the_model_is_not_lost_in_bare_scores(data, detector):
    with pytest.warns(UserWarning, match="it has drifted"):
        replace(detector, notes=(Note("warning", "it has drifted"),)).score(data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, _: train(X, sfreq=SFREQ), "no labels"),
        (lambda X, _: eegclf.train(X, Y), "Labels go in `y=`"),
        (lambda X, _: train(X, y=Y), "sampling rate"),
        (lambda X, _: train(X, y=Y + 1, sfreq=SFREQ), "y holds 1, 2"),
        (lambda X, _: train(X, y=Y[1:], sfreq=SFREQ), "y has shape"),
        (lambda X, _: train(X * 1e-6, y=Y, sfreq=SFREQ), "look like volts"),
        (lambda X, _: train(X, y=Y, sfreq=SFREQ, window=5), "last 10 s"),
        (lambda X, _: train(X, y=Y, sfreq=SFREQ, options=CohortOptions()), "options"),
        (lambda X, _: train(raw_of(SIGNALS["a"]), y=Y), "`y=` describes cut windows"),
        (lambda X, _: train([raw_of(SIGNALS["a"], name) for name in "ab"]), "Raw 2 holds the same"),
        (lambda X, _: train("study.toml"), "train_experiment"),
        (lambda X, _: train(42), "not int"),
        (lambda X, d: d.score(X, sfreq=256), "last 5 s at 256 Hz"),
        (lambda X, d: d.score(X[:, :7], sfreq=SFREQ), "ch1, ch2.*`ch_names=`"),
        (lambda X, d: d.detect(X), r"Detector\.score"),
        (lambda X, d: eegclf.detect(raw_of(SIGNALS["a"]), d), r"Detector\.detect"),
        (lambda X, _: eegclf.evaluate(X, Y, sfreq=SFREQ, groups=GROUPS), "as `patients=`"),
        (lambda X, _: train(eegclf.load_windows(raw_of(SIGNALS["a"])), sfreq=64), "128"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_way_out(data, detector, call, message):
    with pytest.raises(InputError, match=message):
        call(data.X, detector)


def test_advice_names_a_setting_as_this_caller_must_give_it(tmp_path, detector):
    few = write_edf(tmp_path / "few.edf", eeg(20), without=PAIRS[4:])
    for call in (detector.detect, eegclf.detect, lambda path: detector.explain(path, 0)):
        with pytest.raises(InputError, match=r"Choose `options=ReadOptions\(pairs=\.\.\.\)`"):
            call(few)
    write_edf(write_cohort(tmp_path / "eeg") / "unlabelled.edf", eeg(20, seed=9))
    notes = []
    train(tmp_path / "eeg", notify=notes.append)
    for said in (notes, eegclf.load_windows(tmp_path / "eeg").notes):
        assert '`options=CohortOptions(unlabelled="seizure-free")`' in " ".join(said)
