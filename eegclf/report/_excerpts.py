"""The examples' EEG, packed for the page's trace viewer. `static/traces.js` unpacks it."""

import base64
import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from eegclf._core.arrays import Floats
from eegclf.results import Example

ExcerptKey = tuple[str, str, float, float]

_MOST_CHANNELS = 32
_MOST_HZ = 300
_COARSEST_UV = 1.0
_STEPS_IN_A_SWING = 32
_MOST_STEPS = 2**29


def excerpt_key(example: Example) -> ExcerptKey:
    """Examples of one window, under whatever model and scheme, share their EEG."""
    return example.dataset, example.file, example.start, example.trace_start


def pack_excerpts(examples: Iterable[Example], room: float) -> dict[ExcerptKey, dict[str, Any]]:
    """The distinct excerpts as JSON data, in their order, for as long as `room` bytes last."""
    packed: dict[ExcerptKey, dict[str, Any]] = {}
    for example in examples:
        if excerpt_key(example) in packed or not example.trace.size:
            continue
        excerpt = _pack(example)
        if (room := room - len(excerpt["samples"])) < 0:
            break
        packed[excerpt_key(example)] = excerpt
    return packed


def _pack(example: Example) -> dict[str, Any]:
    """`samples` holds the changes from sample to sample, in units of `step` µV, deflated.

    Each is 0 for a missing sample, 2n + 1 for a change of n >= 0, and -2n for one of n < 0. They
    are 32 bits wide and stored byte by byte, lowest first, so the high bytes cost next to nothing.
    """
    trace = np.where(np.isfinite(example.trace), example.trace, np.nan).astype(np.float64)
    factor = math.ceil(example.sfreq / _MOST_HZ)
    if factor > 1:
        from scipy.signal import resample_poly

        trace = resample_poly(_centred(trace), 1, factor, axis=1, padtype="edge")
    trace = _centred(trace)
    swings = np.abs(np.nan_to_num(trace)).mean(axis=1)
    shown = np.sort(np.argsort(-swings, kind="stable")[:_MOST_CHANNELS])
    step = min(float(np.median(swings[shown])) / _STEPS_IN_A_SWING, _COARSEST_UV) or _COARSEST_UV
    levels = np.nan_to_num(trace[shown] / step).clip(-_MOST_STEPS, _MOST_STEPS).round()
    # A missing sample stands at level 0, and the next change starts from there.
    changes = np.diff(levels.astype(np.int64), axis=1, prepend=0)
    codes = np.where(changes < 0, -2 * changes, 2 * changes + 1)
    codes[np.isnan(trace[shown])] = 0
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = codes.astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()
    return {
        "start": example.trace_start,
        "sfreq": example.sfreq / factor,
        "channels": [example.channels[index] for index in shown],
        "hidden": len(trace) - len(shown),
        "step": step,
        "samples": base64.b64encode(deflater.compress(planes) + deflater.flush()).decode("ascii"),
    }


def _centred(trace: Floats) -> Floats:
    known = np.count_nonzero(~np.isnan(trace), axis=1, keepdims=True)
    return np.asarray(trace - np.nansum(trace, axis=1, keepdims=True) / np.maximum(known, 1))
