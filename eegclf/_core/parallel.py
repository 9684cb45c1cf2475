"""Tasks in this process, in worker processes or on a Dask cluster."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from threading import Thread
from typing import Any, Generic, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import ThreadpoolController, threadpool_limits

from eegclf._core.checks import check_count
from eegclf._core.messages import Progress, silent
from eegclf._core.modules import Folders, own_folders, use_folders
from eegclf.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 3
_MOST_JOBS = 64  # or the cores, if they are more. Each job is a process with its own libraries.
_WATCH_EVERY_S = 0.5


def _run_with_joblib(calls: Iterator[Callable[[], Any]]) -> Iterator[Any]:
    parallel = Parallel(return_as="generator_unordered", max_nbytes=None)
    yield from parallel(delayed(call)() for call in calls)


_RUN_CALLS = ContextVar("run_calls", default=_run_with_joblib)


def count_jobs(jobs: int | None) -> int:
    """The number of cores that `jobs` stands for: all of them for None or -1."""
    if jobs is None or jobs == -1:
        return int(cpu_count())
    check_count("`jobs=`", jobs, most=max(_MOST_JOBS, cpu_count()))
    return jobs


@contextmanager
def workers(jobs: int | None, scheduler: str | None = None) -> Iterator[int]:
    """Decide where `run_tasks` works inside the block. Gives the number of tasks run at once."""
    if scheduler is not None and jobs is not None:
        raise InputError("`jobs=` has no effect beside `scheduler=`, whose workers run. Drop one.")
    place = _on_cores(count_jobs(jobs)) if scheduler is None else _on_cluster(scheduler)
    with threadpool_limits(1), place as n_tasks:
        yield n_tasks


def run_tasks(
    title: str,
    make_task: Callable[[Item], Callable[[], Result]],
    items: Sequence[Item],
    progress: Progress = silent,
) -> Iterator[tuple[Item, Result]]:
    """Each item with its task's result, as they finish. Tasks are made only when their turn nears.

    A result counts towards `progress` once the caller has dealt with it. joblib gives up on all
    tasks when one of its processes is killed, so the rest are tried again.
    """
    pending = dict(enumerate(items))
    for attempt in range(1, _ATTEMPTS + 1):
        if not pending:
            return
        progress(title, len(items) - len(pending), len(items))
        calls = (partial(_call, index, make_task(items[index])) for index in list(pending))
        try:
            for index, result in _RUN_CALLS.get()(calls):
                yield pending.pop(index), result
                progress(title, len(items) - len(pending), len(items))
        except BrokenProcessPool as error:
            if attempt == _ATTEMPTS:
                raise ChildProcessError(
                    f"Worker processes were killed {_ATTEMPTS} times, perhaps for lack of memory. "
                    "Try again with fewer `jobs=`."
                ) from error


@dataclass(frozen=True)
class Deferred(Generic[Item, Result]):
    """A large task that is made only as it is run or sent, so that it takes no room in a queue."""

    make_task: Callable[[Item], Callable[[], Result]]
    item: Item

    def __call__(self) -> Result:
        return self.make_task(self.item)()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.make_task(self.item),)


def _call(index: int, task: Callable[[], Result]) -> tuple[int, Result]:
    """A task keeps to one core, whatever its worker's environment or its estimator's `n_jobs`."""
    with _thread_pools(len(sys.modules)).limit(limits=1), parallel_config("sequential"):
        return index, task()


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


@contextmanager
def _on_cores(n_jobs: int) -> Iterator[int]:
    # joblib reuses its workers while these stay the same, so none keeps a user's outdated module.
    start = {"initializer": _start_worker, "initargs": (os.getpid(), own_folders())}
    with parallel_config("loky", n_jobs=n_jobs, inner_max_num_threads=1, **start):
        yield n_jobs


def _start_worker(parent: int, folders: Folders) -> None:
    use_folders(folders)
    if os.name == "posix":
        _end_with(parent)


def _end_with(parent: int) -> None:
    """Make this worker end with its parent: after a `kill -9`, joblib's would stay behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_EVERY_S)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


@contextmanager
def _on_cluster(address: str) -> Iterator[int]:
    if find_spec("distributed") is None:
        raise InputError('`scheduler=` needs Dask. Install it with: pip install ".[cluster]"')
    from eegclf._core import cluster

    with cluster.connect(address) as client:
        previous = _RUN_CALLS.set(partial(cluster.run_calls, client))
        try:
            yield cluster.count_threads(client)
        finally:
            _RUN_CALLS.reset(previous)
