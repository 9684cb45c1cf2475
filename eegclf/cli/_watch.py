"""`eegclf detect --watch` in a terminal: a line for each patient, and one for each alarm."""

import signal
import sys
import time
from contextlib import suppress

from rich.live import Live

from eegclf._core.messages import elapsed, one_line
from eegclf.alarms._rule import Alarm
from eegclf.cli._console import make_table, note, print_table, say
from eegclf.detector._job import DetectionJob
from eegclf.detector._status import Status
from eegclf.detector._watch import Watch

_HEADER = ("patient", "state", "last EEG", "last alarm", "alarms")
_LOG_EVERY_S = 600.0
_WATCHING = "Watching. Ctrl-C stops, and the same command goes on from there."


def follow(job: DetectionJob) -> None:
    """Watch until Ctrl-C, or a service manager's SIGTERM."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # A script's background job starts deaf to SIGINT.
        signal.signal(stop, signal.default_int_handler)
    watch = Watch(job, _say_alarm, accepted=lambda: note(_WATCHING))
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty():
            _run_with_live_table(watch)
        else:
            watch.run(_Log().show)


def _run_with_live_table(watch: Watch) -> None:
    redraw, shown = _Pace(2.0), list[tuple[object, ...]]()

    def show(statuses: list[Status]) -> None:
        # Those in trouble come first, in case the terminal is too low for all.
        rows = _rows(sorted(statuses, key=lambda status: not status.trouble))
        if rows != shown and redraw.is_due():
            shown[:] = rows
            live.update(make_table(_HEADER, rows, text_columns=4), refresh=True)

    with Live(auto_refresh=False, vertical_overflow="ellipsis") as live:
        watch.run(show)


class _Pace:
    def __init__(self, every_s: float) -> None:
        self._every_s, self._last = every_s, -every_s

    def is_due(self) -> bool:
        due = time.monotonic() - self._last >= self._every_s
        self._last = time.monotonic() if due else self._last
        return due


class _Log:
    """In a file or a pipe, the table comes when a patient's state changes, and now and then."""

    def __init__(self) -> None:
        self._pace = _Pace(_LOG_EVERY_S)
        self._states: list[tuple[str, str, int]] = []

    def show(self, statuses: list[Status]) -> None:
        states = [(status.patient, status.trouble, status.alarms) for status in statuses]
        if statuses and (self._pace.is_due() or states != self._states):
            self._states = states
            print_table(_HEADER, _rows(statuses), text_columns=4)
            sys.stdout.flush()


def _rows(statuses: list[Status]) -> list[tuple[object, ...]]:
    return [
        (
            one_line(one.patient),
            one.describe_trouble() or "scoring",
            one.last_eeg,
            one.last_alarm or "none",
            one.alarms,
        )
        for one in statuses
    ]


def _say_alarm(file: str, alarm: Alarm) -> None:
    where = f", {', '.join(alarm.leading)}" * bool(alarm.leading)
    what = f"strength {alarm.strength:.2f}" if alarm.kind == "seizure" else "amplifier saturated"
    say(
        one_line(
            f"ALARM {alarm.patient}, {alarm.clock or 'no clock'}{where}: {what}, "
            f"at {elapsed(alarm.start)} in {file}"
        )
    )
