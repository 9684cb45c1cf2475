"""The part of a run that a figure shows: a scheme, some models, and one patient or all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from eegclf._core.checks import check_choice
from eegclf._core.messages import count
from eegclf._core.metrics import RATES
from eegclf.errors import InputError
from eegclf.viz._protocols import ResultsLike

Names = str | Iterable[str] | None

# From the hardest test to the one that flatters most.
_SCHEMES = {
    "transfer": "Transfer",
    "cross-patient": "Across patients",
    "forward": "Forward in time",
    "within-patient": "Within patient",
}

METRIC_LABELS = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "sensitivity": "Window sensitivity",
    "specificity": "Window specificity",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "event_sensitivity": "Event sensitivity",
    "false_alarms_per_day": "False alarms a day",
    "latency_s": "Latency (s)",
    "time_in_alarm": "Time in alarm",
    "event_precision": "Event precision",
    "event_f1": "Event F1",
    "sample_sensitivity": "Sample sensitivity",
    "sample_precision": "Sample precision",
    "sample_f1": "Sample F1",
    **{f"sensitivity_at_{rate}": f"Sensitivity at {rate} a day" for rate in RATES},
}


def scheme_title(cv: str) -> str:
    """A scheme in words."""
    return _SCHEMES.get(cv, cv)


def hardest_first(names: Iterable[str]) -> list[str]:
    """The distinct schemes among `names`, those that test on new patients first."""
    known = list(dict.fromkeys(names))
    return [cv for cv in _SCHEMES if cv in known] + [cv for cv in known if cv not in _SCHEMES]


def schemes(results: ResultsLike) -> list[str]:
    """The run's schemes, those that test on new patients first."""
    return hardest_first(results.summary["cv"])


def model_names(results: ResultsLike) -> list[str]:
    """All models of the run, failed ones too, in the order that gives them their colours."""
    return list(dict.fromkeys([*results.provenance.models, *results.summary["model"]]))


@dataclass(frozen=True, eq=False)
class Selection:
    """Some models under one scheme, for one patient or, with None, for all."""

    results: ResultsLike
    cv: str
    models: list[str]
    patient: str | None

    def rows(self, table: pd.DataFrame, model: str | None = None) -> pd.DataFrame:
        """The rows of a result table that belong to the selection, or to one `model` of it."""
        if table.empty:
            return table
        own = table["model"].isin(self.models if model is None else [model])
        own &= table["cv"] == self.cv
        if self.patient is not None and "patient" in table:
            own &= table["patient"] == self.patient
        return table[own]

    def metrics(self, model: str) -> "pd.Series[Any]":
        """The model's metrics: the patient's own, or the means over patients."""
        table = self.results.summary if self.patient is None else self.results.patients
        return self.rows(table, model).iloc[0]

    def title(self, patients: int = 0, model: str = "") -> str:
        """What is shown, with the cautions that must stay with the figure."""
        run = self.results.provenance
        who = count(patients, "patient" if run.grouped else "group") if patients else ""
        scheme = f"{model}: {scheme_title(self.cv).lower()}" if model else scheme_title(self.cv)
        return ", ".join(filter(None, [scheme, self.patient or who])) + cautions([self.results])


def cautions(runs: Iterable[ResultsLike]) -> str:
    """Such as " (simulated)", or nothing."""
    marks = {
        mark: None
        for run in (results.provenance for results in runs)
        for mark, holds in (
            ("simulated", run.simulated),
            ("excerpts", run.excerpts),
            ("ungrouped", not run.grouped),
        )
        if holds
    }
    return f" ({', '.join(marks)})" if marks else ""


Lack = Callable[[Selection], str]
"""Why a plot has nothing to draw for a selection; "" if it has."""


def select(
    results: ResultsLike, lack: Lack, cv: str | None, models: Names, patient: str | None = None
) -> Selection:
    """What was asked for. Without `cv`, under the hardest scheme that has something to draw."""
    if not isinstance(results, ResultsLike):
        raise InputError(
            f"This plot needs Results, not {type(results).__name__}. "
            "`eegclf.results.read_results` reads them from a result folder."
        )
    if cv is not None:
        check_choice("scheme", cv, schemes(results))
    if patient is not None:
        check_choice("patient", patient, dict.fromkeys(results.patients["patient"]))
    wanted = chosen_models(models, model_names(results))
    reasons = []
    for scheme in schemes(results) if cv is None else [cv]:
        finished = set(results.summary.loc[results.summary["cv"] == scheme, "model"])
        selection = Selection(results, scheme, [m for m in wanted if m in finished], patient)
        if not selection.models:
            reasons.append(f"{', '.join(wanted)} failed under {scheme}, so there are no figures.")
        elif reason := lack(selection):
            reasons.append(reason)
        else:
            return selection
    raise InputError(reasons[0] if reasons else "These results hold no model.")


def chosen_models(models: Names, known: list[str]) -> list[str]:
    """The names in `models`, checked; all `known` ones for None."""
    if models is None:
        return known
    if not (wanted := list(dict.fromkeys([models] if isinstance(models, str) else models))):
        raise InputError(f"`models=` is empty. Choose from: {', '.join(known)}.")
    for name in wanted:
        check_choice("model", name, known)
    return wanted
