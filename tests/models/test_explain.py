import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

import eegclf
from eegclf.classifiers import KernelSVM, KNNClassifier, LinearSVM
from eegclf.datasets import load_cohort
from eegclf.detector._explain import _istft, _stft, explain
from eegclf.evaluation import AlarmRule
from eegclf.features import BandEnergies, BandTrajectories
from eegclf.features._base import apply_stage
from eegclf.models import PRESETS, Detector, Model
from eegclf.recordings import PAIRS
from eegclf.windows import read_windows
from tests.models.synthetic import FOCUS, SFREQ, as_windows, eeg, trained, training_data, write_edf

NORMAL, SEIZURE = as_windows(eeg(20, [(10, 20)], seed=1))
POOLED = FunctionTransformer(lambda X: np.log(np.quantile(X.std(axis=-1), [0.5, 0.9], axis=1).T))
OTHERS = [
    Model("majority", BandEnergies(), KNNClassifier(3, weights="uniform")),
    Model(
        "mahalanobis", BandEnergies(), KNNClassifier(metric="mahalanobis", weights="class-distance")
    ),
    Model("gradient", BandEnergies(), LinearSVM("gradient")),
    Model("pooled", POOLED, KernelSVM(), any_pairs=True),
    Model("foreign", BandEnergies(), LogisticRegression()),
]


def explained(model, window, **settings):
    detector = trained(model)
    arguments = {"sfreq": SFREQ, "pairs": PAIRS, "training": detector.training}
    return explain(detector.model, detector.classifier, window, **arguments, **settings)


@pytest.mark.parametrize(
    "model", [*PRESETS, *OTHERS], ids=lambda model: getattr(model, "name", model)
)
def test_a_focal_seizure_is_laid_to_its_channels_and_to_seizure_windows(model):
    explanation = explained(model, SEIZURE)
    leading = np.argsort(explanation.contributions)[-3:]
    assert explanation.score > 0
    assert explanation.localised or model not in PRESETS
    assert {explanation.channels[channel] for channel in leading} == set(FOCUS)
    assert np.abs(explanation.contributions).sum() == pytest.approx(1)
    assert all(source.label == 1 and source.start >= 200 for source in explanation.sources)
    assert json.dumps(asdict(explanation), allow_nan=False)


@pytest.mark.parametrize("name", ["default", "knn-dtw", "svm-rbf", "svm-linear"])
def test_a_normal_window_is_laid_to_normal_windows_strongest_first(name):
    sources = explained(name, NORMAL).sources
    weights = [source.weight for source in sources]
    assert {(source.patient, source.label) for source in sources} == {("007", 0)}
    assert weights == sorted(weights, reverse=True)
    assert 0 < sum(weights) <= 1


@pytest.mark.parametrize("model", ["svm-rbf", OTHERS[0]], ids=["svm", "majority"])
def test_an_alarm_at_a_threshold_below_zero_is_laid_to_seizure_windows(model):
    explanation = explained(model, NORMAL, threshold=-5)
    assert explanation.score < 0
    assert {source.label for source in explanation.sources} == {1}


def test_a_training_window_is_its_own_first_source_even_after_editing():
    model = Model("edited", BandEnergies(), KNNClassifier(3, edit=True))
    assert explained(model, training_data()[0][27]).sources[0].start == 270


def test_an_svms_first_source_has_the_largest_term_of_the_decision_function():
    detector = trained(model := Model("rbf", BandEnergies(), KernelSVM(gamma=0.01)))
    svm, features = detector.classifier, BandEnergies(sfreq=SFREQ).transform(SEIZURE[None])
    terms = svm.dual_coef_[0] * np.exp(-0.01 * ((svm.support_vectors_ - features) ** 2).sum(axis=1))
    first = explained(model, SEIZURE).sources[0]
    assert first.start == 10 * svm.support_[terms.argmax()]
    assert first.weight == pytest.approx(terms.max() / np.abs(terms).sum(), rel=1e-4)


@pytest.mark.parametrize("name", ["knn-dtw", "svm-dtw"])
def test_the_warping_path_joins_a_series_of_the_focus_to_that_of_the_first_source(name):
    explanation = explained(name, SEIZURE)
    warping, stage = explanation.warping, BandTrajectories()
    source = training_data()[0][round(explanation.sources[0].start / 10)]
    both = apply_stage(stage, np.array([SEIZURE, source]), sfreq=SFREQ, ch_names=PAIRS)
    series = both[:, list(stage.get_feature_names_out()).index(warping.series)]
    assert warping.series.startswith(FOCUS)
    np.testing.assert_allclose([warping.query, warping.reference], series, atol=1e-5)
    assert (warping.path[0], warping.path[-1]) == ((0, 0), (18, 18))
    assert max(abs(i - j) for i, j in warping.path) <= 4


def test_a_foreign_classifier_has_a_score_and_channels_but_no_sources():
    explanation = explained(Model("bayes", BandEnergies(), GaussianNB()), SEIZURE)
    assert explanation.score == pytest.approx(1)
    assert (explanation.sources, explanation.warping, explanation.channels) == ((), None, PAIRS)


