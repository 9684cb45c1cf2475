"""A reviewed folder as DATA: unreviewed is not normal."""

import json

import numpy as np
import pytest

import eegclf
from eegclf import InputError
from eegclf._core.messages import silent
from eegclf.corpus._cohort_windows import Windowing, prepare_cohort
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.datasets._szcore import write_events
from eegclf.evaluation import score_folders
from eegclf.features._cache import FeatureCache
from eegclf.recordings import ReadOptions, open_recording
from eegclf.review import export_review
from tests.datasets.files import entries, problem, write_edf, write_text
from tests.review.verdicts import NIGHT, finish, judge, register


def prepared(data, notes=None):
    return prepare_cohort(
        data,
        CohortOptions(),
        Windowing(window=10, step=10),
        patients=(),
        skip_bad=False,
        cache=FeatureCache.from_environment(),
        progress=silent,
        notify=([] if notes is None else notes).append,
    )[1]


def labels(data, notes=None):
    table = prepared(data, notes).table
    return dict(zip(table["start"], table["label"], strict=True))


def test_only_judged_stretches_give_windows_wherever_they_lie(tmp_path):
    store = register(tmp_path, alarms=[(23.3, 33.3), (100, 130), (300, 310)])
    judge(store, 23.3, 33.3, "normal", alarm=(23.3, 33.3))
    judge(store, 104.5, 130, "seizure", alarm=(100, 130))
    judge(store, 200, 230, "unsure")
    judge(store, 400, 430, None, note="lights on")
    expected = {23.3: 0, 104.5: 1, 114.5: 1}
    assert labels(store.folder) == expected
    table = export_review(store.folder)[0]
    assert labels(table) == labels(table.parent) == labels(store.folder) == expected


def test_a_finished_recording_is_normal_but_for_unsure_and_undecided_stretches(tmp_path):
    store = register(tmp_path, alarms=[(100, 120), (300, 310)])
    judge(store, 100, 120, "seizure", alarm=(100, 120))
    judge(store, 200, 230, "unsure")
    judge(store, 300, 310, None, note="look again", alarm=(300, 310))
    finish(store)
    starts = set(range(0, 600, 10)) - {200, 210, 220, 300}
    assert labels(store.folder) == {start: start in (100, 110) for start in starts}


def test_a_verdict_that_the_grid_would_miss_still_gives_a_window(tmp_path):
    store, notes = register(tmp_path), []
    judge(store, 1, 7, "seizure")
    judge(store, 53, 60, "seizure")
    judge(store, 100, 110, "normal")
    judge(store, 110, 117, "seizure")
    judge(store, 200, 204, "seizure")
    judge(store, 300, 308, "normal")
    assert labels(store.folder, notes) == {0: 1, 51.5: 1, 100: 0, 107: 1}
    assert "too short for a window of 10 s: at 200 s, 300 s." in " ".join(notes)


def test_known_seizures_count_until_a_verdict_answers_them(tmp_path):
    store = register(tmp_path, known=[(at, at + 40) for at in (0, 100, 200, 300, 400)])
    judge(store, 100, 140, "normal", alarm=(100, 140))
    judge(store, 210, 250, "seizure", alarm=(200, 240))
    judge(store, 310, 320, "seizure", alarm=(310, 320))
    judge(store, 400, 440, "unsure", alarm=(400, 440))
    assert entries(store.folder)[NIGHT].seizures == ((0, 40), (210, 250), (310, 320))


def test_the_verdicts_of_two_folders_on_one_recording_add_up(tmp_path):
    judge(register(tmp_path), 20, 30, "normal")
    judge(register(tmp_path, folder="again"), 100, 110, "seizure")
    assert labels([tmp_path / "found", tmp_path / "again", tmp_path / "eeg"]) == {20: 0, 100: 1}


@pytest.mark.parametrize("opened", [False, True])
def test_a_detectors_alarms_are_not_labels(tmp_path, opened):
    write_text(tmp_path / "found/detection.json", "{}")
    write_edf(tmp_path / "found/night.edf")
    write_events(tmp_path / "found/night_events.tsv", [(10, 20)], 60)
    if opened:
        judge(register(tmp_path, alarms=[(10, 20)], known=[(50, 60)]), 10, 20, "unsure")
        with pytest.raises(InputError, match="alarms are not labels"):
            score_folders(tmp_path / "found", tmp_path / "found")
    else:
        assert "not accuracy" in " ".join(score_folders(*[tmp_path / "found"] * 2).notes)
    with pytest.raises(InputError, match="alarms are not labels"):
        load_cohort(tmp_path / "found", CohortOptions(unlabelled="seizure-free"))


def test_a_recording_is_read_as_it_was_reviewed(tmp_path):
    store = register(tmp_path, options=ReadOptions(channels="as-is", unit="nV"))
    judge(store, 20, 30, "normal")
    judge(store, 100, 110, "seizure")
    read, stored = entries(store.folder)[NIGHT].recording, open_recording(tmp_path / "eeg" / NIGHT)
    assert np.std(read.read(0, 10)) == pytest.approx(np.std(stored.read(0, 10)) / 1000, rel=1e-3)
    assert prepared(store.folder).channels == "as-is"


