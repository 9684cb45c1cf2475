"""What the classifiers share: checks on rows and weights, and the base of the margin machines.

Inside the package, `codes` are each row's position in `classes_`, and `signs` are -1 and +1.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from eegclf._core.arrays import Floats, Indices
from eegclf._core.checks import check_choice, check_number
from eegclf.classifiers._rows import Matrix, flat
from eegclf.errors import InputError

ClassWeight = str | Mapping[Any, float] | None

_PRECISIONS = [np.float64, np.float32]


def training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Matrix, Indices, Floats]:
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


def query_rows(estimator: Any, X: ArrayLike) -> Matrix:
    """Checked rows of the shape that the estimator was fitted on."""
    rows: Matrix
    if type(X) is np.ndarray and X.dtype in _PRECISIONS and len(X) and np.isfinite(X).all():
        # For one row, as a stream brings, scikit-learn's checks take longer than the score.
        learned = vars(estimator)
        if X.shape[1:] == learned.get("row_shape_") and "feature_names_in_" not in learned:
            return X
    check_is_fitted(estimator)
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


class RowClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose classes follow from its `decision_function`."""

    classes_: NDArray[Any]
    row_shape_: tuple[int, ...]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row: (n,). A tie goes to the first class.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            Rows of the shape that `fit` was given.
        """
        scores = self.decision_function(X)
        codes = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[codes])


class MarginClassifier(RowClassifier, ABC):
    """A two-class machine, which scikit-learn's wrappers extend to more classes.

    With more than two, `multiclass_` is the fitted wrapper, and its `estimators_` hold the
    attributes of each two-class machine; `support_` and `support_vectors_` then hold the rows that
    any of them uses. With two classes, `multiclass_` is None.
    """

    class_weight: ClassWeight
    multiclass: str
    multiclass_: Any

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the boundary between the classes.

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            The training rows, which must be finite.
        y : array of shape (n,)
            Their classes.
        sample_weight : array of shape (n,), default=None
            A factor on each row's C, or on a perceptron's step. 0 leaves the row out.
        """
        self._check_settings()
        # Two classes and more than two leave different attributes.
        for learned in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, learned)
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        if len(self.classes_) == 1:
            raise InputError(f"y holds one class ({self.classes_[0]}); a margin needs two.")
        weights = weights * class_weights(self.class_weight, self.classes_, codes, weights)[codes]
        if len(self.classes_) == 2:
            self._fit_two(rows, 2.0 * codes - 1, weights)
            self.multiclass_ = None
        else:
            self._fit_many(rows, codes, weights)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """With two classes (n,), above 0 for `classes_[1]`; with more, (n, n_classes).

        Parameters
        ----------
        X : array of shape (n, n_features) or (n, n_channels, n_times)
            Rows of the shape that `fit` was given.
        """
        rows = query_rows(self, X)
        if self.multiclass_ is None:
            return self._decide(rows)
        return np.asarray(self.multiclass_.decision_function(rows.reshape(len(rows), -1)))

    def _fit_many(self, X: Matrix, codes: Indices, weights: Floats) -> None:
        from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

        wrap = OneVsOneClassifier if self.multiclass == "ovo" else OneVsRestClassifier
        with config_context(enable_metadata_routing=True):
            machine = self._for_flat_rows().set_params(class_weight=None)
            wrapper = wrap(machine.set_fit_request(sample_weight=True))
            self.multiclass_ = wrapper.fit(X.reshape(len(X), -1), codes, sample_weight=weights)
        classes = range(len(self.classes_))
        seen = combinations(classes, 2) if self.multiclass == "ovo" else [classes] * len(classes)
        used = [
            np.flatnonzero(np.isin(codes, group))[machine.support_]
            for group, machine in zip(seen, wrapper.estimators_, strict=True)
        ]
        self.support_ = np.unique(np.concatenate(used))
        self.support_vectors_ = X[self.support_]

    def _keep_support(self, X: Matrix, coefficients: Floats) -> None:
        """Keep the rows whose dual coefficient is not 0."""
        self.support_ = np.flatnonzero(coefficients)
        self.support_vectors_ = X[self.support_]
        self.dual_coef_ = coefficients[None, self.support_]

    def _for_flat_rows(self) -> Any:
        """An unfitted copy for the wrappers, which pass only 2-D rows."""
        return clone(self)

    def _check_settings(self) -> None:
        """Raise `InputError` for a setting that cannot be used. It needs no data."""
        check_choice("multiclass", self.multiclass, ("ovo", "ovr"))
        check_class_weight(self.class_weight)

    @abstractmethod
    def _fit_two(self, X: Matrix, signs: Floats, weights: Floats) -> None:
        """Learn to tell the rows with sign +1 from those with sign -1."""

    def _decide(self, X: Matrix) -> Floats:
        """The two-class decision values, (n,): a plane's, unless the machine has a kernel."""
        return np.asarray(flat(X) @ self.coef_[0] + self.intercept_[0])
