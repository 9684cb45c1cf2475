"""DTW, warping paths and the global alignment kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tslearn.metrics import cdist_gak

from eegclf.distances import kernel_matrix, pairwise, warping_path
from tests.distances.definitions import all_pairs
from tests.distances.peer import tslearn_dtw, tslearn_path


def random_case(seed):
    rng = np.random.default_rng(seed)
    channels, n = rng.integers(1, 4), rng.choice([1, 2, 3, 7, 8, 9, 19, 33, 70])
    m = n if seed % 3 else rng.integers(1, 40)
    dtype = np.float32 if seed % 4 else np.float64
    counts = rng.permutation([rng.integers(1, 3), rng.choice([1, 5, 23, 25, 47, 49, 53])])
    scale = 10.0 ** rng.integers(-6, 4)
    X = (scale * rng.normal(size=(counts[0], channels, n)).cumsum(axis=2)).astype(dtype)
    Y = (scale * rng.normal(size=(counts[1], channels, m)).cumsum(axis=2)).astype(dtype)
    return X, Y, [0, 1, 2, 4, 11, 500, None][seed % 7], scale


@pytest.mark.parametrize("channels", ["independent", "dependent"])
@pytest.mark.parametrize("seed", range(42))
def test_dtw_agrees_with_tslearn(seed, channels):
    X, Y, radius, _ = random_case(seed)
    expected = all_pairs(lambda x, y: tslearn_dtw(x, y, radius, channels), X, Y)
    found = pairwise(X, Y, "dtw", radius=radius, channels=channels)
    assert_allclose(found, expected, rtol=1e-5 if X.dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("channels", ["independent", "dependent"])
def test_dtw_of_whole_windows_with_an_offset_agrees_with_tslearn(channels):
    X = (1e5 + 30 * np.random.default_rng(0).normal(size=(3, 18, 640))).astype(np.float32)
    expected = all_pairs(lambda x, y: tslearn_dtw(x, y, 32, channels), X[:1], X[1:])
    found = pairwise(X[:1], X[1:], "dtw", radius=32, channels=channels)
    assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", range(28))
def test_the_warping_path_is_tslearns_even_among_ties(seed):
    X, Y, radius, scale = random_case(seed)
    x, y = np.round(X[0] / scale), np.round(Y[0] / scale)
    assert_array_equal(warping_path(x, y, radius=radius), tslearn_path(x, y, radius))
    assert_array_equal(warping_path(x[0], y[0]), tslearn_path(x[0], y[0], None))


def tslearn_gak(X, Y, sigma):
    return cdist_gak(*(rows.transpose(0, 2, 1).astype(np.float64) for rows in (X, Y)), sigma=sigma)


@pytest.mark.parametrize("seed", range(16))
def test_the_alignment_kernel_agrees_with_tslearn(seed):
    X, Y, _, scale = random_case(seed)
    sigma = scale * [3, 10, 100][seed // 2 % 3]
    found = kernel_matrix(X, Y, "gak", gamma=1 / (2 * sigma**2))
    assert_allclose(found, tslearn_gak(X, Y, sigma), rtol=1e-4 if X.dtype == np.float32 else 1e-11)


def test_the_alignment_kernel_of_many_channels_agrees_with_tslearn():
    X = np.random.default_rng(0).normal(size=(3, 90, 19)).astype(np.float32)
    sigma = np.sqrt(2 * X[0].size)
    found = kernel_matrix(X, kernel="gak", gamma=1 / (2 * sigma**2))
    assert_allclose(found, tslearn_gak(X, X, sigma), rtol=1e-4)
    assert_array_equal(found, found.T)
    assert_array_equal(np.diag(found), 1)
