"""The models of an experiment: presets or custom pairs, multiplied by their grids and seeds."""

import inspect
import math
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.pipeline import make_pipeline

from eegclf._core.checks import unknown_name
from eegclf._core.modules import make_importable
from eegclf.detector._model import Model, is_network, split_steps
from eegclf.detector._presets import preset
from eegclf.detector._steps import CLASSIFIER_STEPS
from eegclf.errors import InputError
from eegclf.features._table import STAGES
from eegclf.training._tuning import MOST_CANDIDATES, parameter_path, qualified_grid

Description = str | dict[str, Any] | list[str | dict[str, Any]]
"""A type's name; a table of `type` and parameters; or a list of those, which makes a pipeline."""

_OF_FEATURES = "features."
_NETWORK_PARTS = ("module", "criterion", "optimizer")  # Classes, which TOML gives as import paths.
_MOST_MODELS = 1000


def _with_dotted_keys(table: object) -> object:
    """TOML reads `features.rate = 32` as a nested table."""
    if not isinstance(table, Mapping) or not isinstance(table.get("features"), Mapping):
        return table
    nested = {_OF_FEATURES + key: value for key, value in table["features"].items()}
    return {key: value for key, value in table.items() if key != "features"} | nested


def as_list(value: object) -> object:
    """Where a key takes a list, one value will do."""
    if isinstance(value, range) and value[MOST_CANDIDATES:]:
        raise ValueError(f"should hold at most {MOST_CANDIDATES:,} values")
    return list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]


_Dotted = BeforeValidator(_with_dotted_keys)
_Values = Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]
Choices = Annotated[dict[str, _Values], _Dotted]


