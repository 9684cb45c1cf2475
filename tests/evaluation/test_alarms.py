import numpy as np
import pytest

from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule
from eegclf.windows._table import Link, stay_rows
from tests.evaluation.tables import recording


def windows(scores, starts=None):
    starts = 10.0 * np.arange(len(scores)) if starts is None else np.array(starts, float)
    return starts, starts + 10, scores


def test_one_window_can_raise_an_alarm():
    assert AlarmRule().events(*windows([-1, 0, 0.1, -1])) == ((20, 30),)


@pytest.mark.parametrize(("quiet", "events"), [(8, ((0, 100),)), (9, ((0, 10), (100, 110)))])
def test_alarms_under_90_seconds_apart_are_one_event(quiet, events):
    assert AlarmRule().events(*windows([1, *[-1] * quiet, 1])) == events


def test_touching_windows_are_one_event_even_without_merging():
    assert AlarmRule(merge_gap=0).events(*windows([1, 1, -1, 1])) == ((0, 20), (30, 40))


def test_alarms_do_not_merge_across_a_gap():
    assert AlarmRule().events(*windows([1] * 4, [0, 10, 40, 50])) == ((0, 20), (40, 60))


def test_the_holes_of_a_long_step_are_not_gaps():
    assert AlarmRule().events(*windows([1] * 4, [0, 30, 60, 140])) == ((0, 70), (140, 150))


def test_smoothing_is_a_mean_over_the_past_that_restarts_at_gaps_and_unusable_windows():
    arrays = windows([3, 6, 9, 0, np.nan, 2, 4, 10], [0, 10, 20, 30, 40, 50, 60, 200])
    smoothed = AlarmRule(smoothing=3).smoothed(*arrays)
    np.testing.assert_array_equal(smoothed, [3, 4.5, 6, 5, np.nan, 2, 3, 10])


def test_an_unusable_window_never_alarms():
    rule = AlarmRule(threshold=-np.inf, smoothing=2)
    assert list(rule.alarms(*windows([5, np.nan, 5]))) == [True, False, True]


@pytest.mark.parametrize(("unusable", "alarms"), [(5, [0, 1, 7, 8]), (6, [0, 1, 9])])
def test_the_window_in_which_electrodes_go_on_again_never_alarms(unusable, alarms):
    scores = [1, 1, *[np.nan] * unusable, 1, 1]
    assert list(np.flatnonzero(AlarmRule(-99).alarms(*windows(scores)))) == alarms


def test_the_edge_of_a_disconnection_is_not_smoothed_into_the_windows_after_it():
    smoothed = AlarmRule(smoothing=3).smoothed(*windows([*[np.nan] * 6, 90, 2, 4]))
    assert list(smoothed[6:]) == [-np.inf, 2, 3]


def test_no_windows_give_no_events():
    assert AlarmRule(smoothing=3).events([], [], []) == ()


@pytest.mark.parametrize(
    "call",
    [
        lambda: AlarmRule(smoothing=0),
        lambda: AlarmRule(threshold=np.nan),
        lambda: AlarmRule(merge_gap=-1),
        lambda: AlarmRule(smoothing=2.5),
        lambda: AlarmRule(threshold="high"),
        lambda: AlarmRule(merge_gap="90"),
        lambda: AlarmRule().alarms([0, 10], [10, 20], [1, 1], segments=[0]),
        lambda: AlarmRule().alarms([10, 0], [20, 10], [1, 1]),
        lambda: AlarmRule().alarms([0, 10], [10, 20], [1]),
    ],
)
def test_impossible_rules_and_windows_are_refused(call):
    with pytest.raises(InputError):
        call()


def test_segments_whose_windows_abut_are_neither_merged_nor_smoothed_together():
    arrays, segments = windows([2, 4, 8, 2]), [3, 3, 7, 7]
    assert AlarmRule().events(*arrays, segments) == ((0, 20), (20, 40))
    assert list(AlarmRule(smoothing=2).smoothed(*arrays, segments)) == [2, 3, 8, 5]
    assert list(AlarmRule(7, smoothing=2).alarms(*arrays, segments)) == [False, False, True, False]


def test_a_step_longer_than_the_window_is_no_gap_within_a_segment():
    # The spacing of two windows cannot tell a long step from a gap.
    arrays = windows([2, 4], [0, 30])
    assert AlarmRule().events(*arrays, [0, 0]) == ((0, 40),)
    assert list(AlarmRule(smoothing=2).smoothed(*arrays, [0, 0])) == [2, 3]
    assert AlarmRule().events(*arrays, [0, 1]) == ((0, 10), (30, 40))


