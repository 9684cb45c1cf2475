"""Channel labels as electrodes, and which stored channels give which output channels."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eegclf._core.checks import unknown_name
from eegclf._core.messages import Note, some
from eegclf.errors import InputError
from eegclf.recordings._header import Channel
from eegclf.recordings._units import unit_name

PAIRS: tuple[str, ...] = (
    *("Fp1-F7", "F7-T7", "T7-P7", "P7-O1"),
    *("Fp1-F3", "F3-C3", "C3-P3", "P3-O1"),
    *("Fp2-F4", "F4-C4", "C4-P4", "P4-O2"),
    *("Fp2-F8", "F8-T8", "T8-P8", "P8-O2"),
    *("Fz-Cz", "Cz-Pz"),
)
PAIR_GROUPS = {
    "all": PAIRS,
    "temporal": PAIRS[:4] + PAIRS[12:16],
    "parasagittal": PAIRS[4:12],
    "left": PAIRS[:8],
    "right": PAIRS[8:16],
}
FEWEST_PAIRS = 12
SFREQ_LIMITS = (32.0, 100_000.0)
_listed = partial(some, most=24)

_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8", "01": "O1", "02": "O2"}
_UNNAMED_REFERENCE = ("REF", "REFERENCE")
_REFERENCE_NAMES = {"AV": "AVG", "AVE": "AVG", "AVERAGE": "AVG"}
_SEPARATOR = r"[\s\-–−_:/.,()\[\]]"

_NOT_EEG = re.compile(
    r"(?<![A-Z])(E[CK]G|EMG|EOG|[HV]EOG|LOC|ROC|RESP[A-Z]*|SP?A?O2|PULSE|PLETH?|HR|TEMP|PHOTIC|VNS"
    r"|TRIG(GER)?|STATUS|STI|STIM|EVENTS?|MARK(ER)?S?|MK|IBI|BURSTS|SUPPR)(?![A-Z])"
)

Derivation: TypeAlias = tuple[int | None, int | None]
"""An output channel: the first stored channel minus the second. None counts as zero."""


@dataclass(frozen=True)
class Montage:
    """The output channels of one recording by name, and their sampling rate."""

    derivations: Mapping[str, Derivation]
    sfreq: float
    notes: tuple[str, ...]
    unbuilt: tuple[str, ...] = ()  # The pairs that were wanted, and that the channels cannot give.
    namesakes: tuple[tuple[int, int], ...] = ()  # A used channel, and an unused one of its name.


@dataclass(frozen=True)
class Lead:
    """A stored channel: `electrode` minus `reference`, which is "" where the label names none."""

    index: int | None  # None for the reference electrode itself, which is zero and not stored.
    electrode: str
    reference: str
    rank: tuple[bool, ...] = ()  # Of two with one name, the lower is the more trustworthy.


def stored_channels(derivations: Iterable[Derivation]) -> list[int]:
    """The stored channels that the derivations need, in file order."""
    return sorted({index for pair in derivations for index in pair if index is not None})


def derive(
    channels: Mapping[int, NDArray[Any]] | NDArray[Any],
    derivations: Iterable[Derivation],
    out: NDArray[np.floating[Any]],
) -> None:
    """Fill `out` from the stored channels. Row by row, a NaN stays in its own electrode's pairs."""
    for target, (plus, minus) in zip(out, derivations, strict=True):
        np.subtract(
            0.0 if plus is None else channels[plus],
            0.0 if minus is None else channels[minus],
            target,
        )


def bipolar_derivations(labels: Sequence[str], fewest: int = FEWEST_PAIRS) -> dict[str, Derivation]:
    """How channels with these labels give each of `PAIRS`; empty if they give too few."""
    found = _derivations(_find_leads(labels, {}))
    return found if len(found) >= fewest else {}


