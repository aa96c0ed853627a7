"""Resample onto a grid that follows the patient's axes."""

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray

from fedmarker.imaging.grids import Grid

_SPLINE_REACH = 12
"""In voxels. One that lies farther away has a weight under 1e-6."""


def upright(
    image: sitk.Image,
    origin: np.ndarray,
    spacing: np.ndarray,
    size: np.ndarray,
    outside: float,
    *,
    spline: bool = False,
) -> NDArray[np.float32]:
    """The grid is given as x, y, z, and the array is z, y, x. Linear, or by cubic spline."""
    itk = sitk.ResampleImageFilter()
    itk.SetNumberOfThreads(1)
    itk.SetNumberOfWorkUnits(1)
    itk.SetSize(size.tolist())
    itk.SetOutputSpacing(spacing.tolist())
    itk.SetOutputOrigin(origin.tolist())
    itk.SetOutputPixelType(sitk.sitkFloat32)
    itk.SetDefaultPixelValue(outside)
    if spline:
        itk.SetInterpolator(sitk.sitkBSpline)
        image = _part_near(image, Grid(size, np.diag(spacing), origin))
    values: NDArray[np.float32] = sitk.GetArrayFromImage(itk.Execute(image))
    return values


def _part_near(image: sitk.Image, target: Grid) -> sitk.Image:
    """ITK fits the spline to all that it is given."""
    grid = Grid.of(image)
    reach = grid.indices(target.corners())
    start = np.clip(reach.min(axis=0) - _SPLINE_REACH, 0, grid.size - 1).astype(int)
    stop = np.clip(reach.max(axis=0) + _SPLINE_REACH + 1, start + 1, grid.size).astype(int)
    part: sitk.Image = image[tuple(map(slice, start.tolist(), stop.tolist()))]
    return part
