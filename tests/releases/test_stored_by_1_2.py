"""What release 1.2.0 stored opens whole."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.models import read_detections
from eegclf.recordings import ReadOptions, open_recording
from eegclf.results import read_results

RELEASE = Path(__file__).with_name("1.2.0")
MODEL = RELEASE / "models/like-bundled.eegclf"
SCORES = pd.read_csv(RELEASE / "models/scores.csv")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / RELEASE.name)


def assert_scored_as_then(found, model):
    then = SCORES[SCORES["model"] == model]
    windows = pd.concat(own.windows.assign(judged=own.judged) for own in found.values())
    columns = ["start", "score", "judged"]
    np.testing.assert_allclose(windows[columns], then[columns], atol=1e-3)


def labels(folder):
    return [
        (entry.patient, entry.seizures, entry.unlabelled) for entry in load_cohort(folder).entries
    ]


@pytest.mark.parametrize("name", ["like-bundled", "adapted", "default"])
def test_a_model_gives_the_scores_that_it_gave(name):
    path = RELEASE / f"models/{name}.eegclf"
    for model in (path, eegclf.Detector.load(path)):  # A file is scored without its estimators.
        assert_scored_as_then(eegclf.detect(RELEASE / "sim01", model, jobs=1), name)


def test_a_detection_folder_keeps_its_windows_and_the_alarm_across_the_join(copy):
    found = read_detections(copy / "detection")
    assert_scored_as_then(found, "like-bundled")
    [alarm] = found.alarms.itertuples()
    assert (alarm.file, alarm.start, alarm.end, alarm.onset) == ("part1.edf", 20, 50, 23)
    assert (alarm.clock, alarm.group) == ("2021-03-01 22:38:09", "sim01:1")
    assert alarm.onset_channels == ("C4-P4", "F4-C4")


def test_a_review_is_labelled_data_and_keeps_its_texts(command, copy):
    assert labels(copy / "detection") == [
        ("sim01", ((23, 30),), ()),
        ("sim01", ((0, 13),), ((25, 30),)),
    ]
    assert command("export", copy / "detection", "--out", copy / "events")[0] == 0
    events = pd.read_csv(copy / "events/events.csv", keep_default_na=False)
    assert events[["verdict", "seconds", "type", "note"]].to_numpy().tolist() == [
        ["confirmed", 20, "focal", "right central"],
        ["unsure", 5, "", ""],
    ]


def test_detect_goes_on_in_the_folder_and_keeps_the_verdicts(command, copy):
    folder = copy / "detection"
    before = labels(folder)
    status, _, notes = command("detect", MODEL, copy / "sim01", "--out", folder, "--jobs", 1)
    assert (status, "kept as they are" in notes) == (0, False), notes
    assert_scored_as_then(read_detections(folder), "like-bundled")
    assert labels(folder) == before


def test_a_saved_stream_goes_on_with_its_open_alarm():
    stream = eegclf.Detector.load(MODEL).resume(RELEASE / "stream.npz")
    options = ReadOptions(pairs="Fp2-F4,F4-C4,C4-P4,P4-O2")
    assert stream.push(open_recording(RELEASE / "sim01/part2.edf", options).read(7, 30)) == []
    detection = stream.close()
    [alarm] = detection.alarms.itertuples()
    assert (alarm.patient, alarm.start, alarm.end, alarm.onset) == ("sim01", 20, 50, 23)
    then = [-0.706, -0.706, -0.745, -0.531, 0.723, 1.933, 2.141, 2.051, 1.452, -0.294, -1.482]
    np.testing.assert_allclose(detection.judged, then, atol=2e-3)


def test_a_result_folder_has_every_table():
    results = read_results(RELEASE / "results")
    for path in set((RELEASE / "results").glob("*.csv")) - {RELEASE / "results/leakage.csv"}:
        then, now = pd.read_csv(path), getattr(results, path.stem)
        assert (len(now), set(then) - set(now)) == (len(then), set()), path.name
    assert results.summary[["seizures", "detected"]].to_numpy().tolist() == [[6, 2]]
    assert results.subgroups["group"].tolist() == ["<30 s", "30 to <60 s", "60 to <120 s"]
    assert len(results.examples) == 1


def test_an_experiment_file_keeps_its_settings():
    assert "format_version = 3" in (RELEASE / "results/experiment.toml").read_text("utf-8")
    run = eegclf.Experiment.load(RELEASE / "results/experiment.toml")
    assert (run.by, run.pairs) == (["length"], [["F7-T7", "T7-P7", "F8-T8", "T8-P8"]])


@pytest.mark.parametrize(
    ("folder", "page", "text"),
    [("results", "report.html", "30 to &lt;60 s"), ("detection", "summary.html", "right central")],
)
def test_a_folder_s_page_is_drawn_again(command, copy, folder, page, text):
    assert command("report", copy / folder)[0] == 0
    assert text in (copy / folder / page).read_text("utf-8")
