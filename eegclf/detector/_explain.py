"""Why a window got its score: the training windows behind it, and each channel's share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from eegclf._core.arrays import Floats, Indices, Singles
from eegclf.alarms._explanation import Explanation, SourceWindow, Warping
from eegclf.detector._model import Model, split_steps, window_scores
from eegclf.features._base import Batch, Extractor, apply_stage, mixed_features
from eegclf.features._frames import ComplexSpectra
from eegclf.features._ictal import IctalExtractor
from eegclf.features._spectrum import voltages

if TYPE_CHECKING:
    from eegclf.classifiers._influence import Influence
    from eegclf.classifiers._knn import Space

Matrix = NDArray[np.floating[Any]]

_SOURCES = 5
_MOST_LEADING_CHANNELS = 4
_FLAT_UV = 0.1
_ROWS_COMPARED = 200
_BLOCK = 4_000_000  # samples of altered windows at a time
_CEILING = 4.0
_STANDS_OUT = 0.15  # log10 of a power ratio
# A map is noise unless one channel has this effect, and three quarters of all point to seizure.
_LEAST_EFFECT, _LEAST_AGREEMENT = 0.03, 0.5


@dataclass(frozen=True, eq=False)
class _Decision:
    """A fitted classifier applied to one window, (n_channels, n_times) in µV."""

    model: Model
    classifier: Any
    window: Singles
    sfreq: float
    pairs: tuple[str, ...]

    @cached_property
    def last(self) -> Any:
        """The estimator that decides."""
        return split_steps(self.classifier)[1]

    @cached_property
    def query(self) -> Matrix:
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
        return self.rows_behind(both_classes=False)

    def rows_behind(self, *, both_classes: bool) -> Influence | None:
        if hasattr(self.last, "centres_"):  # A compact model keeps no rows.
            return None
        from eegclf.classifiers._influence import influence

        return influence(self.last, self.query, both_classes=both_classes)

    @cached_property
    def names(self) -> list[str]:
        """The name of each entry along the query's second axis; empty if they are not known."""
        from eegclf.detector._steps import only_scales

        stage = self.model.features
        if not isinstance(stage, Extractor) or not only_scales(split_steps(self.classifier)[0]):
            return []
        names = stage._names(self.pairs)
        return list(names) if len(names) == self.query.shape[1] else []

    def features(self, windows: Singles, pairs: Sequence[str]) -> Matrix:
        """The model's features of windows with these channels."""
        return apply_stage(self.model.features, windows, sfreq=self.sfreq, ch_names=pairs)


def explain(
    model: Model,
    classifier: Any,
    window: Singles,
    *,
    sfreq: float,
    pairs: Sequence[str],
    training: pd.DataFrame,
    threshold: float = 0.0,
) -> Explanation:
    """Explain the fitted classifier's score for one window, (n_channels, n_times) in µV.

    `training` has the patient, file, start and label of each row that it was fitted on, in order.
    The sources are seizure windows if the score exceeds `threshold`, and normal ones otherwise.
    """
    decision = _Decision(model, classifier, np.asarray(window, np.float32), sfreq, tuple(pairs))
    contributions, localised = _channel_contributions(decision)
    side = 1 if decision.score > threshold else -1
    sources: tuple[SourceWindow, ...] = ()
    warping, behind = None, decision.influence
    if behind is not None and side not in behind.signs:
        behind = decision.rows_behind(both_classes=True)
    if behind is not None and len(strongest := _strongest(behind, side)):
        sources = _sources(behind, strongest, training)
        warping = _warping(decision, behind, strongest[0], int(np.argmax(side * contributions)))
    shares = tuple(contributions.tolist())
    return Explanation(decision.score, sources, decision.pairs, shares, warping, localised)


def alarm_channels(
    model: Model, classifier: Any, window: Singles, sfreq: float, pairs: tuple[str, ...]
) -> tuple[str, ...] | None:
    """The `leading_channels` of what `explain` gives; None if that is not localised."""
    shares, localised = _channel_contributions(_Decision(model, classifier, window, sfreq, pairs))
    return leading_channels(pairs, shares) if localised else None


def _strongest(behind: Influence, side: int) -> Indices:
    allies = np.flatnonzero((behind.signs == side) & (side * behind.pulls > 0))
    return allies[np.argsort(-side * behind.pulls[allies], kind="stable")[:_SOURCES]]


def _sources(
    behind: Influence, chosen: Indices, training: pd.DataFrame
) -> tuple[SourceWindow, ...]:
    shares = np.abs(behind.pulls[chosen]) / np.abs(behind.pulls).sum()
    rows = training.iloc[behind.positions[chosen]]
    columns = [rows[name].tolist() for name in ("patient", "file", "start", "label")]
    return tuple(
        SourceWindow(str(patient), str(file), float(start), int(label), float(share))
        for patient, file, start, label, share in zip(*columns, shares, strict=True)
    )


