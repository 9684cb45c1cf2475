"""Tasks on a Dask cluster. Importing this module needs the `cluster` extra."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import islice
from pkgutil import resolve_name
from typing import Any

import distributed

from eegclf import __version__
from eegclf._core.modules import Folders, own_folders, use_folders
from eegclf.errors import InputError

_CONNECT_TIMEOUT_S = 15
_WORKER_TIMEOUT_S = 30


class _OwnModules(distributed.WorkerPlugin):
    """Shows each worker, also one that joins later, where the user's modules are."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders

    def setup(self, worker: object) -> None:
        use_folders(self.folders)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`, which has workers with this release of eegclf."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        _check_workers(client, address)
        if folders := own_folders():
            client.run_on_scheduler(use_folders, folders)  # It unpickles the tasks too.
            client.register_plugin(_OwnModules(folders), name="eegclf-modules")
        try:
            yield client
        except CancelledError as error:
            raise ConnectionError(f"The Dask scheduler at {address} was lost.") from error
        except distributed.KilledWorker as error:
            raise ChildProcessError(
                "Dask workers keep dying on one task, perhaps for lack of memory. See their logs."
            ) from error


def count_threads(client: Any) -> int:
    """The number of tasks that the cluster runs at once."""
    return max(1, sum(client.nthreads().values()))


def run_calls(client: Any, calls: Iterator[Callable[[], Any]]) -> Iterator[Any]:
    """Each call's result, as they finish. Two calls for each thread are sent ahead."""
    futures = (client.submit(call, pure=False) for call in calls)
    running = distributed.as_completed(islice(futures, 2 * count_threads(client)), loop=client.loop)
    for finished in running:
        running.update(islice(futures, 1))
        yield finished.result()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
    except TimeoutError as error:
        raise InputError(
            f"The Dask scheduler at {address} has no workers after {_WORKER_TIMEOUT_S} s. "
            f"Start some with `dask worker {address} --nthreads 1`."
        ) from error
    versions = client.run(resolve_name, "eegclf:__version__", on_error="return")
    for worker, version in versions.items():
        # A worker that has just been lost answers with an OSError, and gets no tasks.
        if version != __version__ and not isinstance(version, OSError):
            found = f"eegclf {version}" if isinstance(version, str) else "no eegclf"
            raise InputError(
                f"The Dask worker at {worker} has {found}. Install eegclf {__version__} there."
            )
