"""Checks on the rows, labels and weights that every classifier is given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from eegclf._core.checks import check_choice, check_number
from eegclf.errors import InputError

Rows = NDArray[np.floating[Any]]
"""(n, features) or (n, channels, times)."""
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
ClassWeight = str | Mapping[Any, float] | None

_BLOCK_CELLS = 2**21
_PRECISIONS = [np.float64, np.float32]


def training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Rows, Indices, Floats]:
    """Checked rows, each row's position in `classes_`, and each row's weight.

    Sets `classes_`, `n_features_in_` and `row_shape_` on the estimator.
    """
    rows, labels = validate_data(estimator, X, y, allow_nd=True, dtype=_PRECISIONS)
    if rows.ndim > 3:
        raise InputError(f"X must be (n, features) or (n, channels, times), not {rows.shape}.")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    weights = _row_weights(sample_weight, len(rows))
    totals = np.bincount(codes, weights)
    if not totals.all():
        raise InputError(
            f"All weights of class {classes[totals.argmin()]} are zero; give it a positive weight."
        )
    estimator.classes_, estimator.row_shape_ = classes, rows.shape[1:]
    return rows, codes, weights


def query_rows(estimator: Any, X: ArrayLike) -> Rows:
    """Checked rows of the shape that the estimator was fitted on."""
    check_is_fitted(estimator)
    rows: Rows
    if len(estimator.row_shape_) == 1:
        rows = validate_data(estimator, X, reset=False, allow_nd=True, dtype=_PRECISIONS)
    else:
        # scikit-learn would report a wrong number of channels as one of features.
        rows = check_array(X, allow_nd=True, dtype=_PRECISIONS, input_name="X")
    if rows.shape[1:] != tuple(estimator.row_shape_):
        raise InputError(
            f"X has rows of shape {rows.shape[1:]}, but {type(estimator).__name__} was fitted on "
            f"rows of shape {tuple(estimator.row_shape_)}."
        )
    return rows


def class_weights(
    class_weight: ClassWeight, classes: NDArray[Any], codes: Indices, weights: Floats
) -> Floats:
    """The weight of each class, (n_classes,); "balanced" gives each the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return np.asarray(weights.sum() / (len(classes) * np.bincount(codes, weights)))
    # TOML and JSON keys are always text, so "1" names class 1.
    by_text = {str(label): label for label in classes}
    named = {by_text.get(str(label), label): value for label, value in class_weight.items()}
    return np.asarray(compute_class_weight(named, classes=classes, y=classes[codes]))


def flat(X: Rows) -> Floats:
    """The rows as float64 vectors: (n, values in a row)."""
    return np.asarray(X, np.float64).reshape(len(X), -1)


def blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Row ranges that cut an (n_rows, n_columns) matrix into pieces of bounded size."""
    size = max(1, _BLOCK_CELLS // max(1, n_columns))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def check_class_weight(class_weight: object) -> None:
    """Refuse anything but None, "balanced" or a positive weight for each named class."""
    if isinstance(class_weight, Mapping):
        for label, value in class_weight.items():
            check_number(f"class_weight[{label}]", value)
    elif class_weight is not None:
        check_choice("class_weight", class_weight, ("balanced",))


def _row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, np.float64).copy()
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; it needs ({n_rows},).")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight must be finite and not negative.")
    return weights
