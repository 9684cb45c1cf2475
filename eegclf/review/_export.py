"""Verdicts as a label table, SzCORE tables and EDF+ annotation files."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath

import edfio
import pandas as pd

from eegclf._core.files import PathLike, atomic_path
from eegclf._core.messages import one_line, printable
from eegclf._core.tables import write_csv
from eegclf.datasets._layouts._reviewed import reviewed_patient
from eegclf.datasets._review import EXPORTS, ReviewedRecording
from eegclf.datasets._szcore import events_path, write_events
from eegclf.errors import InputError
from eegclf.recordings import open_recording
from eegclf.review._decisions import VerdictStore, path_from

_WHOLE, _INCOMPLETE, _ANNOTATIONS = "_events.tsv", "_incomplete.tsv", "_annotations.edf"
_EDF_YEARS = range(1985, 2085)


def export_review(folder: PathLike) -> list[Path]:
    """Write a folder's verdicts into its subfolder `reviewed`, in place of an earlier export.

    `labels.csv` and each recording's `NAME_annotations.edf` divide all its time into seizure,
    normal and unlabelled. An SzCORE table cannot say "unlabelled", so only a recording without
    such time gets `NAME_events.tsv`; the seizures of any other go to `NAME_incomplete.tsv`.

    Parameters
    ----------
    folder : path-like
        A folder that `eegclf review` has opened.

    Returns
    -------
    list of Path
        The files written, `labels.csv` first.
    """
    store = VerdictStore(folder)
    if not store.read().recordings:
        raise InputError(f"{folder} holds no verdicts. Open it with `eegclf review` first.")
    out = store.folder / EXPORTS
    with store.locked() as review:
        recordings = review.recordings | review.set_aside
        for recording in recordings.values():
            if recording.path.resolve().is_relative_to(out.resolve()):
                raise InputError(f"{recording.path} lies where the exports go. Move it elsewhere.")
        out.mkdir(exist_ok=True)
        written, rows = [out / "labels.csv"], []
        for (name, recording), stem in zip(recordings.items(), _stems(recordings), strict=True):
            path, start = recording.path, None
            with suppress(InputError):  # The verdicts on a recording that is gone still count.
                path = recording.locate(store.folder)
                start = open_recording(path, recording.options).start
            patient = _trimmed(reviewed_patient(name, recording, path))
            names = {"file": printable(path_from(out, path)), "patient": patient}
            rows += [names | row for row in _label_rows(recording)]
            (out / stem).parent.mkdir(parents=True, exist_ok=True)
            written += _write_table(out / stem, recording, start)
            written.append(_write_annotations(out / stem, recording, start))
        write_csv(pd.DataFrame(rows), written[0])
        for ending in (_WHOLE, _INCOMPLETE, _ANNOTATIONS):
            for outdated in set(out.rglob(f"*{ending}")) - set(written):
                outdated.unlink()
    return written


def _stems(names: Iterable[str]) -> list[str]:
    """For each name, a path without an ending that stays inside the exports and is its alone."""
    stems, uses = [], Counter[str]()
    for name in names:
        parts = PurePosixPath(re.sub(r"[\\:]", "_", _trimmed(name))).parts
        inside = "/".join(part for part in parts if part.strip("./")) or "recording"
        stem = events_path(inside).as_posix().removesuffix(_WHOLE)
        while uses[stem.casefold()]:
            uses[stem.casefold()] += 1
            stem = f"{stem}-{uses[stem.casefold()]}"
        uses[stem.casefold()] += 1
        stems.append(stem)
    return stems


def _trimmed(text: str) -> str:
    """In one line, and so without the control bytes that separate EDF+ annotations."""
    return one_line(text).strip()


def _stretches(recording: ReviewedRecording) -> list[tuple[float, float, str]]:
    """All the recording's time as (onset, end, label), in order."""
    labelled = {
        "seizure": recording.seizures(),
        "normal": recording.normal(),
        "unlabelled": recording.unlabelled(),
    }
    return sorted((*stretch, label) for label, own in labelled.items() for stretch in own)


def _label_rows(recording: ReviewedRecording) -> list[dict[str, object]]:
    """A row for each stretch, with the notes whose middle lies in it."""
    last = recording.duration - 1e-3
    notes = [(min((v.onset + v.end) / 2, last), v.note) for v in recording.verdicts if v.note]
    return [
        {
            "onset": f"{onset:.9f}".rstrip("0").rstrip("."),
            "duration": f"{end - onset:.9f}".rstrip("0").rstrip("."),
            "label": label,
            "note": " / ".join(_trimmed(note) for time, note in notes if onset <= time < end),
        }
        for onset, end, label in _stretches(recording)
    ]


def _write_table(stem: Path, recording: ReviewedRecording, start: datetime | None) -> list[Path]:
    seizures, incomplete = recording.seizures(), bool(recording.unlabelled())
    if incomplete and not seizures:  # Its one row would call the whole recording background.
        return []
    path = Path(f"{stem}{_INCOMPLETE if incomplete else _WHOLE}")
    write_events(path, seizures, recording.duration, start=start)
    return [path]


def _write_annotations(stem: Path, recording: ReviewedRecording, start: datetime | None) -> Path:
    marks = [
        *_stretches(recording),
        *((onset, end, "unsure") for onset, end in recording.judged("unsure")),
        # MNE takes what follows "@@" for a channel's name.
        *(
            (one.onset, one.end, "note: " + re.sub("@(?=@)", "@ ", _trimmed(one.note)))
            for one in recording.verdicts
            if one.note
        ),
    ]
    edf = edfio.Edf(
        [],
        recording=edfio.Recording(
            startdate=start.date() if start and start.year in _EDF_YEARS else None
        ),
        starttime=start.time().replace(microsecond=0) if start else None,
        annotations=[
            edfio.EdfAnnotation(round(onset, 6), round(end - onset, 6), text)
            for onset, end, text in marks
        ],
    )
    path = Path(f"{stem}{_ANNOTATIONS}")
    with atomic_path(path) as scratch:
        edf.write(scratch)
    return path