def test_a_channel_whose_name_begins_anothers_keeps_its_own_features():
    names, y = ("EEG 1", "EEG 1 ref", "EEG 10"), np.arange(20) % 2
    X = np.random.default_rng(0).normal(scale=20, size=(20, 3, 256)).astype(np.float32)
    X[y == 1, 1] *= 30
    model = Model("knn", BandEnergies(), KNNClassifier(3))
    knn = model.classifier.fit(BandEnergies(sfreq=128, ch_names=names).transform(X), y)
    training = pd.DataFrame({"patient": "a", "file": "a.edf", "start": range(20), "label": y})
    explanation = explain(model, knn, X[1], sfreq=128, pairs=names, training=training)
    assert explanation.contributions == pytest.approx((0, 1, 0), abs=0.05)


@pytest.fixture(scope="module", params=["bundled", "default", "svm-rbf", "knn-euclidean"])
def with_burst(request, simulated_eeg):
    """Explains calm simulated EEG to which a sharp, slowing rhythm was added on some pairs."""
    if request.param == "bundled":
        detector = Detector.bundled()
    else:
        detector = eegclf.train(simulated_eeg, request.param, calibration_hours=0, jobs=1)
    recording = load_cohort(simulated_eeg).entries[0].recording
    [calm] = read_windows(recording, [10])
    times = np.arange(calm.shape[1]) / recording.sfreq

    def explain_burst(channels, hertz):
        phase, window = 2 * np.pi * hertz * times * (1.2 - times / 50), calm.copy()
        window[channels] += (
            4 * np.median(calm.std(axis=1)) * (np.sin(phase) + np.sin(2 * phase) / 3)
        )
        known = {"sfreq": recording.sfreq, "pairs": PAIRS, "training": detector.training}
        return explain(detector.model, detector.classifier, window, **known)

    return explain_burst


def test_a_map_leads_with_the_channels_of_a_burst_and_never_with_the_quiet_side(with_burst):
    mapped = 0
    for first in (0, 4, 8, 12):
        for hertz, burst in ((3, first + np.arange(4)), (6, first + np.arange(1, 4))):
            explanation = with_burst(burst, hertz)
            if explanation.localised:
                mapped += 1
                assert np.argmax(explanation.contributions) in burst
                assert np.array(explanation.contributions)[burst].sum() > 0.5
    assert mapped >= 2


def test_a_rhythm_on_all_channels_has_no_map(with_burst):
    assert not any(with_burst(slice(None), hertz).localised for hertz in (3, 6))


def test_an_alarm_in_which_no_channel_stands_out_names_none(tmp_path):
    signal = eeg(20, [(10, 20)], seed=1)
    focal = trained("svm-rbf").detect(write_edf(tmp_path / "focal.edf", signal))
    signal[:] = signal[PAIRS.index(FOCUS[0])]
    everywhere = trained("svm-rbf").detect(write_edf(tmp_path / "everywhere.edf", signal))
    assert [set(names) for names in focal.alarms["channels"]] == [set(FOCUS)]
    assert list(everywhere.alarms["channels"]) == [()]


class TwoAtATime(LogisticRegression):
    """It scores a file of two windows, and fails on the many that explaining makes of one."""

    def decision_function(self, X):
        if len(X) > 2:
            raise MemoryError("too many")
        return super().decision_function(X)


def test_an_alarm_that_cannot_be_explained_stands_and_the_cause_is_given(tmp_path):
    detector = trained(Model("mine", BandEnergies(), TwoAtATime()))
    with pytest.warns(UserWarning, match=r"mine has no leading channels.*MemoryError: too many"):
        found = detector.detect(write_edf(tmp_path / "a.edf", eeg(20, [(10, 20)], seed=1)))
    assert (found.events, list(found.alarms["channels"])) == (((10, 20),), [()])


def test_a_flat_and_a_broken_channel_are_no_evidence():
    window = SEIZURE.copy()
    window[8], window[9, :20] = 0, np.nan
    shares = dict(zip(PAIRS, explained("default", window).contributions, strict=True))
    assert sum(shares[pair] for pair in FOCUS) > 0.9


def test_an_alarm_whose_own_score_is_under_the_threshold_is_explained_by_seizures(tmp_path):
    write_edf(path := tmp_path / "a.edf", eeg(60, [(10, 30)], seed=1))
    detector = trained("svm-rbf", rule=AlarmRule(threshold=-0.5, smoothing=2))
    windows = detector.detect(path).windows.query("score < -0.5")
    assert set(windows["alarm"]) == {False, True}
    for start, alarm in zip(windows["start"], windows["alarm"], strict=True):
        assert {source.label for source in detector.explain(path, start).sources} == {int(alarm)}


@pytest.mark.parametrize(("frame", "n_times"), [(256, 2560), (173, 1736), (173, 173), (250, 613)])
def test_damping_frames_gives_what_scipy_gives(frame, n_times):
    rng = np.random.default_rng(0)
    traces = rng.normal(size=(3, n_times))
    spectra = signal.stft(traces, nperseg=frame, boundary="even")[2]
    gains = rng.random(spectra.shape)
    damped = _istft(_stft(traces, frame) * gains.swapaxes(1, 2), frame)
    expected = signal.istft(spectra * gains, nperseg=frame)[1]
    np.testing.assert_allclose(damped[:, :n_times], expected[:, :n_times], atol=1e-4)
