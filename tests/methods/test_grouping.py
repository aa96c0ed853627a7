import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from fedmarker.methods.kernels.grouping import _remoteness


@pytest.mark.parametrize("levels", [2, 40, 10**6])
def test_rows_are_ordered_as_by_all_their_distances_even_where_they_tie(levels):
    rng = np.random.default_rng(0)
    for _ in range(30):
        rows = rng.integers(levels, size=(rng.integers(20, 60), 3)).astype(float)
        rows /= rows.std(axis=0)
        expected = squareform(pdist(rows, "sqeuclidean")).sum(axis=1)
        found = _remoteness(rows)
        assert np.array_equal(np.argsort(found, kind="stable"), np.argsort(expected, kind="stable"))
