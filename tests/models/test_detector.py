import tracemalloc
from dataclasses import replace

import mne
import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

from eegclf.classifiers import KernelSVM
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.models import Model
from eegclf.recordings import PAIRS, open_recording
from eegclf.windows import _cutting, read_windows, usable_windows
from tests.models.synthetic import SFREQ, eeg, profile_of, trained, write_edf

SEIZURES = ((40.0, 60.0), (200.0, 210.0))


@pytest.fixture(scope="module")
def detector():
    return trained("svm-rbf")


def as_raw(signal, sfreq=SFREQ):
    info = mne.create_info(list(PAIRS), sfreq, "eeg")
    return mne.io.RawArray(signal * 1e-6, info, verbose="error")


@pytest.mark.parametrize("sfreq", [128, 200, 512])
def test_seizures_become_events_at_any_sampling_rate(detector, tmp_path, sfreq):
    path = write_edf(tmp_path / "a.edf", eeg(245, SEIZURES, sfreq=sfreq, seed=1), sfreq=sfreq)
    detection = detector.detect(path)
    assert (detection.events, detection.notes, detection.duration) == (SEIZURES, (), 245)
    assert detection.windows["start"].tolist() == list(range(0, 240, 10))
    assert np.flatnonzero(detection.windows["predicted"]).tolist() == [4, 5, 20]


def test_the_rule_changes_alarms_and_not_the_classifiers_decisions(detector):
    detection = replace(detector, rule=AlarmRule(99)).detect(as_raw(eeg(70, SEIZURES, seed=1)))
    assert (detection.windows["predicted"].sum(), detection.windows["alarm"].sum()) == (2, 0)
    assert len(detection.to_annotations()) == 0


def test_events_annotate_a_cropped_raw_at_the_seizure(detector):
    raw = as_raw(eeg(100, SEIZURES, seed=1)).crop(20)
    raw.set_annotations(detector.detect(raw).to_annotations())
    [annotation] = raw.annotations
    assert (annotation["onset"], annotation["duration"]) == (40, 20)
    assert annotation["description"] == "seizure"


@pytest.mark.parametrize("name", ["default", "knn-dtw", "svm-rbf"])
def test_a_window_scores_the_same_alone_in_its_file_and_in_any_block(name, monkeypatch):
    detector, signal = trained(name), eeg(70, SEIZURES, seed=1)
    scores = detector.detect(as_raw(signal)).windows["score"]
    alone = detector.detect(as_raw(signal[:, 40 * SFREQ : 50 * SFREQ])).windows["score"]
    assert alone[0] == pytest.approx(scores[4], abs=1e-5)
    assert detector.explain(as_raw(signal), 40).score == pytest.approx(scores[4], abs=1e-5)
    monkeypatch.setattr(_cutting, "BLOCK_SAMPLES", 3 * 18 * 10 * SFREQ)
    np.testing.assert_allclose(detector.detect(as_raw(signal)).windows["score"], scores, atol=1e-5)


