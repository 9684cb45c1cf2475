"""An example as a page of clinical EEG: chains of channels, a seconds grid and a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from eegclf._core.messages import elapsed
from eegclf.recordings import PAIRS, Interval
from eegclf.report._geometry import Floats, Scale, Tick, round_up
from eegclf.report._ink import Strip, display_filter, ink
from eegclf.results import Example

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
    drawn = (ink(heights[inks == own], own, RIGHT - LEFT, height) for own in dict.fromkeys(inks))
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
