"""After a gantry tilt, each voxel and the ROI must lie where they do in the patient."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from tests.imaging.dicom_files import ORIGIN, outlines_of, rtstruct, save, save_all, seg, series
from tests.imaging.scans import refusal, save_nifti, with_mask

SHAPE = (14, 48, 30)
TILT = np.radians(20)
STEPS = np.array([[0.8, 0, 0], [0, 0.7 * np.cos(TILT), 0], [0, -0.7 * np.sin(TILT), 2]])
POINTS = np.moveaxis(np.indices(SHAPE)[::-1], 0, -1) @ STEPS.T + ORIGIN
CENTRE, RADIUS = POINTS[7, 24, 15] + 0.1, 8
BALL = (np.linalg.norm(POINTS - CENTRE, axis=-1) < RADIUS).astype(np.uint8)


def field(points):
    """Curved, so that a linear interpolation would be off by several units."""
    return 20 * ((points - CENTRE) ** 2).sum(axis=-1) + points @ [30, 50, -40]


VOXELS = field(POINTS).round().astype(np.int16)


def save_volume(path, voxels, order=(0, 1, 2)):
    steps, voxels = STEPS[:, order], voxels.T.transpose(order).T
    if path.suffix == ".nii":
        return save_nifti(path, voxels, steps)
    image, spacing = sitk.GetImageFromArray(voxels), np.linalg.norm(steps, axis=0)
    image.SetOrigin(ORIGIN)
    image.SetSpacing(spacing)
    image.SetDirection((steps / spacing).ravel())
    sitk.WriteImage(image, path)
    return path


def assert_true_to_the_patient(files):
    case = read_case(files)
    axes = np.reshape(case.image.GetDirection(), (3, 3))
    assert axes.T @ axes == pytest.approx(np.eye(3), abs=1e-9)
    assert sorted(case.image.GetSpacing()) == pytest.approx((0.7, 0.8, 2 * np.cos(TILT)), abs=1e-5)
    inside = sitk.GetArrayFromImage(case.mask()) > 0
    indices = np.argwhere(inside)[:, ::-1].tolist()
    points = np.array([case.image.TransformIndexToPhysicalPoint(index) for index in indices])
    assert sitk.GetArrayFromImage(case.image)[inside] == pytest.approx(field(points), abs=1.2)
    assert inside.sum() == BALL.sum()
    assert np.linalg.norm(points - CENTRE, axis=1).max() < RADIUS + 0.35


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0), (0, 2, 1)])
def test_a_tilted_volume_and_its_mask_are_resampled_together(tmp_path, suffix, order):
    image = save_volume(tmp_path / f"image{suffix}", VOXELS, order)
    mask = save_volume(tmp_path / f"mask{suffix}", BALL, order)
    assert_true_to_the_patient(CaseFiles(image, mask))


@pytest.mark.parametrize("kind", ["nifti", "rtstruct", "seg"])
def test_a_tilted_series_and_its_mask_are_resampled_together(tmp_path, kind):
    slices = series(VOXELS, steps=STEPS)
    mask = {
        "nifti": lambda: save_volume(tmp_path / "mask.nii", BALL),
        "rtstruct": lambda: save(tmp_path / "m", rtstruct({"B": outlines_of(BALL)}, steps=STEPS)),
        "seg": lambda: save(tmp_path / "m", seg(slices, {"B": BALL})),
    }[kind]()
    assert_true_to_the_patient(CaseFiles(save_all(tmp_path / "export", slices), mask))


def test_a_mask_that_lost_the_tilt_in_simpleitk_is_refused(tmp_path):
    folder = save_all(tmp_path / "export", series(VOXELS, steps=STEPS))
    mask = sitk.GetImageFromArray(BALL)
    mask.CopyInformation(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))
    refusal(with_mask(folder, mask), "mask_geometry_lost")


def test_a_mask_that_lost_the_tilt_of_its_nifti_is_refused(tmp_path):
    image = save_volume(tmp_path / "image.nii", VOXELS)
    mask = sitk.GetImageFromArray(BALL)
    mask.CopyInformation(sitk.ReadImage(image))
    refusal(with_mask(image, mask), "mask_geometry_lost")


def test_axes_that_no_tilt_explains_are_refused(tmp_path):
    image = save_nifti(tmp_path / "image.nii", VOXELS, np.eye(3) + 0.1)
    refusal(with_mask(image), "sheared_grid")
