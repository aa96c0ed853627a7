"""Nearest neighbours, without holding or sorting the distances of all pairs."""

import numpy as np
import scipy
from numpy.typing import NDArray

_PAIRS_AT_ONCE = 2**20


def nearest(
    rows: NDArray[np.float64],
    points: NDArray[np.float64],
    count: int,
    *,
    metric: str = "euclidean",
    own: NDArray[np.intp] | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each row's `count` nearest points and their distances. In a tie the earlier point is nearer.

    `own` gives each row's own place among the points, or -1. That point is infinitely far away.
    """
    count, step = min(count, len(points)), max(1, _PAIRS_AT_ONCE // len(points))
    places, lengths = np.empty((len(rows), count), np.intp), np.empty((len(rows), count))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        distances = scipy.spatial.distance.cdist(rows[block], points, metric)
        if own is not None:
            (among,) = np.nonzero(own[block] >= 0)
            distances[among, own[block][among]] = np.inf
        reach = np.partition(distances, count - 1)[:, [count - 1]]
        row, point = np.nonzero(~(distances > reach))
        point = point[np.lexsort((distances[row, point], row))]
        first = np.searchsorted(row, np.arange(len(distances)))
        places[block] = point[first[:, None] + np.arange(count)]
        lengths[block] = np.take_along_axis(distances, places[block], axis=1)
    return places, lengths
