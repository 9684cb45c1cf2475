import numpy as np
import pytest
from scipy.spatial.distance import cdist

from eegclf.distances._products import ProductDistances

NOISE = np.random.default_rng(0).normal(size=(90, 20))
ROWS = {
    "offset": NOISE + 1e9,
    "far clusters": NOISE + 1e9 * (np.arange(90) % 3)[:, None],
    "an outlier": np.vstack([NOISE, NOISE[:1] * 1e9]),
    "repeats": np.tile(NOISE[:30], (3, 1)),
    "float32": (NOISE + 1e3).astype(np.float32),
    "one column, mostly 0": np.maximum(np.tile(NOISE[:, :1], (12, 1)) - 2, 0),
    "one column, offset": NOISE[:, :1] + 1e9,
    "constant": np.full((90, 1), 3.0),
}


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 3e-5), (np.float64, 1e-9)])
@pytest.mark.parametrize("name", ROWS)
def test_a_product_gives_the_distances_of_differences_and_zero_for_equal_rows(name, dtype, rtol):
    X, Y = ROWS[name], ROWS[name][20:]
    found = ProductDistances(Y, dtype, 1)(X)
    np.testing.assert_allclose(found, cdist(X, Y, "sqeuclidean"), rtol=rtol, atol=0)


@pytest.mark.parametrize("scale", [1e-30, 1e30, 1e200])
@pytest.mark.parametrize("columns", [1, 20])
def test_a_product_declines_rows_whose_squares_it_cannot_hold(scale, columns):
    rows = NOISE[:, :columns] * scale
    assert ProductDistances(rows, np.float32, 1)(rows) is None
