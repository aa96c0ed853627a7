import gzip
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.reading import read_case
from fedmarker.imaging.volumes import read_volume
from tests.imaging.scans import (
    SHAPE,
    mask_of,
    refusal,
    roi_voxels,
    save_nifti,
    scan_voxels,
    volume,
    voxels_of,
    write_case,
)

SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_voxels(tmp_path, suffix):
    case = read_case(write_case(tmp_path / "Zürich 1", suffix=suffix))
    assert np.array_equal(sitk.GetArrayFromImage(case.image), scan_voxels())
    assert np.array_equal(sitk.GetArrayFromImage(case.mask()), roi_voxels())
    assert case.image.GetSpacing() == pytest.approx((0.8, 0.7, 2.0))


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("scaling", [(1, 0), (1, -1024), (0.37, 2.1)])
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_nifti_voxels_and_geometry_equal_simpleitks(tmp_path, order, scaling, dtype):
    affine = np.array([[0.6, -0.8, 0, 3], [0.8, 0.6, 0, -7], [0, 0, -2.5, 11], [0, 0, 0, 1]])
    header = nibabel.Nifti1Header(endianness=order)
    header.set_data_dtype(dtype)
    nifti = nibabel.Nifti1Image(scan_voxels(dtype=dtype).T, affine, header)
    nifti.header.set_slope_inter(*scaling)
    nibabel.save(nifti, tmp_path / "scan.nii")
    ours, theirs = read_volume(tmp_path / "scan.nii"), sitk.ReadImage(tmp_path / "scan.nii")
    assert np.array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs))
    for aspect in ("GetPixelID", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(ours, aspect)() == getattr(theirs, aspect)()


@pytest.mark.parametrize(
    "change",
    [
        lambda mask: sitk.DICOMOrient(mask, "RAS"),
        lambda mask: sitk.DICOMOrient(mask, "SPR"),
        lambda mask: mask[4:16, 2:13, 3:8],
        lambda mask: sitk.ConstantPad(mask, (9, 9, 9), (9, 9, 9)),
        lambda mask: sitk.Expand(mask, (3, 3, 3), sitk.sitkNearestNeighbor),
    ],
    ids=["flipped", "permuted", "cropped", "padded", "finer"],
)
def test_a_mask_on_another_grid_is_mapped_in_physical_space(tmp_path, change):
    files = write_case(tmp_path, mask=change(volume(roi_voxels())))
    assert np.array_equal(mask_of(files), roi_voxels())


@pytest.mark.parametrize(("z", "span"), [(530.0, "z 535.0 to 543.0"), (44.0, "z 49.0 to 57.0")])
def test_a_mask_wholly_or_partly_outside_shows_both_extents(tmp_path, z, span):
    files = write_case(tmp_path, mask=volume(roi_voxels(), origin=(-10.0, 5.0, z)))
    message = refusal(files, "mask_outside_scan")
    assert span in message and "z 29.0 to 53.0" in message


@pytest.mark.parametrize("value", [np.uint8(255), np.float32(0.0039), np.int16(-1)])
def test_any_single_value_is_foreground(tmp_path, value):
    assert np.array_equal(mask_of(write_case(tmp_path, mask=roi_voxels() * value)), roi_voxels())


def test_several_labels_need_a_choice(tmp_path):
    labels = roi_voxels() * 2
    labels[8:11, 1:5, 1:5] = 7
    files = write_case(tmp_path, mask=labels)
    assert "2, 7" in refusal(files, "several_labels")
    assert "2, 7" in refusal(replace(files, roi="1"), "roi_not_found")
    assert np.array_equal(mask_of(replace(files, roi="2")), roi_voxels())
    assert np.array_equal(mask_of(replace(files, roi="7")), labels == 7)


@pytest.mark.parametrize(
    "mask",
    [
        scan_voxels() * roi_voxels(),
        np.abs(scan_voxels() // 4) * roi_voxels(),
        roi_voxels() * np.linspace(0.1, 1, SHAPE[2]),
    ],
    ids=["masked scan", "masked soft tissue", "probabilities"],
)
def test_an_image_given_as_the_mask_is_named_as_one(tmp_path, mask):
    assert "looks like an image" in refusal(write_case(tmp_path, mask=mask), "mask_is_image")


def test_an_empty_mask(tmp_path):
    refusal(write_case(tmp_path, mask=np.zeros(SHAPE, np.uint8)), "empty_mask")


def test_nan_in_a_mask(tmp_path):
    refusal(write_case(tmp_path, mask=np.where(roi_voxels(), 1, np.nan)), "non_finite_voxels")


def test_a_direction_off_by_rounding_is_read_as_it_is(tmp_path):
    files, steps = write_case(tmp_path), np.diag([0.8, 0.7, 2.0])
    steps[1, 2] = 0.002
    save_nifti(files.image, scan_voxels(), steps)
    assert np.array_equal(voxels_of(files), scan_voxels())
    assert np.array_equal(mask_of(files), roi_voxels())


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.02, 0.8])
def test_a_file_cut_short(tmp_path, suffix, kept):
    files = write_case(tmp_path, suffix=suffix)
    content = files.image.read_bytes()
    files.image.write_bytes(content[: int(len(content) * kept)])
    assert str(files.image) in refusal(files, "unreadable_file")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_damage_within_compressed_data(tmp_path, suffix):
    files = write_case(tmp_path, suffix=suffix)
    content = bytearray(files.image.read_bytes())
    content[-500] ^= 0x10
    files.image.write_bytes(content)
    refusal(files, "unreadable_file")


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("role", ["image", "mask"])
@pytest.mark.parametrize("trials", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_damaged_header_gives_a_case_or_a_case_error(tmp_path, suffix, role, trials):
    files, rng, read = write_case(tmp_path, suffix=suffix), np.random.default_rng(0), 0
    whole = getattr(files, role).read_bytes()
    for _ in range(trials):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(0, 348, 2)] = rng.integers(0, 256, 2)
        getattr(files, role).write_bytes(content.tobytes())
        with suppress(CaseError):
            read += mask_of(files).any()
    assert read < trials


