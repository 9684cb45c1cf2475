"""The CHB-MIT Scalp EEG Database: `chbNN/chbNN-summary.txt` beside `chbNN_MM.edf`."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from eegclf.datasets._annotations import annotated_seizures
from eegclf.datasets._listing import DataSource, Labels, Listing, Span, read_text
from eegclf.errors import InputError
from eegclf.recordings import Recording

_RECORD = re.compile(r"(chb\d\d)[a-z]?_\d+[+ ]?", re.IGNORECASE)
_SAME_PERSON = {"chb21": "chb01"}
# The other summaries list every record, so one that they lack is unlabelled.
_LISTS_ONLY_SEIZURES = frozenset({"chb24"})
_EDGE = re.compile(r"seizure(?: ?\d+)? (start|end) time")
_SECONDS = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(?:s|secs?|seconds?)?")


@dataclass
class SummaryBlock:
    """One `File Name` block of a summary. Times are (place, text), as written."""

    where: str
    declared: str | None = None
    starts: list[tuple[str, str]] = field(default_factory=list)
    ends: list[tuple[str, str]] = field(default_factory=list)

    def seizures(self) -> tuple[Span, ...]:
        """Starts and ends paired by their order, since the summaries misnumber some."""
        if not str(len(self.starts)) == str(len(self.ends)) == self.declared:
            raise InputError(
                f"{self.where}: the number of seizures is {self.declared or 'missing'}, with "
                f"{len(self.starts)} start and {len(self.ends)} end times. Download it again."
            )
        return tuple(
            Span(_seconds(*start), _seconds(*end), start[0])
            for start, end in zip(self.starts, self.ends, strict=True)
        )


def list_recordings(source: DataSource) -> Iterator[Listing]:
    """Recordings with the database's names. Without a summary, they still have their patient."""
    summaries = cache(partial(read_summary, encoding=source.options.read.encoding))
    for path in source.recordings:
        if case := case_of(path.stem):
            labels = partial(_labels, path, summaries, source.options.seizure_pattern)
            yield Listing(path, labels, person_of_case(case), session=path.stem)
            if case in _SAME_PERSON:
                source.notes.append(f"Case {case} is the same person as {person_of_case(case)}.")


def case_of(record: str) -> str | None:
    """The case of a record's name: chb17 for chb17a_03. None for any other name."""
    match = _RECORD.fullmatch(record)
    return match[1].lower() if match else None


def patient_in_name(path: Path) -> str | None:
    """The person whom a record's name gives."""
    return person_of_case(case) if (case := case_of(path.stem)) else None


def summary_file(path: Path) -> Path | None:
    """The summary of a record's case, beside or just above it."""
    near = (folder / f"{case_of(path.stem)}-summary.txt" for folder in path.parents[:2])
    return next(filter(Path.is_file, near), None)


def person_of_case(case: str) -> str:
    """The person that a case belongs to."""
    return _SAME_PERSON.get(case, case)


def read_summary(path: Path, encoding: str | None = None) -> dict[str, SummaryBlock]:
    """A summary's records, by lower-case name without the extension."""
    records: dict[str, SummaryBlock] = {}
    record = None
    for number, line in enumerate(read_text(path, encoding).split("\n"), start=1):
        key, _, value = (" ".join(part.lower().split()) for part in line.partition(":"))
        where, edge = f"{path}, line {number}", _EDGE.fullmatch(key)
        if key == "file name":
            name = value.removesuffix(".edf")
            if name in records:
                raise InputError(f"{where}: {value} is listed twice. Remove one of the entries.")
            record = records[name] = SummaryBlock(where)
        elif record is not None and key.startswith("number of seizures"):
            record.declared = value
        elif record is not None and edge:
            (record.starts if edge[1] == "start" else record.ends).append((where, value))
    if not records:
        raise InputError(f"{path} has no `File Name:` line. Download the summary again.")
    return records


def record_seizures(summary: dict[str, SummaryBlock], name: str) -> tuple[Span, ...] | None:
    """The seizures of a record according to its case's summary; None if that does not say."""
    # A browser saves chb02_16+.edf with a space for the plus.
    if record := summary.get(name.lower().replace(" ", "+")):
        return record.seizures()
    return () if case_of(name) in _LISTS_ONLY_SEIZURES else None


def _seconds(where: str, text: str) -> float:
    if match := _SECONDS.fullmatch(text):
        return float(match[1])
    raise InputError(f"{where}: {text[:40]!r} is not a time. Write it as `2996 seconds`.")


def _labels(
    path: Path,
    summaries: Callable[[Path], dict[str, SummaryBlock]],
    pattern: str | None,
    recording: Recording,
) -> Labels:
    summary = summary_file(path)
    seizures = None if summary is None else record_seizures(summaries(summary), path.stem)
    if seizures is not None:
        return Labels(seizures)
    if os.path.lexists(f"{path}.seizures"):
        raise InputError(
            f"{path} has seizures, but no {case_of(path.stem)}-summary.txt beside it lists them. "
            "Download that file."
        )
    return annotated_seizures(recording, pattern)
