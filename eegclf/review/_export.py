"""The export: events as a dated table and as annotations, and verdicts as labels."""

import codecs
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

import pandas as pd

from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, ignore, one_line, printable, some
from eegclf._core.outputs import Outputs
from eegclf._core.tables import CONTROL_PICTURES, csv_bytes
from eegclf.alarms._folder import is_detection, read_detections
from eegclf.alarms._reviewed_stays import Event, File, ReviewedStay, as_reviewed, reviewed_stays
from eegclf.datasets._layouts._reviewed import reviewed_patient
from eegclf.datasets._review import EXPORTS, ReviewedRecording, read_review
from eegclf.datasets._szcore import events_path, write_events
from eegclf.datasets._verdicts import SAME_TIME_S, Listed
from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions
from eegclf.review._annotations import annotation_file, header_start, without_gaps
from eegclf.review._decisions import path_from
from eegclf.windows._intervals import subtract_intervals

EVENTS, LABELS = "events.csv", "labels.csv"

_SZCORE = "_events.tsv"
_MOST_NAME_BYTES = 220  # Leaves room for an ending within a file system's 255.
_MARKS = {
    "confirmed": "seizure",
    "unsure": "unsure",
    "unreviewed": "unreviewed alarm",
    "rejected": "rejected alarm",
}
# There is no `onset`, so that this is never taken for a label table, with every row a seizure.
_EVENT_COLUMNS = (
    "patient", "stay", "clock", "seconds", "span", "verdict", "kind", "repeat", "type", "note",
    "strength", "channels", "disconnected", "saturated", "group", "file", "start", "end",
    "dropped", "simulated",
)  # fmt: skip

_Parts = list[tuple[Interval, Event]]
_Groups = Mapping[tuple[str, float] | None, str]  # By `Event.alarm`.


def export_review(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    notify: Notify = ignore,
) -> list[Path]:
    """Write a folder's alarms and verdicts, in place of an earlier export.

    `events.csv` lists the alarms and added seizures, and each recording's `NAME_annotations.edf`
    shows them in a viewer. With a review, `labels.csv` divides all time into seizure, normal and
    unlabelled, and a recording without unlabelled time gets SzCORE's `NAME_events.tsv`.

    Parameters
    ----------
    folder : path-like
        A detection folder, or one that `eegclf review` has opened.
    out : path-like, default=None
        The folder to write in. None is the subfolder `reviewed`.
    overwrite : bool, default=False
        Rename a file that is in the way, if eegclf did not write it or it has been edited. False
        refuses to export then.
    notify : callable, default=ignore
        Called with each note, such as on a file that was renamed.

    Returns
    -------
    list of Path
        The files written. The first is `labels.csv` or, without a review, `events.csv`.
    """
    folder = Path(folder).absolute()
    stays, groups = _read(folder)
    every = [file for stay in stays for file in stay.files]
    stems = dict(zip(every, _stems(file.name for file in every), strict=True))
    parts = {file: own for stay in stays for file, own in _parts(stay).items()}
    labels = {file: _labels(file, parts[file]) for file in every if file.reviewed}
    target = folder / EXPORTS if out is None else Path(out).absolute()
    if target.resolve() == folder.resolve():
        raise InputError(f"{folder} has tables of its own. Export into another folder.")
    way_out = "Move what you want to keep, or have `eegclf export` rename it with `overwrite=True`."
    outputs = Outputs(target, "export", way_out, overwrite, notify)
    # An export without a ledger may have been edited, so all its files are set aside.
    if earlier := target.name == EXPORTS and (target / LABELS).is_file() and outputs.is_new:
        outputs = replace(outputs, set_aside=True, notify=ignore)

    tables = {LABELS: _label_table(labels, target, notify)} if labels else {}
    stays = [stay for stay in stays if stay.first.is_listed]
    tables[EVENTS] = _event_table(stays, groups)
    if len(stays) > 1:
        tables |= {f"{stems[stay.first]}_stay.csv": _event_table([stay], groups) for stay in stays}
    # A viewer or an evaluator would lay its marks over the recording that has taken its place.
    stems = {file: stem for file, stem in stems.items() if not _replaced(file)}
    names = []
    with outputs.replacing() as scratch:

        def place(name: str) -> Path:
            names.append(name)
            return scratch(name)

        for name, table in tables.items():  # Without the mark, Excel assumes a local code page.
            place(name).write_bytes(codecs.BOM_UTF8 + csv_bytes(table))
        for file, stem in stems.items():
            own = labels.get(file)
            if own and not own.unlabelled():
                start = file.detection.start
                write_events(place(stem + _SZCORE), own.seizures(), own.duration, start=start)
            for ending, content in _annotation_files(file, parts[file]):
                place(stem + ending).write_bytes(content)
    if earlier:  # SzCORE's evaluator would take these for references.
        old = {stem + end for stem in stems.values() for end in (_SZCORE, "_incomplete.tsv")}
        outputs.rename(sorted(old - {*names}))
        notify(f"Note: the files of the earlier export in {target} are kept as NAME.kept-1.")
    if unplaced := [file.name for file in stems if not (file.recording or file.identity.start)]:
        notify(
            f"Note: EDFbrowser will misplace the annotations of {some(unplaced)}, since the "
            "recording is gone, and with it the date in its header. Put it back, and export again."
        )
    return [target / name for name in names]


