"""A window table on one time axis for each patient, as splits and sampling need it."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.errors import InputError
from eegclf.recordings._stay import natural_order
from eegclf.windows._table import RECORDING, flags, group_codes, split_where_changed

_DEFAULT_WINDOW_S = 10.0
# SzCORE merges events under this far apart, and splits those that last longer than that.
_SAME_EVENT_S, _LONGEST_EVENT_S = 90.0, 300.0
_FAR_APART_S = 1e6


@dataclass(frozen=True)
class WindowArrays:
    """A window table as arrays of shape (n_windows,), with defaults for the columns that it lacks.

    `start` and `end` lie on one time axis for each patient. Recordings with a start time keep their
    true distances on it. The others follow in order of name, too far apart to be neighbours.
    """

    row: Indices  # the position in the table
    patient_name: NDArray[np.object_]
    patient: Indices  # this and the next two are numbered in order of first appearance
    session: Indices
    recording: Indices
    start: Floats
    end: Floats
    seizure: Flags
    usable: Flags
    dated: Flags  # whether the recording's start time is known
    timed: Flags  # whether the window's time within its recording is known

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Indices | Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def patients(self) -> list[Self]:
        """Each patient's windows in order of time."""
        order = np.lexsort((self.start, self.patient))
        return [self[part] for part in split_where_changed(order, self.patient[order])]

    def seizure_numbers(self) -> Indices:
        """Which seizure each window belongs to, counted in order of time; -1 outside seizures.

        Seizures under 90 s apart count as one, until the next starts 300 s after the first did.
        """
        order = np.lexsort((self.start, self.patient))
        places = np.flatnonzero(self.seizure[order])
        inside = order[places]
        first = np.ones(len(inside), dtype=bool)
        first[1:] = (self.start[inside[1:]] - self.end[inside[:-1]] >= _SAME_EVENT_S) | (
            np.diff(self.patient[inside]) != 0
        )
        began = -np.inf
        for onset in np.flatnonzero(first | (np.diff(places, prepend=-1) > 1)):
            if first[onset] or self.start[inside[onset]] - began >= _LONGEST_EVENT_S:
                first[onset], began = True, self.start[inside[onset]]
        numbers = np.full(len(self), -1)
        numbers[inside] = np.cumsum(first) - 1
        return numbers


def window_arrays(table: pd.DataFrame) -> WindowArrays:
    """The arrays of a window table. Only `label` is required."""
    if "label" not in table:
        raise InputError("A window table needs a column `label`, with 1 for seizure and else 0.")
    patient = group_codes(table, "patient")
    recording = group_codes(table, *RECORDING)
    unit = "split_unit" if "split_unit" in table else "session"
    session = group_codes(table, "patient", unit) if unit in table else recording
    timed = "start" in table
    start = _seconds(table, "start") if timed else np.arange(len(table)) * _FAR_APART_S
    end = _seconds(table, "end") if timed and "end" in table else start + _DEFAULT_WINDOW_S
    origin = _origins(table)
    dated = np.isfinite(origin)
    if not dated.all():
        reach = end.max() - start.min() + _FAR_APART_S
        undated = origin[dated].max(initial=0.0) + reach * (1 + _name_ranks(table, recording))
        origin = np.where(dated, origin, undated)
    names = table["patient"] if "patient" in table else pd.Series("patient", index=table.index)
    return WindowArrays(
        row=np.arange(len(table), dtype=np.int32),
        patient_name=np.array([str(name) for name in names.unique()], dtype=object)[patient],
        patient=patient,
        session=session,
        recording=recording,
        start=origin + start,
        end=origin + end,
        seizure=table["label"].to_numpy() > 0,
        usable=flags(table, "usable", default=True),
        dated=dated,
        timed=np.full(len(table), timed),
    )


def _seconds(table: pd.DataFrame, column: str) -> Floats:
    values = table[column].to_numpy(np.float64)
    if not np.isfinite(values).all():
        raise InputError(f"The column `{column}` must hold a time in seconds for every window.")
    return values


def _origins(table: pd.DataFrame) -> Floats:
    if "origin" not in table:
        return np.full(len(table), np.nan)
    origin = table["origin"]
    if pd.api.types.is_datetime64_any_dtype(origin):
        origin = (pd.to_datetime(origin, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return origin.to_numpy(np.float64, na_value=np.nan)


def _name_ranks(table: pd.DataFrame, recording: Indices) -> Indices:
    """For each row, its recording's place when sorted by name, with 2 before 10."""
    firsts = table.iloc[np.unique(recording, return_index=True)[1]]
    columns = [firsts[name] for name in ("dataset", "file", "session") if name in table]
    names = [" ".join(map(str, parts)) for parts in zip(*columns, strict=True)]
    keys = [natural_order(name) for name in names]
    if not keys:
        return np.zeros_like(recording)
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[recording]
