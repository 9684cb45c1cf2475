import threading
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController

from eegclf.distances import _dtw_search, _threads, nearest, pairwise
from eegclf.distances._products import blas_threads


def walks(*shape):
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=-1).astype(np.float32)


def record_tasks(module, monkeypatch):
    """The list of task lists that a module hands to its threads from now on."""
    calls, run = [], _threads.map_threads

    def spy(function, tasks, threads):
        calls.append(tasks)
        return run(function, tasks, threads)

    monkeypatch.setattr(module, "map_threads", spy)
    return calls


@pytest.mark.parametrize(("n_jobs", "threaded"), [(1, False), (2, True)])
def test_threads_are_started_only_when_asked_for(n_jobs, threaded, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    pairwise(walks(100, 2, 100), metric="dtw", n_jobs=n_jobs)
    assert bool(started) == threaded


@pytest.mark.parametrize(("n", "m"), [(1, 96), (4, 48), (10, 10), (16, 600), (96, None)])
def test_two_threads_get_equal_work_and_seldom_pack_a_block_twice(n, m, monkeypatch):
    monkeypatch.setattr(_threads, "_STEPS_PER_THREAD", 1)
    calls = record_tasks(_threads, monkeypatch)
    pairwise(walks(n, 30), m and walks(m, 30), "dtw", radius=2, n_jobs=2)
    (tiles,), loads = calls, [0, 0]
    for rows, _ in tiles:
        loads[np.argmin(loads)] += rows.stop - rows.start
    assert loads[0] == loads[1]
    assert len(tiles) <= len({columns.start for _, columns in tiles}) + 2


def test_two_threads_share_the_bounds_of_a_single_query(monkeypatch):
    calls, X = record_tasks(_dtw_search, monkeypatch), walks(480, 100)
    assert_array_equal(nearest(X[7:8], X, 1, "dtw", n_jobs=2), [[[0]], [[7]]])
    _, blocks, queries = calls
    assert (blocks, queries) == ([slice(0, 5), slice(5, 10)], [slice(0, 1)])


def test_ctrl_c_waits_for_one_dear_query_a_thread(monkeypatch):
    calls, X = record_tasks(_dtw_search, monkeypatch), walks(480, 400)
    assert_array_equal(nearest(X[:12], X, 1, "dtw", n_jobs=2)[1][:, 0], np.arange(12))
    searches = calls[2::3]  # each follows the envelopes of its queries, and their bounds
    assert [task.stop - task.start for tasks in searches for task in tasks] == [1] * 12


def test_ctrl_c_while_tasks_are_queued_drops_those_not_begun(monkeypatch):
    done, closing, join = [], threading.Event(), threading.Thread.join
    monkeypatch.setattr(threading.Thread, "join", lambda self: (closing.set(), join(self)))

    class Interrupted(list):
        def __iter__(self):
            yield from range(50)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        _threads.map_threads(lambda _: done.append(closing.wait()), Interrupted(range(99)), 2)
    assert len(done) <= 2


def test_calls_that_overlap_leave_blas_with_the_threads_it_had():
    blas = ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=2), ExitStack() as first, ExitStack() as second:
        before = blas.info()
        first.enter_context(blas_threads(1))
        second.enter_context(blas_threads(1))
        first.close()
        second.close()
        assert blas.info() == before
