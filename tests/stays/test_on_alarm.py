"""`--on-alarm` hears of each alarm once, whatever happens to the command, the disk or eegclf."""

import json
import os
import resource
import signal
import sqlite3
import sys
import threading
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import eegclf
from eegclf.detector import _announcer
from eegclf.models import read_detections
from tests.models.synthetic import FOCUS, eeg
from tests.stays.ward import Recorder, assert_equal_folders, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs sh and fork")

LOG = "sh -c 'cat >> heard'"
THREE = eeg(400, [(20, 40), (170, 190), (340, 360)], sfreq=128, seed=1)


@pytest.fixture
def detect(ward_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(on_alarm=LOG, out="found", **options):
        return eegclf.detect("eeg", ward_model, out=out, on_alarm=on_alarm, jobs=1, **options)

    return run


def heard():
    lines = Path("heard").read_text().splitlines() if Path("heard").exists() else []
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


def starts():
    return [alarm["start"] for alarm in heard()]


def test_each_alarm_is_heard_once_as_it_appears(detect):
    growing = Recorder(Path("eeg/a.edf"), THREE).write_until(32)
    detect()
    [first] = heard()
    assert (first["file"], first["path"]) == ("a.edf", str(growing.path.absolute()))
    assert first["clock"].startswith("2024-03-01 23:57:")
    assert set(first["channels"]) & set(FOCUS)
    growing.write_until(200)
    detect()
    growing.close()
    expected = sorted(detect().alarms["start"])
    growing.path.rename("eeg/renamed.edf")
    detect()
    detect(overwrite=True)
    assert len(expected) == 3
    assert starts() == expected


def test_a_file_s_name_reaches_it_only_as_json(detect):
    name = "$(touch taken); `touch taken` \"'\n.edf"
    write(Path("eeg", name), THREE[:, : 60 * 128])
    detect("sh -c 'cat >> heard; echo \"$@\" > words' sh")
    assert [alarm["file"] for alarm in heard()] == [name]
    assert Path("words").read_text().strip() == ""
    assert not list(Path().rglob("taken"))


@pytest.mark.parametrize(("command", "fault"), [("false", "status 1"), ("sleep 60", "stopped")])
def test_alarms_stay_due_if_it_fails_or_hangs(detect, monkeypatch, command, fault):
    monkeypatch.setattr(_announcer, "_LONGEST_S", 0.2)
    write(Path("eeg/a.edf"), THREE)
    said = []
    with pytest.raises(ChildProcessError, match="3 alarms"):
        detect(command, notify=said.append)
    assert [fault in line for line in said] == [True] * 3
    monkeypatch.setattr(_announcer, "_LONGEST_S", 60)
    assert len(read_detections("found").alarms) == 3
    assert sorted(detect().alarms["start"]) == starts()


def test_a_command_that_is_no_program_is_refused_before_any_work(detect):
    with pytest.raises(eegclf.InputError, match="no program"):
        detect("page-the-nurse --now")
    assert not Path("found").exists()


def in_a_child(work):
    child = get_context("fork").Process(target=work)
    child.start()
    child.join()
    return child.exitcode


def dying_at_call(number, work):
    """SIGKILL at that call into SQLite or the file system, from any thread."""
    calls = iter(range(10**9))

    def count(frame, event, function):
        owner = getattr(function, "__self__", None)
        lasting = isinstance(owner, sqlite3.Connection) or function in (os.replace, os.waitpid)
        if event in ("c_call", "c_return") and lasting and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def run():
        threading.setprofile(count)
        sys.setprofile(count)
        work()

    return run


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
def test_kills_lose_no_alarm_and_repeat_at_most_one_each(detect, seed):
    random = np.random.default_rng(seed)
    growing = Recorder(Path("eeg/a.edf"), THREE).write_until(10)
    detect()
    kills = 0
    for second in (60, 400):
        growing.write_until(second)
        while in_a_child(dying_at_call(random.integers(20, 160), detect)) == -signal.SIGKILL:
            kills += 1
            assert read_detections("found")["a.edf"].duration in (10, 60, second)
    expected = sorted(detect().alarms["start"])
    assert sorted(set(starts())) == expected
    assert len(expected) == 3 <= len(starts()) <= 3 + kills
    detect(None, out="fresh")
    assert_equal_folders(Path("found"), Path("fresh"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("room", [0, 3000, 40000])
def test_a_full_disk_is_named_and_costs_nothing(detect, room):
    growing = Recorder(Path("eeg/a.edf"), THREE).write_until(60)
    before = detect().alarms
    growing.close()

    def on_a_full_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(OSError, match=r"found.detection\.sqlite.*free space"):
            detect()

    assert in_a_child(on_a_full_disk) == 0
    assert read_detections("found").alarms.equals(before)
    assert sorted(detect().alarms["start"]) == starts()


def test_another_recording_under_the_same_name_has_new_alarms(detect):
    for seed in (1, 2):
        write(Path("eeg/current.edf"), eeg(60, [(20, 40)], sfreq=128, seed=seed), None)
        detect()
    assert len(heard()) == 2
    write(Path("eeg/current.edf"), eeg(60, [(20, 40)], sfreq=128, seed=2), 500)
    detect()
    assert len(heard()) == 2


def test_two_people_in_one_folder_never_share_a_name(detect):
    for name in ("m", "b"):
        write(Path(f"eeg/{name}.edf"), THREE[:, : 60 * 128], person=name)
        write(Path(f"eeg/{name}2.edf"), THREE[:, 60 * 128 : 80 * 128], 60, person=name)
        detect()
    assert len({alarm["patient"] for alarm in heard()}) == 2
