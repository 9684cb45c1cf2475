"""A patient's alarms in groups that look alike.

Each alarm in turn joins the nearest group or starts one, so later alarms move no earlier one.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from eegclf._core.arrays import Floats
from eegclf.similarity._look import COMMON_SHARE, Look, as_rows

# Distances are in decades of power. These say how much of that a step in strength is worth, and a
# factor e in length: a brief, weak alarm is no seizure's like merely for being on the same pairs.
_PER_STRENGTH, _PER_LENGTH = 0.7, 0.6
# A person's seizures vary in both. So high strengths count by their ratio, and lengths up to this.
_SUSTAINED_S = 30.0
# A group's radius falls from the first to the second over these strengths. What the classifier
# itself takes for calm EEG is grouped coarsely, and what may be a seizure finely.
_STRENGTHS, _RADII = (-0.5, 0.5), (0.65, 0.4)
# A focal pattern is near its own mirror image, since most pairs show neither. So no group holds
# alarms that lean to opposite sides: by so many decades, on so many pairs in the same band.
_LEANS_FROM, _LEANING_PAIRS = 0.4, 2
_TO_THE_RIGHT = str.maketrans("1357", "2468")


class Sketch(NamedTuple):
    """What an alarm is grouped by."""

    kind: str
    strength: float
    seconds: float
    look: Look


@np.errstate(invalid="ignore")  # What shares no pair is NaN apart, and so never near.
def find_groups(alarms: Sequence[Sketch]) -> list[list[int]]:
    """Each group's members, as positions among alarms in order of time."""
    pairs, levels = _levels([alarm.look for alarm in alarms])
    strengths = np.nan_to_num([alarm.strength for alarm in alarms])
    points = _points(strengths, np.array([alarm.seconds for alarm in alarms]), levels)
    radii, leanings = np.interp(strengths, _STRENGTHS, _RADII), _leanings(levels, pairs)
    # Of each group: its centre, how many members have each value, and where any of them leans.
    centres, counts, leant = np.zeros_like(points), np.zeros_like(points), np.zeros_like(leanings)
    groups: list[list[int]] = []
    each = zip(np.nan_to_num(points), np.isfinite(points) * 1.0, leanings, radii, strict=True)
    for number, (point, known, leaning, radius) in enumerate(each):
        home = n = len(groups)
        squares, shared = np.square(point - centres[:n]), np.minimum(counts[:n, 2:], known[2:])
        of_levels = np.vecdot(squares[:, 2:], shared) / shared.dot(known[2:])
        distances = np.sqrt(squares[:, 0] + squares[:, 1] + of_levels)
        for near in distances.argsort(kind="stable").tolist():
            if not distances[near] <= radius:
                break
            opposed = max(np.vecdot(leant[near], leaning[::-1]).flat) >= _LEANING_PAIRS
            if not opposed and alarms[groups[near][0]].kind == alarms[number].kind:
                home = near
                break
        groups += [[]] * (home == n)
        groups[home].append(number)
        centre, count, leans = centres[home], counts[home], leant[home]
        count += known
        centre += known * (point - centre) / np.maximum(count, 1)
        np.maximum(leans, leaning, out=leans)
    return groups


def _levels(looks: Sequence[Look]) -> tuple[list[str], Floats]:
    """All pairs, and their levels: (n_alarms, n_pairs, n_bands), NaN where an alarm lacks one."""
    seen = {number: look.levels() for number, look in enumerate(looks) if look.pairs}
    montages = dict.fromkeys(look.pairs for look in looks)
    pairs = list(dict.fromkeys(chain.from_iterable(montages)))
    places = {own: np.array([*map(pairs.index, own)]) for own in montages}
    n_bands = max((own.shape[1] for own in seen.values()), default=1)
    levels = np.full((len(looks), len(pairs), n_bands), np.nan)
    for number, own in seen.items():
        levels[number, places[looks[number].pairs]] = own
    return pairs, levels


def _leanings(levels: Floats, pairs: list[str]) -> Floats:
    """(n_alarms, 2, n_bands, n_pairs): where a left pair is louder than its image, and quieter."""
    images = (pair.translate(_TO_THE_RIGHT) for pair in pairs)
    places = [pairs.index(image) if image in pairs else own for own, image in enumerate(images)]
    excess = (levels - levels[:, places]).mT
    return np.stack([excess > _LEANS_FROM, excess < -_LEANS_FROM], axis=1, dtype=float)


def _points(strengths: Floats, seconds: Floats, levels: Floats) -> Floats:
    """Each alarm's strength and length, and then its levels."""
    common = np.nansum(levels, axis=1) / np.isfinite(levels).sum(axis=1)
    # Loudness counts for less again, since it is also in the strength.
    rows = as_rows(levels, common + COMMON_SHARE * common.mean(axis=1, keepdims=True))
    lengths = np.log(np.minimum(seconds, _SUSTAINED_S))
    return np.column_stack([_PER_STRENGTH * np.arcsinh(strengths), _PER_LENGTH * lengths, rows])
