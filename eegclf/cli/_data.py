"""The commands that provide EEG: `simulate` and `download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eegclf._core.messages import count, show_bytes
from eegclf.cli import _options as flags
from eegclf.cli._console import note, progress_bars, say


def simulate(
    *,
    patients: Annotated[int, Option(min=1, metavar="N", help="How many patients.")],
    hours: Annotated[float, Option(metavar="H", help="Hours of EEG for each patient.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    seizures_per_hour: Annotated[
        float | None, Option(metavar="RATE", help="How often seizures come.")
    ] = None,
    session_hours: Annotated[
        float | None, Option(metavar="H", help="The length of each file.")
    ] = None,
    seed: flags.Seed = None,
) -> None:
    """Write a simulated cohort: EDF files and their labels.csv."""
    from eegclf import datasets

    options = flags.given(
        seizures_per_hour=seizures_per_hour, session_hours=session_hours, seed=seed
    )
    with progress_bars() as progress:
        datasets.simulate(out, patients=patients, hours=hours, progress=progress, **options)
    say(f"Simulated EEG, {patients} x {hours:g} h: {out}")


def download(
    database: Annotated[str, Argument(metavar="chbmit|siena", help="The database to fetch.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier download.")],
    patient: Annotated[
        list[str] | None,
        Option(metavar="ID", help="A patient's folder, such as chb01; repeatable.  [default: all]"),
    ] = None,
    mirror: Annotated[
        str | None,
        Option(metavar="URL", help="A copy of the database to fetch instead of PhysioNet's."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the size and the licence, and fetch nothing.")
    ] = False,
) -> None:
    """Download a public database from PhysioNet. Safe to interrupt and repeat."""
    from eegclf.datasets._download import plan_download

    with progress_bars() as progress:
        plan = plan_download(
            database, out, patients=patient or (), mirror=mirror, progress=progress
        )
    say(f"{plan.database.title}, from {plan.urls[0]}")
    say(f"Licence: {plan.database.licence}. If you use the data, cite:")
    for citation in plan.database.citations:
        say(f"  {citation}")
    size = show_bytes(plan.size)
    if None in plan.missing.values():
        size = f"at least {size} (the server does not give every size)"
    say(f"To fetch: {count(len(plan.missing), 'file')}, {size}. Already there: {plan.present}.")
    if dry_run:
        return
    with progress_bars() as progress:
        plan.run(progress=progress, notify=note)
    say(f"{count(len(plan.missing) + plan.present, 'file')} in {out} match their checksums.")
    note(f"Next: eegclf inspect {out}")
