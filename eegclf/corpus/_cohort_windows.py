"""A cohort cut into windows: the window table, and the way to each row's EEG and features."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from sklearn.base import BaseEstimator

from eegclf._core.arrays import Indices
from eegclf._core.fingerprint import fingerprint, own_code
from eegclf._core.messages import (
    Note,
    Notify,
    Progress,
    first_few,
    notes_by_text,
    silent,
    some,
    tell,
)
from eegclf._core.parallel import run_tasks
from eegclf._core.settings import Finite, Settings
from eegclf.corpus._stage_input import HasStage, refuse_overridden, stage_sfreq
from eegclf.datasets import Cohort, CohortOptions, Entry, load_cohort
from eegclf.datasets._cohort import short_stretch_notes
from eegclf.datasets._load import LabelledData
from eegclf.datasets._stays import labelled_windows, seizures_by_file, split_units
from eegclf.errors import InputError
from eegclf.features._base import SHORTEST_WINDOW_S, apply_stage
from eegclf.features._cache import FeatureCache
from eegclf.features._table import STAGES
from eegclf.recordings import Interval, Recording
from eegclf.recordings._stay import find_stays
from eegclf.windows import Windows
from eegclf.windows._cutting import window_views
from eegclf.windows._resampling import resampled
from eegclf.windows._usability import usable_windows

Features = NDArray[np.float32]
WindowLength = Annotated[Finite, Field(ge=SHORTEST_WINDOW_S)]
WindowStep = Annotated[Finite, Field(ge=0.1)]

NAMES = ["dataset", "patient", "session", "file"]

_PLACING = ["origin", "clip", "stay", "offset"]
_USABLE = "usable"
_ARRAY_BLOCK = 128
_SCORING_BLOCK = 1024


class Windowing(Settings):
    """The length of a window, and the time from one start to the next, in seconds."""

    window: WindowLength
    step: WindowStep


class _PackedRecording:
    """A recording that is pickled once for all folds, and unpickled only by one that reads it."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.sfreq = recording, recording.sfreq

    def __getstate__(self) -> dict[str, Any]:
        return {"sfreq": self.sfreq, "content": self.content}

    @cached_property
    def content(self) -> bytes:
        return pickle.dumps(self.recording)

    @cached_property
    def recording(self) -> Recording:
        recording: Recording = pickle.loads(self.content)
        return recording


@dataclass(frozen=True, eq=False)
class FileWindows:
    """One recording's windows, read when they are needed. `digest` changes with any sample."""

    digest: str
    starts: NDArray[np.float64]
    packed: _PackedRecording
    pairs: tuple[str, ...]
    window: float

    @property
    def recording(self) -> Recording:
        return self.packed.recording

    @property
    def sfreq(self) -> float:
        return self.packed.sfreq

    def blocks(self, positions: Indices | slice = slice(None)) -> Iterator[Windows]:
        """The windows at sorted `positions`, a few at a time: (n, n_channels, n_times) µV."""
        return window_views(self.recording, self.starts[positions], self.window, self.pairs)

    def picked(self, places: Sequence[int]) -> Self:
        """With only the channels at these places."""
        pairs = tuple(self.pairs[place] for place in places)
        return replace(self, pairs=pairs, digest=fingerprint(self.digest, pairs))

    def trace(self, position: int, margin: float) -> tuple[float, Windows]:
        """A window with up to `margin` s on each side: its start, and (n_channels, n_times) µV."""
        start = float(self.starts[position])
        middle = start + self.window / 2
        first, last = [part for part in self.recording.segments if part[0] <= middle][-1]
        begin, end = max(first, start - margin), start + self.window
        end = max(end, min(last, end + margin))  # The window itself may end in the next file.
        return begin, self.recording.read(begin, end, pairs=self.pairs)


@dataclass(frozen=True, eq=False)
class ArrayWindows:
    """As `FileWindows`, for the `rows` of an array of windows that is saved at `path`."""

    digest: str
    starts: NDArray[np.float64]
    sfreq: float
    path: Path
    rows: Indices
    places: Sequence[int] | None = None

    def blocks(self, positions: Indices | slice = slice(None)) -> Iterator[Windows]:
        rows = self.rows[positions]
        for first in range(0, len(rows), _ARRAY_BLOCK):
            block = np.array(np.load(self.path, mmap_mode="r")[rows[first : first + _ARRAY_BLOCK]])
            yield block if self.places is None else block[:, self.places]

    def picked(self, places: Sequence[int]) -> Self:
        return replace(self, places=places, digest=fingerprint(self.digest, places))

    def trace(self, position: int, margin: float) -> tuple[float, Windows]:
        return float(self.starts[position]), next(self.blocks(np.array([position])))[0]


