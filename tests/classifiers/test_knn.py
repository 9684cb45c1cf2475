import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.neighbors import KNeighborsClassifier

from eegclf.classifiers import KernelPart, KNNClassifier
from eegclf.errors import InputError
from tests.distances.definitions import all_pairs
from tests.distances.peer import tslearn_dtw


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    scales = np.array([0.1, 1, 3, 10, 30])
    X, Q = (random.normal(size=(n, 5)) * scales + 2 for n in (60, 25))
    return X, np.arange(60) % 3, Q


def line(*positions):
    return np.array(positions, float)[:, None]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_agrees_with_scikit_learn(rows, metric, weights):
    X, y, Q = rows
    ours = KNNClassifier(6, metric=metric, weights=weights).fit(X, y)
    peer = KNeighborsClassifier(6, metric=metric, weights=weights).fit(X, y)
    for queries in (Q, None):
        distances, indices = ours.kneighbors(queries)
        np.testing.assert_allclose(distances, peer.kneighbors(queries)[0], rtol=1e-5)
        np.testing.assert_array_equal(indices, peer.kneighbors(queries)[1])
    np.testing.assert_allclose(ours.predict_proba(Q), peer.predict_proba(Q), atol=1e-5)
    np.testing.assert_array_equal(ours.predict(Q), peer.predict(Q))


@pytest.mark.parametrize("channels", ["independent", "dependent"])
def test_dtw_neighbours_are_tslearns(channels):
    random = np.random.default_rng(1)
    X, Q = (20 * random.normal(size=(n, 2, 30)).cumsum(axis=-1) for n in (20, 3))

    full = all_pairs(lambda q, x: tslearn_dtw(q, x, 4, channels), Q, X)
    knn = KNNClassifier(n_neighbors=7, metric="dtw", radius=4, channels=channels)
    distances, indices = knn.fit(X, np.arange(20) % 2).kneighbors(Q)
    np.testing.assert_array_equal(indices, full.argsort(axis=1)[:, :7])
    np.testing.assert_allclose(distances, np.sort(full, axis=1)[:, :7], rtol=1e-4)


@pytest.mark.parametrize("n_rows", [60, 4], ids=["more rows than features", "fewer"])
def test_mahalanobis_uses_the_shrunk_covariance_of_the_training_rows(rows, n_rows):
    X, y, Q = rows[0][:n_rows], rows[1][:n_rows], rows[2]
    expected = cdist(Q, X, "mahalanobis", VI=LedoitWolf().fit(X).precision_)
    distances, _ = KNNClassifier(3, metric="mahalanobis").fit(X, y).kneighbors(Q)
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :3], rtol=1e-5)


def test_the_kernel_metric_is_the_distance_in_the_kernels_space(rows):
    X, y, Q = rows
    gram = polynomial_kernel(np.vstack([Q, X]), degree=2, gamma=0.1, coef0=1)
    squared = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    kernel = KernelPart("poly", degree=2, gamma=0.1, coef0=1)
    distances, _ = KNNClassifier(4, metric="kernel", kernel=kernel).fit(X, y).kneighbors(Q)
    np.testing.assert_allclose(distances**2, np.sort(squared[:25, 25:], axis=1)[:, :4], rtol=1e-5)


@pytest.mark.parametrize(("metric", "label"), [("hamming", 0), ("edit", 1), ("jaccard", 1)])
def test_only_hamming_distance_takes_a_shifted_word_for_another(metric, label):
    word = np.array([0, 1, 2, 3, 4, 5, 6, 7])
    half_changed = np.array([0, 3, 2, 1, 4, 7, 6, 5])
    knn = KNNClassifier(1, metric=metric).fit([[half_changed], [np.roll(word, 1)]], [0, 1])
    assert knn.predict([[word]]) == [label]


def test_precomputed_distances_give_the_same_scores(rows):
    X, y, Q = rows
    settings = {"weights": "class-distance", "edit": True, "condense": True}
    ready = KNNClassifier(metric="precomputed", **settings).fit(cdist(X, X), y)
    expected = KNNClassifier(**settings).fit(X, y).predict_proba(Q)
    np.testing.assert_allclose(ready.predict_proba(cdist(Q, X)), expected, rtol=1e-5)


def test_ties_go_to_the_earlier_row_and_then_to_the_first_class():
    X, y = line(1, -1, 1, -1), ["b", "a", "a", "b"]
    assert KNNClassifier(1).fit(X, y).predict(line(0)) == ["b"]
    tied = KNNClassifier(2).fit(X, y)
    assert tied.kneighbors(line(0), return_distance=False).tolist() == [[0, 1]]
    assert tied.predict(line(0)) == ["a"]
    assert tied.decision_function(line(0)) == [0]


