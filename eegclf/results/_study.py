"""A study: the runs of one experiment over several settings, side by side."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from eegclf._core.messages import count
from eegclf._core.notebook import summary_html
from eegclf._core.tables import read_csv, write_csv
from eegclf.errors import InputError
from eegclf.evaluation import compare_models
from eegclf.evaluation._statistics import COMPARED, means, patients_in_mean
from eegclf.results._io import SUBGROUPS, read_results
from eegclf.results._results import Results, cell_rows, headline, remarks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ARMS, _ABLATION, _COMPARISONS = "study.csv", "ablation.csv", "ablation_comparisons.csv"

_SETTINGS = ("cohort", "pairs", "window", "step", "train_size")


class Study(dict[str, Results]):
    """The results of each arm of a study, by the name of its folder.

    Means and tests use the patients who have a metric in every arm of their cohort, so that a
    difference between arms is never one between patients.

    Parameters
    ----------
    results : mapping of str to Results
        Runs of the same models on the same patients, by any names.

    Attributes
    ----------
    arms : DataFrame
        A row for each arm: its name, in the column `part` as in the study's CSV files, and its
        `cohort`, `pairs`, `window`, `step` and `train_size`.
    axes : list of str
        Those five settings, if they vary. A step that just follows the window is none.
    summary : DataFrame
        A row for each arm, model and scheme, with means, their 95% intervals and counts.
        Where `train_size` varies, `train_windows` is what the median fold had, perhaps fewer.
    comparisons : DataFrame
        Paired tests, as `compare_models` makes them, between the arms `a` and `b` that differ
        along one `axis` alone. Holm's correction runs over the pairs of such arms.

    Examples
    --------
    >>> from eegclf.experiments import Experiment, run_study
    >>> experiment = Experiment(data="eeg", pairs=["left", "right"], models="svm-rbf")
    >>> study = run_study(experiment, jobs=1)
    >>> list(study), study.axes
    (['pairs-left', 'pairs-right'], ['pairs'])
    """

    def __init__(self, results: Mapping[str, Results]) -> None:
        super().__init__(results)

    @cached_property
    def arms(self) -> pd.DataFrame:
        rows = [{"part": name, **_settings(name, arm)} for name, arm in self.items()]
        return pd.DataFrame(rows, columns=["part", *_SETTINGS])

    @cached_property
    def axes(self) -> list[str]:
        follows = self.arms["step"].equals(self.arms["window"])
        varied = [name for name in _SETTINGS if self.arms[name].nunique() > 1]
        return [name for name in varied if not (name == "step" and follows)]

    @cached_property
    def summary(self) -> pd.DataFrame:
        keys = ["part", *_SETTINGS, "model", "cv"]
        limits = {name: (0.0, most) for name, most in COMPARED.items() if name in self._patients}
        rows = [
            {**dict(zip(keys, key, strict=True)), **means(own, limits), **_totals(own)}
            for key, own in self._patients.groupby(keys, sort=False, dropna=False)
        ]
        if "train_size" in self.axes:
            for row in rows:
                folds = self[str(row["part"])].folds
                if "train_windows" in folds:
                    own = cell_rows(folds, str(row["model"]), str(row["cv"]))
                    row["train_windows"] = round(own["train_windows"].median(), 0)
        return pd.DataFrame(rows)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        tables = []
        # Two cohorts share no patients to pair.
        for axis in (name for name in self.axes if name != "cohort"):
            fixed = ["model", *(name for name in self.axes if name != axis)]
            for key, own in self._patients.groupby(fixed, sort=False):
                values = own[axis].map(lambda v: f"{v:g}" if isinstance(v, float) else str(v))
                tests = compare_models(own.assign(model=values))
                tests = tests.rename(columns={"model_a": "a", "model_b": "b"})
                front: dict[str, Any] = {"axis": axis, **dict(zip(fixed, key, strict=True))}
                tables.append(tests.assign(**front)[[*front, *tests.columns]])
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["axis"])

    def plot(self, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw a metric against a setting, as `eegclf.viz.plot_ablation` does.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new pyplot figure.
        **options
            Those of `plot_ablation`.
        """
        from eegclf.viz import plot_ablation

        return plot_ablation(self, ax=ax, **options)

    def __repr__(self) -> str:
        return f"<Study: {len(self)} arms, over {', '.join(self.axes) or 'no setting'}>"

    def _repr_html_(self) -> str:
        facts = {
            "Varied": ", ".join(self.axes),
            "Figures": f"means over {shared_patients(self)}, and the AUC's 95% interval",
        }
        table = None
        if self:
            reached = self.summary.columns.intersection(["train_windows"])
            table = headline(self.summary, ["model", "cv", *(self.axes or ["part"]), *reached])
        notes = list(dict.fromkeys(text for arm in self.values() for text in remarks(arm)))
        simulated = any(arm.provenance.simulated for arm in self.values())
        title = f"Study: {count(len(self), 'arm')}"
        return summary_html(title, facts, table, notes, simulated=simulated)

    @cached_property
    def _patients(self) -> pd.DataFrame:
        """Every arm's patients, with each metric left empty for those who lack it in some arm."""
        tables = [arm.patients.assign(part=name) for name, arm in self.items()]
        texts = dict.fromkeys(("model", "cv", "patient"), str)
        table = pd.concat(tables, ignore_index=True).astype(texts)
        table = table.drop(columns="pairs", errors="ignore").merge(self.arms, on="part")
        cell = [table[name] for name in ("cohort", "model", "cv")]
        n_arms = table["part"].groupby(cell).transform("nunique")
        shared = {}
        for metric in table.columns.intersection(list(COMPARED)):
            has = pd.Series(table.index.isin(patients_in_mean(table, metric).index))
            everywhere = has.groupby([*cell, table["patient"]]).transform("sum") == n_arms
            shared[metric] = table[metric].where(everywhere)
        return table.assign(**shared)


