"""Read a mask file of any kind as a drawing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.drawing import Drawing
from fedmarker.imaging.masks import select_roi, voxel_points
from fedmarker.imaging.volumes import read_volume


@dataclass(frozen=True)
class LabelMap(Drawing):
    roi: sitk.Image

    def points(self) -> np.ndarray:
        return voxel_points(self.roi)

    def on(self, scan: sitk.Image) -> sitk.Image:
        return self.roi


def read_drawing(path: Path, roi: str | None) -> Drawing:
    return LabelMap(select_roi(read_volume(path), roi, path))
