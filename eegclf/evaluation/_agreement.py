"""How far two readers of the same recordings agree, and where they differ."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from eegclf._core.messages import some
from eegclf.datasets._layouts._reviewed import reviewed_folder
from eegclf.datasets._review import ReviewedRecording, read_review
from eegclf.datasets._verdicts import answered, overlaps
from eegclf.errors import InputError
from eegclf.recordings import Interval

_Both = tuple[str, ReviewedRecording, ReviewedRecording]
_Part = tuple[str, Interval, ReviewedRecording]  # Of a seizure, with the other reader's review.
_Difference = tuple[str, float, float, str, str]
_WORDS = {"seizure": "seizure", "normal": "not seizure", "unsure": "unsure"}
# Two readers rarely put an edge on the very same second.
_SAME_EDGE_S = 5.0


@dataclass(frozen=True, eq=False)
class Agreement:
    """What `compare_readers` found. An undefined figure is NaN, and `notes` say why.

    Attributes
    ----------
    summary : dict
        `recordings`; the seizures that `both` marked, and that only one marked in time which the
        other judged (`first_only`, `second_only`); their `event_f1`; those in time that the other
        has not judged (`unjudged`); the `alarms` that both judged, those with the `same` verdict,
        and Cohen's `kappa` on them, with unsure as a third verdict.
    differences : DataFrame
        Each one's `file`, its `start` and `end` in that file's seconds, and what the `first` and
        the `second` reader say.
    notes : tuple of str
        Why a figure is undefined, and which recordings were left out.
    """

    summary: dict[str, float]
    differences: pd.DataFrame
    notes: tuple[str, ...]


def are_two_readers(first: Path, second: Path) -> bool:
    """Whether these are two reviewed folders, and the second is not a detector's to score."""
    folders = [folder.resolve() for folder in map(reviewed_folder, (first, second)) if folder]
    if len({*folders}) < 2 or not _judged(folders[0]):
        return False
    return _judged(folders[1]) or not any(second.rglob("*_events.tsv"))


