import csv
import subprocess
import sys
from pathlib import Path

import pytest

from fedmarker.features.radiomics.engine import extract_features
from fedmarker.features.sets import feature_names
from fedmarker.imaging.reading import read_case
from tests.imaging.scans import roi_voxels, write_case


def extract(files, *options):
    command = [Path(sys.executable).with_name("fedmarker"), "extract", files.image, files.mask]
    return subprocess.run([*command, *options], capture_output=True, text=True)


@pytest.fixture
def files(tmp_path):
    labels = roi_voxels() * 2
    labels[8:11, 1:5, 1:5] = 7
    return write_case(tmp_path, mask=labels, roi="2")


@pytest.mark.parametrize(("options", "name"), [((), "original"), (("--set", "wavelet"), "wavelet")])
def test_it_writes_a_header_and_one_row_in_full_precision(files, tmp_path, options, name):
    out = tmp_path / "new" / "features.csv"
    assert extract(files, "--roi", "2", "--out", out, *options).returncode == 0
    header, row = csv.reader(out.read_text().splitlines())
    assert header == feature_names(name)
    assert list(map(float, row)) == extract_features(read_case(files), name).tolist()


def test_a_mode_is_passed_on(files, tmp_path):
    out = tmp_path / "features.csv"
    assert extract(files, "--roi", "2", "--mode", "2d", "--out", out).returncode == 0
    assert out.read_text().startswith("original_shape2D_Elongation,")


def test_bad_input_gets_its_cause_and_leaves_the_old_file(files, tmp_path):
    out = tmp_path / "features.csv"
    out.write_text("earlier")
    result = extract(files, "--out", out)
    assert result.returncode == 1 and "labels 2, 7" in result.stderr
    assert "Traceback" not in result.stderr and out.read_text() == "earlier"


def test_it_never_overwrites_an_input(files):
    before = files.mask.read_bytes()
    assert "one of the inputs" in extract(files, "--roi", "2", "--out", files.mask).stderr
    assert files.mask.read_bytes() == before


@pytest.mark.parametrize("engine", ["native", "pyradiomics"])
def test_it_reads_a_parameter_file_and_never_overwrites_it(files, tmp_path, engine):
    out, parameters = tmp_path / "features.csv", tmp_path / "params.yaml"
    parameters.write_text("setting: {label: 2}\nfeatureClass: {firstorder: [Mean]}")
    options = "--set", parameters, "--engine", engine, "--out"
    assert "one of the inputs" in extract(files, *options, parameters).stderr
    assert extract(files, *options, out).returncode == 0
    assert out.read_text().splitlines()[0] == "original_firstorder_Mean"
