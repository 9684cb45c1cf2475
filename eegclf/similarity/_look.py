"""What the search and the groups both compare: band levels, by where they lie on the head."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Floats, Reals

COMMON_SHARE = 0.5
"""Where a pattern lies counts for more than how loud all pairs are."""


class Look(NamedTuple):
    """Each pair's mean band levels about an alarm's peak; no pair's if that could not be read.

    A month has thousands, so the levels are one text, which costs little to load and hold.
    """

    pairs: tuple[str, ...] = ()
    hundredths: str = ""  # Of log10 µV², as hex digits of 16-bit numbers.

    @classmethod
    def of(cls, pairs: Iterable[str], levels: ArrayLike) -> "Look":
        """From levels in log10 µV²: (n_pairs, n_bands)."""
        return cls(tuple(pairs), np.rint(np.multiply(levels, 100)).astype("<i2").tobytes().hex())

    def levels(self) -> Floats:
        """In log10 µV²: (n_pairs, n_bands). It must have pairs."""
        numbers = np.frombuffer(bytes.fromhex(self.hundredths), "<i2")
        return np.asarray(numbers.reshape(len(self.pairs), -1) / 100)


def as_rows(levels: Reals, common: Reals) -> NDArray[Any]:
    """Rows to take distances between, from (n, n_pairs, n_bands) and the pairs' (n, n_bands)."""
    rows: NDArray[Any] = levels - (1 - COMMON_SHARE) * common[:, np.newaxis]
    return np.reshape(rows, (len(rows), rows.shape[1] * rows.shape[2]))
