import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score

from eegclf.errors import InputError
from eegclf.evaluation import CrossPatient, Forward, WithinPatient
from eegclf.evaluation._splitters import inner_splits
from tests.evaluation.tables import recording, table

SEIZURE = [(1800, 1860)]


def sessions(seizure_sessions, n, *, patient="p", dated=True, seconds=3600):
    return [
        recording(
            f"{patient}_{k}",
            seconds,
            [(seconds / 2, seconds / 2 + 60)] * (k in seizure_sessions),
            patient=patient,
            origin=k * (seconds + 10.0) if dated else np.nan,
        )
        for k in range(n)
    ]


def names(windows, rows, column="session"):
    return set(windows[column].iloc[rows])


def test_within_patient_leaves_one_session_out_and_trains_on_that_patient_alone():
    windows = table(*sessions({0, 2}, 3, dated=False), *sessions({0, 1}, 2, patient="q"))
    folds = WithinPatient().plan(windows).folds
    assert [(names(windows, f.train), names(windows, f.test)) for f in folds] == [
        ({"p_1", "p_2"}, {"p_0"}),
        ({"p_0", "p_2"}, {"p_1"}),
        ({"p_0", "p_1"}, {"p_2"}),
        ({"q_1"}, {"q_0"}),
        ({"q_0"}, {"q_1"}),
    ]
    assert len({fold.name for fold in folds}) == 5


def test_files_that_share_a_session_stay_together():
    shared = [recording(file, 3600, SEIZURE, session="night") for file in "ab"]
    windows = table(*shared, recording("c", 3600, SEIZURE))
    tested = [names(windows, fold.test, "file") for fold in WithinPatient().plan(windows).folds]
    assert tested == [{"a", "b"}, {"c"}]


@pytest.mark.parametrize(("dated", "first_kept"), [(True, 300), (False, 0)])
def test_the_guard_reaches_into_the_next_file_only_if_start_times_are_known(dated, first_kept):
    # The files lie 10 s apart, so the window at 290 s is 300 s from the test data.
    windows = table(*sessions({0, 1}, 2, dated=dated))
    assert windows["start"].iloc[WithinPatient().plan(windows).folds[0].train].min() == first_kept


def test_one_long_session_is_cut_midway_between_seizures():
    windows = table(recording("a", 7200, [(1000, 1100), (3100, 3200), (6000, 6050)]))
    folds = WithinPatient().plan(windows).folds
    spans = [(windows["start"][f.test].min(), windows["end"][f.test].max()) for f in folds]
    assert spans == [(0, 2100), (2100, 4600), (4600, 7200)]
    assert windows["start"][folds[0].train].min() == 2410


def test_one_session_of_files_in_unknown_order_never_trains_on_their_edges():
    windows = table(*(recording(file, 3600, SEIZURE, session="night") for file in "abc"))
    folds = WithinPatient().plan(windows).folds
    assert len(folds) == 3
    assert all(windows["start"][fold.train].between(310, 3280).all() for fold in folds)


def test_many_sessions_make_ten_folds_of_neighbours_with_the_seizures_spread():
    # Equal runs of three sessions would put these ten seizures into four folds.
    windows = table(*sessions(set(range(10)), 30, dated=False, seconds=600))
    folds = WithinPatient().plan(windows.sort_values("file", kind="stable")).folds
    windows = windows.sort_values("file", kind="stable")
    numbers = [sorted(int(name[2:]) for name in names(windows, fold.test)) for fold in folds]
    assert [number for fold in numbers for number in fold] == list(range(30))
    assert [windows["label"].iloc[fold.test].sum() for fold in folds] == [6] * 10


def test_a_session_of_300_close_seizures_is_cut_between_them():
    windows = table(recording("a", 18_000, [(t, t + 20) for t in range(20, 18_000, 60)]))
    folds = WithinPatient().plan(windows).folds
    assert [windows["label"][fold.test].sum() for fold in folds] == [2 * 30] * 10
    assert not any(windows["label"][fold.test[[0, -1]]].any() for fold in folds)
    assert len(Forward().plan(windows).folds) == 9


