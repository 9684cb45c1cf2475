"""Features that are series, (n, n_series, n_frames), in the shape that a classifier takes."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from eegclf.classifiers._table import CLASSIFIERS

Layout = Literal["ours", "time-last", "time-first", "network", "rows", "unknown"]
Step = tuple[str, Any]

# Tags say nothing of the order of axes, and pyRiemann's and MNE's not even that there are three.
_LIBRARIES: dict[str, Layout] = {
    "tslearn": "time-first",
    "pyriemann": "time-last",
    "mne": "time-last",
    "aeon": "time-last",
    "sktime": "time-last",
    "skorch": "network",  # And so braindecode. They take float32, as our stages give it.
}
# These hand their input on to their `estimator` as it is.
_WRAPPERS = ("sklearn.model_selection.", "sklearn.calibration")


class _Adapter(TransformerMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """There is nothing to learn."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Flatten(_Adapter):
    """Series as the vectors that scikit-learn's estimators take."""

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        """(n, n_series * n_frames)."""
        return X.reshape(len(X), -1)


class Series(_Adapter):
    """Series for another library: in float64, and with the last two axes swapped if `swap`."""

    def __init__(self, swap: bool = False) -> None:
        self.swap = swap

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        """(n, n_series, n_frames) or (n, n_frames, n_series). Vectors keep their shape."""
        return np.ascontiguousarray(X.swapaxes(1, -1) if self.swap else X, dtype=np.float64)


def for_series(classifier: Any) -> Any:
    """`classifier` behind the adapter that it needs, if any. Its steps keep their names."""
    adapter, adapted = split_adapter(classifier)
    if adapter is None:
        return classifier
    name = "flatten" if isinstance(adapter, Flatten) else "series"
    return Pipeline([(name, adapter), *steps_of(adapted)])


def split_adapter(classifier: Any) -> tuple[Flatten | Series | None, Any]:
    """The adapter for its first step, and `classifier` with those that later steps need."""
    first = _layout(classifier)
    if first in ("ours", "network"):
        return None, classifier
    if first in ("rows", "unknown"):
        return Flatten(), classifier
    adapter = Series(swap=first == "time-first")
    if not isinstance(classifier, Pipeline):
        return adapter, classifier
    steps: list[Step] = []
    swapped = adapter.swap
    for at, (name, step) in enumerate(classifier.steps):
        layout = _layout(step)
        if layout == "rows":
            steps += [(f"flatten-{at}", Flatten()), *classifier.steps[at:]]
            break
        if layout != "unknown" and swapped != (layout == "time-first"):
            steps.append((f"series-{at}", Series(swap=True)))
            swapped = not swapped
        if layout == "network":
            steps.append((f"float32-{at}", FunctionTransformer(np.float32)))
        steps.append((name, step))
    return adapter, Pipeline(steps)


def steps_of(classifier: Any) -> list[Step]:
    """A pipeline's named steps, or else the classifier as the only one."""
    return list(getattr(classifier, "steps", [("classifier", classifier)]))


def _layout(estimator: Any) -> Layout:
    """How an estimator, or the first step of a pipeline, wants its input."""
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return _layout(next(steps, None))
    if isinstance(estimator, tuple(CLASSIFIERS.values())):
        return "ours"
    module = type(estimator).__module__
    if module.startswith(_WRAPPERS):
        inner = _layout(estimator.estimator)
        if inner in ("time-first", "time-last", "network"):
            return inner
    for base in type(estimator).__mro__:
        if layout := _LIBRARIES.get(base.__module__.partition(".")[0]):
            return layout
    if isinstance(estimator, FunctionTransformer) or not isinstance(estimator, BaseEstimator):
        return "unknown"
    if module.startswith("sklearn."):
        return "rows"
    return "time-last" if get_tags(estimator).input_tags.three_d_array else "unknown"
