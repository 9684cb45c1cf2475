"""A patient's alarms in groups that look alike.

Each alarm in turn joins the nearest group or starts one, so later alarms move no earlier one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eegclf._core.arrays import Flags, Floats
from eegclf.similarity._look import COMMON_SHARE, Look, as_rows

# Distances are in decades of power. These say how much of that a unit of score is worth, and a
# factor e in length: a brief, weak alarm is no seizure's like merely for being on the same pairs.
_PER_SCORE, _PER_LENGTH = 0.35, 0.4
# A group's radius falls from the first to the second over these strengths. What the classifier
# itself takes for calm EEG is grouped coarsely, and what may be a seizure finely.
_STRENGTHS, _RADII = (-0.5, 0.5), (0.65, 0.34)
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


def find_groups(alarms: Sequence[Sketch]) -> list[tuple[list[int], int]]:
    """Each group's members and its typical one, as positions among alarms in order of time."""
    pairs = list(dict.fromkeys(pair for alarm in alarms for pair, _ in alarm.look))
    levels = _levels(alarms, pairs)
    strengths = np.nan_to_num([alarm.strength for alarm in alarms])
    points = _points(strengths, np.array([alarm.seconds for alarm in alarms]), levels)
    kinds, leanings = np.array([alarm.kind for alarm in alarms]), _leanings(levels, pairs)
    radii, known = np.interp(strengths, _STRENGTHS, _RADII), np.isfinite(points)
    # Of each group: its kind, where any member leans, and the sums that give its centre.
    kind, leant = np.empty_like(kinds), np.zeros_like(leanings)
    sums, counts, centres = np.zeros_like(points), np.zeros_like(points), points.copy()
    members: list[list[int]] = []
    for number, point in enumerate(points):
        distances = _distances(centres[: (n := len(members))], point)
        opposed = ((leant[:n] & leanings[number, ::-1]).sum(axis=2) >= _LEANING_PAIRS).any((1, 2))
        distances[opposed | (kind[:n] != kinds[number])] = np.inf
        home = int(np.append(distances, radii[number]).argmin())
        members += [[]] * (home == n)
        members[home].append(number)
        kind[home], leant[home] = kinds[number], leant[home] | leanings[number]
        np.add(sums[home], point, out=sums[home], where=known[number])
        counts[home] += known[number]
        centres[home] = sums[home] / np.where(counts[home], counts[home], np.nan)
    return [
        (own, own[_distances(points[own], centres[n]).argmin()]) for n, own in enumerate(members)
    ]


def _levels(alarms: Sequence[Sketch], pairs: list[str]) -> Floats:
    """(n_alarms, n_pairs, n_bands), with NaN for a pair that an alarm lacks."""
    lacking = [np.nan] * max((len(alarm.look[0][1]) for alarm in alarms if alarm.look), default=1)
    looks = (dict(alarm.look) for alarm in alarms)
    levels = [[look.get(pair, lacking) for pair in pairs] for look in looks]
    return np.reshape(levels, (len(alarms), len(pairs), len(lacking)))


def _leanings(levels: Floats, pairs: list[str]) -> Flags:
    """(n_alarms, 2, n_pairs, n_bands): where a left pair is louder than its image, and quieter."""
    images = (pair.translate(_TO_THE_RIGHT) for pair in pairs)
    places = [pairs.index(image) if image in pairs else own for own, image in enumerate(images)]
    excess = levels - levels[:, places]
    return np.stack([excess > _LEANS_FROM, excess < -_LEANS_FROM], axis=1)


def _points(strengths: Floats, seconds: Floats, levels: Floats) -> Floats:
    """Each alarm's strength and length, and then its levels."""
    common = _mean(levels, axis=1)
    # Loudness counts for less again, since it is also in the strength.
    rows = as_rows(levels, common + COMMON_SHARE * common.mean(axis=1, keepdims=True))
    return np.column_stack([_PER_SCORE * strengths, _PER_LENGTH * np.log(seconds), rows])


def _distances(points: Floats, point: Floats) -> Floats:
    """Infinite between those that share no pair."""
    squares = np.square(points - point)
    distances: Floats = np.sqrt(squares[:, :2].sum(axis=1) + _mean(squares[:, 2:], axis=1))
    return np.where(np.isnan(distances), np.inf, distances)


def _mean(values: Floats, axis: int) -> Floats:
    """As np.nanmean, which warns where all are NaN."""
    counts = (known := values == values).sum(axis)
    mean: Floats = values.sum(axis, where=known) / np.where(counts, counts, np.nan)
    return mean