class ModelTable(BaseModel):
    """One `[[models]]` table of an experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str | None = None
    preset: str | None = None
    features: Description | None = None
    classifier: Description | None = None
    set: Annotated[dict[str, Any], _Dotted] = {}
    grid: Choices = {}
    tune: Choices = {}
    modules: Path | None = None


def check_size(entries: Sequence[str | ModelTable | Model], seeds: int, arms: int) -> None:
    """Raise InputError for a study past the limits, which is counted without expanding it."""
    models = fits = 0
    for entry in entries:
        points = _combinations(entry.grid) if isinstance(entry, ModelTable) else 1
        tuned = entry.tune if isinstance(entry, ModelTable) else getattr(entry, "grid", {})
        models += points * seeds * arms
        fits += points * seeds * arms * _combinations(tuned)
    factors = "models x grid x seeds x cohorts x pairs x windows x steps x sizes"
    for size, most, what in (
        (models, _MOST_MODELS, f"models ({factors})"),
        (fits, MOST_CANDIDATES, f"settings to try ({factors} x tune)"),
    ):
        if size > most:
            raise InputError(
                f"The experiment has {size:,} {what}, and the limit is {most:,}. Give fewer "
                "values, or split it into several experiments."
            )


def _combinations(choices: Mapping[str, object]) -> int:
    return math.prod(len(values) for values in choices.values() if isinstance(values, Sized))


def expand_models(
    entries: Sequence[str | ModelTable | Model], seeds: Sequence[int]
) -> list[tuple[Model, int]]:
    """Each model at each point of its grid, with each seed, named like `svm-rbf[C=10, seed=1]`."""
    variants = []
    for number, entry in enumerate(entries, 1):
        with _in_key(f"models[{number}]" if isinstance(entry, ModelTable) else None):
            for (model, point), seed in product(_grid_points(entry), seeds):
                shown = {**point, "seed": seed} if len(seeds) > 1 else point
                settings = ", ".join(f"{key}={value}" for key, value in shown.items())
                name = f"{model.name}[{settings}]" if settings else model.name
                variants.append((replace(model, name=name), seed))
    for name, uses in Counter(model.name for model, _ in variants).items():
        if uses > 1:
            raise InputError(f"Two models are named {name!r}. Drop one, or give it another name.")
    return variants


def _grid_points(entry: str | ModelTable | Model) -> Iterator[tuple[Model, dict[str, Any]]]:
    if not isinstance(entry, ModelTable):
        model = preset(entry) if isinstance(entry, str) else entry
        yield _with_grid(_checked(model), model.grid), {}
        return
    base = _base_model(entry)
    with _in_key("set"):
        base = _with_parameters(base, entry.set)
    with _in_key("tune"):
        base = _with_tuning(base, entry.tune)
    _require_effect(base, entry)
    for values in product(*entry.grid.values()):
        point = dict(zip(entry.grid, values, strict=True))
        with _in_key("grid" if point else None):
            yield _checked(_with_parameters(base, point)), point


def _base_model(table: ModelTable) -> Model:
    parts = {}
    for name in import_paths([table.features, table.classifier]) if table.modules else ():
        make_importable(name, filter(None, [table.modules]))
    if table.features is not None:
        with _in_key("features"):
            parts["features"] = _build(table.features, STAGES)
    if table.classifier is not None:
        with _in_key("classifier"):
            parts["classifier"] = _build(table.classifier, CLASSIFIER_STEPS)
    if table.preset is None:
        if len(parts) < 2 or not table.name:
            raise InputError("Give a `preset`, or else a `name`, `features` and a `classifier`.")
        description = f"{_in_words(table.features)} features, {_in_words(table.classifier)}"
        return Model(table.name, parts["features"], parts["classifier"], description=description)
    base = replace(preset(table.preset), name=table.name or table.preset)
    if not parts:
        return base
    changes = (f"{key} replaced by {_in_words(getattr(table, key))}" for key in parts)
    description = "; ".join([base.description, *changes])
    return replace(base, **parts, any_pairs=False, description=description)


def import_paths(description: object) -> list[str]:
    """The import paths in a description, and in those inside it."""
    if isinstance(description, list):
        return [path for step in description for path in import_paths(step)]
    if isinstance(description, dict):
        inner = [value for value in description.values() if isinstance(value, dict)]
        return import_paths([*map(description.get, ("type", *_NETWORK_PARTS)), *inner])
    return [description] if isinstance(description, str) and "." in description else []


def _in_words(description: object) -> str:
    """Such as "standard-scaler followed by sklearn.svm.SVC (C = 3)"."""
    if isinstance(description, list):
        return " followed by ".join(map(_in_words, description))
    if not isinstance(description, dict) or "type" not in description:
        return str(description)
    settings = ", ".join(
        f"{key} = {_in_words(value) if isinstance(value, dict) else value}"
        for key, value in description.items()
        if key != "type"
    )
    return f"{description['type']} ({settings})" if settings else str(description["type"])


def _with_parameters(model: Model, settings: Mapping[str, Any]) -> Model:
    features, classifier = clone(model.features), clone(model.classifier)
    for key, value in settings.items():
        target = features if key.startswith(_OF_FEATURES) else classifier
        target.set_params(**{parameter_path(target, key.removeprefix(_OF_FEATURES)): value})
    changes = "".join(f"; {key} = {value}" for key, value in settings.items())
    description = model.description + changes
    return replace(model, features=features, classifier=classifier, description=description)


def _with_tuning(model: Model, choices: Choices) -> Model:
    if not choices:
        return model
    for key in choices:
        if key.startswith(_OF_FEATURES):
            raise InputError(f"Only the classifier can be tuned. Put {key} into `grid`.")
    listed = (f"{key} among {' / '.join(map(str, values))}" for key, values in choices.items())
    description = f"{model.description}; tuned in each fold: {', '.join(listed)}"
    return replace(_with_grid(model, choices), description=description)


def _with_grid(model: Model, choices: Mapping[str, Sequence[Any]]) -> Model:
    """`model` with checked values to tune, under their parameters' full names."""
    grid = qualified_grid(model.classifier, choices)
    for path, values in grid.items():
        for value in values:
            _check_parameters(clone(model.classifier).set_params(**{path: value}))
    return replace(model, grid=grid)


def _require_effect(model: Model, table: ModelTable) -> None:
    """Refuse a value that `grid` or tuning replaces, since the report would show it."""

    def path(key: str) -> str:
        if key.startswith(_OF_FEATURES):
            return _OF_FEATURES + parameter_path(model.features, key.removeprefix(_OF_FEATURES))
        return parameter_path(model.classifier, key)

    with _in_key("grid"):
        varied = {path(key): values for key, values in table.grid.items()}
        # Tuning would undo the grid's value, and leave equal models under different names.
        if tuned := [key for key in table.grid if path(key) in model.grid]:
            raise InputError(f"{tuned[0]} is also in `tune`. Keep it in one of the two.")
    for key, value in table.set.items():
        if any(other != value for other in varied.get(path(key), ())):
            raise InputError(f"set: {key} is also in `grid`, which replaces it. Keep it in one.")
        # Among the tuned values it does have an effect: it wins a tie.
        if value not in model.grid.get(path(key), [value]):
            raise InputError(f"set: {key} is also in `tune`, which replaces it. Keep it in one.")


