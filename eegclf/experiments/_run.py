"""Running an experiment, or a study of several."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from eegclf._core.files import nearest_existing
from eegclf._core.messages import Notify, Progress, ignore, show_bytes, silent
from eegclf._core.parallel import count_jobs, workers
from eegclf.errors import InputError, ModelError
from eegclf.experiments._estimate import Estimate
from eegclf.experiments._experiment import Experiment, anchored, split_into_parts
from eegclf.experiments._job import Job
from eegclf.experiments._study import begin_study, check_study, finish_study
from eegclf.experiments._subject import load_subject
from eegclf.experiments._workspace import Workspace
from eegclf.features._cache import FeatureCache
from eegclf.results import Results

PathLike = str | os.PathLike[str]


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
    """Run an experiment, or the experiment file at a path, and return its tables.

    Args:
        out: the result folder, if not the experiment's own. Work that it holds is not repeated.
            With neither, nothing is kept and there is no report.
        jobs: cores to use; all by default.
        scheduler: the address of a Dask scheduler, to run the tasks there instead.
        overwrite: replace the results that `out` holds, of whatever experiment.
        progress: called with a task's name, the steps done and the steps in all.
        notify: called with each note on the data, and with the estimate of time and disk.

    A model that fails is left out of the tables and listed in `provenance.failures`. If all do,
    `eegclf.errors.ModelError` is raised.
    """
    settings = _as_experiment(experiment, out)
    if len(split_into_parts(settings)) > 1:
        raise InputError("This experiment has several cohorts, windows or steps: use run_study.")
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
) -> dict[str, Results]:
    """`run` for each cohort, window length and step: results by the name of their subfolder."""
    settings = _as_experiment(experiment, out)
    with workplace(settings.out, jobs, scheduler) as (folder, cache, n_jobs):
        todo = _jobs(settings, folder, cache, overwrite, progress)
        for name, job in todo.items():
            announce(job, n_jobs, _prefixed(notify, name))
        if "" in todo:
            return {"": todo[""].run(progress, report=settings.out is not None)}
        begin_study(settings, folder, todo)
        return _run_parts(todo, folder, progress, report=settings.out is not None)


def estimate(
    experiment: Experiment | PathLike,
    *,
    out: PathLike | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> dict[str, Estimate]:
    """Check an experiment and its files, and say what each result folder would cost."""
    settings = _as_experiment(experiment, out)
    with workplace(settings.out, 1, None) as (folder, cache, _):
        todo = _jobs(settings, folder, cache, overwrite, progress)
        for name, job in todo.items():
            _tell_notes(job, _prefixed(notify, name))
        return {name: job.estimate(count_jobs(jobs)) for name, job in todo.items()}


@contextmanager
def workplace(
    out: Path | None, jobs: int | None, scheduler: str | None
) -> Iterator[tuple[Path, FeatureCache, int]]:
    """The folder to write in, the cache, and the number of tasks that run at once."""
    with FeatureCache.from_environment().in_use() as cache, ExitStack() as stack:
        folder = out or Path(stack.enter_context(TemporaryDirectory(prefix="eegclf-")))
        yield folder, cache, stack.enter_context(workers(jobs, scheduler))


def announce(job: Job, n_jobs: int, notify: Notify) -> None:
    """Tell the notes on the data and the estimate. Raises InputError if the job cannot run."""
    _tell_notes(job, notify)
    if job.is_finished():
        notify("These results are already complete.")
        return
    cost, cache = job.estimate(n_jobs), job.subject.corpus.windows.cache
    notify(str(cost))
    if cost.cache_bytes > cache.max_bytes:
        notify(
            f"Note: the features exceed the cache's cap of {show_bytes(cache.max_bytes)}, so not "
            "all are kept after this run. EEGCLF_CACHE_GB sets the cap."
        )
    disk = nearest_existing(cache.root)
    if cost.cache_bytes > (free := shutil.disk_usage(disk).free):
        notify(f"Note: {disk} has only {show_bytes(free)} free. EEGCLF_CACHE moves the cache.")


def _tell_notes(job: Job, notify: Notify) -> None:
    provenance = job.subject.provenance
    for note in provenance.notes:
        notify(f"Note: {note}")
    for skipped in provenance.skipped_files:
        notify(f"Skipped: {skipped.message}")
    for note in job.subject.corpus.file_notes():
        notify(f"Note: {note}")


def _as_experiment(experiment: Experiment | PathLike, out: PathLike | None) -> Experiment:
    settings = experiment if isinstance(experiment, Experiment) else Experiment.load(experiment)
    if out is not None:
        settings = settings.model_copy(update={"out": Path(out)})
    # Workers need not share our working folder.
    return anchored(settings, Path.cwd())


def _jobs(
    experiment: Experiment, folder: Path, cache: FeatureCache, overwrite: bool, progress: Progress
) -> dict[str, Job]:
    """Every part's job. All are checked before the first one starts."""
    parts = split_into_parts(experiment)
    if "" not in parts:
        check_study(folder, parts, overwrite=overwrite)
    workspaces = {name: Workspace(folder / name) for name in parts}
    for workspace in workspaces.values():
        workspace.check_is_ours()
    return {
        name: Job(
            load_subject(part, cache, _named(progress, name)), workspaces[name], overwrite=overwrite
        )
        for name, part in parts.items()
    }


def _run_parts(
    todo: dict[str, Job], folder: Path, progress: Progress, *, report: bool
) -> dict[str, Results]:
    """A part in which every model fails does not keep the others from finishing."""
    results, failures = {}, []
    for name, job in todo.items():
        try:
            results[name] = job.run(_named(progress, name), report=report)
        except ModelError as error:
            failures.append(f"{name}: {error}")
    if results:
        finish_study(results, folder)
    if failures:
        finished = [f"Finished: {', '.join(results)}."] if results else []
        raise ModelError("\n".join(failures + finished))
    return results


def _named(progress: Progress, name: str) -> Progress:
    return lambda task, done, total: progress(f"{name}: {task}" if name else task, done, total)


def _prefixed(notify: Notify, name: str) -> Notify:
    return lambda message: notify(f"{name}: {message}" if name else message)