def _totals(patients: pd.DataFrame) -> dict[str, float]:
    """The counts behind the means of seizures caught and false alarms, if there are such."""
    if "detected" not in patients:
        return {}
    timed, rated = (
        patients_in_mean(patients, name) for name in ("event_sensitivity", "false_alarms_per_day")
    )
    seizures = {name: int(timed[name].sum()) for name in ("seizures", "detected")}
    return seizures | {name: rated[name].sum(min_count=1) for name in ("false_alarms", "hours")}


def _settings(name: str, arm: Results) -> dict[str, Any]:
    """An arm's settings. Result format 1 has no `arm`, so its cohort is read from the name."""
    cohort = re.sub(r"(_?(window|step)-[\d.]+)*$", "", name)
    run = arm.provenance
    return {"cohort": cohort, "pairs": "all", "window": run.window, "step": run.step, **run.arm}


def is_study(folder: str | os.PathLike[str]) -> bool:
    """Whether `folder` holds a finished study, and not a single run."""
    return Path(folder, _ARMS).is_file()


def stage_study(study: Study, scratch: Callable[[str], Path]) -> None:
    """Write each table that joins the arms at the path that `scratch` gives for its name."""
    write_csv(study.summary, scratch(_ABLATION))
    write_csv(study.comparisons, scratch(_COMPARISONS))
    if own := {name: arm.subgroups for name, arm in study.items() if len(arm.subgroups)}:
        write_csv(pd.concat(own, names=["part"]).reset_index(level="part"), scratch(SUBGROUPS))
    summaries = pd.concat({name: arm.summary for name, arm in study.items()}, names=["part"])
    write_csv(summaries.reset_index(level="part"), scratch(_ARMS))


def read_study(folder: str | os.PathLike[str]) -> Study:
    """The study in `folder`.

    Parameters
    ----------
    folder : path-like
        What a run with several cohorts, pairs, windows, steps or training sizes wrote.
    """
    table = Path(folder, _ARMS)
    if not table.is_file():
        raise InputError(
            f"{folder} is not a study's folder: it has no {_ARMS}. Give the folder that a "
            "finished study wrote; `read_results` reads a single run."
        )
    try:
        names = read_csv(table, text=["part"])["part"].unique()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{table} is damaged ({type(error).__name__}: {error}). Repeat the `eegclf run` "
            "command that made the folder."
        ) from error
    return Study({name: read_results(Path(folder, name)) for name in names})


def shared_patients(study: Study) -> str:
    """In words, whom the study's means cover. Cohorts share nobody."""
    return f"the patients whom all arms{' of a cohort' * ('cohort' in study.axes)} share"
