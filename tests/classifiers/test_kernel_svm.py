import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel, sigmoid_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tslearn.metrics import cdist_gak

from eegclf.classifiers import KernelPart, KernelSum, KernelSVM, _rows, check_mercer
from eegclf.distances import pairwise
from eegclf.errors import InputError
from tests.distances.definitions import all_pairs
from tests.distances.peer import tslearn_dtw

TIGHT = 1e-7


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    y = (np.arange(70) % 3 == 0).astype(int)
    X = (random.normal(size=(70, 4)) + y[:, None]) * [0.3, 1, 2, 3] + 1
    return X[:50], y[:50], X[50:]


@pytest.fixture
def series():
    X = np.random.default_rng(1).normal(size=(22, 2, 9)).cumsum(axis=-1)
    return X[:16], np.arange(16) % 2, X[16:]


def assert_same_machine(ours, Q, gram, y, test_rows):
    peer = SVC(kernel="precomputed", tol=TIGHT).fit(gram, y)
    expected = peer.decision_function(test_rows)
    np.testing.assert_allclose(ours.decision_function(Q), expected, atol=2e-4)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", laplacian_kernel])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}])
def test_agrees_with_svc(rows, kernel, class_weight):
    X, y, Q = rows
    settings = {"C": 2.0, "gamma": 0.02, "degree": 2, "coef0": -0.5, "tol": TIGHT}
    ours = KernelSVM(kernel=kernel, class_weight=class_weight, **settings).fit(X, y)
    peer = SVC(kernel=kernel, class_weight=class_weight, **settings).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(Q), peer.decision_function(Q), atol=1e-4)
    np.testing.assert_array_equal(ours.support_, np.sort(peer.support_))


def test_the_solution_meets_the_kkt_conditions(rows):
    X, y, _ = rows
    svm = KernelSVM(C=3.0, gamma=0.1, tol=TIGHT).fit(X, y)
    signs, alpha = 2 * y - 1, np.zeros(len(y))
    alpha[svm.support_] = svm.dual_coef_[0] * signs[svm.support_]
    gram = rbf_kernel(X, gamma=0.1)
    margins = signs * (gram @ (alpha * signs) + svm.intercept_)
    free = (alpha > 0) & (alpha < 3)
    assert 0 == alpha.min() < alpha.max() == 3
    assert alpha @ signs == pytest.approx(0, abs=1e-9)
    assert margins[alpha == 0].min() >= 1 - 1e-5
    assert margins[alpha == 3].max() <= 1 + 1e-5
    assert free.any()
    np.testing.assert_allclose(margins[free], 1, atol=1e-5)
    assert svm.margin_ == pytest.approx(((alpha * signs) @ gram @ (alpha * signs)) ** -0.5)
    np.testing.assert_array_equal(svm.support_vectors_, X[alpha > 0])


@pytest.mark.parametrize(
    ("share", "shift", "settings"),
    [
        (0.05, 1.0, {"class_weight": "balanced"}),
        (0.5, 1.0, {}),
        (0.5, 0.1, {}),
        (0.5, 1.0, {"C": 1e3}),
        (0.5, 1.0, {"tol": TIGHT}),
        (0.01, 1.0, {"C": 1e-3, "tol": 1e-5}),
    ],
)
def test_many_rows_give_the_machine_of_the_whole_matrix(share, shift, settings):
    random = np.random.default_rng(0)
    y = random.random(1400) < share
    X = random.normal(size=(1400, 12)) + shift * y[:, None]
    weights = random.choice([0, 0.5, 1, 2], 1200)
    train, used = slice(1200), np.flatnonzero(weights)
    # The offset would cancel every digit of a float32 product that was not centred.
    ours = KernelSVM(gamma=0.05, **settings).fit(X[train] + 1e5, y[train], weights)
    gram = rbf_kernel(X, X[used], gamma=0.05)
    whole = KernelSVM("precomputed", **settings).fit(gram[used], y[used], weights[used])
    np.testing.assert_allclose(
        ours.decision_function(X + 1e5), whole.decision_function(gram), atol=3 * ours.tol + 1e-5
    )
    assert ours.margin_ == pytest.approx(whole.margin_, rel=1e-2)
    assert weights[ours.support_].all()


def test_every_row_has_a_say_in_the_intercept_when_none_lies_on_the_margin():
    random = np.random.default_rng(0)
    y = np.arange(1200) % 2
    X = random.normal(size=(1200, 3)) + y[:, None]
    expected = SVC(C=1e-3, gamma=0.1).fit(X, y)
    assert (np.abs(expected.dual_coef_) == 1e-3).all()
    found = KernelSVM(C=1e-3, gamma=0.1).fit(X, y).decision_function(X)
    np.testing.assert_allclose(found, expected.decision_function(X), atol=1e-3)


