"""`review.json`: the recordings that a reader was shown, and their verdicts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from eegclf._core.files import read_json
from eegclf._core.messages import printable
from eegclf._core.settings import Settings, Whole
from eegclf.datasets._review_version_1 import upgraded
from eegclf.datasets._verdicts import SAME_TIME_S, Judged, Stretch
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, open_recording
from eegclf.recordings._formats._edf_header import parse_edf_header
from eegclf.recordings._header import reading
from eegclf.recordings._identity import Identity, Sameness

REVIEW_FILE = "review.json"
EXPORTS = "reviewed"
"""The subfolder for exports."""

_EDF_SUFFIXES = (".edf", ".bdf")


class ReviewedRecording(Judged):
    """One recording, with what the reader was shown and what they said.

    Attributes
    ----------
    path : Path
        Where it was last seen; absolute.
    relative_path : str
        The same from the reviewed folder, for when the two have moved together.
    digest, size : str, int or None
        Those of its `Identity`.
    options : ReadOptions
        How it was read for the review.
    patient : str or None
        None leaves the patient to the layouts.
    earlier_alarms : tuple of (float, float)
        Alarms of an earlier detection that are no longer raised.
    start, shown_under : datetime, str or None
        Its date and patient as the reader saw them, which place its seizures once it is gone.
    """

    path: Path
    relative_path: str
    digest: str
    size: Whole | None = None
    options: ReadOptions
    patient: str | None = None
    earlier_alarms: tuple[Stretch, ...] = ()
    start: datetime | None = None
    shown_under: str | None = None

    @property
    def identity(self) -> Identity:
        return Identity(self.duration, digest=self.digest, size=self.size)

    def name_aside(self, name: str) -> str:
        """What it is called once another recording has taken its name."""
        return f"earlier-{self.digest[:8]}/{name}"

    def sameness(self, path: Path) -> Sameness:
        """Whether the file holds this recording, has grown from it, or holds another."""
        identity, files = self.identity, files_of(path, self.options)
        with reading(str(path)):
            found = identity.compare(files)
            if found == "another" and self.size is None and path.suffix.lower() in _EDF_SUFFIXES:
                return replace(identity, size=self._edf_size(path)).compare(files)
        return found

    def is_continued_by(self, identity: Identity, path: Path | None) -> bool:
        """Whether its verdicts hold for the recording that has this identity and lies at `path`."""
        if not identity.digest:  # An old detection folder knows only the length.
            return abs(identity.duration - self.duration) < SAME_TIME_S
        if identity.digest == self.digest:
            return True
        with suppress(InputError):
            if path and path.is_file() and self.sameness(path) != "another":
                return identity.compare(files_of(path, self.options)) != "another"
        return False

    def locate(self, folder: Path) -> Path:
        """Where the recording is now, given the reviewed folder. `InputError` if it is gone."""
        places = [self.path, (folder.resolve() / self.relative_path).resolve()]
        present = [path for path in places if path.is_file()]
        for path in present:
            if self.sameness(path) != "another":
                return path
        cause = (
            f"{present[0]} is not the recording that was reviewed: its content has changed"
            if present
            else f"{self.path} was reviewed, but is no longer there"
        )
        raise InputError(
            printable(
                f"{cause}. Put the reviewed recording back, or open {folder} with `eegclf review` "
                "and give `data=` the folder that holds it now. Its verdicts are kept."
            )
        )

    def _edf_size(self, path: Path) -> int:
        """The bytes that an EDF file had when it was `duration` long. Version 1 has no size."""
        size = path.stat().st_size
        with path.open("rb") as file:
            header = parse_edf_header(file, size)
        segments = open_recording(path, self.options).segments
        stored = sum(max(min(end, self.duration) - start, 0) for start, end in segments)
        records = round(stored / header.record_seconds)
        return size - header.data_bytes + records * header.record_bytes


class Review(Settings):
    """All that `review.json` holds.

    Attributes
    ----------
    revision : int
        Grows by one with each change.
    recordings : dict of str to ReviewedRecording
        By the name that each has in the folder.
    set_aside : dict of str to ReviewedRecording
        Those with verdicts whose name another recording has taken, as "earlier-DIGEST/NAME".
    """

    FORMAT_VERSION: ClassVar[int] = 2

    revision: Annotated[Whole, Field(ge=0)]
    recordings: dict[str, ReviewedRecording]
    set_aside: dict[str, ReviewedRecording] = Field(default_factory=dict)

    def verdicts_on(
        self, name: str, identity: Identity, path: Path | None
    ) -> ReviewedRecording | None:
        """What it holds for a recording, also if that has grown or had another name."""
        own = self.recordings.get(name)
        if own and own.is_continued_by(identity, path):
            return own
        others = (*self.recordings.values(), *self.set_aside.values())
        same = (one for one in others if one.digest == identity.digest and one.touched)
        return next((one for one in same if one.path == path or not one.path.exists()), None)


def files_of(path: Path, options: ReadOptions) -> Sequence[Path]:
    """The files of a recording. An EDF is not opened, which would read every annotation."""
    return [path] if path.suffix.lower() in _EDF_SUFFIXES else open_recording(path, options).files


def read_review(folder: Path) -> Review:
    """The verdicts in a folder; none if it has no `review.json`."""
    path = folder / REVIEW_FILE
    try:
        content = read_json(path)
    except FileNotFoundError:
        return Review(revision=0, recordings={})
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    way_out = "Mend or restore it, or move it away to start the review afresh."
    version = content.pop("format_version", None) if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a file of verdicts: it has no format_version. {way_out}")
    if version > Review.FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this eegclf reads up to "
            f"{Review.FORMAT_VERSION}. Upgrade eegclf."
        )
    try:
        return Review(**(_from_version_1(content) if version == 1 else content))
    except InputError as error:
        raise InputError(f"{path} is damaged. {way_out}\n{error}") from None


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    for part in ("recordings", "set_aside"):
        recordings = content.get(part)
        for number, name in enumerate(recordings if isinstance(recordings, dict) else ()):
            if isinstance(content[part][name], dict):
                content[part][name] = upgraded(content[part][name], f"{part[0]}{number}:")
    return content
