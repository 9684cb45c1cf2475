"""What a run gives a feature stage: the data's channels, at a rate that the stage can rely on."""

import inspect
from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from eegclf._core.messages import some
from eegclf.errors import InputError
from eegclf.features._table import STAGES


class HasStage(Protocol):
    """What windows need to know of a model."""

    @property
    def name(self) -> str: ...
    @property
    def features(self) -> Any: ...


def stage_sfreq(stage: Any, rates: Collection[float]) -> float | None:
    """The one rate in Hz at which a user's stage sees recordings of these `rates`: the lowest.

    None for eegclf's stages, which are defined in hertz and seconds and so take any rate.
    """
    return None if _takes_any_rate(stage) else float(min(rates))


def _takes_any_rate(stage: Any) -> bool:
    if isinstance(stage, Pipeline):
        return _takes_any_rate(stage.steps[0][1])
    if isinstance(stage, FeatureUnion):
        return all(_takes_any_rate(part) for _, part in stage.transformer_list)
    return type(stage) in STAGES.values()


def refuse_overridden(model: HasStage, pairs: Sequence[str], rates: Collection[float]) -> None:
    """Raise InputError if the stage has an `sfreq` or `ch_names` that the data's would replace."""
    one_rate = stage_sfreq(model.features, rates)
    used = sorted(set(rates)) if one_rate is None else [one_rate]
    parameters = model.features.get_params()
    for key, value in parameters.items():
        step, _, name = key.rpartition("__")
        owner = parameters[step] if step else model.features
        if name not in ("sfreq", "ch_names") or value is None or _is_default(owner, name, value):
            continue
        if name == "sfreq" and not np.array_equal([value], used):
            raise InputError(
                f"{model.name}: features.{key} is {value!r}, but the stage is given the data at "
                f"{some(f'{rate:g}' for rate in used)} Hz, so the setting would have no effect. "
                "Remove it."
            )
        if name == "ch_names" and not np.array_equal(value, pairs):
            raise InputError(
                f"{model.name}: features.{key} is {value!r}, but the stage is given the data's "
                f"{len(pairs)} channels ({some(pairs)}), so the setting would have no effect. It "
                "names the channels of an array, and does not choose among them. Remove it, "
                "and choose with `pairs=`."
            )


def _is_default(estimator: Any, name: str, value: object) -> bool:
    """Whether `value` is its class's own, and so nothing that the user set."""
    parameter = inspect.signature(type(estimator)).parameters.get(name)
    return parameter is not None and np.array_equal(np.asarray(value), parameter.default)
