"""`eegclf report` and `eegclf export`, on the folder of a detection or of a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eegclf._core.messages import count
from eegclf.cli._console import note, progress_bars, say
from eegclf.errors import InputError

_Folder = Annotated[Path, Argument(metavar="DIR", help="The --out folder of `detect` or `run`.")]
_TIME_HELP = 'The summary\'s {}: "2024-03-01 08:00", or a span before the end of the EEG, as 24h.'


def report(
    folder: _Folder,
    since: Annotated[str | None, Option(metavar="TIME", help=_TIME_HELP.format("start"))] = None,
    until: Annotated[str | None, Option(metavar="TIME", help=_TIME_HELP.format("end"))] = None,
) -> None:
    """Sum up a detection on a page for each patient, or draw a result folder's report again."""
    from eegclf.alarms._folder import is_detection, read_detections

    if is_detection(folder):
        from eegclf.report._stay_page import write_summary

        found = read_detections(folder)
        with progress_bars() as progress:
            path = write_summary(found, since=since, until=until, progress=progress, notify=note)
        say(f"Summary: {path}")
    elif since is None and until is None:
        _report_results(folder)
    else:
        raise InputError(f"{folder} is no detection folder, so leave --since and --until out.")


def _report_results(folder: Path) -> None:
    from eegclf.experiments._resume import ResultFolder, arm_folders, write_own_report
    from eegclf.results import read_results, read_study
    from eegclf.results._io import REPORT
    from eegclf.results._study import is_study

    if is_study(folder):
        study = read_study(folder)
        for name, results in study.items():
            write_own_report(results, folder / name, note)
        write_own_report(study, folder, note)
        say(f"Report: {folder / REPORT}")
        return
    # A study that was stopped has only the arms that it finished.
    finished = [arm for arm in arm_folders(folder) if ResultFolder(arm).has_tables()]
    for arm in finished or [folder]:
        write_own_report(read_results(arm), arm, note)
        say(f"Report: {arm / REPORT}")


def export(
    folder: _Folder,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write in.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Take the place of files of the same names.")
    ] = False,
) -> None:
    """Write a detection's events for spreadsheets and viewers, or a run's results for a paper.

    A run gives figures (SVG, PDF), tables (LaTeX, Markdown) and methods.md. A study's folder gives
    those that join its arms, and an arm's folder that arm's own.
    """
    from eegclf.alarms._folder import is_detection
    from eegclf.datasets._review import REVIEW_FILE
    from eegclf.report import export_results
    from eegclf.results._io import PROVENANCE

    is_review = (folder / REVIEW_FILE).is_file() and not (folder / PROVENANCE).is_file()
    if is_review or is_detection(folder):
        from eegclf.review._export import EVENTS, export_review

        files = export_review(folder, out, overwrite=overwrite, notify=note)
        say(f"Wrote {out / EVENTS} and {count(len(files) - 1, 'other file')}")
        return
    with progress_bars() as progress:
        files = export_results(folder, out, overwrite=overwrite, progress=progress, notify=note)
    figures, tables = (sum(path.suffix == end for path in files) for end in (".pdf", ".tex"))
    say(f"Wrote {count(figures, 'figure')}, {count(tables, 'table')} and {files[0]}")
