"""Nothing of the user's is replaced, and what is private stays so."""

import itertools
import os
from pathlib import Path

import pytest

from eegclf._core.files import atomic_path, write_text
from eegclf._core.outputs import Outputs
from eegclf.errors import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes")


def mode(path):
    return path.stat().st_mode & 0o777


def visible(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@posix
@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("before", [0o600, 0o640, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open_meanwhile(tmp_path, before, private):
    (path := tmp_path / "notes").write_text("old")
    path.chmod(before)
    with atomic_path(path, private=private) as scratch:
        assert mode(scratch) == 0o600
        scratch.write_text("new")
    assert (mode(path), path.read_text()) == (before, "new")


@posix
def test_a_new_file_is_private_only_if_asked(tmp_path):
    (tmp_path / "plain").touch()
    write_text(tmp_path / "open", "")
    write_text(tmp_path / "closed", "", private=True)
    assert mode(tmp_path / "open") == mode(tmp_path / "plain")
    assert mode(tmp_path / "closed") == 0o600


@posix
def test_outputs_start_private(tmp_path):
    [path] = Outputs(tmp_path / "out", "export").write({"a/b": b"1"})
    assert [mode(place) for place in (path, *path.parents[:2])] == [0o600, 0o700, 0o700]


def test_only_our_own_unchanged_files_are_replaced_or_deleted(tmp_path):
    outputs = Outputs(tmp_path, "export")
    outputs.write({"again": b"1", "sub/dropped": b"1", "edited": b"1"})
    (tmp_path / "edited").write_bytes(b"mine")
    (tmp_path / "other").write_bytes(b"mine")
    outputs.write({"again": b"2"})
    assert visible(tmp_path) == {"again": b"2", "edited": b"mine", "other": b"mine"}


@pytest.mark.parametrize("name", ["edited", "other"])
def test_one_file_in_the_way_stops_all_or_is_set_aside(tmp_path, name):
    outputs = Outputs(tmp_path, "export")
    outputs.write({"first": b"1", "edited": b"1"})
    (tmp_path / name).write_bytes(b"mine")
    before, new = visible(tmp_path), {"first": b"2", name: b"2"}
    for attempt in (outputs.check, outputs.write):
        with pytest.raises(InputError, match=f"already has {name},"):
            attempt(new)
    assert visible(tmp_path) == before
    Outputs(tmp_path, "export", set_aside=True).write(new)
    assert visible(tmp_path) == new | {f"{name}.kept-1": b"mine"}


@pytest.mark.parametrize("step", range(5))
def test_a_write_that_is_stopped_at_any_step_can_be_followed_by_another(tmp_path, step):
    outputs, calls, replace = Outputs(tmp_path, "export"), itertools.count(), Path.replace
    outputs.write({"a": b"1", "b": b"1", "c": b"1"})

    def stopping(self, target):
        if next(calls) == step:
            raise KeyboardInterrupt
        return replace(self, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", stopping)
        with pytest.raises(KeyboardInterrupt):
            outputs.write({"a": b"2", "b": b"2", "d": b"2"})
    outputs.write({"a": b"3", "b": b"3"})
    assert visible(tmp_path) == {"a": b"3", "b": b"3"}
