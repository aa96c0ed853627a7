import json
import subprocess
import sys

import pytest
from pydantic import ValidationError
from radiomics.featureextractor import RadiomicsFeatureExtractor

from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features import extract
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sets import fingerprint
from fedmarker.options import Options, read_options
from tests.imaging.scans import roi_voxels, write_case

PARAMETERS = "{setting: {binWidth: 7.5, normalize: false}, imageType: {LoG: {sigma: [1, 1.5]}}}"


class Study(Options):
    radiomics: Radiomics


@pytest.fixture
def read(tmp_path):
    def read(text, parameters=PARAMETERS):
        (tmp_path / "params.yaml").write_text(parameters)
        (tmp_path / "study.yaml").write_text(f"radiomics: {text}")
        return read_options(tmp_path / "study.yaml", Study).radiomics

    return read


def values(chosen, files):
    extraction = chosen.load("cpu")
    return dict(zip(chosen.names(), extraction.compute(extraction.read(files)), strict=True))


def test_a_named_set_is_written_and_cached_by_its_name(read):
    chosen = read("{set: wavelet, mode: 3d, engine: native}")
    assert chosen == read("wavelet")
    assert chosen.model_dump() == "wavelet" and chosen.fingerprint() == fingerprint("wavelet")


def test_every_setting_survives_json_and_changes_the_fingerprint(read):
    choices = [
        read(f"{{{source}, mode: {mode}, engine: {engine}}}")
        for source in ("set: wavelet", "parameters: params.yaml", "parameters: {}")
        for mode in ("3d", "2d", "three_slices")
        for engine in ("native", "pyradiomics")
    ] + [read("{parameters: params.yaml}", PARAMETERS.replace("7.5", "8"))]
    assert len({chosen.fingerprint() for chosen in choices}) == len(set(choices)) == 19
    for chosen in choices:
        back = Radiomics.model_validate_json(json.dumps(chosen.model_dump(), sort_keys=True))
        assert back == chosen and back.names() == chosen.names()


def test_the_plan_holds_a_files_content_and_never_opens_a_path(read, tmp_path):
    chosen, files = read("{parameters: params.yaml}"), write_case(tmp_path)
    assert chosen == read(f"{{parameters: {PARAMETERS}}}")
    assert "params.yaml" not in chosen.model_dump_json()
    assert values(chosen, files) == extract(files.image, files.mask, tmp_path / "params.yaml")
    with pytest.raises(ValidationError, match="only a study file"):
        Radiomics.model_validate({"parameters": str(tmp_path / "params.yaml")})


def test_label_counts_where_the_site_names_no_roi(read, tmp_path):
    labels = roi_voxels()
    labels[8:11, 1:5, 1:5] = 7
    chosen = read("{parameters: {setting: {label: 7}}}")
    for roi, label in ((None, 7), ("1", 1)):
        extraction = chosen.load("cpu")
        case = extraction.read(write_case(tmp_path, mask=labels, roi=roi))
        assert case.roi.sum() == (labels == label).sum()


@pytest.mark.parametrize(
    "parameters",
    [
        "{imageType: {Wavelet: {level: 2, start_level: 1, wavelet: haar}, LoG: {sigma: [2]}},"
        "featureClass: {glcm: [Idn], shape: [Compactness1], firstorder: [StandardDeviation]}}",
        "{imageType: {Wavelet: {force2D: true}, Square: {}}, featureClass: {ngtdm: },"
        "setting: {distances: [1, 2]}}",
    ],
)
def test_the_library_runs_what_the_native_engine_lacks(read, tmp_path, parameters):
    with pytest.raises(FedmarkerError, match="`engine: pyradiomics`"):
        read("{parameters: params.yaml}", parameters)
    chosen = read("{parameters: params.yaml, engine: pyradiomics}", parameters)
    files = write_case(tmp_path)
    library = RadiomicsFeatureExtractor(str(tmp_path / "params.yaml"), additionalInfo=False)
    expected = library.execute(str(files.image), str(files.mask))
    assert values(chosen, files) == {name: float(value) for name, value in expected.items()}


def test_columns_that_the_library_leaves_out_exclude_the_case(read, tmp_path):
    chosen = read("{parameters: {imageType: {LoG: {sigma: [90]}}}, engine: pyradiomics}")
    with pytest.raises(CaseError, match="no value for 93 features"):
        values(chosen, write_case(tmp_path))


def test_names_need_no_library_and_a_site_without_it_gets_the_fix(read, monkeypatch):
    chosen = read("{parameters: params.yaml, engine: pyradiomics}")
    script = f"""
import sys
from fedmarker.features.radiomic import Radiomics
print(len(Radiomics.model_validate_json({chosen.model_dump_json()!r}).names()))
print(*{{"radiomics", "numba", "SimpleITK"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"200"]
    monkeypatch.setitem(sys.modules, "radiomics.featureextractor", None)
    with pytest.raises(FedmarkerError, match="pip install"):
        chosen.load("cpu")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{mode: 2d}", "either `set`"),
        ("{set: all, parameters: params.yaml}", "either `set`"),
        ("{parameters: absent.yaml}", "absent.yaml cannot be read"),
        ("{parameters: [a]}", "key: value"),
        ("{parameters: {setting: {binwidth: 3}}}", "Did you mean 'binWidth'"),
        ("{parameters: {setting: {binWidth: [[[[1]]]]}}}", "too deeply"),
        ("{parameters: {featureClass: {shape2D: }}}", "force2D: true"),
        ("{parameters: {imageType: {Log: {}}}, engine: pyradiomics}", "Did you mean 'LoG'"),
        ("{parameters: {featureClass: {glcm: [idn]}}, engine: pyradiomics}", "Did you mean 'Idn'"),
    ],
)
def test_mistakes_get_their_cause(read, text, message):
    with pytest.raises(FedmarkerError, match=message):
        read(text)
