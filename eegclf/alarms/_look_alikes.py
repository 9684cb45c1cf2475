"""The search for look-alikes in a detection's recordings, whose band levels are cached."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf import __version__
from eegclf._core.arrays import Floats
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress, some
from eegclf.alarms._reviewed_stays import File
from eegclf.errors import InputError
from eegclf.features._cache import FeatureCache
from eegclf.recordings import Recording
from eegclf.similarity._levels import EDGES, EPOCH_S, epoch_levels
from eegclf.similarity._search import SHORTEST_QUERY_S, Piece, search
from eegclf.windows import window_starts

_CHUNK_S = 3600.0
_BETWEEN_STAYS_S = 3600.0


def look_alikes(
    stays: Sequence[Sequence[File]], name: str, start: float, end: float, progress: Progress
) -> pd.DataFrame:
    """`Detections.similar`, from the stays of the patient who has the file `name`."""
    zeros: dict[File, float] = {}
    later = 0.0
    for stay in stays:
        zeros |= {file: later + file.detection.offset for file in stay}
        last = zeros[stay[-1]] + stay[-1].detection.duration
        for file in stay:
            if file.name == name:
                _check_query(home := file, start, end, last - zeros[file])
        later = last + _BETWEEN_STAYS_S
    pieces = _pieces(zeros, home, progress)
    hits = search(pieces, zeros[home] + start, zeros[home] + end)
    if hits is None:
        raise InputError(
            f"{name} has no usable EEG from {start:g} to {end:g} s: it is a gap, or flat, clipped "
            "or noise, or too brief between those and the ends. Choose another stretch."
        )
    table = pd.DataFrame(hits, columns=["start", "end", "likeness"], dtype=float)
    starts, names = np.array([*zeros.values()]), [file.name for file in zeros]
    homes = np.searchsorted(starts, table["start"] + 1e-6) - 1
    table[["start", "end"]] = table[["start", "end"]].sub(starts[homes], axis=0).round(6)
    table.insert(0, "file", [names[home] for home in homes])
    return table


def _check_query(file: File, start: float, end: float, last: float) -> None:
    if not all(isinstance(time, Real) and np.isfinite(float(time)) for time in (start, end)):
        raise InputError(f"start and end are seconds of {file.name}, not {start!r} and {end!r}.")
    if not 0 <= start < file.detection.duration or end > last + 1e-6:
        raise InputError(
            f"{start:g} to {end:g} s is outside {file.name}, which is "
            f"{file.detection.duration:g} s long. Give seconds from its start."
        )
    if end - start < SHORTEST_QUERY_S - 1e-5:
        raise InputError(
            f"{start:g} to {end:g} s of {file.name} is too short to search for. Give at least "
            f"{SHORTEST_QUERY_S:g} s."
        )


def _pieces(zeros: dict[File, float], home: File, progress: Progress) -> list[Piece]:
    cache, pieces, lacking = FeatureCache.from_environment(), [], []
    chunks = {file: list(_chunks(file)) for file in zeros}
    new = [key for own in chunks.values() for key, _ in own if key not in cache]
    done = 0
    for file, own in chunks.items():
        windows = file.detection.windows.dropna(subset="score")
        middles = windows["start"].to_numpy(float) + file.detection.window / 2
        try:
            _check_not_replaced(file)
            for key, starts in own:
                if key in new:
                    progress("Reading the EEG for look-alikes", done, len(new))
                    done += 1
                [pairs] = cache.get(f"{key}-pairs", 1, partial(_pairs, file))
                levels = cache.get(key, len(starts), partial(_levels, file, starts))
                scores = (
                    np.interp(starts, middles, windows["score"]) if len(windows) else 0 * starts
                )
                pieces.append(Piece(zeros[file] + starts, levels, (*pairs.split("\n"),), scores))
        except InputError:
            if file is home:
                raise
            lacking.append(file.name)
    if new:
        progress("Reading the EEG for look-alikes", len(new), len(new))
        cache.trim()
    if lacking:
        text = f"Not searched, since they are gone or have changed: {some(lacking)}."
        warnings.warn(text, stacklevel=4)
    return pieces


def _chunks(file: File) -> Iterator[tuple[str, Floats]]:
    """The epochs of each hour of a file, under a key.

    An hour's scores stand for its samples, so all but the last hour keep their keys as it grows.
    """
    own = file.detection
    starts = window_starts(own.segments or [(0.0, own.duration)], window=EPOCH_S, step=EPOCH_S)
    scored, scores = own.windows["start"].to_numpy(float), own.windows["score"].to_numpy(float)
    hours = starts // _CHUNK_S
    shared = fingerprint(__version__, EDGES, own.path, own.start, file.options)
    for hour in np.unique(hours):
        last = file.identity if hour == hours[-1] else None
        key = fingerprint(shared, last, starts[hours == hour], scores[scored // _CHUNK_S == hour])
        yield key, starts[hours == hour]


def _recording(file: File) -> Recording:
    if file.recording is None:
        raise InputError(
            f"{file.detection.path or file.name} is gone, or is no longer the recording that was "
            "scored. Put it back. If it has moved, run `eegclf review FOLDER --data DIR` once; if "
            "it has changed, repeat `eegclf detect`."
        )
    return file.recording


def _check_not_replaced(file: File) -> None:
    """The cache may stand in for a file that is gone, but not for one that now holds other EEG."""
    found = {file.identity.compare([path]) for path in file.places if path.is_file()}
    if found == {"another"}:
        _recording(file)  # Which also knows recordings of several files, but is slower.


def _pairs(file: File) -> list[NDArray[np.str_]]:
    return [np.array(["\n".join(_recording(file).pairs)])]


def _levels(file: File, starts: Floats) -> Iterator[NDArray[np.float16]]:
    return (block.astype(np.float16) for block in epoch_levels(_recording(file), starts))
