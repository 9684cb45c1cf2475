"""One result folder's work, from the estimate to the report."""

import platform
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from eegclf import __version__
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress
from eegclf._core.parallel import run_tracked
from eegclf.errors import InputError, ModelError
from eegclf.evaluation import Plan, is_excerpt
from eegclf.experiments._cells import Cell, Split, list_cells, plan_splits
from eegclf.experiments._estimate import Estimate, measure_cost
from eegclf.experiments._examples import with_examples
from eegclf.experiments._folds import FoldResult, failure_as_text, load_fold, run_fold, save_fold
from eegclf.experiments._subject import Subject
from eegclf.experiments._tables import Outcome, tabulate
from eegclf.experiments._toml import write_experiment
from eegclf.experiments._workspace import EXPERIMENT, REPORT, Workspace, describe_run
from eegclf.models._corpus import Corpus, count_windows
from eegclf.models._windowset import WindowSet, stage_name
from eegclf.results import Failure, Provenance, Results, read_results, write_results

# What all cells of a folder share, and an error can name when it differs.
_SHARED_SETTINGS = {
    "window",
    "step",
    "channels",
    "rename",
    "unit",
    "patients",
    "patient_folds",
    "train_size",
    "false_alarms_per_day",
    "calibration_hours",
    "smoothing",
    "merge_gap",
}
_LIBRARIES = ("mne", "numba", "numpy", "pandas", "scikit-learn", "scipy", "timescoring", "tslearn")

Task = tuple[Cell, int]
"""A cell, and the number of one of its folds."""


