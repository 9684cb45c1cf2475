"""A detector run once over many recordings, with every file checked first."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, Progress, count, first_few, ignore, kind_of, silent
from eegclf._core.parallel import count_jobs, run_tasks, workers
from eegclf.alarms._folder import Detections, stored_detections
from eegclf.datasets._cohort import advising_options
from eegclf.datasets._load import Data
from eegclf.detector._engine import Scored, Update, explain_alarm, or_error
from eegclf.detector._foreign import Trust
from eegclf.detector._job import DetectionJob
from eegclf.detector._model import split_steps
from eegclf.detector._trained import Trained
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions

if TYPE_CHECKING:
    from eegclf.detector._detector import Detector

# Less EEG than this is scored before worker processes would have started.
_SECONDS_WORTH_A_PROCESS = 7200
_ALARMS_A_TASK = 8


def detect(
    data: Data,
    model: "Detector | PathLike | None" = None,
    *,
    out: PathLike | None = None,
    trust: Trust = (),
    threshold: float | None = None,
    options: ReadOptions | None = None,
    overwrite: bool = False,
    skip_bad: bool = False,
    jobs: int | None = None,
    on_alarm: str | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Detections:
    """Find seizures in recordings, as `eegclf detect` does. Every file is checked first.

    A patient's files are one stay: windows, the background and alarms run from one to the next.

    Parameters
    ----------
    data : path or sequence of paths
        Recordings, folders, or label tables that list recordings. No labels are needed.
    model : Detector or path, default=None
        A detector, or its model file. None means `Detector.bundled()`.
    out : path, default=None
        The detection folder to write: new, empty, or that of an earlier call with this model and
        these options. Only what is new, has grown or was replaced is then scored.
    trust : str or class, or several of them, default=()
        What a model file may use from outside scikit-learn and eegclf; see `Detector.load`.
    threshold : float, default=None
        Alarm above this score, in place of the model's own threshold.
    options : ReadOptions, default=None
        How the recordings are read. Their `channels` are always the model's.
    overwrite : bool, default=False
        Replace another detection that `out` holds. Other files there, such as a review, stay.
    on_alarm : str, default=None
        A command that is run, without a shell, with each new alarm as a line of JSON on its stdin.
    skip_bad, jobs, progress, notify
        As for `train`.

    Returns
    -------
    Detections

    Examples
    --------
    >>> import eegclf
    >>> detector = eegclf.train("eeg", "svm-rbf", patients=["sim01"], jobs=1)
    >>> found = detect("eeg/sim02", detector, out="found", jobs=1)
    >>> list(found)
    ['sim02_01.edf', 'sim02_02.edf', 'sim02_03.edf']
    """
    job = DetectionJob(
        data, model, out, trust, threshold, options, on_alarm, notify, overwrite=overwrite
    )
    with job.claimed(), advising_options(cohort=False):
        run_once(job, count_jobs(jobs), progress, skip_bad=skip_bad)
        found = stored_detections(job.store)
    assert found is not None
    return found


def run_once(job: DetectionJob, cores: int, progress: Progress, *, skip_bad: bool) -> list[str]:
    """Bring a claimed job's folder up to date. Gives the files that were scored in any part."""
    follower, store = job.follower, job.store
    problems = [problem.message for problem in follower.look(progress=progress)]
    collisions = [text for _, text in job.collisions()]
    _refuse(problems, collisions, skip_bad=skip_bad, usable=bool(follower.files))
    job.settle_absent()
    seconds = sum(
        one.duration for n, one in follower.files.items() if one is not store.records.get(n)
    )
    processes = max(1, min(cores, len(follower.files), int(seconds // _SECONDS_WORTH_A_PROCESS)))
    # Cores that no process needs go to the classifier's threads.
    if hasattr(last := split_steps(job.detector.classifier)[1], "n_jobs"):
        last.n_jobs = cores // processes
    scored, pending = [], list(follower.files)
    with workers(processes):
        while pending:
            updates = [follower.update(*stay) for stay in follower.stays(pending)]
            _score(updates, progress)
            failed, pending = [update for update in updates if update.failures()], []
            for update in failed:
                for name, error in update.failures().items():
                    problems += job.set_aside(name, error)
                pending += [one.name for one in update.records if one.name in follower.files]
            updates = [update for update in updates if not update.failures()]
            _explain(updates, progress)
            for update in updates:
                job.keep(list(update.results()))
                scored += [update.records[index].name for index in update.to_score()]
    _refuse(problems, [], skip_bad=skip_bad, usable=bool(follower.files))
    job.skipped = problems
    job.commit()
    job.announcer.send()
    try:
        job.publish()
    finally:
        failures = job.announcer.finish()
    if failures:
        raise ChildProcessError(
            f"`on_alarm=` failed for {count(failures, 'alarm')}. The detection is complete"
            + ", and the same command tries them again." * bool(store.path)
        )
    return scored


def _refuse(problems: list[str], collisions: list[str], *, skip_bad: bool, usable: bool) -> None:
    """A file that has no signal yet is no fault, unless there is no other."""
    faults = [p for p in problems if not (usable and (skip_bad or kind_of(p) == "waiting"))]
    faults += collisions
    way_out = "\nWith `skip_bad=True`, the files that can be used are scored."
    if len(faults) == 1:
        raise InputError(faults[0] + way_out * (usable and not collisions))
    if faults:
        listed = "".join(f"\n  {fault}" for fault in first_few(faults, most=20))
        raise InputError(f"{len(faults)} problems:{listed}{way_out * bool(problems)}")


def _score(updates: list[Update], progress: Progress) -> None:
    """Score the files that the updates need, longest first."""
    sizes = {(update, at): n for update in updates for at, n in update.to_score().items()}
    files = sorted(sizes, key=lambda file: -sizes[file])
    inner, outer = (progress, silent) if len(files) == 1 else (silent, progress)

    def make_task(file: tuple[Update, int]) -> Callable[[], Scored | InputError]:
        update, index = file
        return update.scoring(index, inner)

    for (update, index), outcome in run_tasks("Recordings", make_task, files, outer):
        update.scored(index, outcome)


def _explain(updates: list[Update], progress: Progress) -> None:
    """Judge each stay, and explain its new alarms. One whose file has gone stays unexplained."""
    alarms = [(update, number) for update in updates for number in update.judge()]
    batches = [alarms[at : at + _ALARMS_A_TASK] for at in range(0, len(alarms), _ALARMS_A_TASK)]

    def make_task(batch: list[tuple[Update, int]]) -> Callable[[], list[Any]]:
        asked = [or_error(update.explaining, number) for update, number in batch]
        return partial(_explain_each, batch[0][0].trained, asked)

    for batch, outcomes in run_tasks("Explaining alarms", make_task, batches, progress):
        for (update, number), outcome in zip(batch, outcomes, strict=True):
            if not isinstance(outcome, InputError):
                update.explained(number, outcome)


def _explain_each(trained: Trained, asked: list[Any]) -> list[Any]:
    return [
        one if isinstance(one, InputError) else or_error(explain_alarm, trained, *one)
        for one in asked
    ]
