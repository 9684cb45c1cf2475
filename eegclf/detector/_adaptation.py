"""From a detector and a little labelled EEG of one patient or site to a better detector."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from eegclf._core.arrays import Flags, Floats, Indices
from eegclf._core.messages import Note, Notify, Progress, count, elapsed, first_few, kind_of
from eegclf._core.parallel import workers
from eegclf.alarms._burden import seconds_until
from eegclf.alarms._rule import AlarmRule, AlarmState, judge_scores
from eegclf.corpus._cohort_windows import CohortWindows, Windowing, cut_cohort, prepare_cohort
from eegclf.datasets import CohortOptions, Entry
from eegclf.datasets._cohort import advising_options, as_options
from eegclf.datasets._load import LabelledData
from eegclf.detector._correction import Corrected, LikenessCorrected
from eegclf.detector._model import TRAINING_COLUMNS, Model
from eegclf.detector._ridge import RidgeCorrected
from eegclf.detector._trained import Trained, cohort_scores, standing_notes
from eegclf.errors import InputError
from eegclf.features import Symbols, Waveform
from eegclf.features._cache import FeatureCache
from eegclf.recordings import Interval
from eegclf.windows._intervals import merge_intervals
from eegclf.windows._table import ROUNDING_S, merges, stay_rows
from eegclf.windows._usability import UNUSABLE, saturated_windows

Adapted = TypeVar("Adapted", bound=Trained)

# Of each class, this many of the worst-scored windows are learned, and as many of the rest.
_HARDEST = 250
# Rejected windows that still alarm are learned in a further round, up to this many in all.
_ROUNDS = 5


class _Replay(NamedTuple):
    """The recordings' windows as `detect` cuts them, and which of them must not alarm."""

    windows: CohortWindows
    normal: Flags

    @property
    def rejected(self) -> Flags:
        return np.asarray(self.normal & self.windows.table["usable"])

    def judged(self, detector: Trained) -> Floats:
        scores = cohort_scores(detector.classifier, detector.model, self.windows)
        return judge_scores(detector.rule, self.windows.table, scores)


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
    model, windowing = detector.model, Windowing(window=detector.window, step=detector.step)
    _require_adaptable(detector)
    with FeatureCache.from_environment().in_use() as cache, workers(jobs), advising_options():
        cohort, windows = prepare_cohort(
            data,
            options,
            windowing,
            patients=patients,
            skip_bad=skip_bad,
            cache=cache,
            progress=progress,
            # Nothing is tested on other patients here, so their ids do not matter.
            notify=lambda note: None if kind_of(note) == "ungrouped" else notify(as_options(note)),
            pairs_of=detector._pairs_of,
            both_classes=False,
        )
        windows = windows.for_models([model]).decoded([model], progress)
        # A window with a little seizure in it is labelled normal, but is no false alarm.
        clear = _seconds_in(windows, [entry.seizures for entry in cohort.entries]) == 0
        usable = windows.table["usable"] & (clear | (windows.table["label"] == 1))
        windows = replace(windows, table=windows.table.assign(usable=usable))
        if len(windows.seizures) and not windows.table["label"][usable].any():
            notify("Note: no marked seizure fills half of a usable window, so none is learned.")
        if not usable.any():
            raise InputError(
                f"Every labelled window is {UNUSABLE}, or only touches a seizure. Adapt on other "
                "recordings."
            )
        whole = replace(cohort, entries=tuple(replace(e, unlabelled=()) for e in cohort.entries))
        every = cut_cohort(whole, options, windowing, cache, progress, detector._pairs_of, False)
        every = every.for_models([model]).decoded([model], progress)
        progress("Adapting", 0, 1)
        replay = _Replay(every, _normal(detector, every, cohort.entries))
        adapted = _adapt_to(detector, windows, replay)
        progress("Adapting", 1, 1)
    return adapted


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


