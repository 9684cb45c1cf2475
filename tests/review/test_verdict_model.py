"""What a reader's actions do to the labels, on a stay of three files."""

import json
import random
import stat
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest

from eegclf import InputError
from eegclf.datasets._review import read_review
from eegclf.datasets._stay_review import Placed, stay_events
from eegclf.recordings import ReadOptions, open_recording
from eegclf.recordings._identity import Identity
from eegclf.review._decisions import Registration, VerdictStore, stay_of
from eegclf.review._editing import Edit
from eegclf.windows._intervals import subtract_intervals
from tests.datasets.files import entries, write_edf
from tests.review.verdicts import NIGHT, finish, judge, register

OFFSETS = {"a.edf": 0, "b.edf": 100, "c.edf": 230}  # Each lasts 100 s.


class Ward:
    def __init__(self, root, alarms=(), known=()):
        self.store = VerdictStore(root / "found")
        self.paths = {name: root / "eeg" / name for name in OFFSETS}
        for seed, path in enumerate(self.paths.values()):
            write_edf(path, 100, seed=seed)
        self.detect(alarms, known)

    def detect(self, alarms, known=()):
        self.alarms, shown = list(alarms), {}
        for name, at in OFFSETS.items():
            own = [(a - at, b - at) for a, b in alarms if a < at + 100 and b > at]
            parts = [(max(a - at, 0), min(b - at, 100)) for a, b in known]
            path, seizures = self.paths[name], [(a, b) for a, b in parts if a < b]
            identity = Identity.of([path], 100, None)
            shown[name] = Registration(path, ReadOptions(), identity, "p", own, seizures, 0, at)
        self.store.register(shown)

    def edit(self, stretch, verdict=None, **fields):
        return self.store.edit(OFFSETS, [Edit(stretch=stretch, verdict=verdict, **fields)])

    def labels(self, kind):
        return stay_of(self.store.read(), OFFSETS).gathered(lambda own: getattr(own, kind)())

    def events(self):
        placed = [
            Placed(name, OFFSETS[name], Identity.of([path], 100, None), path)
            for name, path in self.paths.items()
        ]
        return stay_events(self.store.read(), placed, self.alarms)


def test_an_alarm_across_a_join_is_one_event_and_is_answered_in_both_files(tmp_path):
    ward = Ward(tmp_path, [(90, 130), (150, 160)])
    ward.edit((90, 130), "seizure", type="focal", note="left")
    assert ward.labels("seizures") == [(90, 130)]
    ward.edit((90, 130), onset=105, end=155)
    ward.store.finish(OFFSETS, (0, 330))
    assert (ward.labels("seizures"), ward.labels("unlabelled")) == ([(105, 155)], [])
    first, second = ward.events()
    assert first[:8] == ("alarm", 105, 155, "confirmed", 0, False, "focal", "left")
    assert second[:6] == ("alarm", 150, 160, "confirmed", 1, True)
    assert first.made.tzinfo is not None
    assert entries(ward.store.folder)["b.edf"].seizure_types == ((5, 55, "focal"),)


@pytest.mark.parametrize(
    ("fields", "seizures"),
    [
        ({"verdict": "seizure"}, [(85, 140)]),
        ({"onset": 95, "end": 120}, [(95, 120)]),
        ({"verdict": "normal"}, []),
        ({"verdict": "unsure"}, []),
    ],
)
def test_a_verdict_on_an_alarm_answers_the_known_seizure_under_it(tmp_path, fields, seizures):
    ward = Ward(tmp_path, [(90, 130)], known=[(85, 140)])
    ward.edit((90, 130), **fields)
    assert ward.labels("seizures") == seizures


@pytest.mark.parametrize("drawn", [{}, {"id": "drawn"}], ids=["alarm", "drawn"])
def test_a_seizure_gets_its_type_back_after_other_verdicts(tmp_path, drawn):
    ward = Ward(tmp_path, [] if drawn else [(90, 130)])
    ward.edit((90, 130), "seizure", type="focal", **drawn)
    for label, shown in (("unsure", ""), ("normal", ""), ("seizure", "focal")):
        ward.edit((90, 130), label, **drawn)
        assert [event.type for event in ward.events()] == [shown]
    ward.edit((90, 130), type="", **drawn)
    for label in ("unsure", "seizure"):
        ward.edit((90, 130), label, **drawn)
    assert [event.type for event in ward.events()] == [""]


def test_no_other_verdict_takes_time_from_a_seizure(tmp_path):
    ward = Ward(tmp_path, [(10, 60)])
    ward.edit((30, 40), "seizure", id="added")
    assert "stays" in ward.edit((10, 60), "normal").remarks[0]
    with pytest.raises(InputError, match="inside a seizure"):
        ward.edit((33, 36), "unsure", id="doubt")
    with pytest.raises(InputError, match="seizure already"):
        ward.edit((30, 40), "seizure", id="again")
    assert (ward.labels("seizures"), ward.labels("normal")) == ([(30, 40)], [(10, 30), (40, 60)])
    assert [event[::3][:2] for event in ward.events()] == [
        ("alarm", "rejected"),
        ("added", "confirmed"),
    ]


