"""What the command line says when the terminal or the disk will not take its output."""

import io
import os
import resource
import signal
import subprocess
import sys

import pytest

from eegclf.cli import _console
from tests.datasets.files import write_edf, write_text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_name_that_the_terminal_cannot_show_is_escaped(command, tmp_path, monkeypatch, encoding):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    status, _, _ = command("inspect", write_edf(tmp_path / "脳波.edf", 20))
    assert status == 0
    assert rb"\u8133\u6ce2.edf" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("step_s", "said"), [(0.3, []), (0.55, [6, 8]), (1, [3, 6, 8]), (60, [2, 4, 6, 8])]
)
def test_a_log_hears_only_of_tasks_that_take_seconds(monkeypatch, capsys, step_s, said):
    monkeypatch.setattr(_console, "monotonic", (step_s * step for step in range(9)).__next__)
    with _console.progress_bars() as progress:
        for done in range(9):
            progress("Folds", done, 8)
    assert capsys.readouterr().err.splitlines() == [f"Folds: {done}/8" for done in said]


def test_a_narrow_terminal_folds_other_columns_before_the_file_s_name(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    row = ["sim03/sim03_03.edf", "F7-T7, T7-P7, Fp1-F7", "2021-03-03 23:10:02"]
    _console.print_table(["file", "channels", "clock"], [row])
    shown = capsys.readouterr().out
    assert all(word in shown for word in " ".join(row).split())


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


def test_names_in_tables_and_experiments_are_found_under_an_ascii_locale(tmp_path):
    rows = [f"{write_edf(tmp_path / '脳波' / f'{p}.edf').name},{p},10,20" for p in "甲乙"]
    write_text(tmp_path / "脳波/labels.csv", "\n".join(["file,patient,onset,duration", *rows]))
    study = write_text(tmp_path / "a.toml", 'data = "脳波"\nout = "結果"\ncv = "cross-patient"')
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "eegclf", "run", study, "--jobs", "1"]
    subprocess.run(command, env=os.environ | ascii_only, check=True)
    assert "乙.edf" in (tmp_path / "結果/recordings.csv").read_text("utf-8")
