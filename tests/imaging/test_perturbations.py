"""Perturbed cases, against the geometry of an ellipsoid and against SimpleITK."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.perturbations import Patch
from fedmarker.imaging.reading import Case

SPACING = np.array([0.5, 0.4, 0.6])
RADII = np.array([9, 5, 12])
POINTS = (np.indices((48, 80, 60)).T - [23.5, 39.5, 29.5]).T * SPACING[:, None, None, None]


def case_of(image, mask):
    roi = sitk.GetArrayFromImage(mask).astype(bool)
    return Case(image, roi[bounding_box(roi)], bounding_box(roi))


@pytest.fixture(params=["LPS", "SRA"])
def patch(request):
    """The same patient, saved in axial and in coronal slices."""
    inside = np.linalg.norm(POINTS.T / RADII, axis=-1).T < 1
    volumes = []
    for array in (100 * np.sin(POINTS[1] / 2) + 3 * POINTS[2] ** 2, inside.astype(np.uint8)):
        (volume := sitk.GetImageFromArray(array)).SetSpacing(SPACING[::-1])
        volumes.append(sitk.DICOMOrient(volume, request.param))
    return Patch.around(case_of(*volumes), (3, 3))


def test_a_patch_keeps_the_files_axes(patch):
    assert np.array_equal(patch.case().voxels.array.transpose(patch.order), patch.voxels)
    assert patch.case().image.GetSpacing() == patch.frame.GetSpacing()
    assert patch.spacing[0] == SPACING[0]


def volume(patch):
    return patch.roi.sum() * patch.spacing.prod()


@pytest.mark.parametrize("degrees", [15, -30])
def test_turning_equals_a_rotation_about_the_patients_axis(patch, degrees):
    case, turned = patch.case(), patch.turned(degrees)
    middle = [(side.start + side.stop - 1) / 2 for side in case.box[::-1]]
    centre = case.image.TransformContinuousIndexToPhysicalPoint(middle)
    errors = []
    for angle in np.radians([degrees, -degrees]):
        moved = sitk.Resample(
            case.image, sitk.Euler3DTransform(centre, 0, 0, angle), sitk.sitkBSpline
        )
        errors.append(
            np.abs(sitk.GetArrayFromImage(moved).transpose(patch.order) - turned.voxels)[
                turned.roi
            ].max()
        )
    assert min(errors) < 1e-3
    assert volume(turned) == pytest.approx(volume(patch), rel=0.01)
    assert turned.voxels[turned.roi].mean() == pytest.approx(
        patch.voxels[patch.roi].mean(), rel=0.02
    )


def test_thick_slices_are_means_of_thin_ones_and_none_is_made_thinner(patch):
    assert patch.thickened(0.5) is patch
    thick = patch.thickened(2)
    assert thick.spacing[0] == 2
    assert volume(thick) == pytest.approx(volume(patch), rel=0.03)
    graded = replace(patch, voxels=np.indices(patch.roi.shape)[0] * 1.0)
    assert np.diff(graded.thickened(2).voxels[1:-1, 0, 0]) == pytest.approx(4)


@pytest.mark.parametrize("change", [1, -1])
def test_the_outline_moves_by_about_a_millimetre(patch, change):
    expected = 4 / 3 * np.pi * (RADII + change).prod()
    assert volume(patch.outlined(change)) - volume(patch) == pytest.approx(
        expected - volume(patch), rel=0.25
    )


def test_an_roi_at_the_scans_edge_turns_whole():
    roi = np.zeros((4, 8, 30), np.uint8)
    roi[1:3, 1:7, 1:29] = 1
    patch = Patch.around(case_of(*map(sitk.GetImageFromArray, (roi * 50, roi))), (5, 5))
    assert volume(patch.turned(30)) == pytest.approx(roi.sum(), rel=0.05)
