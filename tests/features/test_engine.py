import csv

import numpy as np
import pytest
import pywt
import SimpleITK as sitk  # noqa: N813
from hypothesis import given, settings
from hypothesis import strategies as st
from radiomics import cShape

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.cubes import triangle_table
from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.radiomics.spectrum import maximal_correlation
from fedmarker.features.radiomics.wavelet import wavelet_bands
from fedmarker.features.sets import feature_names
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case, read_case
from tests.features.oracle import disagreements, reference
from tests.imaging.scans import SHAPE, roi_voxels, scan_voxels, volume, write_case


def check_files(image, mask):
    features = extract_features(read_case(CaseFiles(image, mask)), "wavelet")
    return disagreements(features, reference(sitk.ReadImage(image), sitk.ReadImage(mask)))


def native(voxels, roi, spacing=(0.8, 0.7, 2.0), feature_set="wavelet"):
    box = bounding_box(roi)
    return extract_features(Case(volume(voxels, spacing), roi[box] > 0, box), feature_set)


def check_arrays(voxels, roi, spacing=(0.8, 0.7, 2.0)):
    expected = reference(volume(voxels, spacing), volume(roi.astype(np.uint8), spacing))
    return disagreements(native(voxels, roi, spacing), expected)


@pytest.mark.parametrize(
    "rows", [slice(4, None, 34), pytest.param(slice(None), marks=pytest.mark.slow)]
)
def test_lidc_equals_pyradiomics(data, rows):
    with (data / "lidc/patients.csv").open() as table:
        patients = list(csv.DictReader(table))
    assert len(patients) == 308
    found = {
        row["patient_id"]: check_files(data / "lidc" / row["image"], data / "lidc" / row["mask"])
        for row in patients[rows]
    }
    assert {patient: wrong for patient, wrong in found.items() if wrong} == {}


@pytest.mark.parametrize(
    ("folder", "image", "mask"),
    [
        ("sarcoma/nifti/STS_002", "CT_image", "CT_mask"),
        ("sarcoma/nifti/STS_019", "CT_image", "CT_mask"),
        ("ibsi-ct-phantom/nifti", "image/phantom", "mask/mask"),
        ("ibsi-digital-phantom/nifti", "image/phantom", "mask/mask"),
    ],
)
def test_sarcomas_and_phantoms_equal_pyradiomics(data, folder, image, mask):
    assert not check_files(data / folder / f"{image}.nii.gz", data / folder / f"{mask}.nii.gz")


@settings(max_examples=15)
@given(
    seed=st.integers(0, 2**16),
    dtype=st.sampled_from([np.int16, np.int32, np.float32, np.float64]),
    spacing=st.sampled_from([(1, 1, 1), (1, 1, 3), (0.5, 0.5, 2.5), (0.7, 0.9, 1.25), (2, 2, 2)]),
    density=st.sampled_from([0.15, 0.5, 1]),
    margin=st.integers(0, 3),
)
def test_random_rois_equal_pyradiomics(seed, dtype, spacing, density, margin):
    rng = np.random.default_rng(seed)
    roi = np.pad(rng.random(rng.integers(4, 9, 3)) < density, margin)
    assert not check_arrays(rng.normal(0, 60, roi.shape).astype(dtype), roi, spacing)


@pytest.mark.parametrize(
    "box", [np.s_[4:5, 3:12, 3:12], np.s_[3:7, 5:6, 3:12], np.s_[4:6, 4:6, 4:6]], ids=str
)
def test_flat_and_tiny_rois_equal_pyradiomics(box):
    roi = np.zeros(SHAPE, bool)
    roi[box] = True
    assert not check_arrays(scan_voxels(), roi)


@pytest.mark.parametrize("value", [0, 100, -1024])
def test_a_constant_scan_equals_pyradiomics(value):
    assert not check_arrays(np.full(SHAPE, value, np.int16), roi_voxels())


def test_overshoot_is_clamped_to_an_unsigned_pixel_type():
    assert not check_arrays((scan_voxels() > 40).astype(np.uint16) * 300, roi_voxels())


