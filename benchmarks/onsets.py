"""How far an alarm's `onset` is from the annotated one, for real seizures spliced after calm EEG.

    python benchmarks/onsets.py DATA

DATA holds chbmit-excerpts, chbmit-background and siena-excerpts. Each seizure follows a minute of
its patient's calm EEG. docs/reference/detection.md gives the figures.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from eegclf import Detector
from eegclf.datasets import Entry, load_cohort

CALM_S, FADE_S = 58, 1


def splices(data: Path) -> Iterator[tuple[Entry, np.ndarray]]:
    """Each seizure's entry, and a signal in which it begins at `CALM_S`, without a jump."""
    clips = load_cohort(data / "chbmit-background").entries
    for number, entry in enumerate(load_cohort(data / "chbmit-excerpts").entries):
        if own := [clip for clip in clips if clip.patient == entry.patient]:
            yield entry, spliced(own[number % len(own)], entry)
    for entry in load_cohort(data / "siena-excerpts").entries:
        yield entry, spliced(entry, entry)


def spliced(calm: Entry, ictal: Entry) -> np.ndarray:
    """The start of `calm`, faded at an even power into the seizure of `ictal`."""
    assert ictal.seizures
    pairs, rate = ictal.recording.pairs, round(ictal.recording.sfreq)
    before = calm.recording.read(0, CALM_S + FADE_S, pairs=pairs)
    after = ictal.recording.read(*ictal.seizures[0])
    angle, fade = np.linspace(0, np.pi / 2, FADE_S * rate), FADE_S * rate
    after[:, :fade] = before[:, -fade:] * np.cos(angle) + after[:, :fade] * np.sin(angle)
    return np.hstack([before[:, :-fade], after])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    detector, rows = Detector.bundled(), []
    for entry, signal in splices(parser.parse_args().data):
        stream = detector.stream(sfreq=entry.recording.sfreq, ch_names=entry.recording.pairs)
        # An alarm whose first window is all calm is a false one, and has no onset to find.
        for alarm in stream.push(signal)[:1]:
            if alarm.start + detector.window > CALM_S:
                rows.append((alarm.start, alarm.onset))
    error = (pd.DataFrame(rows, columns=["start", "onset"]) - CALM_S).abs()
    columns = {"estimates": error.count(), "within 3 s": (error <= 3).sum()}
    columns |= {"median error, s": error.median(), "90th percentile": error.quantile(0.9)}
    print(pd.DataFrame(columns).round(1))


if __name__ == "__main__":
    main()
