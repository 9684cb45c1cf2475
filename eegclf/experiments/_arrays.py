"""Evaluating windows that a user already holds, as arrays or Epochs."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, Progress, ignore, silent, some
from eegclf.corpus._array_windows import (
    DATASET,
    as_windows,
    channel_mode,
    checked_batch,
    describe_windows,
    refuse_repeats,
    smallest_step,
    with_pairs,
)
from eegclf.corpus._labelled_windows import LabelledWindows
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment, refuse_alarm_settings, split_into_arms
from eegclf.experiments._effects import refuse_idle_settings
from eegclf.experiments._job import Job
from eegclf.experiments._resume import ResultFolder
from eegclf.experiments._run import workplace
from eegclf.experiments._tasks import with_classes
from eegclf.recordings._stay import UNGROUPED
from eegclf.results import Provenance, Results
from eegclf.training._training import TrainingSettings
from eegclf.windows import PHASES

_UNTIMED = (
    "No starts were given, so the times shown are made up from the order of the windows, and each "
    "run of seizure windows counts as one seizure."
)
_SETTINGS = (
    "models",
    "cv",
    "patient_folds",
    "seeds",
    "audit_leakage",
    "pairs",
    "task",
    "multiclass",
    *TrainingSettings.model_fields,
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

    Parameters
    ----------
    X : array-like of shape (n_windows, n_channels, n_times), mne.Epochs or LabelledWindows
        The windows. An array holds µV. Those of `load_windows` bring their own `patients`
        and, unless one of these three is given, their `sessions` and `starts`.
    y : array-like of shape (n_windows,)
        1 for seizure and 0 for normal; or three or more classes, as names or whole numbers. With
        `task="phase"`, numbers are indices into `PHASES`; with any `task`, two classes will do.
    sfreq : float, default=None
        In Hz. Needed for arrays; Epochs carry their own.
    patients : array-like of shape (n_windows,), default=None
        Each window's patient. Needed unless `X` brings its own.
    sessions : array-like of shape (n_windows,), default=None
        Each window's session. "within-patient" needs these, or `starts`.
    starts : array-like of shape (n_windows,), default=None
        Seconds from the start of the window's session. Event metrics need them.
    ch_names : sequence of str, default=None
        The channels of an array. 18 without names are the pairs of the montage.
    out, jobs, overwrite, progress, notify
        As for `run`.
    **settings
        Parameters of `Experiment` that choose and train the models, such as `models`, `cv` and
        `pairs`, with one value where a list would make a study.

    Returns
    -------
    Results
        Its `predictions` have a column `row`: the window's place in `X`.

    Examples
    --------
    >>> import numpy as np
    >>> y, patients = np.tile([0, 1], 30), np.repeat(["a", "b", "c"], 20)
    >>> X = np.random.default_rng(0).normal(size=(60, 18, 256)) * (20 + 40 * y[:, None, None])
    >>> results = evaluate(X, y, sfreq=128, patients=patients, cv="cross-patient", jobs=1)
    >>> results.summary["auc"].item()
    1.0
    """
    batch = checked_batch(X, sfreq, ch_names)
    window = batch.windows.shape[2] / batch.sfreq
    if "groups" in settings:
        raise InputError("evaluate takes each window's patient as `patients=`, not `groups=`.")
    if isinstance(X, LabelledWindows) and patients is None:
        patients = X.groups
        if sessions is None and starts is None:
            sessions, starts = _timing(X.table)
    if unknown := [key for key in settings if key not in _SETTINGS]:
        raise InputError(unknown_name("setting of evaluate:", unknown[0], _SETTINGS))
    experiment = Experiment(**settings, channels=channel_mode(batch))
    refuse_idle_settings(experiment)
    if len(split_into_arms(experiment)) > 1:
        raise InputError("evaluate makes no study. Give one `pairs=` and one `train_size=`.")
    batch = with_pairs(batch, experiment.pairs[0]) if experiment.pairs else batch
    table = describe_windows(len(batch.windows), y, patients, sessions, starts, window)
    table, classes = _with_labels(table, experiment)
    step = smallest_step(table, window)
    timing = {"window": [window], "step": [step]}
    experiment, timed = experiment.model_copy(update=timing), starts is not None
    several = table.groupby("patient")["session"].nunique().min() > 1
    if "forward" in experiment.cv and (several or not timed):
        raise InputError(
            "The forward scheme needs the order of each patient's windows. Give `starts` that "
            "count from the patient's first recording, and no `sessions`."
        )
    grouped = not (table["patient"] == UNGROUPED).any()
    if not (grouped or (isinstance(X, LabelledWindows) and _is_one_file(X.table))):
        raise InputError(
            "It is not known whose these windows are. Taken for one person's, they would give "
            "optimistic results. Give `patients=` with an id for each window, the same one if "
            "all are of one person."
        )
    refuse_repeats(batch, table)
    kept = None if out is None else Path(out).absolute()
    with workplace(kept, jobs, None) as (path, cache), TemporaryDirectory() as scratch:
        folder = ResultFolder(path)
        folder.check_is_ours()
        windows = as_windows(batch, table, Path(scratch) / "X.npy", cache, step=step, timed=timed)
        notes, task = [] if timed else [_UNTIMED], str(experiment.task)
        if classes:
            windows, notes = with_classes(windows, table["target"][windows.table["row"]], classes)
            task = "phase" if classes == PHASES else "classes" if task == "seizure" else task
        provenance = Provenance(
            task=task, grouped=grouped, layouts={DATASET: "arrays"}, notes=notes
        )
        for note in provenance.notes:
            notify(f"Note: {note}")
        job = Job(experiment, windows, provenance, folder, notify, overwrite=overwrite, timed=timed)
        job.announce()
        job.plan(progress, report=out is not None)
        return job.run(progress, report=out is not None)


