import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

from eegclf.distances import METRICS, _dtw_search, _metrics, nearest, pairwise
from tests.distances.definitions import sorted_head


def levels(rng, shape):
    return rng.normal(size=shape) + 5 * rng.normal(size=(shape[0], 1, 1))


def ties(rng, shape):
    return rng.integers(2, size=shape) * rng.integers(3, size=(shape[0], 1, 1))


def duplicates(rng, shape):
    return levels(np.random.default_rng(0), (9, *shape[1:]))[rng.integers(9, size=shape[0])]


def flat_channels(rng, shape):
    return levels(rng, shape) * rng.integers(2, size=(*shape[:2], 1))


def constants(rng, shape):
    """Here the bound equals the distance, so only rounding tells them apart."""
    level = 0.1 * rng.integers(2, size=(shape[0], 1, 1))
    return np.broadcast_to(level + 1e-8 * rng.normal(size=(*shape[:2], 1)), shape)


def offset(rng, shape):
    return 1e6 + levels(rng, shape)


def far_clusters(rng, shape):
    return 1e5 * rng.integers(2, size=(shape[0], 1, 1)) + rng.normal(size=shape)


def underflowing(rng, shape):
    rows = 1e-23 * levels(rng, shape)
    rows[0] = 1
    return rows


KINDS = [levels, ties, duplicates, flat_channels, constants, offset, far_clusters, underflowing]


def random_case(kind, seed, unequal=False):
    rng = np.random.default_rng(seed)
    channels, n = rng.choice([1, 2, 7, 40]), rng.choice([1, 5, 19, 33])
    m = rng.integers(1, 50) if unequal else n
    dtype = np.float32 if seed % 4 else np.float64
    Q = kind(rng, (rng.choice([1, 3, 51]), channels, n)).astype(dtype)
    X = kind(rng, (rng.integers(170, 330), channels, m)).astype(dtype)
    return Q, X, int(rng.choice([1, 7, 60])), [0, 2, 4, 15, None][seed % 5]


def prune_always(monkeypatch):
    """Make pruning look worth its cost on any data, and search the references in two parts."""
    monkeypatch.setattr(_dtw_search, "_BOUND_CELLS", -np.inf)
    monkeypatch.setattr(_dtw_search, "_REFERENCES_AT_ONCE", 250)


def forbid_the_full_search(monkeypatch):
    monkeypatch.delattr(_metrics, "squared_dtw")
    monkeypatch.delattr(_metrics, "squared_euclidean")


def assert_same(found, expected):
    assert_array_equal(found[1], expected[1])
    assert_array_equal(found[0], expected[0])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("kind", KINDS)
def test_the_pruned_search_finds_the_neighbours_of_the_full_one(kind, seed, monkeypatch):
    prune_always(monkeypatch)
    Q, X, k, radius = random_case(kind, seed, unequal=seed % 3 == 0)
    expected = sorted_head(pairwise(Q, X, "dtw", radius=radius), k)
    forbid_the_full_search(monkeypatch)
    assert_same(nearest(Q, X, k, "dtw", radius=radius, n_jobs=1 + seed % 2), expected)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_the_euclidean_shortlist_holds_the_neighbours_of_the_full_search(kind, seed):
    Q, X, k, _ = random_case(kind, seed)
    assert_same(nearest(Q, X, k, n_jobs=1 + seed % 2), sorted_head(pairwise(Q, X), k))


@pytest.mark.parametrize("features", [127, 129, 1024, 2051])
def test_shortlisted_rows_get_the_distance_of_the_full_search_at_any_length(features):
    Q, X = np.split(np.random.default_rng(0).random((120, features), np.float32), [20])
    assert_same(nearest(Q, X, 3), sorted_head(pairwise(Q, X), 3))


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_euclidean_neighbours_are_found_beyond_the_range_of_float32(scale):
    X = np.random.default_rng(0).normal(size=(200, 5))
    assert_array_equal(nearest(scale * X[:9], scale * X, 3)[1], nearest(X[:9], X, 3)[1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_shortlist_holds_the_neighbours_among_long_rows_that_nearly_tie(dtype):
    random = np.random.default_rng(0)
    clusters = np.repeat(random.normal(size=(8, 5000)), 30, axis=0)
    X = (clusters + 1e-3 * random.normal(size=clusters.shape)).astype(dtype)
    assert_same(nearest(X[::9], X, 5), sorted_head(pairwise(X[::9], X), 5))


def test_euclidean_neighbours_are_scikit_learns_and_need_no_full_search(monkeypatch):
    forbid_the_full_search(monkeypatch)
    Q, X = np.split(np.random.default_rng(0).normal(size=(1800, 30)), [600])
    distances, indices = NearestNeighbors(n_neighbors=7).fit(X).kneighbors(Q)
    found = nearest(Q, X, 7)
    assert_array_equal(found[1], indices)
    assert_allclose(found[0], distances)


@pytest.mark.parametrize("k", [1, 4, 130])
@pytest.mark.parametrize("channels", ["independent", "dependent"])
@pytest.mark.parametrize("metric", METRICS)
def test_neighbours_are_the_head_of_a_stable_sort_across_blocks(metric, channels, k, monkeypatch):
    monkeypatch.setattr(_metrics, "_QUERIES_AT_ONCE", 4)
    monkeypatch.setattr(_metrics, "_REFERENCES_AT_ONCE", 50)
    Q, X = np.split(ties(np.random.default_rng(0), (140, 2, 6)).astype(np.float32), [10])
    options = {"radius": 2, "channels": channels, "VI": np.eye(12)}
    expected = sorted_head(pairwise(Q, X, metric, **options), k)
    assert_same(nearest(Q, X, k, metric, **options), expected)


@pytest.mark.parametrize(
    ("kind", "pruned_queries", "shares"),
    [(levels, 60, (0, 0.3)), (lambda rng, shape: rng.normal(size=shape), 4, (0.7, 1.2))],
    ids=["structured", "noise"],
)
def test_pruning_goes_on_only_where_it_saves_work(kind, pruned_queries, shares, monkeypatch):
    Q, X = np.split(kind(np.random.default_rng(0), (760, 30, 19)).astype(np.float32), [60])
    rounds, search = [], _dtw_search._search

    def spy(queries, *rest):
        rounds.append((len(queries), search(queries, *rest)))
        return rounds[-1][1]

    monkeypatch.setattr(_dtw_search, "_search", spy)
    found = nearest(Q, X, 7, "dtw", radius=4)
    assert_same(found, sorted_head(pairwise(Q, X, "dtw", radius=4), 7))
    assert sum(count for count, _ in rounds) == pruned_queries
    assert all(shares[0] < share < shares[1] for _, share in rounds)


@pytest.mark.parametrize("metric", ["euclidean", "dtw"])
def test_no_queries_have_no_neighbours(metric):
    X = np.ones((300, 20), np.float32)
    assert [part.shape for part in nearest(X[:0], X, 2, metric)] == [(0, 2), (0, 2)]


def test_the_search_never_holds_the_whole_matrix():
    X = np.random.default_rng(0).normal(size=(6000, 2)).astype(np.float32)
    nearest(X[:1], X, 1, "dtw")
    tracemalloc.start()
    nearest(X, X, 1, "dtw")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 3
