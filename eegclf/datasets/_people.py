"""Which recordings are one person's, by their ids and their headers together.

Labels and patterns are the user's word, and a folder's name is a guess. Headers correct the guess
where they cannot be an anonymiser's work; what is left open becomes an entry's `patient_doubt`.
No header's id is copied: a person is called after a folder or a file.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from eegclf._core.messages import printable, some
from eegclf.datasets._cohort import Entry, PatientBy
from eegclf.datasets._layouts import _chbmit
from eegclf.recordings._stay import UNGROUPED, UNKNOWN, after_file, by_header, in_order

# One header under more ids than this is an exporter's constant.
_MOST_IDS = 3
_SAY_WHOSE = "or say whose the files are with a `patient` column or `patient_pattern=`."
_BY_NAMES = '`patient_by="names"`'


def with_people(
    entries: Sequence[Entry], roots: Collection[Path], by: PatientBy = "auto"
) -> list[Entry]:
    """The entries with one id for each person. `roots` are the folders that were given as DATA."""
    entries = _one_spelling(entries, fold=by not in ("names", "file"))
    if by in ("auto", "headers"):
        entries = _by_headers(entries, roots, trusted=by == "headers")
    return entries if by in ("names", "file") else _doubting_similar_ids(entries)


def _one_spelling(entries: Sequence[Entry], *, fold: bool) -> list[Entry]:
    """Ids that differ in case are one, and so are CHB-MIT's two cases of one person."""
    cases = {(_case(entry), entry.patient) for entry in entries}
    ids = {case: [p for c, p in cases if c == case] for case in ("chb01", "chb21")}
    same = {ids["chb21"][0]: ids["chb01"][0]} if all(len(p) == 1 for p in ids.values()) else {}
    for name in {entry.patient for entry in entries} - same.keys():
        same[name] = re.sub(r"(?i)^((?:sub-)?chb)21$", r"\g<1>01", name)
    spellings: dict[str, str] = {}
    keys = {name: " ".join(name.casefold().split()) if fold else name for name in same.values()}
    for name in sorted(keys, reverse=True):
        spellings.setdefault(keys[name], name)
    return [_renamed(entry, spellings[keys[same[entry.patient]]]) for entry in entries]


def _case(entry: Entry) -> str | None:
    return _chbmit.case_of(Path(entry.file).stem)


def _renamed(entry: Entry, patient: str) -> Entry:
    """Its session keeps the former id, since the other id may have a session of that name."""
    if patient == entry.patient:
        return entry
    own = entry.session.endswith((entry.file, Path(entry.file).stem))
    session = entry.session if own else f"{entry.patient}_{entry.session}"
    alike = patient.casefold() == entry.patient.casefold()
    return replace(entry, patient=patient, session=entry.session if alike else session)


def _doubting_similar_ids(entries: Sequence[Entry]) -> list[Entry]:
    """With a doubt on ids such as p1, P-01 and sub-p01, which may be one person or several."""
    similar = defaultdict(list)
    for name in sorted({entry.patient for entry in entries}):
        parts = re.findall(r"\d+|[^\W\d_]+", name.casefold().removeprefix("sub-"))
        similar[tuple(part.lstrip("0") for part in parts) or name].append(name)
    doubts = {
        name: f"Patients {some(names)} may be one person. Use one id or, if they are not, "
        f"{_BY_NAMES}."
        for names in similar.values()
        for name in names
        if len(names) > 1
    }
    return [
        replace(e, patient_doubt=doubts[e.patient]) if e.patient in doubts else e for e in entries
    ]


