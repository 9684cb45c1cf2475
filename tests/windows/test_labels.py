import numpy as np
import pytest

from eegclf.windows import PHASES, label_windows, window_phases
from eegclf.windows._intervals import merge_intervals


@pytest.mark.parametrize(
    ("seizures", "labels"),
    [
        ([], [0, 0, 0]),
        ([(5, 25)], [1, 1, 1]),
        ([(5.01, 24.99)], [0, 1, 0]),
        ([(17, 19), (10, 13)], [0, 1, 0]),
        ([(10, 14), (11, 14)], [0, 0, 0]),
        ([(11.1, 16.1)], [0, 1, 0]),
    ],
)
def test_a_window_is_a_seizure_when_half_of_it_lies_in_seizures(seizures, labels):
    assert label_windows([0, 10, 20], seizures).tolist() == labels


def test_phases_reach_300_s_from_a_seizure():
    expected = {
        **{699: "normal", 700: "pre-seizure", 994: "pre-seizure", 995: "seizure"},
        **{1055: "seizure", 1056: "post-seizure", 1350: "post-seizure", 1351: "normal"},
    }
    phases = window_phases(list(expected), [(1000, 1060)])
    assert [PHASES[phase] for phase in phases] == list(expected.values())
    assert phases.dtype == np.int8


def test_between_two_seizures_post_seizure_wins():
    assert PHASES[window_phases([150], [(200, 220), (0, 50)])[0]] == "post-seizure"


def test_intervals_merge_when_they_touch_or_lie_under_the_gap_apart():
    intervals = [(30, 40), (0, 10), (2, 3), (10, 20)]
    assert merge_intervals(intervals) == merge_intervals(intervals, gap=10) == ((0, 20), (30, 40))
    assert merge_intervals(intervals, gap=10.1) == ((0, 40),)
