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
from eegclf.datasets import CohortOptions
from eegclf.detector import BUNDLED_FILE
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import VerdictStore
from eegclf.review._locate import Wanted, last_seen, locate
from eegclf.review._queue import Scores
from eegclf.review._session import Scoring, Session, Shown

if TYPE_CHECKING:
    from eegclf.alarms._explanation import Explanation
    from eegclf.detector._detector import Detector

_SAME_SCORE = 1e-3


def open_detection(
    folder: Path,
    store: VerdictStore,
    model: Path | None,
    data: Path | None,
    reading: Mapping[str, Any],
    progress: Progress,
    trust: Sequence[str],
) -> Session:
    detections = read_detections(folder)
    given = _load_detector([model], trust) if model else None
    options = replace(detections.options, **reading)
    if given:
        options = replace(options, channels=given.channels)
    seen = last_seen(store)
    wanted = {
        name: Wanted(
            name,
            own._identity or Identity(own.duration),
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
    detector = cache(lambda: given or _load_detector(_unchanged_models(detections), trust))

    def explain(index: int, start: float) -> Explanation:
        shown = recordings[index]
        if (loaded := detector()) is None:
            raise InputError(
                "The model file is not found, or has changed. Name it with `model=` to see why "
                "it fired."
            )
        windows = detections[shown.name].windows
        stored = windows[np.isclose(windows["start"], start, rtol=0)]
        explanation = loaded.explain(shown.recording, start, alarmed=bool(stored["alarm"].any()))
        if not np.allclose(stored["score"], explanation.score, _SAME_SCORE, _SAME_SCORE):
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
        model_file=_own_model(model or detections.model_file),
        trust=trust,
    )


def _unchanged_models(detections: Detections) -> list[Path]:
    """The model files that still hold the model which found these."""
    places = filter(None, (detections.model_file, BUNDLED_FILE))
    return [p for p in places if p.is_file() and file_sha256(p) == detections.model_digest]


def _load_detector(paths: Sequence[Path], trust: Sequence[str]) -> Detector | None:
    from eegclf.detector._detector import Detector  # Slow to import, and often not needed.

    return Detector.load(paths[0], trust=trust) if paths else None


def _own_model(path: Path | None) -> Path | None:
    """A model file that is still there, unless it is the bundled one."""
    if path is None or not path.is_file() or path == BUNDLED_FILE:
        return None
    return path.absolute()


def _detection_scores(detection: Detection, known: Sequence[Interval]) -> Scores:
    starts = detection.windows["start"].to_numpy(float)
    threshold = detection.rule.threshold if detection.rule else np.nan
    scores = Scores(starts, detection.window, detection.judged, np.full(len(starts), threshold))
    alarms = [scores.inside(alarm, detection.duration) for alarm in detection._alarms_inside()]
    scores = replace(scores, items={"alarm": alarms})
    return replace(scores, items={"alarm": alarms, "missed": scores.misses(known)})
