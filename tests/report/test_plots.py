"""The small plots of a patient's page, measured from their SVG, and how numbers are written."""

import re
from dataclasses import replace

import numpy as np
import pytest

from eegclf.report import _formatting
from tests.report.dom import render, select
from tests.report.synthetic import ONSET, make_example, make_results, make_windows


def pieces(element):
    """The points of a path that has only straight lines, as (n, 2) for each stroke of the pen."""
    found = []
    for command, numbers in re.findall(r"([MHVhvl])([-\d. ]+)", element.get("d")):
        values = np.array(numbers.split(), float)
        if command == "M":
            found.append([values])
        elif command == "l":
            found[-1].append(found[-1][-1] + values)
        else:
            point, axis = found[-1][-1].copy(), "hv".index(command.lower())
            point[axis] = values[0] + point[axis] * command.islower()
            found[-1].append(point)
    return [np.array(points) for points in found]


@pytest.fixture
def timeline(tmp_path):
    """Draws one patient's timeline. Gives its paths by class, with x as a share of the axis."""

    def draw(windows, **recordings):
        results = make_results({("m", "forward"): windows})
        results = replace(results, recordings=results.recordings.assign(**recordings))
        [plot] = select(render(results, tmp_path), "timeline")
        paths = {each.get("class"): pieces(each) for each in plot.iter("path")}
        (left, _), (right, _) = paths["paper"][0][:2]
        return {
            name: [(points - (left, 0)) / (right - left, 1) for points in own]
            for name, own in paths.items()
        }

    return draw


def test_one_alarming_window_in_40_hours_shows_at_its_place_above_the_threshold(timeline):
    windows = make_windows("a", minutes=20 * 60)
    windows.loc[len(windows) * 3 // 4, "score"] = 0.5
    drawn = timeline(windows.assign(score=windows["score"].mask(windows["label"] > 0, -2.0)))
    x, y = np.vstack(drawn["scores"]).T
    above = x[y < drawn["threshold"][0][0, 1]]
    assert len(above)
    assert above == pytest.approx(0.75, abs=0.004)
    assert drawn["false-alarm"][0][:, 0] == pytest.approx(0.75, abs=0.002)


def test_recordings_lie_end_to_end_in_the_order_of_their_start_times(timeline):
    windows = make_windows("a", minutes=40)
    windows.loc[windows["file"] == "a_1.edf", ["label", "score"]] = 0, -2.0
    for origins, onset in (([0, 9e4], 600 / 4800), ([9e4, 0], 3000 / 4800)):
        [seizure] = timeline(windows, origin=origins)["seizure"]
        assert seizure[0, 0] == pytest.approx(onset, abs=0.002)


def test_a_long_gap_in_a_recording_is_closed(timeline):
    windows = make_windows("a", files=1, minutes=11)
    windows = windows[(windows["start"] < 60) | (windows["start"] >= ONSET)]
    assert timeline(windows)["seizure"][0][:2, 0] == pytest.approx([0.5, 1])


def test_no_score_is_drawn_across_unusable_time(timeline):
    windows = make_windows("a", files=1)
    windows.loc[windows["start"].between(120, 350), "score"] = np.nan
    drawn = timeline(windows)
    before, after = (points[:, 0] for points in drawn["scores"])
    assert (before.max(), after.min()) == pytest.approx((0.1, 0.3), abs=0.002)
    assert drawn["unusable"][0][:2, 0] == pytest.approx([0.1, 0.3], abs=0.002)


def test_the_area_under_the_drawn_roc_curve_is_the_share_of_pairs_in_order(tmp_path):
    windows = make_windows("a")
    windows["score"] += np.random.default_rng(1).normal(0, 3, len(windows))
    inside, outside = (windows["score"][windows["label"] == label].to_numpy() for label in (1, 0))
    page = render(make_results({("m", "forward"): windows}), tmp_path)
    [(origin, end)], [curve] = (pieces(select(page, name)[0]) for name in ("chance", "curve"))
    x, y = ((curve - origin) / (end - origin)).T
    assert np.trapezoid(y, x) == pytest.approx((inside[:, None] > outside).mean(), abs=0.005)
    used = np.array([select(page, "used")[0].get(name) for name in ("cx", "cy")], float)
    flagged = [(outside > 0).mean(), (inside > 0).mean()]
    assert (used - origin) / (end - origin) == pytest.approx(flagged, abs=0.001)


def test_the_head_map_has_the_left_on_the_left_and_widths_in_proportion(tmp_path):
    example = make_example(channels=["Fp1-F7", "P8-O2"])
    page = render(make_results({("m", "forward"): make_windows("a")}, examples=[example]), tmp_path)
    left, right = (select(page, name)[0] for name in ("towards", "against"))
    assert (pieces(left)[0] < 0).all()
    assert (pieces(right)[0] > 0).all()
    widths = [float(stroke.get("stroke-width")) for stroke in (left, right)]
    assert widths[0] / widths[1] == pytest.approx(0.75 / 0.25, rel=0.02)


@pytest.mark.parametrize(
    ("write", "value", "written"),
    [
        (_formatting.percent, 0.9996, ">99.9%"),
        (_formatting.percent, 0.996, "99.6%"),
        (_formatting.percent, 0.5, "50.0%"),
        (_formatting.percent, 1e-5, "<0.1%"),
        (_formatting.percent, 0.0, "0.0%"),
        (_formatting.rate, 0.0246, "<0.1"),
        (_formatting.rate, -0.0246, "0.0"),
        (_formatting.rate, 1234.56, "1,234.6"),
        (_formatting.score, -1e-6, "−0.0000010"),
        (_formatting.seconds, -0.2, "0 s"),
        (_formatting.signed, -0.25, "−25.0%"),
        (_formatting.span, 10 / 3600, "10 s"),
    ],
)
def test_rounding_hides_no_error_and_no_sign(write, value, written):
    assert write(value) == written
