"""The cohort in numbers: what was recorded, and how much of it could not be used."""

from dataclasses import dataclass

import pandas as pd

from eegclf.evaluation import is_excerpt
from eegclf.report._rows import Row, grouped, rows
from eegclf.results import Results

_SEIZURE = ["dataset", "file", "onset"]


@dataclass(frozen=True)
class Tally:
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
class CohortFacts:
    """The cohort, by patient and in all.

    A transfer only trains on the patients who are not `tested`, and lists none of their seizures.
    `spoiled_seizures` overlap an unusable window, and `lost_seizures` of them were never scored.
    """

    patients: dict[str, Tally]
    tested: list[str]
    total: Tally
    recordings: list[Row]
    excerpts: int
    spoiled_seizures: int
    lost_seizures: int


def describe_cohort(results: Results) -> CohortFacts:
    """Counts each seizure once, whatever the number of models and schemes."""
    recordings = rows(results.recordings)
    seizures = results.seizures.reindex(columns=[*_SEIZURE, "end", "patient", "status"])
    distinct = rows(seizures.drop_duplicates(_SEIZURE))
    seizures_of = grouped(distinct, "patient")
    seconds = min(results.provenance.window, results.provenance.step)
    spoiled = _spoiled(distinct, results.predictions)
    scored = seizures.loc[seizures["status"] != "unscored", _SEIZURE]
    return CohortFacts(
        patients={
            name: _tally(own, seizures_of[name], seconds)
            for name, own in grouped(recordings, "patient").items()
        },
        tested=list(grouped(rows(results.patients), "patient")),
        total=_tally(recordings, distinct, seconds),
        recordings=recordings,
        excerpts=int(is_excerpt(results.recordings).sum()),
        spoiled_seizures=len(spoiled),
        lost_seizures=len(spoiled - set(scored.itertuples(index=False, name=None))),
    )


def _tally(recordings: list[Row], seizures: list[Row], window_s: float) -> Tally:
    return Tally(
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
