"""What a review shows: the recordings of a `detect` or `run` folder, and each model's scores."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eegclf._core.files import require_writable
from eegclf._core.messages import Progress, silent, some
from eegclf.datasets import UNGROUPED, CohortOptions
from eegclf.errors import InputError
from eegclf.models import MANIFEST, Detection, Detector, Explanation, read_detections
from eegclf.recordings import Interval, ReadOptions, Recording, as_electrodes
from eegclf.results import PROVENANCE, Results, read_results
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._locate import Found, Wanted, locate
from eegclf.review._queue import Item, Scores

_EXPERIMENT = "experiment.toml"
_READING = ("channels", "rename", "unit", "encoding")
_LABELLING = ("patient_pattern", "unlabelled", "consensus", "seizure_pattern")
_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class Shown:
    """A recording of a session, by the name that it has in the folder."""

    name: str
    recording: Recording
    options: ReadOptions
    patient: str | None
    known: Sequence[Interval]
    notes: Sequence[str]

    @cached_property
    def electrodes(self) -> Recording | None:
        """Its single electrodes, if the file has them."""
        return as_electrodes(self.recording, self.options)


@dataclass(frozen=True)
class Scoring:
    """One model's view of the recordings.

    `scores()` gives the `Scores` of each, in the session's order. `explain(index, start)` explains
    one window, or raises an `InputError` that says why it cannot.
    """

    name: str
    scores: Callable[[], Sequence[Scores]]
    explain: Callable[[int, float], Explanation]


@dataclass(frozen=True)
class Session:
    """All that the page shows. The verdicts of `store` are the only part that changes."""

    folder: Path
    recordings: Sequence[Shown]
    scorings: Sequence[Scoring]
    store: VerdictStore
    notes: Sequence[str] = ()
    simulated: bool = False
    is_run: bool = False

    def register(self, scoring: int, indices: Sequence[int]) -> None:
        """Tell the store of these recordings, and of the alarms that the reader has to decide."""
        scores = self.scorings[scoring].scores()
        registrations = {}
        for index in indices:
            shown = self.recordings[index]
            assert shown.recording.path is not None
            registrations[shown.name] = Registration(
                shown.recording.path,
                shown.options,
                shown.recording.duration,
                shown.patient,
                [(item.start, item.end) for item in scores[index].items if item.is_open_alarm],
                shown.known,
            )
        self.store.register_all(registrations)


def is_reviewable(path: Path) -> bool:
    """Whether `detect` or `run` wrote this folder."""
    return (path / MANIFEST).is_file() or (path / PROVENANCE).is_file()


def open_session(
    folder: Path,
    *,
    out: Path | None = None,
    model: Path | None = None,
    data: Path | None = None,
    reading: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Session:
    """Open a `detect` or `run` folder for review.

    The verdicts lie in `out`, or else in the folder. `model` and `data` say where the model file
    and the recordings are now, and `reading` overrides fields of the folder's `ReadOptions`.
    """
    require_writable(out or folder)
    store = VerdictStore(out or folder)
    if (folder / MANIFEST).is_file():
        session = _open_detection(folder, store, model, data, reading or {}, progress)
    elif model:
        raise InputError(
            f"{folder} holds a run, whose folds each had a model of their own. Leave `model=` "
            "out, or give the recordings in place of the folder."
        )
    else:
        session = _open_run(folder, store, data, reading or {}, progress)
    store.folder.mkdir(parents=True, exist_ok=True)
    session.register(0, range(len(session.recordings)))
    if set_aside := store.read().set_aside:
        note = f"The verdicts on recordings that others have replaced are kept: {some(set_aside)}."
        session = replace(session, notes=[note, *session.notes])
    return session


def _last_seen(store: VerdictStore) -> dict[str, tuple[Path, ...]]:
    """Where an earlier review found each recording."""
    return {
        name: (own.path, (store.folder.resolve() / own.relative_path).resolve())
        for name, own in store.read().recordings.items()
    }


def _open_detection(
    folder: Path,
    store: VerdictStore,
    model: Path | None,
    data: Path | None,
    reading: Mapping[str, Any],
    progress: Progress,
) -> Session:
    detections = read_detections(folder)
    given = Detector.load(model) if model else None
    options = replace(detections.options, **reading)
    if given:
        options = replace(options, channels=given.channels)
    seen = _last_seen(store)
    wanted = {
        name: Wanted(
            name,
            own.duration,
            own.start if own.path else None,  # Version 1 has it only to the second.
            (*filter(None, [own.path]), *seen.get(name, ())),
        )
        for name, own in detections.items()
    }
    found, notes = locate(folder, wanted, CohortOptions(read=options), data=data, progress=progress)
    recordings = [
        Shown(name, one.recording, options, one.patient, one.known or (), detections[name].notes)
        for name, one in found.items()
    ]
    scores = [_detection_scores(detections[shown.name], shown.known) for shown in recordings]
    detector = cache(lambda: given or detections.detector())

    def explain(index: int, start: float) -> Explanation:
        shown = recordings[index]
        if (loaded := detector()) is None:
            raise InputError(
                "The model file has moved or changed. Name it with `model=` to see why it fired."
            )
        explanation = loaded.explain(shown.recording, start)
        windows = detections[shown.name].windows
        stored = windows["score"][np.isclose(windows["start"], start, rtol=0)]
        if not np.allclose(stored, explanation.score, _SAME_SCORE, _SAME_SCORE):
            raise InputError(
                "The model now gives this window another score, so the model or the recording is "
                "not the one that was used. Check `model=` and `data=`."
            )
        return explanation

    if any(own.rule is None for own in detections.values()):
        notes.append("This folder is from eegclf 1.0.0, which did not record the threshold.")
    return Session(
        folder,
        recordings,
        [Scoring(detections.model, lambda: scores, explain)],
        store,
        [*notes, *detections.model_notes, *(f"Skipped {text}" for text in detections.skipped)],
        any(own.simulated for own in detections.values()),
    )


def _detection_scores(detection: Detection, known: Sequence[Interval]) -> Scores:
    starts = detection.windows["start"].to_numpy(float)
    threshold = detection.rule.threshold if detection.rule else np.nan
    columns = detection.alarms[["start", "end", "peak", "strength", "channels"]]
    alarms = [Item("alarm", *row) for row in columns.itertuples(index=False)]
    scores = Scores(starts, detection.window, detection.judged, np.full(len(starts), threshold))
    missed = [
        scores.describe("missed", onset, end)
        for onset, end in known
        if not any(alarm.start < end and onset < alarm.end for alarm in alarms)
    ]
    return replace(scores, items=[*alarms, *missed])


def _open_run(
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
    several, seen = table["dataset"].nunique() > 1, _last_seen(store)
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
