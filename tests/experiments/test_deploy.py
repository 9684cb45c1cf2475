"""From an experiment file, with modules beside it, to a model file and a detection."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf import Detector, Experiment, InputError
from eegclf.experiments import train_experiment
from eegclf.models import read_detections
from eegclf.review._opening import open_review
from tests.models.synthetic import eeg, write_edf

METHODS = """
from eegclf.features import FeatureStage
from my_channels import CHANNELS

class Spread(FeatureStage):
    def compute(self, X, sfreq, ch_names):
        return X[:, CHANNELS].std(axis=-1) / 100
"""
OWN = """
[[models]]
name = "mine"
features = "my_methods.Spread"
classifier = "sklearn.linear_model.LogisticRegression"
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eeg")
    for seed, name in enumerate("abc"):
        write_edf(folder / f"{name}.edf", eeg(120, [(80, 120)], seed=seed))
    rows = "".join(f"{name}.edf,{name},80,40\n" for name in "abc")
    (folder / "labels.csv").write_text(f"file,patient,onset,duration\n{rows}")
    return folder


@pytest.fixture
def study(data, tmp_path, monkeypatch):
    """Writes an experiment file and its modules, which the process forgets after the test."""
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("eegclf._core.modules._folders", {})

    def write(text=OWN, *, name="study", channels=(1, 2)):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        (folder / "my_methods.py").write_text(METHODS)
        (folder / "my_channels.py").write_text(f"CHANNELS = {list(channels)}")
        (folder / "study.toml").write_text(f"data = '{data}'\ncv = 'cross-patient'\n{text}")
        return folder / "study.toml"

    yield write
    forget_modules()


def forget_modules():
    for name in ("my_methods", "my_channels"):
        sys.modules.pop(name, None)


def test_workers_use_an_edited_module_once_the_main_process_has_it(study):
    def scores(path, jobs):
        forget_modules()  # As in a new command.
        return eegclf.run(path, jobs=jobs).predictions["score"]

    first = scores(study(), 2)
    edited = scores(study(channels=[9, 10]), 2)
    assert not np.allclose(first, edited, atol=0.1)
    np.testing.assert_allclose(edited, scores(study(name="other", channels=[9, 10]), 1))


@pytest.mark.parametrize(("name", "cause"), [("study", "before it was edited"), ("other", "from")])
def test_other_code_under_an_imported_modules_name_is_refused(study, name, cause):
    Experiment.load(study())
    Experiment.load(study(name="copy"))
    with pytest.raises(InputError, match=f"my_channels was imported {cause}.*Restart Python"):
        Experiment.load(study(name=name, channels=[9, 10]))


def test_a_module_in_the_working_folder_does_not_pass_for_the_studys(study, tmp_path):
    (tmp_path / "my_methods.py").write_text(METHODS + "# Another study's.")
    sys.path.insert(0, str(tmp_path))
    with pytest.raises(InputError, match="different modules my_methods"):
        Experiment.load(study())


def test_a_result_folders_experiment_file_finds_the_modules_too(study, tmp_path):
    expected = eegclf.run(study(), out=tmp_path / "out", jobs=1).predictions
    forget_modules()
    Experiment.load(study(name="other", channels=[9, 10]))
    forget_modules()
    again = eegclf.run(tmp_path / "out/experiment.toml", jobs=1).predictions
    pd.testing.assert_frame_equal(again, expected)


def test_a_fault_in_the_module_is_placed(study):
    path = study()
    path.with_name("my_channels.py").write_text("\nCHANNELS = undefined")
    with pytest.raises(InputError, match=r"NameError.*my_channels\.py, line 2"):
        Experiment.load(path)


def test_the_trained_model_is_the_one_that_a_fold_evaluated(study, data, command, tmp_path):
    path = study(
        "window = 5\nstep = 4\npairs = 'temporal'\ntrain_size = 20\nseeds = 3\nsmoothing = 2\n"
        "models = ['default', { preset = 'svm-rbf', grid = { C = [0.1, 3] } }]"
    )
    name, out = "svm-rbf[C=3]", tmp_path / "model.eegclf"
    fold = eegclf.run(path, jobs=1).predictions.query("model == @name and patient == 'c'")
    patients = ["--patient", "a", "--patient", "b"]
    assert command("train", path, "--model", name, *patients, "--out", out, "--jobs", 1)[0] == 0
    found = Detector.load(out).detect(data / "c.edf").windows
    np.testing.assert_allclose(found["score"], fold["score"], atol=1e-5)
    np.testing.assert_array_equal(found["alarm"], fold["alarm"])


