"""Finding the recordings that a detection or a run was made from, also after they have moved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from eegclf._core.messages import Progress, printable, silent, some
from eegclf.datasets import CohortOptions, Entry
from eegclf.datasets._load import normal_path, read_cohort
from eegclf.datasets._review import Review, ReviewedRecording, files_of, read_review
from eegclf.datasets._unlabelled import open_recordings
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.recordings._stay import UNGROUPED, find_stays
from eegclf.review._session import ScoredFile


@dataclass(frozen=True)
class Wanted:
    """What a folder says of a recording: its `file` under DATA, and where it has lain.

    A folder may hold no digest. It may then have the `start` that its labels gave, or a `reviewed`
    recording of that name and length, which does have one.
    """

    file: str
    identity: Identity
    places: tuple[Path, ...] = ()
    dataset: str = ""
    start: datetime | None = None
    reviewed: ReviewedRecording | None = None

    def with_review(self, name: str, stores: Iterable[tuple[Path, Review]]) -> "Wanted":
        """With what the reviews in some folders know of it."""
        own = [(at, review.recordings[name]) for at, review in stores if name in review.recordings]
        places = [p for at, one in own for p in (one.path, (at / one.relative_path).resolve())]
        same = (one for _, one in own if one.is_continued_by(self.identity, None))
        reviewed = None if self.identity.digest else next(same, None)
        return replace(self, places=(*self.places, *places), reviewed=reviewed)

    def unmoved(self, options: ReadOptions) -> ScoredFile | None:
        """Its file, unopened, if its digest proves that it lies at one of `places`."""
        for path in self.places if self.identity.digest else ():
            with suppress(InputError, OSError):
                if self.identity.compare(files_of(path, options)) != "another":
                    return ScoredFile(path, options, self.identity)
        return None

    def identity_in(self, entry: Entry) -> Identity | None:
        """Its identity with a digest, if the entry is this recording or has grown from it."""
        if own := self.reviewed:
            return own.identity if own.sameness(_path(entry)) != "another" else None
        if entry.recording._compared_with(self.identity) == "another":
            return None
        if self.identity.digest:
            return self.identity
        starts = [one.replace(tzinfo=None) for one in (entry.start, entry.recording.start) if one]
        if (
            self.start
            and starts
            and min(abs(one - self.start) for one in starts).total_seconds() >= 1
        ):
            return None
        return entry.recording._identity


def source_of(entry: Entry, wanted: Wanted, options: ReadOptions) -> ScoredFile:
    """A recording that `locate` has found, with what its labels say."""
    identity = wanted.identity_in(entry) or wanted.identity
    source = ScoredFile(_path(entry), options, identity)
    _take_labels(source, entry)
    source.is_read = True
    return source


def read_labels(sources: Sequence[ScoredFile]) -> list[str]:
    """Fill in each source's patient and known seizures. Returns notes on what could not be read."""
    options = CohortOptions(read=sources[0].options)
    entries, notes = _open_all([source.path for source in sources], options, silent)
    for source in sources:
        if entry := entries.get(normal_path(source.path)):
            _take_labels(source, entry)
        source.known = source.known or ()
    return notes


def reviews_of(*folders: Path) -> list[tuple[Path, Review]]:
    """Each folder's review. A second reader's may be new, while the first one's knows the files."""
    return [(at, read_review(at)) for at in dict.fromkeys(one.resolve() for one in folders)]


def placed(entries: Mapping[str, Entry]) -> dict[str, tuple[str, int, float]]:
    """Each recording's patient, stay and offset, for a folder that does not record them."""
    names = list(entries)
    return {
        names[member]: (stay.patient, number, offset)
        for number, stay in enumerate(find_stays(list(entries.values())))
        for member, offset in zip(stay.members, stay.offsets, strict=True)
    }


