"""Resample the surroundings of an ROI onto PyRadiomics' grid, with the values that ITK gives.

The new axes are parallel to the old, so the cubic B-spline separates into three 1D passes over a
crop, where ITK prefilters the whole scan and sums 64 terms for each voxel.
"""

import math
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.spline import interpolate_first_axis, lands_on_whole_number
from fedmarker.features.sets import Settings
from fedmarker.imaging.masks import Box, resampler
from fedmarker.imaging.reading import Case

MAX_BOX_VOXELS = 2**27
"""The ROI's box after resampling: a cube of 512 mm."""
SPLINE_REACH = 26
"""Voxels over which the prefilter's response falls to 1e-15."""
_OUTSIDE = 255


class Resampled(NamedTuple):
    """Axes are z, y, x."""

    image: np.ndarray
    mask: np.ndarray
    spacing: np.ndarray


def resample(case: Case, settings: Settings) -> Resampled:
    scan, frame = case.voxels.array, case.voxels.frame
    old = np.array(frame.GetSpacing()[::-1])
    wanted = np.array(settings.spacing_mm[::-1])
    kept = (wanted == 0) | (np.array(case.roi.shape) == 1)  # one slice stays one slice
    new = np.where(kept, old, wanted)
    pad = max(scan.shape) if settings.pad is None else settings.pad
    start, stop = np.array([(side.start, side.stop) for side in case.box]).T
    _require_bounded((stop - start) * old / new, settings.pad or 0)
    if np.allclose(old, new):
        window = _window(start - pad, stop + pad)
        mask = _mask_over(case, window, scan[window].shape)
        return Resampled(require_finite(scan[window]).copy(), mask, old)

    # The new grid shares its outer corner with the whole scan, whatever part of it is computed.
    ratio = old / new
    first = np.maximum(np.floor((start - 0.5) * ratio - pad), 0)
    last = np.minimum(np.ceil((stop - 0.5) * ratio + pad), np.ceil(scan.shape * ratio) - 1)
    size = (last - first + 1).astype(int)
    origin = 0.5 * (new - old) / old + first / ratio

    # New voxels often lie exactly between two old ones; only ITK breaks such ties as ITK does.
    itk = resampler(frame, origin[::-1], size[::-1], new[::-1])
    itk.SetDefaultPixelValue(_OUTSIDE)
    labels = sitk.GetArrayFromImage(
        itk.Execute(case.mask(_window(origin, origin + size / ratio + 2)))
    )
    outside = labels == _OUTSIDE

    window = _window(origin - SPLINE_REACH, origin + size / ratio + SPLINE_REACH)
    nearby = require_finite(scan[window])

    def through_itk() -> Resampled:
        itk.SetInterpolator(getattr(sitk, settings.interpolator))
        itk.SetDefaultPixelValue(0)
        return Resampled(sitk.GetArrayFromImage(itk.Execute(case.image)), labels == 1, new)

    if settings.interpolator != "sitkBSpline":
        return through_itk()
    values = np.array(nearby, np.float64, order="C")
    for axis in range(3):
        positions = origin[axis] - window[axis].start + np.arange(size[axis]) / ratio[axis]
        values = interpolate_first_axis(values, positions)

    if lands_on_whole_number(values, outside):
        # Truncation and binning then hang on the last bit, which only ITK's own sums reproduce.
        # But ITK reads beyond its buffer on an axis of two voxels, and cannot skip distant NaNs.
        if 2 not in scan.shape and (scan.dtype.kind != "f" or np.isfinite(scan).all()):
            return through_itk()
        values = values.round(8)
    values[outside] = 0
    if scan.dtype.kind != "f":  # ITK clamps to the pixel type, then truncates towards zero
        values.clip(np.iinfo(scan.dtype).min, np.iinfo(scan.dtype).max, out=values)
    return Resampled(values.astype(scan.dtype, copy=False), labels == 1, new)


def _mask_over(case: Case, window: Box, shape: tuple[int, ...]) -> np.ndarray:
    corner = np.array([side.start - w.start for side, w in zip(case.box, window, strict=True)])
    mask = np.zeros(shape, bool)
    mask[_window(corner, corner + case.roi.shape)] = case.roi
    return mask


def _window(start: np.ndarray, stop: np.ndarray) -> Box:
    return tuple(
        slice(max(math.floor(low), 0), math.ceil(high))
        for low, high in zip(start, stop, strict=True)
    )


def _require_bounded(size: np.ndarray, pad: int) -> None:
    if (size + 2 * pad).prod() > MAX_BOX_VOXELS:
        raise CaseError(
            "roi_too_large",
            f"Resampled, the ROI's box would have {' x '.join(f'{n:.0f}' for n in size[::-1])} "
            f"voxels, above the limit of {MAX_BOX_VOXELS:,}. Check that the spacing is in "
            "millimetres and that the mask is 0 outside the ROI.",
        )


def require_finite(voxels: np.ndarray) -> np.ndarray:
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        raise CaseError(
            "non_finite_voxels",
            f"The scan has {np.count_nonzero(~np.isfinite(voxels))} NaN or infinite voxel(s) in or "
            "near the ROI. Export the original scan, without masking.",
        )
    return voxels
