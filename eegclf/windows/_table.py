"""The window table: a DataFrame with a row for each window, as the manual describes it.

This module finds its recordings, its segments and its excerpts, and orders its windows in time.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf.errors import InputError

Rows = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

ROUNDING_S = 1e-3
# SzCORE forgives alarms from 30 s before a seizure to 60 s after it. Little more than that leaves
# an alarm no room to be false or early.
LEAST_BACKGROUND_S = 150.0

EXCERPTS = (
    f"clips or excerpts (cuts around seizures, with under {LEAST_BACKGROUND_S:g} s of other EEG "
    "for each segment)"
)
NOT_ON_EXCERPTS = f"False alarms, event F1 and latency cannot be measured on {EXCERPTS}."


_RECORDING = ("patient", "session", "dataset", "file")
_DEFAULT_WINDOW_S = 10.0
# SzCORE merges events under this far apart, and splits those that last longer than that.
_SAME_EVENT_S, _LONGEST_EVENT_S = 90.0, 300.0
_FAR_APART_S = 1e6


def recording_rows(table: pd.DataFrame) -> list[Rows]:
    """Each recording's positions in a window table, in order of time."""
    recording = _group_codes(table, *_RECORDING)
    order = np.lexsort((table["start"].to_numpy(), recording))
    return split_where_changed(order, recording[order])


def recording_segments(table: pd.DataFrame) -> Iterator[tuple[Rows, Rows]]:
    """Each recording's positions in order of time, with their `segment_numbers`."""
    numbers = _segment_numbering(table)
    return ((rows, numbers(rows)) for rows in recording_rows(table))


def segment_numbers(rows: pd.DataFrame) -> Rows:
    """The gapless run, from 0, of each of one recording's rows in order of time: (n,)."""
    return _segment_numbering(rows)(np.arange(len(rows)))


def _segment_numbering(table: pd.DataFrame) -> Callable[[Rows], Rows]:
    """It takes the columns once, since indexing a DataFrame costs more than a short file's work."""
    if not {"segment", "position"} <= set(table):
        starts, ends = table["start"].to_numpy(float), table["end"].to_numpy(float)
        return lambda rows: infer_segments(starts[rows], ends[rows])
    segment, position = table["segment"].to_numpy(), table["position"].to_numpy()

    def numbers(rows: Rows) -> Rows:
        earlier, later = rows[:-1], rows[1:]
        gaps = (segment[later] != segment[earlier]) | (position[later] != position[earlier] + 1)
        return np.concatenate([[0], gaps.cumsum()])[: len(rows)]

    return numbers


def infer_segments(starts: Floats, ends: Floats) -> Rows:
    """Each window's segment, from 0, guessed from the spacing for a caller who gives none: (n,).

    A step longer than the window leaves regular holes, which are not gaps.
    """
    steps = np.diff(starts)
    numbers = np.zeros(len(starts), dtype=np.intp)
    if len(steps):
        holes = starts[1:] - ends[:-1] > ROUNDING_S
        if holes.all() and np.count_nonzero(steps <= steps.min() + ROUNDING_S) > 1:
            holes = steps > steps.min() + ROUNDING_S
        numbers[1:] = np.cumsum(holes)
    return numbers


def added_seconds(starts: Floats, ends: Floats) -> Floats:
    """The time that each window covers beyond the one before it: (n,)."""
    added: Floats = ends - np.maximum(starts, np.append(-np.inf, ends[:-1]))
    return added


def is_excerpt(recordings: pd.DataFrame) -> Flags:
    """Whether each row of a recordings table is a clip or an excerpt: (n_recordings,).

    An excerpt is cut around a seizure, so a recording without one is none, however short. Results
    of release 1.0.0 lack the column `seizures`, and went by length alone.
    """
    seizure_share = recordings["seizure_windows"] / recordings["windows"].clip(lower=1)
    background_s = recordings["recorded_s"] * (1 - seizure_share)
    short = background_s < LEAST_BACKGROUND_S * recordings["stretches"].clip(lower=1)
    has_seizure = _flags(recordings, "seizures", default=True)
    return short.to_numpy(bool) & has_seizure | _flags(recordings, "clip", default=False)


