"""Evaluating windows that a user already holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf import __version__
from eegclf._core.checks import unknown_name
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Notify, Progress, ignore, silent
from eegclf.errors import InputError
from eegclf.experiments._array_checks import (
    checked_batch,
    describe_windows,
    refuse_repeats,
    smallest_step,
)
from eegclf.experiments._experiment import Experiment
from eegclf.experiments._job import Job
from eegclf.experiments._run import PathLike, announce, workplace
from eegclf.experiments._subject import Subject, with_default_schemes
from eegclf.experiments._workspace import Workspace
from eegclf.features import Batch
from eegclf.features._cache import FeatureCache
from eegclf.models._corpus import Corpus, Member, build_corpus
from eegclf.models._sources import ArrayWindows
from eegclf.results import Provenance, Results
from eegclf.windows import merge_intervals

_DATASET = "arrays"
_UNTIMED = (
    "No starts were given, so the times shown are made up from the order of the windows, and each "
    "run of seizure windows counts as one seizure."
)
_SETTINGS = (
    "models",
    "cv",
    "patient_folds",
    "seeds",
    "train_size",
    "false_alarms_per_day",
    "calibration_hours",
    "smoothing",
    "merge_gap",
    "audit_leakage",
)


def evaluate(
    X: Any,
    y: ArrayLike,
    *,
    sfreq: float | None = None,
    patients: ArrayLike | None = None,
    sessions: ArrayLike | None = None,
    starts: ArrayLike | None = None,
    ch_names: Sequence[str] | None = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    notify: Notify = ignore,
    **settings: Any,
) -> Results:
    """The tables and, with `out`, the report of `run`, for windows that are already cut.

    Args:
        X: µV at `sfreq` Hz, (n_windows, n_channels, n_times); or `mne.Epochs`.
        y: 1 for seizure and 0 for normal, (n_windows,).
        patients: each window's patient. Without them, results are marked as ungrouped.
        sessions: each window's session. `within-patient` needs these, or `starts`.
        starts: seconds from the start of the window's session. Event figures need them.
        ch_names: the channels of an array; 18 without names are the pairs of the montage.
        settings: keys of an experiment file, such as `models` and `cv`.

    `predictions` gets a column `row`: the window's place in `X`.
    """
    batch = checked_batch(X, sfreq, ch_names)
    window = batch.windows.shape[2] / batch.sfreq
    table = describe_windows(len(batch.windows), y, patients, sessions, starts, window)
    if unknown := [key for key in settings if key not in _SETTINGS]:
        raise InputError(unknown_name("setting of evaluate:", unknown[0], _SETTINGS))
    timing = {"window": [window], "step": [smallest_step(table, window)]}
    experiment, timed = Experiment(**settings).model_copy(update=timing), starts is not None
    several = table.groupby("patient")["session"].nunique().min() > 1
    if "forward" in experiment.cv and (several or not timed):
        raise InputError(
            "The forward scheme needs the order of each patient's windows. Give `starts` that "
            "count from the patient's first recording, and no `sessions`."
        )
    refuse_repeats(batch, table)
    kept = None if out is None else Path(out).absolute()
    with workplace(kept, jobs, None) as (folder, cache, n_jobs), TemporaryDirectory() as scratch:
        workspace = Workspace(folder)
        workspace.check_is_ours()
        corpus = _corpus(batch, table, Path(scratch) / "X.npy", cache, timed=timed)
        provenance = Provenance(
            grouped=patients is not None,
            layouts={_DATASET: "arrays"},
            notes=[] if timed else [_UNTIMED],
        )
        subject = Subject(experiment, corpus, provenance, timed=timed)
        job = Job(with_default_schemes(subject), workspace, overwrite=overwrite)
        announce(job, n_jobs, notify)
        return job.run(progress, report=out is not None)


def _corpus(
    batch: Batch, table: pd.DataFrame, path: Path, cache: FeatureCache, *, timed: bool
) -> Corpus:
    np.save(path, batch.windows)
    window = batch.windows.shape[2] / batch.sfreq
    members = []
    for _, own in table.groupby(["patient", "session"]):
        patient, session = own["patient"].iloc[0], own["session"].iloc[0]
        rows, starts = own.index.to_numpy(), own["start"].to_numpy(np.float64)
        digest = fingerprint(batch.windows[rows], batch.sfreq, batch.ch_names, __version__)
        spans = np.column_stack([starts, starts + window])
        member = Member(
            dataset=_DATASET,
            patient=patient,
            session=session,
            file=f"{patient}/{session}",
            source=ArrayWindows(digest, starts, batch.sfreq, path, rows),
            segments=merge_intervals(spans.tolist(), gap=1 / batch.sfreq),
            seizures=merge_intervals(spans[own["label"] == 1].tolist(), gap=1 / batch.sfreq),
            clip=not timed,
            labels=own["label"].to_numpy(),
        )
        members.append(member)
    corpus = build_corpus(members, pairs=batch.ch_names, window=window, cache=cache)
    rows = table.index.to_numpy()
    windows = replace(corpus.windows, table=corpus.windows.table.assign(row=rows))
    digest = fingerprint(corpus.digest, rows, table[["start", "label"]].to_numpy())
    return replace(corpus, windows=windows, digest=digest)
