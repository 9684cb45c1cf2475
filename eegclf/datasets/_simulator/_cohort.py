"""A cohort of simulated patients, written as EDF+ files with a label table."""

import math
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np

from eegclf._core.checks import check_count, check_number
from eegclf._core.files import PathLike, atomic_path, nearest_existing, require_empty
from eegclf._core.messages import Progress, show_bytes, silent
from eegclf.errors import InputError

_FEWEST_SEIZURES = 3
_LEAST_S_A_SEIZURE = 30
_MOST_HOURS = 10_000

# The files of a long recording follow each other at once. Short sessions lie further apart than
# the splits' guard band, which would otherwise leave nothing to train on.
_LONG_SESSION_S, _FILE_CHANGE_S, _BREAK_S = 1800, 10, 600


def simulate(
    out: PathLike,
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

    Parameters
    ----------
    out : path
        A new or empty folder.
    patients : int
        How many patients, up to 9999.
    hours : float
        Hours of EEG for each patient, from 0.025 to 10,000.
    seed : int, default=0
        The same seed and settings give the same files.
    seizures_per_hour : float, default=0.4
        Every patient has at least 3 seizures, or none if this is 0.
    session_hours : float, default=None
        The longest session. None is an hour, or a third of `hours` if that is less.
    sfreq : int, default=256
        The sampling rate in Hz, from 64 to 4096.
    progress : callable, optional
        Called with the task, the steps finished and the steps in all.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> folder = simulate("simulated", patients=1, hours=0.05)
    >>> sorted(path.name for path in folder.rglob("*.*"))
    ['labels.csv', 'sim01_01.edf', 'sim01_02.edf', 'sim01_03.edf']
    """
    # These bring in scipy.signal and edfio, which reading a cohort does not need.
    from eegclf.datasets._simulator._edf import edf_size, write_edf
    from eegclf.datasets._simulator._patient import draw_patient
    from eegclf.datasets._simulator._session import draw_session, render

    check_count("patients", patients, most=9999)
    check_count("seed", seed, least=0, most=2**64 - 1)
    check_count("sfreq", sfreq, least=64, most=4096)
    check_number("hours", hours)
    check_number("seizures_per_hour", seizures_per_hour, zero=True)
    lengths = _session_lengths(hours, session_hours)
    n_seizures = _seizure_count(seizures_per_hour, hours, lengths)
    folder, needed = Path(out), patients * edf_size(sum(lengths), sfreq)
    require_empty(folder)
    if needed > (free := shutil.disk_usage(nearest_existing(folder)).free):
        raise InputError(
            f"{folder}: the cohort needs {show_bytes(needed)}, and {show_bytes(free)} are free. "
            "Ask for fewer patients or hours."
        )
    pause_s = _FILE_CHANGE_S if lengths[0] >= _LONG_SESSION_S else _BREAK_S
    rows = ["file,patient,session,onset,duration\n"]
    progress("Simulating", 0, patients * len(lengths))
    for number in range(patients):
        name = f"sim{number + 1:02d}"
        traits_rng, counts_rng, *rngs = np.random.default_rng([number, seed]).spawn(
            2 + len(lengths)
        )
        patient, since_s = draw_patient(number, traits_rng), 0
        counts = _seizures_per_session(n_seizures, len(lengths), counts_rng)
        (folder / name).mkdir(parents=True)
        for index, (seconds, count, rng) in enumerate(zip(lengths, counts, rngs, strict=True), 1):
            session = draw_session(patient, since_s, seconds, count, rng)
            stem = f"{name}_{index:0{max(2, len(str(len(lengths))))}d}"
            file, start = f"{name}/{stem}.edf", patient.admitted + timedelta(seconds=since_s)
            blocks = render(patient, session, sfreq, rng)
            write_edf(
                folder / file, blocks, patient=name, start=start, seconds=seconds, sfreq=sfreq
            )
            marks = [f"{onset},{end - onset}" for onset, end in session.seizures]
            rows += [f"{file},{name},{stem},{mark}\n" for mark in marks or [","]]
            since_s += seconds + pause_s
            progress("Simulating", number * len(lengths) + index, patients * len(lengths))
    with atomic_path(folder / "labels.csv") as scratch:
        scratch.write_text("".join(rows), encoding="utf-8", newline="\n")
    return folder


def _session_lengths(hours: float, session_hours: float | None) -> list[int]:
    """Nearly equal lengths in seconds: whole tens, but for the last, so that no EEG is wasted."""
    least = _FEWEST_SEIZURES * _LEAST_S_A_SEIZURE / 3600
    if not least <= hours <= _MOST_HOURS:
        raise InputError(f"`hours=` must be between {least:g} and {_MOST_HOURS}, not {hours!r}.")
    if session_hours is None:
        n_sessions = max(_FEWEST_SEIZURES, math.ceil(hours))
    elif session_hours >= least:
        n_sessions = max(1, math.ceil(round(hours / session_hours, 9)))
    else:
        raise InputError(f"`session_hours=` must be at least {least:g}, not {session_hours!r}.")
    seconds = round(hours * 3600)
    edges = [10 * (seconds * index // n_sessions // 10) for index in range(n_sessions)]
    return [int(length) for length in np.diff([*edges, seconds])]


def _seizure_count(per_hour: float, hours: float, lengths: list[int]) -> int:
    count = max(_FEWEST_SEIZURES, round(per_hour * hours)) if per_hour else 0
    if math.ceil(count / len(lengths)) * _LEAST_S_A_SEIZURE > min(lengths):
        raise InputError(
            f"{count} seizures do not fit into {hours:g} h, since each needs "
            f"{_LEAST_S_A_SEIZURE} s of one session. Ask for fewer seizures or more hours."
        )
    return count


def _seizures_per_session(n_seizures: int, n_sessions: int, rng: np.random.Generator) -> list[int]:
    """Counts that are as even as possible, with the remainder spread from early to late."""
    each, spare = divmod(n_seizures, n_sessions)
    counts = [each] * n_sessions
    for neighbours in np.array_split(np.arange(n_sessions), spare) if spare else []:
        counts[rng.choice(neighbours)] += 1
    return counts
