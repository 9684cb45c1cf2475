import numpy as np
import pytest
from timescoring.annotations import Annotation
from timescoring.scoring import EventScoring

from eegclf.evaluation import AlarmRule
from eegclf.evaluation._thresholds import calibrate_out_of_fold
from tests.evaluation.tables import recording, scored, table

DAY = 86_400


def calibrate(rule, windows, **options):
    """Calibrate on the scores of `windows`. Their fold trains on another patient's clip."""
    clip = recording("clip", 60, [(0, 20)], patient="other").assign(clip=True)
    both = table(windows.assign(clip=False), clip)
    return calibrate_out_of_fold(
        rule, both, both.index, lambda train, test: both["score"][test], **options
    )


def threshold(windows, per_day):
    return calibrate(AlarmRule(), windows, false_alarms_per_day=per_day).rule.threshold


def test_the_threshold_admits_as_many_false_alarms_as_asked_and_no_more():
    peaks = {1000: 9, 5000: 8, 9000: 7, 20_000: 6, 30_000: 5}
    windows = scored(recording("a", DAY, [(5000, 5060)]), peaks)
    result = calibrate(AlarmRule(), windows, false_alarms_per_day=2)
    assert 6 <= result.rule.threshold < 7
    assert (result.target, result.reached, result.hours, result.note) == (2, 2, 24, "")
    assert threshold(windows, 0) >= 9


def test_the_threshold_stops_at_the_first_excess_although_merging_lowers_the_rate_again():
    # The alarm at 1060 s would join the other two into one.
    windows = scored(recording("a", DAY), {1000: 9, 1120: 8, 1060: 7})
    assert 8 <= threshold(windows, 1) < 9


def test_tied_scores_are_admitted_together_or_not_at_all():
    assert 5 <= threshold(scored(recording("a", DAY), {100: 9, 1000: 5, 2000: 5}), 2) < 9


def test_a_rate_that_always_alarming_would_meet_does_not_give_always_alarming():
    windows = recording("a", 7200)
    windows["score"] = -windows["start"]
    assert (windows["score"] > threshold(windows, 1000)).mean() == 0.25


@pytest.mark.parametrize("seed", range(3))
def test_the_threshold_is_that_of_trying_every_one_with_timescoring(seed):
    rng = np.random.default_rng(seed)
    windows = table(*(recording(file, 3600, [(1000, 1060)]) for file in "ab"))
    windows["score"] = np.convolve(rng.normal(size=720), np.ones(3), "same") + 3 * windows["label"]
    reference = Annotation([(1000, 1060)], 1, 3600)

    def false_alarms(level):
        masks = np.repeat(windows["score"].to_numpy() >= level, 10).reshape(2, -1)
        return sum(EventScoring(reference, Annotation(mask, 1)).fp for mask in masks)

    levels = np.sort(windows["score"])[::-1]
    refused = next(n for n, level in enumerate(levels) if false_alarms(level) * 12 > 100)
    assert levels[refused] <= threshold(windows, 100) < levels[refused - 1]


@pytest.mark.parametrize(
    ("hours", "asked", "target"), [(4.8, None, 5), (4.7, None, None), (1, 24, 24), (0.9, 24, None)]
)
def test_too_few_hours_leave_the_classifiers_own_threshold_with_a_note(hours, asked, target):
    windows = scored(recording("a", hours * 3600), {100: 9, 1000: 8, 2000: 7})
    result = calibrate(AlarmRule(), windows, false_alarms_per_day=asked)
    assert result.target == target
    assert (result.rule.threshold == 0) == ("own threshold" in result.note) == (target is None)


@pytest.mark.parametrize(("peak", "cautioned"), [(10, False), (6, True)])
def test_a_threshold_that_misses_most_training_seizures_says_so(peak, cautioned):
    windows = scored(recording("a", DAY, [(5000, 5060)]), {1000: 9, 9000: 8, 5000: peak})
    note = calibrate(AlarmRule(), windows, false_alarms_per_day=1).note
    assert ("under half of the training seizures" in note) == cautioned


def never(train, test):
    raise AssertionError("nothing should be fitted")


@pytest.mark.parametrize(
    ("seconds", "end", "clip"), [(120, 20, False), (120, 4, False), (600, 20, True)]
)
def test_clips_and_excerpts_are_not_calibrated_on_however_many(seconds, end, clip):
    windows = table(*(recording(f"f{k}", seconds, [(0, end)]) for k in range(40))).assign(clip=clip)
    result = calibrate_out_of_fold(
        AlarmRule(), windows, windows.index, never, false_alarms_per_day=24
    )
    assert result.target is None
    assert "clips or excerpts" in result.note


def test_recordings_without_a_seizure_are_calibrated_on_however_short():
    minutes = [scored(recording(f"f{k}", 60), {0: float(k)}) for k in range(120)]
    result = calibrate(
        AlarmRule(),
        table(*minutes, scored(recording("s", 60, [(0, 20)]), {})),
        false_alarms_per_day=24,
    )
    assert (result.hours, result.reached) == (2, 24)
    assert 117 <= result.rule.threshold < 118


def test_scores_come_out_of_fold_from_whole_training_sessions_up_to_the_cap():
    windows = table(
        *(recording(f"{p}{k}", 3600, [(900, 960)], patient=p) for p in "pqrs" for k in range(6))
    )
    scores, tested = np.random.default_rng(0).normal(size=len(windows)), []

    def fit_and_score(train, test):
        assert not set(windows["patient"][train]) & {"s", *windows["patient"][test]}
        tested.extend(test)
        return scores[test]

    rows = np.flatnonzero(windows["patient"] != "s")
    result = calibrate_out_of_fold(AlarmRule(), windows, rows, fit_and_score, max_hours=9.5)
    assert (result.target, result.hours) == (5, 9)
    assert set(windows["file"][tested].astype(str).value_counts()) == {360}
    assert windows["patient"][tested].astype(str).value_counts().to_dict() == dict.fromkeys(
        "pqr", 1080
    )
    windows.loc[windows["patient"] == "s", "label"] ^= 1
    assert calibrate_out_of_fold(AlarmRule(), windows, rows, fit_and_score, max_hours=9.5) == result


def test_a_session_longer_than_the_cap_is_cut_to_it():
    windows = recording("a", 30 * 3600, [(t, t + 60) for t in (9000, 50_000, 90_000)])
    result = calibrate_out_of_fold(
        AlarmRule(), windows, windows.index, lambda train, test: np.sin(test), max_hours=10
    )
    assert (result.target, result.hours) == (5, 10)


@pytest.mark.parametrize(
    ("segments", "low", "high"), [(DAY, -1, 8), ([(0, 1010), (1010, DAY)], 8, 9)]
)
def test_alarms_in_segments_that_abut_count_as_two_false_alarms(segments, low, high):
    windows = scored(recording("a", segments), {1000: 9, 1010: 8})
    assert low <= threshold(windows, 1) < high


def test_a_step_longer_than_the_window_leaves_a_recording_continuous():
    windows = scored(recording("a", [(0, 40), (45, 4 * 3600 + 45)], step=30), {45: 9})
    result = calibrate(AlarmRule(), windows, false_alarms_per_day=24)
    assert (result.target, result.hours) == (24, pytest.approx(482 * 10 / 3600))
