"""Seizures in annotations: how marks pair up, and what becomes of those that are not counted."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from eegclf._core.messages import seconds, some
from eegclf.datasets._cohort import TypedSeizure
from eegclf.datasets._listing import DataSource, Labels, Listing, Span
from eegclf.datasets._vocabulary import (
    Meaning,
    looks_misdecoded,
    meaning,
    names_seizure,
    seizure_type,
    suggests_seizure,
)
from eegclf.errors import InputError
from eegclf.recordings import Annotation, Interval, Recording
from eegclf.recordings._header import LONGEST_RECORDING_S
from eegclf.windows._intervals import merge_intervals

# BrainVision and Nihon Kohden give a mark that has no length the length of one sample.
_POINT_S = 0.05
# Viewers give such a mark a length of one second, or of a few.
_NOMINAL_S = 1.0
_SHORT_S = 5.0
# Two annotators, or the electrical and the clinical signs, can put one edge this far apart.
_SAME_EVENT_S = 60.0
# A remark such as "seizure spreads" this long after an open onset is another seizure.
_LONGEST_S = 300.0
# A plain "end" this long after an onset may as well be the end of the recording.
_REACH_S = 600.0
# Status epilepticus may last for days, so a mark of it without an end reaches to the file's end.
_STATUS_EPILEPTICUS = re.compile(r"(?i)status[ _-]?epilepticus|\bN?CSE\b")


class UnpairedMark(InputError):
    """An onset without an end or the reverse, `at` some second. Another file may have its partner.

    `marks` are all that the file has.
    """

    at: float
    marks: Collection[Annotation]


@dataclass(frozen=True)
class _Mark:
    onset: float
    duration: float
    says: Meaning
    stated: bool  # A row of an SzCORE table, whose duration is the seizure's however short.

    @property
    def named(self) -> bool:
        return self.says.subject == "seizure"

    @property
    def is_onset(self) -> bool:
        return self.says.edge == "onset"

    @property
    def is_end(self) -> bool:
        # "Seizure, stopped by lorazepam" with a duration describes the whole seizure.
        described = self.named and self.duration > _SHORT_S and len(self.says.words.split()) > 3
        return self.says.edge == "end" and not (described or self.stated)

    @property
    def is_clinical(self) -> bool:
        return self.says.subject == "clinical" or "clinical" in self.says.words.split()

    @property
    def is_firm(self) -> bool:
        """Whether it can only be about a seizure in the EEG, which "EEG stop" need not be."""
        loose = self.is_end and "eeg" in self.says.words and "offset" not in self.says.words
        return self.named or (self.says.subject == "electrical" and not loose)


def list_recordings(source: DataSource) -> list[Listing]:
    """The last layout. A file without a seizure mark is unlabelled: perhaps nobody read it."""
    labels = partial(annotated_seizures, pattern=source.options.seizure_pattern)
    return [Listing(path, labels) for path in source.recordings]


def annotated_seizures(recording: Recording, pattern: str | None) -> Labels:
    """The seizures among a recording's annotations."""
    spans = marked_seizures(recording.name, recording.annotations, pattern)
    seizures = tuple(Span(onset, end, recording.name) for onset, end in spans)
    return Labels(
        seizures or None, types=marked_types(spans, recording.annotations, pattern), marked=True
    )


def marked_types(
    spans: Iterable[Interval], marks: Iterable[Annotation], pattern: str | None
) -> tuple[TypedSeizure, ...]:
    """The seizures among `spans` whose mark at the onset gives a type."""
    named = {
        mark.onset: name
        for mark in marks
        if names_seizure(mark.text, pattern)
        and meaning(mark.text, pattern).edge != "end"
        and (name := seizure_type(mark.text))
    }
    return tuple((onset, end, named[onset]) for onset, end in spans if onset in named)


def marked_seizures(
    where: str,
    annotations: Collection[Annotation],
    pattern: str | None,
    stated: Collection[Annotation] = (),
) -> tuple[Interval, ...]:
    """Sorted (onset, end) of marks that have a duration, or come as an onset and then an end.

    The `stated` ones are seizures whatever their text, and their duration is never nominal.
    """
    marks = [
        _Mark(a.onset, a.duration, meaning(a.text, "^" if a in stated else pattern), a in stated)
        for a in dict.fromkeys(annotations)
    ]
    lengths = Counter(mark.duration for mark in marks if not mark.named)
    # The length that every other mark has is the viewer's, not the seizure's.
    usual = next(iter(lengths)) if len(lengths) == 1 else math.nan
    marks = [
        mark
        for mark in marks
        if mark.named or (mark.says.subject != "other" and (mark.is_end or pattern is None))
    ]
    marks.sort(key=lambda mark: (mark.onset, not mark.is_end, mark.duration, mark.says.words))
    edges, spans = _edges_and_spans(marks, usual)
    try:
        return tuple(sorted({*spans, *_enclosed(edges, spans)}))
    except UnpairedMark as error:
        error.args, error.marks = (f"{where}: {error}",), annotations
        raise


