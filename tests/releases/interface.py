"""What programs can rely on, as plain data: the manual's names, their signatures, and the flags.

`python -m tests.releases.interface > tests/releases/VERSION/interface.json` pins a release.
"""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path

import typer
from pydantic import BaseModel

import eegclf
from eegclf.cli._app import app

REQUIRED = "required"
PLAIN = (type(None), bool, int, float, str, tuple)
# The manual promises these in words: of estimators, splitters, stages and explanations.
IN_PROSE = {
    *("fit", "predict", "decision_function", "transform", "get_feature_names_out"),
    *("split", "get_n_splits", "compute", "sources", "contributions", "warping"),
}


def public_names():
    """A description of each public name, and of each public member of a class."""
    found = [module.name for module in pkgutil.iter_modules(eegclf.__path__, "eegclf.")]
    described = {}
    for module in (importlib.import_module(n) for n in ["eegclf", *found] if "._" not in n):
        for name in getattr(module, "__all__", ()):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            described[path] = describe(value) if name != "__version__" else {}
            if inspect.isclass(value):
                described |= {f"{path}.{key}": item for key, item in members(value).items()}
    return described


def shown(names, root):
    """The `names` without those members that the manual under `root` does not show.

    It shows one as `Class.member`, as `variable.member`, or by itself in a section on its class.
    """
    pages = [root / "README.md", *root.glob("docs/**/*.md")]
    manual = "\n".join(page.read_text("utf-8") for page in pages)
    sections = [re.findall(r"```python.*?```|`[^`]+`", text, re.S) for text in manual.split("\n#")]

    def is_shown(kind, member):
        written = rf"(?:\b{kind}|\b[a-z_]+|\))\.{member}\b"
        return member in IN_PROSE or any(
            re.search(written, " ".join(code)) or {f"`{kind}`", f"`{member}`"} <= set(code)
            for code in sections
        )

    return {
        name: description
        for name, description in names.items()
        if name.rpartition(".")[0] not in names or is_shown(*name.split(".")[-2:])
    }


def describe(value):
    if isinstance(value, tuple | dict):
        return {"holds": list(value)}
    if inspect.isclass(value) and issubclass(value, Exception):
        return {"holds": [base.__name__ for base in value.__mro__]}
    if inspect.isfunction(value) or inspect.ismethod(value) or is_ours(value):
        parameters = [p for p in inspect.signature(value).parameters.values() if p.name[0] != "_"]
        return {"parameters": [f"{p.name} {p.kind.name} {default(p)}" for p in parameters]}
    return {}


def is_ours(value):
    return inspect.isclass(value) and value.__module__.startswith("eegclf")


def default(parameter):
    if parameter.default is parameter.empty:
        return REQUIRED
    return repr(parameter.default) if isinstance(parameter.default, PLAIN) else "optional"


def members(kind):
    names = {name for base in kind.__mro__ if is_ours(base) for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    if issubclass(kind, BaseModel):
        names = {name for name in names if name != "model_config"} | set(kind.model_fields)
    found = {name: getattr(kind, name, None) for name in sorted(names) if name[0] != "_"}
    return {name: describe(value) if callable(value) else {} for name, value in found.items()}


def commands():
    """Each command's flags, with whether they are required and take a value."""
    root = typer.main.get_command(app)
    return {
        name: {
            flag: {
                "required": parameter.required,
                "switch": parameter.is_flag,
                "repeatable": parameter.multiple,
            }
            for parameter in command.params
            for flag in parameter.opts
            if flag.startswith("-")
        }
        for name, command in {"": root, **root.commands}.items()
    }


if __name__ == "__main__":
    names = shown(public_names(), Path(__file__).parents[2])
    json.dump({"names": names, "commands": commands()}, sys.stdout, indent=1)
    sys.stdout.write("\n")
