"""An explanation drawn: its channels on a head, and the warping path of DTW."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from eegclf.errors import InputError
from eegclf.recordings import PAIRS
from eegclf.viz._protocols import ExplanationLike
from eegclf.viz._style import BLUE, GREY, LIGHT, VERMILION, add_legend, axes, finish, literal, short

# The 10-20 electrodes seen from above, nose up, so that the patient's left is on the left.
# The head's radius is 94, and y runs towards the back.
ELECTRODES = {
    **{"Fp1": (-25, -76), "Fp2": (25, -76), "O1": (-25, 76), "O2": (25, 76)},
    **{"F7": (-65, -47), "F3": (-33, -40), "Fz": (0, -39), "F4": (33, -40), "F8": (65, -47)},
    **{"T7": (-80, 0), "C3": (-40, 0), "Cz": (0, 0), "C4": (40, 0), "T8": (80, 0)},
    **{"P7": (-65, 47), "P3": (-33, 40), "Pz": (0, 39), "P4": (33, 40), "P8": (65, 47)},
}

_WIDEST = 9
_MOST_LINKS = 80
_MOST_BARS = 12


def plot_head_map(explanation: ExplanationLike, *, ax: Axes | None = None) -> Axes:
    """Each pair as a line between its electrodes, as wide as its share of the evidence.

    It describes the classifier, and does not locate a seizure's focus. Channels that are not the
    montage's pairs have no place on the head; the twelve largest shares are then drawn as bars.

    Parameters
    ----------
    explanation : Explanation
        From `Detector.explain`, or of one of `Results.examples`. One that is not `localised` is
        refused, since its map would be noise.
    ax : matplotlib.axes.Axes, default=None
        None makes a new pyplot figure.
    """
    _check(explanation)
    shares = dict(zip(explanation.channels, explanation.contributions, strict=True))
    largest = max(map(abs, shares.values()), default=0)
    if not explanation.localised or not largest > 0:
        raise InputError(
            "No channel stands out in this window, so a map would show noise. Look at its traces."
        )
    title = "Each channel's share of the evidence"
    if not set(shares) <= set(PAIRS):
        names = sorted(shares, key=lambda name: -abs(shares[name]))[:_MOST_BARS]
        ax, values = axes(ax, 0.9 + 0.16 * len(names)), [shares[name] for name in names]
        ax.barh(range(len(names)), values, color=[VERMILION if v > 0 else BLUE for v in values])
        ax.set_yticks(range(len(names)), [short(name) for name in names])
        ax.set_ylim(len(names) - 0.4, -0.6)
        return finish(ax, title, {"xlabel": "Share; above 0 is towards seizure"})

    ax = axes(ax, 2.9)
    _draw_head(ax)
    for pair, share in shares.items():
        x, y = np.transpose([ELECTRODES[electrode] for electrode in pair.split("-")])
        ax.plot(x, y, color=LIGHT, linewidth=0.6, zorder=1)
        width = _WIDEST * abs(share) / largest
        if width >= 0.3:
            # Against seizure is broken as well as blue. Dashes are measured in line widths.
            dash = "-" if share > 0 else (0, (2.5 / width, 1.5 / width))
            colour = VERMILION if share > 0 else BLUE
            ax.plot(x, y, color=colour, linewidth=width, linestyle=dash, label=pair)
    towards = Line2D([], [], color=VERMILION, linewidth=4)
    against = Line2D([], [], color=BLUE, linewidth=4, linestyle=(0, (0.6, 0.4)))
    add_legend(ax, [(towards, "towards seizure"), (against, "against")], drop=0)
    widest = max(shares, key=lambda pair: abs(shares[pair]))
    return finish(ax, f"{title}; widest: {widest}, {largest:.0%}")


def _draw_head(ax: Axes) -> None:
    ax.add_patch(Circle((0, 0), 94, fill=False, color=GREY, linewidth=0.8))
    ax.plot([-11, 0, 11], [-93.5, -104, -93.5], color=GREY, linewidth=0.8)
    for name, (x, y) in ELECTRODES.items():
        ax.add_patch(Circle((x, y), 9, facecolor="white", edgecolor=GREY, linewidth=0.5, zorder=3))
        ax.text(x, y, name, fontsize="x-small", ha="center", va="center_baseline", zorder=4)
    for side, x in (("L", -103), ("R", 103)):
        ax.text(x, 0, side, ha="center", va="center")
    ax.set(xlim=(-110, 110), ylim=(98, -106), aspect="equal")
    ax.set_axis_off()


def plot_alignment(
    query: ExplanationLike | ArrayLike,
    reference: ArrayLike | None = None,
    *,
    radius: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two series, one above the other on one scale, and the samples that DTW matches.

    Parameters
    ----------
    query : Explanation or array of shape (n_times,)
        The upper series. An Explanation of a DTW model brings both series and their path.
    reference : array of shape (n_times,), default=None
        The lower series, if `query` is an array.
    radius : int, default=None
        For arrays: the Sakoe-Chiba radius in samples. None is unbounded.
    ax : matplotlib.axes.Axes, default=None
        None makes a new pyplot figure.
    """
    if reference is None:
        if (warping := _check(query).warping) is None:
            raise InputError("This explanation has no warping path: its model does not use DTW.")
        upper, lower, path = map(np.array, (warping.query, warping.reference, warping.path))
        title, names = f"DTW alignment: {warping.series}", ("this window", "training window")
    else:
        from eegclf.distances import warping_path

        upper, lower = np.asarray(query), np.asarray(reference)
        if upper.ndim != 1 or lower.ndim != 1:
            raise InputError(
                f"An alignment shows two series of one channel, not the shapes {upper.shape} and "
                f"{lower.shape}. Choose a channel."
            )
        path = warping_path(upper, lower, radius=radius)
        title, names = "DTW alignment", ("query", "reference")
    ax = axes(ax, 2.0)
    upper = upper + (1.3 * np.ptp(np.concatenate([upper, lower]).astype(float)) or 1.0)
    links = [[(i, upper[i]), (j, lower[j])] for i, j in path[:: 1 + len(path) // _MOST_LINKS]]
    ax.add_collection(LineCollection(links, color="#B0B0B0", linewidth=0.5))
    ax.plot(upper, color=VERMILION, linewidth=1.2)
    ax.plot(lower, color=BLUE, linewidth=1.2)
    ax.set_yticks([upper.mean(), lower.mean()], [literal(name, 9) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.spines["left"].set_visible(False)
    return finish(ax, title, {"xlabel": "Position in the series"})


def _check(explanation: object) -> ExplanationLike:
    if not isinstance(explanation, ExplanationLike):
        raise InputError(
            f"This plot needs an Explanation, not {type(explanation).__name__}. "
            "`Detector.explain` gives one, and so do most of `Results.examples`."
        )
    return explanation
