"""One patient's scan and ROI, read and checked."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.grids import is_square
from fedmarker.imaging.mask_formats import LabelMap, find_mask, read_drawing
from fedmarker.imaging.masks import Box, place_on_scan
from fedmarker.imaging.planes import without_shear
from fedmarker.imaging.volumes import is_volume_file, read_voxels
from fedmarker.imaging.voxels import Voxels


class _ImageOnDemand:
    """A field that takes an image or Voxels, keeps it as `voxels`, and gives an image."""

    def __get__(self, case: "Case | None", _: type) -> sitk.Image:
        if case is None:
            raise AttributeError  # how a dataclass learns that there is no default
        return case.voxels.image()

    def __set__(self, case: "Case", volume: sitk.Image | Voxels) -> None:
        vars(case)["_voxels"] = Voxels.of(volume)


@dataclass(frozen=True)
class Case:
    image: _ImageOnDemand = _ImageOnDemand()
    """The whole scan, on a square grid, in the file's pixel type or, from DICOM, as float32.

    Voxels may be NaN: check the part that you use.
    """
    roi: np.ndarray  # type: ignore[misc]
    """True inside the ROI, over `box`."""
    box: Box  # type: ignore[misc]
    """The ROI's bounding box in the scan's array: z, y, x."""

    @property
    def voxels(self) -> Voxels:
        """The scan, without the cost of making `image`."""
        voxels: Voxels = vars(self)["_voxels"]
        return voxels

    def mask(self, reach: Box = ()) -> sitk.Image:
        """The ROI as ones among zeros, on the scan's grid: all of it, or up to `reach`'s end."""
        kept = tuple(slice(side.stop) for side in reach)
        voxels = np.zeros(self.voxels.array[kept].shape, np.uint8)
        voxels[self.box] = self.roi
        return Voxels(voxels, self.voxels.frame).image()


def read_case(files: CaseFiles) -> Case:
    """Raises CaseError, with the cause and the fix, when the files cannot be used."""
    scans = files.image_files()
    drawing = read_drawing(find_mask(files.mask, files.mask_files()), files.roi)
    if is_volume_file(files.image):
        scan = read_voxels(files.image)
        if isinstance(drawing, LabelMap) and is_square(scan.grid().steps):
            return Case(scan, *place_on_scan(drawing.roi, scan, files.mask))
        image = without_shear(files.image, scan.image(), drawing)
    else:
        from fedmarker.imaging.dicom.series import read_series

        image = read_series(files.image, scans, drawing)
    return Case(image, *place_on_scan(drawing.on(image), image, files.mask))
