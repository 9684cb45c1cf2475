"""A cohort cut into labelled windows: all that training and evaluation know about the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eegclf import __version__
from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress, some
from eegclf.datasets import Cohort, Entry
from eegclf.errors import InputError
from eegclf.features._cache import FeatureCache
from eegclf.models._sources import FileWindows, WindowSource
from eegclf.models._windowset import WindowSet
from eegclf.recordings import Interval, ReadOptions
from eegclf.windows import label_windows, window_phases, window_starts

NAMES = ["dataset", "patient", "session", "file"]
SHORTEST_STEP_S = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Member:
    """One recording of a corpus. `origin` is its start in POSIX seconds, or NaN if unknown."""

    dataset: str
    patient: str
    session: str
    file: str
    source: WindowSource
    segments: Sequence[Interval]
    seizures: Sequence[Interval]
    labels: NDArray[np.int8]
    origin: float = np.nan
    clip: bool = False
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Corpus:
    """Windows with the tables of their recordings and seizures.

    Every window counts as usable until `WindowSet.prepared` has looked at its signal.
    `digest` changes with any signal, label or grouping, and not with where the files lie.
    """

    windows: WindowSet
    recordings: pd.DataFrame
    seizures: pd.DataFrame
    digest: str

    def file_notes(self) -> list[str]:
        """The remarks on recordings, each once, with the files that it is about."""
        noted = self.recordings[self.recordings["notes"] != ""]
        files = noted.groupby("notes", sort=False)["file"]
        return [f"{some(names, most=2)}: {note}" for note, names in files]


def cut_cohort(
    cohort: Cohort,
    *,
    window: float,
    step: float,
    read: ReadOptions,
    cache: FeatureCache,
    progress: Progress,
) -> Corpus:
    """The corpus of a cohort that is ready for training."""
    members, pairs = [], cohort.pairs
    for done, entry in enumerate(cohort.entries, 1):
        recording = entry.recording
        starts = window_starts(recording.segments, window=window, step=step)
        content = [cache.file_digest(file) for file in recording.files]
        digest = fingerprint(content, read, pairs, float(window), starts, __version__)
        members.append(_member(entry, FileWindows(digest, starts, recording, pairs, window)))
        progress("Fingerprinting files", done, len(cohort.entries))
    return build_corpus(members, pairs=pairs, window=window, cache=cache)


def build_corpus(
    members: Sequence[Member], *, pairs: tuple[str, ...], window: float, cache: FeatureCache
) -> Corpus:
    """The corpus of `members`. Raises InputError unless they hold windows of both classes."""
    recordings = pd.DataFrame([_recording_row(member) for member in members])
    table = _window_table(members, recordings, window)
    _require_both_classes(table, recordings, window)
    seizures = pd.DataFrame(
        [(m.dataset, m.file, m.patient, *seizure) for m in members for seizure in m.seizures],
        columns=["dataset", "file", "patient", "onset", "end"],
    )
    sources = {key: member.source for key, member in enumerate(members)}
    digest = fingerprint(
        [
            (m.patient, m.session, m.file, m.source.digest, m.seizures, m.origin, m.clip)
            for m in members
        ]
    )
    return Corpus(WindowSet(table, sources, pairs, cache), recordings, seizures, digest)


def count_windows(recordings: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`recordings` with the counts of their windows, seizure windows and unusable windows."""

    def count(selected: "pd.Series[bool] | slice") -> np.ndarray:
        return np.bincount(table["source"][selected], minlength=len(recordings))

    return recordings.assign(
        windows=count(slice(None)),
        seizure_windows=count(table["label"] == 1),
        unusable_windows=count(~table["usable"]),
    )


def _member(entry: Entry, source: FileWindows) -> Member:
    notes = [*entry.recording.notes, *entry.notes]
    if not len(source.starts):
        notes.append(f"No stretch of it lasts {source.window:g} s, so it gives no windows.")
    return Member(
        dataset=entry.dataset,
        patient=entry.patient,
        session=entry.session,
        file=entry.file,
        source=source,
        segments=entry.recording.segments,
        seizures=entry.seizures or (),
        labels=label_windows(source.starts, entry.seizures or (), window=source.window),
        origin=entry.start.replace(tzinfo=UTC).timestamp() if entry.start else np.nan,
        clip=entry.clip,
        notes=tuple(dict.fromkeys(notes)),
    )


def _recording_row(member: Member) -> dict[str, object]:
    return {name: getattr(member, name) for name in NAMES} | {
        "duration": max((end for _, end in member.segments), default=0.0),
        "recorded_s": sum(end - start for start, end in member.segments),
        "stretches": len(member.segments),
        "sfreq": member.source.sfreq,
        "clip": member.clip,
        "origin": member.origin,
        "notes": " ".join(member.notes),
    }


def _window_table(
    members: Sequence[Member], recordings: pd.DataFrame, window: float
) -> pd.DataFrame:
    timed = [(member.source.starts, member.seizures) for member in members]
    counts = [len(starts) for starts, _ in timed]
    source = np.repeat(np.arange(len(members), dtype=np.int32), counts)
    starts = np.concatenate([starts for starts, _ in timed])
    names = recordings[NAMES].astype("category").iloc[source].reset_index(drop=True)
    return names.assign(
        start=starts,
        end=starts + window,
        label=np.concatenate([member.labels for member in members]),
        phase=np.concatenate([window_phases(*pair, window=window) for pair in timed]),
        usable=True,
        origin=recordings["origin"].to_numpy()[source],
        clip=recordings["clip"].to_numpy()[source],
        source=source,
        position=np.concatenate([np.arange(count, dtype=np.int32) for count in counts]),
    )


def _require_both_classes(table: pd.DataFrame, recordings: pd.DataFrame, window: float) -> None:
    data = ", ".join(recordings["dataset"].unique())
    if table.empty:
        raise InputError(
            f"{data}: no recording has an unbroken stretch of {window:g} s, so there are no "
            "windows. Choose a shorter --window."
        )
    if not table["label"].any():
        raise InputError(
            f"{data}: the labels give one class only: none of the {len(table):,} windows is a "
            f"seizure. Add recordings with seizures of {window / 2:g} s or more (half a window), "
            "or choose a shorter --window."
        )
    if table["label"].all():
        raise InputError(
            f"{data}: the labels give one class only: all {len(table):,} windows are seizure. "
            "Add recordings, or parts of them, without seizures."
        )
