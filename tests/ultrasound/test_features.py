import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from pydantic import ValidationError
from radiomics.featureextractor import RadiomicsFeatureExtractor

from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features.ultrasound.api import extract_ultrasound, ultrasound_maps
from fedmarker.features.ultrasound.extractor import Ultrasound
from fedmarker_simulation.phantoms.ultrasound import Probe, Tissue, write_patient
from tests.features.oracle import FLOOR, RELATIVE

ALL = ["b_mode", "dea", "ssd", "nrd"]


def assert_matches_pyradiomics(rf, mask, **options):
    """PyRadiomics gets each map of the whole frame, as a 2D image."""
    ours = extract_ultrasound(rf, mask, ALL, **options)
    extractor = RadiomicsFeatureExtractor(binCount=32, additionalInfo=False)
    extractor.enableImageTypeByName("Wavelet")
    extractor.disableAllFeatures()
    for family in ("firstorder", "glcm", "glrlm", "glszm", "ngtdm"):
        extractor.enableFeatureClassByName(family)
    roi = sitk.GetImageFromArray(np.load(mask).astype(np.uint8))
    theirs = {
        f"{kind}_{name}": float(value)
        for kind, image in ultrasound_maps(rf, **options).items()
        for name, value in extractor.execute(sitk.GetImageFromArray(image), roi).items()
    }
    assert len(ours) == 4 * 345
    assert ours == pytest.approx({name: theirs[name] for name in ours}, rel=RELATIVE, abs=FLOOR)


@pytest.fixture
def patient(tmp_path):
    probe = Probe(samples=400, lines=32)
    return write_patient(tmp_path, Tissue(coherent=200), np.random.default_rng(0), probe=probe)


def test_a_phantom_matches_pyradiomics(patient):
    assert_matches_pyradiomics(*patient)


@pytest.mark.parametrize("frame", [1, 2])
def test_real_frames_match_pyradiomics(data, tmp_path, frame):
    depth, across = np.ogrid[:1408, :192]
    np.save(tmp_path / "mask.npy", np.hypot((depth - 600) / 150, (across - 90) / 20) < 1)
    rf = data / "ultrasound-rf-muscle/rf_dataset.hdf5"
    assert_matches_pyradiomics(
        rf, tmp_path / "mask.npy", rf_array=f"data/rf_data/frame_{frame}/shot_1"
    )


@pytest.mark.parametrize("part", [np.s_[:, :], np.s_[:2, :2], np.s_[-3:, -2:]])
def test_an_roi_may_touch_the_edges(patient, part):
    mask = np.zeros((400, 32), bool)
    mask[part] = True
    np.save(patient[1], mask)
    assert np.isfinite(list(extract_ultrasound(*patient, ALL).values())).all()


@pytest.mark.parametrize("part", [np.s_[99, 9], np.s_[99:150, 9], np.s_[99:150:9, 9:20:5]])
def test_an_roi_without_texture_is_refused(patient, part):
    mask = np.zeros((400, 32), bool)
    mask[part] = True
    np.save(patient[1], mask)
    with pytest.raises(CaseError, match="draw a larger ROI"):
        extract_ultrasound(*patient)


def test_each_map_is_a_part_of_the_whole(patient):
    options = Ultrasound.model_validate({"maps": ["nrd", "dea"], "sampling_mhz": "20"})
    assert Ultrasound.model_validate_json(options.model_dump_json()) == options
    nrd, dea = options.each_map()
    assert {dea, Ultrasound(maps=["dea"], sampling_mhz=20)} == {dea}
    assert nrd.names() + dea.names() == options.names()
    others = Ultrasound(maps=["dea"]), Ultrasound(maps=["dea"], rf_array="a")
    assert len({source.fingerprint() for source in (options, nrd, dea, *others)}) == 5
    parts = extract_ultrasound(*patient, "nrd") | extract_ultrasound(*patient, "dea")
    assert list(parts.items()) == list(extract_ultrasound(*patient, "nrd, dea").items())


@pytest.mark.parametrize("written", [[], ["dea", "dea"], ["gm"], {"sampling_mhz": 2e7}])
def test_bad_options_are_refused(written):
    with pytest.raises(ValidationError):
        Ultrasound.model_validate(written)


def test_an_unknown_map_lists_the_known_ones(patient):
    with pytest.raises(FedmarkerError, match=r"'b_mode', 'dea', 'ssd' or 'nrd'.*'gm'"):
        extract_ultrasound(*patient, "gm")


def test_names_load_no_engine():
    script = (
        "import sys; from fedmarker.features.ultrasound.api import Ultrasound; "
        "Ultrasound().fingerprint(); "
        "assert not {'numba', 'h5py', 'SimpleITK', 'pywt'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
