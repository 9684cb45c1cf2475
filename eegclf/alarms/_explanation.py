"""Why a window got its score, as records that can be stored and drawn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class SourceWindow:
    """A training window that pulled the score its way.

    `start` is in seconds into `file`, `label` is 1 for seizure, and `weight` is the window's share,
    from 0 to 1, of the pull of all neighbours or support vectors.
    """

    patient: str
    file: str
    start: float
    label: int
    weight: float


@dataclass(frozen=True)
class Warping:
    """How DTW aligns one series of the window (`query`) with that of its first source.

    `path` holds pairs of positions: (in `query`, in `reference`).
    """

    series: str
    query: tuple[float, ...]
    reference: tuple[float, ...]
    path: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Explanation:
    """A window's score, and what lies behind it.

    Attributes
    ----------
    score : float
        Above 0 where the classifier says "seizure".
    sources : tuple of SourceWindow
        Up to five training windows that did most for the alarm, or against it if there is none,
        strongest first. Each has a `patient`, `file`, `start` in seconds, `label`, and `weight`
        from 0 to 1. Empty for a classifier that keeps no training windows.
    channels : tuple of str
        The window's channels.
    contributions : tuple of float
        Each channel's signed share of the evidence; above 0 is towards seizure. Their sizes sum
        to 1. The evidence is what a channel's excess over the window's quieter channels adds to
        the score.
    warping : Warping or None
        For a model that uses DTW: a `series` of the window (`query`), the same one of the first
        source (`reference`), and the `path` that aligns them.
    localised : bool
        Whether some channels stand out as evidence of a seizure. If not, as when all carry the same
        rhythm, `contributions` are mostly noise, and no map is drawn of them.
    """

    score: float
    sources: tuple[SourceWindow, ...]
    channels: tuple[str, ...]
    contributions: tuple[float, ...]
    warping: Warping | None
    localised: bool = True

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the channels' shares on a head, as `eegclf.viz.plot_head_map` does.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new pyplot figure.
        """
        from eegclf.viz import plot_head_map

        return plot_head_map(self, ax=ax)