def _by_headers(entries: list[Entry], roots: Collection[Path], *, trusted: bool) -> list[Entry]:
    """The entries, where the headers join or part them. `trusted` headers overrule any folder."""
    people = _header_people(entries)
    places = [_place(entry, roots) for entry in entries]
    stated = [e.patient != UNGROUPED and e.patient_folder is None for e in entries]
    doubts: dict[int, str] = {}
    names: dict[int, str] = {}  # Of the people whom labels name in some of their files.
    constant = {p for p in people if _is_constant(p, people, entries, places)}
    for person, own in list(people.items()):
        ids = sorted({entries[at].patient for at in own if stated[at]})
        if person in constant and not (trusted and not ids):
            del people[person]
            if len(folders := {places[at] for at in own if not stated[at]}) > 1:
                doubts |= dict.fromkeys(own, _one_header_doubt(folders))
        elif len(ids) > 1:
            doubts |= dict.fromkeys(own, _two_ids_doubt(ids))
        elif ids:
            names[person] = ids[0]
    people = {p: own for p, all_ in people.items() if (own := [n for n in all_ if not stated[n]])}
    living: dict[str, list[int]] = defaultdict(list)
    for person, own in people.items():
        for place in dict.fromkeys(places[at] for at in own):
            living[place].append(person)
    spread = Counter(person for its in living.values() for person in its)
    # Folders that share some people, and not others, are visits or beds.
    crossed = any(len(its) > 1 and spread[p] > 1 for its in living.values() for p in its)
    recurring = any(len(own) > 1 for own in people.values())
    for place, its in list(living.items()):
        firsts = [entries[people[person][0]] for person in its]
        births = {first.recording._person.birth for first in firsts} - {b""}
        loose = firsts[0].patient == UNGROUPED
        if len(its) == 1 or trusted or crossed or len(births) == len(its) or (loose and recurring):
            continue
        if loose or recurring:
            doubts |= {at: _several_doubt(place) for person in its for at in people[person]}
        else:  # An anonymiser has given each file an id of its own.
            for person in living.pop(place):
                del people[person]
    visits = {place for place, its in living.items() if sum(spread[p] > 1 for p in its) > 1}
    settled, labelled = list(entries), set(names)
    taken = {entry.patient for entry, is_stated in zip(entries, stated, strict=True) if is_stated}
    taken |= {e.patient for e, place in zip(entries, places, strict=True) if place not in living}
    for person, own in people.items():
        # Someone who has changed beds is called after the latest, where a nurse would go.
        first, last, place = entries[own[0]], entries[own[-1]], places[own[-1]]
        if person not in names:
            alone = living[place] == [person]
            free = place not in taken and (alone or last.patient != UNGROUPED)
            usable = free or (alone and place == last.patient)
            title = place if place and place not in visits else UNKNOWN
            names[person] = place if usable and title == place else after_file(title, first)
            taken.add(place)
        folder = None if person in labelled else last.patient_folder
        for at in own:
            settled[at] = replace(entries[at], patient=names[person], patient_folder=folder)
    known = {at for own in people.values() for at in own}
    for at, entry in enumerate(entries):  # A nameless file goes with its folder's one person.
        if at not in known and entry.patient_folder and (its := living.get(places[at], [])):
            settled[at] = replace(entry, patient=names[its[0]] if len(its) == 1 else UNGROUPED)
    return [replace(e, patient_doubt=doubts.get(at, "")) for at, e in enumerate(settled)]


def _header_people(entries: Sequence[Entry]) -> dict[int, list[int]]:
    """The files of each person whom headers name. Both are in order of time."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    rank = {at: rank for rank, at in enumerate(in_order(entries))}
    for at in rank:
        if (person := entries[at].recording._person).named:
            groups[person.id or person.name].append(at)
    found = (own for group in groups.values() for own in by_header(entries, group))
    return dict(enumerate(sorted(found, key=lambda own: rank[own[0]])))


def _place(entry: Entry, roots: Collection[Path]) -> str:
    """The entry's patient or, for a loose file, the name of the folder that is its DATA."""
    if entry.patient != UNGROUPED:
        return entry.patient
    above = entry.recording.path.absolute().parents if entry.recording.path else ()
    return next((printable(folder.name) for folder in above if folder in roots), "")


def _is_constant(
    person: int, people: dict[int, list[int]], entries: Sequence[Entry], places: Sequence[str]
) -> bool:
    """Whether a header may be what an exporter writes for everyone: it is alone in many places."""
    its = {places[at] for at in people[person]}
    if len(its) == 1:
        return False
    others = [at for other, own in people.items() if other != person for at in own]
    datasets = {entries[at].dataset for at in people[person]}
    if len(its) > _MOST_IDS:
        return not any(places[at] in its for at in others)
    return not any(len(datasets) > 1 or entries[at].dataset in datasets for at in others)


def _one_header_doubt(folders: Iterable[str]) -> str:
    return (
        f"The headers in {some(sorted(folders))} name one person. If they are right, use "
        f'`patient_by="headers"`; if each folder is a patient, {_BY_NAMES}; {_SAY_WHOSE}'
    )


def _two_ids_doubt(ids: Sequence[str]) -> str:
    return (
        f"The headers of patients {some(ids)} name one person. Give that person one id or, if "
        f"the headers are wrong, use {_BY_NAMES}."
    )


def _several_doubt(place: str) -> str:
    return (
        f"The headers in {place or 'DATA'} hold several ids, which may be those of visits or of "
        f'files. If each is a person, use `patient_by="headers"`; if folders are, {_BY_NAMES}; '
        f"{_SAY_WHOSE}"
    )