def test_the_patient_is_the_registered_one_or_that_of_the_recordings_own_layout(tmp_path):
    write_text(tmp_path / "eeg/labels.csv", "file,patient,session,onset\nward/b.edf,007,first,\n")
    shown = {"p01/a.edf": "anna", "ward/b.edf": None, "p03/deep/c.edf": None, "d.edf": None}
    for name, patient in shown.items():
        judge(register(tmp_path, name, patient=patient), 20, 30, "normal", name)
    found = entries(tmp_path / "found")
    assert [found[name].patient for name in shown] == ["anna", "007", "p03", "ungrouped"]
    assert found["ward/b.edf"].session == "first"


def test_a_moved_or_replaced_recording_is_named_with_a_way_out(tmp_path):
    judge(register(tmp_path / "here"), 20, 30, "normal")
    root = (tmp_path / "here").rename(tmp_path / "there")
    assert entries(root / "found")[NIGHT].recording.path == root / "eeg" / NIGHT
    write_edf(root / "eeg" / NIGHT, 600, seed=1)
    assert "night.edf is not the recording that was reviewed" in problem(root / "found")
    (root / "eeg" / NIGHT).unlink()
    assert "no longer there. Put the reviewed recording back" in problem(root / "found")


def test_verdicts_that_were_set_aside_label_their_own_recording(tmp_path):
    judge(register(tmp_path), 20, 30, "seizure")
    judge(register(tmp_path, data="other"), 50, 60, "seizure")
    found = entries(tmp_path / "found").values()
    assert {e.recording.path.parts[-3]: e.seizures for e in found} == {
        "eeg": ((20, 30),),
        "other": ((50, 60),),
    }


def test_a_label_table_can_leave_time_unlabelled(tmp_path):
    write_edf(tmp_path / "a.edf")
    write_edf(tmp_path / "b.edf")
    header = "file,onset,end,label\n"
    rows = "a.edf,10,40,Unlabeled\na.edf,30,45,seizure\nb.edf,,,unreviewed\n"
    a, b = entries(write_text(tmp_path / "labels.csv", header + rows)).values()
    assert (a.seizures, a.unlabelled, b.seizures) == (((30, 45),), ((10, 30),), None)
    wrong = write_text(tmp_path / "labels.csv", header + "a.edf,70,80,unlabelled\n")
    assert "line 2: the unlabelled stretch from 70 s" in problem(wrong)


@pytest.fixture
def half_reviewed(tmp_path):
    """Two patients, each with a seizure, and 360 s of labelled time in 600 s."""
    for name in (NIGHT, "p02/night.edf"):
        store = register(tmp_path, name)
        judge(store, 0, 300, "normal", name)
        judge(store, 500, 560, "seizure", name)
        (tmp_path / "found" / name).parent.mkdir()
        alarms = [(100, 110), (340, 350), (480, 490)]
        write_events(tmp_path / "found" / name.replace(".edf", "_events.tsv"), alarms, 600)
    export_review(store.folder)
    return store.folder


def test_score_counts_only_labelled_time_and_the_alarms_in_it(half_reviewed):
    scores = score_folders(half_reviewed, half_reviewed)
    row = scores.patients.iloc[0]
    assert (row["hours"], row["events_detected"], row["false_alarms"]) == (0.1, 1, 1)
    assert row["false_alarms_per_day"] == pytest.approx(240)
    assert not any("Not scored" in note for note in scores.notes)


def test_judged_alarms_alone_give_no_false_alarm_rate(tmp_path):
    store = register(tmp_path)
    judge(store, 100, 110, "normal")
    write_events(store.folder / "night_events.tsv", [(100, 110)], 600)
    row = score_folders(store.folder, store.folder).patients.iloc[0]
    assert row["false_alarms"] == 1
    assert np.isnan(row["false_alarms_per_day"])


def test_judged_alarms_alone_give_precision_and_no_sensitivity(tmp_path):
    store = register(tmp_path)
    judge(store, 0, 250, "normal")
    judge(store, 250, 280, "seizure")
    write_events(store.folder / "night_events.tsv", [(0, 280)], 600)
    scores = score_folders(store.folder, store.folder)
    row = scores.patients.iloc[0]
    assert (row["events_detected"], row["event_precision"]) == (1, 1)
    unknown = ["event_sensitivity", "sample_sensitivity", "event_f1", "false_alarms_per_day"]
    assert row[unknown].isna().all()
    assert scores.summary[unknown].isna().all(axis=None)


def test_inspect_and_run_count_only_labelled_time(half_reviewed, command, tmp_path):
    record = json.loads(command("inspect", half_reviewed, "--json", "--quick")[1])["recordings"][0]
    assert (record["windows"], record["seizure_windows"]) == (36, 6)
    assert record["unlabelled"] == [[300, 500], [560, 600]]
    assert "2 patients: 0.20 hours" in command("inspect", half_reviewed, "--quick")[1]
    experiment = eegclf.Experiment(data=[half_reviewed], models=["svm-rbf"], cv=["cross-patient"])
    results = eegclf.run(experiment, out=tmp_path / "results", jobs=1)
    assert results.patients["hours"].tolist() == pytest.approx([0.1, 0.1])
