"""The marching-cubes triangles of each 2 x 2 x 2 pattern, derived from four rules.

1. A pattern that holds the corner (z, y, x) = (1, 1, 0) is its complement, turned inside out.
2. On each face, the contour cuts off every stretch of adjacent inside corners.
3. The contours join into loops, which are triangulated without laying a new edge in a face.
4. A loop of seven becomes the fan of smallest area. Any other loop takes the largest area, and
   among equals the median volume.

They give PyRadiomics' areas and volumes for all 256 patterns, and a test holds that.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

Point = tuple[int, ...]
"""Coordinates in half voxels."""
Triangle = tuple[Point, Point, Point]

CORNERS: list[Point] = list(itertools.product((0, 2), repeat=3))
"""Bit k of a pattern says whether CORNERS[k] is inside."""
_PIVOT = CORNERS.index((2, 2, 0))


@functools.cache
def triangle_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every triangle: its pattern, a vertex, and its outward normal of twice its area."""
    rows = []
    for pattern in range(256):
        if not pattern >> _PIVOT & 1:
            inside = {corner for k, corner in enumerate(CORNERS) if pattern >> k & 1}
            for loop in _loops(inside):
                for triangle in _triangulate(loop):
                    normal = _normal(triangle)
                    rows.append((pattern, *triangle[0], *normal))
                    rows.append((255 - pattern, *triangle[0], *(-part for part in normal)))
    table = np.array(rows)
    return table[:, 0], table[:, 1:4] / 2, table[:, 4:] / 4


@functools.cache
def _faces() -> list[list[Point]]:
    """Each face's corners, anticlockwise as seen from outside."""
    faces = []
    for axis, side in itertools.product(range(3), (0, 2)):
        ring = [(side, u, v) for u, v in ((0, 0), (2, 0), (2, 2), (0, 2))]
        faces.append([p[-axis:] + p[:-axis] for p in (ring if side else ring[::-1])])
    return faces


def _loops(inside: set[Point]) -> Iterator[tuple[Point, ...]]:
    following = {}
    for face in _faces():
        crossings = [
            (tuple((p + q) // 2 for p, q in zip(a, b, strict=True)), b in inside)
            for a, b in itertools.pairwise([*face, face[0]])
            if (a in inside) != (b in inside)
        ]
        for (point, enters), (after, _) in itertools.pairwise(crossings + crossings[:1]):
            if enters:
                following[point] = after
    while following:
        loop = [min(following)]
        while (point := following.pop(loop[-1])) != loop[0]:
            loop.append(point)
        yield tuple(loop)


@functools.cache
def _triangulate(loop: tuple[Point, ...]) -> list[Triangle]:
    options = list(_triangulations(loop))
    if len(loop) == 7:
        return min((fan for fan in options if set(fan[0]).intersection(*fan)), key=_area)
    largest = max(map(_area, options))
    best = sorted((option for option in options if _area(option) == largest), key=_volume)
    return best[len(best) // 2]


def _triangulations(chain: tuple[Point, ...]) -> Iterator[list[Triangle]]:
    if len(chain) == 2:
        yield []
    for apex in range(1, len(chain) - 1):
        sides = chain[: apex + 1], chain[apex:]
        if not any(len(side) > 2 and _share_a_face(side[0], side[-1]) for side in sides):
            for left, right in itertools.product(*map(_triangulations, sides)):
                yield [*left, *right, (chain[0], chain[apex], chain[-1])]


def _share_a_face(a: Point, b: Point) -> bool:
    return any(p == q != 1 for p, q in zip(a, b, strict=True))


@functools.cache
def _normal(triangle: Triangle) -> Point:
    u, v = ([q - p for p, q in zip(triangle[0], end, strict=True)] for end in triangle[1:])
    return tuple(u[k - 2] * v[k - 1] - u[k - 1] * v[k - 2] for k in range(3))


def _area(triangles: list[Triangle]) -> float:
    return round(sum(math.hypot(*_normal(triangle)) for triangle in triangles), 9)


def _volume(triangles: list[Triangle]) -> int:
    return sum(p * n for t in triangles for p, n in zip(t[0], _normal(t), strict=True))
