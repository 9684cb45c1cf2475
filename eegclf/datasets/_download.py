"""The public databases, fetched from PhysioNet and checked against its checksums."""

import logging
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pooch
import requests

from eegclf._core.checks import check_choice, unknown_name
from eegclf._core.files import (
    PARTIAL_SUFFIX,
    PathLike,
    atomic_path,
    decode_text,
    keep_aside,
    naming_failed_writes,
    require_empty,
    require_writable,
)
from eegclf._core.messages import Notify, Progress, count, ignore, show_bytes, silent
from eegclf._core.versions import file_sha256
from eegclf.datasets._databases import DATABASES, Database
from eegclf.errors import InputError

# PhysioNet's open bucket holds the same folders as its own server, and is much faster.
HOSTS = ("https://physionet-open.s3.amazonaws.com/", "https://physionet.org/files/")
_AT_ONCE = 4
_RETRIES = 3
_TIMEOUT_S = 60
_CHECKSUMS = "SHA256SUMS.txt"
# No part starts with a dot, so a name cannot lead out of the folder.
_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *]?((?:\w[\w.+ -]*/)*\w[\w.+ -]*)")
_MEGABYTE = 10**6


class _RefusedError(OSError):
    """A server answers, but none gives this file. They may well give others."""


@dataclass(frozen=True)
class Download:
    """What is left to fetch of a database."""

    database: Database
    urls: tuple[str, ...]  # Of the database's folder. The first gave the checksums.
    out: Path
    checksums: bytes  # The content of SHA256SUMS.txt.
    missing: dict[str, int | None]  # Each file's size in bytes, if the server says.
    present: int  # How many files are already there and intact.

    @property
    def size(self) -> int:
        """Bytes in the missing files, as far as the server says."""
        return sum(size or 0 for size in self.missing.values())

    def run(self, *, progress: Progress = silent, notify: Notify = ignore) -> None:
        """Fetch the missing files. Each appears only once it is whole and its checksum is right."""
        self.out.mkdir(parents=True, exist_ok=True)
        begun = self.out / f".download{PARTIAL_SUFFIX}"
        shutil.rmtree(begun, ignore_errors=True)  # What a killed command left.
        if self.size > (free := shutil.disk_usage(self.out).free):
            raise InputError(
                f"{self.out} has room for {show_bytes(free)}, and the download needs "
                f"{show_bytes(self.size)}. Choose fewer patients, or another folder."
            )
        with atomic_path(self.out / _CHECKSUMS) as scratch:
            scratch.write_bytes(self.checksums)
        listed = parse_checksums(self.checksums, self.urls[0] + _CHECKSUMS)
        failed = []

        def fetch(name: str) -> int:
            target = self.out / name
            try:
                with naming_failed_writes(target):
                    _, file = _fetch(self.urls, name, listed[name], begun)
            except _RefusedError as error:
                failed.append(str(error))
                return 0
            shutil.copymode(self.out / _CHECKSUMS, file)  # pooch's are for their owner alone.
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():  # It was whole when it came, so someone has changed it.
                keep_aside(target, notify)
            return file.replace(target).stat().st_size

        received, total = 0, self.size // _MEGABYTE + 1
        progress("Downloading (MB)", 0, total)
        try:
            # Unlike an executor's, these threads do not make Ctrl-C wait for a stalled server.
            with ThreadPool(_AT_ONCE) as pool:
                for size in pool.imap_unordered(fetch, self.missing):
                    received += size
                    progress("Downloading (MB)", min(received // _MEGABYTE, total - 1), total)
        finally:
            shutil.rmtree(begun, ignore_errors=True)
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
    with TemporaryDirectory() as scratch:
        url, fetched = _fetch(urls, _CHECKSUMS, None, Path(scratch))
        checksums = fetched.read_bytes()
    listed = parse_checksums(checksums, url + _CHECKSUMS)
    if kept.exists() and parse_checksums(kept.read_bytes(), str(kept)).keys() != listed.keys():
        raise InputError(f"{out} holds another database. Choose a new folder.")
    wanted = _of_patients(listed, list(patients))
    missing = []
    for done, file in enumerate(wanted, start=1):
        if not (out / file).is_file() or file_sha256(out / file) != listed[file]:
            missing.append(file)
        progress("Checking what is there", done, len(wanted))
    with ThreadPool(_AT_ONCE) as pool:
        sizes = dict(zip(missing, pool.imap(partial(_size, url), missing), strict=True))
    urls.sort(key=lambda other: other != url)
    return Download(database, tuple(urls), out, checksums, sizes, len(wanted) - len(missing))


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


def _fetch(urls: Sequence[str], name: str, checksum: str | None, folder: Path) -> tuple[str, Path]:
    """The first of `urls` that gives a file with this checksum, and its copy in `folder`."""
    pooch.get_logger().setLevel(logging.WARNING)  # It would print a line for each file.
    downloader = pooch.HTTPDownloader(chunk_size=2**16, timeout=_TIMEOUT_S)
    file, faults, answered = quote(name, safe=""), [], False
    for url in urls:
        store = pooch.Pooch(folder, url, {file: checksum}, {file: url + quote(name)}, _RETRIES)
        try:
            return url, Path(store.fetch(file, downloader=downloader))
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code} {error.response.reason}"
            answered |= error.response.status_code in (403, 404)
        except requests.RequestException:
            cause = "the connection failed"
        except ValueError:
            cause, answered = "it did not match its checksum", True
        faults.append(f"{url}{name} could not be fetched: {cause}.")
    message = f"{' '.join(faults)} Run the same command later: finished files are kept."
    raise _RefusedError(message) if answered else OSError(message)


def _size(url: str, name: str) -> int | None:
    """A file's size in bytes, if the server says."""
    plain = {"Accept-Encoding": "identity"}
    try:
        answer = requests.head(
            url + quote(name), headers=plain, allow_redirects=True, timeout=_TIMEOUT_S
        )
    except requests.RequestException:
        return None
    length = answer.headers.get("Content-Length", "")
    return int(length) if answer.ok and length.isdecimal() else None
