"""What is no seizure however rhythmic it is, and a seizure that is no loose electrode."""

from functools import cache

import numpy as np
import pytest
from scipy import signal
from sklearn.base import clone

from eegclf.models import preset
from eegclf.recordings import PAIRS, open_recording
from eegclf.windows import read_windows
from tests.models.synthetic import SFREQ, as_windows, bundled, eeg

SECONDS = 60
TIMES = np.arange(SECONDS * SFREQ) / SFREQ
T7 = np.array([[(pair == "T7-P7") - (pair == "F7-T7")] for pair in PAIRS])
GAINS = np.random.default_rng(0).uniform(0.6, 1.4, (len(PAIRS), 1))
WAVES = {"sine": np.sin, "square": signal.square, "sawtooth": signal.sawtooth}


@cache
def calm(seed):
    """Noise whose level and alpha rhythm change from window to window."""
    random = np.random.default_rng(seed)
    level, alpha = random.lognormal(0, [0.25, 0.8], (6, len(PAIRS), 2)).repeat(10 * SFREQ, 0).T
    band = signal.butter(2, (8, 11), "bandpass", fs=SFREQ, output="sos")
    waves = signal.sosfilt(band, random.normal(0, 30, level.shape))
    return level * eeg(SECONDS, seed=seed) + alpha * waves


@cache
def hiss(uv):
    return np.random.default_rng(1).normal(0, uv, (len(PAIRS), len(TIMES)))


def focal_rhythm(seconds=SECONDS):
    """200 µV under T7, which slows from 7 to 4 Hz in that time."""
    return 200 * T7 * signal.chirp(TIMES % seconds, 7, seconds, 4)


def pipeline():
    return preset("default").to_pipeline(sfreq=SFREQ)


@cache
def default():
    """Trained on a focal seizure, and on one with a wide field."""
    wide = 80 * GAINS * np.sin(2 * np.pi * (6 - TIMES / 40) * TIMES + 9 * GAINS)
    parts = [*map(calm, range(20, 40)), calm(16) + focal_rhythm(), calm(17) + wide]
    return pipeline().fit(as_windows(np.hstack(parts)), np.repeat([0, 1], [120, 12]))


def bundled_excess(samples):
    detector = bundled()
    windows = as_windows(samples).astype(np.float32)
    features = clone(detector.model.features).set_params(sfreq=SFREQ).transform(windows)
    return detector.classifier.decision_function(features) - detector.rule.threshold


@pytest.fixture(params=["bundled", "default"])
def excess(request):
    """From samples to each window's score above the threshold."""
    if request.param == "bundled":
        return bundled_excess
    return lambda samples: default().decision_function(as_windows(samples))


@pytest.mark.parametrize("shape", WAVES)
def test_calibration_waves_and_impedance_tones_are_no_seizure(excess, shape):
    for hertz in (0.5, 0.7, 1, 3, 5.3, 10, 15.6, 31.2):
        for uv in (50, 500):
            wave = uv * GAINS * WAVES[shape](2 * np.pi * hertz * TIMES)
            assert excess(wave + hiss(1)).max() < 0, (hertz, uv)


@pytest.mark.parametrize(
    "where",
    [GAINS, *(GAINS * (np.arange(18) < n)[:, None] for n in (8, 4, 3)), 3 * T7],
    ids=["all pairs", "one side", "one chain", "three pairs", "one electrode"],
)
def test_a_steady_line_over_eeg_is_no_seizure(excess, where):
    for hertz in (3.1, 4.8, 6, 11.3):
        for uv in (20, 60, 200):
            phase = 2 * np.pi * hertz * TIMES
            line = uv * where * (np.sin(phase) + 0.2 * np.sin(3 * phase))
            assert excess(calm(1) + line).max() < 0, (hertz, uv)


@pytest.mark.parametrize(
    "samples",
    [hiss(30), hiss(3000), 1000 * calm(1), 100 * GAINS * signal.chirp(TIMES, 2, SECONDS, 12)],
    ids=["white noise", "loud white noise", "the wrong unit", "a sweep"],
)
def test_a_signal_unlike_any_eeg_is_no_seizure(excess, samples):
    assert excess(samples).max() < 0


@pytest.mark.parametrize("seconds", [20, 60, 120])
def test_a_rhythm_under_one_electrode_is_a_seizure(excess, seconds):
    assert np.median(excess(calm(2) + focal_rhythm(seconds))) > 0


def test_a_loose_electrode_is_no_seizure(excess):
    assert excess(calm(5) + 6 * T7 * calm(4)[0]).max() < 0


