"""A recording's samples as pairs in microvolts, read from files that must not change meanwhile."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eegclf._core.arrays import Reals
from eegclf._core.versions import FileChangedError, Stamp, current_digest
from eegclf.errors import InputError
from eegclf.recordings._formats._edf import EdfDecoder
from eegclf.recordings._header import Header, reading
from eegclf.recordings._identity import Identity
from eegclf.recordings._montage import Derivation, Montage, derive, stored_channels

# Samples of all channels that are decoded at once.
_DECODED_SAMPLES = 2**21

# glibc keeps freed memory up to twice the largest array freed so far, if that was under 32 MB (see
# mallopt(3)). Without this one, which is never touched, each block of samples would go back to the
# system and be faulted in again, at up to a tenth of a detection's time.
np.empty(31 * 2**20, np.uint8)


@dataclass(frozen=True)
class Continuation:
    """How a file's signal goes on in a stay.

    `lead` samples precede it, and the first segments of `following` give up to `seconds` more.
    """

    lead: int = 0
    following: tuple[SampleReader, ...] = ()
    seconds: float = 0.0

    def length(self, sfreq: float) -> int:
        """The samples that follow, at this rate."""
        recorded = sum(reader.header.segments[0].length for reader in self.following)
        return round(min(recorded, self.seconds) * sfreq)

    def read(self, pairs: Sequence[str], sfreq: float) -> NDArray[np.float32]:
        """Those samples in µV: (n_pairs, length). A pair that a file lacks is NaN there."""
        parts, left = [], self.seconds
        for rate, readers in groupby(self.following, lambda reader: reader.sfreq):
            pieces = []
            for reader in readers:
                n_times = min(int(reader.bounds[0, 1]), max(round(left * rate), 1))
                pieces.append(np.full((len(pairs), n_times), np.nan, np.float32))
                if shared := [pair for pair in pairs if pair in reader.montage.derivations]:
                    pieces[-1][[*map(pairs.index, shared)]] = reader.read(0, n_times, shared)
                left -= n_times / rate
            parts.append(_at_rate(np.hstack(pieces), rate, sfreq))
        joined = np.hstack(parts)[:, : self.length(sfreq)]
        return np.pad(joined, [(0, 0), (0, self.length(sfreq) - joined.shape[1])], mode="edge")


def _at_rate(samples: NDArray[np.float32], sfreq: float, to: float) -> NDArray[np.float32]:
    if sfreq == to:
        return samples
    from scipy.signal import resample_poly

    ratio, offset = Fraction(to / sfreq).limit_denominator(1000), samples[:, :1]
    varying = resample_poly(samples - offset, *ratio.as_integer_ratio(), axis=1, padtype="edge")
    return np.asarray(varying + offset, np.float32)


def nearest_sample(positions: ArrayLike) -> NDArray[np.int64]:
    """Whole positions. One midway between two goes the same way whatever its rounding error."""
    return np.asarray(np.rint(np.round(np.asarray(positions), 4)), np.int64)


@dataclass(frozen=True)
class SampleReader:
    """A recording's samples by position, which counts stored samples and so skips gaps."""

    name: str
    header: Header
    montage: Montage
    scales: Mapping[int, float]  # µV per stored unit, for each stored channel that is used.
    identity: Identity
    stamps: Mapping[Path, Stamp] = field(compare=False)  # Of the files, when they were opened.
    digests: Mapping[Path, str] = field(default_factory=dict, compare=False)  # Once `pinned`.
    continuation: Continuation = Continuation()

    @property
    def sfreq(self) -> float:
        """The sampling rate in Hz."""
        return self.montage.sfreq

    @property
    def resamples(self) -> bool:
        """Whether some of its channels are stored at another rate."""
        return any(self.header.channels[index].sfreq != self.sfreq for index in self.scales)

    @cached_property
    def onsets(self) -> NDArray[np.float64]:
        """Each segment's start in seconds: (n_segments,)."""
        return np.array([segment.start for segment in self.header.segments])

    @cached_property
    def bounds(self) -> NDArray[np.int64]:
        """Each segment's first position and the one after its last: (n_segments, 2)."""
        seconds = [(s.stored_before, s.stored_before + s.length) for s in self.header.segments]
        return np.asarray(np.rint(np.array(seconds) * self.sfreq), dtype=np.int64)

    def select(self, pairs: Sequence[str] | None) -> list[Derivation]:
        """The derivations of these pairs, in their order; all for None."""
        known = self.montage.derivations
        if pairs is None:
            return list(known.values())
        missing = [pair for pair in pairs if pair not in known]
        if missing or len(pairs) == 0:
            cause = f"cannot give {', '.join(missing)}" if missing else "no pairs were asked for"
            raise InputError(f"{self.name}: {cause}. It has {', '.join(known)}.")
        return [known[pair] for pair in pairs]

    def locate(self, starts: ArrayLike, n_times: int) -> NDArray[np.int64]:
        """The position of each start, in seconds, that has `n_times` contiguous samples: (n,)."""
        times = np.nan_to_num(np.asarray(starts, np.float64), nan=-1, posinf=-1, neginf=-1).ravel()
        which = np.maximum(self.onsets.searchsorted(times + 0.5 / self.sfreq, side="right") - 1, 0)
        first, stop = self.bounds[which].T
        stop = stop + self.continuation.length(self.sfreq) * (which == len(self.onsets) - 1)
        offsets = (times - self.onsets[which]) * self.sfreq
        lead = self.continuation.lead * (which == 0)
        positions = first + nearest_sample(offsets + lead) - lead
        # Rounding both the start and the length can overshoot the segment by a sample.
        room = stop - first - n_times
        inside = (positions >= first) & (offsets < room + 1) & (room >= 0)
        if not inside.all():
            start = times[~inside][0]
            raise InputError(
                f"{self.name}: {start:.10g} s to {start + n_times / self.sfreq:.10g} s is not "
                "inside one recorded segment. The recording's `segments` list them."
            )
        return np.asarray(np.minimum(positions, stop - n_times), dtype=np.int64)

    def read(self, first: int, stop: int, pairs: Sequence[str] | None) -> NDArray[np.float32]:
        """Positions `first` to `stop` in µV: (n_pairs, stop - first)."""
        derivations, end = self.select(pairs), int(self.bounds[-1, 1])
        out = np.empty((len(derivations), stop - first), dtype=np.float32)
        own = out[:, : max(end - first, 0)]
        length = max(_DECODED_SAMPLES // len(stored_channels(derivations)), 1)
        try:
            for done in range(0, own.shape[1], length):
                self.read_into(own[:, done : done + length], first + done, derivations)
        finally:  # A change is the likelier cause of any failure to read.
            self._check_files()
        if stop > end:
            beyond = self.continuation.read(list(pairs or self.montage.derivations), self.sfreq)
            out[:, own.shape[1] :] = beyond[:, max(first - end, 0) : stop - end]
        return out

    def read_into(
        self, out: NDArray[np.float32], first: int, derivations: Sequence[Derivation]
    ) -> dict[int, Reals]:
        """Fill `out`, (n_pairs, n_times), from `first` on. Returns the stored channels in µV."""
        used = stored_channels(derivations)
        with reading(self.name):
            decoded = self.header.decoder.decode(used, self.sfreq, first, first + out.shape[1])
            rows = dict(zip(used, decoded, strict=True))
            for index, row in rows.items():
                if self.scales[index] != 1.0:
                    row *= self.scales[index]
            derive(rows, derivations, out)
        return rows

    def pinned(self, digest_of: Callable[[Path], str]) -> SampleReader:
        """With a digest of each file, which must then keep every byte: a cache relies on that."""
        digests = {}
        for path, stamp in self.stamps.items():
            digests[path] = digest_of(path)
            if not stamp.holds_for(path):
                raise FileChangedError.of(path)
        return replace(self, digests=digests)

    def between(self, before: SampleReader | None, after: SampleReader | None) -> SampleReader:
        """With the files that touch it, if it has channels to resample, as only EDF can."""
        decoder = self.header.decoder
        if not self.resamples or not isinstance(decoder, EdfDecoder):
            return self
        earlier, later = (
            one.header.decoder if one and isinstance(one.header.decoder, EdfDecoder) else None
            for one in (before, after)
        )
        decoder = replace(decoder, before=earlier, after=later)
        return replace(self, header=replace(self.header, decoder=decoder))

    def _check_files(self) -> None:
        """Raise unless what was opened is still there. Unless it is `pinned`, it may have grown."""
        for path, stamp in self.stamps.items():
            if stamp.holds_for(path):
                continue
            if self.digests:
                changed = current_digest(path) != self.digests[path]
            else:
                changed = self.identity.compare(self.header.files) == "another"
            if changed:
                raise FileChangedError.of(path)
