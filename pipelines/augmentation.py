"""What train_general.py does to real windows, so that its model meets more than a few sites.

Windows are µV at `RATE`, (n_windows, 18, n_times), in the montage's order; a missing pair is flat.
Each pattern takes a number of windows and a generator, and returns such an array to add. The
patterns are rough imitations of normal EEG and artefacts; `add_discharge` alone makes a seizure.
There is no mirror image among the variations, since the classifier's features are the same for
both.
"""

import math
import re
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft, signal

from eegclf._core.arrays import Flags, Reals
from eegclf.datasets._simulator._patient import ELECTRODES, POSITIONS
from eegclf.recordings import PAIRS

Range = tuple[float, float]

RATE = 64
"""Hz. The features end at 25 Hz, so nothing is lost, and the work is a quarter of that at 256."""

GAIN = 4.0
"""The most that a window is amplified or attenuated by. Less costs false alarms at other gains."""

TIMES = np.arange(10 * RATE, dtype=np.float32) / RATE

_HERTZ = fft.rfftfreq(len(TIMES), 1 / RATE).astype(np.float32)
_COSINE_HERTZ = np.arange(len(TIMES), dtype=np.float32) * RATE / (2 * len(TIMES))
_ENDS = np.array([pair.split("-") for pair in PAIRS])
_TO_PAIRS = np.equal(_ENDS[:, :1], list(ELECTRODES)) * 1.0 - np.equal(
    _ENDS[:, 1:], list(ELECTRODES)
)
_OCCIPITAL = np.array(["O" in pair for pair in PAIRS])
# Chains that users choose, or that a reduced set of electrodes gives. The last is twice as likely.
_SUBSETS = np.array(
    [
        [re.search(kept, pair) is not None for pair in PAIRS]
        for kept in ("[78]", "[34]", "[37]", "[48]", "T", "^[FTP][78]", "^[FTP][78]")
    ]
)
_PLACE_IN_CHAIN = np.array([0, 1, 2, 3] * 4 + [0.5, 2])[:, None]
_EYES = (-0.31, 1.15), (0.31, 1.15)


def _draw(limits: Range, n: int, rng: Generator) -> Reals:
    """Evenly on a log scale: (n, 1, 1)."""
    low, high = map(math.log, limits)
    return np.exp(rng.uniform(low, high, (n, 1, 1))).astype(np.float32)


def _noise(response: Reals, rows: int, rng: Generator) -> Reals:
    """Noise with these amplitude spectra, (n, 1, n_hertz), and rms 1: (n, rows, n_times)."""
    white = rng.standard_normal((len(response), rows, 2 * len(_HERTZ)), np.float32)
    noise: Reals = fft.irfft(white.view(np.complex64) * response.astype(np.float32))
    noise /= noise.std(axis=-1, keepdims=True)
    return noise


def _band(centre: Reals, width: Reals) -> Reals:
    return np.asarray(1 / (1 + ((_HERTZ - centre) / width) ** 4))


def _below(limits: Range, n: int, rng: Generator) -> Reals:
    """A low band without a constant, up to a frequency drawn from `limits`: (n, 1, n_hertz)."""
    return np.asarray(_band(np.zeros((n, 1, 1)), _draw(limits, n, rng)) * (_HERTZ > 0))


def _present(windows: Reals) -> Flags:
    """The pairs that are not flat: (n, 18, 1)."""
    return np.asarray(windows.any(axis=-1, keepdims=True))


def _waxing(depth: float, n: int, rng: Generator) -> Reals:
    """A factor around 1 that changes over seconds: (n, 1, n_times)."""
    slow = _below((0.15, 0.5), n, rng)
    return np.exp(depth * rng.random((n, 1, 1), np.float32) * _noise(slow, 1, rng))