def _checked(model: Model) -> Model:
    _require(model.features, ["transform"], "are not a transformer", "features")
    _require(model.classifier, ["decision_function", "predict_proba"], "gives no scores")
    if isinstance(last := split_steps(model.classifier)[1], OutlierMixin):
        raise InputError(
            f"{type(last).__name__} is an outlier detector: it ignores the labels, and its scores "
            "rise towards normal. Choose a classifier."
        )
    _check_parameters(model.features)
    _check_parameters(model.classifier)
    return model


def _check_parameters(estimator: BaseEstimator) -> None:
    """Raise InputError for a value that `estimator`, or a step in it, would refuse when fitted."""
    for part in [estimator, *estimator.get_params().values()]:
        if isinstance(part, BaseEstimator) and hasattr(part, "_check_settings"):
            part._check_settings()
        elif isinstance(part, BaseEstimator) and type(part).__module__.startswith("sklearn."):
            try:
                clone(part).fit(np.empty((0, 0)), np.empty(0))
            except Exception as error:
                # scikit-learn checks parameters before data, and only that error has both types.
                if isinstance(error, ValueError) and isinstance(error, TypeError):
                    raise InputError(str(error)) from error


def _build(description: Description, types: Mapping[str, type]) -> BaseEstimator:
    if isinstance(description, list):
        if not description:
            raise InputError("The list of steps is empty. Give at least one.")
        return make_pipeline(*(_build(step, types) for step in description))
    parameters = {"type": description} if isinstance(description, str) else dict(description)
    name = parameters.pop("type", None)
    if not isinstance(name, str):
        raise InputError(f"`type` is missing. Give an import path or one of: {', '.join(types)}.")
    kind = _find_type(name, types)
    if is_network(kind):
        parameters = _network_parameters(parameters)
    valid = inspect.signature(kind).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in valid.values()):
        for key in parameters:
            if key not in valid:
                raise InputError(unknown_name(f"{name} parameter", key, valid))
    try:
        inner = {k: v for k, v in parameters.items() if isinstance(v, dict) and "type" in v}
        built = kind(**parameters | {key: _build(value, types) for key, value in inner.items()})
    except TypeError as error:
        raise InputError(f"{name} cannot be built: {error}.") from error
    try:
        return clone(built)
    except (AttributeError, RuntimeError) as error:
        raise InputError(
            f"{name} cannot be copied for each fold ({error}). Its __init__ must keep each "
            "parameter unchanged, in an attribute of the same name."
        ) from error


def _network_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """With the classes that import paths name, and without skorch's table of epochs."""
    classes = {}
    for key in _NETWORK_PARTS:
        if isinstance(value := parameters.get(key), dict):
            raise InputError(f"{key}: give its import path, and its settings as {key}__NAME.")
        if isinstance(value, str) and "." in value:
            classes[key] = _find_type(value, {}, having="state_dict")
        elif isinstance(value, str) and key != "module":  # braindecode knows its modules by name.
            raise InputError(f"{key}: {value!r} is no import path, such as torch.optim.Adam.")
    return {"verbose": 0} | parameters | classes


def _find_type(name: str, types: Mapping[str, type], having: str = "get_params") -> type:
    if name in types:
        return types[name]
    if "." not in name:
        raise InputError(f"{unknown_name('type', name, types)} Or give an import path.")
    module_name, _, attribute = name.rpartition(".")
    try:
        module = resolve_name(module_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be imported ({error}). Check the path, and install its package or "
            "put its module beside the experiment file."
        ) from error
    except Exception as error:  # The user's own module has a fault.
        [*_, place] = traceback.extract_tb(error.__traceback__)
        where = (
            "" if isinstance(error, SyntaxError) else f" ({place.filename}, line {place.lineno})"
        )
        raise InputError(
            f"{name} cannot be imported: {type(error).__name__}: {error}{where}. Mend its module."
        ) from error
    kind = getattr(module, attribute, None)
    if not (isinstance(kind, type) and hasattr(kind, having)):
        estimators = [key for key, item in vars(module).items() if hasattr(item, having)]
        raise InputError(unknown_name(f"estimator in {module_name}:", attribute, estimators))
    return kind


def _require(part: BaseEstimator, methods: list[str], fault: str, role: str = "classifier") -> None:
    if not any(hasattr(part, method) for method in methods):
        raise InputError(
            f"The {role} {type(part).__name__} {fault}. Choose one with {' or '.join(methods)}."
        )


@contextmanager
def _in_key(key: str | None) -> Iterator[None]:
    """Puts the key of the experiment file in front of an error's message."""
    try:
        yield
    except InputError as error:
        if key is None:
            raise
        raise InputError(f"{key}: {error}") from error
