"""The summary of a detection folder: a page for each patient, and one for each seizure's EEG."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from eegclf import __version__
from eegclf._core.messages import (
    Notify,
    Progress,
    elapsed,
    first_few,
    ignore,
    kind_of,
    silent,
    time_of_day,
)
from eegclf._core.outputs import Outputs
from eegclf.alarms._burden import busiest_hour, seconds_in, span_seconds
from eegclf.alarms._folder import Detections
from eegclf.alarms._groups import describe
from eegclf.alarms._reviewed_stays import Event, reviewed_stays
from eegclf.alarms._timeline import VERDICTS, Timeline, timelines
from eegclf.detector._bundled import shown_name
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.report._page import environment
from eegclf.report._stay_chart import LONGEST_GAP_S, WIDTH, Period, draw_chart
from eegclf.report._stay_traces import ROW, STRIP_S, SeizureEeg, seizure_eeg

SUMMARY = "summary.html"

_ROWS = 18  # Of the table of events, so that it fits on the page.
_CAUTIONS = {
    "amplitude": "an amplitude unlike the model's training EEG",
    "bandwidth": "a spectrum unlike the model's training EEG",
    "missing-pairs": "missing channels",
    "truncated": "a lost end",
}


class NumberedEvent(NamedTuple):
    """An event and its clock. A confirmed seizure has a `number`, counted from 1."""

    event: Event
    timeline: Timeline
    number: int | None


class Hour(NamedTuple):
    """The 60 minutes from `onset` on hold `seconds` of events."""

    seconds: float
    onset: float
    timeline: Timeline


@dataclass(frozen=True)
class PatientPage:
    """What one patient's page says. `left_out` are the timelines that the period cannot place."""

    name: str
    periods: Sequence[Period]
    left_out: Sequence[Timeline]

    def events(self, *verdicts: str) -> list[NumberedEvent]:
        """Those with one of these verdicts, in order of time."""
        own = [(e, p.timeline) for p in self.periods for e in p.events if e.verdict in verdicts]
        seizures = iter(range(1, len(own) + 1))
        return [
            NumberedEvent(e, t, next(seizures) if e.verdict == "confirmed" else None)
            for e, t in own
        ]

    @property
    def dropped(self) -> int:
        """How many of its events lie in recordings that are no longer part of the detection."""
        return sum(event.file.dropped for period in self.periods for event in period.events)

    def seconds(self, verdict: str) -> float:
        """The time of the period that lies in such events."""
        return sum(seconds_in(p.timeline.stretches(verdict), *p.span) for p in self.periods)

    @property
    def hours(self) -> dict[str, float]:
        """Seconds of the period that are scored, recorded but unscored, and not recorded."""
        scored = sum(seconds_in(p.timeline.scored, *p.span) for p in self.periods)
        recorded = sum(seconds_in(p.timeline.recorded, *p.span) for p in self.periods)
        read = sum(seconds_in(p.timeline.finished, *p.span) for p in self.periods)
        whole = sum(p.end - p.start for p in self.periods)
        return {
            "scored": scored,
            "unscored": max(recorded - scored, 0),
            "gaps": whole - recorded,
            "finished": read,
        }

    def longest(self, *verdicts: str) -> NumberedEvent | None:
        return max(self.events(*verdicts), key=lambda one: one.event.seconds, default=None)

    def busiest(self, *verdicts: str) -> Hour | None:
        """The highest burden of such events in any 60 minutes."""
        hours = []
        for period in self.periods:
            inside = period.clipped(period.timeline.stretches(*verdicts))
            if inside:
                hours.append(Hour(*busiest_hour(inside), period.timeline))
        return max(hours, key=lambda hour: hour.seconds, default=None)

    def table(self) -> list[NumberedEvent]:
        """As many events as fit, in order of time: the longest seizures, and strongest others."""
        listed = self.events("confirmed", "unsure", "unreviewed")
        ranked = [
            sorted(
                (n for n, one in enumerate(listed) if one.event.verdict == verdict),
                key=lambda n: (_weight(listed[n].event), n),
                reverse=True,
            )
            for verdict in ("confirmed", "unsure", "unreviewed")
        ]
        # Many seizures must not hide that other events wait for a verdict.
        first = [n for own in ranked for n in own[:3]]
        rows = _ROWS - bool(self.dropped)  # The remark on those takes a line.
        chosen = list(dict.fromkeys([*first, *(n for own in ranked for n in own)]))[:rows]
        return [listed[n] for n in sorted(chosen)]


def _weight(event: Event) -> float:
    if event.verdict != "unreviewed":
        return event.seconds
    return math.inf if event.saturated else event.strength or 0.0


