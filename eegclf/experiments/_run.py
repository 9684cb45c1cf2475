"""Running an experiment, or a study of several."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, Progress, ignore, silent
from eegclf._core.parallel import workers
from eegclf.corpus._cohort_windows import CohortWindows, Windowing, prepare_cohort
from eegclf.datasets import Cohort
from eegclf.datasets._cohort import require_patients
from eegclf.datasets._load import tested_datasets
from eegclf.errors import InputError, ModelError
from eegclf.experiments._config import (
    Experiment,
    anchored,
    arm_places,
    cohort_options,
    split_into_arms,
)
from eegclf.experiments._effects import refuse_idle_settings
from eegclf.experiments._estimate import Estimate
from eegclf.experiments._grouping import find_groupings
from eegclf.experiments._job import Job
from eegclf.experiments._resume import (
    ResultFolder,
    arm_folders,
    begin_study,
    check_study,
    stage_experiment,
    write_own_report,
)
from eegclf.experiments._tasks import with_task
from eegclf.features._cache import FeatureCache
from eegclf.results import Provenance, Results, Study
from eegclf.results._io import STUDY_SETTINGS, result_files
from eegclf.results._results import SkippedFile
from eegclf.results._study import is_study, stage_study


def run(
    experiment: Experiment | PathLike,
    *,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Results:
    """Cross-validate the models of an experiment, and write its tables and report.

    A model that fails is left out of the tables and listed in `provenance.failures`. If all do,
    `eegclf.errors.ModelError` is raised.

    Parameters
    ----------
    experiment : Experiment or path
        The settings, or the experiment file that holds them.
    out : path, default=None
        The result folder, if not the experiment's own. Work that it holds is not repeated. With
        neither, nothing is kept and there is no report.
    jobs : int, default=None
        The number of cores to use. None means all.
    scheduler : str, default=None
        The address of a Dask scheduler, to run the tasks there instead.
    overwrite : bool, default=False
        Replace the results that the folder holds, of whatever experiment.
    progress : callable, default=silent
        Called with a task's name, the steps done and the steps in all.
    notify : callable, default=ignore
        Called with each note on the data, and with the size of the work.

    Examples
    --------
    >>> from eegclf import Experiment
    >>> results = run(Experiment(data="eeg", models="svm-rbf", cv="cross-patient"), jobs=1)
    >>> results.patients["patient"].tolist()
    ['sim01', 'sim02', 'sim03']
    """
    settings = _as_experiment(experiment, out)
    if len(split_into_arms(settings)) > 1:
        raise InputError(
            "This experiment has several cohorts, pairs, windows, steps or training sizes: use "
            "run_study."
        )
    [results] = run_study(
        settings,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        progress=progress,
        notify=notify,
    ).values()
    return results


def run_study(
    experiment: Experiment | PathLike,
    *,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Study:
    """`run` for each combination of an experiment's cohorts, pairs, windows, steps and sizes.

    Parameters
    ----------
    experiment, out, jobs, scheduler, overwrite, progress, notify
        As for `run`.

    Returns
    -------
    Study
        A dict of Results by the name of their subfolder, which is "" if there is only one.
    """
    settings = _as_experiment(experiment, out)
    report = settings.out is not None
    with workplace(settings.out, jobs, scheduler) as (folder, cache):
        todo = _load_jobs(settings, folder, cache, overwrite, progress, notify)
        for name, job in todo.items():
            job.announce(name)
        for name, job in todo.items():
            job.plan(_named(progress, name), report=report)
        if "" in todo:
            return Study({"": todo[""].run(progress, report=report)})
        begin_study(settings, folder, notify)
        return _run_arms(settings, todo, folder, progress, notify)


def estimate(
    experiment: Experiment | PathLike,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> dict[str, Estimate]:
    """Check an experiment and its files, and say what it would cost, without running it.

    Parameters
    ----------
    experiment, out, overwrite, progress, notify
        As for `run`.

    Returns
    -------
    dict of str to Estimate
        By the name of the result's subfolder, which is "" if there is only one.
    """
    settings = _as_experiment(experiment, out)
    with workplace(settings.out, 1, None) as (folder, cache):
        todo = _load_jobs(settings, folder, cache, overwrite, progress, notify)
        return {name: job.estimate() for name, job in todo.items()}


@contextmanager
def workplace(
    out: Path | None, jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Path, FeatureCache]]:
    """Starts the workers, and gives the folder to write in and the feature cache."""
    with FeatureCache.from_environment().in_use() as cache, ExitStack() as stack:
        folder = out or Path(stack.enter_context(TemporaryDirectory(prefix="eegclf-")))
        with workers(jobs, scheduler):
            yield folder, cache


def _as_experiment(experiment: Experiment | PathLike, out: PathLike | None) -> Experiment:
    settings = experiment if isinstance(experiment, Experiment) else Experiment.load(experiment)
    if out is not None:
        settings = settings.model_copy(update={"out": Path(out)})
    # Workers need not share our working folder.
    return anchored(settings, Path.cwd())


def _load_jobs(
    experiment: Experiment,
    folder: Path,
    cache: FeatureCache,
    overwrite: bool,
    progress: Progress,
    notify: Notify,
) -> dict[str, Job]:
    """Every arm's job. All folders and files are checked before the first one starts."""
    refuse_idle_settings(experiment)
    arms = split_into_arms(experiment)
    if "" not in arms:
        check_study(folder, arms, overwrite=overwrite)
    for name in arms:
        ResultFolder(folder / name).check_is_ours()
    once = lru_cache(None)(notify)  # A note is told once, however many arms it applies to.
    jobs = {}
    for (name, arm), place in zip(arms.items(), arm_places(experiment), strict=True):
        cohort, windows, tested = load_arm(arm, cache, _named(progress, name), once)
        require_patients(cohort)
        windows, notes = with_task(windows, cohort.entries, arm.task)
        for note in notes:
            once(f"Note: {note}")
        groupings = find_groupings(arm.by, cohort.entries, windows.seizures, arm.encoding)
        if windows.classes and (refused := [g.by for g in groupings if g.unit == "seizure"]):
            raise InputError(
                f"by: {refused[0]!r} groups seizures, but the task {arm.task} scores windows and "
                "catches no seizures. Choose a column of patients or recordings."
            )
        provenance = Provenance(
            task=arm.task,
            arm=place,
            arm_name=name,
            by=tuple(arm.by),
            simulated=cohort.simulated,
            grouped=cohort.grouped,
            layouts=dict(cohort.layouts),
            notes=[*cohort.notes, *notes],
            skipped_files=[SkippedFile(one.file, one.message) for one in cohort.problems],
        )
        own = ResultFolder(folder / name)
        jobs[name] = Job(
            arm,
            windows,
            provenance,
            own,
            once,
            overwrite=overwrite,
            tested=tested,
            groupings=groupings,
        )
    return jobs


