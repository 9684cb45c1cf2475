"""Windows that a user already holds, as arrays or Epochs, checked and made `CohortWindows`."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eegclf._core.checks import unknown_name
from eegclf._core.files import naming_failed_writes
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import some
from eegclf.corpus._cohort_windows import ArrayWindows, CohortWindows, Windowing
from eegclf.corpus._labelled_windows import LabelledWindows
from eegclf.datasets._vocabulary import names_seizure, suggests_seizure
from eegclf.errors import InputError, SuspiciousInputWarning
from eegclf.features._base import Batch, as_batch
from eegclf.features._cache import FeatureCache
from eegclf.recordings import PAIRS
from eegclf.recordings._montage import PAIR_GROUPS, bipolar_derivations, checked_pairs, derive
from eegclf.recordings._stay import UNGROUPED
from eegclf.windows import usable_windows, window_phases
from eegclf.windows._intervals import merge_intervals
from eegclf.windows._table import segment_links

if TYPE_CHECKING:
    import mne

# Starts in samples or milliseconds put even neighbouring windows this many lengths apart.
_DOUBTFUL_SPACING = 20
DATASET = "arrays"


def is_cut(data: Any) -> bool:
    """Whether `data` is meant as windows, and not as paths or Raw objects."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, np.ndarray):
        return first.dtype.kind not in "OU"
    return isinstance(first, LabelledWindows | list) or hasattr(first, "events")


def given_windows(
    data: Any,
    y: ArrayLike | None,
    groups: ArrayLike | None,
    sfreq: float | None,
    ch_names: Sequence[str] | None,
) -> tuple[Batch, pd.DataFrame]:
    """The checked windows and their table. Arguments override what `data` itself says."""
    batch, sessions, starts = checked_batch(data, sfreq, ch_names), None, None
    if isinstance(data, LabelledWindows):
        y, groups = data.y if y is None else y, data.groups if groups is None else groups
        sessions, starts = data.table["dataset"] + "/" + data.table["file"], data.table["start"]
    elif epochs := [one for one in _as_list(data) if hasattr(one, "events")]:
        y = _event_labels(epochs) if y is None else y
        if groups is None and all("patient" in getattr(e.metadata, "columns", ()) for e in epochs):
            groups = np.concatenate([one.metadata["patient"] for one in epochs])
    for name, given, own in (("sfreq", sfreq, batch.sfreq), ("ch_names", ch_names, batch.ch_names)):
        if given is not None and not np.array_equal(given, own):
            raise InputError(f"`{name}=` differs from that of these windows, {own}. Drop it.")
    if y is None:
        raise InputError(
            "The windows have no labels. Give `y=`, with 1 for seizure and 0 for normal, or Epochs "
            'that have events named "seizure".'
        )
    window = batch.windows.shape[2] / batch.sfreq
    table = describe_windows(len(batch.windows), y, groups, sessions, starts, window)
    if not table["y"].isin((0, 1)).all():
        raise InputError(
            f"y holds {some(map(str, table['y'].unique()))}. A detector tells two classes apart: "
            "give 1 for seizure and 0 for normal."
        )
    return batch, table.assign(label=table["y"].astype(np.int8), timed=starts is not None)


def _as_list(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]


def _event_labels(epochs: Sequence["mne.Epochs"]) -> np.ndarray | None:
    """Whether each epoch's event names a seizure, as an annotation would; None if none does."""
    labels = []
    for one in epochs:
        present = {name: code for name, code in one.event_id.items() if code in one.events[:, 2]}
        if doubts := [n for n in present if suggests_seizure(n) and not names_seizure(n)]:
            raise InputError(
                f"The events {some(doubts)} may or may not be seizures. Give `y=`, with 1 for "
                "seizure and 0 for normal."
            )
        labels.append(np.isin(one.events[:, 2], [present[n] for n in present if names_seizure(n)]))
    y = np.concatenate(labels)
    return y if y.any() else None


