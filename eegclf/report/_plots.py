"""The small plots of a patient's page, as SVG coordinates. `eegclf.viz` prepares their data.

A report holds hundreds of them, and Matplotlib takes a fifth of a second for each.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from eegclf._core.arrays import Floats
from eegclf._core.metrics import RATES
from eegclf.alarms._explanation import Explanation, Warping
from eegclf.recordings import PAIRS
from eegclf.viz._curves import Curve
from eegclf.viz._explanation import ELECTRODES
from eegclf.viz._timeline import ScoreTimeline
from eegclf.windows._intervals import merge_intervals

# The box of a timeline's scores.
LEFT, RIGHT, TOP, BOTTOM = 76, 996, 32, 122

_CURVE_ACROSS, _CURVE_UP = (46, 226), (158, 8)
_RATE_TICKS = (0, *RATES, 100, 1000, 10_000)
_MOST_BORDERS = 120
_CROWDED = 4
_WIDEST_STROKE = 13
_LEADING = 5
_MOST_LINKS = 80


@dataclass(frozen=True)
class Scale:
    """Maps `low`..`high` onto the pixels `first`..`last`. Values beyond them sit on the edge."""

    low: float
    high: float
    first: float
    last: float

    def __call__(self, values: ArrayLike) -> Floats:
        share = (np.asarray(values, np.float64) - self.low) / ((self.high - self.low) or 1.0)
        return self.first + np.clip(share, 0, 1) * (self.last - self.first)

    def at(self, value: float) -> float:
        """One value's position, to a tenth of a pixel."""
        return round(float(self(value)), 1)

    def ticks(self, most: int, unit: str = "") -> dict[str, float]:
        """The positions of round values, by their labels."""
        values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        inside = [value for value in values if self.low <= value <= self.high]
        return {f"{value:zg}{unit}".replace("-", "−"): self.at(value) for value in inside}


def path(x: ArrayLike, y: ArrayLike) -> str:
    """Path data through the points, in whole pixels. NaN lifts the pen."""
    points = np.column_stack([x, y]).round()
    pieces = []
    for own in np.split(points, np.flatnonzero(np.isnan(points).any(axis=1))):
        if not len(own := own[~np.isnan(own).any(axis=1)].astype(np.int64)):
            continue
        moves = np.diff(own, axis=0)
        moves = moves[moves.any(axis=1)]
        pieces.append("M{} {}".format(*own[0]))
        if len(moves):
            # Moves in one direction along an axis become one.
            signs = np.sign(moves)
            turns = (signs[1:] != signs[:-1]).any(axis=1) | signs[1:].all(axis=1)
            moves = np.add.reduceat(moves, np.flatnonzero(np.append(True, turns)))
        pieces += [f"l{h} {v}" if h and v else f"h{h}" if h else f"v{v}" for h, v in moves.tolist()]
    return "".join(pieces)


@dataclass(frozen=True)
class DrawnCurve:
    """Sensitivity against its cost, with the `point` that was really used."""

    path: str
    chance: str
    point: tuple[float, float]
    ticks: dict[str, float]


def draw_roc(curve: Curve) -> DrawnCurve:
    """From 0 to 100% on both axes."""
    across, up = Scale(0, 1, *_CURVE_ACROSS), Scale(0, 1, *_CURVE_UP)
    return DrawnCurve(
        path(across(curve.x), up(curve.y)),
        path(across(curve.chance[0]), up(curve.chance[1])),
        (across.at(curve.used[0]), up.at(curve.used[1])),
        {f"{share:.0%}": across.at(share) for share in (0, 0.5, 1)},
    )


def draw_tradeoff(curve: Curve) -> DrawnCurve:
    """As steps, over the logarithm of one more than the rate."""
    most = max(curve.x[-1], curve.used[0], 1.25 * max(RATES))
    across, up = Scale(0, np.log1p(most), *_CURVE_ACROSS), Scale(0, 1, *_CURVE_UP)
    return DrawnCurve(
        path(np.repeat(across(np.log1p(curve.x)), 2)[1:], np.repeat(up(curve.y), 2)[:-1]),
        path(across(np.log1p(curve.chance[0])), up(curve.chance[1])),
        (across.at(np.log1p(curve.used[0])), up.at(curve.used[1])),
        {f"{rate:,}": across.at(np.log1p(rate)) for rate in _RATE_TICKS if rate <= most},
    )


