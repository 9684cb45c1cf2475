"""A detector run over many recordings, and the detection folder that holds what it found."""

from __future__ import annotations

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from eegclf import __version__
from eegclf._core.checks import check_real
from eegclf._core.files import PathLike, atomic_path, require_empty, require_writable, write_text
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress, first_few, printable, silent
from eegclf._core.parallel import count_jobs, run_tasks, workers
from eegclf._core.tables import read_csv, write_csv
from eegclf.datasets import Data, events_path, open_recordings, read_events
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.models._detection import ALARM_COLUMNS, Detection, rank_alarms
from eegclf.recordings import ReadOptions, Recording

# A folder is read without the detector's modules, which take seconds to import.
if TYPE_CHECKING:
    from eegclf.models._detector import Detector
    from eegclf.models._foreign import Trust

FORMAT_VERSION = 2
MANIFEST = "detection.json"

_WINDOWS = "windows.csv"
_JUDGED = "judged.npy"
_TABLE_SUFFIX = "_events.tsv"
_BYTES_DIGESTED = 2**16
# Less EEG than this is scored before worker processes would have started.
_SECONDS_WORTH_A_PROCESS = 7200


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Mapping[str, Detection]):
    """What one detector found: each recording's `Detection`, by the recording's name.

    Attributes
    ----------
    recordings : dict of str to Detection
        The mapping itself. A name is the recording's path under the folder that was given.
    model : str
        The model's name.
    model_notes : tuple of str
        Its remarks, such as how its threshold was set.
    skipped : tuple of str
        A message for each file that could not be used.
    options : ReadOptions
        How the recordings were read.
    model_file : Path or None
        Where the model file lay, if there was one.
    model_digest : str
        The SHA-256 of that file.
    """

    recordings: dict[str, Detection]
    model: str
    model_notes: tuple[str, ...] = field(default=(), repr=False)
    skipped: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    model_file: Path | None = field(default=None, repr=False)
    model_digest: str = field(default="", repr=False)

    def __getitem__(self, name: str) -> Detection:
        return self.recordings[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.recordings)

    def __len__(self) -> int:
        return len(self.recordings)

    @property
    def alarms(self) -> pd.DataFrame:
        """All recordings' alarms, strongest first: `file`, and those of `Detection.alarms`."""
        rows = [(file, *row) for file, own in self.items() for row in own.alarms.to_numpy(object)]
        alarms = pd.DataFrame(rows, columns=["file", *ALARM_COLUMNS])
        return alarms.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    def detector(self, *, trust: Trust = ()) -> Detector | None:
        """The detector that found these; None if its file is gone, or has changed.

        Parameters
        ----------
        trust : str or class, or several of them, default=()
            As for `Detector.load`.
        """
        from eegclf.models._detector import BUNDLED_FILE, Detector

        for path in filter(None, (self.model_file, BUNDLED_FILE)):
            with suppress(OSError):
                if _file_digest(path).hexdigest() == self.model_digest:
                    return Detector.load(path, trust=trust)
        return None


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
    from eegclf.models._adaptation import standing_notes
    from eegclf.models._detector import BUNDLED_FILE, Detector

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
        _claim_folder(folder, identity, inputs, overwrite=overwrite)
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
        model_digest=_file_digest(model_file).hexdigest() if model_file else "",
    )
    if folder:
        _write_folder(found, sorted(recordings), detector, folder, identity)
    return found


def read_detections(folder: PathLike) -> Detections:
    """Read a detection folder, of this release or an earlier one.

    Parameters
    ----------
    folder : path
        What `detect` wrote.

    Returns
    -------
    Detections
    """
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a detection folder: it has no {MANIFEST}. Give the folder that "
            "`eegclf detect` wrote."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            cause = "was written by a newer eegclf. Upgrade eegclf."
        elif not manifest["finished"]:
            cause = "holds a detection that did not finish. Repeat its `eegclf detect`."
        else:
            return _read_folder(folder, manifest)
    except (OSError, ValueError, TypeError, LookupError, EOFError, RecursionError) as error:
        raise InputError(
            f"{folder} is damaged, or its files were edited ({type(error).__name__}: {error}). "
            "Repeat its `eegclf detect`."
        ) from error
    raise InputError(f"{folder} {cause}")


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
    from eegclf.models._model import split_steps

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


def _file_digest(path: Path) -> hashlib._Hash:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256")


def _identity(
    model: Path | Detector,
    threshold: float | None,
    inputs: dict[str, Recording],
    options: ReadOptions,
) -> str:
    """A digest of the model, the options, and each file's name, size, start and end."""
    if isinstance(model, Path):
        digest = _file_digest(model)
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


def _claim_folder(
    folder: Path, identity: str, inputs: dict[str, Recording], *, overwrite: bool
) -> None:
    """Make `folder` this detection's, so that the same command can finish an interrupted one."""
    require_writable(folder)
    try:
        earlier = json.loads((folder / MANIFEST).read_bytes())
        same = earlier["identity"] == identity
        tables = [folder / entry["table"] for entry in earlier.get("recordings", ())]
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        same, tables = False, []
    if not (folder / MANIFEST).exists():
        require_empty(folder)
    elif not same and not overwrite:
        raise InputError(
            f"{folder} holds the output of another model or data. Choose a new or empty folder, "
            "or replace it with `overwrite=True`."
        )
    for table in tables:
        if table.name.endswith(_TABLE_SUFFIX) and table.resolve().is_relative_to(folder.resolve()):
            table.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    listed = [{"table": events_path(file).as_posix()} for file in inputs]
    _write_manifest(folder, {"identity": identity, "finished": False, "recordings": listed})
    (folder / _WINDOWS).unlink(missing_ok=True)


