"""The public databases, fetched from PhysioNet and checked against its checksums."""

import re
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Lock
from typing import TypeVar

from eegclf._core.checks import check_choice, unknown_name
from eegclf._core.files import (
    PARTIAL_SUFFIX,
    PathLike,
    atomic_path,
    decode_text,
    require_empty,
    require_writable,
)
from eegclf._core.messages import Progress, count, show_bytes, silent
from eegclf._core.versions import file_sha256
from eegclf.datasets._databases import DATABASES, Database
from eegclf.datasets._transfer import Source, Transfer, TransferError
from eegclf.errors import InputError

Result = TypeVar("Result")

# PhysioNet's open bucket holds the same folders as its own server, and is much faster.
HOSTS = ("https://physionet-open.s3.amazonaws.com/", "https://physionet.org/files/")
_AT_ONCE = 4
_CHECKSUMS = "SHA256SUMS.txt"
# No part starts with a dot, so a name cannot lead out of the folder.
_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *]?((?:\w[\w.+ -]*/)*\w[\w.+ -]*)")
_MEGABYTE = 10**6


@dataclass(frozen=True)
class Download:
    """What is left to fetch of a database."""

    database: Database
    sources: tuple[Source, ...]
    url: str  # Of the source that gave the checksums.
    out: Path
    checksums: bytes  # The content of SHA256SUMS.txt.
    missing: dict[str, int | None]  # Each file's size in bytes, if the server says.
    present: int  # How many files are already there and intact.

    @property
    def size(self) -> int:
        """Bytes in the missing files, as far as the server says."""
        return sum(size or 0 for size in self.missing.values())

    def run(self, *, progress: Progress = silent) -> None:
        """Fetch the missing files. Each appears only once it is whole and its checksum is right."""
        self.out.mkdir(parents=True, exist_ok=True)
        begun = sum(path.stat().st_size for path in self.out.rglob(f".*{PARTIAL_SUFFIX}"))
        if self.size - begun > (free := shutil.disk_usage(self.out).free):
            raise InputError(
                f"{self.out} has room for {show_bytes(free)}, and the download needs "
                f"{show_bytes(self.size - begun)}. Choose fewer patients, or another folder."
            )
        with atomic_path(self.out / _CHECKSUMS) as scratch:
            scratch.write_bytes(self.checksums)
        listed = parse_checksums(self.checksums, self.url + _CHECKSUMS)
        total, received, lock = -(-self.size // _MEGABYTE) or 1, dict[str, int](), Lock()
        transfer, failed = Transfer(self.sources), []

        def report(name: str, size: int) -> None:
            with lock:
                received[name] = size
                done = min(sum(received.values()) // _MEGABYTE, total - 1)
                progress("Downloading (MB)", done, total)

        def fetch(name: str) -> None:
            try:
                transfer.fetch(name, listed[name], self.out / name, partial(report, name))
            except TransferError as error:
                if error.down:
                    raise
                failed.append(str(error))  # The other files may well be there.

        _for_each(fetch, self.missing, transfer)
        if failed:
            others = f" {count(len(failed) - 1, 'other file')} failed too." * (len(failed) > 1)
            raise OSError(min(failed) + others)
        progress("Downloading (MB)", total, total)


def plan_download(
    name: str,
    out: PathLike,
    *,
    patients: Iterable[str] = (),
    mirror: str | None = None,
    progress: Progress = silent,
) -> Download:
    """What `out` lacks of a database, or of some patients' folders. Nothing is written yet.

    `mirror` is the address of another folder that holds the database's SHA256SUMS.txt. It is then
    the only source.
    """
    check_choice("database", name, DATABASES)
    database, out = DATABASES[name], Path(out).expanduser()
    urls = [mirror.rstrip("/") + "/"] if mirror else [host + database.folder for host in HOSTS]
    if not re.match(r"https?://\S+$", urls[0]):
        raise InputError(
            f"`mirror=` {mirror}: give an address that starts with http:// or https://."
        )
    kept = out / _CHECKSUMS
    if kept.is_file():
        require_writable(out)
    else:
        hidden = {*out.glob(".*"), *out.glob(".*/**/*")}
        require_empty(out, "other files, and no earlier download", hidden)
    sources = tuple(map(Source, urls))
    transfer = Transfer(sources)
    url, checksums = transfer.content(_CHECKSUMS)
    listed = parse_checksums(checksums, url + _CHECKSUMS)
    if kept.exists() and parse_checksums(kept.read_bytes(), str(kept)).keys() != listed.keys():
        raise InputError(f"{out} holds another database. Choose a new folder.")
    wanted = _of_patients(listed, list(patients))
    missing = []
    for done, file in enumerate(wanted, start=1):
        if not (out / file).is_file() or file_sha256(out / file) != listed[file]:
            missing.append(file)
        progress("Checking what is there", done, len(wanted))
    sizes = _for_each(transfer.size, missing, transfer)
    return Download(database, sources, url, out, checksums, sizes, len(wanted) - len(missing))


def parse_checksums(content: bytes, origin: str) -> dict[str, str]:
    """The SHA-256 of each file in a SHA256SUMS.txt."""
    lines = [line.strip() for line in decode_text(content).splitlines() if line.strip()]
    matches = [match for line in lines if (match := _CHECKSUM_LINE.fullmatch(line))]
    if not lines or len(matches) < len(lines):
        raise InputError(
            f"{origin} is not a list of checksums and files inside the database. Check the "
            "address, and that no login page stands in the way."
        )
    return {match[2]: match[1].lower() for match in matches}


def _of_patients(files: Iterable[str], patients: list[str]) -> list[str]:
    """The shared files and the patients' own; labels first, so that a part is usable at once."""
    folders = {file: file.partition("/")[0] if "/" in file else "" for file in files}
    known = {folder.lower(): folder for folder in sorted(set(folders.values())) if folder}
    for patient in patients:
        if patient.lower() not in known:
            raise InputError(unknown_name("patient", patient, known.values()))
    chosen = {"", *(known[patient.lower()] for patient in patients or known)}
    wanted = (file for file, folder in folders.items() if folder in chosen)
    return sorted(wanted, key=lambda file: (file.endswith(".edf"), file))


def _for_each(
    work: Callable[[str], Result], names: Collection[str], transfer: Transfer
) -> dict[str, Result]:
    """Each file's result, several at a time. Ctrl-C or an error ends the others' work at once."""

    def outcome(name: str) -> tuple[str, Result] | BaseException:
        try:
            return name, work(name)
        except BaseException as error:  # The pool would hang on anything but an Exception.
            return error

    results = {}
    # Unlike an executor's, these threads do not make the process wait for a stalled server.
    with ThreadPool(_AT_ONCE) as pool:
        try:
            for found in pool.imap_unordered(outcome, names):
                if isinstance(found, BaseException):
                    raise found
                results[found[0]] = found[1]
        except BaseException:
            transfer.stopped.set()
            raise
    return {name: results[name] for name in names}
