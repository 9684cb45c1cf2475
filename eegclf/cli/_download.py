"""`eegclf download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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
    from eegclf._core.messages import count, show_bytes
    from eegclf.cli._console import note, progress_bars, say
    from eegclf.datasets._download import plan_download

    with progress_bars() as progress:
        plan = plan_download(
            database, out, patients=patient or (), mirror=mirror, progress=progress
        )
    say(f"{plan.database.title}, from {plan.url}")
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
        plan.run(progress=progress)
    say(f"{count(len(plan.missing) + plan.present, 'file')} in {out} match their checksums.")
    note(f"Next: eegclf inspect {out}")