def write_summary(
    found: Detections,
    *,
    since: str | None = None,
    until: str | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Path:
    """Write `summary.html` into the detection folder. `since` and `until` are as typed."""
    assert found.folder is not None
    outputs = Outputs(found.folder, "summary", "Move or rename it, and repeat the command.")
    outputs.check([SUMMARY])
    limits = _limit("since", since), _limit("until", until)
    by_patient = defaultdict(list)
    for timeline in timelines(reviewed_stays(found, found.folder, found.options)):
        by_patient[timeline.patient].append(timeline)
    pages = [_patient_page(name, own, *limits) for name, own in by_patient.items()]
    if not any(page.periods for page in pages):
        ends = [*filter(None, (t.date_at(t.length) for own in by_patient.values() for t in own))]
        held = (
            f"Its EEG ends at {max(ends):%Y-%m-%d %H:%M}"
            if ends
            else "Its recordings have no dates"
        )
        raise InputError(
            f"{found.folder} has no EEG between `since=` and `until=`. {held}. Give earlier or "
            "later times, or a span such as 24h."
        )
    total, done = sum(len(page.events("confirmed")) for page in pages), 0
    faults: dict[str, None] = {}

    def eeg(page: PatientPage) -> Iterator[tuple[NumberedEvent, SeizureEeg]]:
        nonlocal done
        for one in page.events("confirmed"):
            shown = seizure_eeg(one.timeline, one.event)
            if shown.fault:
                faults[shown.fault] = None
            progress("Drawing seizures", done := done + 1, total)
            yield one, shown

    contents = {
        "found": found,
        "model": shown_name(found.model, found.model_file),
        "pages": pages,
        "version": __version__,
        "written": f"{datetime.now():%Y-%m-%d %H:%M}",
        "VERDICTS": VERDICTS,
        "STRIP_S": STRIP_S,
        "ROW": ROW,
        "WIDTH": WIDTH,
        "when": _when,
        "length": _length,
        "chart": draw_chart,
        "eeg": eeg,
        "groups": lambda page: _groups(found, page),
        "group_of": {
            (f, a.start): group.number
            for group in found._groups
            if len(group.members) > 1
            for f, a in group.members
        },
        "facts": _facts,
    }
    with (
        outputs.replacing() as scratch,
        scratch(SUMMARY).open("w", encoding="utf-8", errors="replace", newline="\n") as file,
    ):
        file.writelines(environment().get_template("summary.html").generate(contents))
    if faults:
        notify(
            "\n".join(["Note: some seizures have no page of EEG.", *first_few([*faults], most=3)])
        )
    return found.folder / SUMMARY


def _when(timeline: Timeline, time: float, *, dated: bool = True, year: bool = False) -> str:
    """As "Mon 1 Mar 22:33:20". Without a clock, "+0:12:30" is the time from the file's start."""
    if timeline.clock is None:
        return f"+{elapsed(time)}"
    clock, date = time_of_day(round(timeline.clock + time, 6)), timeline.date_at(time)
    if date is None or not dated:
        return clock
    return f"{date:%a} {date.day} {date:%b}{f' {date.year},' * year} {clock}"


def _length(seconds: float) -> str:
    """As "45 s", "3 min 20 s" or "26 h 5 min"."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    parts = [(hours, "h"), (minute, "min"), (0 if hours else second, "s")]
    return " ".join(f"{n:,} {unit}" for n, unit in parts if n) or f"{seconds:.1g} s"


def _facts(page: PatientPage) -> dict[str, object]:
    """What the detections of the period's files say of themselves."""
    own = [file.detection for period in page.periods for file in period.files]
    kinds = [{*map(kind_of, one.notes)} for one in own]
    cautions = {text: sum(kind in one for one in kinds) for kind, text in _CAUTIONS.items()}
    return {
        "files": len(own),
        "simulated": any(one.simulated for one in own),
        "rule": next((one.rule for one in own if one.rule), None),
        "cautions": {text: files for text, files in cautions.items() if files},
    }


def _groups(found: Detections, page: PatientPage) -> list[str]:
    """What the period's alarms that look alike have in common, the largest group first."""
    files = {file.name: (file, period) for period in page.periods for file in period.files}

    def in_period(name: str, time: float) -> bool:
        file, period = files[name]
        return period.start <= file.place(time) < period.end

    groups = (
        (
            group.number,
            [a for name, a in group.members if name in files and in_period(name, a.start)],
        )
        for group in found._groups
    )
    largest = sorted(groups, key=lambda group: len(group[1]), reverse=True)
    return [f"Group {number}: {describe(own)}" for number, own in largest if len(own) > 1]


def _limit(name: str, text: str | None) -> datetime | float | None:
    """A dated time, or the seconds before the end of the EEG."""
    if text is None:
        return None
    if span := span_seconds(text):
        return span
    try:
        if (time := datetime.fromisoformat(text.strip())).tzinfo is None:
            return time
    except ValueError:
        pass
    raise InputError(
        f'`{name}=` takes a date and time on the recordings\' clock, as "2024-03-01 08:00", or a '
        f"span before the end of the EEG, as 24h, 90min or 3d. {text!r} is neither."
    )


def _patient_page(
    name: str, own: Sequence[Timeline], *limits: datetime | float | None
) -> PatientPage:
    periods, left_out = [], []
    for timeline in own:
        if (span := _span(timeline, *limits)) is None:
            left_out.append(timeline)
        elif max(span[0], 0) < min(span[1], timeline.length):
            # EEG that stopped before the time that was asked for must not look like calm EEG.
            stopped = not timeline.alone and span[1] < timeline.length + LONGEST_GAP_S
            end = span[1] if stopped else min(span[1], timeline.length)
            periods.append(Period(timeline, max(span[0], 0), end))
    return PatientPage(name, periods, left_out)


def _span(
    timeline: Timeline, since: datetime | float | None, until: datetime | float | None
) -> Interval | None:
    """The limits in a timeline's seconds; None if they are dated and it is not."""
    span = []
    for limit, default in ((since, -math.inf), (until, math.inf)):
        if not isinstance(limit, datetime):
            span.append(default if limit is None else timeline.length - limit)
        elif timeline.start is None:
            return None
        else:
            span.append((limit - timeline.start).total_seconds())
    return span[0], span[1]
