"""What a report's methods say of how radiomic features were computed."""

import pytest

from fedmarker.features.radiomic import Radiomics
from fedmarker.study.plan import Plan
from fedmarker_server.report.sections.methods import methods
from tests.networks.scans import scan_cohort
from tests.support import plan_for, run

CUSTOM = {
    "setting": {"normalize": True, "normalizeScale": 100, "resegmentRange": [400, -100]},
    "imageType": {"Original": {"binWidth": 10}, "LoG": {"sigma": [1.5], "binCount": 32}},
}


@pytest.mark.parametrize(
    ("written", "phrases"),
    [
        ("wavelet", ["851 features", "1 mm by 1 mm by 1 mm (BSpline", "Wavelet (coif1)", "in 3D"]),
        ({"set": "original", "mode": "2d"}, ["102 features", "to 1 mm by 1 mm (", "in 2D"]),
        (
            {"parameters": CUSTOM},
            [
                "times 100; no resampling; the ROI cut to values from -100 to 400;",
                "bin width of 10 for the image type Original",
                "32 bins for the image type LoG (sigma 1.5 mm)",
            ],
        ),
        ({"parameters": {"setting": {"binWidth": 5}}, "engine": "pyradiomics"}, ['"binWidth": 5']),
    ],
)
def test_the_settings_are_stated(written, phrases):
    text = Radiomics.model_validate(written).describe_in_full()
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_a_search_keeps_the_short_name_on_which_its_hash_depends():
    plan = plan_for(models={"m": {"search": {"inputs": [{"radiomics": "wavelet"}]}}})
    assert list(Plan.model_validate(plan).models["m"].search.inputs) == ["wavelet radiomics"]


def test_the_report_states_each_set_once(tmp_path):
    models = {name: {"inputs": {"radiomics": "original"}} for name in ("m", "n")}
    plan = plan_for(train="ab", models=models, validation="none")
    blocks = methods(run(plan, scan_cohort(tmp_path, sizes=(12, 12))).results)
    (text,) = (block.text for block in blocks if getattr(block, "lead", "") == "Radiomics.")
    assert "107 features" in text and "a bin width of 25" in text
