"""DATA arguments: what each one is, and what it is called."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eegclf.datasets._listing import Source
from eegclf.datasets._options import CohortOptions
from eegclf.datasets._tables import TABLE_SUFFIXES
from eegclf.errors import InputError
from eegclf.recordings import find_recordings

_OLD_SPREADSHEETS = (".xls", ".ods", ".numbers")


def open_sources(data: Sequence[str | os.PathLike[str]], options: CohortOptions) -> list[Source]:
    """A source for each DATA. Single recordings of one folder, as from `*.edf`, make one."""
    sources: dict[tuple[str, Path], Source] = {}
    for source in (open_source(item, options) for item in data):
        key = source.kind, source.path if source.kind == "table" else source.root
        first = sources.get(key, source)
        recordings = dict.fromkeys((*first.recordings, *source.recordings))
        sources[key] = replace(first, recordings=tuple(recordings))
    return list(sources.values())


def open_source(data: str | os.PathLike[str], options: CohortOptions) -> Source:
    """A folder, a label table or a single recording, with the recordings that it offers."""
    # Links are not followed: a recording's labels lie beside the link, not beside its target.
    path = Path(os.path.abspath(Path(data).expanduser()))  # noqa: PTH100
    if not os.path.lexists(path):
        raise InputError(f"{data} does not exist. Name a recording, a label table or a folder.")
    if path.is_dir():
        return Source(path, tuple(find_recordings(path)), "folder", path, options)
    if path.suffix.lower() in _OLD_SPREADSHEETS:
        raise InputError(f"{data}: this kind of spreadsheet is not read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        others = find_recordings(path.parent) if options.unlabelled == "seizure-free" else []
        return Source(path.parent, tuple(others), "table", path, options)
    return Source(path.parent, (path,), "recording", path, options)


def dataset_names(sources: Sequence[Source]) -> list[str]:
    """A distinct name for each source: its folder's, made longer only where two are equal."""
    names = [source.root.name or "data" for source in sources]
    for depth in range(1, max(len(source.path.parts) for source in sources) + 1):
        uses = Counter(names)
        names = [
            name if uses[name] == 1 else "/".join(source.path.parts[-depth:])
            for name, source in zip(names, sources, strict=True)
        ]
    return names
