import io
import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eegclf.classifiers import KernelSVM, KNNClassifier, LinearSVM
from eegclf.detector import _model_file
from eegclf.detector._series import Flatten
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.features import BandTrajectories
from eegclf.models import PRESETS, Detector, Model
from eegclf.recordings import open_recording
from tests.models.synthetic import eeg, trained, write_edf

CUSTOM = {
    "mahalanobis": KNNClassifier(metric="mahalanobis", edit=True, class_weight={1: 2.0}),
    "kernel-metric": KNNClassifier(metric="kernel", kernel="dtw", radius=2, condense=True),
    "repaired": KernelSVM("sigmoid", repair="clip"),
    "gradient": make_pipeline(Flatten(), StandardScaler(with_mean=False), LinearSVM("gradient")),
}
MODELS = [*PRESETS, *(Model(name, BandTrajectories(), one) for name, one in CUSTOM.items())]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("eeg") / "a.edf"
    return open_recording(write_edf(path, eeg(30, [(10, 20)], seed=1)))


@pytest.fixture
def altered(model_file, tmp_path):
    """A copy of a model file with some members replaced, or some keys of its JSON."""

    def alter(members=None, **keys):
        with zipfile.ZipFile(model_file) as archive:
            content = {name: archive.read(name) for name in archive.namelist()}
        content["model.json"] = json.dumps(json.loads(content["model.json"]) | keys)
        with zipfile.ZipFile(tmp_path / "altered.eegclf", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in (content | (members or {})).items():
                archive.writestr(name, data)
        return tmp_path / "altered.eegclf"

    return alter


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize("model", MODELS, ids=lambda model: getattr(model, "name", model))
def test_a_model_comes_back_with_the_same_scores(model, recording, tmp_path):
    detector = trained(model)
    detector.save(tmp_path / "model.eegclf")
    loaded = Detector.load(tmp_path / "model.eegclf")
    expected = detector.detect(recording).windows
    pd.testing.assert_frame_equal(loaded.detect(recording).windows, expected, rtol=0, atol=1e-6)
    assert loaded.explain(recording, 10).sources == detector.explain(recording, 10).sources


@pytest.mark.parametrize("name", ["default", "knn-dtw", "svm-rbf"])
def test_a_version_1_file_gives_the_scores_that_it_gave_when_it_was_written(name):
    folder = Path(__file__).parents[1] / "releases/1.0.0/models"
    detector = Detector.load(folder / f"{name}.eegclf")
    scores = detector.detect(folder / "simulated.edf").windows["score"]
    np.testing.assert_allclose(scores, pd.read_csv(folder / "scores.csv")[name], atol=1e-3)
    assert detector.simulated
    assert detector.explain(folder / "simulated.edf", 10).sources[0].patient == "sim01"


def test_everything_beside_the_classifier_comes_back_too(tmp_path):
    fields = {"step": 5.0, "rule": AlarmRule(np.inf, 3, 30.0), "channels": "as-is"}
    detector = trained("svm-rbf", simulated=True, notes=("µ",), **fields)
    detector = replace(detector, model=replace(detector.model, grid={"C": (1, 2)}))
    detector.save(tmp_path / "first")
    loaded = Detector.load(tmp_path / "first")
    for name in (*fields, "simulated", "notes", "pairs", "window", "profile"):
        assert getattr(loaded, name) == getattr(detector, name)
    pd.testing.assert_frame_equal(loaded.training, detector.training)
    assert loaded.model.grid == {"C": (1, 2)}
    assert repr(clone(loaded.model.classifier)) == repr(detector.model.classifier)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_the_file_holds_json_and_plain_arrays_and_is_its_owners_alone(model_file):
    with zipfile.ZipFile(model_file) as archive:
        document, *arrays = (archive.read(name) for name in archive.namelist())
    assert json.loads(document)["format_version"] == 3
    assert b"sklearn" not in document
    assert {np.load(io.BytesIO(one), allow_pickle=False).dtype.kind for one in arrays} == {"f", "i"}
    assert model_file.stat().st_mode & 0o077 == 0


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(*arguments, **settings):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.eegclf").write_text("old")
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained("svm-rbf").save(tmp_path / "model.eegclf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format_version": 99, "window": "changed"}, "newer eegclf.*Upgrade"),
        ({"format": "other"}, "not an eegclf model file"),
        ({"window": -1}, r"damaged \(window"),
        ({"pairs": ["Fp1-F7"]}, "damaged"),
        ({"classifier": None}, "damaged"),
        ({"classifier": {"type": "sklearn.svm.SVC", "settings": {}}}, "release does not have"),
    ],
    ids=str,
)
def test_a_document_that_cannot_be_followed_is_refused(altered, keys, message):
    with pytest.raises(InputError, match=rf"altered\.eegclf .*{message}"):
        Detector.load(altered(**keys))


def test_a_model_whose_check_signal_scores_otherwise_is_used_with_a_warning(
    altered, model_file, recording
):
    sound, moved = (
        Detector.load(path).detect(recording) for path in (model_file, altered(check_score=50.0))
    )
    assert (sound.notes, moved.events) == ((), ((10, 20),))
    assert moved.notes[0].startswith("Warning: the model does not score here as it did")


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (npy(np.array([{}])), "other than rows of numbers"),
        (npy(np.array([np.nan])), "NaN"),
        (npy(np.zeros(1)).replace(b"(1,), }      ", b"(9999999,), }"), "size that it claims"),
        (npy(np.zeros(3)), "damaged"),
        (b"", "damaged"),
    ],
    ids=["objects", "nan", "false shape", "wrong shape", "empty"],
)
def test_an_array_that_is_not_what_it_should_be_is_refused(altered, member, message):
    with pytest.raises(InputError, match=message):
        Detector.load(altered({"arrays/0.npy": member}))


def test_an_oversized_file_is_refused_before_it_is_unpacked(altered, monkeypatch):
    monkeypatch.setattr(_model_file, "_LARGEST_DOCUMENT", 2**16)
    with pytest.raises(InputError, match="too large"):
        Detector.load(altered(description="x" * 2**16))
    with pytest.raises(InputError, match="claim to unpack"):
        Detector.load(altered({"arrays/0.npy": bytes(2**23)}))


@pytest.mark.parametrize("content", [b"", pickle.dumps({}), b"<html>"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="not an eegclf model file"):
        Detector.load(tmp_path / "model")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.eegclf: No such file"):
        Detector.load(tmp_path / "none.eegclf")


def test_a_cut_or_flipped_byte_gives_a_clear_error_or_changes_nothing(model_file, tmp_path):
    content, path, refused = model_file.read_bytes(), tmp_path / "damaged", 0
    places = [*np.random.default_rng(0).integers(len(content), size=20), *range(-120, 0, 3)]
    for place in places:
        flipped = bytearray(content)
        flipped[place] ^= 0x55
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                Detector.load(path).save(path)
            except InputError:
                refused += 1
            else:
                assert path.read_bytes() == content
    assert refused > len(places)
