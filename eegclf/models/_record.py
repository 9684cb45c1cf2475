"""`detection.json`, by which an output folder is known to hold one model's work on some files."""

import hashlib
import json
import os
from pathlib import Path

from eegclf import __version__
from eegclf._core.files import PARTIAL_SUFFIX, atomic_path
from eegclf.errors import InputError
from eegclf.recordings import ReadOptions, Recording

_RECORD = "detection.json"
_BYTES_DIGESTED = 2**16


def detection_identity(model_file: Path, inputs: dict[str, Recording], options: ReadOptions) -> str:
    """A digest of the model, the options, and each file's name, size, start and end."""
    with model_file.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr((sorted(options.rename.items()), options.unit)).encode())
    for name in sorted(inputs):
        for path in inputs[name].files:
            size = path.stat().st_size
            with path.open("rb") as file:
                digest.update(os.fsencode(f"{name} {size}") + file.read(_BYTES_DIGESTED))
                file.seek(max(0, size - _BYTES_DIGESTED))
                digest.update(file.read())
    return digest.hexdigest()


def claim_folder(out: Path, identity: str) -> None:
    """Make `out` this detection's, so that the same command can finish an interrupted one."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(not path.name.endswith(PARTIAL_SUFFIX) for path in out.iterdir()):
            found = _recorded_identity(out)
            if found != identity:
                holds = "other files" if found is None else "the output of another model or data"
                raise InputError(
                    f"{out} is not empty: it holds {holds}. Give --out a new or empty folder."
                )
        write_record(out, {"identity": identity, "finished": False})
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(
            f"{out} cannot be used as a folder: {error.strerror}. Choose another --out."
        ) from error


def _recorded_identity(out: Path) -> object:
    try:
        return json.loads((out / _RECORD).read_bytes())["identity"]
    except (OSError, ValueError, TypeError, KeyError):
        return None


def write_record(out: Path, record: dict[str, object]) -> None:
    """Write the record atomically, behind its format and release."""
    with atomic_path(out / _RECORD) as scratch:
        text = json.dumps({"format_version": 1, "eegclf": __version__, **record}, indent=1)
        scratch.write_text(text + "\n", encoding="utf-8")
