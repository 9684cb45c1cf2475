"""What every format's reader returns: channels, timing, annotations and a sample decoder."""

import hashlib
import math
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from eegclf._core.arrays import Reals
from eegclf._core.messages import Note
from eegclf.errors import InputError

Interval: TypeAlias = tuple[float, float]

MOST_CHANNELS = 2048
DAY_S = 86400
LONGEST_RECORDING_S = 366.0 * DAY_S
TOLERANCE_S = 1e-6  # Far above the rounding error of a time, and far below one sample.

PLACEHOLDER_DAYS = (
    date(1970, 1, 1),  # Time zero of POSIX.
    date(1985, 1, 1),  # What EDF+ prescribes for an unknown date.
    date(2016, 1, 1),  # The Siena database dates its files to these two days.
    date(2017, 1, 1),
)
_MNE_ANONYMISED = datetime(2000, 1, 1)

_NOBODY = re.compile(
    r"x+|0+|anon\w*|unknown|unnamed|none|null|no|name|noname|patient|subject|deidentified|na"
    r"|surrogate|dummy|test|default|redacted|removed|hidden|blank|firstname|lastname|id"
)

_WARNINGS_LOCK = threading.RLock()


class NoSignalYet(InputError):
    """A recorder has written a file's header, and not yet its first samples."""


@dataclass(frozen=True, order=True)
class Annotation:
    """A text in the recording.

    Attributes
    ----------
    onset : float
        Seconds from the first sample, gaps included.
    duration : float
        In seconds; 0 for a moment.
    text : str
        As stored, without surrounding spaces.
    """

    onset: float
    duration: float
    text: str


@dataclass(frozen=True)
class Channel:
    """One stored signal. `limits` and `step`, where the format has them, are in its `unit`."""

    label: str
    unit: str
    sfreq: float
    limits: tuple[float, float] | None = None
    step: float | None = None
    counts: bool = False  # The header's calibration leaves the stored whole numbers as they are.
    typed_eeg: bool = True  # False if the file says that this is something else.
    fault: str | None = None  # Why the samples cannot be calibrated.


@dataclass(frozen=True)
class Segment:
    """Contiguous signal: when it starts, and how many stored seconds precede and fill it."""

    start: float
    stored_before: float
    length: float


@dataclass(frozen=True)
class Pause:
    """A stop that the recording's times leave out. Seconds; `length` is None if unknown."""

    at: float
    length: float | None


class Person(NamedTuple):
    """Whom a header describes, as digests that can only be compared. They are never stored.

    A field is empty if the header lacks it, or holds only what anonymisers put there.
    """

    id: bytes = b""
    name: bytes = b""
    sex: bytes = b""
    birth: bytes = b""

    @classmethod
    def of(cls, *fields: object) -> Self:
        """From the header's texts, in the order of the fields."""
        found = (re.findall(r"[^\W_]+", str(text or "").casefold()) for text in fields)
        said = (" ".join(word for word in own if not _NOBODY.fullmatch(word)) for own in found)
        return cls(*(hashlib.sha256(text.encode()).digest() if text else b"" for text in said))

    @property
    def named(self) -> bool:
        return bool(self.id or self.name)

    def differs(self, other: "Person") -> bool:
        """Whether the two contradict each other. A field that only one has says nothing."""
        return any(own and its and own != its for own, its in zip(self, other, strict=True))


class Decoder(Protocol):
    """Small, picklable access to stored samples."""

    def decode(self, channels: Sequence[int], sfreq: float, first: int, stop: int) -> Reals:
        """Samples `first` to `stop` at `sfreq`, gaps left out, in each channel's own unit.

        The shape is (len(channels), stop - first), and the array is the caller's to change.
        """


