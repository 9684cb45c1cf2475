"""The feature cache: arrays kept on disk between folds, models and runs.

An entry is a `.npy` file followed by a checksum. Entries appear atomically and are never changed,
so any number of runs can share the cache without locks.
"""

import io
import os
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from eegclf._core.files import DISK_FULL, PARTIAL_SUFFIX, atomic_path, make_private_folder
from eegclf._core.fingerprint import fingerprint
from eegclf._core.versions import Stamp, content_digest
from eegclf.errors import InputError

_GIGABYTE = 10**9
_DEFAULT_CAP_GB = 20.0
_CHECKSUM_BYTES = 4
_READ_BYTES = 2**22
_ABANDONED_AFTER_S = 24 * 3600
_LARGEST_HELD_BYTES = 2**17
_MOST_HELD_BYTES = 2**28

Blocks = Callable[[], Iterable[NDArray[Any]]]


@dataclass(frozen=True)
class FeatureCache:
    """A folder that only its owner can read, trimmed to `max_bytes` by last use.

    An entry whose key starts with `run_id` serves this run alone, and goes when `in_use` ends.
    """

    root: Path
    max_bytes: int = int(_DEFAULT_CAP_GB * _GIGABYTE)
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def from_environment(cls) -> Self:
        """The cache that `EEGCLF_CACHE` and `EEGCLF_CACHE_GB` name, or the user's default one."""
        root = Path(os.environ.get("EEGCLF_CACHE") or user_cache_path("eegclf"))
        cap = os.environ.get("EEGCLF_CACHE_GB") or _DEFAULT_CAP_GB
        try:
            max_bytes = int(float(cap) * _GIGABYTE)
        except (ValueError, OverflowError):
            max_bytes = -1
        if max_bytes < 0:
            raise InputError(f"EEGCLF_CACHE_GB is {cap!r}. Set it to a size in GB, such as 50.")
        return cls(root.expanduser().absolute(), max_bytes)

    @cached_property
    def folder(self) -> Path:
        """Where the entries are: apart from whatever else the user keeps under `root`."""
        return self.root / "eegclf-features"

    def __contains__(self, key: str) -> bool:
        """Whether the entry is there, and its checksum holds."""
        return _layout(self._path(key)) is not None

    def get(self, key: str, n_rows: int, blocks: Blocks) -> NDArray[Any]:
        """The read-only entry `key`, made from `blocks()` if it is missing or damaged."""
        if (held := _held_entries(self.run_id).get(key)) is not None:
            return held
        if (layout := _layout(path := self._path(key))) is None:
            with self.writing(key, n_rows) as append:
                for block in blocks():
                    append(block)
            layout = _layout(path)
        try:
            if layout is None:
                raise FileNotFoundError
            entry = np.asarray(np.memmap(str(path), layout.dtype, "r", layout.offset, layout.shape))
        except FileNotFoundError:  # Another process has evicted it, or cleared the cache.
            return np.concatenate(list(blocks()))
        with suppress(OSError):  # An entry in a read-only cache serves as well.
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        _held_entries(self.run_id).offer(key, entry)
        return entry

    @contextmanager
    def writing(self, key: str, n_rows: int) -> Iterator[Callable[[NDArray[Any]], None]]:
        """A function that appends rows to the entry `key`, which is kept if it gets them all."""
        self._make_folder()
        with (
            suppress(FileNotFoundError, EOFError),
            atomic_path(self._path(key), private=True) as scratch,
            scratch.open("wb") as stream,
        ):
            entry = _EntryWriter(stream, n_rows)
            yield entry.append
            entry.finish()

    def file_digest(self, path: Path) -> str:
        """A file's `content_digest`, for which it is read again only after the file changes."""
        stamp = Stamp.of(path)
        if not stamp.is_settled():
            return content_digest(path, stamp)

        def digest() -> list[NDArray[np.str_]]:
            return [np.array([content_digest(path, stamp)])]

        return str(self.get(fingerprint("xxh3", path.resolve(), stamp), 1, digest)[0])

    def usage(self) -> tuple[int, int]:
        """The number of entries and their bytes."""
        sizes = [status.st_size for _, status in self._files("*.npy")]
        return len(sizes), sum(sizes)

    @contextmanager
    def in_use(self) -> Iterator[Self]:
        """Trims once the block ends: evicting earlier could make every fold compute afresh."""
        try:
            yield self
        finally:
            _held_entries.cache_clear()
            for path, _ in self._files(f"{self.run_id}*.npy"):
                _evict(path)
            self.trim()

    def trim(self) -> None:
        """Evict the entries unused for longest until the cap holds, and what killed runs left."""
        for path, status in self._files(f".*{PARTIAL_SUFFIX}"):
            if time.time() - status.st_mtime > _ABANDONED_AFTER_S:
                _evict(path)
        kept = 0
        for path, status in sorted(self._files("*.npy"), key=lambda file: -file[1].st_atime_ns):
            kept += status.st_size
            if kept > self.max_bytes:
                _evict(path)

    def clear(self) -> None:
        """Remove every entry."""
        for path, _ in self._files("*.npy") + self._files(f".*{PARTIAL_SUFFIX}"):
            path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npy"

    def _make_folder(self) -> None:
        try:
            make_private_folder(self.root)
            make_private_folder(self.folder)
            self.folder.chmod(0o700)
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise InputError(
                f"{self.root}: the feature cache cannot be kept here ({error.strerror}). "
                "Set EEGCLF_CACHE to a folder that you can write."
            ) from error

    def _files(self, pattern: str) -> list[tuple[Path, os.stat_result]]:
        found = []
        for path in self.folder.glob(pattern):
            with suppress(FileNotFoundError):
                found.append((path, path.stat()))
        return found


