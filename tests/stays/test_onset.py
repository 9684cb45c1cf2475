"""An alarm's onset, and the channels that lead there, are found by walking back from it."""

import numpy as np
import pytest

import eegclf
from eegclf.recordings import PAIRS
from tests.models.synthetic import FOCUS, SFREQ, eeg
from tests.stays.ward import detector, write, write_cut

RIGHT = ("F8-T8", "T8-P8")


def spreading(onset=83, spread=100):
    """A rhythm that the model does not know, and then its own kind of seizure on the other side."""
    signal, times = eeg(160, [(spread, 140)]), np.arange(160 * SFREQ) / SFREQ
    wave = 60 * np.sin(2 * np.pi * 11 * times) * ((onset <= times) & (times < spread))
    signal[[PAIRS.index(pair) for pair in RIGHT]] += wave.astype(np.float32)
    return signal


def test_the_onset_is_on_the_side_where_the_seizure_began(tmp_path, command):
    detector().save(tmp_path / "m.eegclf")
    path, out = write(tmp_path / "a.edf", spreading()), tmp_path / "found"
    _, said, _ = command("detect", tmp_path / "m.eegclf", path, "--out", out, "--jobs", 1)
    [alarm] = eegclf.models.read_detections(out).alarms.itertuples()
    assert (alarm.start >= 90, set(alarm.channels) <= set(FOCUS)) == (True, True)
    assert alarm.onset == pytest.approx(83, abs=1)
    assert set(alarm.onset_channels) == set(RIGHT)
    assert ", ".join(alarm.onset_channels) in said


def test_a_seizure_that_opens_the_recording_has_no_onset(tmp_path):
    [alarm] = detector().detect(write(tmp_path / "a.edf", eeg(60, [(0, 30)]))).alarms.itertuples()
    assert (np.isnan(alarm.onset), alarm.onset_channels) == (True, ())


def test_the_walk_back_stops_where_the_electrodes_went_on(tmp_path):
    signal = eeg(160, [(100, 140)])
    signal[:, : 70 * SFREQ] = 0
    [alarm] = detector().detect(write(tmp_path / "a.edf", signal)).alarms.itertuples()
    assert alarm.onset == pytest.approx(100, abs=1)


def test_an_onset_is_found_in_the_file_before_even_if_that_comes_later(tmp_path):
    first, second = write_cut(tmp_path / "eeg", spreading(), [90], person="p7")
    (tmp_path / "eeg" / first).rename(tmp_path / first)
    eegclf.detect(tmp_path / "eeg", detector(), out=tmp_path / "found", jobs=1)
    (tmp_path / first).rename(tmp_path / "eeg" / first)
    found = eegclf.detect(tmp_path / "eeg", detector(), out=tmp_path / "found", jobs=1)
    [alarm] = found.alarms.itertuples()
    assert (alarm.file, alarm.onset) == (second, pytest.approx(-7, abs=1))


def test_an_alarm_keeps_its_channels_if_the_file_before_it_has_gone(tmp_path):
    first, second = write_cut(tmp_path / "eeg", spreading(), [70], person="p7")
    (tmp_path / "eeg" / second).rename(tmp_path / second)
    eegclf.detect(tmp_path / "eeg", detector(), out=tmp_path / "found", jobs=1)
    (tmp_path / "eeg" / first).unlink()
    (tmp_path / second).rename(tmp_path / "eeg" / second)
    found = eegclf.detect(tmp_path / "eeg", detector(), out=tmp_path / "found", jobs=1)
    [alarm] = found.alarms.itertuples()
    assert set() < set(alarm.channels) <= set(FOCUS)
    assert alarm.onset == pytest.approx(13, abs=1)
