"""The Laplacian of Gaussian and the gradient's magnitude, as ITK computes them."""

import math

import numpy as np

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.gaussian import gaussian_pass
from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.resampling import Resampled
from fedmarker.imaging.masks import Box

_LEAST_LOG_VOXELS = 4


def laplacian_of_gaussian(crop: Resampled, box: Box, sigma_mm: float) -> np.ndarray:
    _require_room(crop, sigma_mm)
    image = crop.image.astype(np.result_type(crop.image, np.float32), copy=False)
    total = np.zeros(crop.image[box].shape, np.float32)
    for axes in ((2, 1, 0), (1, 2, 0), (0, 2, 1)):
        term = image
        for axis in axes:
            step_mm = float(crop.spacing[axis])
            term = gaussian_pass(term, axis, box[axis], sigma_mm, step_mm, second=axis == axes[0])
        per_mm2 = 1 / crop.spacing[axes[0]] ** 2
        total += term if per_mm2 == 1 else term * np.float64(per_mm2)
    return total


def gradient_magnitude(crop: Resampled, box: Box) -> np.ndarray:
    """By central differences. The crop's outermost voxels are repeated."""
    margined = np.pad(crop.image, 1, "edge")[tuple(slice(s.start, s.stop + 2) for s in box)]
    return _gradient(margined.astype(np.float64, order="C"), 0.5 / crop.spacing)


@kernel
def _gradient(margined: np.ndarray, weights: np.ndarray) -> np.ndarray:
    depth, height, width = margined.shape
    result = np.empty((depth - 2, height - 2, width - 2), np.float32)
    wz, wy, wx = weights[0], weights[1], weights[2]
    for z in range(depth - 2):
        for y in range(height - 2):
            for x in range(width - 2):
                dx = wx * margined[z + 1, y + 1, x + 2] - wx * margined[z + 1, y + 1, x]
                dy = wy * margined[z + 1, y + 2, x + 1] - wy * margined[z + 1, y, x + 1]
                dz = wz * margined[z + 2, y + 1, x + 1] - wz * margined[z, y + 1, x + 1]
                result[z, y, x] = math.sqrt(dx * dx + dy * dy + dz * dz)
    return result


def _require_room(crop: Resampled, sigma_mm: float) -> None:
    """PyRadiomics leaves such features out, but a table needs the same columns for each case."""
    needed = np.maximum(np.ceil(sigma_mm / crop.spacing) + 1, _LEAST_LOG_VOXELS)
    if (crop.image.shape < needed).any():
        has, needs = (" x ".join(f"{n:.0f}" for n in s[::-1]) for s in (crop.image.shape, needed))
        raise CaseError(
            "scan_too_small",
            f"The ROI and its margin span {has} voxels, and the LoG filter of {sigma_mm:g} mm "
            f"needs {needs}. Give a scan with more around the ROI, or features without this "
            "filter, such as the set `wavelet`.",
        )
