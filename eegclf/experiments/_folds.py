"""One fold's work, and its result as a file."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from eegclf._core.files import atomic_path
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.experiments._cells import Cell
from eegclf.models._training import fit_model
from eegclf.models._windowset import WindowSet

Result = TypeVar("Result")


class FoldFacts(BaseModel):
    """What a fold trained on and chose. `chosen` has the index of each tuned value in its grid."""

    train_windows: int
    train_seizure_windows: int
    test_windows: int
    threshold: float
    false_alarms_target: float | None
    calibration_false_alarms_per_day: float | None
    calibration_hours: float | None
    parameters: str
    note: str
    chosen: dict[str, int]

    model_config = {"ser_json_inf_nan": "strings"}


@dataclass(frozen=True, eq=False)
class FoldResult:
    """The score of each test window, NaN where it is unusable, and whether it is in alarm."""

    scores: NDArray[np.float64]
    alarms: NDArray[np.bool_]
    facts: FoldFacts


def run_fold(cell: Cell, train: WindowSet, test: WindowSet) -> FoldResult:
    """Fit the cell's model on `train`, and score `test`."""
    options = cell.options
    if cell.split.shuffled:  # The audit reports only the AUC, which needs no threshold.
        options = replace(options, calibration_hours=0.0, false_alarms_per_day=None)
    fitted = fit_model(cell.model, train, options)
    scores = test.scores(cell.model.features, fitted.classifier)
    if not np.isfinite(scores[test.table["usable"]]).all():
        raise InputError("The classifier gave scores that are not finite.")
    calibration = fitted.calibration
    facts = FoldFacts(
        train_windows=len(fitted.sample),
        train_seizure_windows=int(fitted.sample.table["label"].sum()),
        test_windows=len(test),
        threshold=calibration.rule.threshold,
        false_alarms_target=calibration.target,
        calibration_false_alarms_per_day=calibration.reached,
        calibration_hours=calibration.hours,
        parameters=_describe(fitted.parameters),
        note=" ".join(fitted.notes),
        chosen={
            name: [choice is value for choice in cell.model.grid[name]].index(True)
            for name, value in fitted.parameters.items()
        },
    )
    return FoldResult(scores, _alarms(calibration.rule, test, scores), facts)


def failure_as_text(work: Callable[..., Result], *arguments: object) -> Result | str:
    """What `work` returns or, if its model fails, the reason. A full disk still stops the run."""
    try:
        return work(*arguments)
    except OSError:
        raise
    except Exception as error:  # Any estimator can be named, so anything can be raised.
        return describe_failure(error)


def describe_failure(error: Exception) -> str:
    """One line that says what a model raised."""
    message = " ".join(str(error).split())
    return message if isinstance(error, InputError) else f"{type(error).__name__}: {message}"


def save_fold(result: FoldResult, path: Path) -> None:
    """Write `result` atomically."""
    path.parent.mkdir(exist_ok=True)
    facts = result.facts.model_dump_json()
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, scores=result.scores, alarms=result.alarms, facts=facts)


def load_fold(path: Path) -> FoldResult | None:
    """What `save_fold` wrote, or None if it is missing or damaged."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            facts = FoldFacts.model_validate_json(str(archive["facts"]))
            return FoldResult(archive["scores"], archive["alarms"], facts)
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
        return None


def _alarms(rule: AlarmRule, test: WindowSet, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    starts, ends = test.table["start"].to_numpy(), test.table["end"].to_numpy()
    alarms = np.zeros(len(test), dtype=bool)
    for rows in test.table.groupby("source").indices.values():
        alarms[rows] = rule.alarms(starts[rows], ends[rows], scores[rows])
    return alarms


def _describe(parameters: dict[str, Any]) -> str:
    return ", ".join(f"{name.rpartition('__')[2]}={value}" for name, value in parameters.items())
