"""Experiment files, read and written."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import BaseModel

from eegclf._core.files import atomic_path
from eegclf._core.messages import printable
from eegclf.errors import InputError
from eegclf.models import Model

FORMAT_VERSION = 1

_FROM_PYTHON = "built_in_python"
_HEADING = "# Written by eegclf: every setting of the run in this folder.\n"


def read_settings(path: Path) -> dict[str, Any]:
    """The keys of the experiment file at `path`, in today's format."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except IsADirectoryError as error:
        raise InputError(
            f"{path} is a folder, not an experiment file. For EEG, use Experiment(data=...)."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, decimals a point, "
            "and paths forward slashes."
        ) from error
    version = settings.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, and this eegclf reads up to {FORMAT_VERSION}. "
            "Upgrade eegclf."
        )
    models = settings.get("models")
    if isinstance(models, list) and any(_FROM_PYTHON in m for m in models if isinstance(m, dict)):
        raise InputError(
            f"{path} records a model that was built in Python, which a file cannot rebuild. "
            "Run that program again, or describe the model with `features` and `classifier`."
        )
    return settings


def write_experiment(experiment: BaseModel, path: Path) -> None:
    """Write every setting, defaults too, so that running the file repeats the experiment."""
    settings = _plain(dict(experiment) | {"out": "."})
    for name in ("window", "step"):
        if len(settings.get(name, ())) == 1:
            settings[name] = settings[name][0]
    with atomic_path(path) as scratch:
        scratch.write_text(_HEADING + tomli_w.dumps(settings), encoding="utf-8")


def is_resolved(path: Path) -> bool:
    """Whether a run wrote the file, so that it is not the user's own of the same name."""
    return path.is_file() and path.read_bytes().startswith(_HEADING.strip().encode())


def _plain(value: Any) -> Any:
    if isinstance(value, Model):
        parts = f"{value.features!r}, {value.classifier!r}, grid={dict(value.grid)!r}"
        return {"name": value.name, _FROM_PYTHON: " ".join(parts.split())}
    if isinstance(value, BaseModel | dict):
        items = dict(value).items()
        return {str(key): _plain(item) for key, item in items if not _is_unset(item)}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    return value if isinstance(value, str | int | float) else printable(str(value))


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)
