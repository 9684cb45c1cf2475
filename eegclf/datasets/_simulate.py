"""A cohort of simulated patients, written as EDF+ files with a label table."""

import csv
import math
import os
import shutil
from datetime import timedelta
from numbers import Integral
from pathlib import Path

import numpy as np

from eegclf._core.files import atomic_path, nearest_existing
from eegclf._core.messages import Progress, show_bytes, silent
from eegclf.errors import InputError

_FEWEST_SEIZURES = 3
_LEAST_S_A_SEIZURE = 30
_MOST_HOURS = 10_000

# The files of a long recording follow each other at once. Short sessions lie further apart than
# the splits' guard band, which would otherwise leave nothing to train on.
_LONG_SESSION_S, _FILE_CHANGE_S, _BREAK_S = 1800, 10, 600


def simulate(
    out: str | os.PathLike[str],
    *,
    patients: int,
    hours: float,
    seed: int = 0,
    seizures_per_hour: float = 0.4,
    session_hours: float | None = None,
    sfreq: int = 256,
    progress: Progress = silent,
) -> Path:
    """Write `hours` of simulated EEG for each patient into the new or empty folder `out`.

    The files are `sim01/sim01_01.edf` and so on, one a session, with `labels.csv`. A patient's
    traits depend on `seed` and the patient's number alone.

    Args:
        seizures_per_hour: every patient has at least 3 seizures, or none if this is 0.
        session_hours: the longest session. By default it is an hour, or a third of `hours`.
        sfreq: the sampling rate in hertz.

    Returns:
        The folder.
    """
    # These bring in scipy.signal and edfio, which reading a cohort does not need.
    from eegclf.datasets._simulate_edf import edf_size, write_edf
    from eegclf.datasets._simulate_patient import draw_patient
    from eegclf.datasets._simulate_session import draw_session, render

    _check_whole("patients", patients, 1, 9999)
    _check_whole("seed", seed, 0, 2**64 - 1)
    _check_whole("sfreq", sfreq, 64, 4096)
    lengths = _session_lengths(hours, session_hours)
    n_seizures = _seizure_count(seizures_per_hour, hours, lengths)
    folder = _empty_folder(Path(out), patients * edf_size(sum(lengths), sfreq))
    pause_s = _FILE_CHANGE_S if lengths[0] >= _LONG_SESSION_S else _BREAK_S
    rows: list[tuple[object, ...]] = []
    progress("Simulating", 0, patients * len(lengths))
    for number in range(patients):
        name = f"sim{number + 1:02d}"
        traits_rng, dealing_rng, *rngs = np.random.default_rng([number, seed]).spawn(
            2 + len(lengths)
        )
        patient, since_s = draw_patient(number, traits_rng), 0
        counts = _deal_seizures(n_seizures, len(lengths), dealing_rng)
        (folder / name).mkdir()
        for index, (seconds, count, rng) in enumerate(zip(lengths, counts, rngs, strict=True), 1):
            session = draw_session(patient, since_s, seconds, count, rng)
            stem = f"{name}_{index:0{max(2, len(str(len(lengths))))}d}"
            file, start = f"{name}/{stem}.edf", patient.admitted + timedelta(seconds=since_s)
            blocks = render(patient, session, sfreq, rng)
            write_edf(
                folder / file, blocks, patient=name, start=start, seconds=seconds, sfreq=sfreq
            )
            marks: list[tuple[object, object]] = [
                (onset, end - onset) for onset, end in session.seizures
            ]
            rows += [(file, name, stem, *mark) for mark in marks or [("", "")]]
            since_s += seconds + pause_s
            progress("Simulating", number * len(lengths) + index, patients * len(lengths))
    _write_labels(folder / "labels.csv", rows)
    return folder


def _session_lengths(hours: float, session_hours: float | None) -> list[int]:
    """Nearly equal lengths in seconds: whole tens, but for the last, so that no EEG is wasted."""
    least = _FEWEST_SEIZURES * _LEAST_S_A_SEIZURE / 3600
    if not least <= hours <= _MOST_HOURS:
        raise InputError(f"`hours` must be between {least:g} and {_MOST_HOURS}, not {hours!r}.")
    if session_hours is None:
        n_sessions = max(_FEWEST_SEIZURES, math.ceil(hours))
    elif session_hours >= least:
        n_sessions = max(1, math.ceil(round(hours / session_hours, 9)))
    else:
        raise InputError(f"`session_hours` must be at least {least:g}, not {session_hours!r}.")
    seconds = round(hours * 3600)
    edges = [10 * (seconds * index // n_sessions // 10) for index in range(n_sessions)]
    return [int(length) for length in np.diff([*edges, seconds])]


def _seizure_count(per_hour: float, hours: float, lengths: list[int]) -> int:
    if not 0 <= per_hour < math.inf:
        raise InputError(f"`seizures_per_hour` must be 0 or more, not {per_hour!r}.")
    count = max(_FEWEST_SEIZURES, round(per_hour * hours)) if per_hour else 0
    if math.ceil(count / len(lengths)) * _LEAST_S_A_SEIZURE > min(lengths):
        raise InputError(
            f"{count} seizures do not fit into {hours:g} h, since each needs "
            f"{_LEAST_S_A_SEIZURE} s of one session. Ask for fewer seizures or more hours."
        )
    return count


def _deal_seizures(n_seizures: int, n_sessions: int, rng: np.random.Generator) -> list[int]:
    """Each session's seizures: as even as can be, the spare ones spread from early to late."""
    each, spare = divmod(n_seizures, n_sessions)
    counts = [each] * n_sessions
    for neighbours in np.array_split(np.arange(n_sessions), spare) if spare else []:
        counts[rng.choice(neighbours)] += 1
    return counts


def _empty_folder(folder: Path, needed_bytes: int) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Simulate into a new one.")
    existing = nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"{folder} cannot be made: {existing} is a file. Choose another folder.")
    if needed_bytes > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{folder}: the cohort needs {show_bytes(needed_bytes)}, and {show_bytes(free)} are "
            "free. Ask for fewer patients or hours."
        )
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _write_labels(path: Path, rows: list[tuple[object, ...]]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        header = ("file", "patient", "session", "onset", "duration")
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _check_whole(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, Integral) or not least <= value <= most:
        raise InputError(f"`{name}` must be a whole number from {least} to {most}, not {value!r}.")
