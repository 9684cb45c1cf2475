"""Setting the alarm threshold for a false-alarm rate, from training data alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf.evaluation._alarms import AlarmRule, join_windows, segment_numbers
from eegclf.evaluation._excerpts import EXCERPTS, continuous_seconds
from eegclf.evaluation._splitters import inner_folds
from eegclf.evaluation._stretches import Stretch, cut_stretches
from eegclf.evaluation._sweep import OperatingPoint, descend
from eegclf.evaluation._timeline import (
    Rows,
    Seconds,
    Timeline,
    recording_rows,
    split_where_changed,
    timeline,
)

DEFAULT_FALSE_ALARMS_PER_DAY = 5.0
MAX_CALIBRATION_HOURS = 24.0
_HOURS_FOR_DEFAULT = 24 / DEFAULT_FALSE_ALARMS_PER_DAY  # the time in which it allows one
_HOURS_FOR_REQUEST = 1.0
_INNER_FOLDS = 3
_OWN_THRESHOLD = "The classifier's own threshold is used"


@dataclass(frozen=True)
class Calibration:
    """An alarm rule, and the false alarms a day that it `reached` in `hours` of training data.

    `target` is None and `reached` is NaN when the threshold was left alone; `note` then says why,
    and otherwise holds any caution.
    """

    rule: AlarmRule
    target: float | None
    reached: float
    hours: float
    note: str


def calibrate_out_of_fold(
    rule: AlarmRule,
    table: pd.DataFrame,
    rows: ArrayLike,
    fit_and_score: Callable[[Rows, Rows], ArrayLike],
    *,
    false_alarms_per_day: float | None = None,
    max_hours: float = MAX_CALIBRATION_HOURS,
    seed: int = 0,
) -> Calibration:
    """`calibrate` on out-of-fold scores of whole sessions among `rows` of a window table.

    `fit_and_score(train, test)` gets positions in `table` and returns a score for each of `test`.
    It is called up to three times, for `max_hours` of windows in all, and never when the hours are
    too few. Nothing outside `rows` affects the result.
    """
    positions = np.sort(np.asarray(rows, dtype=np.intp))
    own = table.iloc[positions]
    if not {"start", "end"} <= set(own):
        return _uncalibrated(rule, 0.0, "the windows have no times")
    windows, seconds = timeline(own), continuous_seconds(own)
    if reason := _why_too_few(seconds.sum() / 3600, false_alarms_per_day):
        return _uncalibrated(rule, seconds.sum() / 3600, reason)
    folds = inner_folds(windows, _INNER_FOLDS)
    testable = np.zeros(len(own), dtype=bool)
    for fold in folds:
        testable[fold.test] = True
    testable &= windows.usable & (seconds > 0)
    if not testable.any():
        return _uncalibrated(rule, 0.0, "the training data has too few seizures to be split again")
    chosen = _whole_sessions(windows[testable], seconds, max_hours * 3600, seed)
    hours = seconds[chosen].sum() / 3600
    if reason := _why_too_few(hours, false_alarms_per_day):
        return _uncalibrated(rule, hours, reason)
    scores = np.full(len(own), np.nan)
    for fold in folds:
        if len(test := np.intersect1d(fold.test, chosen)):
            scores[test] = fit_and_score(positions[fold.train], positions[test])
    scored = own.iloc[chosen].assign(score=scores[chosen])
    return calibrate(rule, scored, false_alarms_per_day=false_alarms_per_day)


def calibrate(
    rule: AlarmRule, scored: pd.DataFrame, *, false_alarms_per_day: float | None = None
) -> Calibration:
    """`rule` with the threshold lowered from the top until the next step would exceed the rate.

    `scored` holds rows of a window table with out-of-fold scores in a column `score`; their labels
    are the reference. With None for the rate, the default applies if the hours suffice.
    """
    continuous = scored[continuous_seconds(scored) > 0]
    stretches = [
        stretch
        for rows in recording_rows(continuous)
        for stretch in _labelled_stretches(continuous.iloc[rows], rule)
    ]
    hours = sum(stretch.scored_s for stretch in stretches) / 3600
    if reason := _why_too_few(hours, false_alarms_per_day):
        return _uncalibrated(rule, hours, reason)
    target = DEFAULT_FALSE_ALARMS_PER_DAY if false_alarms_per_day is None else false_alarms_per_day
    point = descend(stretches, target)[-1]
    calibrated = replace(rule, threshold=point.threshold)
    note = _cautions(point, target, hours)
    return Calibration(calibrated, target, point.false_alarms_per_day, hours, note)


def _cautions(point: OperatingPoint, target: float, hours: float) -> str:
    """Free of the fold's own numbers, so that folds with the same trouble share one note."""
    notes = []
    if 0 < target * hours < 24 - 1e-9:
        notes.append(
            f"The training data is too short to measure {target:g} false alarms a day, so the "
            "threshold is the lowest that raised none there; expect more than that on new EEG."
        )
    if point.counts.sensitivity < 0.5:
        notes.append(
            f"At {target:g} false alarms a day, under half of the training seizures that were "
            "scored out of fold were caught."
        )
    return " ".join(notes)


def _whole_sessions(windows: Timeline, seconds: Seconds, most_s: float, seed: int) -> Rows:
    """Rows of sessions that are taken from the patients in turn while they fit into `most_s`."""
    rng = np.random.default_rng(seed)
    queue = []
    for patient in windows.patients():
        order = np.argsort(patient.session, kind="stable")
        sessions = split_where_changed(patient.row[order], patient.session[order])
        turns = rng.permutation(len(sessions)) + rng.random()
        queue += list(zip(turns, sessions, strict=True))
    chosen, too_long, left_s = [], [], most_s
    for _, rows in sorted(queue, key=lambda item: item[0]):
        if (session_s := seconds[rows].sum()) <= left_s:
            chosen.append(rows)
            left_s -= session_s
        else:
            too_long.append(rows)
    if too_long and left_s > most_s / 2:
        # Sessions can be longer than the cap; the beginning of one then stands for it.
        chosen.append(too_long[0][np.cumsum(seconds[too_long[0]]) <= left_s])
    return np.sort(np.concatenate(chosen))


def _labelled_stretches(recording: pd.DataFrame, rule: AlarmRule) -> list[Stretch]:
    starts, ends = recording["start"].to_numpy(np.float64), recording["end"].to_numpy(np.float64)
    inside = recording["label"].to_numpy() > 0
    seizures = join_windows(starts[inside], ends[inside], segment_numbers(recording)[inside], 0)
    return cut_stretches(recording, seizures, rule)


def _why_too_few(hours: float, requested: float | None) -> str:
    if hours == 0:
        return f"a false-alarm rate cannot be measured on {EXCERPTS}"
    needed = _HOURS_FOR_DEFAULT if requested is None else _HOURS_FOR_REQUEST
    if hours < needed - 1e-9:
        return f"a false-alarm target needs {needed:g} h of training data to be scored out of fold"
    return ""


def _uncalibrated(rule: AlarmRule, hours: float, reason: str) -> Calibration:
    return Calibration(rule, None, math.nan, hours, f"{_OWN_THRESHOLD}: {reason}.")
