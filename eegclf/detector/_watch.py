"""Following a folder as its files grow and arrive. It looks for itself: shares send no notices."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from eegclf._core.messages import elapsed, kind_of
from eegclf._core.versions import FileChangedError
from eegclf.alarms._record import Record, FileScores
from eegclf.alarms._rule import Alarm
from eegclf.datasets._load import normal_path
from eegclf.datasets._tables import TABLE_SUFFIXES
from eegclf.detector._engine import Update, score_windows
from eegclf.detector._job import DetectionJob
from eegclf.errors import InputError
from eegclf.recordings._recording import clock_time
from eegclf.recordings._stay import Stay, natural_order

_LOOK_EVERY_S = 0.5
_LIST_EVERY_S = 1.5
# A file at rest is checked this often, and one that cannot be used is tried this often.
_RECHECK_S = 30.0
# A file that has not been written to for this long is at rest.
_AT_REST_S = 10.0
# EEG has stopped once it is this much later than the length of its last delivery would have it.
_OVERDUE_S = 30.0
_UNUSABLE_S = 120.0
_RESEND_S = 60.0
# More windows than this are scored in another thread, so that they hold up no other patient.
_BACKLOG = 120
# Storing and writing tables each take at most this share of the time.
_SHARE = 0.02
_MOST_WINDOWS_PUBLISHED = 10**6

_LACKING = {
    "awaited": "next file awaited",  # Whole files arrive, and the next is not yet due.
    "stopped": "no new EEG",
    "unusable": "no usable EEG",
    "unread": "no EEG that can be read",
}

Results = list[tuple[Record, FileScores | None]]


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


@dataclass
class _Seen:
    """A file's size and time of change, and when by our own clock that last differed."""

    stamp: tuple[int, int]
    at: float
    pending: bool = True  # Whether it has changed since it was taken in.


