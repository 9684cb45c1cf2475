"""How each figure is named and written, and what it needs in order to be defined."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import pandas as pd

from eegclf.evaluation import LEAST_WINDOWS, RATES
from eegclf.report._rows import Row
from eegclf.report._text import amount, decimal, percent, seconds

_WINDOWS = f"{LEAST_WINDOWS} scored windows of each class in a patient"
_CONTINUOUS = "continuous scored EEG (clips and excerpts do not count)"
_SEIZURE = "a scored seizure"
_ALARM = "an alarm"
_EITHER = "a scored seizure or an alarm"
_TWO_PLACES = partial(decimal, places=2)


@dataclass(frozen=True)
class Measure:
    """A figure. It is defined given its `condition` and, if so marked, `continuous` EEG."""

    label: str
    write: Callable[[float], str]
    condition: str
    continuous: bool = False

    def needs(self, row: Row) -> str:
        """What the row of a patient or of a summary lacks, where this figure is empty."""
        no_rate = pd.isna(getattr(row, "false_alarms_per_day", 0))
        return _CONTINUOUS if self.continuous and no_rate else self.condition


_event_measure = partial(Measure, continuous=True)

MEASURES = {
    "auc": Measure("ROC AUC", decimal, _WINDOWS),
    "average_precision": Measure("Average precision", decimal, _WINDOWS),
    "sensitivity": Measure("Window sensitivity", percent, _WINDOWS),
    "specificity": Measure("Window specificity", percent, _WINDOWS),
    "balanced_accuracy": Measure("Balanced accuracy", percent, _WINDOWS),
    "event_sensitivity": Measure("Seizures caught", percent, _SEIZURE),
    "false_alarms_per_day": _event_measure("False alarms a day", amount, _CONTINUOUS),
    "latency_s": _event_measure("Latency", seconds, "a caught seizure"),
    "time_in_alarm": _event_measure("Time in alarm", percent, _CONTINUOUS),
    "event_precision": _event_measure("Event precision", percent, _ALARM),
    "event_f1": _event_measure("Event F1", _TWO_PLACES, _EITHER),
    "sample_sensitivity": _event_measure("Sample sensitivity", percent, _SEIZURE),
    "sample_precision": _event_measure("Sample precision", percent, _ALARM),
    "sample_f1": _event_measure("Sample F1", _TWO_PLACES, _EITHER),
    **{
        f"sensitivity_at_{rate}": _event_measure(f"Caught at {rate} a day", percent, _SEIZURE)
        for rate in RATES
    },
}


def empty_figures(table: Iterable[Row], names: Iterable[str]) -> dict[str, list[str]]:
    """The labels of the figures that some row lacks, by what they need."""
    labels: dict[str, dict[str, None]] = {}
    for name, row in product(names, table):
        if pd.isna(getattr(row, name)):
            labels.setdefault(MEASURES[name].needs(row), {})[MEASURES[name].label] = None
    return {needs: list(own) for needs, own in labels.items()}
