"""Training one model of an experiment on all of its data, as each of its folds was trained."""

from collections.abc import Mapping
from typing import TypeVar

from eegclf._core.checks import unknown_name
from eegclf._core.files import PathLike
from eegclf._core.messages import Notify, Progress, ignore, silent, some
from eegclf.datasets import load_cohort, tested_datasets
from eegclf.errors import InputError
from eegclf.experiments._config import Experiment, cohort_options, fit_settings, split_into_parts
from eegclf.experiments._model_specs import expand_models
from eegclf.models import Detector, train

Choice = TypeVar("Choice")


def train_experiment(
    experiment: Experiment | PathLike,
    model: str | None = None,
    *,
    arm: str | None = None,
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
    compact, jobs, progress, notify
        As for `train`.

    Returns
    -------
    Detector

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
    variants = {
        one.name: (one, seed) for one, seed in expand_models(settings.models, settings.seeds)
    }
    chosen, seed = _choose("model", model, variants)
    part = _choose("arm", arm, split_into_parts(settings))
    if not part.data:
        raise InputError("data: none is given. Name a folder, a label table or recordings.")
    patients, pairs = _training_side(part, progress) if part.test_data else (part.patients, ())
    return train(
        part.data,
        chosen,
        patients=patients,
        options=cohort_options(part),
        skip_bad=part.skip_bad,
        pairs=pairs,
        window=part.window[0],
        step=part.step[0],
        compact=compact,
        jobs=jobs,
        progress=progress,
        notify=notify,
        **dict(fit_settings(part, seed)),
    )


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


def _training_side(part: Experiment, progress: Progress) -> tuple[list[str], tuple[str, ...]]:
    """The patients that a transfer trains on, and its pairs if `test_data` lacks some."""
    options = cohort_options(part)
    tested = tested_datasets(part.data, part.test_data, options)
    both = load_cohort([*part.data, *part.test_data], options, progress=progress)
    both = both.for_training(skip_bad=part.skip_bad, patients=part.patients, progress=progress)
    own = [entry for entry in both.entries if entry.dataset not in tested]
    if not own:
        raise InputError("data: no labelled recording of it is left to train on. Check `patients`.")
    fewer = any(entry.recording.pairs != both.pairs for entry in own)
    patients = sorted({entry.patient for entry in own}) if part.patients else []
    return patients, both.pairs if fewer else ()
