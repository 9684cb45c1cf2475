"""From each channel's stored numbers to microvolts."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from eegclf._core.arrays import Floats
from eegclf._core.checks import unknown_name
from eegclf.errors import InputError
from eegclf.recordings._header import Channel, Header

MICROVOLTS = {"nV": 1e-3, "uV": 1.0, "mV": 1e3, "V": 1e6}

# The micro sign comes as Latin-1, as Greek, as Shift JIS or UTF-8 read as Windows-1252, or lost.
_SPELLINGS = {
    "nV": "n|nano",
    "uV": "u|µ|μ|ƒê|âµ|î¼|æ|\ufffd|mc|mi[ck]ro",
    "mV": "m|milli",
    "V": "",
}

# Standard deviations in µV. The first range spans under 1000, so it admits one unit at most.
PLAUSIBLE_SD_UV = (2.0, 500.0)
# A unit is inferred only up to here: louder EEG could as well be counts of 0.1 µV.
_LOUDEST_INFERRED_UV = 70.0
_NOT_ABSURD = (0.5, 3000.0)
# A unit is believed without reading samples if it gives an EEG amplifier's range and step, in µV.
_AMPLIFIER_SPAN = (100.0, 20_000.0)
_FINEST_STEP = 0.002
# An amplifier with a wider range, such as BioSemi's ±262 mV, still resolves this many µV.
_COARSEST_STEP = 1.0

_PROBES = 5
_PROBE_SECONDS = 2.0
_WAY_OUT = f"Name the stored numbers' unit with `unit=`: {', '.join(MICROVOLTS)}, or such as 0.1uV."


def unit_name(text: str) -> str | None:
    """The key of `MICROVOLTS` that a unit's text spells, if any."""
    plain = re.sub(r"[\s\0\[\]().]", "", text).lower()
    for name, prefix in _SPELLINGS.items():
        if re.fullmatch(f"({prefix})-?v(olts?)?", plain):
            return name
    return None


def unit_scale(unit: str) -> float:
    """The µV in a user's unit, which may have a factor: "mV" gives 1000, and "0.1uV" 0.1."""
    match = re.fullmatch(r"\s*(\d*[.,]?\d+(?:e[+-]?\d+)?)?([^\d.,]+)", str(unit), re.IGNORECASE)
    factor = float((match[1] or "1").replace(",", ".")) if match else 0.0
    if not (match and (name := unit_name(match[2])) and 0 < factor < math.inf):
        unknown = unknown_name("unit", unit, MICROVOLTS)
        raise InputError(f"{unknown} A factor may come first, as in 0.1uV.")
    return factor * MICROVOLTS[name]


def microvolt_scales(
    header: Header, used: Sequence[int], sfreq: float, unit: str | None
) -> tuple[dict[int, float], list[str]]:
    """µV per stored unit for each used channel, and a note for each unit that was inferred.

    Channels that state the same unit are judged together, on a few seconds of their signal.
    """
    if unit is not None:
        return dict.fromkeys(used, unit_scale(unit)), []
    probe = cache(lambda: dict(zip(used, probe_signal(header, used, sfreq), strict=True)))
    scales: dict[int, float] = {}
    notes = []
    for stated, group in _by_stated_unit(header.channels, used).items():
        channels = [header.channels[index] for index in group]
        if stated and all(_fits_amplifier(channel, stated) for channel in channels):
            name = stated
        else:
            name = _believable_unit(stated, _amplitudes(probe, group), scales, channels)
        if name != stated:
            subject = "The signal"
            if len(group) < len(used):
                subject += f" of {', '.join(header.channels[i].label for i in group)}"
            cause = f"has the unit {stated}, which is absurd" if stated else "has no unit"
            notes.append(f"{subject} {cause}; it is read as {name}. `unit=` overrides this.")
        scales |= dict.fromkeys(group, MICROVOLTS[name])
    return scales, notes


def _by_stated_unit(channels: Sequence[Channel], used: Sequence[int]) -> dict[str, list[int]]:
    """Channels by their unit's name. Those without a unit come last, under ""."""
    groups = defaultdict(list)
    for index in used:
        channel = channels[index]
        name = unit_name(channel.unit)
        if name is None and channel.unit:
            raise InputError(
                f"channel {channel.label!r} has the unit {channel.unit!r}, which is not a "
                f"voltage. {_WAY_OUT}"
            )
        groups[name or ""].append(index)
    return dict(sorted(groups.items(), reverse=True))


