"""How the library, which never prints, tells its caller things, and how it words them.

A message names a setting as a Python caller writes it, in backticks and with an equals sign:
`unit=`, or `skip_bad=True`. The command line and the report show flags: --unit and --skip-bad.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps finished and the steps in all."""

Notify = Callable[[str], None]
"""Called with something that the user should know before the work is over."""

# A setting may lie within `options=CohortOptions(...)`. Quotes are escaped in JSON.
_SETTING = re.compile(r'`(?:\w+=\w+Options\()*([a-z_]+)=(?:\.\.\.|\\?"?([\w.,-]*)\\?"?)\)*`')

NoteKind = Literal[
    "remark",
    "skipped",
    "waiting",  # A file that has no signal yet.
    "ungrouped",
    # On a recording.
    "missing-pairs",
    "truncated",
    "paused",
    "unusable",
    "disconnected",
    "amplitude",
    "bandwidth",
    "other-patient",
    # On a model.
    "warning",
    "threshold",
    "learned",
    "compared",
]


class Note(str):
    """A remark for the user. It is a text to them; code asks for its `kind`, and never reads it."""

    kind: NoteKind

    def __new__(cls, kind: NoteKind, text: str) -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Note, (self.kind, str(self))


def kind_of(note: str) -> NoteKind:
    """A plain text is a "remark"."""
    return note.kind if isinstance(note, Note) else "remark"


def tell(notify: Notify, notes: Iterable[str]) -> None:
    """Pass notes on, each behind the word that says what it is."""
    for note in notes:
        kind = kind_of(note)
        notify(Note(kind, f"{'Skipped' if kind == 'skipped' else 'Note'}: {note}"))


def with_flags(message: str) -> str:
    """`message` with the settings that it names, such as `skip_bad=True`, written as flags."""

    def flag(setting: re.Match[str]) -> str:
        name, value = setting[1].replace("_", "-"), setting[2] or ""
        return f"--{name}" if value in ("", "True") else f"--{name} {value}"

    return _SETTING.sub(flag, message)


def silent(task: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def ignore(message: str) -> None:
    """The `Notify` that shows nothing."""


def printable(text: str) -> str:
    """`text` that can be written as UTF-8, even with a file name from an old ZIP file in it."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def one_line(text: str) -> str:
    """`printable`, with a space for each run of line ends, tabs and other control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", printable(text))


def some(names: Iterable[str], *, most: int = 5) -> str:
    """The first few names, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return printable(", ".join(every[:most]) + more)


def listed(words: Iterable[str], last: str = "and") -> str:
    """Such as "a, b and c", without repeats."""
    *others, final = dict.fromkeys(words)
    return f"{', '.join(others)} {last} {final}" if others else final


def first_few(messages: Sequence[str], *, most: int = 10) -> list[str]:
    """The first messages of a long list, and a last one that counts the rest."""
    rest = len(messages) - most
    return [*messages[:most], f"And {rest:,} more."] if rest > 1 else list(messages)


def notes_by_text(notes: Iterable[tuple[str, str]]) -> list[str]:
    """From (name, note) pairs: each note once, behind the first names that it applies to."""
    names: dict[str, dict[str, None]] = {}
    for name, note in notes:
        names.setdefault(note, {})[name] = None
    return [Note(kind_of(note), f"{some(own, most=2)}: {note}") for note, own in names.items()]


def count(number: float, noun: str = "") -> str:
    """A whole number, with `noun` in the singular or plural: "1 file", "2 files"."""
    return f"{number:,.0f} {noun}{'s' if noun and number != 1 else ''}".strip()


def show_bytes(size: int) -> str:
    """A size in MB or GB."""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def seconds(value: float) -> str:
    """A time to the millisecond, never in exponent form."""
    return f"{value:.3f}".rstrip("0").rstrip(".") + " s"


def elapsed(time_s: float) -> str:
    """Time from a recording's start, as h:mm:ss."""
    minutes, second = divmod(math.floor(max(time_s, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def time_of_day(time_s: float) -> str:
    """Seconds after some midnight, as hh:mm:ss."""
    return elapsed(time_s % 86400).zfill(8)


def dated_clock(start: datetime, time_s: float) -> str:
    """Seconds after `start`, as 2024-03-01 22:33:20."""
    since = timedelta(seconds=time_s)
    # In a time zone, the clocks may change meanwhile.
    then = (
        (start.astimezone(UTC) + since).astimezone(start.tzinfo) if start.tzinfo else start + since
    )
    return f"{then:%Y-%m-%d %H:%M:%S}"
