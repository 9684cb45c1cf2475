"""A compact SVM with boosted trees as a second view."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from eegclf._core.checks import check_count
from eegclf.classifiers._compact_svm import CompactSVM
from eegclf.classifiers._machine import CompactMachine
from eegclf.classifiers._rows import Floats, Matrix
from eegclf.classifiers._trees import boost
from eegclf.errors import InputError


@dataclass(eq=False, repr=False)
class CheckedSVM(CompactSVM):
    """The mean score of a `CompactSVM` and of boosted trees on the same columns.

    The two err differently: a kernel weighs all columns at once, and a tree a few. The trees'
    thresholds lie on a fixed grid, so they too hold no training row.

    Parameters
    ----------
    kernel : KernelPart or KernelSum
        As for `CompactSVM`. Its parts must standardise their columns.
    n_trees : int, default=300
        Each has five levels.
    n_centres, C, gamma, width, degree, coef0, threshold, rarity_shift, familiar, capped
        As for `CompactSVM`.
    class_weight
        As for `CompactSVM`.
    random_state : int, default=None
        Seeds both views.

    Attributes
    ----------
    trees_ : object
        The trees, as arrays. The other attributes are those of `CompactSVM`.
    """

    _: KW_ONLY
    n_trees: int = 300

    def _machine(self) -> CompactMachine:
        return replace(super()._machine(), trees_=self.trees_)

    def _fit_weights(self, X: Matrix, signs: Floats, weights: Floats, random: Any) -> None:
        super()._fit_weights(X, signs, weights, random)
        rng = np.random.default_rng(random.randint(2**31 - 1))
        self.trees_ = boost(self.kernel_.columns(X), signs > 0, weights, self.n_trees, rng)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_count("n_trees", self.n_trees)
        if not all(part.standardize for part in self._parts()):
            raise InputError(
                "The trees cut standardised columns. Give a KernelPart with standardize=True."
            )
