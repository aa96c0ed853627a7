"""A volume that becomes a SimpleITK image only for those who need one.

Making an image of a whole CT takes longer than computing its features.
"""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.grids import Grid


class Voxels:
    def __init__(self, array: np.ndarray, frame: sitk.Image) -> None:
        """`array` is z, y, x. `frame` has its origin, spacing and direction, but any size."""
        self.array, self.frame = array, frame
        self._image: sitk.Image | None = None

    @staticmethod
    def of(volume: "sitk.Image | Voxels") -> "Voxels":
        if isinstance(volume, Voxels):
            return volume
        voxels = Voxels(sitk.GetArrayViewFromImage(volume), volume)
        voxels._image = volume
        return voxels

    def grid(self) -> Grid:
        return replace(Grid.of(self.frame), size=np.array(self.array.shape[::-1]))

    def image(self) -> sitk.Image:
        if self._image is None:
            image = sitk.GetImageFromArray(self.array, isVector=False)
            image.SetOrigin(self.frame.GetOrigin())
            image.SetSpacing(self.frame.GetSpacing())
            image.SetDirection(self.frame.GetDirection())
            self._image, self.array = image, sitk.GetArrayViewFromImage(image)  # one copy is held
        return self._image
