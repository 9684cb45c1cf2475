"""`eegclf train` and `eegclf adapt`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from eegclf._core.files import require_replaceable, require_writable
from eegclf.cli import _options as flags
from eegclf.cli._console import note, progress_bars, say
from eegclf.errors import InputError

_Out = Annotated[Path, Option(metavar="FILE", help="The model file to write.")]
_Overwrite = Annotated[bool, Option("--overwrite", help="Replace the model file --out.")]

_PRIVATE = "Note: the model file holds features of the training EEG. Share it as you would the EEG."
_SHAREABLE = (
    "Note: the model file can be shared. It holds averages over 20 or more windows, and no "
    "window's features, patient id or file name."
)


@flags.with_reading_flags
def train(
    data: flags.DataOrExperiment,
    *,
    out: _Out,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A preset, or a model of the experiment.  [default: default]"),
    ] = None,
    arm: Annotated[
        str | None, Option(metavar="NAME", help="Which result folder of a study to train as.")
    ] = None,
    patient: flags.Patients = None,
    pairs: flags.Pairs = None,
    best_pairs: flags.BestPairs = None,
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
    trust: flags.Trust = None,
    jobs: flags.Jobs = None,
    overwrite: _Overwrite = False,
    skip_bad: flags.SkipBad = False,
    **reading: Any,
) -> None:
    """Train a detector on all of the data, and save it.

    Beside an experiment file, a flag replaces the file's key.
    """
    from eegclf.detector._model_file import trust_needed_by
    from eegclf.experiments import train_experiment
    from eegclf.training._training import describe_training

    settings = flags.given(
        patients=patient,
        pairs=pairs and [[pairs]],
        best_pairs=best_pairs,
        window=window,
        step=step,
        false_alarms_per_day=false_alarms_per_day,
        smoothing=smoothing,
        merge_gap=merge_gap,
        background=background,
        seeds=seed,
        skip_bad=skip_bad or None,
        **reading,
    )
    experiment = flags.experiment(data, settings, trust, preset=model)
    _check_out(out, overwrite=overwrite)
    with progress_bars() as progress:
        detector = train_experiment(
            experiment,
            model,
            arm=arm,
            out=out,
            compact=compact,
            jobs=jobs,
            progress=progress,
            notify=note,
        )
    what = "compact" if compact else f"trained on {describe_training(detector.training)}"
    say(f"{'SIMULATED DATA. ' * detector.simulated}{detector.model.name}, {what}.")
    if experiment.pairs or experiment.best_pairs:
        say(f"Pairs: {', '.join(detector.pairs)}")
    say(f"Model: {out}")
    if needed := trust_needed_by(out):
        say("It needs code from outside scikit-learn and eegclf, which --trust allows.")
    note(_SHAREABLE if compact else _PRIVATE)
    _say_next(out, trust=needed)


@flags.with_reading_flags
def adapt(
    paths: flags.ModelAndData,
    *,
    out: _Out,
    trust: flags.Trust = None,
    patient: flags.Patients = None,
    pairs: flags.Pairs = None,
    jobs: flags.Jobs = None,
    overwrite: _Overwrite = False,
    skip_bad: flags.SkipBad = False,
    **reading: Any,
) -> None:
    """Teach a model one patient's seizures or false alarms, and save it as a new file."""
    from eegclf.detector import BUNDLED_FILE
    from eegclf.detector._detector import Detector

    model_file, data = flags.split_model(paths)
    original = model_file or BUNDLED_FILE
    detector = Detector.load(original, trust=trust or ())
    for warning in detector._warnings():
        note(warning)
    if out.exists() and out.samefile(original):
        raise InputError(
            f"{out} is the model to adapt, which is never changed. Choose another --out."
        )
    _check_out(out, overwrite=overwrite)
    if reading.get("channels", detector.channels) != detector.channels:
        raise InputError(
            f"{original} was trained with --channels {detector.channels}, and reads recordings "
            "that way. Drop --channels."
        )
    options = flags.cohort_options(pairs=pairs, **reading)
    with progress_bars() as progress:
        adapted = detector.adapt(
            data,
            patients=patient or (),
            options=options,
            skip_bad=skip_bad,
            jobs=jobs,
            progress=progress,
            notify=note,
        )
    adapted.save(out)
    say("SIMULATED DATA. " * adapted.simulated + "\n".join(adapted.notes[-3:]))
    say(f"Model: {out}")
    note("Note: the model file holds features of the patient's EEG. Share it as you would the EEG.")
    _say_next(out, trust=trust or (), pairs=pairs)


def _say_next(out: Path, *, trust: Sequence[str], pairs: str | None = None) -> None:
    words = ["eegclf", "detect", str(out), "RECORDING", "--out", f"{out.stem}-found"]
    for flag, value in (("--trust", ",".join(trust)), ("--pairs", pairs)):
        words += [flag, value] if value else []
    say(f"Next, try it on other EEG: {shlex.join(words)}")


def _check_out(out: Path, *, overwrite: bool) -> None:
    from eegclf.detector._model_file import is_model_file

    require_replaceable(out, "model file", is_model_file)
    if out.exists() and out.stat().st_size and not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite to replace it.")
    require_writable(out.parent)
