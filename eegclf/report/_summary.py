"""The cohort in numbers, and under each scheme the models' metrics, failures and comparisons."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from eegclf._core.messages import count
from eegclf.evaluation import LEAST_WINDOWS, RATES, is_excerpt, rate_caution
from eegclf.report._formatting import Row, amount, decimal, grouped, percent, rows, seconds, span
from eegclf.report._svg import Scale
from eegclf.results import Results, is_tested

_WINDOWS = f"{LEAST_WINDOWS} scored windows of each class in a patient"
_CONTINUOUS = "continuous scored EEG (clips and excerpts do not count)"
_SEIZURE = "a scored seizure"
_LONG_SEIZURE = "a seizure in continuous EEG (clips and excerpts do not count)"
_ALARM = "an alarm"
_EITHER = "a scored seizure or an alarm"
_TWO_PLACES = partial(decimal, places=2)

_SEIZURE_KEY = ["dataset", "file", "onset"]

SIGNIFICANCE = 0.05
FAILING_AUC = 0.8
FAILING_FALSE_ALARMS = 24

SCHEME_WORDS = {
    "within-patient": ("Within patient", "trained on the same patient's other sessions"),
    "cross-patient": ("Across patients", "trained on other patients only"),
    "forward": ("Forward in time", "trained on the same patient's past only"),
    "transfer": ("Transfer", "trained on one cohort, tested on another"),
}

_PAIRS_IN_VIEW = 6
_PLOT = (6, 134)


@dataclass(frozen=True)
class ShownMetric:
    """A metric as shown. It is defined given its `condition` and, if marked, `continuous` EEG."""

    label: str
    write: Callable[[float], str]
    condition: str
    continuous: bool = False

    def needs(self, row: Row) -> str:
        """What the row of a patient or of a summary lacks, where this metric is empty."""
        no_rate = pd.isna(getattr(row, "false_alarms_per_day", 0))
        if self.continuous and no_rate:
            return _CONTINUOUS
        # Sample sensitivity is defined given any seizure outside clips and excerpts.
        cut_out = pd.isna(getattr(row, "sample_sensitivity", 0)) and (
            row.seizures or row.false_alarms
        )
        return _LONG_SEIZURE if self.continuous and cut_out else self.condition


_event_metric = partial(ShownMetric, continuous=True)

METRICS = {
    "auc": ShownMetric("ROC AUC", decimal, _WINDOWS),
    "average_precision": ShownMetric("Average precision", decimal, _WINDOWS),
    "sensitivity": ShownMetric("Window sensitivity", percent, _WINDOWS),
    "specificity": ShownMetric("Window specificity", percent, _WINDOWS),
    "balanced_accuracy": ShownMetric("Balanced accuracy", percent, _WINDOWS),
    "event_sensitivity": ShownMetric("Seizures caught", percent, _SEIZURE),
    "false_alarms_per_day": _event_metric("False alarms a day", amount, _CONTINUOUS),
    "latency_s": _event_metric("Latency", seconds, "a caught seizure"),
    "time_in_alarm": _event_metric("Time in alarm", percent, _CONTINUOUS),
    "event_precision": _event_metric("Event precision", percent, _ALARM),
    "event_f1": _event_metric("Event F1", _TWO_PLACES, _EITHER),
    "sample_sensitivity": _event_metric("Sample sensitivity", percent, _SEIZURE),
    "sample_precision": _event_metric("Sample precision", percent, _ALARM),
    "sample_f1": _event_metric("Sample F1", _TWO_PLACES, _EITHER),
    **{
        f"sensitivity_at_{rate}": _event_metric(f"Caught at {rate} a day", percent, _SEIZURE)
        for rate in RATES
    },
}


def missing_metrics(table: Iterable[Row], names: Iterable[str]) -> dict[str, list[str]]:
    """The labels of the metrics that some row lacks, by what they need."""
    labels: dict[str, dict[str, None]] = {}
    for name, row in product(names, table):
        if pd.isna(getattr(row, name)):
            labels.setdefault(METRICS[name].needs(row), {})[METRICS[name].label] = None
    return {needs: list(own) for needs, own in labels.items()}


@dataclass(frozen=True)
class Totals:
    """The recordings of one patient, or of all."""

    datasets: list[str]
    rates: list[float]
    recordings: int
    sessions: int
    hours: float
    windows: int
    seizure_windows: int
    unusable_hours: float
    seizures: int
    seizure_hours: float


@dataclass(frozen=True)
class CohortSummary:
    """The cohort, by patient and in all.

    A transfer only trains on the patients who are not `tested`, and lists none of their seizures.
    `test_side` and the count of `excerpts` leave their recordings out.
    `spoiled_seizures` overlap an unusable window, and `lost_seizures` of them were never scored.
    """

    patients: dict[str, Totals]
    tested: list[str]
    total: Totals
    test_side: Totals
    recordings: list[Row]
    excerpts: int
    spoiled_seizures: int
    lost_seizures: int


def describe_cohort(results: Results) -> CohortSummary:
    """Counts each seizure once, whatever the number of models and schemes."""
    recordings, test_side = rows(results.recordings), results.recordings[is_tested(results)]
    seizures = results.seizures.reindex(columns=[*_SEIZURE_KEY, "end", "patient", "status"])
    distinct = rows(seizures.drop_duplicates(_SEIZURE_KEY))
    seizures_of = grouped(distinct, "patient")
    window_s = min(results.provenance.window, results.provenance.step)
    spoiled = _spoiled(distinct, results.predictions)
    scored = seizures.loc[seizures["status"] != "unscored", _SEIZURE_KEY]
    return CohortSummary(
        patients={
            name: _totals(own, seizures_of[name], window_s)
            for name, own in grouped(recordings, "patient").items()
        },
        tested=list(grouped(rows(results.patients), "patient")),
        total=_totals(recordings, distinct, window_s),
        test_side=_totals(rows(test_side), distinct, window_s),
        recordings=recordings,
        excerpts=int(is_excerpt(test_side).sum()),
        spoiled_seizures=len(spoiled),
        lost_seizures=len(spoiled - set(scored.itertuples(index=False, name=None))),
    )


def _totals(recordings: list[Row], seizures: list[Row], window_s: float) -> Totals:
    return Totals(
        datasets=list(grouped(recordings, "dataset")),
        rates=sorted(grouped(recordings, "sfreq")),
        recordings=len(recordings),
        sessions=len(grouped(recordings, "patient", "session")),
        hours=sum(row.recorded_s for row in recordings) / 3600,
        windows=sum(row.windows for row in recordings),
        seizure_windows=sum(row.seizure_windows for row in recordings),
        unusable_hours=sum(row.unusable_windows for row in recordings) * window_s / 3600,
        seizures=len(seizures),
        seizure_hours=sum(row.end - row.onset for row in seizures) / 3600,
    )


def _spoiled(seizures: list[Row], predictions: pd.DataFrame) -> set[tuple[str, str, float]]:
    if predictions.empty:
        return set()
    unusable = predictions.loc[predictions["score"].isna(), ["dataset", "file", "start", "end"]]
    windows_of = grouped(rows(unusable.drop_duplicates()), "dataset", "file")
    return {
        (seizure.dataset, seizure.file, seizure.onset)
        for seizure in seizures
        for window in windows_of[seizure.dataset, seizure.file]
        if window.start < seizure.end and window.end > seizure.onset
    }


@dataclass(frozen=True)
class Standing:
    """One model under one scheme: its means, and its patients by name.

    Of its `folds`, `folds_set` had their threshold set for a rate of false alarms.
    """

    summary: Row
    patients: dict[str, Row]
    faults: dict[str, list[str]]
    untested: list[str]
    folds: int
    folds_set: int


@dataclass(frozen=True)
class Difference:
    """A row of the comparisons table, turned so that `first` is the model ahead in mean AUC."""

    first: str
    second: str
    value: float
    low: float
    high: float
    test: Row


@dataclass(frozen=True)
class Comparison:
    """The pairs of models for one metric: `near` are shown at once, `others` on request."""

    figure: str
    near: list[Difference]
    others: list[Difference]
    scale: Scale


@dataclass(frozen=True)
class Scheme:
    """Everything under one scheme.

    `leader` has the highest mean AUC, if any model has one, and is significantly ahead of `beaten`
    others. `detector` has the highest mean event F1, and is None without continuous EEG. `notes`
    are those of the folds, each with the number of each model's folds that have it.
    """

    cv: str
    outcomes: list[Standing]
    leader: Row
    beaten: int
    detector: Row | None
    comparisons: list[Comparison]
    notes: dict[str, Counter[str]]
    rate_caution: str


def list_schemes(results: Results) -> list[Scheme]:
    """The schemes, and the models in each, in the order in which they were run."""
    patients = grouped(rows(results.patients), "model", "cv")
    tests = grouped(rows(results.comparisons), "cv")
    folds = grouped(rows(results.folds), "cv")
    schemes = []
    for cv, summaries in grouped(rows(results.summary), "cv").items():
        ranked = sorted(summaries, key=lambda row: -row.auc if pd.notna(row.auc) else 1)
        rank = {row.model: place for place, row in enumerate(ranked)}
        families = grouped(tests[cv], "figure")
        comparisons = [_comparison(figure, own, rank) for figure, own in families.items()]
        beaten = sum(
            pair.first == ranked[0].model and pair.value > 0 and pair.test.p_holm < SIGNIFICANCE
            for comparison in comparisons
            if comparison.figure == "auc"
            for pair in comparison.near
        )
        of_model = grouped(folds[cv], "model")
        outcomes = [_outcome(s, patients[s.model, cv], of_model[s.model]) for s in summaries]
        rated = [row for row in ranked if pd.notna(row.false_alarms)]
        detector = max(rated, key=lambda row: np.fmax(row.event_f1, 0), default=None)
        notes = {
            note: Counter(fold.model for fold in own)
            for note, own in grouped(folds[cv], "note").items()
            if note
        }
        caution = rate_caution(pd.DataFrame(patients[detector.model, cv])) if detector else ""
        schemes.append(
            Scheme(cv, outcomes, ranked[0], beaten, detector, comparisons, notes, caution)
        )
    return schemes


def auc_scale(results: Results) -> Scale:
    """One axis for every mean AUC in the report, which always holds chance."""
    lows = [low for row in rows(results.summary) for low in (row.auc, row.auc_low) if low >= 0]
    return Scale(0.5 if min(lows, default=1) >= 0.5 else 0, 1, *_PLOT)


def faults(patient: Row) -> list[str]:
    """The ways in which a model fails on a patient. An undefined metric is no fault."""
    found = []
    if patient.detected < patient.seizures / 2:
        found.append(f"caught {count(patient.detected)} of {count(patient.seizures)}")
    if patient.false_alarms_per_day > np.fmax(
        FAILING_FALSE_ALARMS, 2 * patient.false_alarms_target
    ):
        low, high = amount(patient.false_alarms_low), amount(patient.false_alarms_high)
        found.append(
            f"{amount(patient.false_alarms_per_day)} false alarms a day, "
            f"{low} to {high}, in {span(patient.hours)}"
        )
    if patient.auc < FAILING_AUC:
        found.append(f"AUC {decimal(patient.auc)}")
    if patient.specificity < 0.5:
        found.append(f"flags {percent(1 - patient.specificity)} of other EEG")
    return found


def _outcome(summary: Row, patients: list[Row], folds: list[Row]) -> Standing:
    return Standing(
        summary,
        {row.patient: row for row in patients},
        {row.patient: found for row in patients if (found := faults(row))},
        [row.patient for row in patients if not row.hours > 0],
        len(folds),
        sum(pd.notna(fold.false_alarms_target) for fold in folds),
    )


def _comparison(figure: str, tests: list[Row], rank: dict[str, int]) -> Comparison:
    pairs = [
        Difference(test.model_a, test.model_b, test.difference, test.low, test.high, test)
        if rank[test.model_a] < rank[test.model_b]
        else Difference(test.model_b, test.model_a, -test.difference, -test.high, -test.low, test)
        for test in tests
    ]
    pairs.sort(key=lambda pair: (rank[pair.first], rank[pair.second]))
    near = [pair for pair in pairs if len(pairs) <= _PAIRS_IN_VIEW or pair.first == pairs[0].first]
    ends = [abs(end) for pair in pairs for end in (pair.value, pair.low, pair.high)]
    reach = max((end for end in ends if end > 0), default=1.0)
    return Comparison(figure, near, pairs[len(near) :], Scale(-reach, reach, *_PLOT))
