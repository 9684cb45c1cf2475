"""What looks alike on a patient's axis: the hits of a search, and the groups of their alarms."""

import warnings
from collections import defaultdict
from dataclasses import replace

from eegclf._core.messages import Progress
from eegclf.alarms._groups import describe
from eegclf.alarms._reviewed_stays import File
from eegclf.errors import InputError
from eegclf.review._session import Session

_MOST_HITS = 50


def find_hits(
    session: Session, name: str, start: float, end: float, progress: Progress
) -> tuple[object, list[str]]:
    """The best look-alikes of a file's stretch, each in its own file's seconds, and notes."""
    if session.detections is None:
        raise InputError(
            "A result folder of `eegclf run` cannot be searched for look-alikes. Give its "
            "recordings to `eegclf review` instead."
        )
    from eegclf.alarms._look_alikes import look_alikes  # It imports scikit-learn.

    stays = defaultdict(list)
    for shown in map(session.shown, session.patients[session.shown(name).patient]):
        own = session.detections[shown.name]
        own = replace(own, offset=shown.offset, segments=(*shown.segments,))
        file = File(shown.name, own, None, [shown.source.path], shown.source.options)
        stays[shown.stay].append(file)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        hits = look_alikes([*stays.values()], name, start, end, progress)
    notes = [str(one.message) for one in caught if one.category is UserWarning]
    return hits.head(_MOST_HITS).to_dict("records"), notes


def groups_of(session: Session, patient: str) -> dict[float, dict[str, object]]:
    """Each alarm's group, by its start on the patient's axis."""
    offsets = session.patients[patient]
    found: dict[float, dict[str, object]] = {}
    for group in session.detections._groups if session.detections else ():
        if own := [member for member in group.members if member[0] in offsets]:
            facts = {"number": group.number, "description": describe([one for _, one in own])}
            for name, alarm in own:
                is_strongest = (name, alarm.start) == (group.strongest[0], group.strongest[1].start)
                found[alarm.moved(offsets[name]).start] = facts | {"strongest": is_strongest}
    return found
