"""More than two classes, from any two-class model: one-versus-one or one-versus-all."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from eegclf._core.messages import printable
from eegclf.classifiers._table import CLASSIFIERS
from eegclf.corpus._cohort_windows import CohortWindows, Features
from eegclf.detector._model import Model, split_steps, window_scores
from eegclf.training._training import (
    NOT_TUNED,
    FitSettings,
    TrainingLog,
    describe_tuned,
    draw_sample,
    fit_tuned,
    with_best_pairs,
    with_parameters,
)
from eegclf.training._tuning import parameter_path

Multiclass = Literal["ovo", "ovr"]


@dataclass(frozen=True, eq=False)
class ClassScorer:
    """Fitted two-class machines, by the class that each speaks for and the one it speaks against.

    Under one-versus-all the second is None. `known` marks the classes that training held.
    """

    machines: dict[tuple[int, int | None], Any]
    known: NDArray[np.bool_]
    pairs: tuple[str, ...]

    def scores(self, features: Features) -> NDArray[np.float64]:
        """(n_windows, n_classes), highest for the predicted class; NaN for an unknown one.

        One-versus-one gives the votes, with the summed margins as a fraction that breaks ties.
        """
        votes, margins = np.zeros((2, len(features), len(self.known)))
        for (own, other), machine in self.machines.items():
            margin = window_scores(machine, features)
            if not np.isfinite(margin).all():
                raise ValueError("The classifier gave scores that are not finite.")
            if other is None:
                votes[:, own] = margin
            else:
                votes[:, [own, other]] += np.column_stack([margin > 0, margin <= 0])
                margins[:, [own, other]] += np.column_stack([margin, -margin])
        return np.where(self.known, votes + margins / (3 * (1 + np.abs(margins))), np.nan)


def fit_classes(
    model: Model, windows: CohortWindows, settings: FitSettings, multiclass: Multiclass
) -> tuple[ClassScorer, TrainingLog]:
    """Fit `model` to the `target` of `windows`. Each machine is tuned on its own windows."""
    windows = with_best_pairs(model, windows, settings)
    sample = draw_sample(windows, settings)
    features, target = sample.features(model), sample.table["target"].to_numpy()
    present = np.unique(target).tolist()
    contests: list[tuple[int, int | None]] = [(b, a) for a, b in combinations(present, 2)]
    if multiclass == "ovr" and contests:
        contests = [(own, None) for own in present]
    model, machines, tuned = _even_handed(model), {}, []
    for own, other in contests:
        rows = np.flatnonzero((target == own) | (target == other) | (other is None))
        table = sample.table.iloc[rows].assign(label=(target[rows] == own).astype(np.int8))
        machines[own, other], values = fit_tuned(model, features[rows], table, settings.seed)
        tuned.append(describe_tuned(values))
    known = np.isin(np.arange(len(windows.classes)), present)
    notes = [NOT_TUNED] if model.grid and not all(tuned) else []
    notes += [
        f"Missing from a fold's training data, so not predicted in it: {printable(name)}."
        for name, met in zip(windows.classes, known, strict=True)
        if not met
    ]
    log = TrainingLog(
        train_windows=len(target),
        train_seizure_windows=int(sample.table["label"].sum()),
        parameters="; ".join(dict.fromkeys(filter(None, tuned))),
        note="\n".join(notes),
        pairs=windows.pairs if settings.best_pairs else (),
    )
    return ClassScorer(machines, known, windows.pairs), log


def _even_handed(model: Model) -> Model:
    """Without the lean against "seizure" that some presets have, which would fall on any class."""
    last = split_steps(model.classifier)[1]
    neutral = {"threshold": 0.0, "rarity_shift": 0.0, "familiar": None, "capped": None}
    leans = {key: neutral[key] for key in last.get_params(deep=False) if key in neutral}
    if not isinstance(last, tuple(CLASSIFIERS.values())) or "rarity_shift" not in leans:
        return model
    level = with_parameters(
        model, {parameter_path(model.classifier, key): leans[key] for key in leans}
    )
    return replace(level, grid=model.grid)
