"""Comparing channels over the scalp: which to trust, their quantiles, the two sides, and a map."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from eegclf._core.arrays import Flags, Singles
from eegclf.features._measures import SUSTAINED_BANDS, sustained_power
from eegclf.features._spectrum import PASSBAND, PASSBAND_FLOOR, Signal
from eegclf.recordings import PAIRS
from eegclf.recordings._montage import Derivation, bipolar_derivations, derive

# An electrode is in at most two pairs, while the brain's fields reach more. So a pair with
# 10 ** 0.45 = 2.8 times the power of the third loudest, over all bands, shows a bad contact.
_LOOSE_EXCESS = 0.45
_FEWEST_TO_COMPARE = 8
_LATERAL_ELECTRODE = re.compile(r"\b(fp|af|ft|fc|tp|cp|po|[ftcpo])([1-9]|10)\b")
# In log10 µV². However loud one pair is, it moves its place on the map by no more than this.
_LARGEST_EXCESS = 0.5
_TEMPORAL = np.array([any(digit in pair for digit in "78") for pair in PAIRS])
_PARASAGITTAL = np.array([any(digit in pair for digit in "34") for pair in PAIRS])
# The temporal and the parasagittal chain, front to back: (2, 4) places in `PAIRS` for each side.
_LEFT_CHAINS = np.array([[0, 1, 2, 3], [4, 5, 6, 7]])
_RIGHT_CHAINS = np.array([[12, 13, 14, 15], [8, 9, 10, 11]])
# The frontal pairs hold the eyes' artefacts.
_CHAIN_WEIGHTS = np.array([0.5, 1, 1, 1], np.float32)


def trusted_channels(signal: Signal, levels: Singles | None = None) -> Flags:
    """Channels that are neither flat nor on a loose electrode: (n_windows, n_channels).

    A window with no such channel trusts them all, so that there is always something to pool.
    `levels` stands in for `sustained_power`, for a stage that has its own.
    """
    trusted = signal.band_power(*PASSBAND) > 2 * PASSBAND_FLOOR
    if trusted.shape[1] >= _FEWEST_TO_COMPARE:
        loud = too_loud(sustained_power(signal) if levels is None else levels)
        trusted &= ~(loud & (trusted.sum(axis=1, keepdims=True) >= _FEWEST_TO_COMPARE))
    return trusted | ~trusted.any(axis=1, keepdims=True)


def too_loud(levels: Singles) -> Flags:
    """The channels far above the third loudest, from log levels: (n_windows, n_channels, bands)."""
    third = np.sort(levels, axis=1)[:, max(levels.shape[1] - 3, 0), np.newaxis]
    return np.asarray((levels - third).mean(axis=-1) > _LOOSE_EXCESS)


def pool(values: Singles, chosen: Flags, quantiles: Sequence[float]) -> Singles:
    """Quantiles over each window's chosen channels; 0 where it has none.

    (n_windows, n_channels, n_values) becomes (n_windows, n_quantiles, n_values).
    """
    count = chosen.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(chosen[..., np.newaxis], values, np.float32(np.inf)), axis=1)
    ordered[count[:, 0] == 0] = 0
    position = np.maximum(count - 1, 0) * np.asarray(quantiles)
    rows = np.arange(len(values))[:, np.newaxis]
    below, above = (ordered[rows, side(position).astype(np.intp)] for side in (np.floor, np.ceil))
    pooled: Singles = below + (above - below) * (position % 1).astype(np.float32)[..., np.newaxis]
    return pooled


def median(values: Singles, chosen: Flags) -> Singles:
    """(n_windows, n_channels, n_values) becomes (n_windows, n_values), as in `pool`."""
    rows, count = np.arange(len(values)), chosen.sum(axis=1)
    ordered = np.sort(np.where(chosen[..., np.newaxis], values, np.float32(np.inf)), axis=1)
    middle = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    middle[count == 0] = 0
    return np.asarray(middle)


def mirror_channels(ch_names: Sequence[str]) -> tuple[list[int], list[int]]:
    """Positions of the left channels whose mirror image is present, and of those images.

    In the 10-20 system an odd number is on the left, and the next even one is opposite.
    """
    names = [name.casefold() for name in ch_names]
    left, right = [], []
    for position, name in enumerate(names):
        numbers = [int(number) for _, number in _LATERAL_ELECTRODE.findall(name)]
        image = _LATERAL_ELECTRODE.sub(lambda found: f"{found[1]}{int(found[2]) + 1}", name)
        if numbers and all(number % 2 for number in numbers) and image in names:
            left.append(position)
            right.append(names.index(image))
    return left, right


_LEFT, _RIGHT = mirror_channels(PAIRS)


def as_bipolar(signal: Signal) -> Signal:
    """The pairs that the channels give; the channels as they are, if they give too few."""
    pairs = _derivations(signal.ch_names)
    if not pairs:
        return signal
    n_windows, _, n_times = signal.windows.shape
    windows = np.empty((n_windows, len(pairs), n_times), np.float32)
    # A sample that is not finite stays so, and `Signal` deals with it.
    with np.errstate(invalid="ignore", over="ignore"):
        derive(signal.windows.swapaxes(0, 1), pairs.values(), windows.swapaxes(0, 1))
    return Signal(windows, signal.sfreq, tuple(pairs))


@lru_cache
def _derivations(ch_names: tuple[str, ...]) -> dict[str, Derivation]:
    """Nothing for channels that are pairs already, or that give too few."""
    return {} if set(ch_names) <= set(PAIRS) else bipolar_derivations(ch_names)


def excess_by_pair(excess: Singles, trusted: Flags, signal: Signal) -> tuple[Singles, Flags]:
    """Excess power in the montage's order, (n, 18, 4), and a mask of the trusted pairs, (n, 18).

    Channels that are not the montage's pairs give 18 quantiles instead, highest first.
    """
    placed = np.zeros((len(excess), len(PAIRS)), bool)
    positions = _montage_positions(signal.ch_names)
    if not positions:
        return pool(excess, trusted, np.linspace(1, 0, len(PAIRS)).tolist()), placed
    places, channels = list(positions), list(positions.values())
    placed[:, places] = trusted[:, channels]
    values = np.zeros((*placed.shape, excess.shape[-1]), np.float32)
    values[:, places] = excess[:, channels]
    return values * placed[..., np.newaxis], placed


@lru_cache
def _montage_positions(ch_names: tuple[str, ...]) -> dict[int, int]:
    """Each pair's position among the channels; nothing if most channels are not pairs."""
    names = [name.casefold() for name in ch_names]
    pairs = [pair.casefold() for pair in PAIRS]
    positions = {place: names.index(pair) for place, pair in enumerate(pairs) if pair in names}
    return positions if 2 * len(positions) >= min(len(names), len(PAIRS)) else {}


