"""Seizures in annotations: which texts name one, and how onset and end marks pair up."""

import re
from collections.abc import Iterable
from functools import partial

from eegclf._core.messages import seconds, some
from eegclf.datasets._listing import Labels, Listing, Seizure, Source
from eegclf.errors import InputError
from eegclf.recordings import Annotation, Recording

_WORD = r"(?:seizures?|seiz|sz|ictal)"
_SEIZURE = re.compile(rf"\b{_WORD}(?:onset|start|begin|end|offset|stop)?\b")
_NOT_EPILEPTIC = r"(?:non ?epileptic|psychogenic|functional|dissociative|pnes)"
# In "no response during seizure", the "no" is not about the seizure.
_ADJECTIVE = r"(?!(?:during|in|at|on|with|to|since) )\w+"
_DENIED = re.compile(
    rf"\b(?:(?:ictal )?inter ?ictal(?: ictal)? continuum|ictal spect)\b"
    rf"|\b(?:pre|post|inter|peri|non|pseudo|anti|false|denies|w o|{_NOT_EPILEPTIC}) {_WORD}\b"
    rf"|\b(?:before|after|between|prior to|(?:history|absence|free|risk) of)(?: the)? {_WORD}\b"
    rf"|\b(?:no|not|without|never) (?:{_ADJECTIVE} ){{0,3}}{_WORD}\b"
    rf"|\b{_WORD} (?:free|negative|ruled out|false|medications?|meds?|precautions?|history|risk"
    rf"|prediction|pre$|post$|{_NOT_EPILEPTIC})\b"
)
_ANSWERED_NO = re.compile(rf"{_WORD}(?: activity)?\W+(?:no|none|false)\W*$", re.IGNORECASE)
_OTHER = re.compile(
    r"bckg|background|normal|baseline|art[ei]facts?|(?:pre|post|inter)ictal|nonseizure"
)
_DOUBTFUL = re.compile(
    r"\?|\b(?:possible|possibly|probable|probably|suspected|suspicious|questionable|maybe|query"
    r"|r o|rule out|like|button|alarm|detector|detection|detected|probability)\b"
)
_BEGINS = re.compile(r"\b(?:seizure|sz|ictal)?(?:onset|start(?:s|ed)?|begins?)\b|\bon$")
_ENDS = re.compile(
    r"\b(?:seizure|sz|ictal)?(?:end(?:s|ed)?|offset|stop(?:s|ped)?|finish(?:ed)?|termination)\b"
    r"|\b(?:off|over)$"
)
# BrainVision and Nihon Kohden give a mark that has no length the length of one sample.
_POINT_S = 0.05
_NOMINAL_S = 5.0
# Two onsets (electrical, clinical) or two ends this close belong to one seizure.
_SAME_EVENT_S = 60.0
# A remark such as "seizure spreads" this long after an open onset is another seizure.
_LONGEST_S = 300.0


def list_recordings(source: Source) -> list[Listing]:
    """The last layout. A file without a seizure mark is unlabelled: perhaps nobody read it."""
    labels = partial(annotated_seizures, pattern=source.options.seizure_pattern)
    return [Listing(path, labels) for path in source.recordings]


def annotated_seizures(recording: Recording, pattern: str | None) -> Labels:
    """The seizures among a recording's annotations."""
    marks = [mark for mark in recording.annotations if names_seizure(mark.text, pattern)]
    try:
        spans = pair_marks(marks)
    except InputError as error:
        raise InputError(f"{recording.name}: {error}") from error
    seizures = tuple(Seizure(onset, end, recording.name) for onset, end in spans)
    doubtful = [
        seconds(mark.onset)
        for mark in recording.annotations
        if pattern is None
        and _is_doubtful(mark.text)
        and not any(onset <= mark.onset <= end for onset, end in spans)
    ]
    note = f"Marks that only suggest a seizure are not counted, at {some(doubtful)}."
    return Labels(seizures or None, (note,) if doubtful else ())


