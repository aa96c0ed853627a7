"""A whole scan as one small cube, along the patient's axes."""

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from scipy import ndimage

from fedmarker.imaging.crop import Window
from fedmarker.imaging.upright import upright
from fedmarker.imaging.voxels import Voxels


def resize_scan(scan: Voxels, size: int, window: Window) -> NDArray[np.float32]:
    """z x y x x, in the scan's units. Each axis is stretched to fill the cube.

    Values are held to the window first, so that neither padding nor metal bleeds into its
    neighbours. NaN counts as the window's floor.
    """
    deep, down, across = (_resizing(length, size) for length in scan.array.shape)
    planes = np.empty((len(scan.array), size, size), np.float32)
    for index, plane in enumerate(scan.array):
        held = np.fmin(np.fmax(plane, window.floor, dtype=np.float32), window.floor + window.width)
        planes[index] = down @ held @ across.T
    cube = sitk.GetImageFromArray(np.tensordot(deep, planes, 1), isVector=False)

    grid = scan.grid()
    shrinkage = grid.size / size
    cube.SetOrigin(grid.points((shrinkage - 1) / 2).tolist())
    cube.SetSpacing((shrinkage * scan.frame.GetSpacing()).tolist())
    cube.SetDirection(scan.frame.GetDirection())
    spacing = np.ptp(grid.corners(), axis=0) / size
    origin = grid.corners().min(axis=0) + spacing / 2
    return upright(cube, origin, spacing, np.full(3, size), window.floor, spline=True)


def _resizing(length: int, size: int) -> NDArray[np.float32]:
    """Size x length: a Gaussian against aliasing, then a cubic spline.

    As a matrix it takes one product for each axis, and no copy of the scan.
    """
    weights = np.eye(length)
    if length > size:
        weights = ndimage.gaussian_filter1d(weights, (length / size - 1) / 2, axis=0)
    columns = [ndimage.zoom(w, size / length, mode="reflect", grid_mode=True) for w in weights.T]
    matrix = np.column_stack(columns)
    matrix[np.abs(matrix) < 1e-12] = 0  # products with subnormal numbers are slow
    return matrix.astype(np.float32)
