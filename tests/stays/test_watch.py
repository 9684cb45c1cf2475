"""`detect --watch`, stepped by a clock of the test's own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import eegclf
from eegclf.alarms._store import Store
from eegclf.detector._job import DetectionJob
from eegclf.detector._watch import Watch
from eegclf.models import read_detections
from tests.models.synthetic import eeg
from tests.stays.ward import Recorder, assert_equal_folders, settle_files, write


def signal_of(seconds, seizures=(), seed=1):
    return eeg(seconds, seizures, sfreq=128, seed=seed)


class Station:
    """A watch on `eeg`, with all that it has said."""

    def __init__(self, model, monkeypatch):
        self._monkeypatch = monkeypatch
        self.model, self.now, self.said, self.alarms = model, 0.0, [], []
        self._stack = ExitStack()

    def start(self, data="eeg", *, settled=False):
        job = DetectionJob(
            data, self.model, "found", (), None, None, None, self.said.append, overwrite=False
        )
        self._stack.enter_context(job.claimed())
        self.watch = Watch(job, lambda *alarm: self.alarms.append(alarm), lambda: self.now)
        self._stack.callback(self.watch.close)
        return self.wait(0.5, settled=settled)

    def wait(self, seconds, *, settled=False):
        """Gives each patient's status. Files settle by this clock too."""
        for step in range(round(2 * seconds)):
            settle_files(self._monkeypatch, settled or step >= 4)
            self.now += 0.5
            statuses = self.watch.step()
            while self.watch._backlog:
                self.watch._wait_for_backlog()
                statuses = self.watch.step()
        return {status.patient: status for status in statuses}

    def stop(self):
        self._stack.close()

    def assert_as_fresh(self):
        self.stop()
        eegclf.detect("eeg", self.model, out="fresh", jobs=1, skip_bad=True)
        assert_equal_folders(Path("found"), Path("fresh"))


