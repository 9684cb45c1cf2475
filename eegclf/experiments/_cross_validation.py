"""Cross-validation: each model under each scheme, its folds, and one fold's work."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from eegclf._core.fingerprint import fingerprint, own_code
from eegclf.alarms._rule import judge_scores
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._model import Model
from eegclf.detector._trained import cohort_scores
from eegclf.errors import InputError
from eegclf.evaluation import CrossPatient, Fold, Plan
from eegclf.evaluation._splitters import SCHEMES
from eegclf.experiments._config import Experiment, fit_settings
from eegclf.experiments._model_specs import expand_models
from eegclf.experiments._shown import ShownWindow, choose_windows, explained
from eegclf.results._results import TRANSFER
from eegclf.training._multiclass import Multiclass, fit_classes
from eegclf.training._training import FitSettings, TrainingLog, fit_detector

Result = TypeVar("Result")

_SHUFFLED_FOLDS = 5


@dataclass(frozen=True)
class Split:
    """A scheme, or the leaky shuffle of windows that the audit sets beside it."""

    cv: str
    shuffled: bool = False


@dataclass(frozen=True, eq=False)
class Cell:
    """One model under one split.

    `key` changes with anything that could change its scores, but for the user's own code: a cell
    that holds any is not `reusable`, so its folds never serve a later run.
    """

    model: Model
    split: Split
    settings: FitSettings
    key: str
    reusable: bool
    multiclass: Multiclass

    @property
    def name(self) -> str:
        audit = ", leakage audit" if self.split.shuffled else ""
        return f"{self.model.name} ({self.split.cv}{audit})"


@dataclass(frozen=True, eq=False)
class FoldResult:
    """Each test window's score, NaN if unusable; that score as the rule judged it; its alarm.

    With named classes there is a score for each class, and neither of the other two.
    `unexplained` says why the windows that are `shown` lack their explanations, if they do.
    """

    scores: NDArray[np.float64]
    judged: NDArray[np.float64]
    alarms: NDArray[np.bool_]
    log: TrainingLog
    shown: Sequence[ShownWindow] = ()
    unexplained: str = ""


def list_cells(experiment: Experiment, digest: str) -> list[Cell]:
    """The cells of an experiment on the data that `digest` stands for, model by model."""
    audits = (False, True) if experiment.audit_leakage else (False,)
    splits = [Split(cv, shuffled) for shuffled in audits for cv in experiment.cv]
    cells = []
    for model, seed in expand_models(experiment.models, experiment.seeds):
        settings = fit_settings(experiment, seed)
        recipe = (model.features, model.classifier, model.grid, settings, experiment.patient_folds)
        for split in splits:
            multiclass = experiment.multiclass
            key = fingerprint(digest, model.name, model.background, recipe, split, multiclass)
            cells.append(Cell(model, split, settings, key, not own_code(recipe), multiclass))
    return cells


def run_fold(cell: Cell, train: CohortWindows, test: CohortWindows, n_shown: int = 0) -> FoldResult:
    """Fit a detector on `train`, score `test`, and explain up to `n_shown` of its events."""
    if train.classes:
        scorer, log = fit_classes(cell.model, train, cell.settings, cell.multiclass)
        scores = np.full((len(test), len(test.classes)), np.nan)
        for rows, features in test.with_pairs(scorer.pairs, cell.model).feature_blocks(cell.model):
            scores[rows] = scorer.scores(features)
        return FoldResult(scores, np.empty(0), np.empty(0, dtype=bool), log)
    # The audit reports only the AUC, which needs no threshold.
    settings = cell.settings.uncalibrated() if cell.split.shuffled else cell.settings
    detector, log = fit_detector(cell.model, train, settings)
    test = test.with_pairs(detector.pairs, cell.model)
    scores = cohort_scores(detector.classifier, cell.model, test)
    if not np.isfinite(scores[test.table["usable"]]).all():
        raise InputError("The classifier gave scores that are not finite.")
    judged = judge_scores(detector.rule, test.table, scores)
    alarms = judged > detector.rule.threshold
    if not n_shown or not (alarms.any() or len(test.seizures)):
        return FoldResult(scores, judged, alarms, log)
    scored = test.table.assign(score=scores, judged=judged, alarm=alarms, predicted=scores > 0)
    shown = choose_windows(test, scored, settings.merge_gap, n_shown)
    if isinstance(found := failure_as_text(explained, shown, detector, test), str):
        return FoldResult(scores, judged, alarms, log, shown, found)
    return FoldResult(scores, judged, alarms, log, found)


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


def plan_splits(
    experiment: Experiment, table: pd.DataFrame, *, tested: Collection[str], timed: bool
) -> dict[Split, Plan]:
    """The folds of each split. Raises InputError when there is nothing to evaluate.

    `tested` names the datasets that a transfer tests on. Unless the windows are `timed`, their
    order is unknown, and no session can be cut into blocks.
    """
    table = table if timed else table.drop(columns=["start", "end"])
    plans = {}
    for cv in experiment.cv:
        if cv == TRANSFER:
            plan = _transfer(table, tested)
        elif SCHEMES[cv] is CrossPatient:
            plan = CrossPatient(n_folds=experiment.patient_folds).plan(table)
        else:
            plan = SCHEMES[cv]().plan(table)
        plans[Split(cv)] = plan
    _require_folds(plans)
    if experiment.audit_leakage:
        plans |= {Split(s.cv, shuffled=True): _shuffled(s.cv, p, table) for s, p in plans.items()}
    return plans


def _transfer(table: pd.DataFrame, tested: Collection[str]) -> Plan:
    is_test = table["dataset"].isin(tested).to_numpy()
    if shared := sorted(set(table["patient"][is_test]) & set(table["patient"][~is_test])):
        raise InputError(
            f"`data` and `test_data` share the patients {', '.join(shared)}, which would leak. "
            "Keep each on one side or, if they are different people, give them different ids."
        )
    train = np.flatnonzero(~is_test & table["usable"].to_numpy())
    if table["label"].iloc[train].nunique() < 2 or not is_test.any():
        raise InputError(
            "A transfer needs seizure and normal windows in `data`, and windows in `test_data`. "
            "Check both with `eegclf inspect`."
        )
    return Plan([Fold(TRANSFER, train, np.flatnonzero(is_test))], {})


def _require_folds(plans: dict[Split, Plan]) -> None:
    empty = [split for split, plan in plans.items() if not plan.folds]
    # Asking for `forward` is asking about time, so another scheme's metrics cannot stand in.
    refused = empty if len(empty) == len(plans) else [s for s in empty if s.cv == "forward"]
    if refused:
        reasons = {s.cv: list(dict.fromkeys(plans[s].skipped.values())) for s in refused}
        lines = [f"  {cv}: {' '.join(own[:3])}" for cv, own in reasons.items()]
        raise InputError("\n".join(["No patient can be evaluated under:", *lines]))


def _shuffled(cv: str, honest: Plan, table: pd.DataFrame) -> Plan:
    """Random folds of windows: in each patient, or over the cohort where `cv` crosses patients."""
    usable = table["usable"].to_numpy()
    pools: Sequence[np.ndarray] = [np.arange(len(table))]
    if cv not in ("cross-patient", TRANSFER):
        rows = table.groupby("patient", observed=True).indices
        pools = [np.asarray(rows[name]) for name in rows if name not in honest.skipped]
    folds: list[Fold] = []
    for pool in (pool[usable[pool]] for pool in pools):
        labels = table["label"].to_numpy()[pool]
        n_folds = min(_SHUFFLED_FOLDS, int(np.bincount(labels, minlength=2).min()))
        if n_folds > 1:
            splitter = StratifiedKFold(n_folds, shuffle=True, random_state=0)
            for train, test in splitter.split(pool, labels):
                folds.append(Fold(str(len(folds) + 1), pool[train], pool[test]))
    return Plan(folds, honest.skipped)
