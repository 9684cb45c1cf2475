"""A detector learns one patient's seizures or false alarms, and keeps what it knew."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from eegclf import Detector, InputError, detect
from eegclf._core.messages import kind_of
from eegclf.datasets import load_cohort
from eegclf.evaluation import AlarmRule
from eegclf.features import BandEnergies
from eegclf.models import Model
from eegclf.recordings import PAIRS
from tests.models.synthetic import FOCUS, SFREQ, bundled, eeg, trained, write_edf
from tests.review.verdicts import NIGHT, judge, register

ELSEWHERE = ("F8-T8", "T8-P8", "P8-O2")
EVENT, KNOWN_SEIZURE = (60, 100), (250, 280)


def night(path, seed, *, rhythm, known=False):
    """Five minutes with an event in them and, if `known`, a seizure like those of training."""
    signal = eeg(300, [KNOWN_SEIZURE] * known, seed=seed)
    times = np.arange(signal.shape[1]) / SFREQ
    during = (times >= EVENT[0]) & (times < EVENT[1])
    channels, hertz, microvolts = rhythm
    wave = during * microvolts * ((hertz * times + 0.8 * np.sin(np.pi * times / 5)) % 1 - 0.5)
    signal[[PAIRS.index(pair) for pair in channels]] += wave.astype(np.float32)
    return write_edf(path, signal)


UNKNOWN_SEIZURE = (ELSEWHERE, 11, 200)
LOOKALIKE = ((*FOCUS, "Fz-Cz"), 5, 150)


def labelled(folder, rhythm, seizure):
    night(folder / "first.edf", 1, rhythm=rhythm)
    (folder / "labels.csv").write_text(f"file,patient,onset,duration\nfirst.edf,p1,{seizure}\n")
    return folder


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return labelled(tmp_path_factory.mktemp("marked"), UNKNOWN_SEIZURE, "60,40")


@pytest.fixture(scope="module")
def seizure_free(tmp_path_factory):
    return labelled(tmp_path_factory.mktemp("free"), LOOKALIKE, ",")


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Other nights of the same two patients, which also hold a seizure of the known kind."""
    folder = tmp_path_factory.mktemp("later")
    rhythms = {"marked": UNKNOWN_SEIZURE, "free": LOOKALIKE}
    return {k: night(folder / f"{k}.edf", 2, rhythm=own, known=True) for k, own in rhythms.items()}


@pytest.mark.parametrize("model", ["svm-linear", "knn-dtw"])
def test_a_marked_seizure_is_caught_on_another_night(marked, later, model, tmp_path):
    detector = trained(model)
    assert detector.detect(later["marked"]).events == (KNOWN_SEIZURE,)
    adapted = detector.adapt(marked, jobs=1)
    adapted.save(tmp_path / "m")
    found = Detector.load(tmp_path / "m").detect(later["marked"])
    assert found.events == (EVENT, KNOWN_SEIZURE)
    np.testing.assert_allclose(
        found.windows["score"], adapted.detect(later["marked"]).windows["score"]
    )
    explanation = adapted.explain(later["marked"], 70)
    assert explanation.channels[np.argmax(explanation.contributions)] in ELSEWHERE


def test_seizure_free_eeg_ends_its_false_alarms_but_not_the_true_ones(seizure_free, later):
    detector = trained("svm-rbf")
    assert detector.detect(later["free"]).events == (EVENT, KNOWN_SEIZURE)
    for _ in range(3):
        detector = detector.adapt(seizure_free, jobs=1)
        assert detector.detect(later["free"]).events == (KNOWN_SEIZURE,)
        assert detector.rule.threshold == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_second_adaptation_keeps_the_first(marked, seizure_free, later, tmp_path, order):
    detector = trained("svm-linear", rule=AlarmRule(0.1, background=10, background_level=-1))
    for data in [marked, seizure_free][::order]:
        detector.adapt(data, jobs=1).save(tmp_path / "m")
        detector = Detector.load(tmp_path / "m")
    onsets = {kind: [on for on, _ in detector.detect(path).events] for kind, path in later.items()}
    assert onsets == {"marked": [EVENT[0], KNOWN_SEIZURE[0]], "free": [KNOWN_SEIZURE[0]]}
    assert len(detector.notes) == 3