class _HeldEntries(dict[str, NDArray[Any]]):
    """Small entries in memory: every fold reads them, and opening costs more than reading.

    None is dropped for another, since folds read them in a cycle.
    """

    n_bytes = 0

    def offer(self, key: str, entry: NDArray[Any]) -> None:
        if entry.nbytes <= min(_LARGEST_HELD_BYTES, _MOST_HELD_BYTES - self.n_bytes):
            self[key] = np.array(entry)
            self[key].flags.writeable = False
            self.n_bytes += entry.nbytes


@lru_cache(maxsize=1)
def _held_entries(run_id: str) -> _HeldEntries:
    """Those of this process for its latest run."""
    return _HeldEntries()


def _evict(path: Path) -> None:
    """A finished run must not fail for an entry that is gone, read-only or in use."""
    with suppress(OSError):
        path.unlink()


@dataclass
class _EntryWriter:
    stream: BinaryIO
    n_rows: int
    written: int = 0
    checksum: int = 0
    header: bytes = b""

    def append(self, block: NDArray[Any]) -> None:
        shape, header = (self.n_rows, *block.shape[1:]), io.BytesIO()
        layout = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(header, layout)
        if not self.header:
            self.header = header.getvalue()
            self._write(self.header)
        if header.getvalue() != self.header:
            raise InputError("The features change their shape from one window to another.")
        self._write(block.tobytes())
        self.written += len(block)

    def finish(self) -> None:
        if self.written != self.n_rows:
            raise EOFError
        self.stream.write(self.checksum.to_bytes(_CHECKSUM_BYTES))

    def _write(self, content: bytes) -> None:
        self.checksum = zlib.crc32(content, self.checksum)
        self.stream.write(content)


class _Layout(NamedTuple):
    dtype: np.dtype[Any]
    offset: int
    shape: tuple[int, ...]


def _layout(path: Path) -> _Layout | None:
    """Where an entry's array lies in its file. None if it is missing, or its checksum fails."""
    try:
        status = path.stat()
        return _read_layout(str(path), status.st_ino, status.st_size, status.st_mtime_ns)
    except OSError:
        return None


@lru_cache(maxsize=2**16)
def _read_layout(path: str, inode: int, size: int, modified: int) -> _Layout | None:
    """The file's identity is in the arguments, so it is read once."""
    checksum, length = 0, size - _CHECKSUM_BYTES
    with Path(path).open("rb") as stream:
        for start in range(0, length, _READ_BYTES):
            checksum = zlib.crc32(stream.read(min(_READ_BYTES, length - start)), checksum)
        if length <= 0 or stream.read() != checksum.to_bytes(_CHECKSUM_BYTES):
            return None
        stream.seek(np.lib.format.MAGIC_LEN)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        return _Layout(dtype, stream.tell(), shape)
