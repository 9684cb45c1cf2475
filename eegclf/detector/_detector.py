"""A trained model, applied to new recordings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf._core.messages import Notify, Progress, ignore, silent, some, time_of_day
from eegclf._core.notebook import summary_html
from eegclf.alarms._detection import Detection, rank_alarms
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._rule import AlarmRule, judge_scores
from eegclf.corpus._array_windows import as_raw, checked_batch, is_cut
from eegclf.corpus._cohort_windows import Features, Rows
from eegclf.corpus._stage_input import resampled
from eegclf.datasets import CohortOptions
from eegclf.datasets._load import LabelledData
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._adaptation import adapt
from eegclf.detector._explain import explain, leading_channels, louder_pairs
from eegclf.detector._foreign import Trust
from eegclf.detector._model import Model, window_scores
from eegclf.detector._model_file import read_model_file, write_model_file
from eegclf.detector._profile import WARNING, SignalProfile
from eegclf.errors import InputError
from eegclf.features._base import Batch, apply_stage
from eegclf.recordings import PAIRS, ReadOptions, Recording, open_recording
from eegclf.recordings._montage import CANNOT_GIVE, FEWEST_PAIRS
from eegclf.recordings._recording import known_clock
from eegclf.windows import Windows, iter_windows, read_windows, usable_windows
from eegclf.windows._cutting import cut_segments
from eegclf.windows._table import added_seconds
from eegclf.windows._usability import UNUSABLE, assess_windows

if TYPE_CHECKING:
    import mne

    RecordingLike: TypeAlias = str | os.PathLike[str] | Recording | mne.io.BaseRaw


_SCORED_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained model with its alarm rule. See `eegclf.train`, `load` and `bundled`.

    Attributes
    ----------
    model : Model
        The feature stage, and the classifier as it was before training.
    classifier : scikit-learn classifier
        The fitted classifier.
    pairs : tuple of str
        The channels that it was trained on.
    window, step : float
        The length of a window, and the time from one start to the next, in seconds.
    rule : AlarmRule
        From scores to alarms.
    training : DataFrame
        The patient, file, start and label of each training window, in the order fitted. Empty for
        a compact model.
    profile : SignalProfile
        The amplitude and spectrum of the training data, which recordings are compared with.
    channels : {"bipolar", "as-is"}
        How recordings are read.
    simulated : bool
        Whether any training recording was simulated.
    notes : tuple of str
        Remarks from training and loading. Every detection repeats those that warn.
    sfreq : float or None
        The rate in Hz that a feature stage of the user's own was trained at. Windows at another
        rate are resampled to it. None for eegclf's stages, which take any rate.

    Examples
    --------
    >>> import eegclf
    >>> eegclf.train("eeg", "svm-rbf", patients=["sim01"], jobs=1).save("model.eegclf")
    >>> detection = Detector.load("model.eegclf").detect("eeg/sim02/sim02_01.edf")
    >>> list(detection.windows.columns)
    ['start', 'score', 'predicted', 'alarm', 'usable']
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically. Unless it is a compact one, only its owner may read it.

        Parameters
        ----------
        path : path
            The file to write, by convention `NAME.eegclf`.
        """
        write_model_file(Path(path), vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, trust: Trust = ()) -> Detector:
        """Read a model file, which holds no code. A damaged or newer one is an `InputError`.

        Parameters
        ----------
        path : path
            A file that `save` or `eegclf train` wrote.
        trust : str or class, or several of them, default=()
            The classes and functions from outside scikit-learn and eegclf that may be imported and
            run, such as "methods.Travel". A file that needs others is refused, with their names.
        """
        return cls(**read_model_file(Path(path), trust))

    @classmethod
    def bundled(cls) -> Detector:
        """The detector that comes with eegclf, for a patient of whom nothing is known.

        It ranks stretches of EEG for a person to review; finding nothing rules nothing out. The
        manual's model card says what it was trained on, and what it has never met.
        """
        return cls.load(BUNDLED_FILE)

    def detect(
        self,
        source: RecordingLike,
        *,
        options: ReadOptions | None = None,
        progress: Progress = silent,
    ) -> Detection:
        """Score every window of a recording, a block at a time, and find its alarms.

        Parameters
        ----------
        source : path, Recording or mne.io.Raw
            The recording.
        options : ReadOptions, default=None
            How a path or a Raw is read. None reads its channels as the training data's were.
        progress : callable, default=silent
            Called with a task's name, the windows done and the windows in all.

        Returns
        -------
        Detection
        """
        recording = self._open(source, options)._guarded()
        pairs = self._pairs_of(recording)
        table = cut_segments(recording.segments, window=self.window, step=self.step)
        starts, ends, spectra = table["start"].to_numpy(), table["end"].to_numpy(), []

        def feature_blocks() -> Iterator[tuple[Rows, Features]]:
            done = 0
            for block in iter_windows(recording, starts, window=self.window, pairs=pairs):
                usable, spectrum = assess_windows(block, recording.sfreq)
                spectra.append(spectrum[usable])
                if usable.any():
                    chosen = block if usable.all() else block[usable]
                    try:
                        features = self._features(chosen, recording.sfreq, pairs)
                    except InputError as error:
                        raise InputError(f"{recording.name}: {error}") from error
                    yield done + np.flatnonzero(usable), features
                done += len(block)
                progress("Scoring windows", done, len(starts))

        scores, alarms = score_windows(self, table, feature_blocks())
        usable, profile = ~np.isnan(scores), SignalProfile.from_spectra(spectra)
        windows = table[["start"]].assign(
            score=scores, predicted=(scores > 0).astype(np.int8), alarm=alarms, usable=usable
        )
        notes = (*self._notes(recording, pairs, scores), *self.profile.departures(profile))
        events = self.rule.events(starts, ends, scores, table["segment"])
        judged = self.rule.smoothed(starts, ends, scores, table["segment"])
        ranked = rank_alarms(
            events, starts, judged, window=self.window, threshold=self.rule.threshold
        )
        ranked["clock"] = [_clock(recording, start) for start in ranked["start"]]
        ranked["channels"] = [self._leading_channels(recording, peak) for peak in ranked["peak"]]
        if self.sfreq not in (None, recording.sfreq):
            notes += (f"Resampled to {self.sfreq:g} Hz, the rate that the model was trained at.",)
        return Detection(
            windows=windows,
            events=events,
            notes=notes,
            duration=recording.duration,
            scored_s=float(added_seconds(starts[usable], ends[usable]).sum()),
            start=recording.start,
            simulated=self.simulated or recording.simulated,
            alarms=ranked,
            judged=judged,
            rule=self.rule,
            window=self.window,
            path=recording.path and recording.path.absolute(),
        )

    def score(
        self, X: Any, *, sfreq: float | None = None, ch_names: Sequence[str] | None = None
    ) -> NDArray[np.float64]:
        """Each window's score, as `detect` gives it: above 0 for "seizure", NaN if it is unusable.

        Alarms need continuous EEG, so they come from `detect` alone. Its warnings about the model
        are Python warnings here.

        Parameters
        ----------
        X : mne.Epochs, array, LabelledWindows or mne.io.Raw
            Windows of this detector's length; an array is (n_windows, n_channels, n_times) in µV.
            Electrodes become pairs, as in a file. A Raw is cut as `detect` cuts it.
        sfreq : float, default=None
            For an array: its rate in Hz.
        ch_names : sequence of str, default=None
            For an array: its channels. Without names, as many as `pairs` are taken for those.

        Returns
        -------
        ndarray of shape (n_windows,)

        Examples
        --------
        >>> import eegclf
        >>> data = eegclf.load_windows("eeg", patients=["sim02"])
        >>> eegclf.Detector.bundled().score(data.X, sfreq=data.sfreq).shape
        (180,)
        """
        for note in self._warnings():
            warnings.warn(note.removeprefix(WARNING), stacklevel=2)
        if not is_cut(X):
            return self.detect(X).windows["score"].to_numpy(copy=True)
        if ch_names is None and getattr(X, "shape", ())[1:2] == (len(self.pairs),):
            ch_names = self.pairs
        batch = checked_batch(X, sfreq, ch_names)
        n_times, given = round(self.window * batch.sfreq), batch.windows.shape[2]
        if given - n_times not in (0, 1):  # Epochs include the sample at their end.
            raise InputError(
                f"These windows last {given / batch.sfreq:g} s at {batch.sfreq:g} Hz, but the "
                f"model {self.model.name} scores windows of {self.window:g} s. Cut them to that."
            )
        scores = np.full(len(batch.windows), np.nan)
        for first in range(0, len(scores), _SCORED_AT_ONCE):
            part = batch.windows[first : first + _SCORED_AT_ONCE, :, :n_times]
            block, pairs = self._own_channels(replace(batch, windows=part))
            if not first and (lacking := self._lacking(pairs)):
                warnings.warn(f"Scored without {lacking}, which the windows lack.", stacklevel=2)
            if (usable := usable_windows(block, batch.sfreq)).any():
                features = self._features(block[usable], batch.sfreq, pairs)
                scores[first + np.flatnonzero(usable)] = window_scores(self.classifier, features)
        if len(scores) and np.isnan(scores).all():
            warnings.warn(
                f"All windows are {UNUSABLE}, so none has a score. Arrays are read as µV, and "
                "Epochs as volts.",
                stacklevel=2,
            )
        return scores

    def explain(
        self, source: RecordingLike, start: float, *, options: ReadOptions | None = None
    ) -> Explanation:
        """Why one window of a recording gets its score.

        Parameters
        ----------
        source : path, Recording or mne.io.Raw
            The recording.
        start : float
            The window's start, in seconds.
        options : ReadOptions, default=None
            How a path or a Raw is read. None reads its channels as the training data's were.

        Returns
        -------
        Explanation
        """
        recording = self._open(source, options)
        pairs = self._pairs_of(recording)
        windows = read_windows(recording, [start], window=self.window, pairs=pairs)
        if not usable_windows(windows, recording.sfreq)[0]:
            raise InputError(
                f"{recording.name}: the window at {start:g} s is {UNUSABLE}, so it has no score "
                "to explain. Choose a usable window."
            )
        windows, sfreq = resampled(windows, recording.sfreq, self.sfreq, self.window)
        return explain(
            self.model,
            self.classifier,
            windows[0],
            sfreq=sfreq,
            pairs=pairs,
            training=self.training,
            threshold=self.rule.threshold,
        )

    def adapt(
        self,
        data: LabelledData,
        *,
        patients: Iterable[str] = (),
        options: CohortOptions | None = None,
        skip_bad: bool = False,
        jobs: int | None = None,
        progress: Progress = silent,
        notify: Notify = ignore,
    ) -> Detector:
        """A new detector that has also learned a little EEG of one patient or site.

        Marked seizures are learned. From seizure-free EEG alone it learns the false alarms, and
        raises the threshold a little if that is needed. Its last three `notes` say what changed.
        It holds features of that EEG, so share it only as you would the EEG.

        Parameters
        ----------
        data : path, mne.io.Raw, or a sequence of them
            Labelled recordings, label tables or folders, such as a reviewed one.
        patients : iterable of str, default=()
            Learn from these patients only. By default, from all.
        options : CohortOptions, default=None
            How the recordings and their labels are read. `channels` is always this detector's.
        skip_bad : bool, default=False
            Go on without the files that cannot be used.
        jobs : int, default=None
            The number of cores to use. None means all.
        progress : callable, default=silent
            Called with a task's name, the steps done and the steps in all.
        notify : callable, default=ignore
            Called with each note on the data.

        Returns
        -------
        Detector

        Examples
        --------
        >>> import eegclf
        >>> detector = eegclf.train("eeg", patients=["sim01"], jobs=1)
        >>> better = detector.adapt("eeg", patients=["sim02"], jobs=1)
        >>> better.notes[-3].startswith("Adapted on 180 windows")
        True
        """
        options = options or CohortOptions()
        read = self._read_options(replace(options.read, channels=self.channels))
        return adapt(
            self,
            data,
            pairs_of=self._pairs_of,
            patients=patients,
            options=replace(options, read=read),
            skip_bad=skip_bad,
            jobs=jobs,
            progress=progress,
            notify=notify,
        )

    def _repr_html_(self) -> str:
        rule, training = self.rule, self.training
        background = f" over {rule.background:g} min of background" * bool(rule.background)
        facts = {
            "Model": self.model.description
            or f"{self.model.features!r}, {self.model.classifier!r}",
            "Channels": some(self.pairs, most=24) + "; or any others" * self.model.any_pairs,
            "Windows": f"{self.window:g} s, every {self.step:g} s",
            "Alarms": f"above {rule.threshold:.3g}{background}, merged within {rule.merge_gap:g} s",
        }
        patients = training.groupby("patient", observed=True)["label"]
        table = pd.DataFrame({"training windows": patients.size(), "seizure": patients.sum()})
        title = f"Detector {self.model.name}"
        return summary_html(title, facts, table.reset_index(), self.notes, simulated=self.simulated)

    def _features(self, windows: Windows, sfreq: float, pairs: tuple[str, ...]) -> Features:
        X, sfreq = resampled(windows, sfreq, self.sfreq, self.window)
        return apply_stage(self.model.features, X, sfreq=sfreq, ch_names=pairs)

    def _own_channels(self, batch: Batch) -> tuple[Windows, tuple[str, ...]]:
        """The windows with the channels that this detector scores, and their names."""
        shared = tuple(pair for pair in self.pairs if pair in batch.ch_names)
        if shared == self.pairs or (self.model.any_pairs and len(shared) == len(batch.ch_names)):
            return batch.windows[:, [*map(batch.ch_names.index, shared)]], shared
        try:
            recording = self._open(as_raw(batch), ReadOptions(channels=self.channels, unit="V"))
            pairs = self._pairs_of(recording)
        except InputError as error:
            raise InputError(
                f"Windows with the channels {some(batch.ch_names, most=24)} cannot give those of "
                f"the model {self.model.name}: {some(self.pairs, most=24)}. Name an array's "
                "channels with `ch_names=`, or rename those of Epochs."
            ) from error
        signal = recording.read(0, recording.duration, pairs=pairs)
        return signal.reshape(len(pairs), len(batch.windows), -1).swapaxes(0, 1), pairs

    def _warnings(self) -> list[str]:
        return [note for note in self.notes if note.startswith(WARNING)]

    def _leading_channels(self, recording: Recording, start: float) -> tuple[str, ...]:
        """The few channels that speak most for a seizure or, if that is noise, stand out most."""
        try:
            explanation = self.explain(recording, start)
            if not explanation.localised:
                return louder_pairs(recording, start, self.window, explanation.channels)
        except Exception:  # A user's own model can fail on the altered windows; its alarms stand.
            return ()
        return leading_channels(explanation.channels, explanation.contributions)

    def _open(self, source: RecordingLike, options: ReadOptions | None) -> Recording:
        if isinstance(source, Recording):
            return source
        if is_cut(source):
            raise InputError(
                "Alarms and explanations need a continuous recording: a path or an mne.io.Raw. "
                "`Detector.score` scores Epochs and arrays."
            )
        return open_recording(source, self._read_options(options))

    def _read_options(self, options: ReadOptions | None) -> ReadOptions:
        """`options`, asking for just the model's own pairs if it has too few for a full montage."""
        options = options or ReadOptions(channels=self.channels)
        few = len(self.pairs) < FEWEST_PAIRS and set(self.pairs) <= set(PAIRS)
        if few and options.channels == "bipolar" and not options.pairs:
            return replace(options, pairs=self.pairs)
        return options

    def _pairs_of(self, recording: Recording) -> tuple[str, ...]:
        """The channels to score; an `InputError` if the recording lacks some that are needed."""
        shared = tuple(pair for pair in self.pairs if pair in recording.pairs)
        if self.model.any_pairs:
            return shared or recording.pairs
        if shared != tuple(self.pairs):
            raise InputError(
                f"{recording.name} lacks {self._lacking(shared)}, which the model "
                f"{self.model.name} was trained on. If its channels have other names, use "
                "`rename=`; else train on recordings with the same channels, or a model that does "
                "not depend on them." + "".join(f" {note}" for note in recording.notes)
            )
        return shared

    def _lacking(self, pairs: tuple[str, ...]) -> str:
        return ", ".join(pair for pair in self.pairs if pair not in pairs)

    def _notes(
        self, recording: Recording, pairs: tuple[str, ...], scores: NDArray[np.float64]
    ) -> list[str]:
        notes = [*recording.notes, *self._warnings()]
        if lacking := self._lacking(pairs):
            # The reader has a note on the pairs that it could not build; others were not asked for.
            unbuilt = next((note for note in notes if note.startswith(CANNOT_GIVE)), "")
            if self.channels == "as-is" or all(
                pair in unbuilt for pair in {*self.pairs} - {*pairs}
            ):
                notes = [note for note in notes if note != unbuilt]
                notes.append(f"Scored without {lacking}, which the recording lacks.")
            else:
                notes.append(f"Scored on only {', '.join(pairs)}.")
        if not len(scores):
            notes.append(f"It holds no whole window of {self.window:g} s, so nothing was scored.")
        if unusable := int(np.isnan(scores).sum()):
            notes.append(
                f"{unusable} of {len(scores)} windows are {UNUSABLE}. They were not scored, and "
                "a seizure in them raises no alarm."
            )
        return notes


def score_windows(
    detector: Detector, table: pd.DataFrame, blocks: Iterable[tuple[Rows, Features]]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The score of each row of a window table, NaN if it is unusable, and whether it alarms.

    `blocks` gives the usable rows with their features: from the recording itself in `detect`, and
    from the feature cache in a fold.
    """
    scores = np.full(len(table), np.nan)
    for rows, features in blocks:
        scores[rows] = window_scores(detector.classifier, features)
    alarms = judge_scores(detector.rule, table, scores) > detector.rule.threshold
    return scores, alarms


def _clock(recording: Recording, elapsed: float) -> str:
    clock, moved = known_clock(recording), recording.clock_seconds(elapsed)
    return "" if clock is None or moved is None else time_of_day(clock + moved)
