"""A compact SVM with a small neural network as a second view."""

from dataclasses import dataclass, replace
from typing import Any

from eegclf._core.arrays import Floats
from eegclf.classifiers._compact_svm import CompactSVM
from eegclf.classifiers._machine import CompactMachine
from eegclf.classifiers._network import fit_network
from eegclf.classifiers._rows import Matrix
from eegclf.errors import InputError


@dataclass(eq=False, repr=False)
class CheckedSVM(CompactSVM):
    """The mean score of a `CompactSVM` and of a small neural network on the same columns.

    The two err differently: a kernel weighs all columns alike, and the network learns which matter
    together. It takes the parameters of `CompactSVM`, and its kernel's parts must standardise.

    Attributes
    ----------
    network_ : object
        The network's weights. The other attributes are those of `CompactSVM`.
    """

    def _machine(self) -> CompactMachine:
        return replace(super()._machine(), network_=self.network_)

    def _fit_weights(self, X: Matrix, signs: Floats, weights: Floats, random: Any) -> None:
        super()._fit_weights(X, signs, weights, random)
        self.network_ = fit_network(self.kernel_.columns(X), signs > 0, weights, random)

    def _check_settings(self) -> None:
        super()._check_settings()
        if not all(part.standardize for part in self._parts()):
            raise InputError(
                "The network takes standardised columns. Give a KernelPart with standardize=True."
            )
