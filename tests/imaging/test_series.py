"""DICOM series: order, values, gaps, repeats, and the choice among several."""

import copy
import os

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from pydicom import uid

from fedmarker.imaging import case
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from tests.imaging.dicom_files import (
    ORIGIN,
    STEPS,
    enhanced,
    instance,
    outlines_of,
    rtstruct,
    save,
    save_all,
    seg,
    series,
)
from tests.imaging.scans import (
    mask_of,
    refusal,
    roi_voxels,
    save_nifti,
    scan_voxels,
    volume,
    voxels_of,
    with_mask,
)


def export(tmp_path, files, mask=None):
    return with_mask(save_all(tmp_path / "export", files), mask)


@pytest.mark.parametrize("numbers", [[], [1] * 12, range(12, 0, -1)])
def test_slices_are_ordered_by_position_whatever_their_names_and_numbers(tmp_path, numbers):
    slices = series()
    for file, number in zip(slices, numbers, strict=False):
        file.InstanceNumber = number
    found = read_case(export(tmp_path, slices))
    assert np.array_equal(sitk.GetArrayFromImage(found.image), scan_voxels())
    assert np.array_equal(sitk.GetArrayFromImage(found.mask()), roi_voxels())
    assert found.image.GetSpacing() == pytest.approx((0.8, 0.7, 2.0))
    assert found.image.GetOrigin() == pytest.approx(ORIGIN)


@pytest.mark.parametrize(
    "axes",
    [
        [[0, 0, -1], [1, 0, 0], [0, -1, 0]],
        [[0.6, 0, 0.8], [0.8, 0, -0.6], [0, 1, 0]],
        np.diag([-1, -1, 1]),
    ],
    ids=["sagittal", "oblique", "prone"],
)
def test_order_follows_the_normal_in_any_orientation(tmp_path, axes):
    steps = np.array(axes) @ STEPS
    mask = save_nifti(tmp_path / "mask.nii", roi_voxels(), steps)
    files = CaseFiles(save_all(tmp_path / "export", series(steps=steps)), mask)
    assert np.array_equal(voxels_of(files), scan_voxels())
    assert np.array_equal(mask_of(files), roi_voxels())


@pytest.mark.parametrize("in_one_file", [False, True])
def test_each_slice_is_rescaled_by_its_own_slope_in_floating_point(tmp_path, in_one_file):
    slices, slopes, intercepts = series(), 1 + np.arange(12) % 3 / 4, np.arange(12) / 2 - 1024
    for file, slope, intercept in zip(slices, slopes, intercepts, strict=True):
        file.RescaleSlope, file.RescaleIntercept = slope, intercept
    files = export(tmp_path, [enhanced(slices[1::2] + slices[::2])] if in_one_file else slices)
    expected = scan_voxels() * slopes[:, None, None] + intercepts[:, None, None]
    assert np.array_equal(voxels_of(files), expected)
    assert np.array_equal(mask_of(files), roi_voxels())


def test_a_missing_slice_away_from_the_roi_moves_no_other(tmp_path):
    slices, expected = series(), scan_voxels().astype(float)
    del slices[9]
    expected[9] = (expected[8] + expected[10]) / 2
    files = export(tmp_path, slices)
    assert np.array_equal(voxels_of(files), expected)
    assert np.array_equal(mask_of(files), roi_voxels())


@pytest.mark.parametrize("missing", [2, 3, 5, 7])
def test_a_gap_that_touches_the_roi_excludes_the_case(tmp_path, missing):
    slices = series()
    del slices[missing]
    height = 30 + 2 * missing
    assert f"{height - 2}.0 and {height + 2}.0 mm" in refusal(export(tmp_path, slices), "slice_gap")


def test_mixed_gaps_keep_their_true_positions(tmp_path):
    indices = np.array([*range(9), 10.5, 13, 15.5])
    ramp = np.broadcast_to(10 * indices[:, None, None], (12, 18, 20)).astype(np.int16)
    found = read_case(export(tmp_path, series(ramp, indices=indices), volume(roi_voxels()[:9])))
    assert found.image.GetSpacing()[2] == pytest.approx(2)
    assert sitk.GetArrayFromImage(found.image)[:, 0, 0] == pytest.approx(10 * np.arange(16))
    assert found.box[0] == slice(3, 7)


def test_positions_rounded_to_a_tenth_leave_the_voxels_as_they_are(tmp_path):
    slices = series(indices=(np.arange(12) * 0.625).round(1) / 2)
    files = export(tmp_path, slices, volume(roi_voxels(), (0.8, 0.7, 0.625)))
    assert np.array_equal(voxels_of(files), scan_voxels())
    assert np.array_equal(mask_of(files), roi_voxels())


def test_a_mask_on_simpleitks_averaged_spacing_is_refused(tmp_path):
    slices = series()
    del slices[9]
    folder = save_all(tmp_path / "export", slices)
    seen = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    mask = sitk.GetImageFromArray(roi_voxels()[:11])
    mask.CopyInformation(seen)
    refusal(with_mask(folder, mask), "mask_geometry_lost")


