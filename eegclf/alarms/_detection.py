"""What a detector found in one recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf._core.files import PathLike
from eegclf._core.messages import count, elapsed
from eegclf._core.notebook import summary_html
from eegclf.alarms._rule import AlarmRule
from eegclf.datasets._szcore import write_events
from eegclf.recordings import Interval

if TYPE_CHECKING:
    import mne
    from matplotlib.axes import Axes

ALARM_COLUMNS = ["start", "end", "peak", "strength", "confidence", "clock", "channels"]


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector found in one recording. Times are seconds from its start, gaps included.

    Attributes
    ----------
    windows : DataFrame
        A row for each window: `start`; `score`, NaN where it is unusable; `predicted`, the
        classifier's own decision; `alarm`, the alarm rule's; and `usable`.
    events : tuple of (float, float)
        The start and end of each alarm.
    notes : tuple of str
        Warnings, and what was inferred or lost in reading.
    duration : float
        The recording's length.
    scored_s : float
        The part of it that usable windows cover.
    start : datetime or None
        Its date and time, if known.
    simulated : bool
        Whether the recording, or any training recording, was simulated.
    alarms : DataFrame
        The events again, strongest first: `start` and `end`; `strength`, the highest score as the
        rule judged it, and `peak`, the start of that window; `confidence`, from 0.5 at the
        threshold towards 1, which is no probability; `clock`, the time of day at `start`, or ""
        if it is unknown; and the leading `channels`.
    judged : ndarray of shape (n_windows,)
        The scores that the rule compared with its threshold.
    rule : AlarmRule or None
        That rule. A folder from release 1.0.0 does not record it.
    window : float
        The length of a window.
    path : Path or None
        The recording's file, if known.
    """

    windows: pd.DataFrame = field(repr=False)
    events: tuple[Interval, ...]
    notes: tuple[str, ...]
    duration: float
    scored_s: float
    start: datetime | None
    simulated: bool
    alarms: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=ALARM_COLUMNS), repr=False
    )
    judged: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), repr=False)
    rule: AlarmRule | None = field(default=None, repr=False)
    window: float = field(default=10.0, repr=False)
    path: Path | None = None

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the scores and alarms over time, as `eegclf.viz.plot_timeline` does.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new pyplot figure.
        """
        from eegclf.viz import plot_timeline

        return plot_timeline(self, ax=ax)

    def to_annotations(self) -> mne.Annotations:
        """The events, each described as "seizure", for `raw.set_annotations`."""
        import mne

        onsets, ends = np.reshape(self.events, (-1, 2)).T
        return mne.Annotations(onsets, ends - onsets, ["seizure"] * len(onsets))

    def write_events(self, path: PathLike) -> None:
        """Write the events as an SzCORE table.

        Parameters
        ----------
        path : path
            The file to write, by convention `NAME_events.tsv`.
        """
        known = {(row["start"], row["end"]): row for row in self.alarms.to_dict("records")}
        rows = [known.get(event, {}) for event in self.events]
        write_events(
            path,
            self.events,
            self.duration,
            start=self.start,
            confidences=[row.get("confidence", np.nan) for row in rows],
            channels=[row.get("channels", ()) for row in rows],
        )

    def _repr_html_(self) -> str:
        facts = {
            "Recording": self.path or "",
            "Scored": f"{elapsed(self.scored_s)} of {elapsed(self.duration)}",
            "Threshold": f"{self.rule.threshold:.3g}" if self.rule else "",
        }
        alarms = self.alarms
        table = pd.DataFrame(
            {
                "elapsed": alarms["start"].map(elapsed),
                "clock": alarms["clock"],
                "seconds": alarms["end"] - alarms["start"],
                "strength": alarms["strength"],
                "leading channels": alarms["channels"].map(", ".join),
            }
        )
        title = f"Detection: {count(len(self.events), 'alarm')}"
        return summary_html(title, facts, table, self.notes, simulated=self.simulated)


def rank_alarms(
    events: Sequence[Interval],
    starts: NDArray[np.float64],
    judged: NDArray[np.float64],
    *,
    window: float,
    threshold: float,
) -> pd.DataFrame:
    """`Detection.alarms` without clock times and channels, from each window's judged score."""
    rows = []
    for start, end in events:
        first, stop = np.searchsorted(starts, [start - 1e-3, end - window + 1e-3])
        peak = first + np.nanargmax(judged[first:stop])
        confidence = (1 + np.tanh(judged[peak] - threshold)) / 2
        rows.append((start, end, starts[peak], judged[peak], confidence, "", ()))
    alarms = pd.DataFrame(rows, columns=ALARM_COLUMNS)
    return alarms.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
