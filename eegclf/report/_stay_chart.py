"""The summary's timeline: where on one axis a patient's EEG, events and burden lie."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from eegclf._core.messages import elapsed, time_of_day
from eegclf.alarms._burden import DAY_S, HOUR_S, bin_edges, seconds_until
from eegclf.alarms._reviewed_stays import Event, File
from eegclf.alarms._timeline import VERDICTS, Timeline
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals

WIDTH = 620.0  # Of the axis, in the drawing's units.
LONGEST_GAP_S = 3 * DAY_S  # The axis breaks at a longer one.

_BREAK = 8.0
_SHORTEST_SHOWN_S = 10.0  # Less is a file's last, partial window, or the rounding of its start.
_LEAST_WIDTH = 1.2
_TICKS_S = (10, 30, 60, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200)
_LETTER_ROOM, _LABEL_ROOM, _SECONDS_ROOM, _DATE_ROOM = 5.5, 36.0, 54.0, 84.0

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
    """What to draw. The boxes of a lane are "unscored", "gap", or a verdict's."""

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
        _label_panel(chart, panel, left - panel.start * scale, scale)
        left += (panel.end - panel.start) * scale + space
    return chart


def _without_long_gaps(period: Period) -> Iterator[Period]:
    parts = merge_intervals(period.clipped(period.timeline.recorded), gap=LONGEST_GAP_S)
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


def _label_panel(chart: Chart, panel: Period, zero: float, scale: float) -> None:
    """Add a panel's times of day, midnights and dates, as far as they have room."""
    timeline, clock = panel.timeline, panel.timeline.clock or 0.0

    def every(step: float) -> list[float]:
        first = np.ceil((panel.start + clock) / step) * step - clock
        return list(np.arange(first, panel.end, step))

    def add(labels: list[tuple[float, str]], time: float, text: str) -> None:
        if not labels or zero + time * scale - labels[-1][0] >= _LABEL_ROOM - 1e-6:
            labels.append((zero + time * scale, text))

    rooms = {step: _SECONDS_ROOM if step < 60 else _LABEL_ROOM for step in _TICKS_S}
    if step := next((step for step, room in rooms.items() if step * scale >= room), None):
        for tick in every(step):
            text = elapsed(tick) if timeline.clock is None else time_of_day(round(tick + clock))
            add(chart.ticks, tick, text if step < 60 else text[:-3])
    midnights = [] if timeline.clock is None else every(DAY_S)
    chart.midnights += [zero + time * scale for time in midnights]
    if timeline.alone:
        if (room := (panel.end - panel.start) * scale) >= _LABEL_ROOM:
            name = timeline.files[0].name.rpartition("/")[2]
            add(chart.days, panel.start, name[: int(room / _LETTER_ROOM)])
        return
    for start, end in pairwise([panel.start, *midnights, panel.end]):
        room, day = (end - start) * scale, timeline.date_at(start + 1e-3)
        if day and room >= min(_LABEL_ROOM, DAY_S * scale - 1e-6):
            date = f"{day.day} {day:%b}"
            add(chart.days, start, f"{day:%a} {date} {day.year}" if room >= _DATE_ROOM else date)