def locate(
    folder: Path,
    wanted: Mapping[str, Wanted],
    options: CohortOptions,
    *,
    data: Path | None,
    earlier_data: Sequence[Path] = (),
    partly: bool = False,
    progress: Progress,
) -> tuple[dict[str, Entry], list[str]]:
    """The recordings that `folder` wants, by name, and notes on what could not be found or read.

    They are looked for in `data` or, without it, where they were. All must be there, unless
    `data` holds some, or `partly` is enough.
    """
    if data is not None and not data.exists():
        raise InputError(f"{data} does not exist. Give `data=` the folder of the recordings.")
    sources = [data] if data else [path for path in earlier_data if path.exists()]
    if not sources:
        present = (next(filter(Path.is_file, one.places), None) for one in wanted.values())
        sources = list(filter(None, present))
    opened, notes = _open_all(sources, options, progress) if sources else ({}, [])
    pool = defaultdict(list)
    for path, entry in opened.items():
        for file_name in {_parts(path)[-1], _parts(entry.file)[-1]}:
            pool[file_name].append(entry)
    found, reasons = {}, {}
    for name, one in wanted.items():
        try:
            found[name] = _choose(one, pool.get(_parts(one.file)[-1], []))
        except LookupError as error:
            reasons[name] = f"{name} {error}"
    if not reasons:
        return found, notes
    lost = f"{some(reasons.values(), most=3)}."
    if partly or (data and found):
        return found, [
            f"Left out, as they were not found{f' in {data}' * bool(data)}: {lost}",
            *notes,
        ]
    if data:
        cause = f"{data} holds none of the recordings of {folder}: {lost}"
    elif earlier_data or any(one.places for one in wanted.values()):
        cause = f"The recordings of {folder} have moved or changed: {lost}"
    else:
        cause = f"{folder} does not say where its recordings are: {some(wanted, most=3)}."
    way_out = "Give `data=` the folder that holds them now, or score the new ones."
    raise InputError("\n".join([f"{cause} {way_out}", *notes[:3]]))


def _take_labels(source: ScoredFile, entry: Entry) -> None:
    source.patient = None if entry.patient == UNGROUPED else entry.patient
    source.opened, source.known = entry.recording, entry.seizures or ()
    source.marks = [mark.onset for mark in entry.recording.annotations]


def _path(entry: Entry) -> Path:
    assert entry.recording.path is not None
    return normal_path(entry.recording.path)


def _open_all(
    sources: Sequence[Path], options: CohortOptions, progress: Progress
) -> tuple[dict[Path, Entry], list[str]]:
    """What `sources` hold, by path, and the problems. Faulty labels hide no recording."""
    opened: dict[Path, Entry] = {}
    try:
        cohort = read_cohort(sources, options, progress, refuse_idle=False)
    except InputError as error:
        problems = [str(error)]
    else:
        problems = [problem.message for problem in cohort.problems]
        opened = {_path(entry): entry for entry in cohort.entries}
    if problems:
        bare, _ = open_recordings(sources, options.read, lambda _: None)
        opened = {_path(entry): entry for entry in bare.values()} | opened
    return opened, [f"Could not be read: {problem}" for problem in problems]


def _choose(wanted: Wanted, candidates: Sequence[Entry]) -> Entry:
    """The one that has the wanted path and identity. `LookupError` says why none does."""
    tail = _parts(wanted.file)
    named = [
        c for c in candidates if wanted.file == c.file or _parts(_path(c))[-len(tail) :] == tail
    ]
    if not named:
        raise LookupError("is not there")
    if not (same := [entry for entry in named if wanted.identity_in(entry)]):
        raise LookupError(f"was another recording than {printable(str(_path(named[0])))}")

    def likeness(entry: Entry) -> tuple[int, bool, bool]:
        shared = max((_shared_tail(_path(entry), place) for place in wanted.places), default=0)
        return shared, entry.dataset == wanted.dataset, entry.file == wanted.file

    best, *others = sorted(same, key=likeness, reverse=True)
    if others and likeness(others[0]) == likeness(best):
        raise LookupError(printable(f"could be {_path(best)} or {_path(others[0])}"))
    return best


def _shared_tail(first: Path, second: Path) -> int:
    pairs = zip(_parts(first)[::-1], _parts(second)[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _parts(path: Path | str) -> tuple[str, ...]:
    """A path's names, whichever system wrote it."""
    return PureWindowsPath(printable(str(path))).parts
