"""`eegclf run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from eegclf.cli import _options as flags
from eegclf.cli._console import importing, note, progress_bars, say
from eegclf.errors import InputError

if TYPE_CHECKING:
    from eegclf.experiments import Experiment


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
    overwrite: flags.OverwriteResults = False,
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
        experiment = flags.experiment(data, settings, trust)
    if dry_run:
        _show_estimates(experiment, jobs, overwrite=overwrite)
    else:
        run_and_show(experiment, jobs=jobs, scheduler=scheduler, overwrite=overwrite)


def run_and_show(experiment: "Experiment", **options: Any) -> None:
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


def _show_estimates(experiment: "Experiment", jobs: int | None, **options: Any) -> None:
    from eegclf._core.parallel import count_jobs
    from eegclf.experiments import estimate

    count_jobs(jobs)  # A dry run refuses what the run would.
    with progress_bars() as progress:
        estimates = estimate(experiment, progress=progress, notify=note, **options)
    for name, cost in estimates.items():
        say(f"{name}: {cost}" if name else str(cost))