@pytest.mark.parametrize(
    ("rhythm", "verdict", "kind", "events"),
    [(UNKNOWN_SEIZURE, "seizure", "marked", 2), (LOOKALIKE, "normal", "free", 1)],
)
def test_a_reviewed_folder_with_one_verdict_is_enough(
    tmp_path, later, rhythm, verdict, kind, events
):
    night(tmp_path / "eeg" / NIGHT, 1, rhythm=rhythm)
    store = register(tmp_path, duration=300)
    judge(store, *EVENT, verdict)
    detector = trained("svm-linear" if verdict == "seizure" else "svm-rbf")
    assert len(detector.detect(later[kind]).events) == 3 - events
    adapted = detector.adapt(store.folder, jobs=1)
    assert adapted.detect(later[kind]).events == (EVENT, KNOWN_SEIZURE)[-events:]


def test_a_seizure_too_brief_to_learn_is_not_learned_as_a_false_alarm(tmp_path):
    notes = []
    data = labelled(tmp_path, LOOKALIKE, "63,3")
    adapted = trained("svm-rbf").adapt(data, jobs=1, notify=notes.append)
    assert set(adapted.training.query("patient == 'p1'")["start"]) == set(range(0, 300, 10)) - {60}
    assert any("none is learned" in note for note in notes)


def test_the_command_says_what_changed_and_leaves_the_original(marked, tmp_path, command):
    original, out = tmp_path / "a.eegclf", tmp_path / "new/b.eegclf"
    trained("svm-linear").save(original)
    before = original.read_bytes()
    status, said, notes = command("adapt", original, marked, "--out", out, "--jobs", 1)
    assert status == 0
    assert "on the EEG that it learned from: seizure windows in alarm went from 0 to 4 of 4" in said
    assert "holds features of the patient's EEG" in notes
    os.link(original, tmp_path / "link.eegclf")
    for same in (original, tmp_path / "link.eegclf"):
        status, _, error = command("adapt", original, marked, "--out", same, "--overwrite")
        assert (status, "never changed" in error) == (2, True)
    assert original.read_bytes() == before
    assert command("adapt", original, marked, "--out", out)[0] == 2


def test_the_next_command_works_and_says_in_one_line_that_the_model_is_adapted(
    tmp_path, command, monkeypatch
):
    monkeypatch.chdir(labelled(tmp_path, UNKNOWN_SEIZURE, "60,40"))
    write_edf(tmp_path / "RECORDING", eeg(30), without=PAIRS[4:])
    said = command("adapt", ".", "--pairs", ",".join(PAIRS[:4]), "--out", "my one", "--jobs", 1)[1]
    status, _, notes = command(*shlex.split(said.splitlines()[-1].partition(": eegclf ")[2]))
    assert status == 0
    assert "Model: my one (from bundled), which alarms above 0." in notes
    assert "Adapted on 59 windows" in notes
    assert "Before and after" not in notes
    assert "The threshold is" not in notes


def test_windows_that_are_given_again_are_not_counted_twice(marked, seizure_free):
    once = bundled().adapt(marked, jobs=1)
    assert once.adapt(marked, jobs=1).notes[-3] == once.notes[-3]
    assert "learned earlier" in once.adapt(seizure_free, jobs=1).notes[-3]


@pytest.mark.parametrize("verb", ["adapt", "train"])
@pytest.mark.parametrize("name", ["first.edf", "labels.csv"])
def test_no_model_is_written_over_its_own_data(tmp_path, command, verb, name):
    path = labelled(tmp_path, UNKNOWN_SEIZURE, "60,40") / name
    before = path.read_bytes()
    status, _, error = command(verb, tmp_path, "--out", path, "--overwrite")
    assert (status, "is no model file" in error, path.read_bytes()) == (2, True, before)


