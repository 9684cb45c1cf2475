"""`run`, `train` and `detect` take one path from a recording to its alarms."""

import numpy as np
import pytest

import eegclf
from eegclf.recordings import open_recording

SAMPLES = 3 * 1800 * 256 * 18  # The search for copies adds one pair to these 18.


@pytest.fixture
def samples_read(simulated_eeg, tmp_path, monkeypatch):
    """The size of each read of any recording, with an empty cache."""
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path))
    signal = type(open_recording(simulated_eeg / "sim01/sim01_01.edf")._signal)
    lengths, read = [], signal.read

    def counted(*arguments):
        samples = read(*arguments)
        lengths.append(samples.size)
        return samples

    monkeypatch.setattr(signal, "read", counted)
    return lengths


def test_a_run_decodes_each_file_once_for_three_stages(simulated_eeg, samples_read):
    models = ["default", "svm-rbf", "knn-euclidean"]
    eegclf.run(eegclf.Experiment(data=simulated_eeg, models=models, cv="cross-patient"), jobs=1)
    assert SAMPLES <= sum(samples_read) < 1.1 * SAMPLES


def test_training_decodes_each_file_once(simulated_eeg, samples_read, monkeypatch):
    monkeypatch.setattr("eegclf.training._training._PROFILED_WINDOWS", 5)  # These are read again.
    eegclf.train(simulated_eeg, "svm-rbf", jobs=1)
    assert SAMPLES <= sum(samples_read) < 1.1 * SAMPLES


@pytest.mark.parametrize("background", [None, 4])
def test_a_fold_raises_the_alarms_that_its_saved_detector_would(
    simulated_eeg, tmp_path, background
):
    settings = {"step": 5, "smoothing": 3, "false_alarms_per_day": 50, "train_size": 200}
    settings["background"] = background
    experiment = eegclf.Experiment(
        data=simulated_eeg, models="svm-rbf", cv="cross-patient", **settings
    )
    results = eegclf.run(experiment, jobs=1)
    others = ["sim01", "sim02"]
    eegclf.train(simulated_eeg, "svm-rbf", patients=others, jobs=1, **settings).save(tmp_path / "m")
    detector = eegclf.Detector.load(tmp_path / "m")
    tested = results.predictions.query("patient == 'sim03'")
    assert detector.rule.threshold == results.folds.set_index("fold").loc["sim03", "threshold"] != 0
    assert tested["alarm"].any()
    assert results.provenance.format_version == 3
    assert detector.rule.background == (background or 0)
    assert (detector.rule.background_level < -0.5) == bool(background)
    np.testing.assert_array_equal(tested["judged"] > detector.rule.threshold, tested["alarm"])
    peaks = results.alarms.query("patient == 'sim03'")["peak_score"]
    assert peaks.max() == tested["judged"].max()
    for file, own in tested.groupby("file", observed=True):
        found = detector.detect(simulated_eeg / file).windows
        np.testing.assert_allclose(found["score"], own["score"], atol=1e-4)
        np.testing.assert_array_equal(found["alarm"], own["alarm"])


def test_a_knns_calm_level_is_that_of_eeg_which_it_has_not_seen(simulated_eeg):
    settings = {"patients": ["sim01", "sim02"], "background": 10, "jobs": 1}
    detector = eegclf.train(simulated_eeg, "knn-euclidean", **settings)
    own, other = (
        detector.detect(next((simulated_eeg / name).glob("*.edf"))).windows["score"].median()
        for name in ("sim01", "sim03")
    )
    level = detector.rule.background_level
    assert abs(level - other) < abs(level - own)


def test_a_window_that_cut_windows_do_not_have_is_refused_even_if_it_is_the_usual_one():
    X = np.random.default_rng(0).normal(scale=20, size=(20, 18, 640))
    with pytest.raises(ValueError, match="is 10 s, but these windows last 5 s"):
        eegclf.train(X, y=np.arange(20) % 2, sfreq=128, window=10, jobs=1)
