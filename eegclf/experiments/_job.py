"""One result folder's work: announce it, decode and plan, run the folds, write the results."""

import platform
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import distributions, version
from typing import Any

import pandas as pd

from eegclf import __version__
from eegclf._core.files import naming_failed_writes, nearest_existing
from eegclf._core.fingerprint import fingerprint, package_digest
from eegclf._core.messages import Notify, Progress, show_bytes, some
from eegclf._core.parallel import Deferred, run_tasks
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._model import Model, is_network, split_steps
from eegclf.errors import InputError, ModelError
from eegclf.evaluation import Plan
from eegclf.evaluation._excerpts import is_excerpt
from eegclf.experiments._config import Experiment
from eegclf.experiments._cross_validation import (
    Cell,
    FoldResult,
    Split,
    failure_as_text,
    list_cells,
    plan_splits,
    run_fold,
)
from eegclf.experiments._estimate import (
    Estimate,
    cache_bytes,
    describe_disk,
    describe_size,
    result_bytes,
)
from eegclf.experiments._examples import fold_shares, with_examples
from eegclf.experiments._grouping import Grouping
from eegclf.experiments._model_words import model_in_words
from eegclf.experiments._own_code import own_sources
from eegclf.experiments._resume import ResultFolder, State, stage_experiment, write_own_report
from eegclf.experiments._subgroups import subgroup_table
from eegclf.experiments._tables import Outcome, tabulate
from eegclf.results import Provenance, Results, read_results
from eegclf.results._io import EXPERIMENT, REPORT, result_files, stage_results
from eegclf.results._results import Failure
from eegclf.training._pair_selection import first_decoded
from eegclf.training._training import TrainingSettings

# What all cells of a folder share, and an error can name when it differs.
_SHARED_SETTINGS = {
    *("window", "step", "channels", "rename", "unit", "patients", "patient_folds"),
    *("pairs", "task", "multiclass"),
    *TrainingSettings.model_fields,
}
_UNGROUPED = (
    "it is not known which recordings come from one patient. Put each patient's files in a folder "
    "of their own, give a `patient` column in labels.csv, or use `patient_pattern=`."
)
_LIBRARIES = ("mne", "numba", "numpy", "pandas", "scikit-learn", "scipy", "timescoring", "tslearn")
_OF_NETWORKS = ("braindecode", "skorch", "torch")

Task = tuple[Cell, int]
"""A cell, and the number of one of its folds."""


