"""Windows at another sampling rate."""

import numpy as np

from eegclf.windows._cutting import Windows


def resampled(X: Windows, sfreq: float, to: float | None, window: float) -> tuple[Windows, float]:
    """Windows of `window` s at the rate `to`, each from its own samples alone, and their rate."""
    if to is None or to == sfreq:
        return X, sfreq
    from scipy.signal import resample_poly

    # Without its offset, a window neither rings at its ends nor picks up the filter's ripple.
    offset = X.mean(axis=-1, keepdims=True)
    varying = resample_poly(X - offset, round(window * to), X.shape[-1], -1, padtype="antireflect")
    return np.asarray(varying + offset, dtype=np.float32), to
