"""A compact model's file holds nothing of one window, patient or recording."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf import Detector, InputError
from eegclf.classifiers import CompactSVM
from eegclf.features import BandEnergies
from eegclf.models import Model
from eegclf.recordings import open_recording
from eegclf.windows import read_windows
from tests.models.synthetic import FOCUS, eeg, write_edf

SECRETS = ("Quillfeather", "ward9night", "clinicdata")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Ten minutes, of which the last four are seizure."""
    folder = tmp_path_factory.mktemp("clinicdata")
    write_edf(folder / "ward9night.edf", eeg(600, [(360, 600)]))
    table = "file,patient,onset,duration\nward9night.edf,Quillfeather,360,240\n"
    (folder / "labels.csv").write_text(table)
    return folder


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


def leaks(path, data):
    """The names in the file, and how many windows have one of their features in it."""
    content, recording = unpacked(path), open_recording(data / "ward9night.edf")
    windows = read_windows(recording, np.arange(0, 600, 10))
    stage = Detector.load(path).model.features
    features = stage.set_params(sfreq=recording.sfreq).transform(windows)
    held = sum(
        any(row[at : at + 2].astype(kind).tobytes() in content for at in range(30) for kind in "fd")
        for row in features
    )
    return [secret for secret in SECRETS if secret.encode() in content], held


def test_an_ordinary_file_holds_names_and_features_so_the_search_can_find_them(data, tmp_path):
    eegclf.train(data, jobs=1).save(tmp_path / "m")
    names, windows = leaks(tmp_path / "m", data)
    assert names == ["Quillfeather", "ward9night"]
    assert windows > 0


@pytest.mark.parametrize("model", ["default", "svm-rbf", "general"])
def test_a_compact_file_holds_neither_and_anyone_may_read_it(data, tmp_path, command, model):
    path, ordinary = tmp_path / "m.eegclf", tmp_path / "ordinary"
    status, _, notes = command(
        "train", data, "--model", model, "--compact", "--out", path, "--jobs", 1
    )
    assert status == 0
    assert "can be shared" in notes
    assert "as you would the EEG" not in notes
    assert leaks(path, data) == ([], 0)
    ordinary.touch()
    assert path.stat().st_mode == ordinary.stat().st_mode
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("model.json"))["format_version"] == 3


def test_it_finds_a_new_seizure_and_names_its_channels(data, tmp_path):
    eegclf.train(data, "svm-rbf", compact=True, jobs=1).save(tmp_path / "m")
    detector = Detector.load(tmp_path / "m")
    new = write_edf(tmp_path / "new.edf", eeg(100, [(40, 70)], seed=5))
    assert detector.detect(new).events == ((40, 70),)
    explanation = detector.explain(new, 50)
    shares = pd.Series(explanation.contributions, explanation.channels)
    assert set(shares.nlargest(3).index) == set(FOCUS)
    assert explanation.sources == ()


def test_the_windows_of_a_centre_never_overlap(data):
    model = Model("mine", BandEnergies(), CompactSVM(), grid={"C": [0.5, 2]})
    detector = eegclf.train(data, model, step=3, jobs=1)
    starts = detector.training["start"].groupby(detector.classifier.clusters_)
    centres = [own for number, own in starts if number >= 0]
    assert min(map(len, centres)) >= 20
    assert np.diff(np.sort(np.concatenate(centres))).min() >= 10


@pytest.mark.parametrize("model", ["knn-euclidean", "svm-dtw", "svm-gak", "svm-linear"])
def test_other_models_are_refused_before_the_data_is_looked_at(model):
    with pytest.raises(InputError, match=f"{model} cannot be made compact"):
        eegclf.train("no such folder", model, compact=True)