def test_many_seizures_in_one_session_make_ten_blocks():
    windows = table(recording("a", 20_000, [(t, t + 20) for t in range(500, 20_000, 1000)]))
    folds = WithinPatient().plan(windows).folds
    assert [windows["label"][fold.test].sum() for fold in folds] == [4] * 10


@pytest.mark.parametrize(
    ("recordings", "reason"),
    [
        (sessions(set(), 3), "No usable seizure"),
        (sessions({0}, 1), "one seizure"),
        ([recording("a", 3600, [(500, 560), (3000, 3060)]), recording("b")], "one of several"),
        ([recording("a", 3600, [(500, 520), (560, 580)])], "too close together"),
        ([recording("a", 3600, [(500, 2000)])], "one seizure"),
        ([recording("a", 400, [(50, 80), (300, 330)])], "300 s guard"),
        ([recording(file, 60, [(0, 60)]) for file in "ab"], "outside seizures"),
    ],
)
def test_a_patient_who_cannot_be_evaluated_gets_a_reason_and_the_others_go_on(recordings, reason):
    plan = WithinPatient().plan(table(*recordings, *sessions({0, 1}, 2, patient="q")))
    assert list(plan.skipped) == ["p"]
    assert reason in plan.skipped["p"]
    assert len(plan.folds) == 2


def test_cross_patient_equals_leave_one_group_out():
    rng = np.random.default_rng(0)
    patients, y = np.repeat(["a", "b", "c"], 20), rng.integers(2, size=60)
    ours, theirs = (list(cv.split(y, y, patients)) for cv in (CrossPatient(), LeaveOneGroupOut()))
    np.testing.assert_equal(ours, theirs)


def test_k_folds_of_patients_each_get_a_patient_with_seizures():
    windows = table(
        *(recording(f"f{k}", 3600, SEIZURE * (k % 3 == 0), patient=f"p{k}") for k in range(9))
    )
    for fold in (folds := CrossPatient(n_folds=3).plan(windows).folds):
        assert len(names(windows, fold.test, "patient")) == 3
        assert windows["label"][fold.test].sum() == 6
    assert len(folds) == 3


def test_the_only_patient_with_seizures_cannot_be_tested_across_patients():
    plan = CrossPatient().plan(table(*sessions({0}, 1), *sessions(set(), 1, patient="q")))
    assert [fold.name for fold in plan.folds] == ["q"]
    assert "no usable window of seizure" in plan.skipped["p"]


def test_forward_follows_start_times_and_begins_after_the_first_seizure():
    order = {"d": 0, "c": 1, "b": 2, "a": 3}
    windows = table(
        *(recording(f, 3600, SEIZURE * (f in "ca"), origin=order[f] * 4000.0) for f in "abcd")
    )
    folds = Forward().plan(windows).folds
    assert [(names(windows, f.train), names(windows, f.test)) for f in folds] == [
        ({"d", "c"}, {"b"}),
        ({"d", "c", "b"}, {"a"}),
    ]


def test_forward_is_refused_when_the_order_is_unknown():
    with pytest.raises(InputError, match="order of the recordings is unknown"):
        Forward().plan(table(*sessions({0, 1}, 3, dated=False)))


def test_forward_skips_only_the_patient_whose_order_is_unknown():
    one_file = recording("a", 7200, [(1000, 1060), (5000, 5060)], patient="q")
    plan = Forward().plan(table(*sessions({0, 1}, 3, dated=False), one_file))
    assert "unknown" in plan.skipped["p"]
    assert [fold.name for fold in plan.folds] == ["q-2"]


def test_forward_takes_plain_numbers_as_the_order_and_refuses_plain_names():
    y, groups = np.tile([0, 1], 3), np.repeat([30, 10, 20], 2)
    splits = [(list(train), list(test)) for train, test in Forward().split(y, y, groups)]
    assert splits == [([2, 3], [4, 5]), ([2, 3, 4, 5], [0, 1])]
    with pytest.raises(InputError, match="unknown"):
        Forward().split(y, y, groups.astype(str))


