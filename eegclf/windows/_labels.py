"""From the intervals of seizures to the labels and phases of windows."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from eegclf._core.checks import check_number
from eegclf.recordings import Interval
from eegclf.recordings._header import TOLERANCE_S
from eegclf.windows._cutting import cut_segments, window_rows
from eegclf.windows._intervals import merge_intervals

PHASES = ("normal", "pre-seizure", "seizure", "post-seizure")

# No more than the splits' guard band, so a test seizure never sets a training window's phase.
PHASE_REACH = 300.0


def label_windows(
    starts: ArrayLike, seizures: Iterable[Interval], *, window: float = 10.0
) -> NDArray[np.int8]:
    """Label the windows that lie at least half in seizures.

    Parameters
    ----------
    starts : array-like of shape (n_windows,)
        Each window's start, in seconds.
    seizures : iterable of (float, float)
        The onset and end of each seizure, in seconds. They may overlap.
    window : float, default=10.0
        The length of a window, in seconds.

    Returns
    -------
    ndarray of shape (n_windows,)
        1 for seizure, and 0 for normal.

    Examples
    --------
    >>> label_windows([0, 10, 20], [(15, 24)]).tolist()
    [0, 1, 0]
    """
    check_number("window", window)
    times = np.asarray(starts, dtype=np.float64)
    covered = np.zeros(len(times))
    for onset, end in merge_intervals(seizures):
        covered += np.maximum(np.minimum(times + window, end) - np.maximum(times, onset), 0.0)
    return (covered >= window / 2 - TOLERANCE_S).astype(np.int8)


def cut_labelled(
    segments: Sequence[Interval],
    labelled: Sequence[Interval],
    seizures: Sequence[Interval],
    *,
    window: float,
    step: float,
) -> pd.DataFrame:
    """`cut_segments` for the `labelled` parts of `segments`, with a `label` for each window.

    Each part is a segment with a grid of its own, so that a rejected alarm gives its windows
    wherever it lies. Where a part's grid would miss a verdict, one window is put off the grid.
    """
    table = cut_segments(labelled, window=window, step=step, recorded=segments)
    extra = []
    for number, (start, end) in enumerate(labelled):
        first, last = next(one for one in segments if one[0] <= start and end <= one[1])
        if (start, end) == (first, last) or last - first < window:
            continue
        if end - start < window - TOLERANCE_S:
            # Half a window of seizure makes a seizure window, whatever the other half holds.
            centred = min(max((start + end - window) / 2, first), last - window)
            inside = [(max(a, start), min(b, end)) for a, b in seizures if a < end and start < b]
            if label_windows([centred], inside, window=window)[0]:
                extra.append((centred, number))
        else:
            on_grid = table["start"][table["segment"] == number].iloc[-1]
            if len(set(label_windows([on_grid, end - window], seizures, window=window))) > 1:
                extra.append((end - window, number))
    if extra:
        rows = sorted([*zip(table["start"], table["segment"], strict=True), *extra])
        starts, numbers = np.transpose(rows)
        table = window_rows(starts, numbers.astype(np.int32), window, labelled, segments)
    return table.assign(label=label_windows(table["start"], seizures, window=window))


def window_phases(
    starts: ArrayLike, seizures: Iterable[Interval], *, window: float = 10.0
) -> NDArray[np.int8]:
    """Tell normal, pre-seizure, seizure and post-seizure windows apart.

    A window that is not a seizure is pre- or post-seizure when it lies wholly within 300 s of
    one. Between two seizures, post-seizure wins.

    Parameters
    ----------
    starts, seizures, window
        As for `label_windows`.

    Returns
    -------
    ndarray of shape (n_windows,)
        Each window's index into `PHASES`.
    """
    merged = merge_intervals(seizures)
    times = np.asarray(starts, dtype=np.float64)
    before = np.zeros(len(times), dtype=bool)
    after = np.zeros(len(times), dtype=bool)
    for onset, end in merged:
        near = (times >= onset - PHASE_REACH) & (times + window <= end + PHASE_REACH)
        earlier = times + window / 2 < (onset + end) / 2
        before |= near & earlier
        after |= near & ~earlier
    phases = np.zeros(len(times), dtype=np.int8)
    phases[before] = PHASES.index("pre-seizure")
    phases[after] = PHASES.index("post-seizure")
    phases[label_windows(times, merged, window=window) == 1] = PHASES.index("seizure")
    return phases
