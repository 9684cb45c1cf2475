"""What a detector found in one recording."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from eegclf._core.arrays import Floats
from eegclf._core.files import PathLike
from eegclf._core.messages import count, elapsed
from eegclf._core.notebook import summary_html
from eegclf._core.outputs import Outputs
from eegclf.alarms._rule import Alarm, AlarmRule
from eegclf.datasets._szcore import events_text
from eegclf.recordings import Interval
from eegclf.recordings._identity import Identity
from eegclf.similarity._look import Look

if TYPE_CHECKING:
    import mne
    from matplotlib.axes import Axes


def alarm_table(alarms: Iterable[Alarm]) -> pd.DataFrame:
    """The alarms as rows, strongest first."""
    return pd.DataFrame(sorted(alarms, key=lambda alarm: alarm.rank), columns=Alarm._fields)


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector found in one recording. Times are seconds from its start, gaps included.

    Attributes
    ----------
    windows : DataFrame
        A row for each window that starts in it: `start`; `score`, NaN where it is unusable;
        `predicted`, the classifier's own decision; `alarm`, the alarm rule's; and `usable`.
    events : tuple of (float, float)
        The start and end of each alarm that starts in it. One may end in a later file.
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
        rule judged it, and `peak`, the start of that window; `clock`, the date and time at `start`,
        as far as they are known; the leading `channels` at the peak; the `patient`; whether it runs
        into a time in which the electrodes are `disconnected`; its `kind`, which is "saturation" if
        the amplifier saturated in it, and else "seizure"; and the estimated `onset`, with the
        `onset_channels` that lead there. Saturation alone has no `strength`, and comes first.
    judged : ndarray of shape (n_windows,)
        The scores that the rule compared with its threshold.
    rule : AlarmRule or None
        That rule, if the folder records it.
    window : float
        The length of a window.
    path : Path or None
        The recording's file, if known.
    patient : str
        Whose it is, if it was detected as one of many.
    stay : int
        A number that the recordings of one stay share.
    offset : float
        Where it starts on that stay's clock, in seconds from the stay's start.
    segments : tuple of (float, float)
        The start and end of each gapless piece of it.
    carried : tuple of Alarm
        The alarm that goes on from an earlier file of the stay, if one does. Its start is negative.
    """

    windows: pd.DataFrame = field(repr=False)
    events: tuple[Interval, ...]
    notes: tuple[str, ...]
    duration: float
    scored_s: float
    start: datetime | None
    simulated: bool
    alarms: pd.DataFrame = field(default_factory=lambda: alarm_table([]), repr=False)
    judged: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    rule: AlarmRule | None = field(default=None, repr=False)
    window: float = field(default=10.0, repr=False)
    path: Path | None = None
    patient: str = ""
    stay: int = field(default=0, repr=False)
    offset: float = field(default=0.0, repr=False)
    segments: tuple[Interval, ...] = field(default=(), repr=False)
    carried: tuple[Alarm, ...] = field(default=(), repr=False)
    _identity: Identity | None = field(default=None, repr=False)
    _looks: tuple[Look, ...] = field(default=(), repr=False)  # One for each event, or none.

    @property
    def in_alarm(self) -> tuple[Interval, ...]:
        """The stretches of this recording that lie in an alarm, whichever file that starts in."""
        return tuple(alarm[:2] for alarm in self._alarms_inside())

    def _alarms_inside(self) -> list[Alarm]:
        """The part of each alarm that lies in this recording, in order of time."""
        return alarms_inside((*self.carried, *self._own_alarms()), self.duration)

    def _own_alarms(self) -> list[Alarm]:
        """One for each of `events`."""
        rows = {(row[0], row[1]): Alarm(*row) for row in self.alarms.to_numpy(object).tolist()}
        return [rows.get(event) or Alarm(*event, np.nan, np.nan) for event in self.events]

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
        """The alarms' time in this recording, described as "seizure", for `raw.set_annotations`."""
        import mne

        onsets, ends = np.reshape(self.in_alarm, (-1, 2)).T
        return mne.Annotations(onsets, ends - onsets, ["seizure"] * len(onsets))

    def write_events(self, path: PathLike) -> None:
        """Write the alarms' time in this recording as an SzCORE table.

        Parameters
        ----------
        path : path
            The file to write, by convention `NAME_events.tsv`. Such a name may be that of the true
            seizures, so only a table that this method wrote, and nobody has changed, is replaced.
        """
        target, text = Path(path), events_table(self._alarms_inside(), self.duration, self.start)
        if target.is_file() and not target.stat().st_size:
            target.unlink()
        outputs = Outputs(target.parent, "events", private=False)
        outputs.write({target.name: text.encode()}, prune=False)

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
                "leading channels": [
                    ", ".join(Alarm(*row).leading) for row in alarms.to_numpy(object)
                ],
            }
        )
        title = f"Detection: {count(len(self.events), 'alarm')}"
        return summary_html(title, facts, table, self.notes, simulated=self.simulated)


def alarms_inside(alarms: Iterable[Alarm], duration: float) -> list[Alarm]:
    """The part of each alarm that lies in a file of this length."""
    return [one._replace(start=max(one.start, 0.0), end=min(one.end, duration)) for one in alarms]


def events_table(alarms: Sequence[Alarm], duration: float, start: datetime | None) -> str:
    """The SzCORE table of a file with these alarms inside it."""
    return events_text(
        [alarm[:2] for alarm in alarms],
        duration,
        start=start,
        channels=[alarm.leading for alarm in alarms],
    )
