"""An example as a page of clinical EEG, and the drawn explanation of its score.

The EEG is filtered, has negative up, and is a picture: as SVG paths, 18 channels at their own rate
take several times the bytes of a one-bit PNG, and a page of them stalls a browser.
"""

import base64
import io
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from eegclf._core.messages import elapsed
from eegclf.models import Explanation, Warping
from eegclf.recordings import PAIRS, Interval
from eegclf.report._svg import Floats, Scale, Tick, line, round_up
from eegclf.results import Example

_LOW_HZ, _HIGH_HZ = 0.5, 70.0
_MAINS_HZ = (50.0, 60.0)
_DOTS_PER_PIXEL = 2
_NOTCH_QUALITY = 25

LEFT, RIGHT, TOP = 76, 996, 34
ROW = 24

_CHAIN_GAP, _MARGIN = 10, 36
_LEFT_INK, _RIGHT_INK, _OTHER_INK = "17467f", "7a3410", "222222"
# The chains of PAIRS, four pairs each.
_CHAINS = (
    ("L temporal", _LEFT_INK),
    ("L parasagittal", _LEFT_INK),
    ("R parasagittal", _RIGHT_INK),
    ("R temporal", _RIGHT_INK),
    ("Midline", _OTHER_INK),
)
_NO_CHAIN = ("", _OTHER_INK)
_MOST_CHANNELS = 32
_LEAST_UV_PER_ROW = 100
_REACH_IN_ROWS = 4

# The 10-20 electrodes seen from above, nose up, so that the patient's left is on the left.
ELECTRODES = {
    **{"Fp1": (-25, -76), "Fp2": (25, -76), "O1": (-25, 76), "O2": (25, 76)},
    **{"F7": (-65, -47), "F3": (-33, -40), "Fz": (0, -39), "F4": (33, -40), "F8": (65, -47)},
    **{"T7": (-80, 0), "C3": (-40, 0), "Cz": (0, 0), "C4": (40, 0), "T8": (80, 0)},
    **{"P7": (-65, 47), "P3": (-33, 40), "Pz": (0, 39), "P4": (33, 40), "P8": (65, 47)},
}

_WIDEST = 13
_LEADING = 5
_MOST_LINKS = 80


def display_filter(trace: NDArray[np.float32], sfreq: float) -> tuple[Floats, str]:
    """The trace, (n_channels, n_times), filtered without phase shift, and the filter in words.

    Samples that are not finite stay NaN, and spoil no others.
    """
    from scipy import signal

    sections = [signal.butter(1, min(_LOW_HZ, sfreq / 8), "highpass", fs=sfreq, output="sos")]
    words = f"{min(_LOW_HZ, sfreq / 8):g}–{min(_HIGH_HZ, sfreq / 2):g} Hz"
    if sfreq > 2 * _HIGH_HZ:
        sections.append(signal.butter(2, _HIGH_HZ, fs=sfreq, output="sos"))
    if notches := [hz for hz in _MAINS_HZ if sfreq > 2 * hz]:
        sections += [signal.tf2sos(*signal.iirnotch(hz, _NOTCH_QUALITY, sfreq)) for hz in notches]
        words += f", notch at {' and '.join(f'{hz:g}' for hz in notches)} Hz"
    known = np.isfinite(trace)
    filled = np.zeros(trace.shape)
    for row, values, good in zip(filled, trace, known, strict=True):
        if good.any():
            row[:] = np.interp(np.arange(len(good)), np.flatnonzero(good), values[good])
    padding = min(trace.shape[1] - 1, round(2 * sfreq))
    filtered = signal.sosfiltfilt(np.vstack(sections), filled, padtype="even", padlen=padding)
    return np.where(known, filtered, np.nan), words


@dataclass(frozen=True)
class Strip:
    """A transparent PNG as a data URL, and the pixels of the page that it covers."""

    url: str
    top: float
    height: float


