"""One patient's scan and ROI, read and checked."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.mask_formats import find_mask, read_drawing
from fedmarker.imaging.masks import Box, place_on_scan
from fedmarker.imaging.planes import without_shear
from fedmarker.imaging.volumes import is_volume_file, read_volume


@dataclass(frozen=True)
class Case:
    image: sitk.Image
    """The whole scan, on a square grid, in the file's pixel type or, from DICOM, as float32.

    Voxels may be NaN: check the part that you use.
    """
    roi: np.ndarray
    """True inside the ROI, over `box`."""
    box: Box
    """The ROI's bounding box in the scan's array: z, y, x."""

    def mask(self, reach: Box = ()) -> sitk.Image:
        """The ROI as ones among zeros, on the scan's grid: all of it, or up to `reach`'s end."""
        kept = tuple(slice(side.stop) for side in reach)
        voxels = np.zeros(sitk.GetArrayViewFromImage(self.image)[kept].shape, np.uint8)
        voxels[self.box] = self.roi
        mask = sitk.GetImageFromArray(voxels)
        mask.SetOrigin(self.image.GetOrigin())
        mask.SetSpacing(self.image.GetSpacing())
        mask.SetDirection(self.image.GetDirection())
        return mask


def read_case(files: CaseFiles) -> Case:
    """Raises CaseError, with the cause and the fix, when the files cannot be used."""
    scans = files.image_files()
    drawing = read_drawing(find_mask(files.mask, files.mask_files()), files.roi)
    if is_volume_file(files.image):
        image = without_shear(files.image, read_volume(files.image), drawing)
    else:
        from fedmarker.imaging.dicom.series import read_series

        image = read_series(files.image, scans, drawing)
    return Case(image, *place_on_scan(drawing.on(image), image, files.mask))
