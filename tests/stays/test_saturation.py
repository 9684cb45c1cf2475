"""Saturation that grows out of live EEG alarms. Electrodes that are off do not."""

import json
from dataclasses import replace

import numpy as np
import pytest

import eegclf
from eegclf.datasets import load_cohort
from eegclf.evaluation import AlarmRule
from eegclf.recordings import PAIRS
from tests.models.synthetic import SFREQ, eeg
from tests.stays.ward import detector, write

TIMES = np.arange(90 * SFREQ) / SFREQ
PHASES = np.arange(len(PAIRS))[:, None]


def railed(hertz):
    return np.clip(8000 * np.sin(2 * np.pi * hertz * TIMES + PHASES), -800, 800)


def around(middle, before=63):
    return np.hstack([eeg(63)[:, : before * SFREQ], middle, eeg(40, seed=1)]).astype(np.float32)


def found(signal, sfreq=SFREQ, pairs=PAIRS):
    """By a model that never alarms, so that any alarm is for saturation."""
    stream = replace(detector(), rule=AlarmRule(99)).stream(sfreq=sfreq, ch_names=pairs)
    stream.push(signal)
    return stream.close().alarms


@pytest.mark.parametrize("hertz", [2, 3, 7, 14])
def test_a_seizure_that_saturates_the_amplifier_is_an_alarm_of_its_own_kind(hertz):
    [alarm] = found(around(railed(hertz))).itertuples()
    assert (alarm.kind, alarm.disconnected, np.isnan(alarm.strength)) == ("saturation", False, True)
    assert (alarm.start, alarm.end) == pytest.approx((63, 153), abs=7)
    assert alarm.onset == pytest.approx(63, abs=1)


@pytest.mark.parametrize(
    "off",
    [
        0 * railed(3),
        0 * railed(3) + 800,
        np.nan * railed(3),
        railed(0.3),
        railed(0.7),
        railed(50),
        railed(60),
        np.random.default_rng(0).normal(0, 20000, railed(3).shape).clip(-800, 800),
        0 * railed(3) + np.where(TIMES * 3 % 1 < 0.5, 250, -250),
    ],
    ids=["flat", "rail", "NaN", "drift", "sway", "50 Hz", "60 Hz", "noise", "calibration"],
)
@pytest.mark.parametrize("before", [60, 63])
def test_electrodes_that_come_off_raise_nothing(off, before):
    assert found(around(off, before)).empty


def test_saturation_that_follows_no_eeg_raises_nothing():
    assert found(around(railed(3), before=0)).empty
    assert found(around(np.hstack([0 * railed(3), railed(3)]))).empty


def test_an_alarm_that_runs_into_saturation_and_then_nothing_is_one_and_says_both():
    stream = detector().stream(sfreq=SFREQ, ch_names=PAIRS)
    stream.push(np.hstack([eeg(90, [(60, 90)]), railed(3), 0 * railed(3)]))
    [alarm] = stream.close().alarms.itertuples()
    assert (alarm.kind, alarm.disconnected, alarm.strength > 0) == ("saturation", True, True)
    assert (alarm.start, alarm.end) == pytest.approx((60, 180), abs=5)


@pytest.fixture(scope="module")
def excerpts(real_data):
    return load_cohort(real_data / "chbmit-excerpts").entries


def test_real_seizures_alarm_at_a_gain_that_saturates(excerpts):
    for entry in excerpts[::12]:
        recording, [(onset, end)] = entry.recording, entry.seizures
        calm = eeg(60, sfreq=round(recording.sfreq))
        signal = np.hstack([calm, np.clip(200 * recording.read(onset, end), -800, 800)])
        assert found(signal, recording.sfreq)["kind"].tolist() == ["saturation"], entry.file


def test_the_terminal_and_the_tables_show_it(tmp_path, command):
    path, out = write(tmp_path / "eeg/a.edf", around(railed(3))), tmp_path / "found"
    _, said, _ = command("detect", path, "--out", out, "--threshold", 99, "--jobs", 1)
    assert ("saturation" in said, "nan" in said) == (True, False)
    assert "\tsz\t" in (out / "a_events.tsv").read_text()
    manifest = json.loads((out / "detection.json").read_text(), parse_constant=pytest.fail)
    assert manifest["recordings"][0]["alarms"][0]["strength"] is None
    assert eegclf.models.read_detections(out).alarms["kind"].tolist() == ["saturation"]
    assert command("report", out)[0] == command("export", out, "--out", tmp_path / "e")[0] == 0
    assert "Amplifier saturated" in (out / "summary.html").read_text()
    assert "nan" not in (tmp_path / "e/events.csv").read_text()


def test_a_file_that_grows_through_it_gives_the_same_alarm(tmp_path):
    signal, model = around(railed(3)), replace(detector(), rule=AlarmRule(99))
    for seconds in (50, 66, 71, 90, 158, 193):
        path = write(tmp_path / "eeg/a.edf", signal[:, : seconds * SFREQ])
        grown = eegclf.detect(path, model, out=tmp_path / "found", jobs=1)
    assert grown.alarms["kind"].tolist() == ["saturation"]
    assert grown.alarms.equals(eegclf.detect(path, model, jobs=1).alarms)


@pytest.mark.parametrize(("rail", "share"), [(800, 0.5), (3276, 0.3), (3276, 0.7), (500, 0.99)])
def test_a_real_seizure_alarms_throughout_however_much_of_it_is_clipped(excerpts, rail, share):
    for entry in excerpts[4:24:6]:
        recording, [(onset, end)] = entry.recording, entry.seizures
        seizure = recording.read(onset, end)
        clipped = np.clip(seizure * rail / np.quantile(np.abs(seizure), 1 - share), -rail, rail)
        calm = eeg(60, sfreq=round(recording.sfreq))
        alarms = found(np.hstack([calm, *[clipped] * 4]), recording.sfreq)
        assert alarms["end"].max() > 60 + 3 * (end - onset), entry.file


def test_adapt_names_a_rejected_saturation_alarm_since_it_cannot_remove_it(tmp_path):
    write(tmp_path / "a.edf", around(railed(3)))
    (tmp_path / "labels.csv").write_text("file,patient,onset,duration\na.edf,p,,\n")
    notes = " ".join(detector().adapt(tmp_path, jobs=1).notes)
    assert notes.count("remains: the amplifier is saturated") == 1
    assert "a.edf at 0:01:0" in notes
