"""Stored channels that share a name. They must hold one signal, or the user must choose."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from eegclf.errors import InputError
from eegclf.recordings._header import Channel, Header
from eegclf.recordings._montage import Montage
from eegclf.recordings._units import probe_signal

_SAME_CORRELATION = 0.98


def numbered(channels: Sequence[Channel], rename: Mapping[str, str]) -> tuple[Channel, ...]:
    """The channels, labelled as in "T3#2" where `rename` calls them so."""
    olds = {old.strip().casefold() for old in rename}
    return tuple(
        replace(channel, label=label) if label.casefold() in olds else channel
        for channel, label in zip(channels, _numbered_labels(channels), strict=True)
    )


def check_namesakes(header: Header, montage: Montage) -> None:
    """Refuse a used channel if another of its name holds a different signal that is not flat."""
    for both in montage.namesakes:
        used, other = probe_signal(header, both, montage.sfreq).reshape(2, -1)
        if other.any() and not (used.any() and np.corrcoef(used, other)[0, 1] > _SAME_CORRELATION):
            labels = list(_numbered_labels(header.channels))
            first, second = (labels[index] for index in both)
            raise InputError(
                f"channels {both[0] + 1} and {both[1] + 1} have one electrode's name, but hold "
                f"different signals. Put the wrong one aside with `rename=`: {first}=spare or "
                f"{second}=spare."
            )


def _numbered_labels(channels: Sequence[Channel]) -> Iterator[str]:
    seen = Counter[str]()
    for channel in channels:
        seen[channel.label.casefold()] += 1
        yield f"{channel.label}#{seen[channel.label.casefold()]}"
