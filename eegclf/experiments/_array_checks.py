"""Checks on windows that a user holds as arrays, and on what is said about them."""

import hashlib
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf.datasets import UNGROUPED
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.features import Batch, as_batch
from eegclf.windows import usable_windows

# Starts in samples or milliseconds put even neighbouring windows this many lengths apart.
_DOUBTFUL_SPACING = 20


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
    if columns["y"].dtype.kind not in "biuf" or not np.isin(columns["y"], (0, 1)).all():
        found = np.unique(columns["y"].astype(str))[:5].tolist()
        raise InputError(f"y holds {', '.join(found)}. Give 1 for seizure and 0 for normal.")
    table = pd.DataFrame({"label": columns["y"].astype(np.int8)})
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
