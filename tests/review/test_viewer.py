"""The trace viewer by itself, embedded in one HTML file without a server."""

import json
from importlib.resources import files

import numpy as np
import pytest
from scipy import signal

from tests.recordings.files import make_eeg

SOURCE = (files("eegclf") / "review/static/viewer.js").read_text("utf-8")
PAGE = f"""<!doctype html><meta charset="utf-8">
<canvas style="width: 800px; height: 402px"></canvas>
<script type="module">{SOURCE}
Object.assign(window, {{ TraceViewer, deriveMontage, filterSamples }});
</script>"""
# One left channel's highest and lowest pixel, away from the filters' start, in µV by the scale bar.
EXTREMES = """(json) => {
  const [row, view] = JSON.parse(json);
  const canvas = document.querySelector("canvas");
  const viewer = new TraceViewer(canvas);
  const draw = (samples) => viewer.draw({
    signal: {start: 0, sfreq: 1000, channels: ["F7-T7"], rows: [Float32Array.from(samples)]},
    start: 0, seconds: row.length / 1000, ...view,
  });
  const inked = (x, width, height, isInk) => {
    const {data} = canvas.getContext("2d").getImageData(x, 0, width, height);
    const pixels = [...Array(width * height).keys()].filter((at) => isInk(data.subarray(4 * at)));
    return [pixels[0], pixels.at(-1)].map((at) => Math.floor(at / width));
  };
  const trace = () => inked(300, 400, 380, ([red, , blue]) => blue - red > 25);
  draw(row.map(() => 0));
  const [baseline] = trace();
  draw(row);
  const [top, bottom] = inked(775, 1, 365, ([red]) => red < 128);
  return trace().map((y) => ((y - baseline) * view.gain) / (bottom - top));
}"""


@pytest.fixture(scope="module")
def page(browser_window):
    [tab] = browser_window.pages
    tab.set_content(PAGE)
    return tab


@pytest.mark.parametrize("sfreq", [128, 500])
def test_the_filters_are_scipys_butterworth_and_notch_filters(page, sfreq):
    samples = np.r_[0, np.random.default_rng(0).normal(0, 50, 2000)]
    for filters, design in [
        ({"highPass": 1}, signal.butter(1, 1, "highpass", fs=sfreq)),
        ({"lowPass": 30}, signal.butter(2, 30, fs=sfreq)),
        ({"notch": 50}, signal.iirnotch(50, 12, fs=sfreq)),
        ({"notch": 60}, signal.iirnotch(60, 12, fs=sfreq)),
        ({"lowPass": sfreq / 2}, ([1], [1])),
    ]:
        script = "(given) => [...filterSamples(...given)]"
        filtered = page.evaluate(script, [samples.tolist(), sfreq, filters])
        np.testing.assert_allclose(filtered, signal.lfilter(*design, samples), atol=0.01)


def test_an_offset_does_not_ring_after_a_gap_or_a_join(page):
    samples = [5000.0] * 50 + [np.nan] * 5 + [-3000.0] * 50 + [800.0] * 50
    script = "(row) => [...filterSamples(row, 256, {highPass: 1, lowPass: 70, notch: 50}, [105])]"
    np.testing.assert_allclose(page.evaluate(script, samples), np.multiply(samples, 0), atol=0.01)


def test_montages_subtract_the_electrodes_that_they_name(page):
    eeg = {name: values[:1].tolist() for name, values in make_eeg().items()}
    script = """([eeg, montage]) =>
      deriveMontage({channels: Object.keys(eeg), rows: Object.values(eeg)}, montage)
        .map(({name, side, samples}) => [name, side, samples[0]])"""
    values = {name: own[0] for name, own in eeg.items()} | {"Avg": np.mean([*eeg.values()])}
    sides = {}
    for montage, count in (("transverse", 18), ("average", 19)):
        derived = page.evaluate(script, [eeg, montage])
        assert len(derived) == count
        for name, sides[name], value in derived:
            plus, minus = name.split("-")
            assert value == pytest.approx(values[plus] - values[minus], abs=1e-4)
    names = ("C3-Cz", "Cz-C4", "Fp1-Fp2", "T8-Avg")
    assert [sides[name] for name in names] == ["left", "right", "middle", "right"]


def test_a_negative_spike_of_one_sample_points_up_at_full_height(page):
    for sample in (15_001, 15_017, 15_040):
        row = [0] * 30_000
        row[sample] = -50
        assert page.evaluate(EXTREMES, json.dumps([row, {"gain": 100}])) == pytest.approx(
            [-50, 0], abs=1
        )


def test_gain_and_filters_change_what_is_drawn_and_the_scale_bar_measures_it(page):
    mains = (40 * np.sin(2 * np.pi * 50 * np.arange(5000) / 1000)).tolist()
    for gain, filters, microvolts in [
        (100, {}, 40),
        (200, {}, 40),
        (100, {"lowPass": 50}, 40 / 2**0.5),
        (100, {"highPass": 50}, 40 / 2**0.5),
        (100, {"notch": 50}, 0),
    ]:
        drawn = page.evaluate(EXTREMES, json.dumps([mains, {"gain": gain, "filters": filters}]))
        assert drawn == pytest.approx([-microvolts, microvolts], abs=1.5), filters
