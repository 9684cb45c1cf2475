"""What the command line says when the terminal or the disk will not take its output."""

import io
import resource
import signal

import pytest

from tests.datasets.files import write_edf


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_name_that_the_terminal_cannot_show_is_escaped(command, tmp_path, monkeypatch, encoding):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    status, _, _ = command("inspect", write_edf(tmp_path / "脳波.edf", 20))
    assert status == 0
    assert rb"\u8133\u6ce2.edf" in terminal.buffer.getvalue()


def test_a_failed_write_names_its_file_and_leaves_nothing(command, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        status, _, err = command("simulate", "--patients", 1, "--hours", 0.2, "--out", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert status == 1
    assert "sim01_01.edf" in err
    assert not list(tmp_path.rglob("*.*"))
