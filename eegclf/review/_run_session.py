"""A `run` folder under review: the misses and false alarms of each of its models."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eegclf._core.messages import Progress
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._rule import Alarm
from eegclf.datasets import CohortOptions
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.recordings._identity import Identity
from eegclf.recordings._stay import UNGROUPED
from eegclf.results import Results, read_results
from eegclf.results._io import EXPERIMENT, WRITTEN_IN, options_in, stored_path
from eegclf.results._results import cell_rows
from eegclf.review._decisions import VerdictStore
from eegclf.review._locate import Wanted, locate, placed, reviews_of, source_of
from eegclf.review._queue import Kind, ScoreTrack
from eegclf.review._session import Scoring, Session, ShownRecording
from eegclf.windows._intervals import merge_intervals

_NO_ALARMS = (
    "This run told several classes apart, and raised no alarms. The score is the lead of the best "
    "seizure class over the best other one. Windows in a row where it leads are shown as an alarm."
)


def open_run(
    folder: Path,
    store: VerdictStore,
    data: Path | None,
    reading: Mapping[str, Any],
    progress: Progress,
) -> Session:
    results = read_results(folder)
    pairs = results.provenance.arm.get("pairs", ())
    options, earlier_data = _run_settings(folder, {"pairs": pairs, **reading})
    tested = results.predictions[["dataset", "file"]].drop_duplicates().astype(str)
    table = results.recordings.astype({"dataset": str, "file": str}).merge(tested)
    several, reviews = table["dataset"].nunique() > 1, reviews_of(store.folder, folder)
    rows = {
        f"{row['dataset']}/{row['file']}" if several else row["file"]: row
        for row in table.to_dict("records")
    }
    wanted = {name: _wanted(row).with_review(name, reviews) for name, row in rows.items()}
    found, notes = locate(
        folder, wanted, options, data=data, earlier_data=earlier_data, progress=progress
    )
    keys = [(wanted[name].dataset, wanted[name].file) for name in found]
    places, recordings = {} if "stay" in table else placed(found), []
    seizures = _by_recording(results.seizures, keys)
    for (name, entry), own in zip(found.items(), seizures, strict=True):
        row, source = rows[name], source_of(entry, wanted[name], options.read)
        source.patient = None if row["patient"] == UNGROUPED else str(row["patient"])
        if len(own):  # Those that it was scored against. A run of several classes lists none.
            source.known = sorted(
                {(float(a), float(b)) for a, b in own[["onset", "end"]].to_numpy()}
            )
        stay, offset = places[name][1:] if places else (row["stay"], row["offset"])
        recording, patient = entry.recording, source.patient or UNGROUPED
        recordings.append(
            ShownRecording(
                name,
                source,
                patient,
                stay,
                offset,
                entry.start,
                recording.segments,
                recording.notes,
            )
        )
    scores = partial(_alarm_scores, results, keys)
    if results.provenance.classes:
        scores = partial(
            _class_scores, results, keys, [shown.source.known or () for shown in recordings]
        )
        notes = [_NO_ALARMS, *notes]
    # As in the report, new patients come first.
    cells = results.predictions[["model", "cv"]].drop_duplicates().to_numpy()
    scorings = [
        Scoring(
            f"{model}, {cv}",
            cache(partial(scores, model, cv)),
            partial(_kept_explanation, results, model, cv, keys),
        )
        for model, cv in sorted(cells, key=lambda cell: cell[1] != "cross-patient")
    ]
    simulated = results.provenance.simulated
    return Session(folder, recordings, scorings, store, notes, simulated, is_run=True)


def _run_settings(folder: Path, reading: Mapping[str, Any]) -> tuple[CohortOptions, list[Path]]:
    """How the run read its data, and where they lay. Its models need not be rebuilt for this."""
    path = folder / EXPERIMENT
    try:
        settings = tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}
        paths = [one for key in ("data", "test_data") for one in settings.get(key, ())]
        data = [stored_path(one, folder, settings.get(WRITTEN_IN)) for one in paths]
        return options_in(settings | dict(reading)), data
    except (tomllib.TOMLDecodeError, UnicodeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Remove it, and give `data=`.") from error


def _wanted(row: Mapping[Any, Any]) -> Wanted:
    size, _, digest = str(row.get("identity", "")).rpartition(":")
    identity = (
        Identity(row["duration"], None, digest, int(size)) if size else Identity(row["duration"])
    )
    origin = row.get("origin", np.nan)
    start = None if np.isnan(origin) else datetime.fromtimestamp(origin, UTC).replace(tzinfo=None)
    return Wanted(row["file"], identity, (), row["dataset"], start)


def _by_recording(table: pd.DataFrame, keys: Sequence[tuple[str, str]]) -> list[pd.DataFrame]:
    rows = table.groupby(["dataset", "file"], observed=True).indices if len(table) else {}
    return [table.iloc[np.asarray(rows.get(key, ()), np.intp)] for key in keys]


def _alarm_scores(
    results: Results, keys: Sequence[tuple[str, str]], model: str, cv: str
) -> list[ScoreTrack]:
    folds = cell_rows(results.folds, model, cv)
    thresholds = dict(zip(folds["fold"].astype(str), folds["threshold"], strict=True))
    tables = (results.predictions, results.alarms, results.seizures)
    everything = []
    for windows, alarms, seizures in zip(
        *(_by_recording(cell_rows(t, model, cv), keys) for t in tables), strict=True
    ):
        windows = windows.sort_values("start")
        scores = ScoreTrack(
            windows["start"].to_numpy(float),
            results.provenance.window,
            windows["judged" if "judged" in windows else "score"].to_numpy(float),
            windows["fold"].astype(str).map(thresholds).to_numpy(float),
        )
        items: dict[Kind, list[Alarm]] = {"caught": [], "false-alarm": []}
        for row in alarms.to_dict("records"):
            alarm = Alarm(row["start"], row["end"], row["peak_start"], row["peak_score"])
            kind: Kind = "caught" if row["true_alarm"] else "false-alarm"
            items[kind].append(alarm)
        missed = seizures.loc[seizures["status"] == "missed", ["onset", "end"]]
        items["missed"] = [scores.describe(*row) for row in missed.itertuples(index=False)]
        everything.append(replace(scores, items=items))
    return everything


def _class_scores(
    results: Results,
    keys: Sequence[tuple[str, str]],
    known: Sequence[Sequence[Interval]],
    model: str,
    cv: str,
) -> list[ScoreTrack]:
    """A run of phases or types, read as seizure against the rest, which is what a verdict says."""
    classes, length = results.provenance.classes, results.provenance.window
    calm = {"normal"} if results.provenance.task == "type" else set(classes) - {"seizure"}
    others = [f"score_{name}" for name in classes if name in calm]
    seizure = [f"score_{name}" for name in classes if name not in calm]
    tables = _by_recording(cell_rows(results.predictions, model, cv), keys)
    everything = []
    for table, listed in zip(tables, known, strict=True):
        windows = table.sort_values("start")
        starts = windows["start"].to_numpy(float)
        lead = (windows[seizure].max(axis=1) - windows[others].max(axis=1)).to_numpy(float)
        scores = ScoreTrack(starts, length, lead, np.zeros(len(starts)))
        ictal = starts[~windows["label"].isin(calm)]
        seizures = listed or merge_intervals((at, at + length) for at in ictal)
        items: dict[Kind, list[Alarm]] = {"caught": [], "false-alarm": []}
        for start, end in merge_intervals((at, at + length) for at in starts[lead > 0]):
            true = any(onset < end and start < stop for onset, stop in seizures)
            items["caught" if true else "false-alarm"].append(scores.describe(start, end))
        # A seizure without a scored window was not tested.
        missed = replace(scores, items=items).misses(seizures)
        items["missed"] = [item for item in missed if not np.isnan(item.peak)]
        predicted = dict(zip(starts, windows["predicted"], strict=True))
        everything.append(replace(scores, items=items, predicted=predicted))
    return everything


def _kept_explanation(
    results: Results, model: str, cv: str, keys: Sequence[tuple[str, str]], index: int, start: float
) -> Explanation:
    for example in results.examples:
        where = (example.model, example.cv, (example.dataset, example.file), example.start)
        if where == (model, cv, keys[index], start) and example.explanation:
            return example.explanation
    raise InputError(
        "A run keeps no model, and explains only the examples in its report. To have any alarm "
        "explained, train the model and review its detection."
    )
