import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from hypothesis import given, settings
from hypothesis import strategies as st
from radiomics import cShape

from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features import extract
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.radiomics.outline import outline_features
from fedmarker.features.sets import CLASSES
from fedmarker.imaging.masks import bounding_box
from fedmarker.imaging.reading import Case
from fedmarker.imaging.slices import largest_slices
from tests.features.oracle import FLOOR, RELATIVE, pyradiomics
from tests.imaging.scans import volume, write_case

MODES = ["3d", "2d", "three_slices"]
SIZE = (9, 14, 15)


def case_of(image, mask):
    roi = sitk.GetArrayFromImage(mask) > 0
    return Case(image, roi[bounding_box(roi)], bounding_box(roi))


def drawn(roi, seed=0, dtype="i2", spacing=(0.8, 0.7, 2.0), spread=60):
    voxels = np.random.default_rng(seed).normal(40, spread, roi.shape).astype(dtype)
    return volume(voxels, spacing), volume(roi.astype(np.uint8), spacing)


def compute(case, **options):
    chosen = Radiomics(**options)
    return dict(zip(chosen.names(), chosen.load("cpu").compute(case), strict=True))


def assert_equals_pyradiomics(image, mask, mode):
    case = case_of(image, mask)
    if mode != "3d":
        mask = largest_slices(case, 1 if mode == "2d" else 3).mask()
    try:
        expected = pyradiomics(image, mask, "all", force2D=mode == "2d")
    except (ValueError, IndexError, RuntimeError):  # its ways to refuse an ROI
        expected = {}
    if not expected or np.isnan(list(expected.values())).any():
        with pytest.raises(CaseError):
            compute(case, set="all", mode=mode)
        return False
    found = compute(case, set="all", mode=mode)
    assert list(found) == list(expected)
    # In an image of one value, PyRadiomics' higher moments are those of its mean's rounding error.
    for flat in [name for name in expected if name.endswith("_Range") and not expected[name]]:
        for name in (flat.replace("Range", moment) for moment in ("Skewness", "Kurtosis")):
            assert found.pop(name) == 0 and round(expected.pop(name), 9) in (-1, 0, 1)
    assert found == pytest.approx(expected, rel=RELATIVE, abs=FLOOR)
    return True


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize(
    "pattern",
    [
        "lidc/{}/LIDC-IDRI-0074_R_1.nii.gz",
        pytest.param("sarcoma/nifti/STS_002/CT_{}.nii.gz", marks=pytest.mark.slow),
        pytest.param("sarcoma/nifti/STS_019/CT_{}.nii.gz", marks=pytest.mark.slow),
    ],
)
def test_real_cases_equal_pyradiomics(data, pattern, mode):
    pair = [sitk.ReadImage(data / pattern.format(kind)) for kind in ("image", "mask")]
    assert assert_equals_pyradiomics(*pair, mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES[1:])
def test_every_tenth_nodule_equals_pyradiomics(data, mode):
    paths = sorted((data / "lidc/image").iterdir())[::10]
    pairs = [
        (sitk.ReadImage(path), sitk.ReadImage(data / "lidc/mask" / path.name)) for path in paths
    ]
    thick = [pair for pair in pairs if pair[0].GetDepth() > 3]  # thinner ones have no LoG in 2D
    assert len(thick) > 20 and all(assert_equals_pyradiomics(*pair, mode) for pair in thick)


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 2**16),
    extent=st.tuples(st.integers(1, 5), st.integers(3, 8), st.integers(3, 8)),
    density=st.sampled_from([0.6, 0.3, 1]),
    dtype=st.sampled_from(["i2", "f4", "f8"]),
    spacing=st.sampled_from([(0.7, 0.9, 1.25), (1, 1, 1), (0.5, 0.5, 2.5), (2, 2, 2)]),
)
def test_drawn_rois_equal_pyradiomics(mode, seed, extent, density, dtype, spacing):
    roi = np.random.default_rng(seed).random(extent) < density
    roi[0, 0, 0] = True
    assert_equals_pyradiomics(*drawn(np.pad(roi, 4), seed, dtype, spacing), mode)