def _read(folder: Path) -> tuple[list[ReviewedStay], _Groups]:
    review = read_review(folder)
    if is_detection(folder):
        found = read_detections(folder)
        rows = found.alarms[["file", "start", "group"]].to_numpy()
        groups: _Groups = {(file, start): group for file, start, group in rows}
        return reviewed_stays(found, folder, found.options, review), groups
    if not review.recordings:
        raise InputError(
            f"{folder} holds no verdicts and no detection. Give the folder that `eegclf detect` "
            "wrote, or open this one with `eegclf review` first."
        )
    shown = {name: as_reviewed(own) for name, own in review.recordings.items()}
    return reviewed_stays(shown, folder, ReadOptions(), review), {}


def _replaced(file: File) -> bool:
    """Whether something else lies where the reader saw it."""
    return bool(not file.recording and file.reviewed and file.reviewed.path.is_file())


def _stems(names: Iterable[str]) -> list[str]:
    """For each name, a path without an ending that stays inside the exports and is its alone."""
    stems, uses = [], Counter[str]()
    for name in names:
        parts = PurePosixPath(re.sub(r"[\\:]", "_", one_line(name).strip())).parts
        inside = "/".join(part for part in parts if part.strip("./")) or "recording"
        above, slash, last = events_path(inside).as_posix().removesuffix(_SZCORE).rpartition("/")
        stem = above + slash + last.encode()[:_MOST_NAME_BYTES].decode(errors="ignore")
        while uses[stem.casefold()]:
            uses[stem.casefold()] += 1
            stem = f"{stem}-{uses[stem.casefold()]}"
        uses[stem.casefold()] += 1
        stems.append(stem)
    return stems


def _cell(text: str) -> str:
    """In one line. Where Excel parts columns by semicolons, no formula may follow one."""
    return re.sub(r'(?<=;)(?="*[=+@-])', " ", one_line(text).strip())


def _event_table(stays: Sequence[ReviewedStay], groups: _Groups) -> pd.DataFrame:
    rows = [
        (
            _cell(stay.patient),
            _cell(stay.first.name),
            event.file.clock_at(event.start),
            event.seconds,
            event.span,
            event.verdict,
            event.row.kind,
            int(event.row.repeat and not event.counts),
            _cell(event.row.type),
            _cell(event.row.note),
            event.strength and round(event.strength, 3),
            _cell(", ".join(event.channels)),
            int(event.disconnected),
            int(event.saturated),
            _cell(groups.get(event.alarm, "")),
            _cell(event.file.name),
            event.start,
            round(event.start + event.span, 6),
            int(event.file.dropped),
            int(event.file.detection.simulated),
        )
        for stay in stays
        for event in stay.events
        if event.counts or event.is_alarm
    ]
    return pd.DataFrame(rows, columns=_EVENT_COLUMNS)


