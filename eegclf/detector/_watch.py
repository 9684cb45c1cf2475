"""Following a folder as its files grow and arrive. It looks for itself: shares send no notices."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from threadpoolctl import threadpool_limits

from eegclf._core.messages import kind_of
from eegclf._core.versions import FileChangedError
from eegclf.alarms._record import Record
from eegclf.alarms._rule import Alarm
from eegclf.datasets._load import normal_path
from eegclf.datasets._tables import TABLE_SUFFIXES
from eegclf.detector._engine import Changes, Update
from eegclf.detector._job import DetectionJob
from eegclf.detector._status import Status, StatusBoard
from eegclf.errors import InputError
from eegclf.recordings._formats import visible_files
from eegclf.recordings._stay import Stay

_LOOK_EVERY_S = 0.5
_LIST_EVERY_S = 1.5
# A file at rest is checked this often, and one that cannot be used is tried this often.
_RECHECK_S = 30.0
# A file that has not been written to for this long is at rest.
_AT_REST_S = 10.0
_RESEND_S = 60.0
# More windows than this are scored in another thread, so that they hold up no other patient.
_BACKLOG = 120
# Storing and writing tables each take at most this share of the time.
_SHARE = 0.02
_MOST_WINDOWS_PUBLISHED = 10**6


@dataclass
class _Seen:
    """A file's size and time of change, and when by our own clock that last differed."""

    stamp: tuple[int, int]
    at: float
    pending: bool = True  # Whether it has changed since it was taken in.