def checked_pairs(pairs: str | Iterable[str], *, bipolar: bool) -> tuple[str, ...]:
    """A choice of channels in one spelling: groups, then pairs in the montage's order; () for all.

    `pairs` holds names, or texts that list them with commas. Stored channels keep their labels.
    """
    texts = list(pairs) if isinstance(pairs, Iterable) and not isinstance(pairs, str) else [pairs]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"`pairs=` takes names, such as F7-T7,T7-P7 or temporal, not {pairs!r}.")
    names = [name.strip() for text in texts for name in re.split("[,;]", text) if name.strip()]
    if texts and not names:
        raise InputError("`pairs=` is empty. Name some, such as F7-T7,T7-P7, or leave it out.")
    if not bipolar:
        return () if names == ["all"] else tuple(dict.fromkeys(names))
    known = {name.upper(): name for name in (*PAIR_GROUPS, *PAIRS)}
    chosen = set()
    for name in names:
        spelled = "-".join(_OLD_NAMES.get(word, word) for word in _words(name))
        if spelled not in known:
            raise InputError(f"`pairs=`: {unknown_name('pair', name, known.values())}")
        chosen.add(known[spelled])
    return () if "all" in chosen else tuple(name for name in known.values() if name in chosen)


def names_several_pairs(text: str) -> bool:
    """Whether a text is a group's name or a list, and not the name of one channel."""
    return text.strip().lower() in PAIR_GROUPS or bool(re.search("[,;]", text))


def bipolar_montage(
    channels: Sequence[Channel], reference: str, rename: Mapping[str, str], chosen: Sequence[str]
) -> Montage:
    """Those of `PAIRS`, or of the `chosen` pairs and groups, that the channels give.

    A pair that is named is needed. Of a group, half are needed.
    """
    named_pairs = {pair for name in chosen for pair in PAIR_GROUPS.get(name, [name])}
    wanted = [pair for pair in PAIRS if pair in named_pairs or not chosen]
    electrodes = {name for pair in wanted for name in pair.upper().split("-")}
    everything = _find_leads([channel.label for channel in channels], rename)
    named = [lead for lead in everything if {lead.electrode, lead.reference} & electrodes]
    faulty = {index: channel for index, channel in enumerate(channels) if channel.fault}
    leads = [lead for lead in named if lead.index not in faulty]
    # It comes last: if that electrode is stored too, the data may have been referenced anew.
    leads += _reference_lead(reference, rename)
    notes = [
        f"Channel {channel.label} is left out: {channel.fault}."
        for channel in (faulty[lead.index] for lead in named if lead.index in faulty)
    ]
    available = _derivations([lead for lead in everything if lead.index not in faulty] + leads)
    found = {pair: derivation for pair, derivation in _derivations(leads).items() if pair in wanted}
    missing = [pair for pair in wanted if pair not in found]
    listed = f"Its channels are {_listed([repr(channel.label) for channel in channels])}."
    if chosen and (set(missing) & set(chosen) or len(found) < len(missing)):
        raise InputError(
            f"it cannot give {', '.join(missing)} ({_why_missing(missing, leads)}). "
            + "".join(f"{note} " for note in notes[:1])
            + f"{listed} Name 10-20 electrodes with `rename=`"
            + (f", or choose `pairs=` among {', '.join(available)}." if available else ".")
        )
    if not chosen and len(found) < FEWEST_PAIRS:
        raise InputError(
            f"its electrodes give too few pairs: {len(found)} of the {len(PAIRS)} bipolar pairs, "
            f"where {FEWEST_PAIRS} are needed ({_why_missing(missing, leads)}). "
            + "".join(f"{note} " for note in notes[:1])
            + f"{listed} "
            + (f"Choose `pairs=` among {', '.join(found)}; or name" if found else "Name")
            + ' 10-20 electrodes with `rename=`, or run and train with `channels="as-is"`.'
        )
    if missing:
        text = f"Cannot give {', '.join(missing)}: {_why_missing(missing, leads)}."
        notes.append(Note("missing-pairs", text))
    used = [channels[index] for index in stored_channels(found.values())]
    sfreq = _commonest_rate(used)
    if odd := [f"{c.label} ({c.sfreq:g} Hz)" for c in used if c.sfreq != sfreq]:
        notes.append(f"Resampled to the {sfreq:g} Hz of the other electrodes: {_listed(odd)}.")
    # A label that the user gave, or a name beside a bare number, is preferred on purpose.
    names = {
        lead.index: (lead.electrode, lead.reference, lead.rank)
        for lead in leads
        if lead.index is not None
    }
    electrodes_used = {pair: both for pair, both in found.items() if None not in both}
    return Montage(found, sfreq, tuple(notes), tuple(missing), _namesakes(names, electrodes_used))


