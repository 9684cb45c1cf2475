"""The tables of a run or a study for a paper, in the report's words and precision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from eegclf._core.messages import count
from eegclf._core.metrics import LEAST_WINDOWS
from eegclf.report._cohort import Totals, describe_cohort
from eegclf.report._formatting import Row, decimal, probability, rows, signed
from eegclf.report._markup import TextTable
from eegclf.report._metrics import ShownMetric, defined, metrics_of
from eegclf.results import Results, Study
from eegclf.results._study import shared_patients
from eegclf.viz._ablation import SETTING_LABELS, compared_text, setting_text, study_axes
from eegclf.viz._selection import METRIC_LABELS, hardest_first, scheme_title, schemes

ShownMetrics = Mapping[str, ShownMetric]
Columns = dict[str, Callable[[Row], str]]

_EMPTY = "–"
_MEANS = "Means over patients, with 95% confidence intervals in brackets."
_TESTS = (
    "Mean of A minus B over the patients who have both, with its 95% confidence interval. p is "
    "from Wilcoxon's two-sided signed-rank test, before and after Holm's correction."
)
_OF_WINDOWS = ("auc", "sensitivity", "specificity")
_OF_CLASSES = ("auc", "balanced_accuracy", "accuracy")
_OF_EVENTS = ("event_sensitivity", "false_alarms_per_day", "event_f1", "latency_s")
_CELL: Columns = {"Scheme": lambda row: scheme_title(row.cv), "Model": lambda row: row.model}
_CAUGHT: Columns = {
    "Seizures caught": lambda row: f"{count(row.detected)} of {count(row.seizures)}"
}


def run_tables(results: Results) -> Iterator[TextTable]:
    """The cohort, the means, each patient, and the tests. Some may have no rows."""
    metrics, classes = _metrics(results), results.provenance.classes
    summaries = _by_scheme(results.summary)
    of_windows = _OF_CLASSES if classes else _OF_WINDOWS
    yield _cohort("cohort", results)
    patients: Columns = {"Patients": lambda row: count(row.auc_patients)}
    columns = patients | _means(metrics, of_windows, summaries)
    yield _table("summary", f"Classification of windows. {_MEANS}", summaries, _CELL, columns)
    if classes:
        yield _classes(summaries, classes, metrics)
    elif columns := _means(metrics, _OF_EVENTS, summaries):
        caption = f"Detection of seizures. {_MEANS} Scored seizures are summed over patients."
        yield _table("events", caption, summaries, _CELL, _CAUGHT | columns)
    for cv in schemes(results):
        own = rows(results.patients[results.patients["cv"] == cv])
        columns = _values(metrics, of_windows, own)
        if not classes:
            columns |= _CAUGHT | _values(metrics, ["false_alarms_per_day", "latency_s"], own)
        names = {"Model": _CELL["Model"], "Patient": lambda row: row.patient}
        yield _table(f"patients-{cv}", f"{scheme_title(cv)}: each patient.", own, names, columns)
    yield from _subgroups(results, metrics)
    pair: Columns = {"A": lambda row: row.model_a, "B": lambda row: row.model_b}
    yield _tests("comparisons", "models", results.comparisons, pair, metrics)
    shuffled: Columns = {
        "Patients": lambda row: count(row.patients),
        "ROC AUC": lambda row: _written(row.auc, decimal),
        "With shuffled windows": lambda row: _written(row.shuffled_auc, decimal),
    }
    caption = "Leakage audit: the mean AUC, and what folds of shuffled windows would claim."
    yield _table("leakage", caption, _by_scheme(results.leakage), _CELL, shuffled)


def study_tables(study: Study) -> Iterator[TextTable]:
    """Each cohort, the means of each arm, and the tests between arms."""
    metrics = {name: shown for arm in study.values() for name, shown in _metrics(arm).items()}
    cohorts = rows(study.arms.drop_duplicates("cohort"))
    for number, arm in enumerate(cohorts, 1):
        table = _cohort(f"cohort-{number}" if len(cohorts) > 1 else "cohort", study[arm.part])
        yield replace(
            table, caption=f"{table.caption} The windows are those of the arm {arm.part}."
        )
    summaries = _by_scheme(study.summary.sort_values("model", kind="stable"))
    settings = {SETTING_LABELS[axis]: _setting(axis) for axis in study_axes(study)}
    if "train_windows" in study.summary:
        settings[SETTING_LABELS["train_windows"]] = lambda row: _written(row.train_windows, count)
    columns: Columns = {"Patients": lambda row: count(row.auc_patients)}
    columns |= _CAUGHT if "detected" in study.summary else {}
    rated = defined(["false_alarms_per_day"], summaries)
    columns |= _means(metrics, ["auc", *(_OF_EVENTS[:3] if rated else _OF_CLASSES[1:2])], summaries)
    caption = f"The arms of the study, on {shared_patients(study)}. {_MEANS}"
    yield _table("ablation", caption, summaries, _CELL | settings, columns)
    for number, (name, run) in enumerate(study.items(), 1):
        for table in _subgroups(run, metrics):
            yield replace(table, name=f"subgroups-{number}", caption=f"Arm {name}. {table.caption}")
    pair: Columns = {
        "A": lambda row: compared_text(row.axis, row.a),
        "B": lambda row: compared_text(row.axis, row.b),
    }
    for axis, tests in study.comparisons.groupby("axis", sort=False):
        held = {SETTING_LABELS[name]: _setting(name) for name in study.axes if name != axis}
        names = {"Model": _CELL["Model"], **held, **pair}
        between = f"values of {SETTING_LABELS[str(axis)].lower()}"
        yield _tests(f"comparisons-{axis}", between, tests, names, metrics)


def _subgroups(results: Results, metrics: ShownMetrics) -> Iterator[TextTable]:
    if not (body := _by_scheme(results.subgroups)):
        return
    classes = results.provenance.classes
    names: Columns = _CELL | {"By": lambda row: row.by, "Group": lambda row: row.group}
    wanted = _OF_CLASSES[:2] if classes else (*_OF_EVENTS[:2], "auc")
    sizes = [f"{name}_patients" for name in wanted]
    columns: Columns = {"Patients": lambda row: count(max(getattr(row, name) for name in sizes))}
    columns |= ({} if classes else _CAUGHT) | _means(metrics, wanted, body)
    caption = f"Subgroups. {_MEANS} A group with one patient is too small for an interval."
    yield _table("subgroups", caption, body, names, columns)


def _metrics(results: Results) -> ShownMetrics:
    """The report's "seizures caught" is a share; here it is the count beside that share."""
    metrics, name = metrics_of(results.provenance), "event_sensitivity"
    return metrics | {name: replace(metrics[name], label=METRIC_LABELS[name])}


