"""A result folder that is moved, with or without its data."""

import runpy
import shutil
import sys
from contextlib import contextmanager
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


@contextmanager
def as_a_new_process(folder, **variables):
    """It has not imported the stage, marks `folder` if it does, and forgets the stage again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.path", list(sys.path))
        patch.setattr("eegclf._core.modules._folders", {})
        for name, value in {"MARK": folder / "mark", **variables}.items():
            patch.setenv(name, str(value))
        yield
    for name in ("travel_stage", "travel_maths"):
        sys.modules.pop(name, None)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """The results and their data in a new place. The user's modules are gone."""
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    simulate(old / "eeg", patients=2, hours=0.2, sfreq=128)
    (old / "code").mkdir()
    files = {"travel_stage.py": STAGE, "travel_maths.py": MATHS, "unused.py": "", "run.toml": FILE}
    for name, text in files.items():
        (old / "code" / name).write_text(text)
    with as_a_new_process(old):
        eegclf.run(old / "code/run.toml", jobs=1)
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


def test_once_trusted_it_reruns_gains_subgroups_and_trains_for_szcore(
    moved, tmp_path, command, capsys
):
    def run(*arguments):
        with as_a_new_process(tmp_path):
            status, _, error = command(*arguments, "--jobs", 1)
        assert status == 0, error
        return error

    def szcore(**variables):
        files = {"INPUT": next(moved.glob("eeg/*/*.edf")), "OUTPUT": tmp_path / "events.tsv"}
        with as_a_new_process(tmp_path, **files, MODEL=tmp_path / "own.eegclf", **variables):
            return runpy.run_path(str(ROOT / "pipelines/szcore.py"))["main"]()

    file, trust = moved / "out/experiment.toml", ("--trust", "travel_stage.Spread")
    run("run", file, *trust, "--out", tmp_path / "again")
    assert (tmp_path / "mark").exists()
    assert_same_predictions(moved / "out", tmp_path / "again")
    regrouped = run("run", tmp_path / "again/experiment.toml", "--by", "length")
    assert "Only their subgroups change" in regrouped

    run("train", file, *trust, "--out", tmp_path / "own.eegclf")
    assert szcore() == 2
    assert "say so with TRUST=travel_stage.Spread" in capsys.readouterr().err
    assert szcore(TRUST=trust[1]) == 0
    assert (tmp_path / "events.tsv").read_text().startswith("onset")


def test_results_that_moved_alone_find_their_data_where_it_was(moved, tmp_path):
    data = shutil.copytree(moved / "eeg", tmp_path / "eeg")
    experiment = eegclf.Experiment(data=data, models="svm-rbf", cv="cross-patient")
    eegclf.run(experiment, out=tmp_path / "out", jobs=1)
    (tmp_path / "archive").mkdir()
    folder = Path(shutil.move(tmp_path / "out", tmp_path / "archive"))
    assert eegclf.Experiment.load(folder / "experiment.toml").data == [data]