def _project(
    sources: Reals, centres: list[str | tuple[float, float]], widths: Range, rng: Generator
) -> Reals:
    """Sources, (n, 1 or len(centres), n_times), as the pairs see them; the loudest at gain 1."""
    n = len(sources)
    points = np.array([ELECTRODES[each] if isinstance(each, str) else each for each in centres])
    points = points + rng.normal(0, 0.08, (n, *points.shape))
    away = np.linalg.norm(POSITIONS[:, None] - points[:, None], axis=-1)
    fields = np.exp(-0.5 * (away / _draw(widths, n, rng)) ** 2)
    fields *= rng.lognormal(0, 0.25, (n, 1, len(centres))) * rng.lognormal(0, 0.08, away.shape)
    gains = _TO_PAIRS @ (fields if sources.shape[1] > 1 else fields.sum(axis=-1, keepdims=True))
    gains /= np.linalg.norm(gains, axis=-1, keepdims=True).max(axis=1, keepdims=True)
    return np.asarray(gains.astype(np.float32) @ sources.astype(np.float32))


def _pulses(per_second: Range, jitter: Range, width: Range, n: int, rng: Generator) -> Reals:
    """A train of bumps of height 1, with a width in seconds: (n, 1, n_times)."""
    gaps = rng.lognormal(0, _draw(jitter, n, rng), (n, 1, 56)) / _draw(per_second, n, rng)
    onsets = (gaps.cumsum(axis=-1) - rng.uniform(0, 2, (n, 1, 1)) * gaps[..., :1]).astype("f4")
    lags = (TIMES - onsets.swapaxes(1, 2)) / _draw(width, n, rng)
    train: Reals = (np.clip(1 - lags**2 / 6, 0, None) ** 3).sum(axis=1, keepdims=True)
    return train


def alpha(n: int, rng: Generator) -> Reals:
    """The waxing and waning posterior rhythm of closed eyes, with its harmonic."""
    band = _band(_draw((7.8, 12.0), n, rng), _draw((0.2, 0.9), n, rng))
    waves = _noise(band, 7, rng) + _draw((0.1, 1.5), n, rng) * _noise(band, 1, rng)
    waves /= waves.std(axis=-1, keepdims=True)
    waves += _draw((0.02, 0.2), n, rng) * (waves**2 - 1)
    waves[:, 5:] *= _draw((0.15, 0.7), n, rng)
    seen = _project(waves, ["O1", "O2", "P7", "Pz", "P8", "F3", "F4"], (0.4, 0.9), rng)
    return _draw((5, 40), n, rng) * _waxing(0.4, n, rng) * seen


def mu(n: int, rng: Generator) -> Reals:
    """The arch-shaped central rhythm of rest."""
    waves = _noise(_band(_draw((8.5, 12.0), n, rng), _draw((0.3, 1.0), n, rng)), 2, rng)
    waves += _draw((0.1, 0.3), n, rng) * (waves**2 - 1)
    seen = _project(waves, ["C3", "C4"], (0.3, 0.5), rng)
    return _draw((4, 18), n, rng) * _waxing(0.6, n, rng) * seen


def beta(n: int, rng: Generator) -> Reals:
    """The fast activity that sedatives bring."""
    waves = _noise(_band(_draw((14, 24), n, rng), _draw((1, 4), n, rng)), 5, rng)
    seen = _project(waves, ["F3", "F4", "C3", "C4", "Pz"], (0.4, 0.7), rng)
    return _draw((3, 14), n, rng) * _waxing(0.5, n, rng) * seen


def drowsiness(n: int, rng: Generator) -> Reals:
    """Irregular theta that comes and goes, and slow rolling eyes."""
    waves = _noise(_band(_draw((4.5, 7.5), n, rng), _draw((1.2, 2.5), n, rng)), 7, rng)
    theta = _project(waves, ["Fz", "C3", "C4", "T7", "T8", "O1", "O2"], (0.4, 0.7), rng)
    rolling = _noise(_band(_draw((0.2, 0.5), n, rng), _draw((0.1, 0.3), n, rng)), 1, rng)
    eyes = _project(rolling * np.array([[1], [-1]]), ["F7", "F8"], (0.3, 0.5), rng)
    return _draw((4, 16), n, rng) * _waxing(0.5, n, rng) * theta + _draw((3, 30), n, rng) * eyes


