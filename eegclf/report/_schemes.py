"""The answer under each scheme: the models' figures, where they fail, and how they compare."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eegclf._core.messages import count
from eegclf.report._geometry import Scale
from eegclf.report._rows import Row, grouped, rows
from eegclf.report._text import amount, decimal, percent, span
from eegclf.results import Results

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
class Outcome:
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
    """The pairs of models for one figure: `near` are shown at once, `others` on request."""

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
    outcomes: list[Outcome]
    leader: Row
    beaten: int
    detector: Row | None
    comparisons: list[Comparison]
    notes: dict[str, Counter[str]]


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
        schemes.append(Scheme(cv, outcomes, ranked[0], beaten, detector, comparisons, notes))
    return schemes


def auc_scale(results: Results) -> Scale:
    """One axis for every mean AUC in the report, which always holds chance."""
    lows = [low for row in rows(results.summary) for low in (row.auc, row.auc_low) if low >= 0]
    return Scale(0.5 if min(lows, default=1) >= 0.5 else 0, 1, *_PLOT)


def faults(patient: Row) -> list[str]:
    """The ways in which a model fails on a patient. An undefined figure is no fault."""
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


def _outcome(summary: Row, patients: list[Row], folds: list[Row]) -> Outcome:
    return Outcome(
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
