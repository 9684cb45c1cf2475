"""A run sees a patient's files as one stay."""

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.evaluation import WithinPatient
from eegclf.review._opening import open_review
from eegclf.review._view import describe_patient
from tests.models.synthetic import eeg
from tests.stays.ward import write, write_cut

SEIZURES = [(70, 130), (800, 850)]
MARKS = [
    (time, None, f"seizure {edge}")
    for own in SEIZURES
    for time, edge in zip(own, ("onset", "end"), strict=True)
]
CUTS = [85, 103, 417, 823]


def cohort(folder, cuts):
    starts = {}
    for seed, patient in enumerate("pq"):
        names = write_cut(folder / patient, eeg(1000, SEIZURES, seed=seed), cuts, marks=MARKS)
        starts |= {f"{patient}/{name}": at for name, at in names.items()}
    return starts


def run(folder, out=None, **settings):
    settings = {"cv": "cross-patient", "background": 2, "smoothing": 2} | settings
    experiment = eegclf.Experiment(
        data=folder, models="svm-rbf", unlabelled="seizure-free", **settings
    )
    return eegclf.run(experiment, jobs=1, out=out)


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cut") / "eeg"
    return folder, cohort(folder, CUTS), run(folder, folder.with_suffix(".out"))


def test_folds_give_the_same_figures_for_many_files_as_for_one(cut, tmp_path):
    _, starts, results = cut
    cohort(tmp_path / "eeg", [])
    whole = run(tmp_path / "eeg")
    assert list(whole.patients["detected"]) == [2, 2]
    pd.testing.assert_frame_equal(results.patients, whole.patients, atol=1e-6)
    for name, times in [("seizures", ["onset", "end"]), ("alarms", ["start", "end", "peak_start"])]:
        table = getattr(results, name)
        on_clock = table[times].add(table["file"].map(starts).astype(float), axis=0)
        np.testing.assert_array_equal(on_clock, getattr(whole, name)[times])


def test_a_fold_raises_the_alarms_that_detect_does(cut):
    folder, _, results = cut
    options = eegclf.datasets.CohortOptions(unlabelled="seizure-free")
    model = eegclf.train(
        folder, "svm-rbf", patients=["p"], background=2, smoothing=2, options=options, jobs=1
    )
    found = eegclf.detect(folder, model, jobs=1)
    judged = np.concatenate([own.judged for own in found.values() if own.patient == "q"])
    np.testing.assert_allclose(
        results.predictions.query("patient == 'q'")["judged"], judged, atol=1e-6
    )
    columns = ["file", "start", "end"]
    alarms = (table.query("patient == 'q'")[columns] for table in (found.alarms, results.alarms))
    assert sorted(map(tuple, next(alarms).to_numpy())) == sorted(
        map(tuple, next(alarms).to_numpy())
    )


def test_a_review_shows_a_seizure_across_joins_and_its_alarm_once(cut):
    opened = open_review(cut[0].with_suffix(".out"))
    session = opened.session
    shown = describe_patient(session, session.store.read(), "p", 0, 0)
    assert [known[:2] for known in shown["known"]] == SEIZURES
    caught = sorted((row["start"], row["end"]) for row in shown["rows"] if row["kind"] == "caught")
    assert len(caught) == 2
    assert caught[0][0] < CUTS[0] < CUTS[1] < caught[0][1]


def test_no_training_window_comes_near_a_tested_one_across_a_join(cut):
    folder, starts, _ = cut
    options = eegclf.datasets.CohortOptions(unlabelled="seizure-free")
    table = eegclf.load_windows(folder, patients=["p"], options=options).table
    table["origin"] = table["file"].map(starts)
    clock = (table["origin"] + table["start"]).to_numpy()
    assert list(clock) == list(range(0, 1000, 10))
    folds = WithinPatient().plan(table).folds
    assert folds
    for fold in folds:
        assert np.abs(clock[fold.train, None] - clock[fold.test]).min() > 300


def test_a_folds_rule_starts_afresh_and_takes_in_nothing_of_its_training_files(tmp_path):
    cohort(tmp_path / "eeg", [500])
    predictions = run(tmp_path / "eeg", cv="within-patient").predictions
    first = predictions.groupby("fold", observed=True).head(1)
    assert len(first) == 4
    np.testing.assert_array_equal(first["judged"], first["score"])


SIGNAL = eeg(200)


def seizures_of(folder):
    loaded = load_cohort(folder)
    return [entry.seizures for entry in loaded.entries], [one.message for one in loaded.problems]


@pytest.mark.parametrize(
    "marks",
    [
        [(70, None, "seizure onset"), (130, None, "seizure end")],
        [(70, None, "sz"), (130, None, "end")],
        [(70, 60, "seizure")],
    ],
)
def test_marks_in_consecutive_files_make_one_seizure(marks, tmp_path):
    write_cut(tmp_path / "p", SIGNAL, [100], marks=marks)
    assert seizures_of(tmp_path) == ([((70, 100),), ((0, 30),)], [])


def test_a_row_of_a_label_table_may_run_into_the_next_file(tmp_path):
    first, second = write_cut(tmp_path, SIGNAL, [100])
    rows = f"file,patient,onset,duration,type\n{first},p,70,60,focal\n{second},p,,,\n"
    (tmp_path / "labels.csv").write_text(rows)
    assert seizures_of(tmp_path) == ([((70, 100),), ((0, 30),)], [])
    assert load_cohort(tmp_path).entries[1].seizure_types == ((0, 30, "focal"),)
    (tmp_path / "labels.csv").write_text(rows.replace("70,60", "70,600"))
    assert "lasts until 670 s" in seizures_of(tmp_path)[1][0]


@pytest.mark.parametrize(("at", "person"), [(100, "other"), (3000, "p1"), (None, "p1")])
def test_marks_are_not_paired_with_those_of_another_person_or_time(at, person, tmp_path):
    write(tmp_path / "a.edf", SIGNAL[:, :12800], person="p1", marks=[(70, None, "seizure onset")])
    write(
        tmp_path / "b.edf", SIGNAL[:, :12800], at, person=person, marks=[(30, None, "seizure end")]
    )
    seizures, (no_end, no_onset) = seizures_of(tmp_path)
    assert (seizures, "has no end" in no_end, "has no onset" in no_onset) == ([], True, True)


def test_one_unpaired_mark_spoils_only_its_own_file(tmp_path):
    marks = [(30, None, "seizure onset"), (60, None, "seizure end"), (170, None, "seizure onset")]
    *_, last = write_cut(tmp_path / "p", SIGNAL, [50, 100], marks=marks)
    seizures, [problem] = seizures_of(tmp_path)
    assert seizures == [((30, 50),), ((0, 10),)]
    assert f"{last}: the seizure marked at 70 s has no end" in problem


def test_a_seizure_that_crosses_a_join_is_never_both_trained_on_and_tested(tmp_path):
    marks = [(500, 800, "seizure")]
    write_cut(tmp_path / "eeg/p", eeg(1800, [(500, 1300)]), [900], marks=marks)
    with pytest.raises(eegclf.InputError, match="One session with one seizure"):
        run(tmp_path / "eeg", cv="within-patient")