def _seconds_in(windows: CohortWindows, stretches: Sequence[Sequence[Interval] | None]) -> Floats:
    """How much of each window lies in the stretches, which are given for each recording."""
    seconds = np.zeros(len(windows))
    for stay in stay_rows(windows.table):
        files = windows.recordings[
            windows.recordings["stay"] == windows.table["stay"].iloc[stay.rows[0]]
        ]
        on_clock = merge_intervals(
            (offset + start, offset + end)
            for source, offset in zip(files.index, files["offset"], strict=True)
            for start, end in stretches[source] or ()
        )
        before, after = seconds_until(on_clock, np.array([stay.starts, stay.ends]))
        seconds[stay.rows] = after - before
    return np.where(seconds > ROUNDING_S, seconds, 0.0)


def _normal(detector: Trained, windows: CohortWindows, entries: Sequence[Entry]) -> Flags:
    """The windows that are at least half normal EEG, and that no seizure is smoothed into."""
    tail = (detector.rule.smoothing - 1) * detector.step
    seizures = [[(on, end + tail) for on, end in entry.seizures or ()] for entry in entries]
    labelled = _seconds_in(windows, [entry.labelled for entry in entries])
    normal = (labelled >= windows.window / 2 - ROUNDING_S) & (_seconds_in(windows, seizures) == 0)
    return np.asarray(normal)


def _adapt_to(detector: Adapted, windows: CohortWindows, replay: _Replay) -> Adapted:
    model = detector.model
    scores = cohort_scores(detector.classifier, model, windows)
    parts = [windows.subset(_windows_to_learn(windows.table, scores))]
    untried = replay.rejected.copy()
    for _ in range(_ROUNDS):
        adapted, new = _learn(detector, parts)
        judged = replay.judged(adapted)
        alarming = judged > adapted.rule.threshold
        left = np.flatnonzero(alarming & untried)
        if not len(left):
            break
        left = left[np.argsort(-judged[left])[:_HARDEST]]
        untried[left] = False
        parts.append(replay.windows.subset(left))

    before = replay.judged(detector) > detector.rule.threshold
    earlier = standing_notes(detector, new_threshold=True)
    verb = "stays" if adapted.rule.threshold == detector.rule.threshold else "is now"
    outcome = [
        _before_and_after(replay, before, alarming),
        *first_few([*_still_alarming(adapted, replay, judged), *_saturations(adapted, replay)]),
    ]
    notes = (
        *(note for note in earlier if kind_of(note) != "learned"),
        Note(
            "learned",
            _what_was_learned(adapted._adapted_on(), new, windows.table["source"].nunique()),
        ),
        Note("compared", "\n".join(outcome)),
        Note("threshold", f"The threshold {verb} {adapted.rule.threshold:.3g}."),
    )
    return replace(adapted, simulated=detector.simulated or windows.simulated, notes=notes)


def _learn(detector: Adapted, parts: Sequence[CohortWindows]) -> tuple[Adapted, Flags]:
    """A detector that has learned these windows too, and which of its rows come from them."""
    was, rule = detector.classifier, detector.rule
    new = pd.concat([part.table[TRAINING_COLUMNS] for part in parts], ignore_index=True)
    features = np.concatenate([part.features(detector.model) for part in parts])
    # Where the same EEG has both labels, the seizure counts.
    order = np.argsort(new["label"].to_numpy() == 0, kind="stable")
    new, old = new.iloc[order], detector._adapted_on()
    if isinstance(was, RidgeCorrected):  # Its `training` is in another order than its rows.
        old = old.assign(file="", start=0.0, label=was.labels)
    try:
        start = LikenessCorrected.of(was, rule.threshold)
        classifier, kept = start.learn(features[order], new["label"].to_numpy())
    except InputError as error:
        raise _refusal(detector.model, error) from error
    level = (
        was.to_base(rule.background_level) if isinstance(was, Corrected) else rule.background_level
    )
    level = classifier.from_base(level) if rule.background else 0.0
    learned = pd.concat([part for part in (new, old) if len(part)]).iloc[kept]
    trained_on = detector.training.iloc[: len(detector.training) - len(old)]
    adapted = replace(
        detector,
        classifier=classifier,
        rule=replace(rule, threshold=classifier.threshold, background_level=level),
        training=pd.concat(
            [part for part in (trained_on, learned) if len(part)], ignore_index=True
        ),
    )
    return adapted, kept < len(new)


