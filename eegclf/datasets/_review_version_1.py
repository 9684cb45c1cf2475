"""A recording of `review.json` version 1, in the current form and with the labels that it had.

There, verdicts could overlap: unsure went before seizure, and seizure before not seizure.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from eegclf._core.settings import Finite, Settings
from eegclf.datasets._verdicts import (
    SAME_TIME_S,
    Judged,
    Label,
    Stretch,
    Verdict,
    answered,
    overlaps,
)
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals

# How much of an alarm a "not seizure" had to cover to answer it.
_COVERED = 0.9


class _Old(Settings):
    duration: Finite
    alarms: tuple[Stretch, ...] = ()
    known: tuple[Stretch, ...] = ()
    earlier_alarms: tuple[Stretch, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    finished: bool = False

    def judged(self, label: Label) -> list[Interval]:
        return [one.stretch for one in self.verdicts if one.verdict == label]

    def labels(self) -> dict[Label, tuple[Interval, ...]]:
        given_on = [v.alarm for v in self.verdicts if v.alarm and v.verdict not in (None, "unsure")]
        standing = [
            (onset, end)
            for onset, end in self.known
            if not any(abs(onset - a) + abs(end - b) < SAME_TIME_S for a, b in given_on)
        ]
        unsure, rejected = self.judged("unsure"), self.judged("normal")
        seizures = [*subtract_intervals(standing, rejected), *self.judged("seizure")]
        undecided = [one for one in (*self.alarms, *self.earlier_alarms) if not self._decides(one)]
        calm = subtract_intervals(
            [(0.0, self.duration)] * self.finished, subtract_intervals(undecided, given_on)
        )
        return {
            "unsure": merge_intervals(unsure),
            "seizure": subtract_intervals(seizures, unsure),
            "normal": subtract_intervals([*calm, *rejected], [*seizures, *unsure]),
        }

    def _decides(self, alarm: Interval) -> bool:
        needed = {"seizure": SAME_TIME_S, "normal": _COVERED * (alarm[1] - alarm[0])}
        return any(
            min(alarm[1], end) - max(alarm[0], onset) >= needed[one.verdict]
            for one in self.verdicts
            if one.verdict in needed
            for onset, end in filter(None, [one.stretch, one.alarm])
        )


def upgraded(fields: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """A recording's fields. Its ids get `prefix`, since they were unique only in the recording."""
    old = _Old(**{key: fields[key] for key in _Old.model_fields if key in fields})
    labels = old.labels()
    verdicts = list(_apart(old, labels))
    finished: tuple[Interval, ...] = ((0.0, old.duration),) * old.finished

    def new() -> Judged:
        return Judged(
            duration=old.duration,
            alarms=tuple(answered(verdicts, old.alarms)),
            known=tuple(answered(verdicts, old.known)),
            verdicts=tuple(sorted(verdicts, key=lambda verdict: verdict.onset)),
            finished=finished,
        )

    # Where the current rule gives a stretch another label, a verdict keeps the stored one.
    while lacking := _lacking(new(), labels):
        verdicts += lacking
    finished = subtract_intervals(finished, subtract_intervals(new().normal(), labels["normal"]))
    verdicts = [one.but(id=f"{prefix}{one.id}") for one in verdicts]
    return {**fields, **dict(new())}


def _lacking(new: Judged, labels: Mapping[Label, tuple[Interval, ...]]) -> list[Verdict]:
    beyond = (new.duration, math.inf)
    lost: dict[Label, tuple[Interval, ...]] = {
        "seizure": subtract_intervals(labels["seizure"], [*new.seizures(), beyond]),
        "normal": subtract_intervals(labels["normal"], [*new.normal(), beyond]),
        "unsure": subtract_intervals(new.seizures(), [*labels["seizure"], *labels["normal"]]),
    }
    return [
        Verdict(id=f"from {onset}", onset=onset, end=end, verdict=label)
        for label, stretches in lost.items()
        for onset, end in stretches
    ]


def _apart(old: _Old, labels: Mapping[Label, tuple[Interval, ...]]) -> Iterator[Verdict]:
    """The verdicts without their overlaps. One of which nothing is left stays as its note."""
    taken: list[Interval] = []
    for one in sorted(old.verdicts, key=lambda verdict: verdict.alarm is None):
        pieces = []
        if one.verdict:
            own = [piece for piece in labels[one.verdict] if overlaps(piece, one.stretch)]
            if one.verdict != "seizure":  # A seizure takes in those that it was merged with.
                own = [(max(start, one.onset), min(end, one.end)) for start, end in own]
            pieces = list(subtract_intervals(own, taken))
            taken += pieces
        for number, (onset, end) in enumerate(pieces):
            further = {"id": f"{one.id}+{number}", "note": ""} if number else {}
            yield one.but(onset=onset, end=end, **further)
        if not pieces and (one.note or not one.verdict):
            yield one.but(verdict=None)
