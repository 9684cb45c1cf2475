"""The entry point for the SzCORE benchmark: one recording in, one table of events out.

    INPUT=sub-01_eeg.edf OUTPUT=sub-01_events.tsv python pipelines/szcore.py

The benchmark's container mounts its recordings at /data and its results at /output. Where INPUT
lies in /data, both names are taken from those folders; elsewhere they are ordinary paths. MODEL
may name a model file. Without it, a file model.eegclf beside this script is used or, lacking one,
the bundled model. TRUST lists the classes of your own that the model may run, with commas.
"""

import os
import re
import sys
from pathlib import Path

from eegclf.errors import InputError
from eegclf.models import Detector

DATA_MOUNT = Path("/data")
OUTPUT_MOUNT = Path("/output")


def named_paths() -> tuple[Path, Path]:
    """The recording and the table that the environment names."""
    if missing := [name for name in ("INPUT", "OUTPUT") if not os.environ.get(name)]:
        raise InputError(f"Set {' and '.join(missing)}: INPUT names the EDF, OUTPUT the table.")
    recording, table = Path(os.environ["INPUT"]), Path(os.environ["OUTPUT"])
    if (DATA_MOUNT / recording).is_relative_to(DATA_MOUNT) and (DATA_MOUNT / recording).exists():
        recording = DATA_MOUNT / recording
        table = OUTPUT_MOUNT / table if OUTPUT_MOUNT.is_dir() else table
    if table.resolve() == recording.resolve():
        raise InputError(f"OUTPUT would replace the recording {recording}. Name another file.")
    return recording, table


def main() -> int:
    """Detect, and return the exit status."""
    try:
        recording, table = named_paths()
        beside = Path(__file__).with_name("model.eegclf")
        model = os.environ.get("MODEL") or (beside if beside.exists() else None)
        trust = os.environ.get("TRUST") or ()
        detector = Detector.load(model, trust=trust) if model else Detector.bundled()
        detection = detector.detect(recording)
    except InputError as error:
        message = re.sub(r'`trust="([^"`]*)"`', r"TRUST=\1", str(error))
        print(f"Error: {message}", file=sys.stderr)
        return 2
    table.parent.mkdir(parents=True, exist_ok=True)
    detection.write_events(table)
    for note in detection.notes:
        print(f"{recording}: {note}", file=sys.stderr)
    print(f"{table}: {len(detection.events)} events{' (SIMULATED)' * detection.simulated}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
