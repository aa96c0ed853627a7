"""Shape features, from the ROI's voxels and its marching-cubes mesh. Axes are z, y, x."""

import math

import numpy as np

from fedmarker.features.radiomics.cubes import triangle_table
from fedmarker.features.radiomics.jit import kernel, simd_kernel


def shape_features(roi: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """`roi` is cropped to its bounding box."""
    cubes, vertices, moments = _survey(np.pad(roi, 1).view(np.uint8))
    voxel_mm3 = spacing.prod()

    patterns, corners, normals = triangle_table()
    counts, positions = cubes[patterns, 0], cubes[patterns, 1:]
    area = (counts * np.linalg.norm(normals * voxel_mm3 / spacing, axis=1)).sum() / 2
    volume = ((positions + counts[:, None] * corners) * normals).sum() * voxel_mm3 / 6

    voxels = moments[0, 0]
    centre = moments[0, 1:] / voxels
    covariance = (moments[1:, 1:] / voxels - np.outer(centre, centre)) * np.outer(spacing, spacing)
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(covariance).clip(0))

    in_slice, in_column, in_row, overall = _diameters(vertices, spacing)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return np.array(
        [
            *(minor / major, least / major, least, major, in_column, in_row, in_slice, overall),
            *(volume, minor, sphericity, area, area / volume, voxels * voxel_mm3),
        ]
    )


def _diameters(vertices: np.ndarray, spacing: np.ndarray) -> list[float]:
    """The widest pair of vertices that share z, that share y, that share x, and of all.

    A vertex that lies between two others on a line belongs to no widest pair.
    """
    ends = [_ends_its_line(vertices, axis) for axis in range(3)]
    widths = []
    for axis in range(3):
        chosen = vertices[ends[axis - 1] & ends[axis - 2]]
        chosen = chosen[np.argsort(chosen[:, axis])]
        group_ends = np.searchsorted(chosen[:, axis], chosen[:, axis], side="right")
        widths.append(_widest((chosen * spacing / 2).T.copy(), group_ends))
    chosen = vertices[ends[0] & ends[1] & ends[2]]
    return [*widths, _widest((chosen * spacing / 2).T.copy(), np.full(len(chosen), len(chosen)))]


@kernel
def _survey(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each pattern's count and summed position; the mesh's vertices, in half voxels;
    and the voxels' sums of products of (1, z, y, x)."""
    cubes, moments = np.zeros((256, 4), np.int64), np.zeros((4, 4), np.int64)
    depth, height, width = padded.shape
    vertices = [0][:0]
    for z in range(depth - 1):
        for y in range(height - 1):
            a, b, c, d = padded[z, y], padded[z, y + 1], padded[z + 1, y], padded[z + 1, y + 1]
            pattern = count = x_sum = x_squares = 0
            for x in range(width - 1):
                ahead = a[x + 1] << 1 | b[x + 1] << 3 | c[x + 1] << 5 | d[x + 1] << 7
                pattern = (pattern & 0b10101010) >> 1 | int(ahead)
                own = pattern & 1
                count, x_sum, x_squares = count + own, x_sum + own * x, x_squares + own * x * x
                if 0 < pattern < 255:
                    for k, term in enumerate((1, z, y, x)):
                        cubes[pattern, k] += term
                    for corner in (4, 2, 1):
                        if (pattern >> corner & 1) != own:
                            vertices.append(2 * z + (corner >> 2))
                            vertices.append(2 * y + (corner >> 1 & 1))
                            vertices.append(2 * x + (corner & 1))
            for j, first in enumerate((1, z, y)):
                for k, second in enumerate((1, z, y)):
                    moments[j, k] += count * first * second
                moments[j, 3] += x_sum * first
                moments[3, j] += x_sum * first
            moments[3, 3] += x_squares
    return cubes, np.array(vertices).reshape(-1, 3), moments


@kernel
def _ends_its_line(vertices: np.ndarray, axis: int) -> np.ndarray:
    """Vertices come in raster order, so a line's ends are the first and last seen on it."""
    u, v = (axis + 1) % 3, (axis + 2) % 3
    rows = columns = 0
    for i in range(len(vertices)):
        rows, columns = max(rows, vertices[i, u] + 1), max(columns, vertices[i, v] + 1)
    last = np.zeros((rows, columns), np.int32)
    ends = np.empty(len(vertices), np.bool_)
    for i in range(len(vertices)):
        ends[i] = last[vertices[i, u], vertices[i, v]] == 0
        last[vertices[i, u], vertices[i, v]] = i + 1
    for i in range(len(vertices)):
        ends[i] |= last[vertices[i, u], vertices[i, v]] == i + 1
    return ends


@simd_kernel
def _widest(points: np.ndarray, group_ends: np.ndarray) -> float:
    widest = 0.0
    for i in range(len(group_ends)):
        z, y, x = points[0, i:], points[1, i:], points[2, i:]
        wider = 0
        for j in range(group_ends[i] - i):  # a count runs in SIMD, where a maximum does not
            wider += _square_to_first(z, y, x, j) > widest
        for j in range(group_ends[i] - i if wider else 0):
            widest = max(widest, _square_to_first(z, y, x, j))
    return math.sqrt(widest)


@simd_kernel
def _square_to_first(z: np.ndarray, y: np.ndarray, x: np.ndarray, j: int) -> float:
    square: float = (z[j] - z[0]) ** 2 + (y[j] - y[0]) ** 2 + (x[j] - x[0]) ** 2
    return square
