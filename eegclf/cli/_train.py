"""`eegclf train` and `eegclf models`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eegclf._core.files import require_writable
from eegclf.cli import _options as flags
from eegclf.cli._console import note, print_table, progress_bars, say
from eegclf.errors import InputError

_PRIVATE = "Note: the model file holds features of the training EEG. Share it as you would the EEG."
_SHAREABLE = (
    "Note: the model file can be shared. It holds averages over 20 or more windows, and no "
    "window's features, patient id or file name."
)


def train(
    data: flags.Data,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    model: Annotated[str, Option(metavar="NAME", help="A preset.")] = "default",
    patient: flags.Patients = None,
    window: flags.Window = None,
    step: flags.Step = None,
    false_alarms_per_day: flags.FalseAlarms = None,
    smoothing: flags.Smoothing = None,
    merge_gap: flags.MergeGap = None,
    background: flags.Background = None,
    compact: Annotated[
        bool, Option("--compact", help="Keep averages of windows only, so the file can be shared.")
    ] = False,
    seed: flags.Seed = None,
    jobs: flags.Jobs = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file --out.")] = False,
    skip_bad: flags.SkipBad = False,
    channels: flags.Channels = None,
    rename: flags.Rename = None,
    unit: flags.Unit = None,
    encoding: flags.Encoding = None,
    patient_pattern: flags.PatientPattern = None,
    unlabelled: flags.Unlabelled = None,
    consensus: flags.Consensus = None,
    seizure_pattern: flags.SeizurePattern = None,
) -> None:
    """Train a detector on all of the data, and save it."""
    from eegclf import models

    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name, such as seizures.eegclf.")
    if out.exists() and out.stat().st_size and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite to replace it.")
    require_writable(out.parent)
    options = flags.cohort_options(
        channels=channels,
        rename=rename,
        unit=unit,
        encoding=encoding,
        patient_pattern=patient_pattern,
        unlabelled=unlabelled,
        consensus=consensus,
        seizure_pattern=seizure_pattern,
    )
    settings = flags.given(
        patients=patient,
        window=window,
        step=step,
        false_alarms_per_day=false_alarms_per_day,
        smoothing=smoothing,
        merge_gap=merge_gap,
        background=background,
        seed=seed,
    )
    with progress_bars() as progress:
        detector = models.train(
            data,
            model,
            options=options,
            skip_bad=skip_bad,
            compact=compact,
            jobs=jobs,
            progress=progress,
            notify=note,
            **settings,
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    detector.save(out)
    what = "compact" if compact else f"trained on {models.describe_training(detector.training)}"
    say(f"{'SIMULATED DATA. ' * detector.simulated}{model}, {what}.")
    say(f"Model: {out}")
    note(_SHAREABLE if compact else _PRIVATE)


def models() -> None:
    """List the presets."""
    from eegclf.models import PRESETS, preset

    rows = [(name, preset(name).description) for name in PRESETS]
    print_table(["preset", "features and classifier"], rows, text_columns=2)
