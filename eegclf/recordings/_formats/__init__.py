"""Which files are recordings, and which reader each one needs.

A format is one function that returns a `Header`, and one line in `FORMATS`.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eegclf.errors import InputError
from eegclf.recordings._formats._brainvision import data_file_of, describe_brainvision
from eegclf.recordings._formats._edf import describe_edf
from eegclf.recordings._formats._edf_header import is_edf
from eegclf.recordings._formats._mne_raw import (
    describe_eeglab,
    describe_fif,
    is_fif,
    is_own_recording,
)
from eegclf.recordings._formats._nicolet import describe_nicolet
from eegclf.recordings._formats._nihon_kohden import describe_nihon_kohden, is_nihon_kohden
from eegclf.recordings._formats._persyst import describe_persyst
from eegclf.recordings._formats._sidecars import sibling
from eegclf.recordings._header import Header, reading

_FIRST_BYTES = 4096
_BRAINVISION = (".vhdr", ".ahdr")
_GZIP = b"\x1f\x8b"
_SYSTEM_FOLDERS = ("$RECYCLE.BIN", "System Volume Information", "__MACOSX", "lost+found")


@dataclass(frozen=True)
class Format:
    """`suffixes` mark the one file of a recording that stands for it in a folder."""

    name: str
    suffixes: tuple[str, ...]
    matches: Callable[[bytes], object]
    describe: Callable[[Path, str | None], Header]  # Also given the annotations' encoding.


FORMATS = (
    Format("EDF or BDF", (".edf", ".bdf", ".rec"), is_edf, describe_edf),
    Format("FIF", (".fif", ".fif.gz"), is_fif, describe_fif),
    Format("Nihon Kohden", (".eeg",), is_nihon_kohden, describe_nihon_kohden),
    Format("EEGLAB", (".set",), re.compile(rb"MATLAB|.{512}\x89HDF", re.S).match, describe_eeglab),
    Format(
        "BrainVision",
        _BRAINVISION,
        re.compile(rb"(?i)\[Common Infos]").search,
        describe_brainvision,
    ),
    Format("Persyst", (".lay",), re.compile(rb"(?i)\[FileInfo]").search, describe_persyst),
    Format("Nicolet", (".data",), re.compile(rb"elec_names *=").search, describe_nicolet),
)

# The files beside a header, by suffix, and the suffixes that their header can have.
_HEADERS = {
    ".eeg": _BRAINVISION,
    ".vmrk": (".vhdr",),
    ".amrk": (".ahdr",),
    ".dat": (".lay", ".vhdr"),
    ".fdt": (".set",),
    ".data": (".head",),
    ".21e": (".eeg",),
}

_OTHER_FILES = (
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the data with `git lfs pull`."),
    (rb"[./]*(\.git/)?annex/objects/", "a git-annex pointer", "Fetch the data with `datalad get`."),
    (rb"(?i)(\xef\xbb\xbf)?\s*<", "a web page (HTML or XML)", "Download the recording again."),
    (rb"\x1f\x8b|PK\x03\x04|7z\xbc\xaf|Rar!|BZh|\xfd7zXZ", "a compressed archive", "Unpack it."),
    (rb"GDF \d", "a GDF file", "Export it as EDF."),
    (rb"\0+\Z", "a file that starts with nothing but zeros", "Copy or download it again."),
)


def find_recordings(folder: str | os.PathLike[str]) -> list[Path]:
    """The recordings in a folder and below it, sorted.

    A recording of several files is listed once. Files are chosen by their extension, so a broken
    one is listed too, and `open_recording` says what is wrong with it. Hidden files are not.

    Parameters
    ----------
    folder : path-like
        The folder to search. Links to other folders are followed.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> find_recordings("eeg")[0].name
    'sim01_01.edf'
    """
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder. Check the path.")
    return sorted(filter(_stands_for_recording, map(Path, visible_files(root))))


def visible_files(folder: Path, skip: Iterable[Path] = (), *, strict: bool = True) -> Iterator[str]:
    """The files in and below `folder`, outside the folders `skip`. Follows links.

    Unless `strict`, a folder that cannot be listed holds nothing. It gives text, for speed.
    """

    def walk(below: str, seen: set[str]) -> Iterator[str]:
        if (real := os.path.realpath(below)) in seen:
            return
        entries = []
        with reading(below) if strict else suppress(OSError), os.scandir(below) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        for entry in entries:
            # An entry's own test raises for a link that leads to itself.
            if not (Path(entry) if entry.is_symlink() else entry).is_dir():
                yield entry.path
            elif entry.name not in _SYSTEM_FOLDERS:
                yield from walk(entry.path, seen | {real})

    return walk(str(folder), {os.path.realpath(one) for one in skip})


def _stands_for_recording(path: Path) -> bool:
    name = path.name.lower()
    if name.endswith((".fif", ".fif.gz")) and path.is_file():
        return is_own_recording(path)
    if name.endswith("_annotations.edf"):  # As a review exports them: one signal, all text.
        with suppress(InputError, OSError):
            return not _first_bytes(path).startswith(b"1   EDF Annotations", 252)
    if name.endswith(".rec") and sibling(path, f"{path.stem}.edf"):  # TUH keeps labels in one.
        with suppress(InputError, OSError):
            return is_edf(_first_bytes(path))
    if name.endswith(".eeg"):
        with suppress(InputError, OSError):
            return header_file(path) == path
    return any(name.endswith(candidate.suffixes) for candidate in FORMATS)


def read_header(path: Path, encoding: str | None = None) -> Header:
    """Describe the recording that a file is, or is a part of."""
    path = header_file(path)
    first = _first_bytes(path)
    if path.name.lower().endswith(".fif.gz") and first.startswith(_GZIP):
        return describe_fif(path, encoding)
    for candidate in FORMATS:
        if candidate.matches(first):
            return candidate.describe(path, encoding)
    raise InputError(_what_it_is(path, first))


def header_file(path: Path) -> Path:
    """The header beside a data or marker file; any other file is its own header."""
    suffix = path.suffix.lower()
    if suffix not in _HEADERS or not path.is_file():
        return path
    if suffix == ".eeg" and is_nihon_kohden(_first_bytes(path)):
        return path
    for header_suffix in _HEADERS[suffix]:
        if found := sibling(path, path.stem + header_suffix):
            return found
    if ".vhdr" in _HEADERS[suffix]:
        for other in sorted(path.parent.glob("[!.]*.[av]hdr")):
            if other.is_file() and data_file_of(other) == path:
                return other
    return path


def _first_bytes(path: Path) -> bytes:
    if path.is_symlink() and not path.exists():
        raise InputError("it is a link to a file that is not there. Fetch or restore that file.")
    if path.exists() and not path.is_file():
        raise InputError("it is a folder or a device, not a recording. Name a file.")
    with path.open("rb") as file:
        return file.read(_FIRST_BYTES)


def _what_it_is(path: Path, first: bytes) -> str:
    """Why a file is no recording. None of its content is quoted."""
    if not first:
        return "the file is empty. Copy or download it again."
    suffix = path.suffix.lower()
    expected = next((f.name for f in FORMATS if suffix in f.suffixes), "a supported format")
    for signature, what, way_out in _OTHER_FILES:
        if re.match(signature, first):
            return f"it is {what}, not a recording in {expected}. {way_out}"
    if suffix in _HEADERS:
        headers = " or ".join(path.stem + header for header in _HEADERS[suffix])
        return f"it cannot be read without its header, {headers}. Put that file beside it."
    names = ", ".join(candidate.name for candidate in FORMATS)
    return f"it does not start like a recording in {expected}. The formats are: {names}."