def _fits_amplifier(channel: Channel, unit: str) -> bool:
    """Whether the range and the step settle the unit, so that no sample need be read."""
    if not _can_hold_eeg(channel, unit):
        return False
    span, step = _span_and_step(channel, unit)
    # Microvolts that are labelled mV can pass for a wide range too, so their amplitude decides.
    return span <= _AMPLIFIER_SPAN[1] or (unit == "uV" and step <= _COARSEST_STEP)


def _can_hold_eeg(channel: Channel, unit: str) -> bool:
    """Whether the range and the step are not too small for an amplifier's in this unit."""
    span, step = _span_and_step(channel, unit)
    return span >= _AMPLIFIER_SPAN[0] and step >= _FINEST_STEP


def _span_and_step(channel: Channel, unit: str) -> tuple[float, float]:
    """In µV. Where the header gives none, the span is infinite and the step zero."""
    low, high = channel.limits or (0.0, np.inf)
    return (high - low) * MICROVOLTS[unit], (channel.step or 0.0) * MICROVOLTS[unit]


def probe_signal(header: Header, used: Sequence[int], sfreq: float) -> Floats:
    """Pieces spread over the recording, without offset or drift: (n_used, n_pieces, n_times)."""
    total = round(sum(segment.length for segment in header.segments) * sfreq)
    length = min(round(_PROBE_SECONDS * sfreq), total)
    firsts = np.linspace(0, total - length, min(_PROBES, total // length)).astype(int).tolist()
    pieces = np.stack(
        [header.decoder.decode(used, sfreq, first, first + length) for first in firsts], axis=1
    )
    # A piece with a missing or impossible sample says nothing, like a flat one.
    pieces[~(np.abs(pieces) < 1e30).all(axis=-1)] = 0.0
    pieces -= pieces[..., :1].copy()
    ramp = np.linspace(-1.0, 1.0, length)
    return np.asarray(pieces - (pieces @ ramp / (ramp @ ramp))[..., np.newaxis] * ramp)


def _amplitudes(probe: Callable[[], Mapping[int, Floats]], group: Sequence[int]) -> list[float]:
    """The typical channel's standard deviation in each piece that is not flat."""
    pieces = np.stack([probe()[index] for index in group])
    alive = pieces.std(axis=-1) > 0
    if len(group) > 2:
        # What all electrodes share, such as mains, can dwarf the EEG and cancels in a pair.
        pieces -= np.median(pieces, axis=0)
    spread = pieces.std(axis=-1)
    alive &= spread > 0
    return [float(np.median(s[a])) for s, a in zip(spread.T, alive.T, strict=True) if a.any()]


def _believable_unit(
    stated: str, amplitudes: list[float], others: Mapping[int, float], channels: Sequence[Channel]
) -> str:
    """The stated unit unless it is absurd everywhere; else the one that makes the signal EEG."""
    if stated:
        scale = MICROVOLTS[stated]
        # An amplifier's signal may be as quiet as it likes.
        least = 0.0 if all(_can_hold_eeg(c, stated) for c in channels) else _NOT_ABSURD[0]
        if not amplitudes or (
            max(amplitudes) * scale >= least and min(amplitudes) * scale <= _NOT_ABSURD[1]
        ):
            return stated
    cause = f"the unit {stated} gives absurd amplitudes" if stated else "the signal has no unit"
    if not others and all(channel.counts for channel in channels):
        raise InputError(f"{cause}, and its header holds no calibration, only counts. {_WAY_OUT}")
    if not amplitudes:
        if len(shared := [name for name, s in MICROVOLTS.items() if s in others.values()]) == 1:
            return shared[0]
        raise InputError(f"the signal has no unit, and is too flat to infer one. {_WAY_OUT}")
    typical = float(np.median(amplitudes))
    for name, scale in MICROVOLTS.items():
        loudest = PLAUSIBLE_SD_UV[1] if scale in others.values() else _LOUDEST_INFERRED_UV
        if PLAUSIBLE_SD_UV[0] <= typical * scale <= loudest:
            return name
    raise InputError(
        f"{cause}, and a typical standard deviation of {typical:.3g} does not point to one unit. "
        f"{_WAY_OUT}"
    )
