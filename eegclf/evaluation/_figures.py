"""Out-of-fold predictions -> the tables of figures for one model under one scheme."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from eegclf.errors import InputError
from eegclf.evaluation._alarms import AlarmRule
from eegclf.evaluation._event_tables import AlarmRow, ScoredRecording, SeizureRow, score_recording
from eegclf.evaluation._excerpts import NOT_ON_EXCERPTS, is_excerpt
from eegclf.evaluation._patient import (
    LEAST_WINDOWS,
    PatientRow,
    add_alarm_figures,
    add_seizure_figures,
    add_window_figures,
)
from eegclf.evaluation._summary import FIGURES, entering, means
from eegclf.evaluation._sweep import OperatingPoint
from eegclf.recordings import Interval

_TOTALS = ("windows", "seizure_windows", "seizures", "detected", "unscored_seizures")
_PATIENT_COLUMNS = (
    *("patient", "windows", "seizure_windows", "auc", "sensitivity", "specificity"),
    *("balanced_accuracy", "seizures", "detected", "false_alarms_per_day", "event_f1"),
    *("latency_s", "hours", "unusable_hours", "false_alarms", "false_alarms_low"),
    *("false_alarms_high", "false_alarms_target", "unscored_seizures", "events", "events_detected"),
)
_TRADEOFF_COLUMNS = ("threshold", "event_sensitivity", "false_alarms_per_day", "time_in_alarm")
_KEY = ("dataset", "file", "patient")

_Recordings = dict[tuple[str, str, str], ScoredRecording]


@dataclass(frozen=True, eq=False)
class Metrics:
    """The tables of one model under one scheme. An undefined figure is NaN; `note` says why."""

    patients: pd.DataFrame
    summary: pd.DataFrame
    seizures: pd.DataFrame
    alarms: pd.DataFrame
    tradeoff: pd.DataFrame


def compute_metrics(
    predictions: pd.DataFrame,
    recordings: pd.DataFrame,
    seizures: pd.DataFrame,
    *,
    model: str,
    cv: str,
    skipped: Mapping[str, str] | None = None,
    merge_gap: float = AlarmRule.merge_gap,
    smoothing: int = AlarmRule.smoothing,
    targets: Mapping[str, float] | None = None,
) -> Metrics:
    """The figures for every patient in `recordings`, from the predictions of one model and scheme.

    `skipped` gives the reason for a patient without predictions, and `targets` the false alarms a
    day that a patient's thresholds were set for.
    """
    rule = AlarmRule(smoothing=smoothing, merge_gap=merge_gap)
    predictions = _checked(predictions)
    scored = _score_recordings(predictions, recordings, seizures, rule)
    windows_of = predictions.groupby("patient").indices
    recordings_of: dict[str, list[ScoredRecording]] = {}
    for (_, _, patient), recording in scored.items():
        recordings_of.setdefault(patient, []).append(recording)
    held = recordings.groupby(recordings["patient"].astype(str))["windows"].sum()
    rows, curves = [], []
    for patient, own in recordings_of.items():
        row, curve = _patient_row(predictions.iloc[windows_of.get(patient, [])], own, held[patient])
        reason = (skipped or {}).get(patient) or ("" if patient in windows_of else "Not tested.")
        target = (targets or {}).get(patient)
        row.columns["false_alarms_target"] = math.nan if target is None else target
        note = " ".join([reason, *row.notes]).strip()
        rows.append({"patient": patient, **row.columns, "note": note})
        curves += [(patient, *_tradeoff_values(point)) for point in curve]
    columns = [*dict.fromkeys([*_PATIENT_COLUMNS, *FIGURES]), "note"]
    patients = pd.DataFrame(rows, columns=columns)
    tables = (
        patients,
        _summary(patients),
        _event_table(scored, "seizures", SeizureRow),
        _event_table(scored, "alarms", AlarmRow),
        _frame(curves, {"patient": str, **dict.fromkeys(_TRADEOFF_COLUMNS, float)}),
    )
    for table in tables:
        table.insert(0, "model", model)
        table.insert(1, "cv", cv)
    return Metrics(*tables)


def _checked(predictions: pd.DataFrame) -> pd.DataFrame:
    """The columns that figures need, in order of time, with NaN for every unusable score."""
    columns = [*_KEY, "start", "end", "label", "score", "predicted", "alarm"]
    columns += [name for name in ("segment", "position") if name in predictions]
    if predictions.empty:
        return pd.DataFrame(columns=columns)
    table = predictions[columns].astype({**dict.fromkeys(_KEY, str), "score": float})
    if "usable" in predictions:
        table["score"] = table["score"].where(predictions["usable"].to_numpy(bool))
    if np.isinf(table["score"]).any():
        raise InputError("The predictions hold an infinite score. Scores must be finite or NaN.")
    if table.duplicated([*_KEY, "start"]).any():
        raise InputError(
            "The predictions hold a window twice. Pass those of one model under one scheme."
        )
    return table.sort_values("start", kind="stable")


def _score_recordings(
    predictions: pd.DataFrame, recordings: pd.DataFrame, seizures: pd.DataFrame, rule: AlarmRule
) -> _Recordings:
    seizures_of: dict[tuple[str, str, str], list[Interval]] = {}
    if len(seizures):
        for key, onset, end in zip(
            _keys(seizures), seizures["onset"], seizures["end"], strict=True
        ):
            seizures_of.setdefault(key, []).append((float(onset), float(end)))
    rows_of: Mapping[Any, Any] = predictions.groupby(list(_KEY)).indices
    keys = _keys(recordings)
    if strays := (set(rows_of) | set(seizures_of)) - set(keys):
        raise InputError(f"{min(strays)[1]} has predictions or seizures, but is not a recording.")
    windows = predictions.drop(columns=list(_KEY))
    return {
        key: score_recording(
            windows.iloc[rows_of.get(key, [])],
            sorted(seizures_of.get(key, [])),
            rule,
            excerpt=bool(excerpt),
        )
        for key, excerpt in zip(keys, is_excerpt(recordings), strict=True)
    }


def _keys(table: pd.DataFrame) -> list[tuple[str, str, str]]:
    return list(table[list(_KEY)].astype(str).itertuples(index=False, name=None))


def _patient_row(
    predictions: pd.DataFrame, recordings: list[ScoredRecording], held_windows: int
) -> tuple[PatientRow, list[OperatingPoint]]:
    stretches = [stretch for recording in recordings for stretch, _ in recording.stretches]
    scored_s = sum(stretch.scored_s for stretch in stretches)
    tested_s = sum(stretch.seconds(np.ones(len(stretch.rows), bool)) for stretch in stretches)
    status = [seizure.status for recording in recordings for seizure in recording.seizures]
    row = PatientRow()
    row.columns |= {
        "windows": len(predictions),
        "seizure_windows": int((predictions["label"] > 0).sum()),
        "seizures": len(status) - status.count("unscored"),
        "unscored_seizures": status.count("unscored"),
        "hours": scored_s / 3600,
        "unusable_hours": (tested_s - scored_s) / 3600,
    }
    if not held_windows:
        row.notes.append("No recording is as long as one window.")
    if 0 < len(predictions) < held_windows:
        row.notes.append(f"Windows tested: {len(predictions)} of {held_windows}.")
    if not scored_s:
        row.notes += ["Every tested window is unusable."] if tested_s else []
        return row, []
    add_window_figures(row, predictions)
    add_seizure_figures(row, recordings)
    return row, add_alarm_figures(row, recordings)


def _summary(patients: pd.DataFrame) -> pd.DataFrame:
    rated = entering(patients, "false_alarms_per_day")
    in_mean = len(entering(patients, "auc"))
    notes = []
    if in_mean < len(patients):
        notes.append(
            f"The window-level means cover {in_mean} of {len(patients)} patients; the others were "
            f"not tested, or have under {LEAST_WINDOWS} scored windows of a class."
        )
    if in_mean == 1:
        notes.append("One patient gives no interval over patients.")
    if rated.empty and patients["hours"].any():
        notes.append(NOT_ON_EXCERPTS)
    row = {
        "patients": in_mean,
        **means(patients, FIGURES),
        **{name: int(patients[name].sum()) for name in _TOTALS},
        "false_alarms": rated["false_alarms"].sum(min_count=1),
        "false_alarms_target": patients["false_alarms_target"].mean(),
        "hours": (patients if rated.empty else rated)["hours"].sum(),
        "unusable_hours": patients["unusable_hours"].sum(),
        "note": " ".join(notes),
    }
    return pd.DataFrame([row])


def _event_table(scored: _Recordings, kind: str, row_type: type) -> pd.DataFrame:
    rows = [
        (*key, *asdict(row).values())
        for key, recording in scored.items()
        for row in getattr(recording, kind)
    ]
    types = {column.name: column.type for column in fields(row_type)}
    return _frame(rows, dict.fromkeys(_KEY, str) | types)


def _tradeoff_values(point: OperatingPoint) -> tuple[float, ...]:
    sensitivity = point.counts.sensitivity
    return point.threshold, sensitivity, point.false_alarms_per_day, point.time_in_alarm


def _frame(rows: list[Any], types: Mapping[str, Any]) -> pd.DataFrame:
    """A table whose columns have their types even when it has no rows."""
    return pd.DataFrame(rows, columns=list(types)).astype(dict(types))
