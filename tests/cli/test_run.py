import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import eegclf
from eegclf.datasets import simulate
from eegclf.models import PRESETS, read_detections
from eegclf.results import read_results
from tests.experiments.runs import relabelled

QUICK = ["--model", "svm-rbf", "--jobs", "1"]
COLUMNS = {
    "predictions": "model cv fold dataset patient session file start label score predicted",
    "patients": "model cv patient windows seizure_windows auc sensitivity specificity "
    "balanced_accuracy seizures detected false_alarms_per_day event_f1 latency_s note",
    "summary": "model cv patients auc auc_low auc_high sensitivity event_f1 latency_s",
}


def assert_refused(answer, *words):
    status, out, err = answer
    assert (status, out) == (2, "")
    assert err.count("Error:") == 1
    for word in words:
        assert word in err


def test_a_run_writes_the_result_folder_and_the_report_needs_no_eeg(
    command, simulated_eeg, tmp_path
):
    data, out = shutil.copytree(simulated_eeg, tmp_path / "eeg"), tmp_path / "out"
    status, shown, notes = command("run", data, *QUICK, "--out", out)
    assert status == 0
    assert "SIMULATED DATA. 3 patients, 540 windows" in shown
    assert "Estimate:" in notes
    for name, columns in COLUMNS.items():
        assert set(columns.split()) <= set(pd.read_csv(out / f"{name}.csv").columns)
    assert json.loads((out / "provenance.json").read_text())["simulated"] is True
    report = (out / "report.html").read_text()
    shutil.rmtree(data)
    (out / "report.html").unlink()
    assert command("report", out)[0] == 0
    assert (out / "report.html").read_text() == report


def test_a_dry_run_estimates_and_writes_nothing(command, simulated_eeg, tmp_path):
    status, shown, _ = command("run", simulated_eeg, *QUICK, "--out", tmp_path / "o", "--dry-run")
    assert status == 0
    assert "12 of 12 folds to run" in shown
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "svm-rfb"], ["Did you mean 'svm-rbf'?"]),
        (["--cv", "random"], ["within-patient"]),
        (["--window", "0"], ["window"]),
        (["--window", "4000"], ["no windows"]),
        (["--patient", "sim09"], ["sim01"]),
        (["--scheduler", "nonsense://"], ["No Dask scheduler"]),
        (["no-such-folder"], ["no-such-folder"]),
        (["x.toml"], ["Give it alone"]),
    ],
)
def test_bad_usage_gives_one_message(command, simulated_eeg, tmp_path, arguments, words):
    assert_refused(command("run", simulated_eeg, *arguments, "--out", tmp_path / "out"), *words)
    assert not (tmp_path / "out").exists()


def test_labels_with_one_class_are_refused(command, simulated_eeg, tmp_path):
    data = relabelled(simulated_eeg, tmp_path / "eeg", lambda t: t.assign(onset="", duration=""))
    assert_refused(command("run", data, *QUICK, "--out", tmp_path / "out"), "one class")
    assert_refused(command("train", data, *QUICK, "--out", tmp_path / "model"), "one class")


def test_all_bad_files_are_listed_at_once_and_can_be_skipped(command, simulated_eeg, tmp_path):
    data, out = shutil.copytree(simulated_eeg, tmp_path / "eeg"), tmp_path / "out"
    (data / "sim01/sim01_01.edf").unlink()
    (data / "sim02/sim02_03.edf").write_text("<html>Not found</html>")
    assert_refused(command("run", data, *QUICK, "--out", out), "sim01_01.edf", "sim02_03.edf")
    assert command("run", data, *QUICK, "--cv", "cross-patient", "--out", out, "--skip-bad")[0] == 0
    assert "sim02_03.edf" in (out / "report.html").read_text()
    assert pd.read_csv(out / "predictions.csv")["file"].nunique() == 7


def test_one_patient_s_own_folder_names_that_patient(command, simulated_eeg, tmp_path):
    data = shutil.copytree(simulated_eeg / "sim01", tmp_path / "eeg")
    labels = pd.read_csv(simulated_eeg / "labels.csv").query("patient == 'sim01'")
    flat = labels.assign(file=labels["file"].str.removeprefix("sim01/"))
    flat[["file", "onset", "duration"]].to_csv(data / "labels.csv", index=False)
    run = ["run", data, *QUICK, "--out", tmp_path / "out"]
    assert_refused(command(*run, "--cv", "cross-patient"), "no other patient")
    assert command(*run)[0] == 0
    assert set(pd.read_csv(tmp_path / "out/predictions.csv")["patient"]) == {"eeg"}


def test_one_long_session_is_cut_into_blocks(command, tmp_path):
    data = simulate(tmp_path / "eeg", patients=1, hours=1.5, session_hours=1.5, sfreq=64)
    assert command("run", data, *QUICK, "--out", tmp_path / "out")[0] == 0
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert len(predictions) == 540
    assert predictions["fold"].nunique() == len(pd.read_csv(data / "labels.csv")) > 1
    patients = pd.read_csv(tmp_path / "out/patients.csv").set_index("cv")
    assert "no other patient" in patients.loc["cross-patient", "note"]