def load_arm(
    arm: Experiment, cache: FeatureCache, progress: Progress, notify: Notify
) -> tuple[Cohort, CohortWindows, tuple[str, ...]]:
    """The cohort and windows of `data` and `test_data`, and the datasets of the latter."""
    if not arm.data:
        raise InputError("data: none is given. Name a folder, a label table or recordings.")
    options = cohort_options(arm)
    tested = tested_datasets(arm.data, arm.test_data, options) if arm.test_data else ()
    cohort, windows = prepare_cohort(
        [*arm.data, *arm.test_data],
        options,
        Windowing(window=arm.window[0], step=arm.step[0]),
        patients=arm.patients,
        skip_bad=arm.skip_bad,
        cache=cache,
        progress=progress,
        notify=notify,
    )
    return cohort, windows, tested


def _run_arms(
    settings: Experiment, todo: dict[str, Job], folder: Path, progress: Progress, notify: Notify
) -> Study:
    """An arm in which every model fails does not keep the others from finishing.

    A finished study in `folder` stays whole until every arm of its successor has run.
    """
    results, failures = {}, []
    report, hold = settings.out is not None, is_study(folder)
    for name, job in todo.items():
        try:
            results[name] = job.run(_named(progress, name), report=report, hold=hold)
        except ModelError as error:
            failures.append(f"{name}: {error}")
    study = Study(results)
    if study and report:
        for name, job in todo.items():
            job.release(_named(progress, name))
        with result_files(folder, notify).replacing() as scratch:
            stage_study(study, scratch)
            stage_experiment(settings, scratch, STUDY_SETTINGS)
        for path in arm_folders(folder):
            if path.name not in todo:
                ResultFolder(path).remove()
        write_own_report(study, folder, notify)
    if failures:
        finished = [f"Finished: {', '.join(results)}."] if results else []
        raise ModelError("\n".join(failures + finished))
    return study


def _named(progress: Progress, name: str) -> Progress:
    return lambda task, done, total: progress(f"{name}: {task}" if name else task, done, total)
