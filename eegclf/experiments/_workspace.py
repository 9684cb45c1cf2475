"""The result folder while a run works in it: whose it is, and which folds are finished."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from eegclf import __version__
from eegclf._core.files import (
    DISK_FULL,
    PARTIAL_SUFFIX,
    atomic_path,
    naming_a_full_disk,
    require_writable,
)
from eegclf.errors import InputError
from eegclf.experiments._cells import Cell
from eegclf.results import EXAMPLES, PROVENANCE, TABLES, TRACES

REPORT = "report.html"
EXPERIMENT = "experiment.toml"

_FOLDS = "folds"
_STATE = "state.json"
_LOCK = "lock"
_OUTPUTS = (PROVENANCE, REPORT, EXPERIMENT, EXAMPLES, TRACES, *(f"{name}.csv" for name in TABLES))
_WAY_OUT = "Choose another --out, or add --overwrite to replace these results."


class State(BaseModel):
    """Which experiment a folder holds. `finished` identifies the run that its tables are from."""

    format_version: int = 1
    version: str = __version__
    data: str
    settings: dict[str, Any]
    cells: dict[str, str]
    finished: str | None = None


@dataclass(frozen=True)
class Workspace:
    """A result folder, which need not exist yet."""

    folder: Path

    def fold_path(self, cell: Cell, number: int) -> Path:
        return self.folder / _FOLDS / cell.key / f"{number}.npz"

    def explanations_path(self, cell: Cell) -> Path:
        return self.folder / _FOLDS / cell.key / "explanations.json"

    def holds_a_run(self) -> bool:
        """Whether a run has started here, or its tables were copied here."""
        return (self.folder / _FOLDS / _STATE).exists() or self.has_tables()

    def has_tables(self) -> bool:
        return all((self.folder / name).exists() for name in (PROVENANCE, "predictions.csv"))

    def check_is_ours(self) -> None:
        """Raise InputError unless the folder is new, empty or holds results."""
        if not self.holds_a_run():
            self.check_is_empty()

    def check_is_empty(self) -> None:
        """Raise InputError unless the folder is new or empty."""
        require_writable(self.folder)
        if not self._is_empty():
            raise InputError(
                f"{self.folder} is not empty, and does not hold this experiment. "
                "Give --out a new or empty folder."
            )

    def started(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells that have a finished fold."""
        return [cell for cell in cells if self._has_folds(cell.key)]

    def check_continues(self, wanted: State) -> None:
        """Raise InputError if running `wanted` here would replace, drop or mix in results."""
        found = self.state()
        if found is None:
            if not self._is_empty():
                raise InputError(
                    f"{self.folder} holds results, but {_FOLDS}/{_STATE}, which says of which "
                    f"experiment, is missing or damaged. {_WAY_OUT}"
                )
            return
        # A finished run's tables are results, even once its folds have been deleted.
        kept = {n: key for n, key in found.cells.items() if found.finished or self._has_folds(key)}
        if (kept or self.has_tables()) and (conflict := _conflict(found, wanted, kept)):
            raise InputError(f"{self.folder} holds the results of {conflict} {_WAY_OUT}")

    def state(self) -> State | None:
        try:
            return State.model_validate_json((self.folder / _FOLDS / _STATE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save_state(self, state: State) -> None:
        with atomic_path(self.folder / _FOLDS / _STATE) as scratch:
            scratch.write_text(state.model_dump_json(indent=1), encoding="utf-8")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other runs out of it. A killed run holds no lock."""
        try:
            (self.folder / _FOLDS).mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / _FOLDS / _LOCK).acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another run is writing to {self.folder}. Wait for it, or choose another --out."
            ) from error
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise InputError(
                f"{self.folder} cannot be written: {error.strerror}. Choose another --out."
            ) from error
        with lock, naming_a_full_disk(self.folder):
            for place in ("", f"{_FOLDS}/**/"):
                for leftover in self.folder.glob(f"{place}.*{PARTIAL_SUFFIX}"):
                    leftover.unlink(missing_ok=True)
            yield

    def remove_results(self, *, keep: Sequence[Cell] = ()) -> None:
        """Delete what runs wrote here, but for the folds of the cells to `keep`."""
        kept = {cell.key for cell in keep}
        # The folds go first: without tables, a folder passes for one whose folds may be kept.
        for path in (self.folder / _FOLDS).iterdir():
            if path.is_dir() and path.name not in kept:
                shutil.rmtree(path)
        for name in _OUTPUTS:
            (self.folder / name).unlink(missing_ok=True)

    def remove(self) -> None:
        """Delete the results, and the folder too unless the user keeps other files in it."""
        with self.locked():
            self.remove_results()
        shutil.rmtree(self.folder / _FOLDS)
        with suppress(OSError):
            self.folder.rmdir()

    def _has_folds(self, key: str) -> bool:
        return any((self.folder / _FOLDS / key).glob("*.npz"))

    def _is_empty(self) -> bool:
        """A run that was killed at once leaves no more than its lock."""
        traces = (self.folder / _FOLDS, self.folder / _FOLDS / _LOCK)
        return all(
            path in traces or path.name.endswith(PARTIAL_SUFFIX) for path in self.folder.rglob("*")
        )


def describe_run(digest: str, settings: dict[str, Any], cells: Sequence[Cell]) -> State:
    """The state of a folder in which this run has yet to finish."""
    return State(data=digest, settings=settings, cells={cell.name: cell.key for cell in cells})


def _conflict(found: State, wanted: State, kept: dict[str, str]) -> str | None:
    if found.version != wanted.version:
        return f"eegclf {found.version}, which {wanted.version} can report but not continue."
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
        return f"{', '.join(altered)} with other parameters. To compare, rename the model."
    return None


def _shown(value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return "unset" if value is None else str(value)
