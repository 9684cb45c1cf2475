"""A program that was written against a release keeps working."""

import json
from pathlib import Path

import pytest

from tests.releases.interface import REQUIRED, commands, public_names

RELEASES = sorted(Path(__file__).parent.glob("*/interface.json"))
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def release(request):
    return json.loads(request.param.read_text("utf-8"))


def broken_calls(old, new):
    """What keeps a call that the `old` parameters took from meaning the same with the `new`."""
    old, new = ([parameter.split(" ", 2) for parameter in side] for side in (old, new))
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"{name} is gone"
        elif kind in BY_POSITION and now[name][:2] != (place, kind):
            yield f"{name} has moved"
        elif default not in (REQUIRED, now[name][2]):
            yield f"{name} has another default"
    known = {name for name, _, _ in old}
    for name, kind, default in new:
        if name not in known and default == REQUIRED and not kind.startswith("VAR"):
            yield f"{name} is new and required"


def test_every_public_name_takes_the_calls_that_it_took(release):
    now, faults = public_names(), []
    for name, then in release["names"].items():
        if name not in now:
            faults.append(f"{name} is gone")
            continue
        calls = broken_calls(then.get("parameters", []), now[name].get("parameters", []))
        faults += [f"{name}: {fault}" for fault in calls]
        lost = [item for item in then.get("holds", []) if item not in now[name]["holds"]]
        faults += [f"{name} has lost {item}" for item in lost]
    assert not faults


def test_every_command_takes_the_flags_that_it_took(release):
    now = commands()
    for command, flags in release["commands"].items():
        for flag, then in flags.items():
            assert now[command][flag]["switch"] == then["switch"], (command, flag)
            assert now[command][flag]["repeatable"] >= then["repeatable"], (command, flag)
        required = {flag for flag, kind in now[command].items() if kind["required"]}
        assert required <= {flag for flag, kind in flags.items() if kind["required"]}


@pytest.mark.parametrize(
    "new",
    [
        ["b POSITIONAL_OR_KEYWORD required"],
        ["x POSITIONAL_OR_KEYWORD 0", "a POSITIONAL_OR_KEYWORD 1"],
        ["a KEYWORD_ONLY 1"],
        ["a POSITIONAL_OR_KEYWORD 2"],
        ["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY required"],
    ],
)
def test_a_renamed_moved_or_newly_required_parameter_counts_as_a_break(new):
    assert list(broken_calls(["a POSITIONAL_OR_KEYWORD 1"], new))
