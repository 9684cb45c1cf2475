"""The compact SVM decides as the full one does, from centres that each hide their rows."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from eegclf.classifiers import CompactSVM
from eegclf.errors import InputError


def ring(n, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 2))
    return X, (np.hypot(*X.T) > 1.2).astype(int)


def test_its_scores_are_near_those_of_libsvm():
    (X, y), (new, _) = ring(1500), ring(300, seed=1)
    compact = CompactSVM(gamma=0.3, threshold=0.2, random_state=0).fit(X, y)
    scores, full = compact.decision_function(new), SVC(gamma=0.3).fit(X, y).decision_function(new)
    near = np.abs(full) < 2
    np.testing.assert_allclose(scores[near], full[near] - 0.2, atol=0.15)
    by_hand = rbf_kernel(new, compact.centres_, 0.3) @ compact.dual_coef_[0] + compact.intercept_
    np.testing.assert_allclose(scores, by_hand, atol=1e-4)
    np.testing.assert_array_equal(clone(compact).fit(X, y).decision_function(new), scores)


@pytest.mark.parametrize("n", [20, 39, 300])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_every_centre_averages_20_distinct_rows_despite_outliers_and_repeats(n, kernel):
    X, y = ring(n)
    X[:2] = [[9, 9], [-9, 8]]
    X, y = np.vstack([X, np.repeat(X[:1], 50, axis=0)]), np.append(y, [y[0]] * 50)
    svm = CompactSVM(kernel, width=3, random_state=0).fit(X, y)
    for number, centre in enumerate(svm.centres_):
        members = np.unique(X[svm.clusters_ == number], axis=0)
        assert len(members) >= 20
        np.testing.assert_allclose(centre, members.mean(axis=0), atol=1e-9)


def test_versions_of_one_row_count_once_and_group_minus_1_not_at_all():
    X, y = ring(100)
    groups = np.append(np.arange(100), np.zeros(200, int))
    X = np.vstack([X, X[0] + np.random.default_rng(1).normal(0, 1e-9, (200, 2))])
    groups[90:100] = -1
    svm = CompactSVM(random_state=0).fit(X, np.append(y, [y[0]] * 200), groups=groups)
    assert (svm.clusters_[90:100] == -1).all()
    for number, centre in enumerate(svm.centres_):
        members = np.unique(groups[svm.clusters_ == number])
        assert len(members) >= 20
        np.testing.assert_allclose(centre, X[members].mean(axis=0), atol=1e-6)


def test_a_weight_of_0_leaves_a_row_out():
    X, y = ring(300)
    svm = CompactSVM(random_state=0)
    weighted = clone(svm).fit(np.vstack([X, X + 5]), np.tile(y, 2), np.repeat([1, 0], 300))
    np.testing.assert_allclose(weighted.decision_function(X), svm.fit(X, y).decision_function(X))


@pytest.mark.parametrize(
    ("svm", "fit", "words"),
    [
        (CompactSVM(), {"groups": np.arange(60) % 19}, "at least 20 .* there are 19"),
        (CompactSVM(), {"groups": np.full(60, -1)}, "there are 0"),
        (CompactSVM(), {"groups": [1, 2]}, "groups has shape"),
        (CompactSVM(), {"y": np.arange(60) % 3}, "two classes"),
        (CompactSVM("dtw"), {}, "cannot be 'dtw'"),
        (CompactSVM(n_centres=0), {}, "n_centres"),
    ],
)
def test_what_it_cannot_fit_is_refused(svm, fit, words):
    X, y = ring(60)
    with pytest.raises(InputError, match=words):
        svm.fit(X, **{"y": y, **fit})
