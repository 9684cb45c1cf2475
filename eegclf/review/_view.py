"""One patient as the page shows them. It draws these rows and labels, and works out none itself."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np

from eegclf.alarms._rule import Alarm
from eegclf.datasets._review import Review, ReviewedRecording
from eegclf.datasets._stay_review import StayReview, VerdictRow
from eegclf.datasets._verdicts import answered, overlaps
from eegclf.recordings._recording import known_clock
from eegclf.review._alike import groups_of
from eegclf.review._decisions import stay_of
from eegclf.review._queue import Kind, ScoreTrack
from eegclf.review._session import Session, ShownRecording
from eegclf.review._signals import hemispheres, shown_sfreq
from eegclf.windows._intervals import merge_intervals

_EPOCH = datetime(1970, 1, 1)
_MOST_NEAR_MISSES = 200


def describe_patient(
    session: Session, review: Review, patient: str, scoring: int, more: int
) -> dict[str, object]:
    """Their files, rows and labels, in seconds on their axis. `more` lengthens the queue."""
    offsets = session.patients[patient]
    stay, scores = stay_of(review, offsets), session.scores(patient, scoring)
    files = [(at, session.shown(name)) for name, at in offsets.items()]
    segments = ((at + start, at + end) for at, shown in files for start, end in shown.segments)
    items, has_more = _items(session, stay, scores, more)
    rows = stay.rows([item[:2] for _, item, _ in items])
    place = np.searchsorted([*offsets.values()], [row.stretch[0] + 1e-6 for row in rows]) - 1
    described, groups = [], groups_of(session, patient)
    for number, (row, (at, shown)) in enumerate(
        zip(rows, (files[max(n, 0)] for n in place), strict=True)
    ):
        facts: dict[str, Any] = {"start": row.stretch[0], "end": row.stretch[1], "file": shown.name}
        facts |= {"verdict": row.verdict, "repeat": row.repeat}
        if number < len(items):
            facts |= _describe_item(*items[number], row, scores)
            if facts["kind"] == "alarm":
                facts["group"] = groups.get(items[number][1].start)
            # It names the item also after an alarm has grown, or an earlier file has arrived.
            facts["key"] = f"{facts['kind']} {row.stretch[0] - at:.2f} {shown.name}"
        elif row.verdict:
            facts |= {"kind": "own", "key": row.verdict.id, "id": row.verdict.id, "queued": True}
        described.append(facts)
    return {
        "patient": patient,
        "files": [
            {
                "name": one.name,
                "offset": at,
                "duration": one.duration,
                "version": one.source.version,
            }
            for at, one in files
        ],
        "clocks": [piece for at, shown in files for piece in _clocks(shown, at)],
        "segments": merge_intervals(segments, gap=1e-6),
        "marks": [at + time for at, shown in files for time in shown.source.marks],
        "window": scores.window,
        "rows": described,
        "hasMore": has_more,
        "verdicts": stay.verdicts,
        "known": answered(stay.verdicts, stay.known),
        "finished": stay.gathered(lambda own: own.finished),
        "labels": {
            "seizure": stay.gathered(ReviewedRecording.seizures),
            "normal": stay.gathered(ReviewedRecording.normal),
        },
    }


def describe_patients(session: Session, review: Review) -> list[dict[str, object]]:
    """Each patient's name, undecided alarms, and whether all their time is finished."""
    described = []
    for patient, offsets in session.patients.items():
        own = [review.recordings[name] for name in offsets]
        waiting = sum(a.answer is None and a.start >= 0 for one in own for a in one.alarms)
        finished = all(sum(b - a for a, b in one.finished) > one.duration - 0.01 for one in own)
        described.append({"name": patient, "undecided": waiting, "finished": finished})
    return described


def describe_file(session: Session, name: str, scoring: int) -> dict[str, Any]:
    """What only opening a recording tells, in its own seconds."""
    shown = session.shown(name)
    source, scores = shown.source, session.scorings[scoring].scores()[session.indices[name]]
    unusable = scores.starts[np.isnan(scores.judged)].tolist()
    return {
        "channels": {kind: view.pairs if view else () for kind, view in source.views.items()},
        "sfreq": shown_sfreq(source.whole),
        "sides": list(hemispheres(source.whole)),
        "scoredPairs": source.recording.pairs,
        "asStored": source.options.channels == "as-is",
        "marks": [{"time": mark.onset, "text": mark.text} for mark in source.whole.annotations],
        "pauses": [pause.at for pause in source.whole.pauses],
        "unusable": merge_intervals((start, start + scores.window) for start in unusable),
    }


def _items(
    session: Session, stay: StayReview, scores: ScoreTrack, more: int
) -> tuple[list[tuple[Kind, Alarm, bool]], bool]:
    """Each item, with whether the queue lists it unasked; and whether a larger `more` adds any.

    Those that are listed come strongest first, kind by kind, and a run's misses before all others.
    """
    own: dict[Kind, list[Alarm]] = {kind: list(listed) for kind, listed in scores.items.items()}
    if not session.is_run:
        own["missed"] = scores.misses(stay.known)
        earlier = stay.gathered(lambda recording: recording.earlier_alarms)
        raised = scores.stretches()
        gone = (one for one in earlier if not any(overlaps(one, alarm) for alarm in raised))
        own["dropped"] = [scores.describe(*stretch) for stretch in gone]

    def ranked(*kinds: Kind) -> Iterator[tuple[Kind, Alarm]]:
        for kind in kinds:
            strongest = sorted(own.get(kind, ()), key=lambda item: item.rank)
            yield from ((kind, item) for item in strongest)

    items = [(kind, item, True) for kind, item in ranked("alarm", "missed", "false-alarm")]
    items += [(kind, item, n < more) for n, (kind, item) in enumerate(ranked("caught"))]
    items += [(kind, item, False) for kind, item in ranked("dropped")]
    wanted = min(max(more - len(own.get("caught", ())), 0), _MOST_NEAR_MISSES)
    near = list(islice(scores.near_misses(), wanted))
    items += [("near-miss", item, True) for item in near]
    missed = [item[:2] for item in own.get("missed", ())]
    caught = (one for one in stay.known if not any(overlaps(one, other) for other in missed))
    items += [("known", Alarm(*stretch, np.nan, np.nan), False) for stretch in caught]
    return items, len(near) == wanted < _MOST_NEAR_MISSES


def _describe_item(
    kind: Kind, item: Alarm, queued: bool, row: VerdictRow, scores: ScoreTrack
) -> Mapping[str, object]:
    return {
        "kind": kind,
        "queued": queued or (row.verdict is not None and not row.repeat),
        "peak": item.peak,
        "first": scores.first_scored(item.start),
        "strength": item.strength,
        "channels": item.channels,
        "disconnected": item.disconnected,
        "saturated": item.kind == "saturation",
        "began": item.onset,
        "beganOn": item.onset_channels,
        "predicted": scores.predicted.get(round(item.peak, 6), ""),
    }


def _clocks(shown: ShownRecording, offset: float) -> Iterator[dict[str, object]]:
    """From each time `at` on, what the clock shows: seconds from 1970 if `dated`, or of the day."""
    pauses = shown.source.recording.pauses if len(shown.segments) > 1 else ()
    clock = (
        (shown.start.replace(tzinfo=None) - _EPOCH).total_seconds()
        if shown.start
        else known_clock(shown.source.recording)
    )
    for at in (0.0, *(pause.at for pause in pauses)):
        moved = shown.source.recording.clock_seconds(at) if at else 0.0
        shows = None if clock is None or moved is None else clock + moved
        yield {"at": offset + at, "clock": shows, "dated": shown.start is not None}
