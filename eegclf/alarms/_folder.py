"""The detection folder, written and read: what a detector found in many recordings."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from eegclf import __version__
from eegclf._core.files import PathLike, atomic_path, require_empty, require_writable, write_text
from eegclf._core.messages import Note, kind_of
from eegclf._core.tables import read_csv, write_csv
from eegclf.alarms._detection import Detection, alarm_table
from eegclf.alarms._rule import Alarm, AlarmRule
from eegclf.datasets._events import read_events
from eegclf.datasets._szcore import events_path
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions
from eegclf.recordings._identity import Identity

FORMAT_VERSION = 3
MANIFEST = "detection.json"

_WINDOWS = "windows.csv"
_JUDGED = "judged.npy"
_TABLE_SUFFIX = "_events.tsv"
_IDENTITY = TypeAdapter(Identity)


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Mapping[str, Detection]):
    """What one detector found: each recording's `Detection`, by the recording's name.

    Attributes
    ----------
    recordings : dict of str to Detection
        The mapping itself, patient by patient and in order of time.
        A name is the recording's path under the folder that was given.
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
    folder : Path or None
        The detection folder, which may also hold a review.
    """

    recordings: dict[str, Detection]
    model: str
    model_notes: tuple[str, ...] = field(default=(), repr=False)
    skipped: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    model_file: Path | None = field(default=None, repr=False)
    model_digest: str = field(default="", repr=False)
    folder: Path | None = field(default=None, repr=False)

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
        alarms = pd.DataFrame(rows, columns=["file", *Alarm._fields])
        return alarms.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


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


def claim_folder(folder: Path, identity: str, inputs: Iterable[str], *, overwrite: bool) -> None:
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
            "or replace it with `overwrite=True`, which keeps any verdicts of a review."
        )
    for table in tables:
        if table.name.endswith(_TABLE_SUFFIX) and table.resolve().is_relative_to(folder.resolve()):
            table.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    listed = [{"table": events_path(file).as_posix()} for file in inputs]
    _write_manifest(folder, {"identity": identity, "finished": False, "recordings": listed})
    (folder / _WINDOWS).unlink(missing_ok=True)


def write_folder(found: Detections, files: list[str], folder: Path, identity: str) -> None:
    """`files` are the recordings' names as the file system has them."""
    for file, own in zip(files, found.values(), strict=True):
        (folder / events_path(file)).parent.mkdir(parents=True, exist_ok=True)
        own.write_events(folder / events_path(file))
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
            "carried": [alarm._asdict() for alarm in own.carried],
            "patient": own.patient,
            "stay": own.stay,
            "offset": own.offset,
            "segments": own.segments,
            "identity": own._identity and asdict(own._identity),
            "simulated": own.simulated,
            "notes": own.notes,
            "note_kinds": [*map(kind_of, own.notes)],
        }
        for file, (name, own) in zip(files, found.items(), strict=True)
    ]
    first = next(iter(found.values()))
    assert first.rule is not None
    facts = {
        "identity": identity,
        "finished": True,
        "model": found.model,
        "model_notes": found.model_notes,
        "model_file": found.model_file,
        "model_digest": found.model_digest,
        "window": first.window,
        # JSON has no infinity, which a threshold may be.
        "rule": asdict(first.rule) | {"threshold": str(first.rule.threshold)},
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
    recordings: dict[str, Detection] = {}
    for entry in manifest["recordings"]:
        own = np.asarray(rows.get(entry["file"], ()), dtype=np.intp)
        windows = table.iloc[own].reset_index(drop=True)
        events = tuple((start, end) for start, end in entry["events"])
        if first_version:
            alarms = [_unranked_alarm(event, windows, window) for event in events]
            tsv = folder / entry["table"]
            start = read_events(tsv).start if tsv.is_file() else None
        else:
            start = entry["start"] and datetime.fromisoformat(entry["start"])
            alarms = [_alarm(row, start) for row in entry["alarms"]]
        # Version 1 has the start only to the second.
        facts = {"duration": entry["duration"], "start": None if first_version else start}
        recordings[entry["file"]] = Detection(
            windows=windows,
            events=events,
            notes=tuple(map(Note, entry.get("note_kinds", repeat("remark")), entry["notes"])),
            duration=entry["duration"],
            scored_s=entry["scored_s"],
            start=start,
            simulated=entry["simulated"],
            alarms=alarm_table(alarms),
            judged=judged[own],
            rule=rule,
            window=window,
            path=entry.get("path") and Path(entry["path"]),
            patient=entry.get("patient", ""),
            stay=entry.get("stay", len(recordings)),
            offset=entry.get("offset", 0.0),
            segments=tuple(map(tuple, entry.get("segments", [(0.0, entry["duration"])]))),
            carried=tuple(_alarm(row, None) for row in entry.get("carried", ())),
            _identity=_IDENTITY.validate_python(entry.get("identity") or facts),
        )
    return Detections(
        recordings=recordings,
        model=manifest["model"],
        model_notes=tuple(manifest["model_notes"]),
        skipped=tuple(manifest["skipped"]),
        options=ReadOptions(**manifest.get("options", {})),
        model_file=manifest.get("model_file") and Path(manifest["model_file"]),
        model_digest=manifest.get("model_digest", ""),
        folder=folder,
    )


def _alarm(row: dict[str, Any], start: datetime | None) -> Alarm:
    row.pop("confidence", None)  # Version 2 has this function of the strength.
    alarm = Alarm(**row)._replace(channels=tuple(row["channels"]))
    if "patient" in row or not (start and alarm.clock):
        return alarm
    # Version 2 has the time of day alone. Pauses can only have made its date later.
    earliest = start + timedelta(seconds=alarm.start - 1)
    day = earliest + timedelta(days=alarm.clock < f"{earliest:%H:%M:%S}")
    return alarm._replace(clock=f"{day:%Y-%m-%d} {alarm.clock}")


def _unranked_alarm(event: Interval, windows: pd.DataFrame, window: float) -> Alarm:
    """Version 1 has only an alarm's start and end."""
    inside = windows[windows["start"].between(event[0] - 1e-3, event[1] - window + 1e-3)]
    peak = inside.iloc[np.nanargmax(inside["score"])]
    return Alarm(*event, peak["start"], peak["score"])


def _window_length(table: pd.DataFrame, rows: Mapping[Any, Any], manifest: dict[str, Any]) -> float:
    """Version 1 does not record it, but a recording's last event ends with its last alarm."""
    for entry in manifest["recordings"]:
        if entry["events"]:
            own = table.iloc[rows[entry["file"]]]
            return round(float(entry["events"][-1][1] - own["start"][own["alarm"]].max()), 6)
    return Detection.window
