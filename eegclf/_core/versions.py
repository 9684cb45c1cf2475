"""Whether a file is still the one that was opened."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from eegclf.errors import InputError

Result = TypeVar("Result")

_SETTLED_AFTER_NS = 2 * 10**9
_DIGESTED_AT_ONCE_BYTES = 2**26
_ATTEMPTS = 3


class FileChangedError(InputError, OSError):
    """As an OSError, it stops a whole run, and is never taken for one model's failure."""


class Stamp(NamedTuple):
    """What a write or a replacement changes. Another machine may see other values."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> Self:
        """The stamp of a file that is known to have existed."""
        try:
            status = path.stat()
        except FileNotFoundError:
            raise _changed(path) from None
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def is_settled(self) -> bool:
        """File times are coarse, so a file written just now could change again unseen."""
        return abs(time.time_ns() - self.changed_ns) >= _SETTLED_AFTER_NS


def file_sha256(path: Path) -> str:
    """A file's SHA-256, in lower-case hex digits."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_digest(path: Path, stamp: Stamp) -> str:
    """The SHA-256 of the file that has this stamp before and after it is read."""
    digest = file_sha256(path)
    if Stamp.of(path) != stamp:
        raise _changed(path)
    return digest


_remembered_digest = lru_cache(maxsize=2**16)(content_digest)


def current_digest(path: Path) -> str:
    """A file's SHA-256, which this process computes again only after the file changes."""
    stamp = Stamp.of(path)
    return (_remembered_digest if stamp.is_settled() else content_digest)(path, stamp)


@dataclass(frozen=True)
class FileVersion:
    """A file at one moment. Without a `digest`, a file that was only touched counts as changed."""

    path: Path
    stamp: Stamp
    settled: bool
    digest: str | None = None

    @classmethod
    def of(cls, path: Path) -> Self:
        """The file as it is now. Only a small one that was written just now is read."""
        stamp = Stamp.of(path)
        version = cls(path, stamp, stamp.is_settled())
        if version.settled or stamp.size > _DIGESTED_AT_ONCE_BYTES:
            return version
        return replace(version, digest=file_sha256(path))

    def digested(self, digest_of: Callable[[Path], str]) -> Self:
        """This version with its digest. Raises if the file is no longer this version."""
        self.check()
        version = self if self.digest else replace(self, digest=digest_of(self.path))
        self.check()
        return version

    def check(self) -> Stamp:
        """The file's present stamp, if it is still this version. Raises if it is not."""
        now = Stamp.of(self.path)
        if self.digest is None:
            # Some network file systems number their files afresh from time to time.
            same = now._replace(inode=self.stamp.inode) == self.stamp
        else:
            same = (self.settled and now == self.stamp) or current_digest(self.path) == self.digest
        if not same:
            raise _changed(self.path)
        return now


def while_unchanged(versions: Sequence[FileVersion], read: Callable[[], Result]) -> Result:
    """What `read` gives from these versions, even if a file is swapped and swapped back."""
    for _ in range(_ATTEMPTS):
        before = [version.check() for version in versions]
        try:
            result = read()
        finally:  # A change is the likelier cause of any failure to read.
            moved = [v for v, stamp in zip(versions, before, strict=True) if v.check() != stamp]
        if not moved:
            return result
    raise _changed(moved[0].path)


def _changed(path: Path) -> FileChangedError:
    return FileChangedError(
        f"{path} was changed, replaced or removed while it was in use, so nothing computed from "
        "it since then was kept. Wait until nothing writes to it, and start again."
    )
