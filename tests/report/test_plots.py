import re
from types import SimpleNamespace

import numpy as np
import pytest

from eegclf._core.messages import elapsed
from eegclf.report import _formatting
from eegclf.report._formatting import rows
from eegclf.report._patients import draw_roc, draw_tradeoff
from eegclf.report._timeline import LEFT, RIGHT, TimeAxis, draw_timeline
from tests.report.synthetic import ONSET, make_results, make_windows


def corners(path):
    """The points of SVG path data that has only straight lines: (n, 2)."""
    points, point = [], np.zeros(2)
    for command, numbers in re.findall(r"([MHVhv])([-\d. ]+)", path):
        values = np.array(numbers.split(), float)
        if command == "M":
            points += list(values.reshape(-1, 2))
        else:
            point = points[-1].copy()
            axis = "hv".index(command.lower())
            point[axis] = values[0] + point[axis] * command.islower()
            points.append(point)
    return np.array(points)


def timeline(windows, **recordings):
    results = make_results({("m", "forward"): windows})
    seizures = rows(results.seizures)
    axis = TimeAxis(rows(results.recordings.assign(**recordings)), windows, seizures)
    thresholds = {"a-0": 0.0, "a-1": 0.0}
    return draw_timeline(axis, windows, seizures, rows(results.alarms), thresholds, 10.0)


def share_along(x):
    return (np.asarray(x) - LEFT) / (RIGHT - LEFT)


def test_one_alarming_window_in_40_hours_shows_at_its_place_above_the_threshold():
    windows = make_windows("a", minutes=20 * 60)
    windows.loc[len(windows) * 3 // 4, "score"] = 0.5
    drawn = timeline(windows.assign(score=windows["score"].mask(windows["label"] > 0, -2.0)))
    x, y = corners(drawn.scores).T
    above = x[y < corners(drawn.threshold)[0, 1]]
    assert len(above)
    assert share_along(above) == pytest.approx(0.75, abs=0.004)
    assert share_along(corners(drawn.lanes[1].path)[0, 0]) == pytest.approx(0.75, abs=0.002)


def test_recordings_lie_end_to_end_in_the_order_of_their_start_times():
    windows = make_windows("a", minutes=40)
    for origins, shares in (
        ([0, 9e4], [630 / 4800, 3030 / 4800]),
        ([9e4, 0], [3030 / 4800, 630 / 4800]),
    ):
        marks = timeline(windows, origin=origins).marks
        assert share_along([mark.at for mark in marks]) == pytest.approx(shares, abs=0.002)


def test_a_long_gap_in_a_recording_is_closed():
    windows = make_windows("a", files=1, minutes=11)
    windows = windows[(windows["start"] < 60) | (windows["start"] >= ONSET)]
    assert share_along(corners(timeline(windows).seizures)[:2, 0]) == pytest.approx([0.5, 1])


def test_no_score_is_drawn_across_unusable_time():
    windows = make_windows("a", files=1)
    windows.loc[windows["start"].between(120, 350), "score"] = np.nan
    drawn = timeline(windows)
    before, after = (share_along(corners(part)[:, 0]) for part in drawn.scores.split("z")[:-1])
    assert (before.max(), after.min()) == pytest.approx((0.1, 0.3), abs=0.002)
    assert share_along(corners(drawn.lanes[2].path)[:2, 0]) == pytest.approx([0.1, 0.3], abs=0.002)


def test_the_area_under_the_drawn_roc_curve_is_the_share_of_pairs_in_order():
    windows = make_windows("a")
    windows["score"] += np.random.default_rng(1).normal(0, 3, len(windows))
    inside, outside = (windows["score"][windows["label"] == label].to_numpy() for label in (1, 0))
    curve = draw_roc(windows, SimpleNamespace(auc=0.5, sensitivity=1.0, specificity=1.0))
    origin, end = corners(curve.chance)
    x, y = ((corners(curve.path) - origin) / (end - origin)).T
    assert np.trapezoid(y, x) == pytest.approx((inside[:, None] > outside).mean(), abs=0.003)
    assert curve.point == (origin[0], end[1])


def test_merged_alarms_at_a_low_threshold_are_not_drawn_as_fewer():
    points = [
        SimpleNamespace(false_alarms_per_day=rate, event_sensitivity=caught)
        for rate, caught in [(0, 0), (5, 0.5), (100, 0.5), (1, 1.0)]
    ]
    figures = SimpleNamespace(**vars(points[1]), chance_at_1=0, chance_at_5=0, chance_at_24=0)
    curve = draw_tradeoff(points, figures)
    ticks = {tick.label: tick.at for tick in curve.ticks}
    assert corners(curve.path)[-1, 0] == ticks["100"]
    assert curve.point[0] == ticks["5"]


@pytest.mark.parametrize(
    ("write", "value", "written"),
    [
        (_formatting.percent, 0.99999, ">99.99%"),
        (_formatting.percent, 0.9996, "99.96%"),
        (_formatting.percent, 0.996, "99.6%"),
        (_formatting.percent, 1e-5, "<0.01%"),
        (_formatting.percent, 0.0, "0%"),
        (_formatting.amount, 0.0246, "0.025"),
        (_formatting.amount, 1e-6, "0.0000010"),
        (_formatting.amount, 1234.5, "1,234"),
        (_formatting.seconds, -0.2, "0 s"),
        (_formatting.signed, -0.25, "−25%"),
        (elapsed, 90_061.9, "25:01:01"),
        (_formatting.span, 10 / 3600, "10 s"),
    ],
)
def test_rounding_hides_no_error_and_no_sign(write, value, written):
    assert write(value) == written
