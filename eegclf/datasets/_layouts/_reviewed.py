"""A folder that `detect` or `run` wrote. Its verdicts are labels, and nothing else in it is.

Its recordings lie elsewhere, so it takes the place of the other layouts and is not in their table.
"""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from eegclf._core.messages import seconds, some
from eegclf.datasets._cohort import CohortOptions
from eegclf.datasets._layouts import LAYOUTS
from eegclf.datasets._listing import DataSource, Labels, Listing, Span
from eegclf.datasets._patients import patient_of
from eegclf.datasets._review import EXPORTS, REVIEW_FILE, Review, ReviewedRecording, read_review
from eegclf.datasets._verdicts import overlaps
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording
from eegclf.recordings._stay import UNGROUPED
from eegclf.windows._intervals import subtract_intervals, total_seconds

LAYOUT = "reviewed"

_OUTPUT_MARKS = (("detection.json",), ("detection.sqlite",), ("provenance.json", "predictions.csv"))
_MEANING = ("rename", "unit", "encoding")


def reviewed_folder(path: Path) -> Path | None:
    """The folder whose `review.json` a path stands for: itself, or the one above its exports."""
    path = path.absolute()
    places = [path, path.parent] if path.name in (EXPORTS, REVIEW_FILE) else [path]
    return next((place for place in places if os.path.lexists(place / REVIEW_FILE)), None)


def is_output(folder: Path) -> bool:
    """Whether `detect`, `run` or `review` wrote into this folder."""
    marks = (*_OUTPUT_MARKS, (REVIEW_FILE,))
    return any(all(os.path.lexists(folder / name) for name in names) for names in marks)


def list_reviews(sources: Sequence[DataSource]) -> list[tuple[Listing, DataSource]]:
    """The judged recordings of output folders. Several may have judged the same one."""
    listed = []
    reviews: dict[Path, list[tuple[str, ReviewedRecording, DataSource]]] = defaultdict(list)
    unjudged: list[tuple[DataSource, dict[str, ReviewedRecording]]] = []
    for source in sources:
        review = read_review(source.root)
        judged = _judged_recordings(source, review)
        everything = review.recordings | review.set_aside
        unjudged.append((source, {n: one for n, one in everything.items() if n not in judged}))
        for name, reviewed in judged.items():
            try:
                reviews[reviewed.locate(source.root)].append((name, reviewed, source))
            except InputError as error:
                if name in review.recordings:
                    gone = Listing(reviewed.path, partial(_labels, [reviewed], None, ""))
                    gone = replace(gone, file=name, patient=reviewed.patient, fault=str(error))
                    listed.append((gone, source))
                else:
                    source.notes.append(
                        f"The verdicts on {name} are kept, but not used: another recording has "
                        f"taken its name, and it is no longer at {reviewed.path}."
                    )
    shared = defaultdict(list)
    for path, own in reviews.items():
        name, _, source = own[0]
        listed.append((_listing(name, [one for _, one, _ in own], path, source), source))
        if len(datasets := tuple(dict.fromkeys(one.dataset for _, _, one in own))) > 1:
            shared[datasets].append(name)
    for datasets, names in shared.items():
        sources[0].notes.append(
            f"Judged in {some(datasets)}, and listed once, under {datasets[0]}: {some(names)}."
        )
    supplied = {one.digest for own in reviews.values() for _, one, _ in own}
    for source, idle in unjudged:
        if left_out := [name for name, one in idle.items() if one.digest not in supplied]:
            source.notes.append(f"Left out, since none of their time is judged: {some(left_out)}.")
    return sorted(listed, key=lambda item: item[0].path)


def reviewed_patient(name: str, reviewed: ReviewedRecording, path: Path) -> str:
    """The patient of a reviewed recording that lies at `path`, as `load_cohort` finds it."""
    return _patient(reviewed, *_in_its_own_folder(name, path, CohortOptions(read=reviewed.options)))


def patient_at(name: str, path: Path, read: ReadOptions) -> str:
    """The patient whom the layouts and folders give a recording. It need not exist any more."""
    return patient_of(*_in_its_own_folder(name, path, CohortOptions(read=read)), {})


def unused_review_notes(source: DataSource, given: Sequence[DataSource]) -> list[str]:
    """Notes on reviewed folders inside a DATA folder that are not DATA themselves."""
    inside = {path.parent for path in source.root.glob(f"*/{REVIEW_FILE}")}
    unused = inside - {other.path for other in given} if source.kind == "folder" else set()
    return [f"To use the verdicts in {folder}, give it as DATA." for folder in sorted(unused)]


