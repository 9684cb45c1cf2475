"""From a detector and a little labelled EEG of one patient or site to a better detector."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from eegclf._core.messages import Note, Notify, Progress, count, kind_of
from eegclf._core.parallel import workers
from eegclf.alarms._rule import AlarmRule, judge_scores
from eegclf.corpus._cache import FeatureCache
from eegclf.corpus._cohort_windows import CohortWindows, Indices, Windowing, prepare_cohort
from eegclf.datasets import CohortOptions
from eegclf.datasets._load import LabelledData
from eegclf.detector._correction import CorrectedClassifier
from eegclf.detector._model import Model
from eegclf.detector._trained import Trained, cohort_scores
from eegclf.errors import InputError
from eegclf.features import Symbols, Waveform
from eegclf.windows._table import Floats
from eegclf.windows._usability import UNUSABLE

Adapted = TypeVar("Adapted", bound=Trained)

# Of each class, this many of the worst-scored windows are learned, and as many of the rest.
_HARDEST = 250
_FOLDS = 4
# Seizure-free EEG cannot show what a higher threshold would miss, so its rise is bounded.
_HEADROOM, _LARGEST_RISE = 0.1, 0.3


def adapt(
    detector: Adapted,
    data: LabelledData,
    *,
    patients: Iterable[str],
    options: CohortOptions,
    skip_bad: bool,
    jobs: int | None,
    progress: Progress,
    notify: Notify,
) -> Adapted:
    """See `Detector.adapt`."""
    model = detector.model
    _require_adaptable(detector)
    with FeatureCache.from_environment().in_use() as cache, workers(jobs):
        _, windows = prepare_cohort(
            data,
            options,
            Windowing(window=detector.window, step=detector.step),
            patients=patients,
            skip_bad=skip_bad,
            cache=cache,
            progress=progress,
            # Nothing is tested on other patients here, so their ids do not matter.
            notify=lambda note: None if kind_of(note) == "ungrouped" else notify(note),
            pairs_of=detector._pairs_of,
            both_classes=False,
        )
        windows = windows.for_models([model]).decoded([model], progress)
        if len(windows.seizures) and not windows.table.query("usable")["label"].any():
            notify("Note: no marked seizure fills half of a usable window, so none is learned.")
            windows = _away_from_seizures(windows)
        if not windows.table["usable"].any():
            raise InputError(
                f"Every labelled window is {UNUSABLE}, or only touches a seizure. Adapt on other "
                "recordings."
            )
        progress("Adapting", 0, 1)
        adapted = _adapt_to(detector, windows)
        progress("Adapting", 1, 1)
    return adapted


def standing_notes(detector: Trained, *, new_threshold: bool) -> tuple[str, ...]:
    """The notes worth repeating with a detection: of `adapt`'s account, only what was learned."""
    brief = new_threshold or isinstance(detector.classifier, CorrectedClassifier)
    outdated = ("compared", "threshold") if brief else ()
    return tuple(note for note in detector.notes if kind_of(note) not in outdated)


def _require_adaptable(detector: Trained) -> None:
    model = detector.model
    if isinstance(model.features, Waveform | Symbols):
        raise _refusal(
            model,
            "it compares waveforms or symbols, and a correction needs features that stay alike "
            "from one seizure to the next. Adapt the bundled model, or train this one again with "
            "the new recordings.",
        )
    if not math.isfinite(detector.rule.threshold):
        raise _refusal(model, "its threshold is infinite. Give its rule a finite one.")


def _refusal(model: Model, reason: object) -> InputError:
    return InputError(f"The model {model.name} cannot be adapted: {reason}")


def _away_from_seizures(windows: CohortWindows) -> CohortWindows:
    """A window with a brief seizure in it is labelled normal, but is no false alarm."""
    table = windows.table
    usable = table["usable"].copy()
    for seizure in windows.seizures.to_dict("records"):
        same = (table["dataset"] == seizure["dataset"]) & (table["file"] == seizure["file"])
        usable &= ~(same & (table["start"] < seizure["end"]) & (table["end"] > seizure["onset"]))
    return replace(windows, table=table.assign(usable=usable))


