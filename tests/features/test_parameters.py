import sys

import pytest
from radiomics.featureextractor import RadiomicsFeatureExtractor

from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features import extract
from tests.features.oracle import FLOOR, RELATIVE
from tests.imaging.scans import roi_voxels, scan_voxels, write_case

FILES = {
    "defaults": "setting: {label: 1}",
    "whole scan": """
imageType: {Square: {}, LoG: {sigma: [1, 1.5]}, Wavelet: {binWidth: 10}, Gradient: {}}
featureClass: {glszm: [], firstorder: [Mean, Energy], shape: , glcm: [Idn, Contrast]}
setting: {voxelArrayShift: 1000, force2D: false, distances: [1], weightingNorm: , correctMask: true}
""",
    "precrop": "imageType: {Logarithm: {binWidth: 7.3}}\nsetting: {preCrop: true, padDistance: 1}",
    "bin count": """
imageType: {Original: {}, LoG: {sigma: [2.0]}, Exponential: {binCount: 8}}
setting: {binCount: 32, resampledPixelSpacing: [1.5, 1.2, 0], padDistance: 10}
""",
    "linear": "setting: {resampledPixelSpacing: [2, 2, 2], interpolator: sitkLinear}",
    "no interpolator": "setting: {resampledPixelSpacing: [2, 2, 2], interpolator: }",
    "normalised": """
imageType: {Original: {}, Wavelet: {}}
setting: {normalize: true, normalizeScale: 100, removeOutliers: 2.5, binWidth: 5,
  resampledPixelSpacing: [2, 2, 2]}
""",
    "fine bins": "setting: {normalize: true, binWidth: 0.1}",
    "range": "setting: {resegmentRange: [60, -200], resampledPixelSpacing: [1, 1, 1]}",
    "relative": "setting: {resegmentRange: [0.1], resegmentMode: relative}",
    "sigma": "setting: {resegmentRange: [-1, 1], resegmentMode: sigma, resegmentShape: true}",
    **{
        f"in the planes across axis {axis}": f"""
imageType: {{Original: {{}}, Wavelet: {{}}}}
featureClass: {{shape: , glcm: , gldm: , glrlm: , glszm: , ngtdm: }}
setting: {{force2D: true, force2Ddimension: {axis}, preCrop: true}}
"""
        for axis in range(3)
    },
}


@pytest.fixture
def parameters(tmp_path):
    def write(text):
        (tmp_path / "params.yaml").write_text(text)
        return tmp_path / "params.yaml"

    return write


@pytest.fixture
def paths(tmp_path):
    files = write_case(tmp_path)
    return files.image, files.mask


def assert_same(found, expected):
    expected = {k: float(value) for k, value in expected.items() if "diagnostics" not in k}
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, rel=RELATIVE, abs=FLOOR)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("scan", ["nodule", "float32"])
def test_a_file_gives_pyradiomics_values(data, tmp_path, parameters, name, scan):
    if scan == "nodule":
        pair = [data / "lidc" / kind / "LIDC-IDRI-0074_R_1.nii.gz" for kind in ("image", "mask")]
    else:
        files = write_case(tmp_path, scan_voxels(dtype="f4"))
        pair = [files.image, files.mask]
    path = parameters(FILES[name])
    assert_same(extract(*pair, path), RadiomicsFeatureExtractor(str(path)).execute(*map(str, pair)))


@pytest.mark.parametrize("axis", [0, 2])
def test_a_flat_roi_gets_both_shapes(tmp_path, parameters, axis):
    roi = roi_voxels()
    slices = roi.swapaxes(0, axis)
    slices[:5] = slices[6:] = 0
    files = write_case(tmp_path, mask=roi)
    path = parameters(f"setting: {{force2D: true, force2Ddimension: {axis}}}")
    found = extract(files.image, files.mask, path)
    assert len(found) == 107 + 9
    assert_same(
        found, RadiomicsFeatureExtractor(str(path)).execute(str(files.image), str(files.mask))
    )


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("setting: {distances: [1, 2]}", "distances"),
        ("imageType: {Wavelet: {wavelet: haar}}", "haar"),
        ("imageType: {LBP3D: {}}", "LBP3D"),
        ("featureClass: {shape: [Compactness1]}", "Compactness1"),
    ],
)
def test_what_the_engine_lacks_is_named(paths, parameters, text, named):
    with pytest.raises(FedmarkerError, match=f"{named}.*--engine pyradiomics"):
        extract(*paths, parameters(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {binwidth: 5}", "Did you mean 'binWidth'"),
        ("setting: {binWidth: 0}", "greater than 0"),
        ("setting: {resampledPixelSpacing: [1, 1]}", "at least 3"),
        ("setting: {resampledPixelSpacing: [0.001, 0.001, 0.001]}", "above the limit"),
        ("setting: {resegmentRange: [5000]}", "widen resegmentRange"),
        ("imageType: {Original: {normalize: true}}", "Move it under `setting`"),
        ("imageType: {LoG: {}}", "sigma"),
        ("setting: {force2D: true}", "shape2D needs an ROI of one slice"),
        ("setting: [", "not valid YAML"),
    ],
)
def test_mistakes_get_their_cause(paths, parameters, text, message):
    with pytest.raises(FedmarkerError, match=message):
        extract(*paths, parameters(text))


@pytest.mark.parametrize("engine", ["native", "pyradiomics"])
def test_roi_comes_before_label_and_label_before_the_default(tmp_path, parameters, engine):
    labels = roi_voxels()
    labels[8:11, 1:5, 1:5] = 7
    files = write_case(tmp_path, mask=labels)

    def voxels(setting, **options):
        path = parameters(f"featureClass: {{shape: [VoxelVolume]}}\nsetting: {setting}")
        return extract(files.image, files.mask, path, engine=engine, **options).popitem()[1]

    ratio = (labels == 7).sum() / (labels == 1).sum()
    assert voxels("{label: 7}") == pytest.approx(voxels("{binWidth: 5}") * ratio)
    assert voxels("{label: 7}", roi=1) == voxels("{binWidth: 5}")
    with pytest.raises(CaseError, match="no label '3'"):
        voxels("{label: 3}")


def test_the_library_as_engine(paths, parameters):
    assert_same(extract(*paths, "all"), extract(*paths, "all", engine="pyradiomics"))
    path = parameters("setting: {force2D: true}\nfeatureClass: {glcm: []}")
    expected = RadiomicsFeatureExtractor(str(path)).execute(*map(str, paths))
    assert_same(extract(*paths, path, engine="pyradiomics"), expected)
    with pytest.raises(FedmarkerError, match="PyRadiomics refuses"):
        extract(*paths, parameters("setting: {binWidth: -1}"), engine="pyradiomics")


def test_an_absent_library_or_set_gets_its_fix(paths, monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics.featureextractor", None)
    with pytest.raises(FedmarkerError, match="pip install --no-build-isolation"):
        extract(*paths, engine="pyradiomics")
    with pytest.raises(FedmarkerError, match="original, wavelet, all"):
        extract(*paths, "wavelets")