WindowSource = FileWindows | ArrayWindows


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortWindows:
    """All that training and evaluation know about the data. It holds no signal.

    Attributes
    ----------
    table : DataFrame
        The window table. A row has the window's `dataset`, `patient`, `session` and `file`; its
        `start` and `end`; its `link` to the one before, and its `position` in the stay; its `label`
        and `phase`; its recording's `origin`, `clip`, `stay` and `offset` in that stay; `source`
        and `place`, its recording's number and its own within it; and `usable`, which is True until
        `decoded` has looked at the signal. Splits go by `split_unit` in place of `session`, if
        it is there. Rows are sorted by source and place.
    recordings, seizures : DataFrame
        A row for each. A subset keeps the recordings that it has windows of, and no seizures.
    sources : mapping
        Where each recording's windows come from, by its number.
    classes : tuple of str
        The classes of a task that is not seizure against normal. The table then has `target`: each
        window's index into them, or -1 if it has none. Folds still go by `label`.
    stage_keys : mapping
        By a model's name, the key under which its features are cached.
    stage_sfreqs : mapping
        By a model's name, the rate in Hz that windows are resampled to for it, or None.
    """

    table: pd.DataFrame
    recordings: pd.DataFrame
    seizures: pd.DataFrame
    sources: Mapping[int, WindowSource]
    pairs: tuple[str, ...]
    window: float
    step: float
    cache: FeatureCache
    channels: Literal["bipolar", "as-is"] = "bipolar"
    simulated: bool = False
    classes: tuple[str, ...] = ()
    stage_keys: Mapping[str, str] = field(default_factory=dict)
    stage_sfreqs: Mapping[str, float | None] = field(default_factory=dict)

    @classmethod
    def join(
        cls,
        files: Sequence[tuple[dict[str, Any], pd.DataFrame, Sequence[Interval], WindowSource]],
        *,
        both_classes: bool = True,
        **fields: Any,
    ) -> Self:
        """From each recording's row, windows, seizures and source."""
        described, tables, seizures, sources = zip(*files, strict=True)
        recordings, sizes = pd.DataFrame(described), [len(own) for own in tables]
        source = np.repeat(np.arange(len(tables), dtype=np.int32), sizes)
        place = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
        shared = recordings[[*NAMES, *_PLACING]].astype(dict.fromkeys(NAMES, "category"))
        columns = [shared.iloc[source].reset_index(drop=True), pd.concat(tables, ignore_index=True)]
        table = pd.concat(columns, axis=1).assign(usable=True, source=source, place=place)
        if both_classes or table.empty:
            _require_both_classes(table, recordings, fields["window"])
        names = recordings[["dataset", "file", "patient"]].to_numpy()
        rows = [(*names[key], *seizure) for key, own in enumerate(seizures) for seizure in own]
        return cls(
            table=table,
            recordings=recordings.assign(seizures=[len(own) for own in seizures]),
            seizures=pd.DataFrame(rows, columns=["dataset", "file", "patient", "onset", "end"]),
            sources=dict(enumerate(sources)),
            **fields,
        )

    def __len__(self) -> int:
        return len(self.table)

    def digest(self) -> str:
        """Changes with any signal, label or grouping, and not with where the files lie."""
        return fingerprint(
            [source.digest for source in self.sources.values()],
            self.recordings[["patient", "session", "file", *_PLACING]].to_numpy(),
            self.seizures.drop(columns="dataset").to_numpy(),
            self.table.filter(["start", "label", "row", "target"]).to_numpy(),
            *self.classes,
        )

    def subset(self, rows: Indices) -> Self:
        """Only the windows at `rows`: a fold's training side holds nothing of its test side."""
        table = self.table.iloc[np.sort(rows)].reset_index(drop=True)
        keys = table["source"].unique()
        return replace(
            self,
            table=table,
            recordings=self.recordings.loc[keys],
            seizures=self.seizures.iloc[:0],
            sources={int(key): self.sources[key] for key in keys},
        )

    def for_models(self, models: Iterable[HasStage]) -> Self:
        """These windows, able to give the features of `models`. Refuses overridden settings."""
        keys, sfreqs, rates = {}, {}, self._rates()
        for model in models:
            refuse_overridden(model, self.pairs, rates)
            sfreqs[model.name] = stage_sfreq(model.features, rates)
            # The user's own code is known only as the objects in this process, and for this run.
            own = [id(code) for code in own_code(model.features)]
            key = fingerprint(model.features, own, sfreqs[model.name])
            keys[model.name] = self.cache.run_id + key if own else key
        return replace(self, stage_keys=keys, stage_sfreqs=sfreqs)

    def with_pairs(self, pairs: tuple[str, ...], model: HasStage) -> Self:
        """These windows as if only `pairs` had been recorded, with the features of `model`."""
        if pairs == self.pairs:
            return self
        places = [self.pairs.index(pair) for pair in pairs]
        sources = {key: source.picked(places) for key, source in self.sources.items()}
        fewer = replace(self, pairs=pairs, sources=sources)
        usable = self.table["usable"] & fewer._decode([model], silent)
        return replace(fewer, table=self.table.assign(usable=usable))

    def resampling_notes(self) -> list[str]:
        """A note on the models for which some recordings are resampled, if there are any."""
        names, rates = [name for name, to in self.stage_sfreqs.items() if to], self._rates()
        note = (
            f"The recordings have several sampling rates, and the features of {some(names)} are "
            f"not eegclf's own, so they are computed on windows resampled to {min(rates):g} Hz."
        )
        return [note] if names and len(rates) > 1 else []

    def feature_function(self, model: HasStage) -> Callable[[Windows, float], Features]:
        """From a block of windows and its rate to the model's features."""
        to = self.stage_sfreqs[model.name]
        return partial(_window_features, model.features, self.pairs, self.window, to)

    def decoded(self, models: Iterable[HasStage], progress: Progress) -> Self:
        """Read each recording once, to fill in `usable` and to cache the features of `models`."""
        usable = self._decode(models, progress)
        table = self.table.assign(usable=usable)

        def count(sources: pd.Series) -> pd.Series:
            return sources.value_counts().reindex(self.recordings.index, fill_value=0)

        recordings = self.recordings.assign(
            windows=count(table["source"]),
            seizure_windows=count(table["source"][table["label"] == 1]),
            unusable_windows=count(table["source"][~usable]),
        )
        return replace(self, table=table, recordings=recordings)

    def uncached(self, model: HasStage) -> int:
        """The number of windows whose features have yet to be computed."""
        key = self.stage_keys[model.name]
        sources = self.sources.values()
        return sum(len(one.starts) for one in sources if _cache_key(key, one) not in self.cache)

    def signals(self, rows: Indices | slice = slice(None)) -> Iterator[tuple[Windows, float]]:
        """Blocks of the windows at sorted `rows`, (n, n_channels, n_times) µV, with their rate."""
        for source, positions in self._by_source(rows):
            yield from ((block, source.sfreq) for block in source.blocks(positions))

    def features(self, model: HasStage, rows: Indices | slice = slice(None)) -> Features:
        """The model's features of the windows at sorted `rows`, in memory: (n_rows, ...)."""
        key, compute = self.stage_keys[model.name], self.feature_function(model)
        parts = [_cached(self.cache, key, one, compute)[at] for one, at in self._by_source(rows)]
        return np.concatenate(parts)

    def feature_blocks(self, model: HasStage) -> Iterator[tuple[Indices, Features]]:
        """The usable rows, a block at a time, with their features."""
        usable = np.flatnonzero(self.table["usable"])
        for first in range(0, len(usable), _SCORING_BLOCK):
            rows = usable[first : first + _SCORING_BLOCK]
            yield rows, self.features(model, rows)

    def _decode(self, models: Iterable[HasStage], progress: Progress) -> NDArray[np.bool_]:
        """Cache the features of `models`, and say which rows are usable."""
        stages = {self.stage_keys[model.name]: self.feature_function(model) for model in models}
        rows, usable = self.table.groupby("source").indices, np.zeros(len(self), dtype=bool)
        positions = self.table["place"].to_numpy()

        def make_task(key: Any) -> Callable[[], NDArray[np.bool_]]:
            return partial(_decode, self.sources[key], stages, self.cache)

        for key, flags in run_tasks("Computing features", make_task, list(rows), progress):
            usable[rows[key]] = flags[positions[rows[key]]]
        return usable

    def _rates(self) -> set[float]:
        return {source.sfreq for source in self.sources.values() if len(source.starts)}

    def _by_source(self, rows: Indices | slice) -> Iterator[tuple[WindowSource, Indices]]:
        keys, firsts = np.unique(self.table["source"].to_numpy()[rows], return_index=True)
        positions = np.split(self.table["place"].to_numpy()[rows], firsts[1:])
        return zip((self.sources[key] for key in keys), positions, strict=False)