def _adapt_to(detector: Adapted, windows: CohortWindows) -> Adapted:
    model, rule, table = detector.model, detector.rule, windows.table
    before = cohort_scores(detector.classifier, model, windows)
    learned = _windows_to_learn(table, before)
    features, labels = windows.subset(learned).features(model), table["label"].to_numpy()[learned]
    start = CorrectedClassifier.of(detector.classifier, rule.threshold)
    try:
        classifier = start.learn(features, labels)
    except InputError as error:
        raise _refusal(model, error) from error

    if labels.any():
        level = rule.background_level
        level = level if start.knows_seizures else classifier.rescaled(level)
        rule = replace(rule, threshold=0.0, background_level=level if rule.background else 0.0)
        remark = "The threshold is 0, midway between the learned seizures and other EEG."
        if labels.all() and len(classifier.rows) == len(labels):
            remark = (
                "The threshold is 0. It learned only seizures, so it may raise more false alarms: "
                "give it other EEG too, as by declaring the reviewed recording finished."
            )
    else:
        scores = _out_of_fold_scores(start, model, windows, learned)
        rule, remark = _reset_threshold(rule, classifier, judge_scores(rule, table, scores))

    alarms = [
        judge_scores(own, table, scores) > own.threshold
        for own, scores in (
            (detector.rule, before),
            (rule, cohort_scores(classifier, model, windows)),
        )
    ]
    earlier = standing_notes(detector, new_threshold=True)
    notes = (
        *(note for note in earlier if kind_of(note) != "learned"),
        Note("learned", _what_was_learned(table, labels, len(classifier.rows) - len(labels))),
        Note("compared", _before_and_after(table, *alarms)),
        Note("threshold", remark),
    )
    added = table.iloc[learned][["patient", "file", "start", "label"]]
    return replace(
        detector,
        classifier=classifier,
        rule=rule,
        training=pd.concat(
            [part for part in (detector.training, added) if len(part)], ignore_index=True
        ),
        simulated=detector.simulated or windows.simulated,
        notes=notes,
    )


def _windows_to_learn(table: pd.DataFrame, scores: Floats) -> Indices:
    """Sorted rows: of each class the hardest, and others spread evenly over time."""
    chosen = []
    for label, sign in ((0, -1), (1, 1)):
        rows = np.flatnonzero(table["usable"] & (table["label"] == label))
        rows = rows[np.argsort(sign * scores[rows], kind="stable")]
        rest = np.sort(rows[_HARDEST:])
        chosen += [rows[:_HARDEST], rest[:: 1 + len(rest) // _HARDEST]]
    return np.sort(np.concatenate(chosen))


def _out_of_fold_scores(
    start: CorrectedClassifier, model: Model, windows: CohortWindows, learned: Indices
) -> Floats:
    """Each quarter of the windows, scored after learning from those that do not overlap it."""
    scores, reach = np.full(len(windows), np.nan), math.ceil(windows.window / windows.step) - 1
    features, labels = windows.subset(learned).features(model), windows.table["label"].to_numpy()
    for test in np.array_split(np.arange(len(windows)), min(_FOLDS, len(windows))):
        apart = (learned < test[0] - reach) | (learned > test[-1] + reach)
        fitted = start.learn(features[apart], labels[learned[apart]]) if apart.any() else start
        scores[test] = cohort_scores(fitted, model, windows.subset(test))
    return scores


def _reset_threshold(
    rule: AlarmRule, classifier: CorrectedClassifier, judged: Floats
) -> tuple[AlarmRule, str]:
    """The rule with its threshold just above seizure-free EEG's `judged` scores, and a remark."""
    needed = float(np.nanmax(judged)) + _HEADROOM
    highest = classifier.rescaled(classifier.boundary) + _LARGEST_RISE
    threshold = max(rule.threshold, min(needed, highest))
    change = f"rose from {rule.threshold:.3g} to" if threshold > rule.threshold else "stays at"
    above, scored = np.sum(judged > threshold), count(np.sum(~np.isnan(judged)), "window")
    remark = f"The threshold {change} {threshold:.3g}. Out of fold, {above} of {scored} exceed it."
    if needed > threshold:
        remark += " It goes no higher, since seizure-free EEG cannot show what would be missed."
    return replace(rule, threshold=threshold), remark


def _what_was_learned(table: pd.DataFrame, labels: Indices, n_earlier: int) -> str:
    files = count(table["source"].nunique(), "recording")
    if (n_patients := table["patient"].nunique()) > 1:
        files += f" of {n_patients} patients"
    earlier = f", besides {n_earlier:,} learned earlier" if n_earlier > 0 else ""
    return (
        f"Adapted on {count(len(labels), 'window')} ({labels.sum():,} seizure) of {files}{earlier}."
    )


def _before_and_after(table: pd.DataFrame, before: Any, after: Any) -> str:
    parts = []
    for label, name in ((1, "seizure"), (0, "other")):
        own = (table["usable"] & (table["label"] == label)).to_numpy()
        if own.any():
            parts.append(
                f"{name} windows in alarm went from {before[own].sum():,} to {after[own].sum():,} "
                f"of {own.sum():,}"
            )
    return (
        f"Before and after, on the EEG that it learned from: {'; '.join(parts)}. New EEG will "
        "not fare as well."
    )
