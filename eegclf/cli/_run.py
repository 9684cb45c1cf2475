"""The commands that evaluate: `run`, `demo`, `report`, `export` and `cache`."""

import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from eegclf._core.messages import count, show_bytes
from eegclf.cli import _options as flags
from eegclf.cli._console import importing, note, progress_bars, say
from eegclf.errors import InputError

if TYPE_CHECKING:
    from eegclf.experiments import Experiment

_TIME_HELP = 'The summary\'s {}: "2024-03-01 08:00", or a span before the end of the EEG, as 24h.'
_DEMO_PATIENTS = 4
_DEMO_HOURS = 1.5
_DEMO_MODELS = ["default", "knn-euclidean", "knn-dtw", "svm-rbf"]


@flags.with_reading_flags
def run(
    data: flags.DataOrExperiment,
    *,
    out: Annotated[Path | None, Option(metavar="DIR", help="The result folder.")] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A preset (see `eegclf models`); repeatable.  [default: default]"
        ),
    ] = None,
    cv: Annotated[
        list[str] | None,
        Option(
            metavar="SCHEME",
            help="within-patient, cross-patient or forward; repeatable.  [default: the first two]",
        ),
    ] = None,
    task: Annotated[
        str | None,
        Option(
            metavar="seizure|phase|type",
            help="Tell seizure from normal, four phases, or types of seizure.  [default: seizure]",
        ),
    ] = None,
    multiclass: Annotated[
        str | None,
        Option(metavar="ovo|ovr", help="One-versus-one or one-versus-all.  [default: ovo]"),
    ] = None,
    pairs: Annotated[
        list[str] | None,
        Option(
            "--pairs", metavar="PAIRS", help=f"{flags.PAIRS_HELP} Repeat it to compare several."
        ),
    ] = None,
    best_pairs: flags.BestPairs = None,
    window: Annotated[list[float] | None, Option(metavar="S", help=flags.WINDOW_HELP)] = None,
    step: Annotated[list[float] | None, Option(metavar="S", help=flags.STEP_HELP)] = None,
    patient: flags.Patients = None,
    false_alarms_per_day: flags.FalseAlarms = None,
    smoothing: flags.Smoothing = None,
    merge_gap: flags.MergeGap = None,
    background: flags.Background = None,
    seed: flags.Seed = None,
    audit_leakage: Annotated[
        bool, Option("--audit-leakage", help="Also show what shuffling windows would claim.")
    ] = False,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Also summarise by a column of the labels or participants.tsv, or a seizure's "
            "type or length; repeatable. age:18,65 sets bands.",
        ),
    ] = None,
    trust: flags.Trust = None,
    jobs: flags.Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check everything, count folds and disk, and stop.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the results that --out holds.")
    ] = False,
    skip_bad: flags.SkipBad = False,
    **reading: Any,
) -> None:
    """Cross-validate models on EEG, and write a per-patient report.

    Repeating the command resumes it. Beside an experiment file, a flag replaces the file's key.
    """
    settings = flags.given(
        out=out and out.absolute(),
        models=model and list(dict.fromkeys(model)),
        cv=cv,
        task=task,
        multiclass=multiclass,
        pairs=pairs and [[choice] for choice in pairs],
        best_pairs=best_pairs,
        window=window and flags.only_value("--window", window),
        step=step and flags.only_value("--step", step),
        patients=patient,
        false_alarms_per_day=false_alarms_per_day,
        smoothing=smoothing,
        merge_gap=merge_gap,
        background=background,
        seeds=seed,
        audit_leakage=audit_leakage or None,
        by=by,
        skip_bad=skip_bad or None,
        **reading,
    )
    with importing():
        experiment = _experiment(data, settings, trust)
    if dry_run:
        _show_estimates(experiment, jobs, overwrite=overwrite)
    else:
        _run_and_show(experiment, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")] = Path("eegclf-demo"),
    jobs: flags.Jobs = None,
) -> None:
    """Compare four models on simulated EEG, in about a minute. The EEG, 210 MB, is kept in DIR."""
    from eegclf import datasets
    from eegclf._core.outputs import Outputs
    from eegclf._core.parallel import count_jobs
    from eegclf.experiments import Experiment
    from eegclf.experiments._config import write_experiment
    from eegclf.experiments._resume import ResultFolder
    from eegclf.results._io import EXPERIMENT, result_files

    count_jobs(jobs)
    ResultFolder(out).check_is_ours()
    kept = out.absolute() / "simulated"
    experiment = Experiment(data=kept, models=_DEMO_MODELS, out=out.absolute())
    # A run starts only in an empty folder, so the EEG moves there afterwards.
    with TemporaryDirectory(prefix="eegclf-") as scratch:
        eeg = Path(scratch) / kept.name
        with progress_bars() as progress:
            datasets.simulate(eeg, patients=_DEMO_PATIENTS, hours=_DEMO_HOURS, progress=progress)
        _run_and_show(experiment.replace(data=eeg), jobs=jobs)
        with Outputs(kept, "demo", set_aside=True, notify=note).replacing() as place:
            for path in filter(Path.is_file, eeg.rglob("*")):
                shutil.copyfile(path, place(path.relative_to(eeg).as_posix()))
    with result_files(out, note).replacing(prune=False) as place:
        write_experiment(experiment, place(EXPERIMENT))
    say("Open that file in a browser. To see the EEG of each miss and false alarm, run:")
    say(f"  {_program()} review {shlex.quote(str(out))}")


