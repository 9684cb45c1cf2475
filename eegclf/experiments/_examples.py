"""The windows that the report draws: choosing them, explaining them and reading their EEG."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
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
from eegclf.alarms._explanation import Explanation
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.corpus._stage_input import resampled
from eegclf.detector._explain import explain
from eegclf.experiments._cross_validation import Cell, failure_as_text
from eegclf.experiments._resume import ResultFolder
from eegclf.experiments._tables import Outcome
from eegclf.results import Example, Results
from eegclf.results._results import ExampleKind
from eegclf.training._training import fit_detector

_MOST_EXAMPLES = 120
_FALSE_ALARMS_OF_A_PATIENT = 3
_MARGIN_S = 5.0
_STORED = TypeAdapter(dict[int, Explanation])


@dataclass(frozen=True)
class _Event:
    """The `rank`th most telling of its kind for a patient, at (dataset, file, start, end)."""

    outcome: Outcome
    kind: ExampleKind
    patient: str
    rank: int
    place: tuple[str, str, float, float]


@dataclass(frozen=True)
class _Choice:
    """The window that shows an event; `row` is in the window table."""

    outcome: Outcome
    kind: ExampleKind
    row: int
    score: float


def with_examples(
    results: Results,
    outcomes: Sequence[Outcome],
    windows: CohortWindows,
    folder: ResultFolder,
    progress: Progress,
) -> Results:
    """`results` with the EEG of misses, false alarms and catches, and the alarms explained."""
    reported = [o for o in outcomes if o.results and not o.cell.split.shuffled]
    choices = _peak_windows(_shared_fairly(list(_candidates(results, reported))), windows)
    alarms = [choice for choice in choices if choice.kind != "missed"]
    explanations, notes = _explain_all(alarms, windows, folder, progress)
    examples = tuple(
        _example(choice, windows, explanations[choice.outcome.cell].get(choice.row))
        for choice in choices
    )
    provenance = results.provenance.model_copy(update={"notes": results.provenance.notes + notes})
    return replace(results, examples=examples, provenance=provenance)


def _shared_fairly(events: list[_Event]) -> list[_Event]:
    """As many of `events` as there is room for, in an order that stays balanced if it is cut short.

    Cells take turns; within one, so do the kinds, and then the patients who have the fewest. A
    seizure that is already shown waits until the end, since all models can share its EEG.
    """
    taken: Counter[Hashable] = Counter()

    def need(event: _Event) -> tuple[float, ...]:
        return (
            event.kind == "missed" and taken[event.place] > 0,
            taken[event.outcome],
            # Catches say less than errors, and get half as many turns.
            (taken[event.outcome, event.kind] + 1) * (2 if event.kind == "caught" else 1),
            event.rank,
            taken[event.patient],
        )

    left = list(events)
    chosen: list[_Event] = []
    while left and len(chosen) < _MOST_EXAMPLES:
        chosen.append(event := left.pop(min(range(len(left)), key=lambda n: need(left[n]))))
        taken.update([event.place, event.outcome, (event.outcome, event.kind), event.patient])
    return chosen


def _candidates(results: Results, outcomes: Sequence[Outcome]) -> Iterator[_Event]:
    """All misses, each patient's worst false alarms, and one catch for each model and patient."""
    alarms = results.alarms.sort_values("peak_score", ascending=False, kind="stable")
    seizures = results.seizures.rename(columns={"onset": "start"})
    seizures = seizures.sort_values("peak_score", kind="stable")
    caught = seizures[seizures["status"] == "caught"].iloc[::-1]
    # Each explanation costs the fit of a fold, and within patients there are many folds.
    caught = caught.sort_values("cv", key=lambda cv: cv == "within-patient", kind="stable")
    kinds: list[tuple[ExampleKind, pd.DataFrame, int]] = [
        ("missed", seizures[seizures["status"] == "missed"], _MOST_EXAMPLES),
        ("false-alarm", alarms[~alarms["true_alarm"]], _FALSE_ALARMS_OF_A_PATIENT),
        ("caught", caught.drop_duplicates(["model", "patient"]), 1),
    ]
    cells = {(outcome.cell.model.name, outcome.cell.split.cv): outcome for outcome in outcomes}
    for kind, events, most in kinds:
        ranked = events.assign(rank=events.groupby(["model", "cv", "patient"]).cumcount())
        for row in ranked[ranked["rank"] < most].to_dict("records"):
            place = row["dataset"], row["file"], row["start"], row["end"]
            yield _Event(cells[row["model"], row["cv"]], kind, row["patient"], row["rank"], place)


def _peak_windows(events: list[_Event], windows: CohortWindows) -> list[_Choice]:
    """The highest-scoring window of each of `events` that has one, in their order."""
    choices = {}
    for outcome in dict.fromkeys(event.outcome for event in events):
        scored = outcome.predictions(windows).dropna(subset="score")
        for event in (event for event in events if event.outcome is outcome):
            dataset, file, start, end = event.place
            inside = scored[
                (scored["dataset"] == dataset)
                & (scored["file"] == file)
                & (scored["end"] > start)
                & (scored["start"] < end)
            ]
            if event.kind != "false-alarm" and inside["label"].any():
                inside = inside[inside["label"] == 1]
            if len(inside):
                row = int(inside.index[int(inside["judged"].argmax())])
                choices[event] = _Choice(outcome, event.kind, row, float(inside["score"].loc[row]))
    return [choices[event] for event in events if event in choices]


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
    trace_start, trace = source.trace(int(row["place"]), _MARGIN_S)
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
