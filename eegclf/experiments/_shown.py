"""Inside a fold: the window that shows each seizure and false alarm, and its explanation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf.alarms._explanation import Explanation
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._detector import Detector
from eegclf.detector._explain import explain
from eegclf.evaluation._events import SZCORE
from eegclf.evaluation._metrics import event_tables
from eegclf.results._results import ExampleKind
from eegclf.windows._resampling import resampled

_NEAR_ONSET_S = 10.0
_WINDOW_COLUMNS = ("stay", "offset", "start", "end", "label", "score", "judged", "alarm")


@dataclass(frozen=True)
class ShownWindow:
    """The window at `place` among the fold's test windows, for the event at `start` of `file`.

    `lead` is how long before that window the event's EEG must begin, in seconds.
    """

    kind: ExampleKind
    dataset: str
    file: str
    start: float
    place: int
    lead: float
    explanation: Explanation | None = None


def telling_events(seizures: pd.DataFrame, alarms: pd.DataFrame) -> pd.DataFrame:
    """Seizures and false alarms with their `kind`, the most telling first.

    Patients and kinds take turns. Catches say less than errors, and get half as many.
    """
    true = seizures.rename(columns={"onset": "start", "status": "kind"})
    false = alarms[~alarms["true_alarm"]].assign(kind="false-alarm")
    events = pd.concat([true[true["kind"] != "unscored"], false], ignore_index=True)
    strength = events["peak_score"].where(events["kind"] != "missed", -events["peak_score"])
    events = events.iloc[np.argsort(-strength.to_numpy(float), kind="stable")]
    turn = events.groupby(["patient", "kind"]).cumcount() + 1
    events = events.assign(
        turn=turn * np.where(events["kind"] == "caught", 2, 1),
        order=events["kind"].map({"missed": 0, "false-alarm": 1, "caught": 2}),
    )
    return events.sort_values(["turn", "order"], kind="stable")


def choose_windows(
    test: CohortWindows, scored: pd.DataFrame, merge_gap: float, most: int
) -> list[ShownWindow]:
    """For up to `most` events. `scored` is the table of `test` with its scores and alarms."""
    events = telling_events(*event_tables(scored, test.recordings, test.seizures, merge_gap))
    places = {(one.dataset, one.file): one for one in test.recordings.itertuples()}
    columns = {name: scored[name].to_numpy() for name in _WINDOW_COLUMNS}
    return [
        shown
        for event in events.head(most).itertuples()
        for shown in _window_of(event, places[event.dataset, event.file], columns)
    ]


def _window_of(event: Any, file: Any, windows: Mapping[str, NDArray[Any]]) -> Iterator[ShownWindow]:
    """The strongest window that raised the alarm or, of a miss, the strongest near its onset."""
    shift = windows["offset"] - file.offset
    start, end = windows["start"] + shift, windows["end"] + shift
    early, late = (SZCORE.toleranceStart, SZCORE.toleranceEnd) if event.kind == "caught" else (0, 0)
    near = (windows["stay"] == file.stay) & ~np.isnan(windows["score"])
    near &= (end > event.start - early) & (start < event.end + late)
    if event.kind == "missed":
        near &= start <= max(event.start + _NEAR_ONSET_S, start[near].min(initial=np.inf))
        preferred = shift == 0
    else:
        near &= windows["alarm"]
        preferred = (end > event.start) & (start < event.end)
    if len(rows := np.flatnonzero(near)):
        keys = windows["judged"], windows["label"], preferred
        best = rows[np.lexsort([key[rows] for key in keys])[-1]]
        lead = max(start[best] - event.start, 0) if event.kind == "missed" else 0
        yield ShownWindow(
            event.kind, event.dataset, event.file, event.start, int(best), float(lead)
        )


def explained(
    shown: list[ShownWindow], detector: Detector, test: CohortWindows
) -> list[ShownWindow]:
    """`shown` with explanations: what spoke for an alarm, and what spoke against one in a miss."""
    found = []
    for one in shown:
        [block] = test.signals(np.array([one.place]))
        [window], sfreq = resampled(*block, detector.sfreq, test.window)
        explanation = explain(
            detector.model,
            detector.classifier,
            window,
            sfreq=sfreq,
            pairs=test.pairs,
            training=detector.training,
            threshold=np.inf if one.kind == "missed" else -np.inf,
        )
        found.append(replace(one, explanation=explanation))
    return found