def _program() -> str:
    """What the user types for eegclf: under `make demo`, its environment is not on the PATH."""
    return "eegclf" if shutil.which("eegclf") else f"{shlex.quote(sys.executable)} -m eegclf"


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `detect` or `run`.")],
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
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of `detect` or `run`.")],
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


def cache(
    action: Annotated[str, Argument(metavar="[show|clear]", show_default=False)] = "show",
    clear: Annotated[bool, Option("--clear", help="The same as `clear`.")] = False,
) -> None:
    """Show the feature cache, or clear it.

    EEGCLF_CACHE moves it, and EEGCLF_CACHE_GB sets its cap.
    """
    from eegclf._core.checks import check_choice
    from eegclf.features._cache import FeatureCache

    check_choice("action", action, ("show", "clear"))
    features = FeatureCache.from_environment()
    entries, size = features.usage()
    if clear or action == "clear":
        features.clear()
        say(f"Cleared {entries:,} entries, {show_bytes(size)}, from {features.folder}")
    else:
        cap = show_bytes(features.max_bytes)
        say(f"{features.folder}\n{entries:,} entries, {show_bytes(size)} of at most {cap}")


def _run_and_show(experiment: "Experiment", **options: Any) -> None:
    """Run an experiment with progress bars, and print its closing table."""
    from eegclf.cli._closing import show_results, show_study
    from eegclf.experiments import run_study

    if experiment.out is None:
        raise InputError("There is no result folder. Give --out DIR, or `out` in the experiment.")
    try:
        with progress_bars() as progress:
            study = run_study(experiment, progress=progress, notify=note, **options)
    except (KeyboardInterrupt, OSError):
        note("Stopped. Finished folds are kept: the same command goes on from here.")
        raise
    if "" in study:
        show_results(study[""], experiment.out)
    else:
        show_study(study, experiment.out)
    if any(results.provenance.failures for results in study.values()):
        raise Exit(1)


def _experiment(
    data: list[Path], settings: dict[str, Any], trust: list[str] | None
) -> "Experiment":
    from eegclf.experiments import Experiment

    if file := flags.experiment_file(data, trust):
        return Experiment.load(file, trust=trust or ()).replace(**settings)
    return Experiment(data=data, **settings)


def _show_estimates(experiment: "Experiment", jobs: int | None, **options: Any) -> None:
    from eegclf._core.parallel import count_jobs
    from eegclf.experiments import estimate

    count_jobs(jobs)  # A dry run refuses what the run would.
    with progress_bars() as progress:
        estimates = estimate(experiment, progress=progress, notify=note, **options)
    for name, cost in estimates.items():
        say(f"{name}: {cost}" if name else str(cost))
