"""The choice of a classifier's settings, on folds inside its training sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from eegclf._core.checks import unknown_name
from eegclf.classifiers import KernelSVM, KNNClassifier
from eegclf.classifiers._precomputed import matrix_keys, training_matrix
from eegclf.detector._model import split_steps, window_scores
from eegclf.detector._steps import only_scales
from eegclf.errors import InputError

Array = NDArray[Any]
Split = tuple[Array, Array]
Parameters = dict[str, Any]

MOST_CANDIDATES = 10_000


def tune(
    classifier: Any, grid: Mapping[str, Sequence[Any]], X: Array, y: Array, splits: Sequence[Split]
) -> Parameters:
    """The grid's settings with the best mean ROC AUC over `splits`, ready for `set_params`.

    X and y are the training sample, and `splits` holds (train, test) positions in it. A tie goes to
    the settings nearest the classifier's own. The answer is empty if the splits cannot judge.
    """
    candidates = list(ParameterGrid(qualified_grid(classifier, grid)))
    if len(candidates) == 1:
        return dict(candidates[0])
    usable = [(train, test) for train, test in splits if len(test) and np.ptp(y[train]) > 0]
    if not usable or np.ptp(np.concatenate([y[test] for _, test in usable])) == 0:
        return {}
    aucs = grid_aucs(classifier, candidates, X, y, usable)
    own = classifier.get_params()
    unchanged = [sum(bool(own[key] == one[key]) for key in one) for one in candidates]
    best = max(range(len(candidates)), key=lambda i: (round(aucs[i], 9), unchanged[i]))
    return dict(candidates[best])


def parameter_path(estimator: Any, name: str) -> str:
    """The name that `set_params` knows, such as "svm__C" for "C".

    A short name means the last step's parameter if it has one, else the only step that has it.
    """
    paths: list[str] = list(estimator.get_params())
    prefix = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        prefix += f"{step}__"
    for path in (prefix + name, name):
        if path in paths:
            return path
    matches = [path for path in paths if path.endswith(f"__{name}")]
    if len(matches) > 1:
        raise InputError(f"Parameter {name!r} is ambiguous. Write one of: {', '.join(matches)}.")
    if not matches:
        short = dict.fromkeys(path.rpartition("__")[2] for path in paths)
        raise InputError(unknown_name("parameter", name, short))
    return matches[0]


def qualified_grid(classifier: Any, grid: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """The grid, checked, with each key as `parameter_path` gives it."""
    qualified = {}
    for key, values in grid.items():
        path = parameter_path(classifier, key)
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"The grid's {key} must be a list of values, not {values!r}.")
        qualified[path] = values
    if (size := math.prod(map(len, qualified.values()))) > MOST_CANDIDATES:
        raise InputError(
            f"The grid has {size:,} combinations to tune, and the limit is {MOST_CANDIDATES:,}. "
            "Give fewer values."
        )
    return {path: list(values) for path, values in qualified.items()}


def grid_aucs(
    classifier: Any, candidates: Sequence[Parameters], X: Array, y: Array, splits: Sequence[Split]
) -> list[float]:
    """Each candidate's mean ROC AUC over the splits."""
    aucs = [0.0] * len(candidates)
    for position, estimator, table, pairwise in _trials(classifier, candidates, X, y):
        scores = []
        for train, test in splits:
            fit_on = table[np.ix_(train, train)] if pairwise else table[train]
            test_on = table[np.ix_(test, train)] if pairwise else table[test]
            scores.append(window_scores(clone(estimator).fit(fit_on, y[train]), test_on))
        aucs[position] = _mean_auc([y[test] for _, test in splits], scores)
    return aucs


def _trials(
    classifier: Any, candidates: Sequence[Parameters], X: Array, y: Array
) -> Iterator[tuple[int, Any, Array, bool]]:
    """Each candidate's position, its estimator, what that takes, and whether it is (n, n).

    Our KNN and kernel SVM take their matrix ready-made. Scaling and kernel widths then come from
    the whole training sample, as they will in the final fit.
    """
    made_for = distances_for = None
    matrix = X
    known: dict[str, Array] = {}
    order = sorted(range(len(candidates)), key=lambda i: matrix_keys(candidates[i]))
    for position in order:
        candidate = clone(classifier).set_params(**candidates[position])
        front, last = split_steps(candidate)
        if not only_scales(front) or type(last) not in (KernelSVM, KNNClassifier):
            yield position, candidate, X, False
            continue
        keys = matrix_keys(candidates[position])
        if keys[0] != distances_for:
            distances_for, known = keys[0], {}
        if keys != made_for:
            scaled = X
            for step in front:
                scaled = clone(step).fit_transform(scaled)
            made_for, matrix = keys, training_matrix(last, scaled, y, known)
        ready: Parameters = {"metric": "precomputed"}
        if isinstance(last, KernelSVM):  # A matrix has no columns to set limits on.
            ready = {"kernel": "precomputed", "familiar": None, "capped": None}
        yield position, last.set_params(**ready), matrix, True


def _mean_auc(labels: list[Array], scores: list[Array]) -> float:
    """The mean over the folds that hold both classes; if none does, the AUC of them all pooled."""
    folds = [fold for fold in zip(labels, scores, strict=True) if np.ptp(fold[0]) > 0]
    folds = folds or [(np.concatenate(labels), np.concatenate(scores))]
    return float(np.mean([roc_auc_score(*fold) for fold in folds]))
