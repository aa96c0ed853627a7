import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.crop import Crop
from fedmarker.imaging.cropping import cut_phases
from fedmarker.imaging.reading import Case
from fedmarker_client.explain.pictures import planes_of


@pytest.mark.parametrize("stored", ["LPS", "RAI", "ASL"])
def test_planes_are_shown_as_their_letters_say(stored):
    """The scan brightens to the patient's left, and less so to the back, and least to the head."""
    z, y, x = np.mgrid[:16, :16, :16]
    image = sitk.DICOMOrient(sitk.GetImageFromArray((4 * x + 2 * y + z).astype(np.int16)), stored)
    case = Case(image, np.ones((4, 4, 4), bool), (slice(6, 10),) * 3)
    cube = cut_phases([case], Crop(dims=3, size=8))[:, 0] * 150.0
    slopes = {"L": 4, "R": -4, "P": 2, "A": -2, "S": 1}
    for _, index, (left, right, top) in planes_of(np.ones(cube.shape)):
        down, across = (slope.mean() for slope in np.gradient(cube[index].astype(float)))
        assert (-across, across, -down) == pytest.approx(
            (slopes[left], slopes[right], slopes[top]), abs=0.1
        )
