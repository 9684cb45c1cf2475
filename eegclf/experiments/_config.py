"""An experiment's settings, checked before any work, and the arms that they multiply to."""

import math
import os
import re
import zlib
from collections.abc import Mapping, Sequence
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
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike, system_path
from eegclf._core.messages import printable
from eegclf._core.settings import Whole
from eegclf.corpus._cohort_windows import WindowLength, WindowStep
from eegclf.datasets import CohortOptions
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.evaluation._splitters import SCHEMES
from eegclf.experiments._file import read_experiment
from eegclf.experiments._model_specs import (
    ModelTable,
    as_list,
    check_size,
    expand_models,
)
from eegclf.experiments._own_code import require_trust
from eegclf.experiments._tasks import TaskName
from eegclf.recordings._montage import checked_pairs, names_several_pairs
from eegclf.results._io import (
    options_in,
)
from eegclf.results._results import TRANSFER
from eegclf.training._multiclass import Multiclass
from eegclf.training._training import FitSettings, Seed, TrainingSettings, TrainSize


def _path(value: object) -> object:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError(f"should be a path; it is {value!r}")
    return system_path(value) if isinstance(value, str) else value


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


def _multiclass(value: object) -> object:
    spellings = {"one-versus-one": "ovo", "one-versus-all": "ovr", "ova": "ovr"}
    return spellings.get(value, value) if isinstance(value, str) else value


_OneOrMore = BeforeValidator(as_list)
_Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
_Some = Field(min_length=1)
_Paths = Annotated[list[Annotated[Path, BeforeValidator(_path)]], _OneOrMore]
_Models = list[Annotated[str | ModelTable | Model, PlainValidator(_model)]]
_SIZES = TypeAdapter[list[int]](Annotated[list[TrainSize], _OneOrMore, _Some, _Distinct])
_Schemes = list[Annotated[str, AfterValidator(_scheme)]]


def _sizes(value: object) -> int | list[int]:
    """A single size is a number, as `train` takes it. Several are a list, and make a study."""
    sizes = _SIZES.validate_python(value)
    return sizes if len(sizes) > 1 else sizes[0]


