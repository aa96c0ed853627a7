"""A small picture of an ROI's largest axial cross-section, outlined on its scan."""

import io

import numpy as np
import SimpleITK as sitk  # noqa: N813
from PIL import Image
from scipy.ndimage import binary_dilation, map_coordinates

from fedmarker.imaging.masks import to_indices
from fedmarker.imaging.reading import Case

PIXELS = 144
_FIELD = 1.8
"""The picture's width, as a multiple of the cross-section's."""
_LEAST_FIELD_MM = 40.0
_OUTLINE = (255, 200, 0)


def draw_overlay(case: Case) -> bytes:
    """A JPEG with the front at the top and the patient's left on the right, whatever the axes."""
    indices = to_indices(_axial_plane(case), case.image)[..., ::-1].transpose(2, 0, 1)
    scan = sitk.GetArrayViewFromImage(case.image)
    # Half a voxel beyond the outermost centres is still the scan.
    last = np.reshape(scan.shape, (3, 1, 1)) - 1
    values = map_coordinates(scan, indices, np.float32, order=1, mode="nearest")
    shown = np.isfinite(values) & (np.abs(indices - last / 2) <= last / 2 + 0.5).all(axis=0)
    corner = np.reshape([side.start for side in case.box], (3, 1, 1))
    inside = map_coordinates(case.roi, indices - corner, order=0, mode="grid-constant")

    low, high = np.percentile(values[shown], [1, 99]) if shown.any() else (0, 0)
    grey = np.where(shown, np.interp(values, [low, high + 1e-6], [0, 255]), 0).astype(np.uint8)
    picture = np.stack([grey] * 3, axis=-1)
    picture[binary_dilation(inside, np.ones((3, 3), bool)) & ~inside] = _OUTLINE
    Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", subsampling=0, optimize=True)
    return jpeg.getvalue()


def _axial_plane(case: Case) -> np.ndarray:
    """Each pixel's place in LPS millimetres."""
    direction = np.reshape(case.image.GetDirection(), (3, 3))
    axes = direction * case.image.GetSpacing()
    along = 2 - int(np.abs(direction[2]).argmax())
    largest = int(case.roi.sum(axis=tuple({0, 1, 2} - {along})).argmax())
    voxels = np.insert(np.argwhere(case.roi.take(largest, along)), along, largest, axis=1)
    points = (voxels + [side.start for side in case.box])[:, ::-1] @ axes.T + case.image.GetOrigin()
    field = max(_FIELD * np.ptp(points[:, :2], axis=0).max(), _LEAST_FIELD_MM)
    y, x = np.meshgrid(*[np.linspace(-field / 2, field / 2, PIXELS)] * 2, indexing="ij")
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(centre + np.stack([x, y, np.zeros_like(x)], axis=-1))
