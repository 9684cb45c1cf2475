"""The adapted classifier of model files of version 2. It is only ever read, and never fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel

from eegclf._core.arrays import Floats
from eegclf.detector._correction import Corrected
from eegclf.detector._model import window_scores


@dataclass(frozen=True, eq=False)
class RidgeCorrected(Corrected):
    """The base's score, plus RBF kernels around the rows and the anchors, with these `weights`."""

    base_scores: Floats
    weights: Floats

    def _scale_and_zero(self) -> tuple[float, float]:
        return (0.4, self.boundary) if self.knows_seizures else (1.0, 0.0)

    def decision_function(self, X: NDArray[Any]) -> Floats:
        """The corrected score of each window's features: (n,)."""
        points = np.vstack([self.rows, self.anchors]) / self.scale
        correction: Floats = rbf_kernel(self.view(X) / self.scale, points, gamma=1) @ self.weights
        return np.asarray(self.from_base(window_scores(self.base, X)) + correction)
