"""The Helsinki neonatal EEG: `eeg<N>.edf`, and three experts' tables with a row a second."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from eegclf._core.arrays import Flags
from eegclf._core.delimited import split_rows
from eegclf._core.messages import seconds
from eegclf.datasets._cohort import Consensus
from eegclf.datasets._listing import DataSource, Labels, Listing, Span, read_text
from eegclf.errors import InputError
from eegclf.recordings import Recording

"""One expert's answer for each second of a recording: (n_seconds,)."""

_RECORD = re.compile(r"eeg(\d+)", re.IGNORECASE)
_EXPERTS = (("A_fixed", "A"), ("B",), ("C",))
_VALUES = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "": -1, "NaN": -1, "nan": -1}


def list_recordings(source: DataSource) -> Iterator[Listing]:
    """Recordings named `eeg<N>` with at least one expert's table beside or just above them."""
    read = cache(partial(read_expert, encoding=source.options.read.encoding))
    rule = source.options.consensus
    for path in source.recordings:
        named = _RECORD.fullmatch(path.stem)
        if named and (tables := next(filter(None, map(_tables, path.parents[:2])), None)):
            labels = partial(_labels, tables, read, int(named[1]), rule)
            yield Listing(path, labels, patient=path.stem, session=path.stem)
            names = ", ".join(table.name for table in tables)
            source.notes.append(f"Seizures follow the consensus rule {rule!r} over {names}.")


def read_expert(path: Path, encoding: str | None = None) -> dict[int, Flags]:
    """One expert's marks, by the infant's number."""
    text = read_text(path, encoding)
    rows = split_rows(text, ";" if ";" in text.partition("\n")[0] else ",")
    header = rows[0][1] if rows else [""]
    if not all(re.fullmatch(r"\d{1,4}", name) for name in header) or len(set(header)) < len(header):
        raise InputError(f"{path}: the first line must give each infant's number once: 1,2,3,...")
    lines = [line for line, _ in rows[1:]]
    columns = zip_longest(*(cells for _, cells in rows[1:]), fillvalue="")
    return {
        int(infant): _marks(cells, lines, path)
        for infant, cells in zip(header, columns, strict=False)
    }


def consensus_seizures(experts: Sequence[Flags], rule: Consensus) -> list[tuple[float, float]]:
    """(onset, end) in seconds of the runs that enough of the experts mark."""
    needed = {"all": len(experts), "majority": len(experts) // 2 + 1, "any": 1}[rule]
    votes = np.zeros(max(map(len, experts)), int)
    for marks in experts:
        votes[: len(marks)] += marks
    edges = np.flatnonzero(np.diff(votes >= needed, prepend=False, append=False))
    return [(float(onset), float(end)) for onset, end in edges.reshape(-1, 2)]


def _tables(folder: Path) -> list[Path]:
    versions = ([folder / f"annotations_2017_{v}.csv" for v in expert] for expert in _EXPERTS)
    return [path for paths in versions if (path := next(filter(Path.is_file, paths), None))]


def _marks(cells: Sequence[str], lines: list[int], path: Path) -> Flags:
    values = np.array([_VALUES.get(cell, 2) for cell in cells])
    length = int(np.flatnonzero(values >= 0).max(initial=-1)) + 1
    odd = np.flatnonzero((values[:length] < 0) | (values[:length] > 1))
    if odd.size:
        raise InputError(
            f"{path}, line {lines[odd[0]]}: {cells[odd[0]][:20]!r} is not 0 or 1. A cell may be "
            "blank only after the recording's end."
        )
    return values[:length] > 0


def _labels(
    tables: list[Path],
    read: Callable[[Path], dict[int, Flags]],
    infant: int,
    rule: Consensus,
    recording: Recording,
) -> Labels:
    experts = [read(table).get(infant, np.zeros(0, bool)) for table in tables]
    if not all(map(len, experts)):
        return Labels(None, (f"Not every expert's table has a column for infant {infant}.",))
    where = f"{tables[0].parent / 'annotations_2017_*.csv'}, column {infant}"
    seizures = tuple(Span(*span, where) for span in consensus_seizures(experts, rule))
    covered = min(map(len, experts))
    if covered >= recording.duration - 2:
        return Labels(seizures)
    note = f"The experts marked only the first {seconds(covered)}; the rest is unlabelled."
    return Labels(seizures, (note,), unlabelled=(Span(covered, recording.duration, where),))
