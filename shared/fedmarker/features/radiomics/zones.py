"""Zones of one grey level, 26-connected, by union-find in one raster scan."""

import functools

import numpy as np

from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.levels import DIRECTIONS, Levels
from fedmarker.features.radiomics.neighbours import Neighbours


def count_zones(levels: Levels, neighbours: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """Counts of shape (1, levels, sizes), and the zone sizes that occur."""
    layout = levels.layout
    ranks, sizes = _label(
        levels.ranks, layout.voxels, layout.steps, neighbours.earlier_equal, _links()
    )
    return _tabulate(ranks, sizes, len(levels.greys), len(layout.voxels))


@functools.cache
def _links() -> np.ndarray:
    """For each set of earlier neighbours, one member of each group of them that touch.

    The scan has already joined those that touch, so one link per group is enough.
    """
    bits = 1 << np.arange(len(DIRECTIONS))
    touching = (np.abs(DIRECTIONS[:, None] - DIRECTIONS).max(axis=2) <= 1) @ bits
    sets = np.arange(2 * bits[-1])
    grown = np.bitwise_or.reduce(np.where(sets[:, None] & bits, touching, 0), axis=1)
    left, links = sets.copy(), np.zeros_like(sets)
    while left.any():
        group = left & -left
        links |= group
        for _ in DIRECTIONS:
            group = grown[group] & left
        left &= ~group
    lowest = np.argmax((sets[:, None] & bits) > 0, axis=1)
    return np.stack([links, lowest]).astype(np.uint16)


@kernel
def _label(
    ranks: np.ndarray,
    voxels: np.ndarray,
    steps: np.ndarray,
    earlier_equal: np.ndarray,
    links: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each provisional zone's rank and size; the size is 0 once it has merged into another."""
    zone_at = np.empty(len(ranks), np.uint32)
    parent, sizes = np.empty(len(voxels), np.uint32), np.zeros(len(voxels), np.uint32)
    zone_ranks = np.empty(len(voxels), np.uint16)
    zones = 0
    for place in voxels:
        todo = links[0, earlier_equal[place]]
        if todo:
            zone = zone_at[np.uint64(place - steps[links[1, todo]])]
            todo = np.uint16(todo & (todo - 1))
            while todo:
                other = zone_at[np.uint64(place - steps[links[1, todo]])]
                todo = np.uint16(todo & (todo - 1))
                while parent[zone] != parent[other]:  # Rem's union: parents precede children
                    if parent[zone] < parent[other]:
                        zone, other = other, zone
                    above = parent[zone]
                    parent[zone] = parent[other]
                    zone = above
                zone = parent[zone]
        else:
            zone = np.uint32(zones)
            parent[zone], zone_ranks[zone] = zone, ranks[place]
            zones += 1
        zone_at[place] = zone
        sizes[zone] += 1
    for child in range(zones - 1, -1, -1):
        size = sizes[child]
        sizes[child] = 0
        sizes[parent[child]] += size
    return zone_ranks[:zones], sizes[:zones]


@kernel
def _tabulate(
    ranks: np.ndarray, sizes: np.ndarray, levels: int, voxels: int
) -> tuple[np.ndarray, np.ndarray]:
    column_of = np.zeros(voxels + 1, np.uint32)
    distinct = np.empty(len(sizes))
    columns = 0
    for size in sizes:
        if size and not column_of[size]:
            distinct[columns] = size
            columns += 1
            column_of[size] = columns
    table = np.zeros((1, levels, columns), np.uint32)
    for zone in range(len(sizes)):
        if sizes[zone]:
            table[0, np.uint64(ranks[zone] - 1), np.uint64(column_of[sizes[zone]] - 1)] += 1
    return table, distinct[:columns]
