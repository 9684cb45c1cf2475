"""What the review page can ask for. Each answer is bytes, None, or data that is sent as JSON."""

import shlex
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from itertools import count
from threading import Lock
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from eegclf._core.messages import kind_of, printable
from eegclf._core.settings import Finite, Settings
from eegclf.datasets._layouts._reviewed import reviewed_patient
from eegclf.datasets._review import REVIEW_FILE
from eegclf.datasets._verdicts import Stretch
from eegclf.errors import InputError
from eegclf.recordings._stay import UNGROUPED
from eegclf.review import _signals as signals
from eegclf.review._alike import find_hits
from eegclf.review._decisions import Offsets, UndoStep
from eegclf.review._editing import Edit
from eegclf.review._export import export_review
from eegclf.review._opening import OpenReview
from eegclf.review._session import ScoredFile, Session, continued
from eegclf.review._view import describe_file, describe_patient, describe_patients
from eegclf.windows import read_windows

_MOST_TILES_KEPT = 1024
_MOST_STEPS_KEPT = 1000
_Natural = Annotated[int, Field(ge=0, lt=2**40)]


class Query(Settings):
    """What a request's address may hold. Without a `patient`, a `file` stands for its own."""

    patient: str = ""
    file: str = ""
    scoring: _Natural = 0
    more: _Natural = 0
    since: str = ""
    kind: Literal["pairs", "electrodes", "ecg", "others"] = "pairs"
    first: _Natural = 0
    count: Annotated[int, Field(ge=1, le=2**16)] = 1
    tile: Annotated[int, Field(ge=0, lt=2**20)] = 0
    stride: Annotated[int, Field(ge=1, le=1000)] = 1
    start: Finite = 0.0
    end: Finite = 0.0


class Action(Settings):
    """One action: `edits`, a span to `finish` or to `reopen`, or an earlier action to `undo`.

    `offsets` is the axis as the page has it, since a running detection may have changed ours.
    """

    offsets: dict[str, Finite] = Field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    finish: Stretch | None = None
    reopen: Stretch | None = None
    undo: str | None = None


