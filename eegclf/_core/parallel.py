"""Tasks through joblib: in this process, in worker processes or on a Dask cluster."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from threading import Thread
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from eegclf._core.messages import Progress
from eegclf.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 3
_WATCH_EVERY_S = 0.5


def count_jobs(jobs: int | None) -> int:
    """The number of cores that `jobs` stands for: all of them for None or -1."""
    if jobs is None or jobs == -1:
        return int(cpu_count())
    if jobs < 1:
        raise InputError(f"jobs is {jobs}. Give a number of cores, or None for all of them.")
    return jobs


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[int]:
    """Decide where `run_tasks` works inside the block. Gives the number of tasks run at once."""
    place = _on_cores(count_jobs(jobs)) if scheduler is None else _on_cluster(scheduler)
    with threadpool_limits(1), place as n_tasks:
        yield n_tasks


def run_tasks(
    make_task: Callable[[Item], Callable[[], Result]], items: Sequence[Item]
) -> Iterator[tuple[Item, Result]]:
    """Each item with its task's result, as they finish. Tasks are made only when their turn nears.

    joblib gives up on all tasks when one of its processes is killed, so the rest are tried again.
    """
    pending = dict(enumerate(items))
    for attempt in range(1, _ATTEMPTS + 1):
        if not pending:
            return
        calls = (delayed(_call)(index, make_task(items[index])) for index in list(pending))
        try:
            for index, result in Parallel(return_as="generator_unordered", max_nbytes=None)(calls):
                yield pending.pop(index), result
        except BrokenProcessPool as error:
            if attempt == _ATTEMPTS:
                raise ChildProcessError(
                    f"Worker processes were killed {_ATTEMPTS} times, perhaps for lack of memory. "
                    "Try again with fewer --jobs."
                ) from error


def run_tracked(
    title: str,
    make_task: Callable[[Item], Callable[[], Result]],
    items: Sequence[Item],
    progress: Progress,
) -> Iterator[tuple[Item, Result]]:
    """`run_tasks`, with each result counted once the caller has dealt with it."""
    if items:
        progress(title, 0, len(items))
    for done, answer in enumerate(run_tasks(make_task, items), 1):
        yield answer
        progress(title, done, len(items))


def _call(index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """A task keeps to one core, whatever its worker's environment or its estimator's `n_jobs`."""
    with threadpool_limits(1), parallel_config("sequential"):
        return index, task()


@contextmanager
def _on_cores(n_jobs: int) -> Iterator[int]:
    watch = {"initializer": _end_with, "initargs": (os.getpid(),)} if os.name == "posix" else {}
    with parallel_config("loky", n_jobs=n_jobs, inner_max_num_threads=1, **watch):
        yield n_jobs


def _end_with(parent: int) -> None:
    """Make this worker end with its parent: after a `kill -9`, joblib's would stay behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_EVERY_S)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _on_cluster(address: str) -> AbstractContextManager[int]:
    if find_spec("distributed") is None:
        raise InputError('--scheduler needs Dask. Install it with: pip install ".[cluster]"')
    from eegclf._core.cluster import on_cluster

    return on_cluster(address)
