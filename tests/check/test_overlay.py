import io

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from PIL import Image

from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case
from fedmarker_client.check.overlay import PIXELS, draw_overlay


@pytest.mark.parametrize("axes", ["LPS", "RAS", "PIR", "LSA"])
def test_the_outline_hugs_the_largest_axial_section_however_the_file_is_stored(axes):
    roi = np.zeros((8, 100, 100), np.uint8)
    roi[2:6, 45:55, 45:55] = 1
    roi[3, 40:60, 30:70] = 1
    hu = 100.0 * roi
    hu[:, 20:30, 70:80] = 200  # at the patient's left and front
    volumes = [sitk.GetImageFromArray(voxels) for voxels in (hu, roi)]
    for volume in volumes:
        volume.SetSpacing((1, 1, 3))
    image, mask = (sitk.DICOMOrient(volume, axes) for volume in volumes)
    roi = sitk.GetArrayFromImage(mask).astype(bool)
    box = bounding_box(roi)

    picture = np.array(Image.open(io.BytesIO(draw_overlay(Case(image, roi[box], box)))), int)
    outline = bounding_box(picture[..., 0] - picture[..., 2] > 120)
    height, width = (side.stop - side.start - 2 for side in outline)
    assert width / height == pytest.approx(2, abs=0.06)
    assert width == pytest.approx(PIXELS / 1.8, abs=3)
    assert picture[outline][4:-4, 4:-4].mean(axis=2) == pytest.approx(127, abs=15)
    rows, columns = np.nonzero(picture.min(axis=2) > 230)
    assert rows.max() < PIXELS / 2 < columns.min()
