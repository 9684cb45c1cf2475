"""A result folder while runs work in it: whose it is, and which folds are finished.

A study's folder holds a result folder for each of its arms, and the tables that join them.
"""

import shutil
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from eegclf import __version__
from eegclf._core.files import (
    PARTIAL_SUFFIX,
    atomic_path,
    is_empty,
    make_private_folder,
    require_empty,
    require_writable,
    write_text,
)
from eegclf._core.messages import Notify
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment
from eegclf.experiments._cross_validation import Cell, FoldResult
from eegclf.experiments._file import write_experiment
from eegclf.experiments._own_code import OWN_CODE, own_sources
from eegclf.experiments._shown import ShownWindow
from eegclf.results import Results, Study
from eegclf.results._io import (
    PROVENANCE,
    REPORT,
    STUDY_SETTINGS,
    result_files,
    written_by_a_run,
)
from eegclf.results._study import is_study
from eegclf.training._training import TrainingLog

_FOLDS = "folds"
_STATE = "state.json"
_SHOWN = TypeAdapter(list[ShownWindow], config=ConfigDict(ser_json_inf_nan="strings"))
_WAY_OUT = "Choose another folder, or replace these results with `overwrite=True`."


class State(BaseModel):
    """Which experiment a folder holds. `code` and `data` are digests of eegclf and the windows.

    `finished` is the digest of the run that wrote the tables, and `subgroups` that of their groups.
    """

    format_version: int = 1
    version: str = __version__
    code: str | None = None
    data: str
    settings: dict[str, Any]
    cells: dict[str, str]
    finished: str | None = None
    replacing: bool = False  # The tables are still those that this run was told to overwrite.
    subgroups: str | None = None


