"""Seizure burden: how many events, and how many seconds of them, in each stretch of time."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta

import numpy as np
import pandas as pd

from eegclf._core.arrays import Floats
from eegclf.alarms._timeline import Timeline
from eegclf.errors import InputError
from eegclf.recordings import Interval

HOUR_S, DAY_S = 3600.0, 86400.0

_UNITS = {"s|secs?|seconds?": 1.0, "m|mins?|minutes?": 60.0, "h|hours?": HOUR_S, "d|days?": DAY_S}
_MOST_ROWS = 2_000_000  # For one patient: over three weeks, second by second.
# The columns of each verdict's count and seconds. A rejected alarm has none.
_COLUMNS = {
    "confirmed": ("seizures", "seizure_s"),
    "unsure": ("unsure", "unsure_s"),
    "unreviewed": ("unreviewed", "unreviewed_s"),
}


def span_seconds(text: str) -> float | None:
    """The length of a span such as "24h" or "90 min"; None for any other text."""
    for unit, seconds in _UNITS.items():
        if match := re.fullmatch(rf"\s*(\d{{1,9}}(?:\.\d+)?)?\s*(?:{unit})\s*", text.lower()):
            return float(match[1] or 1) * seconds
    return None


def burden_table(timelines: Iterable[Timeline], every: str | timedelta) -> pd.DataFrame:
    """See `Detections.burden`."""
    step = every.total_seconds() if isinstance(every, timedelta) else span_seconds(str(every))
    if step is None or step < 1:
        raise InputError(f'The burden needs a span of 1 s or more, such as "1h", not {every!r}.')
    tables = [_binned(timeline, step) for timeline in timelines]
    if not tables:
        counted = (name for pair in _COLUMNS.values() for name in pair)
        return pd.DataFrame(columns=["patient", "time", "file", "start", *counted, "scored_s"])
    return pd.concat(tables, ignore_index=True)


def bin_edges(timeline: Timeline, step: float, start: float, end: float) -> Floats:
    """Edges that cover `start` to `end`. They count from midnight, or an undated file's start."""
    lead = (timeline.clock or 0.0) if timeline.start else 0.0
    first, last = np.floor((start + lead) / step), np.ceil(round((end + lead) / step, 9))
    if last - first > _MOST_ROWS:
        raise InputError(
            f"The burden of {timeline.patient} would have {last - first:,.0f} rows, and the limit "
            f"is {_MOST_ROWS:,}. Give a longer span."
        )
    return np.arange(first, last + 1) * step - lead


def seconds_until(stretches: Sequence[Interval], times: Floats) -> Floats:
    """How much of sorted, separate stretches lies before each time."""
    if not stretches:
        return np.zeros(np.shape(times))
    bounds = np.array(stretches)
    lengths = bounds[:, 1] - bounds[:, 0]
    after = np.cumsum(lengths)
    return np.asarray(np.interp(times, bounds.ravel(), np.c_[after - lengths, after].ravel()))


def seconds_in(stretches: Sequence[Interval], start: float, end: float) -> float:
    """How much of sorted, separate stretches lies between two times."""
    return round(float(np.diff(seconds_until(stretches, np.array([start, end])))[0]), 6)


def busiest_hour(stretches: Sequence[Interval]) -> tuple[float, float]:
    """The most seconds of sorted, separate stretches in any 60 minutes, and when those begin."""
    onsets = np.array(stretches)[:, 0]  # No hour holds more than one that starts with a stretch.
    held = (seconds_until(stretches, onsets + HOUR_S) - seconds_until(stretches, onsets)).round(6)
    return float(held.max()), float(onsets[held.argmax()])


def _binned(timeline: Timeline, step: float) -> pd.DataFrame:
    edges = bin_edges(timeline, step, 0.0, timeline.length)
    since = pd.to_timedelta(edges[:-1], unit="s").round("us")
    table = pd.DataFrame(
        {
            "patient": timeline.patient,
            "time": pd.DatetimeIndex([timeline.start] * len(since), dtype="M8[us]") + since,
            "file": timeline.files[0].name if timeline.alone else "",
            "start": edges[:-1],
        }
    )
    for verdict, (number, seconds) in _COLUMNS.items():
        onsets = [event.onset for event in timeline.events if event.verdict == verdict]
        table[number] = np.histogram(onsets, edges)[0]
        table[seconds] = np.diff(seconds_until(timeline.stretches(verdict), edges)).round(6)
    return table.assign(scored_s=np.diff(seconds_until(timeline.scored, edges)).round(6))
