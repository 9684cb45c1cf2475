"""The Siena Scalp EEG Database: `PNxx/Seizures-list-PNxx.txt`, in clock times typed by hand."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from eegclf._core.messages import seconds, some
from eegclf.datasets._listing import DataSource, Labels, Listing, Span, read_text
from eegclf.errors import InputError
from eegclf.recordings import Recording
from eegclf.recordings._header import DAY_S
from eegclf.recordings._recording import known_clock

_CLOCK = r"\d\d?[.:]\d\d[.:]\d\d"
_RECORD = re.compile(r"(PN\d+)(?:-[\d.]*)?", re.IGNORECASE)
_FIELD = re.compile(
    r"\s*(file name|registration start time|(?:seizure )?(?:start|end) time)\s*:?(.*)",
    re.IGNORECASE,
)

# A field's whole text, its replacement, the reason, and the one recording it is limited to.
_CORRECTIONS = (
    (r"PNO(\d.*)", r"PN0\1", "a letter O for a zero", None),
    (r"(PN\d+)-?\.edf", r"\1-1.edf", "the recording's number is missing", None),
    (r"(\d) (\d[.:]\d\d[.:]\d\d)", r"\1\2", "a space inside the hour", None),
    (r"19\.29\.29", "18.29.29", "the recording ends at 18.57", "pn00-3.edf"),
    (rf".*?({_CLOCK}) ?\(electr.*", r"\1", "the electrical onset is the EEG's", None),
    (rf"({_CLOCK})\D+{_CLOCK}\D*", r"\1", "of two times, the first is taken", None),
)


@dataclass
class ListedRecording:
    """What a list says about one recording. Times are (place, text), after the corrections."""

    registered: list[tuple[str, str]] = field(default_factory=list)
    starts: list[tuple[str, str]] = field(default_factory=list)
    ends: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    where: str = ""


def list_recordings(source: DataSource) -> Iterator[Listing]:
    """Recordings named `PNxx-*` that have their patient's list beside or just above them."""
    listed: dict[Path, list[Path]] = {}
    for path in source.recordings:
        if match := _RECORD.fullmatch(path.stem):
            name = f"seizures-list-{match[1].lower()}.txt"
            near = (f for d in path.parents[:2] for f in d.glob("*.[tT][xX][tT]"))
            if found := next((f for f in near if f.name.lower() == name), None):
                listed.setdefault(found, []).append(path)
    for list_path, paths in listed.items():
        patient = list_path.stem.rpartition("-")[2].upper()
        present = {f.name.lower() for f in paths[0].parent.glob("*")}
        labels = partial(_labels, list_path, present, source.options.read.encoding)
        # The headers keep the time of day, but all of a patient's dates are the same.
        yield from (Listing(p, labels, patient, p.stem, dated=False) for p in paths)


def read_list(
    path: Path, present: Collection[str] = (), encoding: str | None = None
) -> dict[str, ListedRecording]:
    """A list's records by lower-case file name. Names in `present` exist, and stay as written."""
    records: dict[str, ListedRecording] = {}
    name = None
    for number, line in enumerate(read_text(path, encoding).split("\n"), start=1):
        match = _FIELD.match(" ".join(line.split()))
        if match is None:
            continue
        key, text, where = match[1].lower(), match[2].strip(), f"{path}, line {number}"
        text, notes = (text, []) if text.lower() in present else _corrected(text, name, path)
        if key == "file name":
            name = text.lower()
        if name is None:
            raise InputError(f"{where}: a time before any `File name:` line. Add that line.")
        record = records.setdefault(name, ListedRecording(where=where))
        record.notes += [note for note in notes if note not in record.notes]
        if key.startswith("registration"):
            record.registered.append((where, text))
        elif key != "file name":
            (record.starts if "start" in key else record.ends).append((where, text))
    if not records:
        raise InputError(f"{path} has no `File name:` line. Download the list again.")
    return records


def record_labels(record: ListedRecording, header_clock: float | None) -> Labels:
    """A record's seizures, counted from the time of day in its header, modulo 24 hours."""
    if not record.starts or len(record.starts) != len(record.ends):
        raise InputError(
            f"{record.where}: {len(record.starts)} start and {len(record.ends)} end times for "
            "this file. Give each seizure one of each."
        )
    origin, notes = _origin(record, header_clock)
    seizures = []
    for start, end in zip(record.starts, record.ends, strict=True):
        onset = (_clock(*start) - origin) % DAY_S
        seizures.append(Span(onset, onset + (_clock(*end) - _clock(*start)) % DAY_S, start[0]))
    return Labels(tuple(seizures), (*record.notes, *notes))


def _corrected(text: str, file: str | None, path: Path) -> tuple[str, list[str]]:
    notes = []
    for written, replacement, reason, only_in in _CORRECTIONS:
        match = re.fullmatch(written, text[:200], re.IGNORECASE)
        if match and only_in in (None, file):
            meant = match.expand(replacement)
            notes.append(f"Corrected in {path.name}: {text!r} to {meant!r} ({reason}).")
            text = meant
    return text, notes


def _clock(where: str, text: str) -> float:
    if match := re.fullmatch(rf"({_CLOCK})(?:\D*)", text):
        hour, minute, second = map(int, re.split("[.:]", match[1]))
        if hour <= 24 and minute < 60 and second < 60:
            return 3600.0 * hour + 60 * minute + second
    raise InputError(f"{where}: {text[:60]!r} is not a time of day. Write it as 19.58.36.")


def _origin(record: ListedRecording, header_clock: float | None) -> tuple[float, list[str]]:
    if not record.registered:
        if header_clock is None:
            raise InputError(f"{record.where}: neither this list nor the header has a start time.")
        return header_clock, []
    where, text = record.registered[0]
    listed = _clock(where, text)
    if header_clock is None:
        return listed, [f"The header has no start time, so the list's is used ({text})."]
    apart = min((listed - header_clock) % DAY_S, (header_clock - listed) % DAY_S)
    note = f"The list's start ({text}) is {seconds(apart)} from the header's, which is used."
    return header_clock, [note] if apart >= 1 else []


def patient_in_name(path: Path) -> str | None:
    """The person whom a record's name gives."""
    return match[1].upper() if (match := _RECORD.fullmatch(path.stem)) else None


def _labels(
    list_path: Path, present: set[str], encoding: str | None, recording: Recording
) -> Labels:
    records = read_list(list_path, present, encoding)
    name = f"{Path(recording.path or '').stem.lower()}.edf"
    if name not in records:
        return Labels(None, (f"{list_path.name} does not name this file, only {some(records)}.",))
    return record_labels(records[name], known_clock(recording))
