"""The public databases, fetched from PhysioNet and checked against its checksums.

pooch verifies and retries; a broken transfer continues where it stopped.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from eegclf._core.checks import check_choice, unknown_name
from eegclf._core.files import (
    PARTIAL_SUFFIX,
    PathLike,
    atomic_path,
    decode_text,
    require_empty,
    require_writable,
)
from eegclf._core.messages import Progress, show_bytes, silent
from eegclf.errors import InputError

_RETRIES = 4
_TIMEOUT_S = 60
_CHUNK_BYTES = 2**16
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
# Sizes and ranges count the bytes of the file itself.
_HEADERS = {"Accept-Encoding": "identity"}
_CHECKSUMS = "SHA256SUMS.txt"
# No part starts with a dot, so a name cannot lead out of the folder.
_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *]?((?:\w[\w.+ -]*/)*\w[\w.+ -]*)")
_PHYSIONET = (
    "Goldberger, A. et al. (2000). PhysioBank, PhysioToolkit, and PhysioNet. "
    "Circulation 101(23), e215-e220."
)
_MEGABYTE = 10**6


@dataclass(frozen=True)
class Database:
    """A public database, and the terms on which it is offered."""

    title: str
    url: str
    licence: str
    citations: tuple[str, ...]


DATABASES = {
    "chbmit": Database(
        "CHB-MIT Scalp EEG Database",
        "https://physionet.org/files/chbmit/1.0.0/",
        "Open Data Commons Attribution License v1.0",
        (
            "Guttag, J. (2010). CHB-MIT Scalp EEG Database (version 1.0.0). PhysioNet. "
            "doi:10.13026/C2K01R",
            "Shoeb, A. (2009). Application of Machine Learning to Epileptic Seizure Onset "
            "Detection and Treatment. PhD thesis, Massachusetts Institute of Technology.",
            _PHYSIONET,
        ),
    ),
    "siena": Database(
        "Siena Scalp EEG Database",
        "https://physionet.org/files/siena-scalp-eeg/1.0.0/",
        "Creative Commons Attribution 4.0 International",
        (
            "Detti, P. (2020). Siena Scalp EEG Database (version 1.0.0). PhysioNet. "
            "doi:10.13026/5d4a-j060",
            "Detti, P., Vatti, G., Zabalo Manrique de Lara, G. (2020). EEG Synchronization "
            "Analysis for Seizure Prediction. Processes 8(7), 846. doi:10.3390/pr8070846",
            _PHYSIONET,
        ),
    ),
}


@dataclass(frozen=True)
class Download:
    """What is left to fetch of a database."""

    database: Database
    url: str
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
        total, done = -(-self.size // _MEGABYTE) or 1, 0

        def report(received: int) -> None:
            progress("Downloading (MB)", min((done + received) // _MEGABYTE, total - 1), total)

        listed = parse_checksums(self.checksums, self.url + _CHECKSUMS)
        for name, size in self.missing.items():
            _fetch(self.url, name, listed[name], self.out, report)
            done += size or 0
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

    `mirror` is the address of another folder that holds the database's SHA256SUMS.txt.
    """
    check_choice("database", name, DATABASES)
    url, out = (mirror or DATABASES[name].url).rstrip("/") + "/", Path(out).expanduser()
    if not re.match(r"https?://\S+$", url):
        raise InputError(
            f"`mirror=` {mirror}: give an address that starts with http:// or https://."
        )
    kept = out / _CHECKSUMS
    if kept.is_file():
        require_writable(out)
    else:
        hidden = {*out.glob(".*"), *out.glob(".*/**/*")}
        require_empty(out, "other files, and no earlier download", hidden)
    with _explained(url, _CHECKSUMS):
        response = _request("GET", url + _CHECKSUMS)
        response.raise_for_status()
    checksums = response.content
    listed = parse_checksums(checksums, url + _CHECKSUMS)
    if kept.exists() and parse_checksums(kept.read_bytes(), str(kept)).keys() != listed.keys():
        raise InputError(f"{out} holds another database. Choose a new folder.")
    wanted = _of_patients(listed, list(patients))
    missing = []
    for done, file in enumerate(wanted, start=1):
        if not (out / file).is_file() or pooch.file_hash(out / file) != listed[file]:
            missing.append(file)
        progress("Checking what is there", done, len(wanted))
    with ThreadPoolExecutor(4) as pool:
        sizes = dict(zip(missing, pool.map(partial(_remote_size, url), missing), strict=True))
    return Download(DATABASES[name], url, out, checksums, sizes, len(wanted) - len(missing))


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


def _remote_size(base: str, name: str) -> int | None:
    """A file's size in bytes, if the server says."""
    with _explained(base, name):
        response = _request("HEAD", base + quote(name))
    length = response.headers.get("Content-Length", "")
    return int(length) if response.ok and length.isdecimal() else None


def _fetch(base: str, name: str, checksum: str, out: Path, report: Callable[[int], None]) -> None:
    """Fetch `name` into `out`. `report` is told how many of its bytes have arrived."""
    target = out / name
    target.parent.mkdir(parents=True, exist_ok=True)
    begun = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    store = pooch.Pooch(out, base, {name: checksum}, {name: base + quote(name)}, _RETRIES)
    with _explained(base, name), _quiet(pooch.get_logger()):
        try:
            store.fetch(name, downloader=partial(_receive, begun, report))
        except ValueError as error:
            raise OSError(
                f"{base}{name} did not match its checksum in {_RETRIES + 1} attempts, and was not "
                "kept. Run the same command later: finished files are kept."
            ) from error


def _request(method: str, url: str) -> requests.Response:
    retry = Retry(_RETRIES, backoff_factor=0.5, status_forcelist=_PASSING_FAULTS)
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=retry))
        return session.request(method, url, headers=_HEADERS, timeout=_TIMEOUT_S)


def _receive(
    begun: Path, report: Callable[[int], None], url: str, destination: str, store: object
) -> None:
    """A pooch downloader that keeps what it has received in `begun` between attempts."""
    offset = begun.stat().st_size if begun.exists() else 0
    headers = _HEADERS | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
        # A range past the end means that all had arrived; the checksum decides.
        if not (offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
            response.raise_for_status()
            continues = response.status_code == HTTPStatus.PARTIAL_CONTENT
            with begun.open("ab" if continues else "wb") as file:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    file.write(chunk)
                    report(file.tell())
    begun.replace(destination)


@contextmanager
def _explained(base: str, name: str) -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        if isinstance(error, requests.HTTPError) and error.response is not None:
            cause = f"the server answered {error.response.status_code} {error.response.reason}"
        else:
            cause = "the connection failed, or the server is busy"
        raise OSError(
            f"{base}{name} could not be fetched: {cause}. Run the same command later: finished "
            "files are kept."
        ) from error


@contextmanager
def _quiet(logger: logging.Logger) -> Iterator[None]:
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
