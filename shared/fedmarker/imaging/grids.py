"""Where voxels lie. Indices are x, y, z, and points are in LPS millimetres."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk  # noqa: N813

MAX_SKEW = 5e-3
"""The largest cosine between two axes that counts as rounding: 0.3 degrees."""
_SAME_VOXEL = 0.25


@dataclass(frozen=True)
class Grid:
    """Its axes need not be square."""

    size: np.ndarray
    steps: np.ndarray
    """Columns: from one voxel to the next along each axis."""
    origin: np.ndarray

    @classmethod
    def of(cls, volume: sitk.Image) -> Self:
        steps = np.reshape(volume.GetDirection(), (3, 3)) * volume.GetSpacing()
        return cls(np.array(volume.GetSize()), steps, np.array(volume.GetOrigin()))

    def points(self, indices: np.ndarray) -> np.ndarray:
        points: np.ndarray = indices @ self.steps.T + self.origin
        return points

    def indices(self, points: np.ndarray) -> np.ndarray:
        indices: np.ndarray = (points - self.origin) @ np.linalg.inv(self.steps).T
        return indices

    def corners(self) -> np.ndarray:
        """The outer corners of the outermost voxels."""
        return self.points(np.array(list(itertools.product(*((-0.5, n - 0.5) for n in self.size)))))


@dataclass(frozen=True)
class Planes:
    """Parallel slices, which may be unevenly apart and shifted along themselves."""

    axes: np.ndarray
    """Square unit columns: along a row, down a column, and the normal."""
    pixel_mm: np.ndarray
    size: np.ndarray
    """Both along the first two axes."""
    places: np.ndarray
    """Each slice's first pixel, in millimetres along the axes. They ascend along the normal."""

    def form(self, grid: Grid) -> bool:
        """Whether their pixels are that grid's voxels, however its axes are flipped or ordered."""
        corners = np.array(list(itertools.product(*((0, n - 1) for n in self.size), [0])))
        points = (self.places[:, None] + corners * np.append(self.pixel_mm, 0)) @ self.axes.T
        indices = grid.indices(points)
        whole = indices.round()
        return bool(
            np.abs(indices - whole).max() < _SAME_VOXEL
            and not whole.min(axis=(0, 1)).any()
            and (whole.max(axis=(0, 1)) == grid.size - 1).all()
            and len(np.unique(whole[:, 0], axis=0)) * self.size.prod() == grid.size.prod()
        )

    def stacked_blindly(self) -> "Planes":
        """As ITK and the viewers built on it place them: evenly apart, and without any tilt."""
        length = np.linalg.norm(self.places[-1] - self.places[0])
        places = np.linspace(self.places[0], self.places[0] + [0, 0, length], len(self.places))
        return Planes(self.axes, self.pixel_mm, self.size, places)


def is_square(steps: np.ndarray) -> bool:
    unit = steps / np.linalg.norm(steps, axis=0)
    return bool(np.abs(unit.T @ unit - np.eye(unit.shape[1])).max() <= MAX_SKEW)


def square_axes(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Unit columns, the normal last. Made exactly square, since headers round their cosines."""
    normal = np.cross(across, down)
    axes: np.ndarray = np.column_stack([across, np.cross(normal, across), normal])
    axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-12)
    return axes
