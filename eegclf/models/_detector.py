"""A trained model, applied to new recordings."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf._core.messages import Progress, silent
from eegclf.datasets import write_events
from eegclf.errors import InputError
from eegclf.evaluation import AlarmRule, added_seconds
from eegclf.features import apply_stage
from eegclf.models._explain import Explanation, explain
from eegclf.models._model import Model
from eegclf.models._model_file import read_model_file, write_model_file
from eegclf.models._profile import WARNING, SignalProfile, window_spectra
from eegclf.models._scores import window_scores
from eegclf.recordings import Interval, ReadOptions, Recording, open_recording
from eegclf.windows import UNUSABLE, iter_windows, read_windows, usable_windows, window_starts

if TYPE_CHECKING:
    import mne

    RecordingLike: TypeAlias = str | os.PathLike[str] | Recording | mne.io.BaseRaw

_PROFILED_WINDOWS = 40


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector found in one recording. Times are seconds from its start, gaps included.

    Attributes:
        windows: One row a window: `start`; `score` (NaN where unusable); `predicted`, the
            classifier's own decision; `alarm`, the alarm rule's; and `usable`.
        events: The start and end of each alarm.
        notes: Warnings, and what was inferred or lost in reading.
        duration: The recording's length.
        scored_s: The part of it that usable windows cover.
        start: Its date and time, if known.
        simulated: Whether the recording, or any training recording, was simulated.
    """

    windows: pd.DataFrame = field(repr=False)
    events: tuple[Interval, ...]
    notes: tuple[str, ...]
    duration: float
    scored_s: float
    start: datetime | None
    simulated: bool

    def to_annotations(self) -> mne.Annotations:
        """The events, each described as "seizure", for `raw.set_annotations`."""
        import mne

        onsets, ends = np.reshape(self.events, (-1, 2)).T
        return mne.Annotations(onsets, ends - onsets, ["seizure"] * len(onsets))

    def write_events(self, path: str | os.PathLike[str]) -> None:
        """Write the events as an SzCORE table."""
        write_events(path, self.events, self.duration, start=self.start)


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained model with its alarm rule. `eegclf.train` makes one, and `load` reads one.

    Attributes:
        model: The features, and the classifier as it was before training.
        classifier: The fitted classifier.
        pairs: The channels that it was trained on.
        window, step: In seconds.
        rule: From scores to events.
        training: The patient, file, start and label of each training window, in the order fitted.
        profile: The training data's amplitude and spectrum.
        channels: How recordings are read: "bipolar" or "as-is".
        simulated: Whether any training recording was simulated.
        notes: Remarks from training and loading. Every detection repeats those that warn.
    """

    model: Model
    classifier: Any = field(repr=False)
    pairs: tuple[str, ...]
    window: float
    step: float
    rule: AlarmRule
    training: pd.DataFrame = field(repr=False)
    profile: SignalProfile = field(default=SignalProfile(), repr=False)
    channels: Literal["bipolar", "as-is"] = "bipolar"
    simulated: bool = False
    notes: tuple[str, ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically. It holds training EEG, so only its owner may read."""
        write_model_file(Path(path), vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Detector:
        """Read a model file. No code in it is run; a damaged or newer one is an `InputError`."""
        return cls(**read_model_file(Path(path)))

    def detect(
        self,
        source: RecordingLike,
        *,
        options: ReadOptions | None = None,
        progress: Progress = silent,
    ) -> Detection:
        """Score every window of a file or an `mne.io.Raw`, a block at a time, and find events."""
        recording = self._open(source, options)
        pairs = self._pairs_of(recording)
        starts = window_starts(recording.segments, window=self.window, step=self.step)
        scores, profile = self._scores(recording, pairs, starts, progress)
        timeline, usable = (starts, starts + self.window, scores), ~np.isnan(scores)
        windows = pd.DataFrame(
            {
                "start": starts,
                "score": scores,
                "predicted": (scores > 0).astype(np.int8),
                "alarm": self.rule.alarms(*timeline),
                "usable": usable,
            }
        )
        notes = (*recording.notes, *self._notes(pairs, scores), *self.profile.departures(profile))
        return Detection(
            windows=windows,
            events=self.rule.events(*timeline),
            notes=notes,
            duration=recording.duration,
            scored_s=float(added_seconds(starts[usable], starts[usable] + self.window).sum()),
            start=recording.start,
            simulated=self.simulated or recording.simulated,
        )

    def explain(
        self, source: RecordingLike, start: float, *, options: ReadOptions | None = None
    ) -> Explanation:
        """Why the window that begins `start` seconds into a recording gets its score."""
        recording = self._open(source, options)
        pairs = self._pairs_of(recording)
        windows = read_windows(recording, [start], window=self.window, pairs=pairs)
        if not usable_windows(windows, recording.sfreq)[0]:
            raise InputError(
                f"{recording.name}: the window at {start:g} s is {UNUSABLE}, so it has no score "
                "to explain. Choose a usable window."
            )
        return explain(
            self.model,
            self.classifier,
            windows[0],
            sfreq=recording.sfreq,
            pairs=pairs,
            training=self.training,
            threshold=self.rule.threshold,
        )

    def _open(self, source: RecordingLike, options: ReadOptions | None) -> Recording:
        if isinstance(source, Recording):
            return source
        return open_recording(source, options or ReadOptions(channels=self.channels))

    def _pairs_of(self, recording: Recording) -> tuple[str, ...]:
        """The channels to score; an `InputError` if the recording lacks some that are needed."""
        shared = tuple(pair for pair in self.pairs if pair in recording.pairs)
        if self.model.any_pairs:
            return shared or recording.pairs
        if shared != tuple(self.pairs):
            raise InputError(
                f"{recording.name} lacks {self._lacking(shared)}, which the model "
                f"{self.model.name} was trained on. If its channels have other names, use "
                "--rename; else train on recordings with the same channels, or a model that does "
                "not depend on them."
            )
        return shared

    def _lacking(self, pairs: tuple[str, ...]) -> str:
        return ", ".join(pair for pair in self.pairs if pair not in pairs)

    def _scores(
        self,
        recording: Recording,
        pairs: tuple[str, ...],
        starts: NDArray[np.float64],
        progress: Progress,
    ) -> tuple[NDArray[np.float64], SignalProfile]:
        """Each window's score, NaN where unusable, and the profile of a spread of the windows."""
        scores, spectra = np.full(len(starts), np.nan), []
        stride, done = max(1, len(starts) // _PROFILED_WINDOWS), 0
        for block in iter_windows(recording, starts, window=self.window, pairs=pairs):
            usable = usable_windows(block, recording.sfreq)
            if usable.any():
                alive = block if usable.all() else block[usable]
                features = apply_stage(
                    self.model.features, alive, sfreq=recording.sfreq, ch_names=pairs
                )
                scores[done + np.flatnonzero(usable)] = window_scores(self.classifier, features)
                spectra.append(window_spectra(alive[::stride], recording.sfreq))
            done += len(block)
            progress("Scoring windows", done, len(starts))
        return scores, SignalProfile.from_spectra(spectra)

    def _notes(self, pairs: tuple[str, ...], scores: NDArray[np.float64]) -> list[str]:
        notes = [note for note in self.notes if note.startswith(WARNING)]
        if lacking := self._lacking(pairs):
            notes.append(f"Scored without {lacking}, which the recording lacks.")
        if not len(scores):
            notes.append(f"It holds no whole window of {self.window:g} s, so nothing was scored.")
        if unusable := int(np.isnan(scores).sum()):
            notes.append(
                f"{unusable} of {len(scores)} windows are {UNUSABLE}. They were not scored, and "
                "a seizure in them raises no alarm."
            )
        return notes
