"""A digest of settings and estimators that is the same in every process and on every machine.

An installed package is known by the content of its source files. The user's own code could have
been edited in ways that no digest shows, so callers ask for `own_code`, and reuse nothing it made.
"""

import dataclasses
import hashlib
import inspect
import json
import sys
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numpy as np
from pydantic import BaseModel

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def fingerprint(*values: object) -> str:
    """32 hex digits that change with any of `values`, and with the installed code behind them."""
    text = json.dumps(_describe(values, own=[], inside=()), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def own_code(*values: object) -> list[object]:
    """The classes, functions and other objects in `values` that `fingerprint` cannot vouch for."""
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
    try:
        return inspect.getsource(value)
    except (OSError, TypeError):
        return getattr(value, "__qualname__", type(value).__qualname__)


def _parts(value: Any) -> object:
    """The values that make `value` what it is; None if they cannot all be known."""
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        # A decorator gives its wrapper the module of what it wraps, but not its globals.
        module = getattr(value, "__globals__", {}).get("__name__", value.__module__)
        captured = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        digest = package_digest((module or "builtins").partition(".")[0])
        return None if digest is None else [module, value.__qualname__, digest, captured]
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
    if hasattr(value, "__wrapped__"):
        return [type(value), value.__wrapped__]
    try:
        return [type(value), value.__reduce_ex__(4)]
    except TypeError:
        return None


@cache
def package_digest(package: str) -> str | None:
    """A digest of the source files of eegclf or an installed package; None for any other code."""
    if package in sys.stdlib_module_names:
        return ""
    front = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    if package != "eegclf" and not LIBRARY_FOLDERS & {*front.parts}:
        return None
    digest = hashlib.sha256()
    for source in sorted(front.parent.rglob("*.py")) if front.stem == "__init__" else [front]:
        digest.update(source.read_bytes())
    return digest.hexdigest()
