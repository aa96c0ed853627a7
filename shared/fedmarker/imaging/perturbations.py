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
    frame: sitk.Image
    """The scan's, for its directions."""
    order: tuple[int, ...]
    """The scan's axis for each of these."""

    @classmethod
    def around(cls, case: Case, margin_mm: tuple[float, float]) -> Self:
        """With room for the ROI to turn in, as far as the scan reaches."""
        scan, frame = case.voxels.array, case.voxels.frame
        axial = int(np.abs(frame.GetDirection()[:5:-1]).argmax())
        order = [axial, *(axis for axis in range(3) if axis != axial)]
        spacing, size = np.array(frame.GetSpacing()[::-1])[order], np.array(case.roi.shape)[order]
        margin = _room(size, spacing) + np.ceil(np.array(margin_mm)[[0, 1, 1]] / spacing)
        start, scan = np.array([side.start for side in case.box])[order], scan.transpose(order)
        free = np.column_stack([start, scan.shape - start - size])
        taken = np.minimum(free, margin[:, None]).astype(int)
        window = tuple(map(slice, start - taken[:, 0], start + size + taken[:, 1]))
        roi = np.pad(case.roi.transpose(order), taken)
        return cls(scan[window].copy(), roi, spacing, frame, tuple(order))

    def case(self) -> Case:
        """With the scan's own order of axes, on which features depend."""
        back = np.argsort(self.order)
        roi = np.ascontiguousarray(self.roi.transpose(back))
        if (box := bounding_box(roi)) is None:
            raise CaseError("roi_too_small", "Nothing of the ROI is left.")
        image = sitk.GetImageFromArray(self.voxels.transpose(back))
        image.SetSpacing(self.spacing[back][::-1].tolist())
        image.SetDirection(self.frame.GetDirection())
        return Case(image, roi[box], box)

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
        start, stop = np.array([(side.start, side.stop) for side in box]).T
        free = np.column_stack([start, self.roi.shape - stop])
        if (lacking := np.maximum(_room(stop - start, self.spacing)[:, None] - free, 0)).any():
            mirrored = np.pad(self.voxels, lacking, "symmetric")
            return replace(self, voxels=mirrored, roi=np.pad(self.roi, lacking)).turned(degrees)
        centre = (start + stop - 1)[1:, None, None] / 2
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


def _room(size: NDArray[Any], spacing: NDArray[np.float64]) -> NDArray[np.int64]:
    """The voxels that a box needs on each side to turn in the axial plane."""
    diagonal = np.hypot(*(size * spacing)[1:])
    return np.append(0, np.ceil((diagonal / spacing - size)[1:] / 2)).astype(np.int64)