def test_a_failed_cell_sets_the_exit_status(command, simulated_eeg, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        data = "{simulated_eeg.as_posix()}"
        out = "out"
        cv = "cross-patient"
        models = [
            "svm-rbf",
            {{ name = "bad", preset = "svm-rbf", classifier = "tests.experiments.runs.Broken" }},
        ]
    """)
    status, shown, notes = command("run", tmp_path / "study.toml", "--jobs", "1")
    assert status == 1
    assert "svm-rbf" in shown
    assert "bad (cross-patient) failed in 3 of its folds" in notes
    assert "no luck" in (tmp_path / "out/report.html").read_text()


def test_train_keeps_an_existing_file_unless_told(command, simulated_eeg, tmp_path):
    from eegclf import Detector

    Detector.bundled().save(tmp_path / "model")
    train = ["train", simulated_eeg, *QUICK, "--patient", "sim02", "--out", tmp_path / "model"]
    assert_refused(command(*train), "--overwrite")
    assert command(*train, "--overwrite", "--smoothing", "3", "--merge-gap", "20")[0] == 0
    detector = Detector.load(tmp_path / "model")
    assert set(detector.training["patient"]) == {"sim02"}
    assert (detector.rule.smoothing, detector.rule.merge_gap) == (3, 20)


def test_cache_shows_and_clears(command, simulated_eeg, tmp_path, monkeypatch):
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path / "cache"))
    command("train", simulated_eeg, *QUICK, "--patient", "sim02", "--out", tmp_path / "model")
    assert "\n0 entries" not in command("cache")[1]
    assert command("cache", "clear")[0] == 0
    assert "\n0 entries" in command("cache")[1]


def test_help_imports_none_of_the_slow_libraries():
    answer = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "eegclf", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "mne", "numba", "sklearn", "pydantic", "rich.console"}


@pytest.mark.parametrize("name", ["run", "train"])
def test_an_out_that_cannot_be_made_is_refused_before_the_work(command, simulated_eeg, name):
    answer = command(name, simulated_eeg, *QUICK, "--out", simulated_eeg / "labels.csv/out")
    assert_refused(answer, "labels.csv is not a folder")
    assert answer[2].startswith("Error:")


@pytest.mark.parametrize("flag", ["--window", "--step"])
def test_train_refuses_times_that_are_too_short(command, simulated_eeg, tmp_path, flag):
    answer = command("train", simulated_eeg, *QUICK, flag, "1e-9", "--out", tmp_path / "model")
    assert_refused(answer, f"{flag[2:]}: should be greater", "1e-09")


def test_the_demo_goes_on_in_its_folder_and_replaces_another_only_if_told_to(
    command, tmp_path, monkeypatch
):
    small = {"PATIENTS": 2, "HOURS": 0.05, "MODELS": ["svm-rbf"]}
    for name, value in small.items():
        monkeypatch.setattr(f"eegclf.cli._demo._{name}", value)
    first, second = (command("demo", "--out", tmp_path, "--jobs", "1") for _ in range(2))
    assert first[:2] == second[:2]
    assert first[0] == 0
    assert "already complete" in second[2]
    assert "3 alarms, strongest first" in first[1]  # The simulator gives a patient 3 seizures.
    assert "3 alarms await review" in (tmp_path / "stay/summary.html").read_text("utf-8")
    assert first[1].endswith(f"eegclf review {tmp_path / 'stay'}\n")
    [eeg] = eegclf.Experiment.load(tmp_path / "experiment.toml").data
    assert (eeg / "sim01/sim01_01.edf").is_file()

    monkeypatch.setattr("eegclf.cli._demo._HOURS", 0.06)  # As another release might simulate.
    assert_refused(command("demo", "--out", tmp_path, "--jobs", "1"), "--overwrite")
    assert command("demo", "--out", tmp_path, "--jobs", "1", "--overwrite")[0] == 0
    assert read_results(tmp_path).recordings["duration"].sum() == 2 * 216
    assert sum(own.duration for own in read_detections(tmp_path / "stay").values()) == 216


def test_models_lists_each_preset_once_and_the_textbook_ones_apart(command):
    first, textbook = command("models")[1].split("Textbook")
    names = [re.findall(r"^([a-z-]+)  +[A-Z]", part, re.M) for part in (first, textbook)]
    assert names[0] == ["default", "general", "svm-rbf"]
    assert sorted(names[0] + names[1]) == sorted(PRESETS)


def test_ctrl_c_gives_exit_status_1(command, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr("eegclf.features._cache.FeatureCache.usage", interrupt)
    assert command("cache")[0] == 1


def test_the_closing_table_says_what_it_leaves_out(command, simulated_eeg, tmp_path):
    asked = ["--cv", "forward", "--false-alarms-per-day", "24"]
    _, shown, _ = command("run", simulated_eeg, *QUICK, *asked, "--out", tmp_path)
    assert "forward: 3 more seizures lay outside the tested EEG" in shown  # Each patient's first.
    assert "The classifier's own threshold is used" in shown


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_latin_1_names_are_read_and_shown_escaped(command, simulated_eeg, tmp_path):
    data = shutil.copytree(simulated_eeg, tmp_path / os.fsdecode(b"\xe9tude"))
    (data / "extra").mkdir()
    odd = data / "extra" / os.fsdecode(b"caf\xe9.edf")
    (data / "sim03/sim03_03.edf").rename(odd)
    labels = pd.read_csv(data / "labels.csv").query("session != 'sim03_03'")
    labels.to_csv(data / "labels.csv", index=False)
    flags = ["--cv", "cross-patient", "--unlabelled", "seizure-free", "--out", tmp_path / "out"]
    assert command("run", data, *QUICK, *flags)[0] == 0
    assert "extra/caf\\xe9.edf" in set(pd.read_csv(tmp_path / "out/predictions.csv")["file"])


def test_inspect_steps_by_the_window_as_run_does(command, simulated_eeg):
    _, shown, _ = command("inspect", simulated_eeg, "--quick", "--json", "--window", "5")
    assert sum(row["windows"] for row in json.loads(shown)["recordings"]) == 3 * 1800 // 5
