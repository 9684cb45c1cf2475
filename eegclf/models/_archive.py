"""A ZIP archive of one JSON document and plain NumPy arrays, read within fixed limits."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf._core.files import atomic_path

DOCUMENT = "model.json"
LARGEST_DOCUMENT = 2**25
LARGEST_CONTENT = 2**32

# Features hardly compress, so an archive that unpacks to far more than its size holds none.
_LARGEST_RATIO = 50

UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError),
    *(KeyError, ValueError, SyntaxError),
)
"""What reading a damaged archive can raise."""


def write_archive(path: Path, document: object, arrays: Sequence[NDArray[Any]]) -> None:
    """Write atomically, for the owner's eyes only. Equal contents give equal bytes."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    _check_sizes(len(text), len(text) + sum(array.nbytes for array in arrays))
    with atomic_path(path) as scratch:
        scratch.touch(mode=0o600)
        with zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(zipfile.ZipInfo(DOCUMENT), text, zipfile.ZIP_DEFLATED)
            for number, array in enumerate(arrays):
                entry = zipfile.ZipInfo(_array_name(number))
                with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                    np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def read_document(archive: zipfile.ZipFile, size: int) -> Any:
    """The JSON of an archive that takes `size` bytes on disk, after a check of all its sizes."""
    members = archive.infolist()
    content = sum(member.file_size for member in members)
    _check_sizes(archive.getinfo(DOCUMENT).file_size, content)
    if content > LARGEST_DOCUMENT + _LARGEST_RATIO * size:
        raise ValueError(f"its {size} bytes claim to unpack to {content}")
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is compressed in an unknown way")
    return json.loads(_read_member(archive, DOCUMENT))


def read_arrays(archive: zipfile.ZipFile) -> list[NDArray[Any]]:
    """The archive's arrays in order. They hold finite numbers, or this raises."""
    count = sum(name.endswith(".npy") for name in archive.namelist())
    return [_parse_array(_read_member(archive, _array_name(number))) for number in range(count)]


def _array_name(number: int) -> str:
    return f"arrays/{number}.npy"


def _check_sizes(document: int, content: int) -> None:
    if document > LARGEST_DOCUMENT or content > LARGEST_CONTENT:
        raise ValueError(
            f"it is too large: the limits are {LARGEST_DOCUMENT >> 20} MiB of JSON and "
            f"{LARGEST_CONTENT >> 30} GiB in all"
        )


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        # Without a size, zipfile would unpack the whole stream before comparing it with its claim.
        return member.read(archive.getinfo(name).file_size + 1)


def _parse_array(content: bytes) -> NDArray[Any]:
    """As `np.load`, which would allocate whatever shape the header claims."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in version 1 of NumPy's format")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or by_column:
        raise ValueError("an array holds something other than rows of numbers")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array is not of the size that it claims")
    array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("an array holds NaN or infinity")
    return array.astype(dtype.newbyteorder("="))