def test_without_a_model_the_bundled_one_is_adapted_and_becomes_private(marked, tmp_path, command):
    assert command("adapt", marked, "--out", tmp_path / "m", "--jobs", 1)[0] == 0
    adapted = Detector.load(tmp_path / "m")
    assert adapted.model.name == "bundled"
    assert adapted.detect(marked / "first.edf").alarms["start"].between(50, 60).tolist() == [True]
    assert os.name == "nt" or (tmp_path / "m").stat().st_mode & 0o077 == 0


def test_a_model_that_cannot_be_adapted_says_why(marked, seizure_free, tmp_path):
    with pytest.raises(InputError, match="cannot be adapted: it compares waveforms"):
        trained("knn-euclidean-waveform").adapt(marked)
    with pytest.raises(InputError, match="threshold is infinite"):
        replace(trained("svm-rbf"), rule=AlarmRule(np.inf)).adapt(marked)
    foreign = trained(Model("mine", BandEnergies(), LogisticRegression()))
    with pytest.raises(InputError, match="Give both seizures and other EEG"):
        foreign.adapt(seizure_free, jobs=1)
    assert foreign.adapt(marked, jobs=1).detect(marked / "first.edf").events == (EVENT,)
    write_edf(tmp_path / "first.edf", eeg(30), without=["Cz-Pz"])
    pd.DataFrame({"file": ["first.edf"], "onset": 0, "duration": 10}).to_csv(
        tmp_path / "labels.csv", index=False
    )
    with pytest.raises(InputError, match="lacks Cz-Pz"):
        trained("svm-rbf").adapt(tmp_path, jobs=1)


def test_a_lone_recording_draws_no_note_about_unknown_patients(tmp_path, command):
    path = write_edf(tmp_path / "calm.edf", eeg(60))
    flags = ("--unlabelled", "seizure-free", "--out", tmp_path / "m", "--jobs", 1)
    status, _, error = command("adapt", path, *flags[2:])
    assert (status, "--unlabelled" in error, "ungrouped" in error) == (2, True, False)
    status, said, notes = command("adapt", path, *flags)
    assert (status, "The threshold stays" in said) == (0, True)
    assert "Declared seizure-free" in notes
    assert "ungrouped" not in notes


def test_what_detect_found_and_a_review_rejected_is_not_found_again(tmp_path, command):
    first = night(tmp_path / "eeg" / NIGHT, 1, rhythm=(FOCUS, 5, 300))
    second = night(tmp_path / "second.edf", 2, rhythm=(FOCUS, 5, 300))
    [alarm] = bundled().detect(first).events
    assert len(bundled().detect(second).events) == 1
    store = register(tmp_path, duration=300)
    judge(store, *alarm, "normal")
    assert command("adapt", store.folder, "--out", tmp_path / "m", "--jobs", 1)[0] == 0
    assert Detector.load(tmp_path / "m").detect(second).events == ()


def rows(folder, *lines):
    (folder / "labels.csv").write_text("\n".join(["file,patient,onset,duration", *lines, ""]))
    return folder / "labels.csv"


def test_a_rejected_alarm_that_is_like_a_seizure_is_gone_and_the_seizure_stays(tmp_path):
    signal = eeg(900, [(60, 100), (700, 740)])
    path = write_edf(tmp_path / "eeg" / NIGHT, signal)
    false, true = bundled().detect(path).events
    store = register(tmp_path, duration=900)
    judge(store, *false, "normal")
    judge(store, *true, "seizure")
    adapted = bundled().adapt(store.folder, jobs=1)
    [(start, end)] = adapted.detect(path).events
    assert (start, end) == pytest.approx(true, abs=10)
    assert "remains" not in adapted.notes[-2]


def test_more_false_alarms_than_one_round_learns_are_all_gone(tmp_path):
    path = write_edf(tmp_path / "a.edf", eeg(700))
    detector = replace(trained("svm-rbf"), step=1.0)
    detector = replace(detector, rule=AlarmRule(detector.score(path).min() - 3))
    assert detector.adapt(rows(tmp_path, "a.edf,p1,,"), jobs=1).detect(path).events == ()


