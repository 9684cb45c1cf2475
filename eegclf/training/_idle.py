"""A classifier's parameters that its other settings leave unused."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from eegclf.classifiers import CompactSVM, KernelSVM, KNNClassifier, LinearSVM, Perceptron
from eegclf.detector._model import Model, split_steps
from eegclf.errors import InputError


def _kernels(*names: str) -> tuple[str, Callable[[Any], bool]]:
    return "kernel", lambda kernel: kernel in names


_DTW = ("metric", lambda metric: metric == "dtw")
_WIDTH = ("kernel", lambda kernel: kernel not in ("linear", "precomputed") and not callable(kernel))
_OF_KERNELS = {
    "gamma": _WIDTH,
    "width": _WIDTH,
    "degree": _kernels("poly"),
    "coef0": _kernels("poly", "sigmoid"),
}
# For each setting, the one that decides whether it is used, and the test on that one's value.
_USED_IF: dict[type, dict[str, tuple[str, Callable[[Any], bool]]]] = {
    KNNClassifier: {
        "radius": _DTW,
        "channels": _DTW,
        "bandwidth": ("weights", lambda weights: weights == "kernel"),
        "kernel": ("metric", lambda metric: metric == "kernel"),
    },
    KernelSVM: {**_OF_KERNELS, "radius": _kernels("dtw"), "channels": _kernels("dtw")},
    CompactSVM: _OF_KERNELS,
    LinearSVM: {
        "C": ("method", lambda method: method != "hard"),
        "tol": ("method", lambda method: method != "gradient"),
        "max_epochs": ("method", lambda method: method == "gradient"),
    },
    Perceptron: {"random_state": ("shuffle", bool)},
}


def refuse_idle_parameters(models: Sequence[Model], base: Model | None = None) -> None:
    """Raise InputError for a parameter that none of a model's variants uses, in tuning either.

    One is let pass if it has its default, or its value in the `base` that they were made from.
    """
    kind = type(split_steps(models[0].classifier)[1])
    for name, (decider, is_used) in _USED_IF.get(kind, {}).items():
        untouched = getattr(split_steps(base.classifier)[1] if base else kind(), name)
        values, deciding = (list(_values(models, key)) for key in (name, decider))
        if any(value != untouched for value in values) and not any(map(is_used, deciding)):
            raise InputError(
                f"{models[0].name}: {name} has no effect with {decider} = {deciding[0]!r}. "
                f"Remove it, or change {decider}."
            )


def _values(models: Sequence[Model], name: str) -> Iterator[Any]:
    """Each value that the last step's parameter takes, in tuning too."""
    for model in models:
        tuned = [values for key, values in model.grid.items() if key.split("__")[-1] == name]
        yield from tuned[0] if tuned else [getattr(split_steps(model.classifier)[1], name)]
