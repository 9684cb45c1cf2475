"""Subsets of the 18 pairs: named by the user, or selected inside each fold."""

import edfio
import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.models import read_detections
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from eegclf.windows import label_windows, read_windows, window_starts

FOUR = ("F7-T7", "T7-P7", "F8-T8", "T8-P8")
SIX_ELECTRODES = ("F7", "T3", "T5", "F8", "T4", "T6")


def write_electrodes(path, names, seconds=40):
    rng = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(rng.normal(0, 30, 128 * seconds), 128, label=name, physical_dimension="uV")
        for name in names
    ]
    edfio.Edf(signals).write(path)
    return path


@pytest.fixture
def headband(tmp_path):
    return write_electrodes(tmp_path / "headband.edf", SIX_ELECTRODES)


@pytest.mark.parametrize(
    "pairs",
    ["F7-T7,T7-P7", " t7-p7 , f7-t7,", ["F7-T3", "T3-T5"], "F7–T7; T7-P7", "F7-T7,T7-P7,F7-T7"],
)
def test_pairs_are_known_in_any_spelling_and_order(pairs):
    assert ReadOptions(pairs=pairs).pairs == ("F7-T7", "T7-P7")


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ("F7-T8", "Unknown pair 'F7-T8'"),
        ("temproal", "mean 'temporal'"),
        (",", "empty"),
        (4, "names"),
    ],
)
def test_a_wrong_choice_of_pairs_is_refused(pairs, words):
    with pytest.raises(eegclf.InputError, match=words):
        ReadOptions(pairs=pairs)


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ("temporal", "Fp1-F7 F7-T7 T7-P7 P7-O1 Fp2-F8 F8-T8 T8-P8 P8-O2"),
        ("parasagittal", "Fp1-F3 F3-C3 C3-P3 P3-O1 Fp2-F4 F4-C4 C4-P4 P4-O2"),
        ("left", "Fp1-F7 F7-T7 T7-P7 P7-O1 Fp1-F3 F3-C3 C3-P3 P3-O1"),
        ("right", "Fp2-F4 F4-C4 C4-P4 P4-O2 Fp2-F8 F8-T8 T8-P8 P8-O2"),
    ],
)
def test_a_group_is_its_chains_of_the_double_banana(simulated_eeg, group, expected):
    recording = open_recording(simulated_eeg / "sim01/sim01_01.edf", ReadOptions(pairs=group))
    assert recording.pairs == tuple(expected.split())


def test_a_recording_needs_only_the_chosen_pairs(headband):
    with pytest.raises(eegclf.InputError, match="`pairs=` among F7-T7, T7-P7, F8-T8, T8-P8"):
        open_recording(headband)
    recording = open_recording(headband, ReadOptions(pairs=FOUR))
    stored = {signal.label: signal.data for signal in edfio.read_edf(headband).signals}
    np.testing.assert_allclose(recording.read(0, 40)[1], stored["T3"] - stored["T5"], atol=1e-3)
    assert (recording.pairs, recording.notes) == (FOUR, ())


def test_a_named_pair_is_needed_and_half_of_a_group(headband):
    temporal = open_recording(headband, ReadOptions(pairs="temporal"))
    assert temporal.pairs == FOUR
    assert "Cannot give Fp1-F7, P7-O1" in temporal.notes[0]
    for pairs in ("F7-T7,P7-O1", "left"):
        with pytest.raises(eegclf.InputError, match=r"headband\.edf: it cannot give .*P7-O1"):
            open_recording(headband, ReadOptions(pairs=pairs))


def test_stored_channels_are_chosen_by_their_labels(headband):
    assert open_recording(headband, ReadOptions("as-is", pairs="T4,F7")).pairs == ("T4", "F7")
    with pytest.raises(eegclf.InputError, match="no EEG channel 'Cz'"):
        open_recording(headband, ReadOptions("as-is", pairs="Cz"))


@pytest.mark.parametrize("model", ["default", "svm-rbf", "knn-dtw"])
def test_pairs_give_the_scores_of_arrays_sliced_by_hand(simulated_eeg, model):
    settings = {"models": model, "cv": "cross-patient", "calibration_hours": 0}
    experiment = eegclf.Experiment(data=simulated_eeg, pairs=",".join(FOUR), **settings)
    results = eegclf.run(experiment, jobs=1)
    parts = []
    for entry in load_cohort(simulated_eeg).entries:
        starts = window_starts(entry.recording.segments)
        X = read_windows(entry.recording, starts)[:, [PAIRS.index(pair) for pair in FOUR]]
        parts.append((X, label_windows(starts, entry.seizures), [entry.patient] * len(X)))
    X, y, patients = map(np.concatenate, zip(*parts, strict=True))
    by_hand = eegclf.evaluate(X, y, sfreq=256, ch_names=FOUR, patients=patients, jobs=1, **settings)
    assert results.provenance.pairs == FOUR
    np.testing.assert_allclose(
        results.predictions["score"], by_hand.predictions.sort_values("row")["score"], atol=1e-3
    )