def burst(n: int, rng: Generator) -> Reals:
    """A few seconds of rhythmic delta or theta, as on falling asleep or overbreathing."""
    phase = 2 * np.pi * _draw((2, 7), n, rng) * TIMES + rng.normal(0, 0.6, (n, 3, 1))
    away = (TIMES - rng.uniform(1, 9, (n, 1, 1))) / _draw((1, 3.5), n, rng)
    waves = np.sin(phase) + rng.uniform(0, 0.3, (n, 1, 1)) * np.cos(2 * phase)
    waves *= np.clip(1 - away**4, 0, None) * _waxing(0.3, n, rng)
    sources = waves * rng.lognormal(0, 1, (n, 3, 1))
    sources /= np.abs(sources).max(axis=(1, 2), keepdims=True)
    return _draw((20, 100), n, rng) * _project(sources, ["Fz", "T7", "T8"], (0.4, 0.8), rng)


def sleep(n: int, rng: Generator) -> Reals:
    """Slow waves, from light to deep sleep, with spindles and K-complexes."""
    fall = (1 + (_HERTZ / _draw((0.8, 2.2), n, rng)) ** 2) ** -_draw((0.7, 1.2), n, rng)
    waves = _noise(fall * (_HERTZ > 0.3), 9, rng)
    places: list[str | tuple[float, float]] = ["F3", "Fz", "F4", "T7", "Cz", "T8", "P3", "P4", "O1"]
    slow = _draw((12, 80), n, rng) * _waxing(0.4, n, rng) * _project(waves, places, (0.4, 0.8), rng)
    sigma = _noise(_band(_draw((11.5, 14.5), n, rng), _draw((0.3, 0.7), n, rng)), 3, rng)
    sigma *= _pulses((0.1, 0.4), (0.3, 0.6), (0.2, 0.5), n, rng)
    spindles = _draw((6, 30), n, rng) * _project(sigma, ["F3", "Cz", "F4"], (0.5, 0.8), rng)
    bumps = _pulses((0.05, 0.3), (0.4, 0.8), (0.08, 0.2), n, rng)
    biphasic = 0.6 * np.roll(bumps, RATE // 3, axis=-1) - bumps
    return slow + spindles + _draw((20, 150), n, rng) * _project(biphasic, ["Fz"], (0.5, 0.8), rng)


def blinks(n: int, rng: Generator) -> Reals:
    """From a few blinks to a run of three a second. The lids close faster than they open."""
    train = _pulses((0.4, 3.0), (0.1, 0.6), (0.025, 0.1), n, rng) * _waxing(0.3, n, rng)
    train = fft.irfft(fft.rfft(train) / (1j * _HERTZ + _draw((1, 8), n, rng)))
    train /= np.ptp(train, axis=-1, keepdims=True) + 1e-6
    return _draw((50, 400), n, rng) * _project(train, list(_EYES), (0.3, 0.9), rng)


def glances(n: int, rng: Generator) -> Reals:
    """Sideways steps of the eyes, as in reading, which decay through the amplifier."""
    jumps = rng.normal(size=(n, 1, len(TIMES)))
    jumps *= rng.random(jumps.shape) < _draw((0.5, 3), n, rng) / RATE
    steps = signal.lfilter([0.5, 0.5], [1, -0.97], jumps) * np.array([[1], [-1]])
    eyes = _project(steps, [(-0.75, 0.9), (0.75, 0.9)], (0.35, 0.7), rng)
    return _draw((15, 80), n, rng) * eyes


def focal_slowing(n: int, rng: Generator) -> Reals:
    """Irregular delta and theta over one side, as many patients have between seizures."""
    waves = _noise((_HERTZ > 0.5) / (1 + (_HERTZ / _draw((2, 7), n, rng)) ** 2), 3, rng)
    seen = _project(waves, ["F7", "T7", "P7"], (0.3, 0.6), rng)
    return _draw((5, 25), n, rng) * _waxing(0.6, n, rng) * seen


def flutter(n: int, rng: Generator) -> Reals:
    """Trembling eyelids: a rhythm at the frontal poles alone."""
    waves = _noise(_band(_draw((2.5, 8), n, rng), _draw((0.4, 1.5), n, rng)), 1, rng)
    seen = _project(waves, list(_EYES), (0.25, 0.4), rng)
    return _draw((8, 40), n, rng) * _waxing(0.7, n, rng) * seen


def _tension(n: int, rng: Generator) -> Reals:
    """Muscle noise, whose power rises with frequency, over the temples and the forehead."""
    rise = 1 / (1 + (_draw((12, 30), n, rng) / (_HERTZ + 0.1)) ** 2)
    fibres = _noise(rise, 8, rng) * rng.lognormal(0, 0.5, (n, 8, 1))
    return _project(fibres, ["T7", "T8", "F7", "F8", "Fp1", "Fp2", "P7", "P8"], (0.2, 0.55), rng)


def muscle(n: int, rng: Generator) -> Reals:
    """Tense muscles, steady or in bursts."""
    return _draw((4, 30), n, rng) * _waxing(0.9, n, rng) * _tension(n, rng)


def chewing(n: int, rng: Generator) -> Reals:
    """Bursts of muscle, with slow waves of the tongue, and of electrodes that the jaw moves."""
    bites = _pulses((0.9, 2.2), (0.05, 0.3), (0.04, 0.13), n, rng)
    bites *= np.abs(TIMES - rng.uniform(2, 8, (n, 1, 1))) < _draw((3, 15), n, rng)
    tongue = _draw((0.1, 1.5), n, rng) * _project(bites, ["F7", "F8"], (0.35, 0.6), rng)
    lags = rng.normal(size=(n, len(ELECTRODES), 1)) * _draw((0.01, 0.08), n, rng)
    moved = fft.irfft(fft.rfft(bites) * np.exp(-2j * np.pi * _HERTZ * lags))
    sizes = (POSITIONS[:, :1] ** 2 + 0.2) * rng.normal(size=lags.shape)
    jaw = _draw((0.1, 0.8), n, rng) * (_TO_PAIRS @ (sizes * moved))
    everywhere = _noise(np.tile(_HERTZ / (_HERTZ + 8), (n, 1, 1)), len(PAIRS), rng)
    fibres = _tension(n, rng) + _draw((0.05, 1), n, rng) * everywhere
    return np.asarray(_draw((20, 300), n, rng) * (bites * fibres + tongue + jaw))


def movement(n: int, rng: Generator) -> Reals:
    """Leads that sway, each its own way, and tense muscles."""
    sway = _noise(1 / (1 + (_HERTZ / _draw((0.5, 2.5), n, rng)) ** 2), len(ELECTRODES), rng)
    seen = (_TO_PAIRS * rng.lognormal(-0.7, 0.8, (n, 1, len(ELECTRODES)))).astype("f4") @ sway
    total = seen + _draw((0.05, 0.4), n, rng) * _tension(n, rng)
    return np.asarray(_draw((10, 70), n, rng) * _waxing(1.1, n, rng) * total)


def jolts(n: int, rng: Generator) -> Reals:
    """A second or two of large swings on a few electrodes, as when a lead is touched."""
    swings = _noise(1 / (1 + (_HERTZ / _draw((1.5, 12), n, rng)) ** 2), len(ELECTRODES), rng)
    swings *= _pulses((0.15, 0.5), (0.4, 1.0), (0.08, 0.6), n, rng)
    sizes = rng.lognormal(0, _draw((0.5, 2.0), n, rng), (n, 1, len(ELECTRODES)))
    touched = (_TO_PAIRS * sizes / sizes.max(axis=-1, keepdims=True)).astype(np.float32)
    return np.asarray(_draw((60, 800), n, rng) * (touched @ swings))


def heartbeat(n: int, rng: Generator) -> Reals:
    """The ECG in the temporal chains, and a pulse wave under one electrode."""
    beats = _pulses((0.9, 1.8), (0.01, 0.05), (0.012, 0.025), n, rng)
    ecg = _project(beats * np.array([[1], [-1]]), ["P7", "T8"], (0.5, 1.0), rng)
    wave = fft.irfft(fft.rfft(beats) * np.exp(-((_HERTZ / 2.5) ** 2)) * (_HERTZ > 0))
    pulse = _one_electrode(n, rng) * wave / wave.std(axis=-1, keepdims=True)
    return np.asarray(_draw((8, 50), n, rng) * ecg + _draw((1, 20), n, rng) * pulse)


def _one_electrode(n: int, rng: Generator) -> Reals:
    """How the pairs see one electrode: (n, 18, 1)."""
    return np.asarray(_TO_PAIRS.T[rng.integers(len(ELECTRODES), size=n), :, None], np.float32)


def loose_electrode(n: int, rng: Generator) -> Reals:
    """Loud, irregular noise on one electrode."""
    fall = (1 + (_HERTZ / _draw((0.3, 8), n, rng)) ** 2) ** -_draw((0.25, 1.5), n, rng)
    noise = _noise(fall * (_HERTZ > 0), 1, rng) * _waxing(0.8, n, rng)
    return _draw((30, 300), n, rng) * _one_electrode(n, rng) * noise


def swinging(n: int, rng: Generator) -> Reals:
    """A slow, nearly even wave on one electrode, as when its lead swings."""
    wave = _noise(_band(_draw((0.8, 2.8), n, rng), _draw((0.08, 0.4), n, rng)), 1, rng)
    wave += _draw((0.01, 0.2), n, rng) * (wave**2 - 1)
    return _draw((20, 200), n, rng) * _one_electrode(n, rng) * wave


def pops(n: int, rng: Generator) -> Reals:
    """Jumps on one electrode that decay, from a single one to a quick run."""
    few = _pulses((0.15, 3), (0.1, 0.8), (0.012, 0.02), n, rng)
    run = _pulses((1.8, 5), (0.04, 0.2), (0.012, 0.02), n, rng)
    bumps = np.where(rng.random((n, 1, 1)) < 0.5, few, run) * _waxing(0.4, n, rng)
    decay = 1 / (1j * _HERTZ + _draw((0.2, 3), n, rng))
    jumps = fft.irfft(fft.rfft(bumps) * decay)
    jumps /= np.ptp(jumps, axis=-1, keepdims=True) + 1e-6
    return np.asarray(_draw((80, 1000), n, rng) * _one_electrode(n, rng) * jumps)


def _machine_wave(hertz: Range, sweep: float, n: int, rng: Generator) -> Reals:
    """A sine, square, triangle, sawtooth or pulse wave of rms 1: (n, 1, n_times)."""
    base, multiples = _draw(hertz, n, rng), np.arange(1, 33, dtype=np.float32)[:, None]
    clock = TIMES + sweep * rng.normal(size=(n, 1, 1)) * (TIMES - 5) ** 2
    phase = (2 * np.pi * (base * clock + rng.random((n, 1, 1)))).astype(np.float32)
    sizes = multiples ** -rng.choice([0.3, 1, 1, 2, 9], (n, 1, 1)) * (multiples * base < 30)
    sizes *= (multiples % 2 == 1) | (rng.random((n, 1, 1)) < 0.4)
    wave = sizes.astype(np.float32).swapaxes(1, 2) @ np.sin(multiples * phase)
    return np.asarray(wave / wave.std(axis=-1, keepdims=True))


def _switched(n: int, rng: Generator) -> Reals:
    """1 where equipment is on: throughout, or up to or from some moment: (n, 1, n_times)."""
    side = rng.choice([-1, 0, 1], (n, 1, 1))
    return np.asarray(side * (TIMES - rng.uniform(1, 9, (n, 1, 1))) >= 0, np.float32)


def interference(n: int, rng: Generator) -> Reals:
    """A steady line from equipment, or from mains that sampling has folded down, in any pairs."""
    reached = rng.random((n, len(PAIRS), 1)) < _draw((0.15, 2), n, rng)
    gains = reached * rng.normal(size=reached.shape) * _draw((1, 40), n, rng)
    return np.asarray(gains * _waxing(0.15, n, rng) * _machine_wave((2, 28), 0, n, rng))


def drifting_line(n: int, rng: Generator) -> Reals:
    """A line in all pairs whose frequency drifts a little, as that of folded mains does."""
    gains = rng.choice([-1, 1], (n, len(PAIRS), 1)) * rng.lognormal(0, 0.4, (n, len(PAIRS), 1))
    return np.asarray(_draw((5, 40), n, rng) * gains * _machine_wave((3.5, 12), 0.0015, n, rng))


def pickup(n: int, rng: Generator) -> Reals:
    """A steady line on one or two badly attached electrodes."""
    seen = _one_electrode(n, rng) + (rng.random((n, 1, 1)) < 0.4) * _one_electrode(n, rng)
    return np.asarray(_draw((2, 100), n, rng) * seen * _machine_wave((1.5, 20), 0, n, rng))


def add_test_signal(windows: Reals, rng: Generator) -> Reals:
    """A calibration wave, impedance tone, sweep or hiss, over the EEG or in its place."""
    n, on = len(windows), _switched(len(windows), rng)
    kind = rng.random((n, 1, 1))
    wave = np.where(
        kind < 0.9, _machine_wave((0.2, 28), 0, n, rng), _machine_wave((2, 12), 0.02, n, rng)
    )
    gains = rng.lognormal(0, _draw((0.01, 0.8), n, rng), (n, len(PAIRS), 1))
    hiss = rng.standard_normal(windows.shape, np.float32)
    test = _draw((10, 300), n, rng) * np.where(kind < 0.1, hiss, gains * wave)
    replaced = on * ((kind > 0.45) | (kind < 0.1))
    total = (1 - replaced) * windows + on * test + replaced * _draw((0.1, 5), n, rng) * hiss
    return np.asarray(total * _present(windows), np.float32)


# Each pattern's chance in a seizure-free window, and in a seizure. Seizures get some too, or a
# blink would count as evidence against one.
PATTERNS: dict[Callable[[int, Generator], Reals], tuple[float, float]] = {
    alpha: (0.35, 0.0),
    mu: (0.06, 0.0),
    beta: (0.06, 0.03),
    drowsiness: (0.12, 0.0),
    burst: (0.08, 0.0),
    sleep: (0.15, 0.0),
    blinks: (0.2, 0.08),
    glances: (0.08, 0.03),
    focal_slowing: (0.05, 0.0),
    flutter: (0.05, 0.0),
    muscle: (0.15, 0.1),
    chewing: (0.12, 0.0),
    movement: (0.08, 0.02),
    jolts: (0.1, 0.02),
    heartbeat: (0.06, 0.04),
    loose_electrode: (0.06, 0.04),
    swinging: (0.07, 0.0),
    pops: (0.12, 0.02),
    interference: (0.1, 0.04),
    drifting_line: (0.05, 0.0),
    pickup: (0.08, 0.0),
}


def add_patterns(windows: Reals, seizure: Flags, rng: Generator) -> Reals:
    """A copy of the windows, with patterns drawn for each. Flat pairs stay flat."""
    total = windows.copy()
    for pattern, (if_calm, if_seizure) in PATTERNS.items():
        rows = np.flatnonzero(rng.random(len(windows)) < np.where(seizure, if_seizure, if_calm))
        if len(rows):
            total[rows] += pattern(len(rows), rng)
    return np.asarray(total * _present(windows))


def add_discharge(windows: Reals, rng: Generator) -> Reals:
    """Calm windows made seizures, by a sharp rhythm that mostly slows down.

    The real seizures are of 22 people, and these keep the model from expecting only their kinds.
    The rhythm lies over one side, over both frontal lobes or under a single electrode, where it is
    larger, and quicker than a swinging lead. A fast rhythm slows markedly as it grows, which alpha
    does not. Some windows get an absence seizure instead.
    """
    n = len(windows)
    wobble = _noise(_below((0.3, 1.5), n, rng), 1, rng)
    fast, elapsed = rng.random((n, 1, 1)) < 0.4, TIMES / 10 - 0.5
    drift = rng.choice([-1, -1, -1, 1], (n, 1, 1)) * _draw((0.03, 0.4), n, rng)
    drift = np.where(fast, -_draw((0.2, 0.8), n, rng), drift)
    middle = np.where(fast, _draw((6, 15), n, rng), _draw((2, 9), n, rng))
    hertz = middle * np.exp(drift * elapsed + _draw((0.001, 0.1), n, rng) * wobble)
    phase = 2 * np.pi * hertz.cumsum(axis=-1) / RATE + rng.normal(0, 0.5, (n, 3, 1))
    place = rng.choice(4, (n, 1, 1), p=[0.4, 0.2, 0.1, 0.3])
    # Under one electrode, sharp waves would look like pops.
    sharpness = rng.uniform(-0.15, np.where(place == 3, 0.3, 0.7)).clip(0)
    waves = np.cos(phase)
    for multiple in (2, 3, 4):
        size = sharpness ** (multiple - 1) * (multiple * middle < 26)
        waves += size * np.cos(multiple * phase + rng.uniform(0, 2 * np.pi, (n, 1, 1)))
    waves *= _waxing(0.3, n, rng) * rng.lognormal(0, 0.5, (n, 3, 1))
    waves *= np.exp(fast * rng.uniform(0, 1.3, (n, 1, 1)) * elapsed)
    irregular = _noise((_HERTZ > 0.5) / (1 + (_HERTZ / _draw((3, 10), n, rng)) ** 2), 3, rng)
    waves += _draw((0.02, 0.8), n, rng) * irregular
    places = [
        _project(waves, ["F7", "T7", "P7"], (0.25, 0.8), rng),
        _project(waves, ["F3", "C3", "P3"], (0.25, 0.8), rng),
        _project(waves, ["F3", "Fz", "F4"], (0.5, 1.0), rng),
        _one_electrode(n, rng) * waves[:, :1],
    ]
    places = [_present(windows) * each for each in places]
    peaks = [each.std(axis=-1, keepdims=True).max(axis=1, keepdims=True) for each in places]
    place[(place == 3) & ((middle < 3.3) | (peaks[3] == 0))] = 0
    # It has its size in the pairs that are present, or the label would be untrue.
    size = _draw((0.7, 3.5), n, rng) * np.where(place == 3, _draw((2, 10), n, rng), 1)
    seen = size * _level(windows) * np.choose(place, places) / (np.choose(place, peaks) + 1e-12)
    absence = _spike_wave(n, rng) * _present(windows)
    return np.asarray(windows + np.where(rng.random((n, 1, 1)) < 0.15, absence, seen), np.float32)


def _spike_wave(n: int, rng: Generator) -> Reals:
    """The regular spikes and waves of an absence, everywhere but most in front."""
    wobble = _noise(_below((0.5, 2), n, rng), 1, rng)
    change = _draw((0.012, 0.07), n, rng) * wobble - _draw((0.02, 0.2), n, rng) * (TIMES / 10 - 0.5)
    cycles = (_draw((2.5, 4), n, rng) * np.exp(change)).cumsum(axis=-1) / RATE
    cycles = cycles + rng.normal(size=(n, len(PAIRS), 1)) * _draw((0.003, 0.06), n, rng)
    spikes = np.exp(-(((cycles % 1 - rng.uniform(0.6, 0.85, (n, 1, 1))) / 0.06) ** 2))
    waves = np.sin(2 * np.pi * cycles) - _draw((0.6, 2.5), n, rng) * (spikes - 0.1)
    field = _draw((0.4, 1), n, rng) ** _PLACE_IN_CHAIN * rng.lognormal(0, 0.2, (n, len(PAIRS), 1))
    return np.asarray(_draw((70, 250), n, rng) * _waxing(0.2, n, rng) * field * waves)


def _level(windows: Reals) -> Reals:
    """The rms of the median pair that is present: (n, 1, 1)."""
    sizes = windows.std(axis=-1, keepdims=True)
    level: Reals = np.nanmedian(np.where(sizes > 0, sizes, np.nan), axis=1, keepdims=True)
    return level


def mix(windows: Reals, calm: Reals, rng: Generator) -> Reals:
    """The windows over other people's calm EEG, on the pairs that both have.

    All real seizures are from two hospitals, whose background would otherwise give them away.
    """
    total = windows + calm * _level(windows) / _level(calm) * _draw((0.25, 1), len(calm), rng)
    shared = _present(windows) & _present(calm)
    return np.asarray(0.85 * total * shared, np.float32)


def other_pace(windows: Reals, rng: Generator) -> Reals:
    """The windows played up to a fifth faster or slower, mirrored where they run out."""
    n_times = len(TIMES)
    spectra, played = fft.dct(windows, norm="forward"), np.empty_like(windows)
    lengths = rng.choice([540, 576, 600, 675, 720, 768], len(windows))
    for length in np.unique(lengths):
        stretched = fft.idct(spectra[lengths == length], n=length, norm="forward")
        padded = np.pad(stretched, [(0, 0), (0, 0), (0, n_times)], mode="symmetric")
        played[lengths == length] = padded[..., :n_times]
    return played


def more_theta(windows: Reals, seizure: Flags, rng: Generator) -> Reals:
    """A quarter of the seizure-free windows with their own theta raised, as in the young."""
    shape = (len(windows), 1, 1)
    rise = rng.uniform(0.3, 1.3, shape) * (rng.random(shape) < 0.25) * ~seizure.reshape(shape)
    away = (_COSINE_HERTZ - rng.uniform(3.5, 8, shape)) / rng.uniform(1, 2, shape)
    raised: Reals = fft.idct(fft.dct(windows) * (1 + rise * np.exp(-(away**2) / 2)).astype("f4"))
    return raised


def paroxysms(windows: Reals, seizure: Flags, rng: Generator) -> Reals:
    """A fifth of the seizure-free windows with a surge of their slow waves, as in drowsiness."""
    n = len(windows)
    away = (_COSINE_HERTZ - _draw((2.5, 7), n, rng)) / _draw((0.7, 2), n, rng)
    band = fft.idct(fft.dct(windows) * np.exp(-(away**2) / 2))
    lags = (TIMES - rng.uniform(0, 10, (n, 1, 1))) / _draw((1, 4), n, rng)
    field = np.abs(_project(np.ones((n, 1, 1)), ["F3"], (0.5, 1.2), rng)) + _draw((0.1, 1), n, rng)
    rise = _draw((1, 4), n, rng) * ((rng.random(n) < 0.2) & ~seizure).reshape(n, 1, 1)
    return np.asarray(windows + rise * field * np.clip(1 - lags**4, 0, None) * band, np.float32)


def other_amplifier(windows: Reals, rng: Generator) -> Reals:
    """The windows at another gain, through other filters, and with another spectral slope."""
    n, hertz = len(windows), _COSINE_HERTZ
    high_pass = 1 / np.hypot(
        1, (_draw((0.1, 2.0), n, rng) / (hertz + 0.01)) ** _draw((1, 4), n, rng)
    )
    low_pass = 1 / np.hypot(1, (hertz / _draw((25, 100), n, rng)) ** 4)
    slope = (hertz.clip(min=1) / 6) ** rng.normal(0, 0.12, (n, 1, 1))
    response = (_draw((1 / GAIN, GAIN), n, rng) * high_pass * low_pass * slope).astype(np.float32)
    pairs = rng.lognormal(0, 0.1, (n, len(PAIRS), 1)).astype(np.float32)
    filtered: Reals = fft.idct(fft.dct(windows) * response) * pairs
    return filtered


def drop_pairs(windows: Reals, rng: Generator) -> Reals:
    """The windows: some without occipital pairs, as Siena's are, some with few pairs at all."""
    n, present = len(windows), windows.any(axis=-1)
    kept = present & ~(_OCCIPITAL & (rng.random((n, 1)) < 0.25))
    kind = rng.random((n, 1))
    kept &= (kind > 0.2) | _SUBSETS[rng.integers(len(_SUBSETS), size=n)]
    count = np.where(kind > 0.88, rng.integers(2, 17, (n, 1)), len(PAIRS))
    kept &= (rng.random(kept.shape) - kept).argsort(axis=1).argsort(axis=1) < count
    kept = np.where(kept.any(axis=1, keepdims=True), kept, present)
    return np.asarray(windows * kept[..., np.newaxis])
