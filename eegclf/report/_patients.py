"""A page for each patient, model and scheme: its plots, its events, and their EEG."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from eegclf.report._excerpts import ExcerptKey, excerpt_key
from eegclf.report._formatting import Row, grouped, rows
from eegclf.report._plots import (
    DrawnCurve,
    DrawnExplanation,
    DrawnTimeline,
    draw_explanation,
    draw_roc,
    draw_timeline,
    draw_tradeoff,
)
from eegclf.report._schemes import Scheme
from eegclf.results import Example, Results
from eegclf.viz._confusion import class_counts, seizure_counts
from eegclf.viz._curves import mean_roc, mean_tradeoff
from eegclf.viz._timeline import TimeAxis

_KINDS = ("missed", "false-alarm", "caught", "unscored")
_LISTED_FALSE_ALARMS = 10


def encoded(name: str) -> str:
    """A name as it stands in an address."""
    return quote(name, safe="", errors="backslashreplace")


def address(patient: str, model: str, cv: str) -> str:
    """The id of a page. As a link's fragment it needs no script."""
    return f"patient={encoded(patient)}&model={encoded(model)}&scheme={encoded(cv)}"


@dataclass(frozen=True)
class PageEvent:
    """A seizure or a false alarm: a `row` of its table, and its `number` in time among its like.

    `left` and `right` are on the patient's time axis. `example` holds its EEG, if it was kept.
    """

    kind: str
    row: Row
    start: float
    left: float
    right: float
    number: int
    example: Example | None = None

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(frozen=True)
class Card:
    """The EEG of an event. `excerpt` is its place among the report's excerpts.

    `score`, `judged` and `threshold` are NaN where the folder has none.
    """

    event: PageEvent
    example: Example
    excerpt: int
    spans: list[dict[str, Any]]
    score: float
    judged: float
    threshold: float
    reasons: DrawnExplanation | None


@dataclass(frozen=True)
class Page:
    """One patient under one model and scheme. `figures` is None if the model gave no result.

    `false_alarms` are those that are listed, of `n_false_alarms`.
    """

    patient: str
    model: str
    scheme: Scheme
    figures: Row | None
    confusion: pd.DataFrame | None = None
    alarm_confusion: pd.DataFrame | None = None
    timeline: DrawnTimeline | None = None
    roc: DrawnCurve | None = None
    tradeoff: DrawnCurve | None = None
    seizures: list[PageEvent] = field(default_factory=list)
    false_alarms: list[PageEvent] = field(default_factory=list)
    n_false_alarms: int = 0
    cards: list[Card] = field(default_factory=list)


class _Index:
    """A table's rows by the values of some columns, found without a search of the whole table."""

    def __init__(self, table: pd.DataFrame, *keys: str) -> None:
        self._table = table
        by = list(keys) if keys[1:] else keys[0]
        self._rows = {} if table.empty else table.groupby(by, observed=True).indices

    def __getitem__(self, key: Any) -> pd.DataFrame:
        return self._table.iloc[self._rows.get(key, slice(0))]


