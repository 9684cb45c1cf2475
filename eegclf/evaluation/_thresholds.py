"""The alarm threshold: sweeping it over scores, and calibrating it for a false-alarm rate."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.arrays import Floats, Indices
from eegclf.alarms._rule import AlarmRule, judge_scores
from eegclf.evaluation._events import DAY_S, Counts, Span, cut_spans, ratio, score_events
from eegclf.evaluation._excerpts import EXCERPTS, continuous_seconds
from eegclf.evaluation._splitters import inner_folds
from eegclf.evaluation._window_arrays import WindowArrays, window_arrays
from eegclf.windows._table import Link, join_windows, split_where_changed, stay_rows

MAX_CALIBRATION_HOURS = 24.0
_DEFAULT_FALSE_ALARMS_PER_DAY = 5.0

# The threshold is never lowered past this share of the time outside seizures in alarm. Alarms
# merge, so their number falls again at low thresholds: always answering "seizure" makes under 288
# a day, and none at all on a short recording around a seizure.
_MOST_TIME_IN_ALARM = 0.25


@dataclass(frozen=True)
class OperatingPoint:
    """The outcome of alarming on every smoothed score above `threshold`."""

    threshold: float
    counts: Counts
    false_alarms_per_day: float
    time_in_alarm: float


def operating_point(spans: Sequence[Span], threshold: float) -> OperatingPoint:
    """The outcome at one threshold."""
    tally = np.array([_tally(span, threshold) for span in spans])
    return _point(threshold, tally, sum(span.seconds() for span in spans))


def sweep_thresholds(spans: Sequence[Span], false_alarms_per_day: float) -> list[OperatingPoint]:
    """Every outcome from no alarm down to the last before the rate first exceeds the given one."""
    if not (scored_s := sum(span.seconds() for span in spans)):
        return [replace(operating_point(spans, 0.0), false_alarms_per_day=0.0, time_in_alarm=0.0)]
    seizure_s = sum(
        span.seconds(np.any([span.overlapping(seizure) for seizure in span.seizures], axis=0))
        for span in spans
    )
    seizure_share = min(1.0, seizure_s / scored_s)
    most_time = seizure_share + _MOST_TIME_IN_ALARM * (1 - seizure_share)
    points = takewhile(lambda point: point.time_in_alarm <= most_time, _all_points(spans, scored_s))
    return up_to_rate(points, false_alarms_per_day)


def up_to_rate(points: Iterable[OperatingPoint], per_day: float) -> list[OperatingPoint]:
    """The points before the first whose false alarms exceed `per_day` by more than rounding."""
    return list(takewhile(lambda point: point.false_alarms_per_day <= per_day * (1 + 1e-9), points))


def _all_points(spans: Sequence[Span], scored_s: float) -> Iterator[OperatingPoint]:
    """A point for each distinct score, from the top. A step rescores only the spans it changes."""
    scores = np.concatenate([span.smoothed for span in spans])
    owner = np.repeat(np.arange(len(spans)), [len(span.smoothed) for span in spans])
    order = np.argsort(-scores)[: max(1, np.count_nonzero(np.isfinite(scores)))]
    scores, owner = scores[order], owner[order]
    tally = np.array([_tally(span, scores[0]) for span in spans])
    n_alarming = 0
    for stop in [0, *(np.flatnonzero(scores[1:] != scores[:-1]) + 1)]:
        below, above = scores[stop], scores[max(stop - 1, 0)]
        middle = (below + above) / 2
        threshold = float(middle if below <= middle < above else below)  # the middle may round up
        for changed in set(owner[n_alarming:stop].tolist()):
            tally[changed] = _tally(spans[changed], threshold)
        n_alarming = stop
        yield _point(threshold, tally, scored_s)


def _tally(span: Span, threshold: float) -> tuple[int, int, int, float]:
    """Reference events, those detected, false alarms, and seconds in alarm."""
    if not span.seizures and not (span.smoothed > threshold).any():
        return 0, 0, 0, 0.0
    span = span.at(threshold)
    counts = score_events(*span.as_recording())
    return counts.events, counts.detected, counts.false_alarms, span.seconds_in_alarm()


def _point(threshold: float, tally: Floats, scored_s: float) -> OperatingPoint:
    """The sum of the spans' tallies, (n_spans, 4)."""
    *totals, in_alarm_s = tally.sum(axis=0).tolist()
    counts = Counts(*map(int, totals))
    rate = ratio(counts.false_alarms * DAY_S, scored_s)
    return OperatingPoint(threshold, counts, rate, ratio(in_alarm_s, scored_s))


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
    fit_and_score: Callable[[Indices, Indices], ArrayLike],
    *,
    false_alarms_per_day: float | None = None,
    max_hours: float = MAX_CALIBRATION_HOURS,
    seed: int = 0,
) -> Calibration:
    """`rule` with the lowest threshold that keeps to the rate on `rows` of a window table.

    Whole sessions are scored out of fold, and their labels are the reference. With None for the
    rate, the default applies if the hours suffice.

    `fit_and_score(train, test)` gets positions in `table` and returns a score for each of `test`.
    It is called up to three times, for `max_hours` of windows in all, and never when the hours are
    too few. Nothing outside `rows` affects the result.
    """
    positions = np.sort(np.asarray(rows, dtype=np.intp))
    own = table.iloc[positions]
    if not {"start", "end"} <= set(own):
        return _uncalibrated(rule, 0.0, "the windows have no times")
    windows, seconds = window_arrays(own), continuous_seconds(own)
    if reason := _why_too_few(seconds.sum() / 3600, false_alarms_per_day):
        return _uncalibrated(rule, seconds.sum() / 3600, reason)
    folds = inner_folds(windows)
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
    scored = own.iloc[chosen].assign(score=scores[chosen], alarm=False)
    return _calibrate(rule, scored[continuous_seconds(scored) > 0], false_alarms_per_day)


