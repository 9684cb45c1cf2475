"""The same EEG in two files, whatever their names, formats, gains, rates, references or starts.

One pair of each recording is read. The rhythm of its steepest slopes gives keys, which survive all
of those changes. Sorting the keys finds the recordings that share some at one lag, and a few
seconds of all their pairs then decide. Times are seconds of stored signal, without gaps.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from eegclf._core.arrays import Floats, Singles
from eegclf._core.messages import Progress, silent
from eegclf._core.parallel import run_tasks
from eegclf.errors import InputError
from eegclf.recordings import Recording

# A slope is measured over a Gaussian of this width, which passes 2 to 13 Hz, out to four widths.
_WIDTH_S, _REACH_S = 0.025, 0.1
_SLOPES_HZ = 100.0  # At least this many are measured in a second, where the rate allows.
_FLAT_UV = 0.005
# A landmark is the steepest slope within this time to either side: about two in a second.
_APART_S = 0.25
# A key holds so many successive intervals between landmarks, in ticks.
_INTERVALS, _TICK_S = 8, 0.04
_KEY_S = 4.0  # What a key spans, roughly.
_FEWEST_KEYS = 2
# Lags are rounded to seconds. This keeps the usual ones, in halves and tenths, off the edges.
_OFF_CENTRE_S = 0.137
_CHUNK_SAMPLES = 2**19
_PROBE_S, _SAME_CORRELATION = 3.0, 0.97
# A copy shares this part of its length. Two patients' files may not even share these seconds.
_SHARED_PART, _SHARED_S = 0.5, 15.0

Visit = Callable[[Recording], object]


class _Keys(NamedTuple):
    """A recording's keys, each one's first landmark, and the seconds from its first to its last."""

    keys: NDArray[np.uint64]
    times: Floats
    span: float


def find_duplicates(
    recordings: Sequence[Recording],
    patients: Sequence[str] = (),
    *,
    progress: Progress = silent,
    alongside: Visit | None = None,
) -> dict[int, int]:
    """For each recording that repeats another, its position and that of the longer one.

    Other work on whole files can go `alongside`, so that the disk gives each one only once.
    """
    if len(recordings) < 2:
        return {}
    order = sorted(range(len(recordings)), key=lambda at: -recordings[at].duration)
    uses = Counter(pair for recording in recordings for pair in recording.pairs)

    def make_task(at: int) -> Callable[[], _Keys]:
        pairs = sorted(recordings[at].pairs, key=lambda pair: (-uses[pair], pair))
        return partial(_keys, recordings[at], pairs, alongside)

    # Backwards: the files that were opened last are still in memory, and the first are needed next.
    backwards = range(len(recordings))[::-1]
    found = dict(run_tasks("Looking for repeated recordings", make_task, backwards, progress))
    keyed = [found[at] for at in order]
    copies: dict[int, int] = {}
    for longer, shorter, times in _matches(keyed):
        original, copy = order[longer], order[shorter]
        needed = _SHARED_PART * (keyed[shorter].span + _KEY_S)
        if patients and patients[original] != patients[copy]:
            needed = min(needed, _SHARED_S)
        if copy not in copies and np.ptp(times[:, 1]) + _KEY_S >= needed:
            probes = times[[len(times) * quarter // 4 for quarter in (1, 2, 3)]]
            if sum(_agree(recordings[original], recordings[copy], *at) for at in probes) > 1:
                copies[copy] = copies.get(original, original)
    return dict(sorted(copies.items()))


def _keys(recording: Recording, pairs: Sequence[str], alongside: Visit | None) -> _Keys:
    """From the first of the pairs that is not flat. Only that pair's keys can equal them."""
    if alongside:
        alongside(recording)
    # An unreadable signal repeats nothing; whoever reads it next reports the fault.
    with suppress(InputError):
        for pair in pairs:
            if len(marks := _landmarks(recording, pair)) > _INTERVALS // 2:
                ticks = np.minimum(np.diff(marks) / _TICK_S, 255).astype(np.uint8)
                ticks = np.pad(ticks, (0, _INTERVALS // 2))  # So that a clip of seconds has keys.
                rows = np.ascontiguousarray(sliding_window_view(ticks, _INTERVALS))
                keys, first, n = np.unique(
                    rows.view(np.uint64), return_index=True, return_counts=True
                )
                # A test tone has few kinds of interval, or repeats its keys.
                kinds = np.count_nonzero(np.diff(np.sort(rows[first])), axis=1) + 1
                times = marks[first[kept := (n == 1) & (kinds > 3)]]
                span = float(np.ptp(times)) if len(times) else 0.0
                return _Keys(keys[kept] ^ np.uint64(zlib.crc32(pair.encode())), times, span)
    return _Keys(np.empty(0, np.uint64), np.empty(0), 0.0)


def _landmarks(recording: Recording, pair: str) -> Floats:
    """The times of a pair's steepest slopes, rising or falling, to a fraction of a sample."""
    sfreq, n_times = recording.sfreq, _n_times(recording)
    reach, step = round(_REACH_S * sfreq), max(int(sfreq / _SLOPES_HZ), 1)
    kernel = _slope_weights(np.arange(-reach, reach + 1) / sfreq).astype(np.float32)
    found, margin = [np.empty(0)], round(sfreq)
    for first in range(0, n_times - 2 * reach - 2 * step, _CHUNK_SAMPLES):
        begin, stop = max(first - margin, 0), min(first + _CHUNK_SAMPLES + margin, n_times)
        signal = _read(recording, begin, stop, [pair])[0]
        slopes = np.abs(np.einsum("ij,j", sliding_window_view(signal, len(kernel))[::step], kernel))
        at, heights = _peaks(slopes, _FLAT_UV * float(np.abs(kernel).sum()))
        at = begin + reach + step * at
        steepest = np.ones(len(at), bool)
        for apart in range(1, len(at)):
            if not (near := at[apart:] - at[:-apart] < _APART_S * sfreq).any():
                break
            steepest[apart:] &= ~near | (heights[apart:] > heights[:-apart])
            steepest[:-apart] &= ~near | (heights[:-apart] >= heights[apart:])
        found.append(at[steepest & (at >= first) & (at < first + _CHUNK_SAMPLES)] / sfreq)
    return np.concatenate(found)


def _n_times(recording: Recording) -> int:
    return int(recording._signal.bounds[-1, 1])


def _slope_weights(lags: Floats) -> Floats:
    return lags * np.exp(-0.5 * (lags / _WIDTH_S) ** 2)


def _read(recording: Recording, first: int, stop: int, pairs: Sequence[str]) -> Singles:
    signal = recording._signal.read(first, stop, pairs)
    signal[~(np.abs(signal) < 1e12)] = 0
    return signal - signal[:, :1]


def _peaks(values: Singles, least: float) -> tuple[Floats, Singles]:
    """The position and the height of each local maximum, by a parabola through its neighbours."""
    middle = values[1:-1]
    at = np.flatnonzero((middle > values[:-2]) & (middle >= values[2:]) & (middle > least)) + 1
    rise, fall = values[at] - values[at - 1], values[at] - values[at + 1]
    shift = (rise - fall) / (2 * (rise + fall))
    return at + shift.astype(np.float64), values[at] + (rise - fall) * shift / 4


def _matches(keyed: Sequence[_Keys]) -> Iterator[tuple[int, int, Floats]]:
    """Two recordings, and the times in each, (n, 2), of the keys that they share at one lag.

    A key is matched only with its first holder, so many copies cost no more than their keys.
    """
    keys = np.concatenate([own.keys for own in keyed])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    both = np.stack([order[keys.searchsorted(keys[later])], order[later]], axis=1)
    owners = np.cumsum([len(own.keys) for own in keyed]).searchsorted(both, side="right")
    times = np.concatenate([own.times for own in keyed])[both]
    votes = np.column_stack(
        [owners, np.rint(times[:, 0] - times[:, 1] + _OFF_CENTRE_S).astype(int)]
    )
    order = np.lexsort((times[:, 1], *votes.T[::-1]))
    cuts = np.flatnonzero(np.diff(votes[order], axis=0).any(axis=1)) + 1
    firsts, stops = np.r_[0, cuts], np.r_[cuts, len(order)]
    enough = stops - firsts >= _FEWEST_KEYS
    for first, stop in zip(firsts[enough], stops[enough], strict=True):
        longer, shorter = owners[order[first]].tolist()
        yield longer, shorter, times[order[first:stop]]


def _agree(one: Recording, other: Recording, time: float, other_time: float) -> bool:
    """Whether most of the pairs that both have, and that are not flat, go on alike from there."""
    if not (pairs := [pair for pair in one.pairs if pair in other.pairs]):
        return False
    both = (one, time), (other, other_time)
    seconds = min(_PROBE_S, *(_n_times(own) / own.sfreq - at - _REACH_S for own, at in both))
    slopes = [_slopes_from(own, at, seconds, pairs) for own, at in both]
    sizes = np.linalg.norm(slopes[0], axis=1) * np.linalg.norm(slopes[1], axis=1)
    products = np.abs((slopes[0] * slopes[1]).sum(axis=1))[sizes > 0]
    return bool(len(products) and np.median(products / sizes[sizes > 0]) > _SAME_CORRELATION)


def _slopes_from(recording: Recording, time: float, seconds: float, pairs: Sequence[str]) -> Floats:
    """Slopes at fixed times after `time`, whatever the rate: (n_pairs, n)."""
    sfreq, n_times = recording.sfreq, _n_times(recording)
    first = max(int((time - _REACH_S) * sfreq), 0)
    stop = min(int((time + seconds + _REACH_S) * sfreq) + 1, n_times)
    lags = np.arange(first, stop)[:, np.newaxis] / sfreq - time - np.arange(0, seconds, _WIDTH_S)
    return np.asarray(_read(recording, first, stop, pairs) @ _slope_weights(lags))
