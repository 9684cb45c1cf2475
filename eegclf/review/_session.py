"""What a review shows: the recordings of a `detect` or `run` folder, and each model's scores."""

from __future__ import annotations

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from eegclf.errors import InputError
from eegclf.recordings import Interval, ReadOptions, Recording, open_recording
from eegclf.recordings._identity import Identity
from eegclf.recordings._recording import as_electrodes
from eegclf.recordings._stay import UNGROUPED, Stay, is_named
from eegclf.review._decisions import Registration, VerdictStore
from eegclf.review._queue import ScoreTrack
from eegclf.review._signals import other_channels
from eegclf.windows._intervals import merge_intervals

if TYPE_CHECKING:
    from eegclf.alarms._explanation import Explanation
    from eegclf.alarms._folder import Detections

# The room on the axis between two stays of a patient, such as files without a date.
_BETWEEN_STAYS_S = 60


@dataclass(eq=False)
class ScoredFile:
    """A recording's file as it was scored. It is opened when its EEG is first asked for.

    `patient` and `known` are what its labels say; `known` is None until they have been read.
    The page keeps samples under `version`, which stays as the file grows.
    """

    path: Path
    options: ReadOptions
    identity: Identity
    opened: Recording | None = None
    patient: str | None = None
    known: Sequence[Interval] | None = None
    is_read: bool = False  # Whether its labels have been read with those of its whole stay.
    marks: Sequence[float] = ()  # The onsets of its annotations, which are read with the labels.
    version: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def recording(self) -> Recording:
        """As the model read it."""
        recording = self.opened or open_recording(self.path, self.options)
        if recording._compared_with(self.identity) == "another":
            raise InputError(f"{self.path} is not the recording that was scored. Detect again.")
        return recording

    @cached_property
    def whole(self) -> Recording:
        """It with all the channels that the file gives, though the model read only some pairs."""
        scored = self.recording
        if not self.options.pairs:
            return scored
        try:
            return open_recording(self.path, replace(self.options, pairs=()))
        except InputError:  # It has too few for a montage.
            return scored

    @cached_property
    def views(self) -> Mapping[str, Recording | None]:
        """Its "pairs", single "electrodes", "ecg" and "others"; None for those that it lacks."""
        electrodes = as_electrodes(self.whole, self.options)
        ecg, others = other_channels(self.whole)
        return {"pairs": self.whole, "electrodes": electrodes, "ecg": ecg, "others": others}


@dataclass(frozen=True)
class ShownRecording:
    """A recording of a session, by the name that it has in the folder, and its place in a stay."""

    name: str
    source: ScoredFile
    patient: str
    stay: int
    offset: float
    start: datetime | None
    segments: Sequence[Interval]
    notes: Sequence[str]

    @property
    def duration(self) -> float:
        return self.source.identity.duration


@dataclass(frozen=True)
class Scoring:
    """One model's view of the recordings.

    `scores()` gives the `ScoreTrack` of each, in the session's order, with each item under the one
    in which it starts. `explain(index, start)` explains one window, or raises an `InputError` that
    says why it cannot.
    """

    name: str
    scores: Callable[[], Sequence[ScoreTrack]]
    explain: Callable[[int, float], Explanation]


@dataclass(frozen=True)
class Session:
    """All that the page shows of one state of a folder, but for the verdicts in `store`."""

    folder: Path
    recordings: Sequence[ShownRecording]
    scorings: Sequence[Scoring]
    store: VerdictStore
    notes: Sequence[str] = ()
    simulated: bool = False
    is_run: bool = False
    model_file: Path | None = None  # None for the bundled model, too.
    trust: Sequence[str] = ()  # What that file may use from outside scikit-learn and eegclf.
    revision: int = 0  # That of a detection.
    detections: Detections | None = None  # None for a run.
    _joined: dict[tuple[str, int], ScoreTrack] = field(default_factory=dict)

    @cached_property
    def indices(self) -> dict[str, int]:
        """Each recording's place in `recordings`, by name."""
        return {shown.name: index for index, shown in enumerate(self.recordings)}

    @cached_property
    def patients(self) -> dict[str, dict[str, float]]:
        """Each patient's axis: where their recordings start on it. Several stays lie end to end."""
        stays: dict[str, dict[int, list[ShownRecording]]] = defaultdict(lambda: defaultdict(list))
        for shown in self.recordings:
            stays[shown.patient][shown.stay].append(shown)
        axes: dict[str, dict[str, float]] = {patient: {} for patient in stays}
        for patient, own in stays.items():
            origin = 0.0
            for stay in own.values():
                stay.sort(key=lambda shown: shown.offset)
                axes[patient] |= {shown.name: origin + shown.offset for shown in stay}
                origin += math.ceil(stay[-1].offset + stay[-1].duration) + _BETWEEN_STAYS_S
        return axes

    def shown(self, name: str) -> ShownRecording:
        return self.recordings[self.indices[name]]

    def scores(self, patient: str, scoring: int) -> ScoreTrack:
        """One model's windows and items on a patient's axis."""
        if (patient, scoring) not in self._joined:
            each = self.scorings[scoring].scores()
            placed = [(at, each[self.indices[name]]) for name, at in self.patients[patient].items()]
            self._joined[patient, scoring] = ScoreTrack.joined(placed)
        return self._joined[patient, scoring]

    def register(self, scoring: int, patients: Sequence[str], *, keep: bool = False) -> None:
        """Tell the store of these patients' recordings, and of the alarms to be decided in them.

        With `keep`, a recording that has finished time keeps the alarms that it was finished with.
        """
        stored, registrations = self.store.read().recordings if keep else {}, {}
        for number, patient in enumerate(patients):
            alarms = self.scores(patient, scoring).stretches("alarm", "false-alarm")
            axis = {name: (at, self.shown(name)) for name, at in self.patients[patient].items()}
            known = [
                (at + a, at + b) for at, one in axis.values() for a, b in one.source.known or ()
            ]
            known = list(merge_intervals(known))
            for name, (at, shown) in axis.items():
                source, length = shown.source, shown.duration
                parts = [(max(a, 0.0), min(b, length)) for a, b in _reaching(known, at, length)]
                # Opened without its folder, a person whom only the header knows gets a stand-in.
                is_stand_in = source.patient and not is_named(source.patient)
                registrations[name] = Registration(
                    source.path,
                    source.options,
                    source.identity,
                    patient if is_stand_in and patient != UNGROUPED else source.patient,
                    None
                    if name in stored and stored[name].finished
                    else _reaching(alarms, at, length),
                    None if source.known is None else parts,
                    number,
                    at,
                    shown.start,
                    patient,
                )
        self.store.register(registrations)


def continued(
    recordings: Sequence[ShownRecording], index: int, start: float, window: float
) -> Recording:
    """A recording in which the window at `start` can be read, also if it runs into the next."""
    own = recordings[index]
    reach = own.offset + start + window
    stay = [one for one in recordings if one.stay == own.stay and own.offset <= one.offset < reach]
    stay.sort(key=lambda one: one.offset)
    opened = tuple(one.source.recording for one in stay)
    return Stay(opened, tuple(one.offset for one in stay), (), (), "").continued(0, window)


def _reaching(stretches: Sequence[Interval], offset: float, duration: float) -> list[Interval]:
    """Those of an axis's stretches that reach into a recording, in its seconds."""
    first, last = offset + 1e-6, offset + duration - 1e-6
    inside = ((start, end) for start, end in stretches if start < last and end > first)
    return [(round(start - offset, 9), round(end - offset, 9)) for start, end in inside]
