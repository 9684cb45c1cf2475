"""What a command leaves unloaded, since each of these libraries is slow to import."""

import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import eegclf
from eegclf.datasets import simulate
from eegclf.models import read_detections

COMMAND = """
import gc, sys
from eegclf.cli import main
try:
    main()
finally:
    assert gc.isenabled()
    print("Loaded:", *sys.modules)
"""
EXPLANATION = """
import sys
from pathlib import Path
from eegclf.review._opening import open_review
[scoring] = open_review(Path(sys.argv[1])).session.scorings
assert len(scoring.explain(0, 15.0).contributions) == 18
print("Loaded:", *sys.modules)
"""
SLOW = {"matplotlib", "mne", "numba", "sklearn", "skops"} | {
    f"scipy.{part}" for part in ("linalg", "signal", "sparse", "spatial", "stats")
}


def loaded(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    modules = set(printed.rpartition("Loaded:")[2].split())
    assert "eegclf.detector._explain" in modules
    return modules


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start-up")
    simulate(folder / "eeg", patients=1, hours=1 / 6, session_hours=1 / 6, seed=3)
    return folder, loaded(COMMAND, "detect", folder / "eeg", "--out", folder / "out")


def test_detect_with_the_bundled_model_loads_no_estimators_compiler_or_plotting(detected):
    assert not detected[1] & {*SLOW, "edfio", "scipy.ndimage", "starlette"}


def test_nor_does_a_review_of_its_alarms(detected):
    assert not loaded(EXPLANATION, detected[0] / "out") & SLOW


def test_it_finds_what_the_estimators_find(detected):
    [(name, found)] = read_detections(detected[0] / "out").items()
    expected = eegclf.Detector.bundled().detect(detected[0] / "eeg" / name)
    assert_allclose(found.windows["score"], expected.windows["score"], atol=1e-4)
    assert found.events == expected.events != ()
    assert found.alarms["channels"].tolist() == expected.alarms["channels"].tolist()