def training_windows(
    given: tuple[Batch, pd.DataFrame],
    path: Path,
    cache: FeatureCache,
    *,
    patients: Iterable[str],
    pairs: str | Sequence[str],
    window: float | None,
    step: float | None,
) -> CohortWindows:
    """The chosen patients and pairs of `given`, ready for training. `step` is the detector's."""
    batch, table = given
    length, timed = batch.windows.shape[2] / batch.sfreq, bool(table["timed"].all())
    if window is not None and abs(window - length) > 1.5 / batch.sfreq:
        raise InputError(
            f"`window=` is {window:g} s, but these windows last {length:g} s. Drop it."
        )
    if chosen := checked_pairs(pairs, bipolar=_is_bipolar(batch)):
        batch = with_pairs(batch, chosen)
    refuse_repeats(batch, table)
    known = sorted(table["patient"].unique())
    wanted = [patients] if isinstance(patients, str) else list(patients)
    if unknown := [patient for patient in wanted if patient not in known]:
        raise InputError(unknown_name("patient", unknown[0], known))
    table = table[table["patient"].isin(wanted or known)]
    windowing = Windowing(window=length, step=step or min(smallest_step(table, length), length))
    windows = as_windows(batch, table, path, cache, step=windowing.step, timed=timed)
    return replace(windows, channels=channel_mode(batch))


def as_windows(
    batch: Batch, table: pd.DataFrame, path: Path, cache: FeatureCache, *, step: float, timed: bool
) -> CohortWindows:
    """Each session as a recording. The array goes to `path`, where workers can read it."""
    with naming_failed_writes(path):
        np.save(path, batch.windows)
    window, sample = batch.windows.shape[2] / batch.sfreq, 1 / batch.sfreq
    files: list[Any] = []
    for (patient, session), own in table.groupby(["patient", "session"]):
        rows, starts = own.index.to_numpy(), own["start"].to_numpy(np.float64)
        spans = np.column_stack([starts, starts + window])
        covered = merge_intervals(spans.tolist(), gap=sample)
        row = {
            "dataset": DATASET,
            "patient": patient,
            "session": session,
            "file": f"{patient}/{session}",
            "duration": covered[-1][1],
            "recorded_s": sum(end - start for start, end in covered),
            "stretches": len(covered),
            "sfreq": batch.sfreq,
            "clip": not timed,
            "origin": np.nan,
            "notes": "",
            "stay": len(files),
            "offset": 0.0,
        }
        seizures = merge_intervals(spans[own["label"] == 1].tolist(), gap=sample)
        timed_rows = own[["label"]].assign(
            start=starts,
            end=spans[:, 1],
            link=segment_links(starts, spans[:, 1], None),
            position=np.arange(len(own)),
            phase=window_phases(starts, seizures, window=window),
            row=rows,
        )
        # With one of its classes in it, the digest changes with the source of eegclf too.
        digest = fingerprint(batch.windows[rows], batch.sfreq, batch.ch_names, ArrayWindows)
        files.append(
            (row, timed_rows, seizures, ArrayWindows(digest, starts, batch.sfreq, path, rows))
        )
    fields = {"pairs": batch.ch_names, "window": window, "step": step, "cache": cache}
    return CohortWindows.join(files, **fields)


def checked_batch(X: Any, sfreq: float | None, ch_names: Sequence[str] | None) -> Batch:
    """`X` as a batch. Doubtful units or axes, of which a stage only warns, are an error here."""
    if isinstance(X, LabelledWindows):
        X, sfreq, ch_names = X.X, X.sfreq, X.ch_names
    with warnings.catch_warnings():
        warnings.simplefilter("error", SuspiciousInputWarning)
        try:
            return as_batch(X, sfreq, ch_names)
        except SuspiciousInputWarning as doubt:
            raise InputError(str(doubt)) from None


def describe_windows(
    n_windows: int,
    y: ArrayLike,
    patients: ArrayLike | None,
    sessions: ArrayLike | None,
    starts: ArrayLike | None,
    window: float,
) -> pd.DataFrame:
    """Each window's patient, session, start and label, in order, indexed by its place in X."""
    if not n_windows:
        raise InputError("X holds no windows.")
    given = {"y": y, "patients": patients, "sessions": sessions, "starts": starts}
    columns = {name: np.asarray(values) for name, values in given.items() if values is not None}
    for name, values in columns.items():
        if values.shape != (n_windows,):
            raise InputError(
                f"X has {n_windows} windows, but {name} has shape {values.shape}. Give one value "
                "for each window; the axes of X are (windows, channels, times)."
            )
        if pd.isna(values).any():
            raise InputError(f"{name} has missing values. Fill them in, or drop those windows.")
    table = pd.DataFrame({"y": columns["y"]})
    table["patient"] = columns["patients"].astype(str) if "patients" in columns else UNGROUPED
    table["session"] = columns["sessions"].astype(str) if "sessions" in columns else "1"
    made_up = table.groupby(["patient", "session"]).cumcount() * window
    table["start"] = _checked_starts(columns["starts"]) if "starts" in columns else made_up
    if table.duplicated(["patient", "session", "start"]).any():
        raise InputError(
            "Two windows of one session have the same start. Give `sessions` that tell their "
            "recordings apart."
        )
    return table.sort_values(["patient", "session", "start"])


