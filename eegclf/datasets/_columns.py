"""What a label table and BIDS's participants.tsv say of each recording, in any of their columns."""

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from eegclf._core.delimited import fill_ditto_marks
from eegclf.datasets._cohort import Entry, TableRow
from eegclf.datasets._tables._rows import HEADER_WITHIN, clean_cell, read_grids, read_heading
from eegclf.errors import InputError

_PARTICIPANTS = "participants.tsv"
_LEVELS_ABOVE = 4  # sub-01/ses-01/eeg/, and the dataset.

Cells = dict[str, str]


def described_rows(entries: Sequence[Entry], encoding: str | None) -> list[list[TableRow]]:
    """Each entry's rows of its label table, at least one, with its participant's cells added.

    Where both tables fill a column, the label table counts.
    """
    read = cache(partial(_read_participants, encoding=encoding))
    described = []
    for entry in entries:
        person: Cells = {}
        if (path := entry.recording.path) and (table := _nearest_table(path)):
            people = read(table)
            # Two subjects can be one patient, at different ages.
            subject = path.name.partition("_")[0] if path.name.startswith("sub-") else ""
            known = (
                people[key] for name in (subject, entry.patient) if (key := _id(name)) in people
            )
            person = next(known, dict.fromkeys(next(iter(people.values()), ()), ""))
        described.append(
            [
                TableRow(row.seizure, (*person.items(), *row.cells))
                for row in entry.rows or [TableRow(None, ())]
            ]
        )
    return described


def known_column(heading: str) -> str | None:
    """The column of a label table that a heading stands for, such as "duration"."""
    return read_heading(heading)[0]


def _nearest_table(recording: Path) -> Path | None:
    tables = (folder / _PARTICIPANTS for folder in recording.parents[:_LEVELS_ABOVE])
    return next(filter(os.path.lexists, tables), None)


def _id(name: str) -> str:
    return name.casefold().removeprefix("sub-")


def _read_participants(path: Path, encoding: str | None) -> dict[str, Cells]:
    """Each participant's cells, by `_id`."""
    headed = [
        (lines[at:], [known_column(cell) for cell in cells].index("patient"))
        for _, lines in read_grids(path, encoding)
        for at, (_, cells) in enumerate(lines[:HEADER_WITHIN])
        if "patient" in map(known_column, cells)
    ]
    if not headed:
        raise InputError(f"{path} has no column participant_id. Name it in the first line.")
    ((_, header), *body), place = max(headed, key=lambda found: len(found[0][0][1]))
    people: dict[str, Cells] = {}
    for (where, _), cells in zip(body, fill_ditto_marks(cells for _, cells in body), strict=True):
        if any(cells[len(header) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header)} columns. Remove the spare ones, "
                "or put quotes around a value that holds the separator."
            )
        values = [clean_cell(cell, "patient") for cell in cells] + [""] * len(header)
        own = dict(zip(header, values, strict=False))
        if values[place] and people.setdefault(_id(values[place]), own) != own:
            raise InputError(f"{where}: {values[place]} has another row above. Keep one of them.")
    return people
