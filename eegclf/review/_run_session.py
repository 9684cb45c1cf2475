"""A `run` folder under review: the misses and false alarms of each of its models."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eegclf._core.messages import Progress
from eegclf.datasets import UNGROUPED, CohortOptions
from eegclf.errors import InputError
from eegclf.models import Explanation
from eegclf.recordings import Interval, ReadOptions
from eegclf.results import Results, read_results
from eegclf.review._decisions import VerdictStore
from eegclf.review._locate import Found, Wanted, last_seen, locate
from eegclf.review._queue import Item, Scores
from eegclf.review._session import Scoring, Session, Shown

_EXPERIMENT = "experiment.toml"
_READING = ("channels", "rename", "unit", "encoding")
_LABELLING = ("patient_pattern", "unlabelled", "consensus", "seizure_pattern")


def open_run(
    folder: Path,
    store: VerdictStore,
    data: Path | None,
    reading: Mapping[str, Any],
    progress: Progress,
) -> Session:
    results = read_results(folder)
    options, earlier_data = _run_settings(folder, reading)
    tested = results.predictions[["dataset", "file"]].drop_duplicates().astype(str)
    table = results.recordings.astype({"dataset": str, "file": str}).merge(tested)
    several, seen = table["dataset"].nunique() > 1, last_seen(store)
    wanted, patients = {}, {}
    for row in table.to_dict("records"):
        name = f"{row['dataset']}/{row['file']}" if several else row["file"]
        wanted[name] = Wanted(
            row["file"], row["duration"], None, seen.get(name, ()), row["dataset"]
        )
        patients[name] = None if row["patient"] == UNGROUPED else row["patient"]
    found, notes = locate(
        folder, wanted, options, data=data, earlier_data=earlier_data, progress=progress
    )
    keys = [(wanted[name].dataset, wanted[name].file) for name in found]
    seizures = _by_recording(results.seizures, keys)
    recordings = [
        Shown(
            name, one.recording, options.read, patients[name], _known(own, one), one.recording.notes
        )
        for (name, one), own in zip(found.items(), seizures, strict=True)
    ]
    scorings = [
        Scoring(
            f"{model}, {cv}",
            cache(partial(_run_scores, results, model, cv, keys)),
            partial(_kept_explanation, results, model, cv, keys),
        )
        for model, cv in results.predictions[["model", "cv"]].drop_duplicates().to_numpy()
    ]
    simulated = results.provenance.simulated
    return Session(folder, recordings, scorings, store, notes, simulated, is_run=True)


def _run_settings(folder: Path, reading: Mapping[str, Any]) -> tuple[CohortOptions, list[Path]]:
    """How the run read its data, and where they lay. Its models need not be rebuilt for this."""
    path = folder / _EXPERIMENT
    try:
        settings = tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}
        read = {key: settings[key] for key in _READING if key in settings} | dict(reading)
        labelling = {key: settings[key] for key in _LABELLING if key in settings}
        data = [folder / one for key in ("data", "test_data") for one in settings.get(key, ())]
        return CohortOptions(read=ReadOptions(**read), **labelling), data
    except (tomllib.TOMLDecodeError, UnicodeError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Remove it, and give `data=`.") from error


def _known(seizures: pd.DataFrame, found: Found) -> Sequence[Interval]:
    """The seizures that the run was scored against."""
    rows = {(onset, end) for onset, end in seizures[["onset", "end"]].to_numpy(float).tolist()}
    return sorted(rows) or found.known or ()


def _by_recording(table: pd.DataFrame, keys: Sequence[tuple[str, str]]) -> list[pd.DataFrame]:
    rows = table.groupby(["dataset", "file"], observed=True).indices
    return [table.iloc[np.asarray(rows.get(key, ()), np.intp)] for key in keys]


def _run_scores(
    results: Results, model: str, cv: str, keys: Sequence[tuple[str, str]]
) -> list[Scores]:
    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table["model"] == model) & (table["cv"] == cv)]

    folds = own(results.folds)
    thresholds = dict(zip(folds["fold"].astype(str), folds["threshold"], strict=True))
    tables = (results.predictions, results.alarms, results.seizures)
    everything = []
    for windows, alarms, seizures in zip(
        *(_by_recording(own(t), keys) for t in tables), strict=True
    ):
        windows = windows.sort_values("start")
        scores = Scores(
            windows["start"].to_numpy(float),
            results.provenance.window,
            windows["judged" if "judged" in windows else "score"].to_numpy(float),
            windows["fold"].astype(str).map(thresholds).to_numpy(float),
        )
        columns = ["true_alarm", "start", "end", "peak_start", "peak_score"]
        items = [
            Item("caught" if true else "false-alarm", *rest)
            for true, *rest in alarms[columns].itertuples(index=False)
        ]
        missed = seizures.loc[seizures["status"] == "missed", ["onset", "end"]]
        items += [scores.describe("missed", *row) for row in missed.itertuples(index=False)]
        everything.append(replace(scores, items=items))
    return everything


def _kept_explanation(
    results: Results, model: str, cv: str, keys: Sequence[tuple[str, str]], index: int, start: float
) -> Explanation:
    for example in results.examples:
        where = (example.model, example.cv, (example.dataset, example.file), example.start)
        if where == (model, cv, keys[index], start) and example.explanation:
            return example.explanation
    raise InputError("A run keeps no model, and explains only the examples in its report.")
