"""`eegclf demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from eegclf.cli import _options as flags
from eegclf.cli._console import note, progress_bars, say
from eegclf.cli._detect import show_alarms
from eegclf.cli._run import run_and_show

_PATIENTS = 3
_HOURS = 1.5
_SEIZURES_PER_HOUR = 4.0  # Enough for some to look alike.
_MODELS = ["default", "knn-euclidean", "knn-dtw", "svm-rbf"]
_FOLLOWED = "sim01"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The result folder.")] = Path("eegclf-demo"),
    jobs: flags.Jobs = None,
    overwrite: flags.OverwriteResults = False,
) -> None:
    """Compare models on a simulated cohort, and sum up one patient's stay.

    It takes about a minute. The EEG, 160 MB, is kept in DIR.
    """
    eeg, stay = out / "simulated", out / "stay"
    _compare_models(eeg, out, jobs, overwrite=overwrite)
    say(f"\nThe stay of {_FOLLOWED}, as the bundled model sees it.")
    summary = _sum_up_stay(eeg / _FOLLOWED, stay, jobs, overwrite=overwrite)
    say(f"\nSummary: {summary}")
    say("\nOpen the report and the summary in a browser. To review the EEG of the stay's alarms:")
    say(f"  {_program()} review {shlex.quote(str(stay))}")


def _compare_models(eeg: Path, out: Path, jobs: int | None, *, overwrite: bool) -> None:
    """Simulate a cohort into `eeg`, which lies in `out`, and cross-validate on it."""
    from eegclf._core.outputs import Outputs
    from eegclf._core.parallel import count_jobs
    from eegclf.datasets import simulate
    from eegclf.experiments import Experiment
    from eegclf.experiments._file import write_experiment
    from eegclf.experiments._resume import ResultFolder
    from eegclf.results._io import EXPERIMENT, result_files

    count_jobs(jobs)
    ResultFolder(out).check_is_ours()
    experiment = Experiment(data=eeg.absolute(), models=_MODELS, out=out.absolute())
    # A run starts only in an empty folder, so the EEG moves there afterwards.
    with TemporaryDirectory(prefix="eegclf-") as scratch:
        fresh = Path(scratch) / eeg.name
        with progress_bars() as progress:
            simulate(
                fresh,
                patients=_PATIENTS,
                hours=_HOURS,
                seizures_per_hour=_SEIZURES_PER_HOUR,
                progress=progress,
            )
        run_and_show(experiment.replace(data=fresh), jobs=jobs, overwrite=overwrite)
        with Outputs(eeg, "demo", set_aside=True, notify=note).replacing() as place:
            for path in filter(Path.is_file, fresh.rglob("*")):
                shutil.copyfile(path, place(path.relative_to(fresh).as_posix()))
    with result_files(out, note).replacing(prune=False) as place:
        write_experiment(experiment, place(EXPERIMENT))


def _sum_up_stay(eeg: Path, out: Path, jobs: int | None, *, overwrite: bool) -> Path:
    """Detect with the bundled model, print the alarms, and give the path of the summary."""
    from eegclf.alarms._store import Store
    from eegclf.detector._batch import detect
    from eegclf.report._stay_page import write_summary

    with progress_bars() as progress:
        found = detect(eeg, out=out, overwrite=overwrite, jobs=jobs, progress=progress, notify=note)
        summary = write_summary(found, progress=progress, notify=note)
    store = Store(out)
    store.load()
    show_alarms(store.ordered())
    return summary


def _program() -> str:
    """What the user types for eegclf: under `make demo`, its environment is not on the PATH."""
    return "eegclf" if shutil.which("eegclf") else f"{shlex.quote(sys.executable)} -m eegclf"
