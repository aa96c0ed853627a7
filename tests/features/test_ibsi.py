import math
import runpy
from pathlib import Path

import pytest
from radiomics.featureextractor import RadiomicsFeatureExtractor

from tests.features.oracle import FLOOR, RELATIVE

ROOT = Path(__file__).parents[2]
ibsi = runpy.run_path(ROOT / "benchmarks/accuracy/ibsi.py")
compare = ibsi["compare"]


def test_the_manual_has_the_table_that_the_script_prints(data):
    assert "\n".join(ibsi["table"](data)) in (ROOT / "docs/ibsi.md").read_text()


@pytest.mark.parametrize("configuration", ["Digital, 3D", "Digital, 2.5D", "A", "B", "D"])
def test_all_features_agree_once_the_named_departures_are_undone(data, configuration):
    found = list(compare(data, configuration, ibsi_grid=configuration in ("B", "D")))
    assert len(found) == 102
    for one in found:
        if one.name == "Kurtosis":
            one = one._replace(value=one.value - 3)
        elif one.name.endswith("AxisLength") and configuration.startswith("Digital"):
            one = one._replace(value=one.value * math.sqrt(74 / 73))
        assert one.agrees(), one


def test_in_c_only_features_of_the_grey_levels_number_differ(data):
    found = {one[:2]: one for one in compare(data, "C", ibsi_grid=True)}
    average = found["glcm", "JointAverage"]
    assert not average.agrees() and average._replace(value=average.value + 2).agrees()
    numbered = "HighGrayLevel", "LowGrayLevel", "Autocorrelation", "Average", "Busyness", "Kurtosis"
    for one in found.values():
        assert one.agrees() or any(part in one.name for part in numbered), one


@pytest.mark.parametrize("configuration", ibsi["CONFIGURATIONS"])
def test_pyradiomics_gives_the_same_values(data, configuration):
    kind = "digital" if configuration.startswith("Digital") else "ct"
    folder = data / f"ibsi-{kind}-phantom/nifti"
    library = RadiomicsFeatureExtractor(**ibsi["CONFIGURATIONS"][configuration])
    expected = library.execute(
        str(folder / "image/phantom.nii.gz"), str(folder / "mask/mask.nii.gz")
    )
    for one in compare(data, configuration):
        theirs = float(expected[f"original_{one.family}_{one.name}"])
        assert one.value == pytest.approx(theirs, rel=RELATIVE, abs=FLOOR), one
