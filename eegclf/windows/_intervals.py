"""Arithmetic on sets of (start, end) intervals, in seconds."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

from eegclf.recordings import Interval
from eegclf.recordings._header import TOLERANCE_S


def merge_intervals(intervals: Iterable[Interval], *, gap: float = 0.0) -> tuple[Interval, ...]:
    """The sorted union of intervals. Those that touch, or lie under `gap` s apart, become one."""
    merged: list[Interval] = []
    for start, end in sorted((float(start), float(end)) for start, end in intervals):
        if merged and (start <= merged[-1][1] or start - merged[-1][1] < gap):
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return tuple(merged)


def subtract_intervals(
    intervals: Iterable[Interval], removed: Iterable[Interval]
) -> tuple[Interval, ...]:
    """The sorted parts of the union of `intervals` that lie outside `removed`."""
    holes, kept = merge_intervals(hole for hole in removed if hole[0] < hole[1]), []
    for start, end in merge_intervals(intervals):
        at = bisect_right(holes, start, key=itemgetter(1))
        while at < len(holes) and holes[at][0] < end:
            kept.append((start, holes[at][0]))
            start, at = holes[at][1], at + 1
        kept.append((start, end))
    return tuple((start, end) for start, end in kept if end - start > TOLERANCE_S)


def subtract_from_each(
    segments: Sequence[Interval], removed: Sequence[Interval]
) -> tuple[Interval, ...]:
    """As `subtract_intervals`, but segments that touch stay apart."""
    if not removed:
        return tuple(segments)
    return tuple(part for one in segments for part in subtract_intervals([one], removed))


def total_seconds(intervals: Iterable[Interval]) -> float:
    """The sum of their lengths."""
    return sum(end - start for start, end in intervals)
