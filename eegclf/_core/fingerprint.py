"""A digest of settings and estimators that is the same in every process and on every machine."""

import dataclasses
import dis
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path, PurePath
from pickle import PicklingError
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_CONSTANTS = (str, int, float, list, tuple, dict, np.ndarray, np.generic)

Inside = tuple[int, ...]
"""The ids of the objects that are being described, which may refer to themselves."""


def fingerprint(*values: object) -> str:
    """32 hex digits that change whenever any of `values`, or the code behind them, does.

    A library's code is known by its version. The user's own is known by its bytecode, since a
    notebook and a worker process have no source, and by the globals that it names.
    """
    text = json.dumps(_plain(values, ()), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: object, inside: Inside) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return _plain(value.item(), inside)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, slice | range | PurePath | bytes):
        return repr(value)
    if id(value) in inside:
        return inside.index(id(value))
    return _plain_parts(_parts(value), (*inside, id(value)))


def _plain_parts(parts: object, inside: Inside) -> object:
    if isinstance(parts, Mapping):
        return {str(key): _plain(item, inside) for key, item in parts.items()}
    if isinstance(parts, set | frozenset):
        return sorted((_plain(item, inside) for item in parts), key=repr)
    return [_plain(item, inside) for item in parts] if isinstance(parts, list | tuple) else parts


def _parts(value: Any) -> object:
    """What makes `value` what it is: a container of other values, or a text."""
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return value
    if isinstance(value, type | FunctionType | MethodType | partial | CodeType | ModuleType):
        return _code_parts(value)
    if hasattr(value, "get_params"):
        # What an estimator has learnt counts too: a frozen one is used as it stands.
        learnt = {key: item for key, item in vars(value).items() if key.endswith("_")}
        return [type(value), value.get_params(deep=False), learnt]
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return [type(value), fields]
    if hasattr(value, "__wrapped__"):
        return [type(value), value.__wrapped__]
    try:
        return [type(value), joblib.hash(value)]
    except (PicklingError, TypeError, AttributeError):
        return [type(value), repr(value)]


def _code_parts(code: object) -> list[object]:
    if isinstance(code, type):
        return _class_parts(code)
    if isinstance(code, FunctionType):
        return _function_parts(code)
    if isinstance(code, MethodType):
        return [code.__func__, code.__self__]
    if isinstance(code, partial):
        return [code.func, code.args, code.keywords]
    if isinstance(code, CodeType):
        return [code.co_code, code.co_names, code.co_consts]
    return [getattr(code, "__name__", "")]


def _class_parts(kind: type) -> list[object]:
    name = f"{kind.__module__}.{kind.__qualname__}"
    if (version := _library_version(kind.__module__)) is not None:
        return [name, version]
    members = {
        key: getattr(member, "__func__", None) or getattr(member, "fget", member)
        for key, member in vars(kind).items()
        if isinstance(member, FunctionType | staticmethod | classmethod | property)
        or (isinstance(member, _CONSTANTS) and not key.startswith("__"))
    }
    return [name, kind.__bases__, members]


def _function_parts(function: FunctionType) -> list[object]:
    name = f"{function.__module__}.{function.__qualname__}"
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    # A decorator gives its wrapper the name and module of what it wraps, but not its globals.
    version = _library_version(function.__globals__.get("__name__", "__main__"))
    if version is not None:
        return [name, version, captured]
    known = function.__globals__
    named = {key: known[key] for key in _names(function.__code__) if key in known}
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [name, function.__code__, defaults, captured, named]


def _names(code: CodeType) -> Iterator[str]:
    """The globals that `code` reads; `co_names` would hold the names of attributes too."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _library_version(module: str) -> str | None:
    """The version of the installed package that holds `module`; None for the user's own code."""
    name = module.partition(".")[0]
    package = sys.modules.get(name)
    folders = Path(getattr(package, "__file__", None) or "").parts
    installed = name == "eegclf" or name in sys.stdlib_module_names or _LIBRARY_FOLDERS & {*folders}
    return str(getattr(package, "__version__", "")) if installed and name != "__main__" else None
