import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy import ndimage
from scipy.stats import rankdata

from fedmarker.errors import CaseError
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.crop import Crop
from fedmarker.imaging.cropping import cut_phases
from fedmarker.imaging.reading import read_case
from tests.networks.scans import cut_views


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


def block():
    voxels = np.random.default_rng(0).integers(-80, 200, (6, 30, 30), np.int16)
    roi = np.zeros(voxels.shape, bool)
    roi[2:4, 12:16, 14:18] = roi[2, 10:18, 14:18] = True
    return voxels, roi


def test_unused_options_leave_the_fingerprint_alone():
    written = Crop(interpolation="linear", equalise=False, whole_scan=False).model_dump()
    assert list(written) == ["window", "spacing_mm", "size", "dims", "slices"]
    options = [{}, {"interpolation": "spline"}, {"equalise": True}, {"mask_dilation": 6}]
    crops = [Crop(dims=3, **option) for option in [*options, {"whole_scan": True}]]
    assert len({c.fingerprint() for c in crops}) == len({c.describe() for c in crops}) == 5
    assert [crop.channels for crop in crops] == [1, 1, 1, 1, 2]


def test_a_whole_scan_needs_a_cube():
    with pytest.raises(ValueError, match="`dims: 3`"):
        Crop(whole_scan=True)


@pytest.mark.parametrize("orientation", ["LPS", "SAL"])
@pytest.mark.parametrize("side", [1, 3, 6])
def test_all_outside_the_dilated_mask_is_blank(tmp_path, orientation, side):
    voxels, roi = block()
    case = case_of(tmp_path, voxels, roi, orientation)
    plain = cut_views(case, Crop(size=16, equalise=True))[:, 0]
    masked = cut_views(case, Crop(size=16, equalise=True, mask_dilation=side))[:, 0]
    kept = ndimage.binary_dilation(roi[2:4, 6:22, 8:24], np.ones((1, side, side)))
    kept = np.roll(kept, (1 - side % 2,) * 2, (1, 2))  # an even square has no middle
    np.testing.assert_array_equal(masked, np.where(kept, plain, -1))


def test_a_cube_is_dilated_along_every_axis(tmp_path):
    case = case_of(tmp_path, *block())
    one, three = (cut_views(case, Crop(size=16, dims=3, mask_dilation=n)) > -1 for n in (1, 3))
    np.testing.assert_array_equal(three, ndimage.binary_dilation(one, np.ones((1, 1, 3, 3, 3))))


def test_a_mask_between_the_pixels_is_refused(tmp_path):
    with pytest.raises(CaseError, match="spacing_mm"):
        cut_views(case_of(tmp_path, *block()), Crop(size=8, spacing_mm=20, mask_dilation=3))


def test_each_equalised_slice_holds_its_ranks(tmp_path):
    case = case_of(tmp_path, *block())
    plain, flat = (cut_views(case, Crop(size=24, equalise=on)) for on in (False, True))
    ranks = rankdata(plain.reshape(2, -1), axis=1) / 24**2
    np.testing.assert_allclose(flat.reshape(2, -1), 2 * ranks - 1, atol=0.03)


def test_a_small_spacing_makes_the_tumour_fill_the_crop(tmp_path):
    crop = Crop(size=224, spacing_mm=0.01, slices=1, mask_dilation=1)
    rows = (cut_views(case_of(tmp_path, *block()), crop)[0, 0] > -1).any(axis=1)
    assert rows.mean() == pytest.approx(1 / 1.1, abs=0.01)


