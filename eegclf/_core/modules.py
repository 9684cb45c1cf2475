"""Users' own modules, which lie beside an experiment file or a model file and are not installed.

Their folders go last on `sys.path`, so they hide no other module. Python imports a module once, so
one that has been edited since, or another study's of the same name, is refused.
"""

import sys
from collections.abc import Iterable
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path

from eegclf._core.fingerprint import LIBRARY_FOLDERS
from eegclf.errors import InputError

Folders = dict[Path, dict[str, list[bytes]]]  # The source of each module, in each folder.

_folders: Folders = {}  # In the order of asking.


def make_importable(path: str, folders: Iterable[Path]) -> None:
    """Let Python find the module of an import path in the first of `folders` that has it.

    An installed module comes first.
    """
    name = path.partition(".")[0]
    folder = next((one for one in folders if name.isidentifier() and _source(one, name)), None)
    if folder is None or name in sys.stdlib_module_names:
        return
    found = module_folder(name)
    if found is None or found in _folders:
        use_folders([folder.resolve()])
    elif LIBRARY_FOLDERS.isdisjoint(found.parts) and _source(found, name) != _source(folder, name):
        raise InputError(f"{folder} and {found} hold different modules {name}. Rename one of them.")


def module_folder(name: str) -> Path | None:
    """The folder that holds a top-level module or package, if Python finds it in one."""
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec is None or spec.origin is None or not spec.has_location:
        return None
    return Path(spec.origin).parents[bool(spec.submodule_search_locations)]


def own_folders() -> Folders:
    """The folders of the user's modules, for a worker's `use_folders`."""
    return dict(_folders)


def use_folders(folders: Iterable[Path]) -> None:
    """Put each folder before the user's other ones, unless other code has its modules' names."""
    for folder in folders:
        modules = [*folder.glob("*.py"), *(front.parent for front in folder.glob("*/__init__.py"))]
        sources = {module.stem: _source(folder, module.stem) for module in modules}
        for name in sources.keys() & sys.modules.keys():
            held = module_folder(name)
            if held in _folders and _folders[held].get(name, sources[name]) != sources[name]:
                cause = "before it was edited" if held == folder else f"from {held}"
                raise InputError(
                    f"The module {name} in {folder} cannot be used: {name} was imported {cause}. "
                    "Restart Python, and any Dask scheduler and workers."
                )
        _folders[folder] = _folders.pop(folder, {}) | sources
    own = [str(one) for one in reversed(_folders)]
    sys.path[:] = [*(entry for entry in sys.path if entry not in own), *own]
    invalidate_caches()


def module_files(folder: Path, name: str) -> list[Path]:
    """The files of a module or package; none if `folder` has no such one."""
    is_package = (folder / name / "__init__.py").is_file()
    files = sorted((folder / name).rglob("*.py")) if is_package else [folder / f"{name}.py"]
    return [file for file in files if file.is_file()]


def _source(folder: Path, name: str) -> list[bytes]:
    return [file.read_bytes() for file in module_files(folder, name)]