def _warping(decision: _Decision, behind: Influence, source: int, channel: int) -> Warping | None:
    """The warping path of the series with the highest variance, in `channel` if it has any."""
    fitted = behind.warped
    if fitted is None:
        return None
    from eegclf.distances import warping_path

    rows = decision.query, behind.rows[source, None]
    query, reference = (np.atleast_2d(fitted.view(row)[0]) for row in rows)
    # Series folded out of a flat row take the name of their first frame, less the frame's own word.
    names = decision.names
    if decision.query.ndim == 2:
        names = [name.rpartition(" ")[0] for name in names[fitted.part.span][:: query.shape[1]]]
    if len(names) != len(query) or not all(names):
        names = [f"series {number + 1}" for number in range(len(query))]
    own = _channel_of(tuple(names), decision.pairs) == channel
    series = int(np.where(own if own.any() else True, query.std(axis=1), -1).argmax())
    aligned = slice(None) if fitted.part.channels == "dependent" else series
    path = warping_path(query[aligned], reference[aligned], radius=fitted.part.radius)
    return Warping(
        names[series],
        tuple(query[series].tolist()),
        tuple(reference[series].tolist()),
        tuple((i, j) for i, j in path.tolist()),
    )


def _channel_contributions(decision: _Decision) -> tuple[Floats, bool]:
    """Signed shares, (n_channels,), above 0 towards seizure, and whether they are more than noise.

    A channel's evidence is what its excess over the window's quieter channels adds to the score.
    Leaving channels out would not do: that moves pooled quantiles and left-right contrasts, so the
    quiet side, against which a burst is measured, would look like evidence.
    """
    if len(decision.pairs) == 1:
        return np.sign([decision.score]), decision.score > 0
    excess, part = _excess(decision.window, decision.sfreq)
    calm = replace(decision, window=decision.window - excess)
    effects = _on_distances(decision, calm)
    if effects is None:
        effects = _on_score(decision, calm)
    # A channel that hardly changed can still tip a pooled feature, by chance.
    effects = effects * part
    shares = effects / (np.abs(effects).sum() or 1.0)
    return shares, bool(effects.max() >= _LEAST_EFFECT and shares.sum() >= _LEAST_AGREEMENT)


def leading_channels(channels: Sequence[str], shares: Sequence[float] | Floats) -> tuple[str, ...]:
    """The few channels with at least half the largest share, if that is above 0; largest first."""
    order = np.argsort(np.negative(shares), kind="stable")[:_MOST_LEADING_CHANNELS]
    return tuple(channels[c] for c in order if shares[c] >= max(shares) / 2 > 0)


def louder_pairs(window: Singles, sfreq: float, pairs: Sequence[str]) -> tuple[str, ...]:
    """The few of `pairs` that are furthest above the median one in 4-13 Hz, in one window.

    A channel that is on a loose electrode or is no bipolar pair is never among them. Delta is left
    out for its blinks, and beta for its muscle.
    """
    stage = IctalExtractor()
    [values] = apply_stage(stage, window[None], sfreq=sfreq, ch_names=pairs)
    named = dict(zip(stage._names(tuple(pairs)), values, strict=True))
    excess = np.mean(
        [[named.get(f"{pair} {band}_excess", 0) for pair in pairs] for band in ("theta", "alpha")],
        axis=0,
    )
    return leading_channels(pairs, np.where(excess > _STANDS_OUT, excess, 0.0))


def _excess(window: Singles, sfreq: float) -> tuple[Singles, Floats]:
    """What each channel has beyond the quieter ones, and the part of its power that this is.

    Second by second and hertz by hertz, a channel is damped by the factor by which it exceeds four
    times the lower quartile of the channels' mean power at that frequency.
    """
    centred = voltages(window)
    centred = centred - centred.mean(axis=1, keepdims=True)
    variance = centred.var(axis=1, dtype=float)
    live = variance > _FLAT_UV**2
    if not live.any():
        return np.zeros_like(window), np.zeros(len(window))
    frame = min(max(round(sfreq), 2), window.shape[1])
    spectra = _stft(centred, frame)
    power = np.pad(np.abs(spectra) ** 2, [(0, 0), (1, 1), (0, 0)], mode="edge")
    power = ((power[:, :-2] + power[:, 1:-1] + power[:, 2:]) / 3).clip(min=1e-30)
    ceiling = _CEILING * np.quantile(power[live].mean(axis=1, keepdims=True), 0.25, axis=0)
    # Merely capped, a rhythm would still be one to the features that ignore its size.
    kept = np.minimum(ceiling, power) / power
    excess = _istft(spectra * (1 - kept), frame)[:, : window.shape[1]]
    return excess, excess.var(axis=1) / variance.clip(min=1e-30)


