"""Cutting samples into windows as they arrive."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from eegclf._core.arrays import Floats
from eegclf.recordings._samples import nearest_sample
from eegclf.windows._cutting import BLOCK_SAMPLES, Windows, n_windows
from eegclf.windows._overlap import windows_at


@dataclass
class Cutter:
    """The windows of one gapless segment, just as those of a file, however its samples come.

    It holds only the samples that a later window needs, and those of `lookback` seconds before.
    """

    sfreq: float
    window: float
    step: float
    lookback: float
    onset: float = 0.0  # The segment's start, in seconds.
    received: int = 0  # Samples.
    cut: int = 0  # Windows.
    held: list[NDArray[np.float32]] = field(default_factory=list)  # The latest samples.

    @property
    def end(self) -> float:
        """The time up to which it has samples."""
        return round(self.onset + self.received / self.sfreq, 9)

    def push(self, samples: NDArray[np.float32]) -> Iterator[tuple[Floats, Windows]]:
        """Blocks of the windows that these (n_pairs, n_times) complete, with their starts."""
        self.held.append(samples)
        self.received += samples.shape[1]
        return self._windows(spare=0)

    def finish(self) -> Iterator[tuple[Floats, Windows]]:
        """The segment's last window, if rounding has put its end one sample too late."""
        return self._windows(spare=1)

    def past(self, start: float) -> Windows:
        """The window that starts up to `lookback` before one of the block that was just given."""
        [samples], n_times = self.held, round(self.window * self.sfreq)
        [first] = nearest_sample(np.array([start - self.onset]) * self.sfreq)
        at = min(first, self.received - n_times) - (self.received - samples.shape[1])
        return samples[:, at : at + n_times]

    def _windows(self, spare: int) -> Iterator[tuple[Floats, Windows]]:
        n_times = round(self.window * self.sfreq)
        due = n_windows(self.received / self.sfreq, self.window, self.step)
        if due == self.cut or self.received < n_times:
            return
        seconds = self.step * np.arange(self.cut, due + 1)
        firsts = nearest_sample(seconds * self.sfreq)
        ready = int(np.count_nonzero(firsts[:-1] + n_times <= self.received + spare))
        samples = np.hstack(self.held)
        behind = self.received - samples.shape[1]
        places = np.minimum(firsts, self.received - n_times) - behind
        self.cut += ready
        self.held = [samples]
        size = max(BLOCK_SAMPLES // (len(samples) * n_times), 1)
        for first in range(0, ready, size):
            block = slice(first, min(first + size, ready))
            starts = (self.onset + seconds[block]).round(9)
            yield starts, windows_at(samples, places[block], n_times)
        needed = firsts[ready] - round(self.lookback * self.sfreq) - 2
        kept = samples[:, max(needed - behind, 0) :]
        self.held = [kept.copy() if 2 * kept.size < samples.size else kept]  # A view holds it all.
