"""What a reader's action does to a stay's verdicts, which it leaves without overlaps."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from eegclf._core.settings import Finite, Settings
from eegclf.datasets._stay_review import StayReview
from eegclf.datasets._verdicts import (
    SAME_TIME_S,
    Label,
    Stretch,
    Verdict,
    answered,
    answers,
    hull,
    overlaps,
)
from eegclf.errors import InputError
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals, subtract_intervals


class Edit(Settings):
    """A change to the verdict on one stretch. Fields that are None stay as they are stored.

    `stretch` is an alarm or a known seizure or, with an `id`, a stretch that the reader drew.
    Times are on the stay's clock. An edit in a `group` changes no label that time has.
    """

    stretch: Stretch
    id: str | None = None
    verdict: Label | None = None
    onset: Finite | None = None
    end: Finite | None = None
    note: str | None = None
    type: str | None = None
    group: bool = False
    remove: bool = False


def edited(stay: StayReview, edit: Edit) -> tuple[StayReview, str]:
    """The stay after an edit, and a remark if more or less happened than was asked for."""
    old = _target(stay, edit)
    replaced = [one for one in stay.verdicts if old and _is_piece_of(one, old, edit)]
    others = [one for one in stay.verdicts if one not in replaced]
    if edit.remove:
        return replace(stay, verdicts=tuple(others)), ""
    known = [one[:2] for one in answered(stay.verdicts, stay.known) if one.answer is None]
    if edit.group and _meets_a_label(stay, known, edit):
        return stay, "Alarms that have a verdict or a known seizure were left as they are."
    new, *more = _wanted(edit, old, replaced, known)
    new = _recorded(new, stay)
    if new.verdict is None:
        return replace(stay, verdicts=(*others, new)), ""
    known = [one for one in known if not new.is_given_on(one)]
    seizures = [*known, *(one.stretch for one in others if one.verdict == "seizure")]
    if new.verdict == "seizure":
        placed, remark = _joined(new, seizures, is_new=old is None and edit.id is not None)
    else:
        placed, remark = _around(new, seizures)
    return replace(stay, verdicts=tuple(_painted(others, [*placed, *more]))), remark


def _meets_a_label(stay: StayReview, known: Sequence[Interval], edit: Edit) -> bool:
    """Whether it reaches into a verdict, or into a known seizure that it does not confirm whole."""
    if edit.verdict == "seizure":
        known = [one for one in known if subtract_intervals([one], [edit.stretch])]
    labelled = [*known, *(one.stretch for one in stay.verdicts if one.verdict)]
    return any(overlaps(one, edit.stretch) for one in labelled)


def _target(stay: StayReview, edit: Edit) -> Verdict | None:
    """The verdict that an edit changes; None if it makes a new one."""
    if edit.id is not None:
        return next((one for one in stay.verdicts if one.id == edit.id), None)
    [answer] = answers(stay.verdicts, [edit.stretch])
    if answer is None or answer.is_given_on(edit.stretch):
        return answer
    if edit.remove:
        raise InputError("This verdict belongs to a stretch that you marked. Select that one.")
    return answer if edit.verdict in (None, answer.verdict) else None


def _is_piece_of(one: Verdict, old: Verdict, edit: Edit) -> bool:
    """A rejection that a seizure has cut in two is removed, or given another label, as a whole."""
    whole = edit.remove or edit.verdict not in (None, old.verdict)
    twin = (one.alarm, one.verdict, one.made) == (old.alarm, old.verdict, old.made)
    return one is old or (whole and twin and old.alarm is not None and old.verdict != "seizure")


def _wanted(
    edit: Edit, old: Verdict | None, replaced: Sequence[Verdict], known: Sequence[Interval]
) -> list[Verdict]:
    """The verdict as the reader asks for it, and one for each further known seizure in it."""
    alarm = edit.stretch if edit.id is None else None
    fields = dict(old) if old else {"id": edit.id or _new_id(), "alarm": alarm, "verdict": None}
    stretch = hull(one.stretch for one in replaced) if old else edit.stretch
    label, more = edit.verdict, []
    is_moved = edit.onset is not None or edit.end is not None
    under = [one for one in known if alarm and overlaps(one, alarm) and not fields["verdict"]]
    if under and alarm and (label or is_moved):
        # The verdict answers the known seizures too. To correct one's times is to confirm it.
        label, fields["alarm"] = label or "seizure", hull([alarm, *under])
        if label != "seizure":
            stretch = hull([stretch, *under])
        elif not is_moved:
            stretch, *more = under
    if label not in (None, fields["verdict"]) or not old:
        made = datetime.now().astimezone().replace(microsecond=0)
        fields |= {"verdict": label, "made": made, "group": edit.group}
    fields |= {"onset": stretch[0], "end": stretch[1]}
    is_seizure, typed = fields["verdict"] == "seizure", old.type or old.former_type if old else ""
    if edit.type and not is_seizure:
        raise InputError("Only a seizure has a type. Mark it as a seizure first.")
    fields |= {"type": typed * is_seizure, "former_type": typed * (not is_seizure)}
    fields |= edit.model_dump(include={"onset", "end", "note", "type"}, exclude_none=True)
    new = Verdict(**fields)
    return [new, *(new.but(id=_new_id(), onset=a, end=b, note="") for a, b in more)]


def _recorded(verdict: Verdict, stay: StayReview) -> Verdict:
    """With its edges inside recordings, since only those can store it."""
    files = stay.gathered(lambda own: [(0.0, own.duration)])
    if not files or verdict.end > files[-1][1] + SAME_TIME_S:
        raise InputError("The verdict lasts beyond the end of the EEG. End it there.")
    parts = [(max(a, verdict.onset), min(b, verdict.end)) for a, b in files]
    if not (inside := [(a, b) for a, b in parts if b - a > SAME_TIME_S]):
        raise InputError("No EEG was recorded in this stretch. Mark one that has some.")
    return verdict.but(onset=inside[0][0], end=inside[-1][1])


def _joined(
    new: Verdict, seizures: Sequence[Interval], *, is_new: bool
) -> tuple[list[Verdict], str]:
    """A seizure takes in those that it touches."""
    if is_new and not subtract_intervals([new.stretch], seizures):
        raise InputError("This is marked as a seizure already. Select that one to move its edges.")
    merged = merge_intervals([new.stretch, *seizures])
    onset, end = next(one for one in merged if overlaps(one, new.stretch))
    met = any(onset <= other[0] < end for other in seizures)
    return [new.but(onset=onset, end=end)], "It met another seizure, and they are now one." * met


def _around(new: Verdict, seizures: Sequence[Interval]) -> tuple[list[Verdict], str]:
    """Any other verdict leaves seizures as they are."""
    if not (pieces := _pieces(new, seizures)):
        raise InputError(
            "This lies inside a seizure. Select the seizure to change its verdict or its edges."
        )
    met = any(overlaps(new.stretch, seizure) for seizure in seizures)
    return pieces, "The seizure in it stays: the verdict holds for the rest." * met


def _painted(others: Sequence[Verdict], placed: Sequence[Verdict]) -> Iterator[Verdict]:
    """All verdicts, after the placed ones have taken their time. No note or type is lost."""
    first, taken = placed[0], [one.stretch for one in placed]
    start, end = hull(taken)
    for one in others:
        if one.verdict is None or one.end <= start or end <= one.onset:
            yield one
        elif pieces := _pieces(one, taken):
            yield from pieces
        else:
            if one.note and first.note not in ("", one.note):
                yield one.but(verdict=None, type="")
            # A seizure that takes in an alarm's seizure becomes that alarm's verdict.
            keys = ("note", "type", "alarm") if one.verdict == "seizure" else ("note",)
            first = first.but(**{key: getattr(first, key) or getattr(one, key) for key in keys})
    yield from (first, *placed[1:])


def _pieces(verdict: Verdict, holes: Sequence[Interval]) -> list[Verdict]:
    """What is left of a verdict. The first piece keeps its id and its note."""
    left = (one for one in subtract_intervals([verdict.stretch], holes) if overlaps(one, one))
    return [
        verdict.but(onset=onset, end=end, **({"id": _new_id(), "note": ""} if number else {}))
        for number, (onset, end) in enumerate(left)
    ]


def _new_id() -> str:
    return uuid.uuid4().hex