def _table(name: str, caption: str, body: list[Row], names: Columns, numbers: Columns) -> TextTable:
    columns = names | numbers
    cells = [[write(row) for write in columns.values()] for row in body]
    if any(_EMPTY in row[len(names) :] for row in cells):
        caption += " A dash marks a figure that the data leave undefined."
    return TextTable(name, caption, list(columns), cells, len(names))


def _by_scheme(table: pd.DataFrame) -> list[Row]:
    body = rows(table)
    order = hardest_first(row.cv for row in body)
    return sorted(body, key=lambda row: order.index(row.cv))


def _setting(name: str) -> Callable[[Row], str]:
    return lambda row: setting_text(getattr(row, name))


def _written(value: float, write: Callable[[float], str]) -> str:
    return _EMPTY if pd.isna(value) else write(value)


def _interval(value: float, low: float, high: float, write: Callable[[float], str]) -> str:
    return _written(value, write) + ("" if pd.isna(low) else f" ({write(low)} to {write(high)})")


def _mean(row: Row, name: str, metrics: ShownMetrics) -> str:
    value, low, high = (getattr(row, name + end) for end in ("", "_low", "_high"))
    return _interval(value, low, high, metrics[name].write)


def _means(metrics: ShownMetrics, names: Sequence[str], body: list[Row]) -> Columns:
    return {metrics[n].label: partial(_mean, name=n, metrics=metrics) for n in defined(names, body)}


def _values(metrics: ShownMetrics, names: Sequence[str], body: list[Row]) -> Columns:
    def column(name: str) -> Callable[[Row], str]:
        return lambda row: _written(getattr(row, name), metrics[name].write)

    return {metrics[name].label: column(name) for name in defined(names, body)}


def _classes(summaries: list[Row], classes: Sequence[str], metrics: ShownMetrics) -> TextTable:
    numbers: Columns = {
        "Patients": lambda own: count(getattr(own[0], f"recall_{own[1]}_patients")),
        "AUC against the rest": lambda own: _mean(own[0], f"auc_{own[1]}", metrics),
        "Recall": lambda own: _mean(own[0], f"recall_{own[1]}", metrics),
    }
    names: Columns = {
        "Scheme": lambda own: scheme_title(own[0].cv),
        "Model": lambda own: own[0].model,
        "Class": lambda own: own[1],
    }
    body = [(row, name) for row in summaries for name in classes]
    caption = f"Each class, in the patients with {LEAST_WINDOWS} scored windows of it. {_MEANS}"
    return _table("classes", caption, body, names, numbers)


def _tests(
    name: str, between: str, tests: pd.DataFrame, pair: Columns, metrics: ShownMetrics
) -> TextTable:
    def difference(row: Row) -> str:
        write = metrics[row.figure].write
        return _interval(row.difference, row.low, row.high, lambda value: signed(value, write))

    names = {"Scheme": _CELL["Scheme"], "Metric": lambda row: metrics[row.figure].label, **pair}
    numbers: Columns = {
        "Patients": lambda row: count(row.patients),
        "A − B": difference,
        "p": lambda row: _written(row.p, probability),
        "p (Holm)": lambda row: _written(row.p_holm, probability),
    }
    body = [row for row in _by_scheme(tests) if row.patients]
    return _table(name, f"Paired differences between {between}. {_TESTS}", body, names, numbers)


def _cohort(name: str, results: Results) -> TextTable:
    cohort = describe_cohort(results)
    body: list[tuple[str, Totals]] = [(p, cohort.patients[p]) for p in cohort.tested]
    numbers: Columns = {
        "Recordings": lambda own: count(own[1].recordings),
        "Hours": lambda own: decimal(own[1].hours, 2),
        **({"Seizures": lambda own: count(own[1].seizures)} if cohort.total.seizures else {}),
        "Windows": lambda own: count(own[1].windows),
        "Seizure windows": lambda own: count(own[1].seizure_windows),
    }
    body.append(("All", cohort.test_side))
    return _table(name, "The tested patients.", body, {"Patient": lambda own: own[0]}, numbers)
