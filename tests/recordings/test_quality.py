import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from eegclf.recordings import check_signal, open_recording
from tests.recordings.files import bipolar, make_eeg, make_raw, write_edf


def check(eeg, sfreq=128):
    return check_signal(open_recording(make_raw(eeg, sfreq=sfreq)))


def sine(hz, amplitude, sfreq=128):
    return amplitude * np.sin(2 * np.pi * hz * np.arange(30 * sfreq) / sfreq)


def test_clean_eeg_has_its_standard_deviations_and_no_finding(eeg):
    eeg["Cz"] += 1e4
    quality = check(eeg)
    np.testing.assert_allclose(quality.sd_uv, bipolar(eeg).std(axis=1), rtol=1e-4)
    assert quality.flat == quality.clipped == quality.non_finite == quality.notes == ()
    assert (quality.mains_hz, quality.mains_uv, quality.bandwidth_hz) == (None, 0, 64)


@pytest.mark.parametrize("sfreq", [128, 512])
def test_clean_sine_waves_get_no_note(edf, eeg, sfreq):
    tones = {name: sine(1 + i / 2, 20 + 15 * i, sfreq) for i, name in enumerate(eeg)}
    assert check_signal(open_recording(write_edf(edf, tones))).notes == ()


def test_a_dead_electrode_and_a_bridged_pair_are_flat(eeg):
    quality = check(eeg | {"Pz": np.zeros(3840), "F7": eeg["Fp1"]})
    assert (quality.flat, quality.clipped) == (("Fp1-F7", "Cz-Pz"), ())
    assert "Flat" in quality.notes[0]


def test_a_clipped_electrode_is_found_though_its_pairs_hide_it(eeg):
    quality = check(eeg | {"Cz": np.clip(eeg["Cz"] + sine(2, 1000), -800, 800)})
    assert (quality.clipped, quality.flat) == (("Fz-Cz", "Cz-Pz"), ())


def test_an_electrode_stuck_at_the_header_s_limit_is_clipped(edf, eeg):
    eeg["Pz"][:256] = 3200
    assert check_signal(open_recording(write_edf(edf, eeg))).clipped == ("Cz-Pz",)


def test_non_finite_samples_are_named_and_leave_every_figure_finite(eeg):
    eeg["Fz"][-1] = np.inf
    eeg["Pz"][:] = np.nan
    quality = check(eeg)
    assert quality.non_finite == ("Fz-Cz", "Cz-Pz")
    assert quality.sd_uv[-2:] == (pytest.approx((eeg["Fz"] - eeg["Cz"])[:-1].std()), 0)


@pytest.mark.parametrize("hz", [50, 59.9])
def test_mains_is_measured_as_rms(hz):
    eeg = make_eeg(sfreq=256)
    eeg["Pz"] += sine(hz, 50, 256)
    quality = check(eeg, 256)
    assert (quality.mains_hz, quality.mains_uv) == (round(hz), pytest.approx(50 / 2**0.5, rel=0.05))
    assert quality.notes[0].endswith("RMS: Cz-Pz.")


@pytest.mark.parametrize(("cutoff", "noted"), [(15, True), (35, False)])
def test_bandwidth_follows_a_low_pass(eeg, cutoff, noted):
    low_pass = butter(16, cutoff, fs=128, output="sos")
    quality = check({name: sosfiltfilt(low_pass, values) for name, values in eeg.items()})
    assert cutoff < quality.bandwidth_hz < 1.25 * cutoff
    assert bool(quality.notes) == noted


@pytest.mark.parametrize(("gain", "word"), [(0.05, "small"), (30, "large")])
def test_implausible_amplitudes_are_noted(eeg, gain, word):
    assert f"Implausibly {word}" in check({k: gain * v for k, v in eeg.items()}).notes[-1]


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_a_very_short_recording_has_no_bandwidth_and_no_finding(seconds):
    quality = check(make_eeg(seconds))
    assert (quality.bandwidth_hz, quality.notes) == (None, ())


def test_the_findings_cover_a_recording_that_is_read_in_several_blocks(edf):
    eeg = make_eeg(1800)
    eeg["Pz"][-200 * 128 :] = 0
    eeg["Fz"] += (40 * np.sin(2 * np.pi * 50 * np.arange(1800 * 128) / 128)).round(1)
    eeg["O1"][: 900 * 128] += 1000
    quality = check_signal(open_recording(write_edf(edf, eeg, records=1800)))
    assert (quality.flat, quality.mains_hz) == (("Cz-Pz",), 50)
    assert quality.mains_uv == pytest.approx(40 / np.sqrt(2), rel=0.01)
    np.testing.assert_allclose(quality.sd_uv, bipolar(eeg).std(axis=1), rtol=1e-6)
