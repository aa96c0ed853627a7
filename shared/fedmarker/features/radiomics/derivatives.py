"""The Laplacian of Gaussian and the gradient's magnitude, as ITK computes them."""

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.resampling import Resampled
from fedmarker.imaging.masks import Box

_LEAST_LOG_VOXELS = 4


def laplacian_of_gaussian(crop: Resampled, box: Box, sigma_mm: float) -> np.ndarray:
    _require_room(crop, sigma_mm)
    laplacian = sitk.LaplacianRecursiveGaussian(_as_itk(crop), sigma_mm, True)
    return sitk.GetArrayFromImage(laplacian)[box]


def gradient_magnitude(crop: Resampled, box: Box) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.GradientMagnitude(_as_itk(crop)))[box]


def _as_itk(crop: Resampled) -> sitk.Image:
    image = sitk.GetImageFromArray(crop.image)
    image.SetSpacing(crop.spacing[::-1].tolist())
    return image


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