class CohortTable(BaseModel):
    """One `[cohorts.NAME]` table of an experiment file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: Annotated[_Paths, _Some]
    test_data: _Paths = []


class Experiment(TrainingSettings):
    """What to run. The parameters are the keys of an experiment file.

    Where one takes a list, a single value will do. An `InputError` names all that are wrong.

    Parameters
    ----------
    data : list of paths
        Recordings, label tables or folders, which make one cohort.
    test_data : list of paths, default=[]
        Train on `data` and test on this, in place of a cross-validation.
    cohorts : dict, default={}
        Several cohorts by name, each a dict with its own `data` and perhaps `test_data`.
    out : path, default=None
        The result folder. Without one, nothing is kept and there is no report.
    patients : list of str, default=[]
        Use only these patients. By default, all.
    channels, rename, unit, encoding
        How recordings are read; see `ReadOptions`.
    patient_pattern, patient_by, unlabelled, consensus, seizure_pattern
        How folders and labels are read; see `CohortOptions`.
    skip_bad : bool, default=False
        Go on without the files that cannot be used.
    pairs : list, default=[]
        Use only these pairs, such as "F7-T7,T7-P7" or "temporal"; see `ReadOptions`. A list of
        single pairs is one choice too. Several choices, in which "all" may be one, make a study.
    task : {"seizure", "phase", "type"}, default="seizure"
        Tell seizure from normal windows; normal, pre-seizure, seizure and post-seizure ones; or
        normal ones and each type of seizure in the labels. The last two raise no alarms.
    multiclass : {"ovo", "ovr"}, default="ovo"
        For those two: one-versus-one, or one-versus-all ("ova" will do too).
    window : list of float, default=[10.0]
        The length of a window in seconds: at least 1, and to train a detector at most 600.
    step : list of float, default=[]
        Seconds from one window's start to the next. By default, the window's length.
    models : list, default=["default"]
        Presets' names, `Model` objects, or dicts like the `[[models]]` tables of a file.
    cv : list of {"within-patient", "cross-patient", "forward"}, default=[]
        The schemes. By default, the first two.
    patient_folds : int, default=None
        The number of folds under "cross-patient". None gives each patient one.
    seeds : list of int, default=[0]
        Of the training sample and of any unset `random_state`. Several give a model each.
    train_size : int or list of int, default=4000
        The most windows that a classifier is fitted on. Several give a learning curve.
    best_pairs, false_alarms_per_day, calibration_hours, smoothing, merge_gap, background
        How each fold is trained; see `train`.
    audit_leakage : bool, default=False
        Also score folds of shuffled windows, to show what they would claim.
    by : list of str, default=[]
        Also summarise the subgroups of these columns of the label table or participants.tsv, or
        of a seizure's "type" or "length". "age:18,65" sets the edges of bands.
    format_version : int, default=1
        The version of the file's format, 1 to 3. It is checked, and then not kept.

    Examples
    --------
    >>> Experiment(data="eeg", models=["svm-rbf", "knn-dtw"], window=5).window
    [5.0]
    """

    # Every version means the same by a key, so two experiments never differ by their version.
    format_version: Annotated[Literal[1, 2, 3], AfterValidator(lambda _: 1)] = 1
    out: Annotated[Path, BeforeValidator(_path)] | None = None

    data: _Paths = []
    test_data: _Paths = []
    cohorts: dict[Annotated[str, Field(pattern=r"^\w[\w-]*$")], CohortTable] = {}
    patients: Annotated[list[str], _OneOrMore] = []
    channels: Literal["bipolar", "as-is"] = "bipolar"
    rename: dict[str, str] = {}
    unit: str | None = None
    encoding: str | None = None
    patient_pattern: str | None = None
    patient_by: Literal["auto", "names", "headers", "file", "data"] = "auto"
    unlabelled: Literal["skip", "seizure-free"] = "skip"
    consensus: Literal["all", "majority", "any"] = "majority"
    seizure_pattern: str | None = None
    skip_bad: bool = False

    pairs: list[list[str]] = []
    task: TaskName = "seizure"
    multiclass: Annotated[Multiclass, BeforeValidator(_multiclass)] = "ovo"
    train_size: Annotated[int | list[int], PlainValidator(_sizes)] = 4000  # type: ignore[assignment]
    window: Annotated[list[WindowLength], _OneOrMore, _Some, _Distinct] = [10.0]
    step: Annotated[list[WindowStep], _OneOrMore, _Distinct] = []
    models: Annotated[_Models, _OneOrMore, _Some] = ["default"]
    cv: Annotated[_Schemes, _OneOrMore, _Distinct] = []
    patient_folds: Annotated[Whole, Field(ge=2)] | None = None
    seeds: Annotated[list[Seed], _OneOrMore, _Some, _Distinct] = [0]
    audit_leakage: bool = False
    by: Annotated[list[Annotated[str, _Some]], _OneOrMore, _Distinct] = []

    def __init__(self, /, **settings: Any) -> None:
        super().__init__(**settings)
        self._check_data()
        if self.task != "seizure":
            refuse_alarm_settings(self)
        elif self.multiclass != "ovo" and (self.data or self.cohorts):
            raise InputError("multiclass: two classes need none. Remove it, or give a `task`.")
        cohort_options(self)
        check_size(self.models, len(self.seeds), math.prod(map(len, _axes(self).values())))
        expand_models(self.models, self.seeds)

    @field_validator("pairs", mode="before")
    @classmethod
    def _read_pairs(cls, value: Any, info: ValidationInfo) -> list[list[str]]:
        """Each choice of pairs in one spelling."""
        items = list(value) if isinstance(value, list | tuple) else [value]
        single = [isinstance(item, str) and not names_several_pairs(item) for item in items]
        bipolar = info.data.get("channels", "bipolar") == "bipolar"
        choices = [items] if items and all(single) else items
        checked = dict.fromkeys(checked_pairs(choice, bipolar=bipolar) for choice in choices)
        return [list(choice or ["all"]) for choice in checked]

    @classmethod
    def load(cls, path: PathLike, *, trust: str | Sequence[str] = ()) -> Self:
        """Read an experiment file.

        Parameters
        ----------
        path : path
            A TOML file. The paths in it start from its folder, and modules there can be imported.
        trust : str or sequence of str, default=()
            For the file in a result folder: the import paths that may run code which came with it.
        """
        (settings, in_results), folder = read_experiment(Path(path)), Path(path).parent.resolve()
        try:
            if in_results:
                names = [trust] if isinstance(trust, str) else trust
                require_trust(settings.get("models"), folder, names)
            return anchored(cls(**settings), folder)
        except InputError as error:
            lines = str(error).splitlines()
            raise InputError("\n".join(f"{path}: {line}" for line in lines)) from error

    def replace(self, /, **settings: Any) -> Self:
        """A copy with other values for some keys, checked afresh.

        Parameters
        ----------
        **settings
            Any parameters of `Experiment`.
        """
        return type(self)(**dict(self) | settings)

    @classmethod
    def _explain_unknown(cls, name: str, table: str | None) -> str:
        if table and name in cls.model_fields:
            return f"{name!r} is a key of the whole experiment. Move it above the first table."
        tables: dict[str | None, type[BaseModel]] = {"models": ModelTable, "cohorts": CohortTable}
        return unknown_name("key", name, tables.get(table, cls).model_fields)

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


def _axes(experiment: Experiment) -> dict[str, Sequence[Any]]:
    """The values of each setting that a study can vary."""
    sizes: int | list[int] = experiment.train_size
    return {
        "cohort": list(experiment.cohorts) or [""],
        "pairs": experiment.pairs or [["all"]],
        "window": experiment.window,
        "step": experiment.step or [None],
        "train_size": sizes if isinstance(sizes, list) else [sizes],
    }


def split_into_arms(experiment: Experiment) -> dict[str, Experiment]:
    """An experiment for each combination of the values of `_axes`, by the name of its folder.

    The name is empty where there is nothing to tell apart.
    """
    axes, arms = _axes(experiment), {}
    for values in product(*axes.values()):
        cohort, pairs, window, step, size = values
        names = [cohort] + [
            f"{axis.replace('_', '-')}-{_folder_word(value)}"
            for axis, value in zip(axes, values, strict=True)
            if axis != "cohort" and len(axes[axis]) > 1
        ]
        table = experiment.cohorts.get(cohort, experiment)
        own = {"data": table.data, "test_data": table.test_data, "cohorts": {}}
        varied = {"pairs": [pairs] if experiment.pairs else [], "train_size": size}
        timing = {"window": [window], "step": [step or window]}
        schemes = {"cv": [TRANSFER] if table.test_data else experiment.cv}
        settings = own | varied | timing | schemes
        arms["_".join(filter(None, names))] = experiment.model_copy(update=settings)
    return arms


def arm_places(experiment: Experiment) -> list[dict[str, str | int]]:
    """What each arm's results record of their place in the study, in the order of the arms."""
    return [
        {"cohort": cohort, "pairs": ",".join(pairs), "train_size": size}
        for cohort, pairs, _, _, size in product(*_axes(experiment).values())
    ]


def _folder_word(value: float | list[str]) -> str:
    if not isinstance(value, list):
        return str(value) if isinstance(value, int) else f"{value:g}"
    word = "+".join(value)
    plain = re.fullmatch(r"[A-Za-z0-9+-]{1,48}", word)
    return word if plain else f"{len(value)}-{zlib.crc32(printable(word).encode()):08x}"


def refuse_alarm_settings(experiment: Experiment) -> None:
    """Raise InputError for a setting that would have no effect on a task with named classes."""
    keys = ("false_alarms_per_day", "calibration_hours", "smoothing", "merge_gap", "background")
    for key in keys:
        if getattr(experiment, key) != Experiment.model_fields[key].default:
            raise InputError(
                f"`{key}=` is a setting of the alarm rule, and only the task seizure raises "
                "alarms. Remove it."
            )


def cohort_options(experiment: Experiment) -> CohortOptions:
    """How the data are to be read."""
    return options_in(dict(experiment) | {"pairs": experiment.pairs[0] if experiment.pairs else ()})


def fit_settings(experiment: Experiment, seed: int) -> FitSettings:
    """How each fold is to be trained."""
    return FitSettings(
        seed=seed, **{key: dict(experiment)[key] for key in TrainingSettings.model_fields}
    )
