"""Times as people write them: elapsed (75,5, 90 s, 1:02:03), dates, and times of day.

An error from here continues a sentence that begins with the cell: "onset '2:30' ...".
"""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone

from dateutil import parser

from eegclf._core.messages import seconds
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.recordings._header import DAY_S

UNITS: dict[str, float] = {
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds", "elapsed"], 1.0),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 0.001),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600.0),
    **dict.fromkeys(["hh:mm:ss", "h:mm:ss", "mm:ss", "hh:mm"], 1.0),
}
"""Seconds in each unit that a heading or a cell may give."""

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_COLONS = re.compile(r"(?:(\d{1,3}) days?,? )?(?:(\d{1,5}):)?(\d{1,5}):([0-5]\d(?:[.,]\d+)?)")
_QUANTITY = re.compile(r"([+-]?[\d.,][\d.,'\u2019 ]*(?:e[+-]?\d{1,2})?) ?([a-z]*)")
_TIME = re.compile(
    r"(?:^|[ t,_]+)(\d{1,2})(?:[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?|\.(\d\d)\.(\d\d))"
    r" ?(?:([ap])\.?m\.?)? ?(?:(z|utc|gmt)? ?([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?|(z|utc|gmt))?$"
)


def decimal_mark(cells: Iterable[str], delimiter: str) -> dict[str, str]:
    """The decimal mark to assume in numbers such as 1,234 and 1.234, by the mark they hold.

    Other numbers of the table settle it; failing those, the delimiter does (a comma goes
    with semicolons). A mark that stays ambiguous is absent.
    """
    numbers = [match[1].strip() for cell in cells if (match := _QUANTITY.fullmatch(_plain(cell)))]
    seen = {_own_mark(number) for number in numbers if not _EITHER.fullmatch(number)} - {""}
    if len(seen) == 1:
        return dict.fromkeys(".,", seen.pop())
    custom = "," if delimiter == ";" else "."
    return {} if seen else {custom: custom}


def parse_elapsed(cell: str, unit: str, decimal: Mapping[str, str], hint: str) -> float:
    """A cell in seconds. `unit` is its heading's; `hint` ends the error if it is no number."""
    text = _plain(cell)
    if match := _COLONS.fullmatch(text):
        return _from_colons(match, unit)
    match = _QUANTITY.fullmatch(text)
    if match is None or match[2] not in UNITS:
        raise InputError(f"is not an elapsed time. Write seconds or hh:mm:ss{hint}")
    value = _number(match[1].strip(), decimal) * UNITS[match[2] or unit]
    if not abs(value) < 1e9:
        raise InputError("is too large. Write seconds from the start of the recording")
    return value


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).lower().replace("−", "-").split())


def _own_mark(number: str) -> str:
    """The decimal mark that a number shows by itself, or ""."""
    marks = re.findall("[.,]", number)
    if len(marks) > 1 and len(set(marks)) == 1:  # 1.234.567
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else ""


def _number(text: str, decimal: Mapping[str, str]) -> float:
    mark = _own_mark(text) or "."
    if either := _EITHER.fullmatch(text):
        if either[1] not in decimal:
            small, large = text.replace(",", "."), text.replace(either[1], "")
            raise InputError(
                f"could be {small} or {large}. Leave out thousands separators, or add a decimal"
            )
        mark = decimal[either[1]]
    whole, _, fraction = text.partition(mark)
    if re.fullmatch(r"[+-]?\d{1,3}(?:[.,'\u2019 ]\d{3})+", whole):
        whole = re.sub(r"[.,'\u2019 ]", "", whole)
    try:
        return float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        raise InputError("is not a number. Write seconds or hh:mm:ss") from None


def _from_colons(match: re.Match[str], unit: str) -> float:
    days, hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in match.groups())
    if match[2] is not None and minutes >= 60:
        raise InputError("has more than 59 minutes. Write hh:mm:ss")
    total = DAY_S * days + 3600 * hours + 60 * minutes + rest
    if match[2] is not None or unit == "mm:ss" or rest % 1 or total == 0:
        return total
    if unit == "hh:mm":
        return 60 * total
    raise InputError(
        f"could be {seconds(total)} (mm:ss) or {seconds(60 * total)} (hh:mm). Write hh:mm:ss, "
        "or add (mm:ss) to the heading"
    )


def split_date_time(cell: str) -> tuple[str, float | None]:
    """A cell's date as text, which may be "", and its time of day in seconds, if it has one."""
    text = " ".join(cell.lower().split())
    match = _TIME.search(text)
    if match is None:
        return text, None
    hour, minute = int(match[1]), int(match[2] or match[4])
    second = float((match[3] or match[5] or "0").replace(",", "."))
    if minute > 59 or second >= 60 or hour > (12 if match[6] else 23):
        raise InputError("is not a time of day. Write hh:mm:ss, from 00:00:00 to 23:59:59")
    if match[6]:
        hour = hour % 12 + (12 if match[6] == "p" else 0)
    return text[: match.start()], 3600 * hour + 60 * minute + second


