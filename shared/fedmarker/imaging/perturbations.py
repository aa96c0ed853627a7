"""A case as it might have been: in thicker slices, turned, or outlined a little differently."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from scipy import ndimage

from fedmarker.errors import CaseError
from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case


@dataclass(frozen=True)
class Patch:
    """The surroundings of an ROI, with the axial slices along the first axis."""

    voxels: NDArray[Any]
    roi: NDArray[np.bool_]
    spacing: NDArray[np.float64]
    directions: NDArray[np.float64]
    """A column for each axis."""

    @classmethod
    def around(cls, case: Case, margin_mm: tuple[float, float]) -> Self:
        """With room for the ROI to turn in. Beyond the scan's edge, that room mirrors the scan."""
        scan = sitk.GetArrayViewFromImage(case.image)
        spacing = np.array(case.image.GetSpacing()[::-1])
        directions = np.reshape(case.image.GetDirection(), (3, 3))[:, ::-1]
        axial = int(np.abs(directions[2]).argmax())
        order = [axial, *(axis for axis in range(3) if axis != axial)]
        size = np.array(case.roi.shape)
        room = np.ceil((np.hypot(*(size * spacing)[order[1:]]) / spacing - size) / 2).astype(int)
        room[axial] = 0
        margin = np.ceil(np.where(np.arange(3) == axial, *margin_mm) / spacing)
        start = np.array([side.start for side in case.box])
        free = np.column_stack([start, scan.shape - start - size])
        taken = np.minimum(free, (room + margin)[:, None]).astype(int)
        added = np.maximum(room[:, None] - taken, 0)
        window = tuple(map(slice, start - taken[:, 0], start + size + taken[:, 1]))
        voxels, roi = np.pad(scan[window], added, "symmetric"), np.pad(case.roi, taken + added)
        voxels, roi = (np.ascontiguousarray(array.transpose(order)) for array in (voxels, roi))
        return cls(voxels, roi, spacing[order], directions[:, order])

    def case(self) -> Case:
        if (box := bounding_box(self.roi)) is None:
            raise CaseError("roi_too_small", "Nothing of the ROI is left.")
        image = sitk.GetImageFromArray(self.voxels)
        image.SetSpacing(self.spacing[::-1].tolist())
        image.SetDirection(self.directions[:, ::-1].ravel().tolist())
        return Case(image, self.roi[box], box)

    def can_thicken(self, thickness_mm: float) -> bool:
        return bool(thickness_mm > 1.01 * self.spacing[0])

    def thickened(self, thickness_mm: float) -> Self:
        """Contiguous slabs, one of them on the ROI's middle. Itself, if its slices are as thick."""
        if not self.can_thicken(thickness_mm):
            return self
        ratio, count = thickness_mm / self.spacing[0], len(self.voxels)
        drawn = np.flatnonzero(self.roi.any(axis=(1, 2)))
        first = ((drawn[0] + drawn[-1] + 1) / 2 - ratio / 2) % ratio - ratio
        starts = np.arange(first, count, ratio)
        starts = starts[(starts + ratio > 0.1) & (starts < count - 0.1)]
        voxels = np.tensordot(_slab_weights(starts, ratio, count), self.voxels, 1)
        # A slab that is half inside belongs to the ROI at one end only, or the ROI would grow.
        roi = np.tensordot(_slab_weights(starts + 0.01, ratio, count), self.roi, 1) > 0.5
        spacing = np.append(thickness_mm, self.spacing[1:])
        return replace(self, voxels=self._typed(voxels), roi=roi, spacing=spacing)

    def turned(self, degrees: float) -> Self:
        """In the axial plane, about the ROI's middle. A cubic spline keeps the texture."""
        box = bounding_box(self.roi)
        assert box is not None
        centre = np.array([(side.start + side.stop - 1) / 2 for side in box[1:]])[:, None, None]
        cos, sin, pixel = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), self.spacing[1:]
        turn = np.array([[cos, -sin], [sin, cos]]) * pixel / pixel[:, None]
        points = np.tensordot(turn, np.indices(self.roi.shape[1:]) - centre, 1) + centre
        voxels = [
            ndimage.map_coordinates(plane, points, float, mode="mirror") for plane in self.voxels
        ]
        roi = np.zeros_like(self.roi)
        roi[box[0]] = [
            ndimage.map_coordinates(plane, points, float, 1, "grid-constant") >= 0.5
            for plane in self.roi[box[0]]
        ]
        return replace(self, voxels=self._typed(np.array(voxels)), roi=roi)

    def outlined(self, change_mm: float) -> Self:
        """Grown, or if negative shrunk: by one voxel of the finest axis at least."""
        radius = max(abs(change_mm), self.spacing.min()) * (1 + 1e-6)
        reach = (radius / self.spacing).astype(int)
        ball = np.linalg.norm((np.indices(2 * reach + 1).T - reach) * self.spacing, axis=-1).T
        move = ndimage.binary_dilation if change_mm > 0 else ndimage.binary_erosion
        return replace(self, roi=move(self.roi, ball <= radius))

    def _typed(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """In the scan's own type, on which resampled values depend."""
        if self.voxels.dtype.kind != "f":
            limits = np.iinfo(self.voxels.dtype)
            voxels = np.rint(voxels).clip(limits.min, limits.max)
        return voxels.astype(self.voxels.dtype)


def _slab_weights(starts: NDArray[Any], thickness: float, slices: int) -> NDArray[np.float32]:
    """Slabs x slices: each slice's share of a slab's mean."""
    low, edges = starts[:, None], np.arange(slices)
    overlap = (np.minimum(low + thickness, edges + 1) - np.maximum(low, edges)).clip(0)
    return np.asarray(overlap / overlap.sum(axis=1, keepdims=True), np.float32)
