"""The simulator's waveforms: ongoing background, and the seizures and artefacts on top of it.

The background is 1/f activity, the rhythms of waking and sleep, and mains hum. Each event is a
`Shape`: it takes the patient, its own times in seconds from 0 (n_times,), the sampling rate and a
generator, and returns µV to add: (19, n_times).
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy import signal

from eegclf._core.arrays import Floats, Singles
from eegclf.datasets._simulator._patient import ELECTRODES, Patient, distances, field

Shape = Callable[[Patient, Floats, int, np.random.Generator], Floats]

_CHUNK_S = 60
_SUBTLE_SHARE = 0.2
_DENSITY_AT_10_HZ = 2.0  # µV²/Hz
_AMPLIFIER_NOISE_UV = 0.7
_SETTLING_S = 5


class _Noise:
    """Filtered white noise that runs on without a seam from one block to the next."""

    def __init__(self, sos: Floats, rows: int, sfreq: int, rng: np.random.Generator) -> None:
        self._sos, self._rng = sos, rng
        self._state = np.zeros((len(sos), rows, 2))
        self.take(_SETTLING_S * sfreq)

    def take(self, n_times: int) -> Singles:
        white = self._rng.standard_normal((self._state.shape[1], n_times), dtype=np.float32)
        coloured, self._state = signal.sosfilt(self._sos, white, zi=self._state)
        return np.asarray(coloured, dtype=np.float32)


def background(
    patient: Patient, since_s: int, seconds: int, sfreq: int, rng: np.random.Generator
) -> Iterator[Singles]:
    """Consecutive blocks of (19, n_times) µV, beginning `since_s` seconds after admission."""
    n_electrodes = len(ELECTRODES)
    # Volume conduction: every electrode also sees its neighbours' sources.
    mixing = np.hstack([field(name, width=0.33) for name in ELECTRODES])
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    # Electrodes sit a little differently in each session.
    mixing *= rng.lognormal(0, 0.08, (n_electrodes, 1))
    hum = patient.mains_uv * rng.lognormal(0, 0.5, (n_electrodes, 1))
    aperiodic = _Noise(_one_over_f(patient.slope, sfreq), n_electrodes, sfreq, rng)
    rhythms = [
        (_Noise(_band_filter(*band, sfreq), fields.shape[1], sfreq, rng), fields, levels)
        for band, fields, levels in _rhythms(patient)
    ]
    knots = np.arange(0, seconds + 8, 4.0)
    waxing = rng.lognormal(-0.1, 0.4, (len(rhythms), len(knots)))
    drift = np.exp(signal.lfilter([0.04], [1, -0.97], rng.standard_normal(len(knots))))
    depth = patient.sleep_depth(since_s + knots)
    for first in range(0, seconds, _CHUNK_S):
        times = np.arange(first * sfreq, min(first + _CHUNK_S, seconds) * sfreq) / sfreq
        block = mixing.astype(np.float32) @ aperiodic.take(len(times))
        block *= np.interp(times, knots, drift).astype(np.float32)
        for (noise, fields, levels), wax in zip(rhythms, waxing, strict=True):
            amplitude = np.interp(times, knots, wax * np.interp(depth, (0, 0.4, 1), levels))
            block += fields.astype(np.float32) @ (noise.take(len(times)) * amplitude.astype("f4"))
        if patient.mains_hz < sfreq / 2:
            block += hum.astype("f4") * np.sin(2 * np.pi * patient.mains_hz * times).astype("f4")
        block += (rng.random(block.shape, np.float32) - 0.5) * (_AMPLIFIER_NOISE_UV * 12**0.5)
        yield block


@cache
def _band_filter(low: float, high: float, sfreq: int) -> Floats:
    """Second-order sections that turn unit white noise into unit noise in a band of hertz."""
    high = min(high, 0.45 * sfreq)
    sos: Floats = signal.butter(2, (low, high), "bandpass", fs=sfreq, output="sos")
    # A second-order Butterworth passes 1.11 times the noise of its nominal band.
    sos[0, :3] /= np.sqrt(1.11 * (high - low) / (sfreq / 2))
    return sos


def _rhythms(patient: Patient) -> list[tuple[tuple[float, float], Floats, tuple[float, ...]]]:
    """Each rhythm's band, its sources' fields (19, n), and its µV awake, drowsy and deep asleep."""

    def fields(*centres: str, width: float) -> Floats:
        return np.hstack([field(centre, width=width) for centre in centres])

    alpha = patient.alpha_hz - 0.7, patient.alpha_hz + 0.7
    return [
        (alpha, fields("O1", "O2", width=0.55), (patient.alpha_uv, 0.25 * patient.alpha_uv, 1)),
        ((15, 26), fields("F3", "F4", width=0.5), (3, 3.5, 1)),
        ((4, 7), fields("T7", "Cz", "T8", width=0.55), (3, 10, 8)),
        ((0.6, 2.5), fields("F3", "F4", "P3", "P4", width=0.6), (2, 8, 32)),
    ]


def _one_over_f(slope: float, sfreq: int) -> Floats:
    """Second-order sections whose power falls as f**-slope: poles and zeros in alternation."""
    poles_hz = 0.8 * 4.0 ** np.arange(4)
    zeros_hz = poles_hz * 4.0 ** (slope / 2)
    # The last pair is the amplifier's high-pass.
    zeros, poles = (
        np.exp(-2 * np.pi * np.append(corners, last) / sfreq)
        for corners, last in ((zeros_hz, 0.0), (poles_hz, 0.3))
    )
    sos: Floats = signal.zpk2sos(zeros, poles, 1.0)
    response = abs(signal.freqz_sos(sos, [10.0], fs=sfreq)[1][0])
    sos[0, :3] *= np.sqrt(_DENSITY_AT_10_HZ * sfreq / 2) / response
    return sos


def seizure(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """A rhythm that starts small at the focus, then slows, grows, sharpens and spreads."""
    progress = times / times[-1]
    onset_hz, offset_hz = rng.lognormal(np.log([patient.onset_hz, patient.offset_hz]), 0.12)
    hertz = onset_hz * (offset_hz / onset_hz) ** progress * _wander(times, 0.07, rng)
    subtle = rng.random() < _SUBTLE_SHARE
    peak_uv = patient.seizure_uv * rng.lognormal(0, 0.15) * (0.55 if subtle else 1)
    reach = patient.spread * rng.lognormal(0, 0.15) * (0.6 if subtle else 1)
    width = np.interp(progress, (0, 0.15, 0.7), (0.3, 0.33, max(reach, 0.35)))
    away = distances(patient.focus)[:, np.newaxis]
    # The wave travels, so that it does not cancel between neighbouring electrodes.
    lag = 1.3 * away + rng.normal(0, 0.25, away.shape)
    phase = 2 * np.pi * np.cumsum(hertz) / sfreq - lag
    wave = _spike_and_wave(phase, patient.spikiness * (0.4 + 0.6 * progress), hertz, sfreq)
    growth = np.interp(progress, (0, 0.05, 0.45, 0.9, 1), (0.1, 0.4, 1, 0.9, 0.3))
    rhythm = peak_uv * growth * _wander(times, 0.2, rng) * np.exp(-0.5 * (away / width) ** 2) * wave
    tension = rng.uniform(0, 4 if subtle else 18) * np.interp(progress, (0.3, 0.6, 1), (0, 1, 0.2))
    total: Floats = rhythm + tension * _muscle(times, sfreq, rng)
    return total


def slowing(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """Irregular delta waves after a seizure, largest at the focus, that fade over minutes."""
    fading: Floats = np.minimum(times / 2, 1) * (1 - times / times[-1]) ** 2
    where: Floats = 0.35 + 0.65 * field(patient.focus, width=0.7)
    return rng.uniform(15, 32) * fading * where * _noise(0.7, 3.0, times, sfreq, rng)


def spike(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """An interictal spike at the focus, and its slow wave."""
    shape = 0.45 * _bump(times, 0.3, 0.08) - _bump(times, 0.1, 0.016)
    return rng.uniform(60, 160) * field(patient.focus, width=0.4) * shape


def rhythmic_burst(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """Seconds of rhythmic delta or theta that, unlike a seizure, neither evolve nor spread."""
    centre = patient.focus if rng.random() < 0.4 else str(rng.choice(["Fz", "T7", "T8"]))
    hertz = rng.uniform(2, 7) * _wander(times, 0.05, rng)
    phase = 2 * np.pi * np.cumsum(hertz) / sfreq - 0.8 * distances(centre)[:, np.newaxis]
    wave = _spike_and_wave(phase, rng.uniform(0, 0.3), hertz, sfreq)
    return rng.uniform(25, 75) * _taper(times) * field(centre, width=0.5) * wave


def spindle(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    wave = np.sin(2 * np.pi * rng.uniform(12, 14) * times) * np.hanning(len(times))
    return rng.uniform(15, 40) * field("Cz", width=0.55) * wave


def k_complex(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    shape = 0.6 * _bump(times, 0.85, 0.18) - _bump(times, 0.45, 0.11)
    return rng.uniform(80, 170) * field("Fz", width=0.65) * shape


def blink(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    shape = _bump(times, times[-1] / 2, times[-1] / 7)
    return rng.uniform(70, 180) * field((-0.31, 1.15), (0.31, 1.15), width=0.38) * shape


def chewing(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """Bursts of temporal muscle, with the slow wave of the tongue at the same pace."""
    phase = 2 * np.pi * np.cumsum(rng.uniform(1.1, 1.8) * _wander(times, 0.08, rng)) / sfreq
    bites = np.clip(np.sin(phase), 0, 1) ** 2 * _muscle(times, sfreq, rng)
    tongue = 0.7 * np.sin(phase) * field("F7", "F8", width=0.45)
    total: Floats = rng.uniform(20, 55) * _taper(times) * (bites + tongue)
    return total


def movement(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """Tense muscles, and the sway of the leads."""
    sway = rng.uniform(0, 35) * _noise(0.4, 2.0, times, sfreq, rng)
    return _taper(times) * (sway + rng.uniform(8, 35) * _muscle(times, sfreq, rng))


def pop(patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    """A jump at one electrode that decays through the amplifier's high-pass."""
    jump = rng.choice([-1.0, 1.0]) * rng.uniform(120, 600)
    total: Floats = jump * np.exp(-7 * times / times[-1]) * _one_electrode(rng)
    return total


