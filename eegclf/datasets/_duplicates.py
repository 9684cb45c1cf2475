"""The same EEG in two files, whatever their names, formats or gains.

The recordings of one rate start as one group, which is split by each further stretch of their
signal. A recording is read only until it differs from all others: mostly for two seconds, or to the
end of a flat line or calibration signal that it shares. A copy that was cut short is found; one
that was resampled, or that starts at another moment, is not.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray

from eegclf._core.messages import Progress, silent
from eegclf.errors import InputError
from eegclf.recordings import Recording

_FIRST_STRETCH_S = 2
_STRETCH_SAMPLES = 2**19
# Between unit vectors, for a correlation of 0.99. It leaves room for another format's rounding.
_SAME_SHAPE = math.sqrt(2 * (1 - 0.99))
# RMS. Two files that each round their electrodes to whole microvolts differ by 0.6.
_ROUNDING_UV = 1.0
# RMS. Less than any amplifier's noise: what one format keeps of it, another rounds away.
_FLAT_UV = 0.005
# A stretch is kept as this many random sums, which preserve distances to about 5%.
_SKETCH = 256
# The first few sums hold a quarter of a distance, so half of it is a safe radius among them.
_INDEXED = 16


@dataclass(frozen=True)
class _Member:
    """A recording, its position, and its whole seconds: bit n is set if second n was recorded."""

    position: int
    recording: Recording
    seconds: int


@dataclass(frozen=True)
class _Group:
    """Recordings, the longest first, that agree in the seconds whose bits are set in `compared`."""

    members: list[_Member]
    compared: int = 0
    all_flat: bool = True


def find_duplicates(
    recordings: Sequence[Recording], *, progress: Progress = silent
) -> dict[int, int]:
    """For each recording that repeats another, its position and that of the one to keep."""
    by_rate = defaultdict(list)
    for position, recording in sorted(enumerate(recordings), key=lambda item: -item[1].duration):
        member = _Member(position, recording, _whole_seconds(recording))
        by_rate[round(recording.sfreq, 2)].append(member)
    groups = [_Group(members) for members in by_rate.values()]
    copies, done = dict[int, int](), 0
    while groups:
        group, parts = groups.pop(), []
        if len(group.members) > 1 and (span := _next_seconds(group)):
            parts = list(_split_by_signal(group, span))
        elif len(group.members) > 1:
            found, parts = _split_by_extent(group)
            copies |= dict.fromkeys(found, group.members[0].position)
        groups += parts
        done += len(group.members) - sum(len(part.members) for part in parts)
        progress("Looking for repeated recordings", done, len(recordings))
    return dict(sorted(copies.items()))


def _whole_seconds(recording: Recording) -> int:
    # A segment's last second is left out, since formats pad it in their own ways.
    spans = (range(math.ceil(first), math.ceil(last) - 1) for first, last in recording.segments)
    return reduce(or_, map(_bits, spans))


def _bits(span: range) -> int:
    return ((1 << len(span)) - 1) << span.start


def _lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _next_seconds(group: _Group) -> range:
    """The first seconds that all have and that are yet to be compared; more with every step."""
    left = reduce(and_, (member.seconds for member in group.members)) & ~group.compared
    if not left:
        return range(0)
    start, first = _lowest_bit(left), group.members[0].recording
    most = max(int(_STRETCH_SAMPLES / (len(first.pairs) * first.sfreq)), 1)
    wanted = max(group.compared.bit_count(), _FIRST_STRETCH_S)
    return range(start, start + min(_lowest_bit(~(left >> start)), wanted, most))


def _split_by_extent(group: _Group) -> tuple[list[int], list[_Group]]:
    """Once no shared second is left: the positions of the copies, and the groups that go on."""
    first, *others = group.members
    settled = {m.position for m in others if not m.seconds & first.seconds & ~group.compared}
    if group.all_flat:
        # Flat lines prove nothing, and what is still unread may repeat another member.
        settled = {m.position for m in group.members if not m.seconds & ~group.compared}
    if settled:
        rest = [member for member in group.members if member.position not in settled]
        return [] if group.all_flat else sorted(settled), [replace(group, members=rest)]
    # Their gaps differ, so those that have the next second go on together.
    second = _lowest_bit(reduce(or_, (m.seconds for m in group.members)) & ~group.compared)
    sides = ([m for m in group.members if m.seconds >> second & 1 == has] for has in (0, 1))
    return [], [replace(group, members=side) for side in sides]


def _split_by_signal(group: _Group, span: range) -> Iterator[_Group]:
    """The groups that also agree in these seconds, on the channels that all have."""
    first = group.members[0].recording
    shared = set(first.pairs).intersection(*(member.recording.pairs for member in group.members))
    if not shared:
        by_channels = defaultdict(list)
        for member in group.members:
            by_channels[frozenset(member.recording.pairs)].append(member)
        yield from (replace(group, members=members) for members in by_channels.values())
        return
    width = int(len(span) * min(member.recording.sfreq for member in group.members))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(shared), width))
    flat, live, sketches, spreads = [], [], [], []
    for member in group.members:
        # An unreadable signal repeats nothing; whoever reads it next reports the fault.
        with suppress(InputError):
            signal = member.recording.read(span.start, span.stop, pairs=sorted(shared))
            centred = _centred(signal[:, :width])
            if (spread := float(centred.std())) < _FLAT_UV:
                flat.append(member)
                continue
            live.append(member)
            sketches.append(_sketch(centred * signs) / np.linalg.norm(centred))
            spreads.append(spread)
    compared = group.compared | _bits(span)
    yield _Group(flat, compared, group.all_flat)
    for rows in _alike(np.array(sketches), np.array(spreads)) if live else ():
        yield _Group([live[row] for row in rows], compared, all_flat=False)


def _centred(signal: NDArray[np.float32]) -> NDArray[np.float64]:
    finite = np.where(np.isfinite(signal), signal, 0).astype(np.float64)
    return np.asarray(finite - finite.mean(axis=1, keepdims=True))


def _sketch(signed: NDArray[np.float64]) -> NDArray[np.float64]:
    """Samples with random signs, summed into (`_SKETCH`,)."""
    padded = np.pad(signed.ravel(), (0, -signed.size % _SKETCH))
    return np.asarray(padded.reshape(-1, _SKETCH).sum(axis=0))


def _alike(sketches: NDArray[np.float64], spreads: NDArray[np.float64]) -> Iterator[list[int]]:
    """Sorted rows that are equal but for gain and rounding. `spreads` are each one's RMS in µV.

    Shape is not enough: hum or a test tone can dwarf the EEG in which two files differ.
    """
    allowed = np.minimum(_SAME_SHAPE, _ROUNDING_UV / spreads)
    from scipy.spatial import KDTree  # Here, so that reading a cohort does not wait for it.

    tree, free = KDTree(sketches[:, :_INDEXED]), np.ones(len(sketches), dtype=bool)
    # The weaker of two signals sets the allowance, so the weakest gathers its like first.
    for row in np.argsort(spreads, kind="stable"):
        if free[row]:
            near = np.sort(tree.query_ball_point(sketches[row, :_INDEXED], allowed[row] / 2))
            near = near[free[near]]
            near = near[np.linalg.norm(sketches[near] - sketches[row], axis=1) < allowed[row]]
            free[near] = False
            yield near.tolist()