def _windows_to_learn(table: pd.DataFrame, scores: Floats) -> Indices:
    """Sorted rows: of each class the hardest, and others spread evenly over time."""
    chosen = []
    for label, sign in ((0, -1), (1, 1)):
        rows = np.flatnonzero(table["usable"] & (table["label"] == label))
        rows = rows[np.argsort(sign * scores[rows], kind="stable")]
        rest = np.sort(rows[_HARDEST:])
        chosen += [rows[:_HARDEST], rest[:: 1 + len(rest) // _HARDEST]]
    return np.sort(np.concatenate(chosen))


def _what_was_learned(learned: pd.DataFrame, new: Flags, n_files: int) -> str:
    files = count(n_files, "recording")
    if (n_patients := learned["patient"][new].nunique()) > 1:
        files += f" of {n_patients} patients"
    earlier = "" if new.all() else f", besides {np.sum(~new):,} learned earlier"
    windows = f"{count(new.sum(), 'window')} ({learned['label'][new].sum():,} seizure)"
    return f"Adapted on {windows} of {files}{earlier}."


def _before_and_after(replay: _Replay, before: Flags, after: Flags) -> str:
    table = replay.windows.table
    seizure = (table["usable"] & (table["label"] == 1)).to_numpy()
    parts = [
        f"{name} windows in alarm went from {before[own].sum():,} to {after[own].sum():,} "
        f"of {own.sum():,}"
        for name, own in (("seizure", seizure), ("other", replay.rejected))
        if own.any()
    ]
    return (
        f"Before and after, on the EEG that it learned from: {'; '.join(parts)}. New EEG will "
        "not fare as well."
    )


def _still_alarming(adapted: Trained, replay: _Replay, judged: Floats) -> list[str]:
    """A line on each alarm that is left in EEG without a seizure, with the seizure it resembles."""
    table, rule, lines = replay.windows.table, adapted.rule, []
    left = (judged > rule.threshold) & replay.rejected
    for stay in stay_rows(table[left]):
        apart = np.append(0, stay.starts[1:] - stay.ends[:-1])
        for alarm in stay.split(~merges(apart, rule.merge_gap)):
            rows = np.flatnonzero(left)[alarm.rows]
            cause = "There are too many such windows to learn them all."
            if adapted.classifier.knows_seizures:
                peak = replay.windows.subset(rows[[judged[rows].argmax()]])
                [nearest] = adapted.classifier.nearest_seizure(peak.features(adapted.model))
                seizure = _place(adapted._adapted_on().iloc[nearest])
                cause = f"It is most like the seizure in {seizure}. Check both labels."
            lines.append(f"The false alarm in {_place(table.iloc[rows[0]])} remains. {cause}")
    return lines


def _saturations(adapted: Trained, replay: _Replay) -> list[str]:
    """A line on each saturation alarm in EEG without a seizure, which no learning removes."""
    table, lines = replay.windows.table, []
    usable, flags = table["usable"].to_numpy(), np.zeros(0, bool)
    for block, sfreq in replay.windows.signals():
        flags = np.append(
            flags, saturated_windows(block, sfreq, usable[len(flags) :][: len(block)])
        )
    calm, rule = np.where(usable, -1.0, np.nan), AlarmRule(merge_gap=adapted.rule.merge_gap)
    for stay in stay_rows(table):
        own = stay.starts, stay.ends, stay.links, calm[stay.rows], flags[stay.rows]
        for alarm in AlarmState(rule).push(*own)[1]:
            if replay.normal[row := stay.rows[np.searchsorted(stay.starts, alarm.start)]]:
                lines.append(
                    f"The alarm in {_place(table.iloc[row])} remains: the amplifier is saturated "
                    "there, which alarms whatever the model has learned."
                )
    return lines


def _place(window: pd.Series) -> str:
    return f"{window['file']} at {elapsed(window['start'])}" if window["file"] else "earlier EEG"
