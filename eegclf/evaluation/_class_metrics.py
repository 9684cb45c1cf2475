"""The metrics of a task with named classes, for each patient and over patients."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from eegclf._core.messages import some
from eegclf._core.metrics import LEAST_WINDOWS
from eegclf.evaluation._metrics import Metrics
from eegclf.evaluation._statistics import means, patients_in_mean

_KEY = ["model", "cv", "patient"]


def compute_class_metrics(
    predictions: pd.DataFrame,
    patients: Sequence[str],
    classes: Sequence[str],
    *,
    model: str,
    cv: str,
    skipped: Mapping[str, str],
) -> Metrics:
    """Each class's recall and AUC against the rest, and their means over a patient's classes.

    `predictions` has the names in `label` and `predicted`, and a `score_<class>` for each class.
    """
    rows_of = predictions.groupby("patient", observed=True).indices
    rows = []
    for name in patients:
        own = predictions.iloc[rows_of.get(name, [])]
        row, note = _patient_row(own[own["usable"] > 0], classes)
        reason = skipped.get(name) or (note if len(own) else "Not tested.")
        rows.append({"patient": name, "windows": len(own), **row, "note": reason})
    table = pd.DataFrame(rows, columns=["patient", "windows", *_metric_names(classes), "note"])
    empty = (table[["patient"]].iloc[:0] for _ in range(3))
    tables = [table, summarise_classes(table, classes), *empty]
    for one in tables:
        one.insert(0, "model", model)
        one.insert(1, "cv", cv)
    return Metrics(*tables)


def _metric_names(classes: Sequence[str]) -> list[str]:
    of_classes = [f"{metric}_{name}" for metric in ("recall", "auc") for name in classes]
    return ["auc", "balanced_accuracy", "accuracy", *of_classes]


def summarise_classes(patients: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """One row of means and intervals over the rows of a patients table."""
    in_mean = len(patients_in_mean(patients, "auc"))
    note = (
        f"The macro means cover {in_mean} of {len(patients)} patients; the others were not tested, "
        f"or lack two classes of {LEAST_WINDOWS} scored windows."
    )
    summary = {
        "patients": in_mean,
        **means(patients, dict.fromkeys(_metric_names(classes), (0.0, 1.0))),
        "windows": int(patients["windows"].sum()),
        "note": note if in_mean < len(patients) else "",
    }
    return pd.DataFrame([summary])


def _patient_row(scored: pd.DataFrame, classes: Sequence[str]) -> tuple[dict[str, float], str]:
    """One patient's metrics, and a note on the classes that they lack."""
    right = (scored["label"] == scored["predicted"]).to_numpy()
    recalls, aucs = {}, {}
    for name in classes:
        own = (scored["label"] == name).to_numpy()
        if own.sum() >= LEAST_WINDOWS:
            recalls[name] = float(right[own].mean())
            if (~own).sum() >= LEAST_WINDOWS:
                # A fold that never met the class ranks its windows last for it.
                ranks = rankdata(scored[f"score_{name}"].fillna(-np.inf))
                aucs[name] = float(roc_auc_score(own, ranks))
    row = {f"recall_{name}": value for name, value in recalls.items()}
    row |= {f"auc_{name}": value for name, value in aucs.items()}
    row["accuracy"] = float(right.mean()) if len(right) else math.nan
    if len(aucs) > 1:
        row["auc"] = float(np.mean(list(aucs.values())))
        row["balanced_accuracy"] = float(np.mean(list(recalls.values())))
    lacking = some((name for name in classes if name not in recalls), most=len(classes))
    note = f"Under {LEAST_WINDOWS} scored windows, so not in the macro figures: {lacking}."
    return row, note if lacking else ""


def confusion_table(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Each patient's scored `windows` by `label` and `predicted`, with every pair of classes.

    The two columns of `predictions` hold the names of `classes`, or indices into them.
    """
    scored = predictions[predictions["usable"] > 0]
    label, predicted = (
        column.to_numpy(np.intp)
        if pd.api.types.is_numeric_dtype(column)
        else pd.Index(classes).get_indexer(pd.Index(column.astype(str)))
        for column in (scored["label"], scored["predicted"])
    )
    cells = [(truth, answer) for truth in classes for answer in classes]
    groups: Mapping[Any, Any] = scored.groupby(_KEY, sort=False, observed=True).indices
    rows = [
        (*key, *cell, number)
        for key, own in groups.items()
        for counts in [
            np.bincount(label[own] * len(classes) + predicted[own], minlength=len(cells))
        ]
        for cell, number in zip(cells, counts.tolist(), strict=True)
    ]
    return pd.DataFrame(rows, columns=[*_KEY, "label", "predicted", "windows"])
