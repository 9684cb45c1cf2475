"""From a folder to its session."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eegclf._core.files import require_writable
from eegclf._core.messages import Progress, silent, some
from eegclf.alarms._tables import MANIFEST
from eegclf.errors import InputError
from eegclf.review._decisions import VerdictStore
from eegclf.review._detection_session import open_detection
from eegclf.review._session import Session


def is_reviewable(path: Path) -> bool:
    """Whether `detect` or `run` wrote this folder."""
    if (path / MANIFEST).is_file():
        return True
    from eegclf.results._io import PROVENANCE

    return (path / PROVENANCE).is_file()


def open_session(
    folder: Path,
    *,
    out: Path | None = None,
    model: Path | None = None,
    trust: Sequence[str] = (),
    data: Path | None = None,
    reading: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Session:
    """Open a `detect` or `run` folder for review.

    The verdicts lie in `out`, or else in the folder. `model` and `data` say where the model file
    and the recordings are now, and `reading` overrides fields of the folder's `ReadOptions`.
    """
    require_writable(out or folder)
    store = VerdictStore(out or folder)
    if (folder / MANIFEST).is_file():
        session = open_detection(folder, store, model, data, reading or {}, progress, trust)
    elif model:
        raise InputError(
            f"{folder} holds a run, whose folds each had a model of their own. Leave `model=` "
            "out, or give the recordings in place of the folder."
        )
    else:
        from eegclf.review._run_session import open_run

        session = open_run(folder, store, data, reading or {}, progress)
    store.folder.mkdir(parents=True, exist_ok=True)
    session.register(0, range(len(session.recordings)))
    if set_aside := store.read().set_aside:
        note = f"The verdicts on recordings that others have replaced are kept: {some(set_aside)}."
        session = replace(session, notes=[note, *session.notes])
    return session