def _write_folder(
    found: Detections, files: list[str], detector: Detector, folder: Path, identity: str
) -> None:
    """`files` are the recordings' names as the file system has them."""
    tables = [own.windows.assign(simulated=own.simulated) for own in found.values()]
    table = pd.concat(tables, keys=list(found), names=["file", None]).reset_index("file")
    flags = dict.fromkeys(("alarm", "usable", "simulated"), "int8")
    write_csv(table.astype({"file": "category", **flags}), folder / _WINDOWS)
    with atomic_path(folder / _JUDGED) as scratch, scratch.open("wb") as stream:
        np.save(stream, np.concatenate([own.judged for own in found.values()]))
    recordings = [
        {
            "file": name,
            "table": events_path(file).as_posix(),
            "path": own.path,
            "start": own.start,
            "duration": own.duration,
            "scored_s": own.scored_s,
            "events": own.events,
            "alarms": own.alarms.to_dict("records"),
            "simulated": own.simulated,
            "notes": own.notes,
        }
        for file, (name, own) in zip(files, found.items(), strict=True)
    ]
    facts = {
        "identity": identity,
        "finished": True,
        "model": found.model,
        "model_notes": found.model_notes,
        "model_file": found.model_file,
        "model_digest": found.model_digest,
        "window": detector.window,
        # JSON has no infinity, which a threshold may be.
        "rule": asdict(detector.rule) | {"threshold": str(detector.rule.threshold)},
        "options": asdict(found.options),
        "simulated": any(own.simulated for own in found.values()),
        "recordings": recordings,
        "skipped": found.skipped,
    }
    _write_manifest(folder, facts)


def _write_manifest(folder: Path, facts: Mapping[str, object]) -> None:
    manifest = {"format_version": FORMAT_VERSION, "eegclf": __version__, **facts}
    write_text(folder / MANIFEST, json.dumps(manifest, indent=1, default=str) + "\n")


def _read_folder(folder: Path, manifest: dict[str, Any]) -> Detections:
    table = read_csv(folder / _WINDOWS)
    # A spreadsheet may have sorted the rows, and the judged scores are in their first order.
    place = {entry["file"]: number for number, entry in enumerate(manifest["recordings"])}
    table = table.iloc[np.lexsort((table["start"], table["file"].map(place).to_numpy(float)))]
    types = {"start": float, "score": float, "predicted": np.int8, "alarm": bool, "usable": bool}
    rows, table = table.groupby("file", observed=True).indices, table[list(types)].astype(types)
    first_version = manifest["format_version"] == 1
    judged = table["score"].to_numpy() if first_version else np.load(folder / _JUDGED)
    if len(judged) != len(table) or {*rows} - {entry["file"] for entry in manifest["recordings"]}:
        raise ValueError(f"{_WINDOWS} does not hold the windows that were scored")
    if rule := manifest.get("rule"):
        rule = AlarmRule(**rule | {"threshold": float(rule["threshold"])})
    window = _window_length(table, rows, manifest) if first_version else manifest["window"]
    recordings = {}
    for entry in manifest["recordings"]:
        own = np.asarray(rows.get(entry["file"], ()), dtype=np.intp)
        windows = table.iloc[own].reset_index(drop=True)
        events = tuple((start, end) for start, end in entry["events"])
        if first_version:
            starts = windows["start"].to_numpy()
            alarms = rank_alarms(events, starts, judged[own], window=window, threshold=np.nan)
            tsv = folder / entry["table"]
            start = read_events(tsv).start if tsv.is_file() else None
        else:
            alarms = pd.DataFrame(entry["alarms"], columns=ALARM_COLUMNS)
            alarms["channels"] = alarms["channels"].map(tuple)
            start = entry["start"] and datetime.fromisoformat(entry["start"])
        recordings[entry["file"]] = Detection(
            windows=windows,
            events=events,
            notes=tuple(entry["notes"]),
            duration=entry["duration"],
            scored_s=entry["scored_s"],
            start=start,
            simulated=entry["simulated"],
            alarms=alarms,
            judged=judged[own],
            rule=rule,
            window=window,
            path=entry.get("path") and Path(entry["path"]),
        )
    return Detections(
        recordings=recordings,
        model=manifest["model"],
        model_notes=tuple(manifest["model_notes"]),
        skipped=tuple(manifest["skipped"]),
        options=ReadOptions(**manifest.get("options", {})),
        model_file=manifest.get("model_file") and Path(manifest["model_file"]),
        model_digest=manifest.get("model_digest", ""),
    )


def _window_length(table: pd.DataFrame, rows: Mapping[Any, Any], manifest: dict[str, Any]) -> float:
    """Version 1 does not record it, but a recording's last event ends with its last alarm."""
    for entry in manifest["recordings"]:
        if entry["events"]:
            own = table.iloc[rows[entry["file"]]]
            return round(float(entry["events"][-1][1] - own["start"][own["alarm"]].max()), 6)
    return Detection.window