def test_the_spline_is_scipys_and_reads_only_near_the_tumour(tmp_path):
    voxels = np.random.default_rng(0).uniform(0, 100, (12, 80, 80)).astype(np.float32)
    roi = np.zeros(voxels.shape, bool)
    roi[5:7, 38:42, 38:42] = True
    steps = (np.arange(16) - 7.5) * 0.7
    places = np.meshgrid(5.5 + steps / 3, 39.5 + steps, 39.5 + steps, indexing="ij")
    expected = (ndimage.map_coordinates(voxels, places, mode="mirror") - 60) / 150
    voxels[0, 0, 0] = np.nan
    crop = Crop(size=16, dims=3, spacing_mm=0.7, interpolation="spline")
    cube = cut_views(case_of(tmp_path, voxels, roi, "RAS"), crop)[0, 0]
    np.testing.assert_allclose(cube, expected, atol=1e-3)


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SAL"])
def test_the_second_channel_is_the_whole_scan(tmp_path, orientation):
    voxels = np.random.default_rng(0).integers(-400, 500, (10, 70, 50), np.int16)
    roi = np.zeros(voxels.shape, bool)
    roi[2:4, 12:16, 14:18] = True
    case = case_of(tmp_path, voxels, roi, orientation)
    options = {"size": 16, "dims": 3, "mask_dilation": 3}
    views = cut_views(case, Crop(whole_scan=True, **options))
    windowed = np.clip((voxels - 60) / 150, -1, 1)
    smooth = ndimage.gaussian_filter(windowed, np.maximum(np.divide(voxels.shape, 16) - 1, 0) / 2)
    expected = ndimage.zoom(smooth, np.divide(16, voxels.shape), mode="reflect", grid_mode=True)
    np.testing.assert_allclose(views[0, 1], expected.clip(-1, 1), atol=2e-3)
    np.testing.assert_array_equal(views[:, :1], cut_views(case, Crop(**options)))


def test_fine_stripes_do_not_alias_and_nan_is_the_floor(tmp_path):
    voxels = np.tile(np.float32([210, 60, -90]), (4, 128, 43))
    voxels[:, 100:] = np.nan
    roi = np.zeros(voxels.shape, bool)
    roi[1:3, 12:16, 14:18] = True
    whole = cut_views(case_of(tmp_path, voxels, roi), Crop(size=16, dims=3, whole_scan=True))[0, 1]
    assert np.abs(whole[:, :10, 1:-1]).max() < 0.01
    assert whole[:, -1].max() == -1


def phase(folder, spacing, origin, orientation, moved=0.0):
    """A ramp and an ellipsoid, both fixed to a patient who has moved by `moved` mm."""
    folder.mkdir()
    axes = [np.arange(start, 60, step) - moved for start, step in zip(origin, spacing, strict=True)]
    z, y, x = np.meshgrid(*axes[::-1], indexing="ij")
    inside = ((x - 31) / 14) ** 2 + ((y - 27) / 10) ** 2 + ((z - 29) / 9) ** 2 < 1
    for name, array in (("image", 2 * x + 3 * y + 4 * z - 200), ("mask", inside.astype(np.uint8))):
        volume = sitk.GetImageFromArray(array)
        volume.SetSpacing(spacing)
        volume.SetOrigin(origin)
        sitk.WriteImage(sitk.DICOMOrient(volume, orientation), folder / f"{name}.nrrd")
    return CaseFiles(folder / "image.nrrd", folder / "mask.nrrd")


@pytest.mark.parametrize("dims", [2, 3])
def test_phases_with_one_mask_land_on_one_grid(tmp_path, dims):
    thin = phase(tmp_path / "thin", (0.7, 0.7, 1), (0, 0, 0), "LPS")
    thick = phase(tmp_path / "thick", (0.9, 0.9, 5), (0.3, -0.2, 1.4), "SAL")
    cases = [read_case(thin), read_case(CaseFiles(thick.image, thin.mask))]
    crop = Crop(size=32, spacing_mm=0.1, dims=dims, mask_dilation=3)
    views = cut_phases(cases, crop, shared_mask=True)
    np.testing.assert_array_equal(views[:, :1], cut_views(cases[0], crop))
    np.testing.assert_allclose(views[:, 1], views[:, 0], atol=1e-3)


def test_phases_with_a_mask_each_follow_the_tumour(tmp_path):
    thin = phase(tmp_path / "thin", (0.7, 0.7, 1), (0, 0, 0), "LPS")
    thick = phase(tmp_path / "thick", (0.9, 0.9, 5), (0.3, -0.2, 1.4), "RAS", moved=7)
    views = cut_phases([read_case(thin), read_case(thick)], Crop(size=32, spacing_mm=0.1))
    assert views.shape == (5, 2, 32, 32)
    shift = views[:, 1] - views[:, 0]
    assert np.ptp(shift) < 2e-3
    assert abs(shift.mean()) * 150 < np.dot([2, 3, 4], [0.9, 0.9, 5]) / 2  # half a thick voxel
