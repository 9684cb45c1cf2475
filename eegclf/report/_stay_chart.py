"""The summary's timeline: where on one axis a patient's EEG, events and burden lie."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

import numpy as np

from eegclf._core.messages import elapsed, time_of_day
from eegclf.alarms._burden import DAY_S, HOUR_S, bin_edges, seconds_until
from eegclf.alarms._timeline import VERDICTS, Event, File, Timeline
from eegclf.recordings import Interval
from eegclf.windows._labels import merge_intervals, subtract_intervals

WIDTH = 620.0  # Of the axis, in the drawing's units.

_BREAK = 8.0
_LONGEST_GAP_S = 3 * DAY_S  # The axis breaks at a longer one.
_SHORTEST_SHOWN_S = 10.0  # Less is a file's last, partial window, or the rounding of its start.
_LEAST_WIDTH = 1.2
_TICKS_S = (10, 30, 60, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200)
_TICK_ROOM, _DAY_ROOM, _LONG_DAY_ROOM = 34.0, 33.0, 84.0

Box = tuple[float, float]  # Left edge and width.


@dataclass(frozen=True)
class Period:
    """A part of a timeline, in its seconds."""

    timeline: Timeline
    start: float
    end: float

    @property
    def span(self) -> Interval:
        return self.start, self.end

    @cached_property
    def events(self) -> list[Event]:
        """Those that reach into it."""
        return [e for e in self.timeline.events if e.onset < self.end and e.stop > self.start]

    @property
    def files(self) -> list[File]:
        """Those that reach into it."""
        return self.timeline.files_in(self.start, self.end)

    def clipped(self, stretches: Iterable[Interval]) -> list[Interval]:
        """The parts of stretches that lie in it."""
        parts = ((max(start, self.start), min(end, self.end)) for start, end in stretches)
        return [(start, end) for start, end in parts if start < end]


@dataclass
class Chart:
    """What to draw. The boxes of a lane are "recorded", "unscored", "gap", or a verdict's."""

    panels: list[Box] = field(default_factory=list)
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    bars: list[tuple[Box, float, float]] = field(default_factory=list)  # Confirmed and open, in s.
    ticks: list[tuple[float, str]] = field(default_factory=list)
    midnights: list[float] = field(default_factory=list)
    days: list[tuple[float, str]] = field(default_factory=list)

    @property
    def top_minutes(self) -> int:
        """The height of the bars' axis."""
        highest = max((sure + unsure for _, sure, unsure in self.bars), default=0.0) / 60
        return next((top for top in (1, 2, 5, 10, 20, 30) if top >= highest), 60)


def draw_chart(periods: Sequence[Period]) -> Chart:
    """One axis of one scale, with a break between clocks and in place of a very long gap."""
    panels = [panel for period in periods for panel in _without_long_gaps(period)]
    space = min(_BREAK, WIDTH / 4 / len(panels))
    scale = (WIDTH - space * (len(panels) - 1)) / sum(p.end - p.start for p in panels)
    chart, left = Chart(), 0.0
    for panel in panels:
        _draw_panel(chart, panel, left - panel.start * scale, scale)
        left += (panel.end - panel.start) * scale + space
    return chart


def _without_long_gaps(period: Period) -> Iterator[Period]:
    parts = merge_intervals(period.clipped(period.timeline.recorded), gap=_LONGEST_GAP_S)
    edges = [period.start, *np.ravel(parts)[1:-1].tolist(), period.end]
    return (Period(period.timeline, *span) for span in zip(edges[::2], edges[1::2], strict=True))


def _draw_panel(chart: Chart, panel: Period, zero: float, scale: float) -> None:
    """Add a panel, in which a time lies at `zero + time * scale`."""
    timeline = panel.timeline

    def boxes(stretches: Iterable[Interval], shortest: float = 0.0) -> list[Box]:
        drawn = (
            (zero + start * scale, zero + max(end * scale, start * scale + _LEAST_WIDTH))
            for start, end in panel.clipped(stretches)
            if end - start >= shortest
        )
        return [(round(a, 2), round(b - a, 2)) for a, b in merge_intervals(drawn)]

    unscored = subtract_intervals(timeline.recorded, timeline.scored)
    lanes: dict[str, list[Box]] = {
        "unscored": boxes(unscored, _SHORTEST_SHOWN_S),
        "gap": boxes(subtract_intervals([panel.span], timeline.recorded), _SHORTEST_SHOWN_S),
    }
    for verdict in VERDICTS:
        lanes[verdict] = boxes(timeline.stretches(verdict))
    for lane, own in lanes.items():
        chart.boxes.setdefault(lane, []).extend(own)
    chart.panels += boxes([panel.span])

    edges = bin_edges(timeline, HOUR_S, *panel.span).clip(*panel.span)
    sure, possible = (
        np.diff(seconds_until(timeline.stretches(*verdicts), edges))
        for verdicts in (["confirmed"], ["confirmed", "unsure", "unreviewed"])
    )
    for hour in np.flatnonzero(possible > 0):
        [(left, width)] = boxes([(edges[hour], edges[hour + 1])])
        chart.bars.append(
            (
                (left, round(max(width - 1, _LEAST_WIDTH), 2)),
                sure[hour],
                possible[hour] - sure[hour],
            )
        )

    clock = timeline.clock or 0.0
    step = next((s for s in _TICKS_S if s * scale >= _TICK_ROOM), None)
    if step:
        for tick in np.arange(
            np.ceil((panel.start + clock) / step) * step, panel.end + clock, step
        ):
            text = elapsed(tick) if timeline.clock is None else time_of_day(tick)
            at = zero + (tick - clock) * scale
            if not chart.ticks or at - chart.ticks[-1][0] >= _TICK_ROOM - 1:
                chart.ticks.append((at, text if step < 60 else text[:-3]))
    midnights = np.arange(((panel.start + clock) // DAY_S + 1) * DAY_S - clock, panel.end, DAY_S)
    if timeline.clock is None:
        midnights = midnights[:0]
    chart.midnights += (zero + midnights * scale).tolist()
    starts = [panel.start, *midnights.tolist()]
    for start, end in zip(starts, [*starts[1:], panel.end], strict=True):
        room = (end - start) * scale
        text = _day(timeline, start, short=room < _LONG_DAY_ROOM)
        free = not chart.days or zero + start * scale - chart.days[-1][0] >= _DAY_ROOM
        if free and min(room + (WIDTH if end - start > DAY_S - 1 else 0), WIDTH) >= _DAY_ROOM:
            chart.days.append(
                (zero + start * scale, text[: int(room / 5)] if timeline.alone else text)
            )


def _day(timeline: Timeline, time: float, *, short: bool) -> str:
    if timeline.alone or timeline.start is None:
        return timeline.files[0].name.rpartition("/")[2]
    day = timeline.start + timedelta(seconds=time + 1e-3)
    return f"{day.day} {day:%b}" if short else f"{day:%a} {day.day} {day:%b %Y}"