def test_a_transfer_is_trained_without_its_test_data_on_the_pairs_of_both(data, tmp_path):
    write_edf(tmp_path / "d.edf", eeg(120, [(80, 120)], seed=5), without=["Fz-Cz"])
    (tmp_path / "labels.csv").write_text("file,patient,onset,duration\nd.edf,d,80,40")
    transfer = Experiment(data=data, test_data=tmp_path, patients=["a", "d"], models="svm-rbf")
    scores = train_experiment(transfer, jobs=1).score(tmp_path / "d.edf")
    np.testing.assert_allclose(scores, eegclf.run(transfer, jobs=1).predictions["score"], atol=1e-5)


def test_a_transfers_own_stage_is_trained_at_the_rate_that_it_was_evaluated_at(study, tmp_path):
    (other := tmp_path / "other").mkdir()
    write_edf(other / "d.edf", eeg(120, [(80, 120)], seed=5)[:, ::2], sfreq=64)
    (other / "labels.csv").write_text("file,patient,onset,duration\nd.edf,d,80,40")
    transfer = Experiment.load(study()).replace(test_data=other, cv=[])
    detector = train_experiment(transfer, jobs=1)
    assert (detector.sfreq, set(detector.training["patient"])) == (64, set("abc"))
    expected = eegclf.run(transfer, jobs=1).predictions["score"]
    np.testing.assert_allclose(detector.score(other / "d.edf"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("models = ['default', 'shoeb']", [], "2 models. Name one with --model: default, shoeb"),
        ("models = 'shoeb'", ["--model", "default"], "shoeb"),
        ("window = [5, 10]", [], "2 arms. Name one with --arm: window-5, window-10"),
        ("", ["--arm", "window-5"], "no study"),
        ("task = 'phase'", [], "task is phase"),
    ],
)
def test_an_unclear_choice_is_refused_with_the_names(
    study, command, tmp_path, text, flags, message
):
    status, _, error = command("train", study(text), *flags, "--out", tmp_path / "model.eegclf")
    assert (status, message in error) == (2, True), error
    assert not (tmp_path / "model.eegclf").exists()


def test_every_command_loads_an_own_class_only_when_it_is_trusted(study, data, command, tmp_path):
    model, found, trust = (
        tmp_path / "m.eegclf",
        tmp_path / "found",
        ["--trust", "my_methods.Spread"],
    )
    assert " ".join(trust) in command("train", study(), "--out", model, "--jobs", 1)[1]
    forget_modules()
    for name in ("detect", "adapt", "review"):
        status, _, error = command(name, model, data, "--out", tmp_path / name)
        assert (status, " ".join(trust) in error) == (2, True), error
    assert "my_methods" not in sys.modules
    detect = [sys.executable, "-m", "eegclf", "detect", model, data, "--out", found, *trust]
    subprocess.run(detect, check=True, capture_output=True)
    assert read_detections(found)["a.edf"].events == ((80, 120),)
    assert command("adapt", model, data, *trust, "--out", tmp_path / "new", "--jobs", 1)[0] == 0
    assert Detector.load(tmp_path / "new", trust=trust[1]).score(data / "a.edf")[-1] > 0
    with pytest.raises(InputError, match=trust[1]):
        open_review(found).session.scorings[0].explain(0, 90)
    assert open_review(found, trust=trust[1:]).session.scorings[0].explain(0, 90).score > 0


def test_a_moved_model_needs_its_modules_beside_it_and_warns_if_they_were_edited(study, tmp_path):
    path = study()
    train_experiment(path, jobs=1).save(tmp_path / "m.eegclf")
    moved = path.parent.rename(tmp_path / "moved")
    forget_modules()
    with pytest.raises(InputError, match=r"put my_methods\.py beside the model file"):
        Detector.load(tmp_path / "m.eegclf", trust="my_methods.Spread")
    model = (tmp_path / "m.eegclf").rename(moved / "m.eegclf")
    assert not any("Warning" in n for n in Detector.load(model, trust="my_methods.Spread").notes)
    (moved / "my_methods.py").write_text(METHODS + "# Edited.")
    forget_modules()
    assert "saved with my_methods" in Detector.load(model, trust="my_methods.Spread").notes[-1]