@dataclass(frozen=True)
class DrawnTimeline:
    """Path data and labels. `across` places a time on the axis."""

    across: Scale
    scores: str
    threshold: str
    seizures: str
    false_alarms: str
    unusable: str
    borders: list[int]
    time_ticks: dict[str, float]
    score_ticks: dict[str, float]


def draw_timeline(timeline: ScoreTimeline) -> DrawnTimeline:
    """Seizures and unusable time shade the scores; false alarms lie in a lane below them."""
    across, up = Scale(0, timeline.length, LEFT, RIGHT), Scale(*timeline.score_range(), BOTTOM, TOP)
    windows, events = timeline.windows, timeline.events
    false = (events["kind"] == "false alarm").to_numpy()
    x, _, threshold = timeline.envelope("threshold")
    unit, name = timeline.unit()
    borders = timeline.borders if len(timeline.borders) <= _MOST_BORDERS else np.empty(0)
    return DrawnTimeline(
        across,
        scores=_bands(timeline, across, up),
        threshold=path(across(x), up(threshold)),
        seizures=_bars(across, events[~false], TOP, BOTTOM, least=5),
        false_alarms=_bars(across, events[false], BOTTOM + 4, BOTTOM + 16),
        unusable=_bars(across, windows[windows["score"].isna()], TOP, BOTTOM),
        borders=[round(at) for at in across(borders)],
        time_ticks=Scale(0, timeline.length / unit, LEFT, RIGHT).ticks(10, f" {name}"),
        score_ticks=up.ticks(4),
    )


def _bands(timeline: ScoreTimeline, across: Scale, up: Scale) -> str:
    """The outline of the scores' range, for each stretch without a gap."""
    x, lowest, highest = timeline.envelope("score")
    outlines = []
    for piece in np.split(np.arange(len(x)), np.flatnonzero(np.isnan(x))):
        own = piece[~np.isnan(x[piece])]
        low = lowest[own]
        if len(timeline.windows) > _CROWDED * len(x):
            # Under a solid band the lower edge's detail says nothing, yet is half of the bytes.
            groups = np.arange(len(own)) // (4 * _CROWDED)
            low = pd.Series(low).groupby(groups).transform("min").to_numpy()
        around = np.append(x[own], x[own][::-1]), np.append(highest[own], low[::-1])
        outlines.append(path(across(around[0]), up(around[1])))
    return "z".join(outlines)


def _bars(across: Scale, spans: pd.DataFrame, top: int, bottom: int, *, least: int = 2) -> str:
    """Rectangles at least `least` pixels wide, united where they touch."""
    left, right = across(spans["left"]), across(spans["right"])
    spare = np.maximum(least - (right - left), 0) / 2
    edges = np.unique(np.column_stack([left - spare, right + spare]).round(), axis=0)
    return "".join(
        f"M{start:.0f} {top}h{end - start:.0f}v{bottom - top}H{start:.0f}z"
        for start, end in merge_intervals(edges.tolist())
    )


@dataclass(frozen=True)
class Stroke:
    """A pair on the head. Its width follows its share, which is above 0 towards seizure."""

    channel: str
    share: float
    path: str
    width: float


@dataclass(frozen=True)
class Alignment:
    """Two series, one above the other, and the links that DTW made, as path data."""

    series: str
    query: str
    reference: str
    links: str


@dataclass(frozen=True)
class DrawnExplanation:
    """`leading` holds the channels with the largest shares; none if those would be noise."""

    strokes: list[Stroke]
    leading: list[tuple[str, float]]
    alignment: Alignment | None


def draw_explanation(explanation: Explanation) -> DrawnExplanation:
    """Channels that are not 10-20 pairs have no place on the head, but can lead."""
    pairs = zip(explanation.channels, explanation.contributions, strict=True)
    telling = [pair for pair in pairs if explanation.localised and round(pair[1], 3)]
    shares = sorted(telling, key=lambda pair: -abs(pair[1]))
    strokes = [
        Stroke(
            channel,
            share,
            path(*np.transpose([ELECTRODES[electrode] for electrode in channel.split("-")])),
            width,
        )
        for channel, share in shares
        if channel in PAIRS and (width := round(_WIDEST_STROKE * abs(share / shares[0][1]), 1))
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
        path(across(np.arange(len(query))), upper),
        path(across(np.arange(len(reference))), lower),
        "".join(
            f"M{across(i):.0f} {upper[i]:.0f} {across(j):.0f} {lower[j]:.0f}" for i, j in links
        ),
    )
