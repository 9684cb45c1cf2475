"""The metrics of one model under one scheme, for each patient and over patients.

To add a metric, write a function of `PatientScores` and give it a line in `METRICS`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from eegclf._core.messages import count
from eegclf._core.metrics import LEAST_WINDOWS, RATES
from eegclf.alarms._rule import AlarmRule
from eegclf.errors import InputError
from eegclf.evaluation._events import (
    ALARM_COLUMNS,
    DAY_S,
    NO_WINDOW,
    SEIZURE_COLUMNS,
    SZCORE,
    Counts,
    Span,
    alarm_row,
    cut_spans,
    ratio,
    score_events,
    score_samples,
    seizure_row,
)
from eegclf.evaluation._excerpts import NOT_ON_EXCERPTS, is_excerpt
from eegclf.evaluation._statistics import Bounds, daily_rate_interval, means, patients_in_mean
from eegclf.evaluation._thresholds import (
    OperatingPoint,
    operating_point,
    sweep_thresholds,
    up_to_rate,
)
from eegclf.windows._table import Link, added_seconds, stay_rows

# The shares of windows in alarm at which the trade-off curve is sampled past the highest rate.
_CURVE_SHARES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)

_KEY = ["dataset", "file", "patient"]
_TOTALS = ("windows", "seizure_windows", "seizures", "detected", "unscored_seizures")
_FIRST_COLUMNS = (
    *("patient", "windows", "seizure_windows", "auc", "sensitivity", "specificity"),
    *("balanced_accuracy", "seizures", "detected", "false_alarms_per_day", "event_f1"),
    *("latency_s", "hours", "unusable_hours", "false_alarms", "false_alarms_low"),
    *("false_alarms_high", "false_alarms_target", "unscored_seizures", "events", "events_detected"),
)
_NEED_SEIZURES = ("event_precision", "event_f1", "sample_precision", "sample_f1")
_TRADEOFF_COLUMNS = ("threshold", "event_sensitivity", "false_alarms_per_day", "time_in_alarm")


@dataclass(frozen=True, eq=False)
class PatientScores:
    """One patient's out-of-fold scores, from which every metric is computed."""

    windows: pd.DataFrame  # the tested ones: `label`, `predicted`, and `score`, NaN if unusable
    seizures: pd.DataFrame  # the patient's rows of the seizures table
    continuous: list[Span]  # of the recordings on which false alarms can be measured
    excerpts: list[Span]  # of the clips and excerpts
    n_excerpts: int  # the files that those come from
    # The patient's seizures, or the whole cohort's, lie in excerpts alone. Precision and F1 would
    # then count the false alarms without the detections, and be 0 for any detector.
    seizures_cut_out: bool = False
    n_windowless: int = 0  # the seizures that were missed in stays shorter than a window

    @property
    def spans(self) -> list[Span]:
        return self.continuous + self.excerpts

    @cached_property
    def usable(self) -> pd.DataFrame:
        return self.windows.dropna(subset="score")

    @cached_property
    def class_sizes(self) -> tuple[int, int]:
        """The numbers of usable windows inside and outside seizures."""
        inside = int((self.usable["label"] > 0).sum())
        return inside, len(self.usable) - inside

    @cached_property
    def events(self) -> Counts:
        """The event counts of all recordings, excerpts included."""
        counts = (score_events(*span.as_recording()) for span in self.spans)
        return sum(counts, Counts(events=self.n_windowless))

    @cached_property
    def szcore(self) -> dict[str, float]:
        """The `szcore_columns` of the continuous recordings; empty with nothing to score there."""
        scored_s = sum(span.seconds() for span in self.continuous)
        if not scored_s and not any(span.seizures for span in self.continuous):
            return {}
        events, samples = (
            sum((score(*span.as_recording()) for span in self.continuous), Counts())
            for score in (score_events, score_samples)
        )
        in_alarm_s = sum(span.seconds_in_alarm() for span in self.continuous)
        columns = szcore_columns(events, samples, in_alarm_s, scored_s)
        return columns | dict.fromkeys(_NEED_SEIZURES if self.seizures_cut_out else (), math.nan)

    @cached_property
    def sweep(self) -> list[OperatingPoint]:
        """The continuous recordings' outcomes up to the highest rate; empty without a seizure."""
        has_seizure = any(span.seizures for span in self.continuous)
        return sweep_thresholds(self.continuous, max(RATES)) if has_seizure else []


