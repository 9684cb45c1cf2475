"""The model inside the package, and the script that trains it."""

import re
import runpy
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from scipy import signal

from eegclf import Detector
from eegclf.detector import BUNDLED_FILE
from eegclf.models import preset
from eegclf.recordings import PAIRS
from tests.models.synthetic import FOCUS, eeg, write_edf

PIPELINES = Path(__file__).parents[2] / "pipelines"
SEIZURE = (60, 100)
DISCLAIMER = "ranks stretches of EEG for a person to review, and finding nothing rules nothing out"


def assert_is_the_seizure(table):
    [row] = pd.read_csv(table, sep="\t").to_dict("records")
    assert row["eventType"] == "sz"
    assert (row["onset"], row["onset"] + row["duration"]) == pytest.approx(SEIZURE, abs=10)
    assert set(row["channels"].split(",")) <= set(FOCUS)


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_file_is_small_and_names_no_patient_or_recording():
    assert BUNDLED_FILE.stat().st_size < 1_000_000
    text = contents(BUNDLED_FILE)["model.json"].decode()
    assert not re.search(r"chb\d|PN\d|adhd|control-|\.edf", text)
    detector = Detector.bundled()
    assert detector.training.empty
    assert not hasattr(detector.classifier, "clusters_")


def test_the_file_was_trained_on_todays_features_and_real_eeg():
    detector = Detector.bundled()
    # Loading adds a warning to the notes if the stored check signal scores differently.
    assert detector.notes == (f"It {DISCLAIMER}.",)
    assert repr(detector.model.features) == repr(preset("general").features)
    assert (detector.window, detector.rule.background, detector.simulated) == (10, 10, False)


@pytest.mark.parametrize(
    ("sfreq", "without"),
    [
        (100, ()),
        (250, ("P3-O1", "P4-O2", "P8-O2")),
        (256, PAIRS[-6:]),
        (1000, ()),
    ],
    ids=["100 Hz", "250 Hz, 15 pairs", "256 Hz, 12 pairs", "1000 Hz"],
)
def test_detect_needs_no_model_at_any_rate_or_with_pairs_missing(tmp_path, command, sfreq, without):
    samples = signal.resample_poly(eeg(150, [SEIZURE], sfreq=500), sfreq, 500, axis=1)
    path = write_edf(tmp_path / "night.edf", samples, sfreq=sfreq, without=without)
    status, said, notes = command("detect", path, "--out", tmp_path / "found", "--jobs", 1)
    assert (status, "1 alarm, strongest first" in said) == (0, True)
    assert "Warning" not in notes
    assert_is_the_seizure(tmp_path / "found/night_events.tsv")


def test_under_twelve_pairs_are_scored_once_they_are_asked_for(tmp_path, command):
    without = [pair for pair in PAIRS if not set(pair) & set("78")]
    path = write_edf(tmp_path / "night.edf", eeg(150, [SEIZURE]), without=without)
    arguments = ("detect", path, "--out", tmp_path / "found", "--jobs", 1)
    status, _, error = command(*arguments)
    assert (status, "--pairs" in error) == (2, True)
    assert command(*arguments, "--pairs", "temporal")[0] == 0
    assert_is_the_seizure(tmp_path / "found/night_events.tsv")


def test_finding_nothing_comes_with_one_line_on_what_that_means(tmp_path, command):
    paths = [write_edf(tmp_path / f"{seed}.edf", eeg(60, seed=seed)) for seed in (1, 2)]
    _, said, notes = command("detect", *paths, "--out", tmp_path / "found", "--jobs", 1)
    assert "No alarms." in said
    assert sum(DISCLAIMER in line for line in (said + notes).splitlines()) == 1


def test_the_szcore_script_uses_it_by_default(tmp_path, monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    monkeypatch.setenv("INPUT", str(write_edf(tmp_path / "in.edf", eeg(150, [SEIZURE]))))
    monkeypatch.setenv("OUTPUT", str(tmp_path / "out.tsv"))
    assert runpy.run_path(str(PIPELINES / "szcore.py"))["main"]() == 0
    assert_is_the_seizure(tmp_path / "out.tsv")


def test_a_healthy_adult_from_another_site_raises_no_alarm_or_warning(real_data):
    found = Detector.bundled().detect(real_data / "real-headers/eegmat_Subject00_2.edf")
    assert (found.events, found.notes) == ((), ())


def test_a_patients_real_seizures_are_led_by_the_same_chain(real_data):
    for name in ("PN00-1", "PN00-3"):
        found = Detector.bundled().detect(real_data / f"siena-excerpts/PN00/{name}.edf")
        assert found.alarms["channels"][0][0] in ("Fp2-F8", "F8-T8", "T8-P8")


def test_the_training_script_gives_the_same_working_model_twice(tmp_path, monkeypatch):
    cohorts = {"chbmit-excerpts": "30,30", "siena-excerpts": "30,30"}
    calm = ["chbmit-background", "children-task", "dementia-rest", "bissau-headset"]
    cohorts |= dict.fromkeys([*calm, "depression-rest", "depression-tone"], ",")
    for number, (cohort, seizure) in enumerate(cohorts.items()):
        seizures = [(30, 60)] * (seizure != ",")
        write_edf(tmp_path / cohort / "a.edf", eeg(80, seizures, seed=number + 1))
        labels = f"file,patient,onset,duration\na.edf,Quill{number},{seizure}\n"
        (tmp_path / cohort / "labels.csv").write_text(labels)
    monkeypatch.syspath_prepend(PIPELINES)
    monkeypatch.setattr("eegclf.classifiers._network._DRAWS", 3000)  # Enough for so few windows.
    for name in ("first", "second"):
        monkeypatch.setattr("sys.argv", ["train", str(tmp_path), str(tmp_path / name)])
        runpy.run_path(str(PIPELINES / "train_general.py"), run_name="__main__")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert b"Quill" not in b"".join(contents(tmp_path / "first").values())
    new = write_edf(tmp_path / "new.edf", eeg(150, [SEIZURE]))
    scores = Detector.load(tmp_path / "first").detect(new).windows.set_index("start")["score"]
    assert scores.loc[60:90].min() > max(scores.loc[:50].max(), scores.loc[100:].max())
