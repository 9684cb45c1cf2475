"""A detector's SzCORE tables scored against a reference, as SzCORE's own evaluator does it."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from eegclf._core.messages import Progress, notes_by_text, seconds, silent, some
from eegclf.datasets import CohortOptions
from eegclf.datasets._cohort import advising_options, as_options
from eegclf.datasets._events import read_events
from eegclf.errors import InputError
from eegclf.evaluation._agreement import are_two_readers
from eegclf.evaluation._events import DAY_S, SZCORE, Counts, score_events, score_samples, united
from eegclf.evaluation._excerpts import EXCERPTS, LEAST_BACKGROUND_S
from eegclf.evaluation._metrics import SZCORE_LIMITS, szcore_columns
from eegclf.evaluation._pairing import Pairing, note_other_types, pair_recordings
from eegclf.evaluation._statistics import means
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals

_TOTALS = ("recordings", "hours", "events", "events_detected", "false_alarms")
_LIMITS = {**SZCORE_LIMITS, "false_seconds_per_day": (0.0, DAY_S)}
_RATE_COLUMNS = (
    *("false_alarms_per_day", "false_alarms_low", "false_alarms_high"),
    "false_seconds_per_day",
)
_ALARMS_ONLY = "in which little but the alarms is labelled"
_MOST_DAYS = 366  # timescoring holds several masks of a byte for each tenth of a second


@dataclass(frozen=True, eq=False)
class FolderScores:
    """What `score_folders` found. An undefined metric is NaN.

    Attributes
    ----------
    patients : DataFrame
        Each patient's counts and metrics, with a `note` on those that are undefined.
    summary : DataFrame
        One row: the total counts, and each metric's mean over patients with its 95% interval and
        standard deviation.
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
    clip: bool
    excerpt: bool
    alarms_only: bool  # Whether little but its alarms is labelled.
    notes: tuple[tuple[str, str], ...]  # A file, and what is said of it.


