"""pipelines/live_lsl.py. This process never imports pylsl: only `amplifier.py` may."""

import json
import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import eegclf
from eegclf.recordings import open_recording

SCRIPT = Path(__file__).parents[2] / "pipelines/live_lsl.py"
SFREQ = 250


def gaps(stamps, size=100):
    """The sample before which the script finds each gap, and its length."""
    numbers = np.arange(len(stamps))[:, None]
    chunks = [(numbers[n : n + size], stamps[n : n + size]) for n in range(0, len(stamps), size)]
    pieces = list(runpy.run_path(str(SCRIPT))["pieces"]([*chunks, ([], [])], SFREQ))
    assert np.array_equal(np.vstack([samples for _, samples, _ in pieces]), numbers)
    return {samples[0, 0]: lost for lost, samples, _ in pieces if lost}


@pytest.mark.parametrize("size", [7, 100, 5000])
def test_lost_samples_are_gaps_inside_and_between_chunks(size):
    stamps = 5000 + np.arange(10_000) / SFREQ
    stamps[1234:] += 0.2
    stamps[5000:] += 3600
    assert gaps(stamps, size) == pytest.approx({1234: 0.2, 5000: 3600})


def test_jitter_drift_and_a_sender_that_catches_up_make_no_gap():
    late = np.random.default_rng(0).uniform(0, 0.05, 3000)  # For each chunk of a tenth of a second.
    late[1000:1015] += np.linspace(1.5, 0.1, 15)
    assert gaps(np.arange(75_000) / (SFREQ * 0.999) + late.repeat(25)) == {}


@pytest.fixture
def isolated():
    """The start of a command that runs in a new network namespace, with loopback alone.

    Its own process namespace ends whatever the command leaves behind.
    """
    if not (find_spec("pylsl") and shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs pylsl, and Linux's unshare and ip")
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child"]
    prefix = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    probe = subprocess.run([*prefix, "ip", "-brief", "link"], capture_output=True, text=True)
    if [line.split()[0] for line in probe.stdout.splitlines()] != ["lo"]:
        pytest.skip("cannot make a network namespace with loopback alone")
    return prefix


def test_a_real_outlet_raises_the_alarms_of_its_samples(isolated, simulated_eeg, tmp_path):
    seizure = pd.read_csv(simulated_eeg / "labels.csv").dropna(subset="onset").iloc[0]
    eeg = open_recording(simulated_eeg / seizure["file"])
    samples = eeg.read(seizure["onset"] - 90, seizure["onset"] + 60)
    cut = round(25 * eeg.sfreq)
    stream = eegclf.Detector.bundled().stream(eeg.sfreq, eeg.pairs)
    expected = stream.push(samples[:, :cut]) + stream.gap(7.5) + stream.push(samples[:, cut:])
    assert expected
    times = np.arange(samples.shape[1]) / eeg.sfreq
    times[cut:] += 7.5
    np.savez(
        tmp_path / "sent.npz",
        # The first channel has a pair's name, but its type is ECG.
        labels=[eeg.pairs[0], *eeg.pairs],
        samples=np.vstack([np.zeros(len(times)), samples / 1000]).T.astype("float32", order="C"),
        times=times,
        sfreq=eeg.sfreq,
    )
    amplifier = [sys.executable, Path(__file__).with_name("amplifier.py"), SCRIPT, "sent.npz"]
    ran = subprocess.run(
        [*isolated, *amplifier], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == 0, ran.stderr
    said = json.loads(ran.stdout)
    out, errors, status = said["bed-1"]
    alarms = [json.loads(line) for line in out.splitlines()]
    assert [(alarm["start"], alarm["strength"]) for alarm in alarms] == [
        pytest.approx((alarm.start, alarm.strength), abs=0.01) for alarm in expected
    ]
    assert (status, errors.count("a gap of"), "a gap of 7.5 s" in errors) == (0, 1, True)
    assert "no EEG is arriving" in errors
    assert "Give --scale" in said["bed-2"][1]
    assert "2 streams are amp" in said["amp"][1]
