"""Each feature against its definition or a peer."""

import numpy as np
import pytest
from scipy import signal, stats

from eegclf.errors import InputError
from eegclf.features import (
    BandEnergies,
    BandTrajectories,
    ChannelFeatures,
    StackedEnergies,
    Symbols,
    Waveform,
)
from eegclf.features._measures import NAMED_FEATURES, _autocorrelation
from eegclf.features._spectrum import PASSBAND_FLOOR
from tests.features.signals import background, named, sine

NOISE = np.random.default_rng(0).normal(0, 100, (1, 1, 256 * 120))


def feature(name, X):
    return ChannelFeatures([name], sfreq=256).transform(X).item()


def test_a_sine_wave_puts_half_its_squared_amplitude_in_its_band():
    powers = 10 ** BandEnergies(edges=(1, 4, 8, 13), sfreq=256).transform(sine(6.13, 40))[0]
    np.testing.assert_allclose(powers, [0, 800, 0], atol=8)


def test_band_energies_agree_with_welch():
    hertz, density = signal.welch(NOISE[0, 0], 256, nperseg=512)
    expected = [density[(hertz >= low) & (hertz < low + 10)].sum() / 2 for low in (2, 12)]
    output = BandEnergies(edges=(2, 12, 22), sfreq=256).transform(NOISE)[0]
    np.testing.assert_allclose(10**output, expected, rtol=0.04)


def test_band_trajectories_agree_with_a_spectrogram():
    X = background(windows=1, channels=1)
    _, _, density = signal.spectrogram(X[0, 0], 256, "hann", nperseg=256, noverlap=128)
    expected = [density[low:high].sum(axis=0) for low, high in [(4, 8), (8, 13), (13, 30)]]
    output = BandTrajectories(edges=(4, 8, 13, 30), sfreq=256).transform(X)[0]
    np.testing.assert_allclose(output, np.log10(expected), atol=0.03)


def test_series_are_named_in_the_order_of_the_output():
    X = sine(10, channels=2) * [[0], [1]]
    series = named(BandTrajectories(sfreq=256), X)
    assert max(series, key=lambda name: series[name].mean()) == "ch2 8-13Hz"


def test_waveform_keeps_its_band_and_drops_the_rest():
    output = Waveform(rate=32, sfreq=256).transform(sine(5) + sine(21) + sine(0.05) + 900)[0, 0]
    # An output sample stands in the middle of the eight that it replaces.
    times = (8 * np.arange(320) + 3.5) / 256
    expected = 50 * np.sin(2 * np.pi * 5 * times + 0.7)
    np.testing.assert_allclose(output[32:-32], expected[32:-32], atol=2)


def test_stacked_epochs_are_the_middle_six_seconds():
    amplitudes = np.repeat([5, 10, 20, 40, 80], 512)
    output = StackedEnergies(edges=(1, 20), sfreq=256).transform(sine(10, 1) * amplitudes)[0]
    np.testing.assert_allclose(10**output, [50, 200, 800], rtol=0.02)


