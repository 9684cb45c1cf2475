"""The store of verdicts, which several tabs and servers can change at once."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike, write_text
from eegclf.datasets._review import REVIEW_FILE, Review, ReviewedRecording, read_review
from eegclf.datasets._stay_review import StayReview
from eegclf.datasets._verdicts import Listed, Verdict, overlaps
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions
from eegclf.recordings._identity import Identity
from eegclf.review._editing import Edit, edited
from eegclf.windows._intervals import merge_intervals, subtract_intervals

Offsets = Mapping[str, float]
"""A stay: where each of its recordings starts on its clock, by name."""

_LOCK_FILE = ".review.lock"
_LOCK_WAIT_S = 30


@dataclass(frozen=True)
class Registration:
    """A recording as the reader is shown it. `ReviewedRecording` describes the fields.

    `alarms` and `known` stay as they are stored if they are None. Without a `stay`, the recording
    stands by itself.
    """

    path: PathLike
    options: ReadOptions
    identity: Identity
    patient: str | None = None
    alarms: Sequence[Interval] | None = ()
    known: Sequence[Interval] | None = ()
    stay: int | None = None
    offset: float = 0.0
    start: datetime | None = None
    shown_under: str | None = None


@dataclass(frozen=True)
class UndoStep:
    """One action: the recordings that it changed, before and after, and remarks for the reader.

    `replaced` are the verdicts that edits changed or removed, as they were on the stay's clock.
    """

    before: Mapping[str, ReviewedRecording]
    after: Mapping[str, ReviewedRecording]
    remarks: list[str] = field(default_factory=list)
    replaced: Sequence[Verdict] = ()


class VerdictStore:
    """The `review.json` of a folder.

    Each change takes a lock, reads the file afresh, and returns once the new one is on disk. It
    raises `OSError` if the save fails, and `InputError` if the change is invalid or the file is
    damaged or newer; the file is then as it was.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()

    def read(self) -> Review:
        """The verdicts as they are on disk."""
        return read_review(self.folder)

    def register(self, recordings: Mapping[str, Registration]) -> Review:
        """Make the recordings of whole stays ready for verdicts, by name. Each file must exist.

        Verdicts follow a recording's content, through a move, growth, a new name or new alarms. If
        another recording takes its name, they go to `Review.set_aside` until it comes back.
        """
        with self._locked() as old:
            return self._save(old, self._registered(old, recordings))

    def edit(self, offsets: Offsets, edits: Sequence[Edit]) -> UndoStep:
        """Change any number of a stay's verdicts as one action: all of them, or none."""
        remarks, replaced = [], list[Verdict]()

        def change(stay: StayReview) -> StayReview:
            before = stay.verdicts
            for edit in edits:
                stay, remark = edited(stay, edit)
                remarks.append(remark)
            after = {*stay.verdicts}
            replaced.extend(one for one in before if one not in after)
            return stay

        step = self._step(offsets, change)
        return UndoStep(step.before, step.after, [*filter(None, dict.fromkeys(remarks))], replaced)

    def finish(self, offsets: Offsets, span: Interval, finished: bool = True) -> UndoStep:
        """Declare that a span of a stay holds no seizure but those marked, or take that back."""

        def change(stay: StayReview) -> StayReview:
            recordings = {}
            for name, (offset, own) in stay.recordings.items():
                start, end = (round(time - offset, 9) for time in span)
                part = [(max(start, 0.0), min(end, own.duration))]
                added, removed = (part, []) if finished else ([], part)
                recordings[name] = offset, _with_finished(own, added, removed)
            return StayReview(recordings, stay.verdicts)

        return self._step(offsets, change)

    def undo(self, offsets: Offsets, step: UndoStep) -> UndoStep:
        """Take a step back, unless its verdicts have changed since. Undoing that redoes it."""

        def change(stay: StayReview) -> StayReview:
            recordings = dict(stay.recordings)
            for name, before in step.before.items():
                offset, now = recordings[name]
                recordings[name] = offset, _undone(now, before, step.after[name])
            return StayReview.of(recordings)

        return self._step(offsets, change)

    @contextmanager
    def _locked(self) -> Iterator[Review]:
        """The verdicts, which nobody else changes until the block ends."""
        # A lock of its own for each call keeps threads apart too. Its Timeout is an OSError.
        with FileLock(self.folder / _LOCK_FILE, timeout=_LOCK_WAIT_S):
            yield self.read()

    def _step(self, offsets: Offsets, change: Callable[[StayReview], StayReview]) -> UndoStep:
        with self._locked() as old:
            stored = change(stay_of(old, offsets)).stored()
            after = {name: own for name, own in stored.items() if own != old.recordings[name]}
            self._save(old, old.model_copy(update={"recordings": old.recordings | after}))
        return UndoStep({name: old.recordings[name] for name in after}, after)

    def _save(self, old: Review, new: Review) -> Review:
        if new == old:
            return old
        new = new.model_copy(update={"revision": old.revision + 1})
        content = {"format_version": new.FORMAT_VERSION, **new.model_dump()}
        write_text(self.folder / REVIEW_FILE, json.dumps(content, default=str) + "\n", private=True)
        _sync_folder(self.folder)
        return new

    def _registered(self, review: Review, shown: Mapping[str, Registration]) -> Review:
        """The review with these recordings, each with the verdicts that its content already has."""
        recordings, set_aside = dict(review.recordings), dict(review.set_aside)
        for name, one in shown.items():
            old = recordings.get(name)
            if old and not old.is_continued_by(one.identity, Path(one.path)):
                del recordings[name]
                if old.touched:
                    set_aside[old.name_aside(name)] = old
        stays: dict[object, dict[str, tuple[float, ReviewedRecording]]] = defaultdict(dict)
        for name, one in shown.items():
            before, path = recordings.get(name), Path(one.path)
            # A copy that still lies at its own path, under its own name, keeps its own verdicts.
            renamed = [
                (recordings, other)
                for other, old in recordings.items()
                if other not in shown and (not old.path.exists() or old.path.samefile(path))
            ]
            for holder, key in (*renamed, *((set_aside, key) for key in set_aside)):
                free = before is None or not before.touched
                if free and holder[key].is_continued_by(one.identity, path):
                    before = holder.pop(key)
            stay = name if one.stay is None else one.stay
            stays[stay][name] = one.offset, self._described(one, before)
        for own in stays.values():
            recordings |= StayReview.of(own).stored()
        return Review(revision=review.revision, recordings=recordings, set_aside=set_aside)

    def _described(self, shown: Registration, old: ReviewedRecording | None) -> ReviewedRecording:
        path = Path(os.path.normpath(Path(shown.path).absolute()))
        fields: dict[str, Any] = dict(old or ())
        fields |= {"path": path, "relative_path": path_from(self.folder, path)}
        fields |= {"options": shown.options, "patient": shown.patient or fields.get("patient")}
        fields |= {key: getattr(shown, key) or fields.get(key) for key in ("start", "shown_under")}
        if not old or shown.identity.duration >= old.duration:  # Another server may be ahead.
            fields |= {key: getattr(shown.identity, key) for key in ("duration", "digest", "size")}
        for key, listed in (("alarms", shown.alarms), ("known", shown.known)):
            fields |= {} if listed is None else {key: [Listed(*one) for one in listed]}
        new = ReviewedRecording(**fields)
        if not old:
            return new
        raised = [alarm[:2] for alarm in new.alarms]
        earlier = {*old.earlier_alarms, *(alarm[:2] for alarm in old.alarms)} - set(raised)
        dropped = sorted(one for one in earlier if not any(overlaps(one, now) for now in raised))
        # An undecided alarm must not turn normal because a later model is silent there.
        undecided = subtract_intervals((one[:2] for one in old.alarms if not one.answer), raised)
        return _with_finished(new, (), undecided).model_copy(update={"earlier_alarms": (*dropped,)})