def prepare_cohort(
    data: LabelledData,
    options: CohortOptions,
    windowing: Windowing,
    *,
    patients: Iterable[str],
    skip_bad: bool,
    cache: FeatureCache,
    progress: Progress,
    notify: Notify,
    pairs_of: Callable[[Recording], tuple[str, ...]] | None = None,
    both_classes: bool = True,
) -> tuple[Cohort, CohortWindows]:
    """Check every file of `data`, and `cut_cohort` the labelled ones."""
    cohort = load_cohort(data, options, progress=progress)
    # The cache keeps the digests for `cut_cohort`.
    cohort = cohort._for_training(skip_bad, patients, progress, partial(_pinned, cache))
    windows = cut_cohort(cohort, options, windowing, cache, progress, pairs_of, both_classes)
    tell(notify, cohort_notes(cohort, windows))
    return cohort, windows


def choosing_pairs(options: CohortOptions | None, pairs: str | Sequence[str]) -> CohortOptions:
    """`options` or the defaults, reading only `pairs` if any are given."""
    options = options or CohortOptions()
    return replace(options, read=replace(options.read, pairs=pairs)) if pairs else options


def cut_cohort(
    cohort: Cohort,
    options: CohortOptions,
    windowing: Windowing,
    cache: FeatureCache,
    progress: Progress,
    pairs_of: Callable[[Recording], tuple[str, ...]] | None = None,
    both_classes: bool = True,
) -> CohortWindows:
    """Cut a cohort's stays into windows.

    `pairs_of` gives the channels to take of a recording, where a trained model has its own.
    """
    pairs, window = cohort.pairs, windowing.window
    if pairs_of is not None:
        taken = [pairs_of(entry.recording) for entry in cohort.entries]
        pairs = tuple(pair for pair in taken[0] if pair in pairs) or pairs
    entries = []
    for done, entry in enumerate(cohort.entries, 1):
        entries.append(replace(entry, recording=_pinned(cache, entry.recording)))
        progress("Fingerprinting files", done, len(cohort.entries))
    contents = [(_content(entry.recording), entry.read or options.read) for entry in entries]
    files, stays = {}, find_stays(entries)
    units = split_units(stays, entries)
    for number, stay in enumerate(stays):
        tables = labelled_windows(stay, entries, **dict(windowing))
        for index, seizures in enumerate(seizures_by_file(stay, entries)):
            at, starts = stay.members[index], tables[index]["start"].to_numpy()
            recording = stay.continued(index, window)
            beyond = recording._signal.continuation
            read = stay.members[index - stay.touches(index) : index + 1 + len(beyond.following)]
            digest = fingerprint([contents[n] for n in read], beyond.lead, pairs, window, starts)
            source = FileWindows(digest, starts, _PackedRecording(recording), pairs, window)
            row = _recording_row(entries[at], source)
            row |= {"stay": number, "offset": stay.offsets[index]}
            files[at] = row, tables[index].assign(split_unit=np.int32(units[at])), seizures, source
    return CohortWindows.join(
        [files[at] for at in range(len(entries))],
        both_classes=both_classes,
        pairs=pairs,
        cache=cache,
        channels=_channel_mode(cohort, options),
        simulated=cohort.simulated,
        **dict(windowing),
    )


