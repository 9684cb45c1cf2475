"""Elapsed times as people write them: 75.5, 75,5, 1 234,5, 90 s, 1:02:03."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from eegclf._core.messages import seconds
from eegclf.errors import InputError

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


def decimal_mark(cells: Iterable[str], delimiter: str) -> dict[str, str]:
    """The decimal mark to assume in numbers such as 1,234 and 1.234, by the mark they hold.

    Other numbers of the table settle it; failing those, the delimiter's custom may. A mark
    that stays open is absent.
    """
    numbers = [match[1].strip() for cell in cells if (match := _QUANTITY.fullmatch(_plain(cell)))]
    seen = {_own_mark(number) for number in numbers if not _EITHER.fullmatch(number)} - {""}
    if len(seen) == 1:
        return dict.fromkeys(".,", seen.pop())
    custom = "," if delimiter == ";" else "."
    return {} if seen else {custom: custom}


def parse_elapsed(cell: str, unit: str, decimal: Mapping[str, str]) -> float:
    """A cell in seconds. `unit` is its heading's; errors continue "onset is '...', which"."""
    text = _plain(cell)
    if match := _COLONS.fullmatch(text):
        return _from_colons(match, unit)
    match = _QUANTITY.fullmatch(text)
    if match is None or match[2] not in UNITS:
        raise InputError("is not an elapsed time. Write seconds or hh:mm:ss")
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
    total = 86400 * days + 3600 * hours + 60 * minutes + rest
    if match[2] is not None or unit == "mm:ss" or rest % 1 or total == 0:
        return total
    if unit == "hh:mm":
        return 60 * total
    raise InputError(
        f"could be {seconds(total)} (mm:ss) or {seconds(60 * total)} (hh:mm). Write hh:mm:ss, "
        "or add (mm:ss) to the heading"
    )