def test_an_exact_match_takes_the_whole_inverse_distance_vote():
    assert KNNClassifier(3).fit(line(0, 1, 1.1), [0, 1, 1]).predict_proba(line(0))[0, 0] == 1


def test_kernel_votes_are_gaussian_and_survive_a_far_query():
    knn = KNNClassifier(2, weights="kernel", bandwidth=2).fit(line(1, 3), [0, 1])
    votes = np.exp(-np.array([1, 9]) / 8)
    np.testing.assert_allclose(knn.predict_proba(line(0, -1e4)), [votes / votes.sum(), [1, 0]])


def test_row_and_class_weights_scale_the_votes():
    X, y = line(1, 2, 3, 4), [0, 0, 0, 1]

    def share(sample_weight=None, **settings):
        knn = KNNClassifier(4, weights="uniform", **settings).fit(X, y, sample_weight)
        return knn.predict_proba(line(0))[0, 1]

    assert share() == pytest.approx(1 / 4)
    assert share([1, 1, 1, 6]) == pytest.approx(2 / 3)
    assert share(class_weight="balanced") == pytest.approx(1 / 2)
    assert share(class_weight={"1": 9}) == pytest.approx(3 / 4)


def test_the_class_distance_score_is_the_log_ratio_of_mean_inverse_distances():
    knn = KNNClassifier(2, weights="class-distance").fit(
        line(1, 2, 9, 4, 5, 20), [0, 0, 0, 1, 1, 1]
    )
    expected = np.log((1 / 4 + 1 / 5) / (1 / 1 + 1 / 2))
    assert knn.decision_function(line(0)) == pytest.approx([expected])
    assert np.isfinite(knn.decision_function(line(1, 4))).all()


def test_balanced_class_distance_has_no_preference_between_classes_that_differ_only_in_size():
    random = np.random.default_rng(0)
    X, y, Q = random.uniform(size=(1000, 6)), np.arange(1000) < 200, random.uniform(size=(500, 6))
    knn = KNNClassifier(25, weights="class-distance")
    assert knn.fit(X, y).predict(Q).mean() < 0.05
    assert 0.35 < knn.set_params(class_weight="balanced").fit(X, y).predict(Q).mean() < 0.65


def test_fewer_rows_than_neighbours_all_vote_but_cannot_be_listed():
    knn = KNNClassifier(7, weights="uniform").fit(line(0, 1, 2), [0, 1, 1])
    assert knn.predict_proba(line(0))[0] == pytest.approx([1 / 3, 2 / 3])
    with pytest.raises(InputError, match="there are 3 rows"):
        knn.kneighbors(line(0))


def test_editing_drops_the_mislabelled_rows_and_keeps_the_others_positions():
    X, y = make_blobs(80, centers=[[0, 0], [9, 9]], random_state=0)
    y[[3, 40]] = 1 - y[[3, 40]]
    knn = KNNClassifier(5, edit=True).fit(X, y)
    assert set(range(80)) - set(knn.kept_) == {3, 40}
    assert knn.kneighbors(X[[79]], 1, return_distance=False) == [[79]]


def test_editing_never_empties_a_class():
    knn = KNNClassifier(3, edit=True).fit(line(0, 1, 2, 3, 4), [0, 0, 1, 0, 0])
    assert 2 in knn.kept_


def test_a_condensed_set_is_small_and_labels_every_training_row_rightly():
    X, y = make_blobs(200, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    kept = KNNClassifier(1, condense=True).fit(X, y).kept_
    assert len(kept) < 50
    assert KNeighborsClassifier(1).fit(X[kept], y[kept]).score(X, y) == 1


def test_condensing_ends_although_equal_rows_disagree():
    knn = KNNClassifier(1, condense=True).fit(line(0, 0, 0, 0), [0, 1, 0, 1])
    assert knn.kept_.tolist() == [0, 1, 3]


@pytest.mark.parametrize("weights", ["distance", "class-distance"])
def test_rows_of_one_class_can_be_searched_as_in_scikit_learn(weights):
    knn = KNNClassifier(2, weights=weights).fit([[0.0], [1.0], [5.0]], ["a"] * 3)
    distances, indices = knn.kneighbors([[4.0]])
    assert (distances.tolist(), indices.tolist()) == ([[1, 3]], [[2, 1]])
    assert knn.predict([[4.0]]).tolist() == ["a"]
    assert knn.decision_function([[4.0]]).tolist() == [[1]]


def test_negative_precomputed_distances_are_refused():
    with pytest.raises(ValueError, match="Negative values"):
        KNNClassifier(metric="precomputed").fit(np.eye(4) - 1, [0, 0, 1, 1])
