"""Two folders of SzCORE tables scored against each other."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from eegclf._core.messages import Progress, silent
from eegclf.datasets import UNGROUPED, EventTable, read_events
from eegclf.errors import InputError
from eegclf.evaluation._events import SZCORE, Counts, score_events, score_samples, united
from eegclf.evaluation._metrics import SZCORE_LIMITS, szcore_columns
from eegclf.evaluation._statistics import means
from eegclf.evaluation._window_table import EXCERPTS, LEAST_BACKGROUND_S
from eegclf.recordings import visible_files
from eegclf.windows import merge_intervals

_SUBJECT = re.compile(r"(?:^|[/_])(sub-[^\W_]+)")
_TOTALS = ("recordings", "hours", "events", "events_detected", "false_alarms")
_RATE_COLUMNS = ("false_alarms_per_day", "false_alarms_low", "false_alarms_high")
_SAME_LENGTH_S = 1.0
_MOST_DAYS = 366  # timescoring holds several masks of a byte for each tenth of a second
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False)
class FolderScores:
    """What `score_folders` found. An undefined metric is NaN.

    Attributes
    ----------
    patients : DataFrame
        Each patient's counts and metrics, with a `note` on those that are undefined.
    summary : DataFrame
        One row: the total counts, and each metric's mean over patients with its 95% interval.
    notes : tuple of str
        Remarks on the tables, such as event types that were not counted.
    """

    patients: pd.DataFrame
    summary: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _RecordingCounts:
    events: Counts
    samples: Counts
    seconds: float
    in_alarm_s: float
    excerpt: bool
    notes: tuple[str, ...]


def score_folders(
    reference: str | os.PathLike[str],
    hypothesis: str | os.PathLike[str],
    *,
    progress: Progress = silent,
) -> FolderScores:
    r"""SzCORE's event and sample metrics for tables that are paired by their relative paths.

    Counts are summed within a patient, who is the path's `sub-XX` or else its first folder, and
    metrics are then averaged over patients. A table without a partner is refused.

    Parameters
    ----------
    reference : path-like
        A folder of SzCORE event tables (`*_events.tsv`) with the true seizures.
    hypothesis : path-like
        A folder with a detector's tables, at the same relative paths.
    progress : callable, optional
        Called as `progress(label, done, total)` after each pair of tables.

    Returns
    -------
    FolderScores

    Examples
    --------
    >>> from pathlib import Path
    >>> header = "onset\tduration\teventType\trecordingDuration\n"
    >>> for folder, onset in [(Path("truth"), 1000), (Path("found"), 1020)]:
    ...     folder.mkdir()
    ...     _ = (folder / "sub-01_events.tsv").write_text(f"{header}{onset}\t60\tsz\t3600\n")
    >>> score_folders("truth", "found").patients[["patient", "events_detected", "false_alarms"]]
      patient  events_detected  false_alarms
    0  sub-01                1             0
    """
    reference, hypothesis = Path(reference), Path(hypothesis)
    names = _paired_names(reference, hypothesis)
    by_patient: dict[str, list[_RecordingCounts]] = {}
    for done, name in enumerate(names, 1):
        scored = _score_pair(reference / name, hypothesis / name)
        by_patient.setdefault(_patient(name), []).append(scored)
        progress("Scoring", done, len(names))
    notes = [note for own in by_patient.values() for scored in own for note in scored.notes]
    if UNGROUPED in by_patient:
        notes.append(
            f"Tables with neither sub-XX in their path nor a folder count as one patient, "
            f"{UNGROUPED!r}."
        )
    patients = pd.DataFrame([_patient_row(name, own) for name, own in by_patient.items()])
    totals = {name: patients[name].sum() for name in _TOTALS}
    summary = {"patients": len(patients), **totals, **means(patients, SZCORE_LIMITS)}
    return FolderScores(patients, pd.DataFrame([summary]), tuple(notes))


def _paired_names(reference: Path, hypothesis: Path) -> list[str]:
    expected, given = _find_tables(reference, hypothesis), _find_tables(hypothesis, reference)
    if expected == given:
        return sorted(expected)
    lines = ["Tables are paired by their relative paths, and some have no partner."]
    for folder, missing in ((hypothesis, expected - given), (reference, given - expected)):
        lines += [f"{folder} lacks {name}" for name in sorted(missing)[:_MOST_LISTED]]
        if len(missing) > _MOST_LISTED:
            lines.append(f"{folder} lacks {len(missing) - _MOST_LISTED} more")
    lines.append("A recording without seizures or alarms still needs a table, with one bckg row.")
    raise InputError("\n".join(lines))


def _find_tables(folder: Path, other: Path) -> set[str]:
    """The relative paths of the event tables in `folder`, outside `other` if that lies in it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give two folders of SzCORE event tables.")
    files = visible_files(folder, tuple({other.resolve()} - {folder.resolve()}))
    names = {path.relative_to(folder).as_posix() for path in files if _is_event_table(path)}
    if not names:
        raise InputError(f"{folder} holds no SzCORE event table (*_events.tsv).")
    return names