def stated_zone(cell: str) -> timezone | None:
    """The offset from UTC that follows a cell's time of day, if any."""
    match = _TIME.search(" ".join(cell.lower().split()))
    if match is None or not (match[8] or match[10]):
        return None
    hours = match[8] or "+00"
    return timezone(timedelta(hours=int(hours), minutes=int(hours[0] + (match[9] or "0"))))


def date_readings(text: str) -> dict[str, date]:
    """The dates that a text can mean, by order: "day-first", "month-first" or "fixed"."""
    if re.match(r"\d{4}", text):
        readings = {"fixed": _parse_date(text, dayfirst=False)}
    elif re.fullmatch(r"\d\d?\.\d\d?\.\d+", text):  # No country writes month.day.year.
        readings = {"fixed": _parse_date(text, dayfirst=True)}
    elif numbers := re.fullmatch(r"(\d\d?)[/-](\d\d?)[/-]\d+", text):
        readings = {
            "day-first": _parse_date(text, dayfirst=True) if int(numbers[2]) <= 12 else None,
            "month-first": _parse_date(text, dayfirst=False) if int(numbers[1]) <= 12 else None,
        }
    else:
        readings = {
            "fixed": _parse_date(text, dayfirst=True) if re.search("[a-z]{3}", text) else None
        }
    valid = {order: day for order, day in readings.items() if day is not None}
    if not valid:
        raise InputError("has no readable date. Write it as 2024-03-31")
    return valid


def _parse_date(text: str, *, dayfirst: bool) -> date | None:
    """None unless the text gives year, month and day: dateutil would fill in the rest."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About unknown time zones.
            first, second = (
                parser.parse(text, dayfirst=dayfirst, default=default).date()
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
    except (ValueError, ArithmeticError):
        return None
    return first if first == second and 1800 < first.year < 3000 else None


@dataclass(frozen=True)
class RecordingClock:
    """Places times of day in a recording that starts on `day`, `start_s` after midnight."""

    day: date | None
    start_s: float | None
    recording: Recording
    zone: timezone | None = None  # The offset from UTC of that start, if known.

    @property
    def span(self) -> float:
        """The seconds on the clock from its start to its end, with the pauses that are known."""
        paused = sum(pause.length or 0.0 for pause in self.recording.pauses)
        return self.recording.declared_duration + paused

    def show(self, elapsed: float) -> str:
        """The day and the time of day, `elapsed` seconds into the recording."""
        moved = self.recording.clock_seconds(elapsed) or elapsed
        days, clock = divmod((self.start_s or 0) + moved, DAY_S)
        day = self.day + timedelta(days) if self.day else f"day {days + 1:.0f}"
        return f"{day} {datetime.min + timedelta(seconds=clock):%H:%M:%S}"

    def days_of(self, written: str) -> set[int] | None:
        """The days after the first that a date can mean; None if any day will do."""
        dates = date_readings(written).values()
        if self.day is not None:
            return {(day - self.day).days for day in dates}
        if self.span > DAY_S:
            raise InputError(
                "cannot be placed: the recording's date is unknown. Add a `start` column"
            )
        return None

    def elapsed_times(self, text: str, days: set[int] | None = None) -> list[float]:
        """The elapsed times inside the recording at which the clock showed `text`."""
        written, clock = split_date_time(text)
        if clock is None:
            raise InputError("is not a time of day. Write hh:mm:ss")
        if self.start_s is None:
            raise InputError(
                "cannot be placed: the recording's header has no start time, or a blanked one. "
                "Add a `start` column with the recording's date and time"
            )
        if zone := stated_zone(text):
            if self.zone is None:
                raise InputError(
                    "has an offset from UTC, but the recording's start has none. Add a `start` "
                    "column, as in 2024-03-31T01:59:58+01:00, or write the recorder's own time"
                )
            clock += (self.zone.utcoffset(None) - zone.utcoffset(None)).total_seconds()
        days = self.days_of(written) if written else days
        every = range(-1, int(self.span // DAY_S) + 3) if days is None else sorted(days)
        moved = (day * DAY_S + clock - self.start_s for day in every)
        # A header's start can have a fraction of a second that the viewer's clock does not show.
        placed = (self._elapsed(max(time, 0.0)) for time in moved if time > -1)
        found = [time for time in placed if time is not None]
        unknown = next((pause for pause in self.recording.pauses if pause.length is None), None)
        if unknown and (not found or self.recording.declared_duration > DAY_S):
            raise InputError(
                f"cannot be placed: the recording has a pause of unknown length at "
                f"{seconds(unknown.at)}. Give the time in seconds of stored signal"
            )
        return found

    def _elapsed(self, moved: float) -> float | None:
        """The recording's time once the clock has moved so far; None if unknown or unrecorded."""
        for pause in self.recording.pauses:
            if moved <= pause.at:
                break
            if pause.length is None or moved < pause.at + pause.length:
                return None
            moved -= pause.length
        return moved if moved <= self.recording.declared_duration else None