def test_a_new_segment_or_a_missing_window_begins_a_new_run():
    rows = recording("a", [(0, 40), (40, 60)]).drop(index=1)
    assert list(next(stay_rows(rows)).links == Link.BREAK) == [1, 1, 0, 1, 0]


def test_a_table_without_segments_has_its_gaps_guessed_from_the_spacing():
    rows = recording("a", [(0, 20), (50, 70)])[["start", "end"]]
    assert list(next(stay_rows(rows)).links == Link.BREAK) == [1, 0, 1, 0]


BACKGROUND = AlarmRule(background=10, background_level=-1.5)


def judged(scores, step=10.0, rule=BACKGROUND):
    starts = step * np.arange(len(scores))
    return rule.smoothed(starts, starts + 10, scores)


@pytest.mark.parametrize("step", [1.0, 10.0, 30.0])
@pytest.mark.parametrize("calm", [-2.0, -0.5])
def test_half_of_a_lasting_change_is_subtracted_after_half_the_background(step, calm):
    minutes = np.arange(0, 1200, step) / 60
    scores = judged(np.full(len(minutes), calm), step)
    assert (scores[minutes < 4.5] == calm).all()
    assert scores[minutes > 5.5] == pytest.approx((calm - 1.5) / 2)


def test_high_calm_eeg_is_followed_although_it_passes_0_every_three_minutes():
    calm = np.tile([0.3, *[-0.3] * 17], 20)
    assert judged(calm)[180:] == pytest.approx(calm[180:] - 0.6)


@pytest.mark.parametrize("calm_windows", [0, 12, 24, 60])
@pytest.mark.parametrize(
    "cycle", [[0.3, 0.8, 0.1], [0.3, 0.8, -0.2], [-0.4, -0.2, 0.9, -0.3, -0.9, -0.5, -0.1, -0.6]]
)
def test_an_hour_long_seizure_does_not_become_the_background(calm_windows, cycle):
    seizure = np.resize(cycle, 360)
    scores = judged(np.append(np.full(calm_windows, -1.5), seizure))
    assert scores[calm_windows:] == pytest.approx(seizure)


def test_a_seizure_that_alarms_only_at_a_low_threshold_does_not_become_the_background():
    rule = AlarmRule(threshold=-0.5, background=10, background_level=-1.5)
    assert judged(np.full(360, -0.4), rule=rule) == pytest.approx(-0.4)


def test_the_level_follows_again_after_a_long_seizure():
    scores = judged(np.concatenate([np.full(360, 1.0), np.full(60, -0.5)]))
    assert scores[-10:] == pytest.approx(-1.0)


def test_a_faint_long_seizure_stays_above_a_low_background():
    scores = judged(np.append(np.full(120, -2.0), np.full(360, -0.2)))
    assert scores[120:] == pytest.approx(0.05)


def test_a_very_low_background_lifts_scores_no_more_than_one_that_is_half_a_unit_low():
    eyes_closed, then_open = np.full(120, -4.0), np.full(6, -0.8)
    assert judged(np.append(eyes_closed, then_open))[120:] == pytest.approx(-0.8 + 0.5 / 2)


def test_a_slow_climb_lifts_the_level_to_zero_at_most():
    climb = np.linspace(-1.5, 2, 5000)
    assert (climb - judged(climb)).max() == pytest.approx(0.75)


def test_the_background_uses_nothing_later_and_no_threshold_above_0():
    scores = np.random.default_rng(0).normal(-0.8, 0.6, 300)
    other = AlarmRule(threshold=1, background=10, background_level=-1.5)
    assert judged(scores)[:200].tolist() == judged(scores[:200], rule=other).tolist()


def test_the_level_stands_still_over_a_gap_and_unusable_windows():
    starts = np.append(10.0 * np.arange(160), 9000 + 10.0 * np.arange(3))
    scores = np.concatenate([np.full(60, -0.5), np.full(100, np.nan), np.full(3, -1.5)])
    assert BACKGROUND.smoothed(starts, starts + 10, scores)[-3:] == pytest.approx(-2.0)
    assert len(judged([])) == 0


@pytest.mark.parametrize(
    "setting", [{"background": -1}, {"background_level": np.nan}, {"background_share": 1.5}]
)
def test_an_impossible_background_is_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        AlarmRule(**setting)
