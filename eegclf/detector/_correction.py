"""A fitted classifier with a kernel ridge correction to its score, learned from a few windows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from sklearn.metrics.pairwise import rbf_kernel

from eegclf.classifiers._influence import reference_rows
from eegclf.detector._model import split_steps, window_scores
from eegclf.errors import InputError
from eegclf.windows._table import Floats

Labels = NDArray[np.int8]

# These were chosen on half of the patients of benchmarks/new_patients.py.
BASE_SHARE = 0.4
"""The factor on the base's score once seizures are learned: a patient's own say more."""
_CLASS_WEIGHT, _LEAST_WEIGHT = 50.0, 2.0  # of all windows of a class; of one window
_ANCHOR_WEIGHTS = {True: 3.0, False: 30.0}  # of a class's anchors, by whether it has windows
_ONE_SIDED_MARGIN = 0.5
_WIDTH = 1.4  # a seizure's correction reaches this much farther than a false alarm's
_MOST_ANCHORS, _MOST_ROWS = 100, 1500  # of a class; the rows learned longest ago go first


@dataclass(frozen=True, eq=False)
class CorrectedClassifier:
    """The base's score, plus a weighted sum of RBF kernels around the learned rows and anchors.

    With seizures among the rows, the base's score is first measured from `boundary` and scaled by
    `BASE_SHARE`, and the rows are pulled to ±1. With none, it keeps its scale, and the rows near
    or above `boundary` are pulled below it. The anchors are rows that the base holds, where the
    correction is held to 0, so that learning one class does not drown the other. Far from all
    rows the correction vanishes, and the base decides.

    Attributes
    ----------
    base : classifier
        As it was before any correction.
    boundary : float
        The base's alarm threshold.
    rows : array of shape (n, n_values)
        The learned windows, as the base's last step sees them, flattened.
    labels, base_scores : array of shape (n,)
        1 for seizure, and the base's score of each.
    anchors : array of shape (n_anchors, n_values)
    scale : array of shape (n_values,)
        What the columns are divided by inside the kernel.
    weights : array of shape (n + n_anchors,)
    """

    base: Any
    boundary: float
    rows: Floats
    labels: Labels
    base_scores: Floats
    anchors: Floats
    scale: Floats
    weights: Floats

    @classmethod
    def of(cls, classifier: Any, threshold: float) -> Self:
        """`classifier` if it is a corrected one, and else it with nothing learned yet."""
        if isinstance(classifier, cls):
            return classifier
        none = np.empty(0)
        return cls(classifier, threshold, none, np.empty(0, np.int8), none, none, none, none)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.base.classes_)

    @property
    def knows_seizures(self) -> bool:
        """Whether seizures were learned, which puts the boundary at 0."""
        return bool(self.labels.any())

    def rescaled(self, base_scores: Any) -> Any:
        """Scores of the base on this classifier's scale, before the correction."""
        return BASE_SHARE * (base_scores - self.boundary) if self.knows_seizures else base_scores

    def learn(self, features: NDArray[Any], labels: NDArray[Any]) -> Self:
        """A classifier fitted afresh on the rows so far and these, whose labels take precedence."""
        rows = self._view(features)
        rows = np.vstack([rows, self.rows.reshape(-1, rows.shape[1])])
        kept = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        labels = np.append(labels, self.labels).astype(np.int8)
        kept = np.concatenate([kept[labels[kept] == label][:_MOST_ROWS] for label in (0, 1)])
        rows, labels = rows[kept], labels[kept]
        scores = np.append(window_scores(self.base, features), self.base_scores)[kept]
        anchors, sides, variance = self._anchors(labels, rows.shape[1])
        # A column's variance between the base's rows and within these sets the kernel's width.
        variance = variance + rows.var(axis=0)
        width = _WIDTH if labels.any() else 1.0
        scale = width * np.sqrt(rows.shape[1] * np.where(variance > 1e-12, variance, 1.0))

        signs = 2.0 * labels - 1
        if labels.any():
            residuals = signs - BASE_SHARE * (scores - self.boundary)
        else:
            residuals = self.boundary - _ONE_SIDED_MARGIN - scores
        if np.ptp(labels) == 0:
            # With one class, a window that is already on its side is no reason to move.
            residuals = np.where(residuals * signs > 0, residuals, 0.0)
        totals = np.array([_ANCHOR_WEIGHTS[side in labels] for side in (0, 1)])
        weights = np.append(
            np.maximum(_CLASS_WEIGHT / np.bincount(labels)[labels], _LEAST_WEIGHT),
            totals[sides] / np.bincount(sides, minlength=2)[sides],
        )
        gram = rbf_kernel(np.vstack([rows, anchors]) / scale, gamma=1.0) + np.diag(1 / weights)
        solution = solve(gram, np.append(residuals, np.zeros(len(anchors))), assume_a="pos")
        return type(self)(self.base, self.boundary, rows, labels, scores, anchors, scale, solution)

    def decision_function(self, X: NDArray[Any]) -> Floats:
        """The corrected score of each window's features: (n,)."""
        scores: Floats = self.rescaled(window_scores(self.base, X))
        if not len(self.rows):
            return scores
        points = np.vstack([self.rows, self.anchors]) / self.scale
        correction: Floats = rbf_kernel(self._view(X) / self.scale, points, gamma=1) @ self.weights
        return scores + correction

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        """The class of each window's features: (n,)."""
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(np.intp)])

    def _view(self, X: NDArray[Any]) -> Floats:
        for step in split_steps(self.base)[0]:
            X = step.transform(X)
        return np.asarray(X, np.float64).reshape(len(X), -1)

    def _anchors(self, labels: Labels, n_values: int) -> tuple[Floats, NDArray[np.intp], Floats]:
        """Some of the base's own rows, the class of each, and the variance of all its rows."""
        held = reference_rows(split_steps(self.base)[1])
        if held is None:
            if np.ptp(labels) == 0:
                raise InputError(
                    "its classifier keeps no examples of the class that the data lacks, so "
                    "learning one class could erase the other. Give both seizures and other EEG."
                )
            return np.empty((0, n_values)), np.empty(0, np.intp), np.zeros(n_values)
        rows, sides = held
        members = (np.flatnonzero(sides == side) for side in (0, 1))
        chosen = np.concatenate([own[:: 1 + len(own) // _MOST_ANCHORS] for own in members])
        return rows[chosen], sides[chosen], rows.var(axis=0)