@st.composite
def cohorts(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    step, recordings = draw(st.sampled_from([5, 10])), []
    for patient in "pq":
        n_sessions, origin = draw(st.sampled_from([1, 2, 5, 14])), 1.7e9
        for k in range(n_sessions + draw(st.integers(0, 2))):
            seconds = int(rng.integers(100, 1500))
            seizures = [(t, t + 40) for t in rng.integers(0, seconds, rng.integers(3))]
            own = recording(
                f"{patient}{k}", seconds, seizures, patient=patient, origin=origin, step=step
            )
            recordings.append(own.assign(session=f"s{k % n_sessions}"))
            origin += seconds + rng.choice([0, 7, 200, 5000])
    windows = table(*recordings)
    return windows.assign(usable=rng.random(len(windows)) > 0.1).sample(frac=1, random_state=0)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(cohorts())
def test_no_fold_of_any_scheme_leaks(windows):
    start = (windows["origin"] + windows["start"]).to_numpy()
    n_sessions = windows.groupby("patient")["session"].nunique()
    for splitter in (WithinPatient(), Forward(), CrossPatient()):
        plan, times_tested = splitter.plan(windows), np.zeros(len(windows))
        for fold in plan.folds:
            times_tested[fold.test] += 1
            assert names(windows, fold.train, "label") == {0, 1}
            assert names(windows, fold.train, "usable") == {True}
            (patient,) = names(windows, fold.test, "patient")
            if isinstance(splitter, CrossPatient):
                assert patient not in names(windows, fold.train, "patient")
                continue
            assert names(windows, fold.train, "patient") == {patient}
            later = start[fold.test][:, None] - start[fold.train]
            assert (later if isinstance(splitter, Forward) else abs(later)).min() > 310
            if n_sessions[patient] > 1:
                assert not names(windows, fold.train) & names(windows, fold.test)
        assert times_tested.max() <= 1
        assert set(plan.skipped) == {"p", "q"} - names(windows, times_tested > 0, "patient")


def test_inner_splits_go_by_patient_if_there_are_several_and_else_by_session():
    several = table(*sessions({0, 1}, 2), *sessions({0, 1}, 2, patient="q"))
    assert [names(several, test, "patient") for _, test in inner_splits(several)] == [{"p"}, {"q"}]
    one = table(*sessions({0, 2, 4}, 6))
    assert [one["label"][test].sum() for _, test in inner_splits(one)] == [6, 6, 6]


def test_there_are_no_inner_splits_when_no_seizure_could_be_tested():
    assert inner_splits(table(*sessions({0}, 4))) == []


@pytest.mark.parametrize("splitter", [WithinPatient(), Forward(), CrossPatient(n_folds=2)])
def test_splitters_work_in_scikit_learn_searches(splitter):
    windows = table(
        *sessions({0, 1}, 2, seconds=900), *sessions({0, 1}, 2, patient="q", seconds=900)
    )
    y, groups = windows["label"], windows.drop(columns="label")
    X = y.to_numpy()[:, None] * 10.0
    search = GridSearchCV(LogisticRegression(), {"max_iter": [100]}, cv=splitter, scoring="roc_auc")
    assert search.fit(X, y, groups=groups).best_score_ == 1
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(LogisticRegression(), X, y, cv=splitter, params={"groups": groups})
    assert list(scores) == [1] * splitter.get_n_splits(X, y, groups)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WithinPatient().split([0, 1], [0, 1]), "needs `groups`"),
        (lambda: WithinPatient().split([0, 1], None, ["a", "b"]), "needs labels"),
        (lambda: WithinPatient().split([0], [0, 1], ["a", "b"]), "1 rows"),
        (lambda: WithinPatient().split([0, 1], [0, 1], ["a", None]), "no session"),
        (lambda: WithinPatient().split([0, 1], [0, 1], ["a", "a"]), "no `start` column"),
        (lambda: CrossPatient().split([0, 1], [0, 1], ["a", "a"]), "no other patient"),
        (lambda: CrossPatient().plan(pd.DataFrame({"label": [0, 1]})), "`patient` column"),
        (lambda: CrossPatient(n_folds=1), "at least 2"),
        (lambda: Forward(guard=-1), "guard"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(call, message):
    with pytest.raises(InputError, match=message):
        call()
