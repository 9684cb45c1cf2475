"""The folder of a study: a result folder for each of its parts, and a table that joins them."""

from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from eegclf._core.tables import write_csv
from eegclf.errors import InputError
from eegclf.experiments._experiment import Experiment
from eegclf.experiments._toml import is_resolved, write_experiment
from eegclf.experiments._workspace import Workspace
from eegclf.results import Results

_SETTINGS = "study.toml"
_TABLE = "study.csv"


def part_folders(folder: Path) -> list[Path]:
    """The result folders of the study in `folder`; none if it holds no study."""
    if not (folder / _SETTINGS).is_file():
        return []
    return sorted(path for path in folder.iterdir() if Workspace(path).holds_a_run())


def check_study(folder: Path, names: Collection[str], *, overwrite: bool) -> None:
    """Raise InputError unless a study of the parts `names` can start, or go on, in `folder`."""
    if not is_resolved(folder / _SETTINGS):
        Workspace(folder).check_is_empty()
    dropped = [path.name for path in part_folders(folder) if path.name not in names]
    if dropped and not overwrite:
        raise InputError(
            f"{folder} holds the results of {', '.join(dropped)}, which this run would drop. Name "
            "them too, choose another --out, or add --overwrite to replace these results."
        )


def begin_study(experiment: Experiment, folder: Path, names: Collection[str]) -> None:
    """Record the study's settings, and remove what no longer belongs to them."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _TABLE).unlink(missing_ok=True)
    for path in part_folders(folder):
        if path.name not in names:
            Workspace(path).remove()
    write_experiment(experiment, folder / _SETTINGS)


def finish_study(results: Mapping[str, Results], folder: Path) -> None:
    """Join the summaries of the parts."""
    summaries = pd.concat({name: part.summary for name, part in results.items()}, names=["part"])
    write_csv(summaries.reset_index(level="part"), folder / _TABLE)
