"""The seeded sample of a fold's training rows that a classifier is fitted on."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.arrays import Indices
from eegclf.evaluation._window_arrays import window_arrays

# Shares of the windows outside seizures, indexed by phase: normal, pre-seizure, (seizure),
# post-seizure. Post-seizure EEG is the hard negative, and far rarer than its share here.
_PHASE_SHARES = np.array([0.65, 0.1, 0.1, 0.25])


def training_sample(
    table: pd.DataFrame, rows: ArrayLike, *, size: int = 4000, seed: int = 0
) -> Indices:
    """Sorted positions of at most `size` usable windows among `rows` of a window table.

    Seizure windows are all kept until they fill half the sample, and are then spread over patients
    and seizures. The others are spread over phases, patients and hours. Nothing outside `rows`
    affects the choice. A table with a `target` gives its classes even shares instead.
    """
    positions = np.sort(np.asarray(rows, dtype=np.intp))
    if "usable" in table:
        positions = positions[table["usable"].to_numpy(bool)[positions]]
    if "target" in table:
        positions = positions[table["target"].to_numpy()[positions] >= 0]
    if len(positions) <= size:
        return positions
    # After one shuffle, taking rows in turn from each group is a random choice within the groups.
    own = table.iloc[positions]
    shuffled = np.random.default_rng(seed).permutation(len(own))
    windows = window_arrays(own)
    if "target" in own:
        target = own["target"].to_numpy(np.intp)
        groups = _combine(windows.recording, target), _combine(windows.patient, target), target
        return np.sort(positions[_round_robin(shuffled, *groups)[:size]])
    start = own["start"].to_numpy() if "start" in own else np.zeros(len(own))
    phase = own["phase"].to_numpy() if "phase" in own else np.zeros(len(own), np.intp)

    seizure = windows.seizure[shuffled]
    inside = _round_robin(shuffled[seizure], windows.seizure_numbers(), windows.patient)
    hour = _combine(_combine(windows.recording, (start // 3600).astype(np.intp)), phase)
    outside = _round_robin(shuffled[~seizure], hour, _combine(windows.patient, phase))
    turn = _rank_in_group(phase[outside])
    outside, turn = outside[turn < size], turn[turn < size]
    outside = outside[np.argsort((turn + 0.5) / _PHASE_SHARES[phase[outside]], kind="stable")]

    n_inside = min(len(inside), max(size // 2, size - len(outside)))
    return np.sort(positions[np.concatenate([inside[:n_inside], outside[: size - n_inside]])])


def _round_robin(rows: Indices, *groups: Indices) -> Indices:
    """`rows` in round-robin order over the last of `groups`, and within it over the one before."""
    for group in groups:
        rows = rows[_stable_order(_rank_in_group(group[rows]))]
    return rows


def _rank_in_group(group: Indices) -> Indices:
    """How many earlier entries share each entry's group, which is 0 or more."""
    sizes, ranks = np.bincount(group), np.empty(len(group), np.intp)
    ranks[_stable_order(group)] = np.arange(len(group)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def _stable_order(counts: Indices) -> Indices:
    """NumPy sorts numbers of up to 16 bits by radix, several times as fast as wider ones."""
    return np.argsort(counts.astype(np.min_scalar_type(counts.max(initial=0))), kind="stable")


def _combine(first: Indices, second: Indices) -> Indices:
    """A number for each combination of two codes."""
    second = second.astype(np.intp) - second.min()
    pairs: Indices = pd.factorize(first * (int(second.max()) + 1) + second)[0]
    return pairs