def _calibrate(rule: AlarmRule, scored: pd.DataFrame, requested: float | None) -> Calibration:
    """Sweep the threshold over scored rows of continuous recordings."""
    spans = []
    scored = scored.assign(judged=judge_scores(rule, scored, scored["score"].to_numpy()))
    for stay in stay_rows(scored):
        inside = scored["label"].to_numpy()[stay.rows] > 0
        segment = np.cumsum(stay.links != Link.FOLLOWS)[inside]
        seizures = join_windows(stay.starts[inside], stay.ends[inside], segment, 0)
        spans += cut_spans(stay, scored, seizures, rule.merge_gap)
    hours = sum(span.seconds() for span in spans) / 3600
    if reason := _why_too_few(hours, requested):
        return _uncalibrated(rule, hours, reason)
    target = _DEFAULT_FALSE_ALARMS_PER_DAY if requested is None else requested
    point = sweep_thresholds(spans, target)[-1]
    # The notes omit the fold's own numbers, so that folds with the same trouble share one.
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
    rule = replace(rule, threshold=point.threshold)
    return Calibration(rule, target, point.false_alarms_per_day, hours, " ".join(notes))


def _whole_sessions(windows: WindowArrays, seconds: Floats, most_s: float, seed: int) -> Indices:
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


def _why_too_few(hours: float, requested: float | None) -> str:
    if hours == 0:
        return f"the training data holds only {EXCERPTS}"
    # The default needs the time in which it allows one false alarm; a requested rate, an hour.
    needed = 24 / _DEFAULT_FALSE_ALARMS_PER_DAY if requested is None else 1.0
    if hours < needed - 1e-9:
        less = ", or 1 h if you set `false_alarms_per_day=`" if requested is None else ""
        return f"a false-alarm target needs {needed:g} h of training data{less}"
    return ""


def _uncalibrated(rule: AlarmRule, hours: float, reason: str) -> Calibration:
    note = f"The classifier's own threshold is used: {reason}."
    return Calibration(rule, None, math.nan, hours, note)
