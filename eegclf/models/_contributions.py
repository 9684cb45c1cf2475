"""How much each channel of a window speaks for a seizure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from eegclf.classifiers._influence import Influence, influence, whole_row_space
from eegclf.classifiers._rows import Floats, Indices, Rows
from eegclf.classifiers._spaces import Space
from eegclf.features import Stage, apply_stage
from eegclf.models._model import Model
from eegclf.models._scores import window_scores
from eegclf.models._steps import only_scales, split_steps

_FLAT_UV = 0.1
_ROWS_COMPARED = 200


@dataclass(frozen=True, eq=False)
class Decision:
    """A fitted classifier before one window, (n_channels, n_times) in µV."""

    model: Model
    classifier: Any
    window: NDArray[np.float32]
    sfreq: float
    pairs: tuple[str, ...]

    @cached_property
    def last(self) -> Any:
        """The estimator that decides."""
        return split_steps(self.classifier)[1]

    @cached_property
    def query(self) -> Rows:
        """What that estimator is given: a batch of one row."""
        rows = self.features(self.window[None], self.pairs)
        for step in split_steps(self.classifier)[0]:
            rows = step.transform(rows)
        return rows

    @cached_property
    def score(self) -> float:
        """The window's score."""
        return float(window_scores(self.last, self.query)[0])

    @cached_property
    def influence(self) -> Influence | None:
        """The training rows behind the score."""
        return influence(self.last, self.query)

    @cached_property
    def names(self) -> list[str]:
        """The name of each entry along the query's second axis; empty if they are not known."""
        stage = self.model.features
        if not isinstance(stage, Stage) or not only_scales(split_steps(self.classifier)[0]):
            return []
        names = clone(stage).set_params(ch_names=self.pairs).get_feature_names_out().tolist()
        return list(names) if len(names) == self.query.shape[1] else []

    def features(self, windows: NDArray[np.float32], pairs: Sequence[str]) -> Rows:
        """The model's features of windows with these channels."""
        return apply_stage(self.model.features, windows, sfreq=self.sfreq, ch_names=pairs)


def channel_contributions(decision: Decision) -> Floats:
    """Signed shares, (n_channels,), whose sizes sum to 1; above 0 is towards seizure.

    Where every feature belongs to one channel, the classifier's own comparison is taken apart.
    Otherwise each channel in turn is taken out of the window, which is then scored again.
    """
    owners = channel_of(decision.names, decision.pairs)
    groups = [np.flatnonzero(owners == channel) for channel in range(len(decision.pairs))]
    behind, space = decision.influence, whole_row_space(decision.last)
    if behind is not None and len(set(behind.signs)) < 2:
        behind = influence(decision.last, decision.query, both_classes=True)
    if behind is None or len(set(behind.signs)) < 2 or not len(owners) or (owners < 0).any():
        effects = _without_each_channel(decision)
    elif space is not None:
        effects = _distance_contrast(decision.query, behind, space, groups)
    elif behind.rows.shape[1:] == decision.query.shape[1:] and hasattr(decision.last, "support_"):
        effects = _against_normal_rows(decision, behind, groups)
    else:
        effects = _without_each_channel(decision)
    return effects / (np.abs(effects).sum() or 1.0)


def channel_of(names: Sequence[str], pairs: Sequence[str]) -> Indices:
    """For each feature name, the position of the channel that it starts with, or -1."""
    # Longest first, since channels taken as they are may be called "EEG 1" and "EEG 1 ref".
    order = sorted(range(len(pairs)), key=lambda channel: -len(pairs[channel]))
    starts = [(f"{pairs[channel]} ", channel) for channel in order]
    found = [next((c for start, c in starts if f"{name} ".startswith(start)), -1) for name in names]
    return np.array(found, np.intp)


def _distance_contrast(
    query: Rows, behind: Influence, space: Space, groups: list[Indices]
) -> Floats:
    """How much nearer each channel is to the seizure rows than to the normal ones."""
    strength = np.abs(behind.pulls) + np.finfo(float).tiny
    chosen, weights = [], []
    for sign in (1, -1):
        members = np.flatnonzero(behind.signs == sign)
        members = members[np.argsort(-strength[members], kind="stable")[:_ROWS_COMPARED]]
        chosen.append(members)
        weights.append(-sign * strength[members] / strength[members].sum())
    rows, contrast = behind.rows[np.concatenate(chosen)], np.concatenate(weights)
    squared = [
        space.distances(query[:, group], rows[:, group], 1)[0] ** 2 if len(group) else 0 * contrast
        for group in groups
    ]
    return np.asarray(np.array(squared) @ contrast)


def _against_normal_rows(decision: Decision, behind: Influence, groups: list[Indices]) -> Floats:
    """The fall in score when a channel's features become those of the normal support vectors."""
    normal = behind.rows[behind.signs < 0].mean(axis=0)
    variants = np.repeat(decision.query, len(groups), axis=0)
    for variant, group in zip(variants, groups, strict=True):
        variant[group] = normal[group]
    return decision.score - window_scores(decision.last, variants)


def _without_each_channel(decision: Decision) -> Floats:
    """The fall in score when a channel is dropped or, if it is needed, made like the quietest."""
    window, pairs, channels = decision.window, decision.pairs, np.arange(len(decision.pairs))
    if len(pairs) == 1:
        return np.array([decision.score])
    if decision.model.any_pairs:
        features = np.concatenate(
            [
                decision.features(window[None, channels != c], pairs[:c] + pairs[c + 1 :])
                for c in range(len(pairs))
            ]
        )
    else:
        spread = np.nan_to_num(window, posinf=0, neginf=0).std(axis=1)
        variants = np.repeat(window[None], len(pairs), axis=0)
        variants[channels, channels] = window[np.where(spread > _FLAT_UV, spread, np.inf).argmin()]
        features = decision.features(variants, pairs)
    return decision.score - window_scores(decision.classifier, features)