def _ranking(measure: Callable[..., float], patient: PatientScores) -> float:
    if min(patient.class_sizes) < LEAST_WINDOWS:
        return math.nan
    return measure(patient.usable["label"] > 0, patient.usable["score"])


def _recall(patient: PatientScores, *, seizure: bool) -> float:
    """The share of a class's usable windows that the classifier itself decides correctly."""
    own = patient.usable[(patient.usable["label"] > 0) == seizure]
    correct = (own["predicted"] > 0) == seizure
    return float(correct.mean()) if len(own) >= LEAST_WINDOWS else math.nan


def _balanced_accuracy(patient: PatientScores) -> float:
    return (_recall(patient, seizure=True) + _recall(patient, seizure=False)) / 2


def _szcore_column(name: str, patient: PatientScores) -> float:
    return patient.szcore.get(name, math.nan)


def _sensitivity_at(rate: float, patient: PatientScores) -> float:
    """Event sensitivity at the last threshold before the false alarms a day exceed `rate`."""
    allowed = up_to_rate(patient.sweep, rate)
    return allowed[-1].counts.sensitivity if allowed else math.nan


def _chance_at(rate: float, patient: PatientScores) -> float:
    """The sensitivity of one-window alarms at random times: a Poisson process of `rate` a day."""
    tolerance = SZCORE.toleranceStart + SZCORE.toleranceEnd
    targets_s = [
        min(end - onset, SZCORE.maxEventDuration) + tolerance + span.ends[0] - span.starts[0]
        for span in patient.continuous
        for onset, end in span.seizures
    ]
    return float(-np.expm1(-rate / DAY_S * np.array(targets_s)).mean()) if targets_s else math.nan


@dataclass(frozen=True)
class Metric:
    """A function that gives a patient's value, or NaN, and the range that the value can take."""

    compute: Callable[[PatientScores], float]
    limits: Bounds = (0.0, 1.0)


# SzCORE's metrics and their ranges. `score_folders` reports these alone.
SZCORE_LIMITS = {
    **dict.fromkeys(("event_sensitivity", "event_precision", "event_f1"), Metric.limits),
    "false_alarms_per_day": (0.0, math.inf),
    "time_in_alarm": Metric.limits,
    **dict.fromkeys(("sample_sensitivity", "sample_precision", "sample_f1"), Metric.limits),
}

# Each becomes a column of the patients table, and a mean with its interval in the summary.
METRICS = {
    "auc": Metric(partial(_ranking, roc_auc_score)),
    "sensitivity": Metric(partial(_recall, seizure=True)),
    "specificity": Metric(partial(_recall, seizure=False)),
    "balanced_accuracy": Metric(_balanced_accuracy),
    "average_precision": Metric(partial(_ranking, average_precision_score)),
    **{
        name: Metric(partial(_szcore_column, name), limits)
        for name, limits in SZCORE_LIMITS.items()
    },
    # Of SzCORE's metrics, this one alone can be measured on excerpts too.
    "event_sensitivity": Metric(lambda own: own.events.sensitivity),
    "latency_s": Metric(
        lambda own: own.seizures["latency_s"].mean(), (-SZCORE.toleranceStart, math.inf)
    ),
    **{f"sensitivity_at_{rate}": Metric(partial(_sensitivity_at, rate)) for rate in RATES},
    **{f"chance_at_{rate}": Metric(partial(_chance_at, rate)) for rate in RATES},
}


def szcore_columns(
    events: Counts, samples: Counts, in_alarm_s: float, scored_s: float
) -> dict[str, float]:
    """The columns that follow from SzCORE's counts over `scored_s` seconds."""
    low, high = daily_rate_interval(events.false_alarms, scored_s / 3600 or math.nan)
    return {
        "hours": scored_s / 3600,
        "false_alarms": events.false_alarms,
        "false_alarms_per_day": ratio(events.false_alarms * DAY_S, scored_s),
        "false_alarms_low": low,
        "false_alarms_high": high,
        "event_precision": events.precision,
        "event_f1": events.f1,
        "time_in_alarm": ratio(in_alarm_s, scored_s),
        "sample_sensitivity": samples.sensitivity,
        "sample_precision": samples.precision,
        "sample_f1": samples.f1,
    }


