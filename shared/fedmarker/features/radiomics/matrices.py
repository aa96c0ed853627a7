"""The counting behind GLCM, GLRLM and GLDM: list each voxel's cell, then tally the list."""

import numpy as np

from fedmarker.features.radiomics.jit import kernel


@kernel
def count_pairs(ranks: np.ndarray, voxels: np.ndarray, step: int, levels: int) -> np.ndarray:
    """Voxels by their rank and their neighbour's, which is 0 outside the ROI."""
    cells = np.empty(len(voxels), np.uint32)
    for i in range(len(voxels)):
        cells[i] = ranks[voxels[i]] * (levels + 1) + ranks[np.uint64(voxels[i] + step)]
    return _tally(cells, levels + 1, levels + 1)


@kernel
def count_dependence(
    ranks: np.ndarray, voxels: np.ndarray, equal: np.ndarray, levels: int
) -> np.ndarray:
    """Voxels by level and number of equal neighbours."""
    cells = np.empty(len(voxels), np.uint32)
    for i in range(len(voxels)):
        cells[i] = (ranks[voxels[i]] - 1) * 27 + equal[voxels[i]]
    return _tally(cells, levels, 27)


@kernel
def count_runs(
    ranks: np.ndarray, voxels: np.ndarray, steps: np.ndarray, levels: int, longest: int
) -> np.ndarray:
    """Runs by direction, level and length.

    Voxels are counted by their position in their run, which needs no branch. The runs of length k
    are then the k-th voxels less the (k + 1)-th.
    """
    tables = np.zeros((len(steps), levels, longest), np.uint32)
    position, cells = np.zeros(len(ranks), np.uint32), np.empty(len(voxels), np.uint32)
    keep = np.array((0, 0xFFFFFFFF), np.uint32)  # a look-up, which LLVM cannot turn into a branch
    for d in range(len(steps)):
        step = steps[d]
        for i in range(len(voxels)):
            place = voxels[i]
            back, rank = np.uint64(place - step), ranks[place]
            along = np.uint32((position[back] + 1) & keep[np.uint8(ranks[back] == rank)])
            position[place] = along
            cells[i] = (rank - 1) * longest + along
        reached = _tally(cells, levels, longest)
        for level in range(levels):
            for k in range(longest):
                if not reached[level, k]:
                    break
                longer = reached[level, k + 1] if k + 1 < longest else 0
                tables[d, level, k] = reached[level, k] - longer
    return tables


@kernel
def _tally(cells: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Eight cells are read before any is counted, so that no read waits on an earlier write."""
    table = np.zeros(rows * columns, np.uint32)
    batches = cells[: len(cells) // 8 * 8].reshape(len(cells) // 8, 8)
    for i in range(len(batches)):
        a, b, c, d = batches[i, 0], batches[i, 1], batches[i, 2], batches[i, 3]
        e, f, g, h = batches[i, 4], batches[i, 5], batches[i, 6], batches[i, 7]
        for cell in (a, b, c, d, e, f, g, h):
            table[cell] += 1
    for cell in cells[batches.size :]:
        table[cell] += 1
    return table.reshape(rows, columns)