def cohort_notes(cohort: Cohort, windows: CohortWindows) -> list[str]:
    """The notes on the cohort, on its files, and on those that it goes without."""
    noted = notes_by_text(
        (entry.file, note)
        for number, entry in enumerate(cohort.entries)
        for note in _file_notes(entry, windows.sources[number].starts, windows.window)
    )
    skipped = first_few([problem.message for problem in cohort.problems], most=20)
    return [
        *cohort.notes,
        *first_few(noted, most=20),
        *(Note("skipped", message) for message in skipped),
    ]


def _pinned(cache: FeatureCache, recording: Recording) -> Recording:
    return replace(recording, _signal=recording._signal.pinned(cache.file_digest))


def _content(recording: Recording) -> list[str]:
    """Digests that change with any sample. No file vouches for those of a Raw."""
    if recording.path is not None:
        return list(recording._signal.digests.values())
    total, reader = int(recording._signal.bounds[-1, 1]), recording._signal
    blocks = (reader.read(at, min(at + 2**16, total), None) for at in range(0, total, 2**16))
    return [fingerprint(recording.sfreq), *map(fingerprint, blocks)]


def _window_features(
    stage: BaseEstimator,
    ch_names: Sequence[str],
    window: float,
    to: float | None,
    X: Windows,
    sfreq: float,
) -> Features:
    """A row of features for each window. A stage that is not ours must not mix the windows."""
    X, sfreq = resampled(X, sfreq, to, window)
    apply = partial(apply_stage, stage, sfreq=sfreq, ch_names=ch_names)
    if type(stage) in STAGES.values():
        return apply(X)
    middle = len(X) // 2
    alone, features = apply(X[middle : middle + 1]), apply(X)
    if features.ndim < 2 or len(features) != len(X) or alone.shape != features[:1].shape:
        raise InputError(
            f"The stage gives shape {features.shape} for {len(X)} windows and {alone.shape} for "
            "one. It must give a row of features for each window."
        )
    scale = np.abs(features[np.isfinite(features)]).max(initial=0)
    if not np.allclose(alone[0], features[middle], rtol=1e-3, atol=1e-5 * scale, equal_nan=True):
        raise InputError(
            "A window's features change with the windows beside it, or by chance. They must "
            "depend on its own samples alone, or test windows would leak into training."
        )
    return features


