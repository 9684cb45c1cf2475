"""What following patients costs, with the bundled model on one core.

    python benchmarks/ward.py SCRATCH month beds week

`month` is one more hour with 30 days in the folder, against one in an empty folder; SCRATCH keeps
its 28 GB between calls. `beds` watches 50 growing files for three minutes. `week` watches one
patient's hourly files as fast as they can be written.
"""

import argparse
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil

from eegclf.alarms._folder import read_detections  # `eegclf.models` would add scikit-learn.
from eegclf.datasets import simulate
from eegclf.detector._job import DetectionJob
from eegclf.detector._watch import Watch

ADMITTED = datetime(2024, 3, 1)
HOUR = 3600


class Source:
    """A simulated hour at 256 Hz, which can be written again under any start."""

    def __init__(self, scratch: Path) -> None:
        if not (scratch / "source").exists():
            simulate(scratch / "source", patients=1, hours=1, session_hours=1, seed=3)
        self.bytes = next((scratch / "source").rglob("*.edf")).read_bytes()
        self.header = int(self.bytes[184:192])
        self.record = (len(self.bytes) - self.header) // HOUR

    def begin(self, path: Path, hour: int, *, growing: bool, seconds: int = HOUR) -> Path:
        start, header = ADMITTED + timedelta(hours=hour), bytearray(self.bytes[: self.header])
        header[8:88] = f"{path.parent.name} X X X".ljust(80).encode()
        header[88:168] = f"Startdate {start:%d-%b-%Y} X X X".upper().ljust(80).encode()
        header[168:184] = f"{start:%d.%m.%y%H.%M.%S}".encode()
        header[236:244] = f"{-1 if growing else seconds:<8}".encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header)
        return path

    def add(self, path: Path, first: int, stop: int) -> None:
        with path.open("ab") as file:
            file.write(
                memoryview(self.bytes)[self.header :][first * self.record : stop * self.record]
            )

    def write(self, folder: Path, hour: int, seconds: int = HOUR) -> None:
        path = self.begin(folder / f"{hour:04}.edf", hour, growing=False, seconds=seconds)
        self.add(path, 0, seconds)


def command(folder: Path, *flags: str) -> list[str]:
    words = ["detect", str(folder / "eeg"), "--out", str(folder / "found"), "--jobs", "1"]
    return [sys.executable, "-m", "eegclf", *words, *flags]


def cpu_of(words: list[str]) -> float:
    before = sum(os.times()[2:4])
    subprocess.run(words, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def month(source: Source, scratch: Path) -> None:
    full, empty = scratch / "month", scratch / "empty"
    hours = len(list(full.glob("eeg/bed/*.edf")))
    for hour in range(hours, hours := max(hours, 30 * 24)):
        source.write(full / "eeg/bed", hour)
    cpu_of(command(full))
    pairs = []
    for hour in range(hours, hours + 5):
        shutil.rmtree(empty, ignore_errors=True)
        for folder in (full, empty):
            source.write(folder / "eeg/bed", hour)
        time.sleep(3)
        pairs.append([cpu_of(command(folder)) for folder in (full, empty)])
    with_month, without = np.median(pairs, axis=0)
    print(f"One more hour: {with_month:.2f} s after {hours} hours, and {without:.2f} s in an")
    print(f"empty folder, of CPU time for the whole command: {with_month / without:.2f}x")


def beds(source: Source, scratch: Path, number: int = 50, seconds: int = 180) -> None:
    folder = scratch / "beds"
    for part in (folder, scratch / "one"):
        shutil.rmtree(part, ignore_errors=True)
    source.write(scratch / "one/eeg/bed", 0)
    cpu_of(command(scratch / "one"))
    [whole] = read_detections(scratch / "one/found").values()
    raised = round(whole.alarms["start"].max() + whole.window)
    # Each bed comes to the hour's last alarm at another moment.
    ahead = {f"bed{bed}": raised - 40 - bed * (seconds - 50) // number for bed in range(number)}
    paths = {bed: source.begin(folder / f"eeg/{bed}/a.edf", 0, growing=True) for bed in ahead}
    for bed, path in paths.items():
        source.add(path, 0, ahead[bed])
    cpu_of(command(folder))
    written, heard = {}, {}
    with subprocess.Popen(command(folder, "--watch"), stdout=subprocess.PIPE, text=True) as watch:

        def listen() -> None:
            for line in watch.stdout:
                if line.startswith("ALARM"):
                    heard[line.split()[1].rstrip(",")] = time.monotonic()

        (listener := threading.Thread(target=listen)).start()
        process, began = psutil.Process(watch.pid), time.monotonic()
        for second in range(seconds):
            if second == 20:
                before = sum(process.cpu_times()[:2])
            for bed, path in paths.items():
                source.add(path, ahead[bed] + second, ahead[bed] + second + 1)
                if ahead[bed] + second + 1 == raised:
                    written[bed] = time.monotonic()
            time.sleep(max(began + second + 1 - time.monotonic(), 0))
        share = (sum(process.cpu_times()[:2]) - before) / (seconds - 20)
        memory = process.memory_info().rss / 1e6
        watch.send_signal(signal.SIGINT)
        listener.join()
    late = [heard[bed] - written[bed] for bed in written]
    print(f"{number} patients: {share:.0%} of a core and {memory:.0f} MB. Their {len(late)} alarms")
    print(f"came a median of {np.median(late):.1f} s after the samples, at most {max(late):.1f} s")


def week(source: Source, scratch: Path) -> None:
    folder, now, memory = scratch / "week", [0.0], []
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "eeg").mkdir(parents=True)
    job = DetectionJob(
        folder / "eeg", None, folder / "found", (), None, None, None, print, overwrite=False
    )
    with job.claimed():
        watch = Watch(job, lambda *_: None, lambda: now[0])
        for hour in range(7 * 24):
            path = source.begin(folder / f"eeg/bed/{hour:04}.edf", hour, growing=True)
            for first in range(0, HOUR, 300):
                source.add(path, first, first + 300)
                now[0] += 300
                watch.step()
                watch._wait_for_backlog()  # Real time would leave it the minutes to do so.
            if hour % 24 == 23:
                gc.collect()
                memory.append(f"{psutil.Process().memory_info().rss / 1e6:.0f}")
        watch.close()
    scored_h = sum(one.scored_s for one in read_detections(folder / "found").values()) / HOUR
    print(f"Memory after each day, with {scored_h:.0f} hours scored: {', '.join(memory)} MB")
    shutil.rmtree(folder)


def main() -> None:
    parts = {part.__name__: part for part in (month, beds, week)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    for name in arguments.parts:
        parts[name](Source(arguments.scratch), arguments.scratch)


if __name__ == "__main__":
    main()
