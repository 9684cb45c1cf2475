from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf import InputError, viz
from eegclf.results import Study
from tests.viz.runs import blank, drawn, run_of, scored

CV = "cross-patient"


@pytest.fixture(scope="module")
def study():
    def arm(pairs, size, noise):
        cells = {("m", CV): scored("abc", windows=90, noise=noise)}
        return run_of(cells, arm={"cohort": "", "pairs": pairs, "train_size": size})

    arms = [("all", 400, 1), ("all", 50, 2), ("left", 400, 3), ("left", 50, 5)]
    return Study({f"{pairs}{size}": arm(pairs, size, noise) for pairs, size, noise in arms})


def auc(study, *arms):
    return pytest.approx([study[arm].patients["auc"].mean() for arm in arms])


def test_a_learning_curve_runs_from_small_to_large_and_names_what_it_holds_fixed(study):
    ax = study.plot(at={"pairs": "left"}, ax=blank())
    assert drawn(ax, "m").get_xdata().tolist() == [50, 400]
    assert drawn(ax, "m").get_ydata() == auc(study, "left50", "left400")
    assert ax.get_title() == "Across patients, 3 patients; pairs: left"


def test_an_ablation_has_a_row_for_each_choice_at_the_largest_size(study):
    ax = viz.plot_ablation(study, axis="pairs", ax=blank())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["all", "left"]
    assert drawn(ax, "m").get_xdata() == auc(study, "all400", "left400")


def test_a_learning_curve_stops_at_the_windows_that_folds_had(study):
    had = {"all50": 50, "all400": 90, "left50": 50, "left400": 90}
    arms = {n: replace(a, folds=a.folds.assign(train_windows=had[n])) for n, a in study.items()}
    assert drawn(Study(arms).plot(ax=blank()), "m").get_xdata().tolist() == [50, 90]


def test_every_plot_of_a_study_has_one_scale(study):
    arms = Study(study)
    worst = arms["left50"]
    arms["left50"] = replace(worst, patients=worst.patients.assign(auc=0.3))
    curve, rows = (arms.plot(axis=axis, ax=blank()) for axis in ("train_size", "pairs"))
    assert curve.get_ylim() == rows.get_xlim() == (-0.03, 1.03)


def test_arms_with_the_same_settings_are_drawn_by_name(study):
    other = replace(study["left50"], provenance=study["all50"].provenance)
    ax = Study({"ours": study["all50"], "theirs": other}).plot(ax=blank())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ours", "theirs"]
    assert drawn(ax, "m").get_xdata() == auc(study, "all50", "left50")


@pytest.mark.parametrize(
    "options", [{"axis": "window"}, {"at": {"pairs": "right"}}, {"cv": "forward"}, {"metric": "x"}]
)
def test_what_the_study_did_not_vary_or_measure_is_refused(study, options):
    with pytest.raises(InputError, match=r"Choose from|other axes are"):
        study.plot(**options)


def test_the_confusion_matrix_of_many_classes_counts_the_predictions():
    y, random = np.tile(["b", "a", "c", "a"], 30), np.random.default_rng(0)
    gain = pd.Series({"a": 20, "b": 20.5, "c": 60})[y].to_numpy()
    X = random.normal(size=(120, 2, 256)) * gain[:, None, None]
    results = eegclf.evaluate(
        X, y, patients=np.repeat(["p", "q"], 60), sfreq=128, models="svm-rbf", cv=CV, jobs=1
    )
    ax = results.plot(ax=blank())
    names = [label.get_text() for label in ax.get_yticklabels()]
    shown = {
        (names[row], names[column]): int(text.get_text().split()[0])
        for text in ax.texts
        for column, row in [text.get_position()]
    }
    expected = pd.crosstab(results.predictions["label"], results.predictions["predicted"])
    assert shown == expected.stack().to_dict()
    assert shown["c", "c"] == 30 > shown["a", "b"] > 0
