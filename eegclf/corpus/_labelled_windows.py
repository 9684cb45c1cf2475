"""A cohort's windows in memory, for scikit-learn and MNE."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf._core.checks import check_number
from eegclf._core.memory import require_memory
from eegclf._core.messages import Notify, Progress, count, ignore, silent, tell
from eegclf.corpus._cohort_windows import NAMES, Windowing, choosing_pairs, cohort_notes, cut_cohort
from eegclf.datasets import CohortOptions, load_cohort
from eegclf.datasets._cohort import advising_options, as_options
from eegclf.datasets._load import LabelledData
from eegclf.datasets._stays import labelled_windows
from eegclf.features._cache import FeatureCache
from eegclf.recordings._stay import find_stays
from eegclf.windows import PHASES, Windows, usable_windows
from eegclf.windows._resampling import resampled
from eegclf.windows._usability import UNUSABLE

if TYPE_CHECKING:
    import mne

_CLASSES = {"normal": 0, "seizure": 1}
_FEWER = (
    "Choose some `patients=` or `pairs=`, a longer `step=` or a lower `sfreq=`. `eegclf.run` and "
    "`eegclf.train` take a cohort of any size."
)


@dataclass(frozen=True, eq=False, repr=False)
class LabelledWindows:
    """What `load_windows` gives.

    Attributes
    ----------
    X : float32 array of shape (n_windows, n_channels, n_times)
        Unfiltered µV.
    table : DataFrame
        A row for each window: its `dataset`, `patient`, `session` and `file`; `start` and `end` in
        seconds; `label`; `phase`, one of `PHASES`; and whether it is `usable`.
    sfreq : float
        In Hz.
    ch_names : tuple of str
        The channels that all the recordings have.
    notes : tuple of str
        What was inferred, resampled or left out.
    """

    X: Windows
    table: pd.DataFrame
    sfreq: float
    ch_names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @property
    def y(self) -> NDArray[np.int64]:
        """1 for seizure and 0 for normal: (n_windows,)."""
        return self.table["label"].to_numpy(np.int64, copy=True)

    @property
    def groups(self) -> NDArray[np.str_]:
        """Each window's patient: (n_windows,)."""
        return self.table["patient"].to_numpy(str)

    def to_epochs(self) -> mne.EpochsArray:
        """A copy in volts, with the events "normal" and "seizure", and `table` as its metadata."""
        import mne

        require_memory(2 * self.X.nbytes, "As Epochs, these windows", _FEWER)
        order = np.arange(len(self.X))
        return mne.EpochsArray(
            np.multiply(self.X, 1e-6, dtype=np.float64),
            mne.create_info(list(self.ch_names), self.sfreq, "eeg"),
            np.column_stack([order * self.X.shape[2], 0 * order, self.y]),
            event_id=_CLASSES,
            on_missing="ignore",
            metadata=self.table.copy(),
            verbose="error",
        )

    def __repr__(self) -> str:
        return (
            f"<LabelledWindows: {count(len(self.X), 'window')} ({self.y.sum():,} seizure) of "
            f"{count(self.table['patient'].nunique(), 'patient')}, "
            f"{count(len(self.ch_names), 'channel')} at {self.sfreq:g} Hz>"
        )


def load_windows(
    data: LabelledData,
    *,
    patients: Iterable[str] = (),
    options: CohortOptions | None = None,
    skip_bad: bool = False,
    pairs: str | Sequence[str] = (),
    window: float = 10.0,
    step: float | None = None,
    sfreq: float | None = None,
    progress: Progress = silent,
    notify: Notify = ignore,
) -> LabelledWindows:
    """The windows and labels that `run` works on, in memory.

    If they would not fit there, an `InputError` gives their size before they are read.

    Parameters
    ----------
    data : path, mne.io.Raw, or a sequence of them
        Labelled recordings, label tables or folders.
    patients, options, skip_bad, pairs, window, step, progress, notify
        As for `train`.
    sfreq : float, default=None
        Resample each window to this rate in Hz. None means the lowest among the recordings.

    Returns
    -------
    LabelledWindows
        With `X` in µV, `y`, `groups`, `table` and `to_epochs()`.

    Examples
    --------
    >>> data = load_windows("eeg", pairs="temporal")
    >>> data.X.shape, data.sfreq, set(data.groups.tolist()) == {"sim01", "sim02", "sim03"}
    ((540, 8, 2560), 256.0, True)
    """
    windowing = Windowing(window=window, step=window if step is None else step)
    if sfreq is not None:
        check_number("sfreq", sfreq)
    options = choosing_pairs(options, pairs)
    with advising_options():
        cohort = load_cohort(data, options, progress=progress)
        cohort = cohort.for_training(skip_bad=skip_bad, patients=patients, progress=progress)
    rates = {entry.recording.sfreq for entry in cohort.entries}
    rate = float(sfreq or min(rates))
    n_windows = sum(
        len(table)
        for stay in find_stays(cohort.entries)
        for table in labelled_windows(stay, cohort.entries, **dict(windowing))
    )
    shape = n_windows, len(cohort.pairs), round(window * rate)
    what = f"{count(n_windows, 'window')} of {count(shape[1], 'channel')} at {rate:g} Hz"
    require_memory(4 * shape[0] * shape[1] * shape[2], what, _FEWER)
    with FeatureCache.from_environment().in_use() as cache:
        windows = cut_cohort(cohort, options, windowing, cache, progress, both_classes=False)
    notes = [as_options(note) for note in cohort_notes(cohort, windows)]
    X, usable, done = np.empty(shape, np.float32), np.empty(n_windows, bool), 0
    for block, own_rate in windows.signals():
        rows = slice(done, done := done + len(block))
        usable[rows] = usable_windows(block, own_rate)
        X[rows] = resampled(block, own_rate, rate, window)[0]
        progress("Reading windows", done, n_windows)
    if sfreq is None and len(rates) > 1:
        notes.append(f"The recordings have several rates, so all are now at {rate:g} Hz.")
    if unusable := int((~usable).sum()):
        notes.append(
            f"{unusable:,} of {n_windows:,} windows are {UNUSABLE}. A run neither learns "
            'from them nor scores them; `table["usable"]` marks the others.'
        )
    tell(notify, notes)
    table = windows.table[[*NAMES, "start", "end", "label"]].astype(dict.fromkeys(NAMES, str))
    table = table.assign(phase=np.array(PHASES)[windows.table["phase"]], usable=usable)
    return LabelledWindows(X, table, rate, windows.pairs, tuple(notes))