def test_a_score_is_the_same_alone_as_among_outliers(rows):
    X, y, Q = rows
    svm = KernelSVM().fit(X, y)
    alone = [svm.decision_function(row[None])[0] for row in Q]
    for outlier in (1e9, 1e100):
        crowd = np.concatenate([Q * outlier, Q[::-1]])
        np.testing.assert_allclose(svm.decision_function(crowd)[:19:-1], alone, atol=1e-12)


def test_an_rbf_machine_does_not_import_numba():
    script = (
        "import sys; from eegclf.classifiers import KernelSVM\n"
        "KernelSVM().fit([[0], [1]], [0, 1]).predict([[2]]); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_dtw_kernel_is_tslearns_distance_over_its_median(series):
    X, y, Q = series
    both = np.concatenate([X, Q])
    squared = all_pairs(lambda a, b: tslearn_dtw(a, b, 2, "dependent"), both, X) ** 2
    kernel = np.exp(-squared / np.median(squared[np.triu_indices(16, 1)]))
    ours = KernelSVM("dtw", radius=2, channels="dependent", tol=TIGHT).fit(X, y)
    assert_same_machine(ours, Q, kernel[:16], y, kernel[16:])


def test_the_alignment_kernel_is_tslearns(series):
    X, y, Q = series
    kernel = cdist_gak(np.concatenate([X, Q]).swapaxes(1, 2), X.swapaxes(1, 2), sigma=5.0)
    ours = KernelSVM("gak", gamma=1 / 50, tol=TIGHT).fit(X, y)
    assert_same_machine(ours, Q, kernel[:16], y, kernel[16:])


def test_widths_follow_their_definitions(rows):
    X, y, _ = rows
    between = cdist(X[y == 0], X[y == 1], "sqeuclidean")
    opposite = np.median([*between.min(axis=0), *between.min(axis=1)])

    def gamma(**settings):
        return KernelSVM(**settings).fit(X, y).kernel_.parts[0].gamma

    assert gamma() == pytest.approx(1 / np.median(pdist(X, "sqeuclidean")))
    assert gamma(gamma="opposite") == pytest.approx(1 / (2 * opposite))
    assert gamma(gamma=0.4, width=2) == pytest.approx(0.1)


def test_the_median_of_many_rows_is_near_the_exact_one():
    y = np.arange(1500) // 1000
    X = np.random.default_rng(0).normal(size=(1500, 3)) + 4 * y[:, None]
    gamma = KernelSVM().fit(X, y).kernel_.parts[0].gamma
    assert gamma == pytest.approx(1 / np.median(pdist(X, "sqeuclidean")), rel=0.1)


def test_a_threshold_lowers_every_score_and_moves_the_decisions(rows):
    X, y, Q = rows
    plain, strict = KernelSVM().fit(X, y), KernelSVM(threshold=0.3).fit(X, y)
    np.testing.assert_allclose(strict.decision_function(Q), plain.decision_function(Q) - 0.3)
    np.testing.assert_array_equal(strict.predict(Q), plain.decision_function(Q) > 0.3)


@pytest.mark.parametrize(("rare", "decades"), [(400, 0), (200, 0), (20, 1), (2, 2), (1, 2)])
def test_the_rarity_shift_grows_with_the_class_ratio_up_to_a_hundred(rare, decades):
    y = np.repeat([0, 1], [200, rare])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + y[:, None]
    plain, shifted = KernelSVM().fit(X, y), KernelSVM(rarity_shift=0.3).fit(X, y)
    expected = plain.decision_function(X) + 0.3 * decades
    np.testing.assert_allclose(shifted.decision_function(X), expected, atol=1e-12)


def test_mostly_duplicate_rows_still_give_a_width():
    X, y = np.array([[0.0]] * 9 + [[2.0]]), [0] * 9 + [1]
    assert KernelSVM().fit(X, y).kernel_.parts[0].gamma == pytest.approx(1 / 4)


def test_a_sum_adds_each_parts_kernel_on_its_own_columns(series):
    X, y, Q = series
    both = np.concatenate([X, Q])
    extra = np.random.default_rng(2).normal(size=(22, 3)) * [1, 100, 0] + 7
    scaled = StandardScaler().fit(extra[:16]).transform(extra)
    kernel = 0.25 * np.exp(-0.05 * pairwise(both, X, "dtw", radius=1) ** 2)
    kernel += 0.75 * rbf_kernel(scaled, scaled[:16], gamma=0.3)
    parts = [
        KernelPart("dtw", columns=(0, 18), shape=(2, 9), radius=1, gamma=0.05, weight=0.25),
        KernelPart("rbf", columns=slice(18, None), standardize=True, gamma=0.3, weight=0.75),
    ]
    flat = np.hstack([both.reshape(22, 18), extra])
    ours = KernelSVM(KernelSum(parts), tol=TIGHT).fit(flat[:16], y)
    assert_same_machine(ours, flat[16:], kernel[:16], y, kernel[16:])


@pytest.mark.parametrize(
    ("part", "message"),
    [({"columns": [0, 9]}, "do not lie in rows of 4"), ({"shape": [3, 2]}, "do not fold")],
)
def test_a_part_that_does_not_fit_the_rows_is_refused(rows, part, message):
    with pytest.raises(InputError, match=message):
        KernelSVM([part]).fit(*rows[:2])


def test_many_classes_are_still_warped_channel_by_channel(series):
    X, _, Q = series
    y, kernel = np.arange(16) % 4, np.exp(-0.05 * pairwise([*X, *Q], X, "dtw", radius=3) ** 2)
    ours = KernelSVM("dtw", radius=3, gamma=0.05, tol=TIGHT).fit(X, y)
    assert_same_machine(ours, Q, kernel[:16], y, kernel[16:])


def test_a_fit_computes_one_symmetric_dtw_matrix(series, monkeypatch):
    calls = []

    def counted(X, Y, metric, **settings):
        calls.append((len(X), Y is X, metric))
        return pairwise(X, Y, metric, **settings)

    monkeypatch.setattr("eegclf.distances.pairwise", counted)
    KernelSVM("dtw", radius=2).fit(*series[:2])
    assert calls == [(16, True, "dtw")]


def test_prediction_touches_only_the_support_vectors_in_blocks(rows, monkeypatch):
    X, y, Q = rows
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return rbf_kernel(A, B, gamma=0.05)

    svm = KernelSVM(kernel, C=10).fit(X, y)
    whole, n_support = svm.decision_function(Q), len(svm.support_)
    monkeypatch.setattr(_rows, "_BLOCK_CELLS", 8 * n_support)
    shapes.clear()
    np.testing.assert_allclose(svm.decision_function(Q), whole)
    assert n_support < len(X)
    assert shapes == [(8, n_support), (8, n_support), (4, n_support)]


def test_the_mercer_check_reports_the_negative_eigenvalues(rows):
    check = check_mercer([[1, 2], [2, 1]])
    assert not check.passed
    assert (*check.negative, check.largest, check.negative_share) == pytest.approx((-1, 3, 1 / 4))
    assert check_mercer(rows[0] @ rows[0].T).passed


@pytest.mark.parametrize("gram", [np.ones((2, 3)), [[1, 0], [1, 1]], [[np.nan]]])
def test_the_mercer_check_refuses_what_is_no_gram_matrix(gram):
    with pytest.raises(InputError, match="Gram matrix"):
        check_mercer(gram)


@pytest.mark.parametrize(("repair", "mend"), [("clip", lambda v: v.clip(0)), ("flip", np.abs)])
def test_a_repair_treats_new_rows_as_it_did_the_training_rows(rows, repair, mend):
    X, y, _ = rows
    values, vectors = np.linalg.eigh(sigmoid_kernel(X, gamma=0.1, coef0=-1))
    mended = vectors * mend(values) @ vectors.T
    ours = KernelSVM("sigmoid", gamma=0.1, coef0=-1, repair=repair, tol=TIGHT).fit(X, y)
    assert ours.mercer_.negative[0] == pytest.approx(values[0])
    assert values[0] < -0.5
    assert_same_machine(ours, X, mended, y, mended)


def test_the_scale_rule_is_scikit_learns():
    X, y = 3 * np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 2
    ours = KernelSVM(gamma="scale").fit(X, y).decision_function(X + 1)
    np.testing.assert_allclose(ours, SVC().fit(X, y).decision_function(X + 1), atol=1e-6)


def test_the_support_vectors_of_many_classes_are_svcs():
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 3)) + 3 * np.eye(3)[y]
    expected = np.sort(SVC(gamma=0.1).fit(X, y).support_)
    np.testing.assert_array_equal(KernelSVM(gamma=0.1).fit(X, y).support_vectors_, X[expected])
    each = [SVC(gamma=0.1).fit(X, y == label).support_ for label in range(3)]
    against_rest = KernelSVM(gamma=0.1, multiclass="ovr").fit(X, y)
    assert set(against_rest.support_) == set(np.concatenate(each))


def test_a_threshold_is_refused_for_many_classes():
    with pytest.raises(InputError, match="need two classes"):
        KernelSVM(threshold=0.3).fit(np.eye(6), np.arange(6) % 3)


def test_classes_that_overlap_wholly_are_solved_in_few_rounds(monkeypatch):
    random, fit, fits = np.random.default_rng(0), SVC.fit, []
    y, X = (random.random(2000) < 0.05) * 1, random.normal(size=(2000, 2))
    expected = SVC(gamma=0.5).fit(X, y).decision_function(X)
    monkeypatch.setattr(SVC, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    scores = KernelSVM("rbf", gamma=0.5).fit(X, y).decision_function(X)
    np.testing.assert_allclose(scores, expected, atol=0.01)
    assert len(fits) <= 12