@dataclass(frozen=True, eq=False)
class Metrics:
    """The tables of one model under one scheme. An undefined metric is NaN; `note` says why."""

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
    targets: Mapping[str, float] | None = None,
) -> Metrics:
    """The metrics for every patient in `recordings`, from the predictions of one model and scheme.

    `skipped` gives the reason for a patient without predictions, and `targets` the false alarms a
    day that a patient's thresholds were set for. Thresholds are swept over the column `judged`.
    """
    scores, seizure_table, alarm_table = _score_patients(
        _checked(predictions), recordings, seizures, merge_gap
    )
    n_windows = recordings.groupby(recordings["patient"].astype(str))["windows"].sum()
    rows, curves = [], []
    for name, patient in scores.items():
        reason = (skipped or {}).get(name) or ("" if len(patient.windows) else "Not tested.")
        note = " ".join([reason, *_notes(patient, n_windows[name])]).strip()
        target = (targets or {}).get(name, math.nan)
        rows.append({"patient": name, **_row(patient), "false_alarms_target": target, "note": note})
        curves += [
            (name, at.threshold, at.counts.sensitivity, at.false_alarms_per_day, at.time_in_alarm)
            for at in _tradeoff(patient)
        ]
    patients = pd.DataFrame(rows, columns=[*dict.fromkeys([*_FIRST_COLUMNS, *METRICS]), "note"])
    tradeoff = _frame(curves, ["patient"], dict.fromkeys(_TRADEOFF_COLUMNS, float))
    tables = patients, summarise_patients(patients), seizure_table, alarm_table, tradeoff
    for table in tables:
        table.insert(0, "model", model)
        table.insert(1, "cv", cv)
    return Metrics(*tables)


