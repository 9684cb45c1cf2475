"""From finished folds to the tables of a result folder."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.evaluation import Plan, compare_models
from eegclf.evaluation._class_metrics import compute_class_metrics, confusion_table
from eegclf.evaluation._metrics import Metrics, compute_metrics
from eegclf.experiments._cross_validation import Cell, FoldResult
from eegclf.results import Provenance, Results
from eegclf.results._results import FORMAT_VERSION, TRANSFER, cell_rows

_GAP_COLUMNS = ["link", "position"]
_WINDOW_COLUMNS = ["dataset", "patient", "session", "file", "start", "end", "label", *_GAP_COLUMNS]
_CELL_COLUMNS = ["model", "cv", "fold"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """A cell with a result for each fold of its plan."""

    cell: Cell
    plan: Plan
    results: Sequence[FoldResult]

    def predictions(self, windows: CohortWindows) -> pd.DataFrame:
        """A row for each tested window, indexed and ordered like the window table."""
        folds, table = self.plan.folds, windows.table
        rows = _joined([fold.test for fold in folds], np.intp)
        names = pd.Categorical([fold.name for fold in folds])
        tested = table.iloc[rows]
        frame = tested[_WINDOW_COLUMNS].assign(
            model=pd.Categorical([self.cell.model.name]).repeat(len(rows)),
            cv=pd.Categorical([self.cell.split.cv]).repeat(len(rows)),
            fold=names.repeat([len(fold.test) for fold in folds]),
            **(
                self._class_columns(tested, windows.classes) if windows.classes else self._columns()
            ),
            **({"row": tested["row"]} if "row" in table else {}),
        )
        frame = frame[tested["target"] >= 0] if windows.classes else frame
        return frame[[*_CELL_COLUMNS, *frame.columns.drop(_CELL_COLUMNS)]].sort_index()

    def _columns(self) -> dict[str, Any]:
        scores = _joined([result.scores for result in self.results], np.float64)
        return {
            "score": scores,
            "predicted": (scores > 0).astype(np.int8),
            "alarm": _joined([result.alarms for result in self.results], np.int8),
            "usable": (~np.isnan(scores)).astype(np.int8),
            "judged": _joined([result.judged for result in self.results], np.float64),
        }

    def _class_columns(self, tested: pd.DataFrame, classes: Sequence[str]) -> dict[str, Any]:
        scores = np.vstack([np.empty((0, len(classes))), *(one.scores for one in self.results)])
        usable = ~np.isnan(scores).all(axis=1)
        best = np.where(usable, np.nan_to_num(scores, nan=-np.inf).argmax(axis=1), -1)
        return {
            "label": pd.Categorical.from_codes(tested["target"].to_numpy(), pd.Index(classes)),
            "predicted": pd.Categorical.from_codes(best, pd.Index(classes)),
            "usable": usable.astype(np.int8),
            **{f"score_{name}": column for name, column in zip(classes, scores.T, strict=True)},
        }


def tabulate(
    outcomes: Sequence[Outcome], windows: CohortWindows, provenance: Provenance
) -> Results:
    """The results of `outcomes`, at least one of which is not an audit; without examples."""
    honest = [outcome for outcome in outcomes if not outcome.cell.split.shuffled]
    predictions = [outcome.predictions(windows) for outcome in honest]
    metrics = [_metrics(*pair, windows) for pair in zip(honest, predictions, strict=True)]
    tables = {
        name: pd.concat([getattr(part, name) for part in metrics], ignore_index=True)
        for name in ("patients", "summary", "seizures", "alarms", "tradeoff")
    }
    stacked = _stack(predictions).drop(columns=_GAP_COLUMNS)
    return Results(
        **tables,
        predictions=stacked,
        confusion=confusion_table(stacked, windows.classes or ("normal", "seizure")),
        recordings=windows.recordings,
        comparisons=compare_models(tables["patients"]),
        folds=pd.DataFrame([row for outcome in honest for row in _fold_rows(outcome)]),
        leakage=_leakage(outcomes, tables["patients"], windows),
        examples=(),
        provenance=provenance.model_copy(update={"format_version": FORMAT_VERSION}),
    )


def _metrics(outcome: Outcome, predictions: pd.DataFrame, windows: CohortWindows) -> Metrics:
    cell, patients = outcome.cell, windows.table["patient"]
    recordings, seizures = windows.recordings, windows.seizures
    if cell.split.cv == TRANSFER:
        # The patients who were only trained on have no place in the metrics.
        tested = recordings["dataset"].isin(predictions["dataset"].unique())
        recordings = recordings[tested].reset_index(drop=True)
        seizures = seizures[seizures["dataset"].isin(recordings["dataset"])]
    if windows.classes:
        metrics = compute_class_metrics(
            predictions,
            recordings["patient"].astype(str).unique().tolist(),
            windows.classes,
            model=cell.model.name,
            cv=cell.split.cv,
            skipped=outcome.plan.skipped,
        )
        return replace(metrics, patients=_with_selections(metrics.patients, outcome, windows))
    asked = [result.log.false_alarms_target for result in outcome.results]
    of_patient: dict[str, list[float | None]] = defaultdict(list)
    for fold, target in zip(outcome.plan.folds, asked, strict=True):
        for patient in patients.iloc[fold.test].unique():
            of_patient[patient].append(target)
    metrics = compute_metrics(
        predictions.reset_index(drop=True),
        recordings,
        seizures,
        model=cell.model.name,
        cv=cell.split.cv,
        skipped=outcome.plan.skipped,
        merge_gap=cell.settings.merge_gap,
        targets={name: t for name, own in of_patient.items() for t in own if t is not None},
    )
    own_targets = [of_patient[patient] for patient in metrics.patients["patient"]]
    return replace(
        metrics,
        patients=_with_selections(
            _with_target_notes(metrics.patients, own_targets), outcome, windows
        ),
        summary=_with_target_notes(metrics.summary, [asked]),
    )


def _with_selections(
    patients: pd.DataFrame, outcome: Outcome, windows: CohortWindows
) -> pd.DataFrame:
    """Adds the `pairs` that each patient's folds selected, if they did: the most often first."""
    if not outcome.cell.settings.best_pairs:
        return patients
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    folds: Counter[str] = Counter()
    for fold, result in zip(outcome.plan.folds, outcome.results, strict=True):
        for patient in windows.table["patient"].iloc[fold.test].unique():
            votes[patient].update(result.log.pairs)
            folds[patient] += 1

    def listed(patient: str) -> str:
        n_folds = folds[patient]
        counted = votes[patient].most_common()
        return ", ".join(p if n == n_folds else f"{p} ({n} of {n_folds})" for p, n in counted)

    return patients.assign(pairs=[listed(patient) for patient in patients["patient"]])


