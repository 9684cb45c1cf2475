"""`Detector.stream`: samples as they arrive."""

import pickle
import tracemalloc
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import mne
import numpy as np
import pytest

from eegclf import Detector, InputError
from eegclf.errors import SuspiciousInputWarning
from eegclf.recordings import PAIRS, ReadOptions, open_recording
from tests.models.synthetic import eeg, trained
from tests.stays.ward import ADMITTED, assert_same, detector, of_one

SIGNAL = eeg(200, [(70, 130)])


def started(**options):
    return detector().stream(sfreq=128, ch_names=PAIRS, **options)


@pytest.fixture(scope="module")
def undisturbed():
    stream = started()
    stream.push(SIGNAL)
    return of_one(stream.close())


def as_raw(signal, names, sfreq):
    return mne.io.RawArray(signal * 1e-6, mne.create_info(names, sfreq, "eeg"), verbose="error")


def test_electrodes_give_what_detect_gives_for_their_file(simulated_eeg):
    path, model = simulated_eeg / "sim03/sim03_01.edf", Detector.bundled()
    raw = mne.io.read_raw_edf(path, verbose="error")
    samples = np.vstack([raw.get_data(units="uV"), np.zeros(raw.n_times)])
    stream = model.stream(256, [*raw.ch_names, "ECG"], start=open_recording(path).start)
    opened = [
        alarm for chunk in np.array_split(samples, 60, axis=1) for alarm in stream.push(chunk)
    ]
    detection, expected = stream.close(), model.detect(path)
    assert_same(of_one(detection), of_one(expected))
    assert [alarm.start for alarm in opened] == [start for start, _ in expected.events] != []
    assert all(alarm.channels for alarm in opened)
    assert (detection.duration, detection.scored_s) == (expected.duration, expected.scored_s)


@pytest.mark.parametrize("sfreq", [100.1, 173.61, 255.55])
def test_a_rate_that_is_no_whole_number_gives_the_windows_of_detect(sfreq):
    signal = eeg(60, [(20, 45)], sfreq=sfreq).astype(float)
    stream = detector().stream(sfreq, PAIRS)
    for chunk in np.array_split(signal, 97, axis=1):
        stream.push(chunk)
    assert_same(of_one(stream.close()), of_one(detector().detect(as_raw(signal, PAIRS, sfreq))))


def test_an_alarm_is_given_with_the_sample_that_completes_its_first_window():
    whole = started(start=ADMITTED, patient="bed 3")
    [alarm] = whole.push(SIGNAL)
    stream, due = started(start=ADMITTED, patient="bed 3"), round(alarm.start + 10) * 128
    assert stream.push(SIGNAL[:, : due - 1]) == []
    [same] = stream.push(SIGNAL[:, due - 1 : due])
    assert same._replace(strength=0) == alarm._replace(strength=0)
    assert (alarm.patient, alarm.clock[:16]) == ("bed 3", "2024-03-01 23:58")


@pytest.mark.parametrize("off", [0.0, np.nan])
def test_an_alarm_that_runs_into_a_disconnection_stays_and_says_so(off):
    stream = started()
    [opened] = stream.push(eeg(105, [(90, 105)]))
    assert stream.push(np.full((18, 80 * 128), off)) == []
    detection = stream.close()
    assert detection.alarms[["start", "disconnected"]].to_numpy().tolist() == [[opened.start, True]]
    assert any("runs into a disconnection" in note for note in detection.notes)
    assert not detection.windows.query("start >= 105")["usable"].any()


def test_an_alarm_long_before_a_disconnection_does_not_run_into_it():
    stream = started()
    stream.push(np.hstack([SIGNAL, np.zeros((18, 80 * 128))]))
    assert list(stream.close().alarms["disconnected"]) == [False]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (SIGNAL[:17], r"\(18 channels, times\), not \(17, "),
        (SIGNAL[:, :50].T, "Transpose"),
        (SIGNAL[:, 0], "Add an axis"),
        (SIGNAL[None], "18 channels"),
        ([[1, 2], [3]], "differ in length"),
        (None, "numbers"),
        (SIGNAL[:, :3].astype(str), "numbers"),
    ],
)
def test_wrong_samples_are_refused_and_change_nothing(undisturbed, samples, message):
    stream = started()
    stream.push(SIGNAL[:, :9999])
    with pytest.raises(InputError, match=message):
        stream.push(samples)
    stream.push(SIGNAL[:, 9999:])
    assert_same(of_one(stream.close()), undisturbed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: detector().stream(0, PAIRS), "sfreq"),
        (lambda: detector().stream(8, PAIRS), "sampled at 8 Hz"),
        (lambda: detector().stream(128, "Fp1"), "ch_names"),
        (lambda: detector().stream(128, ["A", "B"]), "too few pairs"),
        (lambda: detector().stream(128, PAIRS[:-1]), "lacks Cz-Pz"),
        (lambda: started(start="today"), "start"),
        (lambda: started().gap(-1), "seconds"),
    ],
)
def test_impossible_settings_are_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_closed_stream_takes_no_more_and_an_empty_one_says_that_nothing_was_scored():
    stream = started()
    assert "nothing was scored" in stream.close().notes[-1]
    with pytest.raises(InputError, match="closed"):
        stream.push(SIGNAL)


def test_volts_get_a_warning_unless_the_unit_is_given():
    with pytest.warns(SuspiciousInputWarning, match="volts"):
        started().push(np.hstack([0 * SIGNAL, SIGNAL * 1e-3]))
    assert len(started(options=ReadOptions(unit="V")).push(SIGNAL * 1e-6)) == 1


def test_a_gap_too_short_for_a_sample_is_none():
    stream = started()
    for chunk in np.split(SIGNAL, 200, axis=1):
        stream.push(chunk)
        stream.gap(np.float32(0.0005))
    assert stream.close().scored_s == 200


def test_the_clock_of_a_time_zone_follows_its_change():
    stream = started(start=datetime(2024, 3, 31, 1, 59, tzinfo=ZoneInfo("Europe/Berlin")))
    assert stream.push(SIGNAL)[0].clock.startswith("2024-03-31 03:00")


def test_the_caller_may_reuse_its_buffer(undisturbed):
    stream, buffer = started(), np.empty((18, 128), np.float32)
    for chunk in np.split(SIGNAL, 200, axis=1):
        buffer[:] = chunk
        stream.push(buffer)
    assert_same(of_one(stream.close()), undisturbed)


def test_memory_grows_by_a_row_for_each_window_and_not_with_the_samples():
    stream, calm = started(), eeg(100)
    tracemalloc.start()
    stream.push(calm)
    before = tracemalloc.get_traced_memory()[0]
    for _ in range(30):
        stream.push(calm)
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 600 * 1000 < calm.nbytes


def test_a_stream_can_be_sent_to_another_process():
    stream = started()
    stream.push(SIGNAL[:, :12000])
    copy = pickle.loads(pickle.dumps(stream))
    for one in (stream, copy):
        one.push(SIGNAL[:, 12000:])
    assert_same(of_one(copy.close()), of_one(stream.close()))


def test_a_saved_stream_is_private_and_resumes_only_with_its_own_model(tmp_path):
    started().save(path := tmp_path / "stream")
    assert path.stat().st_mode & 0o077 == 0
    others = trained("svm-linear", step=5.0, rule=detector().rule), replace(detector(), step=2.0)
    for other in others:
        with pytest.raises(InputError, match="another model"):
            other.resume(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be resumed"):
        detector().resume(path)
