"""Telling a command of each new alarm: at least once, and twice only if a kill interrupts it."""

import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from queue import PriorityQueue
from threading import Thread
from typing import NamedTuple

from eegclf._core.messages import Notify
from eegclf.alarms._record import Record
from eegclf.alarms._rule import Alarm
from eegclf.alarms._store import Store
from eegclf.errors import InputError
from eegclf.recordings import Interval

_LONGEST_S = 20.0
_NEW, _AGAIN, _END = range(3)  # A new alarm does not wait for those that are tried again.


class _Row(NamedTuple):
    """An alarm's part in one file. `due` is its line of JSON, until the command has taken that."""

    name: str
    start: float
    end: float
    due: str | None


def command_words(command: str) -> list[str]:
    """The words of `on_alarm=`. Raises InputError unless the first is a program."""
    try:
        words = shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise InputError(f"`on_alarm=` cannot be split into words: {error}. Mend it.") from None
    if not words or not shutil.which(words[0]):
        raise InputError(
            f"`on_alarm=`: {words[0] if words else repr(command)} is no program that can be run. "
            "No shell is used, so put pipes and variables in a script, and give its path."
        )
    return words


class Announcer:
    """Knows which alarms are new, and runs the command for them in turn, in a thread of its own.

    An alarm is new unless it shares time with a known one, so scoring a file again repeats none.
    It is stored as due together with its file's record, and struck off once the command succeeds.
    """

    def __init__(
        self, store: Store, words: list[str] | None, notify: Notify, *, afresh: bool
    ) -> None:
        self._store, self._words, self._notify = store, words, notify
        self._known: dict[str, list[_Row]] = defaultdict(list)
        self._unstored: list[_Row] = []
        self._forgotten: list[str] = []
        self._unsent: list[_Row] = []
        self._failed: list[_Row] = []
        self._queue: PriorityQueue[tuple[int, int, _Row | None]] = PriorityQueue()
        self._turns = count()
        self._thread = Thread(target=self._work, daemon=True)
        self._clear = afresh
        if store.settings is not None:
            with store.transaction() as db:
                rows = [_Row(*row) for row in db.execute("SELECT * FROM announced ORDER BY rowid")]
            self._unsent = [row for row in rows if row.due]
            for row in () if afresh else rows:
                self._known[row.name].append(row)
        if words:
            self._thread.start()

    def rename(self, old: str, new: str) -> None:
        """A file keeps its known alarms under a new name."""
        self.know(new, [row[1:3] for row in self._known[old]])

    def new_alarms(self, records: Iterable[Record]) -> list[tuple[str, Alarm]]:
        """Those of one stay's records that are new, with their files. They are due from now on."""
        found, listed = [], list(records)
        for at, record in enumerate(listed):
            for alarm in record.alarms:
                spans = {
                    later.name: tuple(time + record.offset - later.offset for time in alarm[:2])
                    for later in listed[at:]
                    if later is record or later.offset < record.offset + alarm.end
                }
                known = (
                    row.start < end and start < row.end
                    for name, (start, end) in spans.items()
                    for row in self._known[name]
                )
                if not any(known):
                    found.append((record.name, alarm))
                    due = _line(record, alarm) if self._words else None
                    self._add([_Row(record.name, alarm.start, alarm.end, due)])
        return found

    def replaced(self, old: Record, new: Record) -> None:
        """Unless the two share a clock, only an alarm that recurs exactly is still known."""
        if new.entry.start is None or new.entry.start != old.entry.start:
            again = {(alarm.start, round(alarm.strength, 4)) for alarm in new.alarms}
            same = [one for one in old.alarms if (one.start, round(one.strength, 4)) in again]
            self._known.pop(new.name, None)
            self._forgotten.append(new.name)
            self.know(new.name, [alarm[:2] for alarm in same])

    def know(self, name: str, alarms: Iterable[Interval]) -> None:
        """These alarms of a file are not new."""
        self._add(_Row(name, start, end, None) for start, end in alarms)

    def store_in(self, db: sqlite3.Connection) -> None:
        """Add the new alarms to a commit. `stored` follows once that has succeeded."""
        if self._clear:
            db.execute("DELETE FROM announced WHERE due IS NULL")
        forgotten = [[name] for name in self._forgotten]
        db.executemany("DELETE FROM announced WHERE due IS NULL AND name = ?", forgotten)
        db.executemany("INSERT OR IGNORE INTO announced VALUES (?, ?, ?, ?)", self._unstored)

    def stored(self) -> None:
        self._unstored, self._forgotten, self._clear = [], [], False

    def send(self, *, again: bool = False) -> None:
        """Hand the due alarms to the command, and with `again` those for which it has failed."""
        for row in self._unsent if self._words else ():
            self._queue.put((_NEW, next(self._turns), row))
        while again and self._failed:
            self._queue.put((_AGAIN, next(self._turns), self._failed.pop(0)))
        self._unsent = []

    def finish(self, timeout: float | None = None) -> int:
        """Wait for the command. Gives the number of alarms for which it failed."""
        if self._words:
            self._queue.put((_END, 0, None))
            self._thread.join(timeout)
        return len(self._failed)

    def _add(self, rows: Iterable[_Row]) -> None:
        for row in list(rows):
            self._known[row.name].append(row)
            self._unstored.append(row)
            self._unsent += [row] if row.due else []

    def _work(self) -> None:
        assert self._words is not None
        while row := self._queue.get()[2]:
            if fault := _run(self._words, row.due or ""):
                self._failed.append(row)
                where = f"the alarm at {row.start:g} s of {row.name}"
                self._notify(f"Error: `on_alarm=` {fault}, for {where}. It stays due.")
            elif self._store.path:
                # On a full disk it stays due, and is repeated by a restart.
                with suppress(OSError, InputError), self._store.transaction(write=True) as db:
                    db.execute("REPLACE INTO announced VALUES (?, ?, ?, NULL)", row[:3])


def _line(record: Record, alarm: Alarm) -> str:
    facts = {"file": record.name, "path": str(record.path), **alarm.to_json()}
    return json.dumps(facts) + "\n"


def _run(words: list[str], line: str) -> str:
    """What went wrong, or "". In a session of its own, the command outlives a Ctrl-C."""
    try:
        with subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True) as process:
            try:
                process.communicate(line.encode(), _LONGEST_S)
            except subprocess.TimeoutExpired:
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
                return f"was stopped after {_LONGEST_S:g} s"
    except OSError as error:
        return f"could not be started ({error.strerror})"
    return f"ended with status {process.returncode}" * bool(process.returncode)