def stay_of(review: Review, offsets: Offsets) -> StayReview:
    """The review of one stay."""
    for name in offsets.keys() - review.recordings.keys():
        raise InputError(unknown_name("recording", name, review.recordings))
    return StayReview.of({name: (at, review.recordings[name]) for name, at in offsets.items()})


def path_from(folder: Path, path: Path) -> str:
    """`path` as seen from `folder`, with forward slashes; absolute if it is on another drive."""
    folder, path = folder.resolve(), path.parent.resolve() / path.name
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _with_finished(
    own: ReviewedRecording, added: Sequence[Interval], removed: Sequence[Interval]
) -> ReviewedRecording:
    stretches = merge_intervals([*own.finished, *((a, b) for a, b in added if a < b)])
    return own.model_copy(update={"finished": subtract_intervals(stretches, removed)})


def _undone(
    now: ReviewedRecording, before: ReviewedRecording, after: ReviewedRecording
) -> ReviewedRecording:
    made, removed = {*after.verdicts} - {*before.verdicts}, {*before.verdicts} - {*after.verdicts}
    kept = [one for one in now.verdicts if one not in made]
    if not made <= {*now.verdicts} or any(_clash(one, other) for one in removed for other in kept):
        raise InputError("This has been changed in another tab since, so it is not undone.")
    added = subtract_intervals(after.finished, before.finished)
    now = _with_finished(now, subtract_intervals(before.finished, after.finished), added)
    return now.model_copy(update={"verdicts": sorted([*kept, *removed], key=lambda v: v.stretch)})


def _clash(first: Verdict, second: Verdict) -> bool:
    labelled = first.verdict is not None and second.verdict is not None
    return first.id == second.id or (labelled and overlaps(first.stretch, second.stretch))


def _sync_folder(folder: Path) -> None:
    """Make a rename in `folder` outlast a power cut. Windows cannot open a folder for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
