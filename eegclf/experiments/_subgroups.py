"""The summary of each subgroup, from a run's finished tables. Nothing is fitted here."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from eegclf._core.messages import count
from eegclf.evaluation._class_metrics import compute_class_metrics, summarise_classes
from eegclf.evaluation._metrics import METRICS, compute_metrics, summarise_patients
from eegclf.evaluation._statistics import means
from eegclf.experiments._grouping import KEYS, Grouping, Key
from eegclf.results import Results
from eegclf.results._results import cell_rows, is_tested

_WINDOW = ["dataset", "file", "start"]
_OF_SEIZURES = "Seizures are grouped, so there are no false alarms or window figures."


def subgroup_table(
    results: Results, groupings: Sequence[Grouping], windows: pd.DataFrame, merge_gap: float
) -> pd.DataFrame:
    """`results.summary` for each group that has a tested member, with `by` and `group`.

    `windows` is the window table that the results came from.
    """
    rows = []
    for grouping in groupings:
        for model, cv in results.summary[["model", "cv"]].to_numpy():
            cell = _Cell(results, model, cv)
            for group, members in grouping.groups.items():
                if grouping.unit == "patient":
                    summary = cell.of_patients(members)
                elif grouping.unit == "recording":
                    summary = cell.of_recordings(members, windows, merge_gap)
                else:
                    summary = cell.of_seizures(members)
                if summary is not None:
                    names = {"model": model, "cv": cv, "by": grouping.by, "group": group}
                    rows.append(_without_lone_intervals(summary, grouping.note) | names)
    columns = ["model", "cv", "by", "group", *results.summary.columns.drop(["model", "cv"])]
    return pd.DataFrame(rows, columns=columns) if rows else pd.DataFrame()


def _among(table: pd.DataFrame, columns: list[str], members: list[Key]) -> pd.DataFrame:
    return table[pd.MultiIndex.from_frame(table[columns]).isin(members)]


def _first_row(table: pd.DataFrame) -> dict[str, object]:
    return {str(name): value for name, value in table.to_dict("records")[0].items()}


class _Cell:
    """One model under one scheme. Each method gives a row of a summary, or None for nobody."""

    def __init__(self, results: Results, model: str, cv: str) -> None:
        self.results, self.model, self.cv = results, model, cv
        self.classes = results.provenance.classes
        self.patients, self.seizures, self.predictions = (
            cell_rows(table, model, cv)
            for table in (results.patients, results.seizures, results.predictions)
        )

    def of_patients(self, members: list[Key]) -> dict[str, object] | None:
        if (own := _among(self.patients, KEYS["patient"], members)).empty:
            return None
        return _first_row(
            summarise_classes(own, self.classes) if self.classes else summarise_patients(own)
        )

    def of_recordings(
        self, members: list[Key], windows: pd.DataFrame, merge_gap: float
    ) -> dict[str, object] | None:
        """The scores and alarms stay those of the run; only the counting is done again."""
        key = KEYS["recording"]
        recordings = _among(self.results.recordings[is_tested(self.results)], key, members)
        if recordings.empty:
            return None
        tested = _among(self.predictions, key, members)
        if self.classes:
            patients = recordings["patient"].astype(str).unique().tolist()
            metrics = compute_class_metrics(
                tested, patients, self.classes, model=self.model, cv=self.cv, skipped={}
            )
            return _first_row(metrics.summary)
        targets = self.patients.set_index("patient")["false_alarms_target"]
        metrics = compute_metrics(
            tested.merge(windows[[*_WINDOW, "link", "position"]], on=_WINDOW),
            recordings.reset_index(drop=True),
            _among(self.seizures, key, members),
            model=self.model,
            cv=self.cv,
            merge_gap=merge_gap,
            targets=dict(zip(targets.index, targets, strict=True)),
        )
        return _first_row(metrics.summary)

    def of_seizures(self, members: list[Key]) -> dict[str, object] | None:
        if (own := _among(self.seizures, KEYS["seizure"], members)).empty:
            return None
        scored = own[own["status"] != "unscored"]
        patients = (
            scored.assign(caught=scored["status"] == "caught")
            .groupby("patient", observed=True)
            .agg(
                events=("caught", "size"),
                events_detected=("caught", "sum"),
                event_sensitivity=("caught", "mean"),
                latency_s=("latency_s", "mean"),
            )
        )
        limits = {name: METRICS[name].limits for name in ("event_sensitivity", "latency_s")}
        return {
            "patients": len(patients),
            **{f"{name}_patients": 0 for name in METRICS},
            **means(patients, limits),
            "seizures": len(scored),
            "detected": int(patients["events_detected"].sum()),
            "unscored_seizures": len(own) - len(scored),
            "note": _OF_SEIZURES,
        }


def _without_lone_intervals(summary: dict[str, object], note: str) -> dict[str, object]:
    """One patient's counts have an exact interval, but it says nothing of a group of patients."""
    sizes = {
        name.removesuffix("_patients"): size
        for name, size in summary.items()
        if name.endswith("_patients") and isinstance(size, int)
    }
    lone = [metric for metric, size in sizes.items() if size < 2]
    notes = [str(summary["note"]), note]
    if len(lone) == len(sizes):
        notes.insert(0, f"Too small for an interval: {count(max(sizes.values()), 'patient')}.")
    elif 1 in sizes.values():
        notes.insert(0, "A figure that only one patient has gets no interval.")
    ends = {f"{metric}_{end}": np.nan for metric in lone for end in ("low", "high")}
    return summary | ends | {"note": " ".join(filter(None, notes))}
