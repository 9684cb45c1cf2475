"""The store of verdicts, which several tabs and servers can change at once."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike, write_text
from eegclf._core.messages import seconds
from eegclf.datasets._review import (
    REVIEW_FILE,
    Review,
    ReviewedRecording,
    Verdict,
    read_review,
)
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions
from eegclf.recordings._identity import Identity

_LOCK_FILE = ".review.lock"
_LOCK_WAIT_S = 30
# A page may round the recording's end up.
_ROUNDING_S = 0.01


@dataclass(frozen=True)
class Registration:
    """A recording as the reader is shown it. `ReviewedRecording` describes the fields."""

    path: PathLike
    options: ReadOptions
    identity: Identity
    patient: str | None = None
    alarms: Sequence[Interval] = ()
    known: Sequence[Interval] = ()


class VerdictStore:
    """The `review.json` of a folder.

    Each change takes a lock, reads the file afresh, and returns the new `Review` once that is on
    disk. It raises `OSError` if the save fails, and `InputError` if the change is invalid or the
    file is damaged or newer; the file is then as it was.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()

    def read(self) -> Review:
        """The verdicts as they are on disk."""
        return read_review(self.folder)

    def register(self, recordings: Mapping[str, Registration]) -> Review:
        """Make recordings ready for verdicts, by name. Each file must exist.

        Verdicts follow a recording's content, through a move, a new name or new alarms. If another
        recording takes its name, they go to `Review.set_aside` until it is registered again.
        """
        fresh = {name: self._describe(shown) for name, shown in recordings.items()}
        return self._change(lambda review: _registered(review, fresh))

    def put(self, name: str, verdict: Verdict) -> Review:
        """Add a verdict, or replace the one that has its id."""

        def fields(recording: ReviewedRecording) -> dict[str, object]:
            if verdict.end > recording.duration + _ROUNDING_S:
                raise InputError(
                    f"The verdict lasts until {seconds(verdict.end)}, after {name} ends "
                    f"({seconds(recording.duration)}). End it there."
                )
            others = [other for other in recording.verdicts if other.id != verdict.id]
            return {"verdicts": sorted([*others, verdict], key=lambda v: (v.onset, v.id))}

        return self._change_recording(name, fields)

    def remove(self, name: str, verdict_id: str) -> Review:
        """Remove a verdict, unless another tab already has."""
        return self._change_recording(
            name, lambda old: {"verdicts": [v for v in old.verdicts if v.id != verdict_id]}
        )

    def set_finished(self, name: str, finished: bool) -> Review:
        """Declare that a recording holds no seizure but those marked, or take that back."""
        return self._change_recording(name, lambda _: {"finished": finished, "earlier_alarms": ()})

    @contextmanager
    def locked(self) -> Iterator[Review]:
        """The verdicts, which nobody else changes until the block ends."""
        # A lock of its own for each call keeps threads apart too. Its Timeout is an OSError.
        with FileLock(self.folder / _LOCK_FILE, timeout=_LOCK_WAIT_S):
            yield self.read()

    def _describe(self, shown: Registration) -> ReviewedRecording:
        path = Path(os.path.normpath(Path(shown.path).absolute()))
        fields: dict[str, Any] = vars(shown) | {"path": path}
        identity = fields.pop("identity")
        known = {"duration": identity.duration, "digest": identity.digest}
        return ReviewedRecording(**fields, **known, relative_path=path_from(self.folder, path))

    def _change_recording(
        self, name: str, fields: Callable[[ReviewedRecording], Mapping[str, object]]
    ) -> Review:
        def change(review: Review) -> Review:
            if name not in review.recordings:
                raise InputError(unknown_name("recording", name, review.recordings))
            old = review.recordings[name]
            new = ReviewedRecording(**{**dict(old), **fields(old)})
            return review.model_copy(update={"recordings": review.recordings | {name: new}})

        return self._change(change)

    def _change(self, change: Callable[[Review], Review]) -> Review:
        with self.locked() as old:
            if (new := change(old)) == old:
                return old
            new = new.model_copy(update={"revision": old.revision + 1})
            content = {"format_version": new.FORMAT_VERSION, **new.model_dump()}
            write_text(self.folder / REVIEW_FILE, json.dumps(content, default=os.fspath) + "\n")
            _sync_folder(self.folder)
            return new


def path_from(folder: Path, path: Path) -> str:
    """`path` as seen from `folder`, with forward slashes; absolute if it is on another drive."""
    folder, path = folder.resolve(), path.parent.resolve() / path.name
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _registered(review: Review, fresh: Mapping[str, ReviewedRecording]) -> Review:
    """The review with `fresh` in it, each with the verdicts that its content already has."""
    recordings, set_aside = dict(review.recordings), dict(review.set_aside)
    for name, new in fresh.items():
        if name in recordings and recordings[name].digest != new.digest:
            old = recordings.pop(name)
            if old.touched:
                set_aside[f"earlier-{old.digest[:8]}/{name}"] = old
    for name, new in fresh.items():
        # A copy that still lies at its own path, under its own name, keeps its own verdicts.
        renamed = [
            (recordings, other)
            for other, old in recordings.items()
            if old.digest == new.digest
            and other not in fresh
            and (not old.path.exists() or old.path.samefile(new.path))
        ]
        returned = [(set_aside, key) for key, old in set_aside.items() if old.digest == new.digest]
        before = recordings.get(name)
        for holder, key in (*renamed, *returned):
            if before is None or not before.touched:
                before = holder.pop(key)
        recordings[name] = new if before is None else _with_verdicts(new, before)
    return Review(revision=review.revision, recordings=recordings, set_aside=set_aside)


def _with_verdicts(new: ReviewedRecording, old: ReviewedRecording) -> ReviewedRecording:
    # An alarm that was left undecided must not turn normal because a later model is silent there.
    earlier = {*old.earlier_alarms, *old.alarms} - set(new.alarms) if old.finished else set()
    kept = {
        "verdicts": old.verdicts,
        "finished": old.finished,
        "earlier_alarms": tuple(sorted(earlier)),
        "patient": new.patient or old.patient,
    }
    return new.model_copy(update=kept)


def _sync_folder(folder: Path) -> None:
    """Make a rename in `folder` outlast a power cut. Windows cannot open a folder for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
