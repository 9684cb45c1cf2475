"""The windows that the report draws: choosing them, explaining them and reading their EEG."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from eegclf._core.files import write_text
from eegclf._core.messages import Progress
from eegclf._core.parallel import run_tasks
from eegclf.experiments._cross_validation import Cell, failure_as_text
from eegclf.experiments._resume import ResultFolder
from eegclf.experiments._tables import Outcome
from eegclf.models import CohortWindows, Explanation, explain, fit_detector, resampled
from eegclf.results import Example, ExampleKind, Results

_MOST_EXAMPLES = 120
_MARGIN_S = 5.0
_STORED = TypeAdapter(dict[int, Explanation])


@dataclass(frozen=True)
class _Choice:
    """The `rank`th most telling window of its kind for a patient; `row` is in the window table."""

    outcome: Outcome
    kind: ExampleKind
    rank: int
    row: int
    score: float


def with_examples(
    results: Results,
    outcomes: Sequence[Outcome],
    windows: CohortWindows,
    folder: ResultFolder,
    progress: Progress,
) -> Results:
    """`results` with each patient's worst misses, worst false alarms and a catch, explained.

    The first model gets all of these, and the others one alarm each, as far as the room goes.
    """
    honest = [o for o in outcomes if o.results and not o.cell.split.shuffled]
    choices = _most_telling(results, honest, windows)
    alarms = [choice for choice in choices if choice.kind != "missed"]
    explanations, notes = _explain_all(alarms, windows, folder, progress)
    examples = tuple(
        _example(choice, windows, explanations[choice.outcome.cell].get(choice.row))
        for choice in choices
    )
    provenance = results.provenance.model_copy(update={"notes": results.provenance.notes + notes})
    return replace(results, examples=examples, provenance=provenance)


def _most_telling(
    results: Results, outcomes: Sequence[Outcome], windows: CohortWindows
) -> list[_Choice]:
    first_model = outcomes[0].cell.model.name
    patients = windows.table["patient"].to_numpy()
    tiers: dict[int, list[_Choice]] = defaultdict(list)
    shown: set[tuple[str, str]] = set()
    for outcome in outcomes:
        name, earlier = outcome.cell.model.name, set(shown)
        for choice in _candidates(results, outcome, windows):
            key = (name, patients[choice.row])
            if name == first_model:
                tiers[3 if choice.rank else 2 if key in earlier else 0].append(choice)
                shown.add(key)
            elif key not in shown and choice.kind != "missed":
                tiers[1].append(choice)
                shown.add(key)
    # Schemes often agree on the worst window, and one drawing of it is enough.
    distinct: dict[tuple[str, int, str], _Choice] = {}
    for choice in (choice for tier in sorted(tiers) for choice in tiers[tier]):
        distinct.setdefault((choice.outcome.cell.model.name, choice.row, choice.kind), choice)
    return list(distinct.values())[:_MOST_EXAMPLES]


def _candidates(results: Results, outcome: Outcome, windows: CohortWindows) -> Iterator[_Choice]:
    def own(frame: pd.DataFrame) -> pd.DataFrame:
        cell = outcome.cell
        return frame[(frame["model"] == cell.model.name) & (frame["cv"] == cell.split.cv)]

    scored = outcome.predictions(windows).dropna(subset="score")
    alarms = own(results.alarms).sort_values("peak_score", ascending=False, kind="stable")
    seizures = own(results.seizures).rename(columns={"onset": "start"})
    seizures = seizures.sort_values("peak_score", kind="stable")
    kinds: list[tuple[ExampleKind, pd.DataFrame, int]] = [
        ("false-alarm", alarms[~alarms["true_alarm"]], 2),
        ("caught", seizures[seizures["status"] == "caught"].iloc[::-1], 1),
        ("missed", seizures[seizures["status"] == "missed"], 2),
    ]
    for kind, events, most in kinds:
        ranked = events.assign(rank=events.groupby("patient").cumcount())
        for event in ranked[ranked["rank"] < most].to_dict("records"):
            inside = scored[
                (scored["dataset"] == event["dataset"])
                & (scored["file"] == event["file"])
                & (scored["end"] > event["start"])
                & (scored["start"] < event["end"])
            ]
            if kind != "false-alarm" and inside["label"].any():
                inside = inside[inside["label"] == 1]
            if len(inside):
                row = int(inside.index[inside["judged"].argmax()])
                yield _Choice(outcome, kind, event["rank"], row, float(inside["score"].loc[row]))


def _explain_all(
    choices: Sequence[_Choice], windows: CohortWindows, folder: ResultFolder, progress: Progress
) -> tuple[dict[Cell, dict[int, Explanation]], list[str]]:
    """Explanations by cell and row, and a note for each model that cannot give them.

    They are kept on disk, since each costs a fit of its fold.
    """
    known: dict[Cell, dict[int, Explanation]] = defaultdict(dict)
    for cell in {choice.outcome.cell for choice in choices}:
        with suppress(FileNotFoundError, ValidationError):
            known[cell] = _STORED.validate_json(folder.explanations_path(cell).read_bytes())
    wanted: dict[tuple[Outcome, int], set[int]] = defaultdict(set)
    for choice in choices:
        if choice.row not in known[choice.outcome.cell]:
            holds = [choice.row in fold.test for fold in choice.outcome.plan.folds]
            wanted[choice.outcome, holds.index(True)].add(choice.row)

    def make_task(item: tuple[Outcome, int]) -> Callable[[], list[Explanation] | str]:
        outcome, number = item
        train = windows.subset(outcome.plan.folds[number].train)
        chosen = outcome.results[number].log.chosen
        rows = np.array(sorted(wanted[item]))
        return partial(
            failure_as_text, _explain_fold, outcome.cell, chosen, train, windows.subset(rows)
        )

    notes = {}
    for item, found in run_tasks("Explaining alarms", make_task, list(wanted), progress):
        cell = item[0].cell
        if isinstance(found, str):
            notes[cell.model.name] = f"The alarms of {cell.model.name} are not explained. {found}"
            continue
        known[cell].update(zip(sorted(wanted[item]), found, strict=True))
        write_text(folder.explanations_path(cell), _STORED.dump_json(known[cell]).decode())
    return known, sorted(notes.values())


def _explain_fold(
    cell: Cell, chosen: dict[str, int], train: CohortWindows, shown: CohortWindows
) -> list[Explanation]:
    grid = {name: [cell.model.grid[name][index]] for name, index in chosen.items()}
    detector, _ = fit_detector(replace(cell.model, grid=grid), train, cell.settings.uncalibrated())
    shown = shown.with_pairs(detector.pairs, cell.model)
    # These windows raised alarms, even where the alarm threshold lies below the classifier's own.
    facts: dict[str, Any] = {
        "pairs": shown.pairs,
        "training": detector.training,
        "threshold": -np.inf,
    }
    blocks = (resampled(*block, detector.sfreq, shown.window) for block in shown.signals())
    return [
        explain(cell.model, detector.classifier, window, sfreq=sfreq, **facts)
        for block, sfreq in blocks
        for window in block
    ]


def _example(choice: _Choice, windows: CohortWindows, explanation: Explanation | None) -> Example:
    row = windows.table.iloc[choice.row]
    source = windows.sources[int(row["source"])]
    trace_start, trace = source.trace(int(row["position"]), _MARGIN_S)
    return Example(
        model=choice.outcome.cell.model.name,
        cv=choice.outcome.cell.split.cv,
        patient=row["patient"],
        dataset=row["dataset"],
        file=row["file"],
        kind=choice.kind,
        start=float(row["start"]),
        end=float(row["end"]),
        score=choice.score,
        trace_start=trace_start,
        sfreq=source.sfreq,
        channels=windows.pairs,
        trace=trace,
        explanation=explanation,
    )