def _rasterise(heights: Floats, colour: str, width: int, height: int) -> Strip | None:
    """Curves on a page of `width` by `height` pixels, cut to the part that has ink, if any has.

    `heights` is (n_channels, n_times), in pixels from the top; NaN lifts the pen.
    """
    from PIL import Image

    paper = np.zeros((height * _DOTS_PER_PIXEL, width * _DOTS_PER_PIXEL), np.uint8)
    for curve in heights:
        _stroke(paper, curve * _DOTS_PER_PIXEL)
    inked = np.flatnonzero(paper.any(axis=1))
    if not len(inked):
        return None
    paper = paper[inked[0] : inked[-1] + 1]
    # A line that is one dot wide falls apart when a browser scales it down.
    paper[:, 1:] |= paper[:, :-1].copy()
    image, png = Image.fromarray(paper), io.BytesIO()
    image.putpalette(bytes.fromhex(f"ffffff {colour}"))
    image.save(png, "PNG", bits=1, transparency=0, compress_type=zlib.Z_RLE)
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")
    return Strip(url, int(inked[0]) / _DOTS_PER_PIXEL, len(paper) / _DOTS_PER_PIXEL)


def _stroke(paper: NDArray[np.uint8], heights: Floats) -> None:
    """Fill each column between the extremes that the curve reaches in it, so no spike is lost."""
    rows, columns = paper.shape
    # Whole steps between samples keep every sample on the grid, and give each column a few points.
    between = math.ceil(4 * columns / len(heights))
    curve = np.interp(np.arange(len(heights) * between) / between, np.arange(len(heights)), heights)
    firsts = np.arange(columns) * len(curve) // columns
    following = np.append(curve[firsts[1:]], curve[-1])
    top = np.minimum(np.minimum.reduceat(curve, firsts), following)
    bottom = np.maximum(np.maximum.reduceat(curve, firsts), following)
    drawn = np.flatnonzero(~np.isnan(top))
    first = np.clip(np.floor(top[drawn] - 0.5), 0, rows - 1).astype(np.intp)
    lengths = np.clip(np.floor(bottom[drawn] + 0.5), 0, rows - 1).astype(np.intp) - first + 1
    offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    paper[np.repeat(first, lengths) + offsets, np.repeat(drawn, lengths)] = 1


@dataclass(frozen=True)
class SeizureSpan:
    """A true seizure across the page, which began `earlier_s` before its left edge."""

    left: float
    right: float
    earlier_s: float


@dataclass(frozen=True)
class Trace:
    """One page of EEG in SVG coordinates. A row of `ROW` pixels stands for `row_uv` microvolts."""

    strips: list[Strip]
    height: int
    channels: list[Tick]
    chains: list[Tick]
    grid: list[float]
    times: list[Tick]
    window: Interval
    seizures: list[SeizureSpan]
    second: float
    row_uv: float
    filter: str
    hidden_channels: int


def draw_trace(example: Example, seizures: Sequence[Interval]) -> Trace | None:
    """`seizures` are those of the example's recording. None if the example holds no EEG."""
    if example.trace.shape[1] < 2 or not example.channels:
        return None
    filtered, filter_words = display_filter(example.trace, example.sfreq)
    size = np.abs(np.nan_to_num(filtered))
    shown = np.sort(np.argsort(-size.mean(axis=1), kind="stable")[:_MOST_CHANNELS])
    names, row_uv = [example.channels[index] for index in shown], _gain(size[shown])
    baselines, chains = _stack(names)
    height = int(baselines[-1]) + _MARGIN
    # Pixels count downwards, so this draws negative up, as electroencephalographers expect.
    heights = _within_reach(baselines[:, None], ROW * filtered[shown] / row_uv, height)
    start = example.trace_start
    time = Scale(start, start + example.trace.shape[1] / example.sfreq, LEFT, RIGHT)
    return Trace(
        strips=_strips(heights, names, height),
        height=height,
        channels=[Tick(TOP + at, name) for at, name in zip(baselines.tolist(), names, strict=True)],
        chains=chains,
        grid=[time.at(second) for second in _seconds(time, most=60)],
        times=[Tick(time.at(second), elapsed(second)) for second in _seconds(time, most=11)],
        window=(time.at(example.start), time.at(example.end)),
        seizures=[
            SeizureSpan(time.at(onset), time.at(end), max(time.low - onset, 0))
            for onset, end in seizures
            if onset < time.high and end > time.low
        ],
        second=time.at(start + 1) - LEFT,
        row_uv=row_uv,
        filter=filter_words,
        hidden_channels=len(example.channels) - len(names),
    )


def _gain(size: Floats) -> float:
    """Round microvolts a row, at which most channels keep to their row and most peaks show."""
    usual, peak = np.quantile(size, [0.97, 1], axis=1)
    wanted = max(np.quantile(usual, 0.7) / 0.7, np.quantile(peak, 0.9) / 2, _LEAST_UV_PER_ROW)
    return round_up(wanted, (1, 1.5, 2, 3, 5, 7))


