"""`eegclf detect`."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from math import isfinite
from operator import contains
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from eegclf._core.messages import count, elapsed, first_few, kind_of, one_line, some
from eegclf.cli import _options as flags
from eegclf.cli._console import importing, note, print_table, progress_bars, say

if TYPE_CHECKING:
    from eegclf.alarms._record import Record
    from eegclf.detector._job import DetectionJob

_MOST_ALARMS_SHOWN, _MOST_GROUPS_SHOWN = 40, 20
_DILUTED = "Over a tenth of the time is gaps or was not scored, so alarms there are unknown."


def detect(
    paths: flags.ModelAndData,
    *,
    out: Annotated[
        Path,
        Option(metavar="DIR", help="A new folder for the tables, or this command's earlier one."),
    ],
    watch: Annotated[
        bool, Option("--watch", help="Follow growing and new files until Ctrl-C.")
    ] = False,
    on_alarm: Annotated[
        str | None,
        Option(metavar="COMMAND", help="Run for each new alarm, which it gets as JSON on stdin."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="Alarm above this score.  [default: the model's]")
    ] = None,
    pairs: flags.Pairs = None,
    trust: flags.Trust = None,
    overwrite: flags.OverwriteDetection = False,
    jobs: flags.Jobs = None,
    skip_bad: flags.SkipBad = False,
    rename: flags.Rename = None,
    unit: flags.Unit = None,
    encoding: flags.Encoding = None,
) -> None:
    """Find seizures in recordings, with the bundled model or one of your own."""
    with importing():
        from eegclf._core.parallel import count_jobs
        from eegclf.detector._batch import run_once
        from eegclf.detector._job import DetectionJob
        from eegclf.recordings import ReadOptions

    model_file, data = flags.split_model(paths)
    renames = flags.parse_renames(rename)
    options = ReadOptions(rename=renames, unit=unit, encoding=encoding, pairs=pairs or ())
    cores = count_jobs(jobs)
    job = DetectionJob(
        data, model_file, out, trust or (), threshold, options, on_alarm, note, overwrite=overwrite
    )
    with job.claimed():
        if watch:
            from eegclf.cli._watch import follow

            _show_model(job, model_file)
            follow(job)
        else:
            with progress_bars() as progress:
                scored = set(run_once(job, cores, progress, skip_bad=skip_bad))
            records = job.store.ordered()
            shown = [
                record for record in records if record.name in scored or job.store.revision == 1
            ]
            _show_model(job, model_file)
            _show_notes(job, shown)
            _show_recordings(shown, len(records))
            show_alarms(records)
    records = list(job.store.records.values())
    if not records:
        return
    if any(record.simulated for record in records):
        made_up = any(record.entry.recording.simulated for record in records)
        say(f"SIMULATED: {'this holds' if made_up else 'the model learned from'} simulated EEG.")
    say(f"Tables: {out}")
    review = shlex.join([str(out), *(["--trust", ",".join(trust)] if trust else [])])
    what = "the EEG behind the alarms" if any(one.alarms for one in records) else "the EEG"
    say(f"Next, look at {what}: eegclf review {review}")


def _show_model(job: "DetectionJob", model_file: Path | None) -> None:
    settings = job.settings
    model = f"{model_file} (from {settings.model})" if model_file else "the bundled one"
    note(f"Model: {model}, which alarms above {settings.rule.threshold:.3g}.")
    for text in settings.model_notes:
        note(text)


def _show_notes(job: "DetectionJob", records: "list[Record]") -> None:
    """Each kind of remark on recordings once, with its files."""
    kinds: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for own in records:
        missing_s = own.duration - own.scored_s
        diluted = own.scored_s > 0 and missing_s > max(0.1 * own.duration, job.settings.window)
        for text in (*own.notes, *[_DILUTED] * diluted):
            if text not in job.settings.model_notes:
                kind = text if kind_of(text) == "remark" else kind_of(text)
                kinds[kind].setdefault(text, []).append(own.name)
    for alike in kinds.values():
        (text, files), *rest = alike.items()
        others = some((file for _, names in rest for file in names), most=2)
        note(f"{some(files, most=2)}: {text}" + f" Likewise {others}." * bool(rest))
    for message in first_few([f"Skipped {problem}" for problem in job.skipped], most=20):
        note(message)


def _show_recordings(records: "list[Record]", total: int) -> None:
    rows = [
        (own.name, f"{own.scored_s / 3600:.2f}", own.windows, own.unusable, len(own.alarms))
        for own in records
    ]
    if rows:
        print_table(("file", "hours scored", "windows", "unusable", "alarms"), rows)
    if total > len(rows):
        say(f"{count(total - len(rows), 'file')} had nothing new to score.")


def show_alarms(records: "list[Record]") -> None:
    """Print the strongest alarms, and the groups of those that look alike."""
    from eegclf.alarms._groups import alarm_groups

    groups = alarm_groups((record.name, record.alarms, record.looks) for record in records)
    alarms = [(file, alarm, group.number) for group in groups for file, alarm in group.members]
    if not alarms:
        scored = any(record.scored_s for record in records)
        say("\nNo alarms." if scored else "\nNothing could be scored.")
        return
    files, shown, numbers = zip(
        *sorted(alarms, key=lambda one: one[1].rank)[:_MOST_ALARMS_SHOWN], strict=True
    )
    patients = [alarm.patient for alarm in shown]
    # A patient whom the file's name shows needs no column.
    obvious = len(set(patients)) == 1 or all(map(contains, files, patients))
    columns: dict[str, Sequence[str]] = {
        "file": files if len(records) > 1 else [],
        "patient": [] if obvious else patients,
        "leading channels": [", ".join(alarm.leading) for alarm in shown],
        "elapsed": [elapsed(alarm.start) for alarm in shown],
        "clock": [alarm.clock for alarm in shown],
        "length": [f"{alarm.end - alarm.start:.0f} s" for alarm in shown],
        "strength": [f"{alarm.strength:.2f}" * isfinite(alarm.strength) for alarm in shown],
        "group": [str(number) for number in numbers] * (len(groups) < len(alarms)),
        "kind": [alarm.kind for alarm in shown] * any(one.kind != "seizure" for one in shown),
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    say(f"\n{count(len(alarms), 'alarm')}, strongest first:")
    text_columns = len(filled.keys() & {"file", "patient", "leading channels"})
    print_table(list(filled), zip(*filled.values(), strict=True), text_columns=text_columns)
    if len(alarms) > len(shown):
        say(f"The tables have {len(alarms) - len(shown):,} weaker ones too.")
    if len(groups) < len(alarms):
        several = len({group.patient for group in groups}) > 1
        alike = [group for group in groups if len(group.members) > 1]
        alone = f", and {len(groups) - len(alike)} alone" * (len(alike) < len(groups))
        say(f"\n{count(len(alike), 'group')} of alarms that look alike{alone}:")
        lines = [f"{f'{g.patient}, ' * several}group {g.number}: {g.description}" for g in alike]
        for line in first_few(lines, most=_MOST_GROUPS_SHOWN):
            say(f"  {one_line(line)}")
