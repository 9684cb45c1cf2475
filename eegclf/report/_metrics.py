"""How each metric is named and written, what it needs, and when it marks a failure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from eegclf._core.messages import count
from eegclf._core.metrics import LEAST_WINDOWS, RATES
from eegclf.report._formatting import Row, decimal, percent, rate, seconds
from eegclf.results import Provenance
from eegclf.viz._selection import METRIC_LABELS

FAILING_AUC = 0.8
FAILING_FALSE_ALARMS = 24

_WINDOWS = f"{LEAST_WINDOWS} scored windows of each class in a patient"
_CONTINUOUS = "continuous scored EEG (clips and excerpts do not count)"
_SEIZURE = "a scored seizure"
_LONG_SEIZURE = "a seizure in continuous EEG (clips and excerpts do not count)"
_ALARM = "an alarm"
_EITHER = "a scored seizure or an alarm"
_FINE_PERCENT: Callable[[float], str] = partial(percent, places=2)
_LABELS = METRIC_LABELS | {"event_sensitivity": "Seizures caught", "latency_s": "Latency"}


@dataclass(frozen=True)
class ShownMetric:
    """A metric as shown. It is defined given its `condition` and, if marked, `continuous` EEG."""

    label: str
    write: Callable[[float], str]
    condition: str
    continuous: bool = False

    def needs(self, row: Row) -> str:
        """What the row of a patient or of a summary lacks, where this metric is empty."""
        no_rate = pd.isna(getattr(row, "false_alarms_per_day", 0))
        if self.continuous and no_rate:
            return _CONTINUOUS
        # Sample sensitivity is defined given any seizure outside clips and excerpts.
        cut_out = pd.isna(getattr(row, "sample_sensitivity", 0)) and (
            row.seizures or row.false_alarms
        )
        return _LONG_SEIZURE if self.continuous and cut_out else self.condition


METRICS = {
    name: ShownMetric(_LABELS[name], write, condition, continuous)
    for name, write, condition, continuous in [
        ("auc", decimal, _WINDOWS, False),
        ("average_precision", decimal, _WINDOWS, False),
        ("sensitivity", percent, _WINDOWS, False),
        ("specificity", _FINE_PERCENT, _WINDOWS, False),
        ("balanced_accuracy", percent, _WINDOWS, False),
        ("accuracy", percent, "a scored window", False),
        ("event_sensitivity", percent, _SEIZURE, False),
        ("false_alarms_per_day", rate, _CONTINUOUS, True),
        ("latency_s", seconds, "a caught seizure", True),
        ("time_in_alarm", _FINE_PERCENT, _CONTINUOUS, True),
        ("event_precision", percent, _ALARM, True),
        ("event_f1", decimal, _EITHER, True),
        ("sample_sensitivity", percent, _SEIZURE, True),
        ("sample_precision", percent, _ALARM, True),
        ("sample_f1", decimal, _EITHER, True),
        *((f"sensitivity_at_{each}", percent, _SEIZURE, True) for each in RATES),
    ]
}


def metrics_of(run: Provenance) -> dict[str, ShownMetric]:
    """`METRICS`, with the macro figures and each class's own if the run has many classes."""
    if not run.classes:
        return METRICS
    two = f"two classes of {LEAST_WINDOWS} scored windows in a patient"
    enough = f"{LEAST_WINDOWS} scored windows of the class in a patient"
    return METRICS | {
        "auc": replace(METRICS["auc"], label="Macro AUC", condition=two),
        "balanced_accuracy": ShownMetric("Macro recall", percent, two),
        **{
            f"{metric}_{name}": ShownMetric(f"{label} of {name}", write, condition)
            for metric, label, write, condition in [
                ("recall", "Recall", percent, enough),
                ("auc", "AUC", decimal, f"{enough}, and as many of other classes"),
            ]
            for name in run.classes
        },
    }


def defined(names: Iterable[str], table: list[Row]) -> list[str]:
    """Those of the metrics `names` that some row has."""
    return [name for name in names if any(pd.notna(getattr(row, name, None)) for row in table)]


def missing_metrics(
    table: list[Row], names: Iterable[str], metrics: Mapping[str, ShownMetric]
) -> dict[str, list[str]]:
    """The labels of the metrics that some row lacks, by what they need."""
    labels: dict[str, dict[str, None]] = {}
    for name, row in product(names, table):
        if pd.isna(getattr(row, name)):
            labels.setdefault(metrics[name].needs(row), {})[metrics[name].label] = None
    return {needs: list(own) for needs, own in labels.items()}


def faults(patient: Row) -> dict[str, str]:
    """The metrics by which a detector fails on a patient, in words. An empty one is no fault."""
    if not hasattr(patient, "detected"):  # Many classes: no bar is agreed for those.
        return {}
    found = {}
    if patient.detected < patient.seizures / 2:
        found["event_sensitivity"] = (
            f"caught {count(patient.detected)} of {count(patient.seizures)}"
        )
    most = np.fmax(FAILING_FALSE_ALARMS, 2 * patient.false_alarms_target)
    if patient.false_alarms_per_day > most:
        found["false_alarms_per_day"] = f"{rate(patient.false_alarms_per_day)} false alarms a day"
    if patient.auc < FAILING_AUC:
        found["auc"] = f"AUC {decimal(patient.auc)}"
    if patient.specificity < 0.5:
        found["specificity"] = f"flags {percent(1 - patient.specificity)} of other EEG"
    return found
