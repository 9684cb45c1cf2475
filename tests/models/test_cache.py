import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache as cache_calls
from functools import partial

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xxhash import xxh3_128_hexdigest

from eegclf import InputError
from eegclf._core.fingerprint import fingerprint, own_code
from eegclf.features import Waveform
from eegclf.features._cache import FeatureCache

ARRAY = np.arange(6000, dtype=np.float32).reshape(100, 6, 10)


class Blocks:
    calls = 0

    def __call__(self):
        self.calls += 1
        return np.array_split(ARRAY, 7)


def in_a_later_run(cache):
    return FeatureCache(cache.root, cache.max_bytes)


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path / "cache", max_bytes=2 * ARRAY.nbytes + 1000)


def test_a_large_entry_is_computed_once_and_memory_mapped(cache):
    large = np.tile(ARRAY, 100)
    cache.get("a", 100, lambda: [large])
    entry = cache.get("a", 100, list)
    np.testing.assert_array_equal(entry, large)
    assert isinstance(entry.base, np.memmap)


def test_a_run_opens_a_small_entry_once(cache, monkeypatch):
    blocks = Blocks()
    cache.get("a", 100, blocks)
    monkeypatch.delattr(np, "memmap")
    np.testing.assert_array_equal(cache.get("a", 100, blocks), ARRAY)
    assert blocks.calls == 1


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:5000], lambda b: b[:900] + b"!" + b[901:], lambda b: b + b"x"],
)
def test_a_damaged_entry_is_computed_again(cache, damage):
    blocks = Blocks()
    cache.get("a", 100, blocks)
    [path] = cache.folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(in_a_later_run(cache).get("a", 100, blocks), ARRAY)
    assert blocks.calls == 2


def test_a_failed_computation_leaves_nothing(cache):
    def blocks():
        yield ARRAY[:50]
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.get("a", 100, blocks)
    assert not list(cache.folder.iterdir())


def test_the_entry_unused_for_longest_is_evicted(cache):
    for age, key in enumerate("cba", 1):
        cache.get(key, 100, Blocks())
        os.utime(cache.folder / f"{key}.npy", (1e9 - age, 1e9))
    in_a_later_run(cache).get("a", 100, Blocks())
    cache.trim()
    assert [key in cache for key in "abc"] == [True, False, True]


def test_readers_writers_and_eviction_can_run_at_once(tmp_path):
    cache = FeatureCache(tmp_path, max_bytes=0)

    def use(_):
        with cache.in_use():
            return np.array_equal(cache.get("a", 100, Blocks()), ARRAY)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(use, range(100)))


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_only_the_owner_can_read_it(cache):
    cache.get("a", 100, Blocks())
    assert {path.stat().st_mode & 0o077 for path in [cache.root, *cache.root.rglob("*")]} == {0}


def test_clearing_leaves_other_files_under_the_root(tmp_path):
    cache = FeatureCache(tmp_path)
    np.save(tmp_path / "mine.npy", ARRAY)
    cache.get("a", 100, Blocks())
    cache.clear()
    assert cache.usage() == (0, 0)
    assert (tmp_path / "mine.npy").exists()


def test_a_digest_follows_content_even_if_size_and_time_are_kept(cache, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"abc")
    stamp = path.stat().st_mtime_ns
    assert cache.file_digest(path) == xxh3_128_hexdigest(b"abc")
    path.write_bytes(b"abd")
    os.utime(path, ns=(stamp, stamp))
    assert cache.file_digest(path) == xxh3_128_hexdigest(b"abd")


def test_a_cap_that_is_not_a_size_is_refused(monkeypatch):
    monkeypatch.setenv("EEGCLF_CACHE_GB", "lots")
    with pytest.raises(InputError, match="EEGCLF_CACHE_GB"):
        FeatureCache.from_environment()


def test_keys_tell_parameters_and_installed_functions_apart():
    def values():
        functions = [FunctionTransformer(function) for function in (np.log, np.std, np.var)]
        return [Waveform(), Waveform(rate=20), *functions]

    keys = [fingerprint(value) for value in values()]
    assert len(set(keys)) == len(keys)
    assert keys == [fingerprint(value) for value in values()]
    assert not own_code(values())


@pytest.mark.parametrize("wrap", [lambda f: f, partial, np.vectorize, cache_calls, np.errstate()])
def test_the_user_s_own_code_is_found_inside_installed_code(wrap):
    assert own_code(make_pipeline(Waveform(), FunctionTransformer(wrap(lambda X: X))))


def test_keys_follow_a_random_state_and_any_file_of_an_installed_package(tmp_path):
    states = [np.random.RandomState(seed) for seed in (0, 0, 1)]
    assert fingerprint(states[0]) == fingerprint(states[1]) != fingerprint(states[2])
    assert not own_code(states)
    package = tmp_path / "site-packages/mylab"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .helper import GAIN\ndef f(X): return GAIN * X")
    program = "import mylab, eegclf._core.fingerprint as f; print(f.fingerprint(mylab.f))"
    keys = []
    for gain in (1, 1, 20):
        (package / "helper.py").write_text(f"GAIN = {gain}")
        keys.append(subprocess.check_output([sys.executable, "-c", program], cwd=package.parent))
    assert keys[0] == keys[1] != keys[2]


def test_keys_follow_what_a_frozen_estimator_has_learnt():
    keys = [fingerprint(FrozenEstimator(StandardScaler().fit([[0], [top]]))) for top in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_clearing_the_cache_does_not_stop_a_run_that_is_writing(cache):
    def blocks():
        yield ARRAY[:50]
        cache.clear()
        yield ARRAY[50:]

    np.testing.assert_array_equal(cache.get("a", 100, blocks), ARRAY)


def test_blocks_of_different_widths_are_not_stored_as_one_array(cache):
    with pytest.raises(InputError, match="shape"):
        cache.get("a", 100, lambda: [ARRAY[:50, :3], ARRAY[50:]])


def test_a_read_only_cache_serves_what_it_holds_and_says_why_it_takes_no_more(cache, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    cache.get("a", 100, Blocks())
    for name in ("os.utime", "pathlib.Path.chmod"):
        monkeypatch.setattr(name, refuse)
    np.testing.assert_array_equal(in_a_later_run(cache).get("a", 100, None), ARRAY)
    with pytest.raises(InputError, match=r"Read-only.*EEGCLF_CACHE"):
        cache.get("b", 100, Blocks())
