"""How well, and how fast, look-alikes are found and alarms are grouped.

    python benchmarks/look_alikes.py DATA SCRATCH search calm days speed

DATA holds the real cohorts. SCRATCH keeps the joined and simulated recordings between calls.
"""

import argparse
import os
import resource
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import edfio
import numba
import numpy as np
from scipy.signal import resample_poly
from threadpoolctl import threadpool_limits
from ward import Source

import eegclf
from eegclf.datasets import Entry, load_cohort, simulate
from eegclf.models import Detections, read_detections
from eegclf.similarity import _search

CALM = ("children-task", "dementia-rest", "depression-rest")
LOW_THRESHOLD = -0.75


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
            figures = [f"{once:.1%} ({repeats:.1%})" for once, repeats in shares]
            print(f"{name}, {compare.__name__}: all joined {figures[0]}, each alone {figures[1]}")


def grouping(cases: Iterable[tuple[Detections, list[Seizure]]]) -> str:
    """The verdicts that going by groups takes, and the seizures that it would reject."""
    totals: Counter[str] = Counter()
    for found, seizures in cases:
        alarms, groups = found.alarms, found.groups
        for table in (alarms, groups):
            table["true"] = [
                any(one.start < end and start < one.end for one in seizures)
                for start, end in zip(table["start"], table["end"], strict=True)
            ]
        led_by_seizure = alarms["group"].map(groups.set_index("group")["true"]).astype(bool)
        totals.update(alarms=len(alarms), groups=len(groups), true=alarms["true"].sum())
        totals.update(
            holding=alarms["group"][alarms["true"]].nunique(),
            lost=(alarms["true"] & ~led_by_seizure).sum(),
            kept=(~alarms["true"] & led_by_seizure).sum(),
        )
    return (
        "{alarms} alarms in {groups} groups. The {true} on seizures lie in {holding}, and {lost} "
        "of them in a group led by a false alarm; {kept} false alarms are led by a seizure."
    ).format_map(totals)


def days(data: Path, scratch: Path, seed: int = 2027) -> None:
    folder = scratch / f"days-{seed}"
    if not folder.exists():
        simulate(folder, patients=10, hours=24, session_hours=24, seed=seed, sfreq=128)
    cases = (
        (detected(one.recording.path), [Seizure(*own, one.patient) for own in one.seizures])
        for one in load_cohort(folder).entries
    )
    print("Simulated days:", grouping(cases))


def calm(data: Path, scratch: Path, threshold: float = LOW_THRESHOLD) -> None:
    """Each patient with three seizures or more, spread through one calm cohort."""
    excerpts = load_cohort(data / "chbmit-excerpts").entries
    cohorts = [load_cohort(data / name).entries for name in CALM]
    patients = [who for who, n in Counter(one.patient for one in excerpts).items() if n >= 3]
    cases = []
    for number, who in enumerate(patients):
        entries, own = [*cohorts[number % len(CALM)]], [e for e in excerpts if e.patient == who]
        places = np.linspace(len(entries), 1, len(own)).astype(int)
        for place, entry in zip(places, own, strict=True):
            entries.insert(place, entry)
        seizures = join(entries, path := scratch / f"calm-{who}.edf")
        cases.append((detected(path, threshold=threshold), seizures))
    print("Real seizures in calm cohorts:", grouping(cases))


def one_search(folder: Path) -> tuple[float, float]:
    """CPU seconds, and the peak memory in MB of the whole process."""
    found = read_detections(folder)
    import_module("eegclf.alarms._look_alikes")
    began = time.process_time()
    with threadpool_limits(1):
        found.similar(next(iter(found)), 600, 660)
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def speed(data: Path, scratch: Path) -> None:
    source = Source(scratch)
    for hours in (24, 7 * 24):
        folder = scratch / f"hours-{hours}"
        for hour in () if folder.exists() else range(hours):
            source.write(folder, hour)
        detected(folder)
        for search in ("first", "next"):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds, memory = process.submit(one_search, folder.with_suffix(".found")).result()
            print(f"{hours} hours, {search} search: {seconds:.2f} s and {memory:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (search, calm, days, speed)}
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