@pytest.fixture
def station(ward_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("eeg").mkdir()
    station = Station(ward_model, monkeypatch)
    yield station
    station.stop()


def test_an_alarm_comes_with_the_samples_that_raise_it(station, scored):
    beds = {
        "bed1": [
            Recorder(Path("eeg/bed1/a.edf"), signal_of(120, [(50, 80)])[:, : 64 * 128]),
            Recorder(Path("eeg/bed1/b.edf"), signal_of(120, [(50, 80)])[:, 64 * 128 :], 64),
        ],
        "bed2": [Recorder(Path("eeg/bed2/a.bdf"), signal_of(120, [(90, 120)], seed=2))],
    }
    station.start()
    heard_at = {}
    for second in range(1, 121):
        for files in beds.values():
            at = 0
            for recorder in files:
                if 0 < second - at < recorder.seconds:
                    recorder.write_until(second - at + 0.3)
                elif second - at == recorder.seconds:
                    recorder.close()
                at += recorder.seconds
        statuses = station.wait(1)
        for name, alarm in station.alarms:
            heard_at.setdefault(name, second - alarm.start - 10)
    assert heard_at.keys() == {"bed1/a.edf", "bed2/a.bdf"}
    assert len(station.alarms) == 2
    assert all(0 <= late <= 1 for late in heard_at.values())
    assert len(scored) == 2 * 23
    assert statuses["bed2"].last_eeg == "2024-03-01 23:59:00"
    assert statuses["bed2"].last_alarm == station.alarms[1][1].clock
    assert station.said == []
    assert len(read_detections("found").alarms) == 2
    station.wait(12)  # The headers that were completed are read once the files are at rest.
    station.assert_as_fresh()


def test_a_bad_file_is_reported_once_and_tried_again(station):
    good = Recorder(Path("eeg/bed1/a.edf"), signal_of(60, [(30, 60)])).write_until(10)
    whole = write(Path("eeg/bed2/a.edf"), signal_of(60, [(10, 40)])).read_bytes()
    Path("eeg/bed2/a.edf").write_bytes(whole[:1000])
    Path("eeg/bed2/junk.edf").write_bytes(b"no EEG" * 100)
    station.start()
    good.close()
    station.wait(70)
    assert [name for name, _ in station.alarms] == ["bed1/a.edf"]
    faults = [line for line in station.said if line.startswith("Not followed")]
    assert [sum(name in line for line in faults) for name in ("a.edf", "junk.edf")] == [1, 1]
    for size in (len(whole) // 3, len(whole)):
        Path("eeg/bed2/a.edf").write_bytes(whole[:size])
        station.wait(2)
    assert [name for name, _ in station.alarms] == ["bed1/a.edf", "bed2/a.edf"]
    station.assert_as_fresh()


def test_silence_does_not_look_like_calm(station):
    off = signal_of(400)
    off[:, 30 * 128 : 300 * 128] = 0
    stops = Recorder(Path("eeg/bed1/a.edf"), signal_of(400))
    flat = Recorder(Path("eeg/bed2/a.edf"), off)
    station.start()
    troubles = {}
    for second in range(10, 400, 10):
        stops.write_until(min(second, 50) if second < 300 else second)
        flat.write_until(second)
        statuses = station.wait(10)
        troubles[second] = [statuses[bed].trouble for bed in ("bed1", "bed2")]
    assert [troubles[at] for at in (60, 100, 200, 390)] == [
        ["", ""],
        ["stopped", ""],
        ["stopped", "unusable"],
        ["", ""],
    ]
    assert [line.split(" for ")[0] for line in station.said] == [
        "Warning: bed1: no new EEG",
        "Warning: bed2: no usable EEG",
        "bed1: usable EEG is arriving again.",
        "bed2: usable EEG is arriving again.",
    ]


def test_a_restart_goes_on_and_repeats_no_alarm(station, scored):
    growing = Recorder(Path("eeg/a.edf"), signal_of(300, [(20, 60), (250, 280)])).write_until(45)
    station.start()
    station.stop()
    growing.close()
    station.start()
    assert [round(alarm.start, -2) for _, alarm in station.alarms] == [0, 200]
    assert len(scored) == len(set(scored)) == 59
    station.assert_as_fresh()


def test_late_replaced_and_renamed_files_are_taken_in(station):
    for name, at in (("a", 0), ("c", 120)):
        write(Path(f"eeg/{name}.edf"), signal_of(60, [(0, 30)], seed=at), at, person="p")
    station.start()
    write(Path("eeg/b.edf"), signal_of(60, [(40, 60)]), 60, person="p")
    station.wait(15)
    write(Path("eeg/a.edf"), signal_of(60, seed=9), 0, person="p")
    station.wait(40)
    Path("eeg/c.edf").rename("eeg/d.edf")
    station.wait(40)
    station.assert_as_fresh()


def test_a_share_that_drops_out_for_a_while_loses_nothing(station):
    growing = Recorder(Path("eeg/bed1/a.edf"), signal_of(120, [(70, 100)])).write_until(30)
    station.start()
    Path("eeg").rename("away")
    assert [status.trouble for status in station.wait(60).values()] == ["stopped"]
    Path("away").rename("eeg")
    growing.close()
    assert [status.alarms for status in station.wait(3).values()] == [1]
    station.assert_as_fresh()


def test_alarms_are_announced_while_nothing_can_be_stored(station, monkeypatch):
    growing = Recorder(Path("eeg/a.edf"), signal_of(120, [(40, 70)])).write_until(20)
    station.start()

    def no_space(*_):
        raise OSError("No space left on device.")

    with monkeypatch.context() as full:
        full.setattr(Store, "_write", no_space)
        for second in np.arange(30, 100, 10):
            growing.write_until(second)
            station.wait(10)
    assert len(station.alarms) == 1
    assert [line[:29] for line in station.said] == ["Error: nothing can be stored "]
    station.wait(10)
    assert "written again" in station.said[-1]
    assert len(read_detections("found").alarms) == 1
    station.assert_as_fresh()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_the_command_prints_alarms_and_ends_at_ctrl_c(ward_model, tmp_path):
    growing = Recorder(tmp_path / "eeg/bed1/a.edf", signal_of(60, [(20, 50)])).write_until(12)
    words = [sys.executable, "-m", "eegclf", "detect", ward_model, "eeg", "--watch", "--out=found"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "23:57:12" in next(line for line in process.stdout if "2024" in line)
            growing.close()
            assert "bed1/a.edf" in next(line for line in process.stdout if "ALARM" in line)
        finally:
            process.send_signal(signal.SIGINT)
        assert "eegclf review found" in process.stdout.read()
    assert process.returncode == 0
    assert "\tsz\t" in (tmp_path / "found/bed1/a_events.tsv").read_text()


def test_a_bed_s_second_patient_keeps_one_name_as_files_arrive(station):
    station.start()
    for number, person in enumerate(["MRN1", "MRN1", "MRN2", "MRN2"]):
        path = Path(f"eeg/bed/{number}.edf")
        write(path, signal_of(20, seed=number), 20 * number, person=person)
        patients = station.wait(15)
    assert set(patients) == {"bed", "bed (bed/2.edf)"}
    station.assert_as_fresh()


def test_a_file_that_a_table_lists_is_awaited(station):
    write(Path("elsewhere/a.edf"), signal_of(30))
    table = Path("eeg/list.csv")
    table.write_text("file,patient\n../elsewhere/a.edf,Ann\n../elsewhere/b.edf,Bob\n")
    station.start(table)
    assert "b.edf" in station.said[0]
    write(Path("elsewhere/b.edf"), signal_of(60, [(20, 50)]))
    assert list(station.wait(2)) == ["Ann", "Bob"]
    assert [alarm.patient for _, alarm in station.alarms] == ["Bob"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_links_that_lead_nowhere_hide_no_new_file(station):
    for name in "abcdefgh":
        Path("eeg", name).symlink_to(name)
    station.start()
    for bed in ("bed1", "bed2", "bed3"):
        write(Path(f"eeg/{bed}/a.edf"), signal_of(10))
    assert list(station.wait(2)) == ["bed1", "bed2", "bed3"]


def test_a_bed_that_never_delivers_has_a_line(station):
    Recorder(Path("eeg/bed1/a.edf"), signal_of(30)).write_until(0)
    station.start()
    assert station.wait(40)["bed1/a.edf"].trouble == "unread"
    assert station.said[0].startswith("Warning: bed1/a.edf: no EEG")
    Path("eeg/bed1/a.edf").unlink()
    assert station.wait(1) == {}


def test_a_recorder_that_died_before_the_start_is_reported(station):
    path = write(Path("eeg/bed1/a.edf"), signal_of(600))
    os.utime(path, (then := time.time() - 300, then))
    assert station.start(settled=True)["bed1"].trouble == "stopped"


def test_the_growing_file_is_followed_after_the_clock_is_set_back(station):
    write(Path("eeg/bed1/a.edf"), signal_of(30), 3600)
    station.start()
    growing = Recorder(Path("eeg/bed1/b.edf"), signal_of(60))
    for second in (20, 40):
        growing.write_until(second)
        status = station.wait(3)["bed1"]
    assert status.last_eeg == "2024-03-01 23:57:40"


def test_an_alarm_names_the_bed_that_its_patient_is_in_now(station):
    write(Path("eeg/bed1/a.edf"), signal_of(30), person="ann")
    write(Path("eeg/bed3/a.edf"), signal_of(30), person="bob")
    station.start()
    write(Path("eeg/bed2/a.edf"), signal_of(60, [(20, 50)]), 100, person="ann")
    write(Path("eeg/bed1/b.edf"), signal_of(30), 100, person="cy")
    station.wait(3)
    assert [alarm.patient for _, alarm in station.alarms] == ["bed2"]
