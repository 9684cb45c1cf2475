"""Whether a recording is the one that was seen before: the same, grown, or another."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

Sameness = Literal["same", "grown", "another"]

_PROBES, _PROBE_BYTES = 64, 4096
# EDF's main header, which an anonymiser edits and a recorder completes when it stops.
_SKIPPED_BYTES = 256
_SAME_LENGTH_S = 0.01


@dataclass(frozen=True)
class Identity:
    """What is kept of a recording, to know it again under any name and in any place.

    `digest` covers 64 pieces of the `size` bytes of the file that holds its samples. Older stored
    formats lack the size, or both; they are then compared on what they do hold.
    """

    duration: float
    start: datetime | None = None
    digest: str = ""
    size: int | None = None

    @classmethod
    def of(cls, files: Sequence[Path], duration: float, start: datetime | None) -> Self:
        """The identity of a recording that consists of `files`, as they are now."""
        if not files:
            return cls(duration, start)
        size = (path := _samples_file(files)).stat().st_size
        return cls(duration, start, _digest(path, size), size)

    def compare(
        self, files: Sequence[Path], duration: float = math.nan, start: datetime | None = None
    ) -> Sameness:
        """What the recording in `files` is to this one. Its times count only without a digest."""
        if not self.digest:
            same_length = abs(duration - self.duration) < _SAME_LENGTH_S
            return "same" if same_length and self.start in (None, start) else "another"
        now = (path := _samples_file(files)).stat().st_size
        then = self.size or now
        if now < then or _digest(path, then) != self.digest:
            return "another"
        return "same" if now == then else "grown"


def _samples_file(files: Sequence[Path]) -> Path:
    return max(files, key=lambda file: file.stat().st_size)


def _digest(path: Path, size: int) -> str:
    """The digest that the file had when it was `size` bytes long."""
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for probe in range(1, _PROBES + 1):
            at = file.seek(max(size * probe // _PROBES - _PROBE_BYTES, _SKIPPED_BYTES))
            digest.update(file.read(max(min(_PROBE_BYTES, size - at), 0)))
    return digest.hexdigest()[:32]
