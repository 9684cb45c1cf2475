"""joblib on a Dask cluster. Importing this module needs the `cluster` extra."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import distributed
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend

from eegclf import __version__
from eegclf.errors import InputError

_CONNECT_TIMEOUT_S = 15
_WORKER_TIMEOUT_S = 30


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        # Told of one thread, joblib would run the tasks here and not on the cluster.
        return max(2, _threads(self.client))


@contextmanager
def on_cluster(address: str) -> Iterator[int]:
    """Send joblib's tasks to the scheduler at `address`. Gives the number of its threads."""
    with _connect(address) as client:
        _check_workers(client, address)
        try:
            with parallel_config(_Backend(client=client), n_jobs=-1):
                yield max(1, _threads(client))
        except CancelledError as error:
            raise ConnectionError(f"The Dask scheduler at {address} was lost.") from error
        except distributed.KilledWorker as error:
            raise ChildProcessError(
                "Dask workers keep dying on one task, perhaps for lack of memory. See their logs."
            ) from error


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error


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


def _threads(client: Any) -> int:
    return sum(client.nthreads().values())
