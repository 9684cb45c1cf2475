"""The files that BIDS keeps beside and above a recording, and the channels that they mark bad."""

import os
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from eegclf._core.delimited import split_rows
from eegclf._core.files import decode_text
from eegclf._core.messages import some
from eegclf.errors import InputError
from eegclf.recordings._header import Header

# Entities such as task-rest, then the suffix. No data type has more than eight entities.
_NAME = re.compile(r"(sub-[^_]+(?:_[^_-]+-[^_]+){0,7})_[a-zA-Z]+")
_LEVELS = 4  # The data type, the session, the subject and the dataset.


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


def without_bad_channels(header: Header, path: Path) -> Header:
    """The header with a fault on each channel whose status in `channels.tsv` is bad."""
    tables = bids_sidecars(path, "channels.tsv")
    bad = _bad_channels(tables[0]) if tables else {}
    if not bad:
        return header
    fault = f"its status in {tables[0].name} is bad"
    labels = {channel.label.casefold() for channel in header.channels}
    unknown = [name for key, name in bad.items() if key not in labels]
    note = f"{tables[0].name} marks channels bad that the recording lacks: {some(unknown)}."
    return replace(
        header,
        files=(*header.files, tables[0]),
        channels=tuple(
            replace(channel, fault=fault) if channel.label.casefold() in bad else channel
            for channel in header.channels
        ),
        notes=(*header.notes, note) if unknown else header.notes,
    )


def _bad_channels(table: Path) -> dict[str, str]:
    """The names of the bad channels, by their lower case."""
    if not table.is_file():
        raise InputError(f"{table.name} is not a file that can be read. Fetch or remove it.")
    lines = split_rows("\n".join(decode_text(table.read_bytes()).splitlines()), "\t")
    columns = [name.lower() for name in lines[0][1]] if lines else []
    rows = (dict(zip(columns, cells, strict=False)) for _, cells in lines[1:])
    names = [row.get("name", "") for row in rows if row.get("status", "").lower() == "bad"]
    return {name.casefold(): name for name in names}
