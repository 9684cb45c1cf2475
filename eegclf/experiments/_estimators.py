"""Estimators from their description in an experiment file, and their parameters by short name."""

import inspect
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from eegclf._core.checks import unknown_name
from eegclf.errors import InputError
from eegclf.features import STAGES
from eegclf.models._steps import CLASSIFIER_STEPS

Description = str | dict[str, Any] | list[str | dict[str, Any]]
"""A type's name; a table of `type` and parameters; or a list of those, which makes a pipeline."""


def build_stage(description: Description) -> BaseEstimator:
    """The feature stage that `description` stands for."""
    return _build(description, STAGES)


def build_classifier(description: Description) -> BaseEstimator:
    """The classifier that `description` stands for."""
    return _build(description, CLASSIFIER_STEPS)


def check_parameters(estimator: BaseEstimator) -> None:
    """Raise InputError for a value that `estimator`, or a step in it, would refuse when fitted."""
    for part in [estimator, *estimator.get_params().values()]:
        if isinstance(part, BaseEstimator) and hasattr(part, "_check_settings"):
            part._check_settings()
        elif isinstance(part, BaseEstimator) and hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()
            except ValueError as error:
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
    valid = inspect.signature(kind).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in valid.values()):
        for key in parameters:
            if key not in valid:
                raise InputError(unknown_name(f"{name} parameter", key, valid))
    try:
        return kind(**{key: _value(value, types) for key, value in parameters.items()})
    except TypeError as error:
        raise InputError(f"{name} cannot be built: {error}.") from error


def _value(value: object, types: Mapping[str, type]) -> object:
    return _build(value, types) if isinstance(value, dict) and "type" in value else value


def _find_type(name: str, types: Mapping[str, type]) -> type:
    if name in types:
        return types[name]
    if "." not in name:
        raise InputError(f"{unknown_name('type', name, types)} Or give an import path.")
    module_name, _, attribute = name.rpartition(".")
    try:
        module = resolve_name(module_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be imported ({error}). Check the path, and install its package."
        ) from error
    kind = getattr(module, attribute, None)
    if not (isinstance(kind, type) and hasattr(kind, "get_params")):
        estimators = [key for key, item in vars(module).items() if hasattr(item, "get_params")]
        raise InputError(unknown_name(f"estimator in {module_name}:", attribute, estimators))
    return kind
