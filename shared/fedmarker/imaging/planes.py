"""Parallel planes at their true places, as one volume on a square and even grid."""

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage

from fedmarker.errors import CaseError

_SAME_GAP = 0.05
"""As a share of the gap. Headers round positions, so gaps differ a little."""
_IN_PLACE = 0.05
"""As a share of a voxel. A plane this near to its place on the grid is not resampled."""


def regular_volume(
    planes: np.ndarray, places: np.ndarray, axes: np.ndarray, pixel_mm: np.ndarray, roi: np.ndarray
) -> sitk.Image:
    """The planes that the ROI lies on keep their height. Others are interpolated where needed.

    `places` has each plane's first pixel and `roi` the ROI's points, both in millimetres along the
    columns of `axes`. Planes ascend along the last of those, and `pixel_mm` is along the first two.
    """
    heights = places[:, 2]
    low, high = (int(np.abs(heights - h).argmin()) for h in (roi[:, 2].min(), roi[:, 2].max()))
    step = _step_at(heights, low, high)
    anchor = (low + high) // 2
    even = np.linspace(heights[0], heights[-1], len(heights))
    if np.abs(heights - even).max() <= _IN_PLACE * step:
        grid, step = even, even[1] - even[0]
    else:
        first, last = (heights[[0, -1]] - heights[anchor]) / step + [-_IN_PLACE, _IN_PLACE]
        if last - first > 20 * len(heights):
            raise CaseError("slice_gap", "Most of the scan's slices are missing. Export it again.")
        grid = heights[anchor] + step * np.arange(np.ceil(first), np.floor(last) + 1)

    # A tilted gantry moves each plane along itself.
    shifts = (places[:, :2] - places[anchor, :2]) / pixel_mm
    if np.abs(shifts).max() > _IN_PLACE:
        for plane, shift in zip(planes, shifts, strict=True):
            plane[:] = ndimage.shift(plane, shift[::-1], order=1, mode="nearest")
    if grid is not even:
        planes = _interpolate(planes, np.interp(grid, heights, np.arange(len(heights))))

    volume = sitk.GetImageFromArray(planes, isVector=False)
    volume.SetSpacing([*pixel_mm.tolist(), float(step)])
    volume.SetDirection(axes.ravel().tolist())
    volume.SetOrigin((axes @ np.append(places[anchor, :2], grid[0])).tolist())
    return volume


def _step_at(heights: np.ndarray, low: int, high: int) -> float:
    """The gap between the ROI's planes, and to the next one on each side."""
    start = max(low - 1, 0)
    gaps = np.diff(heights[start : high + 2])
    if gaps.max() - gaps.min() > max(_SAME_GAP * gaps.min(), 0.101):
        widest = start + int(gaps.argmax())
        raise CaseError(
            "slice_gap",
            f"At the ROI the slices are {gaps.min():.3g} mm apart, but there is none between "
            f"{heights[widest]:.1f} and {heights[widest + 1]:.1f} mm. Export the series again.",
        )
    return float(gaps.mean())


def _interpolate(planes: np.ndarray, indices: np.ndarray) -> np.ndarray:
    result = np.empty((len(indices), *planes.shape[1:]), planes.dtype)
    for plane, index in zip(result, indices, strict=True):
        if abs(index - round(index)) <= _IN_PLACE:
            plane[:] = planes[round(index)]
        else:
            below, share = int(index), index % 1
            mixed = (1 - share) * planes[below] + share * planes[below + 1]
            plane[:] = np.rint(mixed) if planes.dtype.kind in "iu" else mixed
    return result