class Job:
    """The cells of one subject, to be run into one folder. Making a job writes nothing."""

    def __init__(self, subject: Subject, workspace: Workspace, *, overwrite: bool) -> None:
        self.subject, self.workspace, self.overwrite = subject, workspace, overwrite
        # An unfinished run goes on even under `overwrite`, or that command could never resume.
        self.afresh = overwrite and workspace.has_tables()
        self.cells = list_cells(subject.experiment, subject.digest)
        settings = subject.experiment.model_dump(mode="json", include=_SHARED_SETTINGS)
        self.state = describe_run(subject.digest, settings, self.cells)
        # The tables also show the datasets' names, the notes and the order of the models.
        facts = subject.provenance.model_dump(mode="json", exclude={"created"})
        datasets = subject.corpus.recordings["dataset"].tolist()
        self.identity = fingerprint([cell.key for cell in self.cells], facts, datasets)
        if not overwrite:
            workspace.check_continues(self.state)

    def is_finished(self) -> bool:
        """Whether the folder holds this very run, complete."""
        found = None if self.overwrite else self.workspace.state()
        return found is not None and found.finished == self.identity

    def estimate(self, jobs: int) -> Estimate:
        """The work that is left. Raises InputError if the experiment cannot run on these data."""
        windows, recordings = self.subject.corpus.windows, self.subject.corpus.recordings
        plans = self._plans(windows)
        tasks = self._tasks(plans)
        left = [t for t in tasks if self.afresh or not self.workspace.fold_path(*t).exists()]
        cost = measure_cost(windows, [(cell, plans[cell.split].folds[n]) for cell, n in left])
        return Estimate(
            hours=float(recordings["recorded_s"].sum()) / 3600,
            windows=len(windows),
            seizure_windows=int(windows.table["label"].sum()),
            patients=recordings["patient"].nunique(),
            folds=len(tasks),
            folds_left=len(left),
            jobs=jobs,
            seconds=cost.seconds / jobs,
            cache_bytes=cost.cache_bytes,
            result_bytes=cost.result_bytes,
        )

    def run(self, progress: Progress, *, report: bool) -> Results:
        """Do what is left. A model that fails is in `provenance.failures`, unless all do."""
        with self.workspace.locked():
            if results := self._earlier_results(report):
                return results
            corpus = self._prepare(progress)
            plans = self._plans(corpus.windows)
            self._claim_folder()
            outcomes, failures = self._run_folds(corpus.windows, plans, progress)
            keys = {outcome.cell.name: outcome.cell.key for outcome in outcomes}
            state = self.state.model_copy(update={"cells": keys})
            self.workspace.save_state(state)
            if not any(o.results and not o.cell.split.shuffled for o in outcomes):
                raise ModelError("\n".join(["Every model failed.", *describe_failures(failures)]))
            results = tabulate(outcomes, corpus, self._provenance(corpus, failures))
            if report:
                results = with_examples(results, outcomes, corpus.windows, self.workspace, progress)
                self._write(results, progress)
            if not failures:
                self.workspace.save_state(state.model_copy(update={"finished": self.identity}))
            return results

    def _earlier_results(self, report: bool) -> Results | None:
        names = (REPORT, EXPERIMENT) if report else ()
        if self.is_finished() and all((self.workspace.folder / name).exists() for name in names):
            try:
                return read_results(self.workspace.folder)
            except InputError:  # A damaged table is written again, from the folds.
                return None
        return None

    def _prepare(self, progress: Progress) -> Corpus:
        corpus = self.subject.corpus
        started = set() if self.afresh else set(self.workspace.started(self.cells))
        new = [cell.model.features for cell in self.cells if cell not in started]
        stages = {stage_name(stage): stage for stage in new}
        windows = corpus.windows.prepared(list(stages.values()), progress)
        recordings = count_windows(corpus.recordings, windows.table)
        return replace(corpus, windows=windows, recordings=recordings)

    def _claim_folder(self) -> None:
        if self.overwrite:
            self.workspace.remove_results(keep=() if self.afresh else self.cells)
        else:
            # Another run may have come and gone since the check before the estimate.
            self.workspace.check_continues(self.state)
        self.workspace.save_state(self.state)
        # Earlier tables keep the settings that made them, until `_write` replaces both.
        if not self.workspace.has_tables():
            write_experiment(self.subject.experiment, self.workspace.folder / EXPERIMENT)

    def _plans(self, windows: WindowSet) -> dict[Split, Plan]:
        subject = self.subject
        return plan_splits(
            subject.experiment, windows.table, tested=subject.tested, timed=subject.timed
        )

    def _tasks(self, plans: dict[Split, Plan]) -> list[Task]:
        return [(cell, n) for cell in self.cells for n in range(len(plans[cell.split].folds))]

    def _run_folds(
        self, windows: WindowSet, plans: dict[Split, Plan], progress: Progress
    ) -> tuple[list[Outcome], list[Failure]]:
        """The cells whose folds have all finished, and the folds that have failed."""

        def make_task(task: Task) -> Callable[[], FoldResult | str]:
            cell, fold = task[0], plans[task[0].split].folds[task[1]]
            train, test = windows.subset(fold.train), windows.subset(fold.test)
            return partial(failure_as_text, run_fold, cell, train, test)

        tasks = self._tasks(plans)
        done = {t: result for t in tasks if (result := load_fold(self.workspace.fold_path(*t)))}
        left, failed = [task for task in tasks if task not in done], {}
        for task, answer in run_tracked("Cross-validating", make_task, left, progress):
            if isinstance(answer, str):
                failed[task] = answer
            else:
                save_fold(answer, self.workspace.fold_path(*task))
                done[task] = answer
        outcomes = [
            Outcome(cell, plans[cell.split], [done[task] for task in tasks if task[0] is cell])
            for cell in self.cells
            if not any(task[0] is cell for task in failed)
        ]
        failures = [
            Failure(
                cell.model.name, cell.split.cv, plans[cell.split].folds[n].name, failed[cell, n]
            )
            for cell, n in tasks
            if (cell, n) in failed
        ]
        return outcomes, failures

    def _provenance(self, corpus: Corpus, failures: list[Failure]) -> Provenance:
        experiment = self.subject.experiment
        versions = {"eegclf": __version__, "python": platform.python_version()}
        return self.subject.provenance.model_copy(
            update={
                "versions": versions | {name: version(name) for name in _LIBRARIES},
                "excerpts": bool(is_excerpt(corpus.recordings).any()),
                "pairs": corpus.windows.pairs,
                "window": experiment.window[0],
                "step": experiment.step[0],
                "models": {cell.model.name: cell.model.description for cell in self.cells},
                "failures": failures,
                "data_digest": corpus.digest,
            }
        )

    def _write(self, results: Results, progress: Progress) -> None:
        from eegclf.report import write_report

        progress("Writing the report", 0, 1)
        folder = self.workspace.folder
        write_results(results, folder)
        # If what follows fails, no file is left that tells of the earlier tables.
        for name in (REPORT, EXPERIMENT):
            (folder / name).unlink(missing_ok=True)
        write_experiment(self.subject.experiment, folder / EXPERIMENT)
        write_report(results, folder / REPORT)
        progress("Writing the report", 1, 1)


def describe_failures(failures: list[Failure]) -> list[str]:
    """A line for each cell that failed, with its first reason."""
    cells: dict[tuple[str, str], list[Failure]] = {}
    for failure in failures:
        cells.setdefault((failure.model, failure.cv), []).append(failure)
    return [
        f"{model} ({cv}) failed in {len(own)} of its folds; in {own[0].fold}: {own[0].message}"
        for (model, cv), own in cells.items()
    ]
