"""A lobulated tumour in enhanced liver, as it is before any scanner sees it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

FIELD_MM = 48.0
"""The side of the cube of tissue."""
LAYER_MM = 0.5
"""The tissue's sampling along the body's axis. A scanner's slices are whole numbers of layers."""


@dataclass(frozen=True)
class Tumour:
    """Arrays are indexed (layer, row, column)."""

    hu: NDArray[np.float64]
    inside: NDArray[np.bool_]


def grow_tumour(rng: np.random.Generator, *, heterogeneity: float, pixel_mm: float) -> Tumour:
    """`heterogeneity`, in SD, makes the texture stronger and coarser. It changes nothing else."""
    spacing_mm = np.array([LAYER_MM, pixel_mm, pixel_mm])
    shape = np.round(FIELD_MM / spacing_mm).astype(int)

    def smooth_noise(scale_mm: float) -> NDArray[np.float64]:
        field = gaussian_filter(rng.standard_normal(shape), scale_mm / spacing_mm, mode="wrap")
        return np.asarray((field - field.mean()) / field.std())

    radius_mm = np.clip(rng.lognormal(np.log(11.0), 0.22), 7.0, 15.0)
    semi_axes_mm = radius_mm * rng.uniform(0.85, 1.15, size=3)
    z, y, x = (
        (index - (count - 1) / 2) * step / semi_axis
        for index, count, step, semi_axis in zip(
            np.indices(tuple(shape), sparse=True), shape, spacing_mm, semi_axes_mm, strict=True
        )
    )
    inside = np.sqrt(z**2 + y**2 + x**2) < 1 + 0.1 * np.tanh(smooth_noise(3.0))

    contrast_hu = 15.0 * np.exp(0.2 * heterogeneity)
    grain_mm = 1.5 * np.exp(0.15 * heterogeneity)
    tumour_hu = rng.normal(65.0, 10.0) + contrast_hu * smooth_noise(grain_mm)
    return Tumour(hu=np.where(inside, tumour_hu, rng.normal(105.0, 10.0)), inside=inside)
