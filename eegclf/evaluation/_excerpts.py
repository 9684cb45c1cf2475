"""Which recordings are too closely cut to measure false alarms or latency on."""

import numpy as np
import pandas as pd

from eegclf.evaluation._alarms import added_seconds, segment_numbers
from eegclf.evaluation._timeline import Flags, Seconds, flag_column, recording_rows

# SzCORE forgives alarms from 30 s before a seizure to 60 s after it. Little more than that leaves
# an alarm no room to be false or early.
LEAST_BACKGROUND_S = 150.0

EXCERPTS = (
    f"clips or excerpts (under {LEAST_BACKGROUND_S:g} s of EEG outside seizures for each "
    "contiguous stretch)"
)
NOT_ON_EXCERPTS = f"False alarms, event F1 and latency cannot be measured on {EXCERPTS}."


def is_excerpt(recordings: pd.DataFrame) -> Flags:
    """Whether each row of a recordings table is a clip or an excerpt: (n_recordings,)."""
    seizure_share = recordings["seizure_windows"] / recordings["windows"].clip(lower=1)
    background_s = recordings["recorded_s"] * (1 - seizure_share)
    short = background_s < LEAST_BACKGROUND_S * recordings["stretches"].clip(lower=1)
    return short.to_numpy(bool) | flag_column(recordings, "clip", default=False)


def continuous_seconds(table: pd.DataFrame) -> Seconds:
    """The time that each row of a window table adds to its recording; 0 in clips and excerpts.

    Training rows lack their unusable windows, whose holes look like gaps. So here one stretch
    with enough EEG outside seizures makes a recording continuous.
    """
    starts, ends = table["start"].to_numpy(np.float64), table["end"].to_numpy(np.float64)
    outside, clip = table["label"].to_numpy() == 0, flag_column(table, "clip", default=False)
    seconds = np.zeros(len(table))
    for rows in recording_rows(table):
        added = added_seconds(starts[rows], ends[rows])
        stretch = segment_numbers(table.iloc[rows])
        background_s = np.bincount(stretch, weights=added * outside[rows]).max()
        if background_s >= LEAST_BACKGROUND_S and not clip[rows].any():
            seconds[rows] = added
    return seconds
