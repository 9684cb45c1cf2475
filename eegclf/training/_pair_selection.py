"""The choice of the best few pairs, from a fold's training sample alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import shrunk_covariance
from sklearn.dummy import DummyClassifier

from eegclf._core.messages import count
from eegclf.corpus._cohort_windows import CohortWindows
from eegclf.detector._model import Model
from eegclf.errors import InputError
from eegclf.features import BandEnergies

# Every model is given the same pairs, judged by features that each channel has by itself.
_RANKING = Model("(selection of pairs)", BandEnergies(), DummyClassifier())
_SHRINKAGE = 0.1


def first_decoded(
    models: Sequence[Model], windows: CohortWindows, best_pairs: int | None
) -> list[Model]:
    """Whose features to compute on all pairs: under a selection, only those that it ranks by."""
    if best_pairs and best_pairs > len(windows.pairs):
        raise InputError(
            f"`best_pairs=` is {best_pairs}, but the recordings share only "
            f"{count(len(windows.pairs), 'channel')}. Ask for fewer."
        )
    return [_RANKING] if best_pairs and best_pairs < len(windows.pairs) else list(models)


def select_pairs(sample: CohortWindows, n_pairs: int) -> tuple[str, ...]:
    """Forward selection: add the pair whose band energies most widen the gap between the classes.

    The gap is Hotelling's trace, which for two classes is their squared Mahalanobis distance. So a
    pair that only repeats an earlier one adds little.
    """
    energies = sample.features(_RANKING).astype(np.float64)
    classes = sample.table.get("target", sample.table["label"]).to_numpy()
    groups = [energies[classes == name] for name in np.unique(classes)]
    within = np.mean([np.cov(group.T, ddof=0) for group in groups], axis=0)
    within = shrunk_covariance(within, _SHRINKAGE) + 1e-9 * np.eye(len(within))
    between = np.cov(np.array([group.mean(axis=0) for group in groups]).T, ddof=0)
    columns = np.arange(energies.shape[1]).reshape(len(sample.pairs), -1)

    def gap(places: list[int]) -> NDArray[np.float64]:
        own = np.ix_(*[columns[places].ravel()] * 2)
        return np.asarray(np.trace(np.linalg.solve(within[own], between[own])))

    chosen: list[int] = []
    for _ in range(n_pairs):
        others = [place for place in range(len(columns)) if place not in chosen]
        chosen.append(others[int(np.argmax([gap([*chosen, place]) for place in others]))])
    return tuple(sample.pairs[place] for place in sorted(chosen))
