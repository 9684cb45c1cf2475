"""What a compact SVM has learned, as a plain value that scores rows without scikit-learn."""

from dataclasses import dataclass

import numpy as np

from eegclf._core.arrays import Floats
from eegclf.classifiers._kernels import FittedKernel
from eegclf.classifiers._limits import Limits
from eegclf.classifiers._network import Network
from eegclf.classifiers._rows import Matrix, blocks

_MARGIN_ODDS = 2.5  # the network's log odds that count as much as the SVM's margin


@dataclass(frozen=True, eq=False)
class CompactMachine:
    """The fitted attributes of a `CompactSVM` or, with a network, of a `CheckedSVM`."""

    kernel_: FittedKernel
    centres_: Floats
    dual_coef_: Floats
    intercept_: Floats
    limits_: Limits | None = None
    network_: Network | None = None

    def decision_function(self, X: Matrix) -> Floats:
        """The score of each row, which must be finite and of the centres' shape: (n,)."""
        scores = self.kernel_.times(X, self.centres_, self.dual_coef_[0])
        scores += self.intercept_[0]
        if network := self.network_:
            parts = blocks(len(X), len(network.output))
            odds = np.concatenate([network.log_odds(self.kernel_.columns(X[at])) for at in parts])
            scores = (scores + odds / _MARGIN_ODDS) / 2
        return self.limits_.applied(X, scores) if self.limits_ else scores