def compare_readers(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> Agreement:
    """The agreement of two reviewed folders, on the recordings that both hold.

    Two seizures are the same if they overlap. An alarm or a seizure across a join counts once. A
    known seizure counts only for a reader who has confirmed it.

    Parameters
    ----------
    first, second : path-like
        Folders with verdicts, such as a detection and the `--out` of its second review.

    Returns
    -------
    Agreement
    """
    shared, notes = _shared(Path(first), Path(second))
    for path in map(Path, (first, second)):
        if not _judged(reviewed_folder(path) or path):
            raise InputError(f"{path} holds no verdict yet. Give some with `eegclf review`.")
    alarms = [pair for both in shared for pair in _judged_alarms(*both)]
    differences = [row for row in alarms if row[3] != row[4]]
    counts = []
    for is_first in (True, False):
        outcomes, own = _seizures(shared, differences, is_first=is_first)
        counts.append(outcomes)
        differences += own
    matched, alone = (sum(own[outcome] for own in counts) for outcome in ("both", "alone"))
    summary = {
        "recordings": len(shared),
        "both": min(own["both"] for own in counts),
        "first_only": counts[0]["alone"],
        "second_only": counts[1]["alone"],
        "unjudged": sum(own["unjudged"] for own in counts),
        "event_f1": matched / (matched + alone) if matched + alone else math.nan,
        "alarms": len(alarms),
        "same": sum(row[3] == row[4] for row in alarms),
        "kappa": math.nan,
    }
    if len({verdict for row in alarms for verdict in row[3:]}) > 1:
        from sklearn.metrics import cohen_kappa_score  # Slow to import.

        summary["kappa"] = cohen_kappa_score([r[3] for r in alarms], [r[4] for r in alarms])
    else:
        notes.append("No kappa: it needs alarms that both judged, and more than one verdict.")
    if not matched + alone:
        notes.append("No event F1: neither marked a seizure in time that the other judged.")
    order = {name: number for number, (name, _, _) in enumerate(shared)}
    differences.sort(key=lambda row: (order[row[0]], row[1]))
    table = pd.DataFrame(differences, columns=["file", "start", "end", "first", "second"])
    return Agreement(summary, table, tuple(notes))


def _judged(folder: Path) -> bool:
    recordings = read_review(folder).recordings.values()
    return any(one.finished or one.judged("seizure", "normal", "unsure") for one in recordings)


def _shared(first: Path, second: Path) -> tuple[list[_Both], list[str]]:
    """The recordings that both folders hold, known by their content; and a note on the others."""
    ours, theirs = (read_review(reviewed_folder(path) or path) for path in (first, second))
    shared, taken = [], set()
    for name, own in ours.recordings.items():
        other = theirs.verdicts_on(name, own.identity, own.path)
        if other is None and (named := theirs.recordings.get(name)):  # It may be the longer.
            other = named if own.is_continued_by(named.identity, named.path) else None
        if other:
            shared.append((name, own, other))
            taken |= {id(own), id(other)}
    if not shared:
        raise InputError(
            f"{first} and {second} hold reviews of no recording in common. For a second reader, "
            f"run `eegclf review {first}` with `out=` a new folder."
        )
    everything = (*ours.recordings.items(), *theirs.recordings.items())
    left = dict.fromkeys(name for name, one in everything if id(one) not in taken)
    return shared, [f"Left out, since only one folder holds them: {some(left)}."] * bool(left)


def _judged_alarms(
    name: str, own: ReviewedRecording, other: ReviewedRecording
) -> Iterator[_Difference]:
    """The first folder's alarms that start in a recording, with both readers' verdicts."""
    alarms = [alarm for alarm in own.alarms if alarm.start >= 0 and alarm.answer]
    listed = (*answered(other.verdicts, [alarm[:2] for alarm in alarms]), *other.alarms)
    theirs = {alarm[:2]: alarm.answer for alarm in listed}
    for start, end, answer in alarms:
        if answer and (reply := theirs[start, end]):
            yield name, start, end, _WORDS[answer], _WORDS[reply]


def _seizures(
    shared: Sequence[_Both], listed: Sequence[_Difference], *, is_first: bool
) -> tuple[Counter[str], list[_Difference]]:
    """What the other reader makes of one's seizures, and the differences not yet `listed`."""
    seizures: dict[str, list[_Part]] = defaultdict(list)
    for name, first, second in shared:
        own, other = (first, second) if is_first else (second, first)
        for verdict in (one for one in own.verdicts if one.verdict == "seizure"):
            seizures[verdict.id].append((name, verdict.stretch, other))
    outcomes, differences = Counter[str](), list[_Difference]()
    for parts in seizures.values():
        reply = _reply(parts)
        outcomes[{"seizure": "both", "not judged": "unjudged"}.get(reply, "alone")] += 1
        name, stretch, _ = parts[0]
        if reply == "seizure":
            differences += (row for part in parts if is_first for row in _other_edges(*part))
            for part in parts:  # The other's seizure may stay on one side of a join.
                name, (start, end), _ = part
                if end - start > _SAME_EDGE_S and (beyond := _reply([part])) != "seizure":
                    differences.append((name, start, end, *_in_order(beyond, is_first)))
        elif not any(row[0] == name and overlaps(row[1:3], stretch) for row in listed):
            length = sum(end - start for _, (start, end), _ in parts)
            differences.append((name, stretch[0], stretch[0] + length, *_in_order(reply, is_first)))
    return outcomes, differences


def _in_order(reply: str, is_first: bool) -> tuple[str, str]:
    return ("seizure", reply) if is_first else (reply, "seizure")


def _reply(parts: Sequence[_Part]) -> str:
    said = {word for _, stretch, other in parts for word in _said(other, stretch)}
    return next((word for word in _WORDS.values() if word in said), "not judged")


def _said(review: ReviewedRecording, stretch: Interval) -> Iterator[str]:
    """Calm time beside something undecided is no verdict on a seizure that reaches into both."""
    listed = (*review.alarms, *review.known)
    waiting = any(not one.answer and overlaps(one[:2], stretch) for one in listed)
    said = (review.judged("seizure"), () if waiting else review.normal(), review.judged("unsure"))
    for word, stretches in zip(_WORDS.values(), said, strict=True):
        if any(overlaps(stretch, one) for one in stretches):
            yield word


def _other_edges(name: str, stretch: Interval, other: ReviewedRecording) -> Iterator[_Difference]:
    for start, end in (one for one in other.judged("seizure") if overlaps(one, stretch)):
        early, late = start - stretch[0], end - stretch[1]
        if max(abs(early), abs(late)) > _SAME_EDGE_S:
            yield name, *stretch, "seizure", f"seizure, onset {early:+.0f} s, end {late:+.0f} s"
