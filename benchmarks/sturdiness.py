"""What faults in a recording do to a model that was trained without them.

    python benchmarks/sturdiness.py DATA [--model NAME]...

DATA holds chbmit-excerpts, chbmit-background, siena-excerpts and real-headers. Every figure is a
percentage of windows, pooled over patients, at the classifier's own threshold.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal
from sklearn.base import clone

from eegclf.datasets import load_cohort
from eegclf.evaluation import CrossPatient
from eegclf.features._base import apply_stage
from eegclf.models import PRESETS, Model, preset
from eegclf.recordings import open_recording
from eegclf.windows import label_windows, read_windows, window_starts

HEALTHY_ADULT = "real-headers/eegmat_Subject00_2.edf"


@dataclass(frozen=True)
class Sample:
    """Windows in µV, (n, n_pairs, n_times), with each one's label and patient."""

    windows: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    sfreq: float
    pairs: tuple[str, ...]

    def features(self, model: Model) -> np.ndarray:
        return apply_stage(model.features, self.windows, sfreq=self.sfreq, ch_names=self.pairs)


def mains(sample: Sample, hertz: float, rng: np.random.Generator) -> np.ndarray:
    """A sine wave of 50 µV amplitude in every pair, up to 0.2 Hz off its nominal frequency."""
    shape = (*sample.windows.shape[:2], 1)
    times = np.arange(sample.windows.shape[-1]) / sample.sfreq
    cycles = (hertz + rng.uniform(-0.2, 0.2, shape)) * times + rng.random(shape)
    return sample.windows + 50 * np.sin(2 * np.pi * cycles)


def low_pass(sample: Sample, _: np.random.Generator) -> np.ndarray:
    """A fourth-order Butterworth filter at 30 Hz, run both ways."""
    return signal.sosfiltfilt(signal.butter(4, 30, fs=sample.sfreq, output="sos"), sample.windows)


def loose_electrode(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """200 µV rms of 1/f noise on one electrode, drawn anew for each window."""
    n_windows, _, n_times = sample.windows.shape
    hertz = np.fft.rfftfreq(n_times, 1 / sample.sfreq).clip(min=0.3)
    noise = np.fft.irfft(np.fft.rfft(rng.normal(size=(n_windows, n_times))) / hertz**0.5, n_times)
    noise *= 200 / noise.std(axis=1, keepdims=True)
    ends = np.array([pair.split("-") for pair in sample.pairs])
    loose = rng.choice(np.unique(ends), (n_windows, 1))
    signs = (ends[:, 0] == loose).astype(int) - (ends[:, 1] == loose)
    return sample.windows + signs[..., np.newaxis] * noise[:, np.newaxis]


def flat_pairs(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """Two pairs at zero, drawn anew for each window."""
    alive = rng.random(sample.windows.shape[:2]).argsort(axis=1) >= 2
    return sample.windows * alive[..., np.newaxis]


FAULTS: dict[str, Callable[[Sample, np.random.Generator], np.ndarray]] = {
    "none": lambda sample, _: sample.windows,
    "half gain": lambda sample, _: sample.windows / 2,
    "double gain": lambda sample, _: sample.windows * 2,
    "50 Hz mains": lambda sample, rng: mains(sample, 50, rng),
    "60 Hz mains": lambda sample, rng: mains(sample, 60, rng),
    "30 Hz low-pass": low_pass,
    "loose electrode": loose_electrode,
    "two flat pairs": flat_pairs,
}


def read_sample(folder: Path) -> Sample:
    cohort = load_cohort(folder).for_training()
    parts = []
    for entry in cohort.entries:
        starts = window_starts(entry.recording.segments)
        windows = read_windows(entry.recording, starts, pairs=cohort.pairs)
        labels = label_windows(starts, entry.seizures)
        parts.append((windows, labels, np.full(len(starts), entry.patient)))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    return Sample(*columns, cohort.entries[0].recording.sfreq, cohort.pairs)


def faulty_features(model: Model, sample: Sample) -> dict[str, np.ndarray]:
    return {
        name: replace(sample, windows=fault(sample, np.random.default_rng(0))).features(model)
        for name, fault in FAULTS.items()
    }


def across_patients(model: Model, sample: Sample) -> pd.DataFrame:
    """Sensitivity and specificity under each fault, with one patient held out at a time."""
    features = faulty_features(model, sample)
    clean = features["none"]
    flags = pd.DataFrame(0, index=range(len(clean)), columns=list(FAULTS))
    for train, test in CrossPatient().split(clean, sample.labels, sample.patients):
        fitted = clone(model.classifier).fit(clean[train], sample.labels[train])
        flags.loc[test] = np.column_stack([fitted.predict(F[test]) for F in features.values()])
    shares = flags.groupby(sample.labels).mean()
    return 100 * pd.DataFrame({"sensitivity": shares.loc[1], "specificity": 1 - shares.loc[0]})


def background_flagged(model: Model, excerpts: Sample, background: Sample) -> pd.Series:
    """The share of background flagged under each fault, with all of its patients held out."""
    others = ~np.isin(excerpts.patients, background.patients)
    fitted = clone(model.classifier).fit(excerpts.features(model)[others], excerpts.labels[others])
    features = faulty_features(model, background)
    return pd.Series({name: 100 * fitted.predict(F).mean() for name, F in features.items()})


def print_adults(model: Model, children: list[Sample], siena: Sample, healthy: Path) -> None:
    """What a model trained on both CHB-MIT folders makes of adults."""
    features = np.concatenate([sample.features(model) for sample in children])
    labels = np.concatenate([sample.labels for sample in children])
    fitted = clone(model.classifier).fit(features, labels)
    recording = open_recording(healthy)
    windows = read_windows(recording)
    features = apply_stage(model.features, windows, sfreq=recording.sfreq, ch_names=recording.pairs)
    counts = {"healthy adult": fitted.predict(features)}
    if model.any_pairs:
        flags = fitted.predict(siena.features(model))
        counts["Siena, no seizure"] = flags[siena.labels == 0]
        counts["Siena, seizure"] = flags[siena.labels == 1]
    for name, flags in counts.items():
        print(f"Trained on CHB-MIT; {name}: {flags.sum()} of {len(flags)} windows flagged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", choices=PRESETS)
    arguments = parser.parse_args()
    folders = ("chbmit-excerpts", "chbmit-background", "siena-excerpts")
    chbmit, background, siena = (read_sample(arguments.data / folder) for folder in folders)
    for model in map(preset, arguments.model or ["default"]):
        cohorts = {
            "CHB-MIT": across_patients(model, chbmit),
            "Siena": across_patients(model, siena),
        }
        table = pd.concat(cohorts, axis=1)
        table["background", "flagged"] = background_flagged(model, chbmit, background)
        print(f"\n{model.name}\n{table.round(1).to_string()}")
        print_adults(model, [chbmit, background], siena, arguments.data / HEALTHY_ADULT)


if __name__ == "__main__":
    main()
