"""Read a mask file of any kind as a drawing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging import slicer
from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.grids import Grid
from fedmarker.imaging.masks import select_roi, voxel_points
from fedmarker.imaging.volumes import is_volume_file, read_voxels


@dataclass(frozen=True)
class LabelMap(Drawing):
    roi: sitk.Image
    grid: Grid | None = None

    def points(self) -> np.ndarray:
        return voxel_points(self.roi)

    def on(self, scan: sitk.Image) -> sitk.Image:
        return self.roi


def find_mask(source: Path, files: Sequence[Path]) -> Path:
    """The one mask among the files of `source`."""
    if is_volume_file(source):
        return source
    from fedmarker.imaging.dicom.headers import read_header
    from fedmarker.imaging.dicom.structures import MASK_MODALITIES

    headers = filter(None, map(read_header, files))
    masks = [header.path for header in headers if header.modality in MASK_MODALITIES]
    if not masks:
        raise CaseError(
            "unsupported_format",
            f"{source} is no mask, or is damaged. Give a NIfTI, NRRD or MHA file, an RTSTRUCT or "
            "a DICOM SEG.",
        )
    if len(masks) > 1:
        raise CaseError(
            "several_masks",
            f"{source} holds {len(masks)} masks: {', '.join(map(str, masks[:10]))}. Name one.",
        )
    return masks[0]


def read_drawing(path: Path, roi: str | None) -> Drawing:
    if not is_volume_file(path):
        from fedmarker.imaging.dicom.structures import read_structure

        return read_structure(path, roi)
    labels = read_voxels(path, segments=True)
    if slicer.segment_names(labels.frame):
        return LabelMap(slicer.select_segment(labels.image(), roi, path), Grid.of(labels.frame))
    return LabelMap(select_roi(labels, roi, path), labels.grid())