def _is_event_table(path: Path) -> bool:
    """A BIDS folder holds other tables too, of channels, scans and participants."""
    if path.suffix.lower() != ".tsv":
        return False
    if path.stem.lower().endswith("events"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"eventtype" in file.readline(4096).lower()


def _patient(name: str) -> str:
    if subject := _SUBJECT.search(name):
        return subject[1]
    first, *rest = PurePosixPath(name).parts
    return first if rest else UNGROUPED


def _score_pair(reference_path: Path, hypothesis_path: Path) -> _RecordingCounts:
    reference, hypothesis = read_events(reference_path), read_events(hypothesis_path)
    seconds = reference.duration or hypothesis.duration
    if seconds is None or seconds > _MOST_DAYS * 86_400:
        raise InputError(
            f"{reference_path}: scoring needs the recording's length, in seconds and up to a year. "
            "Give it in the column recordingDuration."
        )
    notes = []
    if hypothesis.duration and abs(hypothesis.duration - seconds) > _SAME_LENGTH_S:
        notes.append(
            f"{hypothesis_path}: recordingDuration is {hypothesis.duration:g} s, but "
            f"{seconds:g} s in the reference, which is used."
        )
    for path, table in ((reference_path, reference), (hypothesis_path, hypothesis)):
        _check_inside(path, table, seconds)
        if ignored := [kind for kind in table.other_types if kind.lower() != "bckg"]:
            notes.append(f"{path}: not counted as seizures: {', '.join(map(repr, ignored))}.")
    seizures, alarms = united(reference.seizures, seconds), united(hypothesis.seizures, seconds)
    merged = merge_intervals(alarms, gap=SZCORE.minDurationBetweenEvents)
    return _RecordingCounts(
        events=score_events(seizures, alarms, seconds),
        samples=score_samples(seizures, alarms, seconds),
        seconds=seconds,
        in_alarm_s=sum(end - start for start, end in merged),
        excerpt=seconds - sum(end - onset for onset, end in seizures) < LEAST_BACKGROUND_S,
        notes=tuple(notes),
    )


def _check_inside(path: Path, table: EventTable, seconds: float) -> None:
    for onset, end in table.seizures:
        if onset >= seconds or end < 0:
            raise InputError(
                f"{path}: the event at {onset:g} s lies outside the recording ({seconds:g} s). "
                "Onsets are seconds from the start of the recording."
            )


def _patient_row(patient: str, recordings: list[_RecordingCounts]) -> dict[str, object]:
    events = sum((each.events for each in recordings), Counts())
    samples = sum((each.samples for each in recordings), Counts())
    in_alarm_s = sum(each.in_alarm_s for each in recordings)
    columns = szcore_columns(events, samples, in_alarm_s, sum(each.seconds for each in recordings))
    notes = []
    if all(each.excerpt for each in recordings):
        columns |= dict.fromkeys(_RATE_COLUMNS, float("nan"))
        notes.append(f"False alarms a day cannot be measured on {EXCERPTS}.")
    if not events.events:
        notes.append("No seizure, so no sensitivity.")
    if not events.detected + events.false_alarms:
        notes.append("No alarm, so no precision.")
    return {
        "patient": patient,
        "recordings": len(recordings),
        "events": events.events,
        "events_detected": events.detected,
        "event_sensitivity": events.sensitivity,
        **columns,
        "note": " ".join(notes),
    }
