"""A fitted classifier whose score is corrected by a window's likeness to a few learned ones.

Likeness is the log of a ratio: the distance to the nearest windows of another kind, over that to
the nearest learned ones. Plain distance would find all of a patient's EEG like their seizures.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf.detector._model import split_steps, window_scores
from eegclf.errors import InputError

Labels = NDArray[np.int8]

# These were chosen on the patients that benchmarks/adaptation.py names. They are part of the
# model file's format: a change would alter the scores of saved models.
_NEIGHBOURS = 3
_SOFTNESS, _MARGIN = 0.1, 0.05  # in likeness
_SLOPE = 2.0
# A patient's calm EEG is somewhat like their seizures. So without this many other windows of theirs
# to compare with, a seizure's likeness must be greater by up to this.
_ENOUGH_OTHERS, _CAUTION = 3, 0.2
_TOLL = 0.3  # All scores fall by this, so that a faint likeness to a seizure adds no alarm.
_SPREAD = 1.5  # A learned window scores at least this far on its own side of the threshold.

# Without anchors, nothing but this keeps other calm EEG from passing for a learned seizure.
_REACH_WITH_ANCHORS, _REACH_WITHOUT = 1.25, 0.8
_MOST_ANCHORS, _MOST_ROWS = 250, 1500  # of a class; the rows learned longest ago go first


@dataclass(frozen=True, eq=False)
class Corrected(ABC):
    """A classifier, and the windows that it has been adapted on.

    Attributes
    ----------
    base : classifier
        As it was before any correction.
    boundary : float
        The base's alarm threshold.
    rows : array of shape (n, n_values)
        The learned windows, as the base's last step sees them, flattened.
    labels : array of shape (n,)
        1 for seizure.
    anchors : array of shape (n_anchors, n_values)
        Rows that the base holds. They stand for all the EEG that was not learned.
    scale : array of shape (n_values,)
        What the columns are divided by in distances.
    """

    base: Any
    boundary: float
    rows: Floats
    labels: Labels
    anchors: Floats
    scale: Floats

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.base.classes_)

    @property
    def knows_seizures(self) -> bool:
        return bool(self.labels.any())

    @property
    def threshold(self) -> float:
        """The alarm threshold that goes with the corrected scores."""
        return 0.0 if self.knows_seizures else self.boundary

    def from_base(self, scores: Any) -> Any:
        """Scores of the base on this classifier's scale, before the correction."""
        scale, zero = self._scale_and_zero()
        return scale * (scores - zero)

    def to_base(self, score: float) -> float:
        """The inverse of `from_base`."""
        scale, zero = self._scale_and_zero()
        return score / scale + zero

    def view(self, X: NDArray[Any]) -> Floats:
        """Windows' features in the form of `rows`."""
        for step in split_steps(self.base)[0]:
            X = step.transform(X)
        return np.asarray(X, np.float64).reshape(len(X), -1)

    def predict(self, X: NDArray[Any]) -> NDArray[Any]:
        """The class of each window's features: (n,)."""
        return np.asarray(self.classes_[(self.decision_function(X) > 0).astype(np.intp)])

    @abstractmethod
    def decision_function(self, X: NDArray[Any]) -> Floats:
        """The corrected score of each window's features: (n,)."""

    @abstractmethod
    def _scale_and_zero(self) -> tuple[float, float]: ...


