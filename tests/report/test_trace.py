import base64
import io

import numpy as np
import pytest
from PIL import Image

from eegclf.recordings import PAIRS
from eegclf.report._traces import (
    LEFT,
    RIGHT,
    ROW,
    TOP,
    SeizureSpan,
    display_filter,
    draw_explanation,
    draw_trace,
)
from tests.report.synthetic import END, ONSET, make_example

SECOND = (RIGHT - LEFT) / 20


def sine(hz, sfreq=256, seconds=20):
    return np.sin(2 * np.pi * hz * np.arange(seconds * sfreq) / sfreq)


def inked(strip):
    """The page coordinates, x and y, of a strip's dots."""
    dots = np.array(Image.open(io.BytesIO(base64.b64decode(strip.url.partition(",")[2]))))
    rows, columns = np.nonzero(dots)
    x = LEFT + (columns + 0.5) * (RIGHT - LEFT) / dots.shape[1]
    return x, TOP + strip.top + (rows + 0.5) * strip.height / dots.shape[0]


@pytest.mark.parametrize("sfreq", [128, 200, 256, 512])
def test_the_display_filter_keeps_alpha_in_phase_and_removes_mains_and_offset(sfreq):
    alpha = 50 * sine(10, sfreq)
    noisy = alpha + 100 * (sine(50, sfreq) + sine(60, sfreq)) + 5000
    filtered, _ = display_filter(np.float32([noisy]), sfreq)
    inner = slice(2 * sfreq, -2 * sfreq)
    np.testing.assert_allclose(filtered[0, inner], alpha[inner], atol=1)


def test_the_filter_claims_no_band_that_the_rate_cannot_hold():
    assert display_filter(np.zeros((1, 640), "f4"), 64.0)[1] == "0.5–32 Hz"


@pytest.mark.parametrize("sfreq", [64, 256, 2048])
def test_a_negative_spike_points_up_by_the_height_that_the_scale_bar_gives(sfreq):
    time = np.arange(20 * sfreq) / sfreq
    spike = -100 * np.exp(-(((time - 8) / 0.02) ** 2))
    trace = draw_trace(make_example(trace=[spike] * 4, channels=PAIRS[:4], sfreq=sfreq), [])
    x, y = inked(trace.strips[0])
    # The low-frequency filter takes a twentieth off the peak.
    assert (trace.channels[0].at - y.min()) / ROW * trace.row_uv == pytest.approx(100, rel=0.1)
    assert x[y.argmin()] == pytest.approx(LEFT + 8 * SECOND, abs=1.5)
    assert trace.second == pytest.approx(SECOND)


def test_the_window_and_the_seizure_are_marked_at_their_times():
    trace = draw_trace(make_example(), [(10.0, 20.0), (ONSET + 2, END)])
    assert trace.window == pytest.approx((LEFT + 5 * SECOND, LEFT + 15 * SECOND))
    assert trace.seizures == [SeizureSpan(LEFT + 7 * SECOND, RIGHT, earlier_s=0)]
    assert {tick.label: tick.at for tick in trace.times}["0:10:00"] == trace.window[0]


def test_a_seizure_that_began_before_the_page_says_how_long_before():
    assert draw_trace(make_example(), [(ONSET - 30, END)]).seizures == [
        SeizureSpan(LEFT, RIGHT, 25)
    ]


def test_chains_are_set_apart_also_when_pairs_are_missing():
    pairs = [pair for pair in PAIRS if "O" not in pair]
    trace = draw_trace(make_example(channels=pairs), [])
    steps = np.diff([channel.at for channel in trace.channels])
    after_gap = [pair for pair, step in zip(pairs[1:], steps, strict=True) if step > ROW]
    assert after_gap == ["Fp1-F3", "Fp2-F4", "Fp2-F8", "Fz-Cz"]


def test_lost_samples_leave_a_gap_and_spoil_no_others():
    samples = np.array([20 * sine(10), np.full(20 * 256, np.inf)])
    samples[0, 5 * 256 : 10 * 256] = np.nan
    x, y = inked(draw_trace(make_example(trace=samples, channels=PAIRS[:2]), []).strips[0])
    seconds = set(np.floor((x - LEFT) / SECOND * 2) / 2)
    assert seconds >= {0, 4.5, 10, 19.5}
    assert not seconds & {5.5, 7, 9}
    assert np.ptp(y) < ROW


def test_one_wild_channel_neither_flattens_the_others_nor_looks_saturated():
    samples = np.tile(20 * sine(10), (18, 1))
    samples[17] = 5000 * sine(1)
    trace = draw_trace(make_example(trace=samples), [])
    _, y = inked(trace.strips[-1])
    assert trace.row_uv == 100
    assert y.min() > trace.channels[12].at
    assert np.count_nonzero(y == y.min()) < (RIGHT - LEFT) / 4


def test_of_many_channels_the_liveliest_are_shown_in_their_order():
    samples = np.outer(np.arange(40), sine(5))
    trace = draw_trace(make_example(trace=samples, channels=[f"E{n}" for n in range(40)]), [])
    assert [channel.label for channel in trace.channels] == [f"E{n}" for n in range(8, 40)]
    assert trace.hidden_channels == 8


def test_150_busy_traces_leave_room_for_the_rest_of_a_20_megabyte_report():
    noise = np.random.default_rng(0).normal(0, 30, (18, 20 * 512))
    trace = draw_trace(make_example(trace=noise, sfreq=512.0), [])
    assert 150 * sum(len(strip.url) for strip in trace.strips) < 14e6


def test_the_head_map_has_the_left_on_the_left_and_widths_in_proportion():
    left, right = draw_explanation(make_example(channels=["Fp1-F7", "P8-O2"]).explanation).strokes
    assert (np.array(left.path[1:].split(), float) < 0).all()
    assert (np.array(right.path[1:].split(), float) > 0).all()
    assert left.width / right.width == pytest.approx(0.75 / 0.25, rel=0.02)
