"""Files and folders: atomic writes, folders for output, and bytes as text."""

import codecs
import errno
import itertools
import json
import os
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from eegclf._core.messages import Notify
from eegclf.errors import InputError

PathLike = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_IN_ENCODING = (
    "its text is not in the encoding {}. Give `encoding=` the code page of the computer that "
    "wrote it."
)


@contextmanager
def atomic_path(target: Path, *, private: bool = False) -> Iterator[Path]:
    """An empty file beside `target`, which replaces it once the block ends without an error.

    It takes the permissions of the file that it replaces. Where there is none, a `private` file is
    its owner's alone from its first byte.
    """
    scratch = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    with naming_failed_writes(target, scratch):
        try:
            scratch.touch(0o600 if private or target.is_file() else 0o666, exist_ok=False)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _keep_permissions(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def _keep_permissions(old: Path, new: Path) -> None:
    """Where there is no `old`, or its group or mode cannot be given, `new` stays as it is."""
    with suppress(OSError):
        before = old.stat()
        if before.st_gid != new.stat().st_gid:
            os.chown(new, -1, before.st_gid)
        new.chmod(before.st_mode & 0o777)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Write UTF-8 atomically."""
    with atomic_path(path, private=private) as scratch:
        scratch.write_text(text, encoding="utf-8")


def make_private_folder(folder: Path) -> None:
    """Make `folder` for its owner alone. One that exists keeps its permissions."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def require_replaceable(path: Path, kind: str, is_kind: Callable[[Path], bool]) -> None:
    """Raise InputError unless `path` is free, an empty file, or a `kind` such as "model file"."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a name for the {kind} itself.")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_kind(path))):
        raise InputError(f"{path} is no {kind}, so it is never replaced. Choose another name.")


def keep_aside(path: Path, notify: Notify) -> None:
    """Rename a file that is in the way, and say so."""
    names = (path.with_name(f"{path.name}.kept-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    notify(f"Note: {path} was not as eegclf wrote it, and is kept as {kept.name}.")


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """A file's text: as its byte order mark says, else in `encoding`, or UTF-8 or Windows-1252."""
    from bs4 import UnicodeDammit  # Here, since it is slow to import.

    if not content:  # The library would log a warning.
        return ""
    # Latin-1 takes the five bytes that Windows-1252 lacks, so the library never has to guess.
    tried = [codecs.lookup(encoding).name] if encoding else ["utf-8", "cp1252", "latin-1"]
    decoded = UnicodeDammit(content, user_encodings=tried)
    if encoding and decoded.original_encoding not in (*tried, decoded.detector.sniffed_encoding):
        raise InputError(_NOT_IN_ENCODING.format(encoding))
    return decoded.unicode_markup or ""


def decode_field(content: bytes, encoding: str | None = None) -> str:
    """A recording's label or annotation, which has no byte order mark and needs no slow import."""
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError:
        if encoding:
            raise InputError(_NOT_IN_ENCODING.format(encoding)) from None
        return content.decode("cp1252", "replace")


def check_encoding(name: str) -> None:
    """Raise InputError unless `name` is a text encoding that Python knows."""
    try:
        "a".encode(name, "ignore")
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"`encoding=` {name!r} is not a known text encoding. Name a code page, such as gbk, "
            "big5, cp932 (Japanese), cp949 (Korean), cp1250 or cp1251."
        ) from None


def system_path(text: str) -> str:
    """A path from a text file. One with letters that the locale lacks is taken to be in UTF-8."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))
    return text


def read_json(path: Path) -> Any:
    """What a JSON file holds. `InputError` names a file that is not JSON."""
    try:
        return json.loads(decode_text(path.read_bytes()))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read. Restore the file.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend or restore it.") from error


@contextmanager
def naming_failed_writes(path: Path, scratch: Path | None = None) -> Iterator[None]:
    """Put `path` into an OSError that names no file, as a full disk's, or only its `scratch`."""
    try:
        yield
    except OSError as error:
        if error.errno is None and type(error) is OSError:
            # So NumPy reports a short write. A file's name is shown only beside a number.
            error.args = error.errno, error.strerror = errno.EIO, str(error)
        if error.errno is not None and error.filename in (None, str(scratch)):
            error.filename = str(path)
            del error.filename2
        raise


def nearest_existing(path: Path) -> Path:
    """`path`, or the nearest folder above it that exists."""
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def require_writable(folder: Path) -> None:
    """Raise InputError unless files can be made in `folder`, which need not exist yet."""
    place = nearest_existing(folder)
    if not place.is_dir():
        raise InputError(f"{place} is not a folder. Choose another folder to write in.")
    if not os.access(place, os.W_OK | os.X_OK):
        raise InputError(f"{place} cannot be written. Choose another folder to write in.")


def is_empty(folder: Path, ignore: Collection[Path] = ()) -> bool:
    """Whether `folder` is missing, or holds only `ignore` and what a killed write left."""
    return all(path in ignore or path.name.endswith(PARTIAL_SUFFIX) for path in folder.rglob("*"))


def require_empty(folder: Path, holds: str = "other files", ignore: Collection[Path] = ()) -> None:
    """Raise InputError unless `folder` is new or empty, and can be written."""
    require_writable(folder)
    if not is_empty(folder, ignore):
        raise InputError(f"{folder} is not empty: it holds {holds}. Choose a new or empty folder.")