class Watch:
    """A claimed job, kept up to date. Each `step` takes in what has come since the last.

    `found` is called with each new alarm and its file. Trouble goes to the job's `notify`, once.
    """

    def __init__(
        self,
        job: DetectionJob,
        found: Callable[[str, Alarm], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._job, self._found, self._clock = job, found, clock
        self._follower, self._store = job.follower, job.store
        self._seen: dict[str, _Seen] = {}
        self._names: dict[str, str] = {}  # Of each recording's files.
        self._live: set[str] = set()
        self._faults: dict[str, str] = {}
        self._unread: dict[str, float] = {}  # Since when, of those and of files without signal.
        self._stays: dict[str, tuple[Stay, list[str]]] = {}  # By the name of the last file.
        self._patients: dict[str, list[str]] = {}
        self._latest: set[str] = set()  # Each patient's last file.
        self._growing: dict[str, str] = {}  # By patient. After a clock is set back, it is another.
        self._alarms: dict[str, tuple[int, str]] = {}  # How many each has had, and the last.
        self._stale = True  # Whether those may not be the files' stays.
        self._backlog: list[tuple[list[str], Future[Results | tuple[str, InputError]]]] = []
        self._busy: set[str] = set()
        self._thread = ThreadPoolExecutor(1)
        self._arrivals: dict[str, tuple[float, float]] = {}  # When, and how many seconds of EEG.
        self._troubles: dict[str, str] = {}
        self._due = dict.fromkeys(("list", "retry", "commit", "publish", "resend"), 0.0)
        self._turn: Iterator[str] = iter(())
        self._started = False

    def run(self, show: Callable[[list[Status]], None]) -> None:
        """Step until interrupted, and then store all that was found."""
        try:
            with threadpool_limits(1):
                while True:
                    began = time.monotonic()
                    show(self.step())
                    time.sleep(max(began + _LOOK_EVERY_S - time.monotonic(), 0.0))
        finally:
            self.close()

    def step(self) -> list[Status]:
        """Look, score, announce and store. Gives each patient's status."""
        self._collect_backlog()
        grown, others = self._changes()
        if not self._started:
            self._start()
        elif others:
            self._look(others)
        for name in grown:
            self._grow(name)
        if self._stale:
            self._regroup()
        self._save()
        self._job.announcer.send(again=self._is_due("resend", _RESEND_S))
        return self._statuses()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._started = False  # A backlog's thread stops at its next block.
        try:
            if self._store.records and not (self._job.replaces and self._backlog):
                self._job.commit()
                self._job.publish()
        finally:
            self._job.announcer.finish(timeout=2.0)

    def _is_due(self, task: str, every_s: float) -> bool:
        due = self._clock() >= self._due[task]
        if due:
            self._due[task] = self._clock() + every_s
        return due

    def _changes(self) -> tuple[list[str], set[str]]:
        """The recordings that may have grown by a window, and the other files to look at."""
        now, listed = self._clock(), set()
        if self._is_due("list", _LIST_EVERY_S):
            listed = set(self._list()) - self._seen.keys()
        resting = list(islice(self._turn, 1 + int(len(self._seen) * _LOOK_EVERY_S / _RECHECK_S)))
        self._turn = self._turn if resting else iter(list(self._seen))
        grown, others = [], set(self._faults) if self._is_due("retry", _RECHECK_S) else set()
        for path in {*listed, *self._live, *resting, *self._unread}:
            try:
                status = os.stat(path)  # noqa: PTH116 (thousands of paths, twice a second)
            except OSError:
                was_there = self._seen.pop(path, None)
                self._live.discard(path)
                if was_there and self._unread.pop(path, None) is not None:
                    self._faults.pop(path, None)
                    self._job.skipped = sorted(self._faults.values())
                continue
            stamp, seen = (status.st_size, status.st_mtime_ns), self._seen.get(path)
            if seen is None or seen.stamp != stamp:
                seen = self._seen[path] = _Seen(stamp, now)
                self._live.add(path)
            record = self._follower.files.get(self._names.get(path, ""))
            at_rest = now - seen.at >= _AT_REST_S
            if record and record.name in self._busy:
                continue
            if (
                record
                and seen.pending
                and not at_rest
                and record.unfinished
                and stamp[0] > record.size
            ):
                grown += [record.name] * self._gains_a_window(record, stamp[0])
            elif seen.pending or (at_rest and record and not record.stamps and path in self._live):
                others.add(path)
                seen.pending = False
            elif at_rest and not (record and self._is_followed(record.name)):
                self._live.discard(path)
        return grown, others

    def _is_followed(self, name: str) -> bool:
        return name in self._latest or name in self._growing.values()

    def _gains_a_window(self, record: Record, size: int) -> bool:
        detector, last = self._job.detector, record.last_start
        gained_s = (size - record.size) * record.duration / record.size
        needed_s = 0.0 if last is None else last + detector.step + detector.window - record.duration
        return gained_s >= 0.9 * needed_s - 0.1

    def _list(self) -> Iterator[str]:
        out = self._job.folder and os.path.realpath(self._job.folder)
        for given in (normal_path(Path(path).expanduser()) for path in self._job.data):
            if not given.is_dir():
                yield str(given)
            yield from _files_under(str(given), {out} if out else set())

    def _start(self) -> None:
        """DATA that is missing is a mistake at the start. Later it is a share that will be back."""
        for path in self._job.data:
            if not Path(path).expanduser().exists():
                raise InputError(f"{path} does not exist. Name the folder that recordings go to.")
        self._look(None)
        self._job.settle_absent()
        self._started = True

    def _look(self, paths: set[str] | None) -> None:
        follower, job = self._follower, self._job
        if paths and any(path.lower().endswith(TABLE_SUFFIXES) for path in paths):
            self._wait_for_backlog()
            paths = None  # Labels say whose each file is.
        only = None
        if paths is not None:
            named = (follower.files.get(self._names.get(path, "")) for path in paths)
            only = {*map(Path, paths), *(record.path for record in named if record)}
        before = dict(follower.files)
        problems = {one.file: one.message for one in follower.look(only)}
        job.settle_renamed()
        for record in [one for name, one in follower.files.items() if one is not before.get(name)]:
            self._names |= dict.fromkeys(map(str, record.entry.recording.files), record.name)
        for record, message in job.collisions(before):
            del follower.files[record.name]
            problems[str(record.path)] = message
        for path in (self._unread.keys() if paths is None else paths) - problems.keys():
            self._faults.pop(path, None)
            self._unread.pop(path, None)
        for path, message in problems.items():
            # A file that only a label table names is awaited. One that has gone is no fault.
            if Path(path).is_file() or not (path in self._names or path in map(str, job.data)):
                self._fault(path, message)
        job.skipped = sorted(self._faults.values())
        self._stale |= follower.files != before

    def _fault(self, path: str, message: str) -> None:
        self._unread.setdefault(path, self._clock())
        if path not in self._faults and kind_of(message) != "waiting":
            self._job.notify(f"Not followed yet: {message} It will be tried again.")
        if kind_of(message) != "waiting":
            self._faults[path] = message
        self._job.skipped = sorted(self._faults.values())

    def _regroup(self) -> None:
        """Find the stays again, and bring each up to date."""
        self._stale, stays = False, self._follower.stays(self._follower.files)
        self._stays = {names[-1]: (stay, names) for stay, names in stays}
        files, self._patients = self._follower.files, defaultdict(list)
        for stay, names in stays:
            self._patients[stay.patient] += names
        # Of undated files, the one that was written last is the one to follow.
        self._latest = {
            max(names, key=lambda n: (files[n].entry.start or datetime.min, files[n].written))
            for names in self._patients.values()
        }
        self._live.update(str(files[name].path) for name in self._latest)
        self._alarms.clear()
        for stay, names in stays:
            self._advance(stay, names)

    def _grow(self, name: str) -> None:
        """A file that is its patient's latest changes no other's place, which saves the search."""
        path = str(self._follower.files[name].path)
        self._seen[path].pending = False
        with suppress(InputError):
            if self._follower.look_at_growth(name):
                if self._stale or name not in self._stays or name not in self._latest:
                    self._stale = True
                    return
                stay, names = self._stays[name]
                recording = self._follower.files[name].entry.recording
                stay = replace(stay, recordings=(*stay.recordings[:-1], recording))
                self._stays[name] = stay, names
                self._advance(stay, names)
                return
        self._look({path})

    def _advance(self, stay: Stay, names: list[str]) -> None:
        if self._busy and not self._busy.isdisjoint(names):
            return
        update = self._follower.update(stay, names)
        if len(update.files) > 3 or sum(update.to_score().values()) > _BACKLOG:
            self._backlog.append((names, self._thread.submit(self._work, update)))
            self._busy.update(names)
        elif update.files:
            self._take(self._work(update))

    def _work(self, update: Update) -> Results | tuple[str, InputError]:
        """The results, or the file that failed. Later ones go first: the others read into them."""
        for index in sorted(update.to_score(), reverse=True):
            try:
                arguments = update.scoring(index)
                update.scored(
                    index, score_windows(update.trained, *arguments, self._stop_if_closed)
                )
            except InputError as error:
                return update.records[index].name, error
            except Exception as error:  # A model can raise anything, and must stop no one else.
                record = update.records[index]
                return record.name, InputError(f"{record.path}: {type(error).__name__}: {error}.")
        return update.finish()

    def _stop_if_closed(self, task: str, done: int, total: int) -> None:
        if not self._started:
            raise InterruptedError

    def _collect_backlog(self) -> None:
        for names, future in [one for one in self._backlog if one[1].done()]:
            self._backlog.remove((names, future))
            self._busy.difference_update(names)
            self._take(future.result())
            self._stale = True

    def _wait_for_backlog(self) -> None:
        for _, future in self._backlog:
            future.result()
        self._collect_backlog()

    def _take(self, outcome: Results | tuple[str, InputError]) -> None:
        if isinstance(outcome, tuple):
            name, error = outcome
            path = str(self._follower.files[name].path)
            if isinstance(error, FileChangedError) and path in self._seen and Path(path).exists():
                del self._follower.files[name]  # It is written in place. What is stored stays.
                self._seen[path].pending = True
                self._live.add(path)
            else:
                for message in self._job.set_aside(name, error):
                    self._fault(path, message)
            self._stale = True
            return
        for record, _ in outcome:
            old = self._store.records.get(record.name)
            if (gained := record.duration - (old.duration if old else 0.0)) > 0:
                age_s = max(time.time() - record.written / 1e9, 0.0) if record.stamps else 0.0
                since = self._arrivals.get(record.patient, (-1e18,))[0]
                # Only a delivery that was seen to arrive says how long the next may take.
                whole = not record.unfinished and age_s < _OVERDUE_S
                if (at := self._clock() - age_s) >= since:
                    self._arrivals[record.patient] = at, gained * whole
                    self._growing.pop(record.patient, None)
                    if old or record.unfinished:
                        self._growing[record.patient] = record.name
        if new := self._job.keep(outcome):
            self._alarms.clear()
            if not self._job.replaces:
                self._guarded(lambda: self._job.commit([record.name for record, _ in outcome]))
            self._job.announcer.send()
            for name, alarm in new:
                self._found(name, alarm)

    def _save(self) -> None:
        job, store = self._job, self._store
        if not store.records or (job.replaces and self._backlog):  # The old one stays whole.
            return
        if job.uncommitted and self._clock() >= self._due["commit"]:
            self._paced("commit", job.commit)
        if store.unpublished and not store.changed and self._clock() >= self._due["publish"]:
            small = sum(one.windows for one in store.records.values()) <= _MOST_WINDOWS_PUBLISHED
            self._paced("publish", lambda: job.publish(everything=False, windows=small))

    def _paced(self, task: str, work: Callable[[], None]) -> None:
        began = time.thread_time()
        self._guarded(work)
        self._due[task] = self._clock() + max((time.thread_time() - began) / _SHARE, 1.0)

    def _guarded(self, work: Callable[[], None]) -> None:
        """A full disk stops no monitoring: what was found waits in memory."""
        try:
            work()
            if self._troubles.pop("", None):
                self._job.notify(f"{self._job.folder} can be written again.")
        except (OSError, InputError) as error:
            if "" not in self._troubles:
                self._job.notify(
                    f"Error: nothing can be stored for now. {error} Alarms are still announced."
                )
            self._troubles[""] = "disk"

    def _statuses(self) -> list[Status]:
        records, now = self._store.records, self._clock()
        latest = [records[name] for name in self._latest if name in records]
        followed = (records.get(self._growing.get(one.patient, "")) or one for one in latest)
        statuses = [self._status(record) for record in followed]
        if self._unread:  # A bed that has never delivered has no record to speak for it.
            beds = {one.path.parent for one in latest if "/" in one.name}
            statuses += [
                Status("/".join(Path(path).parts[-2:]), "none", "", 0, "unread", now - since)
                for path, since in self._unread.items()
                if now - since > _OVERDUE_S and Path(path).parent not in beds
            ]
        for status in statuses:
            trouble = "" if status.trouble == "awaited" else status.trouble
            if trouble != self._troubles.get(status.patient, ""):
                self._troubles[status.patient] = trouble
                text = status.describe_trouble() if trouble else "usable EEG is arriving again"
                self._job.notify(f"{'Warning: ' * bool(trouble)}{status.patient}: {text}.")
        return sorted(statuses, key=lambda status: natural_order(status.patient))

    def _status(self, record: Record) -> Status:
        """From a patient's latest file."""
        if record.patient not in self._arrivals:
            at = self._clock() - max(time.time() - record.written / 1e9, 0.0)
            self._arrivals[record.patient] = at, 0.0
        at, length_s = self._arrivals[record.patient]
        waited_s, unusable_s = self._clock() - at, record.duration - record.scored_until
        is_unusable = unusable_s >= _UNUSABLE_S + self._job.detector.window and record.unusable
        trouble = ("", 0.0)
        if waited_s > length_s + _OVERDUE_S + self._job.detector.step:
            trouble = ("stopped", waited_s)
        elif waited_s > _OVERDUE_S + self._job.detector.step and not is_unusable:
            trouble = ("awaited", waited_s)
        elif is_unusable:
            trouble = ("unusable", unusable_s)
        if record.patient not in self._alarms:
            own = (self._store.records.get(n) for n in self._patients.get(record.patient, ()))
            clocks = [a.clock or elapsed(a.start) for one in own if one for a in one.alarms]
            self._alarms[record.patient] = len(clocks), "".join(clocks[-1:])
        entry, (alarms, last) = record.entry, self._alarms[record.patient]
        last_eeg = clock_time(entry.recording, entry.start, record.duration) or elapsed(
            record.duration
        )
        return Status(record.patient, last_eeg, last, alarms, *trouble)


def _files_under(folder: str, skipped: set[str]) -> Iterator[str]:
    """As `visible_files`, in a tenth of its time. A folder that cannot be listed holds nothing."""
    if (real := os.path.realpath(folder)) in skipped:
        return
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _files_under(entry.path, skipped | {real})
            else:
                yield entry.path
