"""Windows that a user already holds, as arrays or Epochs, checked and made into a cohort's."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.files import naming_failed_writes
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import some
from eegclf.datasets import UNGROUPED
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.evaluation import infer_segments
from eegclf.features import Batch, as_batch
from eegclf.models._cache import FeatureCache
from eegclf.models._cohort_windows import ArrayWindows, CohortWindows
from eegclf.recordings import PAIR_GROUPS
from eegclf.windows import merge_intervals, usable_windows

# Starts in samples or milliseconds put even neighbouring windows this many lengths apart.
_DOUBTFUL_SPACING = 20
DATASET = "arrays"


def as_windows(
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
                "dataset": DATASET,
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


def checked_batch(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """A feature stage only warns of doubtful units and axes; figures must not rest on them."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", SuspiciousInputWarning)
        try:
            return as_batch(X, sfreq, ch_names)
        except SuspiciousInputWarning as doubt:
            raise InputError(str(doubt)) from None


def describe_windows(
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


def with_pairs(batch: Batch, chosen: Sequence[str]) -> Batch:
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


def smallest_step(table: pd.DataFrame, window: float) -> float:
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


def refuse_repeats(batch: Batch, table: pd.DataFrame) -> None:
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
