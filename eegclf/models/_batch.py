"""A detector run over files and folders, into a detection folder of SzCORE tables."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from eegclf import __version__
from eegclf._core.files import require_empty, require_writable, write_text
from eegclf._core.messages import Progress, printable, silent, some
from eegclf._core.parallel import count_jobs, run_tasks, workers
from eegclf._core.tables import write_csv
from eegclf.datasets import events_path, open_recordings
from eegclf.errors import InputError
from eegclf.models._detector import Detection, Detector
from eegclf.models._model import split_steps
from eegclf.recordings import ReadOptions, Recording

WINDOWS = "windows.csv"
MANIFEST = "detection.json"

_BYTES_DIGESTED = 2**16
# Less EEG than this is scored before worker processes would have started.
_SECONDS_WORTH_A_PROCESS = 7200
_DILUTED = (
    "Over a tenth of the time is gaps or was not scored. `eegclf score` counts that time too, so "
    "its false alarms a day will be too low."
)


@dataclass(frozen=True)
class DetectionFolder:
    """Each recording's detection by its name in `windows.csv`, and why others were skipped."""

    detector: Detector
    detections: dict[str, Detection]
    skipped: tuple[str, ...]

    @property
    def simulated(self) -> bool:
        """Whether any recording, or any training recording, was simulated."""
        return any(found.simulated for found in self.detections.values())

    def file_notes(self) -> list[str]:
        """The remarks on recordings, each once, with the files that it is about."""
        files = defaultdict(list)
        for file, found in self.detections.items():
            for note in found.notes:
                files[note].append(file)
            if found.duration - found.scored_s > max(0.1 * found.duration, self.detector.window):
                files[_DILUTED].append(file)
        own = {note: names for note, names in files.items() if note not in self.detector.notes}
        return [f"{some(names, most=2)}: {note}" for note, names in own.items()]


def detect_files(
    model_file: Path,
    data: Sequence[Path],
    out: Path,
    *,
    rename: dict[str, str] | None = None,
    unit: str | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> DetectionFolder:
    """Write an events table for each recording, `windows.csv` and `detection.json` into `out`.

    Every file is checked first, and nothing is written if one cannot be used, unless `skip_bad`.
    """
    detector = Detector.load(model_file)
    options = ReadOptions(detector.channels, rename or {}, unit)
    inputs, problems = open_recordings(data, options, detector._pairs_of, progress)
    _refuse(problems, _collisions(inputs), skip_bad=skip_bad and bool(inputs))
    identity = _identity(model_file, inputs, options)
    _claim_folder(out, identity)
    detections = {}
    for file, outcome in _detect_all(detector, inputs, count_jobs(jobs), progress):
        if isinstance(outcome, InputError):
            problems.append(str(outcome))
            continue
        table = out / events_path(file)
        table.parent.mkdir(parents=True, exist_ok=True)
        outcome.write_events(table)
        detections[printable(file)] = outcome
    _refuse(problems, [], skip_bad=skip_bad and bool(detections))
    batch = DetectionFolder(detector, dict(sorted(detections.items())), tuple(problems))
    write_csv(_window_table(batch), out / WINDOWS)
    _write_manifest(out, {"identity": identity, "finished": True, **_summary(batch)})
    return batch


def _collisions(inputs: dict[str, Recording]) -> list[str]:
    # Names that differ only in case are one file on Windows and macOS.
    claims = defaultdict(list)
    for file in inputs:
        claims[str(events_path(file)).casefold()].append(file)
    return [
        f"{' and '.join(inputs[file].name for file in group)} would share the table "
        f"{events_path(group[0])}. Rename one, or detect them into different folders."
        for group in claims.values()
        if len(group) > 1
    ]


def _refuse(problems: list[str], collisions: list[str], *, skip_bad: bool) -> None:
    faults = ([] if skip_bad else problems) + collisions
    if len(faults) == 1:
        raise InputError(faults[0])
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults)
        way_out = "\nWith `skip_bad=True`, the files that can be used are scored." * bool(problems)
        raise InputError(f"{len(faults)} problems:{listed}{way_out}")


def _detect_all(
    detector: Detector, inputs: dict[str, Recording], jobs: int, progress: Progress
) -> Iterator[tuple[str, Detection | InputError]]:
    """Recordings go to processes, longest first; cores left over go to the classifier's threads."""
    seconds = sum(recording.duration for recording in inputs.values())
    processes = max(1, min(jobs, len(inputs), int(seconds // _SECONDS_WORTH_A_PROCESS)))
    last = split_steps(detector.classifier)[1]
    if hasattr(last, "n_jobs"):
        last.n_jobs = jobs // processes
    inner = progress if len(inputs) == 1 else silent
    ordered = sorted(inputs, key=lambda file: -inputs[file].duration)

    def make_task(file: str) -> Callable[[], Detection | InputError]:
        return partial(_detect_one, detector, inputs[file], inner)

    with workers(processes):
        yield from run_tasks("Recordings", make_task, ordered, progress)


def _detect_one(
    detector: Detector, recording: Recording, progress: Progress
) -> Detection | InputError:
    """A file can prove unreadable after its header has passed; the others still get their turn."""
    try:
        return detector.detect(recording, progress=progress)
    except InputError as error:
        return error


def _window_table(batch: DetectionFolder) -> pd.DataFrame:
    tables = [
        found.windows.assign(simulated=found.simulated) for found in batch.detections.values()
    ]
    table = pd.concat(tables, keys=list(batch.detections), names=["file", None])
    flags = dict.fromkeys(("alarm", "usable", "simulated"), "int8")
    return table.reset_index("file").astype({"file": "category", **flags})


def _summary(batch: DetectionFolder) -> dict[str, object]:
    recordings = [
        {
            "file": file,
            "table": events_path(file).as_posix(),
            "duration": found.duration,
            "scored_s": found.scored_s,
            "events": found.events,
            "simulated": found.simulated,
            "notes": found.notes,
        }
        for file, found in batch.detections.items()
    ]
    return {
        "model": batch.detector.model.name,
        "model_notes": batch.detector.notes,
        "simulated": batch.simulated,
        "recordings": recordings,
        "skipped": batch.skipped,
    }


def _identity(model_file: Path, inputs: dict[str, Recording], options: ReadOptions) -> str:
    """A digest of the model, the options, and each file's name, size, start and end."""
    with model_file.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr((sorted(options.rename.items()), options.unit)).encode())
    for name in sorted(inputs):
        for path in inputs[name].files:
            size = path.stat().st_size
            with path.open("rb") as file:
                digest.update(os.fsencode(f"{name} {size}") + file.read(_BYTES_DIGESTED))
                file.seek(max(0, size - _BYTES_DIGESTED))
                digest.update(file.read())
    return digest.hexdigest()


def _claim_folder(out: Path, identity: str) -> None:
    """Make `out` this detection's, so that the same command can finish an interrupted one."""
    try:
        found = json.loads((out / MANIFEST).read_bytes())["identity"]
    except (OSError, ValueError, TypeError, KeyError):
        found = None
    require_writable(out)
    if found != identity:
        require_empty(
            out, "other files" if found is None else "the output of another model or data"
        )
    out.mkdir(parents=True, exist_ok=True)
    _write_manifest(out, {"identity": identity, "finished": False})


def _write_manifest(out: Path, facts: dict[str, object]) -> None:
    manifest = {"format_version": 1, "eegclf": __version__, **facts}
    write_text(out / MANIFEST, json.dumps(manifest, indent=1) + "\n")