def test_an_alarm_that_grew_by_a_window_keeps_its_verdict_and_one_that_grew_more_reopens(tmp_path):
    ward = Ward(tmp_path, [(20, 30), (150, 160), (250, 260)])
    for alarm in ward.alarms:
        ward.edit(alarm, "normal")
    ward.detect([(10, 40), (150, 190)])
    assert [(event.kind, event.verdict) for event in ward.events()] == [
        ("alarm", "rejected"),
        ("alarm", "unreviewed"),
        ("remark", "rejected"),
    ]
    assert ward.store.read().recordings["c.edf"].earlier_alarms == ((20, 30),)


def test_a_group_is_one_action_with_one_undo(tmp_path):
    ward = Ward(tmp_path, [(20, 30), (150, 160)])
    edits = [Edit(stretch=alarm, verdict="normal", group=True) for alarm in ward.alarms]
    step = ward.store.edit(OFFSETS, edits)
    assert [(event.verdict, event.group) for event in ward.events()] == [("rejected", True)] * 2
    ward.store.undo(OFFSETS, step)
    assert [event.verdict for event in ward.events()] == ["unreviewed"] * 2


def test_a_groups_verdict_changes_no_verdict_and_overrules_no_known_seizure(tmp_path):
    ward = Ward(tmp_path, [(20, 30), (50, 60), (150, 160)], known=[(55, 90)])
    ward.edit((20, 30), "seizure")
    edits = [Edit(stretch=alarm, verdict="normal", group=True) for alarm in ward.alarms]
    assert "left as they are" in ward.store.edit(OFFSETS, edits).remarks[0]
    stored = ward.store.read().recordings
    assert [*stored["a.edf"].seizures()] == [(20, 30), (55, 90)]
    assert [[*stored[name].normal()] for name in ("a.edf", "b.edf")] == [[], [(50, 60)]]
    assert not ward.edit((50, 60), "seizure", group=True).after  # The rest of it was not shown.
    ward.edit((50, 90), "seizure", group=True)
    assert [(event.verdict, event.group) for event in ward.events()][1] == ("confirmed", True)


def test_undo_leaves_what_another_tab_did_since(tmp_path):
    ward = Ward(tmp_path, [(20, 30)])
    step = ward.edit((20, 30), "normal")
    ward.edit((20, 30), "seizure", note="later")
    with pytest.raises(InputError, match="another tab"):
        ward.store.undo(OFFSETS, step)
    assert [(event.verdict, event.note) for event in ward.events()] == [("confirmed", "later")]


def test_the_file_starts_private_and_too_many_verdicts_get_a_short_error(tmp_path):
    file = register(tmp_path).folder / "review.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    content = json.loads(file.read_text())
    many = [{"id": str(n), "onset": 1, "end": 1} for n in range(10_001)]
    content["recordings"][NIGHT]["verdicts"] = many
    file.write_text(json.dumps(content))
    with pytest.raises(InputError, match="at most 10,000") as error:
        read_review(file.parent)
    assert len(str(error.value)) < 500