def _is_one_file(table: pd.DataFrame) -> bool:
    return table.groupby(["dataset", "file"]).ngroups == 1


def _timing(table: pd.DataFrame) -> tuple[pd.Series, pd.Series | None]:
    """The sessions of `load_windows`, and its starts where they order each session."""
    sessions = table["dataset"] + "/" + table["session"]
    # Starts count from the start of a file, so they do not order a session of several.
    timed = table["file"].groupby([table["patient"], sessions]).nunique().max() == 1
    return sessions, table["start"] if timed else None


def _with_labels(
    table: pd.DataFrame, experiment: Experiment
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """`y` as a `label` and, unless it is seizure against normal, as a `target` among classes."""
    y = table["y"].infer_objects()
    numbers = pd.api.types.is_numeric_dtype(y)
    if experiment.task == "seizure" and numbers and y.isin((0, 1)).all():
        if experiment.multiclass != "ovo":
            raise InputError("multiclass: the two classes of y need none. Remove it.")
        return table.assign(label=y.astype(np.int8)), ()
    found = some(map(str, y.unique()))
    if y.nunique() < (3 if experiment.task == "seizure" else 2) or (numbers and (y % 1).any()):
        raise InputError(
            f"y holds {found}. Give 1 for seizure and 0 for normal, or three or more classes as "
            "names or whole numbers."
        )
    refuse_alarm_settings(experiment)
    names = y.astype(int).astype(str) if numbers else y.astype(str)
    classes = tuple(
        names[y.sort_values(key=None if numbers else lambda v: v.astype(str)).index].unique()
    )
    if experiment.task == "phase":
        names = names.replace({str(code): name for code, name in enumerate(PHASES)})
        if y.isin((0, 1)).all() or not names.isin(PHASES).all():
            raise InputError(f"y holds {found}. Give each window's phase, as `window_phases` does.")
    if names.isin(PHASES).all():
        classes = PHASES
    # Folds are planned around seizures. Without any, all but the background class stand for them.
    spread = table["patient"].groupby(names).nunique()
    background = next((name for name in ("normal", "0") if name in spread), spread.idxmax())
    label = names == "seizure" if classes == PHASES and "seizure" in spread else names != background
    target = pd.Index(classes).get_indexer(pd.Index(names))
    return table.assign(label=label.astype(np.int8), target=target), classes
