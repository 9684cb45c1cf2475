"""Each patient's reviewed stays on one clock, for the burden and the summary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from eegclf.alarms._reviewed_stays import SLIP_S, Event, File, ReviewedStay, detected_s, gaps_in
from eegclf.datasets._stay_review import Outcome
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals
from eegclf.windows._table import join_windows

VERDICTS: tuple[Outcome, ...] = ("confirmed", "unsure", "unreviewed", "rejected")


@dataclass(frozen=True, eq=False)
class Timeline:
    """A patient's dated files or, `alone`, one that is undated or shares time with those.

    Its times are seconds from the first file's start. Its `events` are those that count.
    """

    patient: str
    files: Sequence[File]
    events: Sequence[Event]
    alone: bool

    @cached_property
    def clock(self) -> float | None:
        """The time of day at its start, unless that or a pause's length is unknown."""
        first = self.files[0]
        return None if any(pause.length is None for pause in first.pauses) else first.clock

    @property
    def start(self) -> datetime | None:
        start = self.files[0].detection.start
        return start.replace(tzinfo=None) if start and self.clock is not None else None

    @cached_property
    def length(self) -> float:
        return max([self.recorded[-1][1], *(event.stop for event in self.events)])

    @cached_property
    def recorded(self) -> tuple[Interval, ...]:
        return merge_intervals(
            s for file in self.files for s in file.placed(file.detection.segments)
        )

    @cached_property
    def scored(self) -> tuple[Interval, ...]:
        """What usable windows cover."""
        stretches = []
        for file in self.files:
            windows, window = file.detection.windows, file.detection.window
            starts = windows["start"].to_numpy(float)[windows["usable"].to_numpy(bool)]
            pieces = np.searchsorted([pause.at for pause in file.pauses], starts, side="right")
            stretches += file.placed(join_windows(starts, starts + window, pieces, 0))
        return merge_intervals(stretches)

    @cached_property
    def finished(self) -> tuple[Interval, ...]:
        """Where the reader declares that there is no seizure but those marked."""
        own = (file.placed(file.reviewed.finished) for file in self.files if file.reviewed)
        return merge_intervals(stretch for stretches in own for stretch in stretches)

    def stretches(self, *verdicts: str) -> tuple[Interval, ...]:
        """The recorded time in events that have one of these verdicts."""
        own = ((event.onset, event.stop) for event in self.events if event.verdict in verdicts)
        return subtract_intervals(own, gaps_in(self.recorded))

    def files_in(self, start: float, end: float) -> list[File]:
        return [f for f in self.files if f.onset < end and f.place(f.detection.duration) > start]

    def date_at(self, time: float) -> datetime | None:
        return self.start and self.start + timedelta(seconds=time)


def timelines(stays: Sequence[ReviewedStay]) -> list[Timeline]:
    """Patient by patient: the dated files, and then each other one by itself."""
    patients = defaultdict(list)
    events: dict[File, list[Event]] = defaultdict(list)
    for stay in (stay for stay in stays if stay.first.is_listed):
        patients[stay.patient].append(stay)
        for event in stay.events:
            events[event.file] += [event] * event.counts
    found = []
    for patient, own in patients.items():
        dated = _on_one_clock(own)
        others = {file for stay in own for file in stay.files} - {*dated}
        groups = [dated, *([file] for stay in own for file in stay.files if file in others)]
        for files in filter(None, groups):
            counted = [event for file in files for event in events[file]]
            found.append(Timeline(patient, files, counted, alone=files is not dated))
    return found


def _on_one_clock(stays: Sequence[ReviewedStay]) -> list[File]:
    """The files that share a clock, each with its `onset`. Of overlapping stays, the longest's."""
    taken: list[Interval] = []
    onsets: dict[File, float] = {}
    zero = None
    for stay in sorted(stays, key=lambda stay: -detected_s(stay.files)):
        own = {}
        for file in stay.files:
            if (start := file.detection.start) and all(p.length is not None for p in file.pauses):
                zero = zero or start
                if (start.tzinfo is None) == (zero.tzinfo is None):
                    own[file] = (start - zero).total_seconds()
        if own:
            first = min(own.values())
            last = max(at + file.place(file.detection.duration) for file, at in own.items())
            if not any(min(last, end) - max(first, start) > SLIP_S for start, end in taken):
                taken.append((first, last))
                onsets |= own
    earliest = min(onsets.values(), default=0.0)
    for file, onset in onsets.items():
        file.onset = round(onset - earliest, 6)
    return sorted(onsets, key=onsets.__getitem__)
