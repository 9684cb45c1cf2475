"""What `score` says of two reviewed folders."""

import math

from eegclf.evaluation import compare_readers
from eegclf.review._editing import Edit
from tests.review.verdicts import NIGHT, finish, judge, register


def test_a_known_seizure_is_no_mark_of_a_reader_who_left_it_alone(tmp_path):
    first, second = (register(tmp_path, folder=name, known=[(100, 130)]) for name in "ab")
    judge(first, 95, 130, "seizure", alarm=(100, 130))
    finish(second)
    summary = compare_readers(first.folder, second.folder).summary
    assert [summary[name] for name in ("both", "first_only", "unjudged")] == [0, 0, 1]
    assert math.isnan(summary["event_f1"])
    judge(second, 100, 130, "seizure", alarm=(100, 130))
    summary = compare_readers(first.folder, second.folder).summary
    assert (summary["both"], summary["event_f1"]) == (1, 1)


def test_an_end_that_one_reader_puts_in_the_next_file_is_a_difference(tmp_path):
    offsets = {NIGHT: 0, "p01/next.edf": 600}
    for folder, end in (("a", 598), ("b", 660)):
        for name in offsets:
            store = register(tmp_path, name, folder=folder)
        store.edit(offsets, [Edit(stretch=(570, end), id="one", verdict="seizure")])
        store.finish(offsets, (0, 1200))
    found = compare_readers(tmp_path / "a", tmp_path / "b")
    assert found.summary["both"] == 1
    assert found.differences.to_numpy().tolist() == [
        ["p01/next.edf", 0, 60, "not seizure", "seizure"]
    ]


def test_a_second_reader_who_has_not_begun_is_named(tmp_path, command):
    first, second = (register(tmp_path, folder=name) for name in "ab")
    judge(first, 100, 130, "seizure")
    status, _, error = command("score", first.folder, second.folder)
    assert status == 2
    assert "holds no verdict yet" in " ".join(error.split())


def test_inspect_credits_both_readers_and_leaves_out_only_what_neither_judged(tmp_path, command):
    for folder in ("found", "second"):
        for name in (NIGHT, "p01/first.edf", "p01/neither.edf"):
            store = register(tmp_path, name, folder=folder)
        judge(store, 100, 130, "seizure")
    finish(register(tmp_path, "p01/first.edf"), name="p01/first.edf")
    status, out, _ = command("inspect", tmp_path / "found", tmp_path / "second", "--quick")
    assert status == 0
    lines = out.splitlines()
    assert "Layout of second: reviewed" in lines
    assert f"- Judged in found, second, and listed once, under found: {NIGHT}." in lines
    left_out = [line for line in lines if "Left out" in line]
    assert left_out == ["- Left out, since none of their time is judged: p01/neither.edf."]


def test_settings_for_labels_are_refused_for_two_readers(tmp_path, command):
    first, second = (register(tmp_path, folder=name) for name in "ab")
    judge(first, 100, 130, "seizure"), judge(second, 100, 130, "seizure")
    status, _, error = command("score", first.folder, second.folder, "--consensus", "all")
    assert status == 2
    assert "--consensus has no effect" in " ".join(error.split())
