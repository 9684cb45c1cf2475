"""Evaluating windows that a user already holds, as arrays or Epochs."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike, naming_failed_writes
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Notify, Progress, ignore, silent, some
from eegclf.datasets import UNGROUPED
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.evaluation import infer_segments
from eegclf.experiments._config import Experiment, refuse_alarm_settings, split_into_parts
from eegclf.experiments._job import Job
from eegclf.experiments._resume import ResultFolder
from eegclf.experiments._run import workplace
from eegclf.experiments._tasks import with_classes
from eegclf.features import Batch, as_batch
from eegclf.models import CohortWindows, FeatureCache, TrainingSettings
from eegclf.models._cohort_windows import ArrayWindows
from eegclf.recordings import PAIR_GROUPS, PAIRS
from eegclf.results import Provenance, Results
from eegclf.windows import PHASES, merge_intervals, usable_windows

# Starts in samples or milliseconds put even neighbouring windows this many lengths apart.
_DOUBTFUL_SPACING = 20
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
    X : array-like of shape (n_windows, n_channels, n_times), or mne.Epochs
        The windows. An array holds µV.
    y : array-like of shape (n_windows,)
        1 for seizure and 0 for normal; or three or more classes, as names or whole numbers. With
        `task="phase"`, numbers are indices into `PHASES`; with any `task`, two classes will do.
    sfreq : float, default=None
        In Hz. Needed for arrays; Epochs carry their own.
    patients : array-like of shape (n_windows,), default=None
        Each window's patient. Without them, results are marked as ungrouped.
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
    batch = _checked_batch(X, sfreq, ch_names)
    window = batch.windows.shape[2] / batch.sfreq
    if unknown := [key for key in settings if key not in _SETTINGS]:
        raise InputError(unknown_name("setting of evaluate:", unknown[0], _SETTINGS))
    bipolar = set(batch.ch_names) <= set(PAIRS)
    experiment = Experiment(**settings, channels="bipolar" if bipolar else "as-is")
    if len(split_into_parts(experiment)) > 1:
        raise InputError("evaluate makes no study. Give one `pairs=` and one `train_size=`.")
    batch = _with_pairs(batch, experiment.pairs[0]) if experiment.pairs else batch
    table = _describe_windows(len(batch.windows), y, patients, sessions, starts, window)
    table, classes = _with_labels(table, experiment)
    step = _smallest_step(table, window)
    timing = {"window": [window], "step": [step]}
    experiment, timed = experiment.model_copy(update=timing), starts is not None
    several = table.groupby("patient")["session"].nunique().min() > 1
    if "forward" in experiment.cv and (several or not timed):
        raise InputError(
            "The forward scheme needs the order of each patient's windows. Give `starts` that "
            "count from the patient's first recording, and no `sessions`."
        )
    _refuse_repeats(batch, table)
    kept = None if out is None else Path(out).absolute()
    with workplace(kept, jobs, None) as (path, cache), TemporaryDirectory() as scratch:
        folder = ResultFolder(path)
        folder.check_is_ours()
        windows = _as_windows(batch, table, Path(scratch) / "X.npy", cache, step=step, timed=timed)
        notes, task = [] if timed else [_UNTIMED], str(experiment.task)
        if classes:
            windows, notes = with_classes(windows, table["target"][windows.table["row"]], classes)
            task = "phase" if classes == PHASES else "classes" if task == "seizure" else task
        provenance = Provenance(
            task=task,
            grouped=patients is not None,
            layouts={_DATASET: "arrays"},
            notes=notes,
        )
        for note in provenance.notes:
            notify(f"Note: {note}")
        job = Job(experiment, windows, provenance, folder, notify, overwrite=overwrite, timed=timed)
        job.announce()
        job.plan(progress, report=out is not None)
        return job.run(progress, report=out is not None)


def _as_windows(
    batch: Batch, table: pd.DataFrame, path: Path, cache: FeatureCache, *, step: float, timed: bool
) -> CohortWindows:
    """Each session as a recording. The array goes to `path`, where workers can read it."""
    with naming_failed_writes(path):
        np.save(path, batch.windows)
    window, sample = batch.windows.shape[2] / batch.sfreq, 1 / batch.sfreq
    recordings, tables, seizures, sources = [], [], [], []
    for (patient, session), own in table.groupby(["patient", "session"]):
        rows, starts = own.index.to_numpy(), own["start"].to_numpy(np.float64)
        spans = np.column_stack([starts, starts + window])
        covered = merge_intervals(spans.tolist(), gap=sample)
        recordings.append(
            {
                "dataset": _DATASET,
                "patient": patient,
                "session": session,
                "file": f"{patient}/{session}",
                "duration": covered[-1][1],
                "recorded_s": sum(end - start for start, end in covered),
                "stretches": len(covered),
                "sfreq": batch.sfreq,
                "clip": not timed,
                "origin": np.nan,
                "notes": "",
            }
        )
        timing = {"start": starts, "end": spans[:, 1], "segment": infer_segments(*spans.T)}
        tables.append(own[["label"]].assign(**timing, position=np.arange(len(own)), row=rows))
        seizures.append(merge_intervals(spans[own["label"] == 1].tolist(), gap=sample))
        # The class stands for the code of eegclf, as `ReadOptions` does for a file.
        digest = fingerprint(batch.windows[rows], batch.sfreq, batch.ch_names, ArrayWindows)
        sources.append(ArrayWindows(digest, starts, batch.sfreq, path, rows))
    fields = {"pairs": batch.ch_names, "window": window, "step": step, "cache": cache}
    return CohortWindows.join(pd.DataFrame(recordings), tables, seizures, sources, **fields)


def _checked_batch(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """A feature stage only warns of doubtful units and axes; figures must not rest on them."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", SuspiciousInputWarning)
        try:
            return as_batch(X, sfreq, ch_names)
        except SuspiciousInputWarning as doubt:
            raise InputError(str(doubt)) from None


