"""An experiment's settings, checked before any work."""

import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
)

from eegclf._core.checks import unknown_name
from eegclf.datasets import CohortOptions
from eegclf.errors import InputError
from eegclf.evaluation import SCHEMES
from eegclf.experiments._toml import read_settings
from eegclf.experiments._variants import ModelTable, as_list, expand_models
from eegclf.features import SHORTEST_WINDOW_S
from eegclf.models import Model
from eegclf.models._corpus import SHORTEST_STEP_S
from eegclf.models._training import DEFAULTS, LARGEST_SEED, TrainingOptions
from eegclf.recordings import ReadOptions

TRANSFER = "transfer"


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _path(value: object) -> object:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError(f"should be a path; it is {value!r}")
    return value


def _unique(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _scheme(name: str) -> str:
    if name not in (*SCHEMES, TRANSFER):
        raise ValueError(unknown_name("scheme", name, [*SCHEMES, TRANSFER]))
    return name


def _model(value: object) -> str | ModelTable | Model:
    if isinstance(value, str | ModelTable | Model):
        return value
    if isinstance(value, Mapping):
        return ModelTable.model_validate(value)
    raise ValueError("should be a preset's name, or a table that describes a model")


_OneOrMore = BeforeValidator(as_list)
_Distinct = AfterValidator(_unique)
_Some = Field(min_length=1)
_Number = BeforeValidator(_not_a_flag)
_Paths = Annotated[list[Annotated[Path, BeforeValidator(_path)]], _OneOrMore]
_Real = Annotated[float, _Number, Field(allow_inf_nan=False)]
_NotNegative = Annotated[_Real, Field(ge=0)]
_Windows = list[Annotated[_Real, Field(ge=SHORTEST_WINDOW_S)]]
_Steps = list[Annotated[_Real, Field(ge=SHORTEST_STEP_S)]]
_Whole = Annotated[int, _Number]
_Seed = Annotated[_Whole, Field(ge=0, le=LARGEST_SEED)]
_Models = list[Annotated[str | ModelTable | Model, PlainValidator(_model)]]
_Schemes = list[Annotated[str, AfterValidator(_scheme)]]


class CohortTable(BaseModel):
    """One `[cohorts.NAME]` table of an experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: Annotated[_Paths, _Some]
    test_data: _Paths = []


class Experiment(BaseModel):
    """What to run: the keys of an experiment file, which the manual's experiments page lists.

    A key that takes a list also takes one value. `models` may also hold `Model` objects.

    Raises:
        InputError: naming every key that is wrong.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True
    )

    format_version: Literal[1] = 1
    out: Annotated[Path, BeforeValidator(_path)] | None = None

    data: _Paths = []
    test_data: _Paths = []
    cohorts: dict[Annotated[str, Field(pattern=r"^\w[\w-]*$")], CohortTable] = {}
    patients: Annotated[list[str], _OneOrMore] = []
    channels: Literal["bipolar", "as-is"] = "bipolar"
    rename: dict[str, str] = {}
    unit: str | None = None
    patient_pattern: str | None = None
    unlabelled: Literal["skip", "seizure-free"] = "skip"
    consensus: Literal["all", "majority", "any"] = "majority"
    seizure_pattern: str | None = None
    skip_bad: bool = False

    window: Annotated[_Windows, _OneOrMore, _Some, _Distinct] = [10.0]
    step: Annotated[_Steps, _OneOrMore, _Distinct] = []
    models: Annotated[_Models, _OneOrMore, _Some] = ["default"]
    cv: Annotated[_Schemes, _OneOrMore, _Distinct] = []
    patient_folds: Annotated[_Whole, Field(ge=2)] | None = None
    seeds: Annotated[list[_Seed], _OneOrMore, _Some, _Distinct] = [0]
    train_size: Annotated[_Whole, Field(ge=10)] = DEFAULTS.train_size
    false_alarms_per_day: _NotNegative | None = None
    calibration_hours: _NotNegative = DEFAULTS.calibration_hours
    smoothing: Annotated[_Whole, Field(ge=1)] = DEFAULTS.smoothing
    merge_gap: _NotNegative = DEFAULTS.merge_gap
    audit_leakage: bool = False

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError("\n".join(map(_explain, error.errors()))) from None
        self._check_data()
        training_options(self, seed=0)
        cohort_options(self)
        expand_models(self.models, self.seeds)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The experiment in a TOML file. Its paths are relative to that file."""
        settings = read_settings(Path(path))
        try:
            return anchored(cls(**settings), Path(path).parent)
        except InputError as error:
            lines = str(error).splitlines()
            raise InputError("\n".join(f"{path}: {line}" for line in lines)) from error

    def replace(self, /, **settings: Any) -> Self:
        """A copy with other values for some keys, checked afresh."""
        return type(self)(**dict(self) | settings)

    def _check_data(self) -> None:
        if self.cohorts and (self.data or self.test_data):
            raise InputError("cohorts: give `data` at the top or inside each cohort, not both.")
        tables: list[Experiment | CohortTable] = [*self.cohorts.values()] or [self]
        transfers = [bool(table.test_data) for table in tables]
        if TRANSFER in self.cv and not all(transfers):
            raise InputError("cv: the transfer scheme needs `test_data`, the cohort to test on.")
        if all(transfers) and self.cv not in ([], [TRANSFER]):
            raise InputError(
                "cv: with `test_data`, models are trained on `data` and tested on `test_data`. "
                "Remove `cv`, or remove `test_data` to cross-validate."
            )


_Settings = TypeVar("_Settings", bound=Experiment)


def anchored(experiment: _Settings, folder: Path) -> _Settings:
    """`experiment` with its relative paths made absolute, from `folder`."""

    def absolute(path: Path) -> Path:
        # Where `folder` is a link, `..` leads out of its target, as it does in a shell.
        return Path(os.path.normpath(folder.resolve() / path.expanduser()))

    def data_of(table: Experiment | CohortTable) -> dict[str, Any]:
        return {key: [*map(absolute, getattr(table, key))] for key in ("data", "test_data")}

    cohorts = {name: CohortTable(**data_of(table)) for name, table in experiment.cohorts.items()}
    out = None if experiment.out is None else absolute(experiment.out)
    return experiment.model_copy(update={**data_of(experiment), "cohorts": cohorts, "out": out})


def split_into_parts(experiment: Experiment) -> dict[str, Experiment]:
    """An experiment for each cohort, window length and step, by the name of its folder.

    The name is empty where there is nothing to tell apart.
    """
    cohorts: Mapping[str, Experiment | CohortTable] = experiment.cohorts or {"": experiment}
    steps: list[float | None] = [*experiment.step] or [None]
    parts = {}
    for (cohort, table), window, step in product(cohorts.items(), experiment.window, steps):
        names = [
            cohort,
            f"window-{window:g}" if len(experiment.window) > 1 else "",
            f"step-{step:g}" if len(steps) > 1 else "",
        ]
        own = {"data": table.data, "test_data": table.test_data, "cohorts": {}}
        timing = {"window": [window], "step": [step or window]}
        schemes = {"cv": [TRANSFER] if table.test_data else experiment.cv}
        parts["_".join(filter(None, names))] = experiment.model_copy(update=own | timing | schemes)
    return parts


def cohort_options(experiment: Experiment) -> CohortOptions:
    """How the data are to be read."""
    read = ReadOptions(channels=experiment.channels, rename=experiment.rename, unit=experiment.unit)
    return CohortOptions(
        read=read,
        patient_pattern=experiment.patient_pattern,
        unlabelled=experiment.unlabelled,
        consensus=experiment.consensus,
        seizure_pattern=experiment.seizure_pattern,
    )


def training_options(experiment: Experiment, seed: int) -> TrainingOptions:
    """How each fold is to be trained."""
    return TrainingOptions(
        train_size=experiment.train_size,
        seed=seed,
        false_alarms_per_day=experiment.false_alarms_per_day,
        calibration_hours=experiment.calibration_hours,
        smoothing=experiment.smoothing,
        merge_gap=experiment.merge_gap,
    )


def _explain(error: Any) -> str:
    """One of pydantic's findings as: the key, the cause, and the nearest valid name."""
    location = [part for part in error["loc"] if part != "[key]"]
    if error["type"] == "extra_forbidden":
        *location, name = location
        tables: dict[str, type[BaseModel]] = {"models": ModelTable, "cohorts": CohortTable}
        table = tables[location[0]] if location else None
        cause = unknown_name("key", name, (table or Experiment).model_fields)
        if table and name in Experiment.model_fields:
            cause = f"{name!r} is a key of the whole experiment. Move it above the first table."
    elif error["type"] == "literal_error" and isinstance(error["input"], str):
        choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        cause = unknown_name("value", error["input"], choices)
    elif error["type"] == "value_error":
        cause = str(error["ctx"]["error"]).removesuffix(".") + "."
    elif error["type"] == "missing":
        cause = "this key is required."
    else:
        cause = f"{error['msg'].removeprefix('Input ')}; it is {error['input']!r}."
    return f"{_key(location)}: {cause}" if location else cause


def _key(location: list[str | int]) -> str:
    """Lists count from 1, and only tables are worth pointing into."""
    while location and isinstance(location[-1], int) and location[0] != "models":
        location = location[:-1]
    steps = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(steps).removeprefix(".")