def pops():
    random = np.random.default_rng(3)
    jumps = 500 * random.normal(size=len(TIMES)) * (random.random(len(TIMES)) < 0.7 / SFREQ)
    return T7 * signal.lfilter([1], [1, -0.97], jumps)


@pytest.mark.parametrize("hertz", [1.2, 2.0])
def test_the_bundled_model_takes_a_swinging_lead_for_no_seizure(hertz):
    swing = 100 * T7 * np.sin(2 * np.pi * hertz * TIMES + 2 * np.sin(0.6 * TIMES))
    assert bundled_excess(calm(5) + swing).max() < 0


@pytest.mark.parametrize("shape", WAVES)
@pytest.mark.parametrize("seconds", [(0, 12), (0, 27), (23, 27), (14, 46)])
def test_a_calibration_wave_is_no_seizure_where_it_meets_eeg(excess, shape, seconds):
    on = (seconds[0] <= TIMES) & (seconds[1] > TIMES)
    for hertz, uv in ((1, 250), (3, 0), (5, 50), (10, 250)):
        wave = uv * GAINS * WAVES[shape](2 * np.pi * hertz * TIMES) + hiss(1)
        assert excess(np.where(on, wave, calm(5))).max() < 0, hertz


@pytest.mark.parametrize("uv", [150, 300])
def test_the_bundled_model_finds_the_regular_spikes_and_waves_of_an_absence(uv):
    hertz = np.tile(np.linspace(3.3, 2.8, 50), 4)  # It slows over a quarter of a minute.
    lengths = np.random.default_rng(0).normal(1, 0.03, 200) / hertz
    cycles = np.interp(TIMES, np.cumsum(lengths), np.arange(200)) % 1
    wave = 0.6 * np.sin(2 * np.pi * cycles) - 1.2 * np.exp(-(((cycles - 0.9) / 0.04) ** 2))
    assert np.median(bundled_excess(calm(2) + uv * GAINS * wave)) > 0


def test_the_bundled_model_takes_a_tone_that_comes_and_goes_over_eeg_for_no_seizure():
    on = (TIMES > 14) & (TIMES < 37)
    for hertz in (3.1, 6, 10):
        tone = 100 * GAINS * np.sin(2 * np.pi * hertz * TIMES)
        assert bundled_excess(calm(5) + on * tone).max() < 0, hertz


def test_the_bundled_model_takes_pops_for_no_seizure():
    assert bundled_excess(calm(5) + pops()).max() < 0


@pytest.mark.parametrize("per_second", [2, 3])
def test_the_bundled_model_takes_a_run_of_pops_for_no_seizure(per_second):
    random, jumps = np.random.default_rng(3), np.zeros(len(TIMES))
    times = np.cumsum(random.normal(1, 0.1, 55 * per_second)) / per_second
    jumps[(times * SFREQ).astype(int)] = random.uniform(200, 400, len(times))
    assert bundled_excess(calm(5) + T7 * signal.lfilter([1], [1, -0.92], jumps)).max() < 0


def test_in_real_eeg_default_tells_a_rhythm_under_one_electrode_from_pops(real_data):
    paths = sorted((real_data / "chbmit-background/chb01").glob("*.edf"))[:10]
    clips = [signal.decimate(read_windows(open_recording(path)), 2) for path in paths]
    rhythm, popping = (as_windows(added)[:5] for added in (focal_rhythm(), pops()))
    X = np.vstack([*clips[:8], *(clip + rhythm for clip in clips[:8:2])])
    fitted = pipeline().fit(X, np.repeat([0, 1], [40, 20]))
    for clip in clips[8:]:
        scores = [fitted.decision_function(clip + added) for added in (0, popping, rhythm)]
        assert np.max(scores[:2]) < 0 < scores[2].min()


def test_the_bundled_model_finds_a_seizure_beneath_a_steady_line():
    line = 30 * GAINS * np.sin(2 * np.pi * 9.2 * TIMES)
    assert np.median(bundled_excess(calm(2) + focal_rhythm() + line)) > 0


def test_default_learns_a_steady_wave_that_is_labelled_seizure():
    wave = 50 * np.sin(2 * np.pi * 5 * TIMES)
    X = as_windows(np.hstack([part for n in range(4) for part in (calm(n), calm(n + 4) + wave)]))
    y = np.arange(48) // 6 % 2
    assert pipeline().fit(X[:36], y[:36]).score(X[36:], y[36:]) == 1


def test_real_eeg_with_a_line_from_equipment_is_scored_and_raises_no_alarm(real_data):
    for path in sorted((real_data / "depression-tone").glob("*.edf"))[::3]:
        found = bundled().detect(path)
        assert (found.events, found.windows["usable"].all()) == ((), True)