def test_a_repeated_slice_is_dropped_only_if_its_pixels_match(tmp_path):
    slices = series()
    twin = copy.deepcopy(slices[4])
    twin.SOPInstanceUID = uid.generate_uid()
    assert np.array_equal(voxels_of(export(tmp_path, [*slices, twin, *slices])), scan_voxels())
    twin.PixelData = slices[5].PixelData
    assert "one place" in refusal(export(tmp_path, [*slices, twin, *slices]), "several_series")


@pytest.mark.parametrize("offset", [0, 0.5])
def test_two_acquisitions_in_one_series_are_never_interleaved(tmp_path, offset):
    first = series(AcquisitionNumber=1)
    same = {"SeriesInstanceUID": first[0].SeriesInstanceUID, "indices": np.arange(12) + offset}
    second = series(scan_voxels(1), AcquisitionNumber=2, **same)
    folder, rois = save_all(tmp_path / "export", first + second), {"GTV": outlines_of(roi_voxels())}
    named = save(tmp_path / "named", rtstruct(rois, images=first))
    assert np.array_equal(voxels_of(CaseFiles(folder, named)), scan_voxels())
    named = save(tmp_path / "seg", seg(second, {"GTV": roi_voxels()}))
    assert np.array_equal(voxels_of(CaseFiles(folder, named)), scan_voxels(1))
    message = refusal(CaseFiles(folder, save(tmp_path / "bare", rtstruct(rois))), "several_series")
    assert "acquisition 1 (12 slices)" in message and "acquisition 2 (12 slices)" in message


def test_acquisitions_that_follow_each_other_are_one_scan(tmp_path):
    slices = series()
    for index, file in enumerate(slices):
        file.AcquisitionNumber = index // 4
    assert np.array_equal(voxels_of(export(tmp_path, slices)), scan_voxels())


def clutter():
    return [
        *series(scan_voxels(2)[:2], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        *series(scan_voxels(3), Modality="RTDOSE"),
        instance(uid.XRayRadiationDoseSRStorage, Modality="SR"),
        instance(uid.RTPlanStorage, Modality="RTPLAN"),
    ]


def test_scouts_reports_plans_and_stray_files_are_passed_over(tmp_path):
    files = export(tmp_path, series() + clutter())
    (files.image / "README.txt").write_text("Exported for research\n" * 20)
    (files.image / "empty").touch()
    os.mkfifo(files.image / "pipe")
    assert np.array_equal(voxels_of(files), scan_voxels())


@pytest.mark.parametrize("by", ["images", "series", "frame", "extent"])
def test_one_folder_holds_everything_and_the_mask_names_its_series(tmp_path, by):
    other = {"frame": {"FrameOfReferenceUID": "1.9"}, "extent": {"origin": ORIGIN + 90}}.get(by, {})
    right = series()
    named = {"images": {"images": right}, "series": {"of_series": right[0].SeriesInstanceUID}}
    mask = rtstruct({"GTV": outlines_of(roi_voxels())}, **named.get(by, {}))
    folder = save_all(tmp_path, [*series(scan_voxels(1), **other), *right, *clutter(), mask])
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
    assert np.array_equal(voxels_of(CaseFiles(folder, folder)), scan_voxels())
    assert before == {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()
    }


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SPR"])
def test_a_nifti_mask_chooses_the_only_series_with_its_grid(tmp_path, orientation):
    thin = series(np.repeat(scan_voxels(1), 2, axis=0)[:-1], steps=STEPS * [1, 1, 0.5])
    wide = series(scan_voxels(2), steps=STEPS * [2, 2, 1])
    mask = sitk.DICOMOrient(volume(roi_voxels()), orientation)
    assert np.array_equal(voxels_of(export(tmp_path, thin + series() + wide, mask)), scan_voxels())


def test_two_phases_on_one_grid_are_listed_and_a_list_of_files_chooses(tmp_path):
    save_all(tmp_path / "export" / "a", series(SeriesNumber=2, SeriesDescription="Arterial"))
    venous = save_all(tmp_path / "export" / "v", series(scan_voxels(1), SeriesDescription="Venous"))
    message = refusal(with_mask(tmp_path / "export"), "several_series")
    assert "2 Arterial (12 slices)" in message and "Venous (12 slices)" in message
    listed = tmp_path / "venous.series"
    listed.write_text("".join(f"{path.relative_to(tmp_path)}\n" for path in venous.iterdir()))
    assert np.array_equal(voxels_of(with_mask(listed)), scan_voxels(1))


def test_a_mask_from_another_examination_is_refused(tmp_path):
    mask = save(tmp_path / "mask", rtstruct({"GTV": outlines_of(roi_voxels())}, frame="1.9"))
    refusal(CaseFiles(save_all(tmp_path / "export", series()), mask), "mask_of_other_scan")


def test_one_file_of_a_series_is_no_volume(tmp_path):
    assert "folder" in refusal(with_mask(save(tmp_path / "IM1", series()[4])), "not_a_volume")


def test_the_limits_are_checked_before_any_pixel_is_read(tmp_path, monkeypatch):
    slices = series()
    for file in slices:
        file.Rows = file.Columns = 20_000
    files = export(tmp_path, slices * 2)
    assert "20000 x 20000 x 12" in refusal(files, "volume_too_large")
    monkeypatch.setattr(case, "MAX_FILES", 23)
    assert "over 23 files" in refusal(files, "too_many_files")