class Api:
    """The answers for one folder. `reword` changes messages before the page shows them."""

    def __init__(self, opened: OpenReview, reword: Callable[[str], str]) -> None:
        self._opened, self._reword = opened, reword
        self._steps: dict[str, tuple[Offsets, UndoStep]] = {}
        self._saving = Lock()
        self._explaining = Lock()  # Numba's threads cannot be started from two threads at once.
        self._searching = Lock()
        self._searched: tuple[int, int] | None = None
        self._tile = lru_cache(_MOST_TILES_KEPT)(_tile)

    @property
    def _session(self) -> Session:
        return self._opened.session

    def state(self, query: Query) -> object:
        """All that the page shows of a patient, or None if that is what it was `since`."""
        if query.since:
            self._opened.refresh()
        generation, session = self._opened.generation, self._session
        saved = (session.store.folder / REVIEW_FILE).stat()
        stamp = f"{generation} {saved.st_ino} {saved.st_mtime_ns} {saved.st_size}"
        if stamp == query.since:
            return None
        review = session.store.read()
        patients, patient = describe_patients(session, review), query.patient
        if patient not in session.patients and query.file in session.indices:
            patient = session.shown(query.file).patient
        elif patient not in session.patients:
            patient = str(max(patients, key=lambda one: bool(one["undecided"]))["name"])
        return describe_patient(session, review, patient, query.scoring, query.more) | {
            "stamp": stamp,
            "generation": generation,
            "patients": patients,
            "isRun": session.is_run,
            "simulated": session.simulated,
            "notes": [*map(self._note, session.notes)],
            "scorings": [scoring.name for scoring in session.scorings],
            "spectrogram": {
                "columns": signals.TILE_COLUMNS,
                "columnSeconds": signals.COLUMN_S,
                "bins": signals.BINS,
                "highestHz": signals.HIGHEST_HZ,
                "lowestDb": signals.LOWEST_DB,
                "decibels": signals.DECIBELS,
            },
        }

    def scores(self, query: Query) -> bytes:
        """Each window's start, score and threshold, as rows of float32."""
        own = self._session.scores(query.patient, query.scoring)
        return np.array([own.starts, own.judged, own.thresholds], np.float32).tobytes()

    def file(self, query: Query) -> object:
        session = self._session
        notes = [*map(self._note, session.shown(query.file).notes)]
        return describe_file(session, query.file, query.scoring) | {"notes": notes}

    def samples(self, query: Query) -> bytes:
        if (view := self._session.shown(query.file).source.views[query.kind]) is None:
            raise InputError(f"{query.file} has no such channels.")
        return signals.read_shown(view, query.first, query.count).tobytes()

    def spectrogram(self, query: Query) -> bytes:
        return self._tile(self._session.shown(query.file).source, query.tile, query.stride)

    def explanation(self, query: Query) -> object:
        """The model's leading channels with their `shares` or, without those, the `louder` ones."""
        from eegclf.detector._explain import leading_channels, louder_pairs  # Slow to import.

        session = self._session
        scoring, index = session.scorings[query.scoring], session.indices[query.file]
        answer: dict[str, object] = {"shares": [], "louder": [], "sources": []}
        with self._explaining:
            try:
                found = scoring.explain(index, query.start)
            except InputError as error:
                answer["reason"] = self._reword(printable(str(error)))
            else:
                answer["sources"] = [asdict(source) for source in found.sources]
                if found.localised:
                    shares = dict(zip(found.channels, found.contributions, strict=True))
                    names = leading_channels(found.channels, found.contributions)
                    return answer | {"shares": [(name, shares[name]) for name in names]}
            window = scoring.scores()[index].window
            with suppress(InputError):  # A model may read shorter windows than this measure can.
                recording = continued(session.recordings, index, query.start, window)
                [samples] = read_windows(recording, [query.start], window=window)
                answer["louder"] = louder_pairs(samples, recording.sfreq, recording.pairs)
        return answer

    def alike(self, query: Query) -> object:
        """The `hits` for a file's stretch, best first, and `notes` on what was not searched."""

        def progress(task: str, done: int, total: int) -> None:
            self._searched = done, total

        with self._searching:
            try:
                hits, notes = find_hits(self._session, query.file, query.start, query.end, progress)
            finally:
                self._searched = None
        return {"hits": hits, "notes": [*map(self._note, notes)]}

    def searched(self, query: Query) -> object:
        """The pieces of EEG that a search has read and has to read; None if it is reading none."""
        return self._searched

    def act(self, query: Query, action: Action) -> object:
        """Gives the new `state`, and the `step` by which to undo the action if it changed any."""
        if action.finish:  # Else a known seizure in it could be stored as normal.
            self._opened.refresh(detection=False)
        self._opened.read_labels_near(action.offsets, [edit.stretch for edit in action.edits])
        session, offsets = self._session, action.offsets
        with self._saving:
            if action.undo is not None:
                if action.undo not in self._steps:
                    raise InputError("This lies too far back to be undone.")
                step = session.store.undo(*self._steps[action.undo])
                offsets = dict(self._steps.pop(action.undo)[0])
            elif span := action.finish or action.reopen:
                if action.finish and session.is_run:  # With the alarms of the model that is shown.
                    session.register(query.scoring, [query.patient])
                step = session.store.finish(offsets, span, bool(action.finish))
            else:
                step = session.store.edit(offsets, action.edits)
            self._steps[key := uuid.uuid4().hex] = offsets, step
            if len(self._steps) > _MOST_STEPS_KEPT:
                del self._steps[next(iter(self._steps))]
        done = {"step": key if step.after else None, "remarks": step.remarks}
        return done | {"replaced": step.replaced, "state": self.state(query)}

    def export(self, query: Query) -> object:
        """The files written, and a command that adapts to the patient under a name that is free."""
        session = self._session
        folder = session.store.folder
        notes: list[str] = []
        self._opened.refresh(detection=False)
        paths = export_review(folder, notify=notes.append)
        names = (f"patient{f'-{n}' * (n > 1)}.eegclf" for n in count(1))
        out = next(folder.parent / name for name in names if not (folder.parent / name).exists())
        words = [*filter(None, [session.model_file]), folder]
        flags = [f"--trust={name}" for name in session.trust]
        own = [*map(session.store.read().recordings.__getitem__, session.patients[query.patient])]
        patient = reviewed_patient(next(iter(session.patients[query.patient])), own[0], own[0].path)
        is_judged = any(one.finished or one.judged("seizure", "normal") for one in own)
        flags += [f"--patient={patient}"] * (patient != UNGROUPED and len(session.patients) > 1)
        command = shlex.join(map(str, ["eegclf", "adapt", *words, *flags, "--out", out]))
        return {
            "command": printable(command) if is_judged else None,
            "notes": [*map(self._note, notes)],
            "exports": printable(str(paths[0].parent)),
            "files": [printable(path.relative_to(paths[0].parent).as_posix()) for path in paths],
        }

    def _note(self, note: str) -> dict[str, object]:
        return {"text": self._reword(printable(note)), "warns": kind_of(note) == "warning"}


def _tile(source: ScoredFile, tile: int, stride: int) -> bytes:
    return signals.spectrogram_tile(source.whole, tile, stride).tobytes()