def _within_reach(baselines: Floats, offsets: Floats, height: int) -> Floats:
    """Heights that one wild channel cannot spread over the page.

    Beyond its reach the pen is lifted, since a flat top would look like a saturated amplifier.
    """
    reach = _REACH_IN_ROWS * ROW
    wanted = baselines + offsets
    heights = np.clip(
        wanted, np.maximum(baselines - reach, 0), np.minimum(baselines + reach, height)
    )
    side = np.sign(wanted - heights)
    stays_out = np.abs(side[:, :-2] + side[:, 1:-1] + side[:, 2:]) == 3
    heights[:, 1:-1][stays_out] = np.nan
    return heights


def _chain(name: str) -> tuple[str, str]:
    return _CHAINS[PAIRS.index(name) // 4] if name in PAIRS else _NO_CHAIN


def _strips(heights: Floats, names: list[str], height: int) -> list[Strip]:
    """A picture for each colour of ink."""
    inks = np.array([_chain(name)[1] for name in names])
    drawn = (
        _rasterise(heights[inks == own], own, RIGHT - LEFT, height) for own in dict.fromkeys(inks)
    )
    return [strip for strip in drawn if strip]


def _stack(names: list[str]) -> tuple[Floats, list[Tick]]:
    """Each channel's baseline in pixels from the top of the paper, and each chain's label."""
    baselines: list[int] = []
    chains = []
    for (label, _), members in groupby(names, _chain):
        first = baselines[-1] + ROW + _CHAIN_GAP if baselines else _MARGIN
        baselines += [first + ROW * row for row, _ in enumerate(members)]
        if label and baselines[-1] > first:
            chains.append(Tick(TOP + (first + baselines[-1]) / 2, label))
    return np.array(baselines, np.float64), chains


def _seconds(time: Scale, *, most: int) -> range:
    step = int(round_up(max((time.high - time.low) / most, 1)))
    return range(step * math.ceil(time.low / step), math.ceil(time.high), step)


@dataclass(frozen=True)
class Stroke:
    """A pair on the head. Its width follows its share, which is above 0 towards seizure."""

    channel: str
    share: float
    path: str
    width: float


@dataclass(frozen=True)
class Alignment:
    """Two series, one above the other, and the links that DTW made, as SVG path data."""

    series: str
    query: str
    reference: str
    links: str


@dataclass(frozen=True)
class DrawnExplanation:
    """An explanation in SVG coordinates. `leading` holds the channels with the largest shares."""

    strokes: list[Stroke]
    leading: list[tuple[str, float]]
    alignment: Alignment | None


def draw_explanation(explanation: Explanation) -> DrawnExplanation:
    """Channels that are not 10-20 pairs have no place on the head, but can lead."""
    pairs = zip(explanation.channels, explanation.contributions, strict=True)
    shares = sorted((pair for pair in pairs if abs(pair[1]) > 0), key=lambda pair: -abs(pair[1]))
    strokes = [
        Stroke(
            channel,
            share,
            line(*np.transpose([ELECTRODES[electrode] for electrode in channel.split("-")])),
            round(_WIDEST * abs(share / shares[0][1]), 1),
        )
        for channel, share in shares
        if channel in PAIRS
    ]
    warping = explanation.warping
    return DrawnExplanation(strokes, shares[:_LEADING], _alignment(warping) if warping else None)


def _alignment(warping: Warping) -> Alignment:
    query, reference = np.array(warping.query), np.array(warping.reference)
    across = Scale(0, max(len(query), len(reference)) - 1, 4, 276)
    # One range for both, so that a difference in level shows.
    low, high = min(query.min(), reference.min()), max(query.max(), reference.max())
    upper, lower = Scale(low, high, 88, 18)(query), Scale(low, high, 172, 102)(reference)
    links = warping.path[:: 1 + len(warping.path) // _MOST_LINKS]
    return Alignment(
        warping.series,
        line(across(np.arange(len(query))), upper),
        line(across(np.arange(len(reference))), lower),
        "".join(
            f"M{across(i):.0f} {upper[i]:.0f} {across(j):.0f} {lower[j]:.0f}" for i, j in links
        ),
    )
