"""From labelled windows to a detector. A fold of a cross-validation is trained as `train` is."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from sklearn.base import BaseEstimator, clone

from eegclf._core.arrays import Indices
from eegclf._core.checks import check_flag
from eegclf._core.messages import Note, Notify, Progress, count, ignore, silent, tell
from eegclf._core.parallel import workers
from eegclf._core.settings import Finite, Number, Settings, Whole
from eegclf.alarms._rule import AlarmRule
from eegclf.classifiers import CompactSVM
from eegclf.corpus._array_windows import given_windows, is_cut, training_windows
from eegclf.corpus._cohort_windows import (
    CohortWindows,
    Features,
    Windowing,
    choosing_pairs,
    prepare_cohort,
)
from eegclf.corpus._labelled_windows import LabelledWindows
from eegclf.datasets import CohortOptions
from eegclf.datasets._cohort import advising_options, as_options
from eegclf.datasets._load import LabelledData
from eegclf.detector._detector import Detector
from eegclf.detector._model import TRAINING_COLUMNS, Model, ready_to_fit, split_steps, window_scores
from eegclf.detector._model_file import check_storable
from eegclf.detector._presets import preset
from eegclf.detector._profile import SignalProfile
from eegclf.detector._series import for_series, split_adapter
from eegclf.detector._trained import cohort_scores
from eegclf.errors import InputError
from eegclf.evaluation._splitters import inner_splits
from eegclf.evaluation._thresholds import MAX_CALIBRATION_HOURS, Calibration, calibrate_out_of_fold
from eegclf.evaluation._training_sample import training_sample
from eegclf.features._cache import FeatureCache
from eegclf.training._compact import anonymous_profile, compact_model, disjoint_groups
from eegclf.training._idle import refuse_idle_parameters
from eegclf.training._pair_selection import first_decoded, select_pairs
from eegclf.training._tuning import parameter_path, qualified_grid, tune
from eegclf.windows import PHASES
from eegclf.windows._usability import window_spectra

Seed = Annotated[Whole, Field(ge=0, le=2**32 - 1)]
TrainSize = Annotated[Whole, Field(ge=2)]

NOT_TUNED = "Not tuned: the training data is too little to be split again."

_PROFILED_WINDOWS = 500


class _NotGiven(float):
    """A default that can be told from the same number, given."""


_WINDOW = _NotGiven(10)


class TrainingSettings(Settings):
    """How a detector is trained: what `train` and an experiment share, checked here for both."""

    train_size: TrainSize = 4000
    false_alarms_per_day: Annotated[Finite, Field(ge=0)] | None = None
    calibration_hours: Annotated[Number, Field(ge=0)] = MAX_CALIBRATION_HOURS
    smoothing: Whole = AlarmRule.smoothing
    merge_gap: Number = AlarmRule.merge_gap
    background: Annotated[Finite, Field(ge=0)] | None = None
    best_pairs: Annotated[Whole, Field(ge=1)] | None = None

    @field_validator("smoothing", "merge_gap")
    @classmethod
    def _check_with_the_rule(cls, value: Any, info: ValidationInfo) -> Any:
        AlarmRule(**{str(info.field_name): value})
        return value

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        if self.false_alarms_per_day is not None and not self.calibration_hours:
            raise ValueError("false_alarms_per_day needs calibration_hours above 0. Drop one")
        return self


class FitSettings(TrainingSettings):
    """The settings of one fit, which has one seed."""

    seed: Seed = 0

    def uncalibrated(self) -> Self:
        """These settings, for a fit whose plain scores are all that is wanted."""
        plain = {"calibration_hours": 0.0, "false_alarms_per_day": None, "background": 0.0}
        return self.model_copy(update=plain)


class TrainingLog(BaseModel):
    """What a fit trained on and chose.

    `chosen` has the index of each tuned value in its grid, and `pairs` those that it selected.
    """

    model_config = ConfigDict(ser_json_inf_nan="strings")

    train_windows: int
    train_seizure_windows: int
    threshold: float = np.nan
    false_alarms_target: float | None = None
    calibration_false_alarms_per_day: float = np.nan
    calibration_hours: float = 0.0
    parameters: str
    note: str
    chosen: dict[str, int] = {}
    pairs: tuple[str, ...] = ()


_DEFAULTS = FitSettings()


def train(
    data: LabelledData | LabelledWindows | ArrayLike,
    model: str | Model = "default",
    *,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sfreq: float | None = None,
    ch_names: Sequence[str] | None = None,
    patients: Iterable[str] = (),
    options: CohortOptions | None = None,
    skip_bad: bool = False,
    pairs: str | Sequence[str] = (),
    best_pairs: int | None = None,
    window: float = _WINDOW,
    step: float | None = None,
    train_size: int = _DEFAULTS.train_size,
    seed: int = _DEFAULTS.seed,
    false_alarms_per_day: float | None = None,
    calibration_hours: float = _DEFAULTS.calibration_hours,
    smoothing: int = _DEFAULTS.smoothing,
    merge_gap: float = _DEFAULTS.merge_gap,
    background: float | None = None,
    compact: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> Detector:
    """Train a detector on labelled recordings, just as a fold of a cross-validation is trained.

    Parameters
    ----------
    data : paths, mne.io.Raw objects, mne.Epochs, array or LabelledWindows
        Recordings, label tables or folders; one Raw or several, with seizures in their annotations
        (see `load_cohort`); or windows that are already cut, whose channels are taken as they are
        unless `pairs` is given. An array is (n_windows, n_channels, n_times) in µV.
    model : str or Model, default="default"
        A preset's name, or a model of your own.
    y : array-like of shape (n_windows,), default=None
        For cut windows: 1 for seizure, 0 for normal. Epochs need none if their events are named
        as annotations are, such as "seizure" or "sz"; all their other events are normal.
    groups : array-like of shape (n_windows,), default=None
        For cut windows: their patients. Epochs may have them as "patient" in their metadata.
    sfreq : float, default=None
        For an array: its rate in Hz.
    ch_names : sequence of str, default=None
        For an array: its channels. 18 without names are the pairs of the montage.
    patients : iterable of str, default=()
        Train on these patients only. By default, on all.
    options : CohortOptions, default=None
        How the recordings and their labels are read.
    skip_bad : bool, default=False
        Go on without the files that cannot be used.
    pairs : str or sequence of str, default=()
        Train on these pairs only, such as "F7-T7,T7-P7" or "temporal"; see `ReadOptions`.
    best_pairs : int, default=None
        Keep this many pairs: those that, together, separate the training windows best.
    window : float, default=10.0
        The length of a window, from 1 to 600 seconds. Cut windows have their own.
    step : float, default=None
        Seconds from one window's start to the next. None means `window`.
    train_size : int, default=4000
        The most windows that the classifier is fitted on.
    seed : int, default=0
        Seeds the training sample, and any `random_state` that is not set.
    false_alarms_per_day : float, default=None
        The rate that the threshold is set for. None means 5, given 4.8 h of training data.
    calibration_hours : float, default=24.0
        The most hours that are scored to set the threshold. 0 keeps the classifier's own.
    smoothing : int, default=1
        The number of windows whose scores are averaged for an alarm.
    merge_gap : float, default=90.0
        Alarms that lie closer than this, in seconds, are one event.
    background : float, default=None
        Scores are judged against this many minutes of the recording's own past; see `AlarmRule`.
        0 is off, and None means the model's own.
    compact : bool, default=False
        Fit a kernel SVM as a `CompactSVM`, and keep no window's features, patient id or file
        name, so that the model file can be shared. Other models are refused.
    jobs : int, default=None
        The number of cores to use. None means all.
    progress : callable, default=silent
        Called with a task's name, the steps done and the steps in all.
    notify : callable, default=ignore
        Called with each note on the data and the threshold.

    Returns
    -------
    Detector

    Examples
    --------
    >>> detector = train("eeg", "svm-rbf", patients=["sim01", "sim02"], jobs=1)
    >>> len(detector.detect("eeg/sim03/sim03_01.edf").windows)
    60
    """
    if isinstance(data, Settings) or (isinstance(data, str | Path) and _is_toml(Path(data))):
        raise InputError("For an experiment, use eegclf.experiments.train_experiment.")
    chosen = preset(model) if isinstance(model, str) else model
    if not isinstance(chosen, Model):
        raise InputError(
            f"model is a {type(model).__name__}. Give a preset's name, or "
            "eegclf.models.Model(name, features, classifier). Labels go in `y=`."
        )
    check_flag("compact", compact)
    chosen = compact_model(chosen) if compact else chosen
    qualified_grid(chosen.classifier, chosen.grid)  # A bad grid is refused before any work.
    refuse_idle_parameters([chosen])
    windowing = Windowing(window=window, step=window if step is None else step)
    check_storable(windowing.window)
    settings = FitSettings(
        train_size=train_size,
        seed=seed,
        false_alarms_per_day=false_alarms_per_day,
        calibration_hours=calibration_hours,
        smoothing=smoothing,
        merge_gap=merge_gap,
        background=background,
        best_pairs=best_pairs,
    )
    about = {"y": y, "groups": groups, "sfreq": sfreq, "ch_names": ch_names}
    _refuse_unused(about, options, cut=is_cut(data))
    with FeatureCache.from_environment().in_use() as cache, ExitStack() as stack:
        stack.enter_context(workers(jobs))
        if is_cut(data):
            windows = training_windows(
                given_windows(data, y, groups, sfreq, ch_names),
                Path(stack.enter_context(TemporaryDirectory())) / "X.npy",
                cache,
                patients=patients,
                pairs=pairs,
                window=None if window is _WINDOW else window,
                step=step,
            )
            check_storable(windows.window)
        else:
            stack.enter_context(advising_options())
            _, windows = prepare_cohort(
                data,
                choosing_pairs(options, pairs),
                windowing,
                patients=patients,
                skip_bad=skip_bad,
                cache=cache,
                progress=progress,
                notify=lambda note: notify(as_options(note)),
            )
        return train_on(
            windows, chosen, settings, compact=compact, progress=progress, notify=notify
        )


def train_on(
    windows: CohortWindows,
    model: Model,
    settings: FitSettings,
    *,
    rows: Indices | None = None,
    compact: bool,
    progress: Progress,
    notify: Notify,
) -> Detector:
    """Decode `windows`, and fit as a fold with the training `rows` would; by default, on all.

    With `compact`, the model is one that `compact_model` gave.
    """
    first = first_decoded([model], windows, settings.best_pairs)
    windows = windows.for_models([model, *first])
    tell(notify, windows.resampling_notes())
    windows = (windows if rows is None else windows.subset(rows)).decoded(first, progress)
    progress("Training", 0, 1)
    detector, log = fit_detector(model, windows, settings, profiled=True)
    if settings.false_alarms_per_day is not None and log.false_alarms_target is None:
        raise InputError(
            "`false_alarms_per_day=` would have no effect. Drop it, or train on more continuous "
            f"EEG. {log.note}"
        )
    progress("Training", 1, 1)
    detector = anonymous(detector) if compact else detector
    tell(notify, detector.notes)
    return detector


def _is_toml(path: Path) -> bool:
    return path.suffix == ".toml" and not path.is_dir()


def _refuse_unused(
    about_windows: Mapping[str, object], options: CohortOptions | None, *, cut: bool
) -> None:
    """Raise InputError for a setting that this kind of data would ignore."""
    if cut and options is not None:
        raise InputError("`options=` says how recordings are read, but these are windows. Drop it.")
    for name, value in about_windows.items():
        if not cut and value is not None:
            raise InputError(
                f"`{name}=` describes cut windows; recordings carry their own. Drop it."
            )


def anonymous(detector: Detector) -> Detector:
    """The detector with counts in place of its table of training windows."""
    training = detector.training
    return replace(
        detector,
        training=training.iloc[:0].astype({"patient": str, "file": str}),
        profile=anonymous_profile(detector.profile, training),
        notes=(f"Trained on {describe_training(training)}.", *detector.notes),
    )


def describe_training(training: pd.DataFrame) -> str:
    """Such as "716 windows (415 seizure) of 14 patients"."""
    patients = count(training["patient"].nunique(), "patient")
    return f"{len(training):,} windows ({training['label'].sum():,} seizure) of {patients}"


def fit_detector(
    model: Model, windows: CohortWindows, settings: FitSettings, *, profiled: bool = False
) -> tuple[Detector, TrainingLog]:
    """Tune, fit and calibrate `model`, with nothing but `windows` to learn from.

    Only a detector that will meet other recordings need be `profiled`, which reads EEG again.
    """
    windows = with_best_pairs(model, windows, settings)
    sample = draw_sample(windows, settings)
    features, labels = sample.features(model), sample.table["label"].to_numpy()
    fitted, tuned = fit_tuned(model, features, sample.table, settings.seed)
    notes = [NOT_TUNED] if model.grid and not tuned else []
    grid, settled = qualified_grid(model.classifier, model.grid), with_parameters(model, tuned)
    rule = _alarm_rule(settled, settings, fitted, sample.table, features)
    calibration = _calibrate(settled, rule, windows, settings)
    notes += [Note("threshold", calibration.note)] if calibration.note else []
    selected = windows.pairs if settings.best_pairs else ()
    detector = Detector(
        model=model,
        classifier=fitted,
        pairs=windows.pairs,
        window=windows.window,
        step=windows.step,
        rule=calibration.rule,
        training=sample.table[TRAINING_COLUMNS],
        profile=_profile(sample) if profiled else SignalProfile(),
        channels=windows.channels,
        simulated=windows.simulated,
        notes=(*_threshold_note(calibration), *notes),
        sfreq=windows.stage_sfreqs[model.name],
    )
    log = TrainingLog(
        train_windows=len(labels),
        train_seizure_windows=int(labels.sum()),
        threshold=calibration.rule.threshold,
        false_alarms_target=calibration.target,
        calibration_false_alarms_per_day=calibration.reached,
        calibration_hours=calibration.hours,
        parameters=describe_tuned(tuned),
        note=" ".join(notes),
        chosen={
            key: [one is value for one in grid[key]].index(True) for key, value in tuned.items()
        },
        pairs=selected,
    )
    return detector, log


def _profile(sample: CohortWindows) -> SignalProfile:
    normal = np.flatnonzero(sample.table["label"] == 0)
    blocks = sample.signals(normal[:: 1 + len(normal) // _PROFILED_WINDOWS])
    return SignalProfile.from_spectra([window_spectra(*block) for block in blocks])


def with_best_pairs(model: Model, windows: CohortWindows, settings: FitSettings) -> CohortWindows:
    """`windows` with only the `best_pairs` for their own labels, if that setting is given."""
    if not settings.best_pairs or settings.best_pairs >= len(windows.pairs):
        return windows
    return windows.with_pairs(
        select_pairs(draw_sample(windows, settings), settings.best_pairs), model
    )


def fit_tuned(
    model: Model, features: Features, table: pd.DataFrame, seed: int
) -> tuple[BaseEstimator, dict[str, Any]]:
    """The classifier, fitted to the `label` of a window table, and the values that tuning chose."""
    labels, tuned = ready_to_fit(model.classifier, table["label"].to_numpy(), seed), {}
    if model.grid:
        adapter, classifier = None, _seeded(model.classifier, seed)
        if features.ndim > 2:
            adapter, classifier = split_adapter(classifier)
        searched = features if adapter is None else adapter.transform(features)
        tuned = tune(classifier, model.grid, searched, labels, inner_splits(table))
    settled = with_parameters(model, tuned).classifier
    return fit_classifier(settled, features, labels, seed, table), tuned


def describe_tuned(values: Mapping[str, Any]) -> str:
    """Such as "C=3, width=0.5"."""
    return ", ".join(f"{key.rpartition('__')[2]}={value}" for key, value in values.items())


def with_parameters(model: Model, parameters: Mapping[str, Any]) -> Model:
    """`model` with these parameters of its classifier set, and nothing left to tune."""
    return replace(model, classifier=clone(model.classifier).set_params(**parameters), grid={})


def draw_sample(
    windows: CohortWindows, settings: FitSettings, among: Indices | None = None
) -> CohortWindows:
    """The seeded sample of usable windows that a classifier is fitted on, from all by default."""
    among = np.arange(len(windows)) if among is None else among
    rows = training_sample(windows.table, among, size=settings.train_size, seed=settings.seed)
    if windows.table["label"].iloc[rows].nunique() < 2 and not windows.classes:
        raise InputError(
            "The usable windows are all of one class: the others are flat or not finite. "
            "`eegclf inspect` shows in which files; an array must be in µV."
        )
    return windows.subset(rows)


def fit_classifier(
    classifier: BaseEstimator,
    features: Features,
    labels: NDArray[Any],
    seed: int,
    table: pd.DataFrame,
) -> BaseEstimator:
    """A fitted copy of `classifier`, which takes features as the model's stage gives them.

    `table` has their windows, whose overlap a `CompactSVM` must know.
    """
    classifier = _seeded(classifier, seed)
    if features.ndim > 2:
        classifier = for_series(classifier)
    if not isinstance(split_steps(classifier)[1], CompactSVM):
        return classifier.fit(features, labels)
    last_step = parameter_path(classifier, "n_centres").removesuffix("n_centres")
    return classifier.fit(features, labels, **{f"{last_step}groups": disjoint_groups(table)})


def _alarm_rule(
    model: Model, settings: FitSettings, fitted: Any, table: pd.DataFrame, features: Features
) -> AlarmRule:
    """The rule before calibration. Its level is that of the sample's calm windows.

    They are scored by a fit without them: a KNN, or a forest, scores its own rows far lower.
    """
    minutes = model.background if settings.background is None else settings.background
    rule = AlarmRule(smoothing=settings.smoothing, merge_gap=settings.merge_gap, background=minutes)
    if not minutes:
        return rule
    labels, rows = table["label"].to_numpy(), np.arange(len(table))
    calm = (labels == 0) & (table["phase"].to_numpy() == PHASES.index("normal"))
    # Whole stretches, since windows may overlap; and few, so that the fit stays like the real one.
    held = np.concatenate(np.array_split(rows[calm if calm.any() else labels == 0], 24)[::4])
    rest = np.delete(rows, held)
    with suppress(ValueError):  # Part of a very small sample cannot be fitted.
        fitted = fit_classifier(
            model.classifier, features[rest], labels[rest], settings.seed, table.iloc[rest]
        )
    return replace(rule, background_level=float(np.median(window_scores(fitted, features[held]))))


def _calibrate(
    model: Model, rule: AlarmRule, windows: CohortWindows, settings: FitSettings
) -> Calibration:
    if not settings.calibration_hours:
        return Calibration(rule, None, np.nan, 0.0, "")

    def fit_and_score(train: Indices, test: Indices) -> NDArray[np.float64]:
        sample = draw_sample(windows, settings, train)
        fitted, _ = fit_tuned(model, sample.features(model), sample.table, settings.seed)
        return cohort_scores(fitted, model, windows.subset(test))

    return calibrate_out_of_fold(
        rule,
        windows.table,
        np.arange(len(windows)),
        fit_and_score,
        false_alarms_per_day=settings.false_alarms_per_day,
        max_hours=settings.calibration_hours,
        seed=settings.seed,
    )


def _threshold_note(calibration: Calibration) -> list[str]:
    if calibration.target is None:
        return []
    text = (
        f"The threshold is set for {calibration.target:g} false alarms a day; it gave "
        f"{calibration.reached:.1f} in {calibration.hours:.1f} h of out-of-fold training data."
    )
    return [Note("threshold", text)]


def _seeded(classifier: BaseEstimator, seed: int) -> BaseEstimator:
    """A copy that gives the same answer every time."""
    unset = [
        name
        for name, value in classifier.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(classifier).set_params(**dict.fromkeys(unset, seed))