def _describe_windows(
    n_windows: int,
    y: ArrayLike,
    patients: ArrayLike | None,
    sessions: ArrayLike | None,
    starts: ArrayLike | None,
    window: float,
) -> pd.DataFrame:
    """Each window's patient, session, start and label, in order, indexed by its place in X."""
    if not n_windows:
        raise InputError("X holds no windows.")
    given = {"y": y, "patients": patients, "sessions": sessions, "starts": starts}
    columns = {name: np.asarray(values) for name, values in given.items() if values is not None}
    for name, values in columns.items():
        if values.shape != (n_windows,):
            raise InputError(
                f"X has {n_windows} windows, but {name} has shape {values.shape}. Give one value "
                "for each window; the axes of X are (windows, channels, times)."
            )
        if pd.isna(values).any():
            raise InputError(f"{name} has missing values. Fill them in, or drop those windows.")
    table = pd.DataFrame({"y": columns["y"]})
    table["patient"] = columns["patients"].astype(str) if "patients" in columns else UNGROUPED
    table["session"] = columns["sessions"].astype(str) if "sessions" in columns else "1"
    made_up = table.groupby(["patient", "session"]).cumcount() * window
    table["start"] = _checked_starts(columns["starts"]) if "starts" in columns else made_up
    if table.duplicated(["patient", "session", "start"]).any():
        raise InputError(
            "Two windows of one session have the same start. Give `sessions` that tell their "
            "recordings apart."
        )
    return table.sort_values(["patient", "session", "start"])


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


def _with_pairs(batch: Batch, chosen: Sequence[str]) -> Batch:
    """Only the chosen channels, and those of any chosen group, in the order that X has them."""
    wanted = {name for one in chosen for name in PAIR_GROUPS.get(one, [one])}
    places = [at for at, name in enumerate(batch.ch_names) if name in wanted or "all" in chosen]
    lacking = [name for name in chosen if name not in (*PAIR_GROUPS, *batch.ch_names)]
    if lacking or not places:
        raise InputError(
            f"X lacks {some(lacking or chosen)}. Choose `pairs=` among "
            f"{some(batch.ch_names, most=24)}, or name its channels with `ch_names=`."
        )
    names = tuple(batch.ch_names[at] for at in places)
    return replace(batch, windows=batch.windows[:, places], ch_names=names)


def _checked_starts(starts: np.ndarray) -> np.ndarray:
    if starts.dtype.kind not in "iuf" or not (np.isfinite(starts) & (starts >= 0)).all():
        raise InputError("starts must be seconds, 0 or more, from the start of each session.")
    return starts.astype(np.float64)


def _smallest_step(table: pd.DataFrame, window: float) -> float:
    """Seconds between the nearest windows of a session. Warns if the unit is in doubt."""
    steps = table.groupby(["patient", "session"])["start"].diff().dropna()
    step = float(steps.min()) if len(steps) else window
    if step >= _DOUBTFUL_SPACING * window:
        warnings.warn(
            f"By `starts`, no two of these {window:g} s windows are within {step:g} s. If they "
            "count samples or milliseconds, give seconds: neighbouring windows could leak.",
            stacklevel=3,
        )
    return step


def _refuse_repeats(batch: Batch, table: pd.DataFrame) -> None:
    """Raise InputError for a window that two patients or sessions share."""
    first_seen: dict[bytes, int] = {}
    for row in range(len(table)):
        window = batch.windows[row : row + 1]
        first = first_seen.setdefault(hashlib.sha256(window.tobytes()).digest(), row)
        if first != row and _apart(table, first, row) and usable_windows(window)[0]:
            raise InputError(
                f"X[{row}] repeats X[{first}], of another patient or session. A model would be "
                "tested on what it was trained on: give each window once."
            )


def _apart(table: pd.DataFrame, row: int, other: int) -> bool:
    return any(table.at[row, name] != table.at[other, name] for name in ("patient", "session"))