def _edges_and_spans(marks: list[_Mark], usual: float) -> tuple[list[_Mark], list[Interval]]:
    """The marks that are moments, and the (onset, end) of those whose duration is meant."""
    starts = {(mark.says, round(mark.onset, 3)) for mark in marks}
    stops = {(mark.says, round(mark.onset + mark.duration, 3)) for mark in marks}
    edges, spans = [], []
    following = next_edge = None
    for mark in reversed(marks):
        stop = mark.onset + mark.duration
        # A table with a row for each second has marks that touch.
        tiled = (mark.says, round(stop, 3)) in starts or (mark.says, round(mark.onset, 3)) in stops
        if mark.is_end or (mark.duration <= _POINT_S and not mark.stated):
            is_edge = True
        elif mark.is_onset and not mark.stated:
            nominal = mark.duration <= _NOMINAL_S or mark.duration == usual <= _SHORT_S
            is_edge = nominal or _closes(next_edge, mark)
        else:
            nominal = math.isclose(mark.duration, _NOMINAL_S, abs_tol=0.01) and not mark.stated
            is_edge = not tiled and (
                nominal or (mark.duration <= _SHORT_S and _closes(following, mark))
            )
        if is_edge:
            edges.append(mark)
        elif mark.says.subject != "bare":
            spans.append((mark.onset, stop))
        if mark.is_end or mark.is_firm:
            following = mark
            next_edge = mark if mark.is_end or mark.is_onset else next_edge
    return edges[::-1], spans


def _closes(end: _Mark | None, mark: _Mark) -> bool:
    """Whether `end` is an end mark that overrules the duration of `mark`."""
    if end is None or not end.is_end:
        return False
    if mark.is_onset and end.is_firm:
        return True
    near = mark.duration < end.onset - mark.onset <= _REACH_S
    return (
        near
        and mark.duration <= _SHORT_S
        and (end.is_firm or not mark.stated or mark.duration <= _NOMINAL_S)
    )


def _enclosed(edges: list[_Mark], spans: list[Interval]) -> list[Interval]:
    """The seizures between onset and end marks. A firm mark without its partner is an error."""
    in_span = _within(spans)
    firm = [mark for mark in edges if mark.is_end or mark.is_firm]
    found, unclosed = _pair(firm, in_span)
    before_span = _within(spans, before=_SAME_EVENT_S)
    for mark in unclosed:
        if mark.named or not before_span(mark.onset):
            raise _unpaired("seizure", mark, "end")
    # Clinical and bare onsets count only for a seizure that has no firm one.
    taken = _within([*spans, *found])
    loose = [m for m in edges if (m.is_end or not m.is_firm) and not taken(m.onset)]
    found += _pair(loose, _within([*spans, *found], before=_SAME_EVENT_S))[0]
    second_end = _within(found, after=_SAME_EVENT_S)
    clinical_end = _within(found, after=_LONGEST_S)
    for mark in edges:
        explained = clinical_end if mark.is_clinical else second_end
        if mark.is_end and mark.named and not (in_span(mark.onset) or explained(mark.onset)):
            raise _unpaired("end", mark, "onset")
    return found


def _pair(
    edges: list[_Mark], covered: Callable[[float], bool]
) -> tuple[list[Interval], list[_Mark]]:
    """Each onset with its best end before the next onset, and the onsets that have none."""
    groups: list[tuple[_Mark, list[_Mark]]] = []
    for mark in edges:
        opened, ends = groups[-1] if groups else (None, [])
        if mark.is_end:
            if opened is not None and _can_end(opened, mark):
                ends.append(mark)
        elif not (covered(mark.onset) or (opened and not ends and _same_seizure(opened, mark))):
            groups.append((mark, []))
    spans = [(opened.onset, _best_end(ends).onset) for opened, ends in groups if ends]
    return spans, [opened for opened, ends in groups if not ends]


def _same_seizure(opened: _Mark, mark: _Mark) -> bool:
    second_onset = mark.is_onset and mark.is_clinical == opened.is_clinical
    return mark.onset - opened.onset <= (_SAME_EVENT_S if second_onset else _LONGEST_S)


def _can_end(opened: _Mark, end: _Mark) -> bool:
    if not (opened.is_firm or opened.is_clinical) and end.says.subject == "bare":
        return False  # "onset" and "offset" may be those of a stimulus.
    alike = opened.says.subject == end.says.subject and opened.is_firm
    sure = opened.is_firm and (end.is_firm or end.is_clinical or "offset" in end.says.words)
    return alike or sure or end.onset - opened.onset <= _REACH_S


def _best_end(ends: list[_Mark]) -> _Mark:
    """The first end in the EEG, else the first clinical one, else the first bare one."""
    latest = ends[0].onset + _LONGEST_S
    near = [end for end in ends if end.onset <= latest or (end.named and not ends[0].named)]
    return min(near, key=lambda end: (end.says.subject == "bare", end.is_clinical, not end.is_firm))


