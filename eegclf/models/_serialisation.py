"""Stages and classifiers as JSON values and plain arrays, and back.

Names in a model file are only ever looked up in the tables here. The names, and the fields and
attributes stored under them, are the file format: a release that renames one must still read it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from eegclf.classifiers import KernelPart, KernelSum, MercerCheck
from eegclf.classifiers._kernels import FittedKernel, FittedPart
from eegclf.classifiers._knn import Space, Whitening
from eegclf.errors import InputError
from eegclf.features import STAGES
from eegclf.models._correction import CorrectedClassifier
from eegclf.models._model import CLASSIFIER_STEPS, StoredScaler
from eegclf.models._series import Flatten

Arrays = list[NDArray[Any]]

_RECORDS: dict[str, type] = {
    "kernel-part": KernelPart,
    "kernel-sum": KernelSum,
    "fitted-part": FittedPart,
    "fitted-kernel": FittedKernel,
    "mercer-check": MercerCheck,
    "space": Space,
    "whitening": Whitening,
    "corrected-classifier": CorrectedClassifier,
}
_ESTIMATORS: dict[str, type] = {
    **STAGES,
    **CLASSIFIER_STEPS,
    "flatten": Flatten,
    "stored-scaler": StoredScaler,
}
_NAMES = {kind: name for name, kind in (_RECORDS | _ESTIMATORS).items()}

_ROWS = ("classes_", "n_features_in_", "row_shape_")
_MARGIN = (*_ROWS, "multiclass_", "support_", "support_vectors_", "dual_coef_", "intercept_")
_LEARNED = {
    "knn": (*_ROWS, "space_", "kept_", "references_", "codes_", "row_weights_", "class_weights_"),
    "kernel-svm": (*_MARGIN, "kernel_", "margin_", "mercer_"),
    "compact-svm": (*_ROWS, "centres_", "dual_coef_", "intercept_", "kernel_"),
    "linear-svm": (*_MARGIN, "coef_", "margin_"),
    "perceptron": (*_MARGIN, "coef_", "n_updates_", "n_epochs_", "converged_"),
}


def to_plain(value: Any, arrays: Arrays) -> Any:
    """The value as JSON. Its arrays are appended to `arrays`, and stand as their positions."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "number", "value": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [to_plain(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return to_plain(value.tolist(), arrays)
        arrays.append(value)
        return {"type": "array", "value": len(arrays) - 1}
    if isinstance(value, Mapping):
        return {"type": "mapping", "value": to_plain(list(value.items()), arrays)}
    if type(value) is Pipeline:
        return {"type": "pipeline", "value": to_plain(value.steps, arrays)}
    return _object_to_plain(value, arrays)


def from_plain(plain: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """What `to_plain` was given, with tuples for lists."""
    if isinstance(plain, list):
        return tuple(from_plain(item, arrays) for item in plain)
    if not isinstance(plain, dict):
        return plain
    match plain["type"]:
        case "number":
            return float(plain["value"])
        case "array":
            return arrays[plain["value"]]
        case "mapping":
            return dict(from_plain(plain["value"], arrays))
        case "pipeline":
            return Pipeline(list(from_plain(plain["value"], arrays)))
    return _object_from_plain(plain, arrays)


def _object_to_plain(value: Any, arrays: Arrays) -> dict[str, Any]:
    if type(value) is StandardScaler and hasattr(value, "n_features_in_"):
        value = StoredScaler.of(value)
    name = _NAMES.get(type(value))
    if name is None:
        what = getattr(value, "__qualname__", type(value).__qualname__)
        raise InputError(
            f"A model file holds no code, so it cannot store {what}. Use eegclf's own stages and "
            "classifiers, with named kernels and at most scikit-learn's StandardScaler."
        )
    if name in _RECORDS:
        settings = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        settings = value.get_params(deep=False)
        settings.pop("n_jobs", None)
    learned = [key for key in _LEARNED.get(name, ()) if hasattr(value, key)]
    return {
        "type": name,
        "settings": {key: to_plain(item, arrays) for key, item in settings.items()},
        "learned": {key: to_plain(getattr(value, key), arrays) for key in learned},
    }


def _object_from_plain(plain: dict[str, Any], arrays: Sequence[NDArray[Any]]) -> Any:
    name = plain["type"]
    kind = _RECORDS.get(name) or _ESTIMATORS.get(name)
    if kind is None:
        raise ValueError(f"it needs {str(name)[:40]!r}, which this release does not have")
    value = kind(**{key: from_plain(item, arrays) for key, item in plain["settings"].items()})
    for key in _LEARNED.get(name, ()) if plain["learned"] else ():
        setattr(value, key, from_plain(plain["learned"][key], arrays))
    return value
