"""A patient's alarms in groups that look alike.

Each alarm in turn joins the nearest group or starts one, so later alarms move no earlier one.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from eegclf.windows._table import Flags, Floats

Look = tuple[tuple[str, tuple[float, ...]], ...]
"""Each pair's mean band levels about an alarm's peak. It is empty if that could not be read."""

COMMON_SHARE = 0.5
"""Where a pattern lies counts for more than how loud all pairs are."""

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
    n_bands = max((len(alarm.look[0][1]) for alarm in alarms if alarm.look), default=1)
    points = np.array([_point(alarm, pairs, n_bands) for alarm in alarms])
    kinds, centres = np.array([alarm.kind for alarm in alarms]), np.empty_like(points)
    leanings = np.array([_leaning(alarm, pairs, n_bands) for alarm in alarms])
    leant = np.zeros_like(leanings)  # Where any member of a group does.
    members: list[list[int]] = []
    for number, point in enumerate(points):
        distances = _distances(centres[: len(members)], point)
        distances[kinds[[own[0] for own in members]] != kinds[number]] = np.inf
        opposed = (leant[: len(members)] & leanings[number, ::-1]).sum(axis=2)
        distances[(opposed >= _LEANING_PAIRS).any(axis=(1, 2))] = np.inf
        radius = np.interp(np.nan_to_num(alarms[number].strength), _STRENGTHS, _RADII)
        home = int(np.append(distances, radius).argmin())
        members += [[]] * (home == len(members))
        members[home].append(number)
        leant[home] |= leanings[number]
        centres[home] = _mean(points[members[home]], axis=0)
    return [
        (own, own[_distances(points[own], centres[n]).argmin()]) for n, own in enumerate(members)
    ]


def _levels(alarm: Sketch, pairs: list[str], n_bands: int) -> Floats:
    """(n_pairs, n_bands), with NaN for a pair that the alarm lacks."""
    known = dict(alarm.look)
    return np.reshape([known.get(pair, [np.nan] * n_bands) for pair in pairs], (-1, n_bands))


def _leaning(alarm: Sketch, pairs: list[str], n_bands: int) -> Flags:
    """(2, n_pairs, n_bands): where a left pair is louder than its mirror image, and quieter."""
    images = [pair.translate(_TO_THE_RIGHT) for pair in pairs]
    excess = _levels(alarm, pairs, n_bands) - _levels(alarm, images, n_bands)
    return np.array([excess > _LEANS_FROM, excess < -_LEANS_FROM])


def _point(alarm: Sketch, pairs: list[str], n_bands: int) -> Floats:
    """The alarm's strength and length, and then its levels."""
    levels = _levels(alarm, pairs, n_bands)
    common = _mean(levels, axis=0)
    # Loudness counts for less again, since it is also in the strength.
    levels = levels - (1 - COMMON_SHARE) * (common + COMMON_SHARE * common.mean())
    strength = _PER_SCORE * np.nan_to_num(alarm.strength)
    return np.append([strength, _PER_LENGTH * log(alarm.seconds)], levels)


def _distances(points: Floats, point: Floats) -> Floats:
    """Infinite between those that share no pair."""
    squares = np.square(points - point)
    distances: Floats = np.sqrt(squares[:, :2].sum(axis=1) + _mean(squares[:, 2:], axis=1))
    return np.where(np.isnan(distances), np.inf, distances)


def _mean(values: Floats, axis: int) -> Floats:
    """As np.nanmean, which warns where all are NaN."""
    with np.errstate(invalid="ignore"):
        mean: Floats = np.nansum(values, axis) / np.isfinite(values).sum(axis)
    return mean
