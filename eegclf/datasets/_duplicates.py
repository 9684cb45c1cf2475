"""The same EEG in two files, whatever their names, formats or gains.

A few one-second probes of each recording pick the candidates, and only candidates are
compared in full. A copy that was cut short is found; one that was resampled, or that starts
at another moment, is not.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from eegclf._core.messages import Progress, silent
from eegclf.errors import InputError
from eegclf.recordings import Recording

# Several, since different recordings can open with the same calibration signal or flat line.
_PROBES_S = (0.0, 30.0, 600.0)
_PROBE_LENGTH_S = 1.0
_PROBE_PAIRS = 4
_CHUNK_S = 60.0
# Leaves room for another format's rounding; unrelated EEG stays far below it.
_SAME = 0.99
# RMS. Two files that each round their electrodes to whole microvolts differ by 0.6.
_ROUNDING_UV = 1.0


def find_duplicates(
    recordings: Sequence[Recording], *, progress: Progress = silent
) -> dict[int, int]:
    """For each recording that repeats another, its position and that of the one to keep."""
    by_rate: dict[float, list[int]] = defaultdict(list)
    for position, recording in enumerate(recordings):
        by_rate[round(recording.sfreq, 2)].append(position)
    copies = {}
    for positions in by_rate.values():
        positions.sort(key=lambda position: -recordings[position].duration)
        found = _at_one_rate([recordings[position] for position in positions], progress)
        copies.update({positions[copy]: positions[kept] for copy, kept in found.items()})
    return dict(sorted(copies.items()))


def _at_one_rate(recordings: list[Recording], progress: Progress) -> dict[int, int]:
    """As `find_duplicates`, for recordings of one rate, the longest first."""
    shared = [p for p in recordings[0].pairs if all(p in other.pairs for other in recordings)]
    if len(recordings) < 2 or not shared:
        return {}
    pairs = tuple(shared[:: -(-len(shared) // _PROBE_PAIRS)])
    width = max(round(_PROBE_LENGTH_S * recordings[0].sfreq), 2)
    probes = np.zeros((len(_PROBES_S), len(recordings), len(pairs) * width), np.float32)
    copies: dict[int, int] = {}
    for position, recording in enumerate(recordings):
        try:
            for row, start in enumerate(_PROBES_S):
                probes[row, position] = _probe(recording, start, pairs, width)
            for other in _candidates(probes, position):
                if other not in copies and _same_signal(recording, recordings[other], pairs):
                    copies[position] = other
                    break
        except InputError:
            pass  # An unreadable signal repeats nothing; whoever reads it next reports the fault.
        progress("Looking for repeated recordings", position + 1, len(recordings))
    return copies


def _probe(
    recording: Recording, start: float, pairs: tuple[str, ...], width: int
) -> NDArray[np.float32]:
    """The shape of one second; all zero if it is flat or was not recorded."""
    stop = start + _PROBE_LENGTH_S
    padded = np.zeros((len(pairs), width), np.float32)
    if any(first <= start and stop <= last for first, last in recording.segments):
        signal = recording.read(start, stop, pairs=pairs)[:, :width]
        padded[:, : signal.shape[1]] = signal
    return _shape(padded)


def _candidates(probes: NDArray[np.float32], position: int) -> list[int]:
    """Earlier recordings that match in some probe, and differ in none that both have."""
    likeness = np.matmul(probes[:, :position], probes[:, position, :, None])[..., 0]
    matches = likeness > _SAME
    agree = matches.any(axis=0) & (matches | (likeness == 0)).all(axis=0)
    return [int(other) for other in np.flatnonzero(agree)]


def _same_signal(shorter: Recording, longer: Recording, pairs: tuple[str, ...]) -> bool:
    """Whether the two agree wherever both were recorded."""
    for first, last in shorter.segments:
        for other_first, other_last in longer.segments:
            stop = min(last, other_last)
            # Formats pad the last second in their own ways.
            for start in np.arange(max(first, other_first), stop - 2, _CHUNK_S):
                span = float(start), min(float(start) + _CHUNK_S, stop - 1)
                a, b = shorter.read(*span, pairs=pairs), longer.read(*span, pairs=pairs)
                length = min(a.shape[1], b.shape[1])
                if not _equal_but_for_rounding(a[:, :length], b[:, :length]):
                    return False
    return True


def _equal_but_for_rounding(a: NDArray[np.float32], b: NDArray[np.float32]) -> bool:
    """Likeness is not enough: hum or a test tone can dwarf the EEG in which two files differ."""
    first, second = _shape(a), _shape(b)
    if not (first.any() and second.any()):
        return not (first.any() or second.any())
    weaker = min(float(_centred(signal).std()) for signal in (a, b))
    return bool(first @ second > _SAME and np.linalg.norm(first - second) * weaker < _ROUNDING_UV)


def _shape(signal: NDArray[np.float32]) -> NDArray[np.float32]:
    """(n_pairs, n_times) as one unit vector, free of offset and gain; zero if flat."""
    centred = _centred(signal)
    norm = float(np.linalg.norm(centred))
    return (centred.ravel() * (1 / norm if norm > 1e-6 else 0)).astype(np.float32)


def _centred(signal: NDArray[np.float32]) -> NDArray[np.float64]:
    finite = np.where(np.isfinite(signal), signal, 0).astype(np.float64)
    return np.asarray(finite - finite.mean(axis=1, keepdims=True))