def _with_target_notes(table: pd.DataFrame, targets: Sequence[list[float | None]]) -> pd.DataFrame:
    """Says where a row's rate comes partly from folds whose threshold was not set for a target."""
    notes = []
    for note, own in zip(table["note"], targets, strict=True):
        n_set = len(own) - own.count(None)
        remark = f"The threshold was set for the target in only {n_set} of {len(own)} folds."
        notes.append(f"{note} {remark}".strip() if 0 < n_set < len(own) else note)
    return table.assign(note=notes)


def _fold_rows(outcome: Outcome) -> list[dict[str, Any]]:
    names = {"model": outcome.cell.model.name, "cv": outcome.cell.split.cv}
    rows = []
    for fold, result in zip(outcome.plan.folds, outcome.results, strict=True):
        log: dict[str, Any] = {key: np.nan if value is None else value for key, value in result.log}
        sizes = {key: log[key] for key in ("train_windows", "train_seizure_windows")}
        del log["chosen"]
        if log.pop("pairs"):
            log["pairs"] = ", ".join(result.log.pairs)
        rows.append({**names, "fold": fold.name, **sizes, "test_windows": len(fold.test), **log})
    return rows


def _leakage(
    outcomes: Sequence[Outcome], patients: pd.DataFrame, windows: CohortWindows
) -> pd.DataFrame:
    """The honest and the shuffled mean AUC, over the patients who have both."""
    rows = []
    for outcome in (outcome for outcome in outcomes if outcome.cell.split.shuffled):
        model, cv = outcome.cell.model.name, outcome.cell.split.cv
        honest = cell_rows(patients, model, cv)
        shuffled = _metrics(outcome, outcome.predictions(windows), windows).patients
        both = honest.merge(shuffled, on="patient", suffixes=("", "_shuffled"))
        auc = both[["auc", "auc_shuffled"]].dropna()
        rows.append((model, cv, len(auc), *auc.mean()))
    return pd.DataFrame(rows, columns=["model", "cv", "patients", "auc", "shuffled_auc"])


def _joined(arrays: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype)


def _stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table, in which the names stay categories: as text they would be most of its memory."""
    types = {
        name: pd.CategoricalDtype(
            list(dict.fromkeys(value for frame in frames for value in frame[name].cat.categories))
        )
        for name in _CELL_COLUMNS
    }
    return pd.concat([frame.astype(types) for frame in frames], ignore_index=True)
