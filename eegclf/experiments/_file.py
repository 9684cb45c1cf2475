"""The experiment file: TOML, whose paths start from its own folder."""

import os
import re
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import BaseModel

from eegclf._core.files import decode_text, write_text
from eegclf._core.messages import printable
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.experiments._model_specs import import_paths
from eegclf.experiments._own_code import OWN_CODE, modules_of, own_names
from eegclf.results._io import (
    PROVENANCE,
    SETTINGS_HEADING,
    WRITTEN_IN,
    stored_path,
    written_by_a_run,
)

# Version 2 adds pairs, best_pairs, task, multiclass, background, encoding, lists of sizes, and
# a model's modules. Version 3 adds by and written_in.
FORMAT_VERSION = 3

_DEEPEST = 32
# The parser's time and memory grow with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*[\w"'-]++[ \t]*){200}""")

_FROM_PYTHON = "built_in_python"


def read_experiment(path: Path) -> tuple[dict[str, Any], bool]:
    """The file's settings, and whether it lies among results, whose code runs only if trusted."""
    settings, folder = _read_settings(path), path.parent.resolve()
    written_in = settings.pop(WRITTEN_IN, None)
    moved = written_in not in (None, str(folder))
    if moved:
        settings = _with_data(settings, lambda one: stored_path(one, folder, written_in))
    # A study's folder has no provenance, nor has that of an unfinished run.
    of_a_run = written_in is not None or written_by_a_run(path)
    in_results = (folder / PROVENANCE).exists() or (of_a_run and (folder / OWN_CODE).exists())
    choose = partial(modules_of, folder=folder, moved=moved) if in_results else None
    if "models" in settings:
        settings["models"] = _with_modules(settings["models"], folder, choose)
    return settings, in_results


def _read_settings(path: Path) -> dict[str, Any]:
    """The keys of the experiment file at `path`, unchecked."""
    try:
        text = decode_text(path.read_bytes())
        settings = None if _ENDLESS_KEY.search(text) else tomllib.loads(text)
    except RecursionError:
        settings = None
    except IsADirectoryError as error:
        raise InputError(
            f"{path} is a folder, not an experiment file. For EEG, use Experiment(data=...)."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text needs straight quotes, decimals a point, "
            "and paths forward slashes."
        ) from error
    if settings is None or _deeper_than(settings, _DEEPEST):
        raise InputError(
            f"{path} nests tables and lists over {_DEEPEST} deep, which is the limit. Check its "
            "brackets."
        )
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


def _with_modules(models: object, folder: Path, choose: Callable[..., Path] | None) -> object:
    """The `models` of a file in `folder`. Each table that imports says where to look, in full."""
    if isinstance(models, list):
        return [_with_modules(table, folder, choose) for table in models]
    if not isinstance(models, dict) or not isinstance(given := models.get("modules", ""), str):
        return models
    if not (paths := import_paths([models.get("features"), models.get("classifier")])):
        return models
    named = (folder / Path(given).expanduser()).resolve()
    return models | {"modules": choose(paths, named) if choose else named}


def _with_data(table: Any, change: Callable[[str], object]) -> Any:
    """A file's settings, or a cohort's, with each path to data changed."""
    if not isinstance(table, dict):
        return table
    changed: dict[str, Any] = {
        key: [change(one) if isinstance(one, str) and one else one for one in table[key]]
        for key in ("data", "test_data")
        if isinstance(table.get(key), list)
    }
    if isinstance(cohorts := table.get("cohorts"), dict):
        changed["cohorts"] = {name: _with_data(own, change) for name, own in cohorts.items()}
    return table | changed


def _relative(path: str, folder: Path) -> str:
    """From `folder`, unless the two share no more than the file system's root."""
    shared = any(Path(path).is_relative_to(one) for one in (folder, *folder.parents[:-1]))
    return Path(os.path.relpath(path, folder) if shared else path).as_posix()


def _deeper_than(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(_deeper_than(item, levels - 1) for item in items)


def write_experiment(experiment: BaseModel, path: Path) -> None:
    """Write every setting, defaults too, so that running the file repeats the experiment.

    Paths start from its folder, so it does so on another machine too.
    """
    folder = path.parent.resolve()
    given = {key: value for key, value in experiment if key != "format_version"}
    settings = _as_toml({"format_version": FORMAT_VERSION, **given, "out": "."})
    settings = _with_data(settings, lambda one: _relative(one, folder))
    settings[WRITTEN_IN] = printable(str(folder))
    for name in ("window", "step"):
        if len(settings.get(name, ())) == 1:
            settings[name] = settings[name][0]
    write_text(path, f"{SETTINGS_HEADING}\n{tomli_w.dumps(settings)}")


def _as_toml(value: Any) -> Any:
    if isinstance(value, Model):
        parts = f"{value.features!r}, {value.classifier!r}, grid={dict(value.grid)!r}"
        described = {_FROM_PYTHON: " ".join(parts.split()), "own_code": own_names(value)}
        return _as_toml({"name": value.name, **described})
    if isinstance(value, BaseModel | dict):
        items = dict(value).items()
        return {str(key): _as_toml(item) for key, item in items if not _is_unset(item)}
    if isinstance(value, list | tuple):
        return [_as_toml(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return _as_toml(value.tolist())
    return value if isinstance(value, str | int | float) else printable(str(value))


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, list | dict) and not value)