def _stft(traces: Singles, frame: int) -> ComplexSpectra:
    """Half-overlapping Hann frames: (n_traces, n_frames, n_bins).

    SciPy has this and its inverse, but importing them takes longer than scoring ten minutes.
    """
    hop, edge = frame - frame // 2, frame // 2
    mirrored = np.pad(traces, [(0, 0), (edge, edge)], mode="reflect")
    padded = np.pad(mirrored, [(0, 0), (0, hop - 1)])
    frames = sliding_window_view(padded, frame, axis=1)[:, ::hop]
    return np.asarray(fft.rfft(frames * _taper(frame)))


def _istft(spectra: ComplexSpectra, frame: int) -> Singles:
    """The traces that come nearest to having this `_stft`, with its padding at their end."""
    hop, edge, taper = frame - frame // 2, frame // 2, _taper(frame)
    length = (spectra.shape[1] - 1) * hop + frame
    traces, weights = np.zeros((len(spectra), length), np.float32), np.zeros(length, np.float32)
    for number, piece in enumerate(fft.irfft(spectra, frame).swapaxes(0, 1)):
        span = slice(number * hop, number * hop + frame)
        traces[:, span] += piece * taper
        weights[span] += taper**2
    return np.asarray(traces[:, edge:] / weights[edge:])


def _taper(frame: int) -> Singles:
    return np.hanning(frame + 1)[:-1].astype(np.float32)


def _on_score(decision: _Decision, calm: _Decision) -> Floats:
    """The fall in score as one channel is calmed, plus the rise as it alone is not.

    The first misses a rhythm that its neighbours carry too, and the second one that needs them.
    """
    alone = np.eye(len(decision.pairs), dtype=bool)
    calmed = np.vstack([alone, ~alone, np.zeros(len(alone)), np.ones(len(alone))]).astype(np.intp)
    versions = Batch(np.stack([decision.window, calm.window]), decision.sfreq, decision.pairs)
    features = [
        mixed_features(decision.model.features, versions, block)
        for block in np.array_split(calmed, 1 + len(calmed) * decision.window.size // _BLOCK)
        if len(block)
    ]
    scores = window_scores(decision.classifier, np.concatenate(features))
    (without, only), (own, all_calm) = scores[:-2].reshape(2, -1), scores[-2:]
    return np.asarray((own - without + only - all_calm) / max(abs(own), 1))


def _on_distances(decision: _Decision, calm: _Decision) -> Floats | None:
    """How much nearer to the seizure rows each channel is than when calm, as a share of all.

    Distances stand in for scores here, since a vote changes in jumps and each one costs a search.
    None unless the classifier compares windows channel by channel.
    """
    behind = decision.influence
    if behind is None or behind.space is None:
        return None
    owners = _channel_of(tuple(decision.names), decision.pairs)
    if not len(owners) or (owners < 0).any():
        return None
    if len(set(behind.signs)) < 2:
        behind = decision.rows_behind(both_classes=True)
    if behind is None or behind.space is None or len(set(behind.signs)) < 2:
        return None
    contrasts = [
        _distance_contrast(each.query, behind, behind.space, owners, len(decision.pairs))
        for each in (decision, calm)
    ]
    return np.asarray((contrasts[0] - contrasts[1]) / (np.abs(contrasts).sum() or 1.0))


@lru_cache(maxsize=8)
def _channel_of(names: tuple[str, ...], pairs: tuple[str, ...]) -> Indices:
    """For each feature name, the position of the channel that it starts with, or -1."""
    # Longest first, since channels taken as they are may be called "EEG 1" and "EEG 1 ref".
    order = sorted(range(len(pairs)), key=lambda channel: -len(pairs[channel]))
    starts = [(f"{pairs[channel]} ", channel) for channel in order]
    found = [next((c for start, c in starts if f"{name} ".startswith(start)), -1) for name in names]
    return np.array(found, np.intp)


def _distance_contrast(
    query: Matrix, behind: Influence, space: Space, owners: Indices, n_channels: int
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
    if space.metric == "euclidean":  # A sum over columns, which spares starting Numba.
        gaps = np.square(rows - query, dtype=float).reshape(len(rows), len(owners), -1)
        return np.bincount(owners, contrast @ gaps.sum(axis=2), n_channels).astype(float)
    groups = [np.flatnonzero(owners == channel) for channel in range(n_channels)]
    squared = [
        space.distances(query[:, group], rows[:, group], 1)[0] ** 2 if len(group) else 0 * contrast
        for group in groups
    ]
    return np.asarray(np.array(squared) @ contrast)
