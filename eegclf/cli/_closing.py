"""The table that ends a run."""

from collections.abc import Hashable, Mapping, Sequence
from math import isnan
from pathlib import Path
from typing import Any

import pandas as pd

from eegclf._core.messages import count
from eegclf.cli._console import note, print_table, say, show_number
from eegclf.evaluation._excerpts import is_excerpt
from eegclf.evaluation._metrics import rate_caution
from eegclf.experiments._job import describe_failures
from eegclf.results import Results, Study
from eegclf.results._io import REPORT
from eegclf.results._results import fold_notes, is_tested, partly_calibrated
from eegclf.results._study import shared_patients

Row = Mapping[Hashable, Any]


def show_results(results: Results, folder: Path) -> None:
    """Print what was evaluated, each model's means over patients, and where the report is."""
    say(f"\n{_cohort(results)}\n")
    rows = results.summary.to_dict("records")
    if results.provenance.classes:
        _show_classes(rows, results.provenance.classes)
    else:
        _show_detection(rows)
    say("")
    for remark in _remarks(results):
        say(remark)
    for line in describe_failures(results.provenance.failures):
        note(f"Error: {line}")
    say(f"Report: {_shortest(folder / REPORT)}")


def show_study(study: Study, folder: Path) -> None:
    """Print one table of all arms, on the patients whom they share, and where the report is."""
    summary = study.summary
    rated = "false_alarms_per_day" in summary and summary["false_alarms_per_day"].notna().any()
    settings = [*study.axes, *summary.columns.intersection(["train_windows"])]
    header = ["model", "scheme", *settings, "patients", "AUC (95% CI)"]
    rows = [
        [
            *(row["model"], row["cv"]),
            *(f"{v:g}" if isinstance(v, float) else v for v in map(row.get, settings)),
            *(row["auc_patients"], _with_interval(row, "auc", 3)),
            *([show_number(row["false_alarms_per_day"], 1)] if rated else []),
        ]
        for _, own in summary.groupby(["model", "cv"], sort=False)
        for row in own.to_dict("records")
    ]
    say("\nSIMULATED DATA.\n" if any(arm.provenance.simulated for arm in study.values()) else "")
    print_table(
        header + ["false alarms\na day"] * bool(rated), rows, text_columns=2 + len(settings)
    )
    say(f"\nFigures are means over {shared_patients(study)}.")
    for remark in dict.fromkeys(text for arm in study.values() for text in _cautions(arm)):
        say(remark)
    for name, arm in study.items():
        for line in describe_failures(arm.provenance.failures):
            note(f"Error: {name}: {line}")
    say(f"Report: {_shortest(folder / REPORT)}")


def _show_detection(rows: Sequence[Row]) -> None:
    header = ["model", "scheme", "patients", "AUC (95% CI)", "sens.", "spec."]
    windows = [_window_metrics(row, "sensitivity", "specificity") for row in rows]
    print_table(header, windows, text_columns=2)
    if timed := [row for row in rows if not isnan(row["false_alarms_per_day"])]:
        header = ["model", "scheme", "seizures\ncaught", "false alarms a\nday (95% CI)"]
        say("")
        table = [[*header, "asked", "hours"], *map(_event_metrics, timed)]
        filled = [column for column in zip(*table, strict=True) if any(column[1:])]
        names, *cells = zip(*filled, strict=True)
        print_table(names, cells, text_columns=2)


def _show_classes(rows: Sequence[Row], classes: Sequence[str]) -> None:
    header = ["model", "scheme", "patients", "macro AUC (95% CI)", "macro recall"]
    macro = [_window_metrics(row, "balanced_accuracy") for row in rows]
    print_table(header, macro, text_columns=2)
    each = [
        [r["model"], r["cv"], name, *(show_number(r[f"{m}_{name}"], 3) for m in ("auc", "recall"))]
        for r in rows
        for name in classes
    ]
    say("")
    print_table(["model", "scheme", "class", "AUC", "recall"], each, text_columns=3)


