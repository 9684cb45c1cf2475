"""No flag, setting or file of the user's is silently dropped."""

from pathlib import Path

import numpy as np
import pytest

import eegclf
from eegclf.classifiers import KernelSVM
from eegclf.experiments import estimate
from eegclf.features import BandEnergies
from eegclf.models import Model
from eegclf.report import write_report
from eegclf.results import read_results, write_results
from tests.models.synthetic import SFREQ, eeg, trained, write_edf

STORED = Path(__file__).parents[1] / "releases/1.0.0/results"


@pytest.mark.parametrize(
    "line",
    [
        "run eeg --out a --seed 1 --seed=2",
        "run eeg --out a --window 5 --window 10",
        "train eeg --out a --model svm-rbf --model perceptron",
        "detect eeg --out a --pairs left --pairs right",
        "score a b --unit uV --unit mV",
        "simulate --patients 1 --hours 1 --out a --out b",
    ],
)
def test_a_flag_with_two_values_is_refused(command, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, error = command(*line.split())
    assert (status, f"{line.replace('=', ' ').split()[-2]} takes one value" in error) == (2, True)


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({"models": {"preset": "knn-euclidean", "grid": {"radius": [4, 8]}}}, "radius"),
        ({"models": {"preset": "svm-rbf", "tune": {"degree": [2, 3]}}}, "degree"),
        ({"models": {"preset": "default", "set": {"C": 2}}}, None),
        ({"models": {"preset": "knn-dtw", "set": {"metric": "euclidean"}}}, None),
        ({"models": {"preset": "svm-rbf", "grid": {"kernel": ["rbf", "poly"], "degree": 2}}}, None),
        ({"models": Model("own", BandEnergies(), KernelSVM("linear", gamma=2.0))}, "gamma"),
        ({"cv": "within-patient", "patient_folds": 2}, "patient_folds"),
    ],
)
def test_a_setting_is_refused_only_if_nothing_would_use_it(settings, idle):
    experiment = eegclf.Experiment(**settings)
    with pytest.raises(eegclf.InputError, match=f"{idle} has no effect" if idle else "none is"):
        estimate(experiment)


def test_an_error_stays_short_whatever_it_quotes():
    for settings in ({"seeds": ["x"] * 10_001}, {"cv": "x" * 10**5}, {"task": list(range(10**5))}):
        with pytest.raises(eegclf.InputError) as caught:
            eegclf.Experiment(**settings)
        assert len(str(caught.value)) < 5000


def test_no_writer_replaces_a_recording(command, tmp_path):
    write_edf(path := tmp_path / "night.edf", eeg(20, []))
    before, detector = path.read_bytes(), trained("svm-linear")
    stream, found = detector.stream(SFREQ, detector.pairs), detector.detect(path)
    results = read_results(STORED)
    for write in (detector.save, stream.save, found.write_events):
        with pytest.raises(eegclf.InputError, match=r"night\.edf"):
            write(path)
        write(own := tmp_path / type(write.__self__).__name__)
        write(own)
    with pytest.raises(eegclf.InputError, match="is no report"):
        write_report(results, path)
    for name in ("train", "adapt"):
        for more in ([], ["--overwrite"]):
            status, _, error = command(name, tmp_path / "labels.csv", "--out", path, *more)
            assert (status, "never replaced" in error, "--overwrite" in error) == (2, True, False)
    assert path.read_bytes() == before


def test_results_are_not_written_over_a_label_table(tmp_path):
    (tmp_path / "seizures.csv").write_text("file,onset,duration")
    with pytest.raises(eegclf.InputError, match=r"already has seizures\.csv"):
        write_results(read_results(STORED), tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["seizures.csv"]


def test_training_refuses_what_it_would_not_use():
    X, y = np.random.default_rng(0).normal(scale=20, size=(20, 18, 640)), np.arange(20) % 2
    idle = Model("own", BandEnergies(), KernelSVM(radius=4))
    for settings in ({"model": idle}, {"model": "svm-rbf", "false_alarms_per_day": 1}):
        with pytest.raises(eegclf.InputError, match="no effect"):
            eegclf.train(X, y=y, sfreq=128, jobs=1, **settings)