class Job:
    """One experiment on one cohort's windows, to be run into one folder. Only `run` writes there.

    `provenance` holds what is known before the run. `tested` names the datasets that a transfer
    tests on. The windows are `timed` unless their starts are made up.
    """

    def __init__(
        self,
        experiment: Experiment,
        windows: CohortWindows,
        provenance: Provenance,
        folder: ResultFolder,
        notify: Notify,
        *,
        overwrite: bool,
        tested: tuple[str, ...] = (),
        timed: bool = True,
        groupings: Sequence[Grouping] = (),
    ) -> None:
        self.experiment, self.provenance = _with_schemes(experiment, provenance, notify)
        self.folder, self.notify, self.overwrite = folder, notify, overwrite
        self.tested, self.timed, self.groupings = tested, timed, groupings
        datasets = windows.recordings["dataset"]
        digest = fingerprint(windows.digest(), datasets.isin(tested).to_numpy(), timed)
        self.cells = list_cells(self.experiment, digest)
        models = [cell.model for cell in self.cells]
        first = first_decoded(models, windows, experiment.best_pairs)
        self.windows = windows.for_models([*models, *first])
        for note in self.windows.resampling_notes():
            self.provenance = _with_note(self.provenance, note, notify)
        self.state = State(
            code=package_digest("eegclf"),
            data=digest,
            settings=self.experiment.model_dump(mode="json", include=_SHARED_SETTINGS),
            cells={cell.name: cell.key for cell in self.cells},
            subgroups=fingerprint(groupings),
        )
        # The tables also show the datasets' names, the notes and the order of the models.
        facts = self.provenance.model_dump(mode="json", exclude={"created", "by"})
        keys, sources = [cell.key for cell in self.cells], own_sources(experiment.models)
        self.identity = fingerprint(keys, facts, datasets.tolist(), sources)
        if not overwrite:
            folder.check_continues(self.state)
        # An unfinished run goes on even under `overwrite`, or that command could never resume.
        found = folder.state()
        afresh = overwrite and folder.has_tables() and not (found and found.replacing)
        self.state.replacing = overwrite or bool(found and found.replacing)
        self.resumed = {cell.key for cell in self.cells if cell.reusable and not afresh}
        self.plans: dict[Split, Plan] = {}
        self.earlier: Results | None = None
        self.held: tuple[Results, State] | None = None

    def announce(self, arm: str = "") -> None:
        """Tell the size of the work. Raises InputError if a feature stage fails on these data."""
        whose = f"{arm}: " if arm else ""
        if self._is_finished():
            news = " Only their subgroups change." * self._regroups()
            self.notify(f"{whose}These results are already complete.{news}")
            return
        windows, cache = self.windows, self.windows.cache
        needed = cache_bytes(windows, self._unfinished_models())
        disk_use = describe_disk(needed, result_bytes(len(windows) * len(self.cells)))
        self.notify(f"{whose}{describe_size(**self._size())}.\nEstimate: {disk_use}.")
        if own := dict.fromkeys(cell.model.name for cell in self.cells if not cell.reusable):
            self.notify(
                f"Note: {some(own)} will be computed afresh in every run, replacing any earlier "
                "results, since code that is not an installed package may have been edited."
            )
        if needed > cache.max_bytes:
            self.notify(
                f"Note: the features exceed the cache's cap of {show_bytes(cache.max_bytes)}, so "
                "not all are kept after this run. EEGCLF_CACHE_GB sets the cap."
            )
        disk = nearest_existing(cache.root)
        if needed > (free := shutil.disk_usage(disk).free):
            self.notify(f"Note: {disk} has only {show_bytes(free)} free. EEGCLF_CACHE moves it.")

    def estimate(self) -> Estimate:
        """A dry run. It decodes no recording, so its folds are planned as if all were usable."""
        needed = cache_bytes(self.windows, self._unfinished_models())
        self._plan_folds()
        tasks = self._tasks()
        left = [
            self.plans[cell.split].folds[number]
            for cell, number in tasks
            if cell.key not in self.resumed or not self.folder.fold_path(cell, number).exists()
        ]
        return Estimate(
            **self._size(),
            folds=len(tasks),
            folds_left=len(left),
            cache_bytes=needed,
            result_bytes=result_bytes(sum(len(fold.test) for fold in left)) if left else 0,
        )

    def plan(self, progress: Progress, *, report: bool) -> None:
        """Decode the recordings and plan the folds, unless the folder holds this run, complete."""
        names = (REPORT, EXPERIMENT) if report else ()
        if self._is_finished() and all((self.folder.path / name).exists() for name in names):
            # A damaged table is written again, from the folds.
            with self.folder.locked(), suppress(InputError):
                self.earlier = read_results(self.folder.path)
                return
        first = first_decoded(self._unfinished_models(), self.windows, self.experiment.best_pairs)
        self.windows = self.windows.decoded(first, progress)
        self._plan_folds()

    def run(self, progress: Progress, *, report: bool, hold: bool = False) -> Results:
        """Run the planned folds and write the results. Raises ModelError if every model fails.

        With `hold`, the folder's earlier results stay until `release` is called.
        """
        if self.earlier and not self._regroups():
            return self.earlier
        with self.folder.locked(), naming_failed_writes(self.folder.path):
            if self.earlier:
                self.folder.check_continues(self.state)
                results = self._with_subgroups(self.earlier)
                self.held = results, self.state.model_copy(update={"finished": self.identity})
                self._finish(progress, report=True)
                return results
            self._claim_folder()
            outcomes, failures = self._run_folds(progress, report=report)
            keys = {outcome.cell.name: outcome.cell.key for outcome in outcomes}
            state = self.state.model_copy(update={"cells": keys})
            self.folder.save_state(state)
            if not any(o.results and not o.cell.split.shuffled for o in outcomes):
                raise ModelError("\n".join(["Every model failed.", *describe_failures(failures)]))
            results = tabulate(outcomes, self.windows, self._provenance(failures))
            results = self._with_subgroups(results)
            if report and not self.windows.classes:
                results = with_examples(results, outcomes, self.windows)
            done = {"finished": None if failures else self.identity, "replacing": False}
            self.held = results, state.model_copy(update=done)
            if not hold:
                self._finish(progress, report=report)
            return results

    def release(self, progress: Progress) -> None:
        """Write the results that `run` held back, if any."""
        if self.held:
            with self.folder.locked(), naming_failed_writes(self.folder.path):
                self._finish(progress, report=True)

    def _finish(self, progress: Progress, *, report: bool) -> None:
        assert self.held
        (results, state), self.held = self.held, None
        if report:
            self._write(results, progress)
        self.folder.save_state(state)

    def _size(self) -> dict[str, Any]:
        return {
            "patients": self.windows.recordings["patient"].nunique(),
            "hours": float(self.windows.recordings["recorded_s"].sum()) / 3600,
            "windows": len(self.windows),
            "seizure_windows": int(self.windows.table["label"].sum()),
        }

    def _is_finished(self) -> bool:
        found = None if self.overwrite else self.folder.state()
        if found is None or found.finished != self.identity:
            return False
        # Whoever only adds subgroups gets no new fits, if the source of their code is on record.
        on_record = not any(isinstance(model, Model) for model in self.experiment.models)
        regroups = bool(self.groupings) and self._regroups()
        return all(cell.reusable for cell in self.cells) or (on_record and regroups)

    def _regroups(self) -> bool:
        found = self.folder.state()
        return found is not None and found.subgroups != self.state.subgroups

    def _with_subgroups(self, results: Results) -> Results:
        merge_gap = self.experiment.merge_gap
        return replace(
            results,
            subgroups=subgroup_table(results, self.groupings, self.windows.table, merge_gap),
            provenance=results.provenance.model_copy(update={"by": self.provenance.by}),
        )

    def _unfinished_models(self) -> list[Model]:
        """The models that need features: all but those that an earlier run finished here."""
        found = self.folder.state()
        finished = self.resumed & set(found.cells.values()) if found and found.finished else set()
        return [cell.model for cell in self.cells if cell.key not in finished]

    def _plan_folds(self) -> None:
        table = self.windows.table
        self.plans = plan_splits(self.experiment, table, tested=self.tested, timed=self.timed)

    def _tasks(self) -> list[Task]:
        return [(cell, n) for cell in self.cells for n in range(len(self.plans[cell.split].folds))]

    def _claim_folder(self) -> None:
        if not self.overwrite:
            # Another run may have come and gone since this job was made.
            self.folder.check_continues(self.state)
        self.folder.remove_folds(keep=self.resumed)
        self.folder.save_state(self.state)
        # Earlier tables keep the settings that made them, until `_write` replaces both.
        if not self.folder.has_tables():
            with result_files(self.folder.path, self.notify).replacing() as scratch:
                stage_experiment(self.experiment, scratch, EXPERIMENT)

    def _run_folds(
        self, progress: Progress, *, report: bool
    ) -> tuple[list[Outcome], list[Failure]]:
        """The cells whose folds have all finished, and the folds that have failed."""
        shown = [cell for cell in self.cells if report and not cell.split.shuffled]
        shares = {
            cell: fold_shares(self.plans[cell.split], self.windows.table, number, len(shown))
            for number, cell in enumerate(shown)
        }
        seizures = self.windows.seizures
        files = _files(seizures)

        def make_task(task: Task) -> Callable[[], FoldResult | str]:
            cell, fold = task[0], self.plans[task[0].split].folds[task[1]]
            train, test = self.windows.subset(fold.train), self.windows.subset(fold.test)
            tested = set(_files(test.recordings))
            test = replace(test, seizures=seizures.loc[[file in tested for file in files]])
            n_shown = shares[cell][task[1]] if cell in shares else 0
            return partial(failure_as_text, run_fold, cell, train, test, n_shown)

        tasks = self._tasks()
        done = {task: result for task in tasks if (result := self.folder.load_fold(*task))}
        left, failed = [task for task in tasks if task not in done], {}
        deferred = partial(Deferred, make_task)
        for task, answer in run_tasks("Cross-validating", deferred, left, progress):
            if isinstance(answer, str):
                failed[task] = answer
            else:
                self.folder.save_fold(*task, answer)
                done[task] = answer
        outcomes = [
            Outcome(cell, self.plans[cell.split], [done[task] for task in tasks if task[0] is cell])
            for cell in self.cells
            if not any(task[0] is cell for task in failed)
        ]
        failures = [
            Failure(c.model.name, c.split.cv, self.plans[c.split].folds[n].name, failed[c, n])
            for c, n in tasks
            if (c, n) in failed
        ]
        return outcomes, failures

    def _provenance(self, failures: list[Failure]) -> Provenance:
        versions = {"eegclf": __version__, "python": platform.python_version()}
        recordings = self.windows.recordings
        tested = recordings[recordings["dataset"].isin(self.tested)] if self.tested else recordings
        return self.provenance.model_copy(
            update={
                "versions": versions | {name: version(name) for name in self._libraries()},
                "excerpts": bool(is_excerpt(tested).any()),
                "pairs": self.windows.pairs,
                "window": self.windows.window,
                "step": self.windows.step,
                "classes": self.windows.classes,
                "multiclass": self.experiment.multiclass if self.windows.classes else "",
                "models": {cell.model.name: cell.model.description for cell in self.cells},
                "parameters": {cell.model.name: model_in_words(cell.model) for cell in self.cells},
                "failures": failures,
                "data_digest": self.windows.digest(),
            }
        )

    def _libraries(self) -> list[str]:
        """Ours, and the installed ones that a network rests on."""
        if not any(is_network(split_steps(cell.model.classifier)[1]) for cell in self.cells):
            return [*_LIBRARIES]
        installed = (name for name in _OF_NETWORKS if any(distributions(name=name)))
        return [*_LIBRARIES, *(name for name in installed if name in sys.modules)]

    def _write(self, results: Results, progress: Progress) -> None:
        progress("Writing the report", 0, 1)
        folder = self.folder.path
        # The earlier report goes with its tables, even if the new one then fails.
        with result_files(folder, self.notify).replacing() as scratch:
            stage_results(results, scratch)
            stage_experiment(self.experiment, scratch, EXPERIMENT)
        write_own_report(results, folder, self.notify)
        progress("Writing the report", 1, 1)


