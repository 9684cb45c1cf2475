"""`eegclf score`."""

import json
import math
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from eegclf._core.messages import elapsed, notes_by_text
from eegclf.cli import _options as flags
from eegclf.cli._console import note, print_table, progress_bars, say, show_number
from eegclf.errors import InputError

_Row = dict[Hashable, Any]

_COUNTS = {"events": "Events", "events_detected": "Detected", "false_alarms": "False alarms"}
_METRICS = {
    "event_sensitivity": "Event sensitivity",
    "event_precision": "Event precision",
    "event_f1": "Event F1",
    "false_alarms_per_day": "False alarms a day",
    "time_in_alarm": "Share of time in alarm",
    "sample_sensitivity": "Sample sensitivity",
    "sample_precision": "Sample precision",
    "sample_f1": "Sample F1",
}
_AGREEMENT = {
    "recordings": "Recordings in both folders",
    "both": "Seizures that both marked",
    "first_only": "Only the first",
    "second_only": "Only the second",
    "unjudged": "In time that the other has not judged",
    "event_f1": "Event F1",
    "alarms": "Alarms that both judged",
    "same": "With the same verdict",
    "kappa": "Cohen's kappa",
}


@flags.with_reading_flags
def score(
    reference: Annotated[
        Path, Argument(metavar="REFERENCE", help="Labelled DATA, or a folder of SzCORE tables.")
    ],
    hypothesis: Annotated[
        Path,
        Argument(
            metavar="HYPOTHESIS_DIR", help="A detector's tables, or a second reader's folder."
        ),
    ],
    as_json: flags.Json = False,
    pairs: flags.Pairs = None,
    skip_bad: flags.SkipBad = False,
    **reading: Any,
) -> None:
    """Score a detector's tables by SzCORE's rules, or compare two reviewed folders."""
    from eegclf.evaluation import score_folders
    from eegclf.evaluation._agreement import are_two_readers

    if are_two_readers(reference, hypothesis):
        if idle := reading.keys() & {"consensus", "patient_pattern"}:
            raise InputError(f"`{min(idle)}=` has no effect on two readers' agreement. Drop it.")
        _print_agreement(reference, hypothesis, as_json=as_json)
        return
    options = flags.cohort_options(pairs=pairs, **reading)
    with progress_bars() as progress:
        scores = score_folders(
            reference, hypothesis, options=options, skip_bad=skip_bad, progress=progress
        )
    # JSON has no NaN, so an undefined metric is None.
    patients, (summary,) = (
        table.astype(object).replace({math.nan: None}).to_dict("records")
        for table in (scores.patients, scores.summary)
    )
    for remark in scores.notes:
        note(remark)
    if as_json:
        say(json.dumps({"patients": patients, "summary": summary, "notes": scores.notes}, indent=2))
        return
    _print_patients(patients)
    say("")
    _print_means(summary)
    for remark in notes_by_text((row["patient"], row["note"]) for row in patients if row["note"]):
        note(remark)


def _print_agreement(first: Path, second: Path, *, as_json: bool) -> None:
    from eegclf.evaluation import compare_readers

    found = compare_readers(first, second)
    summary = {name: None if math.isnan(value) else value for name, value in found.summary.items()}
    differences = found.differences.to_dict("records")
    for remark in found.notes:
        note(remark)
    if as_json:
        content = {"summary": summary, "differences": differences, "notes": found.notes}
        say(json.dumps(content, indent=2))
        return
    say(f"Agreement of two readers: first {first}, second {second}")
    figures = [
        (title, show_number(summary[name], 3 if name in ("event_f1", "kappa") else 0))
        for name, title in _AGREEMENT.items()
    ]
    print_table(("Figure", "Value"), figures)
    say("\nWhere they differ:" if differences else "\nThey differ nowhere.")
    rows = [
        (
            row["file"],
            elapsed(row["start"]),
            f"{row['end'] - row['start']:.0f}",
            row["first"],
            row["second"],
        )
        for row in differences
    ]
    if rows:
        print_table(("File", "Elapsed", "Seconds", "First", "Second"), rows)


def _print_patients(patients: list[_Row]) -> None:
    rows = [
        (
            row["patient"],
            f"{row['hours']:.2f}",
            *(row[name] for name in _COUNTS),
            show_number(row["false_alarms_per_day"], 1),
            _interval(row["false_alarms_low"], row["false_alarms_high"], 1),
            show_number(row["event_f1"], 3),
        )
        for row in patients
    ]
    print_table(("Patient", "Hours", *_COUNTS.values(), "A day", "95% interval", "Event F1"), rows)


def _print_means(summary: _Row) -> None:
    rows = [
        (
            title,
            show_number(summary[name], digits),
            _interval(summary[f"{name}_low"], summary[f"{name}_high"], digits),
            summary[f"{name}_patients"],
        )
        for name, title in _METRICS.items()
        for digits in [1 if name == "false_alarms_per_day" else 3]
    ]
    print_table(("Metric", "Mean", "95% interval", "Patients"), rows)


def _interval(low: float | None, high: float | None, digits: int) -> str:
    return "" if low is None else f"{show_number(low, digits)} to {show_number(high, digits)}"
