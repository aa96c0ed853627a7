"""What a CT scanner and its protocol do to tissue: the site effects."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from fedmarker_simulation.phantoms.tumour import LAYER_MM, Tumour


@dataclass(frozen=True, kw_only=True)
class Scanner:
    pixel_mm: float
    slice_mm: float
    """A multiple of LAYER_MM."""
    kernel_mm: float
    """The SD of the reconstruction kernel's blur within a slice. A sharp kernel has a small one."""
    noise_hu: float
    """The SD of the noise in the finished image."""
    offset_hu: float

    def scan(self, tumour: Tumour, rng: np.random.Generator) -> tuple[sitk.Image, sitk.Image]:
        """The CT, in whole HU, and the tumour's mask on the same grid."""
        tissue = self._reconstruct(self._slices(tumour.hu))
        noise = self._reconstruct(rng.standard_normal(tissue.shape))
        hu = tissue + self.noise_hu * noise / noise.std() + self.offset_hu
        mask = self._slices(tumour.inside.astype(np.float64)) >= 0.5
        return self._image(np.rint(hu).astype(np.int16)), self._image(mask.astype(np.uint8))

    def _slices(self, layers: NDArray[np.float64]) -> NDArray[np.float64]:
        per_slice = round(self.slice_mm / LAYER_MM)
        whole = layers[: len(layers) - len(layers) % per_slice]
        return np.asarray(whole.reshape(-1, per_slice, *layers.shape[1:]).mean(axis=1))

    def _reconstruct(self, slices: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(gaussian_filter(slices, self.kernel_mm / self.pixel_mm, axes=(1, 2)))

    def _image(self, voxels: NDArray[np.integer]) -> sitk.Image:
        image = sitk.GetImageFromArray(voxels)
        image.SetSpacing((self.pixel_mm, self.pixel_mm, self.slice_mm))
        return image


SCANNERS = {
    "north": Scanner(pixel_mm=0.75, slice_mm=1.5, kernel_mm=0.6, noise_hu=12, offset_hu=0),
    "east": Scanner(pixel_mm=0.7, slice_mm=1.0, kernel_mm=0.35, noise_hu=22, offset_hu=8),
    "south": Scanner(pixel_mm=0.9, slice_mm=3.0, kernel_mm=0.9, noise_hu=8, offset_hu=-6),
    "west": Scanner(pixel_mm=0.8, slice_mm=2.5, kernel_mm=0.45, noise_hu=16, offset_hu=12),
    "harbour": Scanner(pixel_mm=0.85, slice_mm=2.0, kernel_mm=0.7, noise_hu=14, offset_hu=-3),
}
"""Each synthetic hospital's scanner, by the hospital's name."""