def score_folders(
    reference: str | os.PathLike[str],
    hypothesis: str | os.PathLike[str],
    *,
    options: CohortOptions | None = None,
    skip_bad: bool = False,
    progress: Progress = silent,
) -> FolderScores:
    r"""SzCORE's event and sample metrics for a detector's tables.

    As in SzCORE's evaluator, times are cut down to whole seconds, counts are summed within a
    patient, and metrics are averaged over patients. A recording without a table is refused.

    Parameters
    ----------
    reference : path-like
        The true seizures: a folder of SzCORE event tables (`*_events.tsv`), or any labelled
        folder, label table or recording that `load_cohort` reads.
    hypothesis : path-like
        A folder with a detector's tables: at the same relative paths as the reference's tables,
        or named after the recordings as `eegclf detect` names them.
    options : CohortOptions, default=None
        How the reference's recordings, patients and labels are read.
    skip_bad : bool, default=False
        Leave out the reference's recordings that cannot be read, with a note.
    progress : callable, optional
        Called as `progress(label, done, total)` after each file.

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
    with advising_options():
        pairs, notes = pair_recordings(
            Path(reference), Path(hypothesis), options or CohortOptions(), skip_bad, progress
        )
    if are_two_readers(Path(reference), Path(hypothesis)):
        notes.append(
            f"These are the figures of the detector in {hypothesis}, not of its reader. "
            "`compare_readers` gives the agreement of the two readers."
        )
    by_patient: dict[str, list[_RecordingCounts]] = {}
    for done, pair in enumerate(pairs, 1):
        scored = _score_pair(pair)
        by_patient.setdefault(pair.patient, []).append(scored)
        progress("Scoring", done, len(pairs))
    notes += notes_by_text(n for own in by_patient.values() for one in own for n in one.notes)
    patients = pd.DataFrame([_patient_row(name, own) for name, own in by_patient.items()])
    totals = {name: patients[name].sum() for name in _TOTALS}
    spreads = {f"{name}_std": patients[name].std(ddof=0) for name in _LIMITS}
    summary = {"patients": len(patients), **totals, **means(patients, _LIMITS), **spreads}
    return FolderScores(patients, pd.DataFrame([summary]), tuple(map(as_options, notes)))


def _score_pair(pair: Pairing) -> _RecordingCounts:
    hypothesis = read_events(pair.hypothesis)
    if hypothesis.unnamed:
        raise InputError(
            f"{pair.hypothesis} does not say what its events are. Add an eventType column."
        )
    if hypothesis.suspected:
        raise InputError(
            f"{pair.hypothesis} has events that may be alarms, among "
            f"{some(map(repr, hypothesis.other_types))}. Give each the eventType sz or bckg."
        )
    duration = pair.duration or hypothesis.duration
    if duration is None or not 1 <= duration <= _MOST_DAYS * DAY_S:
        raise InputError(
            f"{pair.source}: scoring needs the recording's length, from a second to a year. Give "
            "it in seconds, in the column recordingDuration or as RecordingDuration in _eeg.json."
        )
    length = math.floor(duration)
    own, notes = str(pair.hypothesis), []
    if hypothesis.duration and math.floor(hypothesis.duration) != length:
        text = (
            f"recordingDuration is {seconds(hypothesis.duration)}, but {seconds(duration)} in the "
            "reference, which is used. SzCORE's own evaluator would discard this table's alarms."
        )
        notes.append((own, text))
    notes += note_other_types(pair.hypothesis, hypothesis.other_types)
    seizures = _whole_seconds(pair.source, pair.seizures, duration, notes)
    alarms = _whole_seconds(own, hypothesis.seizures, duration, notes)
    unlabelled = [(math.floor(a), min(math.floor(b), length)) for a, b in pair.unlabelled]
    labelled_s = sum(end - start for start, end in subtract_intervals([(0, length)], unlabelled))
    # An alarm this near a seizure detects it, whether or not its own time is labelled.
    near = [(onset - SZCORE.toleranceStart, end + SZCORE.toleranceEnd) for onset, end in seizures]
    counted = subtract_intervals(alarms, subtract_intervals(unlabelled, near))
    merged = merge_intervals(counted, gap=SZCORE.minDurationBetweenEvents)
    background_s = labelled_s - pair.gaps_s - sum(end - onset for onset, end in seizures)
    is_short = pair.clip or background_s < LEAST_BACKGROUND_S * pair.segments
    calm = subtract_intervals([(0, length)], [*unlabelled, *seizures, *merged])
    calm_s = sum(end - start for start, end in calm) - pair.gaps_s
    enough_s = min(LEAST_BACKGROUND_S * pair.segments, length - labelled_s)
    return _RecordingCounts(
        events=score_events(seizures, counted, length),
        samples=score_samples(seizures, subtract_intervals(alarms, unlabelled), length),
        seconds=max(labelled_s - pair.gaps_s, 1),
        in_alarm_s=sum(end - start for start, end in subtract_intervals(merged, unlabelled)),
        clip=pair.clip,
        excerpt=pair.clip or (bool(seizures or unlabelled) and is_short),
        alarms_only=bool(unlabelled) and calm_s < enough_s,
        notes=tuple(notes),
    )


def _whole_seconds(
    source: str, events: Iterable[Interval], duration: float, notes: list[tuple[str, str]]
) -> list[Interval]:
    """The events of SzCORE's 1 Hz mask, in which both ends are rounded down. Adds to `notes`."""
    kept = []
    for onset, end in events:
        if onset >= duration or end < 0:
            raise InputError(
                f"{source}: the event at {seconds(onset)} lies outside the recording "
                f"({seconds(duration)}). Onsets are seconds from the start of the recording."
            )
        first, last = math.floor(max(onset, 0)), math.floor(min(end, duration))
        if first < last:
            kept.append((first, last))
        else:
            text = (
                f"the event at {seconds(onset)} is not counted, since SzCORE rounds its start and "
                "its end down to the same second."
            )
            notes.append((source, text))
    return united(kept, duration)


def _patient_row(patient: str, recordings: list[_RecordingCounts]) -> dict[str, Any]:
    fair = [each for each in recordings if not each.alarms_only]
    if 0 < len(fair) < len(recordings):
        row = _patient_row(patient, fair)
        return row | {"note": f"Recordings {_ALARMS_ONLY} are left out. {row['note']}".strip()}
    events = sum((each.events for each in recordings), Counts())
    samples = sum((each.samples for each in recordings), Counts())
    in_alarm_s = sum(each.in_alarm_s for each in recordings)
    scored_s = sum(each.seconds for each in recordings)
    columns = szcore_columns(events, samples, in_alarm_s, scored_s)
    columns["false_seconds_per_day"] = samples.false_alarms * DAY_S / scored_s
    notes = []
    # Tables do not say that they are of clips, but a stay in files this short would last longer.
    snippets = scored_s < 3600 and all(each.excerpt or each.seconds < 60 for each in recordings)
    if not fair:  # Missed seizures are unknown, and the labelled time is no sample of the rest.
        unknown = (name for name in (*_LIMITS, *_RATE_COLUMNS) if "precision" not in name)
        columns |= dict.fromkeys(unknown, math.nan)
        notes.append(f"Recordings {_ALARMS_ONLY} give only precision. Finish their review.")
    elif snippets or all(each.excerpt for each in recordings):
        columns |= dict.fromkeys(_RATE_COLUMNS, math.nan)
        notes.append(f"False alarms a day cannot be measured on {EXCERPTS}.")
    elif any(each.clip for each in recordings):
        rest = _patient_row(patient, [each for each in recordings if not each.clip])
        columns |= {name: rest[name] for name in (*_RATE_COLUMNS, "hours", "false_alarms")}
        notes.append("Clips are left out of false alarms and hours.")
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