def _unpaired(what: str, mark: _Mark, lacks: str) -> UnpairedMark:
    # The text stays out of the message: it can hold a name, and messages reach the report.
    nominal = f": its {seconds(mark.duration)} is a nominal length" * (
        lacks == "end" and mark.duration > _POINT_S
    )
    error = UnpairedMark(
        f"the {what} marked at {seconds(mark.onset)} has no {lacks}{nominal}. Give seizures a "
        "duration or an onset and an end mark, choose the marks with `seizure_pattern=`, or use a "
        "label table."
    )
    error.at = mark.onset
    return error


def _within(
    spans: Iterable[Interval], *, before: float = 1.0, after: float = 1.0
) -> Callable[[float], bool]:
    """The test whether a time lies in one of the spans, widened by so many seconds."""
    merged = merge_intervals([(onset - before, end + after) for onset, end in spans])
    onsets = [onset for onset, _ in merged]
    return lambda time: (at := bisect_right(onsets, time)) > 0 and time <= merged[at - 1][1]


def suspected_stretches(
    marks: Sequence[Annotation], seizures: Sequence[Interval], pattern: str | None
) -> tuple[Interval, ...]:
    """The time that is not normal, since an uncounted mark names, suspects or may hide a seizure.

    That is the mark's duration; else from a minute before it to its end mark, or for five minutes.
    """
    missed, doubtful, garbled = _uncounted(marks, seizures, pattern)
    # A plain "onset" may be that of a stimulus.
    suspects = {m for m in (*missed, *doubtful, *garbled) if meaning(m.text).subject != "bare"}
    suspects |= {
        mark
        for mark in marks
        if (mark.duration > _SHORT_S or _STATUS_EPILEPTICUS.search(mark.text))
        and suggests_seizure(mark.text)
        and not names_seizure(mark.text, pattern)
    }
    stretches, opened, closed = [], None, set()
    timed = sorted(mark for mark in suspects if not math.isnan(mark.onset))
    for mark in timed:
        edge = meaning(mark.text).edge
        if edge == "end" and opened is not None:
            stretches.append((opened.onset, mark.onset))
            closed |= {opened, mark}
            opened = None
        elif edge != "end" and mark.duration <= _NOMINAL_S:
            opened = mark if edge or opened is None else opened
    for mark in (mark for mark in timed if mark not in closed):
        if mark.duration > _NOMINAL_S:
            before, after = 0.0, mark.duration
        elif meaning(mark.text).edge == "end":
            before, after = _LONGEST_S, 0.0
        else:
            lasting = _STATUS_EPILEPTICUS.search(mark.text)
            before, after = _SAME_EVENT_S, LONGEST_RECORDING_S if lasting else _LONGEST_S
        stretches.append((mark.onset - before, mark.onset + after))
    return merge_intervals((max(a, 0.0), b) for a, b in stretches if b > max(a, 0.0))


def _uncounted(
    marks: Sequence[Annotation], seizures: Sequence[Interval], pattern: str | None
) -> tuple[list[Annotation], list[Annotation], list[Annotation]]:
    """Of the marks outside `seizures`: those that name one, suspect one, and cannot be read."""
    inside = _within(seizures)
    near = _within(seizures, before=_SAME_EVENT_S, after=_SAME_EVENT_S)
    just_before = _within(seizures, before=_SAME_EVENT_S)
    just_after = _within(seizures, after=_LONGEST_S)
    missed, doubtful, garbled = [], [], []
    for mark in marks:
        says = meaning(mark.text, pattern)
        if inside(mark.onset):
            continue
        if says.subject == "seizure":
            missed += [mark] * (not near(mark.onset))
        elif says.subject != "other" and says.edge == "end":
            plain = says.words.replace("eeg", "").strip() in ("end", "ends", "stop", "stopped")
            doubtful += [mark] * (not (plain or just_after(mark.onset)))
        elif says.subject == "clinical" and just_before(mark.onset):
            continue
        elif says.subject != "other" or suggests_seizure(mark.text):
            doubtful.append(mark)
        elif looks_misdecoded(mark.text):
            garbled.append(mark)
    return missed, doubtful, garbled


def uncounted_notes(
    marks: Sequence[Annotation], seizures: Sequence[Interval], pattern: str | None, holder: str
) -> list[str]:
    """Notes on the marks outside `seizures` that are, or might be, seizures.

    `holder` is what holds the marks, such as "its annotations". Their texts stay out of the notes.
    """
    missed, doubtful, garbled = _uncounted(marks, seizures, pattern)
    notes = []
    if missed:
        subject = holder[0].upper() + holder[1:]
        notes.append(f"{subject} mark a seizure that its labels lack, at {_times(missed)}.")
    if doubtful:
        notes.append(
            f"Marks that might be seizures are not counted, at {_times(doubtful)} in {holder}. If "
            "they are seizures, match them with `seizure_pattern=` or list them in a label table."
        )
    if garbled:
        notes.append(
            f"Texts look like another code page, and could hide a seizure, at {_times(garbled)} in "
            f"{holder}. Name the code page with `encoding=`."
        )
    return notes


def _times(marks: Iterable[Annotation]) -> str:
    return some("an unknown time" if math.isnan(m.onset) else seconds(m.onset) for m in marks)
