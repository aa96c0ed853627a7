"""The counting behind GLCM, GLRLM and GLDM.

Directions are the inner loop: their counters are independent, so no increment waits on the last.
"""

import numpy as np

from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.levels import DIRECTIONS

_DIRECTIONS = len(DIRECTIONS)
_LANES = 16


@kernel
def count_pairs(
    ranks: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int
) -> np.ndarray:
    """Voxels by direction, their rank, and their neighbour's rank, which is 0 outside the ROI."""
    counts = np.zeros((_DIRECTIONS, levels + 1, levels + 1), np.uint32)
    for place in voxels:
        rank = ranks[place]
        for d in range(_DIRECTIONS):
            counts[d, rank, ranks[np.uint64(place + steps[d])]] += 1
    return counts


@kernel
def count_dependence(
    ranks: np.ndarray, voxels: np.ndarray, equal: np.ndarray, levels: int
) -> np.ndarray:
    """Voxels by level and number of equal neighbours."""
    table = np.zeros((levels, 2 * _DIRECTIONS + 1), np.uint32)
    for place in voxels:
        table[np.uint64(ranks[place] - 1), equal[place]] += 1
    return table


@kernel
def count_runs(
    ranks: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int, longest: int
) -> np.ndarray:
    """Runs by direction, level and length.

    Voxels are counted by their position in their run, which needs no branch. The runs of length k
    are then the k-th voxels less the (k + 1)-th.
    """
    ring = 1  # positions are kept only as far back as a neighbour can be
    for step in steps:
        while ring <= step:
            ring *= 2
    wrap = np.uint64(ring - 1)
    position = np.zeros((ring, _LANES), np.uint32)
    reached = np.zeros((levels + 1, longest + 1, _LANES), np.uint32)
    keep = np.array((0, 0xFFFFFFFF), np.uint32)  # a look-up, which LLVM cannot turn into a branch
    for place in voxels:
        rank = ranks[place]
        for d in range(_DIRECTIONS):
            back = np.uint64(place - steps[d])
            along = np.uint32((position[back & wrap, d] + 1) & keep[np.uint8(ranks[back] == rank)])
            position[place & wrap, d] = along
            reached[rank, along, d] += 1

    tables = np.zeros((_DIRECTIONS, levels, longest), np.uint32)
    for level in range(levels):
        for d in range(_DIRECTIONS):
            k = 0
            while reached[level + 1, k, d]:
                tables[d, level, k] = reached[level + 1, k, d] - reached[level + 1, k + 1, d]
                k += 1
    return tables
