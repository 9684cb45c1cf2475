"""`eegclf detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eegclf.cli._console import note, print_table, progress_bars, say
from eegclf.cli._options import Data, Jobs, Rename, SkipBad, Unit, parse_renames


def detect(
    model_file: Annotated[Path, Argument(metavar="FILE", help="A model file from `eegclf train`.")],
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the tables.")],
    jobs: Jobs = None,
    skip_bad: SkipBad = False,
    rename: Rename = None,
    unit: Unit = None,
) -> None:
    """Find seizures in new recordings with a trained model."""
    from eegclf.models import detect_files

    with progress_bars() as progress:
        batch = detect_files(
            model_file,
            data,
            out,
            rename=parse_renames(rename),
            unit=unit,
            skip_bad=skip_bad,
            jobs=jobs,
            progress=progress,
        )
    detector = batch.detector
    note(f"Model: {detector.model.name}, which alarms above {detector.rule.threshold:.3g}.")
    for text in (*detector.notes, *batch.file_notes()):
        note(text)
    rows = []
    for file, found in batch.detections.items():
        counts = (len(found.windows), (~found.windows["usable"]).sum(), len(found.events))
        rows.append((file, f"{found.scored_s / 3600:.2f}", *counts))
    for problem in batch.skipped:
        note(f"Skipped {problem}")
    print_table(("file", "hours scored", "windows", "unusable", "events"), rows)
    if batch.simulated:
        say("SIMULATED: the model was trained on simulated EEG, or a recording is simulated.")
    say(f"Tables: {out}")
