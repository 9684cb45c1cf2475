"""Studies: one experiment over several pairs, windows, steps or training sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

import eegclf
from eegclf.experiments import run_study
from eegclf.results import Provenance, Results, Study, read_study


@pytest.mark.parametrize(
    ("pairs", "arms"),
    [
        ("F7-T7,T7-P7", [["F7-T7", "T7-P7"]]),
        (["F7-T7", "T7-P7"], [["F7-T7", "T7-P7"]]),
        ([["F7-T7"], ["T7-P7"]], [["F7-T7"], ["T7-P7"]]),
        (["all", "left", "T7-P7,F7-T7", "Left"], [["all"], ["left"], ["F7-T7", "T7-P7"]]),
    ],
)
def test_a_list_of_single_pairs_is_one_choice_and_any_other_a_study(pairs, arms):
    experiment = eegclf.Experiment(data="eeg", pairs=pairs)
    assert experiment.pairs == experiment.replace(window=5).pairs == arms


def test_one_training_size_stays_a_number():
    assert eegclf.Experiment(data="eeg", train_size=[100]).train_size == 100
    with pytest.raises(eegclf.InputError, match="train_size"):
        eegclf.Experiment(data="eeg", train_size=[100, 1.5])


def test_each_arm_is_the_run_with_its_settings(simulated_eeg, tmp_path):
    shared = {"data": simulated_eeg, "models": "svm-rbf", "cv": "cross-patient"}
    experiment = eegclf.Experiment(pairs=["all", "F7-T7,T7-P7"], train_size=[20, 200], **shared)
    study = run_study(experiment, out=tmp_path, jobs=1)
    alone = eegclf.run(eegclf.Experiment(pairs="F7-T7,T7-P7", train_size=20, **shared), jobs=1)
    arm = study["pairs-F7-T7+T7-P7_train-size-20"]
    np.testing.assert_array_equal(arm.predictions["score"], alone.predictions["score"])
    assert set(arm.folds["train_windows"]) == {20}
    again = read_study(tmp_path)
    assert again.axes == ["pairs", "train_size"]
    pd.testing.assert_frame_equal(again.summary, study.summary)
    table = pd.read_csv(tmp_path / "ablation.csv")
    assert table[["pairs", "train_size"]].to_numpy().tolist() == [
        ["all", 20], ["all", 200], ["F7-T7,T7-P7", 20], ["F7-T7,T7-P7", 200],
    ]  # fmt: skip
    assert eegclf.Experiment.load(tmp_path / "study.toml").pairs == experiment.pairs


def arm(window, aucs):
    patients = pd.DataFrame({"model": "m", "cv": "x", "patient": list("abcdefgh"), "auc": aucs})
    others = dict.fromkeys(
        ("predictions", "summary", "seizures", "alarms", "tradeoff", "recordings")
    )
    return Results(patients=patients, provenance=Provenance(window=window, step=window), **others)


def test_arms_are_compared_on_the_patients_that_all_of_them_share():
    short, medium, long = np.random.default_rng(0).uniform(0.6, 1, (3, 8))
    long[0] = np.nan
    study = Study({"window-2": arm(2, short), "window-5": arm(5, medium), "window-9": arm(9, long)})
    assert study.axes == ["window"]
    assert study.summary["auc_patients"].tolist() == [7, 7, 7]
    np.testing.assert_allclose(study.summary["auc"], [x[1:].mean() for x in (short, medium, long)])
    first = study.comparisons.iloc[0]
    assert first[["axis", "a", "b", "patients"]].tolist() == ["window", "2", "5", 7]
    assert first["difference"] == pytest.approx((short - medium)[1:].mean())
    assert first["p"] == pytest.approx(wilcoxon(short[1:], medium[1:]).pvalue)
    assert len(study.comparisons) == 3


def test_a_folder_without_a_study_is_refused(tmp_path):
    with pytest.raises(eegclf.InputError, match="not a study's folder"):
        read_study(tmp_path)
