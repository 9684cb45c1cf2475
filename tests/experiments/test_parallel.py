"""The same predictions, wherever the folds run and whatever is killed on the way."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from joblib import Parallel, delayed

import eegclf
from eegclf._core.parallel import run_tasks, workers
from eegclf.datasets import simulate
from eegclf.experiments._model_specs import expand_models
from tests.experiments.runs import Tally, assert_same_predictions

N_FOLDS = 24
OWN_METHODS = Path(__file__).parents[2] / "pipelines/own_methods/study.toml"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SELF_KILLING_RUN = """
import sys, psutil, eegclf

def progress(task, done, total):
    if task == "Cross-validating" and done == 5:
        print(*(child.pid for child in psutil.Process().children()), flush=True)
        psutil.Process().kill()

eegclf.run(sys.argv[1], out=sys.argv[2], jobs=2, progress=progress)
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    eeg = simulate(tmp_path_factory.mktemp("parallel") / "eeg", patients=3, hours=0.2, sfreq=64)
    folder = tmp_path_factory.mktemp("reference")
    experiment = eegclf.Experiment(data=eeg, models=["svm-rbf", "knn-dtw"])
    assert len(eegclf.run(experiment, out=folder, jobs=1).folds) == N_FOLDS
    return folder


@pytest.fixture(autouse=True)
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EEGCLF_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A Dask scheduler's address and its two worker processes, all on loopback."""
    pytest.importorskip("distributed")
    contact = tmp_path_factory.mktemp("dask") / "scheduler.json"

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", contact, *LOOPBACK]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        yield wait_for_workers(contact), processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def wait_for_workers(contact):
    from distributed import Client

    deadline = time.monotonic() + 120
    while not (contact.exists() and contact.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.1)
    address = json.loads(contact.read_text())["address"]
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    return address


def killing(find_victim):
    """A `progress` callback that kills a process after the third fold."""

    def progress(task, done, total):
        if task == "Cross-validating" and done == 3 and not hasattr(progress, "victim"):
            progress.victim = find_victim()
            progress.victim.kill()

    return progress


def test_two_jobs(reference, tmp_path):
    eegclf.run(reference / "experiment.toml", out=tmp_path / "out", jobs=2)
    assert_same_predictions(tmp_path / "out", reference)


# joblib's manager thread can trip over a future that it has itself cancelled.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_two_jobs_of_which_one_is_killed(reference, tmp_path):
    progress = killing(
        lambda: next(p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline()))
    )
    eegclf.run(reference / "experiment.toml", out=tmp_path / "out", jobs=2, progress=progress)
    assert not progress.victim.is_running()
    assert_same_predictions(tmp_path / "out", reference)


def test_a_run_that_is_killed_leaves_no_workers_and_is_resumed(reference, tmp_path):
    arguments = [reference / "experiment.toml", tmp_path / "out"]
    # The workers share the run's stdout, so this returns only once they have all ended.
    command = [sys.executable, "-c", SELF_KILLING_RUN, *arguments]
    killed = subprocess.run(command, capture_output=True, timeout=240)
    assert killed.returncode != 0
    assert len(killed.stdout.split()) >= 2
    tally = Tally()
    eegclf.run(arguments[0], out=arguments[1], jobs=1, progress=tally)
    assert tally.folds == N_FOLDS - 5
    assert_same_predictions(tmp_path / "out", reference)


@pytest.mark.parametrize("kill", [False, True], ids=["whole", "losing a worker"])
def test_a_dask_cluster(reference, cluster, tmp_path, monkeypatch, kill):
    address, processes = cluster
    # The folds must not run here.
    monkeypatch.setattr("eegclf.experiments._cross_validation.fit_detector", None)
    progress = killing(lambda: processes[0]) if kill else Tally()
    experiment = reference / "experiment.toml"
    eegclf.run(experiment, out=tmp_path / "out", scheduler=address, progress=progress)
    assert (processes[0].poll() is not None) == kill
    assert_same_predictions(tmp_path / "out", reference)


def test_a_cluster_of_one_worker_still_does_the_work(cluster):
    address, processes = cluster
    processes[0].kill()
    processes[0].wait()
    with workers(None, address):
        assert dict(run_tasks("", lambda _: os.getpid, ["task"])) == {"task": processes[1].pid}


def test_a_cluster_finds_the_modules_beside_an_experiment_file(cluster):
    experiment = eegclf.Experiment.load(OWN_METHODS)
    [_, (model, _)] = expand_models(experiment.models, [0])
    with workers(None, cluster[0]):
        found = dict(run_tasks("", lambda _: model.features.get_params, ["task"]))
    assert found == {"task": {"low": 2.0, "high": 15.0}}


def test_workers_with_another_eegclf_are_refused(cluster, monkeypatch):
    monkeypatch.setattr("eegclf._core.cluster.__version__", "0.1")
    with pytest.raises(eegclf.InputError, match="Install eegclf"), workers(None, cluster[0]):
        pass


def test_one_job_holds_for_an_estimator_that_asks_for_more():
    def task():
        return set(Parallel(n_jobs=2)(delayed(os.getpid)() for _ in range(4)))

    with workers(1):
        assert dict(run_tasks("", lambda _: task, ["task"])) == {"task": {os.getpid()}}
