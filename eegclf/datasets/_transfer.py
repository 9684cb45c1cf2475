"""Files over HTTP: pooch verifies and retries, and a broken transfer goes on where it stopped."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from eegclf._core.files import PARTIAL_SUFFIX

RETRIES = 4
_TIMEOUT_S = 60
_CHUNK_BYTES = 2**16
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
# Sizes and ranges count the bytes of the file itself.
_HEADERS = {"Accept-Encoding": "identity"}


def sha256(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_url(base: str, name: str) -> bytes:
    """The content of a small file."""
    with _explained(base, name):
        response = _request("GET", base + quote(name))
        response.raise_for_status()
        return bytes(response.content)


def remote_size(base: str, name: str) -> int | None:
    """A file's size in bytes, if the server says."""
    with _explained(base, name):
        response = _request("HEAD", base + quote(name))
    length = response.headers.get("Content-Length", "")
    return int(length) if response.ok and length.isdecimal() else None


def fetch(base: str, name: str, checksum: str, out: Path, report: Callable[[int], None]) -> None:
    """Fetch `name` into `out`. `report` is told how many of its bytes have arrived."""
    target = out / name
    target.parent.mkdir(parents=True, exist_ok=True)
    begun = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
    store = pooch.Pooch(out, base, {name: checksum}, {name: base + quote(name)}, RETRIES)
    with _explained(base, name), _quiet(pooch.get_logger()):
        try:
            store.fetch(name, downloader=partial(_receive, begun, report))
        except ValueError as error:
            raise OSError(
                f"{base}{name} did not match its checksum in {RETRIES + 1} attempts, and was not "
                "kept. Run the same command later: finished files are kept."
            ) from error


def _request(method: str, url: str) -> requests.Response:
    retry = Retry(RETRIES, backoff_factor=0.5, status_forcelist=_PASSING_FAULTS)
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
