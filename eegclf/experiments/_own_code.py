"""The user's own modules, which a result folder holds a copy of. That copy runs only if trusted."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from eegclf._core.fingerprint import LIBRARY_FOLDERS, own_code
from eegclf._core.messages import some
from eegclf._core.modules import module_files, module_folder
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.experiments._model_specs import ModelTable, import_paths

OWN_CODE = "own_code"

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def own_names(model: str | ModelTable | Model) -> list[str]:
    """The import paths of a model's parts; if it was built in Python, of the user's alone."""
    if isinstance(model, Model):
        parts = own_code(model.features, model.classifier, model.grid)
        kinds: list[Any] = [one if hasattr(one, "__qualname__") else type(one) for one in parts]
        return sorted({f"{kind.__module__}.{kind.__qualname__}" for kind in kinds})
    return [] if isinstance(model, str) else import_paths([model.features, model.classifier])


def own_sources(models: Sequence[str | ModelTable | Model]) -> dict[str, bytes]:
    """The files of the models' own modules, and of those beside them that they import, by path."""
    left = [
        (name, folder) for m in models for name in _tops(own_names(m)) if (folder := _own(name))
    ]
    sources: dict[str, bytes] = {}
    while left:
        name, folder = left.pop()
        for file in module_files(folder, name):
            if (path := file.relative_to(folder).as_posix()) not in sources:
                sources[path] = file.read_bytes()
                listed = b",".join(b"".join(found) for found in _IMPORT.findall(sources[path]))
                imported = _tops(part.strip() for part in listed.decode().split(","))
                left += [(other, folder) for other in imported if _own(other) == folder]
    return dict(sorted(sources.items()))


def modules_of(paths: Sequence[str], given: Path, folder: Path, *, moved: bool) -> Path:
    """Where a model in the result `folder` imports `paths` from: as `given`, or else the copy."""
    copied = [name for name in _tops(paths) if module_files(folder / OWN_CODE, name)]
    gone = any(not module_files(given, name) and not module_folder(name) for name in copied)
    return folder / OWN_CODE if copied and (moved or gone) else given


def require_trust(models: object, folder: Path, trust: Sequence[str]) -> None:
    """Raise InputError if code inside the result `folder` would run without `trust`."""
    needed = {
        path: table["modules"]
        for table in (models if isinstance(models, list) else [models])
        if isinstance(table, dict) and isinstance(table.get("modules"), Path)
        if table["modules"].is_relative_to(folder)
        for path in import_paths([table.get("features"), table.get("classifier")])
        if module_files(table["modules"], path.partition(".")[0])
    }
    if needed.keys() - {name.strip() for names in trust for name in names.split(",")}:
        raise InputError(
            f"Its models need {', '.join(needed)}, which would run the code in "
            f"{some(map(str, dict.fromkeys(needed.values())))}. If you trust that code, say so "
            f'with `trust="{",".join(needed)}"` (in Python, to Experiment.load).'
        )


def _tops(paths: Iterable[str]) -> list[str]:
    names = (re.split(r"[.\s]", path)[0] for path in paths)
    return [name for name in dict.fromkeys(names) if name.isidentifier()]


def _own(name: str) -> Path | None:
    """The folder of a top-level module that is neither installed nor eegclf."""
    if name in ("eegclf", "__main__") or name in sys.stdlib_module_names:
        return None
    folder = module_folder(name)
    return folder if folder and LIBRARY_FOLDERS.isdisjoint(folder.parts) else None
