"""A `detect` folder under review: its alarms, and its model to explain them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eegclf._core.messages import Progress
from eegclf._core.versions import file_sha256
from eegclf.alarms._detection import Detection
from eegclf.alarms._folder import Detections, read_detections
from eegclf.alarms._rule import Alarm
from eegclf.datasets import CohortOptions, Entry
from eegclf.datasets._layouts._reviewed import patient_at
from eegclf.datasets._review import files_of
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._bundled import shown_name
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.recordings._stay import UNGROUPED
from eegclf.review._decisions import VerdictStore
from eegclf.review._locate import Wanted, locate, placed, reviews_of, source_of
from eegclf.review._queue import ScoreTrack
from eegclf.review._session import ScoredFile, Scoring, Session, ShownRecording, continued

if TYPE_CHECKING:
    from eegclf.alarms._explanation import Explanation
    from eegclf.detector._trained import Trained

_SAME_SCORE = 1e-3


def open_detection(
    folder: Path,
    store: VerdictStore,
    model: Path | None,
    data: Path | None,
    reading: Mapping[str, Any],
    progress: Progress,
    trust: Sequence[str],
    before: Session | None = None,
) -> Session:
    """`before` is the session of an earlier state of the folder, whose files need no new check."""
    detections = read_detections(folder)
    given = _load_detector([model], trust) if model else None
    options = replace(detections.options, **reading)
    if given:
        options = replace(options, channels=given.channels)
    recordings, notes = _recordings(folder, detections, options, store, data, progress, before)
    scores = [_detection_scores(detections[shown.name]) for shown in recordings]
    detector = cache(lambda: given or _load_detector(_unchanged_models(detections), trust))

    def explain(index: int, start: float) -> Explanation:
        from eegclf.detector._engine import explain_window

        shown = recordings[index]
        if (loaded := detector()) is None:
            raise InputError(
                "The model file is not found, or has changed. Name it with `model=` to see why "
                "it fired."
            )
        windows = detections[shown.name].windows
        stored = windows[np.isclose(windows["start"], start, rtol=0)]
        explanation = explain_window(
            loaded,
            continued(recordings, index, start, scores[index].window),
            start,
            alarmed=bool(stored["alarm"].any()),
        )
        if not np.allclose(stored["score"], explanation.score, _SAME_SCORE, _SAME_SCORE):
            raise InputError(
                "The model now gives this window another score, so the model or the recording is "
                "not the one that was used. Check `model=` and `data=`."
            )
        return explanation

    if any(own.rule is None for own in detections.values()):
        notes.append("This folder has no record of the threshold, so the overview shows none.")
    return Session(
        folder,
        recordings,
        [Scoring(shown_name(detections.model, detections.model_file), lambda: scores, explain)],
        store,
        [*notes, *detections.model_notes, *(f"Skipped {text}" for text in detections.skipped)],
        any(own.simulated for own in detections.values()),
        model_file=_own_model(model or detections.model_file),
        trust=trust,
        revision=detections.revision,
        detections=detections,
    )


def _recordings(
    folder: Path,
    detections: Detections,
    options: ReadOptions,
    store: VerdictStore,
    data: Path | None,
    progress: Progress,
    before: Session | None,
) -> tuple[list[ShownRecording], list[str]]:
    """The folder's recordings. Only those that have moved or have no digest are opened."""
    reviews = reviews_of(store.folder, folder)
    checked = {shown.name: shown.source for shown in before.recordings} if before else {}
    sources, wanted = {}, {}
    for name, own in detections.items():
        identity = own._identity or Identity(own.duration)
        one = Wanted(name, identity, (*filter(None, [own.path]),)).with_review(name, reviews)
        source = checked.get(name)
        if not source or source.identity != identity:
            earlier, source = source, None if data and not before else one.unmoved(options)
            if (
                earlier
                and source
                and earlier.identity.compare(files_of(source.path, options)) == "grown"
            ):
                source.version = earlier.version
        if source:
            sources[name] = source
        else:
            wanted[name] = one
    reading = CohortOptions(read=options)
    found, notes = locate(
        folder, wanted, reading, data=data, partly=bool(before), progress=progress
    )
    sources |= {name: source_of(entry, wanted[name], options) for name, entry in found.items()}
    places = {}
    if not any(own.patient for own in detections.values()):
        found = {
            name: _under_its_folder(name, entry, detections[name], sources[name])
            for name, entry in found.items()
        }
        places = placed(found)
    recordings = [
        ShownRecording(
            name,
            sources[name],
            *places.get(name, (own.patient or name, own.stay, own.offset)),
            found[name].start if name in places else own.start,
            found[name].recording.segments if name in places else own.segments,
            own.notes,
        )
        for name, own in detections.items()
        if name in sources
    ]
    if not recordings:
        raise InputError(" ".join([f"{folder} has no recording to show yet.", *notes[:1]]))
    return recordings, notes


def _under_its_folder(name: str, entry: Entry, own: Detection, source: ScoredFile) -> Entry:
    """A file that was opened by itself, with the patient whom the folders in its name give it."""
    if entry.patient != UNGROUPED:
        return entry
    patient = patient_at(name, source.path, source.options)
    # Another patient's file that starts at the same time has made its date look false.
    start = entry.start if patient == UNGROUPED else entry.start or own.start
    return replace(entry, file=name, patient=patient, start=start)


def _unchanged_models(detections: Detections) -> list[Path]:
    """The model files that still hold the model which found these."""
    places = filter(None, (detections.model_file, BUNDLED_FILE))
    return [p for p in places if p.is_file() and file_sha256(p) == detections.model_digest]


def _load_detector(paths: Sequence[Path], trust: Sequence[str]) -> Trained | None:
    # Slow to import, and often not needed.
    from eegclf.detector._model_file import read_model_file
    from eegclf.detector._trained import Trained

    return Trained(**read_model_file(paths[0], trust, to_score=True)) if paths else None


def _own_model(path: Path | None) -> Path | None:
    """A model file that is still there, unless it is the bundled one."""
    if path is None or not path.is_file() or path == BUNDLED_FILE:
        return None
    return path.absolute()


def _detection_scores(detection: Detection) -> ScoreTrack:
    starts = detection.windows["start"].to_numpy(float)
    thresholds = np.full(len(starts), detection.rule.threshold if detection.rule else np.nan)
    rows = detection.alarms.to_numpy(object) if detection.events else ()
    alarms = [Alarm(*row[: len(Alarm._fields)]) for row in rows]
    return ScoreTrack(starts, detection.window, detection.judged, thresholds, {"alarm": alarms})