@pytest.mark.parametrize("has_size", [True, False], ids=["version 2", "version 1"])
def test_a_grown_recording_keeps_its_verdicts_and_its_new_time_is_unreviewed(tmp_path, has_size):
    path = tmp_path / "eeg" / NIGHT
    write_edf(path, 600)
    whole, header = path.read_bytes(), int(path.read_bytes()[184:192])
    path.write_bytes(whole[: header + (len(whole) - header) // 2])
    assert open_recording(path).duration == 300
    store = register(tmp_path, duration=300)
    judge(store, 20, 30, "seizure")
    finish(store)
    if not has_size:
        content = json.loads((store.folder / "review.json").read_text()) | {"format_version": 1}
        own = content["recordings"][NIGHT]
        own["finished"], own["size"] = True, None
        (store.folder / "review.json").write_text(json.dumps(content))
    path.write_bytes(whole)
    entry = entries(store.folder)[NIGHT]
    assert (entry.seizures, entry.unlabelled) == (((20, 30),), ((300, 600),))
    night = register(tmp_path).read().recordings[NIGHT]
    assert (night.seizures(), night.unlabelled()) == (((20, 30),), ((300, 600),))


def test_where_two_reviews_disagree_the_time_is_unlabelled(tmp_path):
    first, second = register(tmp_path), register(tmp_path, folder="again")
    judge(first, 100, 140, "seizure")
    judge(second, 110, 150, "seizure")
    finish(first), finish(second)
    entry = entries([first.folder, second.folder])[NIGHT]
    assert (entry.seizures, entry.unlabelled) == (((110, 140),), ((100, 110), (140, 150)))


@pytest.mark.parametrize("seed", range(3))
def test_random_actions_keep_the_rule_and_are_undone_exactly(tmp_path, seed):
    rng, steps = random.Random(seed), []
    ward = Ward(tmp_path, [(10, 40), (90, 130), (190, 250), (300, 310)], [(85, 110), (140, 170)])
    blank = ward.store.read().recordings
    for number in range(80):
        own = stay_of(ward.store.read(), OFFSETS).verdicts
        start = rng.randrange(3000) / 10
        drawn = {"stretch": (start, start + rng.randrange(5, 300) / 10), "id": str(number)}
        targets = [drawn, {"stretch": rng.choice(ward.alarms)}]
        targets += [{"stretch": one.stretch, "id": one.id} for one in rng.sample(own, len(own))[:1]]
        target = rng.choice(targets)
        changes = [{"verdict": label} for label in ("seizure", "normal", "unsure")]
        changes += [{"onset": max(target["stretch"][0] - 9, 0)}, {"end": target["stretch"][1] + 9}]
        with suppress(InputError):  # A refused action changes nothing.
            if rng.random() < 0.1:
                steps.append(ward.store.finish(OFFSETS, (start, start + 99), rng.random() < 0.7))
            else:
                change = rng.choice([*changes, {"note": "seen"}, {"remove": True}])
                steps.append(ward.edit(**target, **change))
        stay = stay_of(ward.store.read(), OFFSETS)
        judged = [one for one in stay.verdicts if one.verdict]
        assert all(first.end <= second.onset for first, second in pairwise(judged))
        kinds = {"seizure": "seizures", "normal": "normal", "unsure": "unlabelled"}
        for label, kind in kinds.items():
            others = [*stay.gathered(lambda own, kind=kind: getattr(own, kind)()), (200, 230)]
            assert not subtract_intervals([v.stretch for v in judged if v.verdict == label], others)
        counted = [e[1:3] for e in ward.events() if e.verdict == "confirmed" and not e.repeat]
        assert counted == [one.stretch for one in judged if one.verdict == "seizure"]
    assert len(steps) > 50
    for step in reversed(steps):
        ward.store.undo(OFFSETS, step)
    assert ward.store.read().recordings == blank


def labels_of_version_1(own):
    """The label of each second, by the table in the manual of 1.1.0."""

    def mask(stretches):
        return np.array([any(a <= t < b for a, b in stretches) for t in range(200)], bool)

    def judged(label):
        return [(v["onset"], v["end"]) for v in own["verdicts"] if v["verdict"] == label]

    def decided(alarm):
        needed = {"seizure": 0.01, "normal": 0.9 * (alarm[1] - alarm[0])}
        return any(
            min(b, alarm[1]) - max(a, alarm[0]) >= needed.get(v["verdict"], 999)
            for v in own["verdicts"]
            for a, b in filter(None, [(v["onset"], v["end"]), v["alarm"]])
        )

    given = [v["alarm"] for v in own["verdicts"] if v["verdict"] in ("seizure", "normal")]
    waiting = mask([one for one in own["alarms"] + own["earlier_alarms"] if not decided(one)])
    rows = [
        (mask(judged("unsure")), "-"),
        (mask(judged("seizure")), "s"),
        (mask(judged("normal")), "n"),
        (mask([one for one in own["known"] if one not in given]), "s"),
        (waiting & ~mask([*filter(None, given)]), "-"),
    ]
    return "".join(np.select(*zip(*rows, strict=True), "n" if own["finished"] else "-"))


def test_any_file_of_version_1_gives_the_labels_and_notes_that_it_gave(tmp_path):
    rng = random.Random(1)

    def stretch():
        start = rng.randrange(160)
        return start, start + rng.randrange(1, 40)

    recordings = {}
    for number in range(400):
        own = {key: [stretch(), stretch()] for key in ("alarms", "known", "earlier_alarms")}
        verdicts = []
        for count in range(rng.randrange(7)):
            alarm = rng.choice([None, *own["alarms"], *own["known"]])
            onset, end = rng.choice([stretch(), alarm or stretch()])
            label = rng.choice(["seizure", "normal", "unsure", None])
            times = {"onset": onset, "end": end, "alarm": alarm}
            verdicts.append({"id": str(count), "verdict": label, "note": f"#{count}", **times})
        own |= {"path": "/a", "relative_path": "a", "digest": "0", "options": {}, "duration": 200}
        recordings[str(number)] = own | {"verdicts": verdicts, "finished": rng.random() < 0.7}
    content = {"format_version": 1, "revision": 1, "recordings": recordings}
    (tmp_path / "review.json").write_text(json.dumps(content))
    for name, new in read_review(tmp_path).recordings.items():
        labels = np.full(200, "-")
        for letter, stretches in (("s", new.seizures()), ("n", new.normal())):
            for start, end in stretches:
                labels[int(start) : int(end)] = letter
        assert "".join(labels) == labels_of_version_1(recordings[name])
        assert {v.note for v in new.verdicts} >= {v["note"] for v in recordings[name]["verdicts"]}
        stretches = sorted(new.judged("seizure", "normal", "unsure"))
        assert all(first[1] <= second[0] for first, second in pairwise(stretches))
