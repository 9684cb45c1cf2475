"""A label table: DATA itself, or `labels.csv` in, under or just above it."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PureWindowsPath

from eegclf._core.files import system_path
from eegclf._core.tables import CONTROL_PICTURES
from eegclf.datasets._cohort import CohortOptions
from eegclf.datasets._listing import DataSource, Listing
from eegclf.datasets._tables import TABLE_SUFFIXES, Row, read_table, table_labels
from eegclf.datasets._tables._rows import Table
from eegclf.errors import InputError

_LEVELS_ABOVE = 3
_MOST_TRIED = 10

_Names = dict[str, list[Path]]  # A folder's entries by their folded names.


def list_recordings(source: DataSource) -> list[Listing]:
    """The recordings that label tables name, whether or not they exist."""
    if source.kind == "table":
        return _listings([source.path], source)
    found: dict[Path, Listing] = {}
    inside = {folder for path in source.recordings for folder in source.folders_of(path)}
    for folder in sorted(inside | {source.root}):
        if source.kind == "folder" and (paths := _tables_in(folder)):
            for listing in _listings(paths, source):
                if (first := found.setdefault(listing.path, listing)) is not listing:
                    raise InputError(
                        f"Two tables label {listing.file} ({first.where} and {listing.where}). "
                        "Give the one to use as DATA."
                    )
    return list(found.values()) or _from_nearby_table(source)


def unused_tables(folder: Path) -> list[Path]:
    """The label tables in a folder that are not read because of their names."""
    tables = []
    for path in _tables(folder)[:_MOST_TRIED]:
        with suppress(InputError):
            if path.stem.lower() != "labels" and read_table(path).has_onsets:
                tables.append(path)
    return tables


def _tables(folder: Path, pattern: str = "[!.~]*") -> list[Path]:
    tables = (path for path in folder.glob(pattern) if path.suffix.lower() in TABLE_SUFFIXES)
    return sorted(tables, key=lambda path: (TABLE_SUFFIXES.index(path.suffix.lower()), path))


def _tables_in(folder: Path) -> list[Path]:
    named = _tables(folder, "[lL]*")  # Spares a `Path` for each of a ward's recordings.
    return [path for path in named if path.stem.lower() == "labels"]


def _agreed_table(paths: list[Path], options: CohortOptions) -> Table:
    """The first of a folder's tables. Any other, such as the workbook behind it, must be equal."""
    first, *others = (read_table(p, options.read.encoding, options.seizure_pattern) for p in paths)

    def content(table: Table) -> object:
        return table.units, [replace(row, where="", cells=()) for row in table.rows]

    for other in others:
        if content(other) != content(first):
            raise InputError(
                f"{first.path} and {other.path.name} differ, so one may be out of date. Give the "
                "one to use as DATA, or rename the other."
            )
    return first


def _from_nearby_table(source: DataSource) -> list[Listing]:
    """The source's recordings in the first table that names any, in a subfolder or above it."""
    wanted = set(source.recordings)
    below = sorted(source.path.glob("[!.]*/")) if source.kind == "folder" else []
    for folder in (*below, *source.path.parents[:_LEVELS_ABOVE]):
        if paths := _tables_in(folder):
            try:
                if found := [item for item in _listings(paths, source) if item.path in wanted]:
                    return found
                if folder in below:
                    source.notes.append(
                        f"{paths[0]} is not used. Its paths must start from its folder."
                    )
            except InputError as error:
                source.notes.append(f"A label table near {source.path.name} is not used. {error}")
    return []


def _listings(paths: list[Path], source: DataSource) -> list[Listing]:
    table = _agreed_table(paths, source.options)
    rows: dict[Path, list[Row]] = defaultdict(list)
    names_in = cache(_names_in)
    for row in table.rows:
        rows[_locate(system_path(row.file), table.path.parent, names_in)].append(row)
    nested = table.path.parent != source.root and table.path.is_relative_to(source.root)
    return [
        Listing(
            path=path,
            labels=partial(table_labels, table, its),
            patient=next((row.patient for row in its if row.patient), None),
            session=next((row.session for row in its if row.session), None),
            file=None if nested else its[0].file.replace("\\", "/"),
            where=its[0].where,
            names_only=not table.has_onsets,
        )
        for path, its in rows.items()
    ]


def _locate(file: str, folder: Path, names_in: Callable[[Path], _Names]) -> Path:
    """The path that a cell means, allowing for the case and separators of another system."""
    file = file.translate({picture: code for code, picture in CONTROL_PICTURES.items()})
    written = Path(os.path.normpath(folder / file.replace("\\", "/")))
    if os.path.isfile(written):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return written
    current = folder
    *folders, name = PureWindowsPath(file).parts or (file,)
    for choices in (*([part] for part in folders), [name, f"{name}.edf", f"{name}.bdf"]):
        found = [names_in(current).get(_fold(choice), []) for choice in choices]
        matches = found[0] or [path for paths in found for path in paths]
        if len(matches) != 1:
            return written
        current = matches[0]
    return current


def _names_in(folder: Path) -> _Names:
    names = defaultdict(list)
    for path in folder.glob("*"):
        names[_fold(path.name)].append(path)
    return names


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