def names_seizure(text: str, pattern: str | None = None) -> bool:
    """Whether a text marks a seizure, its onset or its end. `pattern` replaces the words."""
    if pattern is not None:
        return re.search(pattern, text, re.IGNORECASE) is not None
    return _mentions_seizure(text) and not _DOUBTFUL.search(_words(text))


def denies_seizure(text: str) -> bool:
    """Whether a text says that its stretch is not a seizure: "interictal", "bckg", "artefact"."""
    words = _words(text)
    return bool(_SEIZURE.search(words) or _OTHER.fullmatch(words)) and not _mentions_seizure(text)


def _is_doubtful(text: str) -> bool:
    """Whether a text only suggests a seizure: "sz?", "possible seizure", "seizure button"."""
    return _mentions_seizure(text) and not names_seizure(text)


def pair_marks(marks: Iterable[Annotation]) -> tuple[tuple[float, float], ...]:
    """Sorted (onset, end) of marks that have a duration, or come as an onset and then an end."""
    ordered = sorted(marks, key=lambda mark: (mark.onset, not _is_end(mark)))
    edges = [mark for mark in ordered if _is_edge(mark, ordered)]
    spans = [(m.onset, m.onset + m.duration) for m in set(ordered) - set(edges)]
    return tuple(sorted(spans + _enclosed(edges, spans)))


def _words(text: str) -> str:
    """Lower-case words, and the marks that part clauses: "SeizureOnset_2" -> "seizure onset"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower()
    return " ".join(re.findall(r"[^\W\d_]+|[?,;]", spaced))


def _mentions_seizure(text: str) -> bool:
    return bool(_SEIZURE.search(_DENIED.sub(",", _words(text)))) and not _ANSWERED_NO.search(text)


def _is_end(mark: Annotation) -> bool:
    words = _words(mark.text)
    # "Seizure, stopped by lorazepam" with a duration describes the whole seizure.
    described = mark.duration > _NOMINAL_S and len(words.split()) > 3
    return bool(_ENDS.search(words)) and not (described or _is_onset(mark))


def _is_onset(mark: Annotation) -> bool:
    return bool(_BEGINS.search(_words(mark.text)))


def _is_edge(mark: Annotation, marks: list[Annotation]) -> bool:
    """Viewers give "onset" and "end" marks a nominal length, which is not the seizure's."""
    if mark.duration <= _POINT_S or _is_end(mark):
        return True
    if not _is_onset(mark):
        return False
    later = (other for other in marks if other.onset > mark.onset)
    following = next((other for other in later if _is_end(other) or _is_onset(other)), None)
    return following is not None and _is_end(following)


def _enclosed(
    edges: list[Annotation], spans: list[tuple[float, float]]
) -> list[tuple[float, float]]:
    enclosed = []
    opened: Annotation | None = None
    for mark in edges:
        covered = any(onset - 1 <= mark.onset <= end + 1 for onset, end in spans)
        if _is_end(mark):
            if opened is not None:
                enclosed.append((opened.onset, mark.onset))
            elif not covered and not (enclosed and mark.onset - enclosed[-1][1] <= _SAME_EVENT_S):
                raise _unpaired("end", mark, "onset")
            opened = None
        elif opened is None:
            opened = None if covered else mark
        elif mark.onset - opened.onset > (_SAME_EVENT_S if _is_onset(mark) else _LONGEST_S):
            raise _unpaired("seizure", opened, "end")
    if opened is not None:
        raise _unpaired("seizure", opened, "end")
    return enclosed


def _unpaired(what: str, mark: Annotation, lacks: str) -> InputError:
    # The text stays out of the message: it can hold a name, and messages reach the report.
    return InputError(
        f"the {what} marked at {seconds(mark.onset)} has no {lacks}. Give seizures a duration or "
        "an onset and an end mark, choose the marks with `seizure_pattern=`, or use a label table."
    )
