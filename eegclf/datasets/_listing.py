"""What a layout works with.

A layout turns a `DataSource` into a `Listing` for each recording that it recognises. Once that
recording is open, the listing gives its `Labels`, which `load_cohort` checks and makes an `Entry`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from eegclf._core.files import decode_text
from eegclf.datasets._cohort import CohortOptions, TableRow, TypedSeizure
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, Recording

MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class DataSource:
    """One DATA argument. Its paths are absolute."""

    kind: Literal["folder", "table", "recording"]
    path: Path  # The argument itself, or the first of several recordings.
    root: Path  # The folder, or the folder that holds the table or recording.
    recordings: tuple[Path, ...]  # Those that no earlier layout has listed.
    options: CohortOptions
    dataset: str = ""  # Its name in the cohort.
    notes: list[str] = field(default_factory=list)  # A layout appends its remarks on the whole.

    def relative(self, path: Path) -> str:
        """A path as seen from the root, with forward slashes."""
        return Path(os.path.relpath(path, self.root)).as_posix()

    def folders_of(self, path: Path) -> tuple[Path, ...]:
        """The folders that hold a file, from its own up to the root; none if it lies elsewhere."""
        return _up_to(path.parent, self.root)


@lru_cache(maxsize=1024)
def _up_to(folder: Path, root: Path) -> tuple[Path, ...]:
    return tuple(one for one in (folder, *folder.parents) if one.is_relative_to(root))


@dataclass(frozen=True)
class Span:
    """A seizure or another stretch, in the recording's seconds, and the place that gives it."""

    onset: float
    end: float
    where: str


@dataclass(frozen=True)
class Labels:
    """A recording's seizures: () if it has none, None if nothing says.

    `start` overrides the header's date and time. The `unlabelled` stretches are not normal either.
    `types` has the onset, the end and the type of each seizure that has one. `marked` labels come
    from the recording's own annotations. The `normal` stretches are expressly no seizure, whatever
    those say. The `suspected` ones are unlabelled, as far as they lie in the recording.
    """

    seizures: tuple[Span, ...] | None
    notes: tuple[str, ...] = ()
    start: datetime | None = None
    unlabelled: tuple[Span, ...] = ()
    types: tuple[TypedSeizure, ...] = ()
    marked: bool = False
    normal: tuple[Span, ...] = ()
    suspected: tuple[Interval, ...] = ()
    rows: tuple[TableRow, ...] = ()


@dataclass(frozen=True)
class Listing:
    """A recording that a layout recognises.

    `labels` is called with the opened recording, since clock times and annotations need it; an
    `InputError` from it is a problem of this file alone. With `labels=None`, the recording is
    kept out of the cohort.
    """

    path: Path
    labels: Callable[[Recording], Labels] | None
    patient: str | None = None  # Default: from the patient pattern or the folder.
    session: str | None = None  # Default: the file.
    file: str | None = None  # Default: the path under DATA.
    clip: bool = False  # As in `Entry`.
    dated: bool = True  # False if the database falsifies the dates in its headers.
    where: str | None = None  # The line that names the recording, in case it is missing.
    read: ReadOptions | None = None  # Default: the cohort's.
    names_only: bool = False  # It gives the patient and the start; a later layout, the labels.
    fault: str | None = None  # Why the file must not be opened.


def read_bytes(path: Path) -> bytes:
    """The content of a label file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, too large for a label file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a label file, with plain line ends and no byte order marks."""
    content = read_bytes(path)
    try:
        text = decode_text(content, encoding)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
