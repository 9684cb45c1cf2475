"""From a folder to its session, which follows a detection that goes on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from eegclf._core.files import make_private_folder, require_writable
from eegclf._core.messages import Progress, silent, some
from eegclf.alarms._folder import is_detection, revision_of
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.review._decisions import Offsets, VerdictStore
from eegclf.review._detection_session import open_detection
from eegclf.review._locate import read_labels
from eegclf.review._session import Session

# The labels of more recordings than this are read once the EEG is on the screen.
_FEW_RECORDINGS = 8
# A seizure's onset and end may be marked in two files.
_NEAR_S = 600


class OpenReview:
    """A folder under review. `session` is its last state, which `refresh` brings up to date."""

    def __init__(self, session: Session, reopen: Callable[[Session], Session]) -> None:
        self._reopen, self._label_notes = reopen, dict[str, None]()
        self._refreshing, self._registering = Lock(), Lock()
        self.generation = 0  # Grows whenever the page has more to show, verdicts aside.
        if len(session.recordings) <= _FEW_RECORDINGS:
            self._read_labels(session)
        self._take(session)

    def refresh(self, *, detection: bool = True) -> None:
        """Read the labels that are still unread and, with `detection`, what is newly detected."""
        with self._refreshing:
            session = before = self.session
            if detection and not session.is_run and revision_of(session.folder) != session.revision:
                session = self._reopen(session)
            if self._read_labels(session) or session is not before:
                self._take(session)

    def read_labels_near(self, offsets: Offsets, stretches: Sequence[Interval]) -> None:
        """A verdict may answer a known seizure, and cannot wait for the labels of a whole week."""
        session = self.session
        shown = (
            (at, session.shown(name)) for name, at in offsets.items() if name in session.indices
        )
        near = [
            one.source
            for at, one in shown
            if any(
                at - _NEAR_S < end and start < at + one.duration + _NEAR_S
                for start, end in stretches
            )
        ]
        if any(source.known is None for source in near):
            read_labels(near)
            self._take(None)

    def _read_labels(self, session: Session) -> bool:
        if unread := [shown.source for shown in session.recordings if not shown.source.is_read]:
            self._label_notes |= dict.fromkeys(read_labels(unread))
        for source in unread:
            source.is_read = True
        return bool(unread)

    def _take(self, new: Session | None) -> None:
        with self._registering:
            session = new or self.session
            session.register(0, list(session.patients), keep=session.is_run)
            notes = [*session.notes, *self._label_notes]
            if set_aside := session.store.read().set_aside:
                kept = "The verdicts on recordings that others have replaced are kept"
                notes.insert(0, f"{kept}: {some(set_aside)}.")
            self.session: Session = replace(session, notes=list(dict.fromkeys(notes)))
            self.generation += 1


def is_reviewable(path: Path) -> bool:
    """Whether `detect` or `run` wrote this folder."""
    if is_detection(path):
        return True
    from eegclf.results._io import PROVENANCE

    return (path / PROVENANCE).is_file()


def open_review(
    folder: Path,
    *,
    out: Path | None = None,
    model: Path | None = None,
    trust: Sequence[str] = (),
    data: Path | None = None,
    reading: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> OpenReview:
    """Open a `detect` or `run` folder for review.

    The verdicts lie in `out`, or else in the folder. `model` and `data` say where the model file
    and the recordings are now, and `reading` overrides fields of the folder's `ReadOptions`.
    """
    require_writable(out or folder)
    store = VerdictStore(out or folder)

    def reopen(before: Session) -> Session:
        return open_detection(folder, store, model, data, reading or {}, silent, trust, before)

    if is_detection(folder):
        session = open_detection(folder, store, model, data, reading or {}, progress, trust)
    elif model:
        raise InputError(
            f"{folder} holds a run, whose folds each had a model of their own. Leave `model=` "
            "out, or give the recordings in place of the folder."
        )
    else:
        from eegclf.review._run_session import open_run

        session = open_run(folder, store, data, reading or {}, progress)
    make_private_folder(store.folder)
    return OpenReview(session, reopen)
