"""Finding the recordings that a detection or a run was made from, also after they have moved."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from eegclf._core.messages import Progress, printable, some
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.datasets._unlabelled import open_recordings
from eegclf.errors import InputError
from eegclf.recordings import Interval, Recording
from eegclf.recordings._identity import Identity
from eegclf.recordings._stay import UNGROUPED
from eegclf.review._decisions import VerdictStore


@dataclass(frozen=True)
class Wanted:
    """What a folder says of a recording: its `file` under DATA, and where it has lain."""

    file: str
    identity: Identity
    places: tuple[Path, ...] = ()
    dataset: str = ""


@dataclass(frozen=True)
class Found:
    """An opened recording, with what its labels say. `known` is None if it has none."""

    recording: Recording
    file: str
    dataset: str = ""
    patient: str | None = None
    known: Sequence[Interval] | None = None

    @property
    def path(self) -> Path:
        """Its file."""
        assert self.recording.path is not None
        return self.recording.path.absolute()


def locate(
    folder: Path,
    wanted: Mapping[str, Wanted],
    options: CohortOptions,
    *,
    data: Path | None,
    earlier_data: Sequence[Path] = (),
    progress: Progress,
) -> tuple[dict[str, Found], list[str]]:
    """The recordings that `folder` wants, by name, and notes on what could not be found or read.

    They are looked for in `data` or, without it, where they were. Without `data` all must be there.
    """
    if data is not None and not data.exists():
        raise InputError(f"{data} does not exist. Give `data=` the folder of the recordings.")
    sources = [data] if data else [path for path in earlier_data if path.exists()]
    if not sources:
        present = (next(filter(Path.is_file, one.places), None) for one in wanted.values())
        sources = list(filter(None, present))
    pool, notes = _open_all(sources, options, progress) if sources else ({}, [])
    found, reasons = {}, {}
    for name, one in wanted.items():
        try:
            found[name] = _choose(one, pool.get(_parts(one.file)[-1], []))
        except LookupError as error:
            reasons[name] = f"{name} {error}"
    if not reasons:
        return found, notes
    lost = f"{some(reasons.values(), most=3)}."
    if data and found:
        return found, [f"Left out, as they were not found in {data}: {lost}", *notes]
    if data:
        cause = f"{data} holds none of the recordings of {folder}: {lost}"
    elif earlier_data or any(one.places for one in wanted.values()):
        cause = f"The recordings of {folder} have moved or changed: {lost}"
    else:
        cause = f"{folder} does not say where its recordings are: {some(wanted, most=3)}."
    way_out = "Give `data=` the folder that holds them now."
    raise InputError("\n".join([f"{cause} {way_out}", *notes[:3]]))


def last_seen(store: VerdictStore) -> dict[str, tuple[Path, ...]]:
    """Where an earlier review found each recording."""
    return {
        name: (own.path, (store.folder.resolve() / own.relative_path).resolve())
        for name, own in store.read().recordings.items()
    }


def _open_all(
    sources: Sequence[Path], options: CohortOptions, progress: Progress
) -> tuple[dict[str, list[Found]], list[str]]:
    """What `sources` hold, by file name, and the problems. Faulty labels hide no recording."""
    opened: dict[Path, Found] = {}
    try:
        cohort = load_cohort(sources, options, progress=progress)
    except InputError as error:
        problems = [str(error)]
    else:
        problems = [problem.message for problem in cohort.problems]
        for entry in cohort.entries:
            patient = None if entry.patient == UNGROUPED else entry.patient
            found = Found(entry.recording, entry.file, entry.dataset, patient, entry.seizures)
            opened[found.path] = found
    if problems:
        bare, _ = open_recordings(sources, options.read, lambda _: None)
        for found in (Found(entry.recording, file) for file, entry in bare.items()):
            opened.setdefault(found.path, found)
    pool = defaultdict(list)
    for found in opened.values():
        for name in {_parts(found.path)[-1], _parts(found.file)[-1]}:
            pool[name].append(found)
    return pool, [f"Could not be read: {problem}" for problem in problems]


def _choose(wanted: Wanted, candidates: Sequence[Found]) -> Found:
    """The one that has the wanted path and identity. `LookupError` says why none does."""
    tail = _parts(wanted.file)
    named = [c for c in candidates if c.file == wanted.file or _parts(c.path)[-len(tail) :] == tail]
    if not named:
        raise LookupError("is not there")
    same = [found for found in named if found.recording._compared_with(wanted.identity) == "same"]
    if not same:
        raise LookupError(f"was another recording than {printable(str(named[0].path))}")

    def likeness(found: Found) -> tuple[int, bool, bool]:
        shared = max((_shared_tail(found.path, place) for place in wanted.places), default=0)
        return shared, found.dataset == wanted.dataset, found.file == wanted.file

    best, *others = sorted(same, key=likeness, reverse=True)
    if others and likeness(others[0]) == likeness(best):
        raise LookupError(printable(f"could be {best.path} or {others[0].path}"))
    return best


def _shared_tail(first: Path, second: Path) -> int:
    pairs = zip(_parts(first)[::-1], _parts(second)[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _parts(path: Path | str) -> tuple[str, ...]:
    """A path's names, whichever system wrote it."""
    return PureWindowsPath(printable(str(path))).parts