def contrasts(excess: Singles, placed: Flags) -> Singles:
    """The size of the left-right difference, then temporal less parasagittal chains: (n, 6)."""
    sides = median(excess[:, _LEFT] - excess[:, _RIGHT], placed[:, _LEFT] & placed[:, _RIGHT])
    chains = median(excess, placed & _TEMPORAL) - median(excess, placed & _PARASAGITTAL)
    # With one kind of chain they are 0 but for rounding, which scaling would blow up.
    return np.hstack([np.abs(sides), np.where(np.abs(chains) < 1e-6, 0, chains)])


def power_map(excess: Singles, typical: Singles) -> Singles:
    """Each place's power against the same band elsewhere, then against all bands: (n, 18, 8)."""
    bounded = _LARGEST_EXCESS * np.tanh(excess / _LARGEST_EXCESS)
    shares = typical - np.log10((10**typical).sum(axis=-1, keepdims=True))
    return np.concatenate([bounded, bounded + shares[:, np.newaxis]], axis=-1)


def map_names(ch_names: tuple[str, ...]) -> list[str]:
    """The names of the columns of `power_map`."""
    ranks = [f"rank{rank + 1}" for rank in range(len(PAIRS))]
    places = PAIRS if _montage_positions(tuple(_derivations(ch_names)) or ch_names) else ranks
    columns = [f"{band}_{kind}" for kind in ("excess", "share") for band in SUSTAINED_BANDS]
    return [f"{place} {column}" for place in places for column in columns]


def chain_asymmetry(values: Singles, placed: Flags) -> Singles:
    """Left against right, in the chain where they differ more: (n, 18, k) becomes (n, k)."""
    weights = (placed[:, _LEFT_CHAINS] & placed[:, _RIGHT_CHAINS]) * _CHAIN_WEIGHTS
    # One pair alone is noisy, so it counts for less.
    weights /= weights.sum(axis=-1, keepdims=True).clip(min=1.5)
    chains = np.einsum("nhp,nhpv->nhv", weights, values[:, _LEFT_CHAINS] - values[:, _RIGHT_CHAINS])
    largest: Singles = np.abs(chains).max(axis=1)
    return largest
