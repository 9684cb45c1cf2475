"""`eegclf inspect`, and its output: JSON, or tables that fit 80 columns."""

from __future__ import annotations

import json
import math
import shutil
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from eegclf._core.messages import count, dated_clock, elapsed, some
from eegclf.cli import _options as flags
from eegclf.cli._console import print_table, progress_bars, say, say_wrapped

if TYPE_CHECKING:
    from eegclf.datasets import Cohort
    from eegclf.datasets._inspection import Inspected, Inspection

    _Named = Sequence[tuple[str, Inspected]]

_MOST_TEXTS = 30
_BESIDE_NAME = 57  # Columns that the widest table needs for all but the file's name.


@flags.with_reading_flags
def inspect(
    data: flags.Data,
    as_json: flags.Json = False,
    quick: Annotated[
        bool, Option("--quick", help="Read only headers and labels, and no signal.")
    ] = False,
    window: Annotated[float, Option(metavar="S", help="Length of the windows counted.")] = 10.0,
    step: flags.Step = None,
    pairs: flags.Pairs = None,
    **reading: Any,
) -> None:
    """Check recordings and their labels before a run."""
    from eegclf.datasets import load_cohort
    from eegclf.datasets._cohort import problems_error
    from eegclf.datasets._inspection import inspect_cohort

    options = flags.cohort_options(pairs=pairs, **reading)
    with progress_bars() as progress:
        # One file is done at once, and a bad one should give its message alone.
        def of_several(task: str, done: int, total: int) -> None:
            if total > 1:
                progress(task, done, total)

        cohort = load_cohort(data, options, progress=of_several)
        inspection = inspect_cohort(
            cohort,
            quick=quick,
            window=window,
            step=window if step is None else step,
            seizure_pattern=options.seizure_pattern,
            progress=of_several,
        )
    if inspection.recordings and as_json:
        say(_json(inspection, cohort))
    elif inspection.recordings:
        _print_tables(inspection, cohort)
    if inspection.problems:
        raise problems_error(inspection.problems)


def _json(inspection: Inspection, cohort: Cohort) -> str:
    """One JSON object. A figure that is undefined, or was not measured, is null."""
    document = {
        "recordings": [_record(item) for item in inspection.recordings],
        "layouts": dict(cohort.layouts),
        "grouped": cohort.grouped,
        "notes": inspection.notes,
        "problems": [asdict(problem) for problem in inspection.problems],
    }
    return json.dumps(document, indent=2, allow_nan=False)


def _print_tables(inspection: Inspection, cohort: Cohort) -> None:
    """Print the details first and the totals last, where a long listing leaves them in view."""
    for dataset, layout in cohort.layouts.items():
        say_wrapped(f"Layout of {dataset}: {layout}")
        say("")
        named = _named([item for item in inspection.recordings if item.entry.dataset == dataset])
        _recordings(named)
        _signals(named)
        _seizures(named)
        _file_notes(named)
    _annotations(inspection.recordings)
    _stays(inspection)
    _patients(inspection.recordings)
    _notes("Notes on the cohort", inspection.notes)
    _totals(inspection.recordings, cohort)


def _named(items: Sequence[Inspected]) -> _Named:
    """Each recording's name in the tables: in a terminal, without folders that it can spare."""
    names = [item.entry.file for item in items]
    short = [name.rpartition("/")[2] for name in names]
    room = shutil.get_terminal_size().columns - _BESIDE_NAME
    crowded = sys.stdout.isatty() and max(map(len, names), default=0) > room
    return list(
        zip(short if crowded and len(set(short)) == len(short) else names, items, strict=True)
    )


def _record(item: Inspected) -> dict[str, object]:
    entry, recording, quality = item.entry, item.entry.recording, item.quality
    onsets = None if entry.seizures is None else [onset for onset, _ in entry.seizures]
    return {
        "file": entry.file,
        "patient": entry.patient,
        "sfreq": recording.sfreq,
        "pairs": recording.pairs,
        "segments": recording.segments,
        "seizures": entry.seizures,
        "unlabelled": entry.unlabelled,
        "windows": item.windows,
        "sd_uv": quality and [_finite(sd) for sd in quality.sd_uv],
        "notes": item.notes,
        "dataset": entry.dataset,
        "session": entry.session,
        "stay": item.stay,
        "start": entry.start and entry.start.isoformat(),
        "seizure_clock_times": onsets and [item.clock_time(onset) for onset in onsets],
        "seizure_windows": item.seizure_windows,
        "flat": quality and quality.flat,
        "clipped": quality and quality.clipped,
        "non_finite": quality and quality.non_finite,
        "mains_hz": quality and _finite(quality.mains_hz),
        "mains_uv": quality and _finite(quality.mains_uv),
        "bandwidth_hz": quality and _finite(quality.bandwidth_hz),
        "duplicate_of": item.duplicate_of,
        "simulated": recording.simulated,
        "annotations": [{"text": t, "count": n, "seizure": sz} for t, n, sz in item.annotations],
    }


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1
) -> None:
    if rows:
        say(title)
        print_table(header, rows, text_columns=text_columns)
        say("")


