"""What the search and the groups both compare: band levels, by where they lie on the head."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Reals

Look = tuple[tuple[str, tuple[float, ...]], ...]
"""Each pair's mean band levels about an alarm's peak. It is empty if that could not be read."""

COMMON_SHARE = 0.5
"""Where a pattern lies counts for more than how loud all pairs are."""


def as_rows(levels: Reals, common: Reals) -> NDArray[Any]:
    """Rows to take distances between, from (n, n_pairs, n_bands) and the pairs' (n, n_bands)."""
    rows: NDArray[Any] = levels - (1 - COMMON_SHARE) * common[:, np.newaxis]
    return np.reshape(rows, (len(rows), rows.shape[1] * rows.shape[2]))
