"""The command line against that of release 1.0.0. Both must give a model the same scores."""

import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import pandas as pd
from numpy.testing import assert_allclose

from speed.inputs import LONG_HOURS, SHORT_HOURS, cohort, recording
from speed.timing import Row, race

ROOT = Path(__file__).parents[2]
RELEASE_COMMIT = "54640898eb8c999a171873bbd14fda5f8807ca3e"

# In one process, since start-up varies by more than an hour of EEG takes.
_LONG_LESS_SHORT = """
import sys, tempfile, time
from eegclf.cli import main

def seconds(path):
    out = tempfile.mkdtemp(dir=".")
    sys.argv[1:] = ["detect", *model, path, "--out", out, "--jobs", "1"]
    start = time.process_time()
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
    return time.process_time() - start

short, long, *model = sys.argv[1:]
seconds(long)
print(seconds(long) - seconds(short))
"""


@dataclass(frozen=True)
class Checkout:
    """A folder that holds the package `eegclf`."""

    folder: Path
    scratch: Path

    def python(self, *arguments: object) -> str:
        """What Python prints. Every call has an empty feature cache."""
        settings = {"PYTHONPATH": str(self.folder), "EEGCLF_CACHE": mkdtemp(dir=self.scratch)}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.scratch, env=os.environ | settings, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"eegclf in {self.folder} failed:\n{done.stderr}")
        return done.stdout

    def command(self, *arguments: object) -> Path:
        """Run a command on one core, and give its `--out`."""
        out = Path(mkdtemp(dir=self.scratch), "out")
        self.python("-m", "eegclf", *arguments, "--out", out, "--jobs", 1)
        return out

    def hour_seconds(self, *model: Path) -> float:
        """The CPU seconds that `detect` takes for each further hour."""
        paths = recording(self.scratch, SHORT_HOURS), recording(self.scratch, LONG_HOURS)
        printed = self.python("-c", _LONG_LESS_SHORT, *paths, *model)
        return float(printed.split()[-1]) / (LONG_HOURS - SHORT_HOURS)


def checkouts(release: Path | None, scratch: Path) -> tuple[Checkout, Checkout]:
    """This checkout, and release 1.0.0: from git, unless its folder is given."""
    if release is None:
        release, archive = scratch / "release", scratch / "release.zip"
        export = ["git", "archive", "--output", archive, RELEASE_COMMIT, "eegclf"]
        if subprocess.run(export, cwd=ROOT).returncode:
            sys.exit("Release 1.0.0 is not in this repository. Give its folder with --release.")
        shutil.unpack_archive(archive, release)
    old = Checkout(release.resolve(), scratch)
    if old.python("-m", "eegclf", "--version").split()[-1] != "1.0.0":
        sys.exit(f"{release} does not hold release 1.0.0.")
    return Checkout(ROOT, scratch), old


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def against_release(new: Checkout, old: Checkout) -> Iterator[Row]:
    """Whole commands. `detect` is given the `default` model that the release trained."""
    data, both, peer = cohort(new.scratch), (new, old), "release 1.0.0"
    model = old.command("train", data)

    runners = [partial(one.command, "detect", model, recording(new.scratch, 1 / 6)) for one in both]
    _, folders = race(*runners, rounds=1)  # Python and Numba fill their caches.
    assert_allclose(*(pd.read_csv(out / "windows.csv")["score"] for out in folders), atol=1e-3)
    (own, other), _ = race(*runners, rounds=5, clock=_children_seconds)
    yield Row("`detect` on a 10-minute file, start-up included", peer, other, own)

    rounds = [
        (new.hour_seconds(model), new.hour_seconds(), old.hour_seconds(model)) for _ in range(3)
    ]
    own, bundled, other = map(median, zip(*rounds, strict=True))
    yield Row("`detect` with `default`, each further hour", peer, other, own)
    yield Row(
        "`detect` with the bundled model, each further hour", f"`default` in {peer}", other, bundled
    )

    runners = [partial(one.command, "run", data) for one in both]
    (own, other), _ = race(*runners, rounds=1, clock=_children_seconds)
    yield Row("`run` with `default`, both schemes, cold cache", peer, other, own, "4 x 6 hours")