def _recordings(named: _Named) -> None:
    rows = [
        (
            name,
            item.entry.patient,
            elapsed(round(item.recorded)),
            f"{item.entry.recording.sfreq:g}",
            len(item.entry.recording.pairs),
            len(item.entry.recording.segments) - 1,
            item.windows,
            "unknown" if item.entry.seizures is None else len(item.seizures),
        )
        for name, item in named
    ]
    header = ("file", "patient", "length", "Hz", "pairs", "gaps", "windows", "seizures")
    _section("Recordings", header, rows, text_columns=2)


def _signals(named: _Named) -> None:
    rows = []
    for name, item in named:
        if (quality := item.quality) is None:
            continue
        spreads = [sd for sd in quality.sd_uv if math.isfinite(sd)]
        hum = quality.mains_hz and f"{quality.mains_uv:.0f} @ {quality.mains_hz:.0f} Hz"
        rows.append(
            (
                name,
                f"{statistics.median(spreads):.0f}" if spreads else "-",
                f"{quality.bandwidth_hz:.0f}" if _finite(quality.bandwidth_hz) else "-",
                hum or "-",
                *(len(bad) or "-" for bad in (quality.flat, quality.clipped, quality.non_finite)),
            )
        )
    header = ("file", "SD µV", "band Hz", "mains µV", "flat", "clipped", "NaN")
    _section("Signal (median SD, usable bandwidth, mains, faulty pairs)", header, rows)


def _seizures(named: _Named) -> None:
    rows = [
        (
            name,
            elapsed(round(onset)),
            elapsed(round(end)),
            f"{end - onset:.0f}",
            item.clock_time(onset) or "-",
        )
        for name, item in named
        for onset, end in item.seizures
    ]
    _section("Seizures", ("file", "onset", "end", "seconds", "clock time"), rows)


def _annotations(items: Sequence[Inspected]) -> None:
    texts: Counter[tuple[bool, str]] = Counter()
    for text, number, seizure in (found for item in items for found in item.annotations):
        texts[seizure, text] += number
    ordered = sorted(texts, key=lambda key: (not key[0], -texts[key], key[1]))
    # repr keeps a text's control characters away from the terminal.
    rows = [(repr(t[:50]), "yes" if sz else "no", texts[sz, t]) for sz, t in ordered[:_MOST_TEXTS]]
    part = f" ({_MOST_TEXTS} of {len(texts)}; --json has all)" if len(texts) > _MOST_TEXTS else ""
    _section(f"Annotation texts{part}", ("text", "seizure", "count"), rows, text_columns=2)


def _stays(inspection: Inspection) -> None:
    rows = [
        (
            stay.patient,
            dated_clock(stay.starts[0], 0),
            len(stay.members),
            elapsed(round(stay.segments[-1][1])),
            len(stay.segments) - 1,
            elapsed(round(sum(b[0] - a[1] for a, b in pairwise(stay.segments)))),
        )
        for stay in inspection.stays
        if len(stay.members) > 1 and stay.starts[0]
    ]
    header = ("patient", "from", "files", "length", "gaps", "in gaps")
    _section("Stays (files that are read on one clock)", header, rows, text_columns=2)


def _patients(items: Sequence[Inspected]) -> None:
    by_patient: dict[str, list[Inspected]] = defaultdict(list)
    for item in items:
        by_patient[item.entry.patient].append(item)
    rows = [
        (
            patient,
            len(its),
            len({item.entry.session for item in its}),
            f"{sum(item.labelled for item in its) / 3600:.2f}",
            sum(len(item.seizures) for item in its),
            sum(item.windows for item in its),
            sum(item.seizure_windows or 0 for item in its),
        )
        for patient, its in sorted(by_patient.items())
    ]
    header = ("patient", "files", "sessions", "hours", "seizures", "windows", "seizure windows")
    _section("Patients", header, rows if len(items) > 1 else [])


def _file_notes(named: _Named) -> None:
    files: dict[str, list[str]] = defaultdict(list)
    for name, item in named:
        for note in item.notes:
            files[note].append(name)
    _notes("Notes on files", [f"{some(names, most=3)}: {note}" for note, names in files.items()])


def _notes(title: str, notes: Sequence[str]) -> None:
    if notes:
        say(title)
        for note in notes:
            say_wrapped(f"- {note}", indent="  ")
        say("")


def _totals(items: Sequence[Inspected], cohort: Cohort) -> None:
    from eegclf.recordings._stay import UNGROUPED

    patients = {item.entry.patient for item in items}
    named = count(len(patients - {UNGROUPED}), "patient")
    if UNGROUPED not in patients:
        who = named
    else:
        who = f"{named} and unknown ones" if len(patients) > 1 else "unknown patients"
    seizures = sum(len(item.seizures) for item in items)
    say_wrapped(
        f"{count(len(items), 'recording')} of {who}: "
        f"{sum(item.labelled for item in items) / 3600:.2f} hours, {count(seizures, 'seizure')}, "
        f"{count(sum(item.windows for item in items), 'window')} "
        f"({sum(item.seizure_windows or 0 for item in items):,} seizure)."
        + (" Includes simulated EEG." if cohort.simulated else "")
    )
