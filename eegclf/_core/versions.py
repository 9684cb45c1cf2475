"""Whether a file has been written to: its stamp, and the digest of its content."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from xxhash import xxh3_128

from eegclf.errors import InputError

_SETTLED_AFTER_NS = 2 * 10**9


class FileChangedError(InputError, OSError):
    """As an OSError, it stops a whole run, and is never taken for one model's failure."""

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(
            f"{path} was changed, replaced or removed while it was in use, so nothing computed "
            "from it since then was kept. Wait until nothing writes to it, and start again."
        )


class Stamp(NamedTuple):
    """What a write or a replacement changes."""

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
            raise FileChangedError.of(path) from None
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def is_settled(self) -> bool:
        """File times are coarse, so a file written just now could change again unseen."""
        return abs(time.time_ns() - self.changed_ns) >= _SETTLED_AFTER_NS

    def holds_for(self, path: Path) -> bool:
        """Whether nothing has written to the file. Network shares renumber inodes by themselves."""
        return self.of(path)[1:] == self[1:]


def file_sha256(path: Path) -> str:
    """A file's SHA-256, in lower-case hex digits."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def content_digest(path: Path, stamp: Stamp) -> str:
    """32 hex digits for the file that has this stamp before and after it is read.

    They are XXH3's, since SHA-256 would take longer than decoding the EEG.
    """
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, xxh3_128).hexdigest()
    if not stamp.holds_for(path):
        raise FileChangedError.of(path)
    return digest


_remembered_digest = lru_cache(maxsize=2**16)(content_digest)


def current_digest(path: Path) -> str:
    """A file's `content_digest`, which this process computes again only after the file changes."""
    stamp = Stamp.of(path)
    return (_remembered_digest if stamp.is_settled() else content_digest)(path, stamp)