@dataclass(frozen=True, eq=False)
class LikenessCorrected(Corrected):
    """The base's score, lifted near learned seizures and drawn down to calm near other learned EEG.

    Attributes
    ----------
    anchor_labels : array of shape (n_anchors,)
    reach : array of shape (n,)
        Where likeness to each row ends: about as far off as the rows of another kind. So the
        base alone decides on EEG that is far from everything.
    """

    anchor_labels: Labels
    reach: Floats

    @classmethod
    def of(cls, classifier: Any, threshold: float) -> Self:
        """A start for `learn`, with whatever `classifier` has learned already."""
        none, no_labels = np.empty(0), np.empty(0, np.int8)
        start = cls(classifier, threshold, none, no_labels, none, none, no_labels, none)
        if not isinstance(classifier, Corrected):
            return start
        boundary = classifier.boundary if classifier.knows_seizures else threshold
        learned: dict[str, Any] = {n: getattr(classifier, n) for n in ("base", "rows", "labels")}
        return replace(start, boundary=boundary, **learned)

    def learn(self, features: NDArray[Any], labels: NDArray[Any]) -> tuple[Self, Indices]:
        """A classifier that knows these rows too, and the places of its rows among new and old.

        Of equal rows, the first given decides the label.
        """
        rows = self.view(features)
        rows = np.vstack([rows, self.rows.reshape(-1, rows.shape[1])])
        labels = np.append(labels, self.labels).astype(np.int8)
        kept = np.sort(np.unique(rows, axis=0, return_index=True)[1])
        kept = np.concatenate([kept[labels[kept] == label][:_MOST_ROWS] for label in (0, 1)])
        rows, labels = rows[kept], labels[kept]
        anchors, sides, variance = _anchors(self.base, labels, rows.shape[1])
        variance = variance + rows.var(axis=0)
        scale = np.sqrt(np.where(variance > 1e-12, variance, 1.0))
        reach = np.full(len(rows), _REACH_WITH_ANCHORS if len(anchors) else _REACH_WITHOUT)
        learned = type(self)(self.base, self.boundary, rows, labels, anchors, scale, sides, reach)
        for label in np.unique(labels):
            distances = learned._distances(rows[labels == label])[:, learned._rivals(label)]
            reach[labels == label] *= _near(distances)
        return learned, kept

    def decision_function(self, X: NDArray[Any]) -> Floats:
        """The corrected score of each window's features: (n,)."""
        scores: Floats = self.from_base(window_scores(self.base, X))
        distances = self._distances(self.view(X))
        to_other, to_seizure = (self._likeness(distances, label) for label in (0, 1))
        to_seizure -= _CAUTION * max(1 - np.sum(self.labels == 0) / _ENOUGH_OTHERS, 0)
        # Each is the share of the way that the score goes, up to a seizure's or down to calm.
        up = np.minimum(_SLOPE * _SOFTNESS * np.logaddexp(0, to_seizure / _SOFTNESS), 1)
        down = expit((to_other - _MARGIN) / _SOFTNESS)
        excess = scores - self.threshold
        lift, drop = np.maximum(_SPREAD - excess, 2 * _SPREAD), np.maximum(_SPREAD + excess, 0)
        return np.asarray(scores + up * lift - down * drop)

    def nearest_seizure(self, X: NDArray[Any]) -> Indices:
        """The place among `rows` of the seizure window nearest to each window's features: (n,)."""
        seizures = np.flatnonzero(self.labels)
        return np.asarray(seizures[self._distances(self.view(X))[:, seizures].argmin(axis=1)])

    def _scale_and_zero(self) -> tuple[float, float]:
        return 1.0, self.boundary + _TOLL if self.knows_seizures else 0.0

    def _distances(self, rows: Floats) -> Floats:
        """From these rows to the learned ones, and then to the anchors: (n, n_rows + n_anchors)."""
        from scipy.spatial.distance import cdist

        points = np.vstack([self.rows, self.anchors])
        return np.asarray(cdist(rows / self.scale, points / self.scale, "cityblock"))

    def _rivals(self, label: int) -> Flags:
        """The rows and anchors of another kind. The base's seizures are no rivals of new ones."""
        return np.append(self.labels != label, self.anchor_labels * label == 0)

    def _likeness(self, distances: Floats, label: int) -> Floats:
        own = np.flatnonzero(self.labels == label)
        if not len(own):
            return np.full(len(distances), -np.inf)
        reach = self.reach[own[distances[:, own].argmin(axis=1)]]
        rival = np.minimum(_near(distances[:, self._rivals(label)]), reach)
        return np.asarray(np.log(rival / _near(distances[:, own])))


def _near(distances: Floats) -> Floats:
    """The geometric mean of each row's smallest few. One exact match makes it nearly 0."""
    few = min(_NEIGHBOURS, distances.shape[1])
    smallest = np.partition(distances, few - 1, axis=1)[:, :few]
    return np.asarray(np.exp(np.log(smallest + 1e-9).mean(axis=1)))


def _anchors(base: Any, labels: Labels, n_values: int) -> tuple[Floats, Labels, Floats]:
    """Some of the base's own rows, the class of each, and the variance of all its rows."""
    from eegclf.classifiers._influence import reference_rows

    held = reference_rows(split_steps(base)[1])
    if held is None:
        if np.ptp(labels) == 0:
            raise InputError(
                "its classifier keeps no examples of the class that the data lacks, so "
                "learning one class could erase the other. Give both seizures and other EEG."
            )
        return np.empty((0, n_values)), np.empty(0, np.int8), np.zeros(n_values)
    rows, sides = held
    members = (np.flatnonzero(sides == side) for side in (0, 1))
    chosen = np.concatenate([own[:: 1 + len(own) // _MOST_ANCHORS] for own in members])
    return rows[chosen], sides[chosen].astype(np.int8), rows.var(axis=0)
