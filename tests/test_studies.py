"""The files in configs/ and pipelines/, on small simulated cohorts."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

import eegclf
from eegclf.datasets import simulate
from eegclf.experiments import run_study
from eegclf.models import read_detections
from eegclf.windows import PHASES

ROOT = Path(__file__).parents[1]


@pytest.fixture
def pipeline(monkeypatch, capsys):
    monkeypatch.setattr("eegclf._core.parallel.cpu_count", lambda: 1)

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "pipelines" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_model_comparison(pipeline, simulated_eeg, tmp_path):
    assert "clearly_worse" in pipeline("compare_models.py", simulated_eeg, tmp_path)
    assert pd.read_csv(tmp_path / "summary.csv")["model"].nunique() == 6
    assert len(pd.read_csv(tmp_path / "leakage.csv")) == 12
    assert len(pd.read_csv(tmp_path / "comparisons.csv").query("figure == 'auc'")) == 2 * 15


def test_patient_specific_detection(pipeline, simulated_eeg, tmp_path):
    seizures = len(pd.read_csv(simulated_eeg / "labels.csv"))
    assert f"of {seizures} seizures" in pipeline(
        "chbmit_patient_specific.py", simulated_eeg, tmp_path
    )
    assert set(pd.read_csv(tmp_path / "predictions.csv")["start"] % 6) == {0, 2, 4}


def test_the_transfer_tests_only_the_other_cohort(pipeline, simulated_eeg, tmp_path):
    other = simulate(tmp_path / "other", patients=2, hours=0.2, seed=9, sfreq=200)
    labels = pd.read_csv(other / "labels.csv")
    labels.assign(patient="x" + labels["patient"]).to_csv(other / "labels.csv", index=False)
    pipeline("chbmit_to_siena.py", simulated_eeg, other, tmp_path / "out")
    patients = pd.read_csv(tmp_path / "out/from-chbmit/patients.csv")
    assert (set(patients["cv"]), set(patients["patient"])) == ({"transfer"}, {"xsim01", "xsim02"})
    assert set(pd.read_csv(tmp_path / "out/from-chbmit/folds.csv")["test_windows"]) == {144}


def test_the_grid_study(simulated_eeg, tmp_path, command):
    study = eegclf.Experiment.load(ROOT / "configs/grid-and-tuning.toml")
    results = run_study(study.replace(data=simulated_eeg), out=tmp_path, jobs=1)
    assert [len(part.predictions) for part in results.values()] == [4 * 1080, 4 * 540]
    tuned = results["window-5"].folds.query("model == 'svm-tuned'")
    assert tuned["parameters"].str.contains("C=").all()
    assert list(pd.read_csv(tmp_path / "study.csv")["part"].unique()) == ["window-5", "window-10"]
    assert command("report", tmp_path)[1].count("Report:") == 1
    assert command("run", tmp_path / "study.toml")[2].count("already complete") == 2


def test_the_study_of_own_methods_ends_in_a_detection(pipeline, simulated_eeg, tmp_path):
    new = simulate(tmp_path / "new", patients=1, hours=0.3, seed=9)
    pipeline("own_methods/run.py", simulated_eeg, new, tmp_path)
    aucs = pd.read_csv(tmp_path / "results/summary.csv").set_index("model")["auc"]
    assert aucs["teager"] > 0.8
    alarms = read_detections(tmp_path / "detection").alarms
    met = alarms.merge(pd.read_csv(new / "labels.csv"), on="file")
    assert len(met.query("start < onset + duration and onset < end"))


def run_config(name, data, out=None):
    """Without `out` there is no report, which takes most of the time."""
    experiment = eegclf.Experiment.load(ROOT / "configs" / name)
    return run_study(experiment.replace(data=data, out=out), jobs=1)


def test_the_electrode_ablation(simulated_eeg):
    study = run_config("electrode-ablation.toml", simulated_eeg)
    assert [len(part.provenance.pairs) for part in study.values()] == [18, 8, 8, 4]
    assert (study.axes, len(study.summary)) == (["pairs"], 4 * 2 * 2)
    assert study.summary["auc"].notna().all()


def test_the_learning_curve(simulated_eeg):
    study = run_config("learning-curve.toml", simulated_eeg)
    sizes = [set(part.folds["train_windows"]) for part in study.values()]
    assert sizes == [{50}, {200}, {360}, {360}]  # Two patients have 360 windows.
    assert study.summary["auc"].notna().all()


def test_the_four_phases(simulated_eeg, tmp_path):
    [results] = run_config("four-phases.toml", simulated_eeg, tmp_path).values()
    assert set(results.predictions["label"]) == set(PHASES)
    assert len(results.summary) == 3 * 2
    assert results.summary["auc"].notna().all()
