"""A model as a paper's methods describe it, read from its parts and not from its name."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from eegclf._core.messages import listed
from eegclf.classifiers import KernelPart
from eegclf.classifiers._kernels import kernel_parts
from eegclf.detector._model import Model, split_steps
from eegclf.detector._steps import CLASSIFIER_STEPS
from eegclf.features import Waveform
from eegclf.features._ictal import MACHINE, SUMMARY
from eegclf.features._rhythm import N_RHYTHM
from eegclf.features._seizure import N_SUMMARY
from eegclf.features._table import STAGES

_TYPES = {kind: name for name, kind in (STAGES | CLASSIFIER_STEPS).items()}
_BANDS = "each channel's log power in the bands between {edges} Hz"
_PARTS = {
    "waveform": "each channel's waveform in µV, band-passed at {low}-{high} Hz and resampled to "
    "{rate} Hz",
    "symbols": "each channel as a SAX word of {rate} symbols a second, from {alphabet_size}",
    "band-energies": _BANDS,
    "band-trajectories": _BANDS + ", in frames of 1 s every 0.5 s",
    "stacked-energies": _BANDS + ", in {n_epochs} successive epochs of {epoch} s",
    "channel-features": "eegclf's spectral and time-domain features of each channel",
    "pooled-features": "the quantiles {quantiles} over channels of eegclf's spectral and "
    "time-domain features",
    "asymmetry": "left-right differences of eegclf's spectral and time-domain features",
    "seizure-features": f"{N_SUMMARY} features that summarise spectral shape, rhythm, asymmetry "
    "and amplitude over all channels, followed by a map of band power over the pairs",
    "rhythm-features": f"{N_RHYTHM} features that summarise a rhythm's strength, evolution and "
    "side over all channels, followed by a map of band power over the pairs",
    "ictal-features": f"{SUMMARY[1]} features that summarise level, spectral shape, rhythm and "
    "asymmetry over all channels, once steady lines were removed from each; the frequency of those "
    f"lines; {MACHINE[1] - MACHINE[0]} signs that a signal is no EEG; and a map of band power over "
    "the pairs",
    "standard-scaler": "standardisation",
    "knn": "a nearest-neighbour classifier with {n_neighbors}, the {metric} metric and "
    "{weights} weighting",
    "kernel-svm": "a support vector machine with {C} and {kernel}",
    "compact-svm": "a support vector machine with {C} and {kernel}, approximated on up to "
    "{n_centres} k-means centres",
    "linear-svm": "a linear support vector machine with {C}",
    "perceptron": "a perceptron of up to {max_epochs} epochs",
}
_SETTINGS = {
    "class_weight": "{} class weights",
    "radius": "a warping radius of {} time steps",
}
_CLAUSES = {
    "width": "the kernel's width was multiplied by {}",
    "threshold": "the decision threshold was {}",
    "rarity_shift": "the threshold was lowered by {} for each factor of 10, up to 100, by which "
    "seizure windows were outnumbered",
    "familiar": "a window was no seizure if many of {} lay far from the training windows",
    "capped": "a window was no seizure if any of {} exceeded 1, unless it did in the training "
    "seizures",
}
_NAMES = {
    "rbf": "RBF",
    "dtw": "DTW",
    "gak": "global alignment",
    "poly": "polynomial",
    "euclidean": "Euclidean",
}
_SYMBOLS = {"C": "C", "n_neighbors": "k"}
_WITHOUT_EFFECT = ("sfreq", "ch_names", "verbose", "n_jobs")


def model_in_words(model: Model) -> str:
    """Sentences that follow "The model used"."""
    front, last = split_steps(model.classifier)
    tuned = {path.rpartition("__")[2]: values for path, values in model.grid.items()}
    name, clauses = _name_and_clauses(last, tuned)
    text = f"{_part(model.features)}. Its classifier was {name}"
    text += f", after {' followed by '.join(_part(step, tuned) for step in front)}" if front else ""
    choices = [f"{key} from {listed(map(_value, values), 'or')}" for key, values in tuned.items()]
    clauses += [f"each fold chose {', and '.join(choices)}"] if choices else []
    return ". ".join([text, *(clause[0].upper() + clause[1:] for clause in clauses)])


def _part(part: Any, tuned: Collection[str] = ()) -> str:
    return _with_settings(*_name_and_clauses(part, tuned))


def _name_and_clauses(part: Any, tuned: Collection[str]) -> tuple[str, list[str]]:
    """A stage or a step, with each setting that its words name or that is not the default.

    The clauses hold what is too long to go into the name. Each can be a sentence.
    """
    if isinstance(part, Pipeline):
        return " followed by ".join(_part(step) for _, step in part.steps), []
    if not hasattr(part, "get_params"):
        return _value(part), []
    settings = part.get_params(deep=False)
    values = {key: _value(value) for key, value in settings.items()}
    values |= dict.fromkeys(tuned, "tuned")
    left = [key for key in _changed(part, settings) if key not in tuned]
    if (words := _PARTS.get(_TYPES.get(type(part), ""))) is None:
        return _with_settings(_path(type(part)), [f"{key} = {values[key]}" for key in left]), []
    if isinstance(part, Waveform):
        values["high"] = _value(part._upper_edge())
    for key in ("familiar", "capped"):
        if settings.get(key):
            values[key] = _columns(slice(*settings[key]))
    if "edges" in settings:
        values["edges"] = listed(f"{edge:.3g}" for edge in part.edges)
    clauses: list[str] = []
    if "{kernel}" in words and "kernel" not in tuned:
        values["kernel"], *clauses = _kernels(part, tuned)
    for key, symbol in _SYMBOLS.items():
        values[key] = f"a tuned {symbol}" if key in tuned else f"{symbol} = {values.get(key)}"
    name = words.format_map({key: _NAMES.get(value, value) for key, value in values.items()})
    clauses += [clause.format(values[key]) for key, clause in _CLAUSES.items() if key in left]
    left = [key for key in left if f"{{{key}}}" not in words and key not in _CLAUSES]
    short = [_SETTINGS.get(key, f"{key} = {{}}").format(values[key]) for key in left]
    return _with_settings(name, short), clauses


def _with_settings(name: str, settings: list[str]) -> str:
    return f"{name} ({'; '.join(settings)})" if settings else name


def _kernels(svm: Any, tuned: Collection[str]) -> Iterator[str]:
    """The kernel's name, then clauses. One given by its name has its settings in the `svm`."""
    named = isinstance(svm.kernel, str) or callable(svm.kernel)
    parts = [svm] if named else kernel_parts(svm.kernel)
    texts = []
    for part in parts:
        name = _value(part.kernel)
        text = f"the {_NAMES.get(name, name)} kernel"
        text += f" of degree {part.degree}" if name == "poly" and "degree" not in tuned else ""
        if not named:
            text += _of_part(part, weighted=len(parts) > 1)
        texts.append(text)
    if texts[1:]:
        yield f"a sum of {len(texts)} kernels"
    yield f"{'the sum was of ' * bool(texts[1:])}{listed(texts)}"
    defaulted = [part.kernel for part in parts if part.gamma == "median" and "gamma" not in tuned]
    if defaulted and all(kernel in ("rbf", "dtw") for kernel in defaulted):
        unless = "unless given, " * (len(defaulted) < len(parts))
        yield f"{unless}gamma was 1 over the median squared distance between training windows"


