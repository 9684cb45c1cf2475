"""Print the table of docs/performance.md."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from speed.commands import cross_validation, day, short_file, streaming
from speed.detection import detection
from speed.distances import alignment, clock_ghz, euclidean, threads, warping
from speed.fitting import fitting
from speed.inputs import load_inputs
from speed.timing import HEADER

PACKAGES = (
    "numba",
    "numpy",
    "dtaidistance",
    "aeon",
    "tslearn",
    "scikit-learn",
    "mne",
    "mne-features",
)


def _tree(text: str) -> Path:
    if not Path(text, "eegclf").is_dir():
        raise argparse.ArgumentTypeError(f"{text} holds no eegclf package")
    return Path(text).resolve()


def main() -> None:
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        parts = {
            "dtw": lambda: warping(load_inputs(scratch)),
            "gak": lambda: alignment(load_inputs(scratch)),
            "euclidean": lambda: euclidean(load_inputs(scratch)),
            "threads": lambda: threads(load_inputs(scratch)),
            "fit": lambda: fitting(scratch),
            "detect": lambda: detection(scratch),
            "day": lambda: day(scratch, options.against),
            "short": lambda: short_file(scratch, options.against),
            "run": lambda: cross_validation(scratch, options.against),
            "stream": lambda: streaming(scratch),
        }
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--only", action="append", choices=parts)
        parser.add_argument(
            "--against", type=_tree, help="another release's tree, for day, short and run"
        )
        options = parser.parse_args()
        os.environ["EEGCLF_CACHE"] = str(scratch / "cache")
        print(f"{platform.machine()}, {os.cpu_count()} cores at {clock_ghz():.2f} GHz")
        print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
        print(f"\n{HEADER}", flush=True)
        for part in options.only or parts:
            for row in parts[part]():
                print(row, flush=True)


if __name__ == "__main__":
    main()
