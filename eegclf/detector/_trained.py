"""A trained model's own work: from windows to scores, explanations and notes."""

import re
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from eegclf._core.arrays import Floats
from eegclf._core.messages import Note, kind_of
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._rule import AlarmRule
from eegclf.detector._correction import Corrected
from eegclf.detector._explain import alarm_channels, explain, louder_pairs
from eegclf.detector._model import Model, window_scores
from eegclf.detector._profile import SignalProfile
from eegclf.errors import InputError
from eegclf.features._base import apply_stage
from eegclf.recordings import PAIRS, ReadOptions, Recording
from eegclf.recordings._montage import FEWEST_PAIRS
from eegclf.recordings._stay import is_named
from eegclf.windows import Windows, usable_windows
from eegclf.windows._resampling import resampled

if TYPE_CHECKING:
    from eegclf.corpus._cohort_windows import CohortWindows


@dataclass(frozen=True)
class Channels:
    """What a recording or a stream offers a model. It was asked in vain for the `unbuilt` pairs."""

    name: str
    sfreq: float
    pairs: tuple[str, ...]
    unbuilt: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        unbuilt = recording._unbuilt
        return cls(recording.name, recording.sfreq, recording.pairs, unbuilt, recording.notes)


@dataclass(frozen=True, eq=False)
class Trained:
    """The fields of a `Detector`, which describes them, and what it does with cut windows.

    That is all that `detect` needs, so here the stage and the classifier need not be estimators.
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
    sfreq: float | None = None

    def _score_block(self, windows: Windows, sfreq: float, pairs: tuple[str, ...]) -> Floats:
        """Each window's score; NaN if it is unusable."""
        usable = usable_windows(windows, sfreq)
        scores = np.full(len(windows), np.nan)
        if usable.any():
            X, rate = resampled(
                windows if usable.all() else windows[usable], sfreq, self.sfreq, self.window
            )
            features = apply_stage(self.model.features, X, sfreq=rate, ch_names=pairs)
            scores[usable] = window_scores(self.classifier, features)
        return scores

    def _explain(
        self, window: Windows, sfreq: float, pairs: tuple[str, ...], *, alarmed: bool = True
    ) -> Explanation:
        """Why one window, (n_channels, n_times) in µV, gets its score, or has `alarmed`."""
        [window], sfreq = resampled(window[None], sfreq, self.sfreq, self.window)
        threshold = -np.inf if alarmed else self.rule.threshold
        about: dict[str, Any] = {"training": self.training, "threshold": threshold}
        return explain(self.model, self.classifier, window, sfreq=sfreq, pairs=pairs, **about)

    def _leading_channels(
        self, window: Windows, sfreq: float, pairs: tuple[str, ...]
    ) -> tuple[str, ...]:
        """The few channels that speak most for a seizure or, if that is noise, stand out most."""
        try:
            [seen], rate = resampled(window[None], sfreq, self.sfreq, self.window)
            channels = alarm_channels(self.model, self.classifier, seen, rate, pairs)
            return louder_pairs(window, sfreq, pairs) if channels is None else channels
        except InputError:  # A stage refuses these windows, such as for their low rate.
            return ()
        except Exception as error:  # Whatever fails on the altered windows must cost no alarm.
            warnings.warn(
                f"An alarm of the model {self.model.name} has no leading channels, since finding "
                f"them failed ({type(error).__name__}: {error}).",
                stacklevel=2,
            )
            return ()

    def _read_options(self, options: ReadOptions | None) -> ReadOptions:
        """`options`, asking for just the model's own pairs if it has too few for a full montage."""
        options = options or ReadOptions(channels=self.channels)
        few = len(self.pairs) < FEWEST_PAIRS and set(self.pairs) <= set(PAIRS)
        if few and options.channels == "bipolar" and not options.pairs:
            return replace(options, pairs=self.pairs)
        return options

    def _pairs_of(self, source: Recording | Channels) -> tuple[str, ...]:
        """The channels to score; an `InputError` if the source lacks some that are needed."""
        shared = tuple(pair for pair in self.pairs if pair in source.pairs)
        if self.model.any_pairs:
            return shared or source.pairs
        if shared != tuple(self.pairs):
            raise InputError(
                f"{source.name} lacks {self._lacking(shared)}, which the model "
                f"{self.model.name} was trained on. If its channels have other names, use "
                "`rename=`; else train on recordings with the same channels, or a model that does "
                "not depend on them." + "".join(f" {note}" for note in source.notes)
            )
        return shared

    def _lacking(self, pairs: tuple[str, ...]) -> str:
        return ", ".join(pair for pair in self.pairs if pair not in pairs)

    def _warnings(self) -> list[str]:
        return [note for note in self.notes if kind_of(note) == "warning"]

    def _adapted_on(self) -> pd.DataFrame:
        """Where each of an adapted classifier's rows comes from: the last rows of `training`."""
        return self.training.tail(
            len(self.classifier.rows) if isinstance(self.classifier, Corrected) else 0
        )

    def _notes_on_patient(self, patient: str, path: Path | None) -> list[str]:
        """A note if the model was adapted to one patient, and this EEG may be another's."""
        own = [*self._adapted_on()["patient"].unique()]
        if len(own) != 1 or not is_named(name := own[0]) or patient == name:
            return []
        if is_named(patient):
            text = f"The model was adapted to {name}, but this is the EEG of {patient}."
        elif path and re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", str(path)):
            return []
        else:
            text = f"The model was adapted to {name}, and nothing says that this is their EEG."
        return [Note("other-patient", f"{text} It may miss more of another patient's seizures.")]

    def _notes_on(self, source: Channels) -> list[str]:
        """The source's own notes, with those on scoring it by this model."""
        notes, pairs = [*source.notes, *self._warnings()], self._pairs_of(source)
        if lacking := self._lacking(pairs):
            if self.channels == "bipolar" and {*self.pairs} - {*pairs, *source.unbuilt}:
                notes.append(f"Scored on only {', '.join(pairs)}.")
            else:
                notes = [note for note in notes if kind_of(note) != "missing-pairs"]
                notes.append(f"Scored without {lacking}, which the recording lacks.")
        if self.sfreq not in (None, source.sfreq):
            notes.append(f"Resampled to {self.sfreq:g} Hz, the rate that the model was trained at.")
        return notes


def cohort_scores(classifier: Any, model: Model, windows: "CohortWindows") -> Floats:
    """Each window's score from its cached features; NaN if it is unusable."""
    scores = np.full(len(windows), np.nan)
    for rows, features in windows.feature_blocks(model):
        scores[rows] = window_scores(classifier, features)
    return scores


def standing_notes(detector: Trained, *, new_threshold: bool) -> tuple[str, ...]:
    """The notes worth repeating with a detection: of `adapt`'s account, only what was learned."""
    brief = new_threshold or isinstance(detector.classifier, Corrected)
    outdated = ("compared", "threshold") if brief else ()
    return tuple(note for note in detector.notes if kind_of(note) not in outdated)
