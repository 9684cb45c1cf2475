"""The EEG of a seizure, as paths for the summary's page."""

import math
from dataclasses import dataclass

import numpy as np

from eegclf._core.arrays import Floats
from eegclf.alarms._reviewed_stays import Event, File
from eegclf.alarms._timeline import Timeline
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.viz._traces import for_display, row_spacing, sides_and_rows

STRIP_S = 12
ROW = 100  # A path's units from one channel to the next.

_BEFORE_S = 3  # Of the first strip, before the onset.
_MARGIN_S = 3  # For the filters to settle.
_LEAST_SFREQ = 200  # Samples are dropped down to this; the display ends at 70 Hz.
_REACH = 4 * ROW


@dataclass(frozen=True)
class Strip:
    """`STRIP_S` of EEG from `start`, on the timeline. A path's x counts samples."""

    start: float
    n_times: int
    paths: list[str]


@dataclass(frozen=True)
class SeizureEeg:
    """The onset, and the middle or what follows. `fault` says why there is no EEG."""

    strips: tuple[Strip, ...] = ()
    channels: tuple[tuple[str, str, float], ...] = ()  # The name, side and row of each.
    microvolts: float = 0.0  # From one row to the next.
    fault: str = ""


def seizure_eeg(timeline: Timeline, event: Event) -> SeizureEeg:
    """Two strips of one gain, read across the ends of files. Gaps are blank."""
    first = event.onset - _BEFORE_S
    starts = first, max(first + STRIP_S, event.onset + (event.span - STRIP_S) // 2)
    if (home := event.file.recording) is None:
        return SeizureEeg(fault=f"{event.file.name} has moved, or is no longer that recording.")
    try:
        signals = [_shown(timeline, home, start) for start in starts]
        microvolts = row_spacing(np.hstack(signals))
    except InputError as error:
        return SeizureEeg(fault=str(error))
    channels = tuple(zip(home.pairs, *sides_and_rows(home.pairs), strict=True))
    strips = (
        Strip(start, signal.shape[1], [_path(trace * ROW / microvolts) for trace in signal])
        for start, signal in zip(starts, signals, strict=True)
    )
    return SeizureEeg(tuple(strips), channels, microvolts)


def _shown(timeline: Timeline, home: Recording, start: float) -> Floats:
    """A strip's filtered µV, (n_pairs, n_times), in the channels and at the rate of `home`."""
    margin, n_times = round(_MARGIN_S * home.sfreq), round(STRIP_S * home.sfreq)
    times = start + np.arange(-margin, n_times + margin) / home.sfreq
    signal = np.full((len(home.pairs), len(times)), np.nan)
    for file in timeline.files_in(times[0], times[-1]):
        _fill(signal, times, home, file)
    step = max(int(home.sfreq // _LEAST_SFREQ), 1)
    return for_display(signal, home.sfreq, filtered=True)[:, margin:-margin:step]


def _fill(signal: Floats, times: Floats, home: Recording, file: File) -> None:
    """Put what one file holds of these times into `signal`."""
    if (recording := file.recording) is None:  # A neighbour that is gone looks like a gap.
        return
    pairs = [pair for pair in home.pairs if pair in recording.pairs]
    for first, last in recording.segments:
        shift, sfreq = file.place(first) - first, recording.sfreq
        start = first + max(math.floor((times[0] - shift - first) * sfreq), 0) / sfreq
        count = math.floor((min(last, times[-1] - shift + 1) - start) * sfreq + 1e-6)
        inside = (times >= start + shift - 1e-6) & (times < last + shift - 1e-6)
        if count > 0 and pairs:
            samples = recording.read(start, start + count / sfreq, pairs=pairs)
            own = start + shift + np.arange(count) / sfreq
            for pair, row in zip(pairs, samples, strict=True):
                signal[home.pairs.index(pair), inside] = np.interp(times[inside], own, row)


def _path(trace: Floats) -> str:
    """SVG path data. The pen is lifted out of reach: a flat top would look like saturation."""
    drawn = np.flatnonzero(np.abs(trace) <= _REACH)
    parts = []
    for run in np.split(drawn, np.flatnonzero(np.diff(drawn) > 1) + 1):
        if len(run) > 1:
            heights = trace[run].round().astype(int)
            steps = " 1 ".join(map(str, np.diff(heights).tolist()))
            parts.append(f"M{run[0]} {heights[0]}l1 {steps}".replace(" -", "-"))
    return "".join(parts)
