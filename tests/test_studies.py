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
from tests.viz.runs import undrawn

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def small_eeg(tmp_path_factory):
    """Two patients with 72 windows each."""
    return simulate(tmp_path_factory.mktemp("small") / "eeg", patients=2, hours=0.2, sfreq=128)


@pytest.fixture(autouse=True)
def brief_reports(monkeypatch):
    """Figures and explanations take most of a small run's time. tests/report checks them."""
    monkeypatch.setattr("eegclf.experiments._examples._MOST_EXAMPLES", 1)
    with undrawn():
        yield


@pytest.fixture
def pipeline(monkeypatch, capsys):
    monkeypatch.setattr("eegclf._core.parallel.cpu_count", lambda: 1)

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "pipelines" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_model_comparison(pipeline, small_eeg, tmp_path):
    assert "clearly_worse" in pipeline("compare_models.py", small_eeg, tmp_path)
    assert pd.read_csv(tmp_path / "summary.csv")["model"].nunique() == 6
    assert len(pd.read_csv(tmp_path / "leakage.csv")) == 12
    assert len(pd.read_csv(tmp_path / "comparisons.csv").query("figure == 'auc'")) == 2 * 15


def test_patient_specific_detection(pipeline, small_eeg, tmp_path):
    seizures = len(pd.read_csv(small_eeg / "labels.csv"))
    assert f"of {seizures} seizures" in pipeline("chbmit_patient_specific.py", small_eeg, tmp_path)
    assert set(pd.read_csv(tmp_path / "predictions.csv")["start"] % 6) == {0, 2, 4}


def test_the_transfer_tests_only_the_other_cohort(pipeline, small_eeg, tmp_path):
    other = simulate(tmp_path / "other", patients=2, hours=0.2, seed=9, sfreq=100)
    labels = pd.read_csv(other / "labels.csv")
    labels.assign(patient="x" + labels["patient"]).to_csv(other / "labels.csv", index=False)
    for path in other.rglob("*.edf"):  # Their headers too must name other people.
        path.write_bytes(path.read_bytes().replace(b"sim0", b"xim0", 1))
    pipeline("chbmit_to_siena.py", small_eeg, other, tmp_path / "out")
    patients = pd.read_csv(tmp_path / "out/from-chbmit/patients.csv")
    assert (set(patients["cv"]), set(patients["patient"])) == ({"transfer"}, {"xsim01", "xsim02"})
    assert set(pd.read_csv(tmp_path / "out/from-chbmit/folds.csv")["test_windows"]) == {144}


def test_the_grid_study(small_eeg, tmp_path, command):
    study = eegclf.Experiment.load(ROOT / "configs/grid-and-tuning.toml")
    results = run_study(study.replace(data=small_eeg), out=tmp_path, jobs=1)
    assert [len(arm.predictions) for arm in results.values()] == [4 * 288, 4 * 144]
    tuned = results["window-5"].folds.query("model == 'svm-tuned'")
    assert tuned["parameters"].str.contains("C=").all()
    assert list(pd.read_csv(tmp_path / "study.csv")["part"].unique()) == ["window-5", "window-10"]
    assert command("report", tmp_path)[1].count("Report:") == 1
    assert command("run", tmp_path / "study.toml")[2].count("already complete") == 2


def test_the_study_of_own_methods_ends_in_a_detection(pipeline, small_eeg, tmp_path):
    new = simulate(tmp_path / "new", patients=1, hours=0.2, seed=9, sfreq=128)
    pipeline("own_methods/run.py", small_eeg, new, tmp_path)
    aucs = pd.read_csv(tmp_path / "results/summary.csv").set_index("model")["auc"]
    assert aucs["teager"] > 0.8
    alarms = read_detections(tmp_path / "detection").alarms
    met = alarms[["file", "start", "end"]].merge(pd.read_csv(new / "labels.csv"), on="file")
    assert len(met.query("start < onset + duration and onset < end"))


def run_config(name, data, out=None):
    experiment = eegclf.Experiment.load(ROOT / "configs" / name)
    return run_study(experiment.replace(data=data, out=out), jobs=1)


def test_the_electrode_ablation(small_eeg):
    study = run_config("electrode-ablation.toml", small_eeg)
    assert [len(arm.provenance.pairs) for arm in study.values()] == [18, 8, 8, 4]
    assert (study.axes, len(study.summary)) == (["pairs"], 4 * 2 * 2)
    assert study.summary["auc"].notna().all()


def test_the_learning_curve(small_eeg):
    study = run_config("learning-curve.toml", small_eeg)
    sizes = [set(arm.folds["train_windows"]) for arm in study.values()]
    assert sizes == [{50}, {72}, {72}, {72}]  # The other patient has 72 windows.
    assert study.summary["train_windows"].unique().tolist() == [50, 72]
    assert study.summary["auc"].notna().all()


def test_the_four_phases(tmp_path):
    data = simulate(tmp_path / "eeg", patients=2, hours=0.5, sfreq=64)
    [results] = run_config("four-phases.toml", data, tmp_path / "out").values()
    assert set(results.predictions["label"]) == set(PHASES)
    assert len(results.summary) == 3 * 2
    assert results.summary["auc"].notna().all()