def degenerate(name):
    roi = np.zeros(SIZE, bool)
    if name == "single slice":
        roi[4, 3:9, 3:8] = True
    elif name == "diagonal line":
        roi[4, range(3, 9), range(3, 9)] = True
    elif name == "straight line":
        roi[4, 5, 3:9] = True
    elif name == "three voxels":
        roi[4, [5, 5, 6], [5, 6, 5]] = True
    elif name == "scattered":
        roi[2:7:2, 3:10:2, 3:10:2] = True
    else:
        roi[2:7, 3:10, 3:10] = True
        if name == "holes and islands":
            roi[3:6, 5:7, 5:7] = roi[:, :, 8] = roi[3] = False
    return drawn(roi, spacing=(1, 1, 1), spread=0 if name == "constant" else 60)


@pytest.mark.parametrize(
    "mode", ["2d", *(pytest.param(m, marks=pytest.mark.slow) for m in MODES[::2])]
)
@pytest.mark.parametrize(
    "name",
    [
        *("single slice", "diagonal line", "three voxels", "constant", "holes and islands"),
        *("straight line", "scattered"),
    ],
)
def test_degenerate_rois_equal_pyradiomics_or_have_no_values_in_either(name, mode):
    has_values = assert_equals_pyradiomics(*degenerate(name), mode)
    assert has_values == (name not in ("straight line", "scattered"))


@settings(max_examples=100)
@given(st.integers(0, 2**16), st.sampled_from([0.2, 0.5, 0.8]))
def test_outlines_equal_pyradiomics(seed, density):
    roi = np.random.default_rng(seed).random((1, 6, 7)) < density
    roi[0, 0, :2] = True
    spacing = np.array([3, 0.7, 1.3])
    found = dict(zip(CLASSES["shape2D"], outline_features(roi, spacing, 0), strict=True))
    expected = cShape.calculate_coefficients2D(np.pad(roi[0], 1), spacing[1:])
    names = "Perimeter", "MeshSurface", "MaximumDiameter"
    assert [found[name] for name in names] == pytest.approx(expected)


def stack(areas):
    roi = np.zeros(SIZE, bool)
    for z, area in enumerate(areas, 1):
        roi[z, 3 : 3 + area, 4:9] = True
    return drawn(roi, dtype="f8", spacing=(1, 1, 1))


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLP", "PIR"])
@pytest.mark.parametrize(
    ("areas", "count", "expected"),
    [
        ([2, 3, 6, 4, 2], 3, [2, 3, 4]),
        ([2, 6, 6, 4], 1, [2]),
        ([5, 5, 5, 5, 5], 1, [3]),
        ([2, 3, 4, 6], 3, [2, 3, 4]),
        ([6, 2], 3, [1, 2]),
        ([2, 0, 6, 3, 2], 3, [3, 4]),
    ],
)
def test_the_same_slices_are_chosen_in_any_orientation(orientation, areas, count, expected):
    image, mask = stack(areas)
    turned = case_of(*(sitk.DICOMOrient(part, orientation) for part in (image, mask)))
    cut = largest_slices(turned, count)
    found = sitk.GetArrayFromImage(sitk.DICOMOrient(cut.mask(), "LPS"))
    assert np.flatnonzero(found.any(axis=(1, 2))).tolist() == expected
    assert np.array_equal(found[expected], sitk.GetArrayFromImage(mask)[expected])
    assert bounding_box(cut.roi) == tuple(slice(0, n) for n in cut.roi.shape)


@pytest.mark.parametrize("engine", ["native", "pyradiomics"])
@pytest.mark.parametrize("orientation", ["LSP", "IRA"])
def test_2d_is_axial_in_a_coronal_or_sagittal_file(engine, orientation):
    pair = stack([2, 6, 6, 4])
    turned = case_of(*(sitk.DICOMOrient(part, orientation) for part in pair))
    expected = compute(case_of(*pair), set="original", mode="2d")
    found = compute(turned, set="original", mode="2d", engine=engine)
    assert found == pytest.approx(expected, rel=RELATIVE, abs=FLOOR)


def test_the_counts_and_the_library_as_engine(tmp_path):
    files = write_case(tmp_path)
    for mode, count in (("2d", 474), ("three_slices", 851)):
        found = extract(files.image, files.mask, "wavelet", mode=mode)
        expected = extract(files.image, files.mask, "wavelet", mode=mode, engine="pyradiomics")
        assert len(found) == count and list(found) == list(expected)
        assert found == pytest.approx(expected, rel=RELATIVE, abs=FLOOR)
    with pytest.raises(FedmarkerError, match="3d, 2d, three_slices"):
        extract(files.image, files.mask, mode="2D")