def _cohort(results: Results) -> str:
    recordings, provenance, tested = results.recordings, results.provenance, is_tested(results)
    marks = ["SIMULATED DATA. "] * provenance.simulated
    marks += ["Ungrouped, optimistic. "] * (not provenance.grouped)
    size = _size(recordings[tested])
    if not tested.all():
        size = f"Tested on {size}\nTrained on {_size(recordings[~tested])}"
    return "".join(marks) + size


def _size(recordings: pd.DataFrame) -> str:
    return (
        f"{count(recordings['patient'].nunique(), 'patient')}, "
        f"{recordings['windows'].sum():,} windows, "
        f"{recordings['seizure_windows'].sum():,} of them seizure"
    )


def _window_metrics(row: Row, *names: str) -> list[object]:
    rates = [show_number(row[name], 3) for name in names]
    return [row["model"], row["cv"], row["patients"], _with_interval(row, "auc", 3), *rates]


def _event_metrics(row: Row) -> list[object]:
    target = row["false_alarms_target"]
    return [
        row["model"],
        row["cv"],
        f"{row['detected']:.0f}/{row['seizures']:.0f}",
        _with_interval(row, "false_alarms_per_day", 1),
        "" if isnan(target) else f"{target:g}",
        show_number(row["hours"], 1 if row["hours"] >= 1 else 2),
    ]


def _remarks(results: Results) -> list[str]:
    remarks = ["Figures are means over patients, and AUC is of windows.", *_cautions(results)]
    if (results.summary["patients"] < results.patients["patient"].nunique()).any():
        remarks.append("Some patients are left out of a mean; patients.csv says why.")
    if results.provenance.by:
        remarks.append(f"subgroups.csv has the figures by {', '.join(results.provenance.by)}.")
    if "pairs" in results.patients:
        remarks.append("patients.csv has the pairs that were selected for each patient.")
    remarks += [] if results.provenance.classes else _event_remarks(results)
    remarks += [
        f"Leakage audit: {row['model']} ({row['cv']}) has AUC {row['auc']:.3f}, where shuffled "
        f"windows would claim {row['shuffled_auc']:.3f}."
        for row in results.leakage.to_dict("records")
        if row["patients"]
    ]
    return remarks


def _cautions(results: Results) -> list[str]:
    """What the data cannot show, and what the run went without."""
    remarks, excerpts = [], is_excerpt(results.recordings[is_tested(results)])
    if excerpts.any() and not results.provenance.classes:
        some_only = f": that leaves out {excerpts.sum():,} of {len(excerpts):,} recordings"
        remarks.append(
            "Clips and excerpts cannot measure false alarms a day or latency"
            f"{'' if excerpts.all() else some_only}."
        )
    if skipped := len(results.provenance.skipped_files):
        remarks.append(f"Files skipped: {skipped}. The report lists them.")
    if results.provenance.classes:
        remarks += list(fold_notes(results)["note"].unique())
    return remarks


def _event_remarks(results: Results) -> list[str]:
    """What the table of seizures and false alarms, if there is one, does not show."""
    summary = results.summary.dropna(subset="false_alarms_per_day")
    if summary.empty:
        return []
    unscored = summary.groupby("cv", sort=False, observed=True)["unscored_seizures"].max()
    remarks = [
        f"{cv}: {count(int(number), 'more seizure')} lay outside the tested EEG; see seizures.csv."
        for cv, number in unscored.items()
        if number
    ]
    # Schemes that test the same hours share one caution, about the first of them.
    cells = results.patients.groupby(["cv", "model"], sort=False, observed=True)
    for row in summary.round({"hours": 2}).drop_duplicates("hours").to_dict("records"):
        if caution := rate_caution(cells.get_group((row["cv"], row["model"]))):
            remarks.append(f"{row['model']} ({row['cv']}): {caution}")
    remarks += [
        f"{model} ({cv}): the threshold was set as asked in only {n_set} of {n_folds} folds."
        for model, cv, n_set, n_folds in partly_calibrated(results)
    ]
    return remarks + list(fold_notes(results)["note"].unique())


def _with_interval(row: Row, metric: str, digits: int) -> str:
    low, high = (show_number(row[f"{metric}_{end}"], digits) for end in ("low", "high"))
    return show_number(row[metric], digits) + (f" ({low}-{high})" if low else "")


def _shortest(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
