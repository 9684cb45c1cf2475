"""Files over HTTP from the first of several sources that gives them: patient, and resumable."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from threading import Event
from typing import TypeVar
from urllib.parse import quote

import requests
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

from eegclf._core.files import PARTIAL_SUFFIX, naming_failed_writes
from eegclf._core.versions import file_sha256

Result = TypeVar("Result")

_ATTEMPTS = 5
_FIRST_WAIT_S = 0.5
_LONGEST_WAIT_S = 900
_TIMEOUT_S = 60
_CHUNK_BYTES = 2**16
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
# Sizes and ranges count the bytes of the file itself.
_HEADERS = {"Accept-Encoding": "identity"}


class TransferError(OSError):
    """No source gave a file. If they are `down`, they would give no other file either."""

    def __init__(self, message: str, *, down: bool = False) -> None:
        super().__init__(message)
        self.down = down


class _ChecksumError(Exception):
    """What arrived is not the listed file."""


class _BrokenOffError(Exception):
    """A transfer that got further than any before it, and so counts as no failure."""


@dataclass
class Source:
    """The address of a folder, and what all threads have learnt about its server."""

    url: str
    not_before: float = 0.0  # On the monotonic clock, from its last Retry-After.
    down: bool = False


@dataclass
class Transfer:
    """Requests to `sources`, the best first. Setting `stopped` ends them in every thread."""

    sources: Sequence[Source]
    stopped: Event = field(default_factory=Event)

    def content(self, name: str) -> tuple[str, bytes]:
        """The address of the source that gave a small file, and the file."""

        def get(url: str) -> tuple[str, bytes]:
            return url.removesuffix(quote(name)), _request("GET", url).content

        return self._from_any(name, get)

    def size(self, name: str) -> int | None:
        """A file's size in bytes, if a server says."""
        try:
            response = self._from_any(name, lambda url: _request("HEAD", url))
        except TransferError as error:
            if error.down:
                raise
            return None
        length = response.headers.get("Content-Length", "")
        return int(length) if length.isdecimal() else None

    def fetch(self, name: str, checksum: str, target: Path, report: Callable[[int], None]) -> None:
        """Make `target` appear, whole and verified. `report` is told how many bytes are here."""
        target.parent.mkdir(parents=True, exist_ok=True)
        begun = target.with_name(f".{target.name}{PARTIAL_SUFFIX}")
        furthest = _size_of(begun)

        def attempt(url: str) -> None:
            nonlocal furthest
            try:
                self._receive(url, begun, report)
            except (requests.RequestException, HTTPError) as error:
                # A server that ignores ranges may send the same beginning for ever.
                if _size_of(begun) <= furthest:
                    raise
                furthest = _size_of(begun)
                raise _BrokenOffError from error
            if file_sha256(begun) != checksum:
                begun.unlink()
                furthest = 0
                raise _ChecksumError

        with naming_failed_writes(target):
            self._from_any(name, attempt)
        begun.replace(target)

    def _receive(self, url: str, begun: Path, report: Callable[[int], None]) -> None:
        """Add the rest of the file to `begun`."""
        offset = _size_of(begun)
        headers = _HEADERS | ({"Range": f"bytes={offset}-"} if offset else {})
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_S) as response:
            if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # All had arrived; the checksum decides.
            response.raise_for_status()
            continues = response.status_code == HTTPStatus.PARTIAL_CONTENT
            with begun.open("ab" if continues else "wb") as file:
                # Unlike iter_content, read1 loses nothing that arrived before a break.
                while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
                    self._wait(0)
                    file.write(chunk)
                    report(file.tell())

    def _from_any(self, name: str, attempt: Callable[[str], Result]) -> Result:
        errors = []
        for source in sorted(self.sources, key=lambda source: source.down):
            try:
                result = self._from(source, name, attempt)
            except TransferError as error:
                source.down = error.down
                errors.append(error)
            else:
                source.down = False
                return result
        raise TransferError(
            f"{' '.join(map(str, errors))} Run the same command later: finished files are kept.",
            down=all(error.down for error in errors),
        )

    def _from(self, source: Source, name: str, attempt: Callable[[str], Result]) -> Result:
        """Repeat `attempt` until it has failed too often since it last made progress."""
        failures = mismatches = 0
        failed = f"{source.url}{name} could not be fetched"
        while failures < _ATTEMPTS:
            self._wait(_FIRST_WAIT_S * 2 ** (failures - 1) if failures else 0)
            while (asked := source.not_before - time.monotonic()) > 0:
                if asked > _LONGEST_WAIT_S:
                    cause = f"the server asks for a pause of {asked / 60:.0f} minutes"
                    raise TransferError(f"{failed}: {cause}.", down=True)
                self._wait(asked)
            try:
                return attempt(source.url + quote(name))
            except _BrokenOffError:
                failures = 0
            except _ChecksumError:
                if (mismatches := mismatches + 1) == _ATTEMPTS:
                    cause = f"it did not match its checksum in {_ATTEMPTS} attempts"
                    raise TransferError(f"{failed}: {cause}.") from None
            except requests.HTTPError as error:
                response = error.response
                cause = f"the server answered {response.status_code} {response.reason}"
                if response.status_code not in _PASSING_FAULTS:
                    raise TransferError(f"{failed}: {cause}.") from error
                with suppress(InvalidHeader):
                    pause = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
                    source.not_before = max(source.not_before, time.monotonic() + pause)
                failures += 1
            except (requests.RequestException, HTTPError):
                cause = "the connection failed"
                failures += 1
        raise TransferError(f"{failed}: {cause}.", down=True)

    def _wait(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise InterruptedError("The download was stopped.")


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _request(method: str, url: str) -> requests.Response:
    response = requests.request(method, url, headers=_HEADERS, timeout=_TIMEOUT_S)
    response.raise_for_status()
    return response
