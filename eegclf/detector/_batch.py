"""A detector run over many recordings, with every file checked first."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eegclf._core.checks import check_real
from eegclf._core.files import PathLike
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress, first_few, printable, silent
from eegclf._core.parallel import count_jobs, run_tasks, workers
from eegclf._core.versions import file_sha256
from eegclf.alarms._detection import Detection
from eegclf.alarms._folder import Detections, claim_folder, write_folder
from eegclf.datasets._load import Data, open_recordings
from eegclf.datasets._szcore import events_path
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._adaptation import standing_notes
from eegclf.detector._detector import Detector
from eegclf.detector._foreign import Trust
from eegclf.detector._model import split_steps
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording

_BYTES_DIGESTED = 2**16
# Less EEG than this is scored before worker processes would have started.
_SECONDS_WORTH_A_PROCESS = 7200


def detect(
    data: Data,
    model: Detector | PathLike | None = None,
    *,
    out: PathLike | None = None,
    trust: Trust = (),
    threshold: float | None = None,
    options: ReadOptions | None = None,
    overwrite: bool = False,
    skip_bad: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Detections:
    """Find seizures in recordings, as `eegclf detect` does. Every file is checked first.

    Parameters
    ----------
    data : path or sequence of paths
        Recordings, folders, or label tables that list recordings. No labels are needed.
    model : Detector or path, default=None
        A detector, or its model file. None means `Detector.bundled()`.
    out : path, default=None
        The detection folder to write: new, empty, or holding this same detection.
    trust : str or class, or several of them, default=()
        What a model file may use from outside scikit-learn and eegclf; see `Detector.load`.
    threshold : float, default=None
        Alarm above this score, in place of the model's own threshold.
    options : ReadOptions, default=None
        How the recordings are read. Their `channels` are always the model's.
    overwrite : bool, default=False
        Replace another detection that `out` holds. Other files there, such as a review, stay.
    skip_bad : bool, default=False
        Go on without the files that cannot be used.
    jobs : int, default=None
        The number of cores to use. None means all.
    progress : callable, default=silent
        Called with a task's name, the steps done and the steps in all.

    Returns
    -------
    Detections

    Examples
    --------
    >>> import eegclf
    >>> detector = eegclf.train("eeg", "svm-rbf", patients=["sim01"], jobs=1)
    >>> found = detect("eeg/sim02", detector, out="found", jobs=1)
    >>> list(found)
    ['sim02_01.edf', 'sim02_02.edf', 'sim02_03.edf']
    """
    model_file = None if isinstance(model, Detector) else Path(model or BUNDLED_FILE).absolute()
    detector = (
        model if isinstance(model, Detector) else Detector.load(model or BUNDLED_FILE, trust=trust)
    )
    if threshold is not None:
        check_real("threshold", threshold)
        detector = replace(detector, rule=replace(detector.rule, threshold=float(threshold)))
    options = detector._read_options(replace(options or ReadOptions(), channels=detector.channels))
    cores = count_jobs(jobs)
    given: Any = [data] if isinstance(data, str | os.PathLike) or hasattr(data, "info") else data
    paths = list(given)
    if others := [one for one in paths if not isinstance(one, str | os.PathLike)]:
        raise InputError(
            f"data is paths, not {type(others[0]).__name__}. `Detector.detect` takes an "
            "mne.io.Raw, and `Detector.score` Epochs and arrays."
        )
    if not paths:
        raise InputError("No data is given. Name a recording, a label table or a folder.")
    inputs, problems = open_recordings(paths, options, detector._pairs_of, progress)
    _refuse(problems, _collisions(inputs), skip_bad=skip_bad and bool(inputs))
    folder = None if out is None else Path(out)
    if folder:
        identity = _identity(model_file or detector, threshold, inputs, options)
        claim_folder(folder, identity, inputs, overwrite=overwrite)
    recordings = {}
    for file, outcome in _detect_all(detector, inputs, cores, progress):
        if isinstance(outcome, InputError):
            problems.append(str(outcome))
            continue
        # A worker process may have another working folder.
        path = inputs[file].path
        recordings[file] = replace(outcome, path=path and path.absolute())
        if folder:
            (folder / events_path(file)).parent.mkdir(parents=True, exist_ok=True)
            outcome.write_events(folder / events_path(file))
    _refuse(problems, [], skip_bad=skip_bad and bool(recordings))
    found = Detections(
        recordings={printable(file): recordings[file] for file in sorted(recordings)},
        model=detector.model.name,
        model_notes=standing_notes(detector, new_threshold=threshold is not None),
        skipped=tuple(problems),
        options=options,
        model_file=model_file,
        model_digest=file_sha256(model_file) if model_file else "",
    )
    if folder:
        write_folder(found, sorted(recordings), folder, identity)
    return found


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
        listed = "".join(f"\n  {fault}" for fault in first_few(faults, most=20))
        way_out = "\nWith `skip_bad=True`, the files that can be used are scored." * bool(problems)
        raise InputError(f"{len(faults)} problems:{listed}{way_out}")


def _detect_all(
    detector: Detector, inputs: dict[str, Recording], jobs: int, progress: Progress
) -> Iterator[tuple[str, Detection | InputError]]:
    """Recordings go to processes, longest first; cores left over go to the classifier's threads."""
    seconds = sum(recording.duration for recording in inputs.values())
    processes = max(1, min(jobs, len(inputs), int(seconds // _SECONDS_WORTH_A_PROCESS)))
    detector = replace(detector, classifier=deepcopy(detector.classifier))
    last = split_steps(detector.classifier)[1]
    if hasattr(last, "n_jobs"):
        last.n_jobs = jobs // processes
    inner, outer = (progress, silent) if len(inputs) == 1 else (silent, progress)
    ordered = sorted(inputs, key=lambda file: -inputs[file].duration)

    def make_task(file: str) -> Callable[[], Detection | InputError]:
        return partial(_detect_one, detector, inputs[file], inner)

    with workers(processes):
        yield from run_tasks("Recordings", make_task, ordered, outer)


def _detect_one(
    detector: Detector, recording: Recording, progress: Progress
) -> Detection | InputError:
    """A file can prove unreadable after its header has passed; the others still get their turn."""
    try:
        return detector.detect(recording, progress=progress)
    except InputError as error:
        return error


def _identity(
    model: Path | Detector,
    threshold: float | None,
    inputs: dict[str, Recording],
    options: ReadOptions,
) -> str:
    """A digest of the model, the options, and each file's name, size, start and end."""
    if isinstance(model, Path):
        with model.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256")
    else:
        scoring = (model.model.features, model.classifier, model.rule, model.window, model.step)
        digest = hashlib.sha256(fingerprint(scoring, model.pairs).encode())
    # Without a threshold or pairs, this is what 1.0.0 digested: its commands can be repeated.
    settings = (
        sorted(options.rename.items()),
        options.unit,
        *[threshold] * (threshold is not None),
        *options.pairs,
    )
    digest.update(repr(settings).encode())
    for name in sorted(inputs):
        for path in inputs[name].files:
            size = path.stat().st_size
            with path.open("rb") as file:
                digest.update(os.fsencode(f"{name} {size}") + file.read(_BYTES_DIGESTED))
                file.seek(max(0, size - _BYTES_DIGESTED))
                digest.update(file.read())
    return digest.hexdigest()
