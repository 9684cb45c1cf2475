"""A recording that changes while it is in use stops the work, and leaves nothing behind."""

import os
import shutil

import numpy as np
import pytest

import eegclf
from eegclf._core import versions
from eegclf.errors import InputError
from eegclf.experiments._cross_validation import failure_as_text
from eegclf.recordings import open_recording
from tests.datasets.files import write_edf
from tests.recordings.files import make_eeg, write_brainvision


@pytest.fixture(params=["just written", "old"], autouse=True)
def age(request, monkeypatch):
    """The digest of a file that was written just now is not remembered."""
    monkeypatch.setattr(versions, "_SETTLED_AFTER_NS", 0 if request.param == "old" else 10**12)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path / "cache"))
    for seed in (1, 2):
        write_edf(tmp_path / f"eeg/p{seed}/a.edf", marks=[(10, 30, "seizure")], seed=seed)
    return tmp_path / "eeg"


def rewrite(path, content=None):
    """Change one byte in the middle, or write `content`, and keep the size, inode and mtime."""
    status = path.stat()
    if content is None:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def at(task, action):
    """A progress callback that acts once, when `task` is first reported."""
    pending = [action]
    return lambda title, done, total: title.startswith(task) and pending and pending.pop()()


@pytest.mark.parametrize("task", ["Looking for repeated", "Fingerprinting", "Computing features"])
@pytest.mark.parametrize("change", [rewrite, os.remove])
def test_a_run_stops_and_names_the_file(data, tmp_path, task, change):
    experiment = eegclf.Experiment(data=data, models="default", cv="cross-patient")
    progress = at(task, lambda: change(data / "p2/a.edf"))
    with pytest.raises(InputError, match=r"p2.a\.edf was changed"):
        eegclf.run(experiment, out=tmp_path / "out", jobs=1, progress=progress)
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]


def test_the_original_gives_its_own_model_after_a_run_in_which_it_was_replaced(data, tmp_path):
    path = data / "p2/a.edf"
    original = path.read_bytes()
    other = write_edf(tmp_path / "b.edf", marks=[(10, 30, "seizure")], seed=3, gain=5).read_bytes()
    with pytest.raises(InputError, match="was changed"):
        eegclf.train(data, jobs=1, progress=at("Computing", lambda: rewrite(path, other)))
    rewrite(path, original)
    after = eegclf.train(data, jobs=1).detect(path).windows["score"]
    shutil.rmtree(tmp_path / "cache")
    np.testing.assert_array_equal(after, eegclf.train(data, jobs=1).detect(path).windows["score"])


def test_the_same_content_under_another_inode_and_time_is_no_change(data, tmp_path):
    path = data / "p2/a.edf"
    progress = at("Computing", lambda: shutil.copy(path, tmp_path / "copy").replace(path))
    assert eegclf.train(data, jobs=1, progress=progress).pairs


def test_detect_notices_another_recording_in_place_of_the_one_that_was_opened(data):
    detector, recording = eegclf.train(data, jobs=1), open_recording(data / "p1/a.edf")
    rewrite(recording.path, (data / "p2/a.edf").read_bytes())
    with pytest.raises(InputError, match=r"a\.edf was changed"):
        detector.detect(recording)


def test_a_recording_that_has_grown_gives_the_samples_that_it_had(data):
    recording = open_recording(data / "p1/a.edf")
    before = recording.read(0, 30)
    with recording.path.open("ab") as file:
        file.write(bytes(5000))
    np.testing.assert_array_equal(recording.read(0, 30), before)


def test_changed_samples_are_no_failure_of_one_model(tmp_path):
    recording = open_recording(write_brainvision(tmp_path / "a.vhdr", make_eeg()))
    rewrite(tmp_path / "a.eeg", (tmp_path / "a.eeg").read_bytes()[::-1])
    with pytest.raises(InputError, match=r"a\.eeg was changed"):
        failure_as_text(recording.read, 0, 1)
