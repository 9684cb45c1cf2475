"""The training rows behind one two-class decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eegclf._core.arrays import Floats, Indices
from eegclf.classifiers._compact_svm import CompactSVM
from eegclf.classifiers._kernels import FittedPart, KernelPart
from eegclf.classifiers._knn import KNNClassifier, Space
from eegclf.classifiers._linear_svm import LinearSVM
from eegclf.classifiers._perceptron import Perceptron
from eegclf.classifiers._rows import Matrix, flat
from eegclf.classifiers._svm import KernelSVM


@dataclass(frozen=True, eq=False)
class Influence:
    """Training rows, and how hard each pulls one query towards `classes_[1]`.

    Attributes
    ----------
    positions : array of shape (m,)
        Their positions among the training rows.
    rows : array of shape (m, ...)
        The rows themselves.
    signs : array of shape (m,)
        +1 for a row that speaks for `classes_[1]`, else -1.
    pulls : array of shape (m,)
        Each row's vote, or its term in the decision function.
    space : Space or None
        The distance by which the rows are compared, if it can also be taken on a slice of them.
    warped : FittedPart or None
        The first piece of a row that is compared by DTW.
    """

    positions: Indices
    rows: Matrix
    signs: Floats
    pulls: Floats
    space: Space | None
    warped: FittedPart | None


def influence(classifier: Any, query: Matrix, *, both_classes: bool = False) -> Influence | None:
    """The neighbours or support vectors behind the decision on `query`, a batch of one row.

    With `both_classes`, a KNN gives the nearest rows of each class, whichever of them vote. It is
    None for a classifier that keeps no training rows or is not ours.
    """
    if isinstance(classifier, KNNClassifier):
        vote = classifier._class_votes if both_classes else classifier._votes
        [found], [votes] = vote(classifier.space_.embed(query))
        signs = 2.0 * classifier.codes_[found] - 1
        rows = classifier.references_[found]
        return Influence(classifier.kept_[found], rows, signs, signs * votes, *_metric(classifier))
    if isinstance(classifier, KernelSVM):
        [similarity] = classifier._support_kernel()(query)
    elif isinstance(classifier, LinearSVM | Perceptron) and len(classifier.support_):
        vectors = flat(classifier.support_vectors_)
        # An inner product depends on the origin; the middle of the margin is the natural one.
        origin = np.average(vectors, axis=0, weights=np.abs(classifier.dual_coef_[0]))
        similarity = (vectors - origin) @ (flat(query)[0] - origin)
    else:
        return None
    [dual] = classifier.dual_coef_
    rows = classifier.support_vectors_
    return Influence(
        classifier.support_, rows, np.sign(dual), dual * similarity, *_metric(classifier)
    )


def reference_rows(classifier: Any) -> tuple[Floats, Indices] | None:
    """The rows or centres that a two-class classifier holds, flattened, and the class of each.

    It is None for a classifier that holds none in the form in which it is given them.
    """
    if isinstance(classifier, CompactSVM):
        rows, second = classifier.centres_, classifier.decision_function(classifier.centres_) > 0
    elif isinstance(classifier, KNNClassifier) and classifier.space_.whitening is None:
        rows, second = classifier.references_, classifier.codes_ > 0
    elif isinstance(classifier, KernelSVM | LinearSVM | Perceptron) and len(classifier.support_):
        rows, second = classifier.support_vectors_, classifier.dual_coef_[0] > 0
    else:
        return None
    return flat(rows), second.astype(np.intp)


def _metric(classifier: Any) -> tuple[Space | None, FittedPart | None]:
    """The `space` and `warped` of an `Influence`."""
    kernel = getattr(classifier, "kernel_", None)
    if isinstance(classifier, KNNClassifier):
        space, kernel = classifier.space_, classifier.space_.kernel
        if space.metric == "dtw":
            part = KernelPart("dtw", radius=space.radius, channels=space.channels)
            return space, FittedPart(part, 1.0)
        if space.metric not in ("mahalanobis", "kernel", "precomputed"):
            return space, None
    parts = list(kernel.parts) if kernel else []
    warped = next((fitted for fitted in parts if fitted.part.kernel == "dtw"), None)
    if not isinstance(classifier, KernelSVM) or len(parts) != 1:
        return None, warped
    part = parts[0].part
    if part.columns or part.shape or part.standardize or callable(part.kernel):
        return None, warped
    spaces = {
        "rbf": Space("euclidean"),
        "dtw": Space("dtw", part.radius, part.channels),
        "gak": Space("dtw", None, "dependent"),
    }
    return spaces.get(part.kernel), warped