def continuous_seconds(table: pd.DataFrame) -> Floats:
    """The time that each row of a window table adds to its recording; 0 in clips and excerpts.

    Training rows lack their unusable windows, whose holes look like gaps. So here one segment
    with enough EEG outside seizures makes a recording continuous, as having no seizure does.
    """
    starts, ends = table["start"].to_numpy(np.float64), table["end"].to_numpy(np.float64)
    outside, clip = table["label"].to_numpy() == 0, _flags(table, "clip", default=False)
    # A seizure too short to label a window still shows in the phases of those around it.
    calm = outside & ~_flags(table, "phase", default=False)
    seconds = np.zeros(len(table))
    for rows, segment in recording_segments(table):
        added = added_seconds(starts[rows], ends[rows])
        background_s = np.bincount(segment, weights=added * outside[rows]).max()
        if (background_s >= LEAST_BACKGROUND_S or calm[rows].all()) and not clip[rows].any():
            seconds[rows] = added
    return seconds


@dataclass(frozen=True)
class WindowArrays:
    """A window table as arrays of shape (n_windows,), with defaults for the columns that it lacks.

    `start` and `end` lie on one time axis for each patient. Recordings with a start time keep their
    true distances on it. The others follow in order of name, too far apart to be neighbours.
    """

    row: Rows  # the position in the table
    patient_name: NDArray[np.object_]
    patient: Rows  # this and the next two are numbered in order of first appearance
    session: Rows
    recording: Rows
    start: Floats
    end: Floats
    seizure: Flags
    usable: Flags
    dated: Flags  # whether the recording's start time is known
    timed: Flags  # whether the window's time within its recording is known

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Rows | Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def patients(self) -> list[Self]:
        """Each patient's windows in order of time."""
        order = np.lexsort((self.start, self.patient))
        return [self[part] for part in split_where_changed(order, self.patient[order])]

    def seizure_numbers(self) -> Rows:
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
    patient = _group_codes(table, "patient")
    recording = _group_codes(table, *_RECORDING)
    session = _group_codes(table, "patient", "session") if "session" in table else recording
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
        usable=_flags(table, "usable", default=True),
        dated=dated,
        timed=np.full(len(table), timed),
    )


def split_where_changed(rows: Rows, keys: Rows) -> list[Rows]:
    """`rows` cut into the runs in which `keys` stays the same."""
    return np.split(rows, np.flatnonzero(np.diff(keys)) + 1) if len(rows) else []


def _group_codes(table: pd.DataFrame, *columns: str) -> Rows:
    """A number for each combination of those `columns` that exist, in order of first appearance."""
    codes = np.zeros(len(table), dtype=np.intp)
    for column in columns:
        if column in table:
            own, values = pd.factorize(table[column])
            if (own < 0).any():
                raise InputError(f"Row {own.argmin()} has no {column}. Every window needs one.")
            codes = pd.factorize(codes * len(values) + own)[0]
    return codes


def _flags(table: pd.DataFrame, column: str, *, default: bool) -> Flags:
    return table[column].to_numpy(bool) if column in table else np.full(len(table), default)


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


def _name_ranks(table: pd.DataFrame, recording: Rows) -> Rows:
    """For each row, its recording's place when sorted by name, with 2 before 10."""
    firsts = table.iloc[np.unique(recording, return_index=True)[1]]
    columns = [firsts[name] for name in ("dataset", "file", "session") if name in table]
    names = [" ".join(map(str, parts)) for parts in zip(*columns, strict=True)]
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    if not keys:
        return np.zeros_like(recording)
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))[recording]
