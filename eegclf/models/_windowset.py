"""Labelled windows, with their features fetched through the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from eegclf._core.fingerprint import fingerprint
from eegclf._core.messages import Progress
from eegclf._core.parallel import run_tracked
from eegclf.errors import InputError
from eegclf.features import FEATURE_VERSION, Stage, apply_stage
from eegclf.features._cache import FeatureCache
from eegclf.models._scores import window_scores
from eegclf.models._sources import Positions, Signal, WindowSource
from eegclf.windows import usable_windows

_SCORING_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class WindowSet:
    """A window table and the way to each row's EEG.

    `table` has the columns that the splitters read, and two more: `source`, a key of `sources`,
    and `position`, the window's place in that source. Its rows are sorted by those two.
    """

    table: pd.DataFrame
    sources: Mapping[int, WindowSource]
    pairs: tuple[str, ...]
    cache: FeatureCache

    def __len__(self) -> int:
        return len(self.table)

    def subset(self, rows: Positions) -> Self:
        """Only the windows at `rows`: a fold's training side holds nothing of its test side."""
        table = self.table.iloc[np.sort(rows)].reset_index(drop=True)
        sources = {int(key): self.sources[key] for key in table["source"].unique()}
        return replace(self, table=table, sources=sources)

    def signals(self) -> Iterator[tuple[Signal, float]]:
        """Blocks of windows in µV, (n, n_channels, n_times), each with its sampling rate."""
        for source, positions in self._by_source():
            yield from ((block, source.sfreq) for block in source.blocks(positions))

    def features(self, stage: BaseEstimator) -> NDArray[np.float32]:
        """The features of all windows, in memory: (n_windows, ...)."""
        name = stage_name(stage)
        return np.concatenate(
            [self._features(source, stage, name)[rows] for source, rows in self._by_source()]
        )

    def scores(self, stage: BaseEstimator, classifier: BaseEstimator) -> NDArray[np.float64]:
        """Each window's score from a fitted classifier, or NaN if it is unusable: (n_windows,)."""
        scores = np.full(len(self), np.nan)
        usable = np.flatnonzero(self.table["usable"])
        for first in range(0, len(usable), _SCORING_BLOCK):
            rows = usable[first : first + _SCORING_BLOCK]
            scores[rows] = window_scores(classifier, self.subset(rows).features(stage))
        return scores

    def prepared(self, stages: Sequence[BaseEstimator], progress: Progress) -> Self:
        """This set with its `usable` column filled in, and the features of `stages` cached."""
        keys = [int(key) for key in self.table["source"].unique()]
        rows = self.table.groupby("source").indices
        usable = np.zeros(len(self), dtype=bool)

        def make_task(key: int) -> Callable[[], NDArray[np.bool_]]:
            return partial(self.subset(np.asarray(rows[key]))._prepare, stages)

        for key, flags in run_tracked("Computing features", make_task, keys, progress):
            usable[rows[key]] = flags
        return replace(self, table=self.table.assign(usable=usable))

    def uncached(self, stage: BaseEstimator) -> int:
        """The number of windows whose features have yet to be computed."""
        name = stage_name(stage)
        missing = (s for s in self.sources.values() if _key(s, name) not in self.cache)
        return sum(len(source.starts) for source in missing)

    def _prepare(self, stages: Sequence[BaseEstimator]) -> NDArray[np.bool_]:
        [(source, positions)] = self._by_source()
        for stage in stages:
            try:
                self._features(source, stage, stage_name(stage))
            except OSError:
                raise
            except Exception:  # It is raised again in its model's folds, and costs no other model.
                continue
        judge = partial(usable_windows, sfreq=source.sfreq)
        usable: NDArray[np.bool_] = self._cached(source, "scorable", judge)[positions]
        return usable

    def _by_source(self) -> Iterator[tuple[WindowSource, Positions]]:
        keys, firsts = np.unique(self.table["source"].to_numpy(), return_index=True)
        positions = np.split(self.table["position"].to_numpy(), firsts[1:])
        return zip((self.sources[key] for key in keys), positions, strict=False)

    def _features(self, source: WindowSource, stage: BaseEstimator, name: str) -> NDArray[Any]:
        compute = partial(window_features, stage, sfreq=source.sfreq, ch_names=self.pairs)
        return self._cached(source, name, compute)

    def _cached(
        self, source: WindowSource, name: str, compute: Callable[[Signal], NDArray[Any]]
    ) -> NDArray[Any]:
        n_windows = len(source.starts)
        return self.cache.get(
            _key(source, name), n_windows, lambda: map(compute, source.blocks(np.arange(n_windows)))
        )


def window_features(
    stage: BaseEstimator, X: Signal, *, sfreq: float, ch_names: Sequence[str]
) -> NDArray[np.float32]:
    """A row of features for each window. A stage that is not ours must not mix the windows."""
    apply = partial(apply_stage, stage, sfreq=sfreq, ch_names=ch_names)
    if isinstance(stage, Stage):
        return apply(X)
    middle = len(X) // 2
    alone = apply(X[middle : middle + 1].copy())  # First, since a stage may work in place.
    features = apply(X)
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


def stage_name(stage: BaseEstimator) -> str:
    """Equal for two stages when they give the same features."""
    return fingerprint(stage)


def _key(source: WindowSource, name: str) -> str:
    return fingerprint(source.digest, name, FEATURE_VERSION)