def _files(table: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(table["dataset"], table["file"], strict=True))


def describe_failures(failures: list[Failure]) -> list[str]:
    """A line for each cell that failed, with its first reason."""
    cells = defaultdict(list)
    for failure in failures:
        cells[failure.model, failure.cv].append(failure)
    return [
        f"{model} ({cv}) failed in {len(own)} of its folds; in {own[0].fold}: {own[0].message}"
        for (model, cv), own in cells.items()
    ]


def _with_schemes(
    experiment: Experiment, provenance: Provenance, notify: Notify
) -> tuple[Experiment, Provenance]:
    """With the schemes that the data allow, unless the user has chosen some."""
    if not provenance.grouped and ("cross-patient" in experiment.cv or experiment.test_data):
        scheme = "A transfer" if experiment.test_data else "The cross-patient scheme"
        raise InputError(f"{scheme} is refused: {_UNGROUPED}")
    if experiment.cv:
        return experiment, provenance
    schemes = ["within-patient", "cross-patient"]
    if not provenance.grouped:
        note = f"The {schemes.pop()} scheme is left out: {_UNGROUPED}"
        provenance = _with_note(provenance, note, notify)
    return experiment.model_copy(update={"cv": schemes}), provenance


def _with_note(provenance: Provenance, note: str, notify: Notify) -> Provenance:
    notify(f"Note: {note}")
    return provenance.model_copy(update={"notes": [*provenance.notes, note]})