@pytest.mark.parametrize("model", ["default", "svm-rbf"])
def test_a_model_for_four_pairs_detects_on_six_electrodes(
    simulated_eeg, headband, tmp_path, model, command
):
    file = tmp_path / "four.eegclf"
    status, out, _ = command(
        "train",
        simulated_eeg,
        "--model",
        model,
        "--pairs",
        ",".join(FOUR),
        "--out",
        file,
        "--jobs",
        1,
    )
    assert (status, "Pairs: F7-T7, T7-P7, F8-T8, T8-P8" in out) == (0, True)
    detection = eegclf.Detector.load(file).detect(headband)
    assert detection.windows["score"].notna().tolist() == [True] * 4


def planted(rhythm_in):
    """Noise for three patients, whose seizure windows have a rhythm in the channels given."""
    rng = np.random.default_rng(1)
    y, patients = np.tile([0, 1], 60), np.repeat(["a", "b", "c"], 40)
    X = rng.normal(0, 20, (120, 18, 256))
    wave = 25 * np.sin(2 * np.pi * 5 * np.arange(256) / 128)
    for patient, pairs in rhythm_in.items():
        for pair in pairs:
            X[(y == 1) & (patients == patient), PAIRS.index(pair)] += wave
    return X, y, patients


def selecting(X, y, patients, **settings):
    return eegclf.evaluate(
        X, y, sfreq=128, patients=patients, models="svm-rbf", cv="cross-patient", jobs=1, **settings
    )


def test_selection_finds_the_pairs_that_carry_the_seizures():
    data = planted(dict.fromkeys("abc", ("T7-P7", "F4-C4")))
    selected, named = selecting(*data, best_pairs=2), selecting(*data, pairs="T7-P7,F4-C4")
    assert selected.patients["pairs"].tolist() == ["T7-P7, F4-C4"] * 3
    assert selected.folds["pairs"].tolist() == ["T7-P7, F4-C4"] * 3
    np.testing.assert_allclose(selected.predictions["score"], named.predictions["score"], atol=1e-5)


def test_selection_never_sees_the_patient_that_it_is_tested_on():
    # Patient c's own pair would be the best over the whole cohort, by far.
    X, y, patients = planted({"a": ["F7-T7"], "b": ["F7-T7"], "c": []})
    X[(y == 1) & (patients == "c"), PAIRS.index("Cz-Pz")] *= 30
    chosen = selecting(X, y, patients, best_pairs=1).patients.set_index("patient")["pairs"]
    assert chosen["c"] == "F7-T7"


def test_a_selection_is_what_train_ships(simulated_eeg, tmp_path):
    experiment = eegclf.Experiment(data=simulated_eeg, cv="cross-patient", best_pairs=3)
    results = eegclf.run(experiment, out=tmp_path / "out", jobs=1)
    detector = eegclf.train(simulated_eeg, patients=["sim01", "sim02"], best_pairs=3, jobs=1)
    assert results.patients["pairs"].iloc[-1] == ", ".join(detector.pairs)
    assert len(detector.pairs) == 3
    own = results.predictions.query("file == 'sim03/sim03_01.edf'")["score"]
    detected = detector.detect(simulated_eeg / "sim03/sim03_01.edf").windows["score"]
    np.testing.assert_allclose(own, detected, atol=1e-4)
    assert pd.read_csv(tmp_path / "out/patients.csv")["pairs"].str.count(",").eq(2).all()


def test_more_best_pairs_than_there_are_is_refused(simulated_eeg):
    with pytest.raises(eegclf.InputError, match="share only 8 channels"):
        eegclf.run(eegclf.Experiment(data=simulated_eeg, pairs="left", best_pairs=9), jobs=1)


def test_detect_takes_pairs_and_keeps_to_them(simulated_eeg, headband, tmp_path, command):
    whole = simulated_eeg / "sim01/sim01_01.edf"
    status, _, err = command("detect", headband, "--out", tmp_path / "refused")
    assert (status != 0, "--pairs" in err) == (True, True)
    status, _, _ = command(
        "detect", headband, whole, "--pairs", ",".join(FOUR), "--out", tmp_path / "found"
    )
    found = read_detections(tmp_path / "found")
    assert (status, found.options.pairs) == (0, FOUR)
    by_hand = eegclf.Detector.bundled().detect(whole, options=ReadOptions(pairs=FOUR))
    np.testing.assert_allclose(
        found[whole.name].windows["score"], by_hand.windows["score"], atol=1e-4
    )
    status, _, err = command(
        "detect", headband, whole, "--pairs", "F7-T7,F8-T8", "--out", tmp_path / "found"
    )
    assert (status != 0, "--overwrite" in err) == (True, True)


def test_a_model_for_four_pairs_needs_no_flag_to_detect_or_adapt(simulated_eeg, tmp_path):
    detector = eegclf.train(simulated_eeg, pairs=FOUR, calibration_hours=0, jobs=1)
    (tmp_path / "eeg").mkdir()
    write_electrodes(tmp_path / "eeg/calm.edf", SIX_ELECTRODES, seconds=300)
    (tmp_path / "eeg/labels.csv").write_text("file,onset,end\ncalm.edf,,\n")
    assert len(eegclf.detect(tmp_path / "eeg", detector, jobs=1)["calm.edf"].windows) == 30
    assert detector.adapt(tmp_path / "eeg", jobs=1).pairs == FOUR
