"""What a command leaves unloaded, since each of these libraries is slow to import."""

import subprocess
import sys

from tests.models.synthetic import eeg, write_edf

SCRIPT = """
import gc, sys
from eegclf.cli import main
try:
    main()
finally:
    assert gc.isenabled()
    print("Loaded:", *{name.partition(".")[0] for name in sys.modules})
"""


def loaded(*arguments):
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(printed.rpartition("Loaded:")[2].split())


def test_detect_on_an_edf_file_loads_no_compiler_plotting_or_other_reader(tmp_path):
    write_edf(tmp_path / "a.edf", eeg(45, [(10, 30)], seed=1))
    packages = loaded("detect", tmp_path / "a.edf", "--out", tmp_path / "out")
    assert "pandas" in packages
    assert "sklearn" not in packages
    assert not packages & {"bs4", "edfio", "matplotlib", "mne", "numba", "skops", "starlette"}
