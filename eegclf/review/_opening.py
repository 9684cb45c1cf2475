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
from eegclf.review._decisions import VerdictStore
from eegclf.review._detection_session import open_detection
from eegclf.review._locate import read_labels
from eegclf.review._session import Session, Source

# The labels of more recordings than this are read once the EEG is on the screen.
_FEW_RECORDINGS = 8


class OpenReview:
    """A folder under review. `session` is its last state, which `refresh` brings up to date."""

    def __init__(self, session: Session, reopen: Callable[[Session], Session]) -> None:
        self._reopen, self._lock, self._label_notes = reopen, Lock(), dict[str, None]()
        self.generation = 0  # Grows whenever the page has more to show, verdicts aside.
        self._take(session, labels=len(session.recordings) <= _FEW_RECORDINGS)

    def refresh(self, *, detection: bool = True) -> None:
        """Read the labels that are still unread and, with `detection`, what is newly detected."""
        with self._lock:
            session = self.session
            if detection and not session.is_run and revision_of(session.folder) != session.revision:
                session = self._reopen(session)
            if session is not self.session or _unread(session):
                self._take(session, labels=True)

    def _take(self, session: Session, *, labels: bool) -> None:
        if labels and (unread := _unread(session)):
            self._label_notes |= dict.fromkeys(read_labels(unread))
        session.register(0, list(session.patients), keep=session.is_run)
        notes = [*session.notes, *self._label_notes]
        if set_aside := session.store.read().set_aside:
            kept = (
                f"The verdicts on recordings that others have replaced are kept: {some(set_aside)}."
            )
            notes.insert(0, kept)
        self.session: Session = replace(session, notes=list(dict.fromkeys(notes)))
        self.generation += 1


def _unread(session: Session) -> list[Source]:
    return [shown.source for shown in session.recordings if shown.source.known is None]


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
