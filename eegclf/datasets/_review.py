"""`review.json`: a reader's verdicts on recordings, and the labels that follow from them."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from eegclf._core.files import read_json
from eegclf._core.messages import printable
from eegclf._core.settings import Finite, Settings, Whole
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, open_recording
from eegclf.recordings._header import reading
from eegclf.recordings._identity import Identity
from eegclf.windows._labels import merge_intervals, subtract_intervals

REVIEW_FILE = "review.json"
EXPORTS = "reviewed"
"""The subfolder for exports."""

MOST_NOTE_CHARACTERS = 2000
MOST_VERDICTS = 10_000  # On one recording.

# A page may round the times of the alarm that it sends back.
_SAME_TIME_S = 0.01
# How much of an alarm a "not seizure" must cover to answer it. The page's verdicts.js agrees.
_COVERED = 0.9


def _in_order(stretch: Interval) -> Interval:
    if stretch[0] >= stretch[1]:
        raise ValueError(f"the end, {stretch[1]:g} s, must lie after the start, {stretch[0]:g} s")
    return stretch


Time = Annotated[Finite, Field(ge=0)]
Stretch = Annotated[tuple[Time, Time], AfterValidator(_in_order)]


class Verdict(Settings):
    """What a reader says about one stretch of a recording.

    Attributes
    ----------
    id : str
        Up to 100 characters, unique in the recording.
    onset, end : float
        In seconds from the recording's start.
    verdict : {"seizure", "normal", "unsure"} or None
        None for a note alone.
    note : str
        Up to 2,000 characters.
    alarm : (float, float) or None
        The alarm or known seizure that it answers, which stays put when `onset` or `end` moves.
    """

    id: Annotated[str, Field(min_length=1, max_length=100)]
    onset: Time
    end: Time
    verdict: Literal["seizure", "normal", "unsure"] | None = None
    note: Annotated[str, Field(max_length=MOST_NOTE_CHARACTERS)] = ""
    alarm: Stretch | None = None

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.verdict is not None or self.onset != self.end:  # A note may mark a moment.
            _in_order((self.onset, self.end))
        return self


class ReviewedRecording(Settings):
    """One recording, with what the reader was shown and what they said.

    Attributes
    ----------
    path : Path
        Where it was last seen; absolute.
    relative_path : str
        The same from the reviewed folder, for when the two have moved together.
    digest : str
        That of its `Identity`.
    options : ReadOptions
        How it was read for the review.
    patient : str or None
        None leaves the patient to the layouts.
    duration : float
        In seconds.
    alarms, known : tuple of (float, float)
        The detector's alarms, and the seizures of the original labels.
    earlier_alarms : tuple of (float, float)
        Alarms that a later detection has replaced since the recording was declared finished.
    verdicts : tuple of Verdict
        By onset.
    finished : bool
        Whether the reader declares that it holds no seizure but those marked.
    """

    path: Path
    relative_path: str
    digest: str
    options: ReadOptions
    patient: str | None = None
    duration: Annotated[Finite, Field(gt=0)]
    alarms: tuple[Stretch, ...] = ()
    known: tuple[Stretch, ...] = ()
    earlier_alarms: tuple[Stretch, ...] = ()
    verdicts: Annotated[tuple[Verdict, ...], Field(max_length=MOST_VERDICTS)] = ()
    finished: bool = False

    @property
    def touched(self) -> bool:
        """Whether it holds any of the reader's work."""
        return self.finished or bool(self.verdicts)

    @property
    def identity(self) -> Identity:
        return Identity(self.duration, digest=self.digest)

    def judged(self, *verdicts: str) -> list[Interval]:
        """The stretches that have one of these verdicts."""
        return [(one.onset, one.end) for one in self.verdicts if one.verdict in verdicts]

    def seizures(self) -> tuple[Interval, ...]:
        """The reader's seizures, and what they have not overruled of the known ones."""
        answered = self._answered()
        known = [
            (onset, end)
            for onset, end in self.known
            if not any(abs(onset - a) + abs(end - b) < _SAME_TIME_S for a, b in answered)
        ]
        standing = subtract_intervals(known, self.judged("normal"))
        doubted = [*self.judged("unsure"), (self.duration, float("inf"))]
        return subtract_intervals([*standing, *self.judged("seizure")], doubted)

    def unlabelled(self) -> tuple[Interval, ...]:
        """The stretches that are neither seizure nor normal."""
        whole = [(0.0, self.duration)]
        undecided = subtract_intervals(self._open_alarms(), self._answered())
        labelled = [*self.seizures(), *self.judged("normal")]
        unjudged = subtract_intervals(undecided if self.finished else whole, labelled)
        stretches = merge_intervals([*unjudged, *self.judged("unsure")])
        return subtract_intervals(stretches, [(self.duration, float("inf"))])

    def normal(self) -> tuple[Interval, ...]:
        """The stretches that are labelled, and no seizure."""
        return subtract_intervals([(0.0, self.duration)], [*self.seizures(), *self.unlabelled()])

    def locate(self, folder: Path) -> Path:
        """Where the recording is now, given the reviewed folder. `InputError` if it is gone."""
        places = [self.path, (folder.resolve() / self.relative_path).resolve()]
        present = [path for path in places if path.is_file()]
        for path in present:
            # Opening an EDF would read every annotation.
            single = path.suffix.lower() in (".edf", ".bdf")
            files = [path] if single else open_recording(path, self.options).files
            with reading(str(path)):
                sameness = self.identity.compare(files)
            if sameness == "same":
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

    def _open_alarms(self) -> list[Interval]:
        """The alarms that no marked seizure reaches into, and no "not seizure" covers."""
        alarms = np.reshape([*self.alarms, *self.earlier_alarms], (-1, 2))
        starts, ends = alarms.T
        needed = {"seizure": _SAME_TIME_S, "normal": _COVERED * (ends - starts)}
        decided = np.zeros(len(alarms), bool)
        for one in self.verdicts:
            for onset, end in filter(None, [(one.onset, one.end), one.alarm]):
                shared = np.minimum(ends, end) - np.maximum(starts, onset)
                decided |= shared >= needed.get(one.verdict or "", np.inf)
        return [(start, end) for start, end in alarms[~decided].tolist()]

    def _answered(self) -> list[Interval]:
        return [v.alarm for v in self.verdicts if v.alarm and v.verdict in ("seizure", "normal")]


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

    FORMAT_VERSION: ClassVar[int] = 1

    revision: Annotated[Whole, Field(ge=0)]
    recordings: dict[str, ReviewedRecording]
    set_aside: dict[str, ReviewedRecording] = Field(default_factory=dict)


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
        return Review(**content)
    except InputError as error:
        raise InputError(f"{path} is damaged. {way_out}\n{error}") from None