@dataclass(frozen=True)
class Header:
    """A recording as its format describes it."""

    files: tuple[Path, ...]
    channels: tuple[Channel, ...]
    segments: tuple[Segment, ...]
    decoder: Decoder
    start: datetime | None = None
    clock: float | None = None
    pauses: tuple[Pause, ...] = ()
    lost_seconds: float = 0.0
    open_ended: bool = False  # Truncated, and nothing says by how much.
    annotations: tuple[Annotation, ...] = ()
    notes: tuple[str, ...] = ()
    unfinished: bool = False  # Its recorder has yet to write down how long it is.
    simulated: bool = False
    person: Person = field(default=Person(), repr=False)
    reference: str = ""  # What it names as the reference of channels whose labels name none.


def real_start(start: datetime | None) -> datetime | None:
    """`start`, or None if it is a placeholder that anonymisers write."""
    if start is None or start.year <= 1900 or start == _MNE_ANONYMISED:
        return None
    return None if start.date() in PLACEHOLDER_DAYS else start


def clock_of(start: datetime | None) -> float | None:
    """Seconds since midnight."""
    if start is None:
        return None
    return (start - start.replace(hour=0, minute=0, second=0, microsecond=0)).total_seconds()


def parse_time(text: str, *formats: str) -> datetime | None:
    """The text read in the first of the `strptime` formats that fits; None if none does."""
    for format_ in formats:
        with suppress(ValueError):
            return datetime.strptime(text, format_)
    return None


def whole_if_close(sfreq: float) -> float:
    """Undo the rounding in a header that gives a rate by a duration, such as 1/300 s."""
    return float(round(sfreq)) if math.isclose(sfreq, round(sfreq), rel_tol=2e-6) else sfreq


def damaged_annotations_notes(count: int) -> list[str]:
    """The note for annotations that cannot be read, if there are any."""
    return [f"Damaged annotations are left out: {count}."] if count else []


def truncation_notes(held: float, declared: float) -> list[str]:
    """The note for a file that holds fewer seconds than its header declares, if it does."""
    note = (
        f"The file is truncated: it holds {held:.10g} s of the {declared:.10g} s that its header "
        f"declares, so the last {declared - held:.10g} s are lost."
    )
    return [Note("truncated", note)] if held < declared else []


def cut_at_joins(
    joins: Iterable[int], n_times: int, sfreq: float, skipped: Sequence[range] = ()
) -> tuple[Segment, ...]:
    """Segments between the samples that start a new piece, without the `skipped` samples."""
    edges = {0, n_times, *joins, *(edge for skip in skipped for edge in (skip.start, skip.stop))}
    return tuple(
        Segment(first / sfreq, first / sfreq, (stop - first) / sfreq)
        for first, stop in pairwise(sorted(edge for edge in edges if 0 <= edge <= n_times))
        if not any(first in skip for skip in skipped)
    )


def sample_at(seconds: float, n_times: int, sfreq: float) -> int:
    """The sample, from 0 to `n_times`, that a mark at this time comes before."""
    # EEGLAB puts a boundary midway between two samples; the later one starts the segment.
    return int(min(max(seconds * sfreq + 0.75, 0), n_times))


def find_pauses(
    joins: Iterable[int], times: Mapping[int, float], n_times: int, sfreq: float
) -> tuple[Pause, ...]:
    """The pause before each of the samples `joins`, from the clock `times` that some have."""
    pauses = []
    for earlier, later in pairwise(sorted({0, *(join for join in joins if 0 < join < n_times)})):
        length = times.get(later, math.nan) - times.get(earlier, math.nan)
        length -= (later - earlier) / sfreq
        if not abs(length) <= 1.0:  # Clocks that count whole seconds cannot show a shorter pause.
            pauses.append(
                Pause(later / sfreq, length if 0 < length < LONGEST_RECORDING_S else None)
            )
    return tuple(pauses)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Put the file's name before the cause of any input or system error."""
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{name}: no such file. Check the path.") from None
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise InputError(
            f"{name}: cannot be read ({cause}). Check the file and its disk."
        ) from None


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Silence a library. Warning filters are global, so threads take turns."""
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        yield
