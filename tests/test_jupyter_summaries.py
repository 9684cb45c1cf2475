"""What Jupyter shows for results, studies, detectors, detections and cohorts."""

import pytest
from bs4 import BeautifulSoup

import eegclf
from eegclf.datasets import load_cohort
from eegclf.experiments import run_study
from eegclf.models import Model, preset
from tests.models.synthetic import eeg, write_edf

MARKUP = "<img src=x>"
MODEL = Model(MARKUP, preset("svm-rbf").features, preset("svm-rbf").classifier)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eeg")
    for seed, name in enumerate("ab"):
        write_edf(folder / f"{name}.edf", eeg(180, [(140, 180)], seed=seed))
    rows = f"a.edf,{MARKUP},140,40\nb.edf,b,140,40"
    (folder / "labels.csv").write_text(f"file,patient,onset,duration\n{rows}")
    return folder


def shown(item):
    """Its text, and the rows of its table by column. No text of the user's has become a tag."""
    page = BeautifulSoup(item._repr_html_(), "html.parser")
    assert not page.find("img")
    header = [cell.text for cell in page.select("thead th")]
    rows = [[cell.text for cell in row.select("td")] for row in page.select("tbody tr")]
    return page.text, [dict(zip(header, row, strict=True)) for row in rows]


def test_a_cohort_shows_each_patient(data):
    text, rows = shown(load_cohort(data))
    assert "2 recordings of 2 patients" in text
    assert repr(load_cohort(data)) == "<Cohort: 2 recordings of 2 patients>"
    assert [(row["patient"], row["hours"], row["seizures"]) for row in rows] == [
        (MARKUP, "0.05", "1"),
        ("b", "0.05", "1"),
    ]


def test_a_detector_and_its_detection_show_their_training_and_alarms(data):
    detector = eegclf.train(data, MODEL, jobs=1)
    text, rows = shown(detector)
    assert f"Detector {MARKUP}" in text
    assert rows[0] == {"patient": MARKUP, "training windows": "18", "seizure": "4"}
    text, [alarm] = shown(detector.detect(data / "b.edf"))
    assert ("1 alarm" in text, alarm["elapsed"], alarm["seconds"]) == (True, "0:02:20", "40")


def test_a_detector_without_a_training_table_and_a_detection_without_alarms_show_too(tmp_path):
    detector = eegclf.Detector.bundled()
    assert detector.notes[0] in shown(detector)[0]
    assert "0 alarms" in shown(detector.detect(write_edf(tmp_path / "a.edf", eeg(5))))[0]


@pytest.mark.parametrize("task", ["seizure", "phase"])
def test_a_study_and_its_results_show_their_means(data, task):
    settings = {"models": MODEL, "cv": "cross-patient", "window": [5, 10], "task": task}
    study = run_study(eegclf.Experiment(data=data, **settings), jobs=1)
    assert [(row["model"], row["window"]) for row in shown(study)[1]] == [
        (MARKUP, "5"),
        (MARKUP, "10"),
    ]
    text, [row] = shown(study["window-5"])
    assert "not comparable with published" in text  # 140 s beside a seizure make an excerpt.
    assert float(row["auc"]) == pytest.approx(study["window-5"].summary["auc"].item(), abs=5e-4)
