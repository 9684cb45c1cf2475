"""Which stored channels give which output channels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from eegclf._core.messages import some
from eegclf.errors import InputError
from eegclf.recordings._electrodes import Lead, find_leads, names_other_signal, renamed
from eegclf.recordings._header import Channel
from eegclf.recordings._options import ReadOptions
from eegclf.recordings._units import unit_name

PAIRS: tuple[str, ...] = (
    *("Fp1-F7", "F7-T7", "T7-P7", "P7-O1"),
    *("Fp1-F3", "F3-C3", "C3-P3", "P3-O1"),
    *("Fp2-F4", "F4-C4", "C4-P4", "P4-O2"),
    *("Fp2-F8", "F8-T8", "T8-P8", "P8-O2"),
    *("Fz-Cz", "Cz-Pz"),
)
FEWEST_PAIRS = 12
SFREQ_LIMITS = (32.0, 100_000.0)
_listed = partial(some, most=24)


@dataclass(frozen=True)
class Derivation:
    """An output channel: stored channel `plus` less stored channel `minus`. One may be absent."""

    name: str
    plus: int | None
    minus: int | None


@dataclass(frozen=True)
class Montage:
    """The output channels of one recording, and their rate."""

    derivations: tuple[Derivation, ...]
    sfreq: float
    notes: tuple[str, ...]


def stored_channels(derivations: Iterable[Derivation]) -> list[int]:
    """The stored channels that the derivations need, in file order."""
    return sorted({i for d in derivations for i in (d.plus, d.minus) if i is not None})


def choose_montage(channels: Sequence[Channel], options: ReadOptions) -> Montage:
    """The montage that the channels give under these options."""
    choose = _as_is if options.channels == "as-is" else _bipolar
    montage = choose(channels, options)
    if not SFREQ_LIMITS[0] <= montage.sfreq <= SFREQ_LIMITS[1]:
        raise InputError(
            f"the EEG is sampled at {montage.sfreq:g} Hz, outside the {SFREQ_LIMITS[0]:g} to "
            f"{SFREQ_LIMITS[1]:g} Hz that can be read. Check the header, or export it again."
        )
    return montage


def _bipolar(channels: Sequence[Channel], options: ReadOptions) -> Montage:
    electrodes = {name for pair in PAIRS for name in pair.upper().split("-")}
    named = find_leads([channel.label for channel in channels], options.rename)
    named = [lead for lead in named if {lead.electrode, lead.reference} & electrodes]
    leads = [lead for lead in named if not channels[lead.index].fault]
    notes = [
        f"Channel {channel.label} is left out: {channel.fault}."
        for channel in (channels[lead.index] for lead in named)
        if channel.fault
    ]
    found = tuple(derivation for pair in PAIRS if (derivation := _derive(pair, leads)))
    missing = [pair for pair in PAIRS if pair not in {derivation.name for derivation in found}]
    if len(found) < FEWEST_PAIRS:
        raise InputError(
            f"its electrodes give too few pairs: {len(found)} of the {len(PAIRS)} bipolar pairs, "
            f"where {FEWEST_PAIRS} are needed ({_why_missing(missing, leads)}). "
            + "".join(f"{note} " for note in notes[:1])
            + f"Its channels are {_listed([repr(channel.label) for channel in channels])}. Name "
            "10-20 electrodes with --rename OLD=NEW, or run and train with --channels as-is."
        )
    if missing:
        notes.append(f"Cannot give {', '.join(missing)}: {_why_missing(missing, leads)}.")
    used = [channels[index] for index in stored_channels(found)]
    sfreq = _commonest_rate(used)
    if odd := [f"{c.label} ({c.sfreq:g} Hz)" for c in used if c.sfreq != sfreq]:
        notes.append(f"Resampled to the {sfreq:g} Hz of the other electrodes: {_listed(odd)}.")
    return Montage(found, sfreq, tuple(notes))


def _derive(pair: str, leads: Sequence[Lead]) -> Derivation | None:
    """The pair as stored, else stored reversed, else from two electrodes with one reference."""
    first, second = pair.upper().split("-")
    for lead in leads:
        if (lead.electrode, lead.reference) == (first, second):
            return Derivation(pair, lead.index, None)
    for lead in leads:
        if (lead.electrode, lead.reference) == (second, first):
            return Derivation(pair, None, lead.index)
    for plus in (lead for lead in leads if lead.electrode == first):
        for minus in leads:
            if (minus.electrode, minus.reference) == (second, plus.reference):
                return Derivation(pair, plus.index, minus.index)
    return None


def _why_missing(pairs: Sequence[str], leads: Sequence[Lead]) -> str:
    present = {name for lead in leads for name in (lead.electrode, lead.reference)}
    names = dict.fromkeys(name for pair in pairs for name in pair.split("-"))
    absent = [name for name in names if name.upper() not in present]
    apart = [pair for pair in pairs if not set(pair.split("-")) & set(absent)]
    reasons = [f"no electrode {', '.join(absent)}"] if absent else []
    if apart:
        reasons.append(f"no common reference for {', '.join(apart)}")
    return "; ".join(reasons)


def _as_is(channels: Sequence[Channel], options: ReadOptions) -> Montage:
    labels = [renamed(channel.label, options.rename) for channel in channels]
    kept = [
        index
        for index, (label, channel) in enumerate(zip(labels, channels, strict=True))
        if not (names_other_signal(label) or channel.fault)
        and (channel.typed_eeg or label != channel.label)
    ]
    # Where nothing states a voltage, the units are inferred, overridden or refused later.
    kept = [index for index in kept if unit_name(channels[index].unit)] or kept
    if not kept:
        raise InputError(
            f"none of its channels is EEG: {_listed([repr(label) for label in labels])}. If one "
            "is, give it another name with --rename OLD=NEW."
        )
    sfreq = _commonest_rate([channels[index] for index in kept])
    firsts: dict[str, int] = {}
    for index in kept:
        if channels[index].sfreq == sfreq:
            firsts.setdefault(labels[index], index)
    notes = []
    if others := [repr(label) for label in labels if label not in firsts]:
        notes.append(f"Left out, as they are not EEG at {sfreq:g} Hz: {_listed(others)}.")
    derivations = tuple(Derivation(label, index, None) for label, index in firsts.items())
    return Montage(derivations, sfreq, tuple(notes))


def _commonest_rate(channels: Sequence[Channel]) -> float:
    counts = Counter(channel.sfreq for channel in channels)
    return max(counts, key=lambda sfreq: (counts[sfreq], sfreq))