def _judged_recordings(source: DataSource, review: Review) -> dict[str, ReviewedRecording]:
    """Each recording with labelled time, by name."""
    everything = review.recordings | review.set_aside
    judged = {name: one for name, one in everything.items() if one.seizures() or one.normal()}
    if not any(one.finished or one.judged("seizure", "normal") for one in judged.values()):
        raise InputError(
            f"{source.path} holds eegclf's output, but no verdict of seizure or not seizure, and "
            "a detector's alarms are not labels. Judge them with `eegclf review`, or give the "
            "recordings and their labels as DATA."
        )
    return judged


def _listing(
    name: str, reviews: Sequence[ReviewedRecording], path: Path, source: DataSource
) -> Listing:
    """The recording is read as in the first of its reviews."""
    asked, reviewed = source.options.read, reviews[0]
    # The montage is a choice of the model's, and no part of what the reader took the file to mean.
    read = reviewed.options
    if asked.channels == "as-is":
        read = replace(read, channels="as-is")
    if any(getattr(asked, key) not in ({}, None, getattr(read, key)) for key in _MEANING):
        source.notes.append(
            f"The recordings of {source.path.name} are read as they were reviewed, whatever "
            "`rename=`, `unit=` and `encoding=` say."
        )
    original, around = _in_its_own_folder(name, path, replace(source.options, read=read))
    labels = partial(_labels, reviews, original, str(source.root / REVIEW_FILE))
    listing = replace(original, path=path, labels=labels, file=name, where=None, read=read)
    try:
        return replace(listing, patient=_patient(reviewed, original, around))
    except InputError as error:
        return replace(listing, patient=UNGROUPED, fault=str(error))


def _in_its_own_folder(name: str, path: Path, options: CohortOptions) -> tuple[Listing, DataSource]:
    """What the other layouts make of a recording, under the DATA from which its name leads."""
    parts = PurePosixPath(name).parts
    depth = max(
        (n for n in range(len(parts)) if path.parts[-n - 1 :] == parts[-n - 1 :]), default=0
    )
    source = DataSource(
        "recording", path, path.parents[min(depth, len(path.parents) - 1)], (path,), options
    )
    for layout in LAYOUTS.values():
        with suppress(InputError):  # Its original labels are not needed.
            if found := [listing for listing in layout(source) if listing.path == path]:
                return found[0], source
    return Listing(path, None), source


def _patient(reviewed: ReviewedRecording, original: Listing, source: DataSource) -> str:
    if reviewed.patient and reviewed.patient != UNGROUPED:
        return reviewed.patient
    return patient_of(original, source, {})


def _labels(
    reviews: Sequence[ReviewedRecording], original: Listing | None, where: str, recording: Recording
) -> Labels:
    """What the reviews say together. Time on which they disagree is unlabelled."""
    start = None
    with suppress(InputError):  # A label table may correct the header's start.
        start = original.labels(recording).start if original and original.labels else None
    ictal = [stretch for one in reviews for stretch in one.seizures()]
    normal = [stretch for one in reviews for stretch in one.normal()]
    unsure = [stretch for one in reviews for stretch in one.judged("unsure")]
    beyond = (recording.duration, math.inf)
    seizures = subtract_intervals(ictal, [*normal, *unsure, beyond])
    labelled = [*seizures, *subtract_intervals(normal, [*ictal, *unsure])]
    unlabelled = subtract_intervals([(0.0, recording.duration)], labelled)
    disputed = total_seconds(subtract_intervals([*ictal, *normal], [*labelled, beyond]))
    note = f"Its reviews disagree on {seconds(disputed)}, which are unlabelled."
    typed = [one for review in reviews for one in review.verdicts if one.type]
    types = {
        seizure: {one.type for one in typed if overlaps(one.stretch, seizure)}
        for seizure in seizures
    }
    return Labels(
        seizures=tuple(Span(*stretch, where) for stretch in seizures),
        notes=(note,) if disputed else (),
        start=start,
        unlabelled=tuple(
            Span(*stretch, where) for stretch in unlabelled if overlaps(stretch, stretch)
        ),
        types=tuple((*seizure, min(own)) for seizure, own in types.items() if len(own) == 1),
    )
