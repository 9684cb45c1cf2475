"""One simulated recording: when things happen in it, and its signal block by block."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eegclf._core.arrays import Floats, Singles
from eegclf.datasets._simulator._patient import Patient
from eegclf.datasets._simulator._waveforms import Shape, background, seizure, slowing, transients

_DISCONNECTIONS_PER_HOUR = 0.15
_SHORT_SHARE = 0.1


@dataclass(frozen=True)
class Session:
    """A recording that begins `since_s` after admission. Other times are seconds from its start."""

    since_s: int
    seconds: int
    seizures: tuple[tuple[int, int], ...]
    disconnections: tuple[tuple[int, int], ...]


def draw_session(
    patient: Patient, since_s: int, seconds: int, n_seizures: int, rng: np.random.Generator
) -> Session:
    """Seizures, each in its own share of the session, and disconnections that miss them."""
    seizures = []
    for number in range(n_seizures):
        share = seconds / n_seizures
        short = rng.random() < _SHORT_SHARE
        length = rng.uniform(10, 20) if short else patient.seizure_s * rng.lognormal(0, 0.3)
        length = min(length, share / 3)
        onset = round(share * number + rng.uniform(0.15 * share, 0.85 * share - length))
        seizures.append((onset, onset + round(length)))
    disconnections = []
    for _ in range(rng.poisson(_DISCONNECTIONS_PER_HOUR * seconds / 3600)):
        length = min(round(rng.uniform(30, 480)), seconds // 6)
        start = int(rng.integers(seconds - length))
        if all(start + length <= onset - 10 or start >= end + 10 for onset, end in seizures):
            disconnections.append((start, start + length))
    return Session(since_s, seconds, tuple(seizures), tuple(disconnections))


def render(
    patient: Patient, session: Session, sfreq: int, rng: np.random.Generator
) -> Iterator[Singles]:
    """The session's EEG in consecutive blocks of (19, n_times) µV, each whole seconds long."""
    timing_rng, background_rng, shape_rng = rng.spawn(3)
    waiting = deque(sorted(_events(patient, session, timing_rng), key=lambda event: event[0]))
    running: list[tuple[int, Floats]] = []
    first = 0
    for block in background(patient, session.since_s, session.seconds, sfreq, background_rng):
        stop = first + block.shape[1]
        while waiting and round(waiting[0][0] * sfreq) < stop:
            onset, seconds, shape = waiting.popleft()
            times = np.arange(round(seconds * sfreq)) / sfreq
            running.append((round(onset * sfreq), shape(patient, times, sfreq, shape_rng)))
        for begin, wave in running:
            part = wave[:, max(first - begin, 0) : stop - begin]
            block[:, max(begin - first, 0) :][:, : part.shape[1]] += part
        running = [(begin, wave) for begin, wave in running if begin + wave.shape[1] > stop]
        block *= patient.gain
        for start, end in session.disconnections:
            block[:, max(start * sfreq - first, 0) : max(end * sfreq - first, 0)] = 0
        yield block
        first = stop


def _events(
    patient: Patient, session: Session, rng: np.random.Generator
) -> Iterator[tuple[float, float, Shape]]:
    """The onset, the duration and the shape of everything on top of the background."""
    for onset, end in session.seizures:
        yield onset, end - onset, seizure
        yield end - 1, min(rng.uniform(1.5, 4) * (end - onset), 280), slowing
    for shape, seconds, per_hour in transients(patient):
        # Events drawn at the highest rate are thinned to the rate of the state they fall in.
        highest = max(per_hour)
        onsets = rng.uniform(0, session.seconds, rng.poisson(highest * session.seconds / 3600))
        rate = np.interp(patient.sleep_depth(session.since_s + onsets), (0, 0.4, 1), per_hour)
        for start in onsets[rng.random(len(onsets)) * highest < rate]:
            yield start, rng.uniform(*seconds), shape
