"""tslearn's DTW between (channels, times) series, put together from its parts.

Its `dtw` and `dtw_path` would first compile every kind of band, which takes ten seconds.
"""

from functools import cache

import numpy as np
from tslearn.metrics import dtw_accumulated_matrix, sakoe_chiba_mask
from tslearn.metrics.utils import _njit_compute_path

band = cache(sakoe_chiba_mask)


def costs(x, y, radius):
    x, y = (np.ascontiguousarray(series.T, np.float64) for series in (x, y))
    mask = np.full((len(x), len(y)), True) if radius is None else band(len(x), len(y), radius)
    return dtw_accumulated_matrix(x, y, mask)


def tslearn_path(x, y, radius):
    return _njit_compute_path.py_func(costs(x, y, radius))


def tslearn_dtw(x, y, radius, channels):
    pairs = [(x, y)] if channels == "dependent" else zip(x, y, strict=True)
    return np.sqrt(sum(costs(a, b, radius)[-1, -1] for a, b in pairs))
