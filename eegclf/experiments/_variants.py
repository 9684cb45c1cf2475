"""The models of an experiment: presets or custom pairs, multiplied by their grids and seeds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sklearn.base import BaseEstimator, OutlierMixin, clone

from eegclf.errors import InputError
from eegclf.experiments._estimators import (
    Description,
    build_classifier,
    build_stage,
    check_parameters,
)
from eegclf.models import Model, preset
from eegclf.models._steps import split_steps
from eegclf.models._tuning import parameter_path, qualified_grid

_OF_FEATURES = "features."


def _with_dotted_keys(table: object) -> object:
    """TOML reads `features.rate = 32` as a nested table."""
    if not isinstance(table, Mapping) or not isinstance(table.get("features"), Mapping):
        return table
    nested = {_OF_FEATURES + key: value for key, value in table["features"].items()}
    return {key: value for key, value in table.items() if key != "features"} | nested


def as_list(value: object) -> object:
    """Where a key takes a list, one value will do."""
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


@dataclass(frozen=True)
class Variant:
    """A model with the seed of its training sample: one name in the results."""

    model: Model
    seed: int


def expand_models(
    entries: Sequence[str | ModelTable | Model], seeds: Sequence[int]
) -> list[Variant]:
    """A variant for each model, point of its grid and seed, named like `svm-rbf[C=10, seed=1]`."""
    variants = []
    for number, entry in enumerate(entries, 1):
        with _in_key(f"models[{number}]" if isinstance(entry, ModelTable) else None):
            for (model, point), seed in product(_grid_points(entry), seeds):
                shown = {**point, "seed": seed} if len(seeds) > 1 else point
                variants.append(Variant(replace(model, name=_name(model.name, shown)), seed))
    names = [variant.model.name for variant in variants]
    for name in names:
        if names.count(name) > 1:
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
    with _in_key("grid"):
        _require_untuned(base, entry.grid)
    for values in product(*entry.grid.values()):
        point = dict(zip(entry.grid, values, strict=True))
        with _in_key("grid" if point else None):
            yield _checked(_with_parameters(base, point)), point


def _base_model(table: ModelTable) -> Model:
    parts = {}
    if table.features is not None:
        with _in_key("features"):
            parts["features"] = build_stage(table.features)
    if table.classifier is not None:
        with _in_key("classifier"):
            parts["classifier"] = build_classifier(table.classifier)
    if table.preset is None:
        if len(parts) < 2 or not table.name:
            raise InputError("Give a `preset`, or else a `name`, `features` and a `classifier`.")
        return _custom(table.name, **parts)
    base = replace(preset(table.preset), name=table.name or table.preset)
    if not parts:
        return base
    return _custom(base.name, **{"features": base.features, "classifier": base.classifier, **parts})


def _custom(name: str, features: BaseEstimator, classifier: BaseEstimator) -> Model:
    description = " ".join(f"{features!r}, {classifier!r}".split())
    return Model(name, features, classifier, description=description)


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
    grid = {parameter_path(model.classifier, key): values for key, values in choices.items()}
    description = f"{model.description}; tuned in each fold: {', '.join(choices)}"
    return replace(_with_grid(model, grid), description=description)


def _with_grid(model: Model, choices: Mapping[str, Sequence[Any]]) -> Model:
    """With checked values to tune, under the names by which the tuning will answer."""
    grid = qualified_grid(model.classifier, choices)
    for path, values in grid.items():
        for value in values:
            check_parameters(clone(model.classifier).set_params(**{path: value}))
    return replace(model, grid=grid)


def _require_untuned(model: Model, keys: Iterable[str]) -> None:
    """Tuning would undo the grid's value, and leave equal models under different names."""
    for key in keys:
        if not key.startswith(_OF_FEATURES) and parameter_path(model.classifier, key) in model.grid:
            raise InputError(f"{key} is also in `tune`. Keep it in one of the two.")


def _checked(model: Model) -> Model:
    _require(model.features, ["transform"], "are not a transformer", "features")
    _require(model.classifier, ["decision_function", "predict_proba"], "gives no scores")
    if isinstance(last := split_steps(model.classifier)[1], OutlierMixin):
        raise InputError(
            f"{type(last).__name__} is an outlier detector: it ignores the labels, and its scores "
            "rise towards normal. Choose a classifier."
        )
    check_parameters(model.features)
    check_parameters(model.classifier)
    return model


def _require(part: BaseEstimator, methods: list[str], fault: str, role: str = "classifier") -> None:
    if not any(hasattr(part, method) for method in methods):
        raise InputError(
            f"The {role} {type(part).__name__} {fault}. Choose one with {' or '.join(methods)}."
        )


def _name(base: str, point: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in point.items())
    return f"{base}[{settings}]" if settings else base


@contextmanager
def _in_key(key: str | None) -> Iterator[None]:
    """Puts the key of the experiment file in front of an error's message."""
    try:
        yield
    except InputError as error:
        if key is None:
            raise
        raise InputError(f"{key}: {error}") from error
