"""Arguments and flags that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from eegclf._core.messages import some
from eegclf.errors import InputError

if TYPE_CHECKING:
    from eegclf.datasets import CohortOptions
    from eegclf.experiments import Experiment

Data = Annotated[
    list[Path], Argument(metavar="DATA...", help="Recordings, label tables or folders.")
]
DataOrExperiment = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Recordings, label tables or folders; or one .toml file."),
]
ModelAndData = Annotated[
    list[Path],
    Argument(
        metavar="[MODEL] DATA...",
        help="A model file, if not the bundled one; then recordings, label tables or folders.",
    ),
]
Jobs = Annotated[
    int | None, Option(min=1, metavar="N", help="Cores to use, BLAS included.  [default: all]")
]
WINDOW_HELP = "Seconds in a window.  [default: 10]"
STEP_HELP = "Seconds between windows.  [default: the window]"
Window = Annotated[float | None, Option(metavar="S", help=WINDOW_HELP)]
Step = Annotated[float | None, Option(metavar="S", help=STEP_HELP)]
Patients = Annotated[
    list[str] | None, Option(metavar="ID", help="Use only this patient; repeatable.")
]
FalseAlarms = Annotated[
    float | None,
    Option(
        metavar="N",
        help="Set the alarm threshold for this rate, on training data.  [default: 5, given 4.8 h]",
    ),
]
Smoothing = Annotated[
    int | None, Option(min=1, metavar="N", help="Windows averaged for an alarm.  [default: 1]")
]
MergeGap = Annotated[
    float | None, Option(min=0, metavar="S", help="Alarms closer than this merge.  [default: 90]")
]
Background = Annotated[
    float | None,
    Option(
        min=0,
        metavar="MINUTES",
        help="Judge scores against this much of the recording's past; 0 is off.  "
        "[default: the model's]",
    ),
]
Seed = Annotated[
    int | None, Option(min=0, metavar="N", help="Seeds every random choice.  [default: 0]")
]
Trust = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS",
        help="Let a model file or result folder run this class, from outside scikit-learn and "
        "eegclf; repeatable.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
SkipBad = Annotated[
    bool, Option("--skip-bad", help="Go on without the files that cannot be used, and list them.")
]
OverwriteDetection = Annotated[
    bool, Option("--overwrite", help="Replace the detection that --out holds.")
]
OverwriteResults = Annotated[
    bool, Option("--overwrite", help="Replace the results that --out holds.")
]
Channels = Annotated[
    str | None,
    Option(
        metavar="bipolar|as-is",
        help="Build the 18 bipolar pairs, or take channels as stored.  [default: bipolar]",
    ),
]
PAIRS_HELP = "Use only these: a list such as F7-T7,T7-P7, or temporal, parasagittal, left or right."
Pairs = Annotated[str | None, Option("--pairs", metavar="PAIRS", help=PAIRS_HELP)]
BestPairs = Annotated[
    int | None,
    Option(min=1, metavar="K", help="Keep the K pairs that suit the training data best."),
]
Rename = Annotated[
    list[str] | None, Option(metavar="OLD=NEW", help="Rename a stored channel; repeatable.")
]
Unit = Annotated[
    str | None,
    Option(
        "--unit", metavar="UNIT", help="The stored signal's unit or scale: uV, mV, V, nV, 0.1uV."
    ),
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="Code page of annotations and labels that are not UTF-8: gbk, ..."),
]
PatientPattern = Annotated[
    str | None,
    Option(
        metavar="REGEX",
        help="Finds the patient in a file's path: its first group, or the whole match.",
    ),
]
PatientBy = Annotated[
    str | None,
    Option(
        metavar="names|headers|file|data",
        help="What tells patients apart, where that is in doubt or unknown.",
    ),
]
Unlabelled = Annotated[
    str | None,
    Option(metavar="skip|seizure-free", help="What a file without labels is.  [default: skip]"),
]
Consensus = Annotated[
    str | None,
    Option(
        metavar="all|majority|any",
        help="Which experts must agree, where several labelled.  [default: majority]",
    ),
]
SeizurePattern = Annotated[
    str | None, Option(metavar="REGEX", help="Annotation texts that mark a seizure.")
]
_READING = {
    "channels": Channels,
    "rename": Rename,
    "unit": Unit,
    "encoding": Encoding,
    "patient_pattern": PatientPattern,
    "unlabelled": Unlabelled,
    "consensus": Consensus,
    "seizure_pattern": SeizurePattern,
    "patient_by": PatientBy,
}


def split_model(paths: list[Path]) -> tuple[Path | None, list[Path]]:
    """`[MODEL] DATA...` as the model file, if the first path is one, and the data."""
    from eegclf.detector._model_file import is_model_file

    if not is_model_file(paths[0]):
        if misplaced := next(filter(is_model_file, paths), None):
            raise InputError(f"{misplaced} is a model file. Give it first, before the recordings.")
        return None, paths
    if len(paths) == 1:
        raise InputError(f"{paths[0]} is a model file. Give recordings or folders after it.")
    return paths[0], paths[1:]


def experiment(
    data: list[Path], settings: dict[str, Any], trust: list[str] | None, preset: str | None = None
) -> "Experiment":
    """The experiment file that `DATA...` is, or else an experiment on that data, of `preset`.

    `settings` replace the keys of either.
    """
    from eegclf.experiments import Experiment

    files = [path for path in data if path.suffix.lower() == ".toml" and not path.is_dir()]
    if files and len(data) > 1:
        raise InputError(f"{files[0]} names its own data. Give it alone, or give only DATA.")
    if files:
        return Experiment.load(files[0], trust=trust or ()).replace(**settings)
    if trust:
        raise InputError("--trust is for the experiment.toml of a result folder. Drop it.")
    return Experiment(data=data, **given(models=preset), **settings)


def parse_renames(renames: list[str] | None) -> dict[str, str]:
    """The `--rename OLD=NEW` flags as a mapping."""
    mapping: dict[str, str] = {}
    for rename in renames or []:
        old, _, new = rename.rpartition("=")
        if not old.strip() or not new.strip():
            raise InputError(f"--rename {rename}: write it as OLD=NEW, such as 'Ch 1=Fp1'.")
        if mapping.setdefault(old.strip(), new.strip()) != new.strip():
            raise InputError(f"--rename gives {old.strip()!r} two names. Keep one.")
    return mapping


def only_value(flag: str, values: Sequence[Any]) -> Any:
    """The value of a flag that takes one, however often it was given."""
    if len(distinct := dict.fromkeys(map(str, values))) > 1:
        raise InputError(f"{flag} takes one value, but is given {some(distinct)}. Keep one.")
    return values[0]


def given(**flags: object) -> dict[str, Any]:
    """The flags that the user set, so that the stages' own defaults hold for the rest."""
    return {name: value for name, value in flags.items() if value is not None}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags of `_READING`. The command gets those that were set, as `**reading`."""

    @wraps(command)
    def wrapped(**flags: Any) -> None:
        flags["rename"] = parse_renames(flags["rename"]) or None
        reading = given(**{name: flags.pop(name) for name in _READING})
        command(**flags, **reading)

    *own, _ = signature(command, eval_str=True).parameters.values()
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _READING.items()
    ]
    wrapped.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    return wrapped


def cohort_options(**reading: Any) -> "CohortOptions":
    """The flags that say how recordings and their labels are read."""
    from eegclf.datasets import CohortOptions
    from eegclf.recordings import ReadOptions

    read = {field.name: reading.pop(field.name, None) for field in fields(ReadOptions)}
    return CohortOptions(read=ReadOptions(**given(**read)), **reading)
