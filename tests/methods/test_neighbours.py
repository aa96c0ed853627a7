import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fedmarker.methods import neighbours


@pytest.mark.parametrize("count", [1, 5, 30, 99])
@pytest.mark.parametrize("levels", [2, 1000])
def test_the_nearest_are_those_of_a_stable_sort(monkeypatch, count, levels):
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 200)
    rng = np.random.default_rng(0)
    rows = rng.integers(levels, size=(50, 3)).astype(float)
    rows[40, 0], rows[41, 0], rows[3, 1] = np.inf, np.nan, np.nan
    own = np.where(np.arange(50) < 30, np.arange(50), -1)
    distances = cdist(rows, rows[:30], "cityblock")
    np.fill_diagonal(distances, np.inf)
    places, lengths = neighbours.nearest(rows, rows[:30], count, metric="cityblock", own=own)
    np.testing.assert_array_equal(places, np.argsort(distances, kind="stable")[:, :count])
    np.testing.assert_array_equal(lengths, np.sort(distances)[:, :count])