def loose_electrode(
    patient: Patient, times: Floats, sfreq: int, rng: np.random.Generator
) -> Floats:
    noise = _noise(0.4, 5.0, times, sfreq, rng, rows=1) * _wander(times, 0.5, rng)
    return rng.uniform(30, 90) * _taper(times) * _one_electrode(rng) * noise


def transients(patient: Patient) -> list[tuple[Shape, tuple[float, float], tuple[float, ...]]]:
    """Other events: shape, range of seconds, and rates an hour awake, drowsy and deep asleep."""
    restless, spikes = patient.restlessness, patient.spikes_per_hour
    return [
        (blink, (0.4, 0.7), (500 * restless, 30, 0)),
        (chewing, (8, 40), (3 * restless, 0, 0)),
        (movement, (2, 12), (14 * restless, 4, 1)),
        (pop, (1, 3), (6, 6, 6)),
        (loose_electrode, (15, 90), (0.5, 0.3, 0.2)),
        (spindle, (0.7, 2), (0, 160, 70)),
        (k_complex, (1.5, 1.6), (0, 40, 40)),
        (spike, (0.6, 0.7), (spikes, 2 * spikes, 2 * spikes)),
        (rhythmic_burst, (2, 9), (3, 7, 2)),
    ]


def _spike_and_wave(phase: Floats, sharpness: Floats | float, hertz: Floats, sfreq: int) -> Floats:
    """A periodic wave of harmonics that peak together; none lies above half the sampling rate."""
    wave = np.zeros(phase.shape)
    for harmonic in range(1, 6):
        weight = sharpness ** (harmonic - 1) * (harmonic * hertz < sfreq / 2)
        wave -= weight * np.cos(harmonic * phase)
    return wave


def _muscle(times: Floats, sfreq: int, rng: np.random.Generator) -> Floats:
    where = field("T7", "T8", "F7", "F8", width=0.35)
    return where * rng.lognormal(0, 0.3, where.shape) * _noise(20.0, 90.0, times, sfreq, rng)


def _noise(
    low: float,
    high: float,
    times: Floats,
    sfreq: int,
    rng: np.random.Generator,
    rows: int = len(ELECTRODES),
) -> Floats:
    white = rng.standard_normal((rows, len(times)))
    return np.asarray(signal.sosfilt(_band_filter(low, high, sfreq), white))


def _wander(times: Floats, size: float, rng: np.random.Generator) -> Floats:
    """A factor around 1 that changes from second to second."""
    knots = np.arange(times[-1] + 1)
    return np.interp(times, knots, rng.lognormal(0, size, len(knots)))


def _bump(times: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((times - centre) / width) ** 2)


def _taper(times: Floats) -> Floats:
    return np.asarray(signal.windows.tukey(len(times), 0.4))


def _one_electrode(rng: np.random.Generator) -> Floats:
    return np.eye(len(ELECTRODES))[:, [rng.integers(len(ELECTRODES))]]
