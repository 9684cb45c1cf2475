import numpy as np
import pytest
from scipy.signal import welch

from eegclf.errors import InputError
from eegclf.recordings import find_recordings, open_recording
from eegclf.windows import read_windows, usable_windows
from eegclf.windows._overlap import windows_at
from eegclf.windows._usability import window_spectra

RNG = np.random.default_rng(0)
SHAPE = (18, 2560)
EEG = RNG.normal(0, 20, SHAPE).astype(np.float32)
TIMES = np.arange(SHAPE[1]) / 256


def saturated(hz, phase=0.0):
    return np.clip(1e5 * np.sin(2 * np.pi * hz * TIMES + phase), -800, 800)


FAULTS = {
    "zero": 0.0,
    "stuck at a rail": 800.0,
    "flicker of a few steps": 300 + 0.39 * RNG.integers(-4, 5, SHAPE),
    "rail to rail slowly": saturated(0.7),
    "rail to rail with mains": saturated(50, 0.1),
    "two saturated electrodes": saturated(3) - saturated(7, 1),
    "nan": np.nan,
    "infinite": np.inf,
}


def damaged(fault, where):
    window = EEG.copy()
    window[where] = np.broadcast_to(FAULTS[fault], SHAPE)[where]
    return window


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_most_channels_or_most_of_the_time_is_unusable(fault):
    mostly = [np.s_[:], np.s_[:10], np.s_[:, 300:1800]]
    partly = [np.s_[:2], np.s_[:8], np.s_[:, 300:1200], np.s_[:, 5]]
    windows = np.array([damaged(fault, where) for where in mostly + partly])
    assert usable_windows(windows).tolist() == [False] * 3 + [True] * 4


def test_quiet_eeg_and_clipped_seizures_are_usable():
    seizure = np.clip(1500 * np.sin(2 * np.pi * 3 * TIMES) + EEG, -800, 800)
    assert usable_windows([EEG / 10, seizure, EEG + 1e4]).all()


@pytest.mark.parametrize("n_times", [20, 250, 2500])
def test_any_window_length_works(n_times):
    assert usable_windows([EEG[:, :n_times], 0 * EEG[:, :n_times]]).tolist() == [True, False]


def test_no_windows_give_no_answers_and_a_wrong_shape_an_error():
    assert usable_windows(np.empty((0, *SHAPE))).shape == (0,)
    with pytest.raises(InputError, match="n_windows, n_channels, n_times"):
        usable_windows(EEG)


@pytest.mark.parametrize(
    ("cohort", "count"),
    [("chbmit-excerpts", 716), ("siena-excerpts", 263), ("chbmit-background", 145)],
)
def test_every_real_window_is_usable(real_data, cohort, count):
    recordings = map(open_recording, find_recordings(real_data / cohort))
    assert sum(usable_windows(read_windows(recording)).sum() for recording in recordings) == count


@pytest.mark.parametrize("n_channels", [17, 18])
@pytest.mark.parametrize("offset", [0, 2e5])
def test_the_spectrum_is_the_median_channel_s_welch_estimate(n_channels, offset):
    windows = (RNG.normal(0, 20, (3, n_channels, 1024)) + offset).astype(np.float32)
    _, density = welch(windows.astype(float), 256, nperseg=256, noverlap=0)
    usable, spectrum = usable_windows(windows, 256), window_spectra(windows, 256)
    assert usable.all()
    np.testing.assert_allclose(spectrum, np.median(density, axis=1)[:, 1:46], rtol=0.03)


def test_faint_noise_on_a_large_offset_is_silent_and_a_nan_stays_in_its_window():
    windows = np.array([EEG / 20 + 2e5, EEG, damaged("nan", np.s_[:]), EEG], np.float32)
    usable, spectrum = usable_windows(windows, 256), window_spectra(windows, 256)
    assert usable.tolist() == [False, True, False, True]
    np.testing.assert_allclose(spectrum[[1, 3]], window_spectra(EEG[None], 256)[[0, 0]], 1e-4)


@pytest.mark.parametrize("n_channels", [1, 2, 5, 18])
@pytest.mark.parametrize("fault", ["flat", "silent", "mains"])
def test_the_number_of_faulty_channels_decides_and_not_their_place(fault, n_channels):
    bad = {"flat": 0, "silent": EEG[0] / 10, "mains": EEG[0] + 1e3 * np.sin(100 * np.pi * TIMES)}
    faulty = np.tri(n_channels + 1, n_channels, -1, dtype=bool)
    shuffled = np.random.default_rng(0).permuted(faulty, axis=1)
    twice = 2 * faulty.sum(axis=1)
    expected = twice < n_channels if fault == "flat" else twice <= n_channels
    for places in (faulty, faulty[:, ::-1], shuffled):
        windows = np.where(places[..., None], bad[fault], EEG[:n_channels])
        assert usable_windows(windows, 256).tolist() == expected.tolist()


def test_eeg_that_has_only_fast_waves_is_usable():
    assert usable_windows([np.tile(20 * np.sin(40 * np.pi * TIMES), (18, 1))], 256).all()


@pytest.mark.parametrize("step", [128, 640, 1280, 1300, 2560])
def test_windows_that_share_samples_are_judged_as_each_alone(step):
    signal = np.tile(EEG, 6)
    signal[:, 3000:6000] = 0
    signal[:12, 9000:11000] = np.nan
    windows = windows_at(signal, np.arange(0, 5 * 2560, step), 2560)
    alone = [usable_windows(window[None].copy(), 256)[0] for window in windows]
    assert usable_windows(windows, 256).tolist() == alone
    assert set(alone) == {False, True}
