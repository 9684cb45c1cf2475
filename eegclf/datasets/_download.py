"""The public databases, fetched from PhysioNet and checked against its checksums."""

import os
import re
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from eegclf._core.checks import unknown_name
from eegclf._core.files import PARTIAL_SUFFIX, atomic_path
from eegclf._core.messages import Progress, show_bytes, silent
from eegclf.datasets._transfer import fetch, read_url, remote_size, sha256
from eegclf.errors import InputError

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
class RemoteFile:
    """A file to fetch. `size` is in bytes; None if the server does not say."""

    name: str
    sha256: str
    size: int | None


@dataclass(frozen=True)
class Download:
    """What is left to fetch. `present` counts the files that are already there and intact."""

    database: Database
    url: str
    out: Path
    checksums: bytes
    missing: tuple[RemoteFile, ...]
    present: int

    @property
    def size(self) -> int:
        """Bytes in the missing files, as far as the server says."""
        return sum(file.size or 0 for file in self.missing)

    def run(self, *, progress: Progress = silent) -> None:
        """Fetch the missing files. Each appears only once it is whole and its checksum is right."""
        self.out.mkdir(parents=True, exist_ok=True)
        begun = sum(path.stat().st_size for path in self.out.rglob(f".*{PARTIAL_SUFFIX}"))
        if self.size - begun > (free := shutil.disk_usage(self.out).free):
            raise InputError(
                f"{self.out} has room for {show_bytes(free)}, and the download needs "
                f"{show_bytes(self.size - begun)}. Choose fewer patients, or another --out."
            )
        with atomic_path(self.out / _CHECKSUMS) as scratch:
            scratch.write_bytes(self.checksums)
        total, done = -(-self.size // _MEGABYTE) or 1, 0

        def report(received: int) -> None:
            progress("Downloading (MB)", min((done + received) // _MEGABYTE, total - 1), total)

        for file in self.missing:
            fetch(self.url, file.name, file.sha256, self.out, report)
            done += file.size or 0
        progress("Downloading (MB)", total, total)


def plan_download(
    name: str,
    out: str | os.PathLike[str],
    *,
    patients: Iterable[str] = (),
    mirror: str | None = None,
    progress: Progress = silent,
) -> Download:
    """What `out` lacks of a database, or of some patients' folders. Nothing is written yet.

    `mirror` is the address of another folder that holds the database's SHA256SUMS.txt.
    """
    if name not in DATABASES:
        raise InputError(unknown_name("database", name, DATABASES))
    url, out = (mirror or DATABASES[name].url).rstrip("/") + "/", Path(out).expanduser()
    if not re.match(r"https?://\S+$", url):
        raise InputError(
            f"--mirror {mirror}: give an address that starts with http:// or https://."
        )
    _refuse_other_content(out)
    checksums = read_url(url, _CHECKSUMS)
    listed = parse_checksums(checksums, url + _CHECKSUMS)
    kept = out / _CHECKSUMS
    if kept.exists() and parse_checksums(kept.read_bytes(), str(kept)).keys() != listed.keys():
        raise InputError(f"{out} holds another database. Choose a new folder for --out.")
    wanted = _of_patients(listed, list(patients))
    missing = []
    for done, file in enumerate(wanted, start=1):
        if not (out / file).is_file() or sha256(out / file) != listed[file]:
            missing.append(file)
        progress("Checking what is there", done, len(wanted))
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(lambda file: remote_size(url, file), missing))
    files = tuple(RemoteFile(f, listed[f], size) for f, size in zip(missing, sizes, strict=True))
    return Download(DATABASES[name], url, out, checksums, files, len(wanted) - len(missing))


def parse_checksums(content: bytes, origin: str) -> dict[str, str]:
    """The SHA-256 of each file in a SHA256SUMS.txt."""
    lines = [line.strip() for line in content.decode("latin-1").splitlines() if line.strip()]
    matches = [match for line in lines if (match := _CHECKSUM_LINE.fullmatch(line))]
    if not lines or len(matches) < len(lines):
        raise InputError(
            f"{origin} is not a list of checksums and files inside the database. Check the "
            "address, and that no login page stands in the way."
        )
    return {match[2]: match[1].lower() for match in matches}


def _refuse_other_content(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Choose a folder for --out.")
    if any(out.glob("[!.]*")) and not (out / _CHECKSUMS).is_file():
        raise InputError(f"{out} is not empty, and holds no earlier download. Choose a new folder.")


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
