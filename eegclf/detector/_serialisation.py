"""Stages and classifiers as JSON values and plain arrays, and back.

Names in the JSON are only ever looked up in the tables here. The names, and the fields and
attributes stored under them, are the file format: a release that renames one must still read it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eegclf.classifiers._kernels import (
    FittedKernel,
    FittedPart,
    KernelPart,
    KernelSum,
    MercerCheck,
)
from eegclf.classifiers._limits import Limits
from eegclf.classifiers._machine import CompactMachine
from eegclf.classifiers._network import Network
from eegclf.features._ictal import IctalExtractor

_PLAIN_CLASSES: dict[str, type] = {
    "kernel-part": KernelPart,
    "kernel-sum": KernelSum,
    "fitted-part": FittedPart,
    "fitted-kernel": FittedKernel,
    "mercer-check": MercerCheck,
    "limits": Limits,
    "network": Network,
}
_ROWS = ("classes_", "n_features_in_", "row_shape_")
_MARGIN = (*_ROWS, "multiclass_", "support_", "support_vectors_", "dual_coef_", "intercept_")
_COMPACT = (*_ROWS, "centres_", "dual_coef_", "intercept_", "kernel_")
_LEARNED = {
    "knn": (*_ROWS, "space_", "kept_", "references_", "codes_", "row_weights_", "class_weights_"),
    "kernel-svm": (*_MARGIN, "kernel_", "margin_", "mercer_"),
    "compact-svm": _COMPACT,
    "checked-svm": (*_COMPACT, "network_"),
    "linear-svm": (*_MARGIN, "coef_", "margin_"),
    "perceptron": (*_MARGIN, "coef_", "n_updates_", "n_epochs_", "converged_"),
}


@cache
def own_classes() -> dict[str, type]:
    """All of ours that a model file can name. This imports scikit-learn."""
    from eegclf.classifiers._checked_svm import CheckedSVM
    from eegclf.classifiers._knn import Space, Whitening
    from eegclf.detector._correction import LikenessCorrected
    from eegclf.detector._ridge import RidgeCorrected
    from eegclf.detector._series import Flatten, Series
    from eegclf.detector._steps import CLASSIFIER_STEPS, StoredScaler
    from eegclf.features._table import STAGES

    return {
        **_PLAIN_CLASSES,
        **STAGES,
        **CLASSIFIER_STEPS,
        "space": Space,
        "whitening": Whitening,
        "corrected-classifier": RidgeCorrected,
        "likeness-corrected": LikenessCorrected,
        "checked-svm": CheckedSVM,
        "flatten": Flatten,
        "series": Series,
        "stored-scaler": StoredScaler,
    }


@dataclass(frozen=True)
class Parts:
    """What the JSON refers to by position: arrays, and objects that are left to skops."""

    arrays: list[NDArray[Any]] = field(default_factory=list)
    foreign: list[Any] = field(default_factory=list)


def to_plain(value: Any, parts: Parts) -> Any:
    """The value as JSON. Its arrays and foreign objects are added to `parts`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "number", "value": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [to_plain(item, parts) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return to_plain(value.tolist(), parts)
        parts.arrays.append(value)
        return {"type": "array", "value": len(parts.arrays) - 1}
    if isinstance(value, Mapping):
        return {"type": "mapping", "value": to_plain(list(value.items()), parts)}
    return _object_to_plain(value, parts)


def from_plain(plain: Any, parts: Parts) -> Any:
    """What `to_plain` was given, with tuples for lists."""
    if isinstance(plain, list):
        return tuple(from_plain(item, parts) for item in plain)
    if not isinstance(plain, dict):
        return plain
    match plain["type"]:
        case "number":
            return float(plain["value"])
        case "array":
            return parts.arrays[plain["value"]]
        case "skops":
            return parts.foreign[plain["value"]]
        case "mapping":
            return dict(from_plain(plain["value"], parts))
        case "pipeline":
            from sklearn.pipeline import Pipeline

            return Pipeline(list(from_plain(plain["value"], parts)))
    return _object_from_plain(plain, parts)


def without_estimators(
    features: Any, classifier: Any, parts: Parts
) -> tuple[IctalExtractor, CompactMachine] | None:
    """What scores as a stored stage and classifier do, if that needs no scikit-learn."""
    name = classifier["type"]
    if features["type"] != "ictal-features" or name not in ("compact-svm", "checked-svm"):
        return None
    keys = [key for key in _learned(name, classifier["settings"]) if key not in _ROWS]
    learned = {key: from_plain(classifier["learned"][key], parts) for key in keys}
    return IctalExtractor(), CompactMachine(**learned)


def _object_to_plain(value: Any, parts: Parts) -> dict[str, Any]:
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    from eegclf.detector._steps import StoredScaler

    if type(value) is Pipeline:
        return {"type": "pipeline", "value": to_plain(value.steps, parts)}
    if type(value) is StandardScaler and hasattr(value, "n_features_in_"):
        value = StoredScaler.of(value)
    name = next((name for name, kind in own_classes().items() if kind is type(value)), None)
    if name is None:
        parts.foreign.append(value)
        return {"type": "skops", "value": len(parts.foreign) - 1}
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
        settings.pop("n_jobs", None)
    else:
        settings = {one.name: getattr(value, one.name) for one in fields(value)}
    learned = [key for key in _learned(name, settings) if hasattr(value, key)]
    return {
        "type": name,
        "settings": {key: to_plain(item, parts) for key, item in settings.items()},
        "learned": {key: to_plain(getattr(value, key), parts) for key in learned},
    }


def _learned(name: str, settings: Mapping[str, Any]) -> tuple[str, ...]:
    """The fitted attributes that are stored."""
    limited = settings.get("familiar") or settings.get("capped")
    return (*_LEARNED.get(name, ()), *(["limits_"] if limited else []))


def _object_from_plain(plain: dict[str, Any], parts: Parts) -> Any:
    name = plain["type"]
    kind = _PLAIN_CLASSES.get(name) or own_classes().get(name)
    if kind is None:
        raise ValueError(f"it needs {str(name)[:40]!r}, which this release does not have")
    value = kind(**{key: from_plain(item, parts) for key, item in plain["settings"].items()})
    for key in _learned(name, plain["settings"]) if plain["learned"] else ():
        setattr(value, key, from_plain(plain["learned"][key], parts))
    return value
