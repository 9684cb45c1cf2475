"""What release 1.1.0 stored opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.models import read_detections
from eegclf.results import read_results, read_study
from eegclf.review import export_review

RELEASE = Path(__file__).with_name("1.1.0")
RECORDING = Path(__file__).with_name("1.0.0") / "models/simulated.edf"


@pytest.mark.parametrize("name", ["compact", "adapted", "skops"])
def test_a_model_gives_the_scores_that_it_gave(name):
    then = pd.read_csv(RELEASE / "models/scores.csv").query("model == @name")
    detection = eegclf.Detector.load(RELEASE / f"models/{name}.eegclf").detect(RECORDING)
    np.testing.assert_allclose(detection.windows["score"], then["score"], atol=1e-3)
    np.testing.assert_allclose(detection.judged, then["judged"], atol=1e-3)
    assert detection.events == ((10, 20),)


def test_a_detection_folder_keeps_its_rule_and_alarms():
    detection = read_detections(RELEASE / "detection")["simulated.edf"]
    assert (detection.events, detection.rule.background) == (((10, 20),), 10)
    np.testing.assert_allclose(detection.judged, [-1.481, 1.505], atol=1e-3)
    assert detection.alarms["clock"].tolist() == ["2021-03-01 00:00:10"]


def test_a_review_is_labelled_data_and_keeps_its_note(tmp_path):
    for part in (RELEASE / "detection", RECORDING.parent):
        shutil.copytree(part, tmp_path / part.parent.name / part.name)
    folder = tmp_path / "1.1.0/detection"
    [entry] = load_cohort(folder).entries
    assert (entry.patient, entry.seizures, entry.unlabelled) == ("sim", ((10, 20),), ())
    export_review(folder)
    assert "left temporal" in (folder / "reviewed/labels.csv").read_text("utf-8")


def test_a_result_folder_has_every_table():
    results = read_results(RELEASE / "results")
    assert len(results.predictions) == results.confusion["windows"].sum() == 144
    assert results.predictions["judged"].notna().all()
    assert results.patients["pairs"].str.count(",").tolist() == [1, 1]
    assert len(results.examples) == 1


def test_a_study_gives_the_means_that_it_wrote():
    study, then = read_study(RELEASE / "study"), pd.read_csv(RELEASE / "study/ablation.csv")
    assert study.axes == ["pairs"]
    np.testing.assert_allclose(study.summary["auc"], then["auc"])
    assert "post-seizure" in study["pairs-left"].provenance.classes


def test_experiment_files_keep_their_settings():
    assert "format_version = 2" in (RELEASE / "study/study.toml").read_text("utf-8")
    study = eegclf.Experiment.load(RELEASE / "study/study.toml")
    assert (study.pairs, study.task, study.multiclass) == ([["left"], ["right"]], "phase", "ovr")
    run = eegclf.Experiment.load(RELEASE / "results/experiment.toml")
    assert (run.best_pairs, run.background) == (2, 5)


@pytest.mark.parametrize("name", ["results", "study"])
def test_the_report_is_drawn_again(name, command, tmp_path):
    folder = shutil.copytree(RELEASE / name, tmp_path / name)
    assert command("report", folder)[0] == 0
    assert "svm-rbf" in (folder / "report.html").read_text("utf-8")
