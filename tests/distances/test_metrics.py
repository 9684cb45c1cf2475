import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from eegclf.distances import METRICS, _threads, pairwise
from tests.distances.definitions import all_pairs, jaccard, levenshtein

SCIPY_NAMES = {"euclidean": "euclidean", "manhattan": "cityblock", "cosine": "cosine"}


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def symbols(*shape, seed=0):
    return np.random.default_rng(seed).integers(4, size=shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("features", [2, 7, 128, 301])
@pytest.mark.parametrize("metric", SCIPY_NAMES)
def test_vector_metrics_agree_with_scipy(metric, features, dtype):
    X, Y = normal(35, features, dtype=dtype), normal(51, features, dtype=dtype, seed=1)
    tolerance = 20 * np.finfo(dtype).eps
    expected = cdist(X, Y, SCIPY_NAMES[metric])
    assert_allclose(pairwise(X, Y, metric), expected, rtol=tolerance, atol=tolerance)


def test_mahalanobis_agrees_with_scipy():
    X = normal(30, 6, dtype=float) @ normal(6, 6, seed=1)
    VI = np.linalg.inv(np.cov(X.T))
    expected = cdist(X[:4], X[4:], "mahalanobis", VI=VI)
    assert_allclose(pairwise(X[:4], X[4:], "mahalanobis", VI=VI), expected, rtol=1e-9)


def test_a_row_of_zeros_is_at_cosine_distance_one_from_all_but_its_like():
    assert_allclose(pairwise([[0, 0]], [[0, 0], [3, 4], [-1, 0]], "cosine"), [[0, 1, 1]])


def test_hamming_is_the_share_of_places_that_differ():
    assert_array_equal(
        pairwise([list("abcd")], [list("abcd"), list("bbca")], "hamming"), [[0, 0.5]]
    )


def test_kitten_is_three_edits_from_sitting():
    assert pairwise([list("kitten")], [list("sitting")], "edit") == 3


@pytest.mark.parametrize(("n", "m"), [(1, 1), (9, 9), (12, 5), (2, 11)])
def test_edit_distance_is_levenshteins_summed_over_channels(n, m):
    X, Y = symbols(3, 2, n), symbols(50, 2, m, seed=1)
    expected = all_pairs(lambda x, y: sum(map(levenshtein, x, y)), X, Y)
    assert_array_equal(pairwise(X, Y, "edit"), expected)


def test_jaccard_compares_each_channels_pairs_of_symbols():
    X, Y = symbols(5, 3, 8), symbols(7, 3, 11, seed=1)
    assert_allclose(pairwise(X, Y, "jaccard"), all_pairs(jaccard, X, Y))


@pytest.mark.parametrize("metric", ["hamming", "jaccard", "edit"])
def test_symbols_too_large_for_a_float_stay_distinct(metric):
    assert_array_equal(pairwise([[2**60]], [[2**60], [2**60 + 1]], metric), [[0, 1]])


def test_dtw_with_radius_zero_is_euclidean():
    X = normal(9, 4, 30)
    assert_allclose(pairwise(X, metric="dtw", radius=0), cdist(*[X.reshape(9, -1)] * 2), rtol=1e-6)


def test_dtw_takes_a_matrix_as_one_channel_and_absorbs_a_shift_within_its_radius():
    pulses = [[0, 0, 5, 0, 0, 0, 0], [0, 0, 0, 0, 5, 0, 0]]
    found = [pairwise(pulses, metric="dtw", radius=radius)[0, 1] for radius in (1, 2, np.inf)]
    assert found == [np.sqrt(50), 0, 0]


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [
        (np.float32, 1e6, 1),
        (np.float32, 0, 1e-25),
        (np.float32, 0, 1e25),
        (np.float64, 1e12, 1),
        (np.float64, 0, 1e-100),
        (np.int64, 2**40, 10),
    ],
)
@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_offsets_and_extreme_scales_cost_no_accuracy(metric, dtype, offset, scale):
    X = (offset + scale * normal(6, 2000, dtype=float)).astype(dtype)
    assert_allclose(pairwise(X, X.copy(), metric, radius=0), cdist(X, X), rtol=1e-5)


@pytest.mark.parametrize("channels", ["independent", "dependent"])
@pytest.mark.parametrize("metric", [name for name in METRICS if name != "mahalanobis"])
def test_a_pairs_distance_is_the_same_in_any_lane_batch_or_thread(metric, channels, monkeypatch):
    monkeypatch.setattr(_threads, "_STEPS_PER_THREAD", 1)
    X = normal(101, 3, 47).round(1)
    options = {"metric": metric, "radius": 5, "channels": channels}
    whole = pairwise(X, X.copy(), **options)
    order = np.random.default_rng(0).permutation(len(X))
    assert_array_equal(np.diag(whole), 0)
    assert_array_equal(pairwise(X, **options), whole)
    assert_array_equal(pairwise(X, n_jobs=3, **options), whole)
    assert_array_equal(pairwise(X[7:8], X[order], n_jobs=2, **options), whole[7:8, order])
    assert_array_equal(pairwise(X[order], X[99:], **options), whole[order, 99:])


def test_layout_and_byte_order_do_not_matter():
    X = normal(5, 3, 20)
    expected = pairwise(X, metric="dtw")
    for stored in np.asfortranarray(X), X.astype(">f4"), X.repeat(2, axis=2)[..., ::2]:
        assert_array_equal(pairwise(stored, metric="dtw"), expected)
    assert X.flags.writeable


@pytest.mark.parametrize("metric", METRICS)
def test_no_rows_give_an_empty_matrix(metric):
    X = normal(3, 4)
    assert pairwise(X[:0], X, metric, VI=np.eye(4)).shape == (0, 3)
    assert pairwise(X, X[:0], metric, VI=np.eye(4)).shape == (3, 0)
