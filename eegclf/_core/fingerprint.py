"""A digest of settings and estimators that is the same in every process and on every machine.

Installed code is known by its name, version and source file. The user's own code could have been
edited in ways that no digest shows, so callers ask for `own_code`, and reuse nothing that it made.
"""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np
from pydantic import BaseModel

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def fingerprint(*values: object) -> str:
    """32 hex digits that change with any of `values`, and with the installed code behind them."""
    text = json.dumps(_describe(values, own=[], inside=()), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def own_code(*values: object) -> list[object]:
    """The classes, functions and other objects in `values` that `fingerprint` can only name."""
    own: list[object] = []
    _describe(values, own=own, inside=())
    return own


def _describe(value: Any, *, own: list[object], inside: tuple[int, ...]) -> object:
    """`value` as JSON. `inside` has the ids of the objects that hold it, which may include it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, slice | range | PurePath | bytes | np.ufunc | np.dtype):
        return repr(value)
    if id(value) in inside:
        return inside.index(id(value))
    describe = partial(_describe, own=own, inside=(*inside, id(value)))
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(describe, value))
    if (parts := _parts(value)) is not None:
        return describe(parts)
    own.append(value)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _parts(value: Any) -> object:
    """The values that make `value` what it is; None if they cannot all be known."""
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        # A decorator gives its wrapper the module of what it wraps, but not its globals.
        module = getattr(value, "__globals__", {}).get("__name__", value.__module__)
        captured = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        release = _release(module or "builtins")
        return None if release is None else [module, value.__qualname__, release, captured]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if hasattr(value, "get_params"):
        # What an estimator has learnt counts too: a frozen one is used as it stands.
        learnt = {key: item for key, item in vars(value).items() if key.endswith("_")}
        return [type(value), value.get_params(deep=False), learnt]
    if isinstance(value, BaseModel):
        return [type(value), dict(value)]
    if dataclasses.is_dataclass(value):
        return [type(value), {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}]
    return [type(value), value.__wrapped__] if hasattr(value, "__wrapped__") else None


@cache
def _release(module: str) -> str | None:
    """What identifies the code of an installed module; None for the user's own."""
    package = module.partition(".")[0]
    version = str(getattr(sys.modules.get(package), "__version__", ""))
    if package == "eegclf" or package in sys.stdlib_module_names:
        return version
    source = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if not (version and _LIBRARY_FOLDERS & {*source.parts} and source.is_file()):
        return None
    return version + hashlib.sha256(source.read_bytes()).hexdigest()