class Watch:
    """A claimed job, kept up to date. Each `step` takes in what has come since the last.

    `found` is called with each new alarm and its file. Trouble goes to the job's `notify`, once.
    `accepted` is called in the first step, once the data can no longer be refused.
    """

    def __init__(
        self,
        job: DetectionJob,
        found: Callable[[str, Alarm], None],
        clock: Callable[[], float] = time.monotonic,
        accepted: Callable[[], None] = lambda: None,
    ) -> None:
        self._job, self._found, self._clock, self._accepted = job, found, clock, accepted
        self._follower, self._store = job.follower, job.store
        self._board = StatusBoard(job, clock)
        # By path.
        self._seen: dict[str, _Seen] = {}
        self._names: dict[str, str] = {}  # That of the recording which a file is part of.
        self._live: set[str] = set()  # Looked at in every step. The others take turns.
        self._turn: Iterator[str] = iter(())
        self._faults: dict[str, str] = {}
        self._unread: dict[str, float] = {}  # Since when, of those and of files without signal.
        # By the name of a recording.
        self._stays: dict[str, tuple[Stay, list[str]]] = {}  # Under the last of each.
        self._stale = True  # Whether those may not be the files' stays.
        self._backlog: dict[Future[Changes], Update] = {}
        self._busy: set[str] = set()  # The backlog's recordings.
        self._thread = ThreadPoolExecutor(1)
        self._due = dict.fromkeys(("list", "retry", "commit", "publish", "resend"), 0.0)
        self._started = self._cannot_store = False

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
        return self._board.statuses(self._unread)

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
                if was_there:
                    self._clear_fault(path)
                continue
            stamp, seen = (status.st_size, status.st_mtime_ns), self._seen.get(path)
            if seen is None or seen.stamp != stamp:
                seen = self._seen[path] = _Seen(stamp, now)
                self._live.add(path)
            record = self._follower.files.get(self._names.get(path, ""))
            at_rest = now - seen.at >= _AT_REST_S
            if record and record.name in self._busy:
                continue
            growing = record and record.unfinished and stamp[0] > record.size
            if record and growing and seen.pending and not at_rest:
                grown += [record.name] * self._gains_a_window(record, stamp[0])
            elif seen.pending or (at_rest and record and not record.stamps and path in self._live):
                others.add(path)
                seen.pending = False
            elif at_rest and not (record and self._board.follows(record.name)):
                self._live.discard(path)
        return grown, others

    def _gains_a_window(self, record: Record, size: int) -> bool:
        detector, last = self._job.detector, record.last_start
        gained_s = (size - record.size) * record.duration / record.size
        needed_s = 0.0 if last is None else last + detector.step + detector.window - record.duration
        return gained_s >= 0.9 * needed_s - 0.1

    def _list(self) -> Iterator[str]:
        out = [self._job.folder] if self._job.folder else []
        for given in (normal_path(Path(path).expanduser()) for path in self._job.data):
            if not given.is_dir():
                yield str(given)
            yield from visible_files(given, out, strict=False)

    def _start(self) -> None:
        """DATA that is missing is a mistake at the start. Later it is a share that will be back."""
        for path in self._job.data:
            if not Path(path).expanduser().exists():
                raise InputError(f"{path} does not exist. Name the folder that recordings go to.")
        self._look(None)
        self._job.settle_absent()
        self._started = True
        self._accepted()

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
            self._clear_fault(path)
        for path, message in problems.items():
            # A file that only a label table names is awaited. One that has gone is no fault.
            if Path(path).is_file() or not (path in self._names or path in map(str, job.data)):
                self._fault(path, message)
        self._stale |= follower.files != before

    def _fault(self, path: str, message: str) -> None:
        self._unread.setdefault(path, self._clock())
        if kind_of(message) == "waiting":
            return
        if path not in self._faults:
            self._job.notify(f"Not followed yet: {message} It will be tried again.")
        self._faults[path] = message
        self._job.skipped = sorted(self._faults.values())

    def _clear_fault(self, path: str) -> None:
        self._unread.pop(path, None)
        if self._faults.pop(path, None):
            self._job.skipped = sorted(self._faults.values())

    def _regroup(self) -> None:
        """Find the stays again, and bring each up to date."""
        self._stale, stays = False, self._follower.stays(self._follower.files)
        self._stays = {names[-1]: (stay, names) for stay, names in stays}
        self._board.regroup(stays)
        self._live.update(str(self._follower.files[name].path) for name in self._board.latest)
        for stay, names in stays:
            self._advance(stay, names)

    def _grow(self, name: str) -> None:
        """A file that is its patient's latest changes no other's place, which saves the search."""
        path = str(self._follower.files[name].path)
        self._seen[path].pending = False
        with suppress(InputError):
            if self._follower.look_at_growth(name):
                if self._stale or name not in self._stays or name not in self._board.latest:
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
            self._backlog[self._thread.submit(self._work, update)] = update
            self._busy.update(names)
        elif update.files:
            self._take(update, self._work(update))

    def _work(self, update: Update) -> Changes:
        """Nothing if a file fails. Later ones go first, since the others read on into them."""
        for index in reversed(update.to_score()):
            try:
                outcome = update.scoring(index, self._stop_if_closed)()
            except Exception as error:  # A model can raise anything, and must stop no one else.
                path = update.records[index].path
                outcome = InputError(f"{path}: {type(error).__name__}: {error}.")
            update.scored(index, outcome)
            if update.failures():
                return []
        return update.finish()

    def _stop_if_closed(self, task: str, done: int, total: int) -> None:
        if not self._started:
            raise InterruptedError

    def _collect_backlog(self) -> None:
        for future in [one for one in self._backlog if one.done()]:
            update = self._backlog.pop(future)
            self._busy.difference_update(record.name for record in update.records)
            self._take(update, future.result())
            self._stale = True

    def _wait_for_backlog(self) -> None:
        for future in self._backlog:
            future.result()
        self._collect_backlog()

    def _set_aside(self, name: str, error: InputError) -> None:
        path = str(self._follower.files[name].path)
        if isinstance(error, FileChangedError) and path in self._seen and Path(path).exists():
            del self._follower.files[name]  # It is written in place. What is stored stays.
            self._seen[path].pending = True
            self._live.add(path)
        else:
            for message in self._job.set_aside(name, error):
                self._fault(path, message)
        self._stale = True

    def _take(self, update: Update, changes: Changes) -> None:
        for name, error in update.failures().items():
            self._set_aside(name, error)
        for record, _ in changes:
            self._board.arrived(record)
        if new := self._job.keep(changes):
            self._board.recount_alarms()
            if not self._job.replaces:
                self._guarded(lambda: self._job.commit([record.name for record, _ in changes]))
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
        except (OSError, InputError) as error:
            if not self._cannot_store:
                self._job.notify(
                    f"Error: nothing can be stored for now. {error} Alarms are still announced."
                )
            self._cannot_store = True
        else:
            if self._cannot_store:
                self._job.notify(f"{self._job.folder} can be written again.")
            self._cannot_store = False