class PatientPages:
    """Draws the pages one at a time, so that memory holds the plots of only one."""

    def __init__(
        self,
        results: Results,
        models: list[str],
        schemes: list[Scheme],
        excerpts: Mapping[ExcerptKey, int],
    ) -> None:
        cell = ("patient", "model", "cv")
        self._run, self._excerpts = results.provenance, excerpts
        self._cells = list(product(models, schemes))
        self._patients = results.patients["patient"].unique().tolist()
        self._recordings = _Index(results.recordings, "patient")
        self._windows = _Index(results.predictions, "patient")
        self._all_seizures = _Index(results.seizures, "patient")
        self._seizures, self._alarms, self._tradeoff, self._confusion = (
            _Index(table, *cell)
            for table in (results.seizures, results.alarms, results.tradeoff, results.confusion)
        )
        self._thresholds = {
            key: {fold.fold: fold.threshold for fold in own}
            for key, own in grouped(rows(results.folds), "model", "cv").items()
        }
        packed = (example for example in results.examples if excerpt_key(example) in excerpts)
        self._examples = grouped(packed, "patient", "model", "cv", "kind", "dataset")
        self._offsets = {
            (row.dataset, row.file): (getattr(row, "stay", number), getattr(row, "offset", 0.0))
            for number, row in enumerate(rows(results.recordings))
        }

    def __iter__(self) -> Iterator[Page]:
        for patient in self._patients:
            if self._run.classes:
                yield from map(self._with_classes, self._blank_pages(patient))
                continue
            tested = self._windows[patient]
            axis = TimeAxis(self._recordings[patient], tested, self._all_seizures[patient])
            windows = _Index(tested, "model", "cv")
            for page in self._blank_pages(patient):
                yield self._with_events(page, windows[page.model, page.scheme.cv], axis)

    def _blank_pages(self, patient: str) -> Iterator[Page]:
        for model, scheme in self._cells:
            standing = scheme.standings.get(model)
            yield Page(patient, model, scheme, standing.patients.get(patient) if standing else None)

    def _with_classes(self, page: Page) -> Page:
        counts = self._confusion[page.patient, page.model, page.scheme.cv]
        if counts.empty:
            return page
        return replace(page, confusion=class_counts(counts, self._run.classes))

    def _with_events(self, page: Page, windows: pd.DataFrame, axis: TimeAxis) -> Page:
        if page.figures is None or windows.empty:
            return page
        cell = page.patient, page.model, page.scheme.cv
        seizure_table, alarm_table = self._seizures[cell], self._alarms[cell]
        thresholds, metrics = self._thresholds.get(cell[1:], {}), vars(page.figures)
        timeline = axis.timeline(windows, seizure_table, alarm_table, thresholds, self._run.step)
        true = [(row.status, row, row.onset) for row in rows(seizure_table)]
        false = [("false-alarm", row, row.start) for row in rows(alarm_table) if not row.true_alarm]
        seizures, false_alarms = (self._events(page, own, axis) for own in (true, false))
        worst = sorted(false_alarms, key=lambda event: -event.row.peak_score)[:_LISTED_FALSE_ALARMS]
        listed = {event.number for event in worst}
        events = sorted(seizures + false_alarms, key=lambda event: _KINDS.index(event.kind))
        points = self._tradeoff[cell]
        return replace(
            page,
            confusion=seizure_counts(windows),
            alarm_confusion=seizure_counts(windows, "alarm"),
            timeline=draw_timeline(timeline),
            roc=draw_roc(mean_roc([(windows, metrics)], metrics)) if metrics["auc"] >= 0 else None,
            tradeoff=draw_tradeoff(mean_tradeoff([points], metrics)) if len(points) else None,
            seizures=seizures,
            false_alarms=[e for e in false_alarms if e.number in listed or e.example],
            n_false_alarms=len(false_alarms),
            cards=[
                self._card(page, event, event.example, windows, seizures)
                for event in events
                if event.example
            ],
        )

    def _events(
        self, page: Page, found: list[tuple[str, Row, float]], axis: TimeAxis
    ) -> list[PageEvent]:
        """In order of time. `found` has the kind, row and start of each."""
        ends = [axis.place(row.dataset, row.file, [at, row.end]).tolist() for _, row, at in found]
        events = [
            PageEvent(*found[index], ends[index][0], ends[index][1], number)
            for number, index in enumerate(sorted(range(len(found)), key=ends.__getitem__), 1)
        ]
        return [replace(event, example=self._example(page, event)) for event in events]

    def _example(self, page: Page, event: PageEvent) -> Example | None:
        """This model's own example: another's window need not have raised this alarm."""
        key, row = (page.patient, page.model, page.scheme.cv, event.kind), event.row
        own: list[Example] = self._examples.get((*key, row.dataset), [])
        for example in own:
            # In result formats 1 and 2, an example does not name its event.
            overlaps = example.file == row.file and example.start < row.end
            if (example.event is None and overlaps and example.end > event.start) or (
                example.event == (row.file, event.start)
            ):
                return example
        return None

    def _card(
        self,
        page: Page,
        event: PageEvent,
        example: Example,
        windows: pd.DataFrame,
        seizures: list[PageEvent],
    ) -> Card:
        place = example.dataset, example.file
        near = np.flatnonzero(np.abs(windows["start"].to_numpy() - example.start) < 1e-3)
        found = (row for row in rows(windows.iloc[near]) if (row.dataset, row.file) == place)
        window = next(found, None)
        thresholds = self._thresholds.get((page.model, page.scheme.cv), {})
        last = example.trace_start + example.trace.shape[1] / example.sfreq
        spans = [{"kind": "window", "start": example.start, "end": example.end}]
        stay, offset = self._offsets[place]
        for seizure in seizures:
            own_stay, own_offset = self._offsets[seizure.row.dataset, seizure.row.file]
            onset, end = (time + own_offset - offset for time in (seizure.start, seizure.row.end))
            if own_stay == stay and onset < last and end > example.trace_start:
                spans.append({"kind": "seizure", "start": onset, "end": end})
        return Card(
            event,
            example,
            self._excerpts[excerpt_key(example)],
            spans,
            window.score if window else np.nan,
            getattr(window, "judged", np.nan),
            thresholds.get(window.fold, np.nan) if window else np.nan,
            draw_explanation(example.explanation) if example.explanation else None,
        )
