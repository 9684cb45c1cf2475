"""What the two-class margin machines share: labels, weights, and more than two classes."""

from abc import ABC, abstractmethod
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from eegclf._core.checks import check_choice
from eegclf.classifiers._rows import (
    ClassWeight,
    Floats,
    Indices,
    Rows,
    check_class_weight,
    class_weights,
    query_rows,
    training_rows,
)
from eegclf.errors import InputError

_WRAPPERS = {"ovo": OneVsOneClassifier, "ovr": OneVsRestClassifier}


class MarginClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A two-class machine, which scikit-learn's wrappers extend to more classes.

    With more than two, `multiclass_` is the fitted wrapper, and its `estimators_` hold the
    attributes of each two-class machine; `support_` and `support_vectors_` then hold the rows that
    any of them uses. With two classes, `multiclass_` is None.
    """

    class_weight: ClassWeight
    multiclass: str
    classes_: NDArray[Any]
    row_shape_: tuple[int, ...]
    multiclass_: Any

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows (n, features) or (n, channels, times) and their labels (n,)."""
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
        """With two classes (n,), above 0 for `classes_[1]`; with more, (n, n_classes)."""
        rows = query_rows(self, X)
        if self.multiclass_ is None:
            return self._decide(rows)
        return np.asarray(self.multiclass_.decision_function(rows.reshape(len(rows), -1)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row: (n,). A tie goes to the first class."""
        scores = self.decision_function(X)
        codes = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def _fit_many(self, X: Rows, codes: Indices, weights: Floats) -> None:
        with config_context(enable_metadata_routing=True):
            machine = self._for_flat_rows().set_params(class_weight=None)
            wrapper = _WRAPPERS[self.multiclass](machine.set_fit_request(sample_weight=True))
            self.multiclass_ = wrapper.fit(X.reshape(len(X), -1), codes, sample_weight=weights)
        classes = range(len(self.classes_))
        seen = combinations(classes, 2) if self.multiclass == "ovo" else [classes] * len(classes)
        used = [
            np.flatnonzero(np.isin(codes, group))[machine.support_]
            for group, machine in zip(seen, wrapper.estimators_, strict=True)
        ]
        self.support_ = np.unique(np.concatenate(used))
        self.support_vectors_ = X[self.support_]

    def _for_flat_rows(self) -> Any:
        """An unfitted copy for the wrappers, which pass only 2-D rows."""
        return clone(self)

    def _check_settings(self) -> None:
        """Raise `InputError` for a setting that cannot be used. It needs no data."""
        check_choice("multiclass", self.multiclass, _WRAPPERS)
        check_class_weight(self.class_weight)

    @abstractmethod
    def _fit_two(self, X: Rows, signs: Floats, weights: Floats) -> None:
        """Learn to tell the rows with sign +1 from those with sign -1."""

    @abstractmethod
    def _decide(self, X: Rows) -> Floats:
        """The two-class decision values: (n,)."""
