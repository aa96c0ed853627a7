"""From a file's labels to one binary ROI on the scan's grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.grids import Grid
from fedmarker.imaging.voxels import Voxels

Box = tuple[slice, ...]
"""Index ranges in array order: z, y, x."""

MAX_LABELS = 255
"""A mask with more distinct values than this is taken to be an image."""
_SLACK = 1e-3


class NoVoxelError(CaseError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            "roi_too_small",
            f"The ROI of {path} covers no voxel of the scan. Draw it on the scan's own grid.",
        )


class OutsideError(CaseError):
    def __init__(self, path: Path, roi: np.ndarray, scan: Grid) -> None:
        super().__init__(
            "mask_outside_scan",
            f"The ROI of {path} spans {_extent(roi)}, but the scan spans "
            f"{_extent(scan.corners())}. Check that the mask was drawn on this scan and was saved "
            "with its geometry.",
        )


def bounding_box(voxels: np.ndarray) -> Box | None:
    """The smallest box that holds every voxel that is not zero."""
    box: list[slice] = []
    for axis in range(voxels.ndim):
        others = tuple(other for other in range(voxels.ndim) if other != axis)
        hit = np.flatnonzero(voxels[tuple(box)].any(axis=others))
        if not hit.size:
            return None
        box.append(slice(int(hit[0]), int(hit[-1]) + 1))
    return tuple(box)


def select_roi(labels: Voxels, roi: str | None, path: Path) -> sitk.Image:
    """The chosen label as ones among zeros, cropped to its bounding box."""
    box = bounding_box(labels.array)
    if box is None:
        raise CaseError("empty_mask", f"The mask {path} is empty. Export the segmentation again.")
    drawn = labels.array[box]
    chosen = drawn == _choose_label(drawn[drawn != 0], roi, path)
    return binary_part(chosen, np.array([part.start for part in box[::-1]]), labels.frame, path)


def binary_part(voxels: np.ndarray, start: np.ndarray, grid: sitk.Image, path: Path) -> sitk.Image:
    """True voxels as ones, cropped to them. `start` is the array's x, y, z index on `grid`."""
    box = bounding_box(voxels)
    if box is None:
        raise NoVoxelError(path)
    mask = sitk.GetImageFromArray(voxels[box].astype(np.uint8), isVector=False)
    corner = start + [part.start for part in box[::-1]]
    mask.SetOrigin(grid.TransformContinuousIndexToPhysicalPoint(corner.astype(float).tolist()))
    mask.SetSpacing(grid.GetSpacing())
    mask.SetDirection(grid.GetDirection())
    return mask


def to_indices(points: np.ndarray, grid: sitk.Image) -> np.ndarray:
    """From millimetres to continuous x, y, z indices."""
    return Grid.of(grid).indices(points)


def _choose_label(foreground: np.ndarray, roi: str | None, path: Path) -> np.generic:
    values = foreground[:1] if (foreground == foreground[0]).all() else np.unique(foreground)
    if not np.isfinite(values).all():
        raise CaseError(
            "non_finite_voxels",
            f"The mask {path} holds NaN or infinite values. Save it with 0 as the background.",
        )
    if len(values) > 1 and (
        values[0] < 0
        or (values % 1).any()
        or len(values) > MAX_LABELS
        or (roi is None and len(values) > max(8, len(foreground) / 10))
    ):
        raise CaseError(
            "mask_is_image",
            f"The mask {path} holds {len(values)} values from {values[0]:g} to {values[-1]:g}, so "
            "it looks like an image or a probability map. Give the segmentation: 0 outside the "
            "ROI and one value inside.",
        )
    labels: dict[str, np.generic] = {f"{value:.10g}": value for value in values}
    if roi is None and len(labels) == 1:
        return next(iter(labels.values()))
    if roi is None:
        raise CaseError(
            "several_labels",
            f"The mask {path} holds the labels {', '.join(labels)}. Choose one with `roi`.",
        )
    label = labels.get(roi.strip().removesuffix(".0"))
    if label is None:
        raise CaseError(
            "roi_not_found",
            f"The mask {path} has no label {roi!r}. Set `roi` to one of: {', '.join(labels)}.",
        )
    return label


def voxel_points(roi: sitk.Image) -> np.ndarray:
    """The centres of the first and last voxel of each of the ROI's rows, in millimetres."""
    drawn = sitk.GetArrayViewFromImage(roi)
    z, y = np.nonzero(drawn.any(axis=2))
    ends = (drawn.argmax(axis=2)[z, y], drawn.shape[2] - 1 - drawn[..., ::-1].argmax(axis=2)[z, y])
    return Grid.of(roi).points(np.concatenate([np.column_stack([x, y, z]) for x in ends]))


def require_inside(parts: Sequence[sitk.Image], scan: sitk.Image | Voxels, path: Path) -> None:
    """Voxel centres decide, so a coarser mask of an ROI that touches the scan's edge still fits."""
    grid = Voxels.of(scan).grid()
    indices = grid.indices(np.concatenate([voxel_points(part) for part in parts]))
    if not ((indices >= -0.5 - _SLACK) & (indices <= grid.size - 0.5 + _SLACK)).all():
        raise OutsideError(path, np.concatenate([Grid.of(part).corners() for part in parts]), grid)


def place_on_scan(roi: sitk.Image, scan: sitk.Image | Voxels, path: Path) -> tuple[np.ndarray, Box]:
    """Map a cropped ROI onto the scan's grid in physical space. Returns it with its box there."""
    scan = Voxels.of(scan)
    size, reach = scan.grid().size, to_indices(Grid.of(roi).corners(), scan.frame)
    if not ((reach >= -0.5) & (reach <= size - 0.5)).all():
        require_inside([roi], scan, path)
    start = np.maximum(np.floor(reach.min(axis=0)), 0).astype(int)
    stop = np.minimum(np.ceil(reach.max(axis=0)) + 1, size).astype(int)
    itk = resampler(scan.frame, start, stop - start, np.array(scan.frame.GetSpacing()))
    placed = sitk.GetArrayFromImage(itk.Execute(roi)).astype(bool)
    inner = bounding_box(placed)
    if inner is None:
        raise NoVoxelError(path)
    offsets = start[::-1].tolist()
    box = tuple(slice(s.start + at, s.stop + at) for s, at in zip(inner, offsets, strict=True))
    return placed[inner], box


def resampler(
    scan: sitk.Image, origin: np.ndarray, size: np.ndarray, spacing: np.ndarray
) -> sitk.ResampleImageFilter:
    """Nearest neighbours, on one thread, onto a grid that is parallel to the scan's.

    Axes are x, y, z, and `origin` is an index into the scan.
    """
    itk = sitk.ResampleImageFilter()
    itk.SetNumberOfThreads(1)
    itk.SetNumberOfWorkUnits(1)
    itk.SetInterpolator(sitk.sitkNearestNeighbor)
    itk.SetSize(size.tolist())
    itk.SetOutputSpacing(spacing.tolist())
    itk.SetOutputDirection(scan.GetDirection())
    itk.SetOutputOrigin(scan.TransformContinuousIndexToPhysicalPoint(origin.astype(float).tolist()))
    return itk


def _extent(points: np.ndarray) -> str:
    spans = zip("xyz", points.min(axis=0), points.max(axis=0), strict=True)
    return ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in spans) + " mm"