def _decode(
    source: WindowSource,
    stages: Mapping[str, Callable[..., Features]],
    cache: FeatureCache,
) -> NDArray[np.bool_]:
    """Cache whatever one recording lacks, in one pass over it, and say which windows are usable."""
    work: dict[str, Callable[..., NDArray[Any]]] = {_USABLE: usable_windows, **stages}
    with ExitStack() as entries:
        writers = {
            key: entries.enter_context(cache.writing(_cache_key(key, source), len(source.starts)))
            for key in work
            if _cache_key(key, source) not in cache
        }
        for block in source.blocks() if writers else ():
            for key, append in list(writers.items()):
                try:
                    append(work[key](block, source.sfreq))
                except OSError:
                    raise
                except Exception:  # It is raised again in its model's folds, and costs no other.
                    del writers[key]
    return np.array(_cached(cache, _USABLE, source, usable_windows))


def _cached(
    cache: FeatureCache, key: str, source: WindowSource, compute: Callable[..., NDArray[Any]]
) -> NDArray[Any]:
    def blocks() -> Iterator[NDArray[Any]]:
        return (compute(block, source.sfreq) for block in source.blocks())

    return cache.get(_cache_key(key, source), len(source.starts), blocks)


def _cache_key(key: str, source: WindowSource) -> str:
    return f"{key}-{source.digest}"


def _channel_mode(cohort: Cohort, options: CohortOptions) -> str:
    """How all recordings were read; reviewed ones have options of their own."""
    modes = {(entry.read or options.read).channels: entry.file for entry in cohort.entries}
    if len(modes) > 1:
        raise InputError(
            f"{modes['as-is']} was reviewed with its own channels, but {modes['bipolar']} is read "
            'as bipolar pairs. Read them alike, with `channels="as-is"`.'
        )
    return next(iter(modes))


def _file_notes(entry: Entry, starts: NDArray[np.float64], window: float) -> list[str]:
    table = pd.DataFrame({"start": starts})
    notes = [*entry.recording.notes, *entry.notes]
    notes += short_stretch_notes(entry, table, window)
    if table.empty and not entry.unlabelled:
        notes.append(f"No segment of it lasts {window:g} s, so it gives no windows.")
    return notes


def _recording_row(entry: Entry, source: FileWindows) -> dict[str, Any]:
    recording = entry.recording
    return {name: getattr(entry, name) for name in NAMES} | {
        "duration": recording.duration,
        "recorded_s": sum(end - start for start, end in entry.labelled),
        "stretches": len(entry.labelled),
        "sfreq": recording.sfreq,
        "clip": entry.clip,
        "origin": entry.start.replace(tzinfo=UTC).timestamp() if entry.start else np.nan,
        "identity": f"{recording._identity.size or ''}:{recording._identity.digest}",
        "notes": " ".join(dict.fromkeys(_file_notes(entry, source.starts, source.window))),
    }


def _require_both_classes(table: pd.DataFrame, recordings: pd.DataFrame, window: float) -> None:
    data = ", ".join(recordings["dataset"].unique())
    if table.empty:
        raise InputError(
            f"{data}: no recording has a gapless segment of {window:g} s, so there are no "
            "windows. Give longer recordings, or train with a shorter `window=`."
        )
    if not table["label"].any():
        raise InputError(
            f"{data}: the labels give one class only: none of the {len(table):,} windows is a "
            f"seizure. Add recordings with seizures of {window / 2:g} s or more (half a window), "
            "or choose a shorter `window=`."
        )
    if table["label"].all():
        raise InputError(
            f"{data}: the labels give one class only: all {len(table):,} windows are seizure. "
            "Add recordings, or parts of them, without seizures."
        )