def _namesakes(
    names: Mapping[int, Hashable], derivations: Mapping[str, Derivation]
) -> tuple[tuple[int, int], ...]:
    """Each used channel with each other one of its name.

    Callers leave out channels that are pairs, since a file may hold one twice, as CHB-MIT's do.
    """
    used = {names[index]: index for index in stored_channels(derivations.values())}
    return tuple((used[name], i) for i, name in names.items() if used.get(name, i) != i)


def _reference_lead(reference: str, rename: Mapping[str, str]) -> list[Lead]:
    """The reference as a lead of zeros, if it is one electrode and not a mean of several."""
    leads = _find_leads([reference], rename)
    return [Lead(None, lead.electrode, "") for lead in leads if not lead.reference]


def referential_derivations(
    channels: Sequence[Channel], rename: Mapping[str, str], among: Collection[int]
) -> dict[str, Derivation]:
    """The electrodes of `PAIRS` that share one reference, by name; empty if too few do.

    Only the stored channels `among` are used. An electrode that is itself the reference is zero.
    """
    names = {name.upper(): name for pair in PAIRS for name in pair.split("-")}
    by_reference: dict[str, dict[str, Derivation]] = {}
    for lead in _find_leads([channel.label for channel in channels], rename):
        if lead.index in among and lead.electrode in names:
            found = by_reference.setdefault(lead.reference, {})
            found.setdefault(names[lead.electrode], (lead.index, None))
            if lead.reference in names:
                found[names[lead.reference]] = (None, None)
    most = max(by_reference.values(), key=len, default={})
    return most if len(most) >= FEWEST_PAIRS else {}


def _derivations(leads: Sequence[Lead]) -> dict[str, Derivation]:
    return {pair: derivation for pair in PAIRS if (derivation := _derive(pair, leads))}


def _derive(pair: str, leads: Sequence[Lead]) -> Derivation | None:
    """The pair as stored, else stored reversed, else from two electrodes with one reference."""
    first, second = pair.upper().split("-")
    for lead in leads:
        if (lead.electrode, lead.reference) == (first, second):
            return lead.index, None
    for lead in leads:
        if (lead.electrode, lead.reference) == (second, first):
            return None, lead.index
    for plus in (lead for lead in leads if lead.electrode == first):
        for minus in leads:
            if (minus.electrode, minus.reference) == (second, plus.reference):
                return plus.index, minus.index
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


def as_is_montage(
    channels: Sequence[Channel], reference: str, rename: Mapping[str, str], chosen: Sequence[str]
) -> Montage:
    """The EEG channels, or the `chosen` of them, as they are stored."""
    labels = [_renamed(channel.label, rename) for channel in channels]
    kept = [
        index
        for index, (label, channel) in enumerate(zip(labels, channels, strict=True))
        if re.search(r"[^\W_]", label)  # Dummy channels are labelled "-" or ".".
        and not (_NOT_EEG.search(label.upper()) or channel.fault)
        and (channel.typed_eeg or label != channel.label)
    ]
    # Where nothing states a voltage, the units are inferred, overridden or refused later.
    kept = [index for index in kept if unit_name(channels[index].unit)] or kept
    if not kept:
        raise InputError(
            f"none of its channels is EEG: {_listed([repr(label) for label in labels])}. If one "
            "is, give it another name with `rename=`."
        )
    offered = [labels[index] for index in kept]
    if lacking := [name for name in chosen if name not in offered]:
        raise InputError(
            f"it has no EEG channel {_listed([repr(name) for name in lacking])}. Choose `pairs=` "
            f"among {_listed([repr(label) for label in offered])}."
        )
    names = {i: labels[i] if not bipolar_derivations([labels[i]], 1) else i for i in kept}
    if chosen:
        used = [channels[kept[offered.index(name)]] for name in chosen]
        if len({channel.sfreq for channel in used}) > 1:
            raise InputError("the chosen channels differ in rate. Choose `pairs=` of one rate.")
        taken: dict[str, Derivation] = {name: (kept[offered.index(name)], None) for name in chosen}
        return Montage(taken, _commonest_rate(used), (), (), _namesakes(names, taken))
    sfreq = _commonest_rate([channels[index] for index in kept])
    firsts: dict[str, int] = {}
    for index in kept:
        if channels[index].sfreq == sfreq:
            firsts.setdefault(labels[index], index)
    faulty = {label: c.fault for label, c in zip(labels, channels, strict=True) if c.fault}
    notes = [
        f"Left out, as {fault}: {_listed([repr(k) for k in faulty if faulty[k] == fault])}."
        for fault in dict.fromkeys(faulty.values())
    ]
    if others := [repr(label) for label in labels if label not in firsts and label not in faulty]:
        notes.append(f"Left out, as they are not EEG at {sfreq:g} Hz: {_listed(others)}.")
    taken = {label: (index, None) for label, index in firsts.items()}
    return Montage(taken, sfreq, tuple(notes), (), _namesakes(names, taken))


