import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.crop import Crop
from fedmarker.imaging.cropping import cut_views
from fedmarker.imaging.reading import read_case


def case_of(folder, voxels, roi, orientation="LPS"):
    for name, array in (("image", voxels), ("mask", roi.astype(np.uint8))):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing((1, 1, 3))
        sitk.WriteImage(sitk.DICOMOrient(volume, orientation), folder / f"{name}.nrrd")
    return read_case(CaseFiles(folder / "image.nrrd", folder / "mask.nrrd"))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SAL"])
def test_the_largest_slices_are_cut_whatever_the_files_axes(tmp_path, orientation):
    voxels = np.random.default_rng(0).integers(-200, 300, (6, 30, 30), np.int16)
    roi = np.zeros(voxels.shape, bool)
    roi[1:5, 12:16, 14:18] = roi[2:4, 10:18, 12:20] = True
    views = cut_views(case_of(tmp_path, voxels, roi, orientation), Crop(size=16, slices=2))
    expected = np.clip((voxels[2:4, None, 6:22, 8:24] - 60) / 150, -1, 1)
    np.testing.assert_allclose(views, expected, atol=1e-3)


@pytest.mark.parametrize("dims", [2, 3])
def test_a_large_tumour_is_kept_whole(tmp_path, dims):
    roi = np.zeros((20, 70, 70), bool)
    roi[5:15, 5:65, 20:50] = True
    voxels = np.where(roi, 1000, -1000).astype(np.int16)
    inside = cut_views(case_of(tmp_path, voxels, roi), Crop(size=32, dims=dims)) > 0
    assert inside.shape[2:] == (32,) * dims
    assert not inside[..., [0, -1], :].any()
    assert inside[..., [2, -3], 16].any()
