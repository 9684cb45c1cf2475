"""A study's page: each metric against each setting, and the paired tests between its arms."""

from dataclasses import dataclass
from functools import partial

from eegclf.report._formatting import Row, grouped, rows
from eegclf.report._summary import Difference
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


@dataclass(frozen=True)
class StudyScheme:
    """One scheme: its means by arm and model, SVG `plots` by axis, and tests by axis and metric."""

    cv: str
    summaries: list[Row]
    plots: dict[str, list[str]]
    comparisons: dict[str, dict[str, list[Difference]]]


def list_study_schemes(study: Study) -> list[StudyScheme]:
    """The schemes, those that test on new patients first."""
    summaries, tests = (grouped(rows(table), "cv") for table in (study.summary, study.comparisons))
    return [
        StudyScheme(
            cv,
            [row for own in grouped(summaries[cv], "model").values() for row in own],
            {axis: _plots(study, cv, axis, f"plot-{number}-{axis}") for axis in study_axes(study)},
            {
                axis: grouped((_difference(test, study.axes) for test in own), "test.figure")
                for axis, own in grouped(tests[cv], "axis").items()
            },
        )
        for number, cv in enumerate(hardest_first(summaries))
    ]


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