@dataclass(frozen=True)
class ResultFolder:
    """A result folder, which need not exist yet."""

    path: Path

    def fold_path(self, cell: Cell, number: int) -> Path:
        return self.path / _FOLDS / cell.key / f"{number}.npz"

    def save_fold(self, cell: Cell, number: int, result: FoldResult) -> None:
        path = self.fold_path(cell, number)
        texts: dict[str, Any] = {
            "log": result.log.model_dump_json(),
            "shown": np.frombuffer(_SHOWN.dump_json(list(result.shown)), np.uint8),
            "unexplained": result.unexplained,
        }
        path.parent.mkdir(exist_ok=True)
        with atomic_path(path) as scratch, scratch.open("wb") as stream:
            np.savez(
                stream, scores=result.scores, judged=result.judged, alarms=result.alarms, **texts
            )

    def load_fold(self, cell: Cell, number: int) -> FoldResult | None:
        """What `save_fold` wrote, or None if it is missing or damaged."""
        path = self.fold_path(cell, number)
        try:
            with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                return FoldResult(
                    archive["scores"],
                    archive["judged"],
                    archive["alarms"],
                    TrainingLog.model_validate_json(str(archive["log"])),
                    _SHOWN.validate_json(archive["shown"].tobytes()),
                    str(archive["unexplained"]),
                )
        except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
            return None

    def holds_a_run(self) -> bool:
        """Whether a run has started here, or its tables were copied here."""
        return (self.path / _FOLDS / _STATE).exists() or self.has_tables()

    def has_tables(self) -> bool:
        return all((self.path / name).exists() for name in (PROVENANCE, "predictions.csv"))

    def check_is_ours(self) -> None:
        """Raise InputError unless the folder is new, empty or holds results."""
        if not self.holds_a_run():
            require_empty(self.path, ignore=self._lock_paths())

    def check_continues(self, wanted: State) -> None:
        """Raise InputError if running `wanted` here would replace, drop or mix in results."""
        found = self.state()
        if found is None:
            if not is_empty(self.path, ignore=self._lock_paths()):
                raise InputError(
                    f"{self.path} holds results, but {_FOLDS}/{_STATE}, which says of which "
                    f"experiment, is missing or damaged. {_WAY_OUT}"
                )
            return
        # A finished run's tables are results, even once its folds have been deleted.
        begun = {path.parent.name for path in self.path.glob(f"{_FOLDS}/*/*.npz")}
        kept = {n: key for n, key in found.cells.items() if found.finished or key in begun}
        if (kept or self.has_tables()) and (conflict := _conflict(found, wanted, kept)):
            raise InputError(f"{self.path} holds the results of {conflict} {_WAY_OUT}")

    def state(self) -> State | None:
        try:
            return State.model_validate_json((self.path / _FOLDS / _STATE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save_state(self, state: State) -> None:
        write_text(self.path / _FOLDS / _STATE, state.model_dump_json(indent=1))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other runs out of it. A killed run holds no lock."""
        require_writable(self.path)
        folds, lock_file = self._lock_paths()
        make_private_folder(self.path)
        make_private_folder(folds)
        try:
            lock = FileLock(lock_file).acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another folder."
            ) from error
        with lock:
            for place in ("", f"{_FOLDS}/**/"):
                for leftover in self.path.glob(f"{place}.*{PARTIAL_SUFFIX}"):
                    leftover.unlink(missing_ok=True)
            yield

    def remove_folds(self, keep: Collection[str] = ()) -> None:
        """Delete the finished folds, but for those of the cells with the keys in `keep`."""
        for path in (self.path / _FOLDS).iterdir():
            if path.is_dir() and path.name not in keep:
                shutil.rmtree(path)

    def remove(self) -> None:
        """Delete the results, and the folder too unless the user keeps other files in it."""
        with self.locked():
            self.remove_folds()
            result_files(self.path).remove()
        shutil.rmtree(self.path / _FOLDS)
        with suppress(OSError):
            (self.path / OWN_CODE).rmdir()
        with suppress(OSError):
            self.path.rmdir()

    def _lock_paths(self) -> tuple[Path, Path]:
        """The folder of the folds and the lock in it: all that a run leaves if killed at once."""
        return self.path / _FOLDS, self.path / _FOLDS / "lock"


def stage_experiment(experiment: Experiment, scratch: Callable[[str], Path], name: str) -> None:
    """Write the file `name` and a copy of the user's modules, where `scratch` says for each."""
    write_experiment(experiment, scratch(name))
    for path, source in own_sources(experiment.models).items():
        scratch(f"{OWN_CODE}/{path}").write_bytes(source)


def write_own_report(results: Results | Study, folder: Path, notify: Notify) -> None:
    """Write the report of the results in `folder`. One that the user has changed is kept aside."""
    from eegclf.report import write_report  # Slow to import.

    with result_files(folder, notify).replacing(prune=False) as scratch:
        write_report(results, scratch(REPORT))


def arm_folders(folder: Path) -> list[Path]:
    """The result folders of the study in `folder`; none if it holds no study."""
    if not (folder / STUDY_SETTINGS).is_file():
        return []
    return sorted(path for path in folder.iterdir() if ResultFolder(path).holds_a_run())


def check_study(folder: Path, names: Collection[str], *, overwrite: bool) -> None:
    """Raise InputError unless a study of the arms `names` can start, or go on, in `folder`."""
    if not written_by_a_run(folder / STUDY_SETTINGS):
        require_empty(folder)
    dropped = [path.name for path in arm_folders(folder) if path.name not in names]
    if dropped and not overwrite:
        raise InputError(
            f"{folder} holds the results of {', '.join(dropped)}, which this run would drop. To "
            f"keep them, name them too. {_WAY_OUT}"
        )


def begin_study(experiment: Experiment, folder: Path, notify: Notify) -> None:
    """Record the study's settings, unless a finished one is there with its own."""
    if not is_study(folder):
        with result_files(folder, notify).replacing() as scratch:
            stage_experiment(experiment, scratch, STUDY_SETTINGS)


def _conflict(found: State, wanted: State, kept: dict[str, str]) -> str | None:
    if found.version != wanted.version:
        return f"eegclf {found.version}, which {wanted.version} can report but not continue."
    if found.code != wanted.code:
        return "another build of eegclf, which this one can report but not continue."
    changed = [
        f"{key} was {_shown(found.settings.get(key))} and is now {_shown(value)}"
        for key, value in wanted.settings.items()
        if found.settings.get(key) != value
    ]
    if changed:
        return f"other settings: {'; '.join(changed)}."
    if found.data != wanted.data:
        return "other data: the recordings, or their labels, patients or roles, differ."
    if missing := [name for name in kept if name not in wanted.cells]:
        return f"{', '.join(missing)}, which this run would drop. To add to them, name them too."
    if altered := [name for name, key in kept.items() if wanted.cells[name] != key]:
        return f"{', '.join(altered)} with other parameters or code. To compare, rename the model."
    return None


def _shown(value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return "unset" if value is None else str(value)
