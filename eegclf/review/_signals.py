"""A recording as the page draws it: samples on an even grid of time, and spectrograms."""

import math
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Singles
from eegclf.recordings import Recording
from eegclf.recordings._montage import stored_channels
from eegclf.recordings._units import MICROVOLTS, unit_name

# Faster recordings are thinned to this, which still holds a spike of 20 ms in ten samples or more.
_HIGHEST_SFREQ = 1024.0
_SAMPLES_AT_ONCE = 2**16

# A tile of the spectrogram has `TILE_COLUMNS` columns, of `BINS` frequencies up to `HIGHEST_HZ`.
COLUMN_S = 2.0
TILE_COLUMNS = 300
BINS = 48
HIGHEST_HZ = BINS / COLUMN_S
# The levels 1 to 255 span this many decibels from `LOWEST_DB`, in µV²/Hz. 0 is no signal.
DECIBELS = 50.0
LOWEST_DB = -10.0

_ECG = re.compile(r"(?<![a-z])e[ck]g", re.IGNORECASE)
_ELECTRODE_NUMBER = re.compile(r"\b(?:fp|af|f[tc]?|cp?|tp?|po?|o)(\d+)\b", re.IGNORECASE)


def shown_sfreq(recording: Recording) -> float:
    """The rate of `read_shown`, in Hz."""
    return recording.sfreq / _thinning(recording)


def read_shown(recording: Recording, first: int, count: int) -> Singles:
    """Samples in µV, counted at `shown_sfreq` from time 0: (n_channels, count). NaN in a gap."""
    factor = _thinning(recording)
    out = np.empty((len(recording.pairs), count), np.float32)
    length = max(_SAMPLES_AT_ONCE // factor, 1)
    for done in range(0, count, length):
        size = min(length, count - done)
        samples = _read_with_gaps(recording, (first + done) * factor, size * factor)
        out[:, done : done + size] = samples.reshape(len(out), size, factor).mean(axis=2)
    return out


def other_channels(recording: Recording) -> tuple[Recording | None, Recording | None]:
    """The file's ECG, and the other channels that its pairs do not use, as they are stored."""
    reader = recording._signal
    used = set(stored_channels(reader.montage.derivations.values()))
    spare = {
        index: channel
        for index, channel in enumerate(reader.header.channels)
        if index not in used and not channel.fault and re.search(r"[^\W_]", channel.label)
    }

    def view(is_ecg: bool) -> Recording | None:
        own = {n: one for n, one in spare.items() if bool(_ECG.search(one.label)) == is_ecg}
        derivations = {one.label: (n, None) for n, one in own.items()}
        # One that states no unit of its own is taken to have the EEG's.
        eeg = reader.scales[min(used)]
        scales = {n: MICROVOLTS.get(unit_name(one.unit) or "", eeg) for n, one in own.items()}
        montage = replace(reader.montage, derivations=derivations)
        signal = replace(reader, montage=montage, scales=scales)
        return replace(recording, pairs=tuple(derivations), _signal=signal) if own else None

    return view(True), view(False)


def hemispheres(recording: Recording) -> dict[str, list[int]]:
    """The rows of the two spectrograms: left and right or, if the names do not tell, halves."""
    sides = [{int(n) % 2 for n in _ELECTRODE_NUMBER.findall(name)} for name in recording.pairs]
    left, right = ([row for row, own in enumerate(sides) if own == {odd}] for odd in (1, 0))
    if left and right:
        return {"Left": left, "Right": right}
    rows = list(range(len(sides)))
    return {"1st half": rows[: (len(rows) + 1) // 2], "2nd half": rows[len(rows) // 2 :]}


def spectrogram_tile(recording: Recording, tile: int, stride: int = 1) -> NDArray[np.uint8]:
    """The level of each hemisphere's mean power: (`TILE_COLUMNS`, 2, `BINS`).

    A view of many days needs only every `stride`th column.
    """
    sfreq = shown_sfreq(recording)
    length = round(COLUMN_S * sfreq)
    times = (tile * TILE_COLUMNS + np.arange(TILE_COLUMNS)) * COLUMN_S * stride
    firsts = np.rint(times[times < recording.duration] * sfreq).astype(int)
    taper = np.hanning(length + 2)[1:-1]
    hertz = np.arange(1, BINS + 1) / COLUMN_S
    # The few frequencies that are shown cost less as a matrix product than as a whole FFT.
    waves = np.exp(2j * np.pi * np.outer(np.arange(length) / sfreq, hertz)) * (hertz < sfreq / 2)
    waves *= taper[:, None] * math.sqrt(2 / (sfreq * (taper**2).sum()))
    waves -= waves.mean(axis=0)  # Takes out each column's offset.
    basis = np.hstack([waves.real, waves.imag]).astype(np.float32)
    sides = hemispheres(recording).values()
    power = np.full((TILE_COLUMNS, 2, BINS), np.nan, np.float32)
    at_once = max(_SAMPLES_AT_ONCE // length, 1)
    for done in range(0, len(firsts), at_once):
        starts = firsts[done : done + at_once]
        if stride == 1:
            samples = read_shown(recording, int(starts[0]), int(starts[-1] - starts[0]) + length)
            columns = np.lib.stride_tricks.sliding_window_view(samples, length, axis=1)
            columns = columns[:, starts - starts[0]]
        else:
            columns = np.stack([read_shown(recording, int(at), length) for at in starts], axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            parts = (columns @ basis) ** 2
            each = parts[..., :BINS] + parts[..., BINS:]
            present = np.isfinite(each)
            each[~present] = 0
            means = [each[rows].sum(axis=0) / present[rows].sum(axis=0) for rows in sides]
        power[done : done + len(starts)] = np.stack(means, axis=1)
    decibels = 10 * np.log10(power + 1e-9)
    levels = (255 * (decibels - LOWEST_DB) / DECIBELS).round().clip(1, 255)
    return np.asarray(np.nan_to_num(levels), np.uint8)


def _thinning(recording: Recording) -> int:
    return math.ceil(recording.sfreq / _HIGHEST_SFREQ)


def _read_with_gaps(recording: Recording, first: int, count: int) -> Singles:
    sfreq = recording.sfreq
    out = np.full((len(recording.pairs), count), np.nan, np.float32)
    for start, end in recording.segments:
        origin = round(start * sfreq)
        begin, stop = max(origin, first), min(origin + round((end - start) * sfreq), first + count)
        if begin < stop:
            times = (start + (position - origin) / sfreq for position in (begin, stop))
            out[:, begin - first : stop - first] = recording.read(*times)
    return out