def _commonest_rate(channels: Sequence[Channel]) -> float:
    """The sampling rate of most channels, which must be within `SFREQ_LIMITS`."""
    counts = Counter(channel.sfreq for channel in channels)
    sfreq = max(counts, key=lambda sfreq: (counts[sfreq], sfreq))
    if not SFREQ_LIMITS[0] <= sfreq <= SFREQ_LIMITS[1]:
        raise InputError(
            f"the EEG is sampled at {sfreq:g} Hz, outside the {SFREQ_LIMITS[0]:g} to "
            f"{SFREQ_LIMITS[1]:g} Hz that can be read. Check the header, or export it again."
        )
    return sfreq


def _renamed(label: str, rename: Mapping[str, str]) -> str:
    """The label after renaming. An old name is a whole label or a part of one, in any case."""
    if label in rename:
        return rename[label].strip()
    news = {old.strip().casefold(): new.strip() for old, new in rename.items()}
    if label.casefold() in news:
        return news[label.casefold()]
    parts = re.split(f"({_SEPARATOR})", label)
    return "".join(part and news.get(part.casefold(), part) for part in parts)


def _find_leads(labels: Sequence[str], rename: Mapping[str, str]) -> list[Lead]:
    """The channels that may be scalp electrodes, the most trustworthy reading of a name first."""
    words = [_words(_renamed(label, rename)) for label in labels]
    untouched = [_renamed(label, rename) == label for label in labels]
    grid = _is_grid({found[0] for found in map(_words, labels) if found})
    leads = []
    for index, found in enumerate(words):
        if not found or (grid and untouched[index]):
            continue
        # dict.fromkeys makes one name of "T3/T7".
        electrode, *rest = dict.fromkeys(_OLD_NAMES.get(word, word) for word in found)
        reference = "+".join(rest)
        rank = untouched[index], found[0].isdigit()
        leads.append(Lead(index, electrode, _REFERENCE_NAMES.get(reference, reference), rank))
    return sorted(leads, key=lambda lead: lead.rank)


def _words(label: str) -> list[str]:
    """The names in a label: "EEG FP1-LE" gives FP1 and LE. REF names nothing, even after a pair."""
    text = re.sub(r"(?<![A-Z0-9])(EEG|POL\b)", " ", label.upper())
    words = [word for word in re.split(_SEPARATOR, text) if word]
    words[1:] = [word for word in words[1:] if word not in _UNNAMED_REFERENCE]
    # MNE numbers duplicates: T8-P8-0, T8-P8-1.
    if len(words) > 1 and re.fullmatch(r"\d", words[-1]):
        words.pop()
    return words


def _is_grid(names: set[str]) -> bool:
    """Whether C3, F4 and their like are contacts of a lettered grid, not 10-20 positions."""
    return {"C7", "C8"} <= names and not names & {"FP1", "FP2", "FZ", "CZ", "PZ"}
