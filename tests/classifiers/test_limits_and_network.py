"""An SVM's limits, and the network that checks one."""

import numpy as np
import pytest

from eegclf.classifiers import CompactSVM, KernelPart, KernelSVM
from eegclf.classifiers._checked_svm import CheckedSVM
from eegclf.classifiers._network import fit_network
from eegclf.errors import InputError

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.normal(size=(800, 2)), RANDOM.uniform(0, 0.3, 800)])
OUTSIDE = np.hypot(X[:, 0], X[:, 1]) > 1.2
KERNEL = KernelPart("rbf", columns=(0, 2), standardize=True)
MACHINES = [KernelSVM, CompactSVM, CheckedSVM]


@pytest.mark.parametrize("kind", [KernelSVM, CompactSVM])
def test_without_limits_the_intercept_decides_far_from_the_training_rows(kind):
    assert kind(KERNEL).fit(X, OUTSIDE).predict([[40, -40, 0]]).all()


@pytest.mark.parametrize("kind", MACHINES)
def test_a_row_that_is_far_or_above_a_cap_is_of_the_first_class(kind, monkeypatch):
    monkeypatch.setattr("eegclf.classifiers._network._DRAWS", 20_000)
    svm = kind(KERNEL, familiar=(0, 2), capped=(2, 3)).fit(X, OUTSIDE)
    rows = [[0, 0, 0], [2, 1, 0.8], [2, 1, 1.1], [40, -40, 0]]
    assert svm.predict(rows).tolist() == [False, True, False, False]


def test_limits_leave_the_scores_of_familiar_rows_alone():
    plain, limited = KernelSVM(KERNEL), KernelSVM(KERNEL, familiar=(0, 2), capped=(2, 3))
    scores = [svm.fit(X, OUTSIDE).decision_function(X) for svm in (plain, limited)]
    np.testing.assert_array_equal(*scores)


def test_a_cap_rises_with_the_second_class():
    raised = X + np.outer(OUTSIDE, [0, 0, 3])
    svm = KernelSVM(KERNEL, capped=(2, 3)).fit(raised, OUTSIDE)
    assert svm.predict([[2, 1, 3.2], [2, 1, 9]]).tolist() == [True, False]


def test_the_network_gives_the_weighted_log_odds_of_a_checkerboard(monkeypatch):
    monkeypatch.setattr("eegclf.classifiers._network._MEMBERS", 2)
    random = np.random.default_rng(1)
    rows = random.normal(size=(20_000, 2))
    second = random.random(len(rows)) < np.where(rows.prod(axis=1) > 0, 0.8, 0.2)
    network = fit_network(rows, second, np.where(second, 2.0, 1.0), np.random.RandomState(0))
    odds = network.log_odds(rows)
    medians = [np.median(odds[side * rows.prod(axis=1) > 0.2]) for side in (1, -1)]
    # Its penalty draws the two towards each other. Without the weights, their mean would be 0.
    assert medians == pytest.approx(np.log([8, 0.5]), abs=0.5)
    assert np.mean(medians) == pytest.approx(np.log(2), abs=0.2)


def test_the_network_needs_standardised_columns():
    with pytest.raises(InputError, match="standardize=True"):
        CheckedSVM("rbf").fit(X, OUTSIDE)
