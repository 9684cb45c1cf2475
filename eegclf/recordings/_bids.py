"""The files that BIDS keeps beside and above a recording, and what they say of its channels."""

import os
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from eegclf._core.delimited import split_rows
from eegclf._core.files import decode_text
from eegclf._core.messages import some
from eegclf.errors import InputError
from eegclf.recordings._header import Channel, Header
from eegclf.recordings._units import unit_name

# Entities such as task-rest, then the suffix. No data type has more than eight entities.
_NAME = re.compile(r"(sub-[^_]+(?:_[^_-]+-[^_]+){0,7})_[a-zA-Z]+")
_LEVELS = 4  # The data type, the session, the subject and the dataset.
_NOT_EEG = re.compile(
    r"(?i)e[ckm]g|[hv]?eog|resp|trig|misc|audio|eyegaze|gsr|ppg|pupil|sysclock|temp"
)


def bids_sidecars(path: Path, ending: str) -> list[Path]:
    """The files named `*_<ending>` that apply to a recording by BIDS inheritance, nearest first.

    One applies if it lies in the recording's folder or above, up to the dataset's, and has no
    entity that the recording lacks. Within a folder, more entities come first.
    """
    named = _NAME.fullmatch(path.name.partition(".")[0])
    if named is None:
        return []
    entities = named[1].split("_")
    above = [folder.name for folder in path.parents[: _LEVELS - 1]]
    levels = above.index(entities[0]) + 2 if entities[0] in above else 1
    names = [
        "_".join((*subset, ending))
        for size in range(len(entities), -1, -1)
        for subset in combinations(entities, size)
    ]
    return [
        folder / name
        for folder in path.parents[:levels]
        for name in names
        if os.path.lexists(f"{folder}/{name}")
    ]


def with_channel_table(header: Header, path: Path) -> Header:
    """The header with a fault on each channel that `channels.tsv` calls bad or other than EEG.

    A unit there stands in for one that the header lacks.
    """
    tables = bids_sidecars(path, "channels.tsv")
    rows = _read_channels(tables[0]) if tables else {}
    # A converter that knew no types has given one to all channels.
    typed = not all(_NOT_EEG.fullmatch(row.get("type", "")) for row in rows.values())

    def described(channel: Channel) -> Channel:
        row = rows.get(channel.label.casefold(), {})
        if _is_bad(row):
            return replace(channel, fault=f"its status in {tables[0].name} is bad")
        if typed and _NOT_EEG.fullmatch(row.get("type", "")):
            return replace(channel, fault=f"its type in {tables[0].name} is {row['type']}")
        return replace(channel, unit=channel.unit or unit_name(row.get("units", "")) or "")

    channels = tuple(map(described, header.channels))
    labels = {channel.label.casefold() for channel in channels}
    unknown = [row["name"] for key, row in rows.items() if _is_bad(row) and key not in labels]
    if channels == header.channels and not unknown:
        return header
    note = f"{tables[0].name} marks channels bad that the recording lacks: {some(unknown)}."
    notes = (*header.notes, note) if unknown else header.notes
    return replace(header, files=(*header.files, tables[0]), channels=channels, notes=notes)


def _is_bad(row: dict[str, str]) -> bool:
    return row.get("status", "").lower() == "bad"


def _read_channels(table: Path) -> dict[str, dict[str, str]]:
    """Each channel's cells by column, under its name in lower case."""
    if not table.is_file():
        raise InputError(f"{table.name} is not a file that can be read. Fetch or remove it.")
    lines = split_rows("\n".join(decode_text(table.read_bytes()).splitlines()), "\t")
    columns = [name.lower() for name in lines[0][1]] if lines else []
    rows = (dict(zip(columns, cells, strict=False)) for _, cells in lines[1:])
    return {row["name"].casefold(): row for row in rows if "name" in row}