def _of_part(part: KernelPart, *, weighted: bool) -> str:
    text = f" on {'standardised ' * part.standardize}{_columns(part.span)}"
    settings = [
        f"{key} = {_value(getattr(part, key))}"
        for key in ("gamma", "coef0", "radius", "channels")
        if getattr(part, key) != getattr(KernelPart, key)
    ]
    return _with_settings(text, [f"weight {part.weight:.2g}"] * weighted + settings)


def _columns(span: slice) -> str:
    """Counted from 1."""
    if (first := (span.start or 0) + 1) == span.stop:
        return f"feature {first}"
    return f"features {first} {f'to {span.stop}' if span.stop else 'onwards'}"


def _changed(part: Any, settings: Mapping[str, Any]) -> Iterator[str]:
    """Networks pass most of their parameters on to a base class, which has the defaults."""
    defaults = {
        name: parameter.default
        for base in type(part).__mro__[::-1]
        if inspect.isfunction(init := vars(base).get("__init__"))
        for name, parameter in inspect.signature(init).parameters.items()
    }
    for key, value in settings.items():
        if key in defaults:
            if key not in _WITHOUT_EFFECT and _value(value) != _value(defaults[key]):
                yield key
        elif "__" in key:  # Such as module__n_outputs.
            yield key


def _path(named: Any) -> str:
    public = (name for name in named.__module__.split(".") if not name.startswith("_"))
    return ".".join([*public, named.__name__])


def _value(value: Any) -> str:
    if hasattr(value, "__name__"):
        return _path(value) if getattr(value, "__module__", None) else str(value.__name__)
    if hasattr(value, "get_params"):
        return _part(value)
    if isinstance(value, list | tuple):
        return ", ".join(map(_value, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_value(one)}" for key, one in value.items())
    if isinstance(value, float):
        return f"{value:g}"
    # The text of any other object may hold its address in memory.
    plain = any("__repr__" in vars(base) for base in type(value).__mro__[:-1])
    return str(value) if plain else _path(type(value))