def test_an_oblique_scan_equals_pyradiomics(tmp_path):
    image, mask = volume(scan_voxels(), (0.8, 0.7, 2.5)), volume(roi_voxels(), (0.8, 0.7, 2.5))
    for part in (image, mask):
        part.SetDirection(sitk.VersorTransform((1, 2, 3), 0.4).GetMatrix())
    files = write_case(tmp_path, image, mask)
    assert not check_files(files.image, files.mask)


def test_original_is_the_start_of_wavelet():
    original = native(scan_voxels(), roi_voxels(), feature_set="original")
    assert np.array_equal(original, native(scan_voxels(), roi_voxels())[:107])
    assert feature_names("original") == feature_names("wavelet")[:107]


@pytest.mark.parametrize(("box", "count"), [(np.s_[4, 4, 4], 1), (np.s_[4, 4, 4:9], 5)])
def test_a_point_or_a_line_is_refused_with_its_voxel_count(box, count):
    roi = np.zeros(SHAPE, bool)
    roi[box] = True
    with pytest.raises(CaseError, match=f"has {count} voxel") as caught:
        native(scan_voxels(), roi)
    assert caught.value.code == "roi_too_small"


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_voxels_matter_only_near_the_roi(tmp_path, suffix, value):
    widen = ((0, 0), (0, 0), (0, 60))
    voxels, roi = np.pad(scan_voxels(dtype=np.float32), widen, "wrap"), np.pad(roi_voxels(), widen)

    def extract():
        return extract_features(
            read_case(write_case(tmp_path, voxels, roi, suffix=suffix)), "wavelet"
        )

    clean = extract()
    voxels[0, 0, -1] = value
    assert np.array_equal(extract(), clean)
    voxels[4, 5, 6] = value
    with pytest.raises(CaseError, match="1 NaN or infinite"):
        extract()


def test_limits_are_refused_with_their_cause():
    with pytest.raises(CaseError, match="Hounsfield"):
        native(scan_voxels(dtype=np.float64) * 1e4, roi_voxels())
    with pytest.raises(CaseError, match="millimetres"):
        native(scan_voxels(), roi_voxels(), (800, 700, 2000))


def test_every_cube_pattern_has_pyradiomics_area_and_volume():
    patterns, corners, normals = triangle_table()
    spacing = np.array([1, 1.37, 2.11])
    for pattern in range(256):
        cube = (pattern >> np.arange(8) & 1).astype(bool).reshape(2, 2, 2)
        area, enclosed, _ = cShape.calculate_coefficients(cube, spacing)
        own = normals[patterns == pattern] * spacing.prod()
        assert np.linalg.norm(own / spacing, axis=1).sum() / 2 == pytest.approx(area)
        assert (corners[patterns == pattern] * own).sum() / 6 == pytest.approx(enclosed)


@given(shape=st.tuples(*[st.integers(1, 9)] * 3), dtype=st.sampled_from(["f4", "f8", "i2"]))
def test_wavelet_bands_equal_pywavelets_bit_for_bit(shape, dtype):
    image = np.random.default_rng(0).normal(0, 300, shape).astype(dtype)
    even = np.pad(image, [(0, n % 2) for n in shape], "wrap")
    box = tuple(slice(0, n) for n in shape)
    bands = wavelet_bands(image, box, "coif1")
    for name, band in pywt.swtn(even, "coif1", level=1, axes=(2, 1, 0))[0].items():
        assert np.array_equal(bands[name.replace("a", "L").replace("d", "H")], band[box])


@given(st.integers(0, 2**16), st.integers(2, 80), st.sampled_from([0.01, 0.1, 2]))
def test_mcc_equals_lapack(seed, levels, density):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(density, (levels, levels)) + np.eye(levels)[rng.permutation(levels)]
    joint = (counts + counts.T) / (2 * counts.sum())
    marginal = joint.sum(axis=0)
    spectrum = np.linalg.eigvalsh(joint / np.sqrt(np.outer(marginal, marginal)))
    expected = np.sort(np.abs(spectrum))[-2]
    assert maximal_correlation(joint, marginal) == pytest.approx(expected, abs=1e-9)
