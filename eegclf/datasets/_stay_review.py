"""A review on a stay's clock, where an alarm or a verdict across a join is one event."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from eegclf.datasets._review import Review, ReviewedRecording
from eegclf.datasets._verdicts import SAME_TIME_S, Listed, Verdict, answered, answers
from eegclf.recordings import Interval
from eegclf.recordings._header import TOLERANCE_S
from eegclf.recordings._identity import Identity
from eegclf.windows._intervals import merge_intervals, subtract_intervals

Outcome = Literal["confirmed", "rejected", "unsure", "unreviewed"]

_OUTCOMES: dict[str | None, Outcome] = {
    "seizure": "confirmed",
    "normal": "rejected",
    "unsure": "unsure",
    None: "unreviewed",
}


class Placed(NamedTuple):
    """A recording of a stay: its name in the folder, its start on the stay's clock, its file."""

    name: str
    offset: float
    identity: Identity
    path: Path | None


class Event(NamedTuple):
    """A row of `stay_events`, which describes its fields."""

    kind: Literal["alarm", "added", "remark"]
    start: float
    end: float
    verdict: Outcome
    alarm: int | None = None
    repeat: bool = False
    type: str = ""
    note: str = ""
    made: datetime | None = None
    group: bool = False


def stay_events(
    review: Review, recordings: Iterable[Placed], alarms: Sequence[Interval]
) -> list[Event]:
    """A stay's alarms and added seizures with their verdicts, in order of time.

    Parameters
    ----------
    review : Review
        From `read_review(folder)`. It may be empty, or older than the detection. Verdicts count
        only for the recording that they were given on, also if that has grown since.
    recordings : iterable of Placed
        The stay's. For a `Detection`, that is `Placed(name, own.offset, own._identity, own.path)`.
    alarms : sequence of (float, float)
        Each alarm once, on the stay's clock: `own.events`, each moved by `own.offset`.

    Returns
    -------
    list of Event
        An event across a join is one row. Its fields are:

        kind
            "alarm", one for each of `alarms`; "added", a seizure of the reader's that is no
            alarm's own verdict; or "remark", any other stretch that the reader judged or wrote a
            note on, and which is neither an alarm nor a seizure.
        start, end
            In seconds on the stay's clock, as the reader corrected them.
        verdict
            "confirmed" (always for "added"), "rejected", "unsure" or "unreviewed".
        alarm
            The alarm's index in `alarms`, or None.
        repeat
            True for an alarm that is answered by another row's verdict, such as a second alarm in
            one long seizure. It keeps its own times, and has no note. So the seizures are the
            confirmed rows without `repeat`; they never overlap, and each note is in one row.
        type, note
            The reader's texts, or "".
        made
            When the verdict was given, with the offset from UTC; None if that is not known.
        group
            Whether it was given to a group of alarms at once.
    """
    found = ((one, review.verdicts_on(one.name, one.identity, one.path)) for one in recordings)
    stay = StayReview.of({one.name: (one.offset, own) for one, own in found if own})
    rows = stay.rows(alarms)
    events = []
    for number, (stretch, verdict, repeat) in enumerate(rows):
        alarm = number if number < len(alarms) else None
        outcome = _OUTCOMES[verdict.verdict if verdict else None]
        event = Event("alarm", *stretch, outcome, alarm, repeat)
        if alarm is None:
            event = event._replace(kind="added" if outcome == "confirmed" else "remark")
        if verdict:
            made = verdict.made if verdict.verdict else None
            event = event._replace(type=verdict.type, made=made, group=verdict.group)
        if verdict and not repeat:
            event = event._replace(start=verdict.onset, end=verdict.end, note=verdict.note)
        events.append(event)
    return sorted(events, key=lambda event: (event.start, event.end))


class VerdictRow(NamedTuple):
    """A stretch and its verdict. With `repeat`, that verdict belongs to another row."""

    stretch: Interval
    verdict: Verdict | None
    repeat: bool = False


