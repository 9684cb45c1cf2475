"""Training one model of an experiment on all of its data, as each of its folds was trained."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from eegclf._core.checks import check_flag, unknown_name
from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, Progress, ignore, silent, some
from eegclf._core.parallel import workers
from eegclf.detector._detector import Detector
from eegclf.detector._model_file import check_savable, check_storable
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment, fit_settings, split_into_arms
from eegclf.experiments._effects import refuse_idle_settings
from eegclf.experiments._model_specs import expand_models
from eegclf.experiments._run import load_arm
from eegclf.features._cache import FeatureCache
from eegclf.training._compact import compact_model
from eegclf.training._training import train_on

Choice = TypeVar("Choice")


def train_experiment(
    experiment: Experiment | PathLike,
    model: str | None = None,
    *,
    arm: str | None = None,
    out: PathLike | None = None,
    compact: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Detector:
    """Train one of an experiment's models on all of its `data`, with all of its settings.

    Parameters
    ----------
    experiment : Experiment or path
        The settings, or the experiment file that holds them. Its `test_data` is not learned from.
    model : str, default=None
        The model's name as the results show it, such as "svm-rbf[C=3]". Needed if it has several.
    arm : str, default=None
        The name of one of a study's result folders, such as "pairs-temporal". Needed for a study.
    out : path, default=None
        A model file to save it in. A model that no such file can hold is refused before training.
    compact, jobs, progress, notify
        As for `train`.

    Examples
    --------
    >>> from eegclf import Experiment
    >>> study = Experiment(data="eeg", models=["svm-rbf", "perceptron"], window=[5, 20])
    >>> train_experiment(study, "svm-rbf", arm="window-20", jobs=1).window
    20.0
    """
    settings = experiment if isinstance(experiment, Experiment) else Experiment.load(experiment)
    if settings.task != "seizure":
        raise InputError(
            f"The experiment's task is {settings.task}, but a detector tells seizure from normal "
            "EEG. Remove `task` to train one."
        )
    refuse_idle_settings(settings)
    variants = {
        one.name: (one, seed) for one, seed in expand_models(settings.models, settings.seeds)
    }
    chosen, seed = _choose("model", model, variants)
    own = _choose("arm", arm, split_into_arms(settings))
    check_storable(own.window[0])
    check_flag("compact", compact)
    chosen = compact_model(chosen) if compact else chosen
    if out is not None:
        check_savable(chosen)
    with FeatureCache.from_environment().in_use() as cache, workers(jobs):
        # A transfer's pairs, and the rate of a user's own stage, depend on `test_data` too.
        _, windows, tested = load_arm(own, cache, progress, notify)
        rows = np.flatnonzero(~windows.table["dataset"].isin(tested))
        if not len(rows):
            raise InputError("data: no window of it is left to train on. Check `patients`.")
        detector = train_on(
            windows,
            chosen,
            fit_settings(own, seed),
            rows=rows,
            compact=compact,
            progress=progress,
            notify=notify,
        )
    if out is not None:
        detector.save(out)
    return detector


def _choose(kind: str, name: str | None, choices: Mapping[str, Choice]) -> Choice:
    if name is None and len(choices) == 1:
        return next(iter(choices.values()))
    if name is None:
        raise InputError(
            f"The experiment has {len(choices)} {kind}s. Name one with `{kind}=`: "
            f"{some(choices, most=20)}."
        )
    if "" in choices and name:
        raise InputError(f"The experiment is no study, so it has no {kind}s. Drop `{kind}=`.")
    if name not in choices:
        raise InputError(unknown_name(f"{kind} of the experiment:", name, choices))
    return choices[name]
