"""The report's subgroups: forest plots and a table for each column and scheme."""

from dataclasses import dataclass
from functools import partial

from eegclf.report._formatting import Row, grouped, rows
from eegclf.results import Results
from eegclf.viz import plot_subgroups
from eegclf.viz._render import to_svg
from eegclf.viz._selection import METRIC_LABELS, schemes
from eegclf.viz._subgroups import subgroup_metrics


@dataclass(frozen=True)
class Subgroups:
    """The groups of one `by` under one scheme: their summaries, and SVG `plots` by metric."""

    by: str
    cv: str
    summaries: list[Row]
    plots: dict[str, str]


def list_subgroups(results: Results) -> list[Subgroups]:
    """Column by column, with the schemes that test on new patients first."""
    return [
        Subgroups(
            by,
            cv,
            [row for row in own if row.cv == cv],
            {
                metric: to_svg(
                    partial(plot_subgroups, results, metric, by=by, cv=cv),
                    f"subgroups-{number}-{cv}-{metric}",
                    label=f"Forest plot: {METRIC_LABELS[metric]} by {by}",
                )
                for metric in subgroup_metrics(results, by, cv)
            },
        )
        for number, (by, own) in enumerate(grouped(rows(results.subgroups), "by").items())
        for cv in schemes(results)
    ]
