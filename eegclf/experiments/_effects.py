"""Settings that could change nothing: refused when work starts, so that old files still open."""

from collections.abc import Callable, Iterator
from typing import Any

from eegclf.classifiers import CompactSVM, KernelSVM, KNNClassifier, LinearSVM, Perceptron
from eegclf.detector._model import Model, split_steps
from eegclf.detector._presets import preset
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment, split_into_arms
from eegclf.experiments._model_specs import ModelTable, expand_models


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


def refuse_idle_settings(experiment: Experiment) -> None:
    """Raise InputError for a setting that nothing in the experiment would use."""
    schemes = [arm.cv for arm in split_into_arms(experiment).values()]
    if experiment.patient_folds and not any(not cv or "cross-patient" in cv for cv in schemes):
        raise InputError(
            "patient_folds has no effect, since only the cross-patient scheme uses it. Remove it."
        )
    for entry in experiment.models:
        refuse_idle_parameters(entry)


def refuse_idle_parameters(entry: str | ModelTable | Model) -> None:
    """Raise InputError for a classifier's parameter that is unused at every point of its grids."""
    models = [model for model, _ in expand_models([entry], [0])]
    last = split_steps(models[0].classifier)[1]
    untouched = type(last)() if type(last) in _USED_IF else None
    if isinstance(entry, ModelTable) and entry.preset and not entry.classifier:
        untouched = split_steps(preset(entry.preset).classifier)[1]
    for name, (decider, is_used) in _USED_IF.get(type(last), {}).items():
        values, deciding = (list(_values(models, key)) for key in (name, decider))
        if any(v != getattr(untouched, name) for v in values) and not any(map(is_used, deciding)):
            raise InputError(
                f"{models[0].name.partition('[')[0]}: {name} has no effect with {decider} = "
                f"{deciding[0]!r}. Remove it, or change {decider}."
            )


def _values(models: list[Model], name: str) -> Iterator[Any]:
    """Each value that the last step's parameter takes, in tuning too."""
    for model in models:
        tuned = [values for key, values in model.grid.items() if key.split("__")[-1] == name]
        yield from tuned[0] if tuned else [getattr(split_steps(model.classifier)[1], name)]
