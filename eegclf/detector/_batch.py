"""A detector run over many recordings, with every file checked first."""

import os
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from eegclf._core.checks import check_real
from eegclf._core.files import PathLike
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress, first_few, printable, silent
from eegclf._core.parallel import count_jobs, run_tasks, workers
from eegclf._core.versions import file_sha256
from eegclf.alarms._detection import Detection
from eegclf.alarms._folder import Detections, claim_folder, write_folder
from eegclf.datasets import Entry
from eegclf.datasets._load import Data
from eegclf.datasets._szcore import events_path
from eegclf.datasets._unlabelled import open_recordings
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._adaptation import standing_notes
from eegclf.detector._detector import Detector
from eegclf.detector._engine import (
    JudgedStay,
    Scored,
    detections,
    judge_stay,
    peak_channels,
    score_file,
    stay_windows,
)
from eegclf.detector._foreign import Trust
from eegclf.detector._model import split_steps
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from eegclf.recordings._stay import Stay, find_stays

# Less EEG than this is scored before worker processes would have started.
_SECONDS_WORTH_A_PROCESS = 7200
_ALARMS_A_TASK = 8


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

    A patient's files are one stay: windows, the background and alarms run from one to the next.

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
    skip_bad, jobs, progress
        As for `train`.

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
    model_digest = file_sha256(model_file) if model_file else ""
    folder = None if out is None else Path(out)
    if folder:
        identity = _command_digest(detector, model_digest, inputs, options)
        claim_folder(folder, identity, inputs, overwrite=overwrite)
    recordings = _detect_all(detector, inputs, cores, problems, progress)
    _refuse(problems, [], skip_bad=skip_bad and bool(recordings))
    found = Detections(
        recordings={printable(file): own for file, own in recordings.items()},
        model=detector.model.name,
        model_notes=standing_notes(detector, new_threshold=threshold is not None),
        skipped=tuple(problems),
        options=options,
        model_file=model_file,
        model_digest=model_digest,
        folder=folder,
    )
    if folder:
        write_folder(found, list(recordings), folder, identity)
    return found


def _collisions(inputs: dict[str, Entry]) -> list[str]:
    # Names that differ only in case are one file on Windows and macOS.
    claims = defaultdict(list)
    for file in inputs:
        claims[str(events_path(file)).casefold()].append(file)
    return [
        f"{' and '.join(inputs[file].recording.name for file in group)} would share the table "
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
    detector: Detector, inputs: dict[str, Entry], jobs: int, problems: list[str], progress: Progress
) -> dict[str, Detection]:
    """Each file's detection. One that proves unreadable adds to `problems`, and leaves a gap."""
    seconds = sum(entry.recording.duration for entry in inputs.values())
    processes = max(1, min(jobs, len(inputs), int(seconds // _SECONDS_WORTH_A_PROCESS)))
    # Cores that no process needs go to the classifier's threads.
    detector = replace(detector, classifier=deepcopy(detector.classifier))
    last = split_steps(detector.classifier)[1]
    if hasattr(last, "n_jobs"):
        last.n_jobs = jobs // processes
    found: dict[str, Detection] = {}
    pending = list(inputs)
    with workers(processes):
        while pending:
            names, stays = pending, find_stays([inputs[name] for name in pending])
            pending, judged = [], []
            for stay, tables, scored in _score_stays(detector, stays, progress):
                if failed := _unreadable(stay, scored):
                    problems += [str(scored[index]) for index in failed]
                    pending += [names[n] for at, n in enumerate(stay.members) if at not in failed]
                else:
                    judged.append(judge_stay(detector, stay, tables, scored))
            for one, channels in zip(judged, _explain(detector, judged, progress), strict=True):
                files, number = (names[at] for at in one.stay.members), len(found)
                for file, own in zip(files, detections(detector, one, channels), strict=True):
                    found[file] = replace(own, stay=number)
    return {
        name: replace(found[name], notes=(*entry.notes, *found[name].notes))
        for name, entry in inputs.items()
        if name in found
    }


def _score_stays(
    detector: Detector, stays: list[Stay], progress: Progress
) -> list[tuple[Stay, list[pd.DataFrame], list[Any]]]:
    """Each stay with its files' windows, and their `Scored` or the error that came instead."""
    tables = {stay: stay_windows(detector, stay) for stay in stays}
    files = [(stay, index) for stay in stays for index in range(len(stay.members))]
    files.sort(key=lambda file: -len(tables[file[0]][file[1]]))
    inner, outer = (progress, silent) if len(files) == 1 else (silent, progress)

    def make_task(file: tuple[Stay, int]) -> Callable[[], Scored | InputError]:
        stay, index = file
        starts = tables[stay][index]["start"].to_numpy()
        return partial(_score, detector, stay.continued(index, detector.window), starts, inner)

    done = dict(run_tasks("Recordings", make_task, files, outer))
    return [(s, own, [done[s, index] for index in range(len(own))]) for s, own in tables.items()]


def _score(*arguments: Any) -> Scored | InputError:
    try:
        return score_file(*arguments)
    except InputError as error:
        return error


def _unreadable(stay: Stay, scored: list[Scored | InputError]) -> list[int]:
    """The files that failed, but for those that may only have failed to read on into the next."""
    failed = [index for index, own in enumerate(scored) if isinstance(own, InputError)]
    return [index for index in failed if not (index + 1 in failed and stay.touches(index + 1))]


def _explain(
    detector: Detector, judged: list[JudgedStay], progress: Progress
) -> list[list[tuple[str, ...]]]:
    """The leading channels of each stay's alarms."""
    alarms = [(number, alarm) for number, one in enumerate(judged) for alarm in one.alarms]

    def make_task(first: int) -> Callable[[], list[tuple[str, ...]]]:
        own = alarms[first : first + _ALARMS_A_TASK]
        return partial(
            peak_channels, detector, [judged[n].peak(a, detector.window) for n, a in own]
        )

    tasks = range(0, len(alarms), _ALARMS_A_TASK)
    done = dict(run_tasks("Explaining alarms", make_task, tasks, progress))
    channels = (leading for first in tasks for leading in done[first])
    return [list(islice(channels, len(one.alarms))) for one in judged]


def _command_digest(
    detector: Detector, model_digest: str, inputs: dict[str, Entry], options: ReadOptions
) -> str:
    """Changes with the model, the options, and any file's name or identity."""
    scoring = (detector.model.features, detector.classifier, detector.window, detector.step)
    files = [(name, entry.recording._identity.digest) for name, entry in inputs.items()]
    model = model_digest or fingerprint(scoring, detector.pairs, detector.rule)
    return fingerprint(model, detector.rule.threshold, asdict(options), files)
