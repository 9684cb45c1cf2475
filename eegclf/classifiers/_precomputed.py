"""The matrix between training rows, computed once for many settings of a KNN or a kernel SVM."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eegclf._core.arrays import Floats
from eegclf.classifiers._kernels import SquaredDistances
from eegclf.classifiers._knn import KNNClassifier
from eegclf.classifiers._rows import Matrix
from eegclf.classifiers._svm import KernelSVM

# A change to these leaves the matrix between the training rows as it is...
_AFTER_THE_MATRIX = {
    *("C", "threshold", "rarity_shift", "familiar", "capped", "repair", "tol", "class_weight"),
    *("n_neighbors", "weights", "bandwidth", "edit", "condense"),
}
# ...and to these, the distances from which it is made.
_AFTER_THE_DISTANCES = _AFTER_THE_MATRIX | {"gamma", "width", "degree", "coef0"}


def training_matrix(
    classifier: KernelSVM | KNNClassifier, X: Matrix, y: ArrayLike, known: SquaredDistances
) -> Floats:
    """What the classifier would take as "precomputed" in place of X: (n, n).

    `known` starts empty, and serves all calls whose first `matrix_keys` are equal.
    """
    codes = np.unique(y, return_inverse=True)[1]
    classifier._check_settings()
    if isinstance(classifier, KernelSVM):
        return classifier._gram(X, codes, known)[1]
    space = classifier._fit_space(X, codes)
    return space.distances(space.embed(X), None, classifier.n_jobs)


def matrix_keys(settings: Mapping[str, Any]) -> tuple[str, str]:
    """Texts that are equal for settings with the same distances, and with the same matrix."""

    def without(names: set[str]) -> str:
        return repr([item for item in settings.items() if item[0].split("__")[-1] not in names])

    return without(_AFTER_THE_DISTANCES), without(_AFTER_THE_MATRIX)
