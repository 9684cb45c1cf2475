from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eegclf import InputError, viz
from eegclf.evaluation import AlarmRule
from eegclf.models import Detection, Explanation, read_detections
from eegclf.recordings import PAIRS
from eegclf.results import read_results
from tests.viz.runs import blank, drawn

RELEASE = Path(__file__).parents[1] / "releases/1.0.0"
TIMES = np.arange(2560) / 256


def detection(starts, scores, events=()):
    windows = pd.DataFrame({"start": starts, "score": scores})
    return Detection(windows, events, (), 86400.0, 0.0, None, False, rule=AlarmRule(0.25))


def test_a_day_keeps_its_one_peak_its_gap_and_its_alarm():
    starts = np.arange(0, 86390, 2.0)
    starts = starts[(starts < 7200) | (starts >= 14400)]
    scores = np.where(starts == 43200, 1, np.random.default_rng(0).normal(-2, 0.3, len(starts)))
    ax = detection(starts, scores, ((43200, 43210),)).plot(ax=blank())
    hours, heights = np.concatenate([p.vertices for p in ax.collections[0].get_paths()]).T
    assert (hours[heights.argmax()], heights.max()) == (pytest.approx(12, abs=0.1), 1)
    assert len(hours) < 2500
    assert len(ax.collections[0].get_paths()) == 2
    assert drawn(ax, "alarm").get_xdata() == pytest.approx([43205 / 3600])
    assert np.nanmax(ax.lines[0].get_ydata()) == 0.25


def test_a_recording_without_a_usable_window_says_so():
    ax = detection([0.0, 10.0], [np.nan, np.nan]).plot(ax=blank())
    assert "unusable" in [text.get_text() for text in ax.get_legend().texts]
    with pytest.raises(InputError, match="no whole window"):
        detection([], []).plot()


def test_what_release_1_0_0_stored_is_drawn():
    [old] = read_detections(RELEASE / "detection").recordings.values()
    assert "simulated" in old.plot(ax=blank()).get_title()
    example = next(
        e
        for e in read_results(RELEASE / "results").examples
        if getattr(e.explanation, "warping", 0)
    )
    assert viz.plot_traces(example, ax=blank()).get_xlim()[0] == example.trace_start
    links = viz.plot_alignment(example.explanation, ax=blank()).collections[0].get_segments()
    assert [tuple(link[:, 0]) for link in links] == list(example.explanation.warping.path)


def test_traces_have_negative_up_at_the_stated_gain_and_lose_the_mains():
    window = np.array([50 * np.sin(2 * np.pi * hz * TIMES) for hz in (10, 50)])
    ax = viz.plot_traces(window, 256, spacing=100, ax=blank())
    alpha, mains = (line.get_ydata()[512:-512] for line in ax.lines)
    assert ax.yaxis_inverted()
    assert alpha == pytest.approx(window[0, 512:-512] / 100, abs=0.01)
    assert mains == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("window", "options", "message"),
    [
        (np.ones((2, 99)), {"sfreq": None}, "sfreq"),
        (np.ones((3, 2, 99)), {}, "one window"),
        (np.ones((2560, 18)), {}, "one window"),
        (np.ones((2, 99)), {"ch_names": ["a"]}, "1 names for 2"),
        (5e-5 * np.sin(60 * TIMES), {}, "volts"),
        ("night.edf", {}, "not str"),
    ],
)
def test_traces_refuse_what_is_no_window_in_microvolts(window, options, message):
    with pytest.raises(InputError, match=message):
        viz.plot_traces(window, **{"sfreq": 256} | options)


def test_the_head_map_puts_a_left_pair_on_the_left_and_is_refused_where_it_would_be_noise():
    shares = [{"F7-T7": 0.8, "P4-O2": -0.2}.get(pair, 0) for pair in PAIRS]
    explanation = Explanation(1.0, (), PAIRS, tuple(shares), None)
    ax = explanation.plot(ax=blank())
    left, right = drawn(ax, "F7-T7"), drawn(ax, "P4-O2")
    assert max(left.get_xdata()) < 0 < min(right.get_xdata())
    assert left.get_linewidth() == pytest.approx(4 * right.get_linewidth())
    assert (left.is_dashed(), right.is_dashed()) == (False, True)
    with pytest.raises(InputError, match="noise"):
        replace(explanation, localised=False).plot()
    with pytest.raises(InputError, match="does not use DTW"):
        viz.plot_alignment(explanation)


def test_channels_without_a_place_on_the_head_are_bars():
    ax = Explanation(1.0, (), ("a", "b"), (0.25, -0.75), None).plot(ax=blank())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "a"]
    assert [bar.get_width() for bar in ax.patches] == [-0.75, 0.25]


def test_an_alignment_of_arrays_joins_peak_to_peak():
    ax = viz.plot_alignment([0, 5, 0, 0], [0, 0, 5, 0], ax=blank())
    assert (1, 2) in [tuple(link[:, 0]) for link in ax.collections[0].get_segments()]
