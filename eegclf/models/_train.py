"""From a cohort to a detector."""

from collections.abc import Iterable

import numpy as np

from eegclf._core.messages import Notify, Progress, ignore, silent
from eegclf._core.parallel import workers
from eegclf.datasets import CohortOptions, Data, load_cohort
from eegclf.errors import InputError
from eegclf.features import SHORTEST_WINDOW_S
from eegclf.features._cache import FeatureCache
from eegclf.models._corpus import SHORTEST_STEP_S, cut_cohort
from eegclf.models._detector import Detector
from eegclf.models._model import Model
from eegclf.models._presets import preset
from eegclf.models._profile import SignalProfile
from eegclf.models._training import DEFAULTS, Fitted, TrainingOptions, fit_model

_PROFILED_WINDOWS = 500


def train(
    data: Data,
    model: str | Model = "default",
    *,
    patients: Iterable[str] = (),
    options: CohortOptions | None = None,
    skip_bad: bool = False,
    window: float = 10.0,
    step: float | None = None,
    train_size: int = DEFAULTS.train_size,
    seed: int = 0,
    false_alarms_per_day: float | None = None,
    calibration_hours: float = DEFAULTS.calibration_hours,
    smoothing: int = DEFAULTS.smoothing,
    merge_gap: float = DEFAULTS.merge_gap,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Detector:
    """A detector trained on all labelled recordings of `data`, or on those of `patients`.

    It is trained just as a fold of a cross-validation is. `options` say how the data are read; the
    other arguments mean what the experiment file's keys of the same names do.
    """
    chosen = preset(model) if isinstance(model, str) else model
    if not isinstance(chosen, Model):
        raise InputError(
            f"model is a {type(model).__name__}. Give a preset's name, or "
            "eegclf.models.Model(name, features, classifier)."
        )
    options, step = options or CohortOptions(), window if step is None else step
    _require_seconds("window", window, SHORTEST_WINDOW_S)
    _require_seconds("step", step, SHORTEST_STEP_S)
    training = TrainingOptions(
        train_size=train_size,
        seed=seed,
        false_alarms_per_day=false_alarms_per_day,
        calibration_hours=calibration_hours,
        smoothing=smoothing,
        merge_gap=merge_gap,
    )
    cohort = load_cohort(data, options, progress=progress)
    cohort = cohort.for_training(skip_bad=skip_bad, patients=patients, progress=progress)
    with FeatureCache.from_environment().in_use() as cache, workers(jobs):
        corpus = cut_cohort(
            cohort, window=window, step=step, read=options.read, cache=cache, progress=progress
        )
        for note in [*cohort.notes, *corpus.file_notes()]:
            notify(f"Note: {note}")
        for problem in cohort.problems:
            notify(f"Skipped: {problem.message}")
        windows = corpus.windows.prepared([chosen.features], progress)
        progress("Training", 0, 1)
        fitted = fit_model(chosen, windows, training)
        progress("Training", 1, 1)
    notes = (*_threshold_note(fitted), *fitted.notes)
    for note in notes:
        notify(f"Note: {note}")
    return Detector(
        model=chosen,
        classifier=fitted.classifier,
        pairs=cohort.pairs,
        window=float(window),
        step=float(step),
        rule=fitted.calibration.rule,
        training=fitted.sample.table[["patient", "file", "start", "label"]],
        profile=_profile(fitted),
        channels=options.read.channels,
        simulated=cohort.simulated,
        notes=notes,
    )


def _require_seconds(name: str, seconds: float, least: float) -> None:
    if not least <= seconds < np.inf:
        raise InputError(f"{name} is {seconds}. Give {least:g} s or more.")


def _threshold_note(fitted: Fitted) -> list[str]:
    calibration = fitted.calibration
    if calibration.target is None:
        return []
    return [
        f"The threshold is set for {calibration.target:g} false alarms a day; it gave "
        f"{calibration.reached:.1f} in {calibration.hours:.1f} h of out-of-fold training data."
    ]


def _profile(fitted: Fitted) -> SignalProfile:
    normal = np.flatnonzero(fitted.sample.table["label"] == 0)
    spread = fitted.sample.subset(normal[:: 1 + len(normal) // _PROFILED_WINDOWS])
    return SignalProfile.from_windows(spread.signals())
