"""Parallel planes at their true places, as one volume on a square and even grid."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.grids import Grid, Planes, is_square, square_axes
from fedmarker.imaging.volumes import check_size

_IN_PLACE = 0.05
"""As a share of a voxel. A plane this near to its place on the grid is not resampled."""
_ROUNDING_MM = 0.101
"""Some scanners write positions to one decimal."""


def without_shear(path: Path, volume: sitk.Image, drawing: Drawing) -> sitk.Image:
    """A volume file that keeps a gantry's tilt, as a square volume. Others are left as they are."""
    grid = Grid.of(volume)
    if is_square(grid.steps):
        return volume
    orders = [
        order for order in ([0, 1, 2], [0, 2, 1], [1, 2, 0]) if is_square(grid.steps[:, order[:2]])
    ]
    if not orders:
        raise CaseError(
            "sheared_grid",
            f"No two axes of {path} are square to each other, which no scanner gives. Resample the "
            "image and the mask to a square grid.",
        )
    # The scanner's slices follow each other along the table, whatever the file's order of axes.
    order = max(orders, key=lambda order: abs(volume.GetDirection()[6 + order[2]]))
    across, down, onward = grid.steps[:, order].T
    axes = square_axes(across, down)
    axes[:, 2] *= np.sign(axes[:, 2] @ onward)
    places = (grid.origin + np.arange(grid.size[order[2]])[:, None] * onward) @ axes
    planes = Planes(axes, np.linalg.norm([across, down], axis=1), grid.size[order[:2]], places)
    _require_true_geometry(path, planes, _as_itk_reads_nifti(grid), drawing.grid)
    voxels = sitk.GetArrayViewFromImage(volume).T.transpose(order).T.copy()
    return regular_volume(path, voxels, planes, drawing)


def regular_volume(path: Path, voxels: np.ndarray, planes: Planes, drawing: Drawing) -> sitk.Image:
    """The planes that the ROI lies on keep their height. Others are interpolated where needed."""
    _require_true_geometry(path, planes, planes.stacked_blindly(), drawing.grid)
    heights, roi = planes.places[:, 2], drawing.points() @ planes.axes[:, 2]
    low, high = (int(np.abs(heights - end).argmin()) for end in (roi.min(), roi.max()))
    step = _step_at(path, heights, low, high)
    anchor = (low + high) // 2

    # A tilted gantry moves each plane along itself.
    shifts = (planes.places[:, :2] - planes.places[anchor, :2]) / planes.pixel_mm
    if (np.abs(shifts) > _tolerance(planes.pixel_mm.min()) / planes.pixel_mm).any():
        for plane, shift in zip(voxels, shifts, strict=True):
            _store(plane, _shifted(_shifted(plane, shift[1]).T, shift[0]).T)

    grid, even_step = np.linspace(heights[0], heights[-1], len(heights), retstep=True)
    if np.abs(heights - grid).max() <= _tolerance(step):
        step = float(even_step)
    else:
        first, last = (heights[[0, -1]] - heights[anchor]) / step + [-_IN_PLACE, _IN_PLACE]
        if last - first > 20 * len(heights):
            raise CaseError("slice_gap", f"Most slices of {path} are missing. Export it again.")
        grid = heights[anchor] + step * np.arange(np.ceil(first), np.floor(last) + 1)
        check_size(path, (*planes.size.tolist(), len(grid)))
        voxels = _interpolated(voxels, heights, grid, _tolerance(step))

    volume = sitk.GetImageFromArray(voxels, isVector=False)
    volume.SetSpacing([*planes.pixel_mm.tolist(), step])
    volume.SetDirection(planes.axes.ravel().tolist())
    volume.SetOrigin((planes.axes @ np.append(planes.places[anchor, :2], grid[0])).tolist())
    return volume


def _as_itk_reads_nifti(grid: Grid) -> Planes:
    """With the square axes that are nearest to the sheared ones."""
    spacing = np.linalg.norm(grid.steps, axis=0)
    left, _, right = np.linalg.svd(grid.steps)
    axes = left @ right
    places = grid.origin @ axes + np.outer(np.arange(grid.size[2]), [0, 0, spacing[2]])
    return Planes(axes, spacing[:2], grid.size[:2], places)


def _require_true_geometry(path: Path, true: Planes, misread: Planes, mask: Grid | None) -> None:
    if mask is not None and misread.form(mask) and not true.form(mask):
        raise CaseError(
            "mask_geometry_lost",
            f"The slices of {path} are tilted or unevenly apart, but the mask is on the even, "
            "square grid of a program that ignored this, so it would lie in the wrong place. Save "
            "it as RTSTRUCT or SEG, or resample the scan to a square, even grid and draw on that.",
        )


def _tolerance(step: float) -> float:
    """In millimetres, how far rounding may have moved a plane or a pixel."""
    return max(_IN_PLACE * step, min(_ROUNDING_MM, step / 4))


def _step_at(path: Path, heights: np.ndarray, low: int, high: int) -> float:
    """The gap between the ROI's planes, and to the next one on each side."""
    start = max(low - 1, 0)
    gaps = np.diff(heights[start : high + 2])
    if not gaps.size:
        raise CaseError("not_a_volume", f"{path} has one slice. Export the whole scan.")
    if gaps.max() - gaps.min() > _tolerance(gaps.min()):
        widest = start + int(gaps.argmax())
        raise CaseError(
            "slice_gap",
            f"At the ROI the slices of {path} are {gaps.min():.3g} mm apart, but there is none "
            f"between {heights[widest]:.1f} and {heights[widest + 1]:.1f} mm. Export the series "
            "again, complete and in one slice spacing.",
        )
    return float(gaps.mean())


def _shifted(plane: np.ndarray, rows: float) -> np.ndarray:
    """By cubic convolution, which blurs texture less than a linear mean. Edges repeat."""
    whole, t = divmod(-round(float(np.clip(rows, -len(plane), len(plane))), 3), 1)
    source = np.arange(len(plane)) + int(whole)
    if not t:
        return plane.take(source, axis=0, mode="clip")
    weights = [
        -t * (1 - t) ** 2,
        (3 * t - 5) * t * t + 2,
        ((4 - 3 * t) * t + 1) * t,
        (t - 1) * t * t,
    ]
    taps = [plane.take(source + offset, axis=0, mode="clip") for offset in range(-1, 3)]
    return np.tensordot(weights, taps, axes=1) / 2


def _interpolated(
    voxels: np.ndarray, heights: np.ndarray, grid: np.ndarray, tolerance: float
) -> np.ndarray:
    result = np.empty((len(grid), *voxels.shape[1:]), voxels.dtype)
    indices = np.interp(grid, heights, np.arange(len(heights)))
    for plane, height, index in zip(result, grid, indices, strict=True):
        below, share = int(index), index % 1
        if not share or abs(height - heights[round(index)]) <= tolerance:
            plane[:] = voxels[round(index)]
        else:
            _store(plane, (1 - share) * voxels[below] + share * voxels[below + 1])
    return result


def _store(plane: np.ndarray, values: np.ndarray) -> None:
    if plane.dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(plane.dtype).min, np.iinfo(plane.dtype).max)
    plane[:] = values
