"""What a run tells apart: seizure from normal, the four phases, or the types of seizure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.messages import count, some
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.datasets import Entry
from eegclf.errors import InputError
from eegclf.windows import PHASES

TaskName = Literal["seizure", "phase", "type"]

_MOST_CLASSES = 20
_NO_FORECAST = (
    "Pre-seizure scores are not a validated forecast: they only tell the 5 minutes before a known "
    "seizure from other EEG."
)


def with_task(
    windows: CohortWindows, entries: Sequence[Entry], task: TaskName
) -> tuple[CohortWindows, list[str]]:
    """The windows of `entries` with the classes of `task`, and notes on those."""
    if task == "seizure":
        return windows, []
    if task == "phase":
        return with_classes(windows, windows.table["phase"], PHASES)
    spellings: dict[str, str] = {}
    for entry in entries:
        for _, _, name in entry.seizure_types:
            spellings.setdefault(name.casefold(), name)
    types = sorted(spellings)
    table = windows.table
    target = np.where(table["label"] == 1, -1, 0)
    for key, own in table[table["label"] == 1].groupby("source"):
        cover = np.zeros((len(own), 1 + len(types)))
        for onset, end, name in entries[int(str(key))].seizure_types:
            seconds = own["end"].clip(onset, end) - own["start"].clip(onset, end)
            cover[:, 1 + types.index(name.casefold())] += seconds.to_numpy()
        target[own.index] = np.where(cover.any(axis=1), cover.argmax(axis=1), -1)
    if target.max() < 1:
        raise InputError(
            f"{some(windows.recordings['dataset'].unique())}: no seizure has a type, which "
            "`task=\"type\"` needs. Add a `type` column to labels.csv; SzCORE's and TUH's codes, "
            "such as sz_foc_ia and gnsz, are types too."
        )
    windows, notes = with_classes(windows, target, ["normal", *(spellings[name] for name in types)])
    if (untyped := target < 0).any():
        notes.append(
            f"Left out, since their seizures have no type: {count(untyped.sum(), 'window')} in "
            f"{some(table['file'][untyped].unique())}."
        )
    return windows, notes


def with_classes(
    windows: CohortWindows, target: ArrayLike, names: Sequence[str]
) -> tuple[CohortWindows, list[str]]:
    """The windows with a `target`, which indexes `names` or is -1, and notes on the classes."""
    codes: NDArray[np.intp] = np.asarray(target, dtype=np.intp)
    present = np.unique(codes[codes >= 0])
    classes = tuple(names[code] for code in present)
    if len(classes) > _MOST_CLASSES:
        raise InputError(
            f"The labels give {len(classes):,} classes ({some(classes)}), and the limit is "
            f"{_MOST_CLASSES}. Join the rare ones."
        )
    for name in classes:
        # The summary gives a class's interval in such columns.
        if clash := {f"{name}_{end}" for end in ("low", "high", "patients")} & set(classes):
            raise InputError(
                f"The classes {name} and {min(clash)} would share a column. Rename one."
            )
    absent = [name for name in names if name not in classes]
    notes = [f"No window is of the class {some(absent)}."] if absent else []
    notes += [_NO_FORECAST] if "pre-seizure" in classes else []
    table = windows.table.assign(target=np.where(codes < 0, -1, np.searchsorted(present, codes)))
    return replace(windows, table=table, classes=classes), notes
