"""The compiled loops, in processes of their own, from a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import TypingError

import eegclf
from eegclf.distances._simd import compiled

# Each prints 5, and how often its loop came from the cache. The first loop compiles fastest.
SMALLEST = """
import numpy as np
from eegclf.distances._floats import _largest_masked as loop
print(loop(np.array([2, 13]), 7), len(loop.stats.cache_hits))
"""
DTW = """
from eegclf.distances import _dtw, pairwise
print(pairwise([[0, 5, 0]], [[0, 0, 8, 4]], "dtw")[0, 0], len(_dtw._independent.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """A copy in which no cache can be written. A file blocks the folder, even for root."""
    source, copy = Path(eegclf.__file__).parent, tmp_path / "eegclf"
    shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "distances" / "__pycache__").touch()
    return copy


def value_and_cache_hits(script, package, home, **variables):
    environment = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home), **variables}
    command = [sys.executable, "-W", "error", "-c", script]
    output = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    return tuple(map(float, output.split()))


def test_a_read_only_package_caches_for_the_user_until_any_of_its_files_changes(package, tmp_path):
    assert value_and_cache_hits(SMALLEST, package, tmp_path / "home") == (5, 0)
    assert value_and_cache_hits(SMALLEST, package, tmp_path / "home") == (5, 1)
    with (package / "distances" / "_simd.py").open("a") as file:
        file.write("\n")
    assert value_and_cache_hits(SMALLEST, package, tmp_path / "home") == (5, 0)


def test_dtw_runs_with_nowhere_to_cache_and_on_a_baseline_processor(package, tmp_path):
    (tmp_path / "home").touch()
    assert value_and_cache_hits(DTW, package, tmp_path / "home", NUMBA_CPU_NAME="generic") == (5, 0)


def test_numba_still_honours_its_private_option_to_compile_without_a_runtime():
    """Were `_nrt=False` ignored, results would stay right, but threads would slow each other."""
    with pytest.raises((TypingError, RuntimeError), match="NRT required but not enabled"):
        compiled(lambda size: np.zeros(size).sum())(3)
