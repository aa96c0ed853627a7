"""A lobulated tumour in even tissue, as it is before any scanner sees it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

LAYER_MM = 0.5
"""The tissue's sampling along the body's axis. A scanner's slices are whole numbers of layers."""


@dataclass(frozen=True)
class Tumour:
    """Arrays are indexed (layer, row, column)."""

    hu: NDArray[np.float64]
    inside: NDArray[np.bool_]

    def in_phase(self, *, tumour_hu: float, around_hu: float, texture: float = 1.0) -> "Tumour":
        """The same tumour with other mean densities, and its texture multiplied by `texture`."""
        pattern = self.hu - self.hu[self.inside].mean()
        return Tumour(np.where(self.inside, tumour_hu + texture * pattern, around_hu), self.inside)


def grow_tumour(
    rng: np.random.Generator,
    *,
    heterogeneity: float,
    pixel_mm: float,
    tumour_hu: float = 65.0,
    around_hu: float = 105.0,
    radius_mm: float = 11.0,
    field_mm: float = 48.0,
) -> Tumour:
    """`heterogeneity`, in SD, makes the texture stronger and coarser. It changes nothing else.

    The densities and the radius are typical values, by default of enhanced liver: each tumour's are
    drawn around them. `field_mm` is the side of the cube of tissue, best four radii or more.
    """
    spacing_mm = np.array([LAYER_MM, pixel_mm, pixel_mm])
    shape = np.round(field_mm / spacing_mm).astype(int)

    def smooth_noise(scale_mm: float) -> NDArray[np.float64]:
        field = gaussian_filter(rng.standard_normal(shape), scale_mm / spacing_mm, mode="wrap")
        return np.asarray((field - field.mean()) / field.std())

    drawn_mm = rng.lognormal(np.log(radius_mm), 0.22)
    own_radius_mm = np.clip(drawn_mm, radius_mm * 7 / 11, radius_mm * 15 / 11)
    semi_axes_mm = own_radius_mm * rng.uniform(0.85, 1.15, size=3)
    z, y, x = (
        (index - (count - 1) / 2) * step / semi_axis
        for index, count, step, semi_axis in zip(
            np.indices(tuple(shape), sparse=True), shape, spacing_mm, semi_axes_mm, strict=True
        )
    )
    inside = np.sqrt(z**2 + y**2 + x**2) < 1 + 0.1 * np.tanh(smooth_noise(3.0))

    contrast_hu = 15.0 * np.exp(0.2 * heterogeneity)
    grain_mm = 1.5 * np.exp(0.15 * heterogeneity)
    textured = rng.normal(tumour_hu, 10.0) + contrast_hu * smooth_noise(grain_mm)
    return Tumour(hu=np.where(inside, textured, rng.normal(around_hu, 10.0)), inside=inside)