def test_symbols_follow_the_level_and_are_equally_likely_in_gaussian_noise():
    wave = Symbols(rate=8, alphabet_size=2, sfreq=256).transform(sine(1))[0, 0]
    np.testing.assert_array_equal(wave, sine(1)[0, 0].reshape(80, 32).mean(axis=1) > 0)
    words = Symbols(rate=64, alphabet_size=4, sfreq=256).transform(NOISE)
    np.testing.assert_allclose(np.bincount(words.astype(int).ravel()) / words.size, 0.25, atol=0.02)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("power", np.log10(200**2 / 2), 0.01),
        ("theta_power", np.log10(200**2 / 2), 0.01),
        ("relative_theta", 0, 0.01),
        ("line_length", np.log10(4 * 200 * 5), 0.02),
        ("hjorth_mobility", np.log10(5), 0.01),
        ("hjorth_complexity", 0, 0.01),
        ("spectral_edge", 5.5, 0.25),
        # A Hann taper spreads a line over three bins, out of the passband's 49.
        ("spectral_entropy", stats.entropy([1, 4, 1]) / np.log(49), 0.01),
        ("kurtosis", np.log10(1.5 / 3), 0.01),
        ("fluctuation", 0, 0.1),
        ("rhythmicity", 1, 0.02),
        ("slow_rhythm_peak", 1, 0.03),
        ("slow_rhythm_energy", np.log10(0.5), 0.03),
    ],
)
def test_features_of_a_sine_wave_are_those_of_their_definitions(name, expected, tolerance):
    assert feature(name, sine(5, 200)) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("relative_alpha", np.log10(5 / 24.5), 0.04),
        ("hjorth_mobility", np.log10(23.5 / 3**0.5), 0.02),
        ("hjorth_complexity", np.log10(3 / 5**0.5), 0.02),
        ("spectral_entropy", 1, 0.02),
        ("spectral_edge", 0.9 * 23.5, 0.6),
        ("kurtosis", 0, 0.03),
        ("rhythmicity", 0, 0.15),
    ],
)
def test_features_of_white_noise_are_those_of_their_definitions(name, expected, tolerance):
    assert feature(name, NOISE) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("name", ["slow_rhythm_energy", "peakiness"])
def test_a_theta_rhythm_counts_as_slow_and_an_alpha_rhythm_does_not(name):
    X = NOISE[..., :2560] / 2
    assert feature(name, X + sine(5)) > feature(name, X) + 0.3
    assert feature(name, X + sine(10.5)) == pytest.approx(feature(name, X), abs=0.05)


def test_slow_bursts_of_fast_activity_are_burstier_than_quick_ones():
    slow, quick = (feature("burstiness", sine(17) * (1 + sine(rate, 0.9))) for rate in (1, 4))
    assert slow > 1 > -1 > quick


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        (ChannelFeatures(["linelength"]), "Did you mean 'line_length'"),
        (ChannelFeatures([]), "No feature"),
        (Waveform(rate=32, high=30), "rate / 2"),
        (Symbols(alphabet_size=1), "alphabet_size"),
        (StackedEnergies(epoch=12), "no longer than the window"),
    ],
)
def test_impossible_settings_are_refused(stage, words):
    with pytest.raises(InputError, match=words):
        stage.set_params(sfreq=256).transform(sine(5))


@pytest.mark.parametrize("name", NAMED_FEATURES)
def test_a_named_feature_gives_a_finite_value_for_each_channel_of_any_window(name):
    X = background(windows=3)
    X[0], X[1, :2, 100:] = 0, np.nan
    values = ChannelFeatures([name], sfreq=256).transform(X)
    assert values.shape == X.shape[:2]
    assert np.isfinite(values).all()


def test_a_new_named_feature_can_be_chosen_and_leaves_the_default_columns_alone(monkeypatch):
    X = background(windows=2)
    before = ChannelFeatures(sfreq=256).transform(X)
    monkeypatch.setitem(NAMED_FEATURES, "first_sample", lambda block: block.windows[..., 0])
    chosen = ChannelFeatures(["first_sample"], sfreq=256).transform(X)
    np.testing.assert_allclose(chosen, X[..., 0], rtol=1e-6)
    np.testing.assert_array_equal(ChannelFeatures(sfreq=256).transform(X), before)


@pytest.mark.parametrize("n_times", [33, 106, 160, 640, 660])
def test_the_autocorrelation_is_the_mean_product_at_each_lag(n_times):
    trace = np.random.default_rng(0).normal(0, 30, (2, 3, n_times)).astype(np.float32)
    lags = range(min(64, n_times // 2) + 1)
    products = np.dstack([(trace[..., k:] * trace[..., : n_times - k]).mean(-1) for k in lags])
    expected = products / (products[..., :1] + PASSBAND_FLOOR)
    np.testing.assert_allclose(_autocorrelation(trace, 64), expected, atol=1e-5)