def test_an_mha_header_that_would_crash_itk(tmp_path):
    files = write_case(tmp_path, suffix=".mha")
    files.image.write_bytes(files.image.read_bytes().replace(b"NDims = 3", b"NDims = 73"))
    refusal(files, "unreadable_file")


def test_missing_files_and_other_formats(tmp_path):
    files = write_case(tmp_path)
    assert "gone.nii" in refusal(replace(files, mask=tmp_path / "gone.nii"), "missing_file")
    refusal(replace(files, image=tmp_path), "no_series")
    refusal(write_case(tmp_path, suffix=".mhd"), "unsupported_format")


def test_the_size_limit_is_checked_from_the_header_alone(tmp_path):
    files = write_case(tmp_path)
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    files.image.write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    assert "4000 x 4000 x 4000" in refusal(files, "volume_too_large")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_fourth_axis_is_read_only_when_it_has_one_entry(tmp_path, suffix):
    scan = volume(scan_voxels())
    files = write_case(tmp_path, sitk.JoinSeries([scan]), suffix=suffix)
    assert np.array_equal(sitk.GetArrayFromImage(read_case(files).image), scan_voxels())
    for other in (sitk.JoinSeries([scan, scan]), sitk.Compose([scan, scan]), scan[:, :, 0]):
        refusal(write_case(tmp_path, other, suffix=suffix), "not_a_volume")


def test_the_light_modules_load_no_imaging_library():
    script = (
        "import sys, fedmarker.imaging.case, fedmarker.features.sets, fedmarker.commands.extract\n"
        "assert not {'numba', 'SimpleITK', 'numpy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_image_is_made_once_and_may_be_replaced(tmp_path):
    voxels = scan_voxels()
    voxels[:2] = 0
    case = read_case(write_case(tmp_path, voxels))
    assert np.array_equal(case.voxels.array, voxels)
    assert case.image is case.image and case.image.GetOrigin() == case.mask().GetOrigin()
    assert np.shares_memory(case.voxels.array, sitk.GetArrayViewFromImage(case.image))
    assert np.array_equal(replace(case, image=case.image + 1).voxels.array, voxels + 1)


def test_a_sparse_file_is_read_in_any_number_of_members_and_refused_when_damaged(tmp_path):
    voxels, path = np.pad(roi_voxels(), 30), tmp_path / "mask.nii.gz"
    sitk.WriteImage(volume(voxels), path)
    whole = path.read_bytes()
    content = gzip.decompress(whole)
    assert len(whole) * 100 < len(content)
    members = gzip.compress(content[:9000]) + gzip.compress(content[9000:])
    for sound in (whole, members, gzip.compress(content + bytes(7))):
        path.write_bytes(sound)
        assert np.array_equal(sitk.GetArrayFromImage(read_volume(path)), voxels)
    wrong_sum = whole[:-8] + bytes(4) + whole[-4:]
    for damaged in (wrong_sum, whole[:-4], whole[:-40], gzip.compress(content[:-1])):
        path.write_bytes(damaged)
        with pytest.raises(CaseError, match="damaged"):
            read_volume(path)
