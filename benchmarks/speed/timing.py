"""Fair timings, and the rows of the table."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Row:
    """One comparison. The times are in seconds, for the same work."""

    work: str
    peer: str
    peer_time: float
    own_time: float
    remark: str = ""

    def __str__(self) -> str:
        times = f"{_duration(self.own_time)} | {self.peer} | {_duration(self.peer_time)}"
        return f"| {self.work} | {times} | {self.peer_time / self.own_time:.3g}x | {self.remark} |"


HEADER = "| Work | eegclf | Peer | Peer's time | Ratio | |\n" + "| --- " * 6 + "|"


def _duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def race(
    *runners: Callable[[], Any], rounds: int, clock: Callable[[], float] = time.process_time
) -> tuple[list[float], list[Any]]:
    """Each runner's median seconds, and its answer.

    They take turns, so that a change in the machine's speed falls on all of them.
    """
    times: list[list[float]] = [[] for _ in runners]
    answers = [None] * len(runners)
    for _ in range(rounds):
        for number, runner in enumerate(runners):
            start = clock()
            answers[number] = runner()
            times[number].append(clock() - start)
    return [median(seconds) for seconds in times], answers
