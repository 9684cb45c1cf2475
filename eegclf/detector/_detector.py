"""A trained model, applied to new recordings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from eegclf._core.arrays import Floats
from eegclf._core.messages import Notify, Progress, ignore, silent, some
from eegclf._core.notebook import summary_html
from eegclf.alarms._detection import Detection
from eegclf.alarms._explanation import Explanation
from eegclf.alarms._record import Record
from eegclf.corpus._array_windows import as_raw, checked_batch, is_cut
from eegclf.datasets import CohortOptions, Entry
from eegclf.datasets._cohort import advising_options
from eegclf.datasets._load import LabelledData
from eegclf.detector import BUNDLED_FILE
from eegclf.detector._adaptation import adapt
from eegclf.detector._engine import Update, explain_window
from eegclf.detector._foreign import Trust
from eegclf.detector._model_file import read_model_file, write_model_file
from eegclf.detector._stream import Stream, load_stream, open_stream
from eegclf.detector._trained import Trained
from eegclf.errors import InputError
from eegclf.features._base import Batch
from eegclf.recordings import ReadOptions, Recording, open_recording
from eegclf.recordings._stay import Stay
from eegclf.windows import Windows
from eegclf.windows._usability import UNUSABLE

if TYPE_CHECKING:
    import mne

    RecordingLike: TypeAlias = str | os.PathLike[str] | Recording | mne.io.BaseRaw


_SCORED_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Detector(Trained):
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically. Unless it is a compact one, only its owner may read it.

        Parameters
        ----------
        path : path
            The file to write, by convention `NAME.eegclf`. Only a model file is replaced.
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

    @advising_options(cohort=False)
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
        recording = self._open(source, options)
        self._pairs_of(recording)
        record = Record(entry=Entry(recording, "", "", "", "", None, recording.start), table="")
        [(found, own)] = Update(self, Stay.of(recording), [record], [None]).run(progress)
        assert own is not None
        return found.detection(np.array(own[:3]), self.rule, self.window, 0)

    @advising_options(cohort=False)
    def stream(
        self,
        sfreq: float,
        ch_names: Sequence[str],
        *,
        start: datetime | None = None,
        patient: str = "",
        options: ReadOptions | None = None,
    ) -> Stream:
        """Detect in samples as they arrive. The result is what `detect` gives for them.

        Parameters
        ----------
        sfreq : float
            Their rate in Hz.
        ch_names : sequence of str
            Their electrodes or pairs, named as a file would. Others, such as ECG, are ignored.
        start : datetime, default=None
            The time of the first sample, for the alarms' `clock`.
        patient : str, default=""
            For the alarms' `patient`.
        options : ReadOptions, default=None
            The channels to rename or choose, and the samples' `unit` if it is not µV.

        Returns
        -------
        Stream

        Examples
        --------
        >>> import eegclf
        >>> from eegclf.recordings import open_recording
        >>> eeg = open_recording("eeg/sim03/sim03_01.edf")
        >>> stream = eegclf.Detector.bundled().stream(sfreq=eeg.sfreq, ch_names=eeg.pairs)
        >>> opened = [alarm for at in range(600) for alarm in stream.push(eeg.read(at, at + 1))]
        >>> len(opened), len(stream.close().alarms)
        (1, 1)
        """
        return open_stream(self, sfreq, ch_names, start, patient, self._read_options(options))

    def resume(self, path: str | os.PathLike[str]) -> Stream:
        """A stream that goes on where a saved one of this detector stood.

        Parameters
        ----------
        path : path
            What `Stream.save` wrote.

        Returns
        -------
        Stream
        """
        return load_stream(self, Path(path))

    def score(
        self, X: Any, *, sfreq: float | None = None, ch_names: Sequence[str] | None = None
    ) -> Floats:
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
            warnings.warn(str(note), stacklevel=2)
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
            scores[first : first + len(block)] = self._score_block(block, batch.sfreq, pairs)
        if len(scores) and np.isnan(scores).all():
            warnings.warn(
                f"All windows are {UNUSABLE}, so none has a score. Arrays are read as µV, and "
                "Epochs as volts.",
                stacklevel=2,
            )
        return scores

    @advising_options(cohort=False)
    def explain(
        self,
        source: RecordingLike,
        start: float,
        *,
        options: ReadOptions | None = None,
        alarmed: bool | None = None,
    ) -> Explanation:
        """Why one window of a recording gets its score.

        Its sources are seizure windows if it alarmed, or scores above the threshold.

        Parameters
        ----------
        source, options
            As for `detect`.
        start : float
            The window's start, in seconds.
        alarmed : bool, default=None
            Whether it did, as in a stay. With None, the recording is scored up to this window if
            smoothing or the background could have lifted it over the threshold.

        Returns
        -------
        Explanation
        """
        return explain_window(self, self._open(source, options), start, alarmed)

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

        Marked seizures and false alarms are learned. Its last three `notes` say what changed, and
        name any false alarm that remains.
        It holds features of that EEG, so share it only as you would the EEG.

        Parameters
        ----------
        data : path, mne.io.Raw, or a sequence of them
            Labelled recordings, label tables or folders, such as a reviewed one.
        patients : iterable of str, default=()
            Learn from these patients only. By default, from all.
        options : CohortOptions, default=None
            How the recordings and their labels are read. `channels` is always this detector's.
        skip_bad, jobs, progress, notify
            As for `train`.

        Returns
        -------
        Detector

        Examples
        --------
        >>> import eegclf
        >>> detector = eegclf.train("eeg", patients=["sim01"], jobs=1)
        >>> better = detector.adapt("eeg", patients=["sim02"], jobs=1)
        >>> better.notes[-3]
        'Adapted on ... windows (... seizure) of 3 recordings.'
        """
        options = options or CohortOptions()
        read = self._read_options(replace(options.read, channels=self.channels))
        return adapt(
            self,
            data,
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

    def _open(self, source: RecordingLike, options: ReadOptions | None) -> Recording:
        if isinstance(source, Recording):
            return source
        if is_cut(source):
            raise InputError(
                "Alarms and explanations need a continuous recording: a path or an mne.io.Raw. "
                "`Detector.score` scores Epochs and arrays."
            )
        return open_recording(source, self._read_options(options))