def test_a_rejected_alarm_that_cannot_be_told_from_a_seizure_is_named_with_it(tmp_path):
    signal = eeg(300, [EVENT])
    write_edf(tmp_path / "a.edf", signal)
    other = eeg(300, seed=7)
    other[:, 180 * SFREQ : 220 * SFREQ] = signal[:, 60 * SFREQ : 100 * SFREQ]
    write_edf(tmp_path / "b.edf", other)
    adapted = trained("svm-rbf").adapt(rows(tmp_path, "a.edf,p1,60,40", "b.edf,p1,,"), jobs=1)
    assert adapted.detect(tmp_path / "a.edf").events == (EVENT,)
    assert re.search(
        r"in b.edf at 0:03:00 remains. It is most like the seizure in a.edf at 0:01:[0-3]0",
        adapted.notes[-2],
    )


@pytest.fixture(scope="module")
def calm_files(real_data):
    """Each with the number of alarms that the bundled model raises in it."""
    paths = sorted((real_data / "chbmit-background").rglob("*.edf"))
    return {path: len(bundled().detect(path).events) for path in paths}


@pytest.mark.parametrize("aftermath", [False, True])
def test_seizures_alone_add_no_alarm_to_calm_eeg(real_data, calm_files, tmp_path, aftermath):
    seizure = load_cohort(real_data / "chbmit-excerpts").entries
    entry = next(one for one in seizure if one.patient == "chb05")
    [(_, end)], recording = entry.seizures, entry.recording
    signal = recording.read(0, recording.segments[0][1] if aftermath else end)
    write_edf(tmp_path / "a.edf", signal, sfreq=round(recording.sfreq))
    adapted = bundled().adapt(rows(tmp_path, f"a.edf,chb05,0,{end}"), jobs=1)
    for whose in (True, False):
        paths = [path for path in calm_files if ("chb05" in path.name) == whose]
        after = sum(len(adapted.detect(path).events) for path in paths)
        assert len(paths) >= 5
        assert after <= sum(calm_files[path] for path in paths)


def test_a_seizure_alone_adds_no_alarm_to_its_patients_calm_minutes(real_data, tmp_path):
    entries = load_cohort(real_data / "siena-excerpts").entries
    own = [entry for entry in entries if entry.patient == "PN10"]
    taught = next(entry for entry in own if "PN10-3" in entry.file)
    path, [(onset, end)] = taught.recording.path, taught.seizures
    (tmp_path / "labels.csv").write_text(
        f"file,onset,end,label\n{path},0,{onset},unlabelled\n{path},{onset},{end},seizure\n"
    )
    adapted = bundled().adapt(tmp_path / "labels.csv", jobs=1)
    assert adapted.classifier.labels.all()
    assert all(start > 60 for one in own for start, _ in adapted.detect(one.recording).events)


def test_a_detection_says_if_the_model_was_adapted_to_someone_else(marked, tmp_path):
    trained("svm-linear").adapt(marked, jobs=1).save(tmp_path / "m")
    adapted = Detector.load(tmp_path / "m")
    for seed, name in enumerate(("a", "b", "p1_c", "p12")):
        write_edf(tmp_path / f"{name}.edf", eeg(30, seed=seed))
    found = dict(detect(rows(tmp_path, "a.edf,p1,,", "b.edf,p2,,"), adapted, jobs=1))
    found |= {name: adapted.detect(tmp_path / f"{name}.edf") for name in ("p1_c", "p12")}
    said = {
        name: [note.partition(". ")[0] for note in one.notes if kind_of(note) == "other-patient"]
        for name, one in found.items()
    }
    assert said == {
        "a.edf": [],
        "b.edf": ["The model was adapted to p1, but this is the EEG of p2"],
        "p1_c": [],
        "p12": ["The model was adapted to p1, and nothing says that this is their EEG"],
    }


def test_a_model_adapted_by_an_earlier_release_can_be_adapted_again(seizure_free):
    old = Detector.load(Path(__file__).parents[1] / "releases/1.1.0/models/adapted.eegclf")
    again = old.adapt(seizure_free, jobs=1)
    assert f"besides {len(old.classifier.rows)} learned earlier" in again.notes[-3]
    assert again.classifier.labels.sum() == old.classifier.labels.sum()
    assert again.detect(seizure_free / "first.edf").events == ()
