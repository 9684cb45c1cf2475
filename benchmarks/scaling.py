"""How time and memory grow with hours of EEG, on simulated cohorts.

    python benchmarks/scaling.py SCRATCH {growth,day,cohort,patients}... [--patients N] [--hours H]

With `--against TREE`, `cohort` also runs the release in that source tree, for their ratio.
SCRATCH keeps the simulated EEG between calls: 35 MB an hour. Every run starts with an empty cache.
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from eegclf.datasets import simulate

# As in CHB-MIT: 198 seizures in 980 hours.
SEIZURES_PER_HOUR = 0.2
OWN_TREE = Path(__file__).resolve().parents[1]
START_UP = ["-c", "import eegclf.experiments, eegclf.cli._closing, eegclf.datasets"]


@dataclass(frozen=True)
class Usage:
    """Seconds by the clock, and the peak of resident memory summed over all processes."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def measure(arguments: list[object], cache: Path, tree: Path = OWN_TREE) -> Usage:
    environment = os.environ | {"EEGCLF_CACHE": str(cache), "PYTHONPATH": str(tree)}
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-P", *map(str, arguments)], env=environment, stdout=sys.stderr
    )
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.perf_counter() - began, peak / 1e6)


def eegclf(work: Path, *arguments: object, tree: Path = OWN_TREE) -> Usage:
    return measure(["-m", "eegclf", *arguments], work / "cache", tree)


def cohort_of(scratch: Path, patients: int, hours: float, session_hours: float = 1.0) -> Path:
    folder = scratch / f"{patients}x{hours:g}h-in-{session_hours:g}h"
    if not (folder / "labels.csv").exists():
        rate = SEIZURES_PER_HOUR
        simulate(
            folder,
            patients=patients,
            hours=hours,
            session_hours=session_hours,
            seizures_per_hour=rate,
        )
    return folder


def growth(options: argparse.Namespace, work: Path) -> None:
    """`run --model svm-rbf` on 10 and 100 hours of the same patients, and the same run again."""
    firsts = []
    for hours in (2.5, 25):
        own = work / f"{hours}"
        run = [
            "run",
            cohort_of(options.scratch, 4, hours),
            "--model",
            "svm-rbf",
            "--out",
            own / "o",
        ]
        first, again = eegclf(own, *run), eegclf(own, *run)
        start_up = measure([*START_UP], own).seconds
        share = (again.seconds - start_up) / (first.seconds - start_up)
        print(f"{4 * hours:g} h: {first}; repeated: {again}, {share:.1%} without start-up")
        firsts.append(first)
    small, large = firsts
    time_ratio, memory_ratio = large.seconds / small.seconds, large.megabytes / small.megabytes
    print(f"10 times the hours: {time_ratio:.1f} times the time, {memory_ratio:.2f} the memory")


def day(options: argparse.Namespace, work: Path) -> None:
    """`detect` on one 24-hour file."""
    recording = next(cohort_of(options.scratch, 1, 24, session_hours=24).rglob("*.edf"))
    for model in ("svm-rbf", "default"):
        eegclf(
            work,
            "train",
            cohort_of(options.scratch, 4, 2.5),
            "--model",
            model,
            "--out",
            work / model,
        )
        usage = eegclf(work, "detect", work / model, recording, "--out", work / f"{model}-events")
        print(f"detect with {model}, 24 h: {usage}")


def cohort(options: argparse.Namespace, work: Path) -> None:
    """`default` under both schemes, on a cohort of CHB-MIT's size unless told otherwise."""
    run = "run", cohort_of(options.scratch, options.patients, options.hours), "--out"
    usage = eegclf(work, *run, work / "o")
    report = (work / "o" / "report.html").stat().st_size / 1e6
    print(f"default, {options.patients} x {options.hours:g} h: {usage}; report {report:.1f} MB")
    if options.against:
        other = eegclf(work / "other", *run, work / "other/o", tree=options.against)
        print(f"The release in {options.against}: {other}; {other.seconds / usage.seconds:.2f}x")


def patients(options: argparse.Namespace, work: Path) -> None:
    """Leaving each patient out, with 17 files of 3 minutes each: 300 patients have 5,100."""
    for n_patients in (30, 120, 300):
        folder, own = options.scratch / f"{n_patients}-short-files", work / str(n_patients)
        if not (folder / "labels.csv").exists():
            simulate(folder, patients=n_patients, hours=0.85, session_hours=0.05, sfreq=128)
        usage = eegclf(own, "run", folder, "--cv", "cross-patient", "--out", own / "o")
        print(f"{n_patients} patients: {usage}; {usage.seconds / n_patients:.2f} s a patient")


BENCHMARKS = {function.__name__: function for function in (growth, day, cohort, patients)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--patients", type=int, default=23)
    parser.add_argument("--hours", type=float, default=43, help="for each patient")
    parser.add_argument("--against", type=Path, metavar="TREE")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        with TemporaryDirectory(dir=options.scratch) as work:
            BENCHMARKS[name](options, Path(work))


if __name__ == "__main__":
    main()
