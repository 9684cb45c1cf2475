"""Estimators that are not eegclf's, in a model file: skops stores them, and never with pickle.

Rebuilding an object imports its class and runs its code. So it is done only for the classes of
scikit-learn and eegclf, and for those that the user names.
"""

import hashlib
import io
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eegclf._core.fingerprint import package_digest
from eegclf._core.messages import one_line, printable, some
from eegclf._core.modules import make_importable, module_folder
from eegclf.detector._model import is_network
from eegclf.detector._serialisation import own_classes
from eegclf.errors import InputError

Trust = str | type | Iterable[str | type]

_ALWAYS_USED = ("sklearn", "numpy", "scipy")
# What scikit-learn's own estimators hold, beyond its classes and what skops trusts.
_HELD_BY_SKLEARN = {
    "numpy.dtype",
    "numpy.mean",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.interpolate._bsplines._BSpline",
    "sklearn.cluster._kmeans._kmeans_single_elkan",
    "sklearn.cluster._kmeans._kmeans_single_lloyd",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
}
# The parts of scikit-learn that download, write files or test, and hold no part of an estimator.
_NO_ESTIMATORS = re.compile(
    r"\.(datasets|utils|externals|callback|tests|conftest|_build\w*|__\w+)\b"
)
_SCORING_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.")


class NotLoadable(InputError):
    """A sound model file that needs code which is not trusted, or not there."""


def dump_estimators(estimators: Sequence[Any]) -> bytes:
    """The estimators as a skops file, which is known to load again."""
    import skops.io

    inner = [
        p for one in estimators if hasattr(one, "get_params") for p in one.get_params().values()
    ]
    if networks := [one for one in (*estimators, *inner) if is_network(one)]:
        raise InputError(
            f"The weights of {type(networks[0]).__name__} are stored with pickle, which a model "
            "file never holds. A network can be evaluated with `eegclf run`, but not saved."
        )
    try:
        content: bytes = skops.io.dumps(list(estimators))
        names = _beyond_skops(content)
        if unnamed := [name for name in names if _resolve(name) is None]:
            raise InputError(
                f"A model file holds no code, so it cannot store {some(unnamed)}, which cannot be "
                "imported by that name. Define it at the top level of a module."
            )
        skops.io.loads(content, trusted=names)
    except InputError:
        raise
    except Exception as error:  # Whatever a foreign class does when it is taken apart.
        kinds = some(dict.fromkeys(type(one).__name__ for one in estimators))
        raise InputError(
            f"A model file cannot store {kinds}, since skops fails on it with "
            f"{type(error).__name__} ({one_line(str(error))[:200]}). Choose another estimator."
        ) from error
    return content


def describe_libraries(content: bytes, folder: Path) -> dict[str, dict[str, str]]:
    """The `libraries` that a skops file rests on, and where users' `modules` lie, from `folder`."""
    packages = sorted({*_ALWAYS_USED, *(name.partition(".")[0] for name in _beyond_skops(content))})
    modules = {}
    for package in packages:
        if package_digest(package) is None and (own := module_folder(package)):
            with suppress(ValueError):  # On another drive.
                modules[package] = Path(os.path.relpath(own, folder.resolve())).as_posix()
    versions = {package: version for package in packages if (version := _version(package))}
    return {"libraries": versions, "modules": modules}


def changed_libraries(libraries: Mapping[str, str]) -> str:
    """Such as "sklearn 1.8.0 (now 1.9.1)"; empty if those that are imported are as they were."""
    return ", ".join(
        f"{package} {then} (now {now})"
        for package, then in libraries.items()
        if (now := _version(package)) not in ("", then)
    )


def needed_trust(content: bytes) -> list[str]:
    """The classes and functions in a skops file that only the user can vouch for."""
    return [name for name in _beyond_skops(content) if not _is_known(name)]


def load_estimators(
    content: bytes, trust: Trust, folder: Path, modules: Mapping[str, str]
) -> list[Any]:
    """What `dump_estimators` was given. Users' modules are in `folder`, or where `modules` says."""
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    names = _beyond_skops(content)
    outside = [name for name in names if not _is_known(name)]
    if set(outside) - _trusted_names(trust, outside):
        listed = printable(",".join(outside))
        raise NotLoadable(
            f"needs {listed.replace(',', ', ')}, from outside scikit-learn and eegclf. Loading it "
            f'runs that code. If you trust the code and the file, say so with `trust="{listed}"`.'
        )
    for name in outside:
        package = name.partition(".")[0]
        make_importable(package, [folder, folder / modules.get(package, "")])
        try:
            resolve_name(name)
        except Exception as error:  # Its module is missing, or has a fault.
            way_out = f"Install its package, or put {package}.py beside the model file."
            if package == "__main__":
                way_out = "Define it in the program that loads the file, before it does."
            raise NotLoadable(
                f"needs {name}, which cannot be imported ({error}). {way_out}"
            ) from error
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # See `changed_libraries`.
        return list(skops.io.loads(content, trusted=names))


def _beyond_skops(content: bytes) -> list[str]:
    """The names in a skops file that skops itself does not trust. Nothing is imported for them."""
    import skops.io

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > len(content):
            raise ValueError("its estimators claim to be larger than they are")
    return list(skops.io.get_untrusted_types(data=content))


def _is_known(name: str) -> bool:
    """Whether it is eegclf's or scikit-learn's. What their modules merely import is neither."""
    ours = (f"{kind.__module__}.{kind.__name__}" for kind in own_classes().values())
    if name in ours or name in _HELD_BY_SKLEARN:
        return True
    module = name.rpartition(".")[0]
    if not module.startswith("sklearn.") or _NO_ESTIMATORS.search(module):
        return False
    found = _resolve(name)
    is_part = isinstance(found, type) or name.startswith(_SCORING_FUNCTIONS)
    return is_part and getattr(found, "__module__", None) == module


def _trusted_names(trust: Trust, needed: Collection[str]) -> set[str]:
    """The names as skops writes them. A library's public path stands for its private one."""
    if isinstance(trust, bool) or not isinstance(trust, str | type | Iterable):
        raise NotLoadable(f"is not loaded with `trust=` {trust!r}. Give the names of classes.")
    items = [trust] if isinstance(trust, str | type) else list(trust)
    names = {part.strip() for item in items if isinstance(item, str) for part in item.split(",")}
    objects: list[Any] = [*items, *map(_resolve, names - set(needed))]
    return names | {f"{o.__module__}.{o.__name__}" for o in objects if hasattr(o, "__qualname__")}


def _resolve(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return None


def _version(package: str) -> str:
    """Of an imported package. A module without one is known by its source, but a script is not."""
    module = sys.modules.get(package)
    if isinstance(version := getattr(module, "__version__", None), str):
        return version
    file = getattr(module, "__file__", None)
    if not file or package == "__main__" or package in sys.stdlib_module_names:
        return ""
    front = Path(file)
    sources = sorted(front.parent.rglob("*.py")) if front.stem == "__init__" else [front]
    lines = [line for source in sources for line in source.read_bytes().splitlines()]
    return "of source " + hashlib.sha256(b"\n".join(lines)).hexdigest()[:8]
