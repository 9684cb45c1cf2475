"""How well, and how fast, look-alikes are found and alarms are grouped.

    python benchmarks/look_alikes.py DATA SCRATCH search calm days speed

DATA holds the real cohorts. SCRATCH keeps the joined and simulated recordings between calls.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import edfio
import numba
import numpy as np
from scipy.signal import resample_poly

import eegclf
from eegclf.datasets import Entry, load_cohort
from eegclf.models import Detections
from eegclf.similarity import _search


class Seizure(NamedTuple):
    start: float
    end: float
    patient: str


def join(entries: Sequence[Entry], path: Path) -> list[Seizure]:
    """Write the recordings end to end, without their gaps, at the first one's rate."""
    first, parts, seizures, at = entries[0].recording, [], [], 0
    sfreq = int(first.sfreq)
    for entry in entries:
        for start, end in entry.recording.segments:
            length = int(end - start)
            if not path.exists():
                signal = entry.recording.read(start, start + length, pairs=first.pairs)
                parts.append(resample_poly(signal, sfreq, int(entry.recording.sfreq), axis=1))
            seizures += [
                Seizure(at + onset - start, at + min(stop - start, length), entry.patient)
                for onset, stop in entry.seizures
                if start <= onset < end
            ]
            at += length
    if parts:
        signals = [
            edfio.EdfSignal(trace.astype(float), sfreq, label=pair, physical_dimension="uV")
            for pair, trace in zip(first.pairs, np.hstack(parts), strict=True)
        ]
        edfio.Edf(signals).write(path)
    return seizures


def detected(path: Path, **options: float) -> Detections:
    return eegclf.detect(path, out=path.with_suffix(".found"), jobs=1, **options)


def precisions(found: Detections, seizures: list[Seizure]) -> Iterator[tuple[float, float]]:
    """For each seizure, the share of its best hits whose middle is in another of that patient's.

    First with each seizure counted once, and then with every hit that lies in one.
    """
    [name] = found
    for query in seizures:
        others = [one for one in seizures if one.patient == query.patient and one != query]
        if others:
            hits = found.similar(name, query.start, query.end).head(len(others))
            middles = (hits["start"] + hits["end"]) / 2
            inside = [one for one in others for at in middles if one.start <= at <= one.end]
            yield len(set(inside)) / len(others), len(inside) / len(others)


def lockstep(distances: np.ndarray) -> float:
    """The Euclidean distance, once the two are stretched to one length."""
    along = (
        np.linspace(0, n - 1, max(distances.shape)).round().astype(int) for n in distances.shape
    )
    return float(np.sqrt(np.square(distances[*along]).mean()))


@numba.njit
def warped(distances: np.ndarray) -> float:
    """DTW, with diagonal steps counted twice so that every path has the same weight."""
    n, m = distances.shape
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0
    for i in range(n):
        for j in range(m):
            own = distances[i, j] ** 2
            cost[i + 1, j + 1] = own + min(cost[i, j] + own, cost[i, j + 1], cost[i + 1, j])
    return np.sqrt(cost[n, m] / (n + m))


def search(data: Path, scratch: Path) -> None:
    for name in ("chbmit-excerpts", "siena-excerpts"):
        entries = load_cohort(data / name).entries
        cohorts = {"all": entries} | {
            one.patient: [own for own in entries if own.patient == one.patient] for one in entries
        }
        paths = {who: scratch / f"{name}-{who}.edf" for who in cohorts}
        joined = [(join(cohorts[who], path), detected(path)) for who, path in paths.items()]
        for compare in (_search.mismatch, warped, lockstep):
            with patch.object(_search.search, "__defaults__", (compare,)):
                together, *apart = ([*precisions(found, known)] for known, found in joined)
            shares = (
                np.mean(together, axis=0),
                np.mean([one for own in apart for one in own], axis=0),
            )
            print(
                f"{name}, {compare.__name__}: all patients joined {shares[0][0]:.1%} "
                f"({shares[0][1]:.1%} with repeats), each alone {shares[1][0]:.1%} ({shares[1][1]:.1%})"
            )


def main() -> None:
    parts = {part.__name__: part for part in (search,)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(exist_ok=True)
    os.environ["EEGCLF_CACHE"] = str(arguments.scratch / "cache")
    for name in arguments.parts:
        parts[name](arguments.data, arguments.scratch)


if __name__ == "__main__":
    main()
