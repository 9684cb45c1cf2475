"""How each patient's monitoring stands, so that silence never looks like calm."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eegclf._core.messages import elapsed
from eegclf.alarms._record import Record
from eegclf.detector._job import DetectionJob
from eegclf.recordings._recording import clock_time
from eegclf.recordings._stay import Stay, natural_order

# EEG has stopped once it is this much later than the length of its last delivery would have it.
_OVERDUE_S = 30.0
_UNUSABLE_S = 120.0

_LACKING = {
    "awaited": "next file awaited",  # Whole files arrive, and the next is not yet due.
    "stopped": "no new EEG",
    "unusable": "no usable EEG",
    "unread": "no EEG that can be read",
}


@dataclass(frozen=True)
class Status:
    """How one patient's monitoring stands. `trouble` is "" or one of `_LACKING`."""

    patient: str
    last_eeg: str
    last_alarm: str
    alarms: int
    trouble: str
    trouble_s: float

    def describe_trouble(self) -> str:
        return self.trouble and f"{_LACKING[self.trouble]} for {elapsed(self.trouble_s)}"


class StatusBoard:
    """The patients of a watched job. It tells the job's `notify` when trouble begins and ends."""

    def __init__(self, job: DetectionJob, clock: Callable[[], float]) -> None:
        self._job, self._records, self._clock = job, job.store.records, clock
        self.latest: set[str] = set()  # Each patient's last file.
        # The rest is by patient.
        self._files: dict[str, list[str]] = {}
        self._growing: dict[str, str] = {}  # After a clock is set back, it is not the last file.
        self._arrivals: dict[str, tuple[float, float]] = {}  # When, and how many seconds of EEG.
        self._alarms: dict[str, tuple[int, str]] = {}  # Their number, and the time of the last.
        self._told: dict[str, str] = {}

    def regroup(self, stays: Iterable[tuple[Stay, Sequence[str]]]) -> None:
        """Take the stays as they now are, each with its files' names."""
        files, self._files = self._job.follower.files, {}
        for stay, names in stays:
            self._files.setdefault(stay.patient, []).extend(names)
        # Of undated files, the one that was written last is the one to follow.
        self.latest = {
            max(names, key=lambda n: (files[n].entry.start or datetime.min, files[n].written))
            for names in self._files.values()
        }
        self.recount_alarms()

    def recount_alarms(self) -> None:
        self._alarms.clear()

    def follows(self, name: str) -> bool:
        """Whether a patient's next EEG may come in this file."""
        return name in self.latest or name in self._growing.values()

    def arrived(self, record: Record) -> None:
        """Note the EEG that a record has gained, before it replaces the stored one."""
        old = self._records.get(record.name)
        if (gained_s := record.duration - (old.duration if old else 0.0)) <= 0:
            return
        age_s = _age_s(record) if record.stamps else 0.0
        at, before = self._clock() - age_s, self._arrivals.get(record.patient)
        if before is None or at >= before[0]:
            # Only a delivery that was seen to arrive says how long the next may take.
            whole = not record.unfinished and age_s < _OVERDUE_S
            self._arrivals[record.patient] = at, gained_s * whole
            self._growing.pop(record.patient, None)
            if old or record.unfinished:
                self._growing[record.patient] = record.name

    def statuses(self, unread: Mapping[str, float]) -> list[Status]:
        """Each patient's. `unread` has the paths that have given no EEG, and since when."""
        records, now = self._records, self._clock()
        latest = [records[name] for name in self.latest if name in records]
        followed = (records.get(self._growing.get(one.patient, "")) or one for one in latest)
        statuses = [self._status(record) for record in followed]
        if unread:  # A bed that has never delivered has no record to speak for it.
            beds = {one.path.parent for one in latest if "/" in one.name}
            statuses += [
                Status("/".join(Path(path).parts[-2:]), "none", "", 0, "unread", now - since)
                for path, since in unread.items()
                if now - since > _OVERDUE_S and Path(path).parent not in beds
            ]
        for status in statuses:
            trouble = "" if status.trouble == "awaited" else status.trouble
            if trouble != self._told.get(status.patient, ""):
                self._told[status.patient] = trouble
                text = status.describe_trouble() if trouble else "usable EEG is arriving again"
                self._job.notify(f"{'Warning: ' * bool(trouble)}{status.patient}: {text}.")
        return sorted(statuses, key=lambda status: natural_order(status.patient))

    def _status(self, record: Record) -> Status:
        """From the file that a patient's EEG came in last."""
        patient, entry, end = record.patient, record.entry, record.duration
        if patient not in self._alarms:
            own = (self._records.get(name) for name in self._files.get(patient, ()))
            clocks = [a.clock or elapsed(a.start) for one in own if one for a in one.alarms]
            self._alarms[patient] = len(clocks), "".join(clocks[-1:])
        alarms, last_alarm = self._alarms[patient]
        last_eeg = clock_time(entry.recording, entry.start, end) or elapsed(end)
        return Status(patient, last_eeg, last_alarm, alarms, *self._trouble(record))

    def _trouble(self, record: Record) -> tuple[str, float]:
        """What is lacking, and for how long."""
        detector, now = self._job.detector, self._clock()
        at, length_s = self._arrivals.setdefault(record.patient, (now - _age_s(record), 0.0))
        waited_s, unusable_s = now - at, record.duration - record.scored_until
        if waited_s > length_s + _OVERDUE_S + detector.step:
            return "stopped", waited_s
        if record.unusable and unusable_s >= _UNUSABLE_S + detector.window:
            return "unusable", unusable_s
        return ("awaited", waited_s) if waited_s > _OVERDUE_S + detector.step else ("", 0.0)


def _age_s(record: Record) -> float:
    """How long ago its file was last written to."""
    return max(time.time() - record.written / 1e9, 0.0)
