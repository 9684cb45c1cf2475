"""`eegclf simulate` and `eegclf demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from eegclf.cli import _options as flags
from eegclf.cli._run import run_and_show

_DEMO_PATIENTS = 4
_DEMO_HOURS = 1.5
_DEMO_MODELS = ["default", "knn-euclidean", "knn-dtw", "svm-rbf"]


def simulate(
    *,
    patients: Annotated[int, Option(min=1, metavar="N", help="How many patients.")],
    hours: Annotated[float, Option(metavar="H", help="Hours of EEG for each patient.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    seizures_per_hour: Annotated[
        float | None, Option(metavar="RATE", help="How often seizures come.")
    ] = None,
    session_hours: Annotated[
        float | None, Option(metavar="H", help="The length of each file.")
    ] = None,
    seed: flags.Seed = None,
) -> None:
    """Write a simulated cohort: EDF files and their labels.csv."""
    from eegclf import datasets
    from eegclf.cli._console import progress_bars, say

    options = flags.given(
        seizures_per_hour=seizures_per_hour, session_hours=session_hours, seed=seed
    )
    with progress_bars() as progress:
        datasets.simulate(out, patients=patients, hours=hours, progress=progress, **options)
    say(f"Simulated EEG, {patients} x {hours:g} h: {out}")


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")] = Path("eegclf-demo"),
    jobs: flags.Jobs = None,
) -> None:
    """Compare four models on simulated EEG, in about a minute."""
    from eegclf import datasets
    from eegclf.cli._console import progress_bars
    from eegclf.experiments import Experiment, ResultFolder

    ResultFolder(out).check_is_ours()
    with TemporaryDirectory(prefix="eegclf-") as scratch:
        eeg = Path(scratch) / "simulated"
        with progress_bars() as progress:
            datasets.simulate(eeg, patients=_DEMO_PATIENTS, hours=_DEMO_HOURS, progress=progress)
        run_and_show(Experiment(data=eeg, models=_DEMO_MODELS, out=out), jobs=jobs)
