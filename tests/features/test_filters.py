import csv

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.errors import CaseError
from fedmarker.features.radiomics.derivatives import gradient_magnitude, laplacian_of_gaussian
from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.radiomics.resampling import Resampled
from fedmarker.features.sets import feature_names, fingerprint
from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.reading import read_case
from tests.features.oracle import disagreements, reference
from tests.imaging.scans import SHAPE, roi_voxels, scan_voxels, volume, write_case


def check(files):
    expected = reference(sitk.ReadImage(files.image), sitk.ReadImage(files.mask), "all")
    try:
        return disagreements(extract_features(read_case(files), "all"), expected, "all")
    except CaseError as error:
        assert error.code == "scan_too_small" and len(expected) < len(feature_names("all"))
        return {}


@pytest.mark.parametrize(
    "rows", [slice(9, None, 60), pytest.param(slice(None), marks=pytest.mark.slow)]
)
def test_all_equals_pyradiomics_on_lidc(data, rows):
    with (data / "lidc/patients.csv").open() as table:
        patients = list(csv.DictReader(table))[rows]
    found = {
        row["patient_id"]: check(CaseFiles(*(data / "lidc" / row[k] for k in ("image", "mask"))))
        for row in patients
    }
    assert found and {patient: wrong for patient, wrong in found.items() if wrong} == {}


def test_all_equals_pyradiomics_on_a_sarcoma(data):
    folder = data / "sarcoma/nifti/STS_002"
    assert not check(CaseFiles(folder / "CT_image.nii.gz", folder / "CT_mask.nii.gz"))


@pytest.mark.parametrize(
    ("dtype", "spacing"),
    [("i2", (1, 1, 1)), ("i2", (0.7, 0.9, 2.5)), ("f4", (0.8, 0.7, 2)), ("f8", (0.8, 0.7, 2))],
)
def test_the_scale_comes_from_the_padded_crop_alone(tmp_path, dtype, spacing):
    widen = ((0, 0), (0, 0), (0, 30))
    voxels, roi = np.pad(scan_voxels(dtype=dtype), widen, "wrap"), np.pad(roi_voxels(), widen)
    z, y, x = np.argwhere(roi)[0]
    voxels[z - 1, y, x], voxels[z, y, -1] = -3000, 9000
    assert not check(write_case(tmp_path, volume(voxels, spacing), volume(roi, spacing)))


def test_all_extends_wavelet_whose_fingerprint_stays(tmp_path):
    case = read_case(write_case(tmp_path))
    assert np.array_equal(extract_features(case, "all")[:851], extract_features(case, "wavelet"))
    assert len(set(feature_names("all"))) == 1595
    assert [fingerprint("original"), fingerprint("wavelet")] == [
        "41dc072adf1e568f",
        "7bb1f9d485f7bc9a",
    ]


def test_filters_without_room_or_scale_exclude_the_case(tmp_path):
    thin = (volume(part[4:7], (1, 1, 1)) for part in (scan_voxels(), roi_voxels()))
    with pytest.raises(CaseError, match="x 3 voxels, and the LoG filter of 1 mm needs 4 x 4 x 4"):
        extract_features(read_case(write_case(tmp_path, *thin)), "all")
    with pytest.raises(CaseError, match="Square filter has no scale"):
        extract_features(read_case(write_case(tmp_path, np.zeros(SHAPE, np.int16))), "all")


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("seed", range(6))
def test_derivatives_equal_itks_to_the_bit(dtype, seed):
    rng = np.random.default_rng(seed)
    voxels = rng.uniform(0, 255, (4 + 20 * seed, 9, 11)).transpose(rng.permutation(3))
    voxels[len(voxels) // 3 :] = 100  # flat, where rounding errors are all that is left
    spacing = rng.uniform(0.7, 3, 3) if seed else np.ones(3)
    crop = Resampled(voxels.astype(dtype), voxels > 0, spacing)
    box = tuple(slice(rng.integers(2), n - rng.integers(2)) for n in voxels.shape)
    image = sitk.GetImageFromArray(crop.image, isVector=False)
    image.SetSpacing(spacing[::-1].tolist())
    sigma = rng.uniform(0.5, 2)
    for ours, theirs in (
        (gradient_magnitude(crop, box), sitk.GradientMagnitude(image)),
        (
            laplacian_of_gaussian(crop, box, sigma),
            sitk.LaplacianRecursiveGaussian(image, sigma, True),
        ),
    ):
        np.testing.assert_array_equal(ours, sitk.GetArrayFromImage(theirs)[box], strict=True)
