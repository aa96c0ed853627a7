"""Each voxel against its 26 neighbours, in one SIMD sweep that three families share. And NGTDM."""

from typing import NamedTuple

import numpy as np

from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.levels import Levels

_BLOCK = 2048


class Neighbours(NamedTuple):
    """By place in the layout; meaningful inside the ROI only."""

    earlier_equal: np.ndarray
    """Bit d is set when the neighbour one step back in direction d has the same level."""
    equal: np.ndarray
    inside: np.ndarray
    grey_sum: np.ndarray


def compare_neighbours(levels: Levels) -> Neighbours:
    return Neighbours(
        *_sweep(levels.ranks, levels.greys, levels.layout.voxels, levels.layout.steps)
    )


def ngtdm_features(levels: Levels, neighbours: Neighbours) -> np.ndarray:
    voxels, inside, grey_sum = levels.layout.voxels, neighbours.inside, neighbours.grey_sum
    return _ngtdm(levels.ranks, levels.greys, levels.counts, voxels, inside, grey_sum)


@kernel
def _sweep(
    ranks: np.ndarray, greys: np.ndarray, voxels: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = len(ranks)
    grey = np.zeros(size, np.uint16)
    for place in voxels:
        grey[place] = greys[np.uint64(ranks[place] - 1)]
    earlier_equal, equal = np.zeros(size, np.uint16), np.zeros(size, np.uint16)
    inside, grey_sum = np.zeros(size, np.uint16), np.zeros(size, np.uint32)
    end = int(voxels[-1]) + 1
    for begin in range(int(voxels[0]), end, _BLOCK):
        count = min(_BLOCK, end - begin)
        here, bits = grey[begin:], earlier_equal[begin:]
        same, present, total = equal[begin:], inside[begin:], grey_sum[begin:]
        for d in range(len(steps)):
            back, ahead, bit = grey[begin - steps[d] :], grey[begin + steps[d] :], np.uint16(1 << d)
            for k in range(count):
                bits[k] |= np.uint16(bit * (back[k] == here[k]))
            for k in range(count):
                same[k] += np.uint16(back[k] == here[k]) + np.uint16(ahead[k] == here[k])
            for k in range(count):
                present[k] += np.uint16(back[k] != 0) + np.uint16(ahead[k] != 0)
            for k in range(count):
                total[k] += np.uint16(back[k] + ahead[k])
    return earlier_equal, equal, inside, grey_sum


@kernel
def _ngtdm(
    ranks: np.ndarray,
    greys: np.ndarray,
    counts: np.ndarray,
    voxels: np.ndarray,
    inside: np.ndarray,
    grey_sum: np.ndarray,
) -> np.ndarray:
    n, levels = len(voxels), len(greys)
    s = np.zeros(levels)
    for place in voxels:
        if inside[place]:
            i = np.uint64(ranks[place] - 1)
            s[i] += abs(greys[i] - grey_sum[place] / inside[place])

    s_total = weighted = spread = busy = complexity = strength = 0.0
    for a in range(levels):
        pa = counts[a] / n
        s_total += s[a]
        weighted += pa * s[a]
        for b in range(a):
            pb, gap = counts[b] / n, greys[a] - greys[b]
            spread += 2 * pa * pb * gap * gap
            busy += 2 * abs(greys[a] * pa - greys[b] * pb)
            complexity += 2 * gap * (pa * s[a] + pb * s[b]) / (pa + pb)
            strength += 2 * (pa + pb) * gap * gap
    return np.array(
        (
            weighted / busy if busy else 0.0,
            1 / weighted if weighted else 1e6,  # Coarseness
            complexity / n,
            spread * s_total / n / (levels * (levels - 1)) if levels > 1 else 0.0,  # Contrast
            strength / s_total if s_total else 0.0,
        )
    )
