"""A study's page: each metric against each setting, and the paired tests between its arms."""

from dataclasses import dataclass
from functools import partial

from eegclf._core.messages import count
from eegclf.evaluation._statistics import SIGNIFICANCE, fewest_patients
from eegclf.report._formatting import Row, decimal, grouped, rows
from eegclf.report._metrics import defined
from eegclf.report._schemes import Difference
from eegclf.results import Study
from eegclf.viz import plot_ablation
from eegclf.viz._ablation import (
    SETTING_LABELS,
    ablation_metrics,
    compared_text,
    setting_text,
    study_axes,
)
from eegclf.viz._render import to_svg
from eegclf.viz._selection import METRIC_LABELS, hardest_first

_RANKING = {"event_f1": "event F1", "auc": "AUC"}


@dataclass(frozen=True)
class StudyScheme:
    """One scheme: its means by arm and model, SVG `plots` by axis, and tests by axis and metric.

    `verdicts` says, for each model, which arm is better.
    """

    cv: str
    verdicts: dict[str, str]
    summaries: list[Row]
    plots: dict[str, list[str]]
    comparisons: dict[str, dict[str, list[Difference]]]


def list_study_schemes(study: Study) -> list[StudyScheme]:
    """The schemes, those that test on new patients first."""
    summaries, tests = (grouped(rows(table), "cv") for table in (study.summary, study.comparisons))
    return [
        StudyScheme(
            cv,
            {
                model: _verdict(study, own, [test for test in tests[cv] if test.model == model])
                for model, own in grouped(summaries[cv], "model").items()
            },
            [row for own in grouped(summaries[cv], "model").values() for row in own],
            {axis: _plots(study, cv, axis, f"plot-{number}-{axis}") for axis in study_axes(study)},
            {
                axis: grouped((_difference(test, study.axes) for test in own), "test.figure")
                for axis, own in grouped(tests[cv], "axis").items()
            },
        )
        for number, cv in enumerate(hardest_first(summaries))
    ]


def _verdict(study: Study, arms: list[Row], tests: list[Row]) -> str:
    """Which of one model's arms is first in each cohort, and whether its lead is significant."""
    cohorts = list(grouped(arms, "cohort").values())
    if len(cohorts) == len(arms):
        return (
            f"{_first_arm(study, arms, None)} Cohorts share no patients, so no test compares them."
        )
    return " ".join(_first_arm(study, own, tests) for own in cohorts)


def _first_arm(study: Study, arms: list[Row], tests: list[Row] | None) -> str:
    shared = (name for name in _RANKING if all(defined([name], [arm]) for arm in arms))
    if (metric := next(shared, None)) is None:
        return "Not every arm has a figure, so none is first."
    best, *others = sorted(arms, key=lambda arm: -getattr(arm, metric))
    value, figure = getattr(best, metric), f"mean {_RANKING[metric]}"
    if not others:
        return f"Only {best.part} has a {figure}: {decimal(value)}."
    if tied := [arm.part for arm in others if decimal(getattr(arm, metric)) == decimal(value)]:
        names = ", ".join([best.part, *tied])
        return f"No arm is best: {names} share the highest {figure}, {decimal(value)}."
    rest = f"{decimal(getattr(others[0], metric))} for {others[0].part}"
    said = f"{best.part} is first by {figure}, with {decimal(value)} against {rest}"
    if tests is None:
        return f"{said}."
    own = [test for test in tests if test.figure == metric and _involves(study, test, best)]
    pairs = [_difference(test, study.axes) for test in own if test.p_holm < SIGNIFICANCE]
    if beaten := [pair.second if pair.value > 0 else pair.first for pair in pairs]:
        return f"{said}, and significantly ahead of {', '.join(beaten)}."
    patients = getattr(best, f"{metric}_patients")
    values = (len(grouped(arms, axis)) for axis in study.axes if axis != "cohort")
    fewest = min((fewest_patients(n * (n - 1) // 2) for n in values if n > 1), default=0)
    if patients < fewest:
        few = count(patients, "patient")
        return f"{said}. With {few} no lead can be significant: that takes at least {fewest}."
    return f"{said}, but not significantly ahead of another arm."


def _involves(study: Study, test: Row, arm: Row) -> bool:
    value = getattr(arm, test.axis)
    held = all(
        getattr(test, name) == getattr(arm, name) for name in study.axes if name != test.axis
    )
    return held and (f"{value:g}" if isinstance(value, float) else str(value)) in (test.a, test.b)


def _plots(study: Study, cv: str, axis: str, name: str) -> list[str]:
    return [
        to_svg(
            partial(plot_ablation, study, metric, axis=axis, cv=cv),
            f"{name}-{metric}",
            label=f"{METRIC_LABELS[metric]} against {SETTING_LABELS[axis].lower()}",
        )
        for metric in ablation_metrics(study, axis, cv)
    ]


def _difference(test: Row, axes: list[str]) -> Difference:
    held = [
        f"{SETTING_LABELS[name].lower()} {setting_text(getattr(test, name))}"
        for name in axes
        if name != test.axis
    ]
    first, second = compared_text(test.axis, test.a), compared_text(test.axis, test.b)
    within = "; ".join([test.model, *held])
    return Difference(first, second, test.difference, test.low, test.high, test, within)
