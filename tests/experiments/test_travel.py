"""A result folder that is moved, with or without its data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import eegclf
from eegclf.datasets import simulate
from tests.experiments.runs import assert_same_predictions

ROOT = Path(__file__).parents[2]
STAGE = """
import os
from pathlib import Path
from sklearn.base import BaseEstimator, TransformerMixin
from travel_maths import spread

Path(os.environ["MARK"]).touch()

class Spread(TransformerMixin, BaseEstimator):
    def transform(self, X):
        return spread(X)
"""
MATHS = "import numpy as np\n\ndef spread(X):\n    return np.log1p(X.std(axis=-1))\n"
FILE = """
data = "../eeg"
out = "../out"
cv = "cross-patient"
models = [{ name = "own", preset = "svm-rbf", features = "travel_stage.Spread" }]
"""


def python(folder, *arguments, **variables):
    """In a process of its own, which has not imported the stage. It marks `folder` if it does."""
    environment = os.environ | {"MARK": str(folder / "mark"), **variables}
    words = [sys.executable, *map(str, arguments)]
    return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)


def run(folder, *arguments):
    return python(folder, "-m", "eegclf", *arguments, "--jobs", 1)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """The results and their data in a new place. The user's modules are gone."""
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    simulate(old / "eeg", patients=2, hours=0.2, sfreq=128)
    (old / "code").mkdir()
    files = {"travel_stage.py": STAGE, "travel_maths.py": MATHS, "unused.py": "", "run.toml": FILE}
    for name, text in files.items():
        (old / "code" / name).write_text(text)
    assert run(old, "run", old / "code/run.toml").returncode == 0
    for name in ("eeg", "out"):
        shutil.move(old / name, new / name)
    shutil.rmtree(old)
    return new


def test_the_folder_holds_the_stage_and_what_it_imports(moved):
    held = {path.name: path.read_text() for path in moved.glob("out/own_code/*.py")}
    assert held == {"travel_stage.py": STAGE, "travel_maths.py": MATHS}


@pytest.mark.parametrize("edit", [("", ""), ("# Written by", "#"), ("written_in", "#")])
def test_nothing_in_it_runs_without_trust(moved, tmp_path, monkeypatch, command, edit):
    monkeypatch.setenv("MARK", str(tmp_path / "mark"))
    path = shutil.copytree(moved / "out", tmp_path / "out") / "experiment.toml"
    path.write_text(path.read_text().replace(*edit))
    status, _, error = command("run", path, "--trust", "other.Class")
    assert status == 2
    assert "--trust travel_stage.Spread" in error
    assert command("report", path.parent)[0] == 0
    assert not (tmp_path / "mark").exists()


def test_once_trusted_it_reruns_gains_subgroups_and_trains_for_szcore(moved, tmp_path):
    file, trust = moved / "out/experiment.toml", ("--trust", "travel_stage.Spread")
    again = run(tmp_path, "run", file, *trust, "--out", tmp_path / "again")
    assert again.returncode == 0, again.stderr
    assert_same_predictions(moved / "out", tmp_path / "again")
    regrouped = run(tmp_path, "run", tmp_path / "again/experiment.toml", "--by", "length")
    assert "Only their subgroups change" in regrouped.stderr

    assert run(tmp_path, "train", file, *trust, "--out", tmp_path / "own.eegclf").returncode == 0
    names = {"INPUT": next(moved.glob("eeg/*/*.edf")), "OUTPUT": tmp_path / "events.tsv"}
    names = {key: str(path) for key, path in (names | {"MODEL": tmp_path / "own.eegclf"}).items()}
    script = ROOT / "pipelines/szcore.py"
    assert "say so with TRUST=travel_stage.Spread" in python(tmp_path, script, **names).stderr
    assert python(tmp_path, script, **names, TRUST=trust[1]).returncode == 0
    assert (tmp_path / "events.tsv").read_text().startswith("onset")


def test_results_that_moved_alone_find_their_data_where_it_was(moved, tmp_path):
    data = shutil.copytree(moved / "eeg", tmp_path / "eeg")
    experiment = eegclf.Experiment(data=data, models="svm-rbf", cv="cross-patient")
    eegclf.run(experiment, out=tmp_path / "out", jobs=1)
    (tmp_path / "archive").mkdir()
    folder = Path(shutil.move(tmp_path / "out", tmp_path / "archive"))
    assert eegclf.Experiment.load(folder / "experiment.toml").data == [data]