def test_memory_does_not_grow_with_the_recording(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(_cutting, "BLOCK_SAMPLES", 4 * 18 * 10 * SFREQ)

    def peak(minutes):
        recording = open_recording(write_edf(tmp_path / "a.edf", np.tile(eeg(60), minutes)))
        tracemalloc.start()
        try:
            detector.detect(recording)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # The first call imports and compiles.
    assert peak(20) < 1.3 * peak(2)


NOISE = 1.5 * np.random.default_rng(0).normal(size=(18, 40 * SFREQ))
MAINS = 400 * np.sin(2 * np.pi * 49.9 * np.arange(40 * SFREQ) / SFREQ)


@pytest.mark.parametrize(
    "dead",
    [0, 812, np.nan, NOISE, NOISE + MAINS, 5 * NOISE + MAINS, np.clip(3 * MAINS, -800, 800)],
    ids=["zero", "stuck", "nan", "noise", "mains", "noisy mains", "saturating mains"],
)
def test_disconnected_electrodes_raise_no_alarm_at_any_threshold(detector, dead):
    signal = eeg(60, seed=1)
    signal[:, 20 * SFREQ :] = dead
    detection = replace(detector, rule=AlarmRule(-99)).detect(as_raw(signal))
    assert detection.events == ((0, 20),)
    assert detection.windows["score"].isna().tolist() == [False] * 2 + [True] * 4
    assert any(note.startswith("4 of 6 windows") for note in detection.notes)
    with pytest.raises(InputError, match="window at 30 s is mostly flat"):
        detector.explain(as_raw(signal), 30)


@pytest.mark.parametrize(("rms", "scorable"), [(380, True), (420, False)])
def test_eeg_is_scored_under_mains_of_up_to_400_microvolts(rms, scorable):
    hum = rms * np.sqrt(2) * np.sin(2 * np.pi * 60 * np.arange(2560) / 256)
    assert usable_windows(np.float32(eeg(10, sfreq=256) + hum)[None], 256) == [scorable]


def test_real_eeg_is_never_taken_for_floating_electrodes(real_data):
    for path in sorted((real_data / "siena-excerpts").rglob("*.edf")):
        windows = read_windows(recording := open_recording(path))
        scorable = usable_windows(windows, recording.sfreq)
        np.testing.assert_array_equal(scorable, usable_windows(windows))


def test_missing_pairs_are_named_unless_the_model_pools_over_channels(detector, tmp_path):
    path = write_edf(tmp_path / "a.edf", eeg(70, SEIZURES, seed=1), without=["Fz-Cz", "Cz-Pz"])
    with pytest.raises(InputError, match=r"a\.edf lacks Fz-Cz, Cz-Pz"):
        detector.detect(path)
    loudest = FunctionTransformer(lambda X: X.std(axis=-1).max(axis=1, keepdims=True))
    detection = trained(Model("loudest", loudest, KernelSVM(), any_pairs=True)).detect(path)
    assert detection.events == SEIZURES[:1]
    assert "Scored without Fz-Cz, Cz-Pz, which the recording lacks." in detection.notes


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda raw: raw.apply_function(lambda x: x * 5), "amplitude"),
        (lambda raw: raw.apply_function(lambda x: x / 5), "amplitude"),
        (lambda raw: raw.filter(None, 15, verbose="error"), "bandwidth"),
        (lambda raw: raw.resample(64, verbose="error"), "bandwidth"),
        (
            lambda raw: raw.apply_function(lambda x: x + 5e-5 * np.sin(100 * np.pi * raw.times)),
            None,
        ),
        (lambda raw: raw.apply_function(lambda x: x * 1.5 + 1e-3), None),
    ],
    ids=["loud", "quiet", "low-passed", "slow", "mains", "offset"],
)
def test_a_recording_far_from_the_training_data_gets_a_warning(detector, change, word):
    notes = detector.detect(change(as_raw(eeg(40, seed=1)))).notes
    warned = [note.split()[2].rstrip(",") for note in notes if note.startswith("Warning")]
    assert warned == ([word] if word else [])


def test_the_profiles_amplitude_is_the_root_mean_square():
    sine = 100 * np.sin(2 * np.pi * 10 * np.arange(2560) / 256, dtype=np.float32)
    profile = profile_of([(np.tile(sine, (2, 3, 1)), 256)])
    assert profile.amplitude_uv == pytest.approx([100 / np.sqrt(2)] * 3, rel=0.01)


def test_other_patients_of_the_same_hospital_seldom_get_a_warning(real_data):
    def profile(paths):
        recordings = [open_recording(path) for path in paths]
        return profile_of((read_windows(one), one.sfreq) for one in recordings)

    paths = sorted((real_data / "chbmit-background").rglob("*.edf"))
    training = profile(paths[:15])
    warned = [bool(training.departures(profile([path]))) for path in paths[15:]]
    assert len(warned) == 14
    assert sum(warned) <= 1