@dataclass(frozen=True)
class StayReview:
    """The reviewed recordings of a stay, each with its offset, and their verdicts on its clock."""

    recordings: Mapping[str, tuple[float, ReviewedRecording]]
    verdicts: tuple[Verdict, ...]

    @classmethod
    def of(cls, recordings: Mapping[str, tuple[float, ReviewedRecording]]) -> Self:
        """Joins the parts of each verdict."""
        recordings = dict(sorted(recordings.items(), key=lambda item: item[1][0]))
        joined: dict[str, Verdict] = {}
        running: list[Verdict] = []
        for offset, own in recordings.values():
            before, running = running, []
            for part in own.verdicts:
                whole = _moved(part, offset)
                first = next((v for v in before if not part.onset and _goes_on(v, whole)), None)
                if first:
                    before.remove(first)
                    note = " / ".join(dict.fromkeys(filter(None, [first.note, part.note])))
                    whole = first.model_copy(update={"end": whole.end, "note": note})
                while not first and whole.id in joined:  # A late file lies between its parts.
                    whole = whole.but(id=f"{whole.id}~")
                joined[whole.id] = whole
                running += [whole] * (part.end >= own.duration - SAME_TIME_S)
        return cls(recordings, tuple(sorted(joined.values(), key=lambda one: one.stretch)))

    def gathered(self, part: Callable[[ReviewedRecording], Iterable[Interval]]) -> list[Interval]:
        """Some `part` of each recording on the stay's clock, merged where it touches."""
        moved = (_shifted(one, at) for at, own in self.recordings.values() for one in part(own))
        return list(merge_intervals(moved, gap=TOLERANCE_S))

    @property
    def known(self) -> list[Interval]:
        """The seizures of the original labels."""
        return self.gathered(lambda own: (one[:2] for one in own.known))

    def rows(self, alarms: Sequence[Interval]) -> list[VerdictRow]:
        """A row for each alarm, and then one for each verdict that is no alarm's own."""
        rows, shown = [], set[str]()
        for alarm, verdict in zip(alarms, answers(self.verdicts, alarms), strict=True):
            own = verdict is not None and verdict.is_given_on(alarm) and verdict.id not in shown
            rows.append(VerdictRow(alarm, verdict, verdict is not None and not own))
            shown |= {verdict.id} if own and verdict else set()
        for one in self.verdicts:
            if one.id not in shown and not any(
                _is_part_of(one, row) for row in rows[: len(alarms)]
            ):
                rows.append(VerdictRow(one.stretch, one))
        return rows

    def stored(self) -> dict[str, ReviewedRecording]:
        """The recordings with their parts of the verdicts, and the answers that follow."""
        verdicts = sorted(self.verdicts, key=lambda one: (one.stretch, one.id))
        starts, ends = np.reshape([one.stretch for one in verdicts], (-1, 2)).T
        alarms = [_shifted(a[:2], at) for at, own in self.recordings.values() for a in own.alarms]
        alarm_answers = iter(answered(verdicts, alarms))
        known = answered(verdicts, self.known)
        stored = {}
        for name, (offset, own) in self.recordings.items():
            near = np.flatnonzero((ends >= offset) & (starts < offset + own.duration))
            parts = (_part(verdicts[n], offset, own.duration) for n in near)
            fields: dict[str, Any] = {
                "verdicts": tuple(filter(None, parts)),
                "alarms": tuple(
                    one._replace(answer=next(alarm_answers).answer) for one in own.alarms
                ),
                "known": tuple(_answered_as(one, offset, known) for one in own.known),
            }
            same = all(getattr(own, key) == value for key, value in fields.items())
            stored[name] = own if same else ReviewedRecording(**dict(own) | fields)
        return stored


def _is_part_of(verdict: Verdict, row: VerdictRow) -> bool:
    """Whether it is a further piece of the row's verdict, or one that its alarm has outgrown."""
    if verdict.note or verdict.verdict == "seizure" or not verdict.is_given_on(row.stretch):
        return False
    if row.verdict is None:
        return not subtract_intervals([verdict.stretch], [row.stretch])
    return (verdict.alarm, verdict.verdict) == (row.verdict.alarm, row.verdict.verdict)


def _answered_as(part: Listed, offset: float, wholes: Sequence[Listed]) -> Listed:
    middle = offset + (part.start + part.end) / 2
    return part._replace(answer=next(w.answer for w in wholes if w.start <= middle <= w.end))


def _goes_on(first: Verdict, second: Verdict) -> bool:
    """Version 1 knew no stays, and so has a verdict on each side of a join."""
    twins = first.made is second.made is None and first.verdict == second.verdict
    return first.id == second.id or (twins and second.onset - first.end < SAME_TIME_S)


def _shifted(stretch: Interval, seconds: float) -> Interval:
    return round(stretch[0] + seconds, 9), round(stretch[1] + seconds, 9)


def _moved(verdict: Verdict, seconds: float) -> Verdict:
    onset, end = _shifted(verdict.stretch, seconds)
    alarm = verdict.alarm and _shifted(verdict.alarm, seconds)
    return verdict.model_copy(update={"onset": onset, "end": end, "alarm": alarm})


def _part(verdict: Verdict, offset: float, duration: float) -> Verdict | None:
    """What lies of a verdict in one recording, in that one's seconds."""
    own = _moved(verdict, -offset)
    onset, end = max(own.onset, 0.0), min(own.end, duration)
    if end - onset < TOLERANCE_S and own.onset != own.end:
        return None
    return own.model_copy(update={"onset": onset, "end": end})
