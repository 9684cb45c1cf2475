"""Users' own modules, which lie beside an experiment file or a model file and are not installed.

Their folders go last on `sys.path`, so they hide no other module. A process may meet two studies
that each have a `methods.py`, or one that has been edited: the folder named last wins.
"""

import sys
from collections.abc import Iterable
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path

_Sources = tuple[tuple[str, int, int], ...]  # The name, size and time of each source file.
Folders = tuple[tuple[Path, _Sources], ...]

_folders: dict[Path, _Sources] = {}  # In the order of asking.


def make_importable(path: str, folders: Iterable[Path]) -> None:
    """Let Python find the module of an import path in the first of `folders` that has it.

    A module that it finds elsewhere comes first.
    """
    name = path.partition(".")[0]
    if not name.isidentifier():
        return
    if module_folder(name) not in _folders and (name in sys.modules or find_spec(name)):
        return
    if folder := next((one for one in folders if _holds(one, name)), None):
        _look_in(folder.resolve())


def module_folder(name: str) -> Path | None:
    """The folder that holds a top-level module or package, if Python finds it in one."""
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec is None or spec.origin is None or not spec.has_location:
        return None
    return Path(spec.origin).parents[bool(spec.submodule_search_locations)]


def own_folders() -> Folders:
    """The folders of the user's modules, for a worker's `use_folders`. An edit changes them."""
    return tuple(_folders.items())


def use_folders(folders: Folders) -> None:
    """Import the user's modules from the folders that another process uses."""
    for folder, _ in folders:
        _look_in(folder)


def _holds(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()


def _look_in(folder: Path) -> None:
    """Put `folder` before the user's other ones, and forget the modules that it supersedes."""
    packages = [front.parent for front in folder.glob("*/__init__.py")]
    files = sorted([*folder.glob("*.py"), *(f for one in packages for f in one.rglob("*.py"))])
    sources = tuple((str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file())
    edited = _folders.get(folder) != sources
    for name in {file.relative_to(folder).parts[0].removesuffix(".py") for file in files}:
        held = module_folder(name) if name in sys.modules else None
        if held in _folders and (held != folder or edited):
            for module in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[module]
    _folders.pop(folder, None)
    _folders[folder] = sources
    own = [str(one) for one in reversed(_folders)]
    sys.path[:] = [*(entry for entry in sys.path if entry not in own), *own]
    invalidate_caches()