def with_pairs(batch: Batch, chosen: Sequence[str]) -> Batch:
    """Only the chosen channels, and those of any chosen group, in the order that X has them.

    Pairs that X does not hold by those names are made of its channels, as of a file's.
    """
    if not _is_bipolar(batch) and not set(chosen) <= {"all", *batch.ch_names}:
        batch = _as_pairs(batch)
        chosen = checked_pairs(chosen, bipolar=_is_bipolar(batch)) or ["all"]
    wanted = {name for one in chosen for name in PAIR_GROUPS.get(one, [one])}
    places = [at for at, name in enumerate(batch.ch_names) if name in wanted or "all" in chosen]
    lacking = [name for name in chosen if name not in (*PAIR_GROUPS, *batch.ch_names)]
    if lacking or not places:
        raise InputError(
            f"X lacks {some(lacking or chosen)}. Choose `pairs=` among "
            f"{some(batch.ch_names, most=24)}, or name its channels with `ch_names=`."
        )
    names = tuple(batch.ch_names[at] for at in places)
    return replace(batch, windows=batch.windows[:, places], ch_names=names)


def channel_mode(batch: Batch) -> Literal["bipolar", "as-is"]:
    """How recordings must be read to give the channels of these windows."""
    return "bipolar" if _is_bipolar(batch) else "as-is"


def _is_bipolar(batch: Batch) -> bool:
    return set(batch.ch_names) <= set(PAIRS)


def _as_pairs(batch: Batch) -> Batch:
    """The pairs of the montage that the channels give; the batch itself if they give none."""
    if not (found := bipolar_derivations(batch.ch_names, fewest=1)):
        return batch

    pairs = np.empty((len(batch.windows), len(found), batch.windows.shape[2]), np.float32)
    derive(batch.windows.swapaxes(0, 1), found.values(), pairs.swapaxes(0, 1))
    return replace(batch, windows=pairs, ch_names=tuple(found))


def as_raw(batch: Batch) -> "mne.io.RawArray":
    """The windows end to end, so that their channels can be read as a recording's are."""
    import mne

    volts = np.multiply(np.hstack(list(batch.windows)), 1e-6, dtype=np.float64)
    info = mne.create_info(list(batch.ch_names), batch.sfreq, "eeg")
    return mne.io.RawArray(volts, info, verbose="error")


def _checked_starts(starts: np.ndarray) -> np.ndarray:
    if starts.dtype.kind not in "iuf" or not (np.isfinite(starts) & (starts >= 0)).all():
        raise InputError("starts must be seconds, 0 or more, from the start of each session.")
    return starts.astype(np.float64)


def smallest_step(table: pd.DataFrame, window: float) -> float:
    """Seconds between the nearest windows of a session. Warns if the unit is in doubt."""
    steps = table.groupby(["patient", "session"])["start"].diff().dropna()
    step = float(steps.min()) if len(steps) else window
    if step >= _DOUBTFUL_SPACING * window:
        warnings.warn(
            f"By `starts`, no two of these {window:g} s windows are within {step:g} s. If they "
            "count samples or milliseconds, give seconds: neighbouring windows could leak.",
            stacklevel=3,
        )
    return step


def refuse_repeats(batch: Batch, table: pd.DataFrame) -> None:
    """Raise InputError for a window that two patients or sessions share."""
    first_seen: dict[bytes, int] = {}
    for row in range(len(table)):
        window = batch.windows[row : row + 1]
        first = first_seen.setdefault(hashlib.sha256(window.tobytes()).digest(), row)
        if first != row and _apart(table, first, row) and usable_windows(window)[0]:
            raise InputError(
                f"X[{row}] repeats X[{first}], of another patient or session. A model would be "
                "tested on what it was trained on: give each window once."
            )


def _apart(table: pd.DataFrame, row: int, other: int) -> bool:
    return any(table.at[row, name] != table.at[other, name] for name in ("patient", "session"))