def event_tables(
    predictions: pd.DataFrame, recordings: pd.DataFrame, seizures: pd.DataFrame, merge_gap: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The seizures and alarms of `compute_metrics`, without the cost of any metric."""
    return _score_patients(_checked(predictions), recordings, seizures, merge_gap)[1:]


def _checked(predictions: pd.DataFrame) -> pd.DataFrame:
    """The columns that metrics need, in order of time, with NaN for every unusable score."""
    columns = [*_KEY, "start", "end", "label", "score", "judged", "predicted", "alarm"]
    columns += [name for name in ("link", "position") if name in predictions]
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


def _score_patients(
    predictions: pd.DataFrame, recordings: pd.DataFrame, seizures: pd.DataFrame, merge_gap: float
) -> tuple[dict[str, PatientScores], pd.DataFrame, pd.DataFrame]:
    """Each patient's scores, the table of seizures, and the table of alarms."""
    index = pd.MultiIndex.from_frame(recordings[_KEY].astype(str))
    keys: list[Any] = index.tolist()
    tested, marked = (
        index.get_indexer(pd.MultiIndex.from_frame(table[_KEY].astype(str)))
        for table in (predictions, seizures)
    )
    if strays := [*predictions["file"][tested < 0], *seizures["file"][marked < 0]]:
        raise InputError(f"{min(strays)} has predictions or seizures, but is not a recording.")
    stays, offsets = recordings["stay"].to_numpy(), recordings["offset"].to_numpy(float)
    excerpt = is_excerpt(recordings.assign(seizures=np.bincount(marked, minlength=len(keys))))
    windows = predictions.assign(stay=stays[tested], offset=offsets[tested])
    rows_of = {stays[tested[stay.rows[0]]]: stay for stay in stay_rows(windows)}
    seizures_of = defaultdict(list)
    for file, onset, end in zip(marked, seizures["onset"], seizures["end"], strict=True):
        seizures_of[stays[file]].append(
            ((offsets[file] + onset, offsets[file] + end), file, onset, end)
        )

    continuous: dict[str, list[Span]] = {patient: [] for _, _, patient in keys}
    excerpts: dict[str, list[Span]] = defaultdict(list)
    excerpt_files = Counter(keys[file][-1] for file in set(tested[excerpt[tested]]))
    owners = recordings["patient"].astype(str)
    n_tested = owners.map(predictions["patient"].value_counts()).to_numpy()
    all_tested = n_tested == recordings["windows"].groupby(owners).transform("sum").to_numpy()
    windowless = Counter[str]()
    seizure_rows, alarm_rows = [], []
    for number in dict.fromkeys(stays):
        own, spans, stay = sorted(seizures_of[number]), [], rows_of.get(number)
        if stay is not None:
            files = tested[stay.rows]
            # An excerpt shares no span with continuous EEG.
            links = np.where(np.diff(excerpt[files], prepend=False), Link.BREAK, stay.links)
            spans = cut_spans(
                replace(stay, links=links), windows, [one[0] for one in own], merge_gap
            )
        for span in spans:
            assert stay is not None
            events = (alarm_row(event, span) for event in span.alarm_events)
            for start, end, true, strength, peak in events:
                file = files[np.searchsorted(stay.starts, start)]
                start, end, peak = (round(time - offsets[file], 9) for time in (start, end, peak))
                alarm_rows.append((*keys[file], start, end, true, strength, peak))
            file = files[np.searchsorted(stay.starts, span.starts[0])]
            (excerpts if excerpt[file] else continuous)[keys[file][-1]].append(span)
        for seizure, file, *times in own:
            outcome = seizure_row(seizure, spans, excerpt=excerpt[file])
            if stay is None and all_tested[file]:
                outcome = "missed", math.nan, math.nan, NO_WINDOW
                windowless[keys[file][-1]] += 1
            seizure_rows.append((*keys[file], *times, *outcome))

    table = _frame(seizure_rows, _KEY, SEIZURE_COLUMNS)
    windows_of = predictions.groupby("patient").indices
    in_continuous = {name for name, spans in continuous.items() if any(s.seizures for s in spans)}
    with_seizures = set(table.loc[table["status"] != "unscored", "patient"])
    cut_out = with_seizures - in_continuous if in_continuous or not with_seizures else continuous
    scores = {}
    for name, spans in continuous.items():
        windows, rows = predictions.iloc[windows_of.get(name, [])], table["patient"] == name
        cut = excerpts[name], excerpt_files[name]
        scores[name] = PatientScores(
            windows, table[rows], spans, *cut, name in cut_out, windowless[name]
        )
    return scores, table, _frame(alarm_rows, _KEY, ALARM_COLUMNS)


def _row(patient: PatientScores) -> dict[str, float]:
    """A patient's counts and metrics. A column that is left out stays empty."""
    scored_s = sum(span.seconds() for span in patient.spans)
    tested_s = sum(added_seconds(span.starts, span.ends).sum() for span in patient.spans)
    status = list(patient.seizures["status"])
    row = {
        "windows": len(patient.windows),
        "seizure_windows": int((patient.windows["label"] > 0).sum()),
        "seizures": len(status) - status.count("unscored"),
        "unscored_seizures": status.count("unscored"),
        "hours": scored_s / 3600,
        "unusable_hours": (tested_s - scored_s) / 3600,
    }
    if patient.usable.empty and not row["seizures"]:
        return row
    return row | {
        "detected": status.count("caught"),
        "events": patient.events.events,
        "events_detected": patient.events.detected,
        **patient.szcore,  # where there is a false-alarm rate, `hours` are those behind it
        **{name: metric.compute(patient) for name, metric in METRICS.items()},
    }


def _notes(patient: PatientScores, n_windows: int) -> Iterator[str]:
    """Why a metric is empty or covers only part of the patient's `n_windows`."""
    if not n_windows:
        yield "No recording is as long as one window."
    if 0 < len(patient.windows) < n_windows:
        yield f"Windows tested: {len(patient.windows)} of {n_windows}."
    if patient.usable.empty:
        if len(patient.windows):
            yield "Every tested window is unusable."
        return
    inside, outside = patient.class_sizes
    if min(inside, outside) < LEAST_WINDOWS:
        yield (
            f"Left out of the window-level means, which need {LEAST_WINDOWS} scored windows of "
            f"each class: there are {inside} of seizure and {outside} of other EEG."
        )
    status = list(patient.seizures["status"])
    if unscored := status.count("unscored"):
        yield f"Seizures outside the tested EEG: {unscored} of {len(status)}."
    if unscored == len(status):
        yield "No scored seizure, so no sensitivity or latency."
    elif "caught" not in status:
        yield "No seizure was caught, so no latency."
    if not patient.szcore:
        yield NOT_ON_EXCERPTS
        return
    if patient.excerpts:
        yield f"Clips or excerpts left out of false alarms and latency: {patient.n_excerpts}."
    if patient.seizures_cut_out:
        yield "The seizures lie only in clips or excerpts, so no precision or F1."
    elif not patient.szcore["time_in_alarm"]:
        yield "No alarm was raised, so no precision."
    hours = patient.szcore["hours"]
    if patient.sweep and (rates := [str(rate) for rate in RATES if rate * hours < 24 - 1e-9]):
        yield (
            f"{hours:.3g} h are too few to allow a false alarm at {' or '.join(rates)} a day, "
            "so the sensitivity given for that rate is the one without any."
        )


def _tradeoff(patient: PatientScores) -> list[OperatingPoint]:
    """The points of the sweep at which the counts change, continued coarsely to lower ones."""
    scores = np.concatenate([[], *(span.smoothed for span in patient.continuous)])
    scores = scores[np.isfinite(scores)]
    if not patient.sweep or not len(scores):
        return patient.sweep
    changes = [next(same) for _, same in groupby(patient.sweep, key=lambda point: point.counts)]
    lower = np.unique(np.quantile(scores, 1 - np.array(_CURVE_SHARES)))[::-1]
    lower = lower[lower < patient.sweep[-1].threshold]
    return changes + [operating_point(patient.continuous, level) for level in lower.tolist()]


def coverage_notes(patients: pd.DataFrame) -> list[str]:
    """What the means over the `patients` of one model under one scheme leave out."""
    rated = patients_in_mean(patients, "false_alarms_per_day")
    in_mean = len(patients_in_mean(patients, "auc"))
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
    return notes


def summarise_patients(patients: pd.DataFrame) -> pd.DataFrame:
    """One row of means, intervals and totals over the rows of a patients table."""
    rated = patients_in_mean(patients, "false_alarms_per_day")
    notes = filter(None, [*coverage_notes(patients), rate_caution(patients)])
    row = {
        "patients": len(patients_in_mean(patients, "auc")),
        **means(patients, {name: metric.limits for name, metric in METRICS.items()}),
        **{name: int(patients[name].sum()) for name in _TOTALS},
        "false_alarms": rated["false_alarms"].sum(min_count=1),
        "false_alarms_target": patients["false_alarms_target"].mean(),
        "hours": (patients if rated.empty else rated)["hours"].sum(),
        "unusable_hours": patients["unusable_hours"].sum(),
        "note": " ".join(notes),
    }
    return pd.DataFrame([row])


def rate_caution(patients: pd.DataFrame, *, pooled: bool = True) -> str:
    """A caution if a patient in the mean of false alarms a day has under an hour; else "".

    `patients` holds the rows of one model under one scheme. Without the `pooled` rate, the caution
    is the same for all models.
    """
    rated = patients_in_mean(patients, "false_alarms_per_day")
    if not (short := int((rated["hours"] < 1).sum())):
        return ""
    hours = rated["hours"].sum()
    rate = f" Pooled over all hours, the rate is {24 * rated['false_alarms'].sum() / hours:,.1f}."
    return (
        f"False alarms a day rest on {hours:,.2f} h of EEG, under an hour in "
        f"{short} of {count(len(rated), 'patient')}. In the shortest, one alarm counts as "
        f"{24 / rated['hours'].min():,.0f} a day.{rate * pooled}"
    )


def _frame(rows: list[Any], names: list[str], types: Mapping[str, type]) -> pd.DataFrame:
    """A table of text columns `names` and then `types`, which hold even when it has no rows."""
    columns = {**dict.fromkeys(names, str), **types}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)
