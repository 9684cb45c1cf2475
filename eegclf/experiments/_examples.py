"""The examples of a report: how many each fold explains, which of them are kept, and their EEG."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.evaluation import Plan
from eegclf.experiments._shown import ShownWindow, telling_events
from eegclf.experiments._tables import Outcome
from eegclf.results import Example, Results
from eegclf.results._results import cell_rows

_MOST_EXAMPLES = 120
_SPARE = 2  # Folds explain this many times their share, since some will have fewer events.
_MARGIN_S = 5.0
_LONGEST_LEAD_S = 60.0


@dataclass(frozen=True, eq=False)
class _Candidate:
    """What a fold explained. `row` is in the window table, and `turn` from `telling_events`."""

    outcome: Outcome
    shown: ShownWindow
    row: int
    score: float
    patient: str
    turn: int


def fold_shares(plan: Plan, table: pd.DataFrame, cell: int, n_cells: int) -> list[int]:
    """How many events each fold of a cell may explain. Their sum does not grow with the folds.

    Folds that test a seizure come first, and patients take turns, each `cell` starting at another.
    """
    patients, labels = table["patient"].to_numpy(), table["label"].to_numpy()
    folds = pd.DataFrame(
        [(not labels[fold.test].any(), *patients[fold.test[:1]]) for fold in plan.folds],
        columns=["calm", "patient"],
    )
    folds["turn"] = folds.groupby(["calm", "patient"]).cumcount()
    room = math.ceil(_SPARE * _MOST_EXAMPLES / n_cells)
    number, names = folds["patient"].factorize()
    folds["patient"] = (number - cell * room) % max(len(names), 1)
    ranks = np.argsort(folds.sort_values(["calm", "turn", "patient"]).index.to_numpy())
    each, rest = divmod(room, max(len(folds), 1))
    return [each + int(rank < rest) for rank in ranks]


def with_examples(results: Results, outcomes: Sequence[Outcome], windows: CohortWindows) -> Results:
    """`results` with the EEG of the misses, false alarms and catches that the folds explained."""
    reported = [outcome for outcome in outcomes if not outcome.cell.split.shuffled]
    candidates = [one for outcome in reported for one in _candidates(results, outcome)]
    examples = tuple(_example(one, windows) for one in _shared_fairly(candidates))
    faults = {
        o.cell.model.name: r.unexplained for o in reported for r in o.results if r.unexplained
    }
    notes = [f"The alarms of {model} are not explained. {why}" for model, why in faults.items()]
    provenance = results.provenance.model_copy(update={"notes": results.provenance.notes + notes})
    return replace(results, examples=examples, provenance=provenance)


def _candidates(results: Results, outcome: Outcome) -> Iterator[_Candidate]:
    """What the folds explained, but for events that changed when their alarms were joined."""
    cell = outcome.cell.model.name, outcome.cell.split.cv
    seizures, alarms = cell_rows(results.seizures, *cell), cell_rows(results.alarms, *cell)
    events = {
        (event["kind"], event["dataset"], event["file"], event["start"]): event
        for event in telling_events(seizures, alarms).to_dict("records")
    }
    for fold, result in zip(outcome.plan.folds, outcome.results, strict=True):
        for one in result.shown:
            if event := events.pop((one.kind, one.dataset, one.file, one.start), None):
                row, score = int(fold.test[one.place]), float(result.scores[one.place])
                yield _Candidate(outcome, one, row, score, event["patient"], event["turn"])


def _shared_fairly(candidates: list[_Candidate]) -> list[_Candidate]:
    """As many as there is room for, in an order that stays balanced if it is cut short.

    Cells take turns; within one, so do the events, and then the patients who have the fewest.
    """
    taken: Counter[Hashable] = Counter()
    left, chosen = list(candidates), list[_Candidate]()
    while left and len(chosen) < _MOST_EXAMPLES:
        best = min(left, key=lambda one: (taken[one.outcome], one.turn, taken[one.patient]))
        left.remove(best)
        chosen.append(best)
        taken.update([best.outcome, best.patient])
    return chosen


def _example(candidate: _Candidate, windows: CohortWindows) -> Example:
    row, shown = windows.table.iloc[candidate.row], candidate.shown
    source = windows.sources[int(row["source"])]
    margin = _MARGIN_S + min(shown.lead, _LONGEST_LEAD_S)
    trace_start, trace = source.trace(int(row["place"]), margin)
    return Example(
        model=candidate.outcome.cell.model.name,
        cv=candidate.outcome.cell.split.cv,
        patient=row["patient"],
        dataset=row["dataset"],
        file=row["file"],
        kind=shown.kind,
        start=float(row["start"]),
        end=float(row["end"]),
        score=candidate.score,
        trace_start=trace_start,
        sfreq=source.sfreq,
        channels=windows.pairs,
        trace=trace[:, : round((row["end"] + _MARGIN_S - trace_start) * source.sfreq)],
        explanation=shown.explanation,
        event=(shown.file, shown.start),
    )
