"""GLDM, GLRLM and GLSZM: one set of statistics over counts by grey level and size.

The size is a voxel's number of equal neighbours, a run's length, or a zone's voxel count.
"""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.levels import Levels
from fedmarker.features.radiomics.matrices import count_dependence, count_runs
from fedmarker.features.radiomics.neighbours import Neighbours
from fedmarker.features.radiomics.zones import count_zones

_STATISTICS = """grey_nonuniformity grey_nonuniformity_normalized grey_variance high large
    large_high large_low low entropy size_nonuniformity size_nonuniformity_normalized percentage
    size_variance small small_high small_low"""


def _pick(names: str) -> np.ndarray:
    return np.array([_STATISTICS.split().index(name) for name in names.split()])


_GLRLM = _pick(_STATISTICS)
_GLDM = _pick(
    """entropy size_nonuniformity size_nonuniformity_normalized size_variance grey_nonuniformity
    grey_variance high large large_high large_low low small small_high small_low"""
)
_GLSZM = _pick(
    """grey_nonuniformity grey_nonuniformity_normalized grey_variance high large large_high
    large_low low size_nonuniformity size_nonuniformity_normalized small small_high small_low
    entropy percentage size_variance"""
)


def gldm_features(levels: Levels, neighbours: Neighbours) -> np.ndarray:
    table = count_dependence(
        levels.ranks, levels.layout.voxels, neighbours.equal, len(levels.greys)
    )
    return _statistics(table[None], levels.greys, np.arange(1.0, table.shape[1] + 1)).take(_GLDM)


def glrlm_features(levels: Levels) -> np.ndarray:
    layout = levels.layout
    tables = count_runs(
        levels.ranks, layout.voxels, layout.steps, len(levels.greys), layout.longest_side
    )[layout.has_runs]
    return _statistics(tables, levels.greys, np.arange(1.0, tables.shape[2] + 1)).take(_GLRLM)


def glszm_features(levels: Levels, neighbours: Neighbours) -> np.ndarray:
    table, sizes = count_zones(levels, neighbours)
    return _statistics(table, levels.greys, sizes).take(_GLSZM)


@kernel
def _statistics(tables: np.ndarray, greys: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """_STATISTICS, averaged over the tables. Each counts by level and size, and covers the ROI."""
    result = np.zeros(16)
    for t in range(len(tables)):
        by_grey, by_size = np.zeros(len(greys)), np.zeros(len(sizes))
        n = grey_sum = size_sum = count_log = high = low = large = small = 0.0
        large_high = large_low = small_high = small_low = 0.0
        for i in range(len(greys)):
            row_large = row_small = 0.0
            for j in range(len(sizes)):
                if tables[t, i, j]:
                    count = float(tables[t, i, j])
                    by_grey[i] += count
                    by_size[j] += count
                    size_sum += count * sizes[j]
                    row_large += count * sizes[j] ** 2
                    row_small += count / sizes[j] ** 2
                    count_log += count * math.log2(count)
            square = greys[i] ** 2
            n += by_grey[i]
            grey_sum += by_grey[i] * greys[i]
            high += by_grey[i] * square
            low += by_grey[i] / square
            large += row_large
            large_high += row_large * square
            large_low += row_large / square
            small += row_small
            small_high += row_small * square
            small_low += row_small / square
        grey_squares, grey_scatter = _concentration_and_scatter(by_grey, greys, grey_sum / n)
        size_squares, size_scatter = _concentration_and_scatter(by_size, sizes, size_sum / n)
        totals = (
            *(grey_squares, grey_squares / n, grey_scatter, high, large, large_high, large_low),
            *(low, n * math.log2(n) - count_log, size_squares, size_squares / n, n * n / size_sum),
            *(size_scatter, small, small_high, small_low),
        )
        for k in range(16):
            result[k] += totals[k] / n
    for k in range(16):
        result[k] /= len(tables)
    return result


@kernel
def _concentration_and_scatter(
    counts: np.ndarray, values: np.ndarray, mean: float
) -> tuple[float, float]:
    squares = scatter = 0.0
    for k in range(len(counts)):
        squares += counts[k] ** 2
        scatter += counts[k] * (values[k] - mean) ** 2
    return squares, scatter
