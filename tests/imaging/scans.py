"""Small scans and masks for tests."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case

SHAPE = (12, 18, 20)


def volume(voxels, spacing=(0.8, 0.7, 2.0), origin=(-10.0, 5.0, 30.0)):
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    return image


def scan_voxels(seed=0, dtype=np.int16):
    return np.random.default_rng(seed).normal(40, 120, SHAPE).astype(dtype)


def roi_voxels():
    """An L, which no flip or turn maps onto itself."""
    roi = np.zeros(SHAPE, np.uint8)
    roi[3:7, 4:12, 5:9] = roi[3:5, 4:7, 5:15] = 1
    return roi


def write_case(folder, image=None, mask=None, *, suffix=".nii.gz", roi=None):
    """Takes arrays or SimpleITK images."""
    folder.mkdir(exist_ok=True)
    files = CaseFiles(folder / f"image{suffix}", folder / f"mask{suffix}", roi)
    for path, given, default in ((files.image, image, scan_voxels), (files.mask, mask, roi_voxels)):
        content = default() if given is None else given
        sitk.WriteImage(volume(content) if isinstance(content, np.ndarray) else content, path, True)
    return files


def voxels_of(files):
    return sitk.GetArrayFromImage(read_case(files).image)


def mask_of(files):
    return sitk.GetArrayFromImage(read_case(files).mask())


def refusal(files, code):
    with pytest.raises(CaseError) as caught:
        read_case(files)
    assert caught.value.code == code, caught.value.message
    return caught.value.message


def save_nifti(path, voxels, steps, origin=(-10.0, 5.0, 30.0)):
    """With nibabel, which keeps a shear. `steps` are the axes as columns, in LPS."""
    affine = np.diag([-1, -1, 1, 1]) @ nibabel.affines.from_matvec(steps, origin)
    nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
    return path


def with_mask(image, mask=None):
    """The case of a DICOM folder and a NIfTI mask beside it."""
    path = image.with_name("mask.nii.gz")
    sitk.WriteImage(volume(roi_voxels()) if mask is None else mask, path)
    return CaseFiles(image, path)
