"""Which EEG is cut around seizures, and so cannot measure false alarms."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.windows._table import ROUNDING_S, Link, added_seconds, flags, stay_rows

# SzCORE forgives alarms from 30 s before a seizure to 60 s after it. Little more than that leaves
# an alarm no room to be false or early.
LEAST_BACKGROUND_S = 150.0

EXCERPTS = (
    f"clips or excerpts (cuts around seizures, with under {LEAST_BACKGROUND_S:g} s of other EEG "
    "for each segment)"
)
NOT_ON_EXCERPTS = f"False alarms, event F1 and latency cannot be measured on {EXCERPTS}."


def is_excerpt(recordings: pd.DataFrame) -> Flags:
    """Whether each row of a recordings table is a clip or an excerpt: (n_recordings,).

    An excerpt is cut around a seizure, so a recording without one is none, however short. Files
    with no sample missing between them count as one. A table without the column `seizures`, as in
    a result folder of version 1, goes by length alone.
    """
    signal = _signal_numbers(recordings)
    seizure_share = recordings["seizure_windows"] / recordings["windows"].clip(lower=1)

    def total(values: ArrayLike) -> Floats:
        return np.bincount(signal, np.asarray(values, float))[signal].astype(float)

    background_s = total(recordings["recorded_s"] * (1 - seizure_share))
    stretches = np.maximum(total(recordings["stretches"] - 1) + 1, 1)
    has_seizure = total(flags(recordings, "seizures", default=True)) > 0
    short = background_s < LEAST_BACKGROUND_S * stretches
    return short & has_seizure | flags(recordings, "clip", default=False)


def _signal_numbers(recordings: pd.DataFrame) -> Indices:
    """A number that files share if no sample is missing between them: (n_recordings,)."""
    if "stay" not in recordings:
        return np.arange(len(recordings))
    stay, offset, duration = (recordings[n].to_numpy() for n in ("stay", "offset", "duration"))
    order = np.lexsort((offset, stay))
    begins = np.abs(offset[order] - np.roll((offset + duration)[order], 1)) > ROUNDING_S
    return np.cumsum(begins | (np.diff(stay[order], prepend=-1) != 0))[np.argsort(order)]


def continuous_seconds(table: pd.DataFrame) -> Floats:
    """The time that each row of a window table adds to its stay; 0 in clips and excerpts.

    Training rows lack their unusable windows, whose holes look like gaps. So here one segment
    with enough EEG outside seizures makes a recording continuous, as having no seizure does.
    """
    outside, clip = table["label"].to_numpy() == 0, flags(table, "clip", default=False)
    # A seizure too short to label a window still shows in the phases of those around it.
    calm = outside & ~flags(table, "phase", default=False)
    seconds = np.zeros(len(table))
    for stay in stay_rows(table):
        for own in stay.split(stay.new_file & (stay.links != Link.FOLLOWS)):
            added, rows = added_seconds(own.starts, own.ends), own.rows
            segment = np.cumsum(own.links != Link.FOLLOWS)
            background_s = np.bincount(segment, weights=added * outside[rows]).max()
            if (background_s >= LEAST_BACKGROUND_S or calm[rows].all()) and not clip[rows].any():
                seconds[rows] = added
    return seconds
