"""Under each scheme: the leading model, every model's standing, and their paired comparisons."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from eegclf.evaluation._metrics import rate_caution
from eegclf.evaluation._statistics import SIGNIFICANCE, fewest_patients
from eegclf.report._formatting import Row, grouped, rows
from eegclf.report._metrics import defined, faults
from eegclf.results import Results
from eegclf.results._results import fold_notes
from eegclf.viz._kinds import available_plots, plot_results
from eegclf.viz._render import to_svg
from eegclf.viz._selection import hardest_first, scheme_title

SCHEME_MEANINGS = {
    "within-patient": "trained on the same patient's other sessions",
    "cross-patient": "trained on other patients only",
    "forward": "trained on the same patient's past only",
    "transfer": "trained on one cohort, tested on another",
}


@dataclass(frozen=True)
class Standing:
    """One model under one scheme: its means, and its patients by name.

    Of its `folds`, `folds_set` had their threshold set for a rate of false alarms.
    """

    summary: Row
    patients: dict[str, Row]
    faults: dict[str, dict[str, str]]
    untested: list[str]
    folds: int
    folds_set: int


@dataclass(frozen=True)
class Difference:
    """A paired `test` of `first` minus `second`. `within` says what the two have in common."""

    first: str
    second: str
    value: float
    low: float
    high: float
    test: Row
    within: str = ""


@dataclass(frozen=True)
class Scheme:
    """Everything under one scheme. `failed` has the reason for each model that is no standing.

    `leader` has the highest mean of the metric `ranked_by`, and is None if no model has one.
    `comparisons` are by metric, with the model that ranks higher first in each pair. `notes` are
    those of the folds, each with the number of each model's folds that have it.
    """

    cv: str
    standings: dict[str, Standing]
    failed: dict[str, str]
    ranked_by: str
    leader: Row | None
    comparisons: dict[str, list[Difference]]
    notes: dict[str, Counter[str]]
    rate_caution: str

    @property
    def summaries(self) -> list[Row]:
        """Each model's means."""
        return [standing.summary for standing in self.standings.values()]

    @property
    def beaten(self) -> list[str]:
        """The models of which the leader is significantly ahead."""
        return [
            pair.second
            for pair in self.comparisons.get(self.ranked_by, [])
            if self.leader and pair.first == self.leader.model
            if pair.value > 0 and pair.test.p_holm < SIGNIFICANCE
        ]

    @property
    def fewest_patients(self) -> int:
        """With fewer, no lead is significant."""
        return fewest_patients(len(self.comparisons.get(self.ranked_by, [])))


def list_schemes(results: Results) -> list[Scheme]:
    """The schemes, those that test on new patients first. Models keep the order of the run."""
    patients = grouped(rows(results.patients), "model", "cv")
    summaries, tests, folds = (
        grouped(rows(table), "cv")
        for table in (results.summary, results.comparisons, results.folds)
    )
    failures = grouped(results.provenance.failures, "cv")
    schemes = []
    notes = grouped(rows(fold_notes(results)), "cv")
    for cv in hardest_first([*summaries, *failures]):
        of_model = grouped(folds[cv], "model")
        standings = {
            row.model: _standing(row, patients[row.model, cv], of_model[row.model])
            for row in summaries[cv]
        }
        # An AUC can be high for a detector that raises no alarm at all.
        metric = "event_f1" if defined(["event_f1"], summaries[cv]) else "auc"
        ranked = sorted(summaries[cv], key=partial(_rank, metric))
        leader = ranked[0] if defined([metric], ranked) else None
        rated = leader and defined(["false_alarms_per_day"], [leader])
        schemes.append(
            Scheme(
                cv,
                standings,
                {f.model: f.message for f in failures[cv][::-1] if f.model not in standings},
                metric,
                leader,
                _comparisons(tests[cv], [row.model for row in ranked]),
                {
                    note: Counter(fold.model for fold in own)
                    for note, own in grouped(notes[cv], "note").items()
                },
                _rate_caution(patients[ranked[0].model, cv]) if rated else "",
            )
        )
    return schemes


def _rank(metric: str, summary: Row) -> tuple[float, ...]:
    return tuple(-np.fmax([getattr(summary, metric), summary.auc], -1))


def _rate_caution(patients: Iterable[Row]) -> str:
    return rate_caution(pd.DataFrame(map(vars, patients)))


def _is_tested(patient: Row) -> bool:
    """Seizures that were missed in unusable EEG count, even without a scored hour."""
    return bool(getattr(patient, "hours", patient.windows) > 0 or getattr(patient, "seizures", 0))


def _standing(summary: Row, patients: list[Row], folds: list[Row]) -> Standing:
    return Standing(
        summary,
        {row.patient: row for row in patients},
        {row.patient: found for row in patients if (found := faults(row))},
        [row.patient for row in patients if not _is_tested(row)],
        len(folds),
        sum(pd.notna(fold.false_alarms_target) for fold in folds),
    )


def _comparisons(tests: list[Row], ranked: list[str]) -> dict[str, list[Difference]]:
    rank = ranked.index
    pairs = [
        Difference(test.model_a, test.model_b, test.difference, test.low, test.high, test)
        if rank(test.model_a) < rank(test.model_b)
        else Difference(test.model_b, test.model_a, -test.difference, -test.high, -test.low, test)
        for test in tests
    ]
    by_metric = grouped(pairs, "test.figure")
    return {
        metric: sorted(own, key=lambda pair: (rank(pair.first), rank(pair.second)))
        for metric, own in by_metric.items()
    }


def leading_plot(results: Results, scheme: Scheme, name: str, width: float) -> str:
    """The scheme's most telling plot as SVG whose ids start with `name`; "" if it has none."""
    if scheme.leader is None:
        return ""
    kind = next(iter(available_plots(results, scheme.cv)), "")
    if kind not in ("tradeoff", "roc", "confusion"):
        return ""
    options = {"model": scheme.leader.model} if kind == "confusion" else {}
    draw = partial(plot_results, results, kind, cv=scheme.cv, **options)
    return to_svg(draw, name, label=f"{scheme_title(scheme.cv)}: {kind} plot", width=width)
