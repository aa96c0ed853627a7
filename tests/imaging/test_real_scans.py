"""Public scans and masks, each against its twin in another format."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.dicom.pixels import read_frames
from tests.imaging.scans import mask_of, save_nifti, voxels_of

TWINS = {
    "sarcoma": (
        "dicom/STS_002/CT",
        "nifti/STS_002/CT_image.nii.gz",
        "nifti/STS_002/CT_mask.nii.gz",
    ),
    "ibsi-ct-phantom": ("dicom", "nifti/image/phantom.nii.gz", "nifti/mask/mask.nii.gz"),
}


@pytest.fixture(params=TWINS)
def twins(data, request):
    return [data / request.param / part for part in TWINS[request.param]]


def array(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def test_dicom_gives_the_voxels_of_nifti(twins):
    dicom, image, mask = twins
    assert np.array_equal(voxels_of(CaseFiles(dicom, mask)), array(image))
    assert np.array_equal(mask_of(CaseFiles(dicom, mask)), array(mask) > 0)


def test_the_rtstruct_gives_the_nifti_mask(twins):
    dicom, _, mask = twins
    ours, theirs = mask_of(CaseFiles(dicom, dicom)) > 0, array(mask) > 0
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) >= 0.99


def test_extract_gives_the_same_features_from_dicom_as_from_nifti(twins, tmp_path):
    dicom, image, mask = twins

    def extract(scan):
        command = [Path(sys.executable).with_name("fedmarker"), "extract", scan, mask]
        subprocess.run([*command, "--out", tmp_path / "features.csv"], check=True)
        return np.loadtxt(tmp_path / "features.csv", delimiter=",", skiprows=1)

    # NIfTI holds the spacing in single precision, which moves the resampled voxels a little.
    np.testing.assert_allclose(extract(dicom), extract(image), rtol=1e-4)


@pytest.mark.parametrize(
    ("seg", "roi", "twin", "label"),
    [
        ("liver", None, "liver_seg", 1),
        ("partial_overlaps", "GREEN", "partial_overlaps-1", 1),
        ("partial_overlaps", "ORANGE", "partial_overlaps-2", 2),
        ("partial_overlaps", "PURPLE", "partial_overlaps-3", 3),
        ("partial_overlaps", "LIGHT_BLUE", "partial_overlaps-1", 4),
        ("partial_overlaps", "DARK_BLUE", "partial_overlaps-1", 5),
    ],
)
def test_a_seg_equals_its_nrrd_twin(data, seg, roi, twin, label):
    folder = data / "dicom-seg"
    ours = mask_of(CaseFiles(folder / "ct-3slice", folder / f"{seg}.dcm", roi))
    assert np.array_equal(ours, array(folder / f"{twin}.nrrd") == label)


def test_jpeg_2000_equals_its_uncompressed_twin(data):
    (frame,) = read_frames(data / "dicom-encodings" / "693_J2KR.dcm", [0])
    assert np.array_equal(
        frame, pydicom.dcmread(data / "dicom-encodings" / "693_UNCR.dcm").pixel_array
    )


def test_an_enhanced_ct_is_ordered_along_its_normal(data, tmp_path):
    path = data / "dicom-encodings" / "eCT_Supplemental.dcm"
    expected = pydicom.dcmread(path).pixel_array - 1024.0
    steps, origin = np.diag([-0.388672, 0.388672, 10]), (99.5, -301.5, -159)
    mask = save_nifti(tmp_path / "mask.nii", (expected > 0).astype(np.uint8), steps, origin)
    assert np.array_equal(voxels_of(CaseFiles(path, mask)), expected[::-1])
    assert np.array_equal(mask_of(CaseFiles(path, mask)), expected[::-1] > 0)
