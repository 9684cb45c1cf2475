"""A detection's alarms in groups that look alike, patient by patient."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from eegclf._core.messages import count, listed
from eegclf.alarms._rule import Alarm
from eegclf.similarity._groups import Sketch, find_groups
from eegclf.similarity._look import Look

Member = tuple[str, Alarm]  # With its file.


class AlarmGroup(NamedTuple):
    """`number` counts a patient's groups from 1, in the order in which they began."""

    patient: str
    number: int
    members: list[Member]
    strongest: Member

    @property
    def name(self) -> str:
        return f"{self.patient}:{self.number}".removeprefix(":")

    @property
    def description(self) -> str:
        return describe([alarm for _, alarm in self.members])


def alarm_groups(files: Iterable[tuple[str, Sequence[Alarm], Sequence[Look]]]) -> list[AlarmGroup]:
    """From each file's name, alarms and their looks, in order of time."""
    patients: dict[str, list[tuple[Member, Sketch]]] = defaultdict(list)
    for name, alarms, looks in files:
        for alarm, look in zip_longest(alarms, looks):
            sketch = Sketch(alarm.kind, alarm.strength, alarm.end - alarm.start, look or Look())
            patients[alarm.patient].append(((name, alarm), sketch))
    groups = []
    for patient, own in patients.items():
        for number, places in enumerate(find_groups([one for _, one in own]), 1):
            members = [own[place][0] for place in places]
            # A reader who rejects a group by its strongest member has seen its likeliest seizure.
            strongest = min(members, key=lambda member: member[1].rank)
            groups.append(AlarmGroup(patient, number, members, strongest))
    return groups


def describe(alarms: Sequence[Alarm]) -> str:
    """Such as "8 alarms, 10-15 s, F8-T8 and T8-P8": the pairs that lead in at least half."""
    lengths = sorted(round(alarm.end - alarm.start) for alarm in alarms)
    leading = Counter(pair for alarm in alarms for pair in alarm.leading).most_common(3)
    pairs = [pair for pair, times in leading if 2 * times >= len(alarms)]
    parts = (
        count(len(alarms), "saturation" if alarms[0].kind == "saturation" else "alarm"),
        "-".join(map(str, dict.fromkeys([lengths[0], lengths[-1]]))) + " s",
        listed(pairs) if pairs else "",
    )
    return ", ".join(filter(None, parts))
