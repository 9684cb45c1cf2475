"""Nihon Kohden: an .EEG file of waveform blocks, with electrode names in a .21E file."""

from __future__ import annotations

import os
import struct
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from eegclf._core.files import decode_field
from eegclf.errors import InputError
from eegclf.recordings._formats._mne_raw import describe_mne_file
from eegclf.recordings._formats._sidecars import TextHeader, sibling
from eegclf.recordings._header import Channel, Header

if TYPE_CHECKING:
    from mne.io import BaseRaw

_KIND = "Nihon Kohden"
_DEVICES = (b"EEG-", b"QI-403A", b"DAE-2100")
_EEG_RANGE_UV = 6400.0

# In the extended layout the listed block is a stub, which MNE would take for the recording.
_NEWER_DEVICES = b"EEG-12"
_EXTENDED_BLOCK_AT = 0x3EE
_SPARE_BYTES = 4096
_EXTENDED = (
    "it is in the extended layout of Nihon Kohden's EEG-1200A, which cannot be read. Export it "
    "as EDF from the recorder's software."
)


def is_nihon_kohden(first_bytes: bytes) -> bool:
    """Whether a file starts with the name of one of the maker's devices."""
    return first_bytes.startswith(_DEVICES)


def describe_nihon_kohden(path: Path, encoding: str | None) -> Header:
    """MNE reads the signal and the log; the electrode names are taken from the .21E here."""
    with path.open("rb") as file:
        codes, lengths = _waveform_blocks(file)
    names_file = sibling(path, f"{path.stem}.21E")
    names, reference = _electrode_names(names_file) if names_file else ({}, "")
    if not (names_file and names):
        raise InputError(
            f"a Nihon Kohden recording needs its {path.stem}.21E, which names the electrodes; "
            "default names can swap left and right. Put that file beside it."
        )
    joins = tuple(accumulate(lengths[:-1]))
    patient_file, log = (sibling(path, path.stem + suffix) for suffix in (".PNT", ".LOG"))
    files = (path, names_file, *filter(None, [patient_file, log]))
    header, raw = describe_mne_file(_KIND, _open, files, "uV", breaks=joins)
    notes = list(header.notes)
    if log and not path.with_suffix(".LOG").exists():
        notes.append(f"Its annotations are read only from a file named {path.stem}.LOG.")
    return replace(
        header,
        channels=tuple(
            _channel(channel, names.get(code), info["range"])
            for channel, code, info in zip(header.channels, codes, raw.info["chs"], strict=True)
        ),
        annotations=tuple(replace(a, text=_log_text(a.text, encoding)) for a in header.annotations),
        notes=tuple(notes),
        reference=reference,
    )


def _open(path: Path) -> BaseRaw:
    import mne

    # With UTF-8, MNE drops every annotation that is not; with Latin-1 it loses no byte.
    return mne.io.read_raw_nihon(path, encoding="latin-1")


def _log_text(text: str, encoding: str | None) -> str:
    return decode_field(text.replace("\0", "").encode("latin-1"), encoding).strip()


def _channel(channel: Channel, name: str | None, physical_range: float) -> Channel:
    """MNE guesses types from letters in the name, and takes FZ for something other than EEG."""
    is_eeg = abs(physical_range - _EEG_RANGE_UV) < 1
    return replace(
        channel,
        label=name or channel.label,
        unit="uV",
        limits=(-_EEG_RANGE_UV / 2, _EEG_RANGE_UV / 2),
        step=_EEG_RANGE_UV / 2**16,
        typed_eeg=is_eeg,
        fault=None if is_eeg else "it is a DC input, or its name occurs twice",
    )


def _electrode_names(path: Path) -> tuple[dict[int, str], str]:
    """The name of each electrode code, and of the reference: mostly the mean "C3,C4"."""
    header = TextHeader(path, _KIND)
    rows = [*header.items("reference"), *header.items("electrode")]
    if not all(code.isdecimal() and len(code) <= 5 for code, _ in rows):
        raise header.damaged(f"{path.name} has an electrode without a proper number")
    return {int(code): name for code, name in rows}, header.text("system_setup", "SystemReference")


def _waveform_blocks(file: BinaryIO) -> tuple[list[int], list[int]]:
    """The electrode codes of the channels, and the samples in each block."""

    def read(layout: str, position: int) -> int:
        file.seek(position)
        data = file.read(struct.calcsize(layout))
        if len(data) < struct.calcsize(layout):
            raise InputError("the Nihon Kohden file ends before its header does. Copy it again.")
        return int(struct.unpack(layout, data)[0])

    file.seek(0)
    newer = file.read(len(_NEWER_DEVICES)) == _NEWER_DEVICES
    if read("<I", _EXTENDED_BLOCK_AT):
        raise InputError(_EXTENDED)
    control = read("<I", 0x92)
    blocks = [read("<I", control + 18 + 20 * index) for index in range(read("B", control + 17))]
    if read("B", 0x91) != 1 or not blocks:
        raise InputError("only Nihon Kohden files with one control block can be read. Export EDF.")
    codes = [read("B", blocks[0] + 0x27 + 10 * i) for i in range(read("B", blocks[0] + 0x26))]
    tenths = [read("<I", block + 0x1C) for block in blocks]
    sfreq = read("<H", blocks[0] + 0x1A) & 0x3FFF
    lengths = [duration * sfreq // 10 for duration in tenths]
    end = blocks[-1] + 0x27 + 10 * len(codes) + 2 * (len(codes) + 1) * lengths[-1]
    if newer and file.seek(0, os.SEEK_END) > end + _SPARE_BYTES:
        raise InputError(_EXTENDED)
    return codes, lengths
