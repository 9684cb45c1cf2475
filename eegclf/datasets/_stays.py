"""Labels on a stay's clock: seizures that run from one file into the next, and the windows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from eegclf.datasets._annotations import UnpairedMark, marked_seizures, marked_types
from eegclf.datasets._cohort import Entry
from eegclf.datasets._listing import Labels, Span
from eegclf.recordings import Annotation, Interval
from eegclf.recordings._stay import FILE_CHANGE_S, Stay, find_stays
from eegclf.windows import window_phases
from eegclf.windows._cutting import by_file
from eegclf.windows._intervals import subtract_from_each
from eegclf.windows._labels import cut_labelled

OVERRUN_S = 1.0
"""Labels in whole seconds may miss a file's last sample by this much."""

ReadLabels = Labels | UnpairedMark
"""A file's own labels, or the fault that the next or the previous file may yet mend."""


def across_files(
    entries: Sequence[Entry], read: Sequence[ReadLabels], pattern: str | None
) -> list[ReadLabels]:
    """Each entry's labels, with its part of any seizure that runs from one file into the next."""
    settled = list(read)
    for stay in find_stays(entries):
        for chain in (chain for chain in stay.chains() if len(chain) > 1):
            own = {index: read[stay.members[index]] for index in chain}
            own |= _paired_marks(stay, own, pattern)
            for index, labels in _spilled(stay, own).items():
                settled[stay.members[index]] = labels
    return settled


def _paired_marks(
    stay: Stay, read: dict[int, ReadLabels], pattern: str | None
) -> dict[int, Labels]:
    """New labels for the files whose marks only make sense beside those of their neighbours."""
    marks = {
        index: [replace(mark, onset=mark.onset + stay.offsets[index]) for mark in own]
        for index, labels in read.items()
        if (own := _marks(stay, index, labels)) is not None
    }
    while True:
        together = [mark for own in marks.values() for mark in own]
        try:
            spans = marked_seizures("", together, pattern)
            break
        except UnpairedMark as error:  # That file keeps its own error, and spoils no other.
            del marks[next(n for n, own in marks.items() if error.at in (m.onset for m in own))]
    crossing = [(a, b) for a, b in spans if stay.locate(a) != stay.locate(b - OVERRUN_S / 2)]
    types, found = marked_types(spans, together, pattern), {}
    for index in marks:
        labels, where = read[index], stay.recordings[index].name
        if isinstance(labels, UnpairedMark) or stay.within(index, crossing):
            found[index] = replace(
                labels if isinstance(labels, Labels) else Labels(None),
                seizures=tuple(Span(*part, where) for part in stay.within(index, spans)) or None,
                types=tuple((*part, t[2]) for t in types for part in stay.within(index, [t[:2]])),
            )
    return found


def _marks(stay: Stay, index: int, labels: ReadLabels) -> Sequence[Annotation] | None:
    if isinstance(labels, UnpairedMark):
        return list(labels.marks)
    return stay.recordings[index].annotations if labels.marked else None


def _spilled(stay: Stay, read: dict[int, ReadLabels]) -> dict[int, ReadLabels]:
    """With each seizure that outlasts its file, but not the files after it, shared among them."""
    last = max(read)
    reach = stay.offsets[last] + stay.recordings[last].duration + OVERRUN_S
    shared = dict(read)
    for index, labels in read.items():
        length = stay.recordings[index].duration
        for seizure in (labels.seizures or ()) if isinstance(labels, Labels) else ():
            [span] = stay.on_clock(index, [(seizure.onset, seizure.end)])
            if not (0 <= seizure.onset < length < seizure.end - OVERRUN_S and span[1] <= reach):
                continue
            assert isinstance(labels, Labels)
            names = [name for *times, name in labels.types if times == [seizure.onset, seizure.end]]
            for later in range(index, int(stay.locate(span[1])) + 1):
                if isinstance(own := shared.get(later), Labels) and own.seizures is not None:
                    parts = stay.within(later, [span])
                    kept = (one for one in own.seizures if one is not seizure)
                    shared[later] = replace(
                        own,
                        seizures=(*kept, *(Span(*part, seizure.where) for part in parts)),
                        types=(
                            *own.types,
                            *((*p, n) for p in parts for n in names if later > index),
                        ),
                    )
    return shared


def stay_seizures(stay: Stay, entries: Sequence[Entry]) -> list[Interval]:
    """The seizures on the stay's clock. One that ends a file and opens the next is one seizure."""
    seizures: list[Interval] = []
    for index, number in enumerate(stay.members):
        own = stay.on_clock(index, entries[number].seizures or ())
        if own and seizures and stay.gaps[index - 1] <= FILE_CHANGE_S:
            between = own[0][0] - seizures[-1][1] - stay.gaps[index - 1]
            if between <= OVERRUN_S:
                own[0] = (seizures.pop()[0], own[0][1])
        seizures += own
    return seizures


def seizures_by_file(stay: Stay, entries: Sequence[Entry]) -> list[list[Interval]]:
    """Each seizure once, under the file in which it starts, and in that file's seconds."""
    found: list[list[Interval]] = [[] for _ in stay.members]
    for onset, end in stay_seizures(stay, entries):
        offset = stay.offsets[index := int(stay.locate(onset))]
        found[index].append((round(onset - offset, 9), round(end - offset, 9)))
    return found


def labelled_windows(
    stay: Stay, entries: Sequence[Entry], *, window: float, step: float
) -> list[pd.DataFrame]:
    """The window table of each of a stay's files, with `label` and `phase`."""
    seizures = stay_seizures(stay, entries)
    unlabelled = [
        stretch
        for index, number in enumerate(stay.members)
        for stretch in stay.on_clock(index, entries[number].unlabelled)
    ]
    labelled = subtract_from_each(stay.segments, unlabelled)
    table = cut_labelled(stay.segments, labelled, seizures, window=window, step=step)
    return by_file(stay, table.assign(phase=window_phases(table["start"], seizures, window=window)))


def split_units(stays: Sequence[Stay], entries: Sequence[Entry]) -> list[int]:
    """Each entry's side of any split: its session, joined with those that share a seizure."""
    from scipy.sparse import coo_array, csgraph

    numbers: dict[tuple[str, str], int] = {}
    session = [numbers.setdefault((one.patient, one.session), len(numbers)) for one in entries]
    links = [(0, 0)]
    for stay in stays:
        for onset, end in stay_seizures(stay, entries):
            first, last = stay.locate([onset, max(onset, end - 1e-3)])
            links += pairwise(session[number] for number in stay.members[first : last + 1])
    graph = coo_array(([1] * len(links), tuple(zip(*links, strict=True))), (len(numbers),) * 2)
    units: list[int] = csgraph.connected_components(graph, directed=False)[1][session].tolist()
    return units
