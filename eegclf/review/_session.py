"""What a review shows: the recordings of a `detect` or `run` folder, and each model's scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, Recording, open_recording
from eegclf.recordings._recording import as_electrodes
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._queue import Scores

if TYPE_CHECKING:
    from eegclf.alarms._explanation import Explanation


@dataclass(frozen=True)
class Shown:
    """A recording of a session, as the model read it, by the name that it has in the folder."""

    name: str
    recording: Recording
    options: ReadOptions
    patient: str | None
    known: Sequence[Interval]
    notes: Sequence[str]

    @cached_property
    def whole(self) -> Recording:
        """It with all the channels that the file gives, though the model read only some pairs."""
        if not self.options.pairs:
            return self.recording
        assert self.recording.path is not None
        try:
            return open_recording(self.recording.path, replace(self.options, pairs=()))
        except InputError:  # It has too few for a montage.
            return self.recording

    @cached_property
    def electrodes(self) -> Recording | None:
        """Its single electrodes, if the file has them."""
        return as_electrodes(self.whole, self.options)


@dataclass(frozen=True)
class Scoring:
    """One model's view of the recordings.

    `scores()` gives the `Scores` of each, in the session's order. `explain(index, start)` explains
    one window, or raises an `InputError` that says why it cannot.
    """

    name: str
    scores: Callable[[], Sequence[Scores]]
    explain: Callable[[int, float], Explanation]


@dataclass(frozen=True)
class Session:
    """All that the page shows. The verdicts of `store` are the only part that changes."""

    folder: Path
    recordings: Sequence[Shown]
    scorings: Sequence[Scoring]
    store: VerdictStore
    notes: Sequence[str] = ()
    simulated: bool = False
    is_run: bool = False
    model_file: Path | None = None  # None for the bundled model, too.
    trust: Sequence[str] = ()  # What that file may use from outside scikit-learn and eegclf.

    def register(self, scoring: int, indices: Sequence[int]) -> None:
        """Tell the store of these recordings, and of the alarms that the reader has to decide."""
        scores = self.scorings[scoring].scores()
        registrations = {}
        for index in indices:
            shown = self.recordings[index]
            assert shown.recording.path is not None
            registrations[shown.name] = Registration(
                shown.recording.path,
                shown.options,
                shown.recording._identity,
                shown.patient,
                scores[index].stretches("alarm", "false-alarm"),
                shown.known,
            )
        self.store.register(registrations)
