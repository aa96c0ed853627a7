"""A small picture of an ROI's largest axial cross-section, outlined on its scan."""

import io

import numpy as np
import SimpleITK as sitk  # noqa: N813
from PIL import Image
from scipy.ndimage import binary_dilation, map_coordinates

from fedmarker.imaging.grids import Grid
from fedmarker.imaging.reading import Case

PIXELS = 144
_FIELD = 1.8
"""The picture's width, as a multiple of the cross-section's."""
_LEAST_FIELD_MM = 40.0
_OUTLINE = (255, 60, 0)
_LEAST_REACH_HU = 200.0


def draw_overlay(case: Case) -> bytes:
    """A JPEG with the front at the top and the patient's left on the right, whatever the axes."""
    grid = Grid.of(case.image)
    indices = grid.indices(_axial_plane(case, grid))[..., ::-1].transpose(2, 0, 1)
    scan = sitk.GetArrayViewFromImage(case.image)
    # Half a voxel beyond the outermost centres is still the scan.
    last = np.reshape(scan.shape, (3, 1, 1)) - 1
    values = map_coordinates(scan, indices, np.float32, order=1, mode="nearest")
    shown = np.isfinite(values) & (np.abs(indices - last / 2) <= last / 2 + 0.5).all(axis=0)
    corner = np.reshape([side.start for side in case.box], (3, 1, 1))
    inside = map_coordinates(case.roi, indices - corner, order=0, mode="grid-constant")

    low, high = _window(scan[case.box][case.roi], values[shown])
    grey = np.where(shown, np.interp(values, [low, high + 1e-6], [0, 255]), 0).astype(np.uint8)
    picture = np.stack([grey] * 3, axis=-1)
    picture[binary_dilation(inside, np.ones((3, 3), bool)) & ~inside] = _OUTLINE
    Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", subsampling=0, optimize=True)
    return jpeg.getvalue()


def _window(roi: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The range in view, but only so far from the ROI's that air and bone do not flatten it."""
    reach = max(_LEAST_REACH_HU, 3 * roi.std())
    seen = np.percentile(shown if shown.size else roi, [1, 99])
    return np.asarray(seen.clip(roi.mean() - reach, roi.mean() + reach))


def _axial_plane(case: Case, grid: Grid) -> np.ndarray:
    """Each pixel's place in LPS millimetres."""
    along = 2 - int(np.abs(grid.steps[2] / case.image.GetSpacing()).argmax())
    largest = int(case.roi.sum(axis=tuple({0, 1, 2} - {along})).argmax())
    voxels = np.insert(np.argwhere(case.roi.take(largest, along)), along, largest, axis=1)
    points = grid.points((voxels + [side.start for side in case.box])[:, ::-1])
    field = max(_FIELD * np.ptp(points[:, :2], axis=0).max(), _LEAST_FIELD_MM)
    y, x = np.meshgrid(*[np.linspace(-field / 2, field / 2, PIXELS)] * 2, indexing="ij")
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(centre + np.stack([x, y, np.zeros_like(x)], axis=-1))
