"""Detection folders of versions 1 and 2, which have no store: their tables are all there is."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eegclf._core.tables import csv_bytes, read_csv
from eegclf.alarms._detection import Detection, alarm_table, events_table
from eegclf.alarms._record import read_alarm
from eegclf.alarms._rule import Alarm, AlarmRule
from eegclf.alarms._tables import JUDGED, MANIFEST, WINDOWS
from eegclf.datasets._events import read_events
from eegclf.recordings import Interval
from eegclf.recordings._identity import Identity


def read_recordings(folder: Path, manifest: dict[str, Any]) -> dict[str, Detection]:
    """Each recording is a stay of its own, as it was detected."""
    table = read_csv(folder / WINDOWS)
    # A spreadsheet may have sorted the rows, and the judged scores are in their first order.
    place = {entry["file"]: number for number, entry in enumerate(manifest["recordings"])}
    table = table.iloc[np.lexsort((table["start"], table["file"].map(place).to_numpy(float)))]
    types = {"start": float, "score": float, "predicted": np.int8, "alarm": bool, "usable": bool}
    rows, table = table.groupby("file", observed=True).indices, table[list(types)].astype(types)
    first_version = manifest["format_version"] == 1
    judged = table["score"].to_numpy() if first_version else np.load(folder / JUDGED)
    if len(judged) != len(table) or {*rows} - {entry["file"] for entry in manifest["recordings"]}:
        raise ValueError(f"{WINDOWS} does not hold the windows that were scored")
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
        recordings[entry["file"]] = Detection(
            windows=windows,
            events=events,
            notes=tuple(entry["notes"]),
            duration=entry["duration"],
            scored_s=entry["scored_s"],
            start=start,
            simulated=entry["simulated"],
            alarms=alarm_table(alarms),
            judged=judged[own],
            rule=rule,
            window=window,
            path=entry.get("path") and Path(entry["path"]),
            stay=len(recordings),
            segments=((0.0, entry["duration"]),),
            # Version 1 has the start only to the second.
            _identity=Identity(entry["duration"], None if first_version else start),
        )
    return recordings


def unedited_files(folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    """The files that agree with each other, and so are as they were written."""
    yield from (MANIFEST, JUDGED)
    recordings = read_recordings(folder, manifest) if manifest["finished"] else {}
    for entry, own in zip(manifest["recordings"], recordings.values(), strict=False):
        path = folder / entry["table"]
        text = events_table(own._alarms_inside(), own.duration, own.start)
        if path.is_file() and _cells(path.read_bytes()) == _cells(text.encode()):
            yield entry["table"]
    tables = [own.windows.assign(simulated=own.simulated) for own in recordings.values()]
    if tables:
        table = pd.concat(tables, keys=list(recordings), names=["file", None]).reset_index("file")
        table["predicted"] = table["score"] > 0
        if rule := next(iter(recordings.values())).rule:
            table["alarm"] = (
                np.concatenate([r.judged for r in recordings.values()]) > rule.threshold
            )
        flags = dict.fromkeys(("predicted", "alarm", "usable", "simulated"), "int8")
        if csv_bytes(table.astype(flags)) == (folder / WINDOWS).read_bytes():
            yield WINDOWS


def _cells(table: bytes) -> list[list[bytes]]:
    """An SzCORE table without its confidences, which differ between the format's versions."""
    return [cells[:3] + cells[4:] for cells in (line.split(b"\t") for line in table.splitlines())]


def _alarm(row: dict[str, Any], start: datetime | None) -> Alarm:
    alarm = read_alarm(row)
    if not (start and alarm.clock):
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
