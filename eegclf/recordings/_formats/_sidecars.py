"""The text headers and companion files of formats that spread a recording over several files."""

import math
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from eegclf._core.files import decode_field
from eegclf.errors import InputError

_LARGEST_TEXT_BYTES = 2**26


def sibling(path: Path, name: str) -> Path | None:
    """The file of this name beside `path`, in any case, since Windows does not keep to one."""
    wanted = PureWindowsPath(name).name
    if not wanted.isprintable() or len(wanted.encode()) > 255:
        return None
    if (path.parent / wanted).is_file():
        return path.parent / wanted
    matches = (p for p in path.parent.iterdir() if p.name.lower() == wanted.lower() and p.is_file())
    return min(matches, default=None)


def companion(header: Path, named: str, suffix: str) -> Path | None:
    """The file that a header names, or the one with the header's own stem.

    The latter comes first: renaming or copying a recording leaves the old name in its header.
    """
    own = header.stem + (PureWindowsPath(named).suffix or suffix)
    return sibling(header, own) or sibling(header, named) or sibling(header, header.stem + suffix)


def data_file(header: Path, named: str, suffix: str) -> Path:
    """The companion that holds the samples, which must exist."""
    found = companion(header, named, suffix)
    if found is None:
        # The name in the header is not repeated: recorders name files after the patient.
        raise InputError(f"its data file is missing. Put it beside it as {header.stem}{suffix}.")
    return found


class TextHeader:
    """A file of `[sections]` with `key=value` lines. Sections and keys are in lower case here.

    `configparser` refuses what real files hold: repeated keys, and lines without a key.
    """

    def __init__(self, path: Path, kind: str, encoding: str | None = None) -> None:
        self._kind = kind
        if path.stat().st_size > _LARGEST_TEXT_BYTES:
            raise self.damaged(f"{path.name} is over {_LARGEST_TEXT_BYTES >> 20} MiB")
        self._sections: defaultdict[str, list[str]] = defaultdict(list)
        section = ""
        for encoded in path.read_bytes().splitlines():
            line = decode_field(encoded, encoding).lstrip("\ufeff").strip()
            if line.startswith("[") and line.endswith("]"):
                section = line[1:-1].strip().lower()
            elif line and not line.startswith(";"):
                self._sections[section].append(line)

    def lines(self, section: str) -> list[str]:
        """A section's lines, without comments and empty ones."""
        return self._sections[section]

    def items(self, section: str) -> list[tuple[str, str]]:
        """A section's keys, in their own case, and values."""
        parts = (line.partition("=") for line in self.lines(section))
        return [(key.strip(), value.strip()) for key, equals, value in parts if equals]

    def text(self, section: str, key: str, default: str = "") -> str:
        """The first value of a key."""
        return next((v for k, v in self.items(section) if k.lower() == key.lower()), default)

    def number(self, section: str, key: str, default: float = math.nan) -> float:
        """The value of a key, which must be a finite number."""
        text = self.text(section, key)
        value = to_number(text) if text else default
        if math.isnan(value):
            raise self.damaged(f"{key} is missing or no number")
        return value

    def damaged(self, cause: str) -> InputError:
        """The error for a header that makes no sense."""
        return InputError(f"the {self._kind} header is damaged: {cause}. Copy or export it again.")

    def unsupported(self, what: str) -> InputError:
        """The error for a variant of the format that cannot be decoded."""
        return InputError(f"{self._kind} data {what} cannot be read. Export it as EDF.")


def to_number(text: str) -> float:
    """A number with a decimal point or comma; NaN if it is none, or absurdly large."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return math.nan
    return value if abs(value) < 1e30 else math.nan
