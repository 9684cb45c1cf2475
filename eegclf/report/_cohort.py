"""The cohort in numbers: its recordings, hours and seizures, by patient and in all."""

from dataclasses import dataclass

import pandas as pd

from eegclf.evaluation._excerpts import is_excerpt
from eegclf.report._formatting import Row, grouped, rows
from eegclf.results import Results
from eegclf.results._results import is_tested

_SEIZURE_KEY = ["dataset", "file", "onset"]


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
    `spoiled_seizures` overlap an unusable window, and `lost_seizures` of them have no other.
    Those are misses, but `unscored` in result formats 1 and 2.
    """

    patients: dict[str, Totals]
    tested: list[str]
    total: Totals
    test_side: Totals
    recordings: list[Row]
    excerpts: int
    has_excerpts: bool
    spoiled_seizures: int
    lost_seizures: int
    lost_are_unscored: bool


def describe_cohort(results: Results) -> CohortSummary:
    """Counts each seizure once, whatever the number of models and schemes."""
    recordings, test_side = rows(results.recordings), results.recordings[is_tested(results)]
    seizures = results.seizures.reindex(columns=[*_SEIZURE_KEY, "end", "patient", "peak_score"])
    distinct = rows(seizures.drop_duplicates(_SEIZURE_KEY))
    seizures_of = grouped(distinct, "patient")
    window_s = min(results.provenance.window, results.provenance.step)
    spoiled = _spoiled(distinct, results.predictions)
    scored = seizures.loc[seizures["peak_score"].notna(), _SEIZURE_KEY]
    excerpts = int(is_excerpt(test_side).sum())
    # Result format 1 sets `excerpts` for the training side of a transfer too.
    flagged = results.provenance.excerpts and len(test_side) == len(recordings)
    return CohortSummary(
        patients={
            name: _totals(own, seizures_of[name], window_s)
            for name, own in grouped(recordings, "patient").items()
        },
        tested=list(grouped(rows(results.patients), "patient")),
        total=_totals(recordings, distinct, window_s),
        test_side=_totals(rows(test_side), distinct, window_s),
        recordings=recordings,
        excerpts=excerpts,
        has_excerpts=bool(excerpts or flagged),
        spoiled_seizures=len(spoiled),
        lost_seizures=len(spoiled - set(scored.itertuples(index=False, name=None))),
        lost_are_unscored=results.provenance.format_version < 3,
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
    if predictions.empty or not seizures:
        return set()
    unusable = predictions.loc[predictions["score"].isna(), ["dataset", "file", "start", "end"]]
    windows_of = grouped(rows(unusable.drop_duplicates()), "dataset", "file")
    return {
        (seizure.dataset, seizure.file, seizure.onset)
        for seizure in seizures
        for window in windows_of[seizure.dataset, seizure.file]
        if window.start < seizure.end and window.end > seizure.onset
    }
