"""Does an explanation lead with the channels into which a burst was put?

    python benchmarks/attribution.py TRAINING_DATA CALM_DATA [--model NAME]... [--windows N]

Bursts of random rate, size and length are added to usable windows of seizure-free EEG: on one to
four neighbouring pairs, and on all pairs. Only windows whose score then exceeds the threshold
count, since those are the ones that get explained.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

import eegclf
from eegclf.detector._explain import explain
from eegclf.recordings import PAIRS, find_recordings, open_recording
from eegclf.windows import read_windows, usable_windows, window_starts

# "focal" or "everywhere", the channels that have the burst, the window and its rate.
Trial = tuple[str, np.ndarray, np.ndarray, float]


def calm_windows(
    folder: Path, number: int, random: Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """Usable windows of 10 s, each with its rate."""
    paths = find_recordings(folder)
    while number:
        recording = open_recording(paths[random.integers(len(paths))])
        windows = read_windows(recording, [random.choice(window_starts(recording.segments))])
        if recording.pairs == PAIRS and usable_windows(windows, recording.sfreq)[0]:
            number -= 1
            yield windows[0], recording.sfreq


def with_burst(
    window: np.ndarray, sfreq: float, channels: np.ndarray, random: Generator
) -> np.ndarray:
    """A sharp rhythm of 2.5-12 Hz for 4-10 s, 2-6 times as large as the median channel."""
    times = np.arange(window.shape[1]) / sfreq
    hertz, seconds = np.exp(random.uniform(np.log(2.5), np.log(12))), random.uniform(4, 10)
    onset = random.uniform(0, 10 - seconds)
    phase = 2 * np.pi * hertz * times + random.uniform(0, 1, (len(channels), 1))
    rhythm = (np.sin(phase) + 0.4 * np.sin(2 * phase)) * (times > onset) * (times < onset + seconds)
    size = random.uniform(2, 6) * np.median(window.std(axis=1))
    burst = np.zeros_like(window)
    burst[channels] = size * random.uniform(0.7, 1.3, (len(channels), 1)) * rhythm
    return window + burst


def trials(folder: Path, number: int, seed: int) -> Iterator[Trial]:
    random = np.random.default_rng(seed)
    for window, sfreq in calm_windows(folder, number, random):
        width = random.integers(1, 5)
        focus = 4 * random.integers(4) + random.integers(5 - width) + np.arange(width)
        for kind, channels in (("focal", focus), ("everywhere", np.arange(len(PAIRS)))):
            yield kind, channels, with_burst(window, sfreq, channels, random), sfreq


def measure(detector: eegclf.Detector, cases: list[Trial]) -> dict[str, int]:
    rows, threshold = [], detector.rule.threshold
    for kind, channels, window, sfreq in cases:
        known = {"sfreq": sfreq, "pairs": PAIRS, "training": detector.training}
        found = explain(detector.model, detector.classifier, window, **known)
        if found.score > threshold:
            rows.append((kind, found.localised, np.argmax(found.contributions) in channels))
    table = pd.DataFrame(rows, columns=["kind", "mapped", "right"])
    focal, everywhere = (table[table["kind"] == kind] for kind in ("focal", "everywhere"))
    return {
        "focal": len(focal),
        "led rightly": focal["right"].sum(),
        "mapped": focal["mapped"].sum(),
        "mapped, led rightly": (focal["mapped"] & focal["right"]).sum(),
        "everywhere": len(everywhere),
        "everywhere, mapped": everywhere["mapped"].sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", type=Path)
    parser.add_argument("calm", type=Path)
    parser.add_argument("--model", action="append", help="A preset, or bundled.")
    parser.add_argument("--windows", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cases, rows = list(trials(options.calm, options.windows, options.seed)), {}
    for name in options.model or ["default", "bundled", "svm-rbf", "knn-dtw"]:
        bundled = name == "bundled"
        detector = eegclf.Detector.bundled() if bundled else eegclf.train(options.training, name)
        rows[name] = measure(detector, cases)
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    main()