def _parts(stay: ReviewedStay) -> dict[File, _Parts]:
    """The events that reach into each file, with the stretch of it that they take."""
    parts: dict[File, _Parts] = {file: [] for file in stay.files}
    offsets = [file.detection.offset for file in stay.files]
    for event in stay.events:
        first = bisect_right(offsets, event.file.detection.offset) - 1
        for file in stay.files[first : max(bisect_right(offsets, event.row.end - 1e-6), first + 1)]:
            start, end = (time - file.detection.offset for time in (event.row.start, event.row.end))
            parts[file].append(((max(start, 0.0), min(end, file.detection.duration)), event))
    return parts


def _annotation_files(file: File, parts: _Parts) -> Iterator[tuple[str, bytes]]:
    own = file.reviewed
    known = subtract_intervals(own.seizures(), own.judged("seizure")) if own else ()
    marks = [(*stretch, "seizure (original labels)") for stretch in known]
    for stretch, event in parts:
        if event.counts:
            marks.append((*stretch, _MARKS[event.verdict]))
        if (said := [*filter(None, [event.row.type, event.row.note])]) and not event.row.repeat:
            marks.append((*stretch, f"note: {': '.join(said)}"))
    start = header_start(file.recording) if file.recording else file.identity.start
    if file.recording and (joined := without_gaps(marks, file.recording)) is not None:
        yield "_gapless_annotations.edf", annotation_file(joined, start)
    yield "_annotations.edf", annotation_file(marks, start)


def _labels(file: File, parts: _Parts) -> ReviewedRecording:
    """A file's review, in which the time and the alarms that came after it are unlabelled."""
    assert file.reviewed is not None
    own = file.reviewed
    waiting = [Listed(*at) for at, one in parts if one.verdict == "unreviewed" and one.counts]
    now = max(file.detection.duration, file.recording.duration if file.recording else 0.0)
    duration = now if now > own.duration + SAME_TIME_S else own.duration
    return own.model_copy(update={"duration": duration, "alarms": (*own.alarms, *waiting)})


def _label_table(
    labels: Mapping[File, ReviewedRecording], out: Path, notify: Notify
) -> pd.DataFrame:
    rows = []
    for file, own in labels.items():
        path = (file.recording and file.recording.path) or own.path
        if _replaced(file):  # Its rows would label another recording.
            cause = f"{path} was replaced, or cannot be read. Its seizures are in {EVENTS}"
            notify(printable(f"Note: {file.name} gets no labels and no annotations: {cause}."))
            continue
        name = printable(path_from(out, path)).translate(CONTROL_PICTURES)
        patient = _cell(reviewed_patient(file.name, own, path))
        rows += [(name, patient, *row) for row in _label_rows(own)]
    return pd.DataFrame(rows, columns=["file", "patient", "onset", "duration", "label", "note"])


def _label_rows(own: ReviewedRecording) -> Iterator[tuple[str, str, str, str]]:
    """All its time, in order. A stretch with a note has a row of its own, unless in a seizure."""
    noted = [one for one in own.verdicts if one.note]
    cuts = sorted({time for one in noted for time in one.stretch})
    stretches = [(*stretch, "seizure") for stretch in own.seizures()]
    for label, whole in (("normal", own.normal()), ("unlabelled", own.unlabelled())):
        for start, end in whole:
            inner = cuts[
                bisect_right(cuts, start + SAME_TIME_S) : bisect_right(cuts, end - SAME_TIME_S)
            ]
            stretches += [(*piece, label) for piece in pairwise([start, *inner, end])]
    stretches.sort()
    onsets, notes = [onset for onset, _, _ in stretches], defaultdict(list)
    for one in noted:
        notes[bisect_right(onsets, sum(one.stretch) / 2) - 1].append(_cell(one.note))
    for number, (onset, end, label) in enumerate(stretches):
        first, length = (f"{time:.9f}".rstrip("0").rstrip(".") for time in (onset, end - onset))
        yield first, length, label, " / ".join(notes[number])
